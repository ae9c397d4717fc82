package repair

import (
	"cmp"
	"context"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/internal/backend"
	"betanmf/internal/solver/formulation"
	"betanmf/internal/solver/iterate"
)

const (
	// A trial needs a new component that removes this fraction of the squared error that the merge adds.
	// It is well under 1, since the loss need not be the squared error, and the other components adapt.
	minGainPerCost = 0.1
	// A trial has as many iterations as the fit has had, within these bounds.
	minTrialIterations, maxTrialIterations = 50, 200
	// A trial is accepted if it lowers the objective by this fraction.
	minTrialGain = 1e-3
)

// replaceRedundantComponent returns the new objective. It merges a component that is zero, or nearly
// a combination of the others, into those. It initializes that component again from the residual,
// and keeps the result if a trial fit from there is better.
func (r Repairer) replaceRedundantComponent(ctx context.Context, objective float64, iteration int) (float64, error) {
	factors, err := r.Run.Factors(backend.Current)
	if err != nil {
		return 0, err
	}
	redundant := r.findRedundantComponent(factors)
	if redundant == nil {
		return objective, nil
	}
	columns, gain, err := r.fitResidual(factors)
	if err != nil || !(gain > minGainPerCost*redundant.cost) {
		return objective, err
	}
	redundant.merge(factors, r.K)
	for side, column := range columns {
		floor := floats.Sum(column) / float64(len(column)) / 100 // a multiplicative update cannot change a 0
		for i, v := range column {
			factors.Of(backend.Side(side))[i*r.K+redundant.index] = max(v, floor)
		}
	}
	formulation.BalanceScales(factors, r.K, r.Fixed.Count)

	trial := iterate.Loop{Formulation: r.Formulation, MaxIter: min(max(iteration, minTrialIterations), maxTrialIterations), Tol: r.Tol, Deadline: r.Deadline}
	if trial.Run, err = r.Engine.NewRun(r.K, r.Rule); err != nil {
		return 0, err
	}
	defer trial.Run.Close()
	if err := trial.StartFrom(factors); err != nil {
		return 0, err
	}
	switch stop, err := trial.Iterate(ctx); {
	case err != nil:
		return objective, nil // the trial left the range of a float; a failed read or device fails the fit's next call
	case !iterate.IsFinished(stop):
		return 0, iterate.ErrRepairStopped
	}
	_, improved, err := trial.ComputeObjective()
	if err != nil || !(improved < objective*(1-minTrialGain)) {
		return objective, err
	}
	if factors, err = trial.Run.Factors(backend.Current); err != nil {
		return 0, err
	}
	return improved, r.StartFrom(factors)
}

// fitResidual returns the columns of a nonnegative rank-one approximation of X − W·H, and the squared
// error that it removes. It runs alternating least squares from several random vectors, and keeps the best.
func (r Repairer) fitResidual(factors backend.Factors) (best [2][]float64, maxGain float64, err error) {
	const candidateCount, passCount = 4, 6
	k, width := r.K, r.K+candidateCount
	run, err := r.Engine.NewRun(width, backend.NewRule(2, r.Scaling.Precision))
	if err != nil {
		return best, 0, err
	}
	defer run.Close()
	// The candidates are extra components. With their columns in one factor at 0 they do not change
	// W·H, and the gradient of those columns is the residual times their columns in the other.
	m, n := r.X.Dims()
	wide := backend.Factors{W: make([]float64, m*width), H: make([]float64, n*width)}
	for _, side := range backend.Sides {
		for i, v := range factors.Of(side) {
			wide.Of(side)[i/k*width+i%k] = v
		}
	}
	candidates := func(values []float64) *mat.Dense {
		rows := len(values) / width
		return mat.NewDense(rows, width, values).Slice(0, rows, k, width).(*mat.Dense)
	}
	initial := candidates(wide.H) // from a constant seed, since a resumed fit need not have the seed of the first
	initial.Apply(func(j, c int, _ float64) float64 {
		return backend.Random(0, backend.StreamH, j*candidateCount+c, 2) - 1
	}, initial)
	for pass := range passCount {
		side := backend.Side(pass % 2)
		u, v := candidates(wide.Of(side)), candidates(wide.Of(side.Other()))
		u.Zero()
		if err := run.SetFactors(backend.Current, wide); err != nil {
			return best, 0, err
		}
		num, den, err := run.Sums(side)
		if err != nil {
			return best, 0, err
		}
		u.Sub(candidates(num), candidates(den))
		for c := range candidateCount {
			column, partner := mat.Col(nil, c, u), mat.Col(nil, c, v)
			squares := cmp.Or(floats.Dot(partner, partner), 1)
			for i, gradient := range column {
				column[i] = max(gradient, 0) / squares
			}
			u.SetCol(c, column)
			if gain := squares * floats.Dot(column, column); pass == passCount-1 && gain > maxGain {
				maxGain, best[side], best[side.Other()] = gain, column, partner
			}
		}
	}
	return best, maxGain, nil
}
