//go:build cuda

package engine

import (
	"cmp"
	"math"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/cuda"
	"betanmf/gpu/internal/dense"
	"betanmf/gpu/internal/input"
	"betanmf/internal/backend"
	"betanmf/internal/inputerror"
)

// ComputeDivergence returns D_β(x | w·hᵀ). No view may be transposed.
func (c Config) ComputeDivergence(x, w, h dense.View, beta float64) (float64, error) {
	return c.Device.DoValue(func() (float64, error) {
		l := lossReducer{Config: &c}
		defer l.free()
		return l.computeDenseLoss(input.Matrix{View: x}, [2]dense.View{w, h}, beta)
	})
}

// lossReducer computes divergences, and owns the memory that they need.
type lossReducer struct {
	*Config
	blockSums cuda.Buffer  // one float64 for each block of a dense loss
	workspace cu.DevicePtr // the scratch memory of a sparse loss
}

func (l *lossReducer) free() { l.Device.Free(&l.blockSums.Data, &l.workspace) }

// reserveMemory allocates the memory for the loss of each planner's X. The dense loss of a sparse X
// may need too much memory and may never be computed, so it allocates on first use.
func (l *lossReducer) reserveMemory(planners []planner) (err error) {
	bytes := 0
	for _, p := range planners {
		if p.x.Sparse == nil {
			_, errDense := l.prepareDenseLoss(p.x, p.factors, 2)
			err = cmp.Or(err, errDense)
			continue
		}
		p.planStoredLoss(2)
		p.withScratch(func() { p.planBothNorms() })
		p.planModelSquares()
		bytes, err = max(bytes, p.arena.Peak), cmp.Or(err, p.err)
	}
	if err == nil && bytes > 0 {
		l.workspace, err = l.Device.Allocate(bytes, "the loss")
	}
	return err
}

// computeLoss returns D_β(X | W·Hᵀ) for the X and factors of p, which must have no launches yet.
func (l *lossReducer) computeLoss(p planner, beta float64) (float64, error) {
	if p.arena.Base = l.workspace; p.x.Sparse != nil {
		return l.computeSparseLoss(p, beta)
	}
	return l.computeDenseLoss(p.x, p.factors, beta)
}

// prepareDenseLoss returns the launch of a kernel of kernels/divergence.cu, and reserves its block sums.
func (l *lossReducer) prepareDenseLoss(x input.Matrix, factors [2]dense.View, beta float64) (cuda.Launch, error) {
	w, blocks, splits := factors[backend.W], 0, 1
	k := l.findNarrowestKernel(kernelFamily{"divergence", "SumAtLowRank", x.View.Precision, backend.Exact}, w.Cols*dense.TileSide)
	if k != nil {
		blocks = k.countBlocks(w.Rows, w.Cols)
		splits = k.chooseSplits(blocks, x.View.Cols)
	} else {
		k = l.findWidestKernel(kernelFamily{"divergence", "SumDivergence", x.View.Precision, backend.Exact})
		blocks = k.countBlocks(x.View.Rows, x.View.Cols)
	}
	if blocks*splits > math.MaxInt32 {
		return cuda.Launch{}, inputerror.Errorf("at β = %g the loss covers every entry, and this matrix has too many for a GPU; use β = 1 or 2", beta)
	}
	err := cmp.Or(k.Err, l.Device.Reserve(&l.blockSums, 8*blocks*splits, "the loss"))
	return k.Bind(blocks, splits, x.View, w, factors[backend.H], l.blockSums.Data, beta, x.GetMaskArgs()), err
}

func (l *lossReducer) computeDenseLoss(x input.Matrix, factors [2]dense.View, beta float64) (float64, error) {
	launch, err := l.prepareDenseLoss(x, factors, beta)
	if err != nil {
		return 0, err
	}
	err = l.Device.Enqueue(launch)
	sums, errSum := l.Device.SumArrays(l.blockSums.Data, 1, launch.Grid[0]*launch.Grid[1])
	return sums[0], cmp.Or(err, errSum)
}
