package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

const (
	// prefetchBytes ahead is past the page at whose end the processor's own prefetcher stops.
	prefetchBytes = 4096
	towardsZero   = 11 // a mode of VROUNDPD
)

// scanLanes is the number of values that a step of either kernel takes.
const scanLanes = 8

// emitScan writes scan.Of, with a set of totals for each lane. t is AVX2. Only the sums need float64.
func (t target) emitScan() {
	name, wide := fmt.Sprintf("scan%d", 8*t.size), target{size: 8}
	TEXT(name, NOSPLIT, fmt.Sprintf("func(values []%s, totals *[6][8]float64)", t.element()))
	Pragma("noescape")
	Doc(name+" sets totals[f] to field f of the Totals, in eight parts.", "len(values) is a positive multiple of 8, and at most 2^27.")

	lanes := func(t target, x float64) (v value) {
		for range scanLanes / t.lanes() {
			v = append(v, t.constant(x)...)
		}
		return v
	}
	sum, squares, least, greatest, zeros := lanes(wide, 0), lanes(wide, 0), lanes(t, math.Inf(1)), lanes(t, 0), lanes(t, 0)
	fractions := t.zero() // one register serves all eight lanes
	zero, one, from := t.zero(), t.constant(1)[0], base("values")
	repeat("next", Load(Param("values").Len(), GP64()), scanLanes, func() {
		PREFETCHT1(at(from, prefetchBytes))
		for i := range sum {
			x := wide.vector()
			byPrecision(t, VCVTPS2PD, VMOVUPD)(at(from, i*wide.lanes()*t.size), x)
			VADDPD(x, sum[i], sum[i])
			VFMADD231PD(x, x, squares[i])
		}
		for i := range least {
			x, y := t.vector(), t.vector()
			VMOVUPS(at(from, i*t.vectorBytes()), x)
			byPrecision(t, VMAXPS, VMAXPD)(x, greatest[i], greatest[i])
			byPrecision(t, VROUNDPS, VROUNDPD)(operand.U8(towardsZero), x, y)
			byPrecision(t, VSUBPS, VSUBPD)(y, x, y)
			byPrecision(t, VMAXPS, VMAXPD)(y, fractions, fractions)
			byPrecision(t, VCMPPS, VCMPPD)(operand.U8(equal), zero, x, y)
			VORPS(y, x, x) // a zero becomes a NaN, which the minimum passes over
			byPrecision(t, VMINPS, VMINPD)(least[i], x, least[i])
			VANDPS(one, y, y)
			byPrecision(t, VADDPS, VADDPD)(y, zeros[i], zeros[i])
		}
		ADDQ(operand.U8(scanLanes*t.size), from)
	})
	to := integer("totals")
	for f, field := range []value{sum, squares, least, greatest, zeros, {fractions}} {
		for i := range sum {
			v := field.at(i)
			if f >= 2 && t.size == 4 {
				v = t.vector()
				VEXTRACTF128(operand.U8(i), field[0], v.AsX())
				VCVTPS2PD(v.AsX(), v)
			}
			VMOVUPD(v, at(to, (2*f+i)*t.vectorBytes()))
		}
	}
	finish()
}

// emitNarrow writes scan.Narrow for integers of the given size.
func (t target) emitNarrow(size int) {
	name := fmt.Sprintf("narrow%dto%d", 8*t.size, 8*size)
	TEXT(name, NOSPLIT, fmt.Sprintf("func(dst []uint%d, values []%s)", 8*size, t.element()))
	Pragma("noescape")
	Doc(name + " sets dst[i] to values[i]. len(values) is a positive multiple of 8.")
	to, from := base("dst"), base("values")
	repeat("next", Load(Param("values").Len(), GP64()), scanLanes, func() {
		PREFETCHT1(at(from, prefetchBytes))
		low, high := XMM(), XMM()
		convert := byPrecision(t, VCVTTPS2DQ, VCVTTPD2DQY)
		convert(at(from, 0), low)
		convert(at(from, 4*t.size), high)
		if VPACKUSDW(high, low, low); size == 1 {
			VPACKUSWB(low, low, low)
			VMOVQ(low, at(to, 0))
		} else {
			VMOVUPS(low, at(to, 0))
		}
		ADDQ(operand.U8(scanLanes*t.size), from)
		ADDQ(operand.U8(scanLanes*size), to)
	})
	finish()
}
