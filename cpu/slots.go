package cpu

import (
	"fmt"

	"betanmf/internal/backend"
)

// getFactor returns one factor of a slot.
func (r *run[T]) getFactor(slot backend.Slot, side backend.Side) *factor[T] {
	if r.slots[slot][side] == nil {
		r.slots[slot][side] = newFactor[T](r.rows[side], r.k, side == backend.W)
	}
	return r.slots[slot][side]
}

// eachSpan calls do in parallel for ranges of the panels of f. The work for each entry is about that of a product
// of the given depth.
func (r *run[T]) eachSpan(f *factor[T], depth int, do func(thread, first, end int)) {
	panels := planTasks(f.panelCount(), r.estimateProductSeconds(f, depth))
	if panels.tasks == 1 {
		r.pool.runOnCaller(func() { do(0, 0, panels.panels) })
		return
	}
	r.pool.run(panels.tasks, func(thread, task int) {
		first, end := panels.getSpan(task)
		do(thread, first, end)
	})
}

// scalarDepth is the depth of a product that costs as much as a scalar loop over the entries.
const scalarDepth = 128

func (r *run[T]) Randomize(seed uint64, scale float64) error {
	for side, stream := range []uint64{backend.StreamW, backend.StreamH} {
		f := r.slots[backend.Current][side]
		r.eachSpan(f, scalarDepth, func(_, first, end int) {
			rows := make([]float64, f.panelRows*f.k)
			for p := first; p < end; p++ {
				for i := range f.height(p) * f.k {
					rows[i] = backend.Random(seed, stream, p*len(rows)+i, scale)
				}
				f.setPanel(p, rows)
			}
		})
	}
	return nil
}

func (r *run[T]) SetFactors(to backend.Slot, given backend.Factors) error {
	if len(given.W) != r.w.rows*r.k || len(given.H) != r.h.rows*r.k {
		return fmt.Errorf("factors of %d and %d entries do not fit a %d×%d matrix at rank %d", len(given.W), len(given.H), r.w.rows, r.h.rows, r.k)
	}
	for _, side := range []backend.Side{backend.W, backend.H} {
		f := r.getFactor(to, side)
		r.eachSpan(f, scalarDepth, func(_, first, end int) {
			for p := first; p < end; p++ {
				f.setPanel(p, given.Of(side)[p*f.panelRows*f.k:])
			}
		})
	}
	return nil
}

func (r *run[T]) Factors(from backend.Slot) (backend.Factors, error) {
	out := backend.Factors{W: make([]float64, r.w.rows*r.k), H: make([]float64, r.h.rows*r.k)}
	for _, side := range []backend.Side{backend.W, backend.H} {
		f := r.getFactor(from, side)
		r.eachSpan(f, scalarDepth, func(_, first, end int) {
			for p := first; p < end; p++ {
				f.copyPanel(out.Of(side), p, f.panel(p))
			}
		})
	}
	return out, nil
}

func (r *run[T]) Copy(to, from backend.Slot) error {
	for _, side := range []backend.Side{backend.W, backend.H} {
		copy(r.getFactor(to, side).data, r.getFactor(from, side).data)
	}
	return nil
}

func (r *run[T]) Norms() (norms [2]backend.Norms, _ error) {
	for side, f := range r.slots[backend.Current] {
		n := backend.Norms{Sums: make([]float64, r.k), Squares: make([]float64, r.k)}
		for p := range f.panelCount() {
			for c := range r.k {
				column := f.panel(p)[c*r.panelRows:][:r.panelRows]
				n.Sums[c] += r.kernels.Dot(column, r.gram.ones)
				n.Squares[c] += r.kernels.Dot(column, column)
			}
		}
		norms[side] = n
	}
	return norms, nil
}
