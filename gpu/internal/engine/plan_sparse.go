//go:build cuda

package engine

import (
	"fmt"
	"math/bits"
	"slices"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/cuda"
	"betanmf/gpu/internal/dense"
	"betanmf/gpu/internal/sparse"
	"betanmf/internal/backend"
	"betanmf/internal/intmath"
)

// planSparseSums is planSums for a sparse X. It plans the stored entries, and then the implicit ones.
func (p *planner) planSparseSums(side backend.Side, a backend.Arithmetic, consume sumsConsumer) {
	u, v, implicitValue := p.factors[side], p.factors[side.Other()], p.x.Sparse.ImplicitValue
	num, den, columnSums := p.planStoredSums(side)
	// finishRows receives the denominators that a range of rows would have if no entry were missing.
	finishRows := func(firstRow, rows int, fullDen partialSums) {
		if implicitValue == backend.ImplicitZerosWithNaNs {
			missing := den.SliceRows(firstRow, rows)
			p.planReduction("subtractMissingTerms", missing, fullDen, p.toWorkingPrecision(backend.MinDenominatorFraction(p.precision)))
			fullDen = asPartialSums(missing)
		}
		consume(firstRow, asPartialSums(num.SliceRows(firstRow, rows)), fullDen)
	}
	if implicitValue == backend.ImplicitZerosWithNaNs {
		a = backend.Exact // subtracting the missing entries amplifies rounding errors
	}
	switch {
	case implicitValue == backend.ImplicitMissing:
		consume(0, asPartialSums(num), asPartialSums(den))
	case p.rule.Beta == 1:
		finishRows(0, u.Rows, partialSums{data: p.planTotal(columnSums).Data, count: 1, cols: u.Cols, isOneRow: true})
	case p.rule.Beta == 2:
		finishRows(0, u.Rows, p.planProduct(u, p.planGram(v), backend.Exact))
	default:
		p.planDenseSums(side, a, func(firstRow int, zeros, fullDen partialSums) { finishRows(firstRow, zeros.rows, fullDen) })
	}
}

// planStoredSums plans the sums over the stored entries; see kernels/sparse_sums.cu. den has no memory
// unless entries are missing. The column sums of V are the first row of each addend of columnSums.
func (p *planner) planStoredSums(side backend.Side) (num, den dense.View, columnSums partialSums) {
	u, x, implicitValue := p.factors[side], p.x.Sparse.Sides[side], p.x.Sparse.ImplicitValue
	rows := u.Rows + dense.CountTiles(x.Pieces)
	kind, num := "Numerator", p.allocateMatrix(rows, u.Cols)
	results := []dense.View{num}
	if implicitValue != backend.ImplicitZeros {
		kind, den = "Both", p.allocateMatrix(rows, u.Cols)
		results = append(results, den)
	} else if p.rule.Beta == 2 {
		kind = "Product"
	}
	if kind == "Product" && p.k == 1 {
		p.planRankOneProduct(x, p.factors[side.Other()], num)
	} else {
		var t traversal
		t, columnSums = p.planTraversal(side)
		p.addLaunches(p.bindTraversal(t, "sparse_sums", "sparse"+kind, num.Data, den.Data, p.getPowersArgs(), implicitValue == backend.ImplicitZerosWithNaNs))
	}
	for _, result := range results {
		if len(x.Long) > 0 {
			p.addLaunches(p.getKernel("sparse_sums", "sumPieces").BindThreads(32*len(x.Long)*u.Cols, x.Header, result))
		}
	}
	return num.SliceRows(0, u.Rows), den.SliceRows(0, u.Rows), columnSums
}

func (p *planner) planRankOneProduct(x *sparse.SELL, v, dst dense.View) {
	const lanesPerSlot = 8 // as in kernels/sparse_sums.cu
	rows := 1 + v.Rows*dense.TileSide
	column := p.allocateEntries(rows)
	p.addLaunches(p.getKernel("sparse_sums", "copyAtRankOne").BindThreads(rows, v, column),
		p.getKernel("sparse_sums", "productAtRankOne").BindThreads(lanesPerSlot*len(x.Owners), x.Header, column, dst.Data))
}

// traversal has the TRAVERSAL_PARAMS of kernels/sparse.cuh.
type traversal struct {
	x     *sparse.SELL
	u     dense.View
	v     cu.DevicePtr // row-major
	pitch int          // of v, in quads
}

// planTraversal plans the row-major copy of V that a traversal reads, and V's column sums.
func (p *planner) planTraversal(side backend.Side) (t traversal, columnSums partialSums) {
	const cacheLineQuads, sliceTiles, maxSlices = 8, 64, 256
	u, v := p.factors[side], p.factors[side.Other()]
	quads := 2 * u.Cols
	alignment := min(1<<bits.Len(uint(quads-1)), cacheLineQuads) // so that a row spans the fewest cache lines
	t = traversal{x: p.x.Sparse.Sides[side], u: u, pitch: intmath.RoundUp(quads, alignment)}
	t.v = p.allocateEntries((1 + v.Rows*dense.TileSide) * t.pitch * 4)
	columnSums = p.allocatePartialSums(min(intmath.CeilDiv(v.Rows, sliceTiles), maxSlices), 1, v.Cols)
	p.addLaunches(p.getKernel("sparse_sums", "copyByRows").Bind(v.Cols, columnSums.count, v, t.v, t.pitch, columnSums.data))
	return t, columnSums
}

// traversalVariant is an entry of a module's table "traversals". rounds is 0 for the variant that takes any rank.
type traversalVariant struct{ lanes, rounds int32 }

// bindTraversal returns a launch of the narrowest variant that covers the rank, in the largest
// blocks that TraversalWaves allows.
func (p *planner) bindTraversal(t traversal, module, name string, args ...any) cuda.Launch {
	variants, err := p.Device.ReadTable[traversalVariant](module, "traversals")
	if err != nil {
		return cuda.Launch{Kernel: cuda.NewFailedKernel(err)}
	}
	v := variants[slices.IndexFunc(variants, func(v traversalVariant) bool { return v.rounds == 0 || int(v.lanes*v.rounds) >= 2*t.u.Cols })]
	k, threads := p.getKernel(module, fmt.Sprintf("%s_%dx%d", name, v.lanes, v.rounds)), len(t.x.Owners)*int(v.lanes)
	blockSize := k.MaxThreads
	for blockSize > 64 && threads < blockSize*p.TraversalWaves*p.Device.Multiprocessors {
		blockSize /= 2
	}
	return k.Bind(intmath.CeilDiv(threads, blockSize), 1, t.x.Header, t.u, t.v, t.pitch, args).WithBlock(blockSize, 1)
}
