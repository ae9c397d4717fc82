package spike

import (
	"math"
	"math/cmplx"

	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/matrix"
)

// toRealForm returns the real matrix of twice the size in which an entry p + qi is the block [p −q; q p]. A
// complex vector, reinterpreted as float64, is a vector of that matrix.
func toRealForm(a matrix.Compressed[complex128]) (matrix.Compressed[float64], error) {
	n, maxEntries := 2*a.Rows, 4*len(a.Values)
	if n > matrix.MaxDimension {
		return matrix.Compressed[float64]{}, inputerror.Errorf("a complex matrix can have %d rows, and this one has %d", matrix.MaxDimension/2, a.Rows)
	}
	if err := memory.Check(12*float64(maxEntries), "the complex matrix's real form", "free some memory"); err != nil {
		return matrix.Compressed[float64]{}, err
	}
	c := matrix.Compressed[float64]{Rows: n, Cols: n, Starts: make([]int64, 1, n+1), Indices: make([]int32, 0, maxEntries), Values: make([]float64, 0, maxEntries)}
	for i := range n {
		indices, values := a.MajorVector(i / 2)
		for e, z := range values {
			pair := [2][2]float64{{real(z), -imag(z)}, {imag(z), real(z)}}[i%2]
			for part, v := range pair {
				if v != 0 {
					c.Indices, c.Values = append(c.Indices, 2*indices[e]+int32(part)), append(c.Values, v)
				}
			}
		}
		c.Starts = append(c.Starts, int64(len(c.Values)))
	}
	return c, nil
}

func computeModuli(a matrix.Compressed[complex128]) matrix.Compressed[float64] {
	c := matrix.Compressed[float64]{Rows: a.Rows, Cols: a.Cols, Starts: a.Starts, Indices: a.Indices, Values: make([]float64, len(a.Values))}
	for e, z := range a.Values {
		c.Values[e] = cmplx.Abs(z)
	}
	return c
}

// expandToRealForm converts an ordering of a's moduli to an ordering of its real form. It orders each pair of rows
// so that the larger of the real and imaginary parts is on the diagonal.
func (o Ordering) expandToRealForm(a matrix.Compressed[complex128]) Ordering {
	n := 2 * a.Rows
	d := Ordering{1, make([]int32, n), make([]int32, n), make([]float64, n), make([]float64, n)}
	for j, position := range o.ColPositions {
		row, swap := o.Rows[position], int32(0)
		if z := getEntry(a, int(row), int32(j)); math.Abs(imag(z)) > math.Abs(real(z)) {
			swap = 1
		}
		for part := range int32(2) {
			d.Rows[2*position+part], d.ColPositions[2*j+int(part)] = 2*row+(part^swap), 2*position+part
			d.RowScales[2*row+part], d.ColScales[2*j+int(part)] = o.RowScales[row], o.ColScales[j]
		}
	}
	return d
}
