// Package formulation states a fit in the units of an engine. It scales X by a power of two, so
// that the arithmetic stays within range, and scales the factors and the regularizers to match.
package formulation

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/backend"
	"betanmf/internal/inputerror"
	"betanmf/internal/objective"
	"betanmf/internal/optionname"
	"betanmf/internal/solver/hostfactor"
	"betanmf/internal/solver/validate"
	"betanmf/matrix"
)

// Options describes the objective in the user's units.
type Options struct {
	K         int
	Beta      float64
	Precision matrix.Precision
	Penalties [2]Penalty
	// Constraint is nil, or applies to each sample's weights. It sets their scale, so they are never rescaled.
	Constraint   objective.Constraint
	InitW, InitH mat.Matrix
}

// Formulation is one fit of a validated X.
type Formulation struct {
	*validate.Input
	K          int
	Penalties  [2]Penalty
	Constraint objective.Constraint
	Scaling    Scaling
	Fixed      Fixed
	// Rule has the whole objective. The caller chooses its method.
	Rule backend.Rule
	// Exponents relates the columns of each factor: the engine's is the user's times 2^exponent.
	Exponents [2][]int
	// Initial has Options.InitW and InitH in the engine's units, or is nil.
	Initial *backend.Factors
}

// New formulates a fit of in.
func New(in *validate.Input, o Options) (_ *Formulation, err error) {
	f := &Formulation{Input: in, K: o.K, Penalties: o.Penalties, Constraint: o.Constraint}
	if f.Scaling, err = chooseScaling(in, o.Beta, o.Precision); err != nil {
		return nil, err
	}
	if f.Scaling.Precision != o.Precision {
		in.AddNote("The fit ran in f64: at β = %g, the powers of these entries span more than f32 holds.", o.Beta)
	}
	if err := f.loadFixed(); err != nil {
		return nil, err
	}
	f.Rule = backend.NewRule(o.Beta, f.Scaling.Precision)
	f.Rule.Sides[f.Fixed.Side].Fixed = f.Fixed.Count
	f.Rule.Sides[in.SampleSide].Constraint = o.Constraint
	f.splitExponent()
	f.scalePenalties()
	if err := f.scaleSmoothings(); err != nil {
		return nil, err
	}
	if o.InitW != nil {
		if f.Initial, err = f.ImportFactors(o.InitW, o.InitH); err != nil {
			return nil, err
		}
	}
	if m, n := in.X.Dims(); o.K > min(m, n) && f.HasFreeComponents() {
		in.AddNote("The rank %d exceeds the smaller side of the %d×%d matrix, so many factorizations fit it exactly and the components mean nothing; choose a rank under %d.", o.K, m, n, max(min(m, n), 2))
	}
	return f, nil
}

// HasFreeComponents reports whether some component is fixed in neither factor.
func (f *Formulation) HasFreeComponents() bool { return f.Fixed.Count < f.K }

// HostFactor wraps the values of one factor.
func (f *Formulation) HostFactor(values []float64) hostfactor.Factor {
	return hostfactor.Factor{Values: values, K: f.K, Threads: f.Threads}
}

// TypicalEntry returns the entry of two constant factors whose product is the mean of the scaled X.
func (f *Formulation) TypicalEntry() float64 {
	return math.Sqrt(f.Mean() * f.Scaling.Scale() / float64(f.K))
}

// splitExponent divides the exponent of X between the factors, column by column.
func (f *Formulation) splitExponent() {
	total := f.Scaling.Exponent
	f.Exponents = [2][]int{make([]int, f.K), make([]int, f.K)}
	for c := range f.K {
		side, exponent := backend.W, total/2
		switch {
		case f.Constraint != nil:
			side, exponent = f.SampleSide, 0
		case c < f.Fixed.Count:
			side, exponent = f.Fixed.Side, math.Ilogb(f.TypicalEntry()/f.Fixed.means[c])
		case f.HasUnitNormFactor():
			side, exponent = f.UnitNormSide(), 0
		}
		f.Exponents[side][c], f.Exponents[side.Other()][c] = exponent, total-exponent
	}
}

// ImportFactors converts w (m×k) and h (k×n) to the engine's layout and units.
func (f *Formulation) ImportFactors(w, h mat.Matrix) (_ *backend.Factors, err error) {
	var factors backend.Factors
	if factors.W, err = f.AlignFactor("the initial W", backend.W, w, f.K, false); err != nil {
		return nil, err
	}
	if factors.H, err = f.AlignFactor("the initial H", backend.H, h, f.K, false); err != nil {
		return nil, err
	}
	scaleByPowersOfTwo(factors, f.Exponents)
	if !f.HasFixedScales() {
		BalanceScales(factors, f.K, f.Fixed.Count)
	}
	return &factors, nil
}

// ExportFactor returns a factor in the user's layout and units, with its fixed columns exactly as
// they were given. It overwrites values.
func (f *Formulation) ExportFactor(side backend.Side, values []float64) *matrix.Dense {
	scales := make([]float64, f.K)
	for c, exponent := range f.Exponents[side] {
		if scales[c] = math.Ldexp(1, -exponent); side == f.Fixed.Side && c < f.Fixed.Count {
			scales[c] = 1
		}
	}
	if side == f.Fixed.Side {
		f.Fixed.CopyTo(values, make([]int, f.K))
	}
	return f.HostFactor(values).Export(scales, side == backend.H, f.Scaling.Precision)
}

// BalanceScales gives the two columns of each component, from firstColumn on, about the same
// maximum. That changes no update, but keeps both within the range of a float.
func BalanceScales(f backend.Factors, k, firstColumn int) {
	maxW, maxH := FindColumnMaxima(f.W, k), FindColumnMaxima(f.H, k)
	exponents := [2][]int{make([]int, k), make([]int, k)}
	for c := firstColumn; c < k; c++ {
		_, w := math.Frexp(maxW[c])
		_, h := math.Frexp(maxH[c])
		exponents[backend.W][c], exponents[backend.H][c] = (h-w)/2, (w-h)/2
		if maxW[c] == 0 || maxH[c] == 0 {
			exponents[backend.W][c], exponents[backend.H][c] = -w, -h // the product is 0 at any scale
		}
	}
	scaleByPowersOfTwo(f, exponents)
}

func scaleByPowersOfTwo(f backend.Factors, exponents [2][]int) {
	for side, columnExponents := range exponents {
		values := f.Of(backend.Side(side))
		for i, v := range values {
			values[i] = math.Ldexp(v, columnExponents[i%len(columnExponents)])
		}
	}
}

// FindColumnMaxima returns the largest entry of each of k columns.
func FindColumnMaxima(values []float64, k int) []float64 {
	maxima := make([]float64, k)
	for i, v := range values {
		maxima[i%k] = max(maxima[i%k], v)
	}
	return maxima
}

// UnscaleObjective converts an objective or a divergence from the engine's units to the user's.
func (f *Formulation) UnscaleObjective(value float64) float64 {
	return value / f.Scaling.ObjectiveScale(f.Rule.Beta)
}

// CheckFinite returns an error with the likely cause if an objective, in the engine's units, is not finite in the user's.
func (f *Formulation) CheckFinite(objective float64, iteration int) error {
	switch beta := f.Rule.Beta; {
	case f.UnscaleObjective(objective) <= math.MaxFloat64:
		return nil
	case iteration == 0 && f.Initial != nil:
		return inputerror.Errorf("the initial divergence at β = %g is not finite: W·H is 0, or far out of scale, where the matrix is positive; raise its zeros a little, or leave out {InitW} and {InitH}", beta)
	case iteration == 0 && !f.HasFreeComponents():
		return inputerror.Errorf("every fixed component is 0 somewhere that the matrix is positive, so the divergence at β = %g is infinite; raise {K} to add a free component, or remove that part of the matrix", beta)
	}
	return optionname.Errorf("the objective at β = %g left the range of %s at iteration %d; try {Precision=f64}, or a β nearer 1", f.Rule.Beta, f.Scaling.Precision, iteration)
}
