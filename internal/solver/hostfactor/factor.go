// Package hostfactor has parallel operations on a factor in host memory. Their results do not
// depend on the number of threads.
package hostfactor

import (
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"betanmf/internal/intmath"
	"betanmf/internal/parallel"
	"betanmf/matrix"
)

// Factor is a row-major matrix with K columns, one for each component.
type Factor struct {
	Values     []float64
	K, Threads int
}

// bandEntries is the approximate size of one task. It is constant, so that the order of each sum is too.
const bandEntries = 1 << 16

// Rows returns the number of rows.
func (f Factor) Rows() int { return len(f.Values) / f.K }

func (f Factor) bandRows() int { return max(16, bandEntries/f.K) }

// EachBand calls visit, in parallel, with each band of whole rows and the index of its first entry.
func (f Factor) EachBand(visit func(offset int, band []float64)) {
	size := f.bandRows() * f.K
	parallel.For(f.Threads, intmath.CeilDiv(len(f.Values), size), func(i int) {
		visit(i*size, f.Values[i*size:min((i+1)*size, len(f.Values))])
	})
}

// EachRow calls visit, in parallel, with each row and the index of its first entry.
func (f Factor) EachRow(visit func(offset int, row []float64)) {
	f.EachBand(func(offset int, band []float64) {
		for i := 0; i < len(band); i += f.K {
			visit(offset+i, band[i:][:f.K])
		}
	})
}

// SumOverBands returns K sums, to which add adds the terms of each band.
func (f Factor) SumOverBands(add func(offset int, band, sums []float64)) []float64 {
	partials := make([][]float64, intmath.CeilDiv(f.Rows(), f.bandRows()))
	f.EachBand(func(offset int, band []float64) {
		sums := make([]float64, f.K)
		add(offset, band, sums)
		partials[offset/f.K/f.bandRows()] = sums
	})
	for _, partial := range partials[1:] {
		floats.Add(partials[0], partial)
	}
	return partials[0]
}

// ColumnSums returns the sum of each column.
func (f Factor) ColumnSums() []float64 {
	return f.SumOverBands(func(_ int, band, sums []float64) {
		for i := 0; i < len(band); i += len(sums) {
			for c, v := range band[i:][:len(sums)] {
				sums[c] += v
			}
		}
	})
}

// ColumnDots returns the inner product of each column with the same column of other. It skips the
// zeros of f, so other may be infinite there.
func (f Factor) ColumnDots(other []float64) []float64 {
	return f.SumOverBands(func(offset int, band, sums []float64) {
		for i, other := 0, other[offset:]; i < len(band); i += len(sums) {
			for c, v := range band[i:][:len(sums)] {
				if v != 0 {
					sums[c] += v * other[i+c]
				}
			}
		}
	})
}

// Rescale multiplies each column by its scale, rounds to precision p, and permutes the columns into order.
func (f Factor) Rescale(scales []float64, order []int, p matrix.Precision) {
	f.EachBand(func(_ int, band []float64) {
		scaled := make([]float64, len(scales))
		for i := 0; i < len(band); i += len(scales) {
			row := band[i:][:len(scales)]
			for c, v := range row {
				scaled[c] = round(v*scales[c], p)
			}
			for to, from := range order {
				row[to] = scaled[from]
			}
		}
	})
}

// round returns v ≥ 0 in precision p, with a subnormal flushed to 0.
func round(v float64, p matrix.Precision) float64 {
	minNormal := 0x1p-1022
	if p == matrix.F32 {
		v, minNormal = float64(float32(v)), 0x1p-126
	}
	if v < minNormal {
		return 0
	}
	return v
}

// Export returns f with each column multiplied by its scale, transposed if requested. The
// precision is p, or F64 if some entry is not a normal float32.
func (f Factor) Export(scales []float64, transpose bool, p matrix.Precision) *matrix.Dense {
	rows, cols, rowStride, colStride := f.Rows(), f.K, f.K, 1
	if transpose {
		rows, cols, rowStride, colStride = cols, rows, 1, rows
	}
	out := matrix.Zeros(rows, cols, p)
	if p == matrix.F64 {
		scatter(matrix.Values[float64](out), f, scales, rowStride, colStride)
	} else if !scatter(matrix.Values[float32](out), f, scales, rowStride, colStride) {
		return f.Export(scales, transpose, matrix.F64)
	}
	return out
}

// scatter stores entry (i, c) of f, scaled, at out[i·rowStride + c·colStride]. It reports
// whether every entry is 0 or a normal float32.
func scatter[T matrix.Float](out []T, f Factor, scales []float64, rowStride, colStride int) (fitsFloat32 bool) {
	var needsFloat64 atomic.Bool
	f.EachBand(func(offset int, band []float64) {
		for i, row := 0, offset/f.K; i < len(band); i, row = i+len(scales), row+1 {
			for c, v := range band[i:][:len(scales)] {
				v = round(v*scales[c], matrix.F64)
				if out[row*rowStride+c*colStride] = T(v); round(v, matrix.F32) != v && !needsFloat64.Load() {
					needsFloat64.Store(true)
				}
			}
		}
	})
	return !needsFloat64.Load()
}
