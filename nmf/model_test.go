package nmf_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/matrix"
	"betanmf/nmf"
)

// computePenalties returns what the options add to the objective of a model, as scikit-learn defines it.
func computePenalties(model *nmf.Model, o nmf.Options) float64 {
	of := func(u *matrix.Dense, weight float64) float64 {
		return weight * (o.L1Ratio*mat.Sum(u) + (1-o.L1Ratio)*math.Pow(mat.Norm(u.Gonum(), 2), 2)/2)
	}
	m, _ := model.W.Dims()
	_, n := model.H.Dims()
	return of(model.W, float64(n)*o.AlphaW) + of(model.H, float64(m)*o.AlphaH)
}

func TestPenalizedFitsAreMonotoneStationaryAndAccuratelyReported(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		x := scaleMatrix(generatePlanted(30, 40, 3, 0.2), 5)
		for _, c := range [][3]float64{{0.01, 0.02, 0}, {0.01, 0.01, 1}, {0.02, 0, 0.5}, {0, 0.02, 1}} {
			o.AlphaW, o.AlphaH, o.L1Ratio = c[0], c[1], c[2]
			eachSolver(o, func(o nmf.Options, beta float64) {
				model := fit(t, x, 3, withFixedIterations(o, beta, 1500))
				assertDecreasing(t, model)
				expected := computeDivergence(x, model, beta) + computePenalties(model, o)
				if last := model.Trace[len(model.Trace)-2].Objective; !isWithin(model.Objective, expected, 1e-5) || !isWithin(last, expected, 1e-3) || model.KKT > 5e-3 {
					t.Errorf("%v, %s, β=%g: the objective is reported as %g, was %g, and is %g; KKT %g", c, o.Solver, beta, model.Objective, last, expected, model.KKT)
				}
			})
		}
	})
}

// One iteration of scikit-learn's penalized update, worked by hand at β = 2:
// l1_W = l2_W = 2·0.5·0.5, and l1_H = l2_H = 2·0.25·0.5.
func TestPenalizedIterationIsScikitLearns(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		o.Solver, o.Precision, o.AlphaW, o.AlphaH, o.L1Ratio = nmf.SolverMU, matrix.F64, 0.5, 0.25, 0.5
		o.InitW, o.InitH = mat.NewDense(2, 1, []float64{1, 1}), mat.NewDense(1, 2, []float64{1, 2})
		model := fit(t, mat.NewDense(2, 2, []float64{1, 2, 3, 4}), 1, withFixedIterations(o, 2, 1))
		w := []float64{5.0 / 6, 11.0 / 6}
		squares := floats.Dot(w, w)
		h := []float64{(w[0] + 3*w[1]) / (squares + 0.5), 2 * (2*w[0] + 4*w[1]) / (2*squares + 0.75)}
		if !mat.EqualApprox(model.W, mat.NewDense(2, 1, w), 1e-14) || !mat.EqualApprox(model.H, mat.NewDense(1, 2, h), 1e-14) {
			t.Errorf("got %v and %v, expected %v and %v", mat.Formatted(model.W.T()), mat.Formatted(model.H), w, h)
		}
	})
}

func TestPenaltyOnOneFactorIsScaleInvariant(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		o.AlphaW, o.L1Ratio = 0.05, 1
		for _, beta := range []float64{2, 1} {
			short, long := fit(t, newRankTwoMatrix(), 2, withFixedIterations(o, beta, 500)), fit(t, newRankTwoMatrix(), 2, withFixedIterations(o, beta, 5000))
			for c := range 2 {
				if norm := floats.Norm(mat.Row(nil, c, long.H), 2); !isWithin(norm, 1, 1e-6) {
					t.Errorf("β=%g: component %d has the norm %g", beta, c, norm)
				}
			}
			if !isWithin(long.Objective, short.Objective, 1e-3) || long.Objective-long.Divergence < 1 {
				t.Errorf("β=%g: the objective goes from %g to %g, of which D is %g", beta, short.Objective, long.Objective, long.Divergence)
			}
		}
	})
}

func TestHugeL1PenaltyGivesZerosAndANote(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		for _, o.Solver = range []nmf.Solver{nmf.SolverAuto, nmf.SolverMU} {
			for _, c := range [][2]float64{{1e6, 1e6}, {1e6, 0}, {1e60, 1e60}} {
				o.AlphaW, o.AlphaH, o.L1Ratio = c[0], c[1], 1
				model := fit(t, newRankTwoMatrix(), 2, o)
				if mat.Sum(model.W)+mat.Sum(model.H) != 0 || !hasNote(model, "2 of the 2 components died") || model.Stop != nmf.Converged || !isWithin(model.RelativeError, 1, 1e-6) {
					t.Errorf("%s, %v: %s with W summing to %g, and the notes %q", o.Solver, c, model.Stop, mat.Sum(model.W), model.Notes)
				}
			}
		}
	})
}

func TestMissingEntryIsPredictedAndNeverZero(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		for _, beta := range []float64{2, 1, 0, 0.5, 3} {
			for _, o.Init = range []nmf.Init{nmf.InitRandom, nmf.InitNNDSVD, nmf.InitSPA} {
				o.Beta = &beta
				byZero, byWeight := o, o
				byZero.Zeros, byWeight.Weights = nmf.ZerosMissing, mat.NewDense(2, 2, []float64{1, 1, 1, 0})
				for last, o := range map[float64]nmf.Options{math.NaN(): o, 0: byZero, -99: byWeight} {
					model := fit(t, mat.NewDense(2, 2, []float64{1, 2, 2, last}), 1, o)
					if got := multiply(model.W, model.H).At(1, 1); !isWithin(got, 4, 1e-4) || model.Missing != 1 || !hasNote(model, "1 missing entry was fitted around") {
						t.Errorf("β=%g, %s, from %g: predicted %g, with the notes %q", beta, o.Init, last, got, model.Notes)
					}
				}
			}
		}
	})
}

// A row that counts three times is fitted as three copies of it are.
func TestWeightsCountAsRepeats(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		x := generatePlanted(6, 9, 1, 0.5)
		repeated := generate(8, 9, func(i, j int) float64 { return x.At(min(i, 5), j) })
		for _, beta := range []float64{2, 1, 0} {
			o := withFixedIterations(o, beta, 200)
			expected := fit(t, repeated, 1, o)
			o.Weights = generate(6, 9, func(i, _ int) float64 { return 1e9 * float64(1+i/5*2) })
			got := fit(t, x, 1, o)
			if !mat.EqualApprox(got.H, expected.H, 1e-3) || !isWithin(got.Divergence, 1e9*expected.Divergence, 1e-5) || !isWithin(got.RelativeError, expected.RelativeError, 1e-3) {
				t.Errorf("β=%g: weighted, D is %g and the error %g; repeated, %g and %g", beta, got.Divergence, got.RelativeError, expected.Divergence, expected.RelativeError)
			}
		}
	})
}

func TestFixedComponentIsReturnedUnchanged(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		for _, beta := range []float64{2, 1} {
			for _, size := range []float64{1, 0.1, 3e-50} {
				for _, o.Init = range []nmf.Init{nmf.InitRandom, nmf.InitNNDSVDA} {
					known := scaleMatrix(mat.NewDense(1, 4, []float64{1, 2, 0, 1}), size)
					inH, inW := o, o
					inH.Beta, inW.Beta, inH.FixH, inW.FixW, inW.Samples = &beta, &beta, known, known.T(), nmf.Columns
					byH, byW := fit(t, newRankTwoMatrix(), 2, inH), fit(t, newRankTwoMatrix().T(), 2, inW)
					if !floats.Equal(mat.Row(nil, 0, byH.H), known.RawRowView(0)) || !floats.Equal(mat.Col(nil, 0, byW.W), known.RawRowView(0)) {
						t.Errorf("β=%g: the fixed component came back as %v and %v", beta, mat.Row(nil, 0, byH.H), mat.Col(nil, 0, byW.W))
					}
					if !mat.EqualApprox(multiply(byH.W, byH.H), newRankTwoMatrix(), 1e-3) || !mat.EqualApprox(multiply(byW.W, byW.H), newRankTwoMatrix().T(), 1e-3) || !isWithin(floats.Sum(mat.Row(nil, 1, byH.H)), 1, 1e-6) {
						t.Errorf("β=%g, size %g, %s: the relative errors are %g and %g", beta, size, o.Init, byH.RelativeError, byW.RelativeError)
					}
				}
			}
		}
	})
}

func TestFixedComponentsAreAlignedByLabel(t *testing.T) {
	x := matrix.FromGonum(newRankTwoMatrix())
	x.ColLabels = strings.Fields("a b a d")
	known := matrix.FromGonum(mat.NewDense(2, 5, []float64{1, 7, 1, 2, 0, 2, 7, 0, 1, 3}))
	known.ColLabels = strings.Fields("d extra a b a")
	model := fit(t, x, 2, nmf.Options{FixH: known})
	if expected := mat.NewDense(4, 2, []float64{1, 0, 2, 1, 0, 3, 1, 1}); !mat.EqualApprox(model.W, expected, 1e-4) || !hasNote(model, "lacks 1 of the columns") {
		t.Errorf("the notes are %q, and W is\n%v", model.Notes, mat.Formatted(model.W))
	}
	known.ColLabels[0] = "e"
	if _, err := nmf.Fit(t.Context(), x, 2, nmf.Options{FixH: known}); !errors.Is(err, nmf.ErrInput) || !strings.Contains(err.Error(), `unmatched in the first: "d"`) {
		t.Errorf("got %v", err)
	}
}
