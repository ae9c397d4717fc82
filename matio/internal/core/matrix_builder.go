package core

import (
	"fmt"
	"runtime/debug"
	"slices"
	"sync"

	"betanmf/internal/memory"
	"betanmf/internal/parallel"
	"betanmf/internal/unsafeslice"
	"betanmf/matrix"
)

// BuilderGrowthStep is the minimum number of bytes by which a builder grows between checks of the free memory. It is
// also the minimum that Build copies before it releases memory.
const BuilderGrowthStep = 16 << 20

// IsMostlyZero reports whether at most 20% of the entries are nonzero, in which case Options.Sparse gives a sparse
// matrix.
func IsMostlyZero(nonzeros, entries int) bool { return 5*nonzeros <= entries }

// MatrixBuilder accumulates a matrix whose size or density is unknown until all of it has been read.
type MatrixBuilder struct {
	Options
	InputSize int64 // in bytes, or UnknownSize

	mu                       sync.Mutex
	slab                     []byte // the unused part of the current slab
	blocks                   []entryBlock
	EntryCount, nonzeroCount int
	hasFloat64               bool // some block is in float64
	heldBytes, checkedBytes  int  // the size of the blocks now, and at the last memory check
	inputBytes               int
	labelMeter               memory.Meter
	spillFile                FileVector // holds the blocks if there is a spool
}

// allocateBytes returns non-nil storage for a block. A large builder allocates it from slabs of huge pages, which cause
// far fewer page faults.
func (p *MatrixBuilder) allocateBytes(bytes int) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	taken := (bytes + 7) &^ 7
	if len(p.slab) <= taken {
		p.slab = allocateAligned(max(taken+8, min(2*p.heldBytes, BuilderGrowthStep/2)))
		memory.AdviseHugePages(p.slab)
	}
	buffer := p.slab[:bytes:taken]
	p.slab = p.slab[taken:]
	return buffer
}

// Add adds a block that was parsed from inputBytes bytes of the input. It is safe for concurrent use.
func (p *MatrixBuilder) Add(b entryBlock, inputBytes int) error {
	p.mu.Lock()
	err := p.labelMeter.AddStrings(b.Labels, "labels")
	if p.mu.Unlock(); err != nil {
		return err
	}
	if p.spool != nil {
		return p.spillBlock(b)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.blocks = append(p.blocks, b)
	p.EntryCount, p.nonzeroCount, p.hasFloat64 = p.EntryCount+b.entryCount, p.nonzeroCount+b.nonzeroCount, p.hasFloat64 || len(b.F64) > 0
	p.heldBytes, p.inputBytes = p.heldBytes+b.byteCount(), p.inputBytes+inputBytes
	if p.heldBytes < p.checkedBytes+p.getGrowthStep() {
		return nil
	}
	p.checkedBytes = p.heldBytes
	// Memory is needed for the next growth step, and for one step of Build. If the input's size is known, fail early when
	// even half of the projected remainder does not fit.
	expectedBytes := float64(p.heldBytes) * (float64(p.InputSize)/float64(p.inputBytes) - 1)
	return memory.Check(max(float64(2*p.getGrowthStep()), expectedBytes/2), "the rest of the matrix, at minimum,", blocksHint)
}

func (p *MatrixBuilder) getUsage() (nonzeros, bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.nonzeroCount, p.heldBytes
}

func (p *MatrixBuilder) getGrowthStep() int { return max(BuilderGrowthStep, p.heldBytes/16) }

// Build moves the blocks into one matrix. They hold its rows in order, or its columns if byColumn is true.
func (p *MatrixBuilder) Build(rows, cols int, byColumn bool) (matrix.Matrix, error) {
	if byColumn {
		rows, cols = cols, rows
	}
	p.slab = nil
	slices.SortFunc(p.blocks, func(a, b entryBlock) int { return a.sortKey - b.sortKey })
	var labels []string
	for _, b := range p.blocks {
		labels = append(labels, b.Labels...)
	}
	if p.hasFloat64 {
		p.Precision = matrix.F64
	}
	build := buildDense[float32]
	switch sparse := IsMostlyZero(p.nonzeroCount, p.EntryCount) && max(rows, cols) <= matrix.MaxDimension; {
	case p.spool != nil:
		build = buildSpilled
	case sparse && p.Precision == matrix.F64:
		build = buildSparse[float64]
	case sparse:
		build = buildSparse[float32]
	case p.Precision == matrix.F64:
		build = buildDense[float64]
	}
	x, err := build(p, rows, cols)
	if err != nil {
		return nil, err
	}
	if matrix.SetLabels(x, labels, nil); byColumn {
		x = matrix.TransposeInPlace(x, p.Threads)
	}
	return x, nil
}

// releaseMemory returns the garbage of a large builder to the operating system.
func (p *MatrixBuilder) releaseMemory() {
	if p.heldBytes > BuilderGrowthStep {
		debug.FreeOSMemory()
	}
}

// moveBlocks calls move for each block, with the numbers of entries and nonzeros before it, and frees the block. A new
// matrix becomes resident only as it is written, so peak memory stays near one copy.
func (p *MatrixBuilder) moveBlocks(move func(b *entryBlock, entries, nonzeros int)) {
	type sums struct{ entries, nonzeros, bytes int }
	before := make([]sums, len(p.blocks)+1)
	for i, b := range p.blocks {
		before[i+1] = sums{before[i].entries + b.entryCount, before[i].nonzeros + b.nonzeroCount, before[i].bytes + b.byteCount()}
	}
	for from, to := 0, 0; from < len(p.blocks); from = to {
		for to < len(p.blocks) && before[to].bytes-before[from].bytes < p.getGrowthStep() {
			to++
		}
		parallel.For(p.Threads, to-from, func(i int) {
			move(&p.blocks[from+i], before[from+i].entries, before[from+i].nonzeros)
			p.blocks[from+i] = entryBlock{}
		})
		p.releaseMemory()
	}
}

func buildDense[T matrix.Float](p *MatrixBuilder, rows, cols int) (matrix.Matrix, error) {
	p.releaseMemory() // otherwise the matrix may reuse dirty pages, and clearing those makes it all resident
	growth := float64(p.EntryCount*p.Precision.Bytes() - p.heldBytes)
	if err := memory.Check(growth, fmt.Sprintf("the rest of a %d×%d matrix in %s", rows, cols, p.Precision), blocksHint); err != nil {
		return nil, err
	}
	x := allocateUnchecked(rows, cols, p.Precision)
	p.moveBlocks(func(b *entryBlock, offset, _ int) { unpackNonzeros(matrix.Values[T](x)[offset:], b) })
	return x, nil
}

func buildSparse[T matrix.Float](p *MatrixBuilder, rows, cols int) (matrix.Matrix, error) {
	p.releaseMemory()
	if err := checkOffsetMemory(rows); err != nil {
		return nil, err
	}
	c := matrix.Compressed[T]{Rows: rows, Cols: cols, Starts: make([]int64, rows+1), Indices: make([]int32, p.nonzeroCount), Values: make([]T, p.nonzeroCount)}
	memory.AdviseHugePages(unsafeslice.As[byte](c.Indices))
	memory.AdviseHugePages(unsafeslice.As[byte](c.Values))
	p.moveBlocks(func(b *entryBlock, first, offset int) {
		b.dropZeros()
		convertValues(c.Values[offset:], b.F32)
		convertValues(c.Values[offset:], b.F64)
		// A block sets the offset at the end of each row that ends in it.
		offsets := b.offsets
		for row := first / cols; row*cols < first+b.entryCount; row++ {
			start, indices, n := row*cols-first, c.Indices[offset:], 0
			for ; n < len(offsets) && int(offsets[n]) < start+cols; n++ {
				indices[n] = int32(int(offsets[n]) - start)
			}
			if offsets, offset = offsets[n:], offset+n; start+cols <= b.entryCount {
				c.Starts[row+1] = int64(offset)
			}
		}
	})
	return matrix.NewSparse(c, p.Threads)
}
