package core

import (
	"cmp"
	"slices"

	"betanmf/internal/index"
	"betanmf/internal/inputerror"
	"betanmf/internal/sliceutil"
	"betanmf/internal/unsafeslice"
	"betanmf/matrix"
)

// TripletBatch is the number of spooled triplets that are in memory at once. Tests reduce it.
var TripletBatch = 1 << 20

// SpooledTriplets is a sparse matrix in a spool. Entry e is Values[e], in row Indices[0][e] and column Indices[1][e].
type SpooledTriplets struct {
	Options
	Shape   [2]int
	Indices [2]FileVector
	Values  FileVector
}

func NewSpooledTriplets(rows, cols int, o Options) (*SpooledTriplets, error) {
	t := &SpooledTriplets{Options: o, Shape: [2]int{rows, cols}}
	var errs [3]error
	t.Indices[0], errs[0] = o.spool.CreateVector("row", HostDtype("i4"))
	t.Indices[1], errs[1] = o.spool.CreateVector("col", HostDtype("i4"))
	t.Values, errs[2] = o.spool.CreateVector("data", HostDtype("f8"))
	return t, cmp.Or(errs[:]...)
}

func (t *SpooledTriplets) Add(rows, cols []int32, values []float64) error {
	return cmp.Or(appendToVector(&t.Indices[0], rows), appendToVector(&t.Indices[1], cols), appendToVector(&t.Values, values))
}

// appendToVector appends values to a spooled vector whose entries have the type T.
func appendToVector[T any](n *FileVector, values []T) error {
	_, err := n.File.Write(unsafeslice.As[byte](values))
	n.Length += len(values)
	return err
}

// Build returns the matrix in CSR if the triplets are sorted by row, or in CSC if they are sorted by column. Otherwise
// it sorts them into CSR.
func (t *SpooledTriplets) Build() (*Result, error) {
	if t.Indices[0].Length != t.Values.Length || t.Indices[1].Length != t.Values.Length {
		return nil, inputerror.Errorf("row, col and data have %d, %d and %d entries", t.Indices[0].Length, t.Indices[1].Length, t.Values.Length)
	}
	var starts [2][]int64
	for axis := range 2 {
		var sorted bool
		var err error
		if starts[axis], sorted, err = t.CountOffsets(axis); err != nil {
			return nil, err
		}
		if sorted {
			l := matrix.Layout{Rows: t.Shape[0], Cols: t.Shape[1], ByColumn: axis == 1, Starts: starts[axis]}
			return StoredMatrix{t.Values, t.Indices[1-axis]}.newResult(l, t.Precision)
		}
	}
	return t.SortByRows(starts[0])
}

// CountOffsets returns the CSR offsets for axis 0 or the CSC offsets for axis 1, and whether the triplets are sorted
// along that axis.
func (t *SpooledTriplets) CountOffsets(axis int) (starts []int64, sorted bool, err error) {
	majorCount, list := t.Shape[axis], t.Indices[axis]
	if err := checkOffsetMemory(majorCount); err != nil {
		return nil, false, err
	}
	starts, sorted = make([]int64, majorCount+1), true
	batch, last := make([]int32, min(TripletBatch, list.Length)), int32(0)
	for from := 0; from < list.Length; from += len(batch) {
		batch = batch[:min(len(batch), list.Length-from)]
		if err := cmp.Or(t.spool.Context.Err(), list.readIndices(batch, from, t.Threads)); err != nil {
			return nil, false, err
		}
		for e, major := range batch {
			if uint(major) >= uint(majorCount) {
				return nil, false, inputerror.Errorf("%s[%d] is %d, which is outside 0 to %d", list.Name, from+e, major, majorCount-1)
			}
			starts[major+1]++
			sorted, last = sorted && major >= last, major
		}
	}
	for major := range majorCount {
		starts[major+1] += starts[major]
	}
	return starts, sorted, nil
}

type triplet struct {
	row, col int32
	value    float64
}

const tripletBytes = 16

// SortByRows sorts the triplets in two stable passes: into bands of rows that each fit
// in memory, and then within each band.
func (t *SpooledTriplets) SortByRows(starts []int64) (*Result, error) {
	edges, bandOf := []int{0}, make([]int32, t.Shape[0])
	for row := range bandOf {
		if first := edges[len(edges)-1]; row > first && starts[row+1]-starts[first] > int64(TripletBatch) {
			edges = append(edges, row)
		}
		bandOf[row] = int32(len(edges) - 1)
	}
	ends := index.Select(starts, edges)
	bands, err := t.scatter(bandOf, ends)
	if err != nil {
		return nil, err
	}
	defer bands.Close() //nolint:errcheck // the content is discarded
	sorted, err := NewSpooledTriplets(t.Shape[0], t.Shape[1], t.Options)
	if err != nil {
		return nil, err
	}
	var band []triplet
	var cols []int32
	var values []float64
	next := slices.Clone(starts)
	for i, row := range edges {
		from, n := starts[row], int(ends[i]-starts[row])
		band, cols, values = sliceutil.Resize(band, n), sliceutil.Resize(cols, n), sliceutil.Resize(values, n)
		if _, err := bands.ReadAt(unsafeslice.As[byte](band), from*tripletBytes); err != nil {
			return nil, err
		}
		for _, e := range band {
			position := next[e.row] - from
			cols[position], values[position] = e.col, e.value
			next[e.row]++
		}
		if err := cmp.Or(t.spool.Context.Err(), sorted.Add(nil, cols, values)); err != nil {
			return nil, err
		}
	}
	return StoredMatrix{sorted.Values, sorted.Indices[1]}.newResult(matrix.Layout{Rows: t.Shape[0], Cols: t.Shape[1], Starts: starts}, t.Precision)
}

// scatter writes the triplets to a new file, grouped by band. ends has the next free position of each band, and is
// advanced.
func (t *SpooledTriplets) scatter(bandOf []int32, ends []int64) (*SharedFile, error) {
	scattered, err := t.spool.CreateVector("", Dtype{})
	if err != nil {
		return nil, err
	}
	n := min(TripletBatch, t.Values.Length)
	rows, cols, values, batch, next := make([]int32, n), make([]int32, n), make([]float64, n), make([]triplet, n), make([]int, len(ends)+1)
	for from := 0; from < t.Values.Length; from += n {
		n = min(n, t.Values.Length-from)
		if err := cmp.Or(t.spool.Context.Err(), t.Indices[0].readIndices(rows[:n], from, t.Threads), t.Indices[1].readIndices(cols[:n], from, t.Threads), ReadFloats(t.Values, values[:n], from, t.Threads)); err != nil {
			return nil, err
		}
		clear(next)
		for _, row := range rows[:n] {
			next[bandOf[row]+1]++
		}
		for band := range ends {
			next[band+1] += next[band]
		}
		for e, row := range rows[:n] {
			batch[next[bandOf[row]]] = triplet{row, cols[e], values[e]}
			next[bandOf[row]]++
		}
		first := 0
		for band, end := range next[:len(ends)] {
			if _, err := scattered.File.WriteAt(unsafeslice.As[byte](batch[first:end]), ends[band]*tripletBytes); err != nil {
				return nil, err
			}
			ends[band], first = ends[band]+int64(end-first), end
		}
	}
	return scattered.File, cmp.Or(t.Indices[0].File.Close(), t.Indices[1].File.Close(), t.Values.File.Close())
}
