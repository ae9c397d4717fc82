package export

import (
	"cmp"
	"os"
	"slices"

	"betanmf/internal/unsafeslice"
	"betanmf/matio/internal/core"
	"betanmf/matrix"
)

// chooseByColumn reports whether to write the matrix by column. It returns preferred, unless the major vectors would be
// so long that one block of them is much of the matrix.
func (e *exporter) chooseByColumn(preferred bool) bool {
	majorCount, minorCount := e.x.Dims()
	if preferred {
		majorCount, minorCount = minorCount, majorCount
	}
	return preferred != (minorCount > max(MaxVectorLength, majorCount))
}

// writeDense writes the entries at offset in the output. If byColumn differs from their storage order, it transposes
// them through the spool.
func (e *exporter) writeDense(offset int64, byColumn bool) error {
	majorCount, minorCount := e.x.MajorMinorDims()
	write := func(file *os.File, offset int64) error {
		return e.forEachBlock(func(block matrix.Matrix, first int) error {
			_, err := file.WriteAt(block.(*matrix.Dense).Raw(), offset+int64(first*minorCount*e.Precision.Bytes()))
			return err
		})
	}
	if byColumn == e.x.ByColumn() || min(majorCount, minorCount) == 1 {
		return write(e.file, offset)
	}
	stored, err := e.GetSpool().CreateVector("", e.dtype())
	if err != nil {
		return err
	}
	if err := cmp.Or(write(stored.File.File, 0), e.x.Close()); err != nil {
		return err
	}
	if e.Precision == matrix.F64 {
		return writeTransposed[float64](e, stored, offset)
	}
	return writeTransposed[float32](e, stored, offset)
}

// writeTransposed writes the transpose of stored in nearly square tiles, so that both the reads and the writes are long.
func writeTransposed[T matrix.Float](e *exporter, stored core.FileVector, offset int64) error {
	majorCount, minorCount := e.x.MajorMinorDims()
	entries, side := BlockBytes/stored.Dtype.Size, 1
	for side*side < entries {
		side *= 2
	}
	height := min(majorCount, max(side, entries/minorCount))
	width := min(minorCount, max(entries/height, 1))
	tile, transposed := make([]T, height*width), make([]T, height*width)
	for j := 0; j < minorCount; j += width {
		for i := 0; i < majorCount; i += height {
			h, w := min(height, majorCount-i), min(width, minorCount-j)
			if err := cmp.Or(e.GetSpool().Context.Err(), forEachRun(tile[:h*w], w, i*minorCount+j, minorCount, func(run []T, start int) error { return core.ReadFloats(stored, run, start, e.Threads) })); err != nil {
				return err
			}
			core.Transpose(transposed, h, tile, w, h)
			if err := forEachRun(transposed[:h*w], h, j*majorCount+i, majorCount, func(run []T, start int) error {
				_, err := e.file.WriteAt(unsafeslice.As[byte](run), offset+int64(start*stored.Dtype.Size))
				return err
			}); err != nil {
				return err
			}
		}
	}
	return nil
}

// forEachRun calls visit for each row of a tile, with its offset in a matrix that has the given stride. Contiguous rows
// are visited as one run.
func forEachRun[T any](tile []T, width, start, stride int, visit func(run []T, start int) error) error {
	if width == stride {
		return visit(tile, start)
	}
	for run := range slices.Chunk(tile, width) {
		if err := visit(run, start); err != nil {
			return err
		}
		start += stride
	}
	return nil
}
