package matrix

import (
	"math"

	"betanmf/internal/parallel"
)

// Dense returns a copy with every entry stored.
func (s *Sparse) Dense(threads int) *Dense {
	rows, cols := s.Dims()
	d := Zeros(rows, cols, s.Precision())
	d.RowLabels, d.ColLabels = s.RowLabels, s.ColLabels
	if s.implicitMissing {
		d.Apply(threads, func(_, _ int, _ float64) float64 { return math.NaN() })
	}
	parts := s.Stored()/taskEntries + 1
	parallel.For(threads, parts, func(part int) { s.EachIn(part, parts, d.Set) })
	return d
}

// Sparse returns a copy in CSR without the zeros or, if implicitMissing is true, without the missing entries. Neither
// dimension may exceed MaxDimension.
func (d *Dense) Sparse(implicitMissing bool, threads int) *Sparse {
	var s *Sparse
	if d.f64 != nil {
		s = compress(d.f64, d.rows, d.cols, implicitMissing, threads)
	} else {
		s = compress(d.f32, d.rows, d.cols, implicitMissing, threads)
	}
	s.RowLabels, s.ColLabels, s.implicitMissing = d.RowLabels, d.ColLabels, implicitMissing
	return s
}

// compress makes two passes over a dense matrix: one to count, and one to copy.
func compress[T Float](dense []T, rows, cols int, implicitMissing bool, threads int) *Sparse {
	c := Compressed[T]{Rows: rows, Cols: cols, Starts: make([]int64, rows+1)}
	band := taskEntries/(cols+1) + 1
	eachRow := func(do func(i int, row []T)) {
		parallel.For(threads, (rows+band-1)/band, func(task int) {
			for i := task * band; i < min((task+1)*band, rows); i++ {
				do(i, dense[i*cols:][:cols])
			}
		})
	}
	// The loops add 0 or 1 where a branch would be mispredicted.
	kept := func(v T) (one int) {
		if implicitMissing && !math.IsNaN(float64(v)) {
			one = 1
		}
		if !implicitMissing && math.Float64bits(float64(v))<<1 != 0 {
			one = 1
		}
		return one
	}
	eachRow(func(i int, row []T) {
		count := 0
		for _, v := range row {
			count += kept(v)
		}
		c.Starts[i+1] = int64(count)
	})
	for i := range rows {
		c.Starts[i+1] += c.Starts[i]
	}
	c.Indices, c.Values = make([]int32, c.Starts[rows]), make([]T, c.Starts[rows])
	eachRow(func(i int, row []T) {
		indices, values := c.MajorVector(i)
		for j, e := 0, 0; e < len(values); j++ {
			indices[e], values[e] = int32(j), row[j]
			e += kept(row[j])
		}
	})
	return wrapCompressed(c)
}
