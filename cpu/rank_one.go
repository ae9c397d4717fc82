package cpu

import (
	"betanmf/internal/backend"
	"betanmf/internal/intmath"
)

// At rank one and β = 2 an iteration is bound by reading X, and whole rows are read nearly twice as fast as tiles.
// So a block is a band of a few whole rows. The panels of a factor of rank one form a plain vector.

const (
	// Shorter rows do not amortize a call each.
	minBandColumns = 200
	// A band fills bandBytes of the first-level cache, but has at least minBandRows.
	bandBytes, minBandRows = 16 << 10, 4
	// Rows shorter than this are copied even if they need not be, since the copy prefetches.
	bandInPlaceColumns = 1024
	// A task has at least this many bands, to outweigh the adding of its sums.
	bandsPerTask = 8
)

// chooseBandRows returns the height of a band, or 0 if the run goes by tiles.
func (r *run[T]) chooseBandRows() int {
	base := r.rule.Extrapolation == backend.NoExtrapolation && r.rule.Sides[backend.W].Fixed+r.rule.Sides[backend.H].Fixed == 0
	if r.k != 1 || !r.isLinear() || !base || r.h.rows < minBandColumns {
		return 0
	}
	return max(bandBytes/(r.h.panelCount()*panelBytes), minBandRows)
}

func (r *run[T]) planBands() taskPlan {
	bands := intmath.CeilDiv(r.w.rows, r.bandRows)
	return taskPlan{bands, planTasks(intmath.CeilDiv(bands, bandsPerTask), r.seconds).tasks}
}

// passByBands is Accumulate, fused with the update of W. There is no extrapolation to visit.
func (r *run[T]) passByBands() {
	r.innerSums.accumulate(r.pool, r.bands.tasks, func(thread, task int, sums []T) {
		first, end := r.bands.getSpan(task)
		for band := first; band < end; band++ {
			row := band * r.bandRows
			r.workers[thread].addBand(sums, row, min(r.bandRows, r.w.rows-row), band > first)
		}
	})
}

// addBand updates some rows of W. It then adds their contribution to the sums of H if add is set, and otherwise
// overwrites those.
func (w *worker[T]) addBand(sums []T, row, rows int, add bool) {
	n, width := w.h.rows, len(w.h.data)
	next := w.x.getHint(row+rows, 0, w.panelRows)
	x, xRow := w.x.getTileInPlace(row, 0, rows, width), n
	if x == nil || n < bandInPlaceColumns {
		x, xRow = w.band, width
		w.x.load(x, width, row, 0, rows, n, next)
	}

	// The rows are updated in a panel of their own, which no other thread writes.
	weights, panel := w.w.data[row:][:rows], w.p[:w.panelRows]
	copy(panel, weights)
	for i := range rows {
		w.sums[i] = T(w.kernels.Dot(x[i*xRow:][:width], w.h.data))
	}
	w.updateRows(panel, rows, w.sums)
	copy(weights, panel)
	w.kernels.Multiply(sums, 0, weights, 0, 1, x, xRow, 1, rows, width, add, next.address, next.rowBytes, next.rowBytes)
}
