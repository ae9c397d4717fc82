package objective

import (
	"encoding/gob"
	"math"
	"slices"
)

func init() { gob.Register(new(ElasticNet)) }

// ElasticNet adds L1[c]·Σu + ½·L2[c]·‖u‖² for each column u of a factor.
type ElasticNet struct {
	L1, L2 []float64
	// UnitNormPartner is for a partner without a penalty, which could otherwise grow to evade this
	// one. The penalty then applies as if each free column of the partner were scaled to unit norm.
	// kernels/unit_norm_penalty.cuh is the CUDA counterpart.
	UnitNormPartner bool
}

// isRescaled reports whether UnitNormPartner applies to column c. One that is fixed in either factor keeps its scale.
func (e *ElasticNet) isRescaled(c int, own, partner Factor) bool {
	return e.UnitNormPartner && c >= max(own.Fixed, partner.Fixed)
}

// getScale returns the factor by which column c would grow if the partner's had unit norm.
func (e *ElasticNet) getScale(c int, own, partner Factor) float64 {
	if !e.isRescaled(c, own, partner) {
		return 1
	}
	return math.Sqrt(partner.Squares[c])
}

// Value implements Regularizer.
func (e *ElasticNet) Value(own, partner Factor) (sum float64) {
	for c := range e.L1 {
		scale := e.getScale(c, own, partner)
		sum += scale * (e.L1[c]*own.Sums[c] + scale*e.L2[c]*own.Squares[c]/2)
	}
	return sum
}

// AddTerms implements Regularizer.
func (e *ElasticNet) AddTerms(to Coefficients, own, partner Factor) {
	for c := range e.L1 {
		scale := e.getScale(c, own, partner)
		to.L1[c] += e.L1[c] * scale
		to.L2[c] += e.L2[c] * scale * scale
	}
}

// HasRidge implements Regularizer.
func (e *ElasticNet) HasRidge() bool {
	return slices.ContainsFunc(e.L2, func(l2 float64) bool { return l2 > 0 })
}

// IsCoupled implements Regularizer.
func (e *ElasticNet) IsCoupled() bool { return e.UnitNormPartner }

// AddPartnerTerms adds the ridge that majorizes Value, and touches it at the current factors.
func (e *ElasticNet) AddPartnerTerms(to Coefficients, own, partner Factor) {
	for c := range e.L1 {
		if e.isRescaled(c, own, partner) {
			to.L2[c] += e.L1[c]*own.Sums[c]/max(e.getScale(c, own, partner), partner.Floor) + e.L2[c]*own.Squares[c]
		}
	}
}
