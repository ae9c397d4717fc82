package formulation

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/backend"
	"betanmf/internal/inputerror"
	"betanmf/internal/objective"
	"betanmf/internal/optionname"
	"betanmf/internal/solver/validate"
)

// Penalty adds L1·ΣU + ½·L2·‖U‖² to the objective, for a factor U in the user's units.
type Penalty struct {
	L1, L2 float64
	Ridges []float64 // nil, or a term that is added to L2 for each component
}

// NewPenalties returns the penalties of W and H for an m×n matrix, scaled as in scikit-learn.
func NewPenalties(m, n int, alphaW, alphaH, l1Ratio float64) [2]Penalty {
	split := func(weight float64) Penalty { return Penalty{L1: weight * l1Ratio, L2: weight * (1 - l1Ratio)} }
	return [2]Penalty{split(float64(n) * alphaW), split(float64(m) * alphaH)}
}

// IsActive reports whether the penalty can be positive.
func (p Penalty) IsActive() bool { return p.L1 > 0 || p.HasRidge() }

// HasRidge reports whether the penalty has a quadratic term.
func (p Penalty) HasRidge() bool { return p.L2 > 0 || p.Ridges != nil }

func (p Penalty) getL2(component int) float64 {
	if p.Ridges == nil {
		return p.L2
	}
	return p.L2 + p.Ridges[component]
}

// Evaluate returns the penalty of a factor that has a column for each component.
func (p Penalty) Evaluate(u mat.Matrix) (total float64) {
	if !p.IsActive() {
		return 0
	}
	rows, k := u.Dims()
	for i := range rows {
		for c := range k {
			v := u.At(i, c)
			total += v * (p.L1 + p.getL2(c)*v/2)
		}
	}
	return total
}

// IsPenalized reports whether either factor has a penalty.
func (f *Formulation) IsPenalized() bool {
	return f.Penalties[backend.W].IsActive() || f.Penalties[backend.H].IsActive()
}

// HasFixedScales reports whether rescaling the two columns of a component against each other
// would change the objective or violate the constraint.
func (f *Formulation) HasFixedScales() bool {
	return f.Penalties[backend.W].IsActive() && f.Penalties[backend.H].IsActive() || f.Constraint != nil
}

// HasUnitNormFactor reports whether exactly one factor has a penalty. The other is then
// constrained to unit norm, since it could otherwise grow until the penalty vanished.
func (f *Formulation) HasUnitNormFactor() bool {
	return f.IsPenalized() && !f.HasFixedScales() && f.HasFreeComponents()
}

// SmoothsOneFactorOnly reports whether the only regularizer is the smoothing of one factor.
func (f *Formulation) SmoothsOneFactorOnly() bool {
	return !f.IsPenalized() && (f.Neighbours[backend.W] == nil) != (f.Neighbours[backend.H] == nil)
}

// UnitNormSide returns the factor without a regularizer, under HasUnitNormFactor or SmoothsOneFactorOnly.
func (f *Formulation) UnitNormSide() backend.Side {
	if f.Penalties[backend.W].IsActive() || f.SmoothsOneFactorOnly() && f.Neighbours[backend.W] != nil {
		return backend.H
	}
	return backend.W
}

// scalePenalties adds the penalties to the rule, in the engine's units.
func (f *Formulation) scalePenalties() {
	scale := f.Scaling.ObjectiveScale(f.Rule.Beta)
	for side, p := range f.Penalties {
		if !p.IsActive() {
			continue
		}
		net := &objective.ElasticNet{UnitNormPartner: f.HasUnitNormFactor()}
		f.Rule.Sides[side].Regularizers = append(f.Rule.Sides[side].Regularizers, net)
		for c, exponent := range f.Exponents[side] {
			net.L1 = append(net.L1, min(math.Ldexp(p.L1, -exponent)*scale, f.Rule.TermCap))
			net.L2 = append(net.L2, min(math.Ldexp(p.getL2(c), -2*exponent)*scale, f.Rule.TermCap))
		}
	}
}

// maxSmoothing is the largest Lambda, in the units of X. It makes a factor constant, and beyond
// it the rounding error of a constant factor would outweigh the data.
const maxSmoothing = 1e12

// scaleSmoothings adds the smoothings to the rule, in the engine's units.
func (f *Formulation) scaleSmoothings() error {
	for side, neighbours := range f.Neighbours {
		if neighbours == nil {
			continue
		}
		s := neighbours.Smoothness
		if unit := math.Pow(f.Mean(), f.Rule.Beta-2); s.Lambda > maxSmoothing*unit {
			return inputerror.Errorf("%s is %g, which is over %g times its unit of %.3g for this matrix and β, and would leave the factor flat; try one nearer that unit",
				optionname.Format(validate.SmoothingFields[side]), s.Lambda, maxSmoothing, unit)
		}
		s.Lambda = s.Lambda * f.Scaling.ObjectiveScale(f.Rule.Beta) / f.Scaling.Scale() / f.Scaling.Scale()
		f.Rule.Sides[side].Regularizers = append(f.Rule.Sides[side].Regularizers, &s)
	}
	return nil
}
