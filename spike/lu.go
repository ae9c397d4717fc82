package spike

import (
	"math"

	"betanmf/internal/intmath"
	"betanmf/internal/kernel"
	"betanmf/matrix"
)

const (
	lanes             = 16 // entries in the widest SIMD vector
	panelWidth        = 16 // the number of pivots that update the rest of a band in one matrix product
	minPanelBandwidth = 10 // the half-bandwidth from which panels are faster
)

// computeRowStride and computeBlockSize give the layout of a block. A product may add zeros to up to one SIMD
// vector of entries past the end of a row, and those must not overlap the same columns of the next row.
func computeRowStride(n, k int) int { return min(2*k, intmath.RoundUp(n, lanes)) }
func computeBlockSize(n, k int) int {
	return intmath.RoundUp((n-1)*(computeRowStride(n, k)+1)+1+lanes, lanes)
}

// block is an n×n matrix with entry (i, j) at a[i*step+j], for |i − j| ≤ k. After factorization it has −L below
// the diagonal, U above it, and the reciprocals of the pivots on it.
type block[F matrix.Float] struct {
	a          []F
	n, k, step int
}

func newBlock[F matrix.Float](n, k int) block[F] {
	return block[F]{make([]F, computeBlockSize(n, k)), n, k, computeRowStride(n, k)}
}

// head returns the first n rows and columns.
func (b block[F]) head(n int) block[F] { return block[F]{b.a, n, min(b.k, n-1), b.step} }

// tail returns the last n rows and columns. Their factors are those of the Schur
// complement, whose inverse is the same corner of the whole block's.
func (b block[F]) tail(n int) block[F] {
	return block[F]{b.a[(b.n-n)*(b.step+1):], n, min(b.k, n-1), b.step}
}

// eliminator factorizes blocks, one at a time, without pivoting.
type eliminator[F matrix.Float] struct {
	*kernel.Set[F]
	// A pivot whose magnitude is below minPivot is raised to minPivot, and counted in boosted.
	minPivot F
	boosted  int
	// sums, unless it is nil, has the sum of each row of a symmetric block. A pivot is then its row's sum minus the
	// other entries, which has no cancellation in an M-matrix. The sums are updated through U, because L underflows
	// below a very large pivot.
	sums       []F
	rows, cols []F       // a panel's rows of U and columns of −L, padded with zeros
	correction []float64 // the workspace of addCorrection
}

// invertPivot returns the reciprocal of pivot j, given the entries to its right.
func (e *eliminator[F]) invertPivot(j int, pivot F, right []F) F {
	if e.sums != nil {
		pivot = e.sums[j] - sumValues(right)
	}
	if math.Abs(float64(pivot)) < float64(e.minPivot) {
		pivot = F(math.Copysign(float64(e.minPivot), float64(pivot)))
		e.boosted++
	}
	return 1 / pivot
}

func (e *eliminator[F]) factorize(b block[F]) {
	if b.k >= minPanelBandwidth {
		for first := 0; first < b.n; first += panelWidth {
			e.eliminatePanel(b, first)
		}
		return
	}
	for j := range b.n {
		offset := j * (b.step + 1)
		right := b.a[offset+1:][:min(b.k, b.n-1-j)]
		inverse := e.invertPivot(j, b.a[offset], right)
		b.a[offset] = inverse
		for i := range right {
			offset += b.step
			l, row := -b.a[offset]*inverse, b.a[offset+1:][:len(right)]
			b.a[offset] = l
			for c, u := range right {
				row[c] += l * u
			}
			if e.sums != nil {
				e.sums[j+1+i] -= right[i] * (e.sums[j] * inverse)
			}
		}
	}
}

// eliminatePanel updates each of a panel's rows and columns just before it is used, and then the trailing k×k
// entries in one product.
func (e *eliminator[F]) eliminatePanel(b block[F], first int) {
	width := panelWidth + intmath.RoundUp(b.k, lanes)
	if len(e.cols) < panelWidth*width {
		e.rows, e.cols = kernel.MakeAligned[F](panelWidth*width), kernel.MakeAligned[F](panelWidth*width)
	}
	a, step, remaining := b.a[first*(b.step+1):], b.step, b.n-first
	clear(e.rows[:panelWidth*width])
	clear(e.cols[:panelWidth*width])
	for p := range min(panelWidth, remaining) {
		end := min(p+b.k+1, remaining)
		row, col := e.rows[p*width:][:width], e.cols[p*width:][:width]
		copy(row[p:end], a[p*step+p:])
		for i, offset := p+1, (p+1)*step+p; i < end; i, offset = i+1, offset+step {
			col[i] = a[offset]
		}
		if p > 0 { // the results before entry p are never read
			e.Multiply(row, 0, e.cols[p:], 0, width, e.rows, width, 1, p, intmath.RoundUp(end, e.Lanes), true, kernel.Address(row), 0, 0)
			e.Multiply(col, 0, e.rows[p:], 0, width, e.cols, width, 1, p, intmath.RoundUp(end, e.Lanes), true, kernel.Address(row), 0, 0)
		}
		row[p] = e.invertPivot(first+p, row[p], row[p+1:end])
		copy(a[p*step+p:], row[p:end])
		for i, offset, scale := p+1, (p+1)*step+p, -row[p]; i < end; i, offset = i+1, offset+step {
			l := col[i] * scale
			col[i], a[offset] = l, l
		}
		if e.sums != nil {
			addMultiple(e.sums[first+p+1:first+end], -e.sums[first+p]*row[p], row[p+1:])
		}
	}
	if rest := min(b.k, remaining-panelWidth); rest > 0 {
		e.Multiply(a[panelWidth*(step+1):], step, e.cols[panelWidth:], 1, width, e.rows[panelWidth:], width, rest, panelWidth, intmath.RoundUp(rest, e.Lanes), true, kernel.Address(a), 0, 0)
	}
}

func sumValues[F matrix.Float](values []F) F {
	var even, odd F
	for ; len(values) > 1; values = values[2:] {
		even, odd = even+values[0], odd+values[1]
	}
	if len(values) > 0 {
		even += values[0]
	}
	return even + odd
}

// addMultiple adds c·x to y.
func addMultiple[F matrix.Float](y []F, c F, x []F) {
	for i, v := range x[:len(y)] {
		y[i] += c * v
	}
}

// solve overwrites x with the solution, by a forward and a backward sweep. Each sweep keeps the previous unknown
// out of the inner product, so that the CPU can overlap consecutive rows.
func (b block[F]) solve(set *kernel.Set[F], x []float64) {
	a, n, k, dot := b.a, b.n, b.k, set.WideDot
	x = x[:n]
	switch {
	case k == 0:
		for i := range x {
			x[i] *= float64(a[i*(b.step+1)])
		}
		return
	case k <= 2:
		b.solveNarrow(x)
		return
	}
	previous := x[0]
	for i := 1; i < n; i++ {
		first, offset := max(i-k, 0), i*b.step
		previous = x[i] + dot(a[offset+first:offset+i-1], x[first:]) + float64(a[offset+i-1])*previous
		x[i] = previous
	}
	previous *= float64(a[(n-1)*(b.step+1)])
	x[n-1] = previous
	for i := n - 2; i >= 0; i-- {
		row := a[i*b.step+i : i*b.step+min(i+k+1, n)]
		inverse := float64(row[0])
		previous = (x[i]-dot(row[2:], x[i+2:]))*inverse - float64(row[1])*inverse*previous
		x[i] = previous
	}
}

// solveNarrow is solve for k = 1 or 2, with the previous unknowns in registers.
func (b block[F]) solveNarrow(x []float64) {
	a, diagonal, two := b.a, b.step+1, b.k == 2
	near, far := x[0], 0.0
	for i, offset := 1, diagonal; i < len(x); i, offset = i+1, offset+diagonal {
		v := x[i]
		if two && i > 1 {
			v += float64(a[offset-2]) * far
		}
		near, far = v+float64(a[offset-1])*near, near
		x[i] = near
	}
	last := len(x) - 1
	near *= float64(a[last*diagonal])
	x[last] = near
	for i, offset := last-1, (last-1)*diagonal; i >= 0; i, offset = i-1, offset-diagonal {
		v, inverse := x[i], float64(a[offset])
		if two && i < last-1 {
			v -= float64(a[offset+2]) * far
		}
		near, far = v*inverse-float64(a[offset+1])*inverse*near, near
		x[i] = near
	}
}
