package cpu

import "betanmf/internal/backend"

// This file has the operations from which package backend composes the half-steps of a dense run. They are always
// exact, since TF32 would be no faster on a CPU.

// Iterate reads X once for each iteration. If the outer factor is H, its half-step shares a read
// with the next iteration's first, so the iterations begin and end with a read of their own.
func (r *run[T]) Iterate(steps backend.Steps) error {
	r.rule.ComposeOverlapped(r, r.outer.getSide(), r.rule.HalfSteps(r.k, steps))
	return nil
}

func (r *run[T]) Extrapolate(side backend.Side, step backend.HalfStep) {
	u, previous := r.getFactor(backend.Current, side), r.getFactor(backend.Previous, side)
	r.eachSpan(u, 32, func(_, first, end int) {
		for p := first; p < end; p++ {
			r.extrapolate(u.panel(p), previous.panel(p), T(step.Momentum))
		}
	})
}

func (r *run[T]) Prepare(step backend.HalfStep) {
	r.updateGram(r.getFactor(backend.Current, step.Side.Other()))
	r.prepareUpdate(step)
}

func (r *run[T]) Update(step backend.HalfStep) {
	if step.Side == r.outer.getSide() {
		r.eachOuter((*worker[T]).updatePanel)
		return
	}
	if !step.IsAccumulated {
		r.accumulateInnerSums(nil)
	}
	r.eachInner((*worker[T]).updatePanel)
}

// Accumulate takes each panel of the outer factor as a range, so that its block of X is still in cache.
func (r *run[T]) Accumulate(_ backend.HalfStep, visit func(backend.RowRange)) {
	if r.bandRows > 0 {
		r.passByBands()
		return
	}
	r.accumulateInnerSums(visit)
}

// UpdateRows implements backend.RowRange for the worker's current panel.
func (w *worker[T]) UpdateRows(_ backend.HalfStep, inner backend.Slot) {
	w.updatePanel(w.outer, w.panelIndex, w.computeOuterSums(w.panelIndex, w.slots[inner][w.inner.getSide()]))
}

// ExtrapolateRows implements backend.RowRange.
func (w *worker[T]) ExtrapolateRows(step backend.HalfStep) {
	w.extrapolate(w.outer.panel(w.panelIndex), w.slots[backend.Previous][w.outer.getSide()].panel(w.panelIndex), T(step.Momentum))
}
