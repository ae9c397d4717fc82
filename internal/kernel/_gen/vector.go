package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// value is one variable of an element-wise formula. It has a register for each
// of several vectors, whose instructions are interleaved to hide their latency.
// A constant has one register, which serves them all.
type value []reg.VecVirtual

func (v value) at(i int) reg.VecVirtual { return v[i%len(v)] }

type instruction = func(...operand.Op)

// apply returns op(a, b...), with the operands in Intel's order.
func (t target) apply(op instruction, a value, b ...value) value {
	count := len(a)
	for _, v := range b {
		count = max(count, len(v))
	}
	out := make(value, count)
	for i := range out {
		out[i] = t.vector()
		var operands []operand.Op
		for _, v := range b {
			operands = append(operands, v.at(i))
		}
		op(append(operands, a.at(i), out[i])...)
	}
	return out
}

func (t target) plus(a, b value) value  { return t.apply(byPrecision(t, VADDPS, VADDPD), a, b) }
func (t target) minus(a, b value) value { return t.apply(byPrecision(t, VSUBPS, VSUBPD), a, b) }
func (t target) times(a, b value) value { return t.apply(byPrecision(t, VMULPS, VMULPD), a, b) }
func (t target) over(a, b value) value  { return t.apply(byPrecision(t, VDIVPS, VDIVPD), a, b) }

func (t target) root(a value) value { return t.apply(byPrecision(t, VSQRTPS, VSQRTPD), a) }

// atMost and atLeast return the limit in place of a NaN.
func (t target) atMost(a, limit value) value {
	return t.apply(byPrecision(t, VMINPS, VMINPD), a, limit)
}
func (t target) atLeast(a, limit value) value {
	return t.apply(byPrecision(t, VMAXPS, VMAXPD), a, limit)
}

// mulAdd returns a·b + c, rounded once.
func (t target) mulAdd(a, b, c value) value {
	return t.fused(byPrecision(t, VFMADD213PS, VFMADD213PD), a, b, c)
}

// negMulAdd returns c − a·b, rounded once.
func (t target) negMulAdd(a, b, c value) value {
	return t.fused(byPrecision(t, VFNMADD213PS, VFNMADD213PD), a, b, c)
}

func (t target) fused(op instruction, a, b, c value) value {
	out := make(value, max(len(a), len(b), len(c)))
	for i := range out {
		out[i] = t.vector()
		VMOVAPS(a.at(i), out[i])
		op(c.at(i), b.at(i), out[i])
	}
	return out
}

// polynomial returns c[0] + c[1]·x + c[2]·x² + …
func (t target) polynomial(x value, c []float64) value {
	last := len(c) - 1
	sum := t.mulAdd(x, t.constant(c[last]), t.constant(c[last-1]))
	for j := last - 2; j >= 0; j-- {
		coefficient := t.constant(c[j])
		for i := range sum {
			byPrecision(t, VFMADD213PS, VFMADD213PD)(coefficient[0], x[i], sum[i])
		}
	}
	return sum
}

// The predicates of VCMPPS.
const (
	equal     = 0
	less      = 1
	unordered = 3
	notLess   = 0x1d // and not NaN
)

// choose returns yes where the predicate holds between a and b, and no elsewhere.
func (t target) choose(a value, predicate uint8, b, yes, no value) value {
	out := make(value, len(a))
	compare := byPrecision(t, VCMPPS, VCMPPD)
	for i := range out {
		out[i] = t.vector()
		if t.avx512 {
			mask := K()
			compare(operand.U8(predicate), b.at(i), a[i], mask)
			VMOVAPS(no.at(i), out[i])
			byPrecision(t, VMOVAPS, VMOVAPD)(yes.at(i), mask, out[i])
		} else {
			compare(operand.U8(predicate), b.at(i), a[i], out[i])
			byPrecision(t, VBLENDVPS, VBLENDVPD)(out[i], yes.at(i), no.at(i), out[i])
		}
	}
	return out
}

func (t target) shift(op instruction, a value, bits int) value {
	return t.apply(func(o ...operand.Op) { op(operand.U8(bits), o[0], o[1]) }, a)
}

func (t target) zero() reg.VecVirtual {
	v := t.vector()
	VXORPS(v, v, v)
	return v
}

func (t target) broadcast(from operand.Op) value {
	v := t.vector()
	byPrecision(t, VBROADCASTSS, VBROADCASTSD)(from, v)
	return value{v}
}

// parameter returns a scalar argument of the kernel.
func (t target) parameter(name string) value { return t.broadcast(argument(name)) }

func (t target) bits(x float64) uint64 {
	return byPrecision(t, uint64(math.Float32bits(float32(x))), math.Float64bits(x))
}

func (t target) constant(x float64) value { return t.broadcast(t.literal(t.bits(x))) }

var literals = map[string]operand.Mem{}

// literal returns the address of a read-only element with the given bits.
func (t target) literal(bits uint64) operand.Mem {
	name := fmt.Sprintf("f%d_%0*x", 8*t.size, 2*t.size, bits)
	if _, ok := literals[name]; !ok {
		literals[name] = ConstData(name, byPrecision[operand.Constant](t, operand.U32(bits), operand.U64(bits)))
	}
	return literals[name]
}
