package cpu

// This file has the fast paths for the work on the factors, which at a low rank is comparable to that on X. Each
// returns false, and does nothing, where it does not apply.

// maxPairwiseGramRank is the highest rank at which a Gram matrix is computed pair by pair.
const maxPairwiseGramRank = 8

// sweepInRegisters runs the sweeps of HALS on a panel.
func (w *worker[T]) sweepInRegisters(panel, num []T) bool {
	g := &w.gram
	if w.fusions.Sweep == nil || w.step.L1 != nil {
		return false
	}
	for c := range w.k {
		if g.matrix[c*g.width+c] == 0 {
			return false
		}
	}
	for range w.step.Sweeps {
		w.fusions.Sweep(panel, num, g.matrix, g.width, w.step.Fixed, w.k, T(w.rule.FactorFloor))
	}
	return true
}

// computeGramByPairs sets sums to the Gram matrix of some panels of v.
func (w *worker[T]) computeGramByPairs(g *gram[T], sums []T, v *factor[T], first, end int) bool {
	if w.fusions.GramPairs == nil || w.k > maxPairwiseGramRank || g.rows != nil {
		return false
	}
	lanes := w.kernels.Lanes
	parts := w.q[:w.k*(w.k+1)/2*lanes]
	clear(parts)
	for p := first; p < end; p++ {
		w.fusions.GramPairs(parts, v.panel(p), w.k)
	}
	clear(sums)
	for c := range w.k {
		for d := c; d < w.k; d, parts = d+1, parts[lanes:] {
			var sum T
			for _, part := range parts[:lanes] {
				sum += part
			}
			sums[c*g.width+d], sums[d*g.width+c] = sum, sum
		}
	}
	return true
}
