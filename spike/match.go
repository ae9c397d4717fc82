package spike

import (
	"container/heap"
	"math"
	"slices"

	"betanmf/internal/inputerror"
	"betanmf/matrix"
)

func makeIdentityPermutation(n int) []int32 {
	order := make([]int32, n)
	for i := range order {
		order[i] = int32(i)
	}
	return order
}

// findStrongDiagonal returns an ordering that puts large entries on the diagonal, scaled to about 1 with no much
// larger entry elsewhere. It permutes only rows, and none if the diagonal is already large enough. A definite
// matrix stays symmetric.
func findStrongDiagonal(a matrix.Compressed[float64], definite bool) (Ordering, error) {
	const fraction = 0.25 // a diagonal entry is large enough at this fraction of its row's maximum
	n, strong := a.Rows, true
	o := Ordering{1, makeIdentityPermutation(n), makeIdentityPermutation(n), make([]float64, n), slices.Repeat([]float64{1}, n)}
	for i, d := range getDiagonal(a) {
		if definite {
			o.RowScales[i] = getUnitScale(math.Sqrt(d))
			o.ColScales[i] = o.RowScales[i]
			continue
		}
		_, values := a.MajorVector(i)
		if len(values) == 0 {
			return o, inputerror.Errorf("%w: row %d has only zeros", ErrSingular, i+1)
		}
		maximum := maxAbs(values)
		o.RowScales[i], strong = getUnitScale(maximum), strong && math.Abs(d) >= fraction*maximum
	}
	if strong {
		return o, nil
	}
	m := newMatching(a, o.RowScales)
	if j := slices.Index(m.v, math.Inf(1)); j >= 0 {
		return o, inputerror.Errorf("%w: column %d has only zeros", ErrSingular, j+1)
	}
	for i := range int32(n) {
		if m.colOf[i] < 0 && !m.augment(i) {
			return o, inputerror.Errorf("%w: it is structurally singular, since row %d cannot be matched to a column", ErrSingular, i+1)
		}
	}
	o.Rows = m.rowOf
	// Along a chain of rows the duals can grow without bound. In that case only the row scales are used.
	const maxDual = 200
	if max(maxAbs(m.u), maxAbs(m.v)) < maxDual {
		for i := range n {
			o.RowScales[i], o.ColScales[i] = math.Ldexp(o.RowScales[i], int(math.Round(m.u[i]))), math.Ldexp(1, int(math.Round(m.v[i])))
		}
	}
	return o, nil
}

// matching matches rows to columns so as to maximize the product of the magnitudes, by shortest augmenting paths
// (Duff and Koster 2001). An entry's cost is −log₂ of its scaled magnitude. The duals keep cost − u − v
// nonnegative, and 0 for a matched entry, so 2^u and 2^v are the scales.
type matching struct {
	costs        matrix.Compressed[float64]
	u, v         []float64
	rowOf, colOf []int32 // −1 for none

	// The state of one search:
	distances []float64 // of the columns
	from      []int32   // the row from which each was reached
	visited   []int32
	queue     candidateHeap
}

// newMatching initializes the duals, and greedily matches the entries whose reduced cost is 0.
func newMatching(a matrix.Compressed[float64], rowScales []float64) *matching {
	n, far := a.Rows, []float64{math.Inf(1)}
	m := &matching{costs: a, u: slices.Repeat(far, n), v: slices.Repeat(far, n), distances: slices.Repeat(far, n),
		rowOf: slices.Repeat([]int32{-1}, n), colOf: slices.Repeat([]int32{-1}, n), from: make([]int32, n)}
	m.costs.Values = make([]float64, len(a.Values))
	for i, scale := range rowScales {
		for e, shift := a.Starts[i], math.Log2(scale); e < a.Starts[i+1]; e++ {
			cost, j := -math.Log2(math.Abs(a.Values[e]))-shift, a.Indices[e]
			m.costs.Values[e], m.v[j] = cost, min(m.v[j], cost)
		}
	}
	for i := range n {
		indices, costs := m.costs.MajorVector(i)
		for e, j := range indices {
			m.u[i] = min(m.u[i], costs[e]-m.v[j])
		}
		for e, j := range indices {
			if costs[e]-m.v[j] == m.u[i] && m.rowOf[j] < 0 {
				m.rowOf[j], m.colOf[i] = int32(i), j
				break
			}
		}
	}
	return m
}

// augment matches a row to a column by Dijkstra's algorithm, and reports whether that was possible.
func (m *matching) augment(root int32) bool {
	end, shortest := int32(-1), math.Inf(1)
	m.visited, m.queue = m.visited[:0], m.queue[:0]
	for row, distance := root, 0.0; distance < shortest; {
		indices, costs := m.costs.MajorVector(int(row))
		for e, j := range indices {
			d := distance + max(costs[e]-m.v[j]-m.u[row], 0)
			if d >= shortest || d >= m.distances[j] {
				continue
			}
			if math.IsInf(m.distances[j], 1) {
				m.visited = append(m.visited, j)
			}
			if m.distances[j], m.from[j] = d, row; m.rowOf[j] < 0 {
				end, shortest = j, d
			} else {
				heap.Push(&m.queue, candidate{d, j})
			}
		}
		for distance = math.Inf(1); len(m.queue) > 0; {
			if c := heap.Pop(&m.queue).(candidate); c.distance == m.distances[c.col] {
				row, distance = m.rowOf[c.col], c.distance
				break
			}
		}
	}
	if end < 0 {
		return false
	}
	m.u[root] += shortest
	for _, j := range m.visited {
		if slack := shortest - m.distances[j]; slack > 0 {
			m.v[j] -= slack
			m.u[m.rowOf[j]] += slack
		}
		m.distances[j] = math.Inf(1)
	}
	for j := end; j >= 0; {
		row := m.from[j]
		m.rowOf[j] = row
		m.colOf[row], j = j, m.colOf[row]
	}
	return true
}

type candidate struct {
	distance float64
	col      int32
}

// candidateHeap implements heap.Interface, with the minimum distance first.
type candidateHeap []candidate

func (c candidateHeap) Len() int           { return len(c) }
func (c candidateHeap) Less(i, j int) bool { return c[i].distance < c[j].distance }
func (c candidateHeap) Swap(i, j int)      { c[i], c[j] = c[j], c[i] }
func (c *candidateHeap) Push(v any)        { *c = append(*c, v.(candidate)) }
func (c *candidateHeap) Pop() (v any) {
	v, *c = (*c)[len(*c)-1], (*c)[:len(*c)-1]
	return v
}
