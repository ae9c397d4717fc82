// Package objective describes what a fit minimizes, as data: a Loss, and for each factor some
// Regularizers and at most one Constraint. Each of those is one file. The backends and the
// solver use them only through the interfaces here, except where a GPU kernel stands in for one.
//
// The rules of the package:
//   - A factor is tall, with a column for each component. Its partner is the other factor.
//   - Values are in the units of the scaled X that the backends work on.
//   - A term may not raise the objective: its coefficients majorize it at the current factors.
//   - Every type is registered with encoding/gob, so that MPI workers can receive it.
package objective

// Norms has, for each column of a factor, the sum of its entries and of their squares.
type Norms struct {
	Sums, Squares []float64
	// Roughness has uᵀLu if the factor has a Smoothness, and is otherwise nil.
	Roughness []float64
}

// Factor is what a regularizer may know of a factor.
type Factor struct {
	Norms
	// Fixed is the number of leading columns that never change.
	Fixed int
	// Floor is the smallest nonzero entry.
	Floor float64
}

// Coefficients represent the regularizers in one half-step: entry u of column c has L1[c] + L2[c]·u added to its
// denominator. Both are nil if there is nothing to add.
type Coefficients struct{ L1, L2 []float64 }

// Regularizer is a penalty on one factor, which may also depend on its partner.
type Regularizer interface {
	// Value returns what it adds to the objective.
	Value(own, partner Factor) float64
	// AddTerms adds its coefficients for the half-step of its own factor.
	AddTerms(to Coefficients, own, partner Factor)
	// HasRidge reports whether AddTerms may add to L2.
	HasRidge() bool
	// IsCoupled reports whether it depends on the partner. If it does not, AddTerms
	// is called once and without norms, and AddPartnerTerms is never called.
	IsCoupled() bool
	// AddPartnerTerms adds its coefficients for the half-step of the partner.
	AddPartnerTerms(to Coefficients, own, partner Factor)
}

// Find returns the first regularizer of type R, or nil.
func Find[R Regularizer](regularizers []Regularizer) (found R) {
	for _, r := range regularizers {
		if found, ok := r.(R); ok {
			return found
		}
	}
	return found
}

// Constraint confines each row of a factor to a set. It needs a multiplicative update, and sets
// the scale of the factor, so the solver does not rescale a constrained factor.
type Constraint interface {
	// Name is that of its GPU kernel, and of the file kernels/NAME.cu.
	Name() string
	// Project moves a nonnegative row into the set, to initialize a fit.
	Project(row []float64)
	// Update replaces row by row·(num/den)^exponent, with num and den changed so that the result
	// is in the set and the objective does not rise. It may overwrite num and den.
	Update(row, num, den []float64, exponent float64)
	// ReduceGradient takes from the gradient den − num the part that is normal to the set at row.
	ReduceGradient(row, num, den []float64)
}
