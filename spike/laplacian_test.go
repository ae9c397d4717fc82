package spike_test

import (
	"fmt"
	"slices"
	"testing"

	"betanmf/internal/kernel"
	"betanmf/internal/spiketest"
	"betanmf/matrix"
	"betanmf/spike"
)

func solveLaplacians[T matrix.Float](rows, cols int, x, d, lambdas []T) error {
	l, err := spike.NewLaplacian[T](rows, cols)
	for s, n := 0, rows*cols; s < len(lambdas) && err == nil; s++ {
		kernel.Flushed(true, func() { err = l.Solve(x[s*n:][:n], d[s*n:][:n], float64(lambdas[s])) })
	}
	return err
}

func forEachLevel(t *testing.T, test func(*testing.T)) {
	for _, level := range []string{"portable", "avx2", "avx512"}[:kernel.Best()+1] {
		t.Setenv(kernel.LevelVariable, level)
		t.Run(level, test)
	}
}

func TestLaplaciansAreExactAtAnyWeight(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		spiketest.Laplacians(t, solveLaplacians[float32])
		spiketest.Laplacians(t, solveLaplacians[float64])
	})
}

func TestLaplaciansDoNotAllocate(t *testing.T) {
	for _, rows := range []int{1, 4, 20} {
		l, err := spike.NewLaplacian[float32](rows, 400/rows)
		x, d := make([]float32, 400), slices.Repeat([]float32{1}, 400)
		if count := testing.AllocsPerRun(3, func() { err = l.Solve(x, d, 2) }); count > 0 || err != nil {
			t.Errorf("%d rows: %g allocations, and %v", rows, count, err)
		}
	}
}

func BenchmarkLaplacian(b *testing.B) {
	for _, shape := range [][2]int{{1, 586}, {1, 1_000_000}, {19, 19}, {100, 100}} {
		b.Run(fmt.Sprint(shape), func(b *testing.B) {
			l, err := spike.NewLaplacian[float32](shape[0], shape[1])
			d := slices.Repeat([]float32{1}, shape[0]*shape[1])
			x := slices.Clone(d)
			for b.Loop() {
				kernel.Flushed(true, func() { err = l.Solve(x, d, 100) })
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}
