package spike

import (
	"cmp"
	"math"
	"slices"

	"betanmf/internal/parallel"
)

// forEachEdge visits the off-diagonal entries of a sparse M that are at most maxDistance from the diagonal, in the
// rows and columns [first, end). The indices are relative to first.
func (m *orderedMatrix) forEachEdge(first, end, maxDistance int, visit func(i, j int32)) {
	for i := first; i < end; i++ {
		indices, _ := m.Sparse.MajorVector(int(m.Rows[i]))
		low, high := int32(max(first, i-maxDistance)), int32(min(end-1, i+maxDistance))
		for _, col := range indices {
			if j := m.ColPositions[col]; j >= low && j <= high && int(j) != i {
				visit(int32(i-first), j-int32(first))
			}
		}
	}
}

// measureBandwidth returns the half-bandwidth and the number of the entries that forEachEdge visits.
func (m *orderedMatrix) measureBandwidth(first, end, maxDistance int) (k, edgeCount int) {
	if m.Band != nil {
		return min(maxDistance, end-first-1), 0
	}
	m.forEachEdge(first, end, maxDistance, func(i, j int32) { k, edgeCount = max(k, int(i-j), int(j-i)), edgeCount+1 })
	return k, edgeCount
}

// reorderPartitions reorders each partition of a sparse M by reverse Cuthill–McKee, where that narrows it, and
// returns their half-bandwidths. Partition p has the rows [boundaries[p], boundaries[p+1]).
func (m *orderedMatrix) reorderPartitions(boundaries []int, maxDistance, threads int) []int {
	widths, moves := make([]int, len(boundaries)-1), makeIdentityPermutation(m.N)
	parallel.For(threads, len(widths), func(p int) {
		first, end := boundaries[p], boundaries[p+1]
		k, edgeCount := m.measureBandwidth(first, end, maxDistance)
		if widths[p] = k; 2*edgeCount >= 3*k*(end-first) { // the band is three quarters full
			return
		}
		forEachEdge := func(visit func(i, j int32)) { m.forEachEdge(first, end, maxDistance, visit) }
		positions, narrowed := newGraph(end-first, forEachEdge).reverseCuthillMcKee(), 0
		forEachEdge(func(i, j int32) {
			narrowed = max(narrowed, int(positions[i]-positions[j]), int(positions[j]-positions[i]))
		})
		if narrowed < k {
			widths[p] = narrowed
			for i, position := range positions {
				moves[first+i] = int32(first) + position
			}
		}
	})
	rows, positions := make([]int32, m.N), make([]int32, m.N)
	for i, to := range moves {
		rows[to], positions[i] = m.Rows[i], moves[m.ColPositions[i]]
	}
	m.Rows, m.ColPositions = rows, positions
	return widths
}

// findKeptBandwidth returns the smallest half-bandwidth, at most k, that omits at most the given fraction of M's
// absolute sum.
func (m *orderedMatrix) findKeptBandwidth(k int, fraction float64) int {
	sums := make([]float64, k+1)
	for i := range m.N {
		m.forEachInRow(i, func(j int, v float64) { sums[max(i-j, j-i)] += math.Abs(v) })
	}
	for allowed := fraction * sumValues(sums); k > 0 && sums[k] <= allowed; k-- {
		allowed -= sums[k]
	}
	return k
}

// graph is undirected. A neighbour may be listed twice.
type graph struct {
	starts     []int
	neighbours []int32
}

func newGraph(n int, forEachEdge func(visit func(i, j int32))) graph {
	starts := make([]int, n+1)
	forEachEdge(func(i, j int32) { starts[i]++; starts[j]++ })
	for i := range n {
		starts[i+1] += starts[i]
	}
	neighbours := make([]int32, starts[n])
	forEachEdge(func(i, j int32) {
		starts[i]--
		starts[j]--
		neighbours[starts[i]], neighbours[starts[j]] = j, i
	})
	return graph{starts, neighbours}
}

func (g graph) compareByDegree(a, b int32) int {
	return cmp.Or(cmp.Compare(g.starts[a+1]-g.starts[a], g.starts[b+1]-g.starts[b]), cmp.Compare(a, b))
}

// reverseCuthillMcKee returns each node's new position. The search of a component starts from a pseudo-peripheral
// node (George and Liu 1979).
func (g graph) reverseCuthillMcKee() []int32 {
	n := len(g.starts) - 1
	depths, order := make([]int32, n), make([]int32, 0, n) // depth 0 means unvisited
	for node := range int32(n) {
		if depths[node] > 0 {
			continue
		}
		component := g.searchBreadthFirst(order[len(order):], node, depths)
		for deepest := int32(0); depths[component[len(component)-1]] > deepest; {
			deepest = depths[component[len(component)-1]]
			root := slices.MinFunc(component[slices.IndexFunc(component, func(i int32) bool { return depths[i] == deepest }):], g.compareByDegree)
			for _, i := range component {
				depths[i] = 0
			}
			component = g.searchBreadthFirst(component[:0], root, depths)
		}
		order = order[:len(order)+len(component)]
	}
	positions := depths
	for i, node := range order {
		positions[node] = int32(n - 1 - i)
	}
	return positions
}

// searchBreadthFirst appends root's component to order, which is empty and has enough capacity.
func (g graph) searchBreadthFirst(order []int32, root int32, depths []int32) []int32 {
	order, depths[root] = append(order, root), 1
	for next := 0; next < len(order); next++ {
		i, known := order[next], len(order)
		for _, j := range g.neighbours[g.starts[i]:g.starts[i+1]] {
			if depths[j] == 0 {
				order, depths[j] = append(order, j), depths[i]+1
			}
		}
		slices.SortFunc(order[known:], g.compareByDegree)
	}
	return order
}
