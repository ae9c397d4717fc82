package core

import (
	"context"
	"errors"

	"betanmf/internal/inputerror"
	"betanmf/matrix"
)

// This file creates a matrix.Blocks over arrays that stay in their file.

// Size describes a matrix before it is read.
type Size struct {
	Rows, Cols int
	// Bytes estimates its size in memory, and Sparse is true if it would be stored sparse. For a dense file, both are
	// estimated from a sample.
	Bytes  float64
	Sparse bool
}

func EstimateDenseSize(rows, cols int, p matrix.Precision) Size {
	return Size{rows, cols, float64(rows) * float64(cols) * float64(p.Bytes()), false}
}

func estimateSparseSize(l matrix.Layout, entries float64, p matrix.Precision) Size {
	majorCount := l.Rows
	if l.ByColumn {
		majorCount = l.Cols
	}
	return Size{l.Rows, l.Cols, entries*float64(4+p.Bytes()) + 8*float64(majorCount+1), true}
}

// StoredMatrix is a matrix.Source over vectors in files. Indices is unset for a dense matrix.
type StoredMatrix struct{ Values, Indices FileVector }

func (s StoredMatrix) ReadValues(into *matrix.Dense, from int64, threads int) error {
	if into.Precision() == matrix.F64 {
		return ReadFloats(s.Values, matrix.Values[float64](into), int(from), threads)
	}
	return ReadFloats(s.Values, matrix.Values[float32](into), int(from), threads)
}

func (s StoredMatrix) ReadIndices(into []int32, from int64, threads int) error {
	return s.Indices.readIndices(into, int(from), threads)
}

func (s StoredMatrix) Close() error {
	return errors.Join(s.Values.File.Close(), s.Indices.File.Close())
}

func (s StoredMatrix) newResult(l matrix.Layout, p matrix.Precision) (*Result, error) {
	s.Values.File.isInUse = true
	b, err := matrix.NewBlocks(l, p, s)
	return &Result{X: b, listedCount: s.Values.Length}, err
}

// openInBlocks returns the array in blocks if o.Stream asks for that, and otherwise nil.
func (a Array) openInBlocks(o Options) (*Result, error) {
	// A conversion reads its input several times, so it spools a chunked dataset and decompresses it only once.
	if a.InFile.File == nil || o.spool != nil && a.InFile.Chunks != nil {
		return nil, nil
	}
	l, size := matrix.Layout{Rows: a.Rows, Cols: a.Cols, ByColumn: a.ColumnMajor}, EstimateDenseSize(a.Rows, a.Cols, o.Precision)
	a.InFile.Length = a.Rows * a.Cols
	if o.Sparse && max(a.Rows, a.Cols) <= matrix.MaxDimension {
		runs := sampleRunCount
		if a.InFile.Chunks != nil { // each run decompresses a chunk
			runs /= 4
		}
		nonzeros, entries, err := a.countSampleNonzeros(runs, func(into []float64, from int) error { return ReadFloats(a.InFile, into, from, 1) })
		if err != nil {
			return nil, err
		}
		if IsMostlyZero(nonzeros, entries) {
			size = estimateSparseSize(l, float64(a.InFile.Length)*float64(nonzeros)/float64(entries), o.Precision)
		}
	}
	if !o.Stream(size) {
		return nil, nil
	}
	return StoredMatrix{Values: a.InFile}.newResult(l, o.Precision)
}

// OpenSparseInBlocks returns a CSR or CSC matrix in blocks if o.Stream asks for that, and otherwise nil.
func (s StoredMatrix) OpenSparseInBlocks(ctx context.Context, l matrix.Layout, o Options, starts Vector) (_ *Result, err error) {
	if err := CheckSparseShape(l.Rows, l.Cols); err != nil {
		return nil, err
	}
	o.Precision = o.PrecisionFor(s.Values.Dtype)
	size := EstimateDenseSize(l.Rows, l.Cols, o.Precision)
	if o.Sparse {
		size = estimateSparseSize(l, float64(s.Values.Length), o.Precision)
	}
	if s.Values.Dtype.IsComplex() || s.Indices.Dtype.IsComplex() || !o.Stream(size) {
		return nil, nil
	}
	if l.Starts, err = ReadIntegers[int64](ctx, starts); err != nil {
		return nil, err
	}
	in, err := s.newResult(l, o.Precision)
	if err != nil {
		return nil, err
	}
	if end := l.Starts[len(l.Starts)-1]; end != int64(s.Values.Length) || end != int64(s.Indices.Length) {
		return nil, inputerror.Errorf("indptr runs from 0 to %d, but indices has %d entries, and data has %d", end, s.Indices.Length, s.Values.Length)
	}
	return in, nil
}
