//go:build cuda

package gpu

import (
	"cmp"
	"errors"
	"math"

	"betanmf/gpu/internal/cuda"
	"betanmf/gpu/internal/dense"
	"betanmf/gpu/internal/engine"
	"betanmf/internal/inputerror"
	"betanmf/matrix"
)

// Matrix is a dense matrix in a device's memory. Free releases it.
//
// In F32, its operations treat subnormal numbers as 0.
type Matrix struct{ tiled dense.Matrix }

// NewMatrix returns a rows×cols matrix of zeros.
func (d *Device) NewMatrix(rows, cols int, p matrix.Precision) (*Matrix, error) {
	return wrapMatrix(d.handle.DoValue(func() (dense.Matrix, error) { return dense.Allocate(d.handle, rows, cols, p, dense.Packing{}) }))
}

// Upload copies x to the device, in precision p.
func (d *Device) Upload(x *matrix.Dense, p matrix.Precision) (*Matrix, error) {
	return wrapMatrix(dense.New(d.handle, x, p, dense.Packing{}, func(a *dense.Matrix) error { return a.Upload(x, 1, 0) }))
}

func wrapMatrix(tiled dense.Matrix, err error) (*Matrix, error) {
	if err != nil {
		return nil, err
	}
	return &Matrix{tiled}, nil
}

// Download returns a copy of a in host memory.
func (a *Matrix) Download() (*matrix.Dense, error) { return a.tiled.Download(a.Precision(), 0) }

// Dims returns the number of rows and columns.
func (a *Matrix) Dims() (rows, cols int) { return a.tiled.Rows, a.tiled.Cols }

// Precision returns the type of the entries.
func (a *Matrix) Precision() matrix.Precision { return a.tiled.View.Precision }

// Free releases the device's memory. Any later operation on a is an error.
func (a *Matrix) Free() { a.tiled.Device.DoFree(&a.tiled.View.Data) }

// Fill sets every entry to value.
func (a *Matrix) Fill(value float64) error { return a.tiled.Apply("fill", value) }

// Randomize makes the entries uniform on (0, scale], with 24 random bits each.
// They depend on the seed, the stream and their index in row-major order, and
// not on the precision or the GPU.
func (a *Matrix) Randomize(seed, stream uint64, scale float64) error {
	return a.tiled.Apply("random", seed, stream, scale)
}

// Div sets dst to the element-wise quotient a/b, with 0/0 = 0. dst may be a or b.
func (dst *Matrix) Div(a, b *Matrix) error { return dst.applyBinaryKernel("divide", a, b) }

// Sub sets dst to a − b. dst may be a or b.
func (dst *Matrix) Sub(a, b *Matrix) error { return dst.applyBinaryKernel("subtract", a, b) }

func (dst *Matrix) applyBinaryKernel(operation string, a, b *Matrix) error {
	rows, cols := dst.Dims()
	if err := cmp.Or(a.checkOperand(rows, cols, dst.Precision()), b.checkOperand(rows, cols, dst.Precision())); err != nil {
		return err
	}
	return dst.tiled.Apply(operation, a.tiled.View, b.tiled.View)
}

// checkOperand returns an error unless a has the given shape and precision, and has not been freed.
func (a *Matrix) checkOperand(rows, cols int, p matrix.Precision) error {
	if a.tiled.Rows != rows || a.tiled.Cols != cols || a.Precision() != p {
		return inputerror.Errorf("the operand is a %d×%d %s matrix; expected %d×%d %s", a.tiled.Rows, a.tiled.Cols, a.Precision(), rows, cols, p)
	}
	return cuda.CheckNotFreed(a.tiled.View.Data, "matrix")
}

// FrobeniusError returns ‖X − W·H‖ for X (m×n), W (m×k) and H (k×n).
func FrobeniusError(x, w, h *Matrix) (float64, error) {
	divergence, err := BetaError(x, w, h, 2)
	return math.Sqrt(2 * divergence), err
}

// BetaError returns the sum of the β-divergences between the entries of X (m×n)
// and those of W·H, for W (m×k) and H (k×n). W·H is never stored.
//
// Unless β is 2, the matrices must be nonnegative. An entry that is 0 in both X
// and W·H adds nothing, and the sum is +Inf if any divergence is. Nothing is
// rescaled, so the β-th powers of the entries must lie in the precision's range.
func BetaError(x, w, h *Matrix, beta float64) (float64, error) {
	if math.IsNaN(beta) || math.IsInf(beta, 0) {
		return 0, inputerror.Errorf("β is %v; it must be finite", beta)
	}
	d, p, m, n, k := &Device{handle: x.tiled.Device}, x.Precision(), x.tiled.Rows, x.tiled.Cols, w.tiled.Cols
	if err := errors.Join(cuda.CheckNotFreed(x.tiled.View.Data, "matrix"), w.checkOperand(m, k, p), h.checkOperand(k, n, p)); err != nil {
		return 0, err
	}
	transposedH, err := d.NewMatrix(n, k, p)
	if err != nil {
		return 0, err
	}
	defer transposedH.Free()
	if err := transposedH.tiled.Apply("copy", h.tiled.View.Transpose()); err != nil {
		return 0, err
	}
	return engine.NewConfig(d.handle).ComputeDivergence(x.tiled.View, w.tiled.View, transposedH.tiled.View, beta)
}
