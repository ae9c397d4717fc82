package backend

import (
	"math"

	"betanmf/internal/objective"
	"betanmf/matrix"
)

// Rule says how a run's factors are updated. For a factor U, the other factor V
// and S = U·Vᵀ, a multiplicative half-step is
//
//	P, Q = Terms(X, S)                          entry by entry
//	U    = Update(U, P·V, Q·V + l1 + l2·U)      entry by entry
//
// At β = 1, Q is all ones. At β = 2, P is X and Q·V is U·(VᵀV).
type Rule struct {
	objective.Loss
	Method        Method
	Extrapolation Extrapolation
	Sides         [2]SideRule
	// The limits keep every intermediate finite and normal. They are powers of
	// two in the units of the scaled X, and an ordinary fit meets only FactorFloor.
	FactorFloor float64 // the smallest nonzero entry of a factor; its square is normal
	RatioCap    float64 // the largest numerator/denominator
}

// SideRule is the part of a rule that concerns one factor.
type SideRule struct {
	// Fixed columns, from the first on, are never changed. If that is all of
	// them, the side's half-step is left out, extrapolation and all.
	Fixed int
	// Sweeps is the number of times that HALS updates each column.
	Sweeps int
	// Regularizers has at most one of each type. A Smoothness is not for HALS.
	Regularizers []objective.Regularizer
	// Constraint may be nil. It is for the methods MM and Heuristic, and a side with no
	// fixed column and no Smoothness.
	Constraint objective.Constraint
}

// Method is a way to improve a factor from its sums.
type Method int

// The methods. All but Heuristic are monotone.
const (
	// MM is the multiplicative update that minimizes a majorizer.
	MM Method = iota
	// Heuristic is the multiplicative update with the exponent 1.
	Heuristic
	// Equalizing steps past the minimum of the majorizer, almost to the other point with the current value. It is
	// for β = 0, 0.5, 1.5 and 2.
	Equalizing
	// HALS minimizes over each column in turn. It is for β = 2, unmasked.
	HALS
)

// NewRule returns the rule MM, with no extras, for beta in precision p.
func NewRule(beta float64, p matrix.Precision) Rule {
	r := Rule{Beta: beta, FactorFloor: 0x1p-60, ModelFloor: 0x1p-80, TermCap: 0x1p80, RatioCap: 0x1p80}
	if p == matrix.F64 {
		r.FactorFloor, r.ModelFloor, r.TermCap, r.RatioCap = 0x1p-480, 0x1p-640, 0x1p640, 0x1p640
	}
	return r
}

// Step is the multiplicative update of one side.
type Step struct {
	Beta, Gamma           float64
	Equalize              bool
	FactorFloor, RatioCap float64
}

// EqualizingWeight is the weight of the equalizing point; the rest is MM's.
const EqualizingWeight = 0.95

// Step returns the update of a side, under Steps.Monotone or not.
func (r Rule) Step(side Side, monotone bool) Step {
	s := Step{Beta: r.Beta, Gamma: 1, FactorFloor: r.FactorFloor, RatioCap: r.RatioCap}
	ridge := r.Beta < 2 && r.HasRidge(side)
	if r.Method != Heuristic || monotone {
		s.Gamma = r.Exponent(ridge)
	}
	s.Equalize = r.Method == Equalizing && !monotone && !ridge
	return s
}

// Update returns u·(num/den)^γ, or the equalizing step. Zero stays zero, and 0/0 is 0.
func (s Step) Update(u, num, den float64) float64 {
	if u == 0 || num == 0 {
		return 0
	}
	q := min(num/den, s.RatioCap)
	by := math.Pow(q, s.Gamma)
	if s.Equalize {
		by += EqualizingWeight * (equalizing(s.Beta, q) - by)
	}
	return max(u*by, s.FactorFloor)
}

// UpdateWithin updates a whole row under a constraint. It may overwrite num and den.
func (s Step) UpdateWithin(constraint objective.Constraint, row, num, den []float64) {
	constraint.Update(row, num, den, s.Gamma)
	for c, u := range row {
		row[c] = max(u, s.FactorFloor)
	}
}

// equalizing returns the other point, as a multiple of u, at which the majorizer
// has its value at u, or 0 if there is none.
func equalizing(beta, q float64) float64 {
	switch beta {
	case 0:
		return q
	case 0.5:
		root := 4 * q / (math.Sqrt(1+8*q) + 1) // (√(1+8q) − 1)/2, without cancelling
		return root * root
	case 1.5:
		root := max(math.Sqrt(max(12*q-3, 0))-1, 0) / 2
		return root * root
	}
	return max(2*q-1, 0)
}
