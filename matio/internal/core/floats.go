package core

import "betanmf/matrix"

// floatList is a list of values. It holds float32 until a value is outside that range, and then float64.
type floatList struct {
	F32 []float32
	F64 []float64
}

func (f *floatList) Reserve(n int, p matrix.Precision) {
	if p == matrix.F64 {
		f.F64 = make([]float64, 0, n)
	} else {
		f.F32 = make([]float32, 0, n)
	}
}

// AppendValues appends values. Reserve must have allocated the capacity.
func (f *floatList) AppendValues(values []float64) {
	if f.F64 == nil && ExceedsFloat32Range(values) {
		f.F64 = make([]float64, len(f.F32), cap(f.F32))
		convertValues(f.F64, f.F32)
		f.F32 = nil
	}
	if f.F64 != nil {
		f.F64 = append(f.F64, values...)
		return
	}
	convertValues(f.F32[len(f.F32):cap(f.F32)], values)
	f.F32 = f.F32[:len(f.F32)+len(values)]
}

func (f *floatList) Len() int { return len(f.F32) + len(f.F64) }

// ClearEntry sets entry e to 0. parts is 2 for complex entries, and otherwise 1.
func (f *floatList) ClearEntry(e, parts int) {
	if f.F64 != nil {
		clear(f.F64[e*parts:][:parts])
	} else {
		f.F32[e] = 0
	}
}
