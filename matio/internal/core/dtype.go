package core

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/x448/float16"

	"betanmf/internal/inputerror"
	"betanmf/internal/scan"
	"betanmf/internal/unsafeslice"
	"betanmf/matrix"
)

// Dtype is the type of a binary entry.
type Dtype struct {
	Name      string // NumPy's name, such as "float32"
	Code      string // NumPy's code without the byte order, such as "f4"
	Size      int
	BigEndian bool
}

var Dtypes = []Dtype{
	{Name: "float32", Code: "f4", Size: 4}, {Name: "float64", Code: "f8", Size: 8}, {Name: "float16", Code: "f2", Size: 2},
	{Name: "uint8", Code: "u1", Size: 1}, {Name: "uint16", Code: "u2", Size: 2},
	{Name: "uint32", Code: "u4", Size: 4}, {Name: "uint64", Code: "u8", Size: 8},
	{Name: "int8", Code: "i1", Size: 1}, {Name: "int16", Code: "i2", Size: 2},
	{Name: "int32", Code: "i4", Size: 4}, {Name: "int64", Code: "i8", Size: 8},
	{Name: "bool", Code: "b1", Size: 1},
	{Name: "complex64", Code: "c8", Size: 8}, {Name: "complex128", Code: "c16", Size: 16},
}

var dtypeAliases = map[string]string{"f32": "f4", "f64": "f8", "single": "f4", "double": "f8"}

var hostIsBigEndian = binary.NativeEndian.Uint16([]byte{0, 1}) == 1

// ParseDtype parses NumPy's name or code for a type, with an optional byte-order prefix.
func ParseDtype(text string) (Dtype, error) {
	name := strings.ToLower(strings.TrimLeft(text, "<>|="))
	i := slices.IndexFunc(Dtypes, func(t Dtype) bool { return name == t.Name || name == t.Code || dtypeAliases[name] == t.Code })
	if i < 0 {
		return Dtype{}, inputerror.Errorf("unknown type %.20q; {Raw.Dtype} takes float16, float32, float64, int8 to int64, uint8 to uint64, bool, complex64 or complex128, after > if it is big-endian", text)
	}
	t := Dtypes[i]
	t.BigEndian = text[0] == '>' && t.Size > 1
	return t, nil
}

// FindDtype returns the type that has the given code.
func FindDtype(code string, bigEndian bool) Dtype {
	t := Dtypes[slices.IndexFunc(Dtypes, func(t Dtype) bool { return t.Code == code })]
	t.BigEndian = bigEndian && t.Size > 1
	return t
}

func HostDtype(code string) Dtype { return FindDtype(code, hostIsBigEndian) }

func FloatDtype(p matrix.Precision) Dtype { return HostDtype("f" + strconv.Itoa(p.Bytes())) }

func (t Dtype) IsComplex() bool { return t.Code[0] == 'c' }

// partDtype returns the type of a complex type's two parts.
func (t Dtype) partDtype() Dtype { return FindDtype("f"+strconv.Itoa(t.Size/2), t.BigEndian) }

func (t Dtype) String() string {
	if t.BigEndian {
		return "big-endian " + t.Name
	}
	return t.Name
}

// swapBytes converts entries in place between t's byte order and the native one.
func (t Dtype) swapBytes(stored []byte) {
	if t.BigEndian == hostIsBigEndian {
		return
	}
	for entry := range slices.Chunk(stored, t.Size) {
		slices.Reverse(entry)
	}
}

// exceedsFloat32Range reports whether an entry of stored is outside float32's normal range. stored is in native byte
// order.
func (t Dtype) exceedsFloat32Range(stored []byte) bool {
	return t.Code == "f8" && ExceedsFloat32Range(unsafeslice.As[float64](stored))
}

func ExceedsFloat32Range(values []float64) bool {
	if t := scan.Of(values); t.MinNonzero >= 0x1p-126 && t.Max <= math.MaxFloat32 && !math.IsNaN(t.Sum) {
		return false
	}
	return slices.ContainsFunc(values, func(v float64) bool { return !matrix.InRange32(v) })
}

// Decode converts the entries of stored to dst. stored must be aligned and in native byte order.
func Decode[T matrix.Float](dst []T, stored []byte, t Dtype) {
	switch t.Code {
	case "f2":
		for i, bits := range unsafeslice.As[uint16](stored) {
			dst[i] = T(float16.Frombits(bits).Float32())
		}
	case "f4":
		convertValues(dst, unsafeslice.As[float32](stored))
	case "f8":
		convertValues(dst, unsafeslice.As[float64](stored))
	case "b1", "u1":
		convertValues(dst, stored)
	case "u2":
		convertValues(dst, unsafeslice.As[uint16](stored))
	case "u4":
		convertValues(dst, unsafeslice.As[uint32](stored))
	case "u8":
		convertValues(dst, unsafeslice.As[uint64](stored))
	case "i1":
		convertValues(dst, unsafeslice.As[int8](stored))
	case "i2":
		convertValues(dst, unsafeslice.As[int16](stored))
	case "i4":
		convertValues(dst, unsafeslice.As[int32](stored))
	case "i8":
		convertValues(dst, unsafeslice.As[int64](stored))
	}
}

type Number interface {
	matrix.Float | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

func convertValues[T, S Number](dst []T, src []S) {
	if same, ok := any(src).([]T); ok {
		copy(dst, same)
		return
	}
	dst = dst[:len(src)]
	for i, v := range src {
		dst[i] = T(v)
	}
}
