package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	tileRows  = 6  // of a register tile
	lineBytes = 64 // of a cache line
)

// tileVectors is the width of a register tile: 24 of AVX-512's 32 registers, or
// 12 of AVX2's 16, hold sums.
func (t target) tileVectors() int { return emitBranch(t.avx512, 4, 2) }

// product holds the variables of the multiply kernel. Strides are in bytes.
type product struct {
	target
	a, c                   reg.Register // at the register tile's first row
	aRow, aRow3, aStep     reg.Register // aRow3 is 3·aRow
	bRow                   reg.Register
	rows                   reg.Register // left in this strip
	aheadRow               reg.Register
	bStrip, cStrip, cRow   operand.Mem
	columns                operand.Mem // left, from this strip on
	aheadColumn, aheadStep operand.Mem
	// finishSums turns a register tile's sums into what is stored.
	finishSums func(label string, sums []value)
}

// emitMultiply writes the matrix product. It cuts C into strips of up to
// tileVectors vectors, and a strip into register tiles of up to tileRows rows;
// there is straight-line code for each size of tile.
func (t target) emitMultiply() {
	t.beginFunction("multiply", "func(c []T, cRow int, a []T, aRow, aStep int, b []T, bRow, rows, depth, cols int, add bool, ahead uintptr, aheadRow, aheadBytes int)", `
for i := range rows {
	for j := range cols {
		var sum T
		for d := range depth {
			sum += a[i*aRow+d*aStep] * b[d*bRow+j]
		}
		if add {
			sum += c[i*cRow+j]
		}
		c[i*cRow+j] = sum
	}
}`)
	p := t.newProduct()
	p.finishSums = func(label string, sums []value) {
		CMPB(argument("add"), operand.U8(0))
		JE(operand.LabelRef(label + "_store"))
		p.eachSum(sums, duplicate(p.c), func(sum reg.VecVirtual, address operand.Mem) { byPrecision(t, VADDPS, VADDPD)(address, sum, sum) })
		Label(label + "_store")
	}
	p.emitStrips()
}

// emitQuotient writes the product that divides C, so that the divider works while the next tile is multiplied.
func (t target) emitQuotient() {
	t.beginFunction("quotient", "func(c []T, cRow int, a []T, aRow, aStep int, b []T, bRow, rows, depth, cols int, floor, limit T, ahead uintptr, aheadRow, aheadBytes int)", `
for i := range rows {
	for j := range cols {
		var sum T
		for d := range depth {
			sum += a[i*aRow+d*aStep] * b[d*bRow+j]
		}
		c[i*cRow+j] = min(c[i*cRow+j]/max(sum, floor), limit)
	}
}`)
	p := t.newProduct()
	p.finishSums = func(_ string, sums []value) {
		floor, limit := t.parameter("floor")[0], t.parameter("limit")[0]
		p.eachSum(sums, duplicate(p.c), func(sum reg.VecVirtual, address operand.Mem) {
			byPrecision(t, VMAXPS, VMAXPD)(floor, sum, sum)
			byPrecision(t, VDIVPS, VDIVPD)(sum, t.vectorAt(address), sum)
			byPrecision(t, VMINPS, VMINPD)(limit, sum, sum)
		})
	}
	p.emitStrips()
}

func (t target) newProduct() product {
	aheadStep := spill(t.getPrefetchStride())
	p := product{
		target: t, a: GP64(), c: GP64(), rows: GP64(), aRow3: GP64(),
		aRow: loadByteCount("aRow", t.size), aStep: loadByteCount("aStep", t.size), bRow: loadByteCount("bRow", t.size),
		bStrip: spill(base("b")), cStrip: spill(base("c")), cRow: spill(loadByteCount("cRow", t.size)), columns: spill(integer("cols")),
		aheadRow: integer("aheadRow"), aheadColumn: spill(integer("ahead")), aheadStep: aheadStep,
	}
	LEAQ(operand.Mem{Base: p.aRow, Index: p.aRow, Scale: 2}, p.aRow3)
	return p
}

func (p product) emitStrips() {
	t := p.target
	repeat("strip", p.columns, t.tileVectors()*t.lanes(), func() {
		Load(Param("a").Base(), p.a)
		MOVQ(p.cStrip, p.c)
		Load(Param("rows"), p.rows)
		for vectors := t.tileVectors(); vectors > 0; vectors-- {
			p.emitStrip(vectors)
		}
		Label("stripDone")
		ADDQ(operand.U32(t.tileVectors()*t.vectorBytes()), p.bStrip)
		ADDQ(operand.U32(t.tileVectors()*t.vectorBytes()), p.cStrip)
	})
	finish()
}

// getPrefetchStride returns the bytes by which each register tile moves the prefetches on: at
// most a line, and else so that they last the whole product. Faster ones would
// outrun the memory, and be dropped.
func (t target) getPrefetchStride() reg.Register {
	size, limit := integer("rows"), GP64()
	IMULQ(argument("cols"), size)
	IMUL3Q(operand.U32(tileRows*t.tileVectors()*t.lanes()), integer("aheadBytes"), reg.RAX)
	XORL(reg.EDX, reg.EDX)
	DIVQ(size)
	MOVQ(operand.U32(lineBytes), limit)
	CMPQ(reg.RAX, limit)
	CMOVQLT(reg.RAX, limit)
	return limit
}

// emitStrip does a strip of the given width, or falls through if it is narrower.
func (p product) emitStrip(vectors int) {
	label := func(what any) string { return fmt.Sprintf("width%d_%v", vectors, what) }
	to := func(what any) operand.LabelRef { return operand.LabelRef(label(what)) }
	CMPQ(p.columns, operand.U8(vectors*p.lanes()))
	JL(to("narrower"))

	// One or two rows have too few sums to hide the latency of the arithmetic,
	// so seven or eight are done as four and the rest.
	Label(label("next"))
	CMPQ(p.rows, operand.U8(tileRows+2))
	JG(to(tileRows))
	CMPQ(p.rows, operand.U8(tileRows))
	JG(to(4))
	for rows := tileRows; rows > 0; rows-- {
		CMPQ(p.rows, operand.U8(rows))
		JE(to(rows))
	}
	JMP(operand.LabelRef("stripDone"))
	for rows := tileRows; rows > 0; rows-- {
		Label(label(rows))
		p.emitTile(label(rows), rows, vectors)
		JMP(to("next"))
	}
	Label(label("narrower"))
}

// emitTile does one register tile, and moves on by its rows. Meanwhile it
// prefetches one column of cache lines, a line at each step.
func (p product) emitTile(label string, rows, vectors int) {
	sums := make([]value, rows)
	for i := range sums {
		for range vectors {
			sums[i] = append(sums[i], p.zero())
		}
	}
	a, b, ahead := duplicate(p.a), duplicate(p.bStrip), duplicate(p.aheadColumn)
	a3 := GP64()
	if rows > 3 {
		LEAQ(operand.Mem{Base: a, Index: p.aRow3, Scale: 1}, a3)
	}
	repeat(label+"_step", integer("depth"), 1, func() {
		row := make(value, vectors)
		for j := range row {
			row[j] = p.vector()
			VMOVUPS(at(b, j*p.vectorBytes()), row[j])
		}
		PREFETCHT1(at(ahead, 0))
		for i := range rows {
			entry := operand.Mem{Base: emitBranch[reg.Register](i < 3, a, a3)}
			if i%3 > 0 {
				entry.Index, entry.Scale = p.aRow, uint8(i%3)
			}
			factor := p.broadcast(entry)
			for j := range row {
				byPrecision(p.target, VFMADD231PS, VFMADD231PD)(row[j], factor[0], sums[i][j])
			}
		}
		ADDQ(p.aStep, a)
		if rows > 3 {
			ADDQ(p.aStep, a3)
		}
		ADDQ(p.bRow, b)
		ADDQ(p.aheadRow, ahead)
	})

	p.finishSums(label, sums)
	p.eachSum(sums, p.c, func(sum reg.VecVirtual, address operand.Mem) { VMOVUPS(sum, address) })

	moved := GP64()
	IMUL3Q(operand.U8(rows), p.aRow, moved)
	ADDQ(moved, p.a)
	SUBQ(operand.U8(rows), p.rows)
	MOVQ(p.aheadStep, moved)
	ADDQ(moved, p.aheadColumn)
}

// eachSum visits the sums with their offsets in C, and moves on from first by their rows.
func (p product) eachSum(sums []value, first reg.Register, do func(sum reg.VecVirtual, address operand.Mem)) {
	for _, own := range sums {
		for j, sum := range own {
			do(sum, at(first, j*p.vectorBytes()))
		}
		ADDQ(p.cRow, first)
	}
}
