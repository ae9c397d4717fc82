package formulation

import (
	"math"

	"betanmf/internal/inputerror"
	"betanmf/internal/solver/validate"
	"betanmf/matrix"
)

// Scaling relates the user's X to the engine's, which is X·2^Exponent. That multiplication is
// exact, so X and X·c give identical iterates if c is a power of two.
type Scaling struct {
	Exponent       int
	WeightExponent int // the same for the entry weights
	Precision      matrix.Precision
}

// chooseScaling keeps the powers of X that β needs within the range of precision p, and above the
// engine's floors. If no exponent does that in F32, it chooses F64.
func chooseScaling(in *validate.Input, beta float64, p matrix.Precision) (Scaling, error) {
	s := in.Summary
	if s.Max < validate.MinMagnitude || s.Max > validate.MaxMagnitude {
		return Scaling{}, inputerror.Errorf("the largest entry is %.3g; change the units so that it lies between %g and %g", s.Max, validate.MinMagnitude, validate.MaxMagnitude)
	}
	maxExponent := float64(math.Ilogb(s.Max))
	span := maxExponent - float64(math.Ilogb(s.MinPositive))
	power := max(1, beta, 1-beta) // the largest in S^β and S^(β−1)
	if math.Abs(maxExponent*beta) > 900 || (maxExponent-span)*beta > 900 {
		return Scaling{}, inputerror.Errorf("at β = %g, the divergence of entries near %.3g is outside float64's range; change the units so that they lie nearer 1", beta, s.Max)
	}

	for ; p <= matrix.F64; p++ {
		// exponentRange bounds the absolute exponent of a power of X.
		exponentRange := 36.0
		if p == matrix.F64 {
			exponentRange = 288
		}
		scaledMaxExponent := math.Floor(min(span/2+1, exponentRange/power))
		switch {
		case beta <= 0 && (span-scaledMaxExponent)*power > exponentRange:
			continue // the smallest entry matters as much as the largest
		case beta > 2 && (math.Log2(s.Max/in.Mean())+8-scaledMaxExponent)*power > 2.5*exponentRange:
			continue // the initial W·H, which is near the mean, would underflow
		}
		scaling := Scaling{Exponent: int(scaledMaxExponent - maxExponent), Precision: p}
		if in.EntryWeights != nil {
			scaling.WeightExponent = -1 - math.Ilogb(in.WeightSummary.Max)
		}
		return scaling, nil
	}
	return Scaling{}, inputerror.Errorf("at β = %g, the powers of entries from %.3g to %.3g are outside float64's range; choose a β nearer 1", beta, s.MinPositive, s.Max)
}

// Scale returns the ratio of the engine's X to the user's.
func (s Scaling) Scale() float64 { return math.Ldexp(1, s.Exponent) }

// ObjectiveScale returns the ratio of the engine's divergence to the user's.
func (s Scaling) ObjectiveScale(beta float64) float64 {
	return math.Exp2(beta*float64(s.Exponent) + float64(s.WeightExponent))
}

// EstimatePowerSum returns about Σ weight·x^β in the engine's units. Twice the divergence divided
// by it is the mean square of the relative residual. Without entry weights it is an upper bound,
// and exact at β = 0, 1 and 2.
func (f *Formulation) EstimatePowerSum(beta float64) (sum float64) {
	s, c := f.Summary, f.Scaling.Scale()
	count, total, squares := float64(f.ObservedCount()-s.Zeros.Count), s.Sum*c, s.SumSquares*c*c
	// Σx^β is log-convex in β, and known at 0, 1 and 2.
	switch {
	case beta < 0:
		sum = count * math.Pow(s.MinPositive*c, beta)
	case beta < 1:
		sum = count * math.Pow(total/count, beta)
	case beta < 2:
		sum = total * math.Pow(squares/total, beta-1)
	default:
		sum = squares * math.Pow(s.Max*c, beta-2)
	}
	if f.EntryWeights == nil {
		return sum
	}
	return sum * math.Ldexp(f.WeightSummary.Sum, f.Scaling.WeightExponent) / float64(f.ObservedCount())
}
