package spike

import (
	"slices"

	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/matrix"
)

// Band is an N×N matrix whose entry (i, j) is 0 unless |i − j| ≤ K. Values has 2K+1 entries for each row, with the
// diagonal in the middle. Entries that would lie outside the matrix are never read.
type Band struct {
	N, K   int
	Values []float64
}

// NewBand returns a band of zeros.
func NewBand(n, k int) (*Band, error) {
	if n < 1 || n > matrix.MaxDimension || k < 0 || k >= n {
		return nil, inputerror.Errorf("a band cannot have %d rows and a half-bandwidth of %d", n, k)
	}
	if err := memory.Check(8*float64(n)*float64(2*k+1), "the band", "use a smaller or narrower matrix"); err != nil {
		return nil, err
	}
	return &Band{n, k, make([]float64, n*(2*k+1))}, nil
}

// Assemble returns the narrowest band that has values[e] in row is[e] and column js[e]. Duplicates are summed.
func Assemble(n int, is, js []int32, values []float64) (*Band, error) {
	c, err := matrix.FromTriplets(n, n, is, js, values)
	if err != nil {
		return nil, err
	}
	a, err := NewBand(n, Bandwidth(c))
	if err != nil {
		return nil, err
	}
	for e, v := range values {
		first, row := a.Row(int(is[e]))
		row[int(js[e])-first] += v
	}
	return a, nil
}

// Bandwidth returns the largest |i − j| of a stored entry, in a square matrix that passes Check.
func Bandwidth[T matrix.Scalar](c matrix.Compressed[T]) (k int) {
	for i := range c.Rows {
		indices, _ := c.MajorVector(i)
		for _, j := range indices {
			k = max(k, i-int(j), int(j)-i)
		}
	}
	return k
}

// Row returns the stored entries of row i, without copying them, and the column of the first one.
func (a *Band) Row(i int) (first int, values []float64) {
	first, offset := max(i-a.K, 0), 2*a.K*i+a.K
	return first, a.Values[offset+first : offset+min(i+a.K+1, a.N)]
}

// multiply sets the rows [first, end) of y to those of A·x.
func (a *Band) multiply(y, x []float64, first, end int, dot func(a, x []float64) float64) {
	for i := first; i < end; i++ {
		switch inner := i >= a.K && i < a.N-a.K; {
		case inner && a.K == 1:
			r, v := a.Values[3*i:3*i+3], x[i-1:i+2]
			y[i] = r[0]*v[0] + r[2]*v[2] + r[1]*v[1]
		case inner && a.K == 2:
			r, v := a.Values[5*i:5*i+5], x[i-2:i+3]
			y[i] = r[0]*v[0] + r[1]*v[1] + (r[3]*v[3] + r[4]*v[4]) + r[2]*v[2]
		default:
			start, row := a.Row(i)
			y[i] = dot(row, x[start:])
		}
	}
}

// Compressed returns a copy of a in CSR, with the whole band stored.
func (a *Band) Compressed() matrix.Compressed[float64] {
	c := matrix.Compressed[float64]{Rows: a.N, Cols: a.N, Starts: make([]int64, 1, a.N+1),
		Indices: make([]int32, 0, len(a.Values)), Values: make([]float64, 0, len(a.Values))}
	for i := range a.N {
		first, row := a.Row(i)
		for j := range row {
			c.Indices = append(c.Indices, int32(first+j))
		}
		c.Values = append(c.Values, row...)
		c.Starts = append(c.Starts, int64(len(c.Values)))
	}
	return c
}

// validate rejects a band that is malformed, or is not block diagonal with the given number of equal blocks.
func (a *Band) validate(systems int) error {
	switch {
	case a == nil || a.N < 1 || a.N > matrix.MaxDimension || a.K < 0 || a.K >= a.N || len(a.Values) != a.N*(2*a.K+1):
		return inputerror.Errorf("a band needs N ≥ 1 rows, a half-bandwidth K < N, and N·(2K+1) values")
	case systems < 1 || a.N%systems != 0:
		return inputerror.Errorf("%d rows cannot be divided into %d systems of equal size", a.N, systems)
	}
	rows, nonzero := a.N/systems, func(v float64) bool { return v != 0 }
	for boundary := rows; boundary < a.N; boundary += rows {
		for i := max(boundary-a.K, boundary-rows); i < min(boundary+a.K, boundary+rows); i++ {
			first, row := a.Row(i)
			if i < boundary && slices.ContainsFunc(row[boundary-first:], nonzero) || i >= boundary && slices.ContainsFunc(row[:boundary-first], nonzero) {
				return inputerror.Errorf("row %d has an entry outside its system of %d rows", i+1, rows)
			}
		}
	}
	return nil
}
