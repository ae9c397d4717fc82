package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// cursor is a position in a slice, from which several vectors are taken at once.
type cursor struct {
	t       target
	address reg.Register
}

// unroll is the number of vectors in a value, which the registers limit.
func (t target) unroll() int { return emitBranch(t.avx512, 4, 2) }

func (c cursor) get() value {
	v := make(value, c.t.unroll())
	for i := range v {
		v[i] = c.t.vector()
		VMOVUPS(at(c.address, i*c.t.vectorBytes()), v[i])
	}
	return v
}

func (c cursor) set(v value) {
	for i := range v {
		VMOVUPS(v[i], at(c.address, i*c.t.vectorBytes()))
	}
}

// emitElementwiseLoop runs body along the named slices, for the length of the first, which is
// a positive multiple of kernel.GrainBytes.
func (t target) emitElementwiseLoop(body func(slices ...cursor), names ...string) {
	var cursors []cursor
	for _, name := range names {
		cursors = append(cursors, cursor{t, base(name)})
	}
	repeat("next", Load(Param(names[0]).Len(), GP64()), t.unroll()*t.lanes(), func() {
		body(cursors...)
		for _, c := range cursors {
			ADDQ(operand.U32(t.unroll()*t.vectorBytes()), c.address)
		}
	})
}

func (t target) emitAdd() {
	t.beginFunction("add", "func(dst, src []T)", `
for i := range dst {
	dst[i] += src[i]
}`)
	t.emitElementwiseLoop(func(s ...cursor) { s[0].set(t.plus(s[0].get(), s[1].get())) }, "dst", "src")
	finish()
}

func (t target) emitScale() {
	t.beginFunction("scale", "func(dst []T, factor T)", `
for i := range dst {
	dst[i] *= factor
}`)
	t.emitElementwiseLoop(func(s ...cursor) { s[0].set(t.times(s[0].get(), t.parameter("factor"))) }, "dst")
	finish()
}

func (t target) emitDot() {
	t.beginFunction("dot", "func(a, b []T) (sum float64)", `
for i := range a {
	sum += a[i] * b[i]
}`)
	t.emitSum(func(a, b cursor) value { return t.times(a.get(), b.get()) }, "a", "b")
}

// emitWideDot writes the inner product in float64, of any length. Rows of a band are short, so it keeps to AVX2.
func (t target) emitWideDot() {
	t.beginFunction("wideDot", "func(a []T, x []float64) (sum float64)", `
for i := range a {
	sum += float64(a[i]) * x[i]
}`)
	wide := target{size: 8}
	a, x, left := base("a"), base("x"), Load(Param("a").Len(), GP64())
	totals, rest := value{wide.zero(), wide.zero()}, wide.zero().AsX()
	for _, step := range []int{8, 4, 1} {
		label := fmt.Sprint("by", step)
		Label(label)
		CMPQ(left, operand.U8(step))
		JL(operand.LabelRef(label + "Done"))
		for i := range step / wide.lanes() {
			v := wide.vector()
			byPrecision(t, VCVTPS2PD, VMOVUPD)(at(a, i*wide.lanes()*t.size), v)
			VFMADD231PD(at(x, i*wide.vectorBytes()), v, totals[i])
		}
		if v := XMM(); step == 1 {
			if byPrecision(t, VMOVSS, VMOVSD)(at(a, 0), v); t.size == 4 {
				VCVTSS2SD(v, v, v)
			}
			VFMADD231SD(at(x, 0), v, rest)
		}
		ADDQ(operand.U8(step*t.size), a)
		ADDQ(operand.U8(step*wide.size), x)
		SUBQ(operand.U8(step), left)
		JMP(operand.LabelRef(label))
		Label(label + "Done")
	}
	sum := wide.reduceLanes(wide.plus(totals[:1], totals[1:])[0])
	VADDSD(rest, sum, sum)
	Store(sum, Return("sum"))
	finish()
}

// emitSum writes the body of a kernel that returns the sum of a term over two
// slices.
func (t target) emitSum(term func(a, b cursor) value, a, b string) {
	total := t.zero()
	t.emitElementwiseLoop(func(s ...cursor) {
		d := term(s[0], s[1])
		for len(d) > 1 {
			d = t.plus(d[:len(d)/2], d[len(d)/2:])
		}
		byPrecision(t, VADDPS, VADDPD)(d[0], total, total)
	}, a, b)
	Store(t.reduceLanes(total), Return("sum"))
	finish()
}

// reduceLanes adds the upper half of a vector to the lower, until one float64 is left.
func (t target) reduceLanes(total reg.VecVirtual) reg.Register {
	add, upper, sum := byPrecision(t, VADDPS, VADDPD), t.vector(), total.AsX()
	if t.avx512 {
		VEXTRACTF64X4(operand.U8(1), total, upper.AsY())
		add(upper.AsY(), total.AsY(), total.AsY())
	}
	VEXTRACTF128(operand.U8(1), total.AsY(), upper.AsX())
	add(upper.AsX(), sum, sum)
	if t.size == 4 {
		VMOVHLPS(sum, sum, upper.AsX())
		VADDPS(upper.AsX(), sum, sum)
		VCVTPS2PD(sum, sum)
	}
	VHADDPD(sum, sum, sum)
	return sum
}

// emitTerms writes backend.Rule.Terms for each β that needs no pow, and for any β.
func (t target) emitTerms() {
	// Each variant returns x·s^(β−2), and s^(β−1) unless that is 1.
	for _, form := range []struct {
		name, doc string
		compute   func(x, s value) (p, q value)
	}{
		{"Zero", "x/s/s, 1/s", func(x, s value) (p, q value) {
			r := t.reciprocal(s)
			return t.times(t.times(x, r), r), r
		}},
		{"Half", "x/s/math.Sqrt(s), 1/math.Sqrt(s)", func(x, s value) (p, q value) {
			r := t.reciprocalRoot(s)
			return t.times(t.times(x, r), t.times(r, r)), r
		}},
		{"One", "x/s, q[i]", func(x, s value) (p, q value) { return t.times(x, t.reciprocal(s)), nil }},
		{"ThreeHalves", "x/math.Sqrt(s), math.Sqrt(s)", func(x, s value) (p, q value) {
			r := t.reciprocalRoot(s)
			return t.times(x, r), t.times(s, r)
		}},
		{"Two", "x, s", func(x, s value) (p, q value) { return x, s }},
		{"Three", "x*s, s*s", func(x, s value) (p, q value) { return t.times(x, s), t.times(s, s) }},
		{"Any", "x/s*min(math.Pow(s, a), limit), math.Pow(s, a)", func(x, s value) (p, q value) {
			ratio := t.times(x, t.reciprocal(s))
			q = t.pow(s, t.parameter("a"))
			return t.times(ratio, t.atMost(q, t.parameter("limit"))), q
		}},
	} {
		t.beginFunction("terms"+form.name, "func(p, q []T, a, floor, limit T)", fmt.Sprintf(`
for i, x := range p {
	s := max(q[i], floor)
	p[i], q[i] = %s
	p[i], q[i] = min(p[i], limit), min(q[i], limit)
}`, form.doc))
		t.emitElementwiseLoop(func(s ...cursor) {
			p, q := form.compute(s[0].get(), t.atLeast(s[1].get(), t.parameter("floor")))
			limit := t.parameter("limit")
			s[0].set(t.atMost(p, limit))
			if q != nil {
				s[1].set(t.atMost(q, limit))
			}
		}, "p", "q")
		finish()
	}
}

func (t target) emitMasks() {
	t.beginFunction("hide", "func(x, other []T)", `
for i := range x {
	if math.IsNaN(x[i]) {
		x[i], other[i] = 0, 0
	}
}`)
	t.emitElementwiseLoop(func(s ...cursor) {
		x, zero := s[0].get(), t.constant(0)
		s[1].set(t.choose(x, unordered, x, zero, s[1].get()))
		s[0].set(t.choose(x, unordered, x, zero, x))
	}, "x", "other")
	finish()

	t.beginFunction("weigh", "func(dst, weights []T)", `
for i := range dst {
	dst[i] *= weights[i]
}`)
	t.emitElementwiseLoop(func(s ...cursor) { s[0].set(t.times(s[0].get(), s[1].get())) }, "dst", "weights")
	finish()
}
