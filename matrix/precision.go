package matrix

// Precision is a floating-point type. The zero value is F32.
type Precision int

// The precisions.
const (
	F32 Precision = iota
	F64
)

// String returns "f32" or "f64".
func (p Precision) String() string {
	if p == F64 {
		return "f64"
	}
	return "f32"
}

// Bytes returns the size of one entry.
func (p Precision) Bytes() int {
	if p == F64 {
		return 8
	}
	return 4
}

// Epsilon returns the gap between 1 and the next number.
func (p Precision) Epsilon() float64 {
	if p == F64 {
		return 0x1p-52
	}
	return 0x1p-23
}
