package nmf_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/matrix"
	"betanmf/nmf"
)

var informedStarts = []nmf.Init{nmf.InitNNDSVD, nmf.InitNNDSVDA, nmf.InitNNDSVDAR, nmf.InitSPA}

func TestInitializationsDoNotDependOnUnits(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		x := generatePlanted(40, 30, 4, 0.1)
		for _, o.Init = range informedStarts {
			for _, beta := range []float64{2, 1} {
				expected := fit(t, x, 4, withFixedIterations(o, beta, 5))
				if got := fit(t, scaleMatrix(x, 0x1p-70), 4, withFixedIterations(o, beta, 5)); !mat.Equal(got.H, expected.H) {
					t.Errorf("%s, β=%g: a power of two changes the fit", o.Init, beta)
				}
				if got := fit(t, scaleMatrix(x, 7e20), 4, withFixedIterations(o, beta, 5)); !mat.EqualApprox(got.H, expected.H, 1e-4) {
					t.Errorf("%s, β=%g: the units change the relative error from %g to %g", o.Init, beta, expected.RelativeError, got.RelativeError)
				}
			}
		}
	})
}

func TestInitializationsBeyondTheRankOfXFitExactly(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		for _, o.Init = range informedStarts {
			for _, x := range []*mat.Dense{generatePlanted(2, 5, 2, 0.3), generate(3, 3, func(_, _ int) float64 { return 1 }), mat.NewDense(2, 2, []float64{0, 1, 0, 0})} {
				if model := fit(t, x, 3, o); !(model.RelativeError < 1e-4) {
					t.Errorf("%s: the relative error is %g for\n%v", o.Init, model.RelativeError, mat.Formatted(x))
				}
			}
		}
	})
}

// Blocks on the diagonal are the singular triplets of X, so NNDSVD starts at the answer.
func TestNNDSVDStartsAtSeparateBlocks(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		x := generate(60, 45, func(i, j int) float64 {
			if i%3 != j%3 {
				return 0
			}
			return float64((1 + i%3) * (1 + i%7) * (2 + j%5))
		})
		o.Init = nmf.InitNNDSVD
		if start := fit(t, x, 3, o).Trace[0].Objective; math.Sqrt(2*start) > 1e-5*mat.Norm(x, 2) {
			t.Errorf("the start has D=%g", start)
		}
	})
}

func TestSPAStartsAtThePureSamples(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		w, h := generatePlanted(80, 4, 4, 1), generatePlanted(4, 30, 4, 1)
		for c, sample := range []int{7, 20, 41, 79} {
			w.SetRow(sample, make([]float64, 4))
			w.Set(sample, c, 0.3)
		}
		o.Init = nmf.InitSPA
		for o.Samples = range map[nmf.Axis]bool{nmf.Rows: true, nmf.Columns: true} {
			x := mat.Matrix(multiply(w, h))
			if o.Samples == nmf.Columns {
				x = x.T()
			}
			if start := fit(t, x, 4, o).Trace[0].Objective; math.Sqrt(2*start) > 1e-4*mat.Norm(x, 2) {
				t.Errorf("samples in %s: the start has D=%g", o.Samples, start)
			}
		}
	})
}

func TestSVDFloorMatchesAFullSVD(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		x := scaleMatrix(generatePlanted(90, 70, 6, 0.3), 1e-20)
		var svd mat.SVD
		if !svd.Factorize(x, mat.SVDNone) {
			t.Fatal("no SVD")
		}
		values := svd.Values(nil)
		for _, o.Precision = range []matrix.Precision{matrix.F32, matrix.F64} {
			for _, k := range []int{1, 6, 20, 70, 80} {
				got, err := nmf.SVDFloor(t.Context(), x, k, o)
				if expected := floats.Norm(values[min(k, 70):], 2) / floats.Norm(values, 2); err != nil || math.Abs(got-expected) > 1e-3*expected+1e-5 {
					t.Errorf("k=%d in %s: got %g, %v; expected %g", k, o.Precision, got, err, expected)
				}
			}
		}
	})
}

func TestNNDSVDOnFacesConvergesFasterToAWorseLoss(t *testing.T) {
	x := readPublicData(t, cbcl)
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		floor, err := nmf.SVDFloor(t.Context(), x, 49, o)
		if err != nil {
			t.Fatal(err)
		}
		o.Init, o.Solver = nmf.InitNNDSVD, nmf.SolverMU
		got := []float64{floor, fit(t, x, 49, withFixedIterations(o, 2, 10)).RelativeError, fit(t, x, 49, withFixedIterations(o, 2, 300)).RelativeError}
		if expected := []float64{0.0743, 0.179, 0.131}; !slices.EqualFunc(got, expected, func(a, b float64) bool { return isWithin(a, b, 0.01) }) {
			t.Errorf("the floor and the errors after 10 and 300 iterations are %.4f, expected %v", got, expected)
		}
	})
}
