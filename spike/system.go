package spike

import (
	"math"
	"slices"

	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/internal/kernel"
	"betanmf/matrix"
)

// orderedMatrix is M: the matrix A, permuted and scaled.
type orderedMatrix struct {
	System
	Ordering
}

// countEntries returns the number of stored entries of A.
func (s System) countEntries() int {
	if s.Band != nil {
		return len(s.Band.Values)
	}
	return len(s.Sparse.Values)
}

// forEachInRow visits the stored entries of M's row i.
func (m *orderedMatrix) forEachInRow(i int, visit func(j int, v float64)) {
	if m.Band != nil {
		first, row := m.Band.Row(i)
		for j, v := range row {
			visit(first+j, v*m.Scale)
		}
		return
	}
	indices, values := m.Sparse.MajorVector(int(m.Rows[i]))
	scale := m.RowScales[m.Rows[i]]
	for e, j := range indices {
		visit(int(m.ColPositions[j]), values[e]*scale*m.ColScales[j])
	}
}

// fillBlock copies a block of M to a, which must be zeroed.
func fillBlock[F matrix.Float](set *kernel.Set[F], a []F, b Block, m *orderedMatrix) {
	row, col, n, k, step, direction := int(b.Row), int(b.Col), int(b.N), int(b.K), int(b.Step), int(b.Direction)
	if m.Band == nil || direction < 0 || row != col {
		for i := range n {
			m.forEachInRow(row+direction*i, func(j int, v float64) {
				if j = (j - col) * direction; j >= max(i-k, 0) && j < min(i+k+1, n) {
					a[i*step+j] = F(v)
				}
			})
		}
		return
	}
	load := func(to []F, from []float64) {
		set.Load64(to, intmath.RoundUp(len(from), set.Lanes), from, 0, 1, len(from), m.Scale, kernel.Address(from))
	}
	wide, maxDistance := 2*m.Band.K, min(k, m.Band.K)
	values := m.Band.Values[row*(wide+1)+m.Band.K:]
	if step == wide && k == m.Band.K { // the layouts are the same
		load(a, values[:(n-1)*(step+1)+1])
		return
	}
	for i := range n { // a row's zero padding lands only on entries that have not been written yet
		first, end := max(i-maxDistance, 0), min(i+maxDistance+1, n)
		load(a[i*step+first:], values[i*wide+first:i*wide+end])
	}
}

// gather permutes and scales A's right-hand side x, and stores M's rows from first on in w.
func (o *Ordering) gather(w []float64, first int, x []float64) {
	if o.Rows == nil {
		for i, v := range x[first:][:len(w)] {
			w[i] = v * o.Scale
		}
		return
	}
	for i, row := range o.Rows[first:][:len(w)] {
		w[i] = x[row] * o.RowScales[row]
	}
}

// scatter sets A's unknowns y[first:end] from M's unknowns in w.
func (o *Ordering) scatter(y, w []float64, first, end int) {
	for j := first; j < end; j++ {
		y[j] = w[o.ColPositions[j]] * o.ColScales[j]
	}
}

// getUnitScale returns the power of two that scales a magnitude into [½, 1), clamped to the normal range.
func getUnitScale(v float64) float64 {
	_, exponent := math.Frexp(v)
	return math.Ldexp(1, max(-1022, min(-exponent, 1022)))
}

func maxAbs(values []float64) (maximum float64) {
	for _, v := range values {
		maximum = max(maximum, math.Abs(v))
	}
	return maximum
}

// sampleRows inspects a sample of a band's rows. It returns their maximum magnitude, and whether they are
// symmetric with a positive diagonal.
func (a *Band) sampleRows() (maximum float64, definite bool) {
	const samples = 64
	definite = true
	for i := 0; i < a.N; i += a.N/samples + 1 {
		first, row := a.Row(i)
		maximum, definite = max(maximum, maxAbs(row)), definite && row[i-first] > 0
		for j := 0; j < len(row) && definite; j++ {
			start, mirror := a.Row(first + j)
			definite = mirror[i-start] == row[j]
		}
	}
	return maximum, definite
}

// toCanonicalCSR returns a in CSR with sorted rows and no duplicates or zeros. It copies a if necessary.
func toCanonicalCSR[T Scalar](a matrix.Compressed[T], threads int) (matrix.Compressed[T], error) {
	if err := a.Check(); err != nil {
		return a, err
	}
	if a.Rows != a.Cols || a.Rows == 0 {
		return a, inputerror.Errorf("the matrix is %d×%d; a linear system needs a square one, with at least one row", a.Rows, a.Cols)
	}
	isCanonical := !a.ByColumn
	for i := range a.Rows {
		indices, values := a.MajorVector(i)
		for e, v := range values {
			if v-v != 0 {
				if a.ByColumn {
					return a, newNonFiniteError(int(indices[e]), i, v)
				}
				return a, newNonFiniteError(i, int(indices[e]), v)
			}
			isCanonical = isCanonical && v != 0 && (e == 0 || indices[e-1] < indices[e])
		}
	}
	if isCanonical {
		return a, nil
	}
	if a.ByColumn {
		a = transposeCSR(a.T())
	} else {
		a.Starts, a.Indices, a.Values = slices.Clone(a.Starts), slices.Clone(a.Indices), slices.Clone(a.Values)
	}
	a.Canonicalize(threads)
	return a, nil
}

func newNonFiniteError(i, j int, v any) error {
	return inputerror.Errorf("the matrix has %v in row %d, column %d; every entry must be a finite number", v, i+1, j+1)
}

// transposeCSR returns the transpose of a square matrix in CSR, in CSR.
func transposeCSR[T Scalar](a matrix.Compressed[T]) matrix.Compressed[T] {
	t := matrix.Compressed[T]{Rows: a.Rows, Cols: a.Rows, Starts: make([]int64, a.Rows+2), Indices: make([]int32, len(a.Indices)), Values: make([]T, len(a.Values))}
	for _, j := range a.Indices {
		t.Starts[int(j)+2]++
	}
	for j := range a.Rows {
		t.Starts[j+2] += t.Starts[j+1]
	}
	for i := range a.Rows {
		indices, values := a.MajorVector(i)
		for e, j := range indices {
			next := &t.Starts[j+1]
			t.Indices[*next], t.Values[*next] = int32(i), values[e]
			*next++
		}
	}
	t.Starts = t.Starts[:a.Rows+1]
	return t
}

// getEntry returns an entry of a matrix with sorted rows.
func getEntry[T Scalar](a matrix.Compressed[T], i int, j int32) T {
	indices, values := a.MajorVector(i)
	if e, found := slices.BinarySearch(indices, j); found {
		return values[e]
	}
	return 0
}

func getDiagonal(a matrix.Compressed[float64]) []float64 {
	diagonal := make([]float64, a.Rows)
	for i := range diagonal {
		diagonal[i] = getEntry(a, i, int32(i))
	}
	return diagonal
}

// mayBeDefinite reports whether a is symmetric, with positive principal minors of orders 1 and 2.
func mayBeDefinite(a matrix.Compressed[float64]) bool {
	roots := getDiagonal(a)
	for i, d := range roots {
		if roots[i] = math.Sqrt(d); d <= 0 {
			return false
		}
	}
	// When the rows are scanned in order, the transposed entries of each row are also visited in order.
	next := slices.Clone(a.Starts)
	for i := range a.Rows {
		indices, values := a.MajorVector(i)
		for e, j := range indices {
			offset := next[j]
			if offset == a.Starts[j+1] || int(a.Indices[offset]) != i || a.Values[offset] != values[e] || int(j) != i && math.Abs(values[e]) >= roots[i]*roots[j] {
				return false
			}
			next[j]++
		}
	}
	return true
}
