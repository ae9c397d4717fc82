package sell

import (
	"sync"
	"unsafe"

	"betanmf/internal/kernel"
	"betanmf/internal/memory"
	"betanmf/internal/parallel"
	"betanmf/matrix"
)

// Matrix is a sparse matrix in SELL-C-σ. It is safe for concurrent use.
type Matrix[T matrix.Scalar] struct {
	*Layout
	// Indices has the 1-based column index of each entry. Padding has the index 0 and the value 0.
	Indices []int32
	Values  []T

	threads int
	// Scratch buffers of the products: a padded copy of a block of vectors, and a task's sums.
	blocks, sums sync.Pool
}

// New converts CSR or CSC. Entries may be in any order, and duplicates are summed.
func New[T matrix.Scalar](c matrix.Compressed[T], o Options) (*Matrix[T], error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	return newMajorSource(c, func(_ *[]T, values []T) []T { return values }).convert(c.ByColumn, o)
}

// Scaled converts a real matrix, with each entry multiplied by scale and rounded to T.
func Scaled[T matrix.Float](x *matrix.Sparse, scale float64, o Options) (*Matrix[T], error) {
	if x.Precision() == matrix.F64 {
		return convertScaled[T](matrix.Arrays[float64](x), scale, o)
	}
	return convertScaled[T](matrix.Arrays[float32](x), scale, o)
}

func convertScaled[T, S matrix.Float](c matrix.Compressed[S], scale float64, o Options) (*Matrix[T], error) {
	return newMajorSource(c, func(buffer *[]T, values []S) []T {
		out := resize(buffer, len(values))
		for i, v := range values {
			out[i] = T(float64(v) * scale)
		}
		return out
	}).convert(c.ByColumn, o)
}

// Transpose returns the transpose of a, not conjugated, in a new layout.
func (a *Matrix[T]) Transpose(o Options) (*Matrix[T], error) {
	return majorSource[T]{a.Lengths, a.Cols, a.readRowIndices, a.readRowValues}.convert(true, o)
}

// Compressed returns a copy of a in CSR.
func (a *Matrix[T]) Compressed() matrix.Compressed[T] {
	c := matrix.Compressed[T]{Rows: a.Rows, Cols: a.Cols, Starts: make([]int64, 1, a.Rows+1), Indices: make([]int32, 0, a.Stored), Values: make([]T, 0, a.Stored)}
	var b buffers[T]
	for row := range a.Rows {
		c.Indices, c.Values = append(c.Indices, a.readRowIndices(&b.indices, row)...), append(c.Values, a.readRowValues(&b.values, row)...)
		c.Starts = append(c.Starts, int64(len(c.Values)))
	}
	return c
}

func (a *Matrix[T]) readRowIndices(buffer *[]int32, row int) []int32 {
	indices := readRow(a.Layout, buffer, a.Indices, row)
	for i := range indices {
		indices[i]--
	}
	return indices
}

func (a *Matrix[T]) readRowValues(buffer *[]T, row int) []T {
	return readRow(a.Layout, buffer, a.Values, row)
}

func readRow[E any](l *Layout, buffer *[]E, array []E, row int) []E {
	out := resize(buffer, int(l.Lengths[row]))
	l.forEachPiece(row, func(first, end, offset int) {
		for e := first; e < end; e, offset = e+1, offset+l.C {
			out[e] = array[offset]
		}
	})
	return out
}

// forEachPiece calls visit with each piece's range [first, end) of the row's entries, and the piece's storage
// offset.
func (l *Layout) forEachPiece(row int, visit func(first, end, offset int)) {
	_, pieceLength, stride := l.Cut(row)
	for first, slot, length := 0, int(l.Slots[row]), int(l.Lengths[row]); first < length; first, slot = first+pieceLength, slot+stride {
		visit(first, min(first+pieceLength, length), l.getSlotOffset(slot))
	}
}

func resize[E any](buffer *[]E, length int) []E {
	if length > cap(*buffer) {
		*buffer = make([]E, length, 2*length)
	}
	return (*buffer)[:length]
}

// acquireBuffer returns an uninitialized slice from a pool, and the function that returns it to the pool.
func acquireBuffer[E any](from *sync.Pool, length int) (_ []E, release func()) {
	buffer, _ := from.Get().(*[]E)
	if buffer == nil || len(*buffer) < length {
		buffer = new(make([]E, length+length/8))
	}
	return (*buffer)[:length], func() { from.Put(buffer) }
}

func newMatrix[T matrix.Scalar](lengths []int32, cols int, o Options) (*Matrix[T], error) {
	l, err := NewLayout(lengths, cols, kernel.Group, o)
	if err != nil {
		return nil, err
	}
	if err := memory.Check(float64(l.Size())*float64(4+unsafe.Sizeof(T(0))), "the matrix in SELL-C-σ", "free some memory, or use part of the matrix"); err != nil {
		return nil, err
	}
	return &Matrix[T]{Layout: l, Indices: make([]int32, l.Size()), Values: make([]T, l.Size()), threads: parallel.Threads(o.Threads)}, nil
}
