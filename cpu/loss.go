package cpu

import "betanmf/internal/intmath"

// Divergence makes one pass over X. Each tile's sum is added in float64.
func (r *run[T]) Divergence(beta float64) (float64, error) {
	loss := r.kernels.Loss(beta)
	// Any loss costs roughly an iteration at β = 1.
	seconds := estimateCoreSeconds(r.level, r.w.rows, r.h.rows, r.k, 1, r.problem.Precision)
	tiles := planTasks(r.w.panelCount()*r.h.panelCount(), seconds)
	sums := make([]float64, tiles.tasks)
	r.pool.run(tiles.tasks, func(thread, task int) {
		var sum float64
		for tile, end := tiles.getSpan(task); tile < end; tile++ {
			sum += r.workers[thread].computeTileLoss(tile/r.h.panelCount(), tile%r.h.panelCount(), loss)
		}
		sums[task] = sum
	})
	var total float64
	for _, sum := range sums {
		total += sum
	}
	return max(total, 0), nil
}

// computeTileLoss returns the loss of the tile for panel i of W and panel j of H.
func (w *worker[T]) computeTileLoss(i, j int, loss func(x, s, weights []T) float64) float64 {
	rows, cols := w.w.height(i), w.h.height(j)
	width, next := intmath.RoundUp(cols, w.kernels.Lanes), w.scaledX.getHint(i*w.panelRows, (j+1)*w.panelRows, w.panelRows)
	w.scaledX.load(w.p, width, i*w.panelRows, j*w.panelRows, rows, cols, next)
	// A product of depth k prefetches k rows of the next tile, so a medium k needs two products.
	step := w.panelRows
	if w.k < w.panelRows && w.k > w.panelRows/8 {
		step /= 2
	}
	for top := 0; top < rows; top += step {
		w.kernels.Multiply(w.q[top*width:], width, w.w.panel(i)[top:], 1, w.panelRows, w.h.panel(j), w.panelRows,
			min(step, rows-top), w.k, width, false, next.offsetByRows(top).address, next.rowBytes, next.bytes)
	}
	size := rows * width
	x, s := w.p[:intmath.RoundUp(size, w.panelRows)], w.q[:intmath.RoundUp(size, w.panelRows)]
	clear(x[size:])
	clear(s[size:])
	if w.problem.Missing {
		w.kernels.MaskMissing(x, s)
	}
	if w.problem.Weights == nil {
		return loss(x, s, nil)
	}
	w.weights.load(w.mask, width, i*w.panelRows, j*w.panelRows, rows, cols, w.weights.getHint(i*w.panelRows, (j+1)*w.panelRows, w.panelRows))
	return loss(x, s, w.mask)
}
