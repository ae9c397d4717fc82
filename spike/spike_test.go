package spike_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"betanmf/datasets"
	"betanmf/internal/spiketest"
	"betanmf/matrix"
	"betanmf/spike"
)

func TestConformance(t *testing.T) { forEachLevel(t, func(t *testing.T) { spiketest.Run(t, nil) }) }

func solveForOnes(t testing.TB, a *spike.Band, o spike.Options) []float64 {
	x := slices.Repeat([]float64{1}, a.N)
	s, err := spike.NewBanded(a, o)
	if err == nil {
		_, err = s.Solve(x, x)
	}
	if err != nil {
		t.Fatal(err)
	}
	return x
}

func TestResultIsIndependentOfThreadCount(t *testing.T) {
	a, err := datasets.Band(50_000, 12, 0.6, 1)
	if err != nil {
		t.Fatal(err)
	}
	for _, variant := range []spike.Variant{spike.Coupled, spike.Decoupled} {
		if !slices.Equal(solveForOnes(t, a, spike.Options{Variant: variant, Threads: 1}), solveForOnes(t, a, spike.Options{Variant: variant, Threads: 5})) {
			t.Errorf("%s differs", variant)
		}
	}
}

func TestFallbackIsIndependentOfThreadCount(t *testing.T) {
	a, err := datasets.Band(1100, 330, 0.001, 1)
	if err != nil {
		t.Fatal(err)
	}
	o := spike.Options{Partitions: 50, Variant: spike.Decoupled, MaxIterations: 1, Threads: 1}
	x := solveForOnes(t, a, o)
	if o.Threads = 4; !slices.Equal(x, solveForOnes(t, a, o)) || spiketest.Residual(a.Compressed(), x, slices.Repeat([]float64{1}, a.N)) > 1e-10 {
		t.Error("the solutions differ, or are wrong")
	}
}

func TestWideSparseMatrixUsesNarrowDecoupledPartitions(t *testing.T) {
	const n = 8000
	var is, js []int32
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range int32(n) {
		is, js = append(is, i, i, i, i), append(js, i, rng.Int32N(n), rng.Int32N(n), rng.Int32N(n))
	}
	a, err := matrix.FromTriplets(n, n, is, js, slices.Repeat([]float64{4, -1, 1, -1}, n))
	if err != nil {
		t.Fatal(err)
	}
	s, err := spike.New(a, spike.Options{NoFallback: true})
	if err != nil {
		t.Fatal(err)
	}
	x, b := make([]float64, n), slices.Repeat([]float64{1}, n)
	if _, err := s.Solve(x, b); err != nil || spiketest.Residual(a, x, b) > spike.DefaultTolerance || s.Variant != spike.Decoupled || slices.Max(s.Partitions) > s.Reordered/8 {
		t.Errorf("got %+v, and %v", s.Info, err)
	}
}

func TestAssemblyAddsDuplicates(t *testing.T) {
	a, err := spike.Assemble(3, []int32{2, 0, 1, 2, 0}, []int32{1, 0, 1, 1, 1}, []float64{1, 2, 3, 4, 6})
	if err != nil || a.K != 1 || !slices.Equal(a.Values, []float64{0, 2, 6, 0, 3, 0, 5, 0, 0}) {
		t.Errorf("got %v, and %v", a, err)
	}
}

func TestInvalidInputIsRejected(t *testing.T) {
	good := &spike.Band{N: 2, K: 1, Values: []float64{math.NaN(), 2, 1, 1, 3, math.NaN()}}
	try := func(a *spike.Band, o spike.Options, b ...float64) error {
		s, err := spike.NewBanded(a, o)
		if err == nil {
			_, err = s.Solve(b, b)
		}
		return err
	}
	if err := try(good, spike.Options{}, 1, 2); err != nil {
		t.Errorf("the corners outside the matrix were read: %v", err)
	}
	bad := &spike.Band{N: 2, K: 1, Values: []float64{0, 2, math.Inf(1), 1, 3, 0}}
	_, errOutside := spike.Assemble(2, []int32{2}, []int32{0}, []float64{1})
	_, errWide := spike.New(matrix.Compressed[float64]{Rows: 1, Cols: 2, Starts: []int64{0, 0}}, spike.Options{})
	_, errInfinite := spike.New(bad.Compressed(), spike.Options{})
	closed, _ := spike.NewBanded(good, spike.Options{})
	closed.Close()
	for i, err := range []error{
		errOutside, errWide, errInfinite, closed.CheckRegular(), try(nil, spike.Options{}, 1), try(&spike.Band{N: 2, K: 1}, spike.Options{}, 1, 2),
		try(bad, spike.Options{}, 1, 2), try(good, spike.Options{}, 1, 2, 3), try(good, spike.Options{}, 1, math.NaN()),
		try(good, spike.Options{Tolerance: -1}, 1, 2), try(good, spike.Options{Drop: 1}, 1, 2), try(good, spike.Options{Variant: "x"}, 1, 2),
		try(&spike.Band{N: 1, Values: []float64{1e-200}}, spike.Options{}, 1e200),
	} {
		if !errors.Is(err, spike.ErrInput) {
			t.Errorf("case %d gave %v", i, err)
		}
	}
}

func BenchmarkSolve(b *testing.B) {
	for _, shape := range [][2]int{{1_000_000, 2}, {200_000, 20}, {200_000, 200}} {
		b.Run(fmt.Sprint(shape), func(b *testing.B) {
			a, err := datasets.Band(shape[0], shape[1], 1, 1)
			if err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				solveForOnes(b, a, spike.Options{Tolerance: 1e-15})
			}
		})
	}
}
