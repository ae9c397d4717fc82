package core

import (
	"cmp"
	"io"
	"math"

	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/internal/sliceutil"
	"betanmf/internal/unsafeslice"
	"betanmf/matrix"
)

// Complex selects how complex entries become real.
type Complex string

// The conversions of a complex entry z. The zero Complex rejects complex input.
const (
	Magnitude Complex = "magnitude" // |z|
	Power     Complex = "power"     // |z|²

	KeepComplex Complex = "as they are" // for matio.ReadCompressed
)

// CheckComplexAllowed returns an error unless o says how to read complex entries.
func (o Options) CheckComplexAllowed() error {
	if o.Complex == "" {
		return inputerror.Errorf("the matrix holds complex numbers; give {Complex=magnitude} or {Complex=power}")
	}
	return nil
}

func (c Complex) toReal(z complex128) float64 {
	if c == Power {
		return real(z)*real(z) + imag(z)*imag(z)
	}
	return math.Hypot(real(z), imag(z))
}

// describe returns the suffix for the description of a complex matrix.
func (c Complex) describe() string {
	if c == KeepComplex {
		return ""
	}
	return "; complex entries taken by " + string(c)
}

// convertStream converts a stream of complex entries, whose parts have the type part, to native float64. An incomplete
// last entry becomes one extra byte, so that the length check fails.
func (c Complex) convertStream(r io.Reader, part Dtype) io.Reader {
	stored, parts := allocateAligned(2*part.Size*streamChunk), make([]float64, 2*streamChunk)
	return NewGeneratorReader(func() ([]byte, error) {
		n, err := ReadFull(r, stored)
		entries := n / part.Size / 2
		part.swapBytes(stored[:n])
		Decode(parts, stored[:2*entries*part.Size], part)
		for i := range entries {
			parts[i] = c.toReal(complex(parts[2*i], parts[2*i+1]))
		}
		return unsafeslice.As[byte](parts)[:8*entries+intmath.Bit(n > 2*entries*part.Size)], err
	})
}

// Interleave returns the vector of host complex128 that has the given real and imaginary parts.
func Interleave(re, im Vector) Vector {
	stored, part, both := allocateAligned(8*streamChunk), make([]float64, streamChunk), make([]float64, 2*streamChunk)
	r := NewGeneratorReader(func() ([]byte, error) {
		entries := streamChunk
		for which, v := range [2]Vector{re, im} {
			t := v.Dtype
			n, err := ReadFull(v.Reader, stored[:entries*t.Size])
			if err != nil {
				return nil, err
			}
			entries = n / t.Size
			t.swapBytes(stored[:n])
			Decode(part, stored[:entries*t.Size], t)
			for i, v := range part[:entries] {
				both[2*i+which] = v
			}
		}
		return unsafeslice.As[byte](both[:2*entries]), nil
	})
	return Vector{Name: re.Name, Reader: r, Dtype: HostDtype("c16"), Length: re.Length, Err: cmp.Or(re.Err, im.Err)}
}

// convertSparse converts the entries of a canonical sparse matrix to their magnitude or power.
func (c Complex) convertSparse(z matrix.Compressed[complex128], o Options) (*Result, error) {
	values := sliceutil.Map(z.Values, c.toReal)
	s := SparseArrays{Rows: z.Rows, Cols: z.Cols, ByColumn: z.ByColumn, Starts: z.Starts, Indices: z.Indices}
	s.Values.Reserve(len(values), o.Precision)
	s.Values.AppendValues(values)
	return s.Build(o)
}
