package matrix

import (
	"errors"
	"fmt"

	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/internal/unsafeslice"
)

// Layout describes how a Source stores a matrix: row by row or, if ByColumn is true, column by column.
type Layout struct {
	Rows, Cols int
	ByColumn   bool
	// Starts is as in Compressed, or nil if every entry is stored.
	Starts []int64
}

// orient converts a row and a column to a major and a minor index, and back.
func orient[T any](byColumn bool, i, j T) (T, T) {
	if byColumn {
		return j, i
	}
	return i, j
}

// Source reads any range of the stored entries of a matrix, such as one in a file. It must be safe for concurrent use.
type Source interface {
	// ReadValues fills into with the entries that begin at the offset from. It returns ErrRange if into is F32 and an entry
	// is outside float32's normal range.
	ReadValues(into *Dense, from int64, threads int) error
	// ReadIndices is ReadValues for the minor indices of a sparse matrix: the columns in CSR, or the rows in CSC.
	ReadIndices(into []int32, from int64, threads int) error
	Close() error
}

// ErrRange is returned by a Source whose entries must be read in F64.
var ErrRange = errors.New("an entry is outside float32's range")

// NewBlocks returns the matrix that s stores, to be read in precision p. Its entries
// are checked as they are read.
func NewBlocks(l Layout, p Precision, s Source) (*Blocks, error) {
	b := newBlocks(l, p)
	b.close = s.Close
	if l.Starts == nil {
		minorCount := b.minorCount
		b.read = func(first, end int, p Precision, into *Buffer, threads int) (Matrix, error) {
			return readValues(s, end-first, minorCount, int64(first)*int64(minorCount), p, into, threads)
		}
		return b, nil
	}
	if err := checkDimensions(l.Rows, l.Cols); err != nil {
		return nil, err
	}
	b.read = b.newSparseReader(s, l.Starts)
	return b, checkStarts(l.Starts, l.Rows, l.Cols, b.majorCount)
}

// blockReader returns the major vectors [first, end) as the rows of a *Dense, or of a *Sparse in CSR.
type blockReader func(first, end int, p Precision, into *Buffer, threads int) (Matrix, error)

func readValues(s Source, rows, cols int, from int64, p Precision, into *Buffer, threads int) (*Dense, error) {
	values := into.reuseDense(rows, cols, p)
	err := s.ReadValues(values, from, threads)
	if errors.Is(err, ErrRange) && p == F32 {
		return readValues(s, rows, cols, from, F64, into, threads)
	}
	return values, err
}

func (b *Blocks) newSparseReader(s Source, starts []int64) blockReader {
	minorCount := b.minorCount
	return func(first, end int, p Precision, into *Buffer, threads int) (Matrix, error) {
		from, count := starts[first], int(starts[end]-starts[first])
		values, err := readValues(s, 1, count, from, p, into, threads)
		if err != nil {
			return nil, err
		}
		indices := reuseArray[int32](&into.indices, count)
		if err := s.ReadIndices(indices, from, threads); err != nil {
			return nil, err
		}
		rebased := into.rebaseStarts(starts[first : end+1])
		var x *Sparse
		if values.Precision() == F64 {
			x, err = NewSparse(Compressed[float64]{end - first, minorCount, false, rebased, indices, values.f64}, threads)
		} else {
			x, err = NewSparse(Compressed[float32]{end - first, minorCount, false, rebased, indices, values.f32}, threads)
		}
		if err != nil {
			return nil, fmt.Errorf("from stored entry %d on: %w", from, err)
		}
		return x, nil
	}
}

func checkStarts(starts []int64, rows, cols, majorCount int) error {
	if len(starts) != majorCount+1 {
		return inputerror.Errorf("indptr has %d offsets, and a %d×%d matrix needs %d", len(starts), rows, cols, majorCount+1)
	}
	if starts[0] != 0 {
		return inputerror.Errorf("indptr begins with %d, and should begin with 0", starts[0])
	}
	for i := range majorCount {
		if starts[i] > starts[i+1] {
			return inputerror.Errorf("indptr[%d] is %d, which is less than the offset before it", i+1, starts[i+1])
		}
	}
	return nil
}

// BlocksOf returns x in blocks, each of which is a copy.
func BlocksOf(x Matrix) *Blocks {
	var b *Blocks
	switch x := x.(type) {
	case *Blocks:
		return x
	case *Dense:
		b = newBlocks(Layout{Rows: x.rows, Cols: x.cols}, x.Precision())
		b.read = func(first, end int, p Precision, into *Buffer, _ int) (Matrix, error) {
			block := into.reuseDense(end-first, x.cols, p)
			block.copyFrom(x.Rows(first, end))
			return block, nil
		}
	case *Sparse:
		b = newBlocks(x.layout, x.Precision())
		csr := new(*x)
		if b.implicitMissing = x.implicitMissing; x.ByColumn() {
			csr = x.TransposeInPlace()
		}
		b.read = func(first, end int, p Precision, _ *Buffer, _ int) (Matrix, error) {
			return csr.Rows(first, end).Copy(p), nil
		}
	}
	b.RowLabels, b.ColLabels = x.Labels()
	return b
}

// Buffer is memory that successive reads reuse. The zero value is ready to use.
type Buffer struct{ values, indices, starts []uint64 }

// reuseArray returns count elements with unspecified contents, and grows *array if necessary.
func reuseArray[T any](array *[]uint64, count int) []T {
	const slack = 16 // blocks of a sparse matrix differ a little in size
	if have := unsafeslice.As[T](*array); *array != nil && len(have) >= count {
		return have[:count:count]
	}
	each := len(unsafeslice.As[byte](make([]T, 1)))
	*array = make([]uint64, (count+count/slack)*each/8+1)
	memory.AdviseHugePages(unsafeslice.As[byte](*array))
	return unsafeslice.As[T](*array)[:count:count]
}

func (b *Buffer) reuseDense(rows, cols int, p Precision) *Dense {
	if p == F64 {
		return wrap(rows, cols, reuseArray[float64](&b.values, rows*cols))
	}
	return wrap(rows, cols, reuseArray[float32](&b.values, rows*cols))
}

// rebaseStarts returns a copy of starts, shifted to begin at 0.
func (b *Buffer) rebaseStarts(starts []int64) []int64 {
	rebased := reuseArray[int64](&b.starts, len(starts))
	for i, start := range starts {
		rebased[i] = start - starts[0]
	}
	return rebased
}
