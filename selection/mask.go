package selection

import (
	"math"
	"slices"

	"betanmf/matrix"
)

// This file marks the held-out entries of a fold as missing. The entries are sorted by row and then by column.

func maskDense(x *matrix.Dense, entries []heldOutEntry) {
	for _, e := range entries {
		x.Set(e.row, e.col, math.NaN())
	}
}

// maskBlocks returns a copy of x that masks the entries as each block is read.
func maskBlocks(x *matrix.Blocks, entries []heldOutEntry, threads int) *matrix.Blocks {
	if x = x.Copy(x.Precision()); x.ByColumn() {
		entries = transposeEntries(entries)
	}
	x.Map(func(block matrix.Matrix, first int) matrix.Matrix {
		rowCount, _ := block.Dims()
		from, _ := slices.BinarySearchFunc(entries, heldOutEntry{row: first}, compareRowMajor)
		to, _ := slices.BinarySearchFunc(entries, heldOutEntry{row: first + rowCount}, compareRowMajor)
		local := slices.Clone(entries[from:to])
		for i := range local {
			local[i].row -= first
		}
		if dense, ok := block.(*matrix.Dense); ok {
			maskDense(dense, local)
			return dense
		}
		masked, _ := maskSparse(block.(*matrix.Sparse), local, threads) // the block has already been validated
		return masked
	})
	return x
}

// transposeEntries returns the entries with their rows and columns swapped, sorted again.
func transposeEntries(entries []heldOutEntry) []heldOutEntry {
	entries = slices.Clone(entries)
	for i, e := range entries {
		entries[i].row, entries[i].col = e.col, e.row
	}
	slices.SortFunc(entries, compareRowMajor)
	return entries
}

// maskSparse returns a copy of x in which the given entries are missing.
func maskSparse(x *matrix.Sparse, entries []heldOutEntry, threads int) (masked *matrix.Sparse, err error) {
	if x.Precision() == matrix.F64 {
		masked, err = matrix.NewSparse(maskArrays(matrix.Arrays[float64](x), entries), threads)
	} else {
		masked, err = matrix.NewSparse(maskArrays(matrix.Arrays[float32](x), entries), threads)
	}
	if err != nil {
		return nil, err
	}
	if masked.RowLabels, masked.ColLabels = x.Labels(); x.HasImplicitMissing() {
		masked.MarkZerosMissing()
	}
	return masked, nil
}

func maskArrays[T matrix.Float](c matrix.Compressed[T], entries []heldOutEntry) matrix.Compressed[T] {
	if c.ByColumn {
		return maskArrays(c.T(), transposeEntries(entries)).T()
	}
	size := len(c.Values) + len(entries)
	to := matrix.Compressed[T]{Rows: c.Rows, Cols: c.Cols, Starts: make([]int64, 1, c.Rows+1), Indices: make([]int32, 0, size), Values: make([]T, 0, size)}
	for i := range c.Rows {
		indices, values := c.MajorVector(i)
		for ; len(entries) > 0 && entries[0].row == i; entries = entries[1:] {
			j := int32(entries[0].col)
			position, stored := slices.BinarySearch(indices, j)
			to.Indices, to.Values = append(append(to.Indices, indices[:position]...), j), append(append(to.Values, values[:position]...), T(math.NaN()))
			if stored {
				position++
			}
			indices, values = indices[position:], values[position:]
		}
		to.Indices, to.Values = append(to.Indices, indices...), append(to.Values, values...)
		to.Starts = append(to.Starts, int64(len(to.Values)))
	}
	return to
}
