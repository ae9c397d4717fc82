package matrix

import (
	"cmp"
	"slices"

	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/internal/parallel"
	"betanmf/internal/unsafeslice"
)

// FromTriplets returns the matrix that has values[e] in row is[e] and column js[e]. Triplets that are sorted by row give
// CSR, and those sorted by column give CSC; both share the given slices. Any others are copied to CSR. Duplicates remain
// until Canonicalize.
func FromTriplets[T Scalar](rows, cols int, is, js []int32, values []T) (Compressed[T], error) {
	return compressTriplets(rows, cols, is, js, values, func(c *Compressed[T]) {
		c.Indices, c.Values = make([]int32, len(js)), make([]T, len(values))
		countingSort(c, rows, is, js, values, 1)
	})
}

// FromTripletsInPlace is FromTriplets for slices that it may overwrite. It sorts unordered triplets
// by column and then by row on up to threads threads, which leaves no sorting to Canonicalize.
func FromTripletsInPlace[T Scalar](rows, cols int, is, js []int32, values []T, threads int) (Compressed[T], error) {
	return compressTriplets(rows, cols, is, js, values, func(c *Compressed[T]) {
		byColumn := Compressed[T]{Indices: make([]int32, len(is)), Values: make([]T, len(is))}
		memory.AdviseHugePages(unsafeslice.As[byte](byColumn.Indices))
		memory.AdviseHugePages(unsafeslice.As[byte](byColumn.Values))
		countingSort(&byColumn, cols, js, is, values, threads)
		c.Indices = is
		countingSort(c, rows, byColumn.Indices, AppendMajorIndices(js[:0], byColumn.Starts, 0), byColumn.Values, threads)
	})
}

// compressTriplets validates and compresses the triplets. If they are sorted by neither row nor column, it calls sortByRow.
func compressTriplets[T Scalar](rows, cols int, is, js []int32, values []T, sortByRow func(*Compressed[T])) (Compressed[T], error) {
	if len(is) != len(values) || len(js) != len(values) {
		return Compressed[T]{}, inputerror.Errorf("row, col and data have %d, %d and %d entries", len(is), len(js), len(values))
	}
	if err := cmp.Or(checkDimensions(rows, cols), checkIndices("row", is, rows), checkIndices("col", js, cols)); err != nil {
		return Compressed[T]{}, err
	}
	c := Compressed[T]{Rows: rows, Cols: cols, Indices: js, Values: values}
	switch {
	case slices.IsSorted(is):
	case slices.IsSorted(js):
		c.ByColumn, c.Indices, is = true, is, js
	default:
		sortByRow(&c)
		return c, nil
	}
	majorCount, _ := c.MajorMinorDims()
	c.Starts = make([]int64, majorCount+1)
	for _, major := range is {
		c.Starts[major+1]++
	}
	for major := range majorCount {
		c.Starts[major+1] += c.Starts[major]
	}
	return c, nil
}

// AppendMajorIndices appends the major index of each stored entry to indices. starts is as in
// Compressed, and first is the index of its first major vector.
func AppendMajorIndices(indices []int32, starts []int64, first int) []int32 {
	for major := range len(starts) - 1 {
		for range starts[major+1] - starts[major] {
			indices = append(indices, int32(first+major))
		}
	}
	return indices
}

// countingSort fills c with the entries, stably sorted by majorIndices. Each thread counts and moves one range of the
// entries.
func countingSort[T Scalar](c *Compressed[T], majorCount int, majorIndices, indices []int32, values []T, threads int) {
	n := len(majorIndices)
	workers := max(min(parallel.Threads(threads), n/(16*majorCount), n/(taskEntries/2)), 1)
	next := make([][]int64, workers)
	parallel.For(workers, workers, func(w int) {
		counts := make([]int64, majorCount)
		for _, major := range majorIndices[w*n/workers : (w+1)*n/workers] {
			counts[major]++
		}
		next[w] = counts
	})
	c.Starts = make([]int64, majorCount+1)
	for major := range majorCount {
		offset := c.Starts[major]
		for _, counts := range next {
			counts[major], offset = offset, offset+counts[major]
		}
		c.Starts[major+1] = offset
	}
	parallel.For(workers, workers, func(w int) {
		next, toIndices, toValues := next[w], c.Indices, c.Values
		for e := w * n / workers; e < (w+1)*n/workers; e++ {
			offset := next[majorIndices[e]]
			toIndices[offset], toValues[offset], next[majorIndices[e]] = indices[e], values[e], offset+1
		}
	})
}
