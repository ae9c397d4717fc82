package nmf_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/matrix"
	"betanmf/nmf"
)

// assertShares checks a model's shares against their definition, and the order of its free components. weights may be nil.
func assertShares(t *testing.T, name string, x, weights mat.Matrix, model *nmf.Model) {
	t.Helper()
	s, expected := multiply(model.W, model.H), make([]float64, len(model.Shares))
	m, n := x.Dims()
	for i := range m {
		for j := range n {
			value := x.At(i, j)
			if weights != nil {
				value *= weights.At(i, j)
			}
			for c := 0; c < len(expected) && value > 0 && s.At(i, j) > 0; c++ {
				expected[c] += value * model.W.At(i, c) * model.H.At(c, j) / s.At(i, j)
			}
		}
	}
	floats.Scale(1/floats.Sum(expected), expected)
	free := slices.Clone(model.Shares[model.FixedW+model.FixedH:])
	if slices.Reverse(free); !floats.EqualApprox(model.Shares, expected, 1e-6) || !slices.IsSorted(free) {
		t.Errorf("%s: the shares are %v, expected %v with the free ones in descending order", name, model.Shares, expected)
	}
}

func TestShareIgnoresWhereTheModelExceedsTheData(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		// The components cover a block of 95 and a block of 5. The second is 10⁶ in the missing column.
		x := mat.NewDense(2, 3, []float64{95, math.NaN(), math.NaN(), math.NaN(), 5, math.NaN()})
		o.Beta, o.FixH = new(0.0), mat.NewDense(2, 3, []float64{1, 0, 0, 0, 1, 1e6})
		if shares := fit(t, x, 2, o).Shares; !floats.EqualApprox(shares, []float64{0.95, 0.05}, 1e-6) {
			t.Errorf("the shares are %v, expected 0.95 and 0.05", shares)
		}
	})
}

func TestSharesFollowTheirDefinition(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		for _, shape := range [][3]int{{70, 30, 4}, {30, 70, 4}, {90, 80, 40}} {
			m, n, k := shape[0], shape[1], shape[2]
			x, entryWeights := generatePlanted(m, n, 4, 1), generate(m, n, func(i, j int) float64 { return float64((i + 2*j) % 4) })
			incomplete := generate(m, n, func(i, j int) float64 { return []float64{math.NaN(), x.At(i, j), x.At(i, j)}[(i*j+i+j)%3] })
			for _, beta := range []float64{0, 1, 1.5, 2} {
				base := withFixedIterations(o, beta, 20)
				for name, change := range map[string]func(*nmf.Options){
					"dense":     func(*nmf.Options) {},
					"sell":      func(o *nmf.Options) { o.Storage = nmf.StorageSELL },
					"f64":       func(o *nmf.Options) { o.Precision = matrix.F64 },
					"weights":   func(o *nmf.Options) { o.Weights = entryWeights },
					"penalties": func(o *nmf.Options) { o.AlphaW, o.AlphaH, o.L1Ratio = 1e-4, 1e-4, 1 },
					"smoothing": func(o *nmf.Options) { o.SmoothH.Lambda = 0.1 },
					"fixed":     func(o *nmf.Options) { o.FixH = generatePlanted(2, n, 2, 1) },
					"restarts":  func(o *nmf.Options) { o.Restarts = 3 },
				} {
					changed := base
					change(&changed)
					assertShares(t, fmt.Sprint(shape, " β=", beta, " ", name), x, changed.Weights, fit(t, x, k, changed))
				}
				model := fit(t, incomplete, k, base)
				assertShares(t, fmt.Sprint(shape, " β=", beta, " missing"), incomplete, nil, model)
				transformed, err := nmf.Transform(t.Context(), model, x, nmf.TransformOptions{Device: o.Device, MaxIter: 20})
				if err != nil {
					t.Fatal(err)
				}
				assertShares(t, fmt.Sprint(shape, " β=", beta, " transform"), x, nil, transformed)
			}
		}
	})
}

func TestSharesInBlocksAndAcrossProcesses(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		x := generateCounts(200, 150)
		for name, layout := range listBlockLayouts(x) {
			for _, beta := range []float64{0.5, 1, 2} {
				o, name := withFixedIterations(o, beta, 10), fmt.Sprint(name, " β=", beta)
				assertShares(t, name, x, nil, fit(t, layout(), 3, o))
				assertShares(t, name+" in 2 processes", x, nil, fitOnProcesses(t, 2, layout, 3, o))
			}
		}
	})
}

// Between the least limit that holds one run and the least that holds two, the shares are computed on the CPU.
func TestSharesUnderEveryGPUMemoryLimit(t *testing.T) {
	requireGPU(t)
	x, fitCount := generatePlanted(3000, 40, 4, 1), 0
	for limit := 1 << 20; limit < 64<<20; limit += limit / 8 {
		model, err := nmf.Fit(t.Context(), x, 40, withFixedIterations(nmf.Options{Device: nmf.DeviceGPU, GPUMemory: limit}, 2, 10))
		if err == nil {
			assertShares(t, fmt.Sprint("limit ", limit), x, nil, model)
			fitCount++
		} else if fitCount > 0 {
			t.Errorf("limit %d: %v, though a lower limit was enough", limit, err)
		}
	}
	if fitCount == 0 {
		t.Error("no limit was enough")
	}
}

// At rank 2, HALS drives one column of W to 0 and its partner to 10²¹, whose square overflows float32.
func TestKKTIsFiniteAfterAComponentDies(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		x := generate(6, 4, func(i, j int) float64 {
			return []float64{float64(1 + i/2), float64(12 + 17*i%40), float64(2 + i%4), 8e8 + 1e8*float64(i/2) + 100*float64(i)}[j]
		})
		for o.Seed = range uint64(40) {
			if model := fit(t, x, 2, o); !matrix.Finite(model.KKT) || !isWithin(floats.Sum(model.Shares), 1, 1e-12) {
				t.Errorf("seed %d: the KKT residual is %g, and the shares are %v", o.Seed, model.KKT, model.Shares)
			}
		}
	})
}
