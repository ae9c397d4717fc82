package table

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/internal/sliceutil"
	"betanmf/matio/internal/core"
	"betanmf/matio/internal/textscan"
	"betanmf/matrix"
)

// keyList is a dictionary-encoded column of labels.
type keyList struct {
	indices []int32
	labels  []string // in the order of their first occurrence
	indexOf map[string]int32
}

func (k *keyList) reset() {
	k.indices, k.labels = k.indices[:0], k.labels[:0]
	clear(k.indexOf)
}

func (k *keyList) add(label []byte) {
	if n := len(k.indices); n > 0 && k.labels[k.indices[n-1]] == string(label) { // sorted tables have long runs
		k.indices = append(k.indices, k.indices[n-1])
	} else if i, found := k.indexOf[string(label)]; found {
		k.indices = append(k.indices, i)
	} else {
		k.indices = append(k.indices, k.intern(string(label)))
	}
}

func (k *keyList) intern(label string) int32 {
	i, found := k.indexOf[label]
	if !found {
		if k.indexOf == nil {
			k.indexOf = map[string]int32{}
		}
		i, k.labels = int32(len(k.labels)), append(k.labels, label)
		k.indexOf[label] = i
	}
	return i
}

// appendList appends the labels of another list.
func (k *keyList) appendList(other *keyList) {
	translation := sliceutil.Map(other.labels, k.intern)
	for _, i := range other.indices {
		k.indices = append(k.indices, translation[i])
	}
}

// longEntries holds the row keys, column keys and values of a long table.
type longEntries struct {
	keys   [2]keyList
	values []float64
}

func (l *Layout) readLongRows(ctx context.Context, text *textscan.RecordChunkReader, o core.Options) (*core.Result, error) {
	var entries longEntries
	var meter memory.Meter
	if err := l.parseRows(ctx, text, o, func(*parsedChunk) error { return nil }, func(c *parsedChunk) error {
		if count := len(entries.values) + len(c.values); count > cap(entries.values) {
			if err := memory.Check(32*float64(count), "the long table", core.MemoryHint); err != nil {
				return err
			}
		}
		for axis := range entries.keys {
			keys, labelCount := &entries.keys[axis], len(entries.keys[axis].labels)
			keys.appendList(&c.keys[axis])
			if err := meter.AddStrings(keys.labels[labelCount:], "labels"); err != nil {
				return err
			}
		}
		entries.values = append(entries.values, c.values...)
		return nil
	}); err != nil {
		return nil, err
	}
	return l.pivot(&entries, o)
}

// pivot builds a matrix from the entries. It is sparse if that takes less memory.
func (l *Layout) pivot(entries *longEntries, o core.Options) (*core.Result, error) {
	rowLabels, colLabels, values := entries.keys[0].labels, entries.keys[1].labels, entries.values
	s := &core.SparseArrays{Rows: len(rowLabels), Cols: len(colLabels), RowIndices: entries.keys[0].indices, Indices: entries.keys[1].indices}
	if err := core.CheckSparseShape(s.Rows, s.Cols); err != nil {
		return nil, err
	}
	c, err := core.CompressArrays(s, values, o.Threads)
	if err != nil {
		return nil, err
	}
	repeatCount, repeated := countRepeats(c)
	absentCount, absent := c.Rows*c.Cols-(len(values)-repeatCount), cmp.Or(o.Table.Long.Absent, l.absentDefault)
	switch {
	case absent != "":
	case slices.Contains(values, 0): // a table that lists zeros does not also omit them
		absent = core.AbsentMissing
	case areIntegers(values) || absentCount > len(values) || absentCount+repeatCount == 0:
		absent = core.AbsentZero
	case absentCount > 0:
		return nil, inputerror.Errorf("the long table lacks %d of its %d×%d pairs; give {Table.Long.Absent=zero} or {Table.Long.Absent=missing}", absentCount, c.Rows, c.Cols)
	}
	// Only counts can be summed. Repeated measurements would need a mean.
	if repeatCount > 0 && (absent != core.AbsentZero || o.Table.Long.Absent == "" && l.absentDefault == "") {
		return nil, inputerror.Errorf("the long table lists the pair %.40q, %.40q more than once; remove the repeats, or give {Table.Long.Absent=zero} to add them up as counts", rowLabels[repeated.Row], colLabels[repeated.Col])
	}
	build := matrix.NewSparse[float64]
	if absent == core.AbsentMissing && absentCount > 0 {
		build = matrix.NewSparseObserved[float64]
	}
	sparse, err := build(c, o.Threads)
	if err != nil {
		return nil, err
	}
	if o.Precision == matrix.F32 && !core.ExceedsFloat32Range(values) {
		sparse = sparse.Copy(matrix.F32)
	}
	sparse.RowLabels, sparse.ColLabels = rowLabels, colLabels
	var x matrix.Matrix = sparse
	// A converted file cannot record that its unstored entries are missing.
	if core.EstimateDenseSize(c.Rows, c.Cols, sparse.Precision()).Bytes <= float64(sparse.Bytes()) || o.GetSpool() != nil && sparse.HasImplicitMissing() {
		if err := core.CheckDenseMemory(c.Rows, c.Cols, sparse.Precision(), core.MemoryHint); err != nil {
			return nil, err
		}
		x = sparse.Dense(o.Threads)
	}
	in := l.newResult(x)
	in.Description += fmt.Sprintf("; pivoted from %s, with column labels in %s", english.Plural(len(values), "row", ""), l.formatColumns(l.findColumnsWith(roleColumnKey)))
	if absentCount > 0 {
		in.AddNotice("read the %s as %s ({Table.Long.Absent} changes that)", english.Plural(absentCount, "absent pair", ""), absent)
	}
	if repeatCount > 0 {
		in.AddNotice("added up %s", english.Plural(repeatCount, "repeated pair", ""))
	}
	return in, nil
}

// countRepeats counts the entries whose position an earlier entry has, and returns one such position.
func countRepeats(c matrix.Compressed[float64]) (count int, position matrix.Index) {
	majorCount, minorCount := c.MajorMinorDims()
	lastMajor := make([]int, minorCount) // 1-based
	for major := range majorCount {
		indices, _ := c.MajorVector(major)
		for _, j := range indices {
			if lastMajor[j] == major+1 {
				count, position = count+1, matrix.Index{Row: major, Col: int(j)}
			}
			lastMajor[j] = major + 1
		}
	}
	if c.ByColumn {
		position.Row, position.Col = position.Col, position.Row
	}
	return count, position
}
