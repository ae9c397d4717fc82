package cpu

import (
	"betanmf/internal/intmath"
	"betanmf/internal/kernel"
	"betanmf/matrix"
)

// gram gives the denominators Q·V without reading X, where Q is a product A·Bᵀ: they are A·(BᵀV). At β = 2, A and
// B are the factors U and V. At β = 1 they are columns of ones, and BᵀV is the column sums of V.
type gram[T matrix.Float] struct {
	matrix []T  // VᵀB, for the last V of updateGram
	square bool // B is V
	rank   int  // the columns of B
	width  int  // rank, padded: the length of a row of matrix
	ones   []T
	rows   []T // H by rows of that length, for row_major_product.go, or nil
	sums   reductionTree[T]
}

func (r *run[T]) hasGram() bool { return (r.beta == 1 || r.beta == 2) && !r.problem.Masked() }

func (r *run[T]) prepareGram(g *gram[T], square bool) {
	g.square, g.rank, g.ones = square, 1, kernel.MakeAligned[T](r.panelRows)
	if square {
		g.rank = r.k
	}
	for i := range g.ones {
		g.ones[i] = 1
	}
	g.width = intmath.RoundUp(g.rank, r.kernels.Lanes)
	g.sums.size, g.sums.add = intmath.RoundUp(r.k*g.width, r.panelRows), r.kernels.Add
}

// updateGram computes the Gram matrix for the half-step in which v is fixed.
func (r *run[T]) updateGram(v *factor[T]) {
	if r.hasGram() {
		r.computeGram(&r.gram, v)
	}
}

func (r *run[T]) computeGram(g *gram[T], v *factor[T]) {
	panels := planTasks(v.panelCount(), r.estimateProductSeconds(v, g.width))
	g.sums.accumulate(r.pool, panels.tasks, func(thread, task int, sums []T) {
		first, end := panels.getSpan(task)
		if g.square && r.workers[thread].computeGramByPairs(g, sums, v, first, end) {
			return
		}
		for p := first; p < end; p++ {
			b, bRow := g.ones, 0
			if g.square {
				b, bRow = r.workers[thread].rows, g.width
				if g.rows != nil && !v.isW {
					b = g.rows[p*r.panelRows*g.width:]
				}
				r.kernels.Transpose(b, bRow, v.panel(p)[:g.width*r.panelRows], r.panelRows, g.width, r.panelRows, kernel.Address(v.panel(p)))
			}
			r.multiply(sums, g.width, v.panel(p), r.panelRows, 1, b, bRow, r.k, v.height(p), g.width, p > first)
		}
	})
	r.pool.runOnCaller(func() { g.matrix = g.sums.getTotal(0, g.sums.size) })
}

// computeGramDenominators sets den to the denominators of a panel of U.
func (r *run[T]) computeGramDenominators(den, panel []T) {
	g, a := &r.gram, panel
	if r.beta == 1 {
		a = g.ones
	}
	r.multiply(den, r.panelRows, g.matrix, g.width, 1, a, r.panelRows, r.k, g.rank, r.panelRows, false)
}
