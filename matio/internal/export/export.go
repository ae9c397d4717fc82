// Package export writes the output of a matio.Conversion, one block at a time.
package export

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"

	"betanmf/internal/index"
	"betanmf/matio/internal/core"
	"betanmf/matio/internal/npy"
	"betanmf/matrix"
)

// Tests reduce these limits.
var (
	// BlockBytes is the size of the blocks that are written.
	BlockBytes = 16 << 20
	// MaxVectorLength is the maximum number of entries in a major vector of the output, unless the transpose has longer
	// ones.
	MaxVectorLength = 1 << 16
)

// exporter writes the matrix of a conversion, a block at a time.
type exporter struct {
	core.Options
	file *os.File

	x            *matrix.Blocks
	nonzeroCount int
}

// forEachBlock calls visit for each block of e.x. A block may be as small as one major vector.
func (e *exporter) forEachBlock(visit func(block matrix.Matrix, first int) error) error {
	var buffer matrix.Buffer
	majorCount, _ := e.x.MajorMinorDims()
	for first, end := 0, 0; first < majorCount; first = end {
		end = e.x.FindBlockEnd(first, BlockBytes)
		block, err := e.x.Read(first, end, &buffer, e.Threads)
		if err := cmp.Or(err, e.GetSpool().Context.Err()); err != nil {
			return err
		}
		if err := visit(block, first); err != nil {
			return err
		}
	}
	return nil
}

// newExporter reads x once, to count its nonzeros and to find the precision that all its blocks need.
func newExporter(file *os.File, x matrix.Matrix, o core.Options) (*exporter, error) {
	e, p := &exporter{Options: o, file: file, x: matrix.BlocksOf(x)}, o.Precision
	err := e.forEachBlock(func(block matrix.Matrix, _ int) error {
		rows, cols := block.Dims()
		e.nonzeroCount += rows*cols - block.Summarize(e.Threads).Zeros.Count
		if p < block.Precision() && (!e.Lossless || !fitsFloat32Exactly(block)) {
			p = matrix.F64
		}
		return nil
	})
	e.x, e.Precision = e.x.Copy(p), p
	return e, err
}

// fitsFloat32Exactly reports whether float32 represents every entry of an F64 block exactly.
func fitsFloat32Exactly(block matrix.Matrix) bool {
	if sparse, ok := block.(*matrix.Sparse); ok {
		_, _, block = sparse.Storage()
	}
	return !slices.ContainsFunc(matrix.Values[float64](block.(*matrix.Dense)), func(v float64) bool { return float64(float32(v)) != v && !math.IsNaN(v) || !matrix.InRange32(v) })
}

func (e *exporter) dtype() core.Dtype { return core.FloatDtype(e.Precision) }

func (e *exporter) describe(what string, byColumn bool) string {
	rows, cols := e.x.Dims()
	return fmt.Sprintf("%d×%d %s of %s, in blocks of %s", rows, cols, what, e.dtype().Name, index.Axis(byColumn))
}

// WriteNPY writes x to file as a NumPy array, and returns a description of the output.
func WriteNPY(file *os.File, x matrix.Matrix, _ bool, o core.Options) (string, error) {
	e, err := newExporter(file, x, o)
	if err != nil {
		return "", err
	}
	rows, cols := e.x.Dims()
	byColumn := e.chooseByColumn(e.x.ByColumn())
	if e.x.IsSparse() {
		e.x = e.x.Dense(e.Threads)
	}
	header := npy.FormatHeader(rows, cols, e.Precision, byColumn)
	if _, err := e.file.Write(header); err != nil {
		return "", err
	}
	return e.describe("NumPy array", byColumn), e.writeDense(int64(len(header)), byColumn)
}
