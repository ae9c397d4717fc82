package finalize

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"betanmf/internal/backend"
	"betanmf/internal/index"
	"betanmf/internal/solver/hostfactor"
)

// normalize sorts the free components by descending share, and scales each as the
// objective allows: to a sum of 1 without a regularizer, to unit norm in the factor that has none,
// or not at all under HasFixedScales. The factors stay in the engine's units, and Exponents is updated.
func (z *finalizer) normalize() {
	shares, deadCount := z.Shares, 0
	hostFactors := [2]hostfactor.Factor{z.HostFactor(z.factors.W), z.HostFactor(z.factors.H)}
	sums := [2][]float64{hostFactors[backend.W].ColumnSums(), hostFactors[backend.H].ColumnSums()}
	totals := floats.MulTo(make([]float64, z.K), sums[backend.W], sums[backend.H])
	order := index.All(z.K)
	slices.SortStableFunc(order[z.Fixed.Count:], func(a, b int) int {
		return cmp.Or(cmp.Compare(shares[b], shares[a]), cmp.Compare(totals[b], totals[a]))
	})

	var sizes []float64 // of the columns of the factor unit, which are scaled to 1
	unit := z.SampleSide.Other()
	switch {
	case z.HasFixedScales():
	case z.HasUnitNormFactor() || z.SmoothsOneFactorOnly():
		unit = z.UnitNormSide()
		sizes = hostFactors[unit].ColumnDots(hostFactors[unit].Values)
		for c, squares := range sizes {
			sizes[c] = math.Sqrt(squares)
		}
	default:
		sizes = sums[unit]
	}
	scales := [2][]float64{slices.Repeat([]float64{1}, z.K), slices.Repeat([]float64{1}, z.K)}
	for c := z.Fixed.Count; c < z.K; c++ {
		if totals[c] == 0 {
			if z.Constraint == nil { // or else the weights still count in their sum
				scales[backend.W][c], scales[backend.H][c] = 0, 0
			}
			deadCount++
		} else if sizes != nil {
			scales[unit][c], scales[unit.Other()][c] = 1/sizes[c], sizes[c]
		}
		if sizes != nil {
			// Every free column has the same exponents, so sorting leaves them in place.
			z.Exponents[unit][c], z.Exponents[unit.Other()][c] = 0, z.Scaling.Exponent
		}
	}
	for side, t := range hostFactors {
		t.Rescale(scales[side], order, z.Scaling.Precision)
	}
	copy(shares, index.Select(shares, order))
	if hint := "another initialization or a lower rank"; deadCount > 0 {
		if z.IsPenalized() {
			hint = "a smaller penalty"
		}
		z.AddNote("%d of the %d components died, and are all zeros; try %s.", deadCount, z.K, hint)
	}
}

// rebalance evens out the scales of each free component whose two columns have drifted far
// apart. As a column of W vanishes, HALS inflates that of H until its
// square overflows float32, and the reverse. It scales by powers of two, so W·H keeps every bit.
func (z *finalizer) rebalance() error {
	const maxExponentGap = 48
	if z.HasFixedScales() {
		return nil
	}
	w, h := z.HostFactor(z.factors.W), z.HostFactor(z.factors.H)
	sumsW, sumsH := w.ColumnSums(), h.ColumnSums()
	scalesW, scalesH := slices.Repeat([]float64{1}, z.K), slices.Repeat([]float64{1}, z.K)
	changed := false
	for c := z.Fixed.Count; c < z.K; c++ {
		_, exponentW := math.Frexp(sumsW[c]) // 0 for a column of zeros
		_, exponentH := math.Frexp(sumsH[c])
		if gap := exponentW - exponentH; max(gap, -gap) > maxExponentGap {
			scalesW[c], scalesH[c], changed = math.Ldexp(1, -gap/2), math.Ldexp(1, gap/2), true
		}
	}
	if !changed {
		return nil
	}
	w.Rescale(scalesW, index.All(z.K), z.Scaling.Precision)
	h.Rescale(scalesH, index.All(z.K), z.Scaling.Precision)
	return z.run.SetFactors(backend.Current, z.factors)
}
