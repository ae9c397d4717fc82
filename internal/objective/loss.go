package objective

import "math"

// Loss is the β-divergence between X and the model S. Its gradient in S is Q − P.
type Loss struct {
	Beta float64
	// The limits keep every intermediate finite and normal. They are powers of two.
	ModelFloor float64 // the smallest S that is a divisor
	TermCap    float64 // the largest entry of P or Q
}

// Terms returns p = x·s^(β−2) and q = s^(β−1).
func (l Loss) Terms(x, s float64) (p, q float64) {
	s = max(s, l.ModelFloor)
	q = min(math.Pow(s, l.Beta-1), l.TermCap)
	return min(x/s*q, l.TermCap), q
}

// Exponent returns the γ for which u·(num/den)^γ minimizes a majorizer of the objective.
// Below β = 2, a quadratic penalty needs a majorizer of its own.
func (l Loss) Exponent(hasRidge bool) float64 {
	switch {
	case hasRidge && l.Beta < 2:
		return 1 / (3 - l.Beta)
	case l.Beta < 1:
		return 1 / (2 - l.Beta)
	case l.Beta > 2:
		return 1 / (l.Beta - 1)
	}
	return 1
}

// Divergence returns d_β(x|s) for x, s ≥ 0 (x > 0 if β ≤ 0).
//
// The textbook form divides by β(β−1), and so cancels near β = 0 and β = 1. With
// r = x/s and the Box–Cox transform B(a) = (r^a − 1)/a, which is ln r at a = 0,
//
//	d = s^β · (B(β) − (r−1)) / (β−1)            used for β < ½
//	  = s^β · (r·B(β−1) − (r−1)) / β            used for β ≥ ½
//	  = x^β · (B(1−β) − r^(1−β)·(r−1)/r) / β    used for β > 1 and r > 2
//
// The last keeps a vanishing s from multiplying an underflow by an overflow.
// Near r = 1 the forms lose no more than the rounding of s does, provided that
// the logarithm and r−1 come from the same rounded r.
func Divergence(beta, x, s float64) float64 {
	r := x / s
	switch {
	case beta == 2:
		return (x - s) * (x - s) / 2
	case x == 0:
		return math.Pow(s, beta) / beta
	case beta > 1 && r > 2:
		return math.Pow(x, beta) * (boxCox(1-beta, r) - math.Pow(r, 1-beta)*(1-1/r)) / beta
	case s == 0:
		return math.Inf(1)
	case beta < 0.5:
		return max(math.Pow(s, beta)*(boxCox(beta, r)-(r-1))/(beta-1), 0)
	}
	return max(math.Pow(s, beta)*(r*boxCox(beta-1, r)-(r-1))/beta, 0)
}

func boxCox(a, r float64) float64 {
	if a == 0 {
		return math.Log(r)
	}
	return math.Expm1(a*math.Log(r)) / a
}
