//go:build cuda

package engine

import (
	"cmp"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/banded"
	"betanmf/gpu/internal/cuda"
	"betanmf/gpu/internal/sparse"
	"betanmf/internal/backend"
	"betanmf/internal/intmath"
	"betanmf/internal/objective"
	"betanmf/sell"
)

// uploadLaplacians copies the graph Laplacian of each smoothed side to the device.
func (r *run) uploadLaplacians() error {
	for side, rule := range r.rule.Sides {
		if rule.Smoothness() == nil {
			continue
		}
		csr, err := sparse.Upload(r.engine.Device, rule.Smoothness().Laplacian, r.engine.Threads)
		if err != nil {
			return err
		}
		r.laplacians[side], err = csr.ToSELL(cuda.GetScalar[float64](), 1, 1, sell.Options{C: 4, MaxLength: sell.All})
		if csr.Free(); err != nil {
			return err
		}
	}
	return nil
}

// countSmoothSlices returns the number of slices into which kernels/smooth.cu divides a side's rows.
func (p *planner) countSmoothSlices(side backend.Side) int {
	const sliceTiles, maxSlices = 4, 256
	return min(intmath.CeilDiv(p.factors[side].Rows, sliceTiles), maxSlices)
}

// allocateSliceSums allocates one float64 for each slice and padded column.
func (p *planner) allocateSliceSums(side backend.Side) cu.DevicePtr {
	return p.arena.Allocate(8 * p.countSmoothSlices(side) * p.getPaddedRank())
}

// planSmoothKernel plans a kernel of kernels/smooth.cu over the rows of a side.
func (p *planner) planSmoothKernel(side backend.Side, k *cuda.Kernel, args ...any) {
	p.addLaunches(k.Bind(p.factors[side].Cols, p.countSmoothSlices(side), p.laplacians[side].Header, args))
}

// planRoughness plans uᵀ·L·u for each column u. A side that is not smoothed has no slices.
func (p *planner) planRoughness(side backend.Side) (sums sliceSums) {
	if p.laplacians[side] != nil {
		sums = sliceSums{p.allocateSliceSums(side), p.countSmoothSlices(side)}
		p.planSmoothKernel(side, p.getKernel("smooth", "computeRoughness"), p.factors[side], sums.data)
	}
	return sums
}

// planStiffness plans a side's stiffness, and adds to its penalties the L2 term from the other side's smoothing.
func (p *planner) planStiffness(side backend.Side) {
	rule, otherRule, unsmoothed := p.rule.Sides[side], p.rule.Sides[side.Other()], p.penalties[side]
	var otherNorms sliceSums
	if rule.Smoothness() != nil {
		otherNorms = p.planNorms(side.Other())
	}
	otherRoughness := p.planRoughness(side.Other())
	p.penalties[side], p.stiffness = p.allocatePenalties(), p.arena.Allocate(8*p.getPaddedRank())
	p.addLaunches(p.getKernel("smooth", "computeStiffness").Bind(p.factors[side].Cols, 1, p.penalties[side], p.stiffness, unsmoothed,
		getLambda(rule), rule.Fixed, otherNorms, getLambda(otherRule), otherRule.Fixed, otherRoughness, p.rule.TermCap))
}

// getLambda returns the weight of a side's Smoothness, or 0.
func getLambda(rule backend.SideRule) float64 {
	if s := rule.Smoothness(); s != nil {
		return s.Lambda
	}
	return 0
}

// smoothSystem is the linear systems of a smoothed half-step, one for each column.
type smoothSystem struct {
	side           backend.Side
	strides        uint64       // the struct Strides of kernels/smooth.cu
	shift, descent cu.DevicePtr // work arrays
}

// allocateWorkArray allocates one float64 for each row and padded column of a smoothed factor.
func (p *planner) allocateWorkArray(side backend.Side) cu.DevicePtr {
	return p.arena.Allocate(8 * p.laplacians[side].Rows * p.getPaddedRank())
}

// planSmoothUpdate plans the half-step of a smoothed side.
func (p *planner) planSmoothUpdate(half backend.HalfStep) {
	side := half.Side
	u, rule, step := p.factors[side], p.rule.Sides[side], p.rule.SmoothStep(half.Monotone)
	s := smoothSystem{side, cuda.PackInts(p.getPaddedRank(), 1), p.allocateWorkArray(side), p.allocateWorkArray(side)}
	if rule.Smoothness().IsNarrow() { // the direct solver needs column-major arrays
		s.strides = cuda.PackInts(1, p.laplacians[side].Rows)
	}
	p.withScratch(func() {
		num, den := p.planReducedSums(side, half.Arithmetic)
		p.planSmoothKernel(side, p.getKernel("smooth", "buildSystem"), s.strides, u, num, den, p.penalties[side], p.stiffness,
			step.NumeratorWeight, step.DenominatorWeight, float64(intmath.Bit(step.IsBounded))*step.MinFraction, step.FactorFloor, s.shift, s.descent)
	})
	var move, slopes, curvatures cu.DevicePtr
	if rule.Smoothness().IsNarrow() {
		move = p.planDirectSolve(s, rule.Smoothness().Grid)
	} else {
		move, slopes, curvatures = p.planConjugateGradients(s, step.MinFraction)
	}
	p.planSmoothKernel(side, p.getKernel("smooth", "applyMove"), s.strides, u, rule.Fixed, p.k, move, slopes, curvatures, step.FactorFloor)
}

// planDirectSolve plans the exact solution, which overwrites s.descent.
func (p *planner) planDirectSolve(s smoothSystem, grid [2]int) cu.DevicePtr {
	batch := banded.Batch{Rows: grid[0], Cols: grid[1], Systems: p.k, Scalar: cuda.GetScalar[float64]()}
	if p.err = cmp.Or(p.err, batch.Validate()); p.err == nil {
		p.addLaunches(batch.PlanLaplacian(p.Device, s.descent, s.shift, p.stiffness, p.arena.Allocate(batch.ScratchBytes()))...)
	}
	return s.descent
}

// planConjugateGradients plans an approximate solution, clamped so that each entry of the factor keeps
// minFraction of its value, and the slope and curvature of the objective along it.
func (p *planner) planConjugateGradients(s smoothSystem, minFraction float64) (move, slopes, curvatures cu.DevicePtr) {
	planKernel := func(name string, args ...any) {
		p.planSmoothKernel(s.side, p.Device.GetKernel("smooth", name), s.strides, args)
	}
	inverse, residual, direction, product := p.allocateWorkArray(s.side), p.allocateWorkArray(s.side), p.allocateWorkArray(s.side), p.allocateWorkArray(s.side)
	norms, nextNorms := p.allocateSliceSums(s.side), p.allocateSliceSums(s.side)
	move, slopes, curvatures = p.allocateWorkArray(s.side), p.allocateSliceSums(s.side), p.allocateSliceSums(s.side)
	planKernel("cgInitialize", p.stiffness, s.shift, s.descent, inverse, residual, direction, move, norms)
	for iteration := range objective.SmoothIterations {
		if iteration > 0 {
			planKernel("cgUpdateDirection", nextNorms, norms, inverse, residual, direction)
			norms, nextNorms = nextNorms, norms
		}
		planKernel("cgMultiply", p.stiffness, s.shift, direction, product, curvatures)
		planKernel("cgUpdateSolution", norms, curvatures, inverse, direction, product, residual, move, nextNorms)
	}
	planKernel("clampMove_"+p.precision.String(), p.factors[s.side], minFraction, move, s.descent, slopes)
	planKernel("cgMultiply", p.stiffness, s.shift, move, product, curvatures)
	return move, slopes, curvatures
}
