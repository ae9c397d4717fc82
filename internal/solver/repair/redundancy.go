package repair

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/backend"
)

// A component is redundant if the angle between its column in either factor and the span of the
// other columns has a squared sine under this. That is about 6°.
const maxSquaredSine = 0.01

// redundancy says that a column of one factor is nearly a combination of the other columns.
type redundancy struct {
	side         backend.Side
	index        int
	coefficients []float64 // of the other columns, with 0 at index
	cost         float64   // the squared change in W·H from using that combination
}

// findRedundantComponent returns the free component that is cheapest to merge, or nil if none is redundant.
func (r Repairer) findRedundantComponent(factors backend.Factors) (cheapest *redundancy) {
	var grams [2]mat.SymDense
	for side := range grams {
		values := factors.Of(backend.Side(side))
		grams[side].SymOuterK(1, mat.NewDense(len(values)/r.K, r.K, values).T())
	}
	for c := r.Fixed.Count; c < r.K; c++ {
		if grams[backend.W].At(c, c)*grams[backend.H].At(c, c) == 0 {
			return &redundancy{index: c, coefficients: make([]float64, r.K)}
		}
	}
	for _, side := range backend.Sides {
		// For unit columns, the diagonal of the inverse of the Gram matrix has 1/sin² of each angle.
		gram, cosines := &grams[side], mat.NewSymDense(r.K, nil)
		norm := func(c int) float64 { return math.Sqrt(gram.At(c, c)) }
		for c := range r.K {
			for d := range c {
				cosines.SetSym(c, d, gram.At(c, d)/max(norm(c)*norm(d), math.SmallestNonzeroFloat64))
			}
			cosines.SetSym(c, c, 1+1e-13) // which keeps exact duplicates positive definite
		}
		var cholesky mat.Cholesky
		var inverse mat.SymDense
		if !cholesky.Factorize(cosines) {
			continue
		}
		_ = cholesky.InverseTo(&inverse) // which only warns of the condition number
		for c := r.Fixed.Count; c < r.K; c++ {
			squaredSine := 1 / inverse.At(c, c)
			cost := squaredSine * gram.At(c, c) * grams[side.Other()].At(c, c)
			if squaredSine > maxSquaredSine || cheapest != nil && cost >= cheapest.cost {
				continue
			}
			cheapest = &redundancy{side, c, make([]float64, r.K), cost}
			for d := range r.K {
				if d != c && norm(d) > 0 && d >= r.Rule.Sides[side.Other()].Fixed {
					cheapest.coefficients[d] = -inverse.At(c, d) * squaredSine * norm(c) / norm(d)
				}
			}
		}
	}
	return cheapest
}

// merge adds the component's contribution to the others, as far as they stay positive.
func (d *redundancy) merge(factors backend.Factors, k int) {
	for row := range slices.Chunk(factors.Of(d.side.Other()), k) {
		for c, coefficient := range d.coefficients {
			row[c] = max(row[c]+coefficient*row[d.index], row[c]/100)
		}
	}
}
