package objective

import (
	"encoding/gob"

	"betanmf/matrix"
)

func init() { gob.Register(new(Smoothness)) }

// Smoothness is a penalty on the roughness of a factor U. For each column u that is
// not fixed, and its partner v in the other factor, it adds
//
//	½ · Lambda · ‖v‖² · uᵀLu
//
// which no scaling of the pair can lower. For V's half-step that is a ridge. U's takes
// a step δ for each column, from a quadratic that lies above the objective:
//
//	(diag(shift) + μ·L) δ = descent            μ = Lambda·‖v‖²; see SmoothStep
//
// On a chain or a narrow grid, SPIKE solves that exactly. Otherwise δ comes from SmoothIterations of conjugate
// gradients, is clamped by SmoothStep.MinFraction, and is scaled by an exact line search.
type Smoothness struct {
	// Laplacian is L: symmetric, in CSR, with its whole diagonal stored.
	Laplacian matrix.Compressed[float64]
	// Grid has the rows and columns if L is that of graph.Grid, and otherwise zeros.
	Grid   [2]int
	Lambda float64
}

const (
	// MaxNarrowBand is the widest grid that costs about as much to factorize as the iterations do.
	MaxNarrowBand = 32
	// SmoothIterations is small, since each half-step continues from the last.
	SmoothIterations = 8
)

// IsNarrow reports whether the systems are solved exactly.
func (s *Smoothness) IsNarrow() bool {
	return s.Grid[0] > 0 && min(s.Grid[0], s.Grid[1]) <= MaxNarrowBand
}

// Value implements Regularizer.
func (s *Smoothness) Value(own, partner Factor) (sum float64) {
	for c := own.Fixed; c < len(own.Roughness); c++ {
		sum += s.Lambda * partner.Squares[c] * own.Roughness[c] / 2
	}
	return sum
}

// AddTerms adds nothing, since the factor's own half-step solves a system with Stiffness.
func (s *Smoothness) AddTerms(Coefficients, Factor, Factor) {}

// HasRidge implements Regularizer.
func (s *Smoothness) HasRidge() bool { return false }

// IsCoupled implements Regularizer.
func (s *Smoothness) IsCoupled() bool { return true }

// AddPartnerTerms implements Regularizer.
func (s *Smoothness) AddPartnerTerms(to Coefficients, own, _ Factor) {
	for c := own.Fixed; c < len(own.Roughness); c++ {
		to.L2[c] += s.Lambda * own.Roughness[c]
	}
}

// Stiffness returns μ for each column.
func (s *Smoothness) Stiffness(own, partner Factor) []float64 {
	mu := make([]float64, len(partner.Squares))
	for c := own.Fixed; c < len(mu); c++ {
		mu[c] = s.Lambda * partner.Squares[c]
	}
	return mu
}

// SmoothStep gives the quadratic of a smoothed half-step, for β ≤ 2.
//
// The usual majorizer of the divergence at an entry is a quadratic at β = 2. Below
// that its curvature falls as the entry grows, so the quadratic that meets it at
// MinFraction·u lies above it from there on. The system is an M-matrix, so raising the
// curvature until no single entry would go lower keeps all of them above that point.
type SmoothStep struct {
	// The curvature is (NumeratorWeight·num + DenominatorWeight·den)/u, and under IsBounded may be more.
	NumeratorWeight, DenominatorWeight float64
	IsBounded                          bool
	// MinFraction is the smallest fraction of its value that an entry keeps, if IsBounded or solved inexactly.
	MinFraction float64
	FactorFloor float64
}

// NewSmoothStep returns a monotone step, unless isHeuristic is set. With no smoothing, that one
// and the one for β = 2 would be U·num/den.
func NewSmoothStep(beta float64, isHeuristic bool, factorFloor float64) SmoothStep {
	if beta == 2 || isHeuristic {
		return SmoothStep{DenominatorWeight: 1, MinFraction: 1.0 / 16, FactorFloor: factorFloor}
	}
	const minFraction = 2.0 / 3
	// bend is the curvature, from 1 to least, of the function whose slope is t^(a−1).
	getCurvature := func(a float64) float64 {
		return 2 * (boxCox(a, minFraction) - (minFraction - 1)) / ((1 - minFraction) * (1 - minFraction))
	}
	return SmoothStep{NumeratorWeight: -getCurvature(beta - 1), DenominatorWeight: max(getCurvature(beta), 0), IsBounded: true, MinFraction: minFraction, FactorFloor: factorFloor}
}

// System returns an entry's shift and descent. den includes l1, and gradient is the entry
// of μ·L·u. kernels/smooth.cu is the CUDA counterpart.
func (s SmoothStep) System(u, num, den, l2, gradient float64) (shift, descent float64) {
	bent, others := s.NumeratorWeight*num+s.DenominatorWeight*den, l2*u+gradient
	if s.IsBounded {
		bent = max(bent, (den-num+s.MinFraction*others)/(1-s.MinFraction))
	}
	return bent/max(u, s.FactorFloor) + l2, num - den - others
}

// Diagonal returns an entry of the system's, which is not quite 0 for a dead component.
func Diagonal(shift, mu, degree float64) float64 { return shift + mu*degree + 0x1p-1000 }
