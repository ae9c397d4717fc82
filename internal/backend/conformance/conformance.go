// Package conformance tests an engine against the float64 reference, at sizes on the edges of its tiles.
package conformance

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"betanmf/internal/backend"
	"betanmf/internal/backend/reference"
	"betanmf/matrix"
)

// Factory makes the engine under test.
type Factory func(backend.Problem) (backend.Engine, error)

// betas has each value that an engine may treat specially, and one from each
// range between them.
var betas = []float64{2, 1, 0, 0.5, 1.5, 3, -0.7, 0.3, 1.000001, 2.4}

// Run runs the whole suite in both precisions, with a dense X.
func Run(t *testing.T, factory Factory) { run(t, factory, false, matrix.F32, matrix.F64) }

// RunMixed runs it with a dense X in one precision, and with a sparse X in the other.
func RunMixed(t *testing.T, factory Factory, dense matrix.Precision) {
	run(t, factory, false, dense)
	runSparse(t, factory, matrix.F32+matrix.F64-dense)
}

func run(t *testing.T, factory Factory, sparse bool, precisions ...matrix.Precision) {
	for _, p := range precisions {
		s := suite{factory, p, sparse}
		for _, test := range []struct {
			name string
			run  func(*testing.T)
		}{
			{"KnownIteration", s.knownIteration},
			{"IteratesMatchReference", s.iteratesMatchReference},
			{"TF32StaysNearExact", s.tf32StaysNearExact},
			{"DivergenceMatchesReference", s.divergenceMatchesReference},
			{"DivergenceAtZeros", s.divergenceAtZeros},
			{"ZeroLinesGetZeroFactors", s.zeroRowsGetZeroFactors},
			{"LimitsKeepFactorsFinite", s.limitsKeepFactorsFinite},
			{"WideRangeAtBetaZero", s.wideRangeAtBetaZero},
			{"StorageAndScale", s.storageAndScale},
			{"BoundsChangeNothing", s.boundsChangeNothing},
			{"RandomStart", s.randomInitialization},
			{"SameBits", s.sameBits},
			{"MethodsMatchReference", s.methodsMatchReference},
			{"HALSMatchesReference", s.halsMatchesReference},
			{"HALSAtZeros", s.halsAtZeros},
			{"MasksMatchReference", s.masksMatchReference},
			{"SumsAndNorms", s.sumsAndNorms},
			{"SmoothingMatchesReference", s.smoothingMatchesReference},
			{"SmoothingNeverRaisesTheObjective", s.smoothingNeverIncreasesTheObjective},
			{"SlotsResumeARun", s.slotsResumeARun},
		} {
			t.Run(fmt.Sprint(p, "/", test.name), test.run)
		}
	}
}

type suite struct {
	factory   Factory
	precision matrix.Precision
	sparse    bool // the engine cannot take weights
}

// getTolerance is the relative error allowed in a factor's entry after a few iterations.
func (s suite) getTolerance() float64 {
	if s.precision == matrix.F64 {
		return 1e-12
	}
	return 2e-5
}

// getMomentumTolerance is the error allowed by matchReferenceWithMomentum. That takes twice as many
// iterations, and each extrapolation multiplies an error by up to 1 + 2·momentum, or 2.6 in all.
func (s suite) getMomentumTolerance() float64 { return 5 * s.getTolerance() }

// getHALSTolerance is larger still, since HALS subtracts X·V from U·(VᵀV), and so multiplies their
// rounding by the condition number of VᵀV. In float32, the CPU uses over half of it.
func (s suite) getHALSTolerance() float64 { return 20 * s.getTolerance() }

func (s suite) newProblem(x *matrix.Dense) backend.Problem {
	return backend.Problem{X: x, Scale: 1, Precision: s.precision}
}

// testRun is a run under test. Its methods fail the test on an error.
type testRun struct {
	t *testing.T
	backend.Run
	close func()
}

// open starts a run at the given factors.
func (s suite) open(t *testing.T, p backend.Problem, k int, beta float64, f backend.Factors) testRun {
	t.Helper()
	return s.openRule(t, p, k, backend.NewRule(beta, s.precision), f)
}

func (s suite) openRule(t *testing.T, p backend.Problem, k int, rule backend.Rule, f backend.Factors) testRun {
	t.Helper()
	e, err := s.factory(p)
	must(t, err)
	run, err := e.NewRun(k, rule)
	must(t, err)
	must(t, run.SetFactors(backend.Current, f))
	if rule.Extrapolation != backend.NoExtrapolation {
		must(t, run.Copy(backend.Previous, backend.Current))
	}
	return testRun{t, run, func() { run.Close(); e.Close() }}
}

func (r testRun) iterate(n int, a backend.Arithmetic) backend.Factors {
	r.t.Helper()
	return r.runSteps(newPlainSteps(n, a))
}

func newPlainSteps(n int, a backend.Arithmetic) backend.Steps {
	return backend.Steps{Momenta: make([]float64, n), Arithmetic: a}
}

func (r testRun) runSteps(steps backend.Steps) backend.Factors {
	r.t.Helper()
	must(r.t, r.Iterate(steps))
	return r.getFactors(backend.Current)
}

func (r testRun) getFactors(slot backend.Slot) backend.Factors {
	r.t.Helper()
	f, err := r.Factors(slot)
	must(r.t, err)
	return f
}

func (r testRun) getDivergence(beta float64) float64 {
	r.t.Helper()
	d, err := r.Divergence(beta)
	must(r.t, err)
	return d
}

// matchReference runs n exact iterations from start, and compares every entry.
func (s suite) matchReference(t *testing.T, name string, x *matrix.Dense, k int, beta float64, initial backend.Factors, n int) backend.Factors {
	t.Helper()
	r := s.open(t, s.newProblem(x), k, beta, initial)
	defer r.close()
	got := r.iterate(n, backend.Exact)
	assertNear(t, name, got, reference.New(x, k, backend.NewRule(beta, s.precision), initial).Iterate(newPlainSteps(n, backend.Exact)), s.getTolerance())
	return got
}

// assertNear compares factors entry by entry, each relative to its own size.
func assertNear(t *testing.T, name string, got, expected backend.Factors, tolerance float64) {
	t.Helper()
	g, w := slices.Concat(got.W, got.H), slices.Concat(expected.W, expected.H)
	if len(got.W) != len(expected.W) || len(got.H) != len(expected.H) {
		t.Fatalf("%s: factors of %d and %d entries, expected %d and %d", name, len(got.W), len(got.H), len(expected.W), len(expected.H))
	}
	for i := range w {
		if !isWithin(g[i], w[i], tolerance) {
			t.Errorf("%s: entry %d of %d+%d is %.10g, expected %.10g", name, i, len(expected.W), len(expected.H), g[i], w[i])
			return
		}
	}
}

func isWithin(got, expected, tolerance float64) bool {
	return got == expected || !math.IsInf(expected, 0) && math.Abs(got-expected) <= tolerance*math.Abs(expected)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
