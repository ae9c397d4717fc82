package cpu

import (
	"errors"
	"math"
	"slices"
	"testing"

	"betanmf/internal/backend"
	"betanmf/internal/kernel"
	"betanmf/matrix"
)

// runTwoIterations returns the factors, the sums of H and the loss.
func runTwoIterations(t *testing.T, e backend.Engine, p backend.Problem, k int, rule backend.Rule) []float64 {
	t.Helper()
	r, err := e.NewRun(k, rule)
	must(t, err)
	defer r.Close()
	must(t, errors.Join(r.SetFactors(backend.Current, generateInitialFactors(p.X, k)), r.Iterate(twoSteps)))
	f, errFactors := r.Factors(backend.Current)
	num, den, errSums := r.Sums(backend.H)
	loss, errLoss := r.Divergence(rule.Beta)
	must(t, errors.Join(errFactors, errSums, errLoss))
	return slices.Concat(f.W, f.H, num, den, []float64{loss})
}

// plainEngine takes no fast paths.
type plainEngine struct{ denseEngine }

func (e plainEngine) NewRun(k int, rule backend.Rule) (backend.Run, error) {
	if e.problem.Precision == matrix.F64 {
		return newRun[float64](e.denseEngine, k, rule).toEngineRun()
	}
	return newRun[float32](e.denseEngine, k, rule).toEngineRun()
}

// One engine serves all the runs here, as in a batch, and the last shape is too large for packed tiles.
func TestFastPathsAgreeWithThePlainEngine(t *testing.T) {
	eachLevel(t, func(t *testing.T, level kernel.Level) {
		for _, size := range [][2]int{{3, 2}, {131, 67}, {9, 333}, {1030, 1021}} {
			m, n := size[0], size[1]
			ranks := []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 16}
			if m*n > 1e6 {
				ranks = map[bool][]int{true: {3}}[level > kernel.Portable]
			}
			for variant := range 8 {
				p := backend.Problem{Scale: 4, Precision: precisions[variant%2], Missing: variant&2 != 0, Threads: 2}
				x := fillRandom(matrix.Zeros(m, n, matrix.F32), 1)
				for i := 1; i < m*n; i += 7 {
					x.Set(i/n, i%n, map[bool]float64{true: math.NaN()}[p.Missing])
				}
				if p.X = x; variant&4 != 0 {
					p.Weights, p.WeightScale = fillRandom(matrix.Zeros(m, n, matrix.F64), 2), 0.5
				}
				fast, base := newTestEngine(p, level), plainEngine{newTestEngine(p, level)}
				for _, k := range ranks {
					for i, beta := range []float64{2, 1, 0.5, 2} {
						rule, minimum := backend.NewRule(beta, p.Precision), 1e-3
						if i == 3 {
							if p.Masked() || k > min(m, n)/2 {
								continue
							}
							minimum = 4 // HALS subtracts
							rule.Method, rule.Sides = backend.HALS, [2]backend.SideRule{{Sweeps: 2}, {Sweeps: 3, Fixed: k / 2}}
						}
						got := runTwoIterations(t, fast, p, k, rule)
						for i, expected := range runTwoIterations(t, base, p, k, rule) {
							if tolerance := 1000 * p.Precision.Epsilon(); !(math.Abs(got[i]-expected) <= tolerance*max(expected, minimum)) {
								t.Fatalf("%d×%d k=%d β=%g, variant %d: number %d is %g, expected %g", m, n, k, beta, variant, i, got[i], expected)
							}
						}
					}
				}
			}
		}
	})
}
