package validate

import (
	"cmp"
	"math"
	"slices"

	"github.com/dustin/go-humanize/english"

	"betanmf/cluster"
	"betanmf/internal/align"
	"betanmf/internal/backend"
	"betanmf/internal/index"
	"betanmf/matrix"
)

// FindObserved reports, for each row and each column, whether it has an entry that is not missing.
func FindObserved(x matrix.Matrix) (rows, cols []bool) {
	m, n := x.Dims()
	rows, cols = make([]bool, m), make([]bool, n)
	switch x := x.(type) {
	case *matrix.Sparse:
		findObservedInSparse(x, rows, cols)
		return rows, cols
	case *matrix.Blocks:
		findObservedInBlocks(x, rows, cols)
		return rows, cols
	}
	unseen := index.All(n)
	for i := range m {
		for j := 0; j < n && !rows[i]; j++ {
			rows[i] = !math.IsNaN(x.At(i, j))
		}
		unseen = slices.DeleteFunc(unseen, func(j int) bool {
			cols[j] = !math.IsNaN(x.At(i, j))
			return cols[j]
		})
	}
	return rows, cols
}

// findObservedInBlocks records any read error in x.
func findObservedInBlocks(x *matrix.Blocks, major, minor []bool) {
	if x.ByColumn() {
		major, minor = minor, major
	}
	counts := make([]float32, len(major)+len(minor))
	err := x.Each(0, func(block matrix.Matrix, first int) {
		rows, cols := FindObserved(block)
		for offset, seen := range map[int][]bool{first: rows, len(major): cols} {
			for i := range seen {
				if seen[i] {
					counts[offset+i] = 1
				}
			}
		}
	})
	x.Fail(cmp.Or(cluster.AllReduceError(x.Group(), err), cluster.Sum(x.Group(), counts)))
	for i, count := range counts[:len(major)] {
		major[i] = count > 0
	}
	for i, count := range counts[len(major):] {
		minor[i] = count > 0
	}
}

func findObservedInSparse(x *matrix.Sparse, rows, cols []bool) {
	storedInRow, storedInCol := make([]int, len(rows)), make([]int, len(cols))
	x.Each(func(i, j int, v float64) {
		storedInRow[i]++
		storedInCol[j]++
		if !math.IsNaN(v) {
			rows[i], cols[j] = true, true
		}
	})
	if x.HasImplicitMissing() {
		return
	}
	for i, stored := range storedInRow {
		rows[i] = rows[i] || stored < len(cols)
	}
	for j, stored := range storedInCol {
		cols[j] = cols[j] || stored < len(rows)
	}
}

// noteUnobservedSamples names the samples that have no observed entry, and so get weights of 0.
func (in *Input) noteUnobservedSamples() {
	seen, seenCols := FindObserved(in.X)
	labels, colLabels := in.X.Labels()
	if in.SampleSide == backend.H {
		seen, labels = seenCols, colLabels
	}
	var names []string
	for i := range seen {
		if !seen[i] {
			names = append(names, index.Label(labels, i))
		}
	}
	if names != nil {
		in.AddNote("Weights of 0 stand for no data in %s with every entry missing: %s.", english.Plural(len(names), "sample", ""), align.FormatExamples(names))
	}
}
