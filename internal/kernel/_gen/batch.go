package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const fusedRows, grainBytes = 8, 256 // as in package kernel

// emitFusions writes the kernels for low ranks. Those that use S while it is still in
// registers take fusedRows rows of one vector at a time.
func (t target) emitFusions() {
	t.emitSweepPanel()
	t.emitGramPairs()
	if !t.avx512 {
		t.emitQuotient()
	}
	for _, form := range []struct {
		name, doc string
		compute   func(x, s, limit value) value
	}{
		{"Over", "min(x[j*width+i]/s, limit)", func(x, s, limit value) value {
			if t.avx512 {
				return t.atMost(t.times(x, t.reciprocal(s)), limit)
			}
			return t.atMost(t.over(x, s), limit)
		}},
		{"Times", "x[j*width+i] * s", func(x, s, _ value) value { return t.times(x, s) }},
	} {
		t.beginFunction("fused"+form.name, "func(p, x, u, v []T, k, depth, width, ahead int, floor, limit T)", fmt.Sprintf(`
const side = GrainBytes / unsafe.Sizeof(floor)
for j := range depth {
	for i := range width {
		s := floor
		for c := range k {
			s += u[c*side+i] * v[c*side+j]
		}
		p[j*width+i] = %s
	}
}`, form.doc))
		p, x, v, ahead, rowBytes := base("p"), base("x"), base("v"), integer("ahead"), loadByteCount("width", t.size)
		floor, limit := t.parameter("floor"), t.parameter("limit")
		ADDQ(x, ahead)
		repeat("rows", integer("depth"), fusedRows, func() {
			u := base("u")
			repeat("columns", integer("width"), t.lanes(), func() {
				s := make(value, fusedRows)
				for j := range s {
					s[j] = t.vector()
					VMOVAPS(floor[0], s[j])
				}
				uc, vc := duplicate(u), duplicate(v)
				repeat("component", integer("k"), 1, func() {
					column := t.vector()
					VMOVUPS(at(uc, 0), column)
					for j := range s {
						byPrecision(t, VFMADD231PS, VFMADD231PD)(column, t.broadcast(at(vc, j*t.size))[0], s[j])
					}
					ADDQ(operand.U32(grainBytes), uc)
					ADDQ(operand.U32(grainBytes), vc)
				})
				offset := GP64()
				XORL(offset.As32(), offset.As32())
				for j := range s {
					entry := t.vector()
					VMOVUPS(operand.Mem{Base: x, Index: offset, Scale: 1}, entry)
					VMOVUPS(form.compute(value{entry}, s[j:j+1], limit)[0], operand.Mem{Base: p, Index: offset, Scale: 1})
					ADDQ(rowBytes, offset)
				}
				for line := 0; line < fusedRows*t.vectorBytes(); line += lineBytes {
					PREFETCHT0(at(ahead, line))
				}
				ADDQ(operand.U32(fusedRows*t.vectorBytes()), ahead)
				for _, r := range []operand.Op{u, x, p} {
					ADDQ(operand.U8(t.vectorBytes()), r)
				}
			})
			skipped := GP64()
			IMUL3Q(operand.U8(fusedRows-1), rowBytes, skipped)
			ADDQ(skipped, x)
			ADDQ(skipped, p)
			ADDQ(operand.U8(fusedRows*t.size), v)
		})
		finish()
	}
}

// grain is the vectors of one component of a panel.
func (t target) grain(each func(offset int) reg.VecVirtual) (v value) {
	for offset := 0; offset < grainBytes; offset += t.vectorBytes() {
		v = append(v, each(offset))
	}
	return v
}

func (t target) vectorAt(address operand.Mem) reg.VecVirtual {
	v := t.vector()
	VMOVUPS(address, v)
	return v
}

// emitSweepPanel writes a sweep of HALS, in which a column's gradients stay in registers.
func (t target) emitSweepPanel() {
	t.beginFunction("sweep", "func(u, num, gram []T, gramRow, first, k int, floor T)", `
const side = GrainBytes / unsafe.Sizeof(floor)
for c := first; c < k; c++ {
	for i := range side {
		fall := num[c*side+i]
		for d := range k {
			fall -= gram[c*gramRow+d] * u[d*side+i]
		}
		next := u[c*side+i] + fall*(1/gram[c*gramRow+c])
		if num[c*side+i] == 0 || !(next >= floor) {
			next = 0
		}
		u[c*side+i] = next
	}
}`)
	c, own, num, row, rowBytes := integer("first"), base("u"), base("num"), base("gram"), loadByteCount("gramRow", t.size)
	skipped := GP64()
	IMUL3Q(operand.U32(grainBytes), c, skipped)
	ADDQ(skipped, own)
	ADDQ(skipped, num)
	MOVQ(c, skipped)
	IMULQ(rowBytes, skipped)
	ADDQ(skipped, row)
	floor, zero := t.parameter("floor"), value{t.zero()}

	Label("column")
	step := t.over(t.constant(1), t.broadcast(operand.Mem{Base: row, Index: c, Scale: uint8(t.size)}))
	fall := t.grain(func(offset int) reg.VecVirtual { return t.vectorAt(at(num, offset)) })
	u, entry := base("u"), duplicate(row)
	repeat("component", integer("k"), 1, func() {
		g := t.broadcast(at(entry, 0))
		for i, sum := range fall {
			byPrecision(t, VFNMADD231PS, VFNMADD231PD)(at(u, i*t.vectorBytes()), g[0], sum)
		}
		ADDQ(operand.U32(grainBytes), u)
		ADDQ(operand.U8(t.size), entry)
	})
	for i := range fall {
		next := fall[i : i+1]
		byPrecision(t, VFMADD213PS, VFMADD213PD)(at(own, i*t.vectorBytes()), step[0], next[0])
		next = t.choose(value{t.vectorAt(at(num, i*t.vectorBytes()))}, equal, zero, zero, t.choose(next, notLess, floor, next, zero))
		VMOVUPS(next[0], at(own, i*t.vectorBytes()))
	}
	ADDQ(operand.U32(grainBytes), own)
	ADDQ(operand.U32(grainBytes), num)
	ADDQ(rowBytes, row)
	INCQ(c)
	CMPQ(c, argument("k"))
	JL(operand.LabelRef("column"))
	finish()
}

// emitGramPairs writes a panel's part of a Gram matrix, with no sum across the lanes.
func (t target) emitGramPairs() {
	t.beginFunction("pairs", "func(sums, v []T, k int)", `
const side = GrainBytes / unsafe.Sizeof(v[0])
for c := range k {
	for d := c; d < k; d++ {
		for i := range side {
			sums[i%lanes] += v[c*side+i] * v[d*side+i]
		}
		sums = sums[lanes:]
	}
}`)
	sums, own, left := base("sums"), base("v"), integer("k")
	repeat("column", left, 1, func() {
		column, other := t.grain(func(offset int) reg.VecVirtual { return t.vectorAt(at(own, offset)) }), duplicate(own)
		repeat("pair", duplicate(left), 1, func() {
			chains := value{t.vectorAt(at(sums, 0)), t.zero()}
			for i, v := range column {
				byPrecision(t, VFMADD231PS, VFMADD231PD)(at(other, i*t.vectorBytes()), v, chains[i%2])
			}
			VMOVUPS(t.plus(chains[:1], chains[1:])[0], at(sums, 0))
			ADDQ(operand.U8(t.vectorBytes()), sums)
			ADDQ(operand.U32(grainBytes), other)
		})
		ADDQ(operand.U32(grainBytes), own)
	})
	finish()
}
