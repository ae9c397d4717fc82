package nmf_test

import (
	"errors"
	"math"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"

	"betanmf/nmf"
)

// solverCases has each solver at each kind of β that it takes.
var solverCases = []struct {
	solver nmf.Solver
	betas  []float64
}{
	{nmf.SolverHALS, []float64{2}},
	{nmf.SolverMomentum, []float64{2, 1, 0, 0.5, 3, -1}},
	{nmf.SolverMU, []float64{2, 1, 0, 3}},
	{nmf.SolverHeuristic, []float64{0, 0.5, 3}},
	{nmf.SolverME, []float64{2, 1.5, 0.5, 0}},
	{nmf.SolverMUE, []float64{2, 1, 0}},
}

func eachSolver(o nmf.Options, test func(o nmf.Options, beta float64)) {
	for _, c := range solverCases {
		for _, beta := range c.betas {
			o.Solver, o.Beta = c.solver, &beta
			test(o, beta)
		}
	}
}

// assertDecreasing fails unless the trace falls, to within rounding, and so ends at its best.
func assertDecreasing(t *testing.T, model *nmf.Model) {
	t.Helper()
	best := math.Inf(1)
	for _, point := range model.Trace {
		if !(point.Objective <= best*(1+2e-6)) {
			t.Errorf("%s, β=%g: the objective is %.8g at iteration %d, after %.8g", model.Solver, model.Beta, point.Objective, point.Iteration, best)
			return
		}
		best = min(best, point.Objective)
	}
}

func TestEverySolverEndsAtItsBestAndNearStationarity(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		x := generatePlanted(50, 70, 3, 0.2)
		eachSolver(o, func(o nmf.Options, beta float64) {
			early, late := fit(t, x, 3, withFixedIterations(o, beta, 3)), fit(t, x, 3, withFixedIterations(o, beta, 2500))
			assertDecreasing(t, late)
			if !(late.KKT < 2e-3 && early.KKT > 10*late.KKT) {
				t.Errorf("%s, β=%g: the KKT residual goes from %g to %g", o.Solver, beta, early.KKT, late.KKT)
			}
		})
	})
}

func TestAutoConvergesFasterThanMU(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		x := generatePlanted(120, 100, 10, 0.1)
		for _, beta := range []float64{2, 1, 0, 0.5, 1.5} {
			o.Solver = nmf.SolverAuto
			auto := fit(t, x, 10, withFixedIterations(o, beta, 80))
			o.Solver = nmf.SolverMU
			if mu := fit(t, x, 10, withFixedIterations(o, beta, 200)); auto.Divergence > mu.Divergence {
				t.Errorf("β=%g: 80 iterations of %s reach %g, and 200 of mu %g", beta, auto.Solver, auto.Divergence, mu.Divergence)
			}
		}
	})
}

func TestDefaultsFitExactData(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		for _, beta := range []float64{2, 1} {
			o.Beta = &beta
			if model := fit(t, newRankTwoMatrix(), 2, o); model.Stop != nmf.Converged || model.RelativeError > 1e-5 {
				t.Errorf("β=%g: %s after %d iterations, at the relative error %g", beta, model.Stop, model.Iterations, model.RelativeError)
			}
		}
	})
}

func TestResumedFitEqualsAnUninterruptedOne(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		x := generatePlanted(20, 15, 4, 1)
		o.AlphaW, o.L1Ratio = 1e-3, 0.5
		eachSolver(o, func(o nmf.Options, beta float64) {
			expected := fit(t, x, 4, withFixedIterations(o, beta, 300))
			for _, stop := range []int{3, 40, 177} {
				data, err := fit(t, x, 4, withFixedIterations(o, beta, stop)).State.MarshalBinary()
				o.Resume = new(nmf.State)
				if err := errors.Join(err, o.Resume.UnmarshalBinary(data)); err != nil {
					t.Fatal(err)
				}
			}
			got := fit(t, x, 4, withFixedIterations(o, beta, 300))
			if !mat.Equal(got.W, expected.W) || !mat.Equal(got.H, expected.H) || len(got.Trace) != len(expected.Trace) {
				t.Errorf("%s, β=%g: resumed, the objective is %v, and unbroken %v", o.Solver, beta, got.Objective, expected.Objective)
			}
		})
	})
}

func TestResumeRejectsAnotherFit(t *testing.T) {
	x := generatePlanted(20, 15, 4, 1)
	state := fit(t, x, 4, nmf.Options{MaxIter: 5}).State
	_, errData := nmf.Fit(t.Context(), scaleMatrix(x, 3), 4, nmf.Options{Resume: state})
	_, errBeta := nmf.Fit(t.Context(), x, 4, nmf.Options{Resume: state, Beta: new(1.0)})
	_, errEmpty := nmf.Fit(t.Context(), x, 4, nmf.Options{Resume: new(nmf.State)})
	for _, err := range []error{errData, errBeta, errEmpty, state.UnmarshalBinary([]byte("cut"))} {
		if !errors.Is(err, nmf.ErrInput) {
			t.Errorf("got %v", err)
		}
	}
}

func TestTimeLimitEndsAnEndlessFit(t *testing.T) {
	o := withFixedIterations(nmf.Options{TimeLimit: time.Millisecond, Device: nmf.DeviceCPU}, 1, math.MaxInt)
	if model := fit(t, generatePlanted(30, 30, 3, 0.1), 3, o); model.Stop != nmf.TimeLimit || model.State == nil || !hasNote(model, "time limit") {
		t.Errorf("stopped as %q with the notes %q", model.Stop, model.Notes)
	}
}
