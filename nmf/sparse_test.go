package nmf_test

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/datasets"
	"betanmf/matrix"
	"betanmf/nmf"
	"betanmf/prepare"
)

func generateSkewed(t *testing.T, m, n, total int) *matrix.Sparse {
	t.Helper()
	x, err := datasets.SkewedCounts(m, n, total, 1)
	if err != nil {
		t.Fatal(err)
	}
	return x
}

func newFromTriplets(t *testing.T, m, n int, is, js []int32, values []float32) *matrix.Sparse {
	t.Helper()
	c, err := matrix.FromTriplets(m, n, is, js, values)
	x, errSparse := matrix.NewSparse(c, 0)
	if err := errors.Join(err, errSparse); err != nil {
		t.Fatal(err)
	}
	return x
}

func assertModelsNear(t *testing.T, name string, got, expected *nmf.Model, tolerance float64) {
	t.Helper()
	var gap mat.Dense
	gap.Sub(multiply(got.W, got.H), multiply(expected.W, expected.H))
	if off := gap.Norm(2) / multiply(expected.W, expected.H).Norm(2); !(off <= tolerance) || !isWithin(got.Objective, expected.Objective, tolerance) ||
		!isWithin(got.RelativeError, expected.RelativeError, tolerance) || got.Missing != expected.Missing || !slices.Equal(got.Notes, expected.Notes) {
		t.Errorf("%s: W·H is off by %.2g; the objective is %.10g, expected %.10g; the notes are %q, expected %q", name, off, got.Objective, expected.Objective, got.Notes, expected.Notes)
	}
}

func TestEveryStorageGivesTheSameModel(t *testing.T) {
	counts := generateSkewed(t, 90, 70, 900).Copy(matrix.F64)
	withMissing := counts.Copy(matrix.F64)
	withMissing.Apply(1, func(i, j int, v float64) float64 { return []float64{v, v, v, v, math.NaN(), -v}[(i+2*j)%6] })
	cases := map[string]func(*nmf.Options){
		"penalties":       func(o *nmf.Options) { o.AlphaW, o.AlphaH, o.L1Ratio = 1e-3, 2e-3, 0.5 },
		"one penalty":     func(o *nmf.Options) { o.AlphaH = 1e-3 },
		"fixed":           func(o *nmf.Options) { o.FixH = generatePlanted(1, 70, 1, 0) },
		"zeros missing":   func(o *nmf.Options) { o.Zeros = nmf.ZerosMissing },
		"zeros floor":     func(o *nmf.Options) { o.Zeros, o.Beta = nmf.ZerosFloor, new(0.0) },
		"holes, negative": func(o *nmf.Options) { o.ClipNegatives = true },
		"prepared": func(o *nmf.Options) {
			o.Samples, o.Prepare = nmf.Columns, prepare.Recipe{Transpose: true, TopVariable: 40, Normalize: []prepare.Step{{Kind: prepare.TFIDF}, {Kind: prepare.Log1p}}}
		},
	}
	for _, solver := range []nmf.Solver{nmf.SolverMU, nmf.SolverHeuristic, nmf.SolverME, nmf.SolverMUE, nmf.SolverMomentum, nmf.SolverHALS} {
		cases[string(solver)] = func(o *nmf.Options) { o.Solver = solver }
	}
	for _, init := range []nmf.Init{nmf.InitNNDSVD, nmf.InitNNDSVDA, nmf.InitNNDSVDAR, nmf.InitSPA} {
		cases[string(init)] = func(o *nmf.Options) { o.Init = init }
	}
	onEachDevice(t, func(t *testing.T, base nmf.Options) {
		for name, set := range cases {
			for _, beta := range []float64{2, 1, 0.5} {
				o, x := withFixedIterations(base, beta, 12), counts
				if set(&o); o.Check(4) != nil {
					continue // the solver is not for this β
				} else if o.ClipNegatives {
					x = withMissing
				}
				o.Precision, o.Storage = matrix.F64, nmf.StorageDense
				expected := fit(t, x.Dense(0), 4, o)
				assertModelsNear(t, fmt.Sprint(name, " β=", beta, ", spread"), fit(t, x, 4, o), expected, 1e-8)
				o.Storage = nmf.StorageSELL
				for _, x := range []mat.Matrix{x, x.Dense(0), x.Dense(0).TransposeInPlace(0).Sparse(false, 0).T()} {
					got := fit(t, x, 4, o)
					if assertModelsNear(t, fmt.Sprintf("%s β=%g, from a %T", name, beta, x), got, expected, 1e-8); got.Storage != nmf.StorageSELL {
						t.Errorf("%s: the storage is %s", name, got.Storage)
					}
				}
			}
		}
	})
}

func TestTransformOfSparseSamples(t *testing.T) {
	x := generateSkewed(t, 60, 50, 900)
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		for _, beta := range []float64{2, 1, 1.5} {
			o.Prepare.Normalize, o.Precision = []prepare.Step{{Kind: prepare.SampleSum}}, matrix.F64
			model := fit(t, x, 3, withFixedIterations(o, beta, 30))
			var results []*nmf.Model
			for _, storage := range []nmf.Storage{nmf.StorageSELL, nmf.StorageDense} {
				result, err := nmf.Transform(t.Context(), model, x, nmf.TransformOptions{Storage: storage, Device: o.Device, MaxIter: 20, Tol: new(0.0)})
				if err != nil || result.Storage != storage {
					t.Fatal(err)
				}
				results = append(results, result)
			}
			assertModelsNear(t, fmt.Sprint("β=", beta), results[0], results[1], 1e-8)
		}
	})
}

func TestNonCanonicalEntriesGiveTheDenseResult(t *testing.T) {
	// rankTwo backwards, with its zeros stored, and its 9 as 4 + 5.
	is, js, values := []int32{2}, []int32{2}, []float32{5}
	for at := int32(15); at >= 0; at-- {
		is, js, values = append(is, at/4), append(js, at%4), append(values, float32(newRankTwoMatrix().At(int(at/4), int(at%4))))
	}
	values[slices.Index(values, 9)] = 4
	x := newFromTriplets(t, 4, 4, is, js, values)
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		o = withFixedIterations(o, 1, 5)
		expected := fit(t, newRankTwoMatrix(), 2, o)
		o.Storage = nmf.StorageSELL
		assertModelsNear(t, "untidy", fit(t, x, 2, o), expected, 1e-4)
	})
}

// measureAllocations returns the bytes that do allocates in all, which bounds what it holds at once.
func measureAllocations(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestThreeEntriesOfAHugeMatrix(t *testing.T) {
	const side = 70_000
	x := newFromTriplets(t, side, side, []int32{0, 0, side - 1}, []int32{0, 5, side - 1}, []float32{1, 2, 3})
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		for _, beta := range []float64{2, 1} {
			var model *nmf.Model
			o.Beta, o.Init, o.MaxIter = &beta, nmf.InitNNDSVD, 20
			bytes := measureAllocations(func() { model = fit(t, x, 2, o) })
			corner := model.W.At(side-1, 0)*model.H.At(0, side-1) + model.W.At(side-1, 1)*model.H.At(1, side-1)
			if !isWithin(corner, 3, 1e-4) || model.RelativeError > 1e-4 || bytes > 400<<20 {
				t.Errorf("β=%g: the corner is %g and the relative error %g, after allocating %d MB", beta, corner, model.RelativeError, bytes>>20)
			}
		}
		o.Zeros = nmf.ZerosFloor
		if _, err := nmf.Fit(t.Context(), newFromTriplets(t, 1<<22, 1<<22, []int32{0}, []int32{0}, []float32{1}), 1, o); !errors.Is(err, nmf.ErrInput) {
			t.Errorf("raising 2^44 zeros gave %v", err)
		}
	})
}

func TestAutoChoosesByDensityAndNotByType(t *testing.T) {
	thin, full := generateSkewed(t, 2100, 2000, 50_000), matrix.FromGonum(generatePlanted(300, 200, 3, 0.1))
	ratings := thin.Dense(0)
	ratings.Apply(0, func(_, _ int, v float64) float64 { return v / v * v })
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		for i, c := range []struct {
			x    mat.Matrix
			want nmf.Storage
		}{{thin, nmf.StorageSELL}, {thin.Dense(0), nmf.StorageSELL}, {ratings, nmf.StorageSELL}, {full, nmf.StorageDense}, {full.Sparse(false, 0), nmf.StorageDense}} {
			if got := fit(t, c.x, 8, withFixedIterations(o, 1, 1)).Storage; got != c.want {
				t.Errorf("case %d ran on %s storage, want %s", i, got, c.want)
			}
		}
	})
}

func TestASparseXIsNotModified(t *testing.T) {
	x := generateSkewed(t, 200, 150, 3000)
	expected := x.Dense(0)
	fit(t, x, 3, nmf.Options{Device: nmf.DeviceCPU, MaxIter: 2, Zeros: nmf.ZerosMissing, Prepare: prepare.Recipe{TopVariable: 20}})
	if !mat.Equal(x, expected) {
		t.Error("the fit changed X")
	}
}
