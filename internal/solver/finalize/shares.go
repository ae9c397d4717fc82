package finalize

import (
	"cmp"
	"errors"

	"gonum.org/v1/gonum/floats"

	"betanmf/internal/backend"
)

// computeShares finds each component's fraction of the data. Every observed entry of X, times
// its weight, is divided among the components in proportion to their terms of S = W·Hᵀ:
//
//	share[c] ∝ Σᵢⱼ X[i,j] · W[i,c]·H[j,c] / S[i,j] = Σᵢ W[i,c] · ((X/S)·H)[i,c]
//
// A fraction of the sum of S would be arbitrary wherever the loss lets S exceed X, as at
// β ≤ 0 and at missing entries. (X/S)·H is the numerator of the update at β = 1, so every
// engine computes it in one pass.
func (z *finalizer) computeShares() (err error) {
	side := backend.W
	if len(z.factors.H) < len(z.factors.W) {
		side = backend.H
	}
	if z.Rule.Sides[side].Fixed == z.K {
		side = side.Other()
	}
	z.zeroFlooredEntries()
	var numerators []float64
	if z.Rule.Beta == 1 {
		numerators, _, err = z.run.Sums(side)
	} else if numerators, err = z.computeKLNumerators(z.device.Engine, side); errors.Is(err, backend.ErrOutOfMemory) {
		var engine backend.Engine
		if engine, err = z.device.OpenCPUFallback(); err == nil {
			defer engine.Close()
			numerators, err = z.computeKLNumerators(engine, side)
		}
	}
	if err != nil {
		return err
	}
	z.Shares = z.HostFactor(z.factors.Of(side)).ColumnDots(numerators)
	total := cmp.Or(floats.Sum(z.Shares), 1)
	for c := range z.Shares {
		z.Shares[c] /= total
	}
	return nil
}

// computeKLNumerators returns the numerators of one side's update at β = 1.
func (z *finalizer) computeKLNumerators(engine backend.Engine, side backend.Side) ([]float64, error) {
	run, err := engine.NewRun(z.K, backend.NewRule(1, z.Scaling.Precision))
	if err != nil {
		return nil, err
	}
	defer run.Close()
	if err := run.SetFactors(backend.Current, z.factors); err != nil {
		return nil, err
	}
	numerators, _, err := run.Sums(side)
	return numerators, err
}

// zeroFlooredEntries sets to 0 the entries that an L1 penalty has driven down to the floor of the
// multiplicative update. It leaves them at β ≤ 1, where a zero could make the loss infinite.
func (z *finalizer) zeroFlooredEntries() {
	for side, penalty := range z.Penalties {
		if penalty.L1 == 0 || z.Rule.Beta <= 1 {
			continue
		}
		values := z.factors.Of(backend.Side(side))
		for i, v := range values {
			if v <= z.Rule.FactorFloor {
				values[i] = 0
			}
		}
	}
}
