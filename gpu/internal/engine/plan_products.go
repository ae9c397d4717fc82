//go:build cuda

package engine

import (
	"gorgonia.org/cu"

	"betanmf/gpu/internal/dense"
	"betanmf/gpu/internal/input"
	"betanmf/internal/backend"
	"betanmf/internal/intmath"
)

// partialSums is count consecutive addends of a sum. Each has rows×cols tiles or, if isOneRow
// is set, a single row of entries that is cols tiles wide.
type partialSums struct {
	data              cu.DevicePtr
	count, rows, cols int
	isOneRow          bool
}

// GetArgs returns the PARTIAL_SUMS_PARAMS of kernels/update.cu.
func (s partialSums) GetArgs() []any { return []any{s.data, s.count, s.isOneRow} }

func asPartialSums(v dense.View) partialSums {
	return partialSums{data: v.Data, count: 1, rows: v.Rows, cols: v.Cols}
}

func (p *planner) allocatePartialSums(count, rows, cols int) partialSums {
	return partialSums{data: p.allocateEntries(count * rows * cols * dense.TileEntries), count: count, rows: rows, cols: cols}
}

// findProductKernel returns the variant that covers v's columns in the fewest groups of equal width.
func (p *planner) findProductKernel(v dense.View, a backend.Arithmetic) *streamingKernel {
	family := kernelFamily{"product", "Product", p.precision, a}
	widest := p.findWidestKernel(family)
	if widest.Err != nil {
		return widest
	}
	groups := intmath.CeilDiv(v.Cols*dense.TileSide, widest.width)
	return p.findNarrowestKernel(family, intmath.CeilDiv(v.Cols, groups)*dense.TileSide)
}

// planProduct plans a·v.
func (p *planner) planProduct(a, v dense.View, arithmetic backend.Arithmetic) partialSums {
	k := p.findProductKernel(v, arithmetic)
	dst := p.allocatePartialSums(k.chooseSplits(k.countBlocks(a.Rows, v.Cols), a.Cols), a.Rows, v.Cols)
	p.planProductInto(k, a, v, dst, 0, false)
	return dst
}

// planProductInto plans a·v into dst, and v's column sums into columnSums unless that is 0.
// If accumulate is set, it adds to both.
func (p *planner) planProductInto(k *streamingKernel, a, v dense.View, dst partialSums, columnSums cu.DevicePtr, accumulate bool) {
	p.addLaunches(k.Bind(k.countBlocks(a.Rows, v.Cols), dst.count, a, v, dst.data, columnSums, accumulate))
}

// planProductWithX plans X·V for a side.
func (p *planner) planProductWithX(side backend.Side, a backend.Arithmetic) partialSums {
	if p.x.Sparse != nil {
		num, _, _ := p.planStoredSums(side)
		return asPartialSums(num)
	}
	return p.planProduct(p.getOrientedX(side, a).View, p.factors[side.Other()], a)
}

// getOrientedX returns X or its transpose, so that it has one row for each row of the side's factor.
func (p *planner) getOrientedX(side backend.Side, a backend.Arithmetic) input.Matrix {
	x := p.x
	if x.View = x.View.SelectPlanes(a); side == backend.H {
		return x.Transpose()
	}
	return x
}

// planGram plans VᵀV. An update amplifies an error in it, or in U·(VᵀV), by the condition
// number of V, so both always use exact arithmetic.
func (p *planner) planGram(v dense.View) dense.View { return p.planTotal(p.planPartialGram(v)) }

func (p *planner) planPartialGram(v dense.View) partialSums {
	return p.planProduct(v.Transpose(), v, backend.Exact)
}

// planTotal plans the sum of s.
func (p *planner) planTotal(s partialSums) dense.View {
	total := dense.NewView(s.data, s.rows, s.cols, p.precision)
	if s.count > 1 {
		total.Data = p.allocateEntries(total.Entries())
		p.planReduction("reduce", total, s)
	}
	return total
}

// planReduction plans a kernel of kernels/update.cu, which reduces s and writes dst. Several threads
// share a quad if it has many partial sums and there are too few quads to fill the device.
func (p *planner) planReduction(name string, dst dense.View, s partialSums, args ...any) {
	k := p.getKernel("update", name)
	quads, threadsPerQuad := dst.Entries()/4, 1
	for threadsPerQuad < 32 && 4*threadsPerQuad < s.count && quads*threadsPerQuad < 1024*p.Device.Multiprocessors {
		threadsPerQuad *= 2
	}
	p.addLaunches(k.BindThreads(quads*threadsPerQuad, dst.Data, quads, dst.Cols, s, args).WithBlock(k.Threads/threadsPerQuad, threadsPerQuad))
}
