package iterate

import (
	"math"
	"slices"
)

// convergenceMonitor decides, from the objectives at successive checks, when a fit has
// converged. It sees only ratios, so it has no units. A State stores its exported
// fields as a wireConvergence.
type convergenceMonitor struct {
	tol              float64
	powerSum         float64 // see Formulation.EstimatePowerSum
	epsilon          float64 // of the working precision
	convergesQuickly bool    // a few iterations may be enough
	// The strict rule bounds the decrease that remains, and is not misled by a few large entries.
	isStrict     bool
	meanPowerSum float64 // under isStrict, powerSum with every positive entry at their mean

	Iteration int
	Objective float64
	Rate      float64   // the decrease per iteration at the last check, as a fraction of the objective
	Norms     []float64 // of the one free factor, if convergesQuickly
	converged bool
}

// maxExactResidual is a relative residual that ends a fit. While a fit converges to an exact one,
// its objective decreases by a constant fraction, which may never be under the tolerance.
const maxExactResidual = 5e-6

// getNextCheck returns the iteration at which the objective is next computed. That
// costs about an iteration, so the interval grows with the iteration count.
func (c *convergenceMonitor) getNextCheck(iteration int) int {
	minInterval := 10
	if c.convergesQuickly {
		minInterval = min(1+iteration/2, minInterval)
	}
	return iteration + min(max(minInterval, iteration/5), 100)
}

// estimateRounding returns the fraction by which rounding can move an objective: an error of ε in
// W·H moves it by up to about ε/residual.
func (c *convergenceMonitor) estimateRounding(objective float64) float64 {
	return c.epsilon * (1 + 1/c.getResidual(objective))
}

// getResidual returns the root mean square of the relative residual that gives a loss.
func (c *convergenceMonitor) getResidual(loss float64) float64 {
	return math.Sqrt(2 * loss / c.powerSum)
}

// isExact reports whether an objective is that of a fit to within rounding.
func (c *convergenceMonitor) isExact(objective float64) bool {
	return c.getResidual(objective) <= 8*c.epsilon
}

// isNearlyExact reports whether an objective is too small to be worth decreasing.
func (c *convergenceMonitor) isNearlyExact(objective float64) bool {
	residual := c.getResidual(objective)
	if c.isStrict {
		residual = max(residual, math.Sqrt(2*objective/c.meanPowerSum))
	}
	return c.isExact(objective) || residual < min(c.tol, maxExactResidual)
}

// hasIncreased reports whether an objective is above the last by more than rounding, or is NaN.
func (c *convergenceMonitor) hasIncreased(objective float64) bool {
	return !c.isExact(objective) && !(objective <= c.Objective*(1+min(c.estimateRounding(objective), 1e-3)))
}

// observe takes the objective after the given number of iterations.
func (c *convergenceMonitor) observe(iteration int, objective float64) {
	steps := float64(iteration - c.Iteration)
	rate := max(c.Objective-objective, 0) / objective / steps
	switch {
	case iteration == 0:
		rate = math.Inf(1)
	case c.isNearlyExact(objective):
		rate, c.converged = 0, c.tol > 0
	default:
		// A fit that is leaving a plateau decreases slowly, but at a growing rate. The first
		// check cannot tell, since it measures the decrease from arbitrary initial factors.
		isSlowing := c.Rate < 10*c.tol && rate <= c.Rate+c.estimateRounding(objective)/steps
		c.converged = !c.hasIncreased(objective) && isSlowing && rate < c.getMaxRate(iteration)
	}
	c.Iteration, c.Objective, c.Rate = iteration, objective, rate
}

// getMaxRate returns the rate under which a fit has converged. A rate that decreases as the inverse square
// of the iteration leaves a decrease of rate·iteration, which the strict rule keeps under horizon·tol.
func (c *convergenceMonitor) getMaxRate(iteration int) float64 {
	const horizon = 300
	if c.isStrict && iteration > horizon {
		return c.tol * horizon / float64(iteration)
	}
	return c.tol
}

// observeRepair takes the objective after a repair of the last check. The fit continues if that has
// gained as much as a few iterations at the tolerance.
func (c *convergenceMonitor) observeRepair(objective float64) {
	c.converged, c.Objective = c.converged && objective >= c.Objective*(1-3*c.tol), objective
}

// observeNorms ends a fit whose factor no longer moves, which rounding hides from the objective for longer.
func (c *convergenceMonitor) observeNorms(norms []float64) {
	isStationary := slices.EqualFunc(norms, c.Norms, func(now, previous float64) bool { return math.Abs(now-previous) <= 4*c.epsilon*now })
	c.Norms, c.converged = norms, c.converged || isStationary && c.tol > 0
}

// estimateIterations estimates the iteration at which the fit will stop, from a rate that
// decreases as the inverse square of the iteration.
func (c *convergenceMonitor) estimateIterations(maxIter int) int {
	if c.tol == 0 || c.Iteration == 0 {
		return maxIter
	}
	estimate := max(float64(c.Iteration)*math.Sqrt(c.Rate/c.tol), float64(c.getNextCheck(c.Iteration)))
	return int(min(estimate, float64(maxIter)))
}
