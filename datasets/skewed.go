package datasets

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"betanmf/internal/inputerror"
	"betanmf/internal/parallel"
	"betanmf/matrix"
)

// SkewedCounts returns Poisson counts that add up to about total, in CSR and float32.
// As with cells and genes, or documents and words, the sums of the rows are
// log-normal, and the columns follow Zipf's law in a random order.
func SkewedCounts(rows, cols, total int, seed uint64) (*matrix.Sparse, error) {
	if min(rows, cols, total) < 1 || max(rows, cols) > matrix.MaxDimension {
		return nil, inputerror.Errorf("cannot make a %d×%d matrix of %d counts", rows, cols, total)
	}
	z := newZipf(cols, seed)
	// forEachRow calls visit with the column indices that each row samples, sorted and with duplicates.
	forEachRow := func(visit func(row int, draws []int32)) {
		const band = 256
		parallel.For(0, (rows+band-1)/band, func(task int) {
			rng := rand.New(rand.NewPCG(seed, uint64(task)+1))
			var draws []int32
			for row := task * band; row < min((task+1)*band, rows); row++ {
				draws = z.draw(draws[:0], rng, float64(total)/float64(rows)*math.Exp(rng.NormFloat64()-0.5))
				visit(row, draws)
			}
		})
	}
	c := matrix.Compressed[float32]{Rows: rows, Cols: cols, Starts: make([]int64, rows+1)}
	forEachRow(func(row int, draws []int32) { c.Starts[row+1] = int64(len(slices.Compact(draws))) })
	for row := range rows {
		c.Starts[row+1] += c.Starts[row]
	}
	c.Indices, c.Values = make([]int32, c.Starts[rows]), make([]float32, c.Starts[rows])
	forEachRow(func(row int, draws []int32) {
		position := c.Starts[row] - 1
		for i, col := range draws {
			if i == 0 || col != draws[i-1] {
				position++
			}
			c.Indices[position] = col
			c.Values[position]++
		}
	})
	return matrix.NewSparse(c, 0)
}

// zipf divides [0, 1) into one interval for each column, whose length is the column's probability.
type zipf struct {
	ends         []float64 // the upper end of each column's interval
	bucketStarts []int32   // for each of len(ends) equal buckets, the first column that ends after the bucket's start
}

func newZipf(cols int, seed uint64) zipf {
	const shift = 10 // keeps the most frequent columns from dominating
	z := zipf{make([]float64, cols), make([]int32, cols)}
	for col, rank := range rand.New(rand.NewPCG(seed, 0)).Perm(cols) {
		z.ends[col] = 1 / float64(rank+shift)
	}
	floats.CumSum(z.ends, z.ends)
	floats.Scale(1/z.ends[cols-1], z.ends)
	z.ends[cols-1] = 1
	col := int32(0)
	for bucket := range z.bucketStarts {
		for z.ends[col] <= float64(bucket)/float64(cols) {
			col++
		}
		z.bucketStarts[bucket] = col
	}
	return z
}

// draw appends the column of each event of a Poisson process on [0, 1) with the given rate.
func (z zipf) draw(cols []int32, rng *rand.Rand, rate float64) []int32 {
	for position := rng.ExpFloat64() / rate; position < 1; position += rng.ExpFloat64() / rate {
		col := z.bucketStarts[min(int(position*float64(len(z.bucketStarts))), len(z.bucketStarts)-1)]
		for z.ends[col] <= position {
			col++
		}
		cols = append(cols, col)
	}
	return cols
}
