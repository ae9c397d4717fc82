package selection

import (
	"betanmf/internal/intmath"
	"betanmf/internal/parallel"
	"betanmf/matrix"
)

// entryVisitor receives an entry with its major and minor index: (row, column) or (column, row). It may be called concurrently, but
// the entries with the same major index arrive in order, on one goroutine.
type entryVisitor func(major, minor int, v float64)

// visitEntries passes the positive and missing entries of x, and possibly others, to a row-major and a column-major visitor. Either
// may be nil. matrix.Err(x) reports a read error.
func visitEntries(x matrix.Matrix, threads int, rowVisitor, columnVisitor entryVisitor) {
	switch x := x.(type) {
	case *matrix.Sparse:
		x.Each(func(i, j int, v float64) {
			if rowVisitor != nil {
				rowVisitor(i, j, v)
			}
			if columnVisitor != nil {
				columnVisitor(j, i, v)
			}
		})
	case *matrix.Dense:
		_, n := x.Dims()
		visitDenseEntries(matrix.Values[float32](x), n, threads, rowVisitor, columnVisitor)
		visitDenseEntries(matrix.Values[float64](x), n, threads, rowVisitor, columnVisitor)
	case *matrix.Blocks:
		if x.ByColumn() {
			rowVisitor, columnVisitor = columnVisitor, rowVisitor
		}
		x.Fail(x.Each(0, func(block matrix.Matrix, first int) {
			visitEntries(block, threads, rowVisitor.withOffsets(first, 0), columnVisitor.withOffsets(0, first))
		}))
	}
}

func (visit entryVisitor) withOffsets(majorOffset, minorOffset int) entryVisitor {
	if visit == nil {
		return nil
	}
	return func(major, minor int, v float64) { visit(majorOffset+major, minorOffset+minor, v) }
}

func visitDenseEntries[T matrix.Float](values []T, n, threads int, rowVisitor, columnVisitor entryVisitor) {
	const minChunk, maxChunk = 16, 1024 // rows or columns in a task
	m := len(values) / n
	forEachChunk := func(visit entryVisitor, count int, do func(first, end int)) {
		if chunk := min(max(count/parallel.Threads(threads), minChunk), maxChunk); visit != nil && m > 0 {
			parallel.For(threads, intmath.CeilDiv(count, chunk), func(task int) { do(task*chunk, min((task+1)*chunk, count)) })
		}
	}
	forEachChunk(rowVisitor, m, func(first, end int) {
		for i := first; i < end; i++ {
			for j, v := range values[i*n:][:n] {
				if v != 0 {
					rowVisitor(i, j, float64(v))
				}
			}
		}
	})
	forEachChunk(columnVisitor, n, func(first, end int) {
		for i := range m {
			for j, v := range values[i*n+first : i*n+end] {
				if v != 0 {
					columnVisitor(first+j, i, float64(v))
				}
			}
		}
	})
}
