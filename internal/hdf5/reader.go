package hdf5

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"strconv"
	"sync"
	"unsafe"

	"github.com/klauspost/compress/zlib"

	"betanmf/internal/memory"
	"betanmf/internal/parallel"
)

const (
	// The approximate size of a tile if this package inflates its chunks, and if libhdf5 reads it.
	directTileBytes, libraryTileBytes = 128 << 10, 1 << 20
	// maxDirectChunkEntries is the number of entries in the largest chunk that this package inflates itself.
	maxDirectChunkEntries = 32 << 20
)

// Reader reads any range of the entries of a dataset in row-major order. It is safe for concurrent use.
type Reader struct {
	*Object
	storage
	size, width           int    // bytes per entry, and entries per row
	chunkShape, tileShape [2]int // a tile is the group of chunks in one task
	direct                bool   // this package inflates the chunks, and not libhdf5
	tileReaders           sync.Pool
}

// Reader opens a numeric dataset of up to three dimensions. With three, each plane counts as one row, and must be read
// whole.
func (o *Object) Reader() (*Reader, error) {
	r := &Reader{Object: o, width: 1, chunkShape: [2]int{1, 1}, tileReaders: sync.Pool{New: func() any { return new(tileReader) }}}
	r.size, _ = strconv.Atoi(o.Code[1:])
	var err error
	if runOnLibraryThread(func() { r.storage, err = o.inspectStorage(); r.direct = c.H5Tequal(o.stored, o.native) > 0 }); err != nil {
		return nil, err
	}
	// Chunks that were never written count as zeros, so a small file can claim any shape.
	if total := o.Entries() * float64(r.size); total > 2000*float64(r.bytes) {
		if err := memory.Check(total, o.Path+", which the file holds only in part,", "check its shape"); err != nil {
			return nil, err
		}
	}
	if len(o.Shape) == 2 {
		r.width = max(o.Shape[1], 1)
	}
	if copy(r.chunkShape[:], r.chunk); len(o.Shape) == 3 {
		r.width, r.direct = max(o.Shape[1]*o.Shape[2], 1), false
		r.chunkShape[1] = r.width
	}
	r.direct = r.direct && float64(r.chunkShape[0])*float64(r.chunkShape[1]) <= maxDirectChunkEntries &&
		(slices.Equal(r.filters, []int32{filterDeflate}) || slices.Equal(r.filters, []int32{filterShuffle, filterDeflate}))
	entries := libraryTileBytes / r.size
	if r.direct {
		entries = directTileBytes / r.size
	}
	r.tileShape[1] = min(max(entries/r.chunkShape[0]/r.chunkShape[1], 1)*r.chunkShape[1], r.width)
	r.tileShape[0] = max(entries/r.tileShape[1]/r.chunkShape[0], 1) * r.chunkShape[0]
	return r, nil
}

// Each reads the entries [from, from+count) on up to threads threads (0 means every core). It calls visit concurrently
// for each contiguous part, with the index of its first entry.
func (r *Reader) Each(from, count, threads int, visit func(start int, entries []byte) error) error {
	if count == 0 {
		return nil
	}
	end := from + count
	all := window{top: from / r.width, bottom: (end-1)/r.width + 1, right: r.width}
	if all.bottom == all.top+1 {
		all.left, all.right = from%r.width, (end-1)%r.width+1
	}
	top, left := all.top/r.tileShape[0], all.left/r.tileShape[1]
	across := (all.right-1)/r.tileShape[1] + 1 - left
	errs := make([]error, ((all.bottom-1)/r.tileShape[0]+1-top)*across)
	parallel.For(threads, len(errs), func(task int) {
		t := r.tileReaders.Get().(*tileReader)
		defer r.tileReaders.Put(t)
		i, j := (top+task/across)*r.tileShape[0], (left+task%across)*r.tileShape[1]
		t.Reader, t.window = r, window{max(i, all.top), min(i+r.tileShape[0], all.bottom), max(j, all.left), min(j+r.tileShape[1], all.right)}
		errs[task] = t.read()
		run := t.right - t.left
		if run == r.width { // the rows are contiguous
			run *= t.bottom - t.top
		}
		for done, start := 0, t.top*r.width+t.left; done*r.size < len(t.entries) && errs[task] == nil; done, start = done+run, start+r.width {
			if first, last := max(start, from), min(start+run, end); first < last {
				errs[task] = visit(first, t.entries[(done+first-start)*r.size:][:(last-first)*r.size])
			}
		}
	})
	return cmp.Or(errs...)
}

// window is the rows [top, bottom) and the columns [left, right) of a dataset.
type window struct{ top, bottom, left, right int }

// tileReader holds the buffers and the decompressor of one thread.
type tileReader struct {
	*Reader
	window
	entries, compressed, decoded []byte
	chunks                       []packedChunk
	stream                       bytes.Reader
	inflater                     io.ReadCloser
}

type packedChunk struct {
	corner   [2]uint64
	from, to int // its range in tileReader.compressed
}

func resizeBuffer(buffer []byte, n int) []byte { return slices.Grow(buffer[:0], max(n, 16))[:n] }

// read reads the window into t.entries.
func (t *tileReader) read() error {
	rows, cols := t.bottom-t.top, t.right-t.left
	if t.entries = resizeBuffer(t.entries, rows*cols*t.size); t.direct && t.fetch() && t.inflate() {
		return nil
	}
	status := int32(-1)
	runOnLibraryThread(func() {
		start, count := []uint64{uint64(t.top), uint64(t.left)}, []uint64{uint64(rows), uint64(cols)}
		if len(t.Shape) == 3 {
			start, count = []uint64{start[0], 0, 0}, []uint64{count[0], uint64(t.Shape[1]), uint64(t.Shape[2])}
		}
		status = t.readHyperslab(t.native, start, count, unsafe.Pointer(&t.entries[0]))
	})
	if status < 0 {
		return t.newCorruptError()
	}
	return nil
}

// fetch reads the window's chunks without decompressing them, because libhdf5 would do that on one thread. It returns
// false if a chunk is absent or was stored without a filter.
func (t *tileReader) fetch() bool {
	height, width, isComplete := t.chunkShape[0], t.chunkShape[1], true
	t.chunks, t.compressed = t.chunks[:0], t.compressed[:0]
	runOnLibraryThread(func() {
		var size uint64
		var skipped uint32
		for i := t.top - t.top%height; i < t.bottom && isComplete; i += height {
			for j := t.left - t.left%width; j < t.right && isComplete; j += width {
				t.chunks = append(t.chunks, packedChunk{corner: [2]uint64{uint64(i), uint64(j)}, from: len(t.compressed)})
				chunk := &t.chunks[len(t.chunks)-1]
				if isComplete = c.H5Dget_chunk_storage_size(t.id, &chunk.corner[0], &size) >= 0 && size > 0 && size < uint64(2*height*width*t.size+1024); isComplete {
					chunk.to = chunk.from + int(size)
					t.compressed = slices.Grow(t.compressed, int(size))[:chunk.to]
					isComplete = c.H5Dread_chunk(t.id, 0, &chunk.corner[0], &skipped, unsafe.Pointer(&t.compressed[chunk.from])) >= 0 && skipped == 0
				}
			}
		}
	})
	return isComplete
}

// inflate decompresses the fetched chunks into t.entries, and reports whether it succeeded.
func (t *tileReader) inflate() bool {
	height, width, stride := t.chunkShape[0], t.chunkShape[1], t.right-t.left
	t.decoded = resizeBuffer(t.decoded, height*width*t.size+1) // the extra byte makes zlib verify the checksum
	for _, chunk := range t.chunks {
		var err error
		if t.stream.Reset(t.compressed[chunk.from:chunk.to]); t.inflater == nil {
			t.inflater, err = zlib.NewReader(&t.stream)
		} else {
			err = t.inflater.(zlib.Resetter).Reset(&t.stream, nil)
		}
		if err != nil {
			return false
		}
		if n, _ := io.ReadFull(t.inflater, t.decoded); n != len(t.decoded)-1 || t.inflater.Close() != nil {
			return false
		}
		i, j := int(chunk.corner[0]), int(chunk.corner[1])
		top, bottom, left := max(i, t.top), min(i+height, t.bottom), max(j, t.left)
		run := min(j+width, t.right) - left
		if run == width && run == stride { // the chunk's rows are contiguous in the window
			run, bottom = run*(bottom-top), top+1
		}
		for row := top; row < bottom; row++ {
			t.copyFromChunk((row-t.top)*stride+left-t.left, (row-i)*width+left-j, run)
		}
	}
	return true
}

// copyFromChunk copies n entries of the decoded chunk into the window. The shuffle filter stores the first byte of every
// entry, then every second byte, and so on.
func (t *tileReader) copyFromChunk(to, from, n int) {
	into, size, chunk := t.entries[to*t.size:][:n*t.size], t.size, t.decoded[:len(t.decoded)-1]
	if t.filters[0] != filterShuffle {
		copy(into, chunk[from*size:])
		return
	}
	for plane := range size {
		for e, b := range chunk[plane*(len(chunk)/size)+from:][:n] {
			into[e*size+plane] = b
		}
	}
}
