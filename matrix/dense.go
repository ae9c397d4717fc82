package matrix

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/inputerror"
	"betanmf/internal/unsafeslice"
)

// Dense is a row-major matrix of float32 or float64.
type Dense struct {
	// RowLabels and ColLabels are nil, or have one label for each row or column.
	RowLabels, ColLabels []string

	rows, cols int
	f32        []float32 // the entries are in f32 or f64, never both
	f64        []float64
}

// New wraps the row-major entries in data without copying them.
func New[T Float](rows, cols int, data []T) (*Dense, error) {
	if rows < 0 || cols < 0 || float64(rows)*float64(cols) != float64(len(data)) {
		return nil, inputerror.Errorf("%d values do not make a %d×%d matrix", len(data), rows, cols)
	}
	return wrap(rows, cols, data), nil
}

// Zeros returns a rows×cols matrix of zeros.
func Zeros(rows, cols int, p Precision) *Dense {
	if p == F64 {
		return wrap(rows, cols, make([]float64, rows*cols))
	}
	return wrap(rows, cols, make([]float32, rows*cols))
}

func wrap[T Float](rows, cols int, data []T) *Dense {
	d := &Dense{rows: rows, cols: cols}
	d.f32, _ = any(data).([]float32)
	d.f64, _ = any(data).([]float64)
	return d
}

// FromGonum returns a as a Dense. It shares the storage of a *Dense or of a
// contiguous *mat.Dense, and copies any other matrix.
func FromGonum(a mat.Matrix) *Dense {
	switch a := a.(type) {
	case *Dense:
		return a
	case *Sparse:
		return a.Dense(0)
	}
	rows, cols := a.Dims()
	if rows == 0 || cols == 0 {
		return Zeros(rows, cols, F64)
	}
	d, ok := a.(*mat.Dense)
	if !ok || d.RawMatrix().Stride != cols {
		d = mat.DenseCopyOf(a)
	}
	return wrap(rows, cols, d.RawMatrix().Data[:rows*cols])
}

// Values returns the row-major entries of d without copying them, or nil if their type is not T.
func Values[T Float](d *Dense) []T {
	if v, ok := any(d.f32).([]T); ok {
		return v
	}
	return any(d.f64).([]T)
}

// Raw returns the memory of the entries, in native byte order.
func (d *Dense) Raw() []byte {
	if d.f64 != nil {
		return unsafeslice.As[byte](d.f64)
	}
	return unsafeslice.As[byte](d.f32)
}

// Dims returns the number of rows and columns.
func (d *Dense) Dims() (rows, cols int) { return d.rows, d.cols }

// Precision returns the type of the storage.
func (d *Dense) Precision() Precision {
	if d.f64 != nil {
		return F64
	}
	return F32
}

// At returns the entry in row i and column j.
func (d *Dense) At(i, j int) float64 {
	if d.f64 != nil {
		return d.f64[d.index(i, j)]
	}
	return float64(d.f32[d.index(i, j)])
}

// Set stores v, rounded to the precision of d, in row i and column j.
func (d *Dense) Set(i, j int, v float64) {
	if d.f64 != nil {
		d.f64[d.index(i, j)] = v
	} else {
		d.f32[d.index(i, j)] = float32(v)
	}
}

func (d *Dense) index(i, j int) int {
	if uint(i) >= uint(d.rows) || uint(j) >= uint(d.cols) {
		panic(mat.ErrIndexOutOfRange)
	}
	return i*d.cols + j
}

// T returns a transposed view.
func (d *Dense) T() mat.Matrix { return mat.Transpose{Matrix: d} }

// Gonum returns d as a *mat.Dense, which shares the storage of an F64 matrix.
func (d *Dense) Gonum() *mat.Dense {
	if d.rows == 0 || d.cols == 0 {
		return &mat.Dense{}
	}
	if d.f64 == nil {
		d = d.Copy(F64)
	}
	return mat.NewDense(d.rows, d.cols, d.f64)
}

// Copy returns a copy of the entries in precision p, with the same labels.
func (d *Dense) Copy(p Precision) *Dense {
	c := Zeros(d.rows, d.cols, p)
	c.RowLabels, c.ColLabels = d.RowLabels, d.ColLabels
	c.copyFrom(d)
	return c
}

func (d *Dense) copyFrom(src *Dense) {
	if d.f64 != nil {
		convert(d.f64, src)
	} else {
		convert(d.f32, src)
	}
}

// Rows returns the rows [first, end) on the same storage, without labels.
func (d *Dense) Rows(first, end int) *Dense {
	if d.f64 != nil {
		return wrap(end-first, d.cols, d.f64[first*d.cols:end*d.cols])
	}
	return wrap(end-first, d.cols, d.f32[first*d.cols:end*d.cols])
}

func convert[T Float](dst []T, src *Dense) {
	for i, v := range src.f32 {
		dst[i] = T(v)
	}
	for i, v := range src.f64 {
		dst[i] = T(v)
	}
}

// Finite reports whether v is neither infinite nor NaN.
func Finite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

// InRange32 reports whether float32 holds v to its full 24 bits: whether v is
// zero, not finite, or within float32's normal range.
func InRange32(v float64) bool {
	v = math.Abs(v)
	return v >= 0x1p-126 && v <= math.MaxFloat32 || v == 0 || !Finite(v)
}

// Labels returns RowLabels and ColLabels.
func (d *Dense) Labels() (rows, cols []string) { return d.RowLabels, d.ColLabels }

// Bytes returns the size of the entries.
func (d *Dense) Bytes() int { return d.rows * d.cols * d.Precision().Bytes() }

// FormatIndex names an entry for a message.
func (d *Dense) FormatIndex(position Index) string {
	return formatIndex(position, d.RowLabels, d.ColLabels)
}
