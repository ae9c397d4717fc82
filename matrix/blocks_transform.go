package matrix

import (
	"slices"

	"betanmf/internal/sliceutil"
)

// This file has the methods that modify a Blocks. Each appends a step to the reading of a block.

// Map replaces each block by the result of step, which must have the same shape and kind of storage. step receives the
// block's first major index, and may overwrite the block.
func (b *Blocks) Map(step func(block Matrix, first int) Matrix) {
	read := b.read
	b.read = func(first, end int, p Precision, into *Buffer, threads int) (Matrix, error) {
		block, err := read(first, end, p, into, threads)
		if err != nil {
			return nil, err
		}
		return step(block, first), nil
	}
	if first, _ := b.LocalRange(); b.local != nil {
		b.local = step(b.local, first)
	}
	b.cachedStatistics, b.shared.owner = nil, nil
}

// Apply replaces each stored entry by the result of change. change is called whenever the entry is read, on up to
// threads threads (0 means every core).
func (b *Blocks) Apply(threads int, change func(i, j int, v float64) float64) {
	byColumn := b.byColumn
	b.Map(func(block Matrix, first int) Matrix {
		if byColumn {
			block.Apply(threads, func(major, minor int, v float64) float64 { return change(minor, first+major, v) })
		} else {
			block.Apply(threads, func(major, minor int, v float64) float64 { return change(first+major, minor, v) })
		}
		return block
	})
}

// MarkZerosMissing makes every zero of a sparse matrix missing.
func (b *Blocks) MarkZerosMissing() {
	b.implicitMissing = true
	b.Map(func(block Matrix, _ int) Matrix {
		block.(*Sparse).MarkZerosMissing()
		return block
	})
}

// Copy returns a matrix in precision p that can be modified independently of b.
func (b *Blocks) Copy(p Precision) *Blocks {
	c := *b
	if c.precision = p; b.local != nil {
		c.local = Copy(b.local, p)
	}
	if p != b.precision {
		c.cachedStatistics = nil
	}
	return &c
}

// TransposeInPlace returns the transpose of b, with its labels, on the same blocks.
func (b *Blocks) TransposeInPlace() *Blocks {
	c := *b
	c.RowLabels, c.ColLabels, c.byColumn, c.cachedStatistics = b.ColLabels, b.RowLabels, !b.byColumn, nil
	return &c
}

// Keep returns the given rows and columns, which must be ascending; nil selects all. No major vector moves to another
// process. b must not be used afterwards.
func (b *Blocks) Keep(rows, cols []int) *Blocks {
	m, n := b.Dims()
	c := *b
	rows, c.RowLabels = resolveSelection(rows, m, b.RowLabels)
	cols, c.ColLabels = resolveSelection(cols, n, b.ColLabels)
	majors, minors := orient(b.byColumn, rows, cols)
	c.majorCount, c.minorCount, c.cachedStatistics, c.bounds = len(majors), len(minors), nil, nil
	for _, edge := range b.bounds {
		minor, _ := slices.BinarySearch(majors, edge)
		c.bounds = append(c.bounds, minor)
	}
	// keep returns the major indices [first, end) of c, from a block of b that begins at the major index from.
	keep := func(block Matrix, from, first, end int) Matrix {
		return Keep(block, sliceutil.Map(majors[first:end], func(major int) int { return major - from }), minors)
	}
	if from, _ := b.LocalRange(); b.local != nil {
		first, end := c.LocalRange()
		c.local = keep(b.local, from, first, end)
	}
	// Reading a major vector of c also reads the excluded vectors of b that follow it.
	source, read, countBefore := append(slices.Clone(majors), b.majorCount), b.read, b.countBefore
	c.countBefore = func(major int) (int, int) { return countBefore(source[major]) }
	c.read = func(first, end int, p Precision, into *Buffer, threads int) (Matrix, error) {
		block, err := read(source[first], source[end], p, into, threads)
		if err != nil {
			return nil, err
		}
		return keep(block, source[first], first, end), nil
	}
	return &c
}

// Dense returns the matrix with every entry stored. b must be sparse.
func (b *Blocks) Dense(threads int) *Blocks {
	c, minorCount, countBefore := *b, b.minorCount, b.countBefore
	c.Map(func(block Matrix, _ int) Matrix { return block.(*Sparse).Dense(threads) })
	if c.sparse, c.implicitMissing = false, false; b.cachedStatistics != nil {
		c.cachedStatistics = &statistics{b.cachedStatistics.Summary, b.majorCount * minorCount}
	}
	c.countBefore = func(major int) (int, int) {
		entries, indices := countBefore(major)
		return entries + major*minorCount, indices
	}
	return &c
}

// Sparse returns the matrix without its zeros or, if implicitMissing is true, without its missing entries. b must be
// dense.
func (b *Blocks) Sparse(implicitMissing bool, threads int) *Blocks {
	c, s := *b, b.Summarize(threads)
	c.Map(func(block Matrix, _ int) Matrix { return block.(*Dense).Sparse(implicitMissing, threads) })
	omitted := s.Zeros
	if implicitMissing {
		omitted = s.NaNs
	}
	c.sparse, c.implicitMissing, c.cachedStatistics = true, implicitMissing, &statistics{s, b.majorCount*b.minorCount - omitted.Count}
	return &c
}
