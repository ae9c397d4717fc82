//nolint:unused // it does not see calls through a generic interface
package cpu

import (
	"betanmf/internal/backend"
	"betanmf/matrix"
)

// This file has the methods of blockStorage, for a dense run and for a sparse one.

func (r *run[T]) selectBlock(b block) {
	r.prepareSources(b.dense)
	r.blocks = planTasks(r.w.panelCount(), r.seconds*float64(r.w.rows)/float64(r.rows[backend.W]))
}

func (r *run[T]) accumulateBlock(visit func(backend.RowRange), add addSums[T]) {
	r.accumulateInnerSums(visit)
	r.eachInner(func(w *worker[T], _ *factor[T], p int, sums []T) {
		if num := w.getNumerators(sums); r.hasGram() {
			add(p, num, nil)
		} else {
			add(p, num, sums[len(num):])
		}
	})
}

func (r *run[T]) denominatorsFromGram() bool { return r.hasGram() }

// describeSparseBlocks returns what a sparse run must know of an X in blocks before it has seen one.
func describeSparseBlocks(h denseEngine) *sparseEngine {
	s := &sparseEngine{denseEngine: h, implicitValue: h.problem.ImplicitValue()}
	x := h.problem.X.(*matrix.Blocks)
	first, end := x.LocalRange()
	s.stored = int(float64(x.Stored()) * float64(x.BytesIn(first, end)) / float64(x.Bytes()))
	s.problem.Missing = s.implicitValue == backend.ImplicitMissing
	return s
}

func (r *sparseRun[T]) selectBlock(b block) {
	if r.x != b.sparse && r.float64Run != nil {
		r.float64Run.Close()
		r.float64Run = nil
	}
	r.x = b.sparse
}

// gramChangesSides reports whether a pass needs both Gram matrices for each block, since
// the missing entries are taken from each block's own denominators.
func (r *sparseRun[T]) gramChangesSides() bool { return r.hasGram() && !r.denominatorsFromGram() }

// UpdateRows implements backend.RowRange for the whole block.
func (r *sparseRun[T]) UpdateRows(step backend.HalfStep, inner backend.Slot) {
	current := &r.slots[backend.Current][backend.H]
	if *current = r.slots[inner][backend.H]; r.gramChangesSides() {
		r.updateGram(*current)
	}
	r.Update(step)
	*current = r.h
}

// ExtrapolateRows implements backend.RowRange.
func (r *sparseRun[T]) ExtrapolateRows(step backend.HalfStep) { r.Extrapolate(backend.W, step) }

func (r *sparseRun[T]) accumulateBlock(visit func(backend.RowRange), add addSums[T]) {
	if visit != nil {
		visit(r)
	}
	if r.gramChangesSides() {
		r.updateGram(r.w)
	}
	r.eachPanel(r.h, func(w *sparseWorker[T], p int, num []T) {
		if r.denominatorsFromGram() {
			add(p, num, nil)
		} else {
			add(p, num, w.getSparseDenominators(r.h, p))
		}
	})
}

func (r *sparseRun[T]) denominatorsFromGram() bool {
	return r.hasGram() && r.x.implicitValue == backend.ImplicitZeros
}
