package matrix

import (
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/mat"
)

// Sparse is a matrix of float32 or float64 in CSR or CSC, with ascending indices in each major
// vector. An entry that is not stored is 0 or, after MarkZerosMissing, missing (NaN).
type Sparse struct {
	// RowLabels and ColLabels are nil, or have one label for each row or column.
	RowLabels, ColLabels []string

	layout          Layout
	indices         []int32
	values          *Dense // one column
	implicitMissing bool
}

// wrapCompressed returns a matrix that shares the arrays of c.
func wrapCompressed[T Float](c Compressed[T]) *Sparse {
	if c.Values == nil {
		c.Values = []T{} // a nil slice would lose the precision
	}
	return &Sparse{layout: Layout{c.Rows, c.Cols, c.ByColumn, c.Starts}, indices: c.Indices, values: wrap(len(c.Values), 1, c.Values)}
}

// NewSparse validates and canonicalizes c, and takes ownership of its arrays. Zero threads means every core.
func NewSparse[T Float](c Compressed[T], threads int) (*Sparse, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	c.Canonicalize(threads)
	return wrapCompressed(c), nil
}

// NewSparseObserved is NewSparse for a matrix whose other entries are missing, so a stored
// zero stays stored. c must have no duplicates.
func NewSparseObserved[T Float](c Compressed[T], threads int) (*Sparse, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	c.sortIndices(threads)
	c.filter(func(_ int32, v T) bool { return !math.IsNaN(float64(v)) })
	s := wrapCompressed(c)
	s.implicitMissing = true
	return s, nil
}

// Arrays returns the storage of s, which must be of type T.
func Arrays[T Float](s *Sparse) Compressed[T] {
	return Compressed[T]{s.layout.Rows, s.layout.Cols, s.layout.ByColumn, s.layout.Starts, s.indices, Values[T](s.values)}
}

// Storage is Arrays for either precision. values has one column.
func (s *Sparse) Storage() (starts []int64, indices []int32, values *Dense) {
	return s.layout.Starts, s.indices, s.values
}

// Dims returns the number of rows and columns.
func (s *Sparse) Dims() (rows, cols int) { return s.layout.Rows, s.layout.Cols }

// At returns the entry in row i and column j.
func (s *Sparse) At(i, j int) float64 {
	if rows, cols := s.Dims(); uint(i) >= uint(rows) || uint(j) >= uint(cols) {
		panic(mat.ErrIndexOutOfRange)
	}
	major, minor := orient(s.ByColumn(), i, j)
	start := s.layout.Starts[major]
	if offset, isStored := slices.BinarySearch(s.indices[start:s.layout.Starts[major+1]], int32(minor)); isStored {
		return s.values.At(int(start)+offset, 0)
	} else if s.implicitMissing {
		return math.NaN()
	}
	return 0
}

// T returns a transposed view.
func (s *Sparse) T() mat.Matrix { return mat.Transpose{Matrix: s} }

// Precision returns the type of the storage.
func (s *Sparse) Precision() Precision { return s.values.Precision() }

// Labels returns RowLabels and ColLabels.
func (s *Sparse) Labels() (rows, cols []string) { return s.RowLabels, s.ColLabels }

// FormatIndex names an entry for a message.
func (s *Sparse) FormatIndex(position Index) string {
	return formatIndex(position, s.RowLabels, s.ColLabels)
}

// ByColumn reports whether the storage is CSC.
func (s *Sparse) ByColumn() bool { return s.layout.ByColumn }

// Stored returns the number of stored entries.
func (s *Sparse) Stored() int { return len(s.indices) }

// Bytes returns the size of the three arrays.
func (s *Sparse) Bytes() int { return 8*len(s.layout.Starts) + 4*len(s.indices) + s.values.Bytes() }

// Each visits the stored entries in the order of their storage.
func (s *Sparse) Each(visit func(i, j int, v float64)) { s.EachIn(0, 1, visit) }

// EachIn is Each for one of parts ranges of major vectors that have about equal numbers of entries.
func (s *Sparse) EachIn(part, parts int, visit func(i, j int, v float64)) {
	size := s.Stored()/parts + 1
	first, end := findMajor(s.layout.Starts, part*size), findMajor(s.layout.Starts, (part+1)*size)
	if s.Precision() == F64 {
		visitEntries(Arrays[float64](s), first, end, visit)
	} else {
		visitEntries(Arrays[float32](s), first, end, visit)
	}
}

func visitEntries[T Float](c Compressed[T], first, end int, visit func(i, j int, v float64)) {
	for major := first; major < end; major++ {
		indices, values := c.MajorVector(major)
		for e, v := range values {
			i, j := orient(c.ByColumn, major, int(indices[e]))
			visit(i, j, float64(v))
		}
	}
}

// Apply replaces each stored entry by the result of change, which it calls on up to threads threads (0 means every
// core).
func (s *Sparse) Apply(threads int, change func(i, j int, v float64) float64) {
	if s.Precision() == F64 {
		c := Arrays[float64](s)
		c.EachBand(threads, func(first, end int) { changeEntries(c, first, end, change) })
	} else {
		c := Arrays[float32](s)
		c.EachBand(threads, func(first, end int) { changeEntries(c, first, end, change) })
	}
}

func changeEntries[T Float](c Compressed[T], first, end int, change func(i, j int, v float64) float64) {
	for major := first; major < end; major++ {
		indices, values := c.MajorVector(major)
		for e, v := range values {
			i, j := orient(c.ByColumn, major, int(indices[e]))
			values[e] = T(change(i, j, float64(v)))
		}
	}
}

// MarkZerosMissing makes every zero missing, in place. Only the other entries stay stored.
func (s *Sparse) MarkZerosMissing() {
	if s.implicitMissing = true; s.Precision() == F64 {
		dropZerosAndNaNs[float64](s)
	} else {
		dropZerosAndNaNs[float32](s)
	}
}

func dropZerosAndNaNs[T Float](s *Sparse) {
	c := Arrays[T](s)
	c.filter(func(_ int32, v T) bool { return v != 0 && !math.IsNaN(float64(v)) })
	s.indices, s.values = c.Indices, s.values.Rows(0, len(c.Indices))
}

// HasImplicitMissing reports whether the entries that are not stored are missing.
func (s *Sparse) HasImplicitMissing() bool { return s.implicitMissing }

// Copy returns a copy of the entries in precision p, with the same labels.
func (s *Sparse) Copy(p Precision) *Sparse {
	c := *s
	c.layout.Starts, c.indices, c.values = slices.Clone(s.layout.Starts), slices.Clone(s.indices), s.values.Copy(p)
	return &c
}

// TransposeInPlace returns the transpose of s, with its labels, on the same arrays.
func (s *Sparse) TransposeInPlace() *Sparse {
	return &Sparse{s.ColLabels, s.RowLabels, Layout{s.layout.Cols, s.layout.Rows, !s.layout.ByColumn, s.layout.Starts}, s.indices, s.values, s.implicitMissing}
}

// Rows returns the rows [first, end) of a matrix in CSR, on the same entries and without labels.
func (s *Sparse) Rows(first, end int) *Sparse {
	from, to := s.layout.Starts[first], s.layout.Starts[end]
	layout := Layout{Rows: end - first, Cols: s.layout.Cols, Starts: new(Buffer).rebaseStarts(s.layout.Starts[first : end+1])}
	return &Sparse{nil, nil, layout, s.indices[from:to], s.values.Rows(int(from), int(to)), s.implicitMissing}
}

// Keep returns the given rows and columns, which must be ascending; nil selects all. The result reuses the arrays of s,
// which must not be used afterwards.
func (s *Sparse) Keep(rows, cols []int) *Sparse {
	m, n := s.Dims()
	rows, rowLabels := resolveSelection(rows, m, s.RowLabels)
	cols, colLabels := resolveSelection(cols, n, s.ColLabels)
	keep := keepEntries[float32]
	if s.Precision() == F64 {
		keep = keepEntries[float64]
	}
	kept := keep(s, rows, cols)
	kept.RowLabels, kept.ColLabels, kept.implicitMissing = rowLabels, colLabels, s.implicitMissing
	return kept
}

func keepEntries[T Float](s *Sparse, rows, cols []int) *Sparse {
	c := Arrays[T](s)
	majors, minors := orient(c.ByColumn, rows, cols)
	_, minorCount := c.MajorMinorDims()
	newIndices := slices.Repeat([]int32{-1}, minorCount)
	for to, from := range minors {
		newIndices[from] = int32(to)
	}
	kept := Compressed[T]{len(rows), len(cols), c.ByColumn, make([]int64, 1, len(majors)+1), c.Indices[:0], c.Values[:0]}
	for _, major := range majors {
		indices, values := c.MajorVector(major)
		for e, from := range indices {
			if to := newIndices[from]; to >= 0 {
				kept.Indices, kept.Values = append(kept.Indices, to), append(kept.Values, values[e])
			}
		}
		kept.Starts = append(kept.Starts, int64(len(kept.Values)))
	}
	return wrapCompressed(kept)
}

// Clear releases the stored entries. The shape and the labels remain.
func (s *Sparse) Clear() {
	s.layout.Starts, s.indices, s.values = make([]int64, len(s.layout.Starts)), nil, Zeros(0, 1, s.Precision())
}

// findFirstAbsent returns the first entry in row-major order that is not stored.
func (s *Sparse) findFirstAbsent() Index {
	majorCount, minorCount := orient(s.ByColumn(), s.layout.Rows, s.layout.Cols)
	var absent EntryCount
	for major := range majorCount {
		indices := s.indices[s.layout.Starts[major]:s.layout.Starts[major+1]]
		if len(indices) == minorCount {
			continue
		}
		i, j := orient(s.ByColumn(), major, sort.Search(len(indices), func(e int) bool { return int(indices[e]) > e }))
		if absent.merge(EntryCount{1, Index{i, j}}); !s.ByColumn() || i == 0 {
			break
		}
	}
	return absent.First
}

// Summarize reads the stored entries once, on up to threads threads (0 means every core).
func (s *Sparse) Summarize(threads int) Summary {
	sum := s.values.Summarize(threads)
	if sum.Zeros.Count+sum.Negatives.Count+sum.NaNs.Count+sum.Infinities.Count > 0 {
		sum.Zeros, sum.Negatives, sum.NaNs, sum.Infinities = EntryCount{}, EntryCount{}, EntryCount{}, EntryCount{}
		s.Each(func(i, j int, v float64) {
			if t := sum.findCount(v); t != nil {
				t.merge(EntryCount{1, Index{i, j}})
			}
		})
	}
	rows, cols := s.Dims()
	switch absent := rows*cols - s.Stored(); {
	case absent == 0:
	case s.implicitMissing:
		sum.NaNs.merge(EntryCount{absent, s.findFirstAbsent()})
	default:
		sum.Zeros.merge(EntryCount{absent, s.findFirstAbsent()})
		sum.Min = min(sum.Min, 0)
	}
	return sum
}
