//go:build cuda

package gpu

import (
	"gorgonia.org/cu"

	"betanmf/gpu/internal/cuda"
	"betanmf/internal/inputerror"
	"betanmf/matrix"
)

// Vector is a vector, or a row-major block of vectors, in a device's memory. Free releases it.
type Vector[T matrix.Scalar] struct {
	device *cuda.Device
	data   cu.DevicePtr
	length int
}

// NewVector returns a vector of zeros.
func NewVector[T matrix.Scalar](d *Device, length int) (*Vector[T], error) {
	if length < 0 || length > 1<<48 {
		return nil, inputerror.Errorf("length is %d; a vector on a GPU must have 0 to 2⁴⁸ entries", length)
	}
	data, err := d.handle.DoValue(func() (cu.DevicePtr, error) { return d.handle.Allocate(length*cuda.GetScalar[T]().Bytes, "a vector") })
	if err != nil {
		return nil, err
	}
	return &Vector[T]{d.handle, data, length}, nil
}

// Len returns the number of entries.
func (v *Vector[T]) Len() int { return v.length }

// Upload copies values, which must have v's length, to v.
func (v *Vector[T]) Upload(values []T) error {
	return v.runTransfer(values, func() error { return v.device.CopyToDevice(v.data, values, 0) })
}

// Download copies v to values, which must have v's length.
func (v *Vector[T]) Download(values []T) error {
	return v.runTransfer(values, func() error { return v.device.CopyToHost(values, v.data, 0) })
}

func (v *Vector[T]) runTransfer(values []T, transfer func() error) error {
	if err := v.checkOperand(len(values)); err != nil {
		return err
	}
	return v.device.Do(transfer)
}

// checkOperand returns an error unless v has the given length, and has not been freed.
func (v *Vector[T]) checkOperand(length int) error {
	if v.length != length {
		return inputerror.Errorf("the vector has %d entries; expected %d", v.length, length)
	}
	return cuda.CheckNotFreed(v.data, "vector")
}

// Free releases the device's memory. Any later operation on v is an error.
func (v *Vector[T]) Free() { v.device.DoFree(&v.data) }
