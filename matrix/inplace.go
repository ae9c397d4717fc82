package matrix

import "betanmf/internal/parallel"

// Keep is Select in place, for ascending indices. The result reuses the storage of d, which must not be used afterwards.
func (d *Dense) Keep(rows, cols []int) *Dense {
	rows, rowLabels := resolveSelection(rows, d.rows, d.RowLabels)
	cols, colLabels := resolveSelection(cols, d.cols, d.ColLabels)
	out := &Dense{RowLabels: rowLabels, ColLabels: colLabels, rows: len(rows), cols: len(cols)}
	if d.f64 != nil {
		out.f64 = compact(d.f64, d.cols, rows, cols)
	} else {
		out.f32 = compact(d.f32, d.cols, rows, cols)
	}
	return out
}

func compact[T Float](values []T, stride int, rows, cols []int) []T {
	kept := values[:0]
	for _, i := range rows {
		for _, j := range cols {
			kept = append(kept, values[i*stride+j])
		}
	}
	return kept
}

// TransposeInPlace returns the transpose of d with its labels, using up to threads threads (0 means every core). The
// result reuses the storage of d, which must not be used afterwards.
func (d *Dense) TransposeInPlace(threads int) *Dense {
	switch {
	case min(d.rows, d.cols) <= 1:
	case d.f64 != nil:
		transpose(d.f64, d.rows, d.cols, parallel.Threads(threads))
	default:
		transpose(d.f32, d.rows, d.cols, parallel.Threads(threads))
	}
	return &Dense{RowLabels: d.ColLabels, ColLabels: d.RowLabels, rows: d.cols, cols: d.rows, f32: d.f32, f64: d.f64}
}

// transpose takes entry (i, j) of an m×n matrix to position j·m + i by three
// permutations, each within columns or within rows (Catanzaro, Keller and
// Garland 2014). The scratch space is an eighth of the matrix at most, or one
// row or column.
func transpose[T Float](values []T, m, n, threads int) {
	gcd := m
	for rest := n; rest != 0; {
		gcd, rest = rest, gcd%rest
	}
	a, b := m/gcd, n/gcd
	if gcd > 1 {
		gatherColumns(values, m, n, threads, func(i, j int) int { return (i + j/b) % m })
	}
	workers := max(min(threads, m/8), 1)
	parallel.For(workers, workers, func(w int) {
		scratch := make([]T, n)
		for i := w * m / workers; i < (w+1)*m/workers; i++ {
			row := values[i*n:][:n]
			for j, v := range row {
				scratch[((i+j/b)%m+j*m)%n] = v
			}
			copy(row, scratch)
		}
	})
	gatherColumns(values, m, n, threads, func(i, j int) int { return (j + i*n - i/a) % m })
}

// gatherColumns replaces entry (i, j) by entry (from(i, j), j), a band of columns at a time.
func gatherColumns[T Float](values []T, m, n, threads int, from func(i, j int) int) {
	workers := max(min(threads, n/8), 1)
	band := max(min(32, n/8/workers), 1)
	parallel.For(workers, workers, func(w int) {
		scratch := make([]T, m*band)
		for first, end := w*n/workers, (w+1)*n/workers; first < end; first += band {
			width := min(band, end-first)
			for i := range m {
				for c := range width {
					scratch[i*width+c] = values[from(i, first+c)*n+first+c]
				}
			}
			for i := range m {
				copy(values[i*n+first:], scratch[i*width:][:width])
			}
		}
	})
}
