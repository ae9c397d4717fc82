package cpu

import (
	"betanmf/internal/intmath"
	"betanmf/internal/kernel"
	"betanmf/matrix"
)

// worker is one thread's view of a run, with its scratch space.
type worker[T matrix.Float] struct {
	*run[T]
	p, q  []T // a tile each: X and then P; S and then Q
	mask  []T // a tile of weights, with 0 where X is missing
	sums  []T // a panel of numerators, and one of denominators
	rows  []T // a panel transposed, for a Gram matrix
	strip []T // some rows of X, for row_major_product.go
	band  []T // whole rows of X, at rank one

	rowTerms []float64 // a row of a factor, with its numerators and denominators; made on first use

	// panelIndex is that of the outer factor, while the worker is a backend.RowRange. It is written
	// often, so the padding keeps it out of the cache lines of the next worker.
	panelIndex int
	_          [2 * kernel.CacheLineBytes]byte
}

func newWorker[T matrix.Float](r *run[T]) *worker[T] {
	tile := r.panelRows * r.panelRows
	w := &worker[T]{run: r, sums: kernel.MakeAligned[T](2 * r.k * r.panelRows), band: kernel.MakeAligned[T](r.bandRows * len(r.h.data))}
	// The gap prevents 4K aliasing between loads from q and recent stores to p.
	const gapBytes = 2048
	tiles := kernel.MakeAligned[T](2*tile + gapBytes/kernel.SizeOf[T]())
	w.p, w.q = tiles[:tile:tile], tiles[len(tiles)-tile:]
	if r.problem.Masked() {
		w.mask = kernel.MakeAligned[T](tile)
	}
	if r.gram.rows != nil {
		w.strip = kernel.MakeAligned[T](rowMajorStripRows * rowMajorDepth)
	}
	if r.isLinear() {
		w.rows = kernel.MakeAligned[T](r.panelRows * r.gram.width)
	}
	return w
}

// getSumsSize returns the length of one panel's sums: the numerators, and then the denominators unless they come
// from the Gram matrix.
func (r *run[T]) getSumsSize() int {
	if r.hasGram() {
		return r.k * r.panelRows
	}
	return 2 * r.k * r.panelRows
}

// addTile computes the contribution of panel j of v to the sums of panel i of u. It adds that to sums if add is
// set, and otherwise overwrites them.
//
// Its tiles have a row for each of v's rows and a column for each of u's. The
// columns that pad them to whole vectors may hold anything, since their sums
// meet only the zeros that pad u.
func (w *worker[T]) addTile(sums []T, u *factor[T], i int, v *factor[T], j int, add bool, next prefetchHint) {
	if w.fusesTiles {
		w.addFusedTile(sums, u, i, v, j, add, next)
		return
	}
	depth, width := v.height(j), intmath.RoundUp(u.height(i), w.kernels.Lanes)
	p, pRow := w.p, width
	if w.packed != nil {
		p, next = w.getPackedTile(u, i, v, j)
	} else if x := w.x.getTileInPlace(j*w.panelRows, i*w.panelRows, depth, width); !u.isW && x != nil && w.multiplyInPlace {
		p, pRow = x, w.x.n
	} else {
		w.loadTile(p, &w.x, u.isW, i, j, width, next)
	}
	if divide := w.fusions.Quotient; divide != nil && w.beta == 1 && w.mask == nil {
		divide(p, width, v.panel(j), 1, w.panelRows, u.panel(i), w.panelRows, depth, w.k, width, T(w.rule.ModelFloor), T(w.rule.TermCap), kernel.Address(p), 0, 0)
	} else if !w.isLinear() {
		size := intmath.RoundUp(depth*width, w.panelRows)
		if w.problem.Weights != nil {
			w.loadTile(w.mask, &w.weights, u.isW, i, j, width, prefetchHint{address: kernel.Address(w.mask)})
		}
		w.multiply(w.q, width, v.panel(j), 1, w.panelRows, u.panel(i), w.panelRows, depth, w.k, width, false)
		w.computeMaskedTerms(p[:size], w.q[:size])
	}
	w.kernels.Multiply(sums, w.panelRows, v.panel(j), w.panelRows, 1, p, pRow, w.k, depth, width, add, next.address, next.rowBytes, next.bytes)
	if !w.hasGram() {
		w.multiply(sums[w.k*w.panelRows:], w.panelRows, v.panel(j), w.panelRows, 1, w.q, width, w.k, depth, width, add)
	}
}

// computeMaskedTerms turns X and S into P and Q, under the weights in w.mask if there are any.
func (w *worker[T]) computeMaskedTerms(p, q []T) {
	if w.mask == nil {
		w.terms(p, q)
		return
	}
	w.maskMissing(p)
	w.terms(p, q)
	w.kernels.ApplyWeights(p, w.mask)
	if w.beta == 1 {
		copy(q, w.mask)
	} else {
		w.kernels.ApplyWeights(q, w.mask)
	}
}

// maskMissing sets to 0 the missing entries of a tile of X, and their weights in w.mask,
// which are 1 unless the problem has its own.
func (w *worker[T]) maskMissing(p []T) {
	for offset := 0; offset < len(p) && w.problem.Weights == nil; offset += w.panelRows {
		copy(w.mask[offset:], w.gram.ones)
	}
	w.kernels.MaskMissing(p, w.mask)
}

// loadTile sets dst to the tile whose columns are panel i of one factor, and whose rows are panel j of the other.
// If the first is W, that is a transposition, which overwrites q.
func (w *worker[T]) loadTile(dst []T, from *source[T], ofW bool, i, j, width int, next prefetchHint) {
	if !ofW {
		from.load(dst, width, j*w.panelRows, i*w.panelRows, w.w.height(j), w.h.height(i), next)
		return
	}
	row, col, rows, cols := i*w.panelRows, j*w.panelRows, w.w.height(i), w.h.height(j)
	depth := intmath.RoundUp(cols, w.kernels.Lanes)
	if x := from.getTileInPlace(row, col, width, depth); x != nil {
		w.kernels.Transpose(dst, width, x, from.n, width, depth, next.address)
		return
	}
	// It goes through q a strip at a time, to leave space in the first-level cache.
	for top := 0; top < rows; top += maxLanes {
		from.load(w.q, depth, row+top, col, min(maxLanes, rows-top), cols, next.offsetByRows(top))
		w.kernels.Transpose(dst[top:], width, w.q, depth, min(maxLanes, width-top), depth, kernel.Address(w.q))
	}
}

// multiply is the kernel's Multiply with nothing to prefetch.
func (r *run[T]) multiply(c []T, cRow int, a []T, aRow, aStep int, b []T, bRow, rows, depth, cols int, add bool) {
	r.kernels.Multiply(c, cRow, a, aRow, aStep, b, bRow, rows, depth, cols, add, kernel.Address(b), 0, 0)
}
