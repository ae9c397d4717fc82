package export

import (
	"cmp"

	"betanmf/internal/unsafeslice"
	"betanmf/matio/internal/core"
	"betanmf/matrix"
)

// forEachSparseBlock is forEachBlock with each block as CSR arrays.
func (e *exporter) forEachSparseBlock(visit func(starts []int64, indices []int32, values *matrix.Dense, first int) error) error {
	return e.forEachBlock(func(block matrix.Matrix, first int) error {
		if dense, ok := block.(*matrix.Dense); ok {
			block = dense.Sparse(false, e.Threads)
		}
		starts, indices, values := block.(*matrix.Sparse).Storage()
		return visit(starts, indices, values, first)
	})
}

// shortenMajorVectors converts a sparse e.x between CSR and CSC if a block of its major vectors would be large, and the
// conversion shortens them.
func (e *exporter) shortenMajorVectors() error {
	majorCount, minorCount := e.x.MajorMinorDims()
	if minorCount <= majorCount || e.nonzeroCount/max(majorCount, matrix.BlockAlignment) <= MaxVectorLength {
		return nil
	}
	t, err := core.NewSpooledTriplets(minorCount, majorCount, e.Options)
	if err != nil {
		return err
	}
	if err := e.forEachSparseBlock(func(starts []int64, indices []int32, values *matrix.Dense, first int) error {
		majorIndices := matrix.AppendMajorIndices(make([]int32, 0, len(indices)), starts, first)
		return t.Add(indices, majorIndices, matrix.Values[float64](values.Copy(matrix.F64)))
	}); err != nil {
		return err
	}
	starts, _, err := t.CountOffsets(0)
	if err := cmp.Or(err, e.x.Close()); err != nil {
		return err
	}
	in, err := t.SortByRows(starts)
	if err != nil {
		return err
	}
	if !e.x.ByColumn() {
		in.X = matrix.TransposeInPlace(in.X, e.Threads)
	}
	matrix.SetLabels(in.X, e.x.RowLabels, e.x.ColLabels)
	e.x = matrix.BlocksOf(in.X)
	return nil
}

// writeSparse writes the three arrays of the matrix at the given offsets in the output.
func (e *exporter) writeSparse(valuesOffset, indicesOffset, startsOffset int64) error {
	var done int64
	return e.forEachSparseBlock(func(starts []int64, indices []int32, values *matrix.Dense, first int) error {
		for i := range starts {
			starts[i] += done
		}
		var errs [3]error
		_, errs[0] = e.file.WriteAt(values.Raw(), valuesOffset+done*int64(e.Precision.Bytes()))
		_, errs[1] = e.file.WriteAt(unsafeslice.As[byte](indices), indicesOffset+4*done)
		_, errs[2] = e.file.WriteAt(unsafeslice.As[byte](starts), startsOffset+8*int64(first))
		done += int64(len(indices))
		return cmp.Or(errs[:]...)
	})
}
