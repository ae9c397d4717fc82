package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
)

// The layout of an element.
func (t target) mantissaBits() int { return byPrecision(t, 23, 52) }
func (t target) bias() float64     { return byPrecision(t, 127.0, 1023) }

// minNormal returns the smallest positive normal number.
func (t target) minNormal() value { return t.constant(math.Exp2(1 - t.bias())) }

// newtonSteps take AVX-512's 14-bit estimates to the working precision.
func (t target) newtonSteps() int { return byPrecision(t, 1, 2) }

// reciprocal returns 1/x for a normal x. AVX2 divides: its estimate has only 12
// bits, which differ from one maker to another, and has no float64 form.
func (t target) reciprocal(x value) value {
	one := t.constant(1)
	if !t.avx512 {
		return t.over(one, x)
	}
	r := t.apply(byPrecision(t, VRCP14PS, VRCP14PD), x)
	for range t.newtonSteps() {
		r = t.mulAdd(t.negMulAdd(x, r, one), r, r)
	}
	return r
}

// reciprocalRoot returns 1/√x for a normal x.
func (t target) reciprocalRoot(x value) value {
	if !t.avx512 {
		return t.reciprocal(t.root(x))
	}
	r := t.apply(byPrecision(t, VRSQRT14PS, VRSQRT14PD), x)
	for range t.newtonSteps() {
		miss := t.negMulAdd(t.times(x, r), r, t.constant(1))
		r = t.mulAdd(miss, t.times(r, t.constant(0.5)), r)
	}
	return r
}

// log returns ln x for a positive normal x, and something finite for any other.
//
// With x = 2^e·(1+f), √½ ≤ 1+f < √2 and z = f/(2+f), ln(1+f) is 2·atanh z, or
// f − z·(f − 2z²/3 − 2z⁴/5 − …). The leading f is exact, so that the error has
// no bias near x = 1, where a divergence subtracts f from it.
func (t target) log(x value) value {
	addInteger, mantissa := byPrecision(t, VPADDD, VPADDQ), t.mantissaBits()
	low := t.bits(math.Sqrt2 / 2)
	shifted := t.apply(addInteger, x, t.broadcast(t.literal(t.bits(1)-low)))

	// The exponent field, set into the last bits of 2^mantissa, reads as a number.
	unit := math.Exp2(float64(mantissa))
	e := t.apply(VORPS, t.shift(byPrecision(t, VPSRLD, VPSRLQ), shifted, mantissa), t.constant(unit))
	e = t.minus(e, t.constant(unit+t.bias()))

	fraction := t.apply(VANDPS, shifted, t.broadcast(t.literal(1<<mantissa-1)))
	f := t.minus(t.apply(addInteger, fraction, t.broadcast(t.literal(low))), t.constant(1))
	z := t.times(f, t.reciprocal(t.plus(f, t.constant(2))))
	series := make([]float64, byPrecision(t, 4, 9))
	for j := range series {
		series[j] = 2 / float64(2*j+3)
	}
	square := t.times(z, z)
	f = t.negMulAdd(t.negMulAdd(t.polynomial(square, series), square, f), z, f)
	return t.mulAdd(e, t.constant(math.Ln2), f)
}

// splitExp returns a power of two and a rest with e^y = power·(1 + rest). The
// power is 0 on underflow and +Inf on overflow.
func (t target) splitExp(y value) (power, rest value) {
	y = t.atMost(t.atLeast(y, t.constant(-t.bias()*math.Ln2)), t.constant((t.bias()+1)*math.Ln2))

	// Adding this rounds y/ln 2 to an integer n, and leaves n + bias in the last bits.
	rounder := t.constant(math.Ldexp(1.5, t.mantissaBits()) + t.bias())
	rounded := t.mulAdd(y, t.constant(math.Log2E), rounder)
	f := t.negMulAdd(t.minus(rounded, rounder), t.constant(math.Ln2), y)
	power = t.shift(byPrecision(t, VPSLLD, VPSLLQ), rounded, t.mantissaBits())

	series := []float64{0.5} // 1/2!, 1/3!, …
	for j := 3; j <= byPrecision(t, 7, 13); j++ {
		series = append(series, series[j-3]/float64(j))
	}
	return power, t.mulAdd(t.times(t.polynomial(f, series), f), f, f)
}

// pow returns x^a for a positive normal x.
func (t target) pow(x value, a value) value {
	power, rest := t.splitExp(t.times(t.log(x), a))
	return t.times(power, t.plus(rest, t.constant(1)))
}

// boxCox returns (x^a − 1)/a for a positive normal x, without cancellation.
func (t target) boxCox(x value, a value) value {
	power, rest := t.splitExp(t.times(t.log(x), a))
	return t.over(t.mulAdd(rest, power, t.minus(power, t.constant(1))), a)
}
