//go:build cuda

// Package dense stores dense matrices on a GPU, in the tiled layout of kernels/tile.cuh.
package dense

import (
	"gorgonia.org/cu"

	"betanmf/gpu/internal/cuda"
	"betanmf/internal/intmath"
	"betanmf/matrix"
)

// A tile has TileSide×TileSide entries.
const (
	TileSide    = 8
	TileEntries = TileSide * TileSide
)

// CountTiles returns the number of tiles that cover the given number of rows or columns.
func CountTiles(length int) int { return intmath.CeilDiv(length, TileSide) }

// View is a block of whole tiles of a matrix, or the transpose of one.
type View struct {
	Data         cu.DevicePtr
	Rows, Cols   int // in tiles, after any transposition
	Pitch        int // the number of tiles in a stored row of tiles
	IsTransposed bool
	Precision    matrix.Precision
	Packing
}

// NewView returns the view of rows×cols contiguous tiles that start at data.
func NewView(data cu.DevicePtr, rows, cols int, p matrix.Precision) View {
	return View{Data: data, Rows: rows, Cols: cols, Pitch: cols, Precision: p}
}

// GetArgs returns the VIEW_PARAMS of kernels/tile.cuh.
func (v View) GetArgs() []any {
	flags := intmath.Bit(v.IsTransposed) | int(v.Encoding)<<8 | v.unitExponent<<16
	return []any{v.Data, cuda.PackInts(v.Rows, v.Cols), cuda.PackInts(v.Pitch, flags)}
}

// Entries returns the number of entries, including the padding.
func (v View) Entries() int { return v.Rows * v.Cols * TileEntries }

// Bytes returns the size of v, which must consist of whole stored rows.
func (v View) Bytes() int {
	bytes, span := v.GetStoredTile()
	return intmath.CeilDiv(v.Rows, span) * v.Pitch * bytes
}

// Transpose returns the transposed view of the same memory.
func (v View) Transpose() View {
	v.Rows, v.Cols, v.IsTransposed = v.Cols, v.Rows, !v.IsTransposed
	return v
}

// SliceRows returns at most count rows of tiles, starting at first.
func (v View) SliceRows(first, count int) View {
	stride := v.Pitch
	if v.IsTransposed {
		stride = 1
	}
	bytes, span := v.GetStoredTile()
	v.Data += cu.DevicePtr(first / span * stride * bytes)
	v.Rows = min(count, v.Rows-first)
	return v
}

// SliceCols returns at most count columns of tiles, starting at first.
func (v View) SliceCols(first, count int) View {
	return v.Transpose().SliceRows(first, count).Transpose()
}
