package matrix

import (
	"cmp"
	"math"
	"sort"
	"sync"

	"gonum.org/v1/gonum/mat"

	"betanmf/cluster"
)

// Blocks is a matrix that need not fit in memory. It is read in blocks of major vectors, which are its rows or, if
// ByColumn is true, its columns. A block is a *Dense or a *Sparse in CSR, with a row for each major vector. A change to
// the entries is applied to each block as it is read, never to the source.
//
// After Partition, each MPI process has a range of the major indices. All processes must then call any method that reads
// the whole matrix.
//
// A method that cannot return a read error stores it for Err.
type Blocks struct {
	// RowLabels and ColLabels are nil, or have one label for each row or column.
	RowLabels, ColLabels []string

	majorCount, minorCount            int
	byColumn, sparse, implicitMissing bool
	precision                         Precision
	read                              blockReader
	// countBefore estimates the numbers of entries and indices that must be read for the major indices before major.
	countBefore func(major int) (entries, indices int)
	close       func() error

	group  cluster.Group
	bounds []int  // the boundaries of the processes' ranges
	local  Matrix // this process's range if it is in memory, or nil

	cachedStatistics *statistics // nil until Summarize is called
	shared           *sharedState
}

// sharedState is the state that the copies of a Blocks share.
type sharedState struct {
	mu  sync.Mutex
	err error
	// At caches the last block that it read, with its matrix and its first major index.
	owner *Blocks
	first int
	block Matrix
}

// BlockAlignment divides the number of major vectors in every block but the last of each process.
const BlockAlignment = 64

// scanBlockBytes is the size of the blocks of Each.
const scanBlockBytes = 16 << 20

func newBlocks(l Layout, p Precision) *Blocks {
	b := &Blocks{byColumn: l.ByColumn, sparse: l.Starts != nil, precision: p, shared: new(sharedState)}
	b.majorCount, b.minorCount = orient(b.byColumn, l.Rows, l.Cols)
	minorCount := b.minorCount
	b.bounds, b.countBefore = []int{0, b.majorCount}, func(major int) (int, int) { return major * minorCount, 0 }
	if b.sparse {
		b.countBefore = func(major int) (int, int) { return int(l.Starts[major]), int(l.Starts[major]) + 2*major }
	}
	return b
}

// Dims returns the numbers of rows and columns of the whole matrix, over all processes.
func (b *Blocks) Dims() (rows, cols int) { return orient(b.byColumn, b.majorCount, b.minorCount) }

// MajorMinorDims returns the number of major vectors and the length of each.
func (b *Blocks) MajorMinorDims() (majorCount, minorCount int) { return b.majorCount, b.minorCount }

// T returns a transposed view.
func (b *Blocks) T() mat.Matrix { return mat.Transpose{Matrix: b} }

// Precision returns the precision of the blocks. A block with an entry outside that precision's range is F64.
func (b *Blocks) Precision() Precision { return b.precision }

// Labels returns RowLabels and ColLabels.
func (b *Blocks) Labels() (rows, cols []string) { return b.RowLabels, b.ColLabels }

// FormatIndex names an entry for a message.
func (b *Blocks) FormatIndex(position Index) string {
	return formatIndex(position, b.RowLabels, b.ColLabels)
}

// ByColumn reports whether the major vectors are columns.
func (b *Blocks) ByColumn() bool { return b.byColumn }

// IsSparse reports whether each block is a *Sparse.
func (b *Blocks) IsSparse() bool { return b.sparse }

// HasImplicitMissing reports whether the entries that are not stored are missing.
func (b *Blocks) HasImplicitMissing() bool { return b.implicitMissing }

// Bytes estimates the size of the whole matrix in memory.
func (b *Blocks) Bytes() int { return b.BytesIn(0, b.majorCount) }

// BytesIn estimates the memory needed to read the major indices [first, end).
func (b *Blocks) BytesIn(first, end int) int {
	entriesBefore, indicesBefore := b.countBefore(first)
	entries, indices := b.countBefore(end)
	return (entries-entriesBefore)*b.precision.Bytes() + 4*(indices-indicesBefore)
}

// Close closes the source, which the copies of b share.
func (b *Blocks) Close() error {
	if b.close == nil {
		return nil
	}
	return b.close()
}

// Err returns the first read error that a method could not return.
func (b *Blocks) Err() error {
	b.shared.mu.Lock()
	defer b.shared.mu.Unlock()
	return b.shared.err
}

// Fail stores err for Err, unless it is nil or an error is already stored.
func (b *Blocks) Fail(err error) {
	b.shared.mu.Lock()
	defer b.shared.mu.Unlock()
	b.shared.err = cmp.Or(b.shared.err, err)
}

// SplitLocalRange returns the boundaries of blocks that cover LocalRange. Each block takes at most bytes, or else has
// BlockAlignment major vectors. A range that is loaded in memory is one block.
func (b *Blocks) SplitLocalRange(bytes int) []int {
	first, end := b.LocalRange()
	if b.local != nil {
		return []int{first, end}
	}
	return SplitRange(first, end, bytes, b.BytesIn)
}

// SplitRange is SplitLocalRange for the range [first, end). bytesIn returns the size of a subrange.
func SplitRange(first, end, bytes int, bytesIn func(first, end int) int) []int {
	bounds := []int{first}
	for first < end {
		steps := sort.Search((end-first)/BlockAlignment+1, func(i int) bool { return bytesIn(first, min(first+(i+1)*BlockAlignment, end)) > bytes })
		first = min(first+max(steps, 1)*BlockAlignment, end)
		bounds = append(bounds, first)
	}
	return bounds
}

// Read returns the block of the major indices [first, end), using up to threads threads (0 means every core). The block
// may be stored in into, and is then valid until into is reused. A range that is loaded in memory is not copied, and
// must not be modified.
func (b *Blocks) Read(first, end int, into *Buffer, threads int) (Matrix, error) {
	if local, localEnd := b.LocalRange(); b.local != nil && first == local && end == localEnd {
		return b.local, nil
	}
	return b.read(first, end, b.precision, into, threads)
}

// Each calls visit for each block of LocalRange in order, with its first major index. It stops at the first read error.
func (b *Blocks) Each(threads int, visit func(block Matrix, first int)) error {
	var buffer Buffer
	bounds := b.SplitLocalRange(scanBlockBytes)
	for i, first := range bounds[:len(bounds)-1] {
		block, err := b.Read(first, bounds[i+1], &buffer, threads)
		if err != nil {
			return err
		}
		visit(block, first)
	}
	return nil
}

// At returns the entry in row i and column j. It reads and caches a block that begins there, so it is fast only if the
// major indices are visited in order.
func (b *Blocks) At(i, j int) float64 {
	const bytes = 1 << 20
	major, position := orient(b.byColumn, i, j)
	if uint(major) >= uint(b.majorCount) || uint(position) >= uint(b.minorCount) {
		panic(mat.ErrIndexOutOfRange)
	}
	if first, end := b.LocalRange(); b.local != nil && first <= major && major < end {
		return b.local.At(major-first, position)
	}
	n := b.shared
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.owner != b || major < n.first || major >= n.first+countRows(n.block) {
		block, err := b.read(major, b.FindBlockEnd(major, bytes), b.precision, new(Buffer), 1)
		if n.err = cmp.Or(n.err, err); err != nil {
			return math.NaN()
		}
		n.owner, n.first, n.block = b, major, block
	}
	return n.block.At(major-n.first, position)
}

// FindBlockEnd returns the end of the longest block from the major index first that takes at most
// maxBytes. The block has at least one major vector.
func (b *Blocks) FindBlockEnd(first, maxBytes int) int {
	return first + 1 + sort.Search(b.majorCount-first-1, func(extra int) bool { return b.BytesIn(first, first+extra+2) > maxBytes })
}

func countRows(x Matrix) int {
	rows, _ := x.Dims()
	return rows
}

// statistics is the result of a pass over the whole matrix.
type statistics struct {
	Summary Summary
	Stored  int
}

// Summarize reads the matrix once, and caches the result until the matrix changes. For a dense matrix that is stored by
// columns, EntryCount.First is the first entry in storage order.
func (b *Blocks) Summarize(threads int) Summary {
	if b.cachedStatistics != nil {
		return b.cachedStatistics.Summary
	}
	join := func(a, b statistics) statistics { return statistics{a.Summary.merge(b.Summary), a.Stored + b.Stored} }
	all := statistics{Summary: newEmptySummary()}
	err := b.Each(threads, func(block Matrix, first int) {
		local := statistics{block.Summarize(threads), Stored(block)}
		for _, t := range local.Summary.getCounts() {
			if t.Count > 0 {
				t.First.Row, t.First.Col = orient(b.byColumn, first+t.First.Row, t.First.Col)
			}
		}
		all = join(all, local)
	})
	if err = cluster.AllReduceError(b.group, err); err == nil {
		all, err = cluster.Merge(b.group, all, join)
	}
	b.Fail(err)
	b.cachedStatistics = &all
	return all.Summary
}

// Stored returns the number of stored entries. It calls Summarize.
func (b *Blocks) Stored() int {
	b.Summarize(0)
	return b.cachedStatistics.Stored
}
