package backend

import (
	"slices"

	"betanmf/internal/objective"
)

// This file evaluates a rule's regularizers.

// Regularized reports whether either side has a regularizer.
func (r Rule) Regularized() bool {
	return len(r.Sides[W].Regularizers)+len(r.Sides[H].Regularizers) > 0
}

// Constrained reports whether either side has a constraint.
func (r Rule) Constrained() bool { return r.Sides[W].Constraint != nil || r.Sides[H].Constraint != nil }

// Coupled reports whether the coefficients of a half-step depend on the factors' norms.
func (r Rule) Coupled() bool { return r.Sides[W].isCoupled() || r.Sides[H].isCoupled() }

func (s SideRule) isCoupled() bool {
	return slices.ContainsFunc(s.Regularizers, objective.Regularizer.IsCoupled)
}

// Smoothed reports whether either side has a Smoothness, whose factor is updated as a whole.
func (r Rule) Smoothed() bool {
	return r.Sides[W].Smoothness() != nil || r.Sides[H].Smoothness() != nil
}

// Smoothness returns the side's Smoothness, or nil.
func (s SideRule) Smoothness() *objective.Smoothness {
	return objective.Find[*objective.Smoothness](s.Regularizers)
}

// HasRidge reports whether the half-step of a side has a quadratic penalty.
func (r Rule) HasRidge(side Side) bool {
	return r.Sides[side.Other()].isCoupled() || slices.ContainsFunc(r.Sides[side].Regularizers, objective.Regularizer.HasRidge)
}

func (r Rule) describeFactors(side Side, norms [2]Norms) (own, partner objective.Factor) {
	describe := func(s Side) objective.Factor {
		return objective.Factor{Norms: norms[s], Fixed: r.Sides[s].Fixed, Floor: r.FactorFloor}
	}
	return describe(side), describe(side.Other())
}

// Penalty returns what the regularizers add to the objective.
func (r Rule) Penalty(norms [2]Norms) (sum float64) {
	for side, rule := range r.Sides {
		for _, regularizer := range rule.Regularizers {
			sum += regularizer.Value(r.describeFactors(Side(side), norms))
		}
	}
	return sum
}

// Coefficients returns the coefficients of the k columns in the half-step of a side, with zeros for none. norms
// are from after the half-step's extrapolation, and matter only if the rule is Coupled.
func (r Rule) Coefficients(side Side, k int, norms [2]Norms) objective.Coefficients {
	c := objective.Coefficients{L1: make([]float64, k), L2: make([]float64, k)}
	own, partner := r.describeFactors(side, norms)
	for _, regularizer := range r.Sides[side].Regularizers {
		regularizer.AddTerms(c, own, partner)
	}
	for _, regularizer := range r.Sides[side.Other()].Regularizers {
		if regularizer.IsCoupled() {
			regularizer.AddPartnerTerms(c, partner, own)
		}
	}
	for column := range k {
		c.L1[column], c.L2[column] = min(c.L1[column], r.TermCap), min(c.L2[column], r.TermCap)
	}
	return c
}

// Stiffness returns objective.Smoothness.Stiffness for a side, or nil if it has no Smoothness.
func (r Rule) Stiffness(side Side, norms [2]Norms) []float64 {
	if s := r.Sides[side].Smoothness(); s != nil {
		return s.Stiffness(r.describeFactors(side, norms))
	}
	return nil
}

// SmoothStep returns the step of a smoothed side, under Steps.Monotone or not.
func (r Rule) SmoothStep(monotone bool) objective.SmoothStep {
	return objective.NewSmoothStep(r.Beta, r.Method == Heuristic && !monotone, r.FactorFloor)
}
