package cpu

import (
	"slices"

	"betanmf/internal/kernel"
	"betanmf/matrix"
)

// source reads tiles of X, times a scale, out of the caller's storage.
type source[T matrix.Float] struct {
	// load copies a rows×cols tile that begins at (row, col); see kernel.Load.
	load func(dst []T, width, row, col, rows, cols int, next prefetchHint)

	stored []T // X itself, if it needs neither scaling nor converting
	n      int

	address              uintptr // the address of X, for prefetching only
	rowBytes, entryBytes int
}

func newSource[T matrix.Float](x *matrix.Dense, scale float64, kernels kernel.Set[T]) source[T] {
	if x.Precision() == matrix.F64 {
		return storedSource(x, scale, kernels.Load64)
	}
	return storedSource(x, scale, kernels.Load32)
}

func storedSource[T, S matrix.Float](x *matrix.Dense, scale float64, load kernel.Load[T, S]) source[T] {
	values := matrix.Values[S](x)
	_, n := x.Dims()
	s := source[T]{n: n, address: kernel.Address(values), rowBytes: n * kernel.SizeOf[S](), entryBytes: kernel.SizeOf[S]()}
	s.load = func(dst []T, width, row, col, rows, cols int, next prefetchHint) {
		load(dst[:rows*width], width, values[row*n+col:(row+rows-1)*n+col+cols], n, rows, cols, scale, next.address)
	}
	if scale == 1 {
		s.stored = matrix.Values[T](x)
	}
	return s
}

// getTileInPlace returns a tile of X itself, with a row stride of n, or nil if it must be loaded. Columns past the
// last one are the start of the next row.
func (s *source[T]) getTileInPlace(row, col, rows, cols int) []T {
	if end := (row+rows-1)*s.n + col + cols; end <= len(s.stored) {
		return s.stored[row*s.n+col : end]
	}
	return nil
}

// hasCacheSetConflicts reports whether the rows of a tile in place would evict each other from the L1 cache. They
// do when n is near a multiple of a large power of two.
func (s *source[T]) hasCacheSetConflicts(side int) bool {
	const sets, ways = 64, 8
	var lines [sets]int
	for row := range side {
		for offset := 0; offset < panelBytes; offset += kernel.CacheLineBytes {
			lines[(row*s.rowBytes+offset)/kernel.CacheLineBytes%sets]++
		}
	}
	return slices.Max(lines[:]) > ways
}

// prefetchHint tells a kernel which memory to prefetch; see kernel.Set.Multiply.
type prefetchHint struct {
	address         uintptr
	rowBytes, bytes int
}

// getHint returns the hint for the tile of the given side that begins at (row, col).
// The tile need not lie within X, and its rows may straddle one more cache line.
func (s *source[T]) getHint(row, col, side int) prefetchHint {
	return prefetchHint{s.address + uintptr(row*s.rowBytes+col*s.entryBytes), s.rowBytes, side*s.entryBytes + kernel.CacheLineBytes}
}

// offsetByRows returns the hint for the tile so many rows lower.
func (h prefetchHint) offsetByRows(rows int) prefetchHint {
	h.address += uintptr(rows * h.rowBytes)
	return h
}
