package matrix

import (
	"cmp"
	"math"
	"slices"

	"betanmf/internal/inputerror"
	"betanmf/internal/parallel"
	"betanmf/internal/sliceutil"
)

// Scalar is an element type, real or complex.
type Scalar interface {
	Float | complex64 | complex128
}

// MaxDimension is the maximum number of rows or columns of a sparse matrix.
const MaxDimension = math.MaxInt32

// Compressed holds the arrays of a sparse matrix in CSR or, if ByColumn is true, in CSC. The major vectors are the rows
// in CSR, and the columns in CSC. Major vector i has the entries [Starts[i], Starts[i+1]) of Indices and Values.
type Compressed[T Scalar] struct {
	Rows, Cols int
	ByColumn   bool
	Starts     []int64
	Indices    []int32
	Values     []T
}

// MajorMinorDims returns the number of major vectors, and the length of each.
func (c Compressed[T]) MajorMinorDims() (count, minorCount int) {
	return orient(c.ByColumn, c.Rows, c.Cols)
}

// MajorVector returns the stored entries of row i in CSR, or of column i in CSC.
func (c Compressed[T]) MajorVector(i int) (indices []int32, values []T) {
	return c.Indices[c.Starts[i]:c.Starts[i+1]], c.Values[c.Starts[i]:c.Starts[i+1]]
}

// Lengths returns the number of stored entries in each major vector.
func (c Compressed[T]) Lengths() []int32 {
	return sliceutil.Generate(len(c.Starts)-1, func(i int) int32 { return int32(c.Starts[i+1] - c.Starts[i]) })
}

// T returns the transpose, which shares the arrays of c.
func (c Compressed[T]) T() Compressed[T] {
	c.Rows, c.Cols, c.ByColumn = c.Cols, c.Rows, !c.ByColumn
	return c
}

func checkDimensions(rows, cols int) error {
	if min(rows, cols) < 0 || max(rows, cols) > MaxDimension {
		return inputerror.Errorf("a sparse matrix cannot be %d×%d; each dimension must be from 0 to %d", rows, cols, MaxDimension)
	}
	return nil
}

// Check returns an error if the arrays are not a valid matrix. Its messages use SciPy's names: indptr, indices and data.
// The indices need not be sorted.
func (c Compressed[T]) Check() error {
	if err := checkDimensions(c.Rows, c.Cols); err != nil {
		return err
	}
	majorCount, minorCount := c.MajorMinorDims()
	if err := checkStarts(c.Starts, c.Rows, c.Cols, majorCount); err != nil {
		return err
	}
	switch {
	case len(c.Indices) != len(c.Values):
		return inputerror.Errorf("indices has %d entries, and data has %d", len(c.Indices), len(c.Values))
	case c.Starts[majorCount] != int64(len(c.Values)):
		return inputerror.Errorf("indptr runs from %d to %d, and should run from 0 to the %d entries of data", c.Starts[0], c.Starts[majorCount], len(c.Values))
	}
	return checkIndices("indices", c.Indices, minorCount)
}

func checkIndices(name string, indices []int32, minorCount int) error {
	for e, j := range indices {
		if uint32(j) >= uint32(minorCount) {
			return inputerror.Errorf("%s[%d] is %d, which is outside 0 to %d", name, e, j, minorCount-1)
		}
	}
	return nil
}

// EachBand calls visit for ranges [first, end) of major indices that have about equal numbers
// of entries, on up to threads threads (0 means every core).
func (c Compressed[T]) EachBand(threads int, visit func(first, end int)) {
	parallel.For(threads, len(c.Values)/taskEntries+1, func(task int) {
		visit(findMajor(c.Starts, task*taskEntries), findMajor(c.Starts, (task+1)*taskEntries))
	})
}

// findMajor returns the first major index whose entries start at offset or later.
func findMajor(starts []int64, offset int) int {
	major, _ := slices.BinarySearch(starts[:len(starts)-1], int64(offset))
	return major
}

// Canonicalize sorts the indices, sums duplicates and drops zeros, in place. c must pass Check.
func (c *Compressed[T]) Canonicalize(threads int) {
	if c.sortIndices(threads); slices.Contains(c.Values, 0) {
		c.filter(func(_ int32, v T) bool { return v != 0 })
	}
}

// sortIndices sorts each major vector by index. The last of a set of duplicates gets their sum, and the others get 0.
func (c *Compressed[T]) sortIndices(threads int) {
	type entry struct {
		index int32
		value T
	}
	c.EachBand(threads, func(first, end int) {
		var entries []entry
		for i := first; i < end; i++ {
			indices, values := c.MajorVector(i)
			if !slices.IsSorted(indices) {
				entries = entries[:0]
				for e, j := range indices {
					entries = append(entries, entry{j, values[e]})
				}
				slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.index, b.index) })
				for e, sorted := range entries {
					indices[e], values[e] = sorted.index, sorted.value
				}
			}
			for e := 1; e < len(indices); e++ {
				if indices[e] == indices[e-1] {
					values[e], values[e-1] = values[e-1]+values[e], 0
				}
			}
		}
	})
}

// filter removes the entries for which keep is false, in place.
func (c *Compressed[T]) filter(keep func(index int32, v T) bool) {
	var kept, e int64
	for i, end := range c.Starts[1:] {
		for ; e < end; e++ {
			if keep(c.Indices[e], c.Values[e]) {
				c.Indices[kept], c.Values[kept] = c.Indices[e], c.Values[e]
				kept++
			}
		}
		c.Starts[i+1] = kept
	}
	c.Indices, c.Values = c.Indices[:kept], c.Values[:kept]
}

// Resize changes the shape in place. Entries outside the new one are dropped.
func (c *Compressed[T]) Resize(rows, cols int) error {
	if err := checkDimensions(rows, cols); err != nil {
		return err
	}
	oldLines, oldLength := c.MajorMinorDims()
	c.Rows, c.Cols = rows, cols
	majorCount, minorCount := c.MajorMinorDims()
	end := c.Starts[min(majorCount, oldLines)]
	c.Starts = append(c.Starts[:min(majorCount, oldLines)+1], slices.Repeat([]int64{end}, max(majorCount-oldLines, 0))...)
	c.Indices, c.Values = c.Indices[:end], c.Values[:end]
	if minorCount < oldLength {
		c.filter(func(j int32, _ T) bool { return int(j) < minorCount })
	}
	return nil
}
