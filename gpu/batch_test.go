//go:build cuda

package gpu

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"betanmf/gpu/internal/persistent"
	"betanmf/internal/backend"
	"betanmf/internal/backend/conformance"
	"betanmf/internal/objective"
	"betanmf/matrix"
)

func TestConformanceOfSmallRuns(t *testing.T) { conformance.Run(t, requireDevice(t).NewEngine) }

// A single run has a group of many blocks, and each of many concurrent runs has one block.
// The last rank is too high for a small run.
func TestEveryVariantIsIndependentOfConcurrentRuns(t *testing.T) {
	d, ranks := requireDevice(t), []int{3, 8, 13, 20, 30, 33}
	for _, p := range []matrix.Precision{matrix.F32, matrix.F64} {
		e, err := d.NewEngine(backend.Problem{X: newRandomMatrix(230, 70, p, 1), Scale: 1, Precision: p})
		requireNoError(t, err)
		const variantCount = 18
		runVariant := func(variant int) []float64 {
			k, rule := ranks[variant/3], backend.NewRule([]float64{2, 1, 0.3}[variant%3], p)
			rule.Extrapolation = backend.Bounded
			rule.Sides = [2]backend.SideRule{{Sweeps: 2}, {Sweeps: 2, Regularizers: []objective.Regularizer{&objective.ElasticNet{L1: make([]float64, k), L2: slices.Repeat([]float64{1}, k), UnitNormPartner: true}}}}
			if rule.Beta == 2 {
				rule.Method, rule.Extrapolation = backend.HALS, backend.Projected
			}
			r, err := e.NewRun(k, rule)
			if err != nil {
				t.Error(err)
				return nil
			}
			defer r.Close()
			errs := []error{r.Randomize(1, 0.3), r.Copy(backend.Previous, backend.Current), r.Iterate(backend.Steps{Momenta: []float64{0, 0.25}})}
			loss, errLoss := r.Divergence(rule.Beta)
			f, errFactors := r.Factors(backend.Current)
			if err := errors.Join(append(errs, errLoss, errFactors)...); err != nil {
				t.Error(err)
			}
			return slices.Concat(f.W, f.H, []float64{loss})
		}
		var concurrent sync.WaitGroup
		var alone [variantCount][]float64
		for variant := range variantCount {
			alone[variant] = runVariant(variant)
		}
		for variant := range variantCount {
			copies := 100
			if testing.Short() || e.(*persistent.Engine).GetPaddedRank(ranks[variant/3]) == 0 {
				copies = 2
			}
			for range copies {
				concurrent.Go(func() {
					if !slices.Equal(runVariant(variant), alone[variant]) {
						t.Errorf("%v, variant %d: a concurrent run differs from the same run alone", p, variant)
					}
				})
			}
		}
		concurrent.Wait()
		e.Close()
	}
}
