package matrix

import (
	"betanmf/internal/index"
	"betanmf/internal/parallel"
)

// Select returns a copy of the given rows and columns, in that order and with their labels. Nil selects all.
func (d *Dense) Select(rows, cols []int) *Dense {
	rows, rowLabels := resolveSelection(rows, d.rows, d.RowLabels)
	cols, colLabels := resolveSelection(cols, d.cols, d.ColLabels)
	out := Zeros(len(rows), len(cols), d.Precision())
	out.RowLabels, out.ColLabels = rowLabels, colLabels
	out.Apply(0, func(i, j int, _ float64) float64 { return d.At(rows[i], cols[j]) })
	return out
}

// resolveSelection returns indices, or all count of them if it is nil, and their labels.
func resolveSelection(indices []int, count int, labels []string) (selected []int, picked []string) {
	if selected = indices; selected == nil {
		selected = index.All(count)
	}
	if labels != nil {
		picked = index.Select(labels, selected)
	}
	return selected, picked
}

// Apply replaces each entry by the result of change, which it calls on up to threads threads (0 means every core).
func (d *Dense) Apply(threads int, change func(i, j int, v float64) float64) {
	if d.f64 != nil {
		apply(d.f64, d.cols, threads, change)
	} else {
		apply(d.f32, d.cols, threads, change)
	}
}

func apply[T Float](values []T, cols, threads int, change func(i, j int, v float64) float64) {
	parallel.For(threads, (len(values)+taskEntries-1)/taskEntries, func(task int) {
		from := task * taskEntries
		i, j := from/cols, from%cols
		for selected := from; selected < min(from+taskEntries, len(values)); selected++ {
			values[selected] = T(change(i, j, float64(values[selected])))
			if j++; j == cols {
				i, j = i+1, 0
			}
		}
	})
}
