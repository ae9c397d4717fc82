//go:build cuda

package gpu

import (
	"cmp"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/cuda"
	"betanmf/gpu/internal/sparse"
	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/matrix"
	"betanmf/sell"
)

// Sparse is a matrix in CSR or CSC, real or complex, in a device's memory. Free releases it.
type Sparse[T matrix.Scalar] struct{ compressed sparse.Compressed }

// UploadSparse copies c to the device.
func UploadSparse[T matrix.Scalar](d *Device, c matrix.Compressed[T]) (*Sparse[T], error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	compressed, err := d.handle.DoValue(func() (sparse.Compressed, error) { return sparse.Upload(d.handle, c, 0) })
	if err != nil {
		return nil, err
	}
	return &Sparse[T]{compressed}, nil
}

// Dims returns the number of rows and columns.
func (s *Sparse[T]) Dims() (rows, cols int) { return s.compressed.Rows, s.compressed.Cols }

// Stored returns the number of stored entries.
func (s *Sparse[T]) Stored() int { return s.compressed.Stored }

// ByColumn reports whether the storage is CSC.
func (s *Sparse[T]) ByColumn() bool { return s.compressed.IsByColumn }

// Bytes returns the size of the three arrays.
func (s *Sparse[T]) Bytes() int {
	return 8*(len(s.compressed.Lengths)+1) + s.Stored()*(4+s.compressed.Scalar.Bytes)
}

// Free releases the device's memory. Any later operation on s is an error.
func (s *Sparse[T]) Free() { s.compressed.Device.DoCleanup(s.compressed.Free) }

// Download returns a copy of s in host memory.
func (s *Sparse[T]) Download() (c matrix.Compressed[T], err error) {
	if err := cmp.Or(cuda.CheckNotFreed(s.compressed.Starts, "matrix"), memory.Check(float64(s.Bytes()), "a copy of the GPU's matrix", "free some memory")); err != nil {
		return c, err
	}
	return s.compressed.Device.DoValue(s.compressed.Download[T])
}

// Resize changes the shape, and drops the entries outside the new shape. The matrix
// passes through host memory. After an error it is unchanged.
func (s *Sparse[T]) Resize(rows, cols int) error {
	c, err := s.Download()
	if err == nil {
		err = c.Resize(rows, cols)
	}
	if err != nil {
		return err
	}
	resized, err := UploadSparse(&Device{handle: s.compressed.Device}, c)
	if err == nil {
		s.Free()
		*s = *resized
	}
	return err
}

// SELL is a matrix in SELL-C-σ in a device's memory; see package sell. Its Layout
// gives the shape and the occupancy. Free releases it.
type SELL[T matrix.Scalar] struct {
	*sell.Layout
	storage *sparse.SELL
}

// SELL converts s on the device. C is at most 32 unless o sets it.
func (s *Sparse[T]) SELL(o sell.Options) (*SELL[T], error) {
	return newSELL[T](s.compressed.Device, s.compressed.Starts, func() (*sparse.SELL, error) { return s.compressed.ConvertForProducts(o) })
}

// Transpose returns the transpose of a, not conjugated, in a new layout.
func (a *SELL[T]) Transpose(o sell.Options) (*SELL[T], error) {
	return newSELL[T](a.storage.Device, a.storage.Header, func() (*sparse.SELL, error) { return a.storage.Transpose(sparse.GetProductOptions(o, a.Stored)) })
}

// newSELL returns the result of convert, unless the memory of its source has been freed.
func newSELL[T matrix.Scalar](d *cuda.Device, source cu.DevicePtr, convert func() (*sparse.SELL, error)) (*SELL[T], error) {
	if err := cuda.CheckNotFreed(source, "matrix"); err != nil {
		return nil, err
	}
	storage, err := d.DoValue(convert)
	if err != nil {
		return nil, err
	}
	return &SELL[T]{storage.Layout, storage}, nil
}

// Free releases the device's memory. Any later operation on a is an error.
func (a *SELL[T]) Free() { a.storage.Device.DoCleanup(a.storage.Free) }

// MulVec sets y to A·x. y must not be x.
func (a *SELL[T]) MulVec(y, x *Vector[T]) error { return a.MulBlock(y, x, 1) }

// MulVecDots is MulVec, and computes the inner products in the same pass. z must have
// the length of y, and must not be y. It may be x.
func (a *SELL[T]) MulVecDots(y, x, z *Vector[T]) (sell.Dots, error) {
	if z == nil {
		return sell.Dots{}, a.MulVec(y, x)
	}
	if z == y {
		return sell.Dots{}, inputerror.Errorf("z and y are the same vector; they must be distinct")
	}
	if err := z.checkOperand(y.length); err != nil {
		return sell.Dots{}, err
	}
	return a.multiply(y, x, z.data, 1)
}

// MulBlock sets Y to A·X for a block of width vectors. Both are row-major, so
// entry i of vector c is at i·width + c. y must not be x.
func (a *SELL[T]) MulBlock(y, x *Vector[T], width int) error {
	_, err := a.multiply(y, x, 0, width)
	return err
}

func (a *SELL[T]) multiply(y, x *Vector[T], z cu.DevicePtr, width int) (sell.Dots, error) {
	if err := cmp.Or(cuda.CheckNotFreed(a.storage.Header, "matrix"), cuda.CheckNotFreed(y.data, "vector"), cuda.CheckNotFreed(x.data, "vector"), a.CheckLengths(y.length, x.length, width)); err != nil {
		return sell.Dots{}, err
	}
	if y == x {
		return sell.Dots{}, inputerror.Errorf("y and x are the same vector; they must be distinct")
	}
	return a.storage.Device.DoValue(func() (sell.Dots, error) { return a.storage.Multiply(y.data, x.data, z, width) })
}
