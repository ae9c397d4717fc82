package nmf_test

import (
	"context"
	"math"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/intmath"
	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/nmf"
)

func readSolverCase(t *testing.T, name string) *matrix.Dense {
	t.Helper()
	in, err := matio.ReadFile(t.Context(), filepath.Join("testdata", "solver", name), matio.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return in.Matrix
}

func TestDefaultFitEscapesStalls(t *testing.T) {
	for _, c := range []struct {
		file                string
		k                   int
		beta, maxDivergence float64
		seedCount           uint64
	}{
		{"large_column.npy", 4, 2, 11.5, 20}, // without repairs, 3662 and three dead components
		{"baseline.npy", 2, 2, 358.5, 20},    // 1843; the SVD floor is 358.17
		{"baseline.npy", 4, 2, 165, 20},      // 348
		{"outlier.npy", 4, 2, 11.5, 20},      // 271
		{"blocks.csv", 5, 1, 1e-6, 20},       // 6.73
		{"kl_stall.csv", 3, 1, 333.05, 1},    // 335.52
		{"beta_2_5.npy", 10, 2.5, 1.04, 1},   // 5.12
	} {
		x := readSolverCase(t, c.file)
		for seed := range c.seedCount {
			model := fit(t, x, c.k, nmf.Options{Beta: &c.beta, Seed: seed, Device: nmf.DeviceCPU})
			// From some seeds, an ill-conditioned fit is still descending at MaxIter, and says so.
			if model.Divergence > c.maxDivergence && (seed == 0 || model.Stop == nmf.Converged) || hasNote(model, "died") {
				t.Errorf("%s, k=%d, seed %d: the divergence is %g, expected at most %g; notes %q", c.file, c.k, seed, model.Divergence, c.maxDivergence, model.Notes)
			}
		}
	}
}

func TestOnlyANearlyRankOneMatrixRaisesThePrecision(t *testing.T) {
	for name, c := range map[string]struct {
		x        mat.Matrix
		o        nmf.Options
		expected matrix.Precision
	}{
		"baseline":       {readSolverCase(t, "baseline.npy"), nmf.Options{}, matrix.F64},
		"large column":   {readSolverCase(t, "large_column.npy"), nmf.Options{}, matrix.F64},
		"named solver":   {readSolverCase(t, "baseline.npy"), nmf.Options{Solver: nmf.SolverHALS}, matrix.F32},
		"ordinary":       {generatePlanted(60, 30, 3, 0.1), nmf.Options{}, matrix.F32},
		"exact rank one": {generatePlanted(60, 30, 1, 0), nmf.Options{}, matrix.F32},
	} {
		if model := fit(t, c.x, 2, c.o); model.Precision != c.expected || hasNote(model, "f64") != (c.expected == matrix.F64) {
			t.Errorf("%s: the precision is %v, expected %v; notes %q", name, model.Precision, c.expected, model.Notes)
		}
	}
}

// The engine converts X to the other storage before the jobs are set up.
func TestABatchChoosesThePrecisionOfAFitAlone(t *testing.T) {
	dense := readSolverCase(t, "large_column.npy")
	for storage, x := range map[nmf.Storage]mat.Matrix{nmf.StorageSELL: dense, nmf.StorageDense: dense.Sparse(false, 1)} {
		o := nmf.Options{Device: nmf.DeviceCPU, Storage: storage, MaxIter: 30}
		expected := fit(t, x, 4, o)
		if err := nmf.FitEach(t.Context(), x, []nmf.Job{{K: 4}}, o, func(_ int, got *nmf.Model, err error) error {
			if err == nil && (got.Precision != expected.Precision || !mat.Equal(got.W, expected.W)) {
				t.Errorf("%s: the divergence is %g in %v, expected %g in %v", storage, got.Divergence, got.Precision, expected.Divergence, expected.Precision)
			}
			return err
		}); err != nil {
			t.Error(err)
		}
	}
}

func TestTransformReachesTheWeightsOfARepairedFit(t *testing.T) {
	x := readSolverCase(t, "kl_stall.csv")
	model := fit(t, x, 3, nmf.Options{Beta: new(1.0), Device: nmf.DeviceCPU})
	result, err := nmf.Transform(t.Context(), model, x, nmf.TransformOptions{Device: nmf.DeviceCPU})
	if err != nil {
		t.Fatal(err)
	}
	if distance := computeRelativeDistance(result.W, model.W); distance > 2e-3 {
		t.Errorf("the weights differ from the fit's by %.2g", distance)
	}
}

func TestRepairsKeepFixedComponentsAndGivenZeros(t *testing.T) {
	x := readSolverCase(t, "kl_stall.csv")
	m, n := x.Dims()
	fixed := generate(1, n, func(_, j int) float64 { return 1 + float64(j%3) })
	w := generate(m, 3, func(i, c int) float64 { return float64((i + c) % 4) })
	h := generate(3, n, func(c, j int) float64 { return 1 + float64(c*j%5) })
	model := fit(t, x, 3, nmf.Options{Beta: new(1.0), Device: nmf.DeviceCPU, FixH: fixed, InitW: w, InitH: h})
	if !mat.Equal(model.H.Gonum().Slice(0, 1, 0, n), fixed) {
		t.Error("the fixed component changed")
	}
	for i := 0; i < m; i += 4 {
		if weight := model.W.At(i, 0); weight != 0 {
			t.Errorf("the initial zero in row %d became %g", i, weight)
		}
	}
}

// A context that ends after some calls of Err stops the fit at every point in turn, including within a trial.
type countdownContext struct {
	context.Context
	remaining *int
}

func (c countdownContext) Err() error {
	if *c.remaining--; *c.remaining < 0 {
		return context.Canceled
	}
	return nil
}

func TestAnInterruptedRepairResumesToTheSameFit(t *testing.T) {
	for file, beta := range map[string]float64{"outlier.npy": 2, "blocks.csv": 1} {
		x, o := readSolverCase(t, file), nmf.Options{Beta: &beta, Device: nmf.DeviceCPU}
		expected := fit(t, x, 5, o)
		for calls := 0; ; calls++ {
			partial, err := nmf.Fit(countdownContext{t.Context(), new(calls)}, x, 5, o)
			if err == nil {
				break
			}
			resumed := o
			resumed.Resume, resumed.Solver = roundTripState(t, partial.State), partial.Solver
			if got := fit(t, x, 5, resumed); !mat.Equal(got.W, expected.W) || !mat.Equal(got.H, expected.H) {
				t.Fatalf("%s, interrupted at iteration %d: the divergence is %g, expected %g", file, partial.Iterations, got.Divergence, expected.Divergence)
			}
		}
	}
}

// generateHardProblem returns a noisy matrix of a low rank that is plain, or has an outlier, a
// baseline, badly scaled rows or a large column.
func generateHardProblem(seed uint64) (x *mat.Dense, k int, beta float64) {
	rng := rand.New(rand.NewPCG(seed, 1))
	m, n, rank := 20+rng.IntN(60), 10+rng.IntN(30), 2+rng.IntN(4)
	draw := func(_, _ int) float64 { return 0.01 + math.Pow(rng.Float64(), 3) }
	planted := multiply(generate(m, rank, draw), generate(rank, n, draw))
	noise, size := []float64{0.01, 0.1, 0.3}[rng.IntN(3)], math.Pow(10, 1+3*rng.Float64())
	return generate(m, n, func(i, j int) float64 {
		v := planted.At(i, j) * math.Exp(noise*rng.NormFloat64())
		switch kind := seed % 5; {
		case kind == 1 && i == 3 && j == 4:
			return 10 * size
		case kind == 2:
			return v + size/10
		case kind == 3:
			return v * math.Pow(10, float64(i*7%17)/4)
		case kind == 4 && j == 2:
			return v * size
		}
		return v
	}), rank - 1 + rng.IntN(4), []float64{-1, 0, 0.5, 1, 1.5, 2, 2.5, 3}[rng.IntN(8)]
}

// countFalseConvergences returns how many converged fits decrease by over 1%, and by over 20%, in ten times as many iterations.
func countFalseConvergences(t *testing.T, hasRepairs bool) (over1Percent, over20Percent int) {
	for seed := range uint64(100) {
		x, k, beta := generateHardProblem(seed)
		o := nmf.Options{Beta: &beta, Seed: seed, Device: nmf.DeviceCPU, Threads: 1}
		if !hasRepairs {
			o.Solver = map[bool]nmf.Solver{true: nmf.SolverHALS, false: nmf.SolverMomentum}[beta == 2]
		}
		model := fit(t, x, k, o)
		if o.InitW, o.InitH = model.W, model.H; model.Stop == nmf.Converged {
			decrease := 1 - fit(t, x, k, withFixedIterations(o, beta, 10*model.Iterations)).Divergence/model.Divergence
			over1Percent, over20Percent = over1Percent+intmath.Bit(decrease > 0.01), over20Percent+intmath.Bit(decrease > 0.2)
		}
	}
	return over1Percent, over20Percent
}

func TestRepairsMakeFalseConvergenceRare(t *testing.T) {
	if testing.Short() {
		t.Skip("its 400 fits are for make test-exhaustive")
	}
	without, _ := countFalseConvergences(t, false)
	with, large := countFalseConvergences(t, true)
	t.Log(without, with, large)
	if 2*with > without || large > 0 {
		t.Errorf("%d converged fits decreased by over 1%% and %d by over 20%%; without repairs, %d decreased by over 1%%", with, large, without)
	}
}
