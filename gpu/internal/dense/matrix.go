//go:build cuda

package dense

import (
	"fmt"
	"math"
	"unsafe"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/cuda"
	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/internal/memory"
	"betanmf/internal/scan"
	"betanmf/internal/unsafeslice"
	"betanmf/matrix"
)

// Matrix is a View with its device and its exact shape. Its methods call Device.Do themselves,
// except for those whose names begin with Enqueue.
type Matrix struct {
	Device     *cuda.Device
	Rows, Cols int // in entries
	View       View
}

// Allocate returns a matrix of zeros.
func Allocate(d *cuda.Device, rows, cols int, p matrix.Precision, packing Packing) (a Matrix, err error) {
	if min(rows, cols) < 1 || max(rows, cols) > math.MaxInt32 || float64(rows)*float64(cols) > 1<<48 {
		return a, inputerror.Errorf("the shape is %d×%d; a matrix on a GPU must have 1 to 2³¹−1 rows and columns, and at most 2⁴⁸ entries", rows, cols)
	}
	a = Matrix{d, rows, cols, NewView(0, CountTiles(rows), CountTiles(cols), p).WithPacking(packing)}
	a.View.Data, err = d.Allocate(a.View.Bytes(), fmt.Sprintf("a %d×%d matrix in %s", rows, cols, p))
	return a, err
}

// New allocates a matrix with the shape of x, and calls initialize on it. It frees the matrix
// if that fails. Call it outside Device.Do.
func New(d *cuda.Device, x matrix.Matrix, p matrix.Precision, packing Packing, initialize func(*Matrix) error) (Matrix, error) {
	rows, cols := x.Dims()
	a, err := d.DoValue(func() (Matrix, error) { return Allocate(d, rows, cols, p, packing) })
	if err == nil {
		if err = initialize(&a); err != nil {
			d.DoFree(&a.View.Data)
		}
	}
	return a, err
}

// Apply runs an operation of kernels/elementwise.cu on every entry of a.
func (a *Matrix) Apply(operation string, args ...any) error {
	return a.Device.Do(func() error { return a.enqueueElementwise(operation, "", 1, 0, a.Rows*a.Cols, args...) })
}

// enqueueElementwise enqueues a kernel on count entries of a, starting at row-major index first.
// suffix follows a's precision in the kernel's name.
func (a *Matrix) enqueueElementwise(operation, suffix string, entriesPerThread, first, count int, args ...any) error {
	if err := cuda.CheckNotFreed(a.View.Data, "matrix"); err != nil {
		return err
	}
	name := operation + "_" + a.View.Precision.String() + suffix
	return a.Device.EnqueueThreads("elementwise", name, intmath.CeilDiv(count, entriesPerThread), first, count, a.Cols, a.View, args)
}

// EnqueueUpload sets count entries of a, starting at row-major index first, to scale times
// the values at src, which have the given type.
func (a *Matrix) EnqueueUpload(first, count int, src cu.DevicePtr, srcType cuda.Scalar, scale float64) error {
	const entriesPerThread = 4 // UploadEntries in kernels/elementwise.cu
	return a.enqueueElementwise("upload", "_"+srcType.Name, entriesPerThread, first, count, src, scale)
}

// Upload sets a to scale times x, which must have a's shape. Counts are transferred over PCIe
// in the width in which a stores them.
func (a *Matrix) Upload(x *matrix.Dense, scale float64, threads int) error {
	scalar := cuda.GetRealScalar(x.Precision())
	fill := func(dst []byte, first, end int) { copy(dst, x.Raw()[first:end]) }
	switch a.View.Encoding {
	case Count8:
		scalar, fill = newCountConverter[uint8]("u8", x)
	case Count16:
		scalar, fill = newCountConverter[uint16]("u16", x)
	}
	return a.Device.Do(func() error {
		return a.Device.Send(a.Rows*a.Cols*scalar.Bytes, threads, fill, func(s cuda.StagingBuffer, offset, bytes int) error {
			return a.EnqueueUpload(offset/scalar.Bytes, bytes/scalar.Bytes, s.Pointer(), scalar, scale)
		})
	})
}

// newCountConverter returns the Scalar of C, and a fill function for Device.Send that converts x to C.
func newCountConverter[C uint8 | uint16](name string, x *matrix.Dense) (cuda.Scalar, func(dst []byte, first, end int)) {
	size := int(unsafe.Sizeof(C(0)))
	return cuda.Scalar{Name: name, Bytes: size}, func(dst []byte, first, end int) {
		if x.Precision() == matrix.F32 {
			scan.Narrow(unsafeslice.As[C](dst), matrix.Values[float32](x)[first/size:end/size])
		} else {
			scan.Narrow(unsafeslice.As[C](dst), matrix.Values[float64](x)[first/size:end/size])
		}
	}
}

// Download returns a copy of a in host memory, in precision p.
func (a *Matrix) Download(p matrix.Precision, threads int) (*matrix.Dense, error) {
	size := p.Bytes()
	if err := memory.Check(float64(a.Rows*a.Cols*size), "a copy of the GPU's matrix", "free some memory"); err != nil {
		return nil, err
	}
	x := matrix.Zeros(a.Rows, a.Cols, p)
	return x, a.Device.Do(func() error {
		return a.Device.Receive(x.Raw(), threads, func(s cuda.StagingBuffer, offset, bytes int) error {
			return a.enqueueElementwise("download", "_"+p.String(), 1, offset/size, bytes/size, s.Pointer())
		})
	})
}
