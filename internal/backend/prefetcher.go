package backend

import (
	"iter"
	"math/bits"

	"betanmf/matrix"
)

// BlockBytes returns the size of a block for a memory of the given size. It determines the order of the sums, so
// it changes in few steps, and is constant from 8 GiB on.
func BlockBytes(memory int) int {
	const divisor, maxBytes = 32, 256 << 20
	return min(1<<bits.Len(uint(memory/divisor))/2, maxBytes)
}

// BlockPrefetcher supplies the blocks of X to a pass, converted as its engine needs. It caches as many as fit, and
// reads each of the others while the previous one is in use.
type BlockPrefetcher[B any] struct {
	// Edges are the boundaries of the blocks, relative to this process's first row or column.
	Edges []int

	x         *matrix.Blocks
	first     int
	threads   int
	prepare   func(matrix.Matrix) (B, error)
	growth    int // of a block, when it is prepared
	freeBytes int

	cached           []*loadedBlock[B]
	isDeviceResident []bool
	buffers          [2]matrix.Buffer
	reads            int
	pending          chan *loadedBlock[B] // nil unless a read has begun

	// During interleave:
	yield  func(struct{}) bool // of the coroutine that is running
	shared *loadedBlock[B]     // the block that Get returned last
}

// loadedBlock is a block that has been read.
type loadedBlock[B any] struct {
	index int
	block B
	bytes int // if it is to be cached, and otherwise 0
	err   error
}

// NewBlockPrefetcher partitions p.X, which is a *matrix.Blocks, into blocks of the given size. prepare may retain
// or empty its block, and its result is growth times as large.
func NewBlockPrefetcher[B any](p Problem, blockBytes, growth int, prepare func(matrix.Matrix) (B, error)) *BlockPrefetcher[B] {
	x := p.X.(*matrix.Blocks)
	f := &BlockPrefetcher[B]{Edges: x.SplitLocalRange(blockBytes), x: x, threads: p.Threads, prepare: prepare, growth: growth}
	f.first = f.Edges[0]
	for i := range f.Edges {
		f.Edges[i] -= f.first
	}
	f.cached, f.isDeviceResident = make([]*loadedBlock[B], f.BlockCount()), make([]bool, f.BlockCount())
	f.freeBytes = p.BlockMemory - EstimatePrefetchBytes(x, blockBytes)
	return f
}

// EstimatePrefetchBytes returns the memory that a prefetcher needs for the blocks that it does not keep: two
// buffers and, if they are sparse, their converted forms and the garbage of those.
func EstimatePrefetchBytes(x *matrix.Blocks, blockBytes int) (bytes int) {
	edges := x.SplitLocalRange(blockBytes)
	for i := 1; i < len(edges) && x.Loaded() == nil; i++ {
		bytes = max(bytes, x.BytesIn(edges[i-1], edges[i]))
	}
	return bytes * map[bool]int{false: 3, true: 10}[x.IsSparse()]
}

// BlockCount returns the number of blocks.
func (f *BlockPrefetcher[B]) BlockCount() int { return len(f.Edges) - 1 }

// Get returns a block, which is valid until the next call. An error is also recorded in X.
func (f *BlockPrefetcher[B]) Get(index int) (B, error) {
	if f.yield != nil {
		f.yield(struct{}{})
	}
	loaded := f.cached[index]
	if f.shared != nil && f.shared.index == index {
		loaded = f.shared
	}
	if loaded == nil {
		if loaded = f.awaitRead(); loaded == nil || loaded.index != index {
			f.startRead(index)
			loaded = f.awaitRead()
		}
		f.x.Fail(loaded.err)
	}
	if f.yield != nil {
		f.shared = loaded
	}
	for step := 1; step < f.BlockCount() && f.pending == nil && loaded.err == nil; step++ {
		if next := (index + step) % f.BlockCount(); f.cached[next] == nil && !f.isDeviceResident[next] {
			f.startRead(next)
		}
	}
	return loaded.block, loaded.err
}

// interleave makes count calls as coroutines that take turns at each Get. If they get the same
// blocks in the same order, each block is read once for all of them.
func (f *BlockPrefetcher[B]) interleave(count int, call func(i int)) {
	resumes, yields := make([]func() (struct{}, bool), count), make([]func(struct{}) bool, count)
	for i := range resumes {
		resumes[i], _ = iter.Pull(func(yield func(struct{}) bool) { // each runs to its end below
			f.yield, yields[i] = yield, yield
			call(i)
		})
	}
	for isActive := true; isActive; {
		isActive = false
		for i, resume := range resumes {
			f.yield = yields[i]
			_, hasYielded := resume()
			isActive = isActive || hasYielded
		}
	}
	f.yield, f.shared = nil, nil
}

func (f *BlockPrefetcher[B]) startRead(index int) {
	f.reads++
	ahead, buffer, freeBytes, shouldCache := make(chan *loadedBlock[B], 1), &f.buffers[f.reads%2], f.freeBytes, !f.isDeviceResident[index]
	f.pending = ahead
	go func() {
		loaded := &loadedBlock[B]{index: index}
		defer func() { ahead <- loaded }()
		block, err := f.x.Read(f.first+f.Edges[index], f.first+f.Edges[index+1], buffer, f.threads)
		if loaded.err = err; err != nil {
			return
		}
		if bytes := block.Bytes()*f.growth + 1; f.x.Loaded() != nil {
			loaded.bytes = 1
		} else if shouldCache && bytes <= freeBytes {
			block, loaded.bytes = matrix.Copy(block, block.Precision()), bytes
		}
		loaded.block, loaded.err = f.prepare(block)
	}()
}

// awaitRead returns the block that is being read, or nil.
func (f *BlockPrefetcher[B]) awaitRead() *loadedBlock[B] {
	if f.pending == nil {
		return nil
	}
	loaded := <-f.pending
	if f.pending = nil; loaded.bytes > 0 && loaded.err == nil {
		f.cached[loaded.index], f.freeBytes = loaded, f.freeBytes-loaded.bytes
	}
	return loaded
}

// CachedFraction returns the fraction of the rows or columns that are cached.
func (f *BlockPrefetcher[B]) CachedFraction() float64 {
	rowCount := 0
	for i, block := range f.cached {
		if block != nil {
			rowCount += f.Edges[i+1] - f.Edges[i]
		}
	}
	return float64(rowCount) / float64(f.Edges[f.BlockCount()])
}

// SetDeviceResident says whether the engine holds a block by itself, so that the prefetcher need not.
func (f *BlockPrefetcher[B]) SetDeviceResident(index int, isResident bool) {
	if f.isDeviceResident[index] = isResident; isResident && f.cached[index] != nil {
		f.freeBytes, f.cached[index] = f.freeBytes+f.cached[index].bytes, nil
	}
}

// Close waits for a read that has begun.
func (f *BlockPrefetcher[B]) Close() { f.awaitRead() }
