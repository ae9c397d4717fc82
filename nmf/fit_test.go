package nmf_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/gpu"
	"betanmf/matrix"
	"betanmf/nmf"
)

func ExampleFit() {
	x := mat.NewDense(3, 3, []float64{
		3, 1, 0,
		6, 2, 0,
		0, 0, 5,
	})
	model, err := nmf.Fit(context.Background(), x, 2, nmf.Options{Beta: new(1.0)})
	if err != nil {
		panic(err)
	}
	fmt.Printf("%.2f\n%.2f\n%s", mat.Formatted(model.W), mat.Formatted(model.H), model.Stop)
	// Output:
	// ⎡4.00  0.00⎤
	// ⎢8.00  0.00⎥
	// ⎣0.00  5.00⎦
	// ⎡0.75  0.25  0.00⎤
	// ⎣0.00  0.00  1.00⎦
	// converged
}

func TestZeroOptionsConverge(t *testing.T) {
	x := generatePlanted(60, 50, 3, 0.1)
	model := fit(t, x, 3, nmf.Options{})
	best := fit(t, x, 3, withFixedIterations(nmf.Options{}, 2, 10000))
	if model.Beta != 2 || model.Stop != nmf.Converged || !isWithin(model.Divergence, best.Divergence, 0.01) {
		t.Errorf("β=%g stopped as %q after %d iterations with D=%g, where %g is to be had", model.Beta, model.Stop, model.Iterations, model.Divergence, best.Divergence)
	}
}

func TestComponentsFollowTheSamplesAxis(t *testing.T) {
	x := matrix.FromGonum(generatePlanted(5, 4, 3, 0.1))
	x.RowLabels, x.ColLabels = strings.Fields("a b c d e"), strings.Fields("p q r s")
	byRows := fit(t, x, 3, nmf.Options{})
	byColumns := fit(t, x, 3, nmf.Options{Samples: nmf.Columns})
	if !mat.EqualApprox(multiply(byRows.W, byRows.H), multiply(byColumns.W, byColumns.H), 1e-6) {
		t.Error("the axis changes W·H")
	}
	for model, components := range map[*nmf.Model]mat.Matrix{byRows: byRows.H.T(), byColumns: byColumns.W} {
		assertShares(t, string(model.Samples), x, nil, model)
		for c := range 3 {
			if size := floats.Sum(mat.Col(nil, c, components)); !isWithin(size, 1, 1e-6) {
				t.Errorf("samples in %s: component %d sums to %g", model.Samples, c, size)
			}
		}
		if !slices.Equal(model.W.RowLabels, x.RowLabels) || !slices.Equal(model.H.ColLabels, x.ColLabels) {
			t.Errorf("the labels are %q and %q", model.W.RowLabels, model.H.ColLabels)
		}
	}
}

func TestAnyGonumMatrixGivesTheSameFit(t *testing.T) {
	x := generatePlanted(6, 7, 2, 0.1)
	expected := fit(t, x, 2, nmf.Options{})
	padded := generate(8, 9, func(i, j int) float64 { return x.At(min(i, 5), min(j, 6)) })
	for _, view := range []mat.Matrix{padded.Slice(0, 6, 0, 7), mat.DenseCopyOf(x.T()).T()} {
		if got := fit(t, view, 2, nmf.Options{}); !mat.Equal(got.W, expected.W) {
			t.Errorf("a %T gives another fit", view)
		}
	}
}

func TestDegenerateMatricesFit(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		a := newRankTwoMatrix()
		bordered := generate(5, 5, func(i, j int) float64 {
			if i == 4 || j == 4 {
				return 0
			}
			return a.At(i, j)
		})
		for _, beta := range []float64{2, 1, 0.5} {
			o.Beta = &beta
			for k, x := range map[int][]*mat.Dense{
				1: {mat.NewDense(1, 1, []float64{7})},
				2: {bordered, mat.NewDense(2, 2, []float64{0, 1, 0, 0})},
				3: {generate(3, 3, func(_, _ int) float64 { return 1 }), generatePlanted(2, 5, 2, 0.3)},
			} {
				for _, x := range x {
					if model := fit(t, x, k, o); !(model.RelativeError < 2e-3) {
						t.Errorf("β=%g, k=%d: the relative error is %g for\n%v", beta, k, model.RelativeError, mat.Formatted(x))
					}
				}
			}
			model := fit(t, bordered, 2, o)
			if model.W.At(4, 0)+model.W.At(4, 1)+model.H.At(0, 4)+model.H.At(1, 4) != 0 {
				t.Errorf("β=%g: the zero row and column have factors", beta)
			}
		}
	})
}

func TestExactInitialFactorsAreUnchanged(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		identity := mat.NewDense(2, 2, []float64{1, 0, 0, 1})
		o.Beta, o.InitW, o.InitH = new(1.0), identity, identity
		model := fit(t, identity, 2, o)
		if model.Divergence != 0 || !mat.Equal(model.W, identity) || !mat.Equal(model.H, identity) || model.Stop != nmf.Converged {
			t.Errorf("got D=%g, %s, with\n%v\n%v", model.Divergence, model.Stop, mat.Formatted(model.W), mat.Formatted(model.H))
		}
	})
}

func TestInitialFactorsAreUsedAtAnyScale(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		o.Solver = nmf.SolverMU
		x := mat.NewDense(2, 2, []float64{1, 2, 3, 4})
		expected := multiply(mat.NewDense(2, 1, []float64{1, 1.7996323452}), mat.NewDense(1, 2, []float64{1.2408014274, 2.0841715435}))
		for _, c := range []float64{1, 1e-60, 1e45} {
			o.InitW, o.InitH = mat.NewDense(2, 1, []float64{c, c}), mat.NewDense(1, 2, []float64{1 / c, 2 / c})
			model := fit(t, x, 1, withFixedIterations(o, 0.5, 1))
			if got := multiply(model.W, model.H); !mat.EqualApprox(got, expected, 1e-5) || !isWithin(model.Trace[0].Objective, 1.5570781440, 1e-5) {
				t.Errorf("c=%g: D starts at %g, and W·H ends as\n%v", c, model.Trace[0].Objective, mat.Formatted(got))
			}
		}
	})
}

func TestDeadComponentIsRevivedOrReported(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		o.InitW, o.InitH = generatePlanted(4, 2, 2, 0), mat.NewDense(2, 4, []float64{0, 0, 0, 0, 1, 2, 3, 4})
		for _, beta := range []float64{2, 1, 0.5} {
			model := fit(t, newRankTwoMatrix(), 2, withFixedIterations(o, beta, 20))
			if beta == 2 { // HALS revives it
				if o.Solver = nmf.SolverMU; model.RelativeError > 0.01 {
					t.Errorf("HALS stopped at the relative error %g", model.RelativeError)
				}
				model = fit(t, newRankTwoMatrix(), 2, withFixedIterations(o, beta, 20))
			}
			if !hasNote(model, "1 of the 2 components died") || !slices.Equal(model.Shares, []float64{1, 0}) {
				t.Errorf("β=%g: the shares are %v, and the notes %q", beta, model.Shares, model.Notes)
			}
		}
	})
}

func TestInputErrorsGiveThePositionAndAHint(t *testing.T) {
	with := func(v float64) mat.Matrix {
		x := matrix.FromGonum(newRankTwoMatrix())
		x.RowLabels = strings.Fields("a b c d")
		x.Set(1, 2, v)
		return x
	}
	ones := generate(4, 4, func(_, _ int) float64 { return 1 })
	for _, c := range []struct {
		x    mat.Matrix
		k    int
		o    nmf.Options
		want string
	}{
		{with(-0.01), 2, nmf.Options{}, `1 negative entry, at row 2 ("b"), column 3: -0.01; NMF needs nonnegative data: ClipNegatives=true`},
		{with(math.Inf(1)), 2, nmf.Options{}, `1 infinite entry, at row 2 ("b"), column 3`},
		{with(math.Inf(-1)), 2, nmf.Options{ClipNegatives: true}, `1 infinite entry, at row 2 ("b"), column 3`},
		{newRankTwoMatrix(), 2, nmf.Options{Beta: new(0.0)}, "2 zero entries, the first at row 1, column 3; β = 0 is undefined at 0: Zeros=floor"},
		{mat.NewDense(2, 2, nil), 1, nmf.Options{}, "no positive entry"},
		{&mat.Dense{}, 1, nmf.Options{}, "empty"},
		{scaleMatrix(ones, 1e200), 1, nmf.Options{}, "change the units"},
		{scaleMatrix(ones, 1e30), 1, nmf.Options{Beta: new(20.0)}, "change the units"},
		{ones, 0, nmf.Options{}, "the rank is 0"},
		{ones, nmf.MaxRank + 1, nmf.Options{}, "from 1 to 4096"},
		{ones, 1, nmf.Options{Beta: new(math.NaN())}, "finite"},
		{ones, 1, nmf.Options{Tol: new(-1.0)}, "Tol"},
		{ones, 1, nmf.Options{Device: "tpu"}, "Device"},
		{ones, 4, nmf.Options{InitW: ones}, "together"},
		{ones, 1, nmf.Options{Solver: nmf.SolverHALS, Beta: new(1.0)}, "hals is for β = 2"},
		{with(math.NaN()), 1, nmf.Options{Solver: nmf.SolverHALS}, "cannot fit around missing entries"},
		{ones, 1, nmf.Options{Solver: nmf.SolverME, Beta: new(1.0)}, "β = 0, 0.5, 1.5 or 2"},
		{ones, 1, nmf.Options{AlphaW: -1}, "AlphaW"},
		{ones, 1, nmf.Options{L1Ratio: math.NaN()}, "L1Ratio"},
		{ones, 1, nmf.Options{Weights: with(-1)}, `weights has 1 negative entry, at row 2 ("b"), column 3`},
		{ones, 1, nmf.Options{Weights: ones.Slice(0, 3, 0, 4)}, "weights is 3×4"},
		{ones, 3, nmf.Options{FixH: ones}, "4 components; raise K"},
		{ones, 4, nmf.Options{FixH: ones, FixW: ones}, "not both"},
		{ones, 2, nmf.Options{FixH: mat.NewDense(2, 4, []float64{1, 1, 1, 1, 0, 0, 0, 0})}, "component 2 of the fixed H is all zeros"},
		{ones, 1, nmf.Options{FixH: mat.NewDense(1, 4, []float64{1, 1, 1, 0}), Beta: new(1.0)}, "raise K to add a free component"},
		{ones, 2, nmf.Options{InitW: ones, InitH: ones}, "the initial W is 4×4; this matrix and rank need 4×2"},
		{ones, 4, nmf.Options{InitW: ones, InitH: with(-1)}, "the initial H has 1 negative entry"},
		{ones, 4, nmf.Options{InitW: mat.NewDiagDense(4, []float64{1, 1, 1, 0}), InitH: ones, Beta: new(1.0)}, "the initial divergence at β = 1 is not finite"},
	} {
		model, err := nmf.Fit(t.Context(), c.x, c.k, c.o)
		if model != nil || !errors.Is(err, nmf.ErrInput) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want bad input with %q", err, c.want)
		}
	}
}

func TestClippingAndFlooringDoNotModifyX(t *testing.T) {
	for _, c := range []struct {
		o         nmf.Options
		threshold float64
		note      string
	}{
		{nmf.Options{ClipNegatives: true}, 0, "1 negative entry was set to 0"},
		{nmf.Options{ClipNegatives: true, Zeros: nmf.ZerosFloor, Beta: new(0.0)}, 1, "3 zero entries were raised to the least positive entry, 1."},
	} {
		x := newRankTwoMatrix()
		x.Set(1, 1, -0.01)
		repaired := generate(4, 4, func(i, j int) float64 { return max(x.At(i, j), c.threshold) })
		got, expected := fit(t, x, 2, c.o), fit(t, repaired, 2, nmf.Options{Beta: c.o.Beta})
		if !mat.Equal(got.W, expected.W) || !hasNote(got, c.note) || x.At(1, 1) != -0.01 {
			t.Errorf("D is %g, expected %g; the notes are %q; X has %g", got.Divergence, expected.Divergence, got.Notes, x.At(1, 1))
		}
	}
}

func TestRangeBeyondF32MovesToF64(t *testing.T) {
	x := multiply(mat.NewDense(2, 1, []float64{1, 1e-30}), mat.NewDense(1, 2, []float64{1, 1e-20}))
	model := fit(t, x, 1, nmf.Options{Beta: new(0.0)})
	if model.Precision != matrix.F64 || !hasNote(model, "ran in f64") || !isWithin(multiply(model.W, model.H).At(1, 1), 1e-50, 1e-6) {
		t.Errorf("the fit in %s has D=%g, and the notes %q", model.Precision, model.Divergence, model.Notes)
	}
}

func TestReachingMaxIterAddsANote(t *testing.T) {
	model := fit(t, generatePlanted(30, 30, 4, 0.1), 4, nmf.Options{MaxIter: 15})
	last := model.Trace[len(model.Trace)-1]
	if model.Stop != nmf.MaxIter || !hasNote(model, "MaxIter") || last.Iteration != 15 || last.Objective != model.Objective {
		t.Errorf("stopped as %q with the notes %q and the trace %v", model.Stop, model.Notes, model.Trace)
	}
	if model := fit(t, newRankTwoMatrix(), 1, withFixedIterations(nmf.Options{}, 2, 777)); model.Iterations != 777 {
		t.Errorf("a tolerance of 0 ran %d of 777 iterations", model.Iterations)
	}
}

func TestCancellationReturnsThePartialModel(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		x := generatePlanted(30, 30, 4, 0.1)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		endless := withFixedIterations(o, 1, 1<<30)
		endless.Progress = func(p nmf.Progress) {
			if p.Iteration >= 30 {
				cancel()
			}
		}
		model, err := nmf.Fit(ctx, x, 4, endless)
		if !errors.Is(err, context.Canceled) || model == nil || model.Stop != nmf.Interrupted {
			t.Fatalf("got %+v, %v", model, err)
		}
		if expected := fit(t, x, 4, withFixedIterations(o, 1, model.Iterations)); !mat.Equal(model.W, expected.W) {
			t.Errorf("the fit differs from an unbroken one of %d iterations", model.Iterations)
		}
	})
}

func TestDeviceChoice(t *testing.T) {
	if model := fit(t, newRankTwoMatrix(), 2, nmf.Options{}); model.Device != nmf.DeviceCPU {
		t.Errorf("a tiny fit ran on the %s", model.Device)
	}
	_, absent := gpu.Open()
	if _, err := nmf.Fit(t.Context(), newRankTwoMatrix(), 2, nmf.Options{Device: nmf.DeviceGPU}); (err == nil) != (absent == nil) {
		t.Errorf("a fit that insists on the GPU gave %v, where opening it gives %v", err, absent)
	}
	// A long fit goes to the GPU if there is one. It is cancelled before it starts.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	model, err := nmf.Fit(ctx, generatePlanted(300, 300, 2, 0.1), 20, withFixedIterations(nmf.Options{}, 1, 1<<30))
	if model == nil || (model.Device == nmf.DeviceGPU) != (absent == nil) {
		t.Errorf("a long fit gave %+v, %v, where opening the GPU gives %v", model, err, absent)
	}
}
