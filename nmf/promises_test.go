package nmf_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/matrix"
	"betanmf/nmf"
)

func TestPowerOfTwoUnitsGiveTheSameBits(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		x := generatePlanted(140, 130, 4, 0.2)
		for _, beta := range []float64{2, 1, 0, 0.5, 3} {
			o.Beta, o.MaxIter = &beta, 60
			expected := fit(t, x, 4, o)
			for _, c := range []float64{0x1p-100, 0x1p3, 0x1p100} {
				for _, y := range []mat.Matrix{scaleMatrix(x, c), matrix.FromGonum(scaleMatrix(x, c)).Copy(matrix.F32)} {
					got := fit(t, y, 4, o)
					if !mat.Equal(got.H, expected.H) || !mat.Equal(got.W, scaleMatrix(expected.W, c)) || got.RelativeError != expected.RelativeError {
						t.Errorf("β=%g: X·%g gives another fit", beta, c)
					}
				}
			}
		}
	})
}

func TestAnyUnitsGiveTheSameFit(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		for _, beta := range []float64{2, 1, 0.5} {
			o := withFixedIterations(o, beta, 25)
			expected := fit(t, newRankTwoMatrix(), 2, o)
			for _, c := range []float64{1e-90, 1e-30, 1e-9, 1e4, 1e20, 1e30, 1e90} {
				got := fit(t, scaleMatrix(newRankTwoMatrix(), c), 2, o)
				if !mat.EqualApprox(scaleMatrix(got.W, 1/c), expected.W, 1e-4) || !mat.EqualApprox(got.H, expected.H, 1e-4) ||
					math.Abs(got.RelativeError-expected.RelativeError) > 1e-5 {
					t.Errorf("β=%g: X·%g has the relative error %g, and X itself %g", beta, c, got.RelativeError, expected.RelativeError)
				}
			}
		}
	})
}

func TestEveryFitIsFiniteAndNormal(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		rng := rand.New(rand.NewPCG(1, 2))
		for trial := range 420 {
			beta := []float64{2, 1, 0, 0.5, 0.05, 1.2, 3, 8, -1, -3}[trial%10]
			m, n, k := 1+rng.IntN(30), 1+rng.IntN(30), 1+rng.IntN(6)
			zeros, decades := rng.Float64(), []float64{1, 8, 30}[trial%3]
			x := generate(m, n, func(i, j int) float64 {
				if beta > 0 && i+j > 0 && rng.Float64() < zeros {
					return 0
				}
				return math.Pow(10, -decades*rng.Float64())
			})
			o.Solver = []nmf.Solver{nmf.SolverAuto, nmf.SolverMU, nmf.SolverAuto, nmf.SolverHeuristic, nmf.SolverMUE, nmf.SolverAuto, nmf.SolverAuto}[trial%7]
			o.Init = []nmf.Init{nmf.InitRandom, nmf.InitNNDSVD, nmf.InitRandom, nmf.InitSPA}[trial/10%4]
			model := fit(t, x, k, withFixedIterations(o, beta, 300))
			for _, factor := range []*matrix.Dense{model.W, model.H} {
				s := factor.Summarize(1)
				if s.NaNs.Count+s.Infinities.Count+s.Negatives.Count > 0 || factor.Precision() == matrix.F32 && s.MinPositive < 0x1p-126 {
					t.Errorf("trial %d, β=%g: a factor has %+v", trial, beta, s)
				}
			}
			if first := model.Trace[0].Objective; !(model.Divergence >= 0 && (model.Divergence <= first*(1+1e-6) || model.RelativeError < 1e-6)) {
				t.Errorf("trial %d, β=%g: D went from %g to %g", trial, beta, first, model.Divergence)
			}
		}
	})
}

func TestLongFitOfSparseDataHasNoSubnormals(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		rng := rand.New(rand.NewPCG(4, 4))
		x := generate(400, 300, func(_, _ int) float64 { return max(rng.Float64()-0.8, 0) })
		o.Solver = nmf.SolverMU
		for _, beta := range []float64{2, 1} {
			model := fit(t, x, 10, withFixedIterations(o, beta, 3000))
			// Entries decay without end here, so some must have met the floor.
			if threshold := min(model.W.Summarize(1).MinPositive, model.H.Summarize(1).MinPositive); threshold < 0x1p-126 || threshold > 1e-15 {
				t.Errorf("β=%g: the least positive entry is %g", beta, threshold)
			}
		}
	})
}

func TestItakuraSaitoFitsSeventeenDecadesInF32(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		o.Solver = nmf.SolverMU
		loud := generatePlanted(130, 150, 4, 0.3)
		x := generate(130, 150, func(i, j int) float64 { return loud.At(i, j) * math.Pow(10, -12*float64(i)/129-5*float64(j)/149) })
		single := fit(t, x, 4, withFixedIterations(o, 0, 200))
		o.Precision = matrix.F64
		double := fit(t, x, 4, withFixedIterations(o, 0, 200))
		if single.Precision != matrix.F32 || !isWithin(single.Divergence, double.Divergence, 1e-4) {
			t.Errorf("D is %g in %s, and %g in f64", single.Divergence, single.Precision, double.Divergence)
		}
	})
}

func TestReportedLossIsAccurate(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		for _, noise := range []float64{0.5, 1e-3} {
			x := scaleMatrix(generatePlanted(150, 140, 3, noise), 1e7)
			for _, beta := range []float64{2, 1, 1.000001, 0.999999, 0, 1e-6, 0.5, 3, -1} {
				model := fit(t, x, 3, withFixedIterations(o, beta, 400))
				if expected := computeDivergence(x, model, beta); !isWithin(model.Divergence, expected, 1e-5) {
					t.Errorf("noise %g, β=%g: D is reported as %.8g, and is %.8g", noise, beta, model.Divergence, expected)
				}
				if expected := math.Sqrt(2*computeDivergence(x, model, 2)) / mat.Norm(x, 2); !isWithin(model.RelativeError, expected, 1e-5) {
					t.Errorf("noise %g, β=%g: the relative error is reported as %.8g, and is %.8g", noise, beta, model.RelativeError, expected)
				}
			}
		}
	})
}

func TestF32FollowsF64OnNoisyData(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		o.Solver = nmf.SolverMU
		sizes := [][3]int{{130, 150, 20}}
		if o.Device == nmf.DeviceGPU {
			// These are just large enough for the kernels that round their operands.
			sizes = append(sizes, [3]int{2050, 2050, 17}, [3]int{1500, 3000, 32}, [3]int{8200, 512, 49}, [3]int{2100, 2000, 100}, [3]int{2000, 2100, 200})
		}
		for _, size := range sizes {
			// The quieter two lie on either side of the switch to exact arithmetic.
			for _, noise := range []float64{0.5, 0.06, 0.01} {
				x := generatePlanted(size[0], size[1], size[2]/4, noise)
				for _, beta := range []float64{2, 1, 0, 0.5} {
					o := withFixedIterations(o, beta, 200)
					single := fit(t, x, size[2], o)
					o.Precision = matrix.F64
					gap := single.Divergence/fit(t, x, size[2], o).Divergence - 1
					t.Logf("%v, noise %g, β=%g: f32 differs by %.1e", size, noise, beta, gap)
					if !(math.Abs(gap) < 1e-4) {
						t.Fail()
					}
				}
			}
		}
	})
}

func TestF32DrivesLowRankDataToOnePartInAHundredThousand(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		sizes := [][3]int{{130, 140, 3}}
		if o.Device == nmf.DeviceGPU {
			sizes = append(sizes, [3]int{400, 20000, 20}, [3]int{1000, 1100, 70})
		}
		for _, size := range sizes {
			// Components that overlap little, and a start near them, let MU converge quickly.
			m, n, k := size[0], size[1], size[2]
			rng := rand.New(rand.NewPCG(3, 4))
			entry := func(i, c int) float64 {
				if i%k == c {
					return float64(k) * (1 + rng.Float64())
				}
				return 1 + rng.Float64()
			}
			w, h := generate(m, k, entry), generate(n, k, entry)
			blur := func(a *mat.Dense) *mat.Dense {
				rows, _ := a.Dims()
				return generate(rows, k, func(i, c int) float64 { return a.At(i, c) * (0.6 + 0.8*rng.Float64()) })
			}
			o.InitW, o.InitH = blur(w), blur(h).T()
			for i := range 6 {
				beta := float64(i % 3)
				o.Solver = []nmf.Solver{nmf.SolverMU, nmf.SolverAuto}[i/3]
				model := fit(t, multiply(w, h.T()), k, withFixedIterations(o, beta, 3000+200*k))
				t.Logf("%v, β=%g, %s: the relative error is %.2g", size, beta, model.Solver, model.RelativeError)
				if model.RelativeError > 1e-5 {
					t.Fail()
				}
			}
		}
	})
}

func TestSameSeedGivesTheSameBits(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		x := generatePlanted(700, 400, 5, 0.3)
		o = withFixedIterations(o, 1, 25)
		o.Threads = 1
		expected := fit(t, x, 20, o)
		for _, o.Threads = range []int{1, 3, 8} {
			if got := fit(t, x, 20, o); !mat.Equal(got.W, expected.W) || !mat.Equal(got.H, expected.H) || got.Divergence != expected.Divergence {
				t.Errorf("%d threads give another fit", o.Threads)
			}
		}
		o.Seed = 1
		if mat.Equal(fit(t, x, 20, o).H, expected.H) {
			t.Error("another seed gives the same fit")
		}
	})
}

func TestSameSeedGivesTheSameFitOnBothDevices(t *testing.T) {
	requireGPU(t)
	x, o := generatePlanted(90, 70, 5, 0.3), withFixedIterations(nmf.Options{Solver: nmf.SolverMU, Seed: 11, Precision: matrix.F64, Device: nmf.DeviceCPU}, 0.5, 100)
	onCPU := fit(t, x, 5, o)
	o.Device = nmf.DeviceGPU
	if onGPU := fit(t, x, 5, o); !mat.EqualApprox(onGPU.W, onCPU.W, 1e-10) || !mat.EqualApprox(onGPU.H, onCPU.H, 1e-10) {
		t.Errorf("D is %v on the GPU, and %v on the CPU", onGPU.Divergence, onCPU.Divergence)
	}
}
