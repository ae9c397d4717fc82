//go:build cuda

package engine

import (
	"betanmf/gpu/internal/cuda"
	"betanmf/gpu/internal/dense"
	"betanmf/gpu/internal/input"
	"betanmf/internal/backend"
	"betanmf/internal/intmath"
)

// sumsConsumer plans the use of the numerators and denominators of some rows of tiles of U, starting at firstRow.
type sumsConsumer func(firstRow int, num, den partialSums)

// planSums plans a side's P·V and Q·V, and passes them to consume in one or more ranges of rows.
func (p *planner) planSums(side backend.Side, a backend.Arithmetic, consume sumsConsumer) {
	switch {
	case p.stream != nil:
		p.planStreamedSums(side, a, consume)
	case p.x.Sparse != nil:
		p.planSparseSums(side, a, consume)
	default:
		p.planDenseSums(side, a, consume)
	}
}

// planReducedSums plans P·V and Q·V into two new matrices.
func (p *planner) planReducedSums(side backend.Side, a backend.Arithmetic) (num, den dense.View) {
	u := p.factors[side]
	num, den = p.allocateMatrix(u.Rows, u.Cols), p.allocateMatrix(u.Rows, u.Cols)
	p.planSumsInto(side, a, num, den)
	return num, den
}

func (p *planner) planSumsInto(side backend.Side, a backend.Arithmetic, dstNum, dstDen dense.View) {
	p.planSums(side, a, func(firstRow int, num, den partialSums) {
		p.planReduction("reduce", dstNum.SliceRows(firstRow, num.rows), num)
		p.planReduction("reduce", dstDen.SliceRows(firstRow, num.rows), den)
	})
}

// sumsPlan has the launches of Run.Sums for one side, and the location of their results.
type sumsPlan struct {
	launches []cuda.Launch
	num, den dense.View
}

func (p *planner) newSumsPlan(side backend.Side) (s sumsPlan) {
	s.launches = p.recordLaunches(func() { s.num, s.den = p.planReducedSums(side, backend.Exact) })
	return s
}

// planDenseSums chooses the fastest of three methods: the Gram matrix, a fused kernel, or strips.
func (p *planner) planDenseSums(side backend.Side, a backend.Arithmetic, consume sumsConsumer) {
	x, u, v := p.getOrientedX(side, a), p.factors[side], p.factors[side.Other()]
	rank, name := p.getPaddedRank(), "Fused"
	if p.isUnmaskedKL() {
		name = "FusedKL"
	}
	fused := p.findNarrowestKernel(kernelFamily{"fused", name, p.precision, a}, rank)
	// The Gram method does a third of the arithmetic, but has more launches and more passes over the factors.
	isSmall, isNarrow := x.View.Entries()*rank <= p.SmallWork, rank <= 16 && min(x.View.Rows, x.View.Cols) < 32*u.Cols
	switch {
	case p.rule.Beta == 2 && !x.IsMasked() && (fused == nil || !isSmall && !isNarrow):
		var num, den partialSums
		p.planConcurrently(func() { num = p.planProduct(x.View, v, a) }, func() { den = p.planProduct(u, p.planGram(v), backend.Exact) })
		consume(0, num, den)
	case fused != nil:
		blocks := fused.countBlocks(u.Rows, u.Cols)
		num, den := p.allocateSums(u, fused.chooseSplits(blocks, x.View.Cols))
		p.addLaunches(fused.Bind(blocks, num.count, x.View, u, v, num.data, den.data, p.getPowersArgs(), x.GetMaskArgs()))
		consume(0, num, den)
	default:
		p.planSumsInStrips(x, u, v, a, consume)
	}
}

// isUnmaskedKL reports whether Q is all ones, so that Q·V is the column sums of V.
func (p *planner) isUnmaskedKL() bool { return p.rule.Beta == 1 && !p.x.IsMasked() }

// getPowersArgs returns the fields of the struct Powers of kernels/terms.cuh.
func (p *planner) getPowersArgs() []any {
	return p.toWorkingPrecision(p.rule.Beta-1, p.rule.ModelFloor, p.rule.TermCap)
}

// allocateSums allocates count partial sums each for the numerator and the denominator of u's update.
func (p *planner) allocateSums(u dense.View, count int) (num, den partialSums) {
	num = p.allocatePartialSums(count, u.Rows, u.Cols)
	if p.isUnmaskedKL() {
		return num, partialSums{data: p.allocateEntries(count * p.getPaddedRank()), count: count, cols: u.Cols, isOneRow: true}
	}
	return num, p.allocatePartialSums(count, u.Rows, u.Cols)
}

// maxStrips is the maximum number of strips of a dense X.
const maxStrips = 16

// planSumsInStrips is for ranks too high for a fused kernel. It divides the longer axis of x into
// strips. For each strip, it writes P and Q to memory and multiplies them by v.
func (p *planner) planSumsInStrips(x input.Matrix, u, v dense.View, a backend.Arithmetic, consume sumsConsumer) {
	const alignment = 256 / dense.TileSide // a multiple of every kernel's rows of tiles in a block
	stripCount := intmath.CeilDiv(x.View.Entries()*p.precision.Bytes(), p.StripBytes)
	if x.Sparse == nil {
		stripCount = min(stripCount, maxStrips)
	}
	rows, cols := x.View.Rows, x.View.Cols // of a strip
	if length := intmath.CeilDiv(max(rows, cols), alignment*stripCount) * alignment; cols > rows {
		cols = length
	} else {
		rows = length
	}

	k := p.findProductKernel(v, a)
	for row := 0; row < x.View.Rows; row += rows {
		p.withScratch(func() {
			uRows := u.SliceRows(row, rows)
			num, den := p.allocateSums(uRows, k.chooseSplits(k.countBlocks(uRows.Rows, u.Cols), min(cols, x.View.Cols)))
			for col := 0; col < x.View.Cols; col += cols {
				p.withScratch(func() {
					vRows := v.SliceRows(col, cols)
					termsP, termsQ := p.planTerms(x.Slice(row, col, rows, cols), uRows, vRows, a)
					if den.isOneRow {
						p.planProductInto(k, termsP, vRows, num, den.data, col > 0)
					} else {
						p.planProductInto(k, termsP, vRows, num, 0, col > 0)
						p.planProductInto(k, termsQ, vRows, den, 0, col > 0)
					}
				})
			}
			consume(row, num, den)
		})
	}
}

// planTerms plans P and, unless it is all ones, Q, for x ≈ u·vᵀ.
func (p *planner) planTerms(x input.Matrix, u, v dense.View, a backend.Arithmetic) (termsP, termsQ dense.View) {
	if x.View.IsTransposed {
		termsP, termsQ = p.planTerms(x.Transpose(), v, u, a)
		return termsP.Transpose(), termsQ.Transpose()
	}
	rows, cols := x.View.Rows, x.View.Cols
	if termsP = p.allocateMatrix(rows, cols); !p.isUnmaskedKL() {
		termsQ = p.allocateMatrix(rows, cols)
	}
	k := p.findWidestKernel(kernelFamily{"terms", "WriteTerms", p.precision, a})
	p.addLaunches(k.Bind(k.countBlocks(rows, cols), 1, x.View, u, v, termsP.Data, termsQ.Data, p.getPowersArgs(), x.GetMaskArgs()))
	return termsP, termsQ
}
