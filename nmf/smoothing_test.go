package nmf_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"betanmf/matrix"
	"betanmf/nmf"
	"betanmf/prepare"
)

// generateBumps returns three smooth components along n columns, and a mixture of them under
// the noise that suits beta.
func generateBumps(m, n int, beta float64, seed uint64) (h, x *mat.Dense) {
	rng := rand.New(rand.NewPCG(seed, 8))
	h = generate(3, n, func(c, j int) float64 {
		return 0.05 + math.Exp(-math.Pow((float64(j)/float64(n)-0.2-0.3*float64(c))/0.1, 2))
	})
	clean := multiply(generate(m, 3, func(_, _ int) float64 { return 3 * math.Pow(rng.Float64(), 3) }), h)
	return h, generate(m, n, func(i, j int) float64 {
		switch s := clean.At(i, j); beta {
		case 2:
			return max(s+0.4*rng.NormFloat64(), 0)
		case 1:
			return distuv.Poisson{Lambda: s, Src: rng}.Rand()
		default:
			return s * rng.ExpFloat64()
		}
	})
}

// computeCosineError returns 1 − cosine between each true component and the nearest that was found, summed.
func computeCosineError(truth *mat.Dense, found *matrix.Dense) (sum float64) {
	for c := range truth.RawMatrix().Rows {
		best, expected := 0.0, truth.RawRowView(c)
		for d := range truth.RawMatrix().Rows {
			got := mat.Row(nil, d, found)
			best = max(best, floats.Dot(got, expected)/floats.Norm(got, 2)/floats.Norm(expected, 2))
		}
		sum += 1 - best
	}
	return sum
}

func newSquareMatrix(v float64) float64 { return v * v }

func newChainGraph(order []int) *matrix.Dense {
	g := matrix.Zeros(len(order), len(order), matrix.F32)
	for at := 1; at < len(order); at++ {
		g.Set(order[at-1], order[at], 1)
	}
	return g
}

func TestSmoothingRecoversSmoothComponentsBetter(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		for _, beta := range []float64{2, 1, 0} {
			for seed := range uint64(3) {
				truth, x := generateBumps(30, 200, beta, seed)
				o.Beta, o.SmoothH, o.MaxIter = &beta, nmf.Smoothing{}, 400
				plain := fit(t, x, 3, o)
				o.SmoothH.Lambda = 3
				smooth := fit(t, x, 3, o)
				if got, without := computeCosineError(truth, smooth.H), computeCosineError(truth, plain.H); got > 0.7*without {
					t.Errorf("β=%g, seed %d: the components are off by %.3g, and by %.3g with no smoothing", beta, seed, got, without)
				}
				if !slices.IsSortedFunc(smooth.Trace, func(a, b nmf.TracePoint) int { return int(math.Copysign(1, b.Objective*(1-1e-6)-a.Objective)) }) {
					t.Errorf("β=%g, seed %d: the objective rose: %v", beta, seed, smooth.Trace)
				}
			}
		}
	})
}

func TestTheSmoothObjectiveIsThatOfTheFactorsAsReturned(t *testing.T) {
	_, x := generateBumps(12, 20, 0, 1)
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		for _, beta := range []float64{2, 1, 0} {
			o.SmoothH, o.Precision, o.Tol = nmf.Smoothing{Lambda: 2, Width: 5}, matrix.F64, new(1e-12)
			o.Beta = &beta
			model := fit(t, scaleMatrix(x, 1000), 2, o)
			expected := computeDivergence(scaleMatrix(x, 1000), model, beta)
			for c := range 2 {
				if norm := floats.Norm(mat.Col(nil, c, model.W), 2); !isWithin(norm, 1, 1e-12) {
					t.Errorf("β=%g: column %d of W has the norm %g", beta, c, norm)
				}
				for j, h := 0, mat.Row(nil, c, model.H); j < 20; j++ {
					if j%5 < 4 {
						expected += newSquareMatrix(h[j] - h[j+1])
					}
					if j < 15 {
						expected += newSquareMatrix(h[j] - h[j+5])
					}
				}
			}
			if last := model.Trace[len(model.Trace)-2].Objective; !isWithin(model.Objective, expected, 1e-9) || !isWithin(last, expected, 1e-5) || model.KKT > 1e-3 {
				t.Errorf("β=%g: the objective is %.10g after %.10g, expected %.10g; the KKT residual is %g", beta, model.Objective, last, expected, model.KKT)
			}
		}
	})
}

func TestEverySpecificationOfAChainAgrees(t *testing.T) {
	_, x := generateBumps(25, 40, 1, 2)
	order := rand.New(rand.NewPCG(1, 1)).Perm(40)
	labelled, shuffled := matrix.FromGonum(x).Copy(matrix.F64), newChainGraph(order)
	shuffled.RowLabels = make([]string, 40)
	for j, node := range order {
		labelled.ColLabels, shuffled.RowLabels[node] = append(labelled.ColLabels, fmt.Sprint("t", j)), fmt.Sprint("t", j)
	}
	onEachDevice(t, func(t *testing.T, base nmf.Options) {
		base.Precision, base.Beta, base.Tol, base.Init = matrix.F64, new(1.0), new(1e-11), nmf.InitNNDSVDA
		o := base
		o.SmoothH.Lambda = 3
		expected := fit(t, x, 2, o).Objective
		for name, set := range map[string]func(*nmf.Options) mat.Matrix{
			"sparse":           func(o *nmf.Options) mat.Matrix { o.Storage = nmf.StorageSELL; return x },
			"a grid of one":    func(o *nmf.Options) mat.Matrix { o.SmoothH.Width = 1; return x },
			"a labelled graph": func(o *nmf.Options) mat.Matrix { o.SmoothH.Graph = shuffled; return labelled },
			"on W":             func(o *nmf.Options) mat.Matrix { o.SmoothW, o.SmoothH = o.SmoothH, o.SmoothW; return x.T() },
		} {
			o := o
			x := set(&o)
			if got := fit(t, x, 2, o).Objective; !isWithin(got, expected, 1e-6) {
				t.Errorf("%s: the objective is %.10g, expected %.10g", name, got, expected)
			}
		}
	})
}

func TestTransformGivesASmoothFitsOwnWeights(t *testing.T) {
	_, x := generateBumps(30, 40, 2, 3)
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		for _, lambdas := range [][2]float64{{0, 5}, {0.5, 0}, {0.5, 5}} {
			for _, o.AlphaH = range []float64{0, 1e-3} {
				o.SmoothW.Lambda, o.SmoothH.Lambda, o.Precision, o.Tol = lambdas[0], lambdas[1], matrix.F64, new(1e-12)
				model := fit(t, x, 2, o)
				again, err := nmf.Transform(t.Context(), model, x, nmf.TransformOptions{Device: o.Device})
				if err != nil {
					t.Fatal(err)
				}
				if off := floats.Distance(matrix.Values[float64](again.W), matrix.Values[float64](model.W), 2) / mat.Norm(model.W, 2); off > 3e-4 {
					t.Errorf("λ=%v, α=%g: the weights are off by %.2g", lambdas, o.AlphaH, off)
				}
			}
		}
	})
}

func TestARemovedFeatureLosesItsEdges(t *testing.T) {
	x := generate(9, 5, func(i, j int) float64 { return 1 + float64(i*(j+1)%7*(j-2)*(j-2)) })
	model := fit(t, x, 1, nmf.Options{SmoothH: nmf.Smoothing{Lambda: 0.1}, Prepare: prepare.Recipe{TopVariable: 4}, Precision: matrix.F64})
	h := mat.Row(nil, 0, model.H)
	if expected := newSquareMatrix(h[0]-h[1]) + newSquareMatrix(h[2]-h[3]); !isWithin(model.SmoothH.Roughness[0], expected, 1e-12) {
		t.Errorf("the roughness is %g, expected %g", model.SmoothH.Roughness[0], expected)
	}
}

func TestInvalidSmoothingIsRejected(t *testing.T) {
	laplacian := mat.NewDense(4, 4, []float64{1, -1, 0, 0, -1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0})
	for i, o := range []nmf.Options{
		{SmoothH: nmf.Smoothing{Lambda: -1}}, {SmoothW: nmf.Smoothing{Lambda: math.NaN()}}, {SmoothH: nmf.Smoothing{Lambda: 1, Width: 3}},
		{SmoothH: nmf.Smoothing{Lambda: 1}, Beta: new(3.0)}, {SmoothH: nmf.Smoothing{Lambda: 1}, Solver: nmf.SolverHALS},
		{SmoothH: nmf.Smoothing{Lambda: 1, Graph: laplacian}}, {SmoothH: nmf.Smoothing{Lambda: 1, Graph: newChainGraph([]int{0, 1, 2})}},
		{SmoothH: nmf.Smoothing{Lambda: 1, Graph: generatePlanted(4, 2, 1, 0)}}, {SmoothH: nmf.Smoothing{Lambda: 1e13}}, {SmoothH: nmf.Smoothing{Lambda: 1e12}, Beta: new(1.0)},
	} {
		if _, err := nmf.Fit(t.Context(), newRankTwoMatrix(), 2, o); !errors.Is(err, nmf.ErrInput) {
			t.Errorf("case %d gave %v", i, err)
		}
	}
}
