package sell

import (
	"betanmf/internal/parallel"
	"betanmf/matrix"
)

// minTaskEntries is roughly the minimum work, in entries, that justifies a separate task.
const minTaskEntries = 1 << 15

// majorSource reads a matrix by major index: by rows for CSR, and by columns for CSC. Its functions may return a
// slice of the buffer that they are given.
type majorSource[T matrix.Scalar] struct {
	lengths []int32
	width   int
	indices func(buffer *[]int32, major int) []int32
	values  func(buffer *[]T, major int) []T
}

type buffers[T matrix.Scalar] struct {
	indices []int32
	values  []T
}

func newMajorSource[T, S matrix.Scalar](c matrix.Compressed[S], convert func(buffer *[]T, values []S) []T) majorSource[T] {
	_, width := c.MajorMinorDims()
	return majorSource[T]{
		lengths: c.Lengths(), width: width,
		indices: func(_ *[]int32, major int) []int32 { return c.Indices[c.Starts[major]:c.Starts[major+1]] },
		values:  func(buffer *[]T, major int) []T { return convert(buffer, c.Values[c.Starts[major]:c.Starts[major+1]]) },
	}
}

// convert returns the matrix whose rows are the source's major vectors or, if asColumns is set, whose columns are.
func (s majorSource[T]) convert(asColumns bool, o Options) (*Matrix[T], error) {
	if asColumns {
		return s.convertColumns(o)
	}
	a, err := newMatrix[T](s.lengths, s.width, o)
	if err != nil {
		return nil, err
	}
	// Writing in slot order fills each chunk while it is in the cache.
	tasks := a.Work()/minTaskEntries + 1
	parallel.For(o.Threads, tasks, func(task int) {
		var b buffers[T]
		first, end := a.Span(task, tasks)
		for slot := first * a.C; slot < end*a.C; slot++ {
			if row := int(a.Owners[slot]) - 1; row >= 0 && int(a.Slots[row]) == slot {
				a.writeRow(row, s.indices(&b.indices, row), s.values(&b.values, row))
			}
		}
	})
	return a, nil
}

func (a *Matrix[T]) writeRow(row int, indices []int32, values []T) {
	a.forEachPiece(row, func(first, end, offset int) {
		toIndices, toValues, step := a.Indices, a.Values[:len(a.Indices)], a.C
		for e, v := range values[first:end] {
			toIndices[offset], toValues[offset] = indices[first+e]+1, v
			offset += step
		}
	})
}

// cursor is the position at which one task writes its next entry of one row.
type cursor struct {
	offset          int
	slot, remaining int32 // remaining is the slot's free capacity
}

// convertColumns scatters each column's entries to their rows. Each task first counts the entries of its range of
// columns, which determines their offsets. A row's indices are therefore sorted for any number of tasks.
func (s majorSource[T]) convertColumns(o Options) (*Matrix[T], error) {
	stored := 0
	for _, length := range s.lengths {
		stored += int(length)
	}
	// Limit the tasks so that their counts and cursors take little memory relative to the matrix.
	boundaries := Bands(s.lengths, min(parallel.Threads(o.Threads), stored/(16*s.width+minTaskEntries)+1))
	counts := make([][]int32, len(boundaries)-1)
	parallel.For(o.Threads, len(counts), func(band int) {
		var buffer []int32
		count := make([]int32, s.width)
		for major := boundaries[band]; major < boundaries[band+1]; major++ {
			for _, row := range s.indices(&buffer, int(major)) {
				count[row]++
			}
		}
		counts[band] = count
	})
	lengths := make([]int32, s.width)
	for _, count := range counts {
		for row := range count {
			count[row], lengths[row] = lengths[row], lengths[row]+count[row]
		}
	}
	a, err := newMatrix[T](lengths, len(s.lengths), o)
	if err != nil {
		return nil, err
	}
	parallel.For(o.Threads, len(counts), func(band int) {
		var b buffers[T]
		cursors := a.makeCursors(counts[band])
		for major := boundaries[band]; major < boundaries[band+1]; major++ {
			a.writeColumn(cursors, major, s.indices(&b.indices, int(major)), s.values(&b.values, int(major)))
		}
	})
	return a, nil
}

// makeCursors returns a cursor for each row, positioned after the given number of its entries.
func (l *Layout) makeCursors(skipped []int32) []cursor {
	cursors := make([]cursor, l.Rows)
	for row, skipped := range skipped {
		if skipped < l.Lengths[row] {
			_, pieceLength, stride := l.Cut(row)
			slot, within := int(l.Slots[row])+int(skipped)/pieceLength*stride, int(skipped)%pieceLength
			cursors[row] = cursor{l.getSlotOffset(slot) + within*l.C, int32(slot), int32(pieceLength - within)}
		}
	}
	return cursors
}

func (a *Matrix[T]) writeColumn(cursors []cursor, col int32, rows []int32, values []T) {
	toIndices, toValues, step := a.Indices, a.Values[:len(a.Indices)], a.C
	for e, v := range values[:len(rows)] {
		c := &cursors[rows[e]]
		if c.remaining == 0 {
			_, pieceLength, stride := a.Cut(int(rows[e]))
			*c = cursor{a.getSlotOffset(int(c.slot) + stride), c.slot + int32(stride), int32(pieceLength)}
		}
		toIndices[c.offset], toValues[c.offset] = col+1, v
		c.offset += step
		c.remaining--
	}
}
