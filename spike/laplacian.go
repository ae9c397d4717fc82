package spike

import (
	"betanmf/internal/inputerror"
	"betanmf/internal/kernel"
	"betanmf/internal/memory"
	"betanmf/matrix"
)

// Laplacian solves (diag(d) + λL)·x = b, where L is the Laplacian of a grid in which each point is connected to
// its four neighbours. The points are numbered row by row. A chain is a grid of one row. A Laplacian is a
// workspace, and is not safe for concurrent use.
//
// The elimination tracks the row sums instead of the diagonal, so it never subtracts: b ≥ 0 gives x ≥ 0, with a
// small relative error in each entry however large λ is.
type Laplacian[T matrix.Float] struct {
	rows, cols int
	eliminator[T]
	band block[T]  // of a grid, numbered along its shorter side
	work []float64 // a grid's unknowns in that order, or a chain's multipliers
}

// NewLaplacian returns the workspace for a grid. With n points and a shorter side of K, it holds 2nK values, and a
// solve costs nK² multiplications.
func NewLaplacian[T matrix.Float](rows, cols int) (*Laplacian[T], error) {
	if min(rows, cols) < 1 || float64(rows)*float64(cols) > matrix.MaxDimension {
		return nil, inputerror.Errorf("a grid cannot be %d×%d", rows, cols)
	}
	n, k := rows*cols, min(rows, cols)
	if err := memory.Check(float64(n)*float64(8+2*k*kernel.SizeOf[T]()), "the grid's factorization", "use a smaller grid"); err != nil {
		return nil, err
	}
	level, err := kernel.Chosen()
	l := &Laplacian[T]{rows: rows, cols: cols, work: make([]float64, n)}
	if k > 1 {
		l.band = newBlock[T](n, k)
		l.eliminator = eliminator[T]{Set: new(kernel.For[T](level)), minPivot: T(kernel.MinNormal[T]()), sums: make([]T, n)}
	}
	return l, err
}

// Solve overwrites x, which holds b, with the solution. x and d have an entry for each point. d and λ are
// nonnegative, and an infinite d fixes its point at 0. If the matrix is singular, which requires d = 0 everywhere
// or λ = 0, the undetermined entries are set to 0.
func (l *Laplacian[T]) Solve(x, d []T, lambda float64) error {
	if n := len(l.work); len(x) != n || len(d) != n {
		return inputerror.Errorf("x has %d entries and d has %d, for a grid of %d points", len(x), len(d), n)
	}
	if l.sums == nil {
		solveChain(x, d, lambda, l.work)
	} else {
		l.solveGrid(x, d, T(lambda))
	}
	return nil
}

// getMaxAddend returns a finite substitute for infinity that does not overflow in a sum.
func getMaxAddend[T matrix.Float]() T { return T(0.25 / kernel.MinNormal[T]()) }

func invertOrZero(pivot float64) float64 {
	if pivot < 0x1p-1022 {
		return 0
	}
	return 1 / pivot
}

// eliminationCarry is what the eliminated points add to the next point's d and b.
type eliminationCarry struct{ d, b float64 }

// eliminate eliminates one point, whose unknown is then local + gain times the next point's unknown.
func (f eliminationCarry) eliminate(d, b, lambda float64) (next eliminationCarry, gain, local float64) {
	if d += f.d; d > 0x1p1020 {
		d = 0x1p1020
	}
	inverse := invertOrZero(d + lambda)
	local = (f.b + b) * inverse
	return eliminationCarry{lambda * (d * inverse), lambda * local}, lambda * inverse, local
}

// solveChain is SPIKE on two partitions, where it is exact: LU from the top and UL from
// the bottom meet at one point. The two recurrences hide each other's latency.
func solveChain[T matrix.Float](x, d []T, lambda float64, gains []float64) {
	var top, bottom eliminationCarry
	last, middle := len(x)-1, len(x)/2
	for i := range middle {
		var local float64
		top, gains[i], local = top.eliminate(float64(d[i]), float64(x[i]), lambda)
		if x[i] = T(local); last-i > middle {
			bottom, gains[last-i], local = bottom.eliminate(float64(d[last-i]), float64(x[last-i]), lambda)
			x[last-i] = T(local)
		}
	}
	up := (top.b + bottom.b + float64(x[middle])) * invertOrZero(top.d+bottom.d+float64(d[middle]))
	down := up
	x[middle] = T(up)
	for i := middle - 1; i >= 0; i-- {
		up = float64(x[i]) + gains[i]*up
		if x[i] = T(up); last-i > middle {
			down = float64(x[last-i]) + gains[last-i]*down
			x[last-i] = T(down)
		}
	}
}

func (l *Laplacian[T]) solveGrid(x, d []T, lambda T) {
	b, maximum := l.band, getMaxAddend[T]()
	lines, along, across := b.n/b.k, 1, l.cols
	if l.rows < l.cols {
		along, across = l.cols, 1
	}
	clear(b.a)
	for line := range lines {
		for p := range b.k {
			i, point := line*b.k+p, line*across+p*along
			l.sums[i], l.work[i] = min(d[point], maximum), float64(x[point])
			offset := i * (b.step + 1)
			if p > 0 {
				b.a[offset-1], b.a[offset-b.step] = -lambda, -lambda
			}
			if line > 0 {
				b.a[offset-b.k], b.a[offset-b.k*b.step] = -lambda, -lambda
			}
		}
	}
	l.boosted = 0
	if l.factorize(b); l.boosted > 0 {
		for offset := 0; offset < b.n*(b.step+1); offset += b.step + 1 {
			if b.a[offset] == 1/l.minPivot {
				b.a[offset] = 0
			}
		}
	}
	b.solve(l.Set, l.work)
	for line := range lines {
		for p, v := range l.work[line*b.k:][:b.k] {
			x[line*across+p*along] = T(v)
		}
	}
}
