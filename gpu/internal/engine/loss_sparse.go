//go:build cuda

package engine

import (
	"cmp"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/cu"

	"betanmf/gpu/internal/cuda"
	"betanmf/internal/backend"
	"betanmf/internal/intmath"
	"betanmf/matrix"
)

// computeSparseLoss computes the terms of backend.SparseLoss, and returns their sum. Each function that
// it calls takes a copy of p, so each plan reuses the same scratch memory.
func (l *lossReducer) computeSparseLoss(p planner, beta float64) (float64, error) {
	sums, err := runAndSum(p, 2, func(p *planner) (cu.DevicePtr, int) { return p.planStoredLoss(beta) })
	loss := backend.SparseLoss{Stored: sums[0], ZerosAtStored: sums[1]}
	switch {
	case err != nil || !p.x.Sparse.HasZeros:
	case beta == 1:
		loss.ZerosEverywhere, err = computeModelSum(p)
	case beta == 2:
		sums, err = runAndSum(p, 1, (*planner).planModelSquares)
		loss.ZerosEverywhere = sums[0] / 2
	default:
		err = l.computeLossOfZeros(p, &loss, beta)
	}
	return loss.Sum(), err
}

// runAndSum runs the launches that plan adds to p, and returns the sum of each of its arrays of block sums.
func runAndSum(p planner, arrayCount int, plan func(*planner) (sums cu.DevicePtr, blocks int)) ([]float64, error) {
	sums, blocks := plan(&p)
	if err := p.enqueueLaunches(); err != nil {
		return make([]float64, arrayCount), err
	}
	return p.Device.SumArrays(sums, arrayCount, blocks)
}

func (p *planner) enqueueLaunches() error {
	if p.err != nil {
		return p.err
	}
	return p.Device.Enqueue(p.launches...)
}

// planStoredLoss plans two arrays of block sums: SparseLoss.Stored and SparseLoss.ZerosAtStored.
func (p *planner) planStoredLoss(beta float64) (sums cu.DevicePtr, blocks int) {
	// Traversing the side with more rows gathers from the smaller factor.
	side := backend.Side(intmath.Bit(p.factors[backend.H].Rows > p.factors[backend.W].Rows))
	p.withScratch(func() {
		t, _ := p.planTraversal(side)
		launch := p.bindTraversal(t, "sparse_loss", "sparseLoss", beta, p.x.Sparse.HasZeros, &sums)
		blocks = launch.Grid[0]
		sums = p.arena.Allocate(2 * 8 * blocks)
		p.addLaunches(launch)
	})
	return sums, blocks
}

// planModelSquares plans the block sums of ‖W·Hᵀ‖², as the inner product of the Gram matrices.
func (p *planner) planModelSquares() (sums cu.DevicePtr, blocks int) {
	p.planFloat64Factors()
	w, h := p.planGram(p.factors[backend.W]), p.planGram(p.factors[backend.H])
	blocks = intmath.CeilDiv(w.Entries(), cuda.DefaultThreads)
	sums = p.arena.Allocate(8 * blocks)
	p.addLaunches(p.Device.GetKernel("sparse_loss", "dotProduct").Bind(blocks, 1, w.Data, h.Data, w.Entries(), sums))
	return sums, blocks
}

// planFloat64Factors switches p to float64, with converted copies of the factors.
func (p *planner) planFloat64Factors() {
	if p.precision == matrix.F64 {
		return
	}
	p.precision = matrix.F64
	for side, src := range p.factors {
		p.factors[side] = p.allocateMatrix(src.Rows, src.Cols)
		p.addLaunches(p.Device.GetKernel("sparse_loss", "convertToDouble").BindThreads(src.Entries(), p.factors[side].Data, src.Data, src.Entries()))
	}
}

// computeModelSum returns the sum of the entries of W·Hᵀ, from the factors' column sums.
func computeModelSum(p planner) (float64, error) {
	norms := p.planBothNorms()
	if err := p.enqueueLaunches(); err != nil {
		return 0, err
	}
	w, errW := norms[backend.W].download(p.Device, p.k, 2)
	h, errH := norms[backend.H].download(p.Device, p.k, 2)
	return floats.Dot(w[0], h[0]), cmp.Or(errW, errH)
}

// computeLossOfZeros sets loss.ZerosEverywhere by a pass over every entry. If the terms of the loss
// cancel in float32, it repeats the pass in float64.
func (l *lossReducer) computeLossOfZeros(p planner, loss *backend.SparseLoss, beta float64) (err error) {
	const float32RelativeError = 1e-6 // of computeDenseLoss, approximately
	loss.ZerosEverywhere, err = l.computeDenseLoss(p.x, p.factors, beta)
	if err != nil || p.precision == matrix.F64 || loss.IsAccurate(float32RelativeError) {
		return err
	}
	p.planFloat64Factors()
	if p.x.View.Precision, err = matrix.F64, p.enqueueLaunches(); err == nil {
		loss.ZerosEverywhere, err = l.computeDenseLoss(p.x, p.factors, beta)
	}
	return err
}
