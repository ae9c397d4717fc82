// Package initialize computes the first factors of a fit.
package initialize

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"betanmf/internal/backend"
	"betanmf/internal/index"
	"betanmf/internal/solver/formulation"
	"betanmf/internal/solver/hostfactor"
	"betanmf/matrix"
)

// Method is an initialization.
type Method string

// The methods, which package nmf documents.
const (
	Random   Method = "random"
	NNDSVD   Method = "nndsvd"
	NNDSVDA  Method = "nndsvda"
	NNDSVDAR Method = "nndsvdar"
	SPA      Method = "spa"
)

// Options chooses the initialization of a fit without initial factors.
type Options struct {
	Method Method
	Seed   uint64
	// AvoidZeros replaces zeros by small random numbers, for a solver that cannot move a zero.
	AvoidZeros bool
}

// SetFactors sets the current factors of run, which belongs to engine.
func SetFactors(ctx context.Context, f *formulation.Formulation, engine backend.Engine, run backend.Run, o Options) error {
	// Entries that are uniform on (0, scale] give W·H the mean of X.
	scale := 2 * f.TypicalEntry()
	if o.Method == Random && f.Initial == nil && f.Fixed.Count == 0 && f.Constraint == nil {
		return run.Randomize(o.Seed, scale)
	}
	factors := f.Initial
	if factors == nil {
		m, n := f.X.Dims()
		factors = new(backend.RandomFactors(m, n, f.K, o.Seed, scale))
		if o.Method != Random && f.HasFreeComponents() {
			s, err := decompose(ctx, f, engine, f.K-f.Fixed.Count, o.Seed)
			if err != nil {
				return err
			}
			replaceFreeColumns(f, *factors, s, o)
		}
	}
	if f.Constraint != nil {
		projectOntoConstraint(f, *factors)
	}
	for _, values := range [][]float64{factors.W, factors.H} {
		for i, v := range values {
			if v > 0 {
				values[i] = max(v, f.Rule.FactorFloor)
			}
		}
	}
	f.Fixed.CopyTo(factors.Of(f.Fixed.Side), f.Exponents[f.Fixed.Side])
	return run.SetFactors(backend.Current, *factors)
}

// replaceFreeColumns replaces the free columns of random factors by those that o.Method derives from s.
func replaceFreeColumns(f *formulation.Formulation, factors backend.Factors, s svd, o Options) {
	var derived backend.Factors
	var count int
	if o.Method == SPA {
		derived, count = s.computeSPA(f)
	} else {
		derived, count = s.computeNNDSVD()
	}
	if count == 0 {
		return
	}
	if f.IsMasked() || o.Method == SPA {
		// Missing or clipped entries have changed the mean of the product.
		m, n := f.X.Dims()
		sum := floats.Dot(sumColumns(derived.W, count), sumColumns(derived.H, count))
		floats.Scale(f.Mean()*f.Scaling.Scale()*float64(m*n)/sum, derived.W)
	}
	formulation.BalanceScales(derived, count, 0)
	const randomFraction, zeroThreshold = 200, 1e-5 // a zero of a singular vector has some rounding error
	typical := f.TypicalEntry()
	for _, side := range backend.Sides {
		f.HostFactor(factors.Of(side)).EachRow(func(offset int, row []float64) {
			free, derived := row[f.Fixed.Count:], derived.Of(side)[offset/f.K*count:]
			for c, random := range free {
				switch {
				case c < count && !(derived[c] < zeroThreshold*typical):
					free[c] = derived[c]
				case c < count && o.Method == NNDSVDA:
					free[c] = typical
				case c >= count || o.Method == NNDSVDAR || o.AvoidZeros: // the first is beyond the rank of X
					free[c] = random / randomFraction
				default:
					free[c] = 0
				}
			}
		})
	}
}

func sumColumns(values []float64, k int) []float64 {
	return hostfactor.Factor{Values: values, K: k, Threads: 1}.ColumnSums()
}

// projectOntoConstraint projects each sample's weights. Unless the user gave the factors, it first
// scales each free component to the mean of X, like a sample that has no other component.
func projectOntoConstraint(f *formulation.Formulation, factors backend.Factors) {
	weights, components := f.HostFactor(factors.Of(f.SampleSide)), f.HostFactor(factors.Of(f.SampleSide.Other()))
	if f.Initial == nil {
		scales, inverses := components.ColumnSums(), make([]float64, f.K)
		for c, sum := range scales {
			if scales[c] = f.Mean() * f.Scaling.Scale() * float64(components.Rows()) / sum; c < f.Fixed.Count || sum == 0 {
				scales[c] = 1
			}
			inverses[c] = 1 / scales[c]
		}
		components.Rescale(scales, index.All(f.K), matrix.F64)
		weights.Rescale(inverses, index.All(f.K), matrix.F64)
	}
	weights.EachRow(func(_ int, row []float64) { f.Constraint.Project(row) })
}
