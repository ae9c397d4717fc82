package iterate

import (
	"math"

	"betanmf/internal/backend"
)

// momentumSchedule chooses the momentum and the arithmetic of each iteration. A State stores it as a wireMomentum.
type momentumSchedule struct {
	Nesterov   float64 // the last term of Nesterov's sequence
	Momentum   float64 // that of the last iteration
	Margin     float64 // the fraction by which the momentum is kept under its maximum
	IsMonotone bool    // the iterations up to the next check are monotone, with no momentum
	Exact      bool    // TF32 is no longer allowed
}

// monotoneIterations follow an increase of the objective.
const monotoneIterations = 10

// getMaxMomentum is 1, except under Projected. There each factor sees the other
// extrapolated, which doubles the effect, and the iteration is unstable from ½ on.
func getMaxMomentum(rule backend.Rule) float64 {
	if rule.Extrapolation == backend.Projected {
		return 0.45
	}
	return 1
}

// restart begins Nesterov's sequence: at its first term for MUe, as published, and
// otherwise a few terms later, which converges sooner.
func (m *momentumSchedule) restart(rule backend.Rule) {
	if m.Nesterov = 3; rule.Extrapolation == backend.Rising {
		m.Nesterov = 1
	}
}

// nextSteps returns the next count iterations.
func (m *momentumSchedule) nextSteps(rule backend.Rule, count int) backend.Steps {
	s := backend.Steps{Momenta: make([]float64, count), Monotone: m.IsMonotone, Arithmetic: backend.TF32}
	if m.Exact {
		s.Arithmetic = backend.Exact
	}
	for i := 0; i < count && !m.IsMonotone; i++ {
		next := (1 + math.Sqrt(1+4*m.Nesterov*m.Nesterov)) / 2
		m.Nesterov, m.Momentum = next, min((m.Nesterov-1)/next, getMaxMomentum(rule)*(1-m.Margin))
		s.Momenta[i] = m.Momentum
	}
	return s
}

// isNonMonotone reports whether the iterations since the last check could have raised the
// objective by more than rounding.
func (m *momentumSchedule) isNonMonotone(rule backend.Rule) bool {
	return !m.IsMonotone && (rule.Method == backend.Heuristic || rule.Extrapolation != backend.NoExtrapolation)
}

// noisyResidual is a relative residual at which the objective of HALS, once it has increased, would do so
// again under nearly the same momentum. A closer fit gains more from the momentum than the increases cost.
const noisyResidual = 0.05

// reduceMomentum follows an increase of the objective from the given relative residual.
func (m *momentumSchedule) reduceMomentum(rule backend.Rule, residual float64) {
	minMargin := 0.05
	if rule.Extrapolation == backend.Projected && residual >= noisyResidual {
		minMargin = 0.5
	}
	m.IsMonotone, m.Margin = true, min(max(2*(1-m.Momentum/getMaxMomentum(rule)), minMargin), 1)
	m.restart(rule)
}

// advance follows a check with no increase.
func (m *momentumSchedule) advance() {
	if !m.IsMonotone {
		m.Margin *= 0.8
	}
	m.IsMonotone = false
}
