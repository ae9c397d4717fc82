// Package graph makes and applies the Laplacians of neighbour graphs.
package graph

import (
	"betanmf/internal/index"
	"betanmf/matrix"
)

// Grid returns the adjacency matrix that joins each point of a grid, in row-major order, to its right and lower
// neighbours. A chain is a grid of one row.
func Grid(rows, cols int) *matrix.Sparse {
	n := rows * cols
	c := matrix.Compressed[float32]{Rows: n, Cols: n, Starts: make([]int64, 1, n+1)}
	for i := range n {
		if (i+1)%cols != 0 {
			c.Indices, c.Values = append(c.Indices, int32(i+1)), append(c.Values, 1)
		}
		if i+cols < n {
			c.Indices, c.Values = append(c.Indices, int32(i+cols)), append(c.Values, 1)
		}
		c.Starts = append(c.Starts, int64(len(c.Values)))
	}
	grid, _ := matrix.NewSparse(c, 0) // which is valid
	return grid
}

// Laplacian returns the Laplacian of some nodes of a graph, in the given order. nil selects all nodes, and -1 is a
// node without neighbours. An edge has the larger of its two weights. The whole diagonal is stored.
func Laplacian(weights *matrix.Sparse, nodes []int) matrix.Compressed[float64] {
	nodeCount, _ := weights.Dims()
	if nodes == nil {
		nodes = index.All(nodeCount)
	}
	numbers := make([]int32, nodeCount) // from 1
	for number, node := range nodes {
		if node >= 0 {
			numbers[node] = int32(number + 1)
		}
	}
	var is, js []int32
	var values []float64
	add := func(i, j int32, v float64) { is, js, values = append(is, i), append(js, j), append(values, v) }
	degrees := make([]float64, len(nodes))
	weights.Each(func(from, to int, weight float64) {
		i, j, back := numbers[from]-1, numbers[to]-1, weights.At(to, from)
		if min(i, j) >= 0 && weight > 0 && (weight > back || weight == back && i < j) {
			add(i, j, -weight)
			add(j, i, -weight)
			degrees[i] += weight
			degrees[j] += weight
		}
	})
	for i, degree := range degrees {
		add(int32(i), int32(i), degree)
	}
	l, _ := matrix.FromTriplets(len(nodes), len(nodes), is, js, values) // which are valid
	l.ByColumn = false                                                  // it is symmetric
	return l
}

// Roughness returns uᵀLu.
func Roughness(l matrix.Compressed[float64], u []float64) (sum float64) {
	for i, own := range u {
		indices, values := l.MajorVector(i)
		for at, j := range indices {
			sum -= values[at] * (own - u[j]) * (own - u[j]) / 2
		}
	}
	return sum
}

// MultiplyRow returns entry i of L·u, whose entries are stride apart.
func MultiplyRow(l matrix.Compressed[float64], u []float64, stride, i int) (sum float64) {
	indices, values := l.MajorVector(i)
	for at, j := range indices {
		sum += values[at] * u[int(j)*stride]
	}
	return sum
}
