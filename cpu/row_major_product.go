package cpu

import (
	"betanmf/internal/intmath"
	"betanmf/internal/kernel"
)

// At β = 2, W's numerators are the plain product X·H. Where the rank nearly fills
// whole vectors, it is faster to let those run along the components than to
// transpose X, and X is then read in long rows.

const (
	// maxRowMajorPadding is the padding, in components, that costs as much as the transposing.
	maxRowMajorPadding = 4
	// Past maxRowMajorBytes in a row of H, the tiled product reads less from the outer caches.
	maxRowMajorBytes = 192
	// rowMajorDepth columns of X are taken at a time.
	rowMajorDepth = 2048
	// rowMajorStripRows rows of X make a strip, which is copied if it cannot be read in place.
	rowMajorStripRows = kernel.TileRows
)

// prepareRowMajorProduct allocates memory for H by rows, if the run is to use it.
func (r *run[T]) prepareRowMajorProduct() {
	width := r.gram.width
	if r.isLinear() && r.outer.isW && width >= 2*r.kernels.Lanes && width-r.k <= maxRowMajorPadding && width*kernel.SizeOf[T]() <= maxRowMajorBytes {
		r.gram.rows = kernel.MakeAligned[T](r.h.panelCount() * r.panelRows * width)
	}
}

// computeRowMajorSums sets the sums of panel p of W.
func (w *worker[T]) computeRowMajorSums(p int) {
	width, n, height := w.gram.width, w.h.rows, w.w.height(p)
	for col := 0; col < n; col += rowMajorDepth {
		depth := min(rowMajorDepth, n-col)
		for top := 0; top < height; top += rowMajorStripRows {
			row, rows := p*w.panelRows+top, min(rowMajorStripRows, height-top)
			x, xRow := w.x.getTileInPlace(row, col, rows, depth), n
			if x == nil {
				x, xRow = w.strip, intmath.RoundUp(depth, w.kernels.Lanes)
				w.x.load(x, xRow, row, col, rows, depth, w.x.getHint(row+rows, col, w.panelRows))
			}
			// The product goes in parts, and each prefetches one row of the next strip.
			part := intmath.CeilDiv(depth, rowMajorStripRows)
			for d := 0; d < depth; d += part {
				prefetch := w.x.getHint(row+rows+d/part, col, w.panelRows).address
				w.kernels.Multiply(w.rows[top*width:], width, x[d:], xRow, 1, w.gram.rows[(col+d)*width:], width,
					rows, min(part, depth-d), width, col+d > 0, prefetch, rowMajorStripRows*w.x.entryBytes, 0)
			}
		}
	}
	w.kernels.Transpose(w.sums, w.panelRows, w.rows, width, w.panelRows, width, kernel.Address(w.rows))
}
