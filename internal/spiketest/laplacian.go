package spiketest

import (
	"math"
	"math/rand/v2"
	"testing"

	"betanmf/internal/kernel"
	"betanmf/matrix"
)

// Smoother solves (diag(d) + λL)·x = b in place on a grid, once for each λ. The systems are consecutive in x and
// d.
type Smoother[T matrix.Float] func(rows, cols int, x, d, lambdas []T) error

// Laplacians checks that a Smoother has a small relative error in every entry, at any λ.
func Laplacians[T matrix.Float](t *testing.T, solve Smoother[T], moreShapes ...[2]int) {
	lambdas, tolerance := []T{0, 1e-3, 1, 1e4, 1e12, 1, 1}, 1e-11
	const fixedPointSystem, singular = 5, 6
	if kernel.SizeOf[T]() == 4 {
		tolerance = 2e-4
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for _, shape := range append([][2]int{{1, 1}, {1, 2}, {3, 1}, {1, 586}, {1, 2048}, {1, 2049}, {20_001, 1}, {2, 2}, {3, 40}, {19, 19}, {50, 11}, {33, 47}}, moreShapes...) {
		rows, cols := shape[0], shape[1]
		n := rows * cols
		x, d, expected := make([]T, n*len(lambdas)), make([]T, n*len(lambdas)), []float64{}
		for i := range n * singular {
			x[i], d[i] = T(rng.Float64()+0.01), T(math.Exp(2*rng.NormFloat64()))
		}
		d[fixedPointSystem*n+n/3], x[singular*n] = T(math.Inf(1)), 1
		for s, lambda := range lambdas[:singular] {
			expected = append(expected, solveReference(rows, cols, x[s*n:], d[s*n:], float64(lambda))...)
		}
		if err := solve(rows, cols, x, d, lambdas); err != nil {
			t.Fatal(err)
		}
		for i, v := range x {
			if got := float64(v); !(got >= 0 && got < 1e9) || i < len(expected) && math.Abs(got-expected[i]) > tolerance*expected[i]+1e-30 {
				t.Fatalf("%d×%d, system %d: x[%d] is %g, and should be %v", rows, cols, i/n, i%n, got, expected[min(i, len(expected)):min(i+1, len(expected))])
			}
		}
	}
}

// solveReference solves the system by eliminating the nodes of its resistor network one by one, and back
// substitution.
func solveReference[T matrix.Float](rows, cols int, b, d []T, lambda float64) []float64 {
	n, k := rows*cols, cols
	if rows == 1 {
		k = 1
	}
	x, ground, pivots, links := make([]float64, n+k), make([]float64, n+k), make([]float64, n), make([]float64, (n+k)*k)
	for i := range n {
		x[i], ground[i] = float64(b[i]), min(float64(d[i]), 1e100)
		if (i+1)%cols != 0 {
			links[i*k] = lambda
		}
		if i+cols < n {
			links[i*k+k-1] = lambda
		}
	}
	for i := range n {
		weights := links[i*k:][:k]
		pivots[i] = ground[i]
		for _, w := range weights {
			pivots[i] += w
		}
		for u, w := range weights {
			x[i+1+u] += w / pivots[i] * x[i]
			ground[i+1+u] += w / pivots[i] * ground[i]
			for v, other := range weights[u+1:] {
				links[(i+1+u)*k+v] += w / pivots[i] * other
			}
		}
	}
	for i := n - 1; i >= 0; i-- {
		for u, w := range links[i*k:][:k] {
			x[i] += w * x[i+1+u]
		}
		x[i] /= pivots[i]
	}
	return x[:n]
}
