package cpu

import (
	"betanmf/internal/backend"
	"betanmf/internal/intmath"
	"betanmf/internal/kernel"
	"betanmf/internal/objective"
	"betanmf/matrix"
)

// step has what one half-step needs to compute new entries from the sums.
type step[T matrix.Float] struct {
	backend.SideRule
	objective.Coefficients
	backend.Step
	update    func(u, num, den []T)
	stiffness []float64 // under a Smoothness
}

// newStep returns a side's step, with the coefficients that do not depend on the factors.
func (r *run[T]) newStep(side backend.Side, monotone bool) step[T] {
	s := step[T]{SideRule: r.rule.Sides[side], Step: r.rule.Step(side, monotone)}
	if s.update = r.kernels.Update(s.Step); s.Regularizers != nil && !r.rule.Coupled() {
		s.Coefficients = r.rule.Coefficients(side, r.k, [2]backend.Norms{})
	}
	return s
}

// prepareUpdate is Prepare without the Gram matrix.
func (r *run[T]) prepareUpdate(half backend.HalfStep) {
	if r.step = r.sideSteps[half.Side][intmath.Bit(half.Monotone)]; r.rule.Coupled() {
		norms, _ := r.measureNorms() // it fails only if the next reduction does too
		r.step.Coefficients, r.step.stiffness = r.rule.Coefficients(half.Side, r.k, norms), r.rule.Stiffness(half.Side, norms)
	}
}

func (w *worker[T]) updatePanel(u *factor[T], p int, sums []T) {
	w.updateRows(u.panel(p), u.height(p), sums)
}

// updateRows updates a panel of the given height from its finished sums.
func (w *worker[T]) updateRows(panel []T, height int, sums []T) {
	num := w.getNumerators(sums)
	if w.rule.Method == backend.HALS {
		w.sweepHALS(panel, height, num)
		return
	}
	w.updateMultiplicatively(panel, height, num, w.getDenominators(panel, sums))
}

// updateMultiplicatively is the multiplicative update of a panel. It adds the penalties to den.
func (w *worker[T]) updateMultiplicatively(panel []T, height int, num, den []T) {
	free := w.step.Fixed * w.panelRows
	for c := range w.step.L1 {
		w.penalize(den[c*w.panelRows:][:w.panelRows], panel, c)
	}
	if w.step.Constraint != nil {
		w.updateWithinConstraint(panel, height, num, den)
		return
	}
	w.step.update(panel[free:], num[free:], den[free:])
}

// updateWithinConstraint updates a panel row by row, in float64.
func (w *worker[T]) updateWithinConstraint(panel []T, height int, num, den []T) {
	if w.rowTerms == nil {
		w.rowTerms = make([]float64, 3*w.k)
	}
	row, rowNum, rowDen := w.rowTerms[:w.k], w.rowTerms[w.k:2*w.k], w.rowTerms[2*w.k:]
	for i := range height {
		for c := range row {
			offset := c*w.panelRows + i
			row[c], rowNum[c], rowDen[c] = float64(panel[offset]), float64(num[offset]), float64(den[offset])
		}
		w.step.UpdateWithin(w.step.Constraint, row, rowNum, rowDen)
		for c, u := range row {
			panel[c*w.panelRows+i] = T(u)
		}
	}
}

func (w *worker[T]) getNumerators(sums []T) []T {
	num := sums[:w.k*w.panelRows]
	if w.lateScale != 1 {
		w.kernels.Scale(num, w.lateScale)
	}
	return num
}

func (w *worker[T]) getDenominators(panel, sums []T) []T {
	if w.hasGram() {
		sums = w.sums
		w.computeGramDenominators(sums[len(panel):], panel)
	}
	return sums[len(panel):][:len(panel)]
}

func (w *worker[T]) penalize(gradient, panel []T, c int) {
	w.kernels.Penalize(gradient, panel[c*w.panelRows:], T(w.step.L1[c]), T(w.step.L2[c]))
}

// sweepHALS runs the sweeps of HALS on a panel. It takes the columns in groups: one product gives the gradients of
// a group, and each column then corrects for the changes before it in the group.
func (w *worker[T]) sweepHALS(panel []T, height int, num []T) {
	const group = kernel.TileRows
	g, side, products := &w.gram, w.panelRows, w.q
	if height < side {
		// With a numerator of 0, the padding stays 0.
		for c := range w.k {
			clear(num[c*side+height : (c+1)*side])
		}
	}
	if w.sweepInRegisters(panel, num) {
		return
	}
	for range w.step.Sweeps {
		for first := w.step.Fixed; first < w.k; first += group {
			count := min(group, w.k-first)
			w.multiply(products, side, g.matrix[first*g.width:], g.width, 1, panel, side, count, w.k, side, false)
			for c := first; c < first+count; c++ {
				product, row := products[(c-first)*side:][:side], g.matrix[c*g.width:]
				curvature, hasL1 := row[c], false
				if w.step.L1 != nil {
					w.penalize(product, panel, c)
					curvature, hasL1 = curvature+T(w.step.L2[c]), w.step.L1[c] > 0
				}
				if curvature == 0 && !hasL1 {
					clear(product)
					continue
				}
				w.kernels.UpdateHALSColumn(panel[c*side:][:side], product, num[c*side:], products, row[first:c], 1/curvature, T(w.rule.FactorFloor))
			}
		}
	}
}
