package cpu

import (
	"betanmf/internal/backend"
	"betanmf/internal/kernel"
	"betanmf/matrix"
)

// useSums consumes the complete sums of one panel of u.
type useSums[T matrix.Float] func(w *worker[T], u *factor[T], panel int, sums []T)

// eachOuter makes a pass for the sums of the outer factor.
func (r *run[T]) eachOuter(use useSums[T]) {
	r.pool.run(r.blocks.tasks, func(thread, task int) {
		w := r.workers[thread]
		for p, end := r.blocks.getSpan(task); p < end; p++ {
			use(w, r.outer, p, w.computeOuterSums(p, r.inner))
		}
	})
}

// computeOuterSums returns the sums of one panel of the outer factor.
func (w *worker[T]) computeOuterSums(p int, inner *factor[T]) []T {
	if w.gram.rows != nil {
		w.computeRowMajorSums(p)
		return w.sums
	}
	for q := range inner.panelCount() {
		w.addTile(w.sums, w.outer, p, inner, q, q > 0, w.getTileHint(p, min(q+1, inner.panelCount()-1)))
	}
	return w.sums
}

// accumulateInnerSums makes a pass for the sums of the inner factor. Unless visit is nil, it
// is called for each panel of the outer one before that panel is used.
func (r *run[T]) accumulateInnerSums(visit func(backend.RowRange)) {
	size := r.getSumsSize()
	r.innerSums.accumulate(r.pool, r.blocks.tasks, func(thread, task int, sums []T) {
		w := r.workers[thread]
		start, end := r.blocks.getSpan(task)
		for p := start; p < end; p++ {
			if w.panelIndex = p; visit != nil {
				visit(w)
			}
			// The reverse order finds the most recent tiles of the block in the nearest cache.
			for q := r.inner.panelCount() - 1; q >= 0; q-- {
				next := r.getTileHint(p, q-1)
				if q == 0 {
					next = r.getTileHint(p+1, 0)
				}
				w.addTile(sums[q*size:][:size], r.inner, q, r.outer, p, p > start, next)
			}
		}
	})
}

// eachInner reduces the sums that a pass has accumulated, and calls use with each panel's.
func (r *run[T]) eachInner(use useSums[T]) {
	size := r.getSumsSize()
	// Each thread has left an array of sums, and to fetch and add one costs about
	// as much as a product of depth 32. No sum's order depends on this plan.
	depth := r.k*max(1, r.step.Sweeps) + 32*r.pool.size
	r.eachSpan(r.inner, depth, func(thread, first, end int) {
		for q := first; q < end; q++ {
			use(r.workers[thread], r.inner, q, r.innerSums.getTotal(q*size, (q+1)*size))
		}
	})
}

// usePanel takes the numerators and the denominators of panel p.
type usePanel[T matrix.Float] func(w *worker[T], p int, num, den []T)

// eachSums makes a pass for the sums of either factor. The Gram matrix must be up to date.
func (r *run[T]) eachSums(u *factor[T], use usePanel[T]) {
	finish := func(w *worker[T], u *factor[T], p int, sums []T) {
		use(w, p, w.getNumerators(sums), w.getDenominators(u.panel(p), sums))
	}
	if u == r.outer {
		r.eachOuter(finish)
	} else {
		r.accumulateInnerSums(nil)
		r.eachInner(finish)
	}
}

func (r *run[T]) Sums(side backend.Side) (nums, dens []float64, _ error) {
	return r.computeSums(r.eachSums, side)
}

// computeSums implements Sums with the eachSums of a storage.
func (r *run[T]) computeSums(eachSums func(*factor[T], usePanel[T]), side backend.Side) (nums, dens []float64, _ error) {
	u := r.getFactor(backend.Current, side)
	nums, dens = make([]float64, u.rows*r.k), make([]float64, u.rows*r.k)
	r.updateGram(r.getFactor(backend.Current, side.Other()))
	eachSums(u, func(_ *worker[T], p int, num, den []T) {
		u.copyPanel(nums, p, num)
		u.copyPanel(dens, p, den)
	})
	return nums, dens, nil
}

// getTileHint returns the hint for the tile of outer panel p and inner panel q.
func (r *run[T]) getTileHint(p, q int) prefetchHint {
	if r.inner.isW {
		p, q = q, p
	}
	return r.x.getHint(p*r.panelRows, q*r.panelRows, r.panelRows)
}

// estimateProductSeconds estimates one core's time for a product of the given depth
// whose result is as large as f.
func (r *run[T]) estimateProductSeconds(f *factor[T], depth int) float64 {
	return 1e-9 * speeds[r.level].product * float64(len(f.data)*kernel.SizeOf[T]()/4) * float64(depth)
}
