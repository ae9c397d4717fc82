package sell

import (
	"betanmf/internal/intmath"
	"betanmf/internal/kernel"
	"betanmf/internal/parallel"
	"betanmf/internal/unsafeslice"
	"betanmf/matrix"
)

// MulBlock sets Y to A·X for a block of width vectors. Both are row-major, so
// entry i of vector c is at i·width + c. y must not overlap x.
func (a *Matrix[T]) MulBlock(y, x []T, width int) error {
	if width == 1 {
		return a.MulVec(y, x)
	}
	level, err := a.checkOperands(y, x, width)
	if err != nil {
		return err
	}
	switch any(x).(type) {
	case []float32, []complex64:
		mulBlock[T, float32](a, level, y, x, width)
	default:
		mulBlock[T, float64](a, level, y, x, width)
	}
	return nil
}

// blockProduct is a product with a block of vectors, in real arithmetic. A complex product is Re(A)·X + i·Im(A)·X,
// with the real and imaginary parts of X interleaved.
type blockProduct[R matrix.Float] struct {
	*Layout
	kernels kernel.Set[R]
	indices []int32
	values  []R
	parts   int // 1 for a real matrix, and 2 for a complex one
	// The row stride of y is width, and that of x and pieces is padded. x starts with a row of zeros.
	y, x, pieces  []R
	width, padded int
}

func mulBlock[T matrix.Scalar, R matrix.Float](a *Matrix[T], level kernel.Level, y, x []T, vectors int) {
	p := blockProduct[R]{Layout: a.Layout, kernels: kernel.For[R](level), indices: a.Indices, values: unsafeslice.As[R](a.Values), y: unsafeslice.As[R](y)}
	p.parts = len(unsafeslice.As[R](make([]T, 1)))
	p.width = vectors * p.parts
	p.padded = intmath.RoundUp(p.width, p.kernels.Lanes)
	scratch, release := acquireBuffer[R](&a.blocks, (1+a.Cols+a.Pieces)*p.padded)
	defer release()
	p.x, p.pieces = scratch, scratch[(1+a.Cols)*p.padded:]
	clear(p.x[:p.padded])
	forEachRow(a.threads, a.Cols, p.width, func(j int) {
		row := p.x[(1+j)*p.padded:][:p.padded]
		clear(row[copy(row, unsafeslice.As[R](x[j*vectors:][:vectors])):])
	})

	tasks := a.Work()*p.padded/p.kernels.Lanes/minTaskEntries + 1
	parallel.For(a.threads, tasks, func(task int) { p.multiply(a.Span(task, tasks)) })
	forEachRow(a.threads, len(a.Long), 4*p.width, func(i int) {
		row := int(a.Long[i])
		sum := p.pieces[int(a.Slots[row])*p.padded:]
		count, _, stride := a.Cut(row)
		p.kernels.AddRows(sum, sum, stride*p.padded, count, p.padded)
		copy(p.y[row*p.width:], sum[:p.width])
	})
}

// multiply computes the rows of the chunks [first, end).
func (p *blockProduct[R]) multiply(first, end int) {
	group := p.getGroupSize()
	sums, inOrder := make([]R, p.parts*group*p.padded), []int32{0, 1, 2, 3, 4, 5, 6, 7}[:group]
	var buffer []R
	for chunk := first; chunk < end; chunk++ {
		offset, steps := int(p.Starts[chunk]), p.getChunkLength(chunk)
		values := p.values[offset*p.parts:][:steps*p.C*p.parts]
		if p.parts == 2 {
			values = splitComplex(resize(&buffer, len(values)), values)
		}
		for r := 0; r < p.C; r += group {
			if steps == 0 {
				clear(sums)
			}
			for part := 0; part < p.parts && steps > 0; part++ {
				p.kernels.SpMM(sums[part*group*p.padded:], inOrder, p.x, p.padded, p.indices[offset+r:], values[part*steps*p.C+r:], p.C, steps, false)
			}
			for s := range group {
				p.store(chunk*p.C+r+s, sums[s*p.padded:], sums[((p.parts-1)*group+s)*p.padded:])
			}
		}
	}
}

// splitComplex copies the real parts of src to the first half of dst, and the imaginary parts to the second.
func splitComplex[R matrix.Float](dst, src []R) []R {
	re, im := dst[:len(dst)/2], dst[len(dst)/2:]
	for i := range re {
		re[i], im[i] = src[2*i], src[2*i+1]
	}
	return dst
}

// store writes a slot's result, given the products with A's real part and, if A is complex, its imaginary part.
func (p *blockProduct[R]) store(slot int, re, im []R) {
	var to []R
	if slot < p.Pieces {
		to = p.pieces[slot*p.padded:][:p.padded]
	} else if row := int(p.Owners[slot]); row > 0 {
		to = p.y[(row-1)*p.width:][:p.width]
	}
	if p.parts == 1 {
		copy(to, re)
		return
	}
	for c := 0; c < len(to); c += 2 {
		to[c], to[c+1] = re[c]-im[c+1], re[c+1]+im[c]
	}
}

// forEachRow calls do in parallel, for rows that cost about width entries each.
func forEachRow(threads, rows, width int, do func(row int)) {
	band := minTaskEntries/width + 1
	parallel.For(threads, intmath.CeilDiv(rows, band), func(task int) {
		for row := task * band; row < min((task+1)*band, rows); row++ {
			do(row)
		}
	})
}
