package iterate

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/backend"
	"betanmf/internal/solver/formulation"
	"betanmf/internal/solver/validate"
	"betanmf/matrix"
)

// scriptedRun is a run whose loss after i iterations is losses[i/10, rounded up].
// A slot holds the number of iterations that had been run when it was current.
type scriptedRun struct {
	backend.Run
	losses []float64
	slots  [backend.Slots]int
	taken  []backend.Steps // one for each iteration
}

func (s *scriptedRun) Iterate(steps backend.Steps) error {
	for _, momentum := range steps.Momenta {
		s.taken = append(s.taken, backend.Steps{Momenta: []float64{momentum}, Monotone: steps.Monotone})
	}
	s.slots[backend.Current] = len(s.taken)
	return nil
}

func (s *scriptedRun) Divergence(float64) (float64, error) {
	return s.losses[(s.slots[backend.Current]+9)/10], nil
}

func (s *scriptedRun) Copy(to, from backend.Slot) error {
	s.slots[to] = s.slots[from]
	return nil
}

func runScript(t *testing.T, method backend.Method, extrapolation backend.Extrapolation, iterations int, losses ...float64) (*scriptedRun, StopReason) {
	t.Helper()
	in, err := validate.New(matrix.Of(mat.NewDense(2, 2, []float64{1, 2, 3, 4})), validate.Options{})
	if err != nil {
		t.Fatal(err)
	}
	f, err := formulation.New(in, formulation.Options{K: 1, Beta: 2})
	if err != nil {
		t.Fatal(err)
	}
	f.Rule.Method, f.Rule.Extrapolation = method, extrapolation
	run := &scriptedRun{losses: losses}
	stop, err := (&Loop{Formulation: f, Run: run, MaxIter: iterations, Tol: 1e-5}).Iterate(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return run, stop
}

func TestAnIncreaseIsNotConvergenceAndTheBestIterateIsKept(t *testing.T) {
	for _, rule := range []backend.Rule{
		{Method: backend.HALS, Extrapolation: backend.Projected}, {Method: backend.Heuristic, Extrapolation: backend.Bounded},
		{Method: backend.MM}, {Method: backend.Heuristic}, {Method: backend.Equalizing}, {Method: backend.MM, Extrapolation: backend.Rising},
	} {
		for _, iterations := range []int{24, 30} { // between checks, and on one
			run, stop := runScript(t, rule.Method, rule.Extrapolation, iterations, 51.5, 4.6, 2.54, 2.62)
			if stop != MaxIter || run.slots[backend.Current] != 20 {
				t.Errorf("%+v: stopped as %q with the factors of iteration %d, expected those of 20", rule, stop, run.slots[backend.Current])
			}
		}
	}
}

func TestMonotoneIterationsFollowAnIncrease(t *testing.T) {
	for _, failure := range []float64{7, math.Inf(1), math.NaN()} {
		run, _ := runScript(t, backend.Heuristic, backend.Bounded, 40, 9, 5, failure, 4, 3)
		isMonotone := func(s backend.Steps) bool { return s.Monotone && s.Momenta[0] == 0 }
		isNonMonotone := func(s backend.Steps) bool { return !isMonotone(s) }
		if slices.ContainsFunc(run.taken[20:30], isNonMonotone) || slices.ContainsFunc(run.taken[30:], isMonotone) ||
			run.taken[39].Momenta[0] >= run.taken[19].Momenta[0] || run.slots[backend.Current] != 40 {
			t.Errorf("after a loss of %g, the steps were %v", failure, run.taken[19:])
		}
	}
}

func TestOnlyANoisyHALSFitHalvesItsMomentumAfterAnIncrease(t *testing.T) {
	for _, c := range []struct {
		extrapolation  backend.Extrapolation
		residual, want float64
	}{{backend.Projected, 0.2, 0.5}, {backend.Projected, 0.001, 0.95}, {backend.Bounded, 0.2, 0.95}} {
		rule, p := backend.Rule{Extrapolation: c.extrapolation}, momentumSchedule{Nesterov: 1}
		p.nextSteps(rule, 500)
		p.reduceMomentum(rule, c.residual)
		p.advance()
		if got := slices.Max(p.nextSteps(rule, 500).Momenta) / getMaxMomentum(rule); math.Abs(got-c.want) > 1e-12 {
			t.Errorf("%+v: the momentum returns to %g of its maximum", c, got)
		}
	}
}
