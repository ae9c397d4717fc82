package objective

import (
	"encoding/gob"
	"math"

	"gonum.org/v1/gonum/floats"
)

func init() { gob.Register(Simplex{}) }

// Simplex makes each row of a factor sum to 1.
//
// Its Lagrange multiplier μ adds the linear term μ·Σu to the objective. A multiplicative update
// majorizes that term, for every β, if μ joins the denominator when it is positive and the
// numerator when it is negative. Update finds the μ for which the new row sums to 1. The linear
// term is then the same before and after, so the objective itself does not rise.
type Simplex struct{}

// The constants of Simplex.Update. kernels/simplex.cu has the same values.
const (
	// simplexDamping, relative to the row's mean term, is added to both num and den. It leaves the
	// gradient as it is, and keeps each ratio and its derivative in μ finite.
	simplexDamping = 0x1p-40
	// simplexTolerance is the error in the sum below which a division corrects it.
	simplexTolerance = 0x1p-40
	maxNewtonSteps   = 50
)

// Name implements Constraint.
func (Simplex) Name() string { return "simplex" }

// Project divides row by its sum. A row of zeros becomes uniform.
func (Simplex) Project(row []float64) {
	sum := floats.Sum(row)
	for c := range row {
		if row[c] /= sum; sum == 0 {
			row[c] = 1 / float64(len(row))
		}
	}
}

// Update implements Constraint. The new sum to the power ±1/exponent is a power mean, which is
// concave and increasing in |μ|, so Newton's method on it converges monotonically from μ = 0.
func (s Simplex) Update(row, num, den []float64, exponent float64) {
	damping := simplexDamping * (floats.Dot(row, num) + floats.Dot(row, den))
	if damping == 0 { // the objective does not depend on this row
		s.Project(row)
		return
	}
	numShift, denShift := damping, damping
	for range maxNewtonSteps {
		var sum, numSlope, denSlope float64
		for c, u := range row {
			n, d := num[c]+numShift, den[c]+denShift
			inverse := 1 / d
			term := u * raise(n*inverse, exponent)
			sum, numSlope, denSlope = sum+term, numSlope+term/n, denSlope+term*inverse
		}
		if !(math.Abs(sum-1) > simplexTolerance) {
			break
		}
		if root := raise(sum, 1/exponent); sum > 1 {
			denShift += (root - 1) * sum / denSlope
		} else {
			numShift += (1/root - 1) * sum / numSlope
		}
	}
	for c := range row {
		row[c] *= raise((num[c]+numShift)/(den[c]+denShift), exponent)
	}
	s.Project(row)
}

// raise is math.Pow, which is slow even at the exponents that the usual values of β give.
func raise(x, exponent float64) float64 {
	switch exponent {
	case 0.5:
		return math.Sqrt(x)
	case 1:
		return x
	case 2:
		return x * x
	}
	return math.Pow(x, exponent)
}

// ReduceGradient subtracts the mean of the gradient, weighted by row, which is −μ at a stationary point.
func (Simplex) ReduceGradient(row, num, den []float64) {
	floats.AddConst(floats.Dot(row, den)-floats.Dot(row, num), num)
}
