package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// emitLoad writes the kernel that copies a tile out of storage whose elements have
// the given size. It reads nothing beyond the tile's columns.
func (t target) emitLoad(size int) {
	source := target{t.avx512, size}
	wide := target{t.avx512, max(size, t.size)} // the type in which it scales
	step := wide.lanes()
	t.beginFunction(fmt.Sprint("load", 8*size), fmt.Sprintf("func(dst []T, width int, src []%s, srcRow, rows, cols int, scale float64, ahead uintptr)", source.element()), `
for i := range rows {
	for j := range cols {
		dst[i*width+j] = T(float64(src[i*srcRow+j]) * scale)
	}
	clear(dst[i*width+cols : (i+1)*width])
}`)
	factors := wide.scaleFactors()
	dstRow, srcRow := loadByteCount("width", t.size), loadByteCount("srcRow", size)

	// move converts one step of elements, which read puts in a register.
	move := func(read func(into operand.Op), dst operand.Mem) {
		v := wide.vector()
		if size < wide.size {
			read(t.half(v))
			VCVTPS2PD(t.half(v), v)
		} else {
			read(v)
		}
		for _, factor := range factors {
			byPrecision(wide, VMULPS, VMULPD)(factor, v, v)
		}
		if t.size < wide.size {
			emitBranch(t.avx512, VCVTPD2PS, VCVTPD2PSY)(v, t.half(v))
			VMOVUPS(t.half(v), dst)
		} else {
			VMOVUPS(v, dst)
		}
	}
	// down runs body on each row, from the given column.
	eachRow := func(label string, column reg.Register, body func(dst, src reg.Register)) {
		dst, src := base("dst"), base("src")
		LEAQ(operand.Mem{Base: dst, Index: column, Scale: uint8(t.size)}, dst)
		LEAQ(operand.Mem{Base: src, Index: column, Scale: uint8(size)}, src)
		repeat(label, integer("rows"), 1, func() {
			body(dst, src)
			ADDQ(dstRow, dst)
			ADDQ(srcRow, src)
		})
	}

	// The whole steps go row by row, and the rest column by column under a mask.
	column, whole, ahead := GP64(), integer("cols"), integer("ahead")
	XORQ(column, column)
	ANDQ(operand.I8(-step), whole)
	JZ(operand.LabelRef("rest"))
	eachRow("row", column, func(dst, src reg.Register) {
		j := GP64()
		XORQ(j, j)
		Label("step")
		PREFETCHT1(operand.Mem{Base: ahead, Index: j, Scale: uint8(size)})
		move(func(into operand.Op) { VMOVUPS(operand.Mem{Base: src, Index: j, Scale: uint8(size)}, into) },
			operand.Mem{Base: dst, Index: j, Scale: uint8(t.size)})
		ADDQ(operand.U8(step), j)
		CMPQ(j, whole)
		JL(operand.LabelRef("step"))
		ADDQ(srcRow, ahead)
	})
	Label("rest")
	CMPQ(whole, argument("width"))
	JGE(operand.LabelRef("done"))
	left := integer("cols")
	SUBQ(whole, left)
	read := source.maskedReader(left, size < wide.size)
	eachRow("maskedRow", whole, func(dst, src reg.Register) {
		move(func(into operand.Op) { read(at(src, 0), into) }, at(dst, 0))
	})
	ADDQ(operand.U8(step), whole)
	JMP(operand.LabelRef("rest"))
	Label("done")
	finish()
}

func (t target) half(v reg.VecVirtual) reg.Register { return emitBranch(t.avx512, v.AsY(), v.AsX()) }

// scaleFactors returns vectors whose product is the power of two "scale". In
// float32 it takes two, since scale may lie outside float32's range.
func (t target) scaleFactors() value {
	if t.size == 8 {
		return t.parameter("scale")
	}
	double := target{t.avx512, 8}
	first, second := XMM(), XMM()
	VMOVSD(argument("scale"), second)
	VMINSD(double.literal(math.Float64bits(0x1p126)), second, first)
	VMAXSD(double.literal(math.Float64bits(0x1p-126)), first, first)
	VDIVSD(first, second, second)
	VCVTSD2SS(first, first, first)
	VCVTSD2SS(second, second, second)
	return append(t.broadcast(first), t.broadcast(second)...)
}

// laneNumbers holds 0, 1, 2, … as integers of 4 and of 8 bytes.
var laneNumbers = map[int]operand.Mem{}

// maskedReader returns a function that reads the first count elements, if any,
// into a vector or half of one, and sets the others to zero.
func (t target) maskedReader(count reg.Register, half bool) func(from operand.Mem, into operand.Op) {
	if _, ok := laneNumbers[t.size]; !ok {
		laneNumbers[t.size] = GLOBL(fmt.Sprint("lanes", 8*t.size), RODATA|NOPTR)
		for i := range 64 / t.size {
			DATA(i*t.size, byPrecision[operand.Constant](t, operand.U32(i), operand.U64(i)))
		}
	}
	scalar := XMM()
	VMOVQ(count, scalar)
	counts, greater := t.broadcast(scalar)[0], byPrecision(t, VPCMPGTD, VPCMPGTQ)
	if t.avx512 {
		mask := K()
		greater(laneNumbers[t.size], counts, mask)
		return func(from operand.Mem, into operand.Op) { byPrecision(t, VMOVUPS_Z, VMOVUPD_Z)(from, mask, into) }
	}
	greater(laneNumbers[t.size], counts, counts)
	mask := emitBranch[reg.Register](half, t.half(counts), counts)
	return func(from operand.Mem, into operand.Op) { byPrecision(t, VMASKMOVPS, VMASKMOVPD)(from, mask, into) }
}

// emitTranspose writes the kernel that transposes a tile, a square of vectors at a time.
func (t target) emitTranspose() {
	t.beginFunction("transpose", "func(dst []T, dstRow int, src []T, srcRow, rows, cols int, ahead uintptr)", `
for i := range rows {
	for j := range cols {
		dst[j*dstRow+i] = src[i*srcRow+j]
	}
}`)
	dstRow, srcRow := loadByteCount("dstRow", t.size), loadByteCount("srcRow", t.size)
	dstTop, src := base("dst"), base("src")
	ahead := integer("ahead")
	SUBQ(src, ahead)
	repeat("band", integer("rows"), t.lanes(), func() {
		dst, srcTop := duplicate(dstTop), duplicate(src)
		repeat("square", integer("cols"), t.lanes(), func() {
			MOVQ(srcTop, src)
			square := make(value, t.lanes())
			for i := range square {
				square[i] = t.vector()
				VMOVUPS(at(src, 0), square[i])
				PREFETCHT1(operand.Mem{Base: src, Index: ahead, Scale: 1})
				ADDQ(srcRow, src)
			}
			for _, v := range t.transposeSquare(square) {
				VMOVUPS(v, at(dst, 0))
				ADDQ(dstRow, dst)
			}
			ADDQ(operand.U8(t.vectorBytes()), srcTop)
		})
		// src is now a band down, at the last square of a row.
		SUBQ(loadByteCount("cols", t.size), src)
		ADDQ(operand.U8(t.vectorBytes()), src)
		ADDQ(operand.U8(t.vectorBytes()), dstTop)
	})
	finish()
}

// transposeSquare transposes a square of vectors: first the elements within the 16-byte
// chunks of each few rows, then the chunks.
func (t target) transposeSquare(rows value) value {
	perChunk := 16 / t.size
	chunks := len(rows) / perChunk
	eachVector := make([]value, perChunk)
	for g := range chunks {
		group := t.deinterleave(rows[g*perChunk:][:perChunk], byPrecision(t, VSHUFPS, VSHUFPD), byPrecision[uint8](t, 0x88, 0), byPrecision[uint8](t, 0xdd, 0xff))
		for c, v := range group {
			eachVector[c] = append(eachVector[c], v)
		}
	}
	shuffle, even, odd := VSHUFF32X4, uint8(0x88), uint8(0xdd)
	if !t.avx512 {
		shuffle, even, odd = func(o ...operand.Op) { VPERM2F128(o[0], o[1], o[2], o[3]) }, 0x20, 0x31
	}
	out := make(value, len(rows))
	for c := range eachVector {
		for q, v := range t.deinterleave(eachVector[c], shuffle, even, odd) {
			out[q*perChunk+c] = v
		}
	}
	return out
}

// deinterleave transposes n vectors of n parts in log₂ n rounds. A round takes the even
// parts of each pair of vectors, and then the odd parts.
func (t target) deinterleave(v value, shuffle instruction, even, odd uint8) value {
	for n := len(v); n > 1; n /= 2 {
		dealt := make(value, len(v))
		for i := range len(v) / 2 {
			for half, selector := range []uint8{even, odd} {
				d := t.vector()
				shuffle(operand.U8(selector), v[2*i+1], v[2*i], d)
				dealt[half*len(v)/2+i] = d
			}
		}
		v = dealt
	}
	return v
}
