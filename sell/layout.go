package sell

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sort"

	"betanmf/internal/inputerror"
)

// Options selects a layout. A zero field is chosen from the data.
type Options struct {
	// C is the number of rows in a chunk, up to MaxC. SIMD needs a multiple of 8.
	C int
	// Sigma is the number of rows that are sorted together: from 1, for no
	// sorting, to All.
	Sigma int
	// MaxLength is the maximum length of a row. A longer row is split into pieces. All disables splitting.
	MaxLength int
	// Threads is the maximum number of threads. Zero means one for each core.
	Threads int
}

// All and MaxC are the maximum values of the options.
const All, MaxC = math.MaxInt32, 1024

const (
	// Each piece needs its own partial sum in a product. The default MaxLength is therefore at least minPieceLength,
	// and gives about targetPieceCount pieces, or one for every four rows and columns if that is more.
	minPieceLength, targetPieceCount = 256, 1 << 15
	// The default C is halved while the occupancy is below minOccupancy.
	minOccupancy = 0.75
	// The default σ is the smallest that stores at most maxSortingOverhead times as many entries as a full sort.
	maxSortingOverhead = 1.03
)

// Layout gives the storage offsets of a matrix's entries. It depends only on the row lengths, so the host can
// compute it and a device can fill in the entries.
//
// A slot is a row of a chunk, and holds a row of the matrix or a piece of one.
// Entry j of slot s lies at Starts[s/C] + s%C + j·C.
type Layout struct {
	Rows, Cols          int
	C, Sigma, MaxLength int
	// Stored counts the entries, without the padding.
	Stored int
	// Starts has the offset of each chunk, followed by the end of the last chunk.
	Starts []int64

	// Lengths and Slots have the number of entries in each row, and its first slot.
	Lengths, Slots []int32
	// Long lists the rows that are split. A row with 2^a pieces has them Strides[a] slots apart, so that pieces that
	// cover about the same columns are adjacent.
	Long    []int32
	Strides [32]int32
	// Pieces counts the slots that hold pieces. They come first.
	Pieces int

	// Owners has each slot's 1-based row index, or 0 for an empty slot.
	Owners []int32
	// Targets is Owners, but with Rows + 1 + s for a slot s that holds a piece.
	Targets []int32
}

// NewLayout computes the layout for rows of the given lengths, and retains that slice. Unless the options set C,
// it is a power of two up to maxChunkRows.
func NewLayout(lengths []int32, cols, maxChunkRows int, o Options) (*Layout, error) {
	if o.C < 0 || o.C > MaxC || min(o.Sigma, o.MaxLength, o.Threads) < 0 {
		return nil, inputerror.Errorf("the options of SELL-C-σ are %+v; none may be negative, and C is at most %d", o, MaxC)
	}
	l := &Layout{Rows: len(lengths), Cols: cols, C: cmp.Or(o.C, maxChunkRows), Sigma: min(o.Sigma, All), Lengths: lengths}
	for _, length := range lengths {
		l.Stored += int(length)
	}
	l.MaxLength = min(cmp.Or(o.MaxLength, max(minPieceLength, l.Stored/max((l.Rows+cols)/4, targetPieceCount))), All)

	order := sortByDescendingLength(lengths)
	long := sort.Search(len(order), func(i int) bool { return int(lengths[order[i]]) <= l.MaxLength })
	l.Long = slices.Clone(order[:long])
	for _, row := range l.Long {
		l.Strides[l.getLog2PieceCount(int(row))]++
		l.Pieces += 1 << l.getLog2PieceCount(int(row))
	}
	if l.Rows+l.Pieces+MaxC > math.MaxInt32 {
		return nil, inputerror.Errorf("%d rows and %d pieces of rows are more than SELL-C-σ can index; raise MaxLength, or use fewer rows", l.Rows, l.Pieces)
	}
	l.Slots = make([]int32, l.Rows)
	slots := l.assignPieceSlots()

	short := order[long:]
	for o.C == 0 && l.C > 1 && float64(l.Stored) < minOccupancy*float64(l.assignShortSlots(slots, short)) {
		l.C /= 2
	}
	l.chooseWindows(slots, short)
	l.Targets = slices.Clone(l.Owners)
	for slot := range l.Pieces {
		l.Targets[slot] = int32(l.Rows + 1 + slot)
	}
	return l, nil
}

// sortByDescendingLength is a stable counting sort of the rows.
func sortByDescendingLength(lengths []int32) []int32 {
	if len(lengths) == 0 {
		return nil
	}
	longest := slices.Max(lengths)
	next := make([]int32, int(longest)+2)
	for _, length := range lengths {
		next[int(longest-length)+1]++
	}
	for i := range next[1:] {
		next[i+1] += next[i]
	}
	order := make([]int32, len(lengths))
	for row, length := range lengths {
		order[next[longest-length]] = int32(row)
		next[longest-length]++
	}
	return order
}

// getLog2PieceCount returns log₂ of a row's number of pieces.
func (l *Layout) getLog2PieceCount(row int) int {
	if int(l.Lengths[row]) <= l.MaxLength {
		return 0
	}
	return bits.Len32(uint32(l.Lengths[row]-1) / uint32(l.MaxLength))
}

// Cut returns a row's number of pieces, the length of each piece (the last ones may be shorter), and the distance
// in slots between consecutive pieces. A row that is not split is one piece.
func (l *Layout) Cut(row int) (count, pieceLength, stride int) {
	log2Count := l.getLog2PieceCount(row)
	return 1 << log2Count, (int(l.Lengths[row]) + 1<<log2Count - 1) >> log2Count, int(l.Strides[log2Count])
}

// getSlotOffset returns the offset of a slot's first entry.
func (l *Layout) getSlotOffset(slot int) int {
	return int(l.Starts[uint32(slot)/uint32(l.C)]) + int(uint32(slot)%uint32(l.C))
}

// assignPieceSlots assigns the slots of the long rows. It returns the array of slot lengths, which
// assignShortSlots completes.
func (l *Layout) assignPieceSlots() (lengths []int32) {
	slots := l.Pieces + l.Rows - len(l.Long)
	lengths, l.Owners = make([]int32, slots), make([]int32, slots+MaxC)
	for rows, first := l.Long, 0; len(rows) > 0; {
		count, _, stride := l.Cut(int(rows[0]))
		for rank, row := range rows[:stride] {
			l.Slots[row] = int32(first + rank)
			_, pieceLength, _ := l.Cut(int(row))
			for piece := range count {
				slot := first + rank + piece*stride
				lengths[slot], l.Owners[slot] = int32(min(pieceLength, max(int(l.Lengths[row])-piece*pieceLength, 0))), row+1
			}
		}
		rows, first = rows[stride:], first+count*stride
	}
	return lengths
}

// assignShortSlots assigns the slots after the pieces to the short rows, in the given order, and returns Size.
func (l *Layout) assignShortSlots(lengths, short []int32) int {
	for i, row := range short {
		slot := l.Pieces + i
		lengths[slot], l.Owners[slot], l.Slots[row] = l.Lengths[row], row+1, int32(slot)
	}
	l.Starts = append(l.Starts[:0], 0)
	for chunk := range slices.Chunk(lengths, l.C) {
		l.Starts = append(l.Starts, int64(l.Size())+int64(l.C)*int64(slices.Max(chunk)))
	}
	l.Owners = l.Owners[:l.Chunks()*l.C]
	return l.Size()
}

// chooseWindows sorts the short rows, which are given fully sorted, within windows of σ rows. If σ is 0, it also
// chooses σ. Small windows improve the locality of a product's results, and often of its operands.
func (l *Layout) chooseWindows(lengths, sorted []int32) {
	if l.Sigma >= len(sorted) {
		l.assignShortSlots(lengths, sorted)
		return
	}
	ranks, rank := make([]uint32, l.Rows), uint32(0) // among the short rows
	for row, length := range l.Lengths {
		if ranks[row] = rank; int(length) <= l.MaxLength {
			rank++
		}
	}
	order := make([]int32, len(sorted))
	arrange := func() int {
		filled := make([]int, len(sorted)/l.Sigma+1)
		for _, row := range sorted {
			window := int(ranks[row] / uint32(l.Sigma))
			order[window*l.Sigma+filled[window]] = row
			filled[window]++
		}
		return l.assignShortSlots(lengths, order)
	}
	if l.Sigma > 0 {
		arrange()
		return
	}
	maxSize := maxSortingOverhead * float64(l.assignShortSlots(lengths, sorted))
	for l.Sigma = 1; float64(arrange()) > maxSize; {
		l.Sigma = min(max(8*l.Sigma, 8*l.C), All)
	}
}

// Chunks returns the number of chunks.
func (l *Layout) Chunks() int { return len(l.Starts) - 1 }

// Size returns the number of entries, with the padding.
func (l *Layout) Size() int { return int(l.Starts[l.Chunks()]) }

// Occupancy returns Stored divided by Size, or 1 for a matrix of zeros.
func (l *Layout) Occupancy() float64 {
	if l.Size() == 0 {
		return 1
	}
	return float64(l.Stored) / float64(l.Size())
}

// slotCost is the fixed overhead of a slot, in entries.
const slotCost = 4

// Work returns the cost of a product, in entries.
func (l *Layout) Work() int { return l.Size() + slotCost*len(l.Owners) }

// Span divides the chunks among tasks of about equal work, and returns one task's range [first, end).
func (l *Layout) Span(task, tasks int) (first, end int) {
	findBoundary := func(task int) int {
		work := task * (l.Work()/tasks + 1)
		return sort.Search(l.Chunks(), func(chunk int) bool { return int(l.Starts[chunk])+slotCost*l.C*chunk >= work })
	}
	return findBoundary(task), findBoundary(task + 1)
}

// Bands splits rows of the given lengths into at most count ranges with about equal numbers of entries. It returns
// the first row of each range, followed by the number of rows.
func Bands(lengths []int32, count int) []int32 {
	total := 0
	for _, length := range lengths {
		total += int(length) + slotCost
	}
	boundaries, work := []int32{0}, 0
	for row, length := range lengths {
		if work >= len(boundaries)*(total/count+1) {
			boundaries = append(boundaries, int32(row))
		}
		work += int(length) + slotCost
	}
	return append(boundaries, int32(len(lengths)))
}
