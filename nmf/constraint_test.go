package nmf_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/matrix"
	"betanmf/nmf"
)

// generateMixtures returns x = weights·components, with entries near 100. The rows of weights sum to 1.
func generateMixtures(sampleCount, featureCount, k int) (x, weights, components *mat.Dense) {
	random := rand.New(rand.NewPCG(7, 11))
	weights = generate(sampleCount, k, func(int, int) float64 { return math.Pow(random.ExpFloat64(), 2) })
	for i := range sampleCount {
		floats.Scale(1/floats.Sum(weights.RawRowView(i)), weights.RawRowView(i))
	}
	components = generate(k, featureCount, func(int, int) float64 { return 1 + 100*random.ExpFloat64() })
	return multiply(weights, components), weights, components
}

func checkRowsSumToOne(t *testing.T, name string, weights mat.Matrix) {
	t.Helper()
	rowCount, _ := weights.Dims()
	for i := range rowCount {
		if row := mat.Row(nil, i, weights); !(math.Abs(floats.Sum(row)-1) < 1e-6) || floats.Min(row) < 0 {
			t.Fatalf("%s: sample %d has the weights %v", name, i, row)
		}
	}
}

func TestSumToOneHoldsUnderEveryOption(t *testing.T) {
	x, _, components := generateMixtures(45, 21, 3)
	x.Apply(func(i, j int, v float64) float64 { return v * (1 + 0.3*math.Sin(float64(i*i+7*j))) }, x)
	incomplete := mat.DenseCopyOf(x)
	for j := range 21 {
		incomplete.Set(0, j, 0)
		incomplete.Set(1, j, math.NaN())
		incomplete.Set(2+j, j, math.NaN())
	}
	onEachDevice(t, func(t *testing.T, base nmf.Options) {
		for name, modify := range map[string]func(o *nmf.Options) mat.Matrix{
			"defaults":        func(*nmf.Options) mat.Matrix { return x },
			"sparse":          func(o *nmf.Options) mat.Matrix { o.Storage = nmf.StorageSELL; return x },
			"columns":         func(o *nmf.Options) mat.Matrix { o.Samples = nmf.Columns; return x.T() },
			"nndsvd":          func(o *nmf.Options) mat.Matrix { o.Init = nmf.InitNNDSVD; return x },
			"spa":             func(o *nmf.Options) mat.Matrix { o.Init = nmf.InitSPA; return x },
			"restarts":        func(o *nmf.Options) mat.Matrix { o.Restarts = 3; return x },
			"ridge on H":      func(o *nmf.Options) mat.Matrix { o.AlphaH = 1e-5; return x },
			"L1 on H":         func(o *nmf.Options) mat.Matrix { o.AlphaH, o.L1Ratio = 1e-3, 1; return x },
			"ridge on W":      func(o *nmf.Options) mat.Matrix { o.AlphaW = 0.01; return x },
			"smooth H":        func(o *nmf.Options) mat.Matrix { o.SmoothH.Lambda = 1e-4; return x },
			"some of H fixed": func(o *nmf.Options) mat.Matrix { o.FixH = components.Slice(0, 2, 0, 21); return x },
			"empty samples": func(o *nmf.Options) mat.Matrix {
				o.Zeros = map[bool]nmf.Zeros{true: nmf.ZerosFloor}[*o.Beta == 0]
				return incomplete
			},
		} {
			for _, beta := range []float64{0, 1, 2} {
				o := withFixedIterations(base, beta, 60)
				o.SumToOne = true
				model := fit(t, modify(&o), 3, o)
				var weights mat.Matrix = model.W
				if o.Samples == nmf.Columns {
					weights = model.H.T()
				}
				checkRowsSumToOne(t, fmt.Sprint(name, " at β=", beta), weights)
				if first := model.Trace[0].Objective; !(model.Objective < first/2) {
					t.Errorf("%s at β=%g: the objective went from %g to %g", name, beta, first, model.Objective)
				}
			}
		}
	})
}

func TestSumToOneNeverIncreasesTheObjective(t *testing.T) {
	x := generatePlanted(30, 17, 4, 0.5) // whose samples differ in size, so the multipliers have both signs
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		o.SumToOne, o.Solver, o.Precision = true, nmf.SolverMU, matrix.F64
		for _, beta := range []float64{-1, 0, 0.5, 1, 1.5, 2, 3} {
			step, previous := withFixedIterations(o, beta, 1), math.Inf(1)
			for iteration := range 25 {
				model := fit(t, x, 3, step)
				loss := computeDivergence(x, model, beta)
				if !(loss < previous) {
					t.Fatalf("β=%g: iteration %d took the loss from %.15g to %.15g", beta, iteration, previous, loss)
				}
				step.InitW, step.InitH, previous = model.W, model.H, loss
			}
		}
	})
}

func TestSumToOneRecoversAbundances(t *testing.T) {
	x, expected, components := generateMixtures(40, 30, 4)
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		for _, beta := range []float64{0, 1, 2, 3} {
			model := &nmf.Model{H: matrix.FromGonum(components), Beta: beta, SumToOne: true, Precision: matrix.F64}
			result, err := nmf.Transform(t.Context(), model, x, nmf.TransformOptions{Device: o.Device})
			if err != nil {
				t.Fatal(err)
			}
			if !mat.EqualApprox(result.W, expected, 1e-3) {
				t.Errorf("β=%g: got the weights\n%v\nexpected\n%v", beta, mat.Formatted(result.W), mat.Formatted(expected))
			}
		}
	})
}

// With the identity for components, least squares is the Euclidean projection onto the simplex, and KL is a division by the sum.
func TestSumToOneMatchesClosedForms(t *testing.T) {
	x := mat.NewDense(2, 3, []float64{0.9, 0.7, 0.1, 0.1, 0.2, 0.1})
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		o.SumToOne, o.Precision, o.FixH = true, matrix.F64, mat.NewDiagDense(3, []float64{1, 1, 1})
		for beta, expected := range map[float64][]float64{2: {0.6, 0.4, 0, 0.3, 0.4, 0.3}, 1: {9.0 / 17, 7.0 / 17, 1.0 / 17, 0.25, 0.5, 0.25}} {
			model := fit(t, x, 3, withFixedIterations(o, beta, 300))
			if !mat.EqualApprox(model.W, mat.NewDense(2, 3, expected), 1e-6) || model.KKT > 1e-6 {
				t.Errorf("β=%g: got\n%v\nwith the KKT residual %g, expected %v", beta, mat.Formatted(model.W), model.KKT, expected)
			}
		}
	})
}

func TestSumToOneRejectsConflictingOptions(t *testing.T) {
	for name, o := range map[string]nmf.Options{
		"hals": {Solver: nmf.SolverHALS}, "me": {Solver: nmf.SolverME}, "fixed weights": {FixW: mat.NewDense(4, 1, []float64{1, 1, 1, 1})},
		"smooth weights": {SmoothH: nmf.Smoothing{Lambda: 1}, Samples: nmf.Columns},
	} {
		if err := o.Check(2); err != nil {
			t.Errorf("%s alone: %v", name, err)
		}
		if o.SumToOne = true; !errors.Is(o.Check(2), nmf.ErrInput) {
			t.Errorf("%s: got %v, expected an input error", name, o.Check(2))
		}
	}
}
