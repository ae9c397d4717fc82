package conformance

import (
	"fmt"
	"testing"

	"betanmf/internal/backend"
	"betanmf/matrix"
)

// RunBatch checks that each fit of a batch has the bits of a run alone, with a dense X and a
// sparse one. The factory must return a backend.BatchEngine.
func RunBatch(t *testing.T, factory Factory) {
	s := suite{factory: factory, precision: matrix.F32}
	for _, rule := range []backend.Rule{s.newRule(2, backend.HALS, backend.Projected), s.newRule(1, backend.Heuristic, backend.Bounded)} {
		eachModel(t, rule, []shape{{400, 30, 5}, {20, 500, 3}}, func(name string, size shape, rule backend.Rule) {
			dense := s.generateRandom(size, 0.3)
			for _, x := range []matrix.Matrix{dense, compress(dense, false, size.n > size.m)} {
				s.matchRunsAlone(t, fmt.Sprintf("%s, %T", name, x), backend.Problem{X: x, Scale: 1, Precision: s.precision}, size, rule)
			}
		})
	}
}

// matchRunsAlone gives each fit its own factors and momenta, and leaves one idle in each call.
func (s suite) matchRunsAlone(t *testing.T, name string, p backend.Problem, size shape, rule backend.Rule) {
	const fitCount = 3
	engine, err := s.factory(p)
	must(t, err)
	defer engine.Close()
	batch, err := engine.(backend.BatchEngine).NewBatch(size.k, rule, fitCount)
	must(t, err)
	defer batch.Close()
	var alone []testRun
	for i, run := range batch.Runs() {
		initial := backend.RandomFactors(size.m, size.n, size.k, uint64(i), 1)
		alone = append(alone, s.openRule(t, p, size.k, rule, initial))
		defer alone[i].close()
		must(t, run.SetFactors(backend.Current, initial))
		must(t, run.Copy(backend.Previous, backend.Current))
	}
	for idle := range fitCount {
		steps, selected := make([]backend.Steps, fitCount), make([]bool, fitCount)
		for i := range steps {
			if selected[i] = i != idle; selected[i] {
				steps[i] = backend.Steps{Momenta: []float64{0.125 * float64(i), 0.25}, Monotone: i == 1}
			}
		}
		must(t, batch.Iterate(steps))
		divergences, err := batch.Divergences(rule.Beta, selected)
		must(t, err)
		for i, run := range batch.Runs() {
			assertNear(t, name, testRun{t: t, Run: run}.getFactors(backend.Current), alone[i].runSteps(steps[i]), 0)
			if expected := alone[i].getDivergence(rule.Beta); selected[i] && divergences[i] != expected {
				t.Errorf("%s: the divergence of fit %d is %v, expected %v", name, i, divergences[i], expected)
			}
		}
	}
}
