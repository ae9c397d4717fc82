//go:build cuda

// Package banded solves banded linear systems on a GPU: batches of tridiagonal and Laplacian
// systems directly, and large systems as a backend of package spike.
package banded

import (
	"fmt"
	"math/bits"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/cuda"
	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/matrix"
)

// Batch is the shape of a batch of systems, each on a grid of Rows×Cols points. A chain is a grid
// with one row or column. Each vector of a batch has the systems consecutively, in type Scalar.
type Batch struct {
	Rows, Cols, Systems int
	Scalar              cuda.Scalar
}

const (
	chainBlockRows = 2048 // the rows that one block of kernels/spike_chain.cu processes
	tileEntries    = 12   // the size of that file's struct Tile, in scalars
	maxGridWidth   = 128  // kernels/spike_grid.cu keeps a square matrix of this order in registers
)

// Points returns the number of unknowns in one system.
func (b Batch) Points() int { return b.Rows * b.Cols }

// getWidth returns the grid's shorter dimension.
func (b Batch) getWidth() int { return min(b.Rows, b.Cols) }

// Validate returns an error unless the kernels support b.
func (b Batch) Validate() error {
	if min(b.getWidth(), b.Systems) < 1 || float64(b.Rows)*float64(b.Cols) > matrix.MaxDimension-chainBlockRows || b.Systems > matrix.MaxDimension {
		return inputerror.Errorf("a batch cannot have %d systems of %d×%d points", b.Systems, b.Rows, b.Cols)
	}
	if b.getWidth() > maxGridWidth {
		return inputerror.Errorf("the grid is %d×%d, and on a GPU its shorter side can be %d at most", b.Rows, b.Cols, maxGridWidth)
	}
	return nil
}

// ScratchBytes returns the size of the scratch memory, which need not be initialized.
func (b Batch) ScratchBytes() int {
	entriesPerSystem := b.Points() * (b.getWidth() + 2)
	if b.getWidth() == 1 {
		entriesPerSystem = intmath.CeilDiv(b.Points(), chainBlockRows) * tileEntries * intmath.Bit(b.Points() > chainBlockRows)
	}
	return b.Systems * entriesPerSystem * b.Scalar.Bytes
}

// PlanLaplacian returns the launches that overwrite each right-hand side in x with the solution for the
// matrix diag(diagonal) + λL. lambdas has one λ for each system. The launches read all inputs from
// device memory, so a graph can record them.
//
// b must be valid, and the preconditions of spike.Laplacian.Solve apply. A NaN can propagate
// from one short chain to the next.
func (b Batch) PlanLaplacian(d *cuda.Device, x, diagonal, lambdas, scratch cu.DevicePtr) []cuda.Launch {
	if b.getWidth() == 1 {
		return b.PlanChains(d, "chain", x, lambdas, diagonal, 0, scratch)
	}
	paddedWidth := max(32, 1<<bits.Len(uint(b.getWidth()-1)))
	k := d.GetKernel("spike_grid", fmt.Sprintf("grid_%s_%d", b.Scalar.Name, paddedWidth))
	return []cuda.Launch{k.Bind(b.Systems, 1, b.Rows, b.Cols, x, diagonal, lambdas, scratch)}
}

// PlanChains returns the launches of the named solver in kernels/spike_chain.cu.
func (b Batch) PlanChains(d *cuda.Device, name string, x, lower, diagonal, upper, scratch cu.DevicePtr) []cuda.Launch {
	solve, link := d.GetKernel("spike_chain", name+"_"+b.Scalar.Name), d.GetKernel("spike_chain", "link_"+b.Scalar.Name)
	n := b.Points()
	tiles := intmath.CeilDiv(n, chainBlockRows)
	bindPass := func(isFinal bool) cuda.Launch {
		return solve.Bind(tiles*intmath.CeilDiv(b.Systems, max(chainBlockRows/n, 1)), 1, n, b.Systems, x, lower, diagonal, upper, scratch, isFinal)
	}
	if tiles == 1 {
		return []cuda.Launch{bindPass(true)}
	}
	return []cuda.Launch{bindPass(false), link.Bind(b.Systems, 1, tiles, scratch), bindPass(true)}
}
