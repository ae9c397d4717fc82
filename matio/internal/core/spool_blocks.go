package core

import (
	"cmp"
	"slices"
	"sort"
	"sync"

	"betanmf/internal/intmath"
	"betanmf/internal/sliceutil"
	"betanmf/internal/unsafeslice"
	"betanmf/matrix"
)

// This file stores the blocks of a MatrixBuilder in a spool.

// spillExtent locates a block in the spill file, which has its values followed by its offsets, if it is packed.
type spillExtent struct {
	offset              int64
	valueCount          int
	isFloat64, isPacked bool
}

// spillBlock writes b to the spill file, and keeps only its labels and file offset in memory.
func (p *MatrixBuilder) spillBlock(b entryBlock) (err error) {
	p.mu.Lock()
	if p.spillFile.File == nil {
		p.spillFile, err = p.spool.CreateVector("", HostDtype("u1"))
	}
	file, offset := p.spillFile.File, int64(p.spillFile.Length)
	p.blocks = append(p.blocks, entryBlock{sortKey: b.sortKey, entryCount: b.entryCount, Labels: b.Labels, extent: spillExtent{offset, b.Len(), b.F64 != nil, b.offsets != nil}})
	p.EntryCount, p.hasFloat64, p.spillFile.Length = p.EntryCount+b.entryCount, p.hasFloat64 || len(b.F64) > 0, p.spillFile.Length+b.byteCount()
	p.mu.Unlock()
	for _, part := range [][]byte{unsafeslice.As[byte](b.F64), unsafeslice.As[byte](b.F32), unsafeslice.As[byte](b.offsets)} {
		if err == nil {
			_, err = file.WriteAt(part, offset)
		}
		offset += int64(len(part))
	}
	return err
}

// spilledMatrix is the matrix.Source of the blocks in a spill file.
type spilledMatrix struct {
	StoredMatrix // holds the file
	blocks       []entryBlock
	starts       []int // the number of entries before each block
	buffers      sync.Pool
}

func buildSpilled(p *MatrixBuilder, rows, cols int) (matrix.Matrix, error) {
	s := &spilledMatrix{StoredMatrix: StoredMatrix{Values: p.spillFile}, blocks: p.blocks, starts: []int{0}, buffers: sync.Pool{New: func() any { return new([]uint64) }}}
	for i, b := range p.blocks {
		s.starts, p.blocks[i].Labels = append(s.starts, s.starts[i]+b.entryCount), nil
	}
	return matrix.NewBlocks(matrix.Layout{Rows: rows, Cols: cols}, p.Precision, s)
}

// ReadValues never returns matrix.ErrRange, because the matrix is F64 if any block is.
func (s *spilledMatrix) ReadValues(into *matrix.Dense, from int64, threads int) error {
	return cmp.Or(readSpilled(s, matrix.Values[float32](into), int(from), threads), readSpilled(s, matrix.Values[float64](into), int(from), threads))
}

func readSpilled[T matrix.Float](s *spilledMatrix, into []T, from, threads int) error {
	if len(into) == 0 {
		return nil
	}
	first, end := sort.SearchInts(s.starts, from+1)-1, sort.SearchInts(s.starts, from+len(into))
	return ForEachRange(threads, end-first, 1, func(i, _ int) error {
		buffer, start := s.buffers.Get().(*[]uint64), s.starts[first+i]
		defer s.buffers.Put(buffer)
		low, high := max(from, start), min(from+len(into), s.starts[first+i+1])
		b, err := s.load(s.blocks[first+i].extent, low-start, high-start, buffer)
		if err != nil {
			return err
		}
		if b.offsets != nil {
			clear(into[low-from : high-from])
		}
		unpackNonzeros(into[low-from:high-from], &b)
		return nil
	})
}

// load returns the entries [low, high) of a block.
func (s *spilledMatrix) load(extent spillExtent, low, high int, buffer *[]uint64) (b entryBlock, err error) {
	size := 4 + 4*intmath.Bit(extent.isFloat64)
	*buffer = sliceutil.Resize(*buffer, 2*extent.valueCount+1)
	if extent.isPacked {
		offsets := unsafeslice.As[int32]((*buffer)[extent.valueCount:])[:extent.valueCount]
		if _, err := s.Values.File.ReadAt(unsafeslice.As[byte](offsets), extent.offset+int64(extent.valueCount*size)); err != nil {
			return b, err
		}
		first, _ := slices.BinarySearch(offsets, int32(low))
		end, _ := slices.BinarySearch(offsets, int32(high))
		b.offsets = offsets[first:end]
		for i := range b.offsets {
			b.offsets[i] -= int32(low)
		}
		low, high = first, end
	}
	stored := unsafeslice.As[byte](*buffer)[:(high-low)*size]
	if extent.isFloat64 {
		b.F64 = unsafeslice.As[float64](stored)
	} else {
		b.F32 = unsafeslice.As[float32](stored)
	}
	_, err = s.Values.File.ReadAt(stored, extent.offset+int64(low*size))
	return b, err
}
