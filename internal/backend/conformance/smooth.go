package conformance

import (
	"fmt"
	"math"
	"testing"

	"betanmf/internal/backend"
	"betanmf/internal/backend/reference"
	"betanmf/internal/graph"
	"betanmf/internal/objective"
)

// newSmoothness returns a Smoothness over a grid. Unless isGrid is set, the engine must treat it as a general
// graph.
func newSmoothness(rows, cols int, isGrid bool, lambda float64) *objective.Smoothness {
	s := &objective.Smoothness{Laplacian: graph.Laplacian(graph.Grid(rows, cols), nil), Lambda: lambda}
	if isGrid {
		s.Grid = [2]int{rows, cols}
	}
	return s
}

// smoothingMatchesReference gives a graph so small a weight that a few iterations of conjugate gradients solve its
// systems to 1e-6, where the reference solves them exactly.
func (s suite) smoothingMatchesReference(t *testing.T) {
	size := shape{35, 66, 9}
	for name, sides := range map[string][2]*objective.Smoothness{
		"a chain on H": {nil, newSmoothness(1, 66, true, 30)}, "a grid on W": {newSmoothness(5, 7, true, 3), nil},
		"both": {newSmoothness(1, 35, true, 0.5), newSmoothness(11, 6, true, 2)}, "a graph on H": {nil, newSmoothness(6, 11, false, 0.01)},
	} {
		for _, rule := range selectCases(t, []backend.Rule{
			s.newRule(2, backend.MM, backend.NoExtrapolation), s.newRule(1, backend.MM, backend.Bounded), s.newRule(0, backend.MM, backend.NoExtrapolation), s.newRule(1.5, backend.Heuristic, backend.Bounded),
		}) {
			eachModel(t, rule, []shape{size}, func(model string, _ shape, rule backend.Rule) {
				for side, smoothness := range sides {
					if smoothness != nil && rule.Sides[side].Constraint == nil {
						rule.Sides[side].Regularizers = append(rule.Sides[side].Regularizers, smoothness)
					}
				}
				s.matchReferenceWithMomentum(t, name+", "+model, s.newProblem(s.generateRandom(size, getZeroFraction(rule.Beta))), size.k, rule, size.generateInitialFactors(), max(s.getMomentumTolerance(), 1e-6))
			})
		}
	}
}

// smoothingNeverIncreasesTheObjective has rows that span 1e6, a zero column and a missing
// one, and weights from weak to overwhelming.
func (s suite) smoothingNeverIncreasesTheObjective(t *testing.T) {
	size := shape{20, 150, 3}
	for _, beta := range selectCases(t, []float64{2, 1.5, 1, 0.5, 0}) {
		full := s.generateRandom(size, getZeroFraction(beta))
		p := s.newProblem(s.generate(size.m, size.n, func(i, j int) float64 {
			if j == 70 {
				return math.NaN()
			} else if j == 30 && beta > 0 {
				return 0
			}
			return math.Ldexp(full.At(i, j), -(j*j)%21)
		}))
		p.Missing = true
		for _, lambda := range []float64{0.01, 30, 1e5} {
			for _, over := range []*objective.Smoothness{newSmoothness(1, 150, true, lambda), newSmoothness(10, 15, true, lambda), newSmoothness(10, 15, false, lambda)} {
				rule := backend.NewRule(beta, s.precision)
				rule.Sides[backend.H].Regularizers = []objective.Regularizer{over}
				r, last := s.openRule(t, p, size.k, rule, size.generateInitialFactors()), math.Inf(1)
				for iteration := range 12 {
					now := reference.New(p.X, size.k, rule, r.iterate(1, backend.Exact))
					norms, err := r.Norms()
					must(t, err)
					penalty := rule.Penalty(now.Norms())
					value := now.Divergence(beta) + penalty
					if !(value < last) || math.Abs(rule.Penalty(norms)-penalty) > 1e-5*value {
						t.Fatalf("%s, iteration %d: the objective went from %.10g to %.10g; its penalty is %g, expected %g",
							fmt.Sprint("β=", beta, " λ=", lambda, over.Grid), iteration, last, value, rule.Penalty(norms), penalty)
					}
					last = value
				}
				r.close()
			}
		}
	}
}
