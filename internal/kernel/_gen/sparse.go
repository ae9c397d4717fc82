package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	group        = 8 // rows of a sparse matrix that a kernel takes together
	stripVectors = 4 // of a row of sums that SpMM keeps in registers
)

func spill(r reg.Register) operand.Mem {
	m := AllocLocal(8)
	MOVQ(r, m)
	return m
}

// rowOffset returns the offset in bytes of the row whose index is stored at index.
func rowOffset(index operand.Mem, rowBytes operand.Op) reg.Register {
	r := GP64()
	MOVL(index, r.As32())
	IMULQ(rowBytes, r)
	return r
}

// emitSpMM writes the product of a group of sparse rows and a dense matrix. It
// goes across in strips, and takes as many rows at once as give it eight sums or more.
func (t target) emitSpMM() {
	t.beginFunction("accumulate", "func(dst []T, targets []int32, v []T, width int, indices []int32, values []T, stride, steps int, add bool)", `
for r := range 8 {
	for c := range width {
		var sum T
		for j := range steps {
			sum += values[j*stride+r] * v[int(indices[j*stride+r])*width+c]
		}
		if add {
			sum += dst[int(targets[r])*width+c]
		}
		dst[int(targets[r])*width+c] = sum
	}
}`)
	a := spmmState{
		target: t, dst: base("dst"), targets: base("targets"), v: base("v"), indices: base("indices"), values: base("values"),
		rowBytes: loadByteCount("width", t.size), stride: integer("stride"), columns: integer("width"),
	}
	repeat("strip", a.columns, stripVectors*t.lanes(), func() {
		for vectors := stripVectors; vectors > 0; vectors-- {
			narrower := fmt.Sprint("narrower", vectors)
			a.strip(vectors, narrower)
			JMP(operand.LabelRef("stripDone"))
			Label(narrower)
		}
		Label("stripDone")
		ADDQ(operand.U32(stripVectors*t.vectorBytes()), a.dst)
		ADDQ(operand.U32(stripVectors*t.vectorBytes()), a.v)
	})
	finish()
}

// spmmState holds the variables of the SpMM kernel.
type spmmState struct {
	target
	dst, v                   reg.Register // at the strip's first column
	targets, indices, values reg.Register
	rowBytes, stride         reg.Register
	columns                  reg.Register // left, from this strip on
}

// strip does a strip of the given width, or jumps if it is narrower.
func (a spmmState) strip(vectors int, narrower string) {
	CMPQ(a.columns, operand.U8(vectors*a.lanes()))
	JL(operand.LabelRef(narrower))
	rows := []int{1: 8, 2: 4, 3: 4, 4: 2}[vectors]
	first, label := GP64(), fmt.Sprint("rows", vectors)
	XORQ(first, first)
	Label(label)
	sums := make([]value, rows)
	for r := range sums {
		for range vectors {
			sums[r] = append(sums[r], a.zero())
		}
	}
	entry := duplicate(first)
	repeat(label+"_step", integer("steps"), 1, func() {
		for r := range rows {
			row := rowOffset(operand.Mem{Base: a.indices, Index: entry, Scale: 4, Disp: 4 * r}, a.rowBytes)
			ADDQ(a.v, row)
			weight := a.broadcast(operand.Mem{Base: a.values, Index: entry, Scale: uint8(a.size), Disp: a.size * r})
			for c, sum := range sums[r] {
				byPrecision(a.target, VFMADD231PS, VFMADD231PD)(at(row, c*a.vectorBytes()), weight[0], sum)
			}
		}
		ADDQ(a.stride, entry)
	})
	for r := range rows {
		row, store := rowOffset(operand.Mem{Base: a.targets, Index: first, Scale: 4, Disp: 4 * r}, a.rowBytes), fmt.Sprint(label, "_store", r)
		ADDQ(a.dst, row)
		CMPB(argument("add"), operand.U8(0))
		JE(operand.LabelRef(store))
		for c, sum := range sums[r] {
			byPrecision(a.target, VADDPS, VADDPD)(at(row, c*a.vectorBytes()), sum, sum)
		}
		Label(store)
		for c, sum := range sums[r] {
			VMOVUPS(sum, at(row, c*a.vectorBytes()))
		}
	}
	ADDQ(operand.U8(rows), first)
	CMPQ(first, operand.U8(group))
	JL(operand.LabelRef(label))
}

// emitSDDMM writes the entries of a dense product that a group of sparse rows has.
// It first interleaves the rows of u in scratch, vector by vector.
func (t target) emitSDDMM() {
	t.beginFunction("sample", "func(s, u []T, rows []int32, v []T, width int, indices []int32, steps int, scratch []T)", `
for at := range 8 * steps {
	s[at] = 0
	for c := range width {
		s[at] += u[int(rows[at%8])*width+c] * v[int(indices[at])*width+c]
	}
}`)
	rowBytes, dealt := loadByteCount("width", t.size), base("scratch")
	// rowsOf points at the rows of a matrix whose numbers begin at numbers.
	rowsOf := func(matrix string, numbers reg.Register) (rows [group]reg.Register) {
		for r := range rows {
			rows[r] = rowOffset(at(numbers, 4*r), rowBytes)
			ADDQ(sliceBase(matrix), rows[r])
		}
		return rows
	}
	// across visits the vectors of those rows from the given offset on, with their offsets in scratch.
	eachVector := func(label string, from int, rows [group]reg.Register, visit func(r int, inRow, inScratch operand.Mem)) {
		offset := GP64()
		MOVQ(operand.U32(from), offset)
		JMP(operand.LabelRef(label + "_test"))
		Label(label)
		for r, row := range rows {
			visit(r, operand.Mem{Base: row, Index: offset, Scale: 1}, operand.Mem{Base: dealt, Index: offset, Scale: group, Disp: r * t.vectorBytes()})
		}
		ADDQ(operand.U8(t.vectorBytes()), offset)
		Label(label + "_test")
		CMPQ(offset, rowBytes)
		JL(operand.LabelRef(label))
	}
	eachVector("deal", 0, rowsOf("u", base("rows")), func(_ int, inRow, inScratch operand.Mem) { VMOVUPS(t.loadRegister(inRow), inScratch) })

	s, indices := base("s"), base("indices")
	repeat("step", spill(integer("steps")), 1, func() {
		rows, sums := rowsOf("v", indices), make(value, group)
		for r, row := range rows {
			sums[r] = t.loadRegister(at(dealt, r*t.vectorBytes()))
			byPrecision(t, VMULPS, VMULPD)(at(row, 0), sums[r], sums[r])
		}
		eachVector("dot", t.vectorBytes(), rows, func(r int, inRow, inScratch operand.Mem) {
			byPrecision(t, VFMADD231PS, VFMADD231PD)(inRow, t.loadRegister(inScratch), sums[r])
		})
		t.storeTotals(sums, s)
		ADDQ(operand.U8(4*group), indices)
		ADDQ(operand.U8(t.size*group), s)
	})
	finish()
}

func sliceBase(name string) operand.Mem {
	b, err := Param(name).Base().Resolve()
	if err != nil {
		panic(err)
	}
	return b.Addr
}

func (t target) loadRegister(from operand.Mem) reg.VecVirtual {
	v := t.vector()
	VMOVUPS(from, v)
	return v
}

// storeTotals stores the sum over the lanes of each vector. Each round shuffles
// two vectors together and adds their halves, which halves their number.
func (t target) storeTotals(sums value, to reg.Register) {
	round := func(low, high instruction) {
		var next value
		for i := 0; i < len(sums); i += 2 {
			a, b := sums[i:i+1], sums[min(i+1, len(sums)-1):][:1]
			next = append(next, t.plus(t.apply(low, a, b), t.apply(high, a, b))...)
		}
		sums = next
	}
	under := func(op instruction, pattern uint8) instruction {
		return func(o ...operand.Op) { op(operand.U8(pattern), o[0], o[1], o[2]) }
	}
	if t.size == 4 {
		round(VUNPCKLPS, VUNPCKHPS)
	}
	round(VUNPCKLPD, VUNPCKHPD)
	if t.avx512 {
		round(under(VSHUFF64X2, 0x88), under(VSHUFF64X2, 0xdd))
		round(under(VSHUFF64X2, 0x88), under(VSHUFF64X2, 0xdd))
	} else {
		halves := func(o ...operand.Op) { VPERM2F128(o[0], o[1], o[2], o[3]) }
		round(under(halves, 0x20), under(halves, 0x31))
	}
	for i, sum := range sums {
		VMOVUPS(emitBranch[operand.Op](t.lanes() > group, sum.AsY(), sum), at(to, i*t.vectorBytes()))
	}
}

// emitGather writes the product of a group of sparse rows and a vector, whose entries
// have one or two parts. Memory bounds it, so AVX2 serves every processor.
func (t target) emitGather(parts int) {
	element := emitBranch(parts == 1, t.element(), fmt.Sprint("complex", 16*t.size))
	t.beginFunction(emitBranch(parts == 1, "gather", "gatherComplex"), "func(sums, x []"+element+", indices []int32, values []"+element+", stride, steps int)", `
for r := range 8 {
	sums[r] = 0
	for j := range steps {
		if i := indices[j*stride+r]; i > 0 {
			sums[r] += values[j*stride+r] * x[i-1]
		}
	}
}`)
	bytes := parts * t.size
	x, indices, values := base("x"), base("indices"), base("values")
	indexStep, valueStep := loadByteCount("stride", 4), GP64()
	IMUL3Q(operand.U8(bytes), integer("stride"), valueStep)
	// A complex product is (Re v)·x ± (Im v)·(x with its parts swapped).
	var straight, crossed value
	for range group * bytes / t.vectorBytes() {
		straight, crossed = append(straight, t.zero()), append(crossed, t.zero())
	}
	mulAdd, shuffle := byPrecision(t, VFMADD231PS, VFMADD231PD), byPrecision(t, VPERMILPS, VPERMILPD)
	shuffled := func(v operand.Op, single, double uint8) reg.VecVirtual {
		out := t.vector()
		shuffle(operand.U8(byPrecision(t, single, double)), v, out)
		return out
	}
	repeat("step", integer("steps"), 1, func() {
		for i := range straight {
			entries, weights := t.gatherVector(x, at(indices, 4*i*t.vectorBytes()/bytes), bytes), at(values, i*t.vectorBytes())
			if parts == 1 {
				mulAdd(weights, entries, straight[i])
			} else {
				mulAdd(shuffled(weights, 0xa0, 0), entries, straight[i])
				mulAdd(shuffled(weights, 0xf5, 0xf), shuffled(entries, 0xb1, 5), crossed[i])
			}
		}
		ADDQ(indexStep, indices)
		ADDQ(valueStep, values)
	})
	sums := base("sums")
	for i, sum := range straight {
		if parts == 2 {
			byPrecision(t, VADDSUBPS, VADDSUBPD)(crossed[i], sum, sum)
		}
		VMOVUPS(sum, at(sums, i*t.vectorBytes()))
	}
	finish()
}

// gatherVector returns a vector of the entries of x, of the given size, that the
// indices name. An index of 0 reads nothing and gives 0.
func (t target) gatherVector(x reg.Register, indices operand.Mem, bytes int) reg.VecVirtual {
	out, at, mask := t.zero(), YMM(), t.zero()
	address := operand.Mem{Base: x, Index: at, Scale: uint8(min(bytes, 8)), Disp: -bytes}
	switch bytes {
	case 4:
		VMOVDQU(indices, at)
		VPCMPGTD(mask, at, mask)
		VGATHERDPS(mask, address, out)
		return out
	case 8:
		VPMOVZXDQ(indices, at)
		VPCMPGTQ(mask, at, mask)
	default:
		// Two indices i and j become 2i, 2i+1, 2j and 2j+1.
		VPMOVZXDQ(indices, at.AsX())
		VPERMQ(operand.U8(0x50), at, at)
		VPCMPGTQ(mask, at, mask)
		odd := YMM()
		VPSLLDQ(operand.U8(8), mask, odd)
		VPADDQ(at, at, at)
		VPSUBQ(odd, at, at)
	}
	VGATHERQPD(mask, address, out)
	return out
}
