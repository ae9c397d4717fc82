//go:build cuda

package engine

import (
	"cmp"

	"gorgonia.org/cu"

	"betanmf/cluster"
	"betanmf/gpu/internal/cuda"
	"betanmf/gpu/internal/dense"
	"betanmf/gpu/internal/driver"
	"betanmf/gpu/internal/input"
	"betanmf/internal/backend"
	"betanmf/internal/intmath"
	"betanmf/internal/unsafeslice"
	"betanmf/matrix"
)

// This file plans the passes over a streamed X. W has a row for each row of a block, so each block
// updates its own rows of W. The sums for H are accumulated over all blocks and processes.

// Accumulate implements backend.Overlapper, with one range for each block.
func (p *planner) Accumulate(inner backend.HalfStep, visit func(backend.RowRange)) {
	p.accumulated = p.planAccumulation(inner.Arithmetic, func() { visit(p) })
}

// UpdateRows implements backend.RowRange for the current block.
func (p *planner) UpdateRows(step backend.HalfStep, inner backend.Slot) {
	current := p.factors[backend.H]
	if inner == backend.Previous {
		p.factors[backend.H] = p.previous[backend.H]
	}
	p.withScratch(func() { p.Update(step) })
	p.factors[backend.H] = current
}

// ExtrapolateRows implements backend.RowRange for the current block.
func (p *planner) ExtrapolateRows(step backend.HalfStep) { p.Extrapolate(backend.W, step) }

// measurePasses raises the arena's peak to the memory that any pass needs.
func (p *planner) measurePasses(a backend.Arithmetic) {
	both := []backend.HalfStep{{Side: backend.W, Arithmetic: a}, {Side: backend.H, Arithmetic: a}}
	passes := [][]backend.HalfStep{both[:1], both[1:]}
	if p.rule.CanOverlap(backend.W, both[0], both[1]) {
		passes = append(passes, both)
	}
	for _, steps := range passes {
		trial := *p
		p.rule.ComposeOverlapped(&trial, backend.W, steps)
		p.arena.Peak, p.err = trial.arena.Peak, trial.err
	}
}

// forEachBlock plans the fetch of each block, and calls visit with p restricted to that block.
func (p *planner) forEachBlock(visit func(index int)) {
	whole, stream := *p, p.stream
	for i, b := range stream.Blocks {
		p.addLaunches(cuda.Launch{Host: func() error { return stream.EnqueueFetch(i) }})
		p.selectBlock(b, &whole)
		p.withScratch(func() { visit(i) })
	}
	p.stream, p.x, p.factors, p.previous, p.rowCounts = stream, whole.x, whole.factors, whole.previous, whole.rowCounts
}

// selectBlock makes p treat b as a resident X, with the corresponding rows of whole's W.
func (p *planner) selectBlock(b *input.Block, whole *planner) {
	firstRow, rows := b.FirstRow/dense.TileSide, b.X.View.Rows
	p.stream, p.x = nil, b.X
	p.rowCounts[backend.W] = min(rows*dense.TileSide, whole.rowCounts[backend.W]-b.FirstRow)
	p.factors[backend.W] = whole.factors[backend.W].SliceRows(firstRow, rows)
	p.previous[backend.W] = whole.previous[backend.W].SliceRows(firstRow, rows)
}

// accumulatedSums is the sums for H over all blocks and processes.
type accumulatedSums struct {
	num       dense.View
	denOrGram dense.View
	isGram    bool // denOrGram is WᵀW, and the denominators are H times it
}

// planAccumulation plans a pass that computes the sums for H. It calls beforeBlock for each block first.
func (p *planner) planAccumulation(a backend.Arithmetic, beforeBlock func()) *accumulatedSums {
	h, x := p.factors[backend.H], p.stream.Blocks[0].X
	isGram, rows := p.rule.Beta == 2 && !x.IsMasked() && (x.Sparse == nil || x.Sparse.ImplicitValue == backend.ImplicitZeros), 2*h.Rows
	if isGram {
		rows = h.Rows + h.Cols
	}
	// The first addend is the running total, and the second is the sums of the current block.
	addends := p.allocatePartialSums(min(len(p.stream.Blocks), 2), rows, h.Cols)
	total := dense.NewView(addends.data, rows, h.Cols, p.precision)
	splitSums := func(v dense.View) *accumulatedSums {
		return &accumulatedSums{v.SliceRows(0, h.Rows), v.SliceRows(h.Rows, rows), isGram}
	}
	p.forEachBlock(func(index int) {
		beforeBlock()
		addend := total
		addend.Data += cu.DevicePtr(min(index, 1) * total.Bytes())
		if dst := splitSums(addend); isGram {
			p.planReduction("reduce", dst.num, p.planProductWithX(backend.H, a))
			p.planReduction("reduce", dst.denOrGram, p.planPartialGram(p.factors[backend.W]))
		} else {
			p.planSumsInto(backend.H, a, dst.num, dst.denOrGram)
		}
		if index > 0 {
			p.planReduction("reduce", total, addends)
		}
	})
	p.planAllReduce(total.Data, total.Entries(), p.precision)
	return splitSums(total)
}

// getAccumulatedSums returns the result of Accumulate or, if that was not called, plans a pass for the sums.
func (p *planner) getAccumulatedSums(a backend.Arithmetic) *accumulatedSums {
	if p.accumulated != nil {
		return p.accumulated
	}
	return p.planAccumulation(a, func() {})
}

// planStreamedSums is planSums for a streamed X.
func (p *planner) planStreamedSums(side backend.Side, a backend.Arithmetic, consume sumsConsumer) {
	if blocks := p.stream.Blocks; side == backend.W {
		p.forEachBlock(func(i int) {
			p.planSums(side, a, func(firstRow int, num, den partialSums) {
				consume(blocks[i].FirstRow/dense.TileSide+firstRow, num, den)
			})
		})
	} else if sums := p.getAccumulatedSums(a); sums.isGram {
		consume(0, asPartialSums(sums.num), p.planProduct(p.factors[side], sums.denOrGram, backend.Exact))
	} else {
		consume(0, asPartialSums(sums.num), asPartialSums(sums.denOrGram))
	}
}

// planAllReduce plans the sum of an array over the processes, if there are several.
func (p *planner) planAllReduce(array cu.DevicePtr, entries int, precision matrix.Precision) {
	if p.stream == nil || p.group == nil {
		return
	}
	d, group, buffer := p.Device, p.group, p.allReduce
	p.addLaunches(cuda.Launch{Host: func() error {
		if err := d.Stream.Synchronize(); err != nil {
			return err
		}
		host := buffer.reserve(entries * precision.Bytes())
		err := cmp.Or(cuda.EnqueueCopyToHost(host, array, d.Stream), d.Stream.Synchronize())
		if err == nil && precision == matrix.F64 {
			err = cluster.Sum(group, unsafeslice.As[float64](host))
		} else if err == nil {
			err = cluster.Sum(group, unsafeslice.As[float32](host))
		}
		return cmp.Or(err, cuda.EnqueueCopyToDevice(array, host, d.Stream))
	}})
}

// allReduceBuffer is the pinned host memory in which a run's sums are added to those of the other processes.
type allReduceBuffer struct {
	host  []byte
	unpin func()
}

// reserve returns the given number of bytes, and grows the buffer if necessary.
func (b *allReduceBuffer) reserve(bytes int) []byte {
	if len(b.host) < bytes {
		b.free()
		b.host = unsafeslice.As[byte](make([]uint64, intmath.CeilDiv(max(bytes, driver.MinPinnedBytes), 8)))
		b.unpin = driver.Pin(b.host)
	}
	return b.host[:bytes]
}

func (b *allReduceBuffer) free() {
	if b.unpin != nil {
		b.unpin()
	}
}
