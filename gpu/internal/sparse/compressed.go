//go:build cuda

// Package sparse stores sparse matrices on a GPU, in CSR, CSC or SELL-C-σ, and converts,
// transposes and multiplies them there.
package sparse

import (
	"cmp"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/cuda"
	"betanmf/gpu/internal/dense"
	"betanmf/internal/unsafeslice"
	"betanmf/matrix"
)

// Compressed is a matrix.Compressed of any element type on the device.
type Compressed struct {
	Device                  *cuda.Device
	Rows, Cols, Stored      int
	IsByColumn              bool
	Scalar                  cuda.Scalar
	Lengths                 []int32 // of the rows in CSR, or the columns in CSC
	Starts, Indices, Values cu.DevicePtr
}

// Upload copies c to the device.
func Upload[T matrix.Scalar](d *cuda.Device, c matrix.Compressed[T], threads int) (s Compressed, err error) {
	s = Compressed{Device: d, Rows: c.Rows, Cols: c.Cols, Stored: len(c.Values), IsByColumn: c.ByColumn, Scalar: cuda.GetScalar[T](), Lengths: c.Lengths()}
	for i, host := range getHostArrays(c) {
		if *s.getPointers()[i], err = d.AllocateCopy(host, "the sparse matrix", threads); err != nil {
			s.Free()
			break
		}
	}
	return s, err
}

// UploadReal is Upload for x in its own precision.
func UploadReal(d *cuda.Device, x *matrix.Sparse, threads int) (Compressed, error) {
	if x.Precision() == matrix.F64 {
		return Upload(d, matrix.Arrays[float64](x), threads)
	}
	return Upload(d, matrix.Arrays[float32](x), threads)
}

// Download returns a copy of s, whose elements must have type T.
func (s *Compressed) Download[T matrix.Scalar]() (c matrix.Compressed[T], err error) {
	c = matrix.Compressed[T]{Rows: s.Rows, Cols: s.Cols, ByColumn: s.IsByColumn,
		Starts: make([]int64, len(s.Lengths)+1), Indices: make([]int32, s.Stored), Values: make([]T, s.Stored)}
	for i, host := range getHostArrays(c) {
		err = cmp.Or(err, s.Device.CopyToHost(host, *s.getPointers()[i], 0))
	}
	return c, err
}

// GetRealArrays returns the bytes of x's starts, indices and values.
func GetRealArrays(x *matrix.Sparse) [][]byte {
	if x.Precision() == matrix.F64 {
		return getHostArrays(matrix.Arrays[float64](x))
	}
	return getHostArrays(matrix.Arrays[float32](x))
}

func getHostArrays[T matrix.Scalar](c matrix.Compressed[T]) [][]byte {
	return [][]byte{unsafeslice.As[byte](c.Starts), unsafeslice.As[byte](c.Indices), unsafeslice.As[byte](c.Values)}
}

func (s *Compressed) getPointers() []*cu.DevicePtr {
	return []*cu.DevicePtr{&s.Starts, &s.Indices, &s.Values}
}

// Free frees the three arrays.
func (s *Compressed) Free() { s.Device.Free(s.getPointers()...) }

// Densify writes scale times the stored entries of s to dst, and leaves its other entries unchanged.
func (s *Compressed) Densify(dst dense.View, scale float64) error {
	if s.IsByColumn {
		dst = dst.Transpose()
	}
	name, count := "densify_"+dst.Precision.String()+"_"+s.Scalar.Name, len(s.Lengths)
	return cmp.Or(s.Device.EnqueueThreads("sell_convert", name, 32*count, dst, count, s.Starts, s.Indices, s.Values, scale), s.Device.Stream.Synchronize())
}
