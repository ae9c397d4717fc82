package table

import (
	"iter"
	"math"

	"betanmf/internal/sliceutil"
)

// rowValues returns the values of the cells in the given columns, with NaN for a cell that is not a number.
func rowValues(cells []cell, columns []int) []float64 {
	return sliceutil.Map(columns, func(j int) float64 { return valueAt(cells, j) })
}

// columnValues is rowValues for a column of the sample. The result must not be changed.
func (f *inference) columnValues(j int) []float64 {
	if cached := f.cachedColumns[j]; len(cached) == len(f.rows) { // rows are only ever removed
		return cached
	}
	values := sliceutil.Map(f.rows, func(r row) float64 { return valueAt(r.cells, j) })
	if f.cachedColumns == nil {
		f.cachedColumns = map[int][]float64{}
	}
	f.cachedColumns[j] = values
	return values
}

func valueAt(cells []cell, j int) float64 {
	if j < len(cells) && cells[j].isNumber() {
		return cells[j].value
	}
	return math.NaN()
}

// getColumnTexts returns the text of each cell in column j of the sample.
func (f *inference) getColumnTexts(j int) []string { return getTexts(f.columnCells(j)) }

// columnCells returns column j of the sample, with a missing cell for a row that is too short.
func (f *inference) columnCells(j int) []cell {
	return sliceutil.Map(f.rows, func(r row) cell {
		if j < len(r.cells) {
			return r.cells[j]
		}
		return cell{kind: kindMissing}
	})
}

// numbers yields the numbers in the data columns of the sample, each with its line number.
func (f *inference) numbers() iter.Seq2[int, cell] {
	return func(yield func(int, cell) bool) {
		for _, r := range f.rows {
			for j, c := range r.cells[:min(len(r.cells), len(f.roles))] {
				if f.roles[j] == roleData && c.isNumber() && !yield(r.line, c) {
					return
				}
			}
		}
	}
}

func getTexts(cells []cell) []string {
	return sliceutil.Map(cells, func(c cell) string { return string(c.text) })
}

// countDistinctTexts returns the number of different cells of text in column j of the sample.
func (f *inference) countDistinctTexts(j int) int {
	return len(countTexts(getTexts(sliceutil.Filter(f.columnCells(j), func(c cell) bool { return c.kind == kindText }))))
}

func countTexts(texts []string) map[string]int {
	counts := map[string]int{}
	for _, text := range texts {
		counts[text]++
	}
	return counts
}
