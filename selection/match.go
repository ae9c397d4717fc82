package selection

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/gonum"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/matrix"
)

// Match pairs each row of a with a distinct row of b, maximizing the sum of their cosines. a and b have the same number of columns.
// Row i of a is paired with row partners[i] of b. If b has too few rows, the unmatched rows of a get the partner -1 and the cosine
// NaN.
func Match(a, b mat.Matrix) (partners []int, cosines []float64) {
	table := Cosines(a, b)
	partners = SolveAssignment(table)
	for i, j := range partners {
		if cosines = append(cosines, math.NaN()); j >= 0 {
			cosines[i] = table[i][j]
		}
	}
	return partners, cosines
}

// Cosines returns the cosine between each row of a and each row of b. The cosine of a zero row is 0.
func Cosines(a, b mat.Matrix) [][]float64 {
	from, _ := normalizeRows(a)
	to, _ := normalizeRows(b)
	table := computeDotProducts(from, to)
	for _, row := range table {
		for j, v := range row {
			row[j] = max(-1, min(v, 1))
		}
	}
	return table
}

// vectors is a list of vectors of equal length.
type vectors = [][]float32

var blas gonum.Implementation

// normalizeRows returns the rows of a scaled to unit L2 norm, and their original norms.
func normalizeRows(a mat.Matrix) (units vectors, lengths []float64) {
	rows, cols := a.Dims()
	row := make([]float64, cols)
	for i := range rows {
		unit, length := make([]float32, cols), 0.0
		readRow(row, i, a)
		if maxValue := math.Abs(row[blas.Idamax(cols, row, 1)]); maxValue > 0 {
			floats.Scale(1/maxValue, row)
			size := math.Sqrt(floats.Dot(row, row))
			length = size * maxValue
			floats.Scale(1/size, row)
			for j, v := range row {
				// Entries at a fit's lower bound would produce subnormal products, which are slow.
				if math.Abs(v) > 1e-18 {
					unit[j] = float32(v)
				}
			}
		}
		units, lengths = append(units, unit), append(lengths, length)
	}
	return units, lengths
}

// readRow is mat.Row, but several times faster on a float32 matrix.Dense or its transpose.
func readRow(row []float64, i int, a mat.Matrix) []float64 {
	d, first, stride := a, i*len(row), 1
	if t, ok := a.(mat.Transpose); ok {
		d, first = t.Matrix, i
		_, stride = d.Dims()
	}
	dense, ok := d.(*matrix.Dense)
	if !ok || dense.Precision() != matrix.F32 {
		return mat.Row(row, i, a)
	}
	values := matrix.Values[float32](dense)
	for j := range row {
		row[j] = float64(values[first+j*stride])
	}
	return row
}

// computeDotProducts returns the dot product of each of a with each of b.
func computeDotProducts(a, b vectors) [][]float64 {
	table := make([][]float64, len(a))
	for i, u := range a {
		for _, v := range b {
			table[i] = append(table[i], float64(blas.Sdot(len(u), u, 1, v, 1)))
		}
	}
	return table
}

// SolveAssignment assigns a distinct column of gains to each row, maximizing the sum. An unassigned row gets -1. gains must not be
// empty.
func SolveAssignment(gains [][]float64) []int {
	if len(gains) <= len(gains[0]) {
		return solveWideAssignment(gains)
	}
	transposed, partners := make([][]float64, len(gains[0])), slices.Repeat([]int{-1}, len(gains))
	for _, row := range gains {
		for j, gain := range row {
			transposed[j] = append(transposed[j], gain)
		}
	}
	for j, i := range solveWideAssignment(transposed) {
		partners[i] = j
	}
	return partners
}

// solveWideAssignment is SolveAssignment for a table with no more rows than columns. It uses the Hungarian method: each row is added
// along a shortest path of reduced costs.
func solveWideAssignment(gains [][]float64) []int {
	rows, cols := len(gains), len(gains[0])
	// The extra last column is the source of each path.
	owner, price, profit := slices.Repeat([]int{-1}, cols+1), make([]float64, cols+1), make([]float64, rows)
	for row := range rows {
		owner[cols] = row
		slack, from, reached := slices.Repeat([]float64{math.Inf(1)}, cols), make([]int, cols), make([]bool, cols+1)
		column := cols
		for owner[column] >= 0 {
			reached[column] = true
			i, next := owner[column], -1
			for j := range cols {
				if reached[j] {
					continue
				}
				if cost := profit[i] + price[j] - gains[i][j]; cost < slack[j] {
					slack[j], from[j] = cost, column
				}
				if next < 0 || slack[j] < slack[next] {
					next = j
				}
			}
			step := slack[next]
			for j, in := range reached {
				if in {
					profit[owner[j]], price[j] = profit[owner[j]]-step, price[j]+step
				} else {
					slack[j] -= step
				}
			}
			column = next
		}
		for ; column != cols; column = from[column] {
			owner[column] = owner[from[column]]
		}
	}
	partners := make([]int, rows)
	for j, i := range owner[:cols] {
		if i >= 0 {
			partners[i] = j
		}
	}
	return partners
}
