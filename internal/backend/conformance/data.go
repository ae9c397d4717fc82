package conformance

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"testing"

	"betanmf/internal/backend"
	"betanmf/matrix"
)

type shape struct{ m, n, k int }

func (s shape) String() string { return fmt.Sprintf("%d×%d k=%d", s.m, s.n, s.k) }

// shapes lie on and beside the edges of vectors, tiles, blocks and rank classes.
var shapes = []shape{
	{1, 1, 1}, {1, 37, 2}, {41, 1, 3}, {2, 5, 3}, {7, 9, 4}, {16, 64, 8}, {17, 65, 9},
	{33, 31, 16}, {63, 129, 17}, {128, 128, 32}, {131, 67, 33}, {45, 150, 49}, {70, 35, 64},
	{37, 70, 65}, {66, 33, 100}, {35, 40, 128}, {40, 35, 129}, {21, 67, 300},
	{2500, 11, 3}, {10, 3100, 5}, {300, 270, 20}, {30, 34, 47}, {34, 30, 90}, {530, 12, 170}, {9, 600, 200},
	{230, 9, 60}, {9, 230, 90}, {230, 9, 120}, {9, 230, 150}, {230, 9, 12}, {9, 230, 40},
}

// selectCases returns all of the cases or, under -short, about a quarter of them. Which ones
// depends on the name of the test, so that the backends and precisions cover different cases.
func selectCases[T any](t *testing.T, cases []T) (selected []T) {
	if !testing.Short() {
		return cases
	}
	stride := min(4, len(cases))
	for i := int(crc32.ChecksumIEEE([]byte(t.Name())) % uint32(stride)); i < len(cases); i += stride {
		selected = append(selected, cases[i])
	}
	return selected
}

// generateInitialFactors returns random factors whose product is near 1.
func (s shape) generateInitialFactors() backend.Factors {
	return backend.RandomFactors(s.m, s.n, s.k, 7, 2/float64(s.k)+0.25)
}

// generateRandom returns a matrix in the suite's precision, with entries that float32
// holds, from 1/64 to 4, and about the given fraction of zeros.
func (s suite) generateRandom(size shape, zeros float64) *matrix.Dense {
	rng := rand.New(rand.NewPCG(uint64(size.m), uint64(size.n)))
	return s.generate(size.m, size.n, func(_, _ int) float64 {
		if rng.Float64() < zeros {
			return 0
		}
		return float64(1.0/64 + 4*rng.Float32()*rng.Float32())
	})
}

func (s suite) generate(m, n int, entry func(i, j int) float64) *matrix.Dense {
	x := matrix.Zeros(m, n, s.precision)
	for i := range m {
		for j := range n {
			x.Set(i, j, entry(i, j))
		}
	}
	return x
}

func (s suite) newMatrix(rows ...[]float64) *matrix.Dense {
	return s.generate(len(rows), len(rows[0]), func(i, j int) float64 { return rows[i][j] })
}

// getZeroFraction returns the fraction of zeros in a test matrix: β ≤ 0 allows none.
func getZeroFraction(beta float64) float64 {
	if beta <= 0 {
		return 0
	}
	return 0.1
}

// generateWithZeroRowAndColumn returns a positive matrix, but for row 36 and column 3.
func (s suite) generateWithZeroRowAndColumn(size shape) *matrix.Dense {
	dense := s.generateRandom(size, 0)
	return s.generate(size.m, size.n, func(i, j int) float64 {
		if i == 36 || j == 3 {
			return 0
		}
		return dense.At(i, j)
	})
}
