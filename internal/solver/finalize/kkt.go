package finalize

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"betanmf/internal/backend"
	"betanmf/internal/graph"
	"betanmf/internal/memory"
	"betanmf/internal/solver/hostfactor"
)

// computeKKT measures how far the current factors are from stationary: there, each free
// entry u or its gradient g is 0, and neither is negative. It is the root mean
// square of min(u, g), with u relative to its column's root mean square, and g
// relative to that of the gradient's positive part.
func (z *finalizer) computeKKT() error {
	norms, err := z.run.Norms()
	if err != nil {
		return err
	}
	var squares, count float64
	for _, side := range backend.Sides {
		first := z.Rule.Sides[side].Fixed
		if first == z.K {
			continue
		}
		num, den, err := z.run.Sums(side)
		if err != nil {
			return err
		}
		coefficients := z.Rule.Coefficients(side, z.K, norms)
		l1, l2 := coefficients.L1, coefficients.L2
		u := z.HostFactor(z.factors.Of(side))
		rows := float64(u.Rows())
		z.addSmoothnessGradient(side, u, num, den, z.Rule.Stiffness(side, norms))
		denSquares := u.SumOverBands(func(offset int, band, sums []float64) {
			for i, den := 0, den[offset:]; i < len(band); i += len(sums) {
				for c, v := range band[i:][:len(sums)] {
					d := den[i+c] + (l1[c] + l2[c]*v)
					den[i+c], sums[c] = d, sums[c]+d*d
				}
			}
		})
		if constraint := z.Rule.Sides[side].Constraint; constraint != nil {
			u.EachRow(func(offset int, row []float64) {
				constraint.ReduceGradient(row, num[offset:][:z.K], den[offset:][:z.K])
			})
		}
		uScales, gScales := slices.Clone(norms[side].Squares), denSquares
		for _, scales := range [][]float64{uScales, gScales} {
			for c, sum := range scales {
				if sum > 0 {
					scales[c] = math.Sqrt(rows / sum)
				}
			}
		}
		residuals := u.SumOverBands(func(offset int, band, sums []float64) {
			for i, num, den := 0, num[offset:], den[offset:]; i < len(band); i += len(sums) {
				for c, v := range band[i:][:len(sums)] {
					r := min(v*uScales[c], (den[i+c]-num[i+c])*gScales[c])
					sums[c] += r * r
				}
			}
		})
		squares, count = squares+floats.Sum(residuals[first:]), count+rows*float64(z.K-first)
		memory.Collect(16 * len(u.Values))
	}
	z.KKT = math.Sqrt(squares / count)
	return nil
}

// addSmoothnessGradient adds the negative part of a smoothing's gradient to num, and the positive part to den.
func (z *finalizer) addSmoothnessGradient(side backend.Side, u hostfactor.Factor, num, den, stiffness []float64) {
	smoothing := z.Rule.Sides[side].Smoothness()
	if smoothing == nil {
		return
	}
	u.EachBand(func(first int, band []float64) {
		for offset := first; offset < first+len(band); offset++ {
			gradient := stiffness[offset%z.K] * graph.MultiplyRow(smoothing.Laplacian, u.Values[offset%z.K:], z.K, offset/z.K)
			num[offset], den[offset] = num[offset]+max(-gradient, 0), den[offset]+max(gradient, 0)
		}
	})
}
