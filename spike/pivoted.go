package spike

import (
	"math"

	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/internal/kernel"
	"betanmf/internal/memory"
	"betanmf/internal/parallel"
	"betanmf/matrix"
)

// pivotedLU is the fallback: a banded LU with partial pivoting, in float64. Rows are swapped only from their
// panel's first column on, so each panel's part of −L keeps the row order that it had when the panel was finished.
// U extends 2k columns, and a row has capacity for one more panel on each side.
type pivotedLU struct {
	block[float64]
	set                  kernel.Set[float64]
	panel                int
	pivotRows, ends      []int32 // for each row: the row that it was swapped with, and its end column in U
	rowScales, colScales []float64
}

// A matrix is singular if, with its rows and columns scaled to 1, the norm of its inverse is at least this.
const maxConditionNumber = 1e15

// newPivotedLU factorizes M, whose half-bandwidth is k.
func newPivotedLU(m *orderedMatrix, k int, level kernel.Level, threads int) (*pivotedLU, error) {
	n := m.N
	p := &pivotedLU{block: block[float64]{n: n, k: k, step: min(3*k, n)}, set: kernel.For[float64](level), panel: 1}
	if k >= minPanelBandwidth {
		p.panel, p.step = panelWidth, min(3*k+2*panelWidth, n)+lanes
	}
	if err := memory.Check(8*float64(n)*float64(p.step+5), "a pivoted factorization", "allow more iterations, or use fewer partitions"); err != nil {
		return nil, err
	}
	p.a, p.pivotRows, p.ends = make([]float64, n*(p.step+1)+lanes), make([]int32, n), make([]int32, n)
	if err := p.loadScaled(m); err != nil {
		return nil, err
	}
	for first, end := 0, 0; first < n; first += p.panel {
		if end = p.eliminatePanel(first, end); end < 0 {
			return nil, inputerror.Errorf("%w: its rows are not independent", ErrSingular)
		}
		if p.panel > 1 {
			p.updateTrailingRows(first, end, threads)
		}
	}
	// Inverse iteration estimates the norm of the inverse.
	x := make([]float64, n)
	fillRandom(x)
	for range 3 {
		scale := 1 / math.Sqrt(p.set.WideDot(x, x))
		for i := range x {
			x[i] *= scale
		}
		if p.solveScaled(x); !(p.set.WideDot(x, x) < maxConditionNumber*maxConditionNumber) {
			return nil, inputerror.Errorf("%w to working precision: its condition number is over %g", ErrSingular, maxConditionNumber)
		}
	}
	return p, nil
}

// loadScaled copies M, and scales its rows and then its columns.
func (p *pivotedLU) loadScaled(m *orderedMatrix) error {
	p.rowScales, p.colScales = make([]float64, p.n), make([]float64, p.n)
	span := func(i int) (first int, row []float64) {
		first = max(i-p.k, 0)
		return first, p.a[i*p.step+first : i*p.step+min(i+p.k+1, p.n)]
	}
	for i := range p.n {
		m.forEachInRow(i, func(j int, v float64) { p.a[i*p.step+j] = v })
		first, row := span(i)
		p.rowScales[i] = getUnitScale(maxAbs(row))
		for j, v := range row {
			if !matrix.Finite(v) { // a sparse matrix was validated earlier, but a band was not
				return newNonFiniteError(i, first+j, v)
			}
			row[j] *= p.rowScales[i]
			p.colScales[first+j] = max(p.colScales[first+j], math.Abs(row[j]))
		}
	}
	for j, maximum := range p.colScales {
		p.colScales[j] = getUnitScale(maximum)
	}
	for i := range p.n {
		first, row := span(i)
		for j := range row {
			row[j] *= p.colScales[first+j]
		}
	}
	return nil
}

// eliminatePanel factorizes a panel's columns. end is the maximum end column of U's rows so far. It returns the
// new maximum, or −1 if a column has no pivot. A panel of one column also updates the rest of the band.
func (p *pivotedLU) eliminatePanel(first, end int) int {
	a, step, last := p.a, p.step, min(first+p.panel, p.n)
	for j := first; j < last; j++ {
		best, below := j, min(j+p.k+1, p.n)
		for i := j + 1; i < below; i++ {
			if math.Abs(a[i*step+j]) > math.Abs(a[best*step+j]) {
				best = i
			}
		}
		if a[best*step+j] == 0 {
			return -1
		}
		end = max(end, min(best+p.k+1, p.n))
		p.pivotRows[j], p.ends[j] = int32(best), int32(end)
		for c := first; c < end && best != j; c++ {
			a[j*step+c], a[best*step+c] = a[best*step+c], a[j*step+c]
		}
		inverse, right := 1/a[j*step+j], a[j*step+j+1:j*step+last]
		if a[j*step+j] = inverse; p.panel == 1 {
			right = a[j*step+j+1 : j*step+end]
		}
		for offset := (j+1)*step + j; offset < below*step+j; offset += step {
			a[offset] *= -inverse
			addMultiple(a[offset+1:][:len(right)], a[offset], right)
		}
	}
	return end
}

// updateTrailingRows finishes a panel's rows of U, and subtracts their multiples from the rows below.
func (p *pivotedLU) updateTrailingRows(first, end, threads int) {
	const taskRows, threadEntries = 48, 1 << 17
	a, step, last := p.a, p.step, first+p.panel
	if end <= last {
		return
	}
	cols := intmath.RoundUp(end-last, p.set.Lanes)
	add := func(row, rows, depth int) {
		p.set.Multiply(a[row*step+last:], step, a[row*step+first:], step, 1, a[first*step+last:], step, rows, depth, cols, true, kernel.Address(a), 0, 0)
	}
	for i := first + 1; i < last; i++ {
		add(i, 1, i-first)
	}
	rows := min(p.k, p.n-last)
	parallel.For(min(parallel.Threads(threads), rows*cols/threadEntries+1), (rows+taskRows-1)/taskRows, func(task int) {
		add(last+task*taskRows, min(taskRows, rows-task*taskRows), p.panel)
	})
}

// solveScaled solves with the scaled matrix, in place.
func (p *pivotedLU) solveScaled(x []float64) {
	for first := 0; first < p.n; first += p.panel {
		last := min(first+p.panel, p.n)
		for j := first; j < last; j++ {
			x[j], x[p.pivotRows[j]] = x[p.pivotRows[j]], x[j]
		}
		for i := first + 1; i < min(last+p.k, p.n); i++ {
			x[i] += p.set.WideDot(p.a[i*p.step+first:i*p.step+min(i, last)], x[first:])
		}
	}
	for i := p.n - 1; i >= 0; i-- {
		row := p.a[i*p.step+i : i*p.step+int(p.ends[i])]
		x[i] = (x[i] - p.set.WideDot(row[1:], x[i+1:])) * row[0]
	}
}

// solve replaces x by M⁻¹x.
func (p *pivotedLU) solve(x []float64) {
	for i, scale := range p.rowScales {
		x[i] *= scale
	}
	p.solveScaled(x)
	for j, scale := range p.colScales {
		x[j] *= scale
	}
}
