package core

import (
	"cmp"
	"context"
	"io"
	"math"
	"unsafe"

	"betanmf/internal/inputerror"
	"betanmf/internal/unsafeslice"
)

// Vector is a one-dimensional binary array. Reader must end with its last entry.
type Vector struct {
	Name   string
	Reader io.Reader
	Dtype  Dtype
	Length int
	Err    error // the failure to open it, which the functions that read it return
}

func (v Vector) newSizeError(size int64) error {
	return inputerror.Errorf("%s should have %d entries of %s, and has %d bytes: the file is truncated or corrupt", v.Name, v.Length, v.Dtype, size)
}

// ReadIntegers reads a vector of indices or offsets.
func ReadIntegers[T int32 | int64](ctx context.Context, v Vector) ([]T, error) {
	if v.Err == nil && v.Dtype.IsComplex() {
		return nil, inputerror.Errorf("%s holds %s, and should hold whole numbers", v.Name, v.Dtype)
	}
	if err := cmp.Or(v.Err, CheckEntryMemory(v.Length, int(unsafe.Sizeof(T(0))))); err != nil {
		return nil, err
	}
	integers := make([]T, v.Length)
	if err := (Array{Rows: 1, Cols: v.Length, Dtype: v.Dtype}).forEachPart(ctx, v.Reader, Options{Threads: 1}, v.newSizeError, func(p *ArrayPart) error {
		err := decodeIntegers(integers[p.Start:], p.Data, v.Dtype, v.Name, p.Start)
		if err != nil { // a failed checksum at the end of the vector would be the cause
			_, readErr := copyWithContext(ctx, io.Discard, v.Reader, nil)
			err = cmp.Or(readErr, err)
		}
		return err
	}); err != nil {
		return nil, err
	}
	return integers, nil
}

// NewIntegerTask returns a function that reads v into *result.
func NewIntegerTask[T int32 | int64](ctx context.Context, v Vector, result *[]T) func() error {
	return func() (err error) {
		*result, err = ReadIntegers[T](ctx, v)
		return err
	}
}

// decodeIntegers is Decode for indices, and returns an error for a value that T cannot represent. name and start
// identify the entries in that error.
func decodeIntegers[T int32 | int64](into []T, stored []byte, t Dtype, name string, start int) error {
	switch t.Code {
	case "i4":
		convertValues(into, unsafeslice.As[int32](stored))
		return nil
	case "i8":
		var bits int64
		for i, v := range unsafeslice.As[int64](stored) {
			into[i], bits = T(v), bits|v
		}
		if bits>>31 == 0 {
			return nil
		}
	}
	var wide [256]float64
	for done := 0; len(stored) > 0; done += len(wide) {
		n := min(len(wide), len(stored)/t.Size)
		Decode(wide[:], stored[:n*t.Size], t)
		for i, whole := range wide[:n] {
			if into[done+i] = T(whole); float64(into[done+i]) != whole || math.Abs(whole) > 1<<53 {
				return inputerror.Errorf("%s[%d] is %.16g, which is not a valid index", name, start+done+i, whole)
			}
		}
		stored = stored[n*t.Size:]
	}
	return nil
}
