package validate

import (
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/internal/intmath"
	"betanmf/matrix"
)

// IsNearlyRankOne reports whether X is dense and within 0.3% of a matrix of rank one, but not within
// the rounding of float32. A large baseline, or a very large entry, row or column, has that effect.
// The Gram matrices of its factors then have a condition number that float32 cannot resolve.
//
// All copies of in share the answer of the first call, which must precede any change of storage.
func (in *Input) IsNearlyRankOne() bool {
	in.rankOne.once.Do(func() { in.rankOne.isNear = in.testNearlyRankOne() })
	return in.rankOne.isNear
}

type rankOneResult struct {
	once   sync.Once
	isNear bool
}

func (in *Input) testNearlyRankOne() bool {
	const minFraction, maxFraction, sampleRows = 1e-13, 1e-5, 16 // of the sum of squares
	x, isDense := in.X.(*matrix.Dense)
	if !isDense || in.IsMasked() {
		return false
	}
	// A few rows are enough to rule out ordinary data.
	m, _ := x.Dims()
	if computeRankOneResidual(x, intmath.CeilDiv(m, sampleRows)) > maxFraction*in.Summary.SumSquares {
		return false
	}
	fraction := computeRankOneResidual(x, 1) / in.Summary.SumSquares
	return fraction > minFraction && fraction < maxFraction
}

// computeRankOneResidual returns the sum of the squared distances from every stride-th row of x
// to the line through the sum of those rows.
func computeRankOneResidual(x *matrix.Dense, stride int) (sum float64) {
	m, n := x.Dims()
	row, direction := make([]float64, n), make([]float64, n)
	for i := 0; i < m; i += stride {
		floats.Add(direction, mat.Row(row, i, x))
	}
	if norm := floats.Norm(direction, 2); norm > 0 {
		floats.Scale(1/norm, direction)
	}
	for i := 0; i < m; i += stride {
		floats.AddScaled(row, -floats.Dot(mat.Row(row, i, x), direction), direction)
		sum += floats.Dot(row, row)
	}
	return sum
}
