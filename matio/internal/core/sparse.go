package core

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"

	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/internal/unsafeslice"
	"betanmf/matrix"
)

// SparseArrays holds the arrays of a sparse matrix as they were read, before validation.
type SparseArrays struct {
	Rows, Cols int
	// If Starts is not nil, the matrix is in CSR or CSC. Otherwise entry e is in row RowIndices[e] and column Indices[e].
	Starts              []int64
	ByColumn            bool
	RowIndices, Indices []int32
	Values              floatList
	IsComplex           bool // Values alternates real and imaginary parts, in float64
}

func (s *SparseArrays) Layout() matrix.Layout {
	return matrix.Layout{Rows: s.Rows, Cols: s.Cols, ByColumn: s.ByColumn}
}

// Build validates the arrays, and returns them as a matrix.
func (s *SparseArrays) Build(o Options) (*Result, error) {
	if err := CheckSparseShape(s.Rows, s.Cols); err != nil {
		return nil, err
	}
	switch {
	case s.IsComplex:
		z, err := CompressArrays(s, unsafeslice.As[complex128](s.Values.F64), o.Threads)
		if err == nil {
			err = z.Check()
		}
		if err != nil {
			return nil, err
		}
		if z.Canonicalize(o.Threads); o.Complex == KeepComplex {
			return &Result{Complex: &z}, nil
		}
		in, err := o.Complex.convertSparse(z, o)
		if err == nil {
			in.Description = o.Complex.describe()
		}
		return in, err
	case s.Values.F64 != nil:
		return buildReal(s, s.Values.F64, o)
	}
	return buildReal(s, s.Values.F32, o)
}

func buildReal[T matrix.Float](s *SparseArrays, values []T, o Options) (*Result, error) {
	c, err := CompressArrays(s, values, o.Threads)
	if err != nil {
		return nil, err
	}
	x, err := matrix.NewSparse(c, o.Threads)
	return &Result{X: x}, err
}

// CompressArrays returns s in CSR or CSC with the given values. It takes ownership of the arrays of s.
func CompressArrays[T matrix.Scalar](s *SparseArrays, values []T, threads int) (c matrix.Compressed[T], err error) {
	if s.Starts != nil {
		return matrix.Compressed[T]{Rows: s.Rows, Cols: s.Cols, ByColumn: s.ByColumn, Starts: s.Starts, Indices: s.Indices, Values: values}, nil
	}
	if err := checkOffsetMemory(2 * (s.Rows + s.Cols)); err != nil {
		return matrix.Compressed[T]{}, err
	}
	c, err = matrix.FromTripletsInPlace(s.Rows, s.Cols, s.RowIndices, s.Indices, values, threads)
	if s.RowIndices, s.Indices, s.Values = nil, nil, (floatList{}); 4*len(values) > BuilderGrowthStep {
		debug.FreeOSMemory()
	}
	return c, err
}

func CheckSparseShape(rows, cols int) error {
	if min(rows, cols) < 1 {
		return NewEmptyMatrixError(rows, cols)
	}
	if max(rows, cols) > matrix.MaxDimension {
		return inputerror.Errorf("the matrix is %d×%d, and a sparse one can have at most %d rows or columns", rows, cols, matrix.MaxDimension)
	}
	return nil
}

func checkOffsetMemory(count int) error {
	return memory.Check(8*float64(count), "the offset array of the rows and columns", MemoryHint)
}

// CheckEntryMemory returns an error if the stored entries of a sparse matrix do not fit in memory.
func CheckEntryMemory(entries int, bytesEach int) error {
	return memory.Check(float64(entries)*float64(bytesEach), fmt.Sprintf("a sparse matrix of %d entries", entries), blocksHint)
}

// ReadValues reads v into s.Values.
func (s *SparseArrays) ReadValues(ctx context.Context, v Vector, o Options) error {
	if v.Err != nil {
		return v.Err
	}
	if s.IsComplex = v.Dtype.IsComplex(); s.IsComplex {
		if err := o.CheckComplexAllowed(); err != nil {
			return err
		}
		v.Dtype, v.Length, o.Precision = v.Dtype.partDtype(), 2*v.Length, matrix.F64
	}
	if v.Length == 0 {
		s.Values.Reserve(0, o.Precision)
		return nil
	}
	o.Sparse, o.spool = false, nil
	in, err := Array{Rows: 1, Cols: v.Length, Dtype: v.Dtype}.Read(ctx, v.Reader, UnknownSize, o, v.newSizeError)
	if err == nil {
		x := in.X.(*matrix.Dense)
		s.Values = floatList{matrix.Values[float32](x), matrix.Values[float64](x)}
	}
	return err
}

// ReadConcurrently reads the values while it runs the tasks that read the other arrays.
func (s *SparseArrays) ReadConcurrently(ctx context.Context, o Options, values Vector, tasks ...func() error) error {
	return runTasks(o.Threads, slices.Insert(tasks, 0, func() error { return s.ReadValues(ctx, values, o) })...)
}

// BuildDescribed is Build followed by Result.DescribeAsSparse.
func (s *SparseArrays) BuildDescribed(o Options, kind string) (*Result, error) {
	in, err := s.Build(o)
	if err != nil {
		return nil, err
	}
	in.DescribeAsSparse(kind)
	return in, nil
}
