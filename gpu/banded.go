//go:build cuda

package gpu

import (
	"cmp"
	"fmt"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/banded"
	"betanmf/gpu/internal/cuda"
	"betanmf/matrix"
	"betanmf/spike"
)

// Partitions implements spike.Device. One thread block processes a partition, in a time
// proportional to its rows, so partitions are as short as is worth a block.
func (d *Device) Partitions(n, _ int) int { return n / 256 }

// NewSPIKEBackend implements spike.Device. It copies the matrix of s to the device.
func (d *Device) NewSPIKEBackend(s spike.System, threads int) (spike.Backend, error) {
	return banded.NewSPIKEBackend(d.handle, s, threads)
}

// batchSolver has the shape and the scratch memory of a batch of systems.
type batchSolver[T matrix.Float] struct {
	batch   banded.Batch
	device  *cuda.Device
	scratch cu.DevicePtr
}

func (s *batchSolver[T]) initialize(d *Device, rows, cols, systems int) (err error) {
	s.batch, s.device = banded.Batch{Rows: rows, Cols: cols, Systems: systems, Scalar: cuda.GetScalar[T]()}, d.handle
	if err = s.batch.Validate(); err == nil {
		s.scratch, err = s.device.DoValue(func() (cu.DevicePtr, error) {
			return s.device.Allocate(s.batch.ScratchBytes(), "a batch of banded systems")
		})
	}
	return err
}

// Free releases the device's memory. Any later solve is an error.
func (s *batchSolver[T]) Free() { s.device.DoFree(&s.scratch) }

// runLaunches runs the launches that plan returns. Each operand must have one entry for each point of each system.
func (s *batchSolver[T]) runLaunches(plan func() []cuda.Launch, operands ...*Vector[T]) error {
	for _, v := range operands {
		if err := cmp.Or(cuda.CheckNotFreed(s.scratch, "batch"), v.checkOperand(s.batch.Systems*s.batch.Points())); err != nil {
			return err
		}
	}
	return s.device.Do(func() error { return s.device.Enqueue(plan()...) })
}

// Tridiagonal solves batches of tridiagonal systems of one size. Free releases it.
type Tridiagonal[T matrix.Float] struct{ batchSolver[T] }

// NewTridiagonal returns a solver for the given number of systems of n rows.
func NewTridiagonal[T matrix.Float](d *Device, n, systems int) (*Tridiagonal[T], error) {
	t := new(Tridiagonal[T])
	return t, t.initialize(d, 1, n, systems)
}

// Solve overwrites the right-hand sides in x with the solutions. Each vector has the systems
// consecutively. A system's first entry in lower and its last entry in upper are ignored.
// The method is direct, does not pivot and checks no residual, so the systems must be diagonally
// dominant or positive definite, with finite entries. spike.NewBatch has no such requirement.
func (t *Tridiagonal[T]) Solve(x, lower, diagonal, upper *Vector[T]) error {
	return t.runLaunches(func() []cuda.Launch {
		return t.batch.PlanChains(t.device, "tridiagonal", x.data, lower.data, diagonal.data, upper.data, t.scratch)
	}, x, lower, diagonal, upper)
}

// Laplacian is spike.Laplacian for a batch of systems on a GPU. Free releases it.
type Laplacian[T matrix.Float] struct{ batchSolver[T] }

// NewLaplacian returns a solver for the given number of systems on one grid, whose shorter side must be at most 128.
func NewLaplacian[T matrix.Float](d *Device, rows, cols, systems int) (*Laplacian[T], error) {
	l := new(Laplacian[T])
	return l, l.initialize(d, rows, cols, systems)
}

// Solve overwrites each right-hand side b in x with the solution of (diag(d) + λL)·x = b. x and d have
// the systems consecutively, and lambdas has one entry for each system.
func (l *Laplacian[T]) Solve(x, d, lambdas *Vector[T]) error {
	if err := lambdas.checkOperand(l.batch.Systems); err != nil {
		return fmt.Errorf("lambdas: %w", err)
	}
	return l.runLaunches(func() []cuda.Launch { return l.batch.PlanLaplacian(l.device, x.data, d.data, lambdas.data, l.scratch) }, x, d)
}
