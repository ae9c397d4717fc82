package conformance

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"betanmf/internal/backend"
	"betanmf/internal/backend/reference"
	"betanmf/internal/objective"
)

// methodShapes are tall, wide, and of ranks on either side of an engine's blocks.
var methodShapes = []shape{{1, 1, 1}, {7, 9, 3}, {9, 210, 1}, {131, 20, 9}, {11, 140, 20}, {66, 35, 41}}

// models are the extras that a rule may have, for rank k.
var models = []struct {
	name string
	set  func(r *backend.Rule, k int)
}{
	{"plain", func(*backend.Rule, int) {}},
	{"L1", func(r *backend.Rule, k int) {
		r.Sides = [2]backend.SideRule{newPenalizedSide(k, 0.3, 0), newPenalizedSide(k, 0.1, 0)}
	}},
	{"elastic", func(r *backend.Rule, k int) {
		r.Sides = [2]backend.SideRule{newPenalizedSide(k, 0.3, 2), newPenalizedSide(k, 0, 1)}
	}},
	{"W at unit norm", func(r *backend.Rule, k int) { r.Sides[backend.H] = withUnitNormPartner(newPenalizedSide(k, 0.1, 0.1)) }},
	{"H at unit norm, some fixed", func(r *backend.Rule, k int) {
		r.Sides[backend.W], r.Sides[backend.H].Fixed = withUnitNormPartner(newPenalizedSide(k, 0.1, 0)), k/2
	}},
	{"some of W fixed", func(r *backend.Rule, k int) { r.Sides[backend.W].Fixed = k / 3 }},
	{"W fixed", func(r *backend.Rule, k int) { r.Sides[backend.W].Fixed = k }},
	{"H fixed", func(r *backend.Rule, k int) {
		r.Sides[backend.W], r.Sides[backend.H].Fixed = newPenalizedSide(k, 0.1, 0.1), k
	}},
	{"W on the simplex", func(r *backend.Rule, _ int) { r.Sides[backend.W].Constraint = objective.Simplex{} }},
	{"H on the simplex with a ridge, some of W fixed", func(r *backend.Rule, k int) {
		r.Sides[backend.W].Fixed, r.Sides[backend.H] = k/2, newPenalizedSide(k, 0, 0.1)
		r.Sides[backend.H].Constraint = objective.Simplex{}
	}},
}

// newPenalizedSide gives each column penalties of its own.
func newPenalizedSide(k int, l1, l2 float64) backend.SideRule {
	e := new(objective.ElasticNet)
	for c := range k {
		e.L1, e.L2 = append(e.L1, l1*float64(1+c%3)), append(e.L2, l2*float64(1+c%2))
	}
	return backend.SideRule{Regularizers: []objective.Regularizer{e}}
}

func withUnitNormPartner(s backend.SideRule) backend.SideRule {
	objective.Find[*objective.ElasticNet](s.Regularizers).UnitNormPartner = true
	return s
}

// eachModel calls test with each shape, and rule with each model's extras.
func eachModel(t *testing.T, rule backend.Rule, sizes []shape, test func(name string, size shape, rule backend.Rule)) {
	for _, size := range selectCases(t, sizes) {
		for _, model := range selectCases(t, models) {
			rule := rule
			model.set(&rule, size.k)
			if rule.Constrained() && rule.Method != backend.MM && rule.Method != backend.Heuristic {
				continue // see SideRule.Constraint
			}
			rule.Sides[backend.W].Sweeps, rule.Sides[backend.H].Sweeps = 3, 2
			test(fmt.Sprintf("%v β=%g method %d, extrapolation %d, %s", size, rule.Beta, rule.Method, rule.Extrapolation, model.name), size, rule)
		}
	}
}

func (s suite) newRule(beta float64, m backend.Method, e backend.Extrapolation) backend.Rule {
	rule := backend.NewRule(beta, s.precision)
	rule.Method, rule.Extrapolation = m, e
	return rule
}

// matchReferenceWithMomentum runs some iterations with momentum and then a monotone one,
// and compares each entry relative to the largest, since some are differences.
func (s suite) matchReferenceWithMomentum(t *testing.T, name string, p backend.Problem, k int, rule backend.Rule, initial backend.Factors, tolerance float64) backend.Factors {
	t.Helper()
	r, expected := s.openRule(t, p, k, rule, initial), reference.New(p.X, k, rule, initial)
	defer r.close()
	if p.Weights != nil {
		expected.Weights = s.generate(len(initial.W)/k, len(initial.H)/k, func(i, j int) float64 { return p.Weights.At(i, j) * p.WeightScale })
	}
	var got backend.Factors
	for _, steps := range []backend.Steps{{Momenta: []float64{0, 0.25, 0.375}}, {Momenta: []float64{0.125}, Monotone: true}} {
		got = r.runSteps(steps)
		expected.Iterate(steps)
	}
	for side, fixed := range []int{rule.Sides[backend.W].Fixed, rule.Sides[backend.H].Fixed} {
		side := backend.Side(side)
		assertNearInNorm(t, name, got.Of(side), expected.Current.Of(side), tolerance)
		for i, v := range initial.Of(side) {
			if i%k < fixed && got.Of(side)[i] != v {
				t.Fatalf("%s: fixed entry %d of side %d went from %v to %v", name, i, side, v, got.Of(side)[i])
			}
		}
	}
	if got, expected := r.getDivergence(rule.Beta), expected.Divergence(rule.Beta); !isWithin(got, expected, tolerance) && len(initial.W) > k {
		t.Errorf("%s: D is %.10g, expected %.10g", name, got, expected)
	}
	return got
}

func assertNearInNorm(t *testing.T, name string, got, expected []float64, tolerance float64) {
	t.Helper()
	const floor = 0x1p-60 // float32 may underflow to 0 where the reference stops here
	if gap, size := floats.Distance(got, expected, math.Inf(1)), floats.Norm(expected, math.Inf(1)); !(gap <= tolerance*size+floor) || floats.HasNaN(got) {
		t.Errorf("%s: entries of up to %g are off by up to %g", name, size, gap)
	}
}

func (s suite) methodsMatchReference(t *testing.T) {
	for _, rule := range []backend.Rule{
		s.newRule(2, backend.MM, backend.NoExtrapolation), s.newRule(1, backend.MM, backend.Rising), s.newRule(3, backend.MM, backend.Rising),
		s.newRule(2, backend.Heuristic, backend.Bounded), s.newRule(1, backend.Heuristic, backend.Bounded), s.newRule(0.3, backend.Heuristic, backend.Bounded),
		s.newRule(0, backend.Equalizing, backend.NoExtrapolation), s.newRule(0.5, backend.Equalizing, backend.NoExtrapolation),
		s.newRule(1.5, backend.Equalizing, backend.NoExtrapolation), s.newRule(2, backend.Equalizing, backend.NoExtrapolation),
	} {
		eachModel(t, rule, methodShapes, func(name string, size shape, rule backend.Rule) {
			initial := size.generateInitialFactors()
			if rule.Method == backend.Equalizing {
				// Far from X the step amplifies rounding, since it nearly cancels.
				initial = reference.New(s.generateRandom(size, 0), size.k, backend.NewRule(2, s.precision), initial).Iterate(newPlainSteps(1, backend.Exact))
				initial = roundToFloat32(initial)
			}
			s.matchReferenceWithMomentum(t, name, s.newProblem(s.generateRandom(size, getZeroFraction(rule.Beta))), size.k, rule, initial, s.getMomentumTolerance())
		})
	}
}

func roundToFloat32(f backend.Factors) backend.Factors {
	for _, values := range [][]float64{f.W, f.H} {
		for i, v := range values {
			values[i] = float64(float32(v))
		}
	}
	return f
}

// halsMatchesReference starts from columns that overlap little, so that the
// small systems are well conditioned and rounding stays small.
func (s suite) halsMatchesReference(t *testing.T) {
	tolerance := s.getHALSTolerance()
	if s.sparse {
		tolerance *= 2 // a GPU rounds a sparse X·V and its Gram matrix in different ways
	}
	for _, e := range []backend.Extrapolation{backend.NoExtrapolation, backend.Projected} {
		eachModel(t, s.newRule(2, backend.HALS, e), append([]shape{{70, 75, 67}, {140, 135, 130}}, methodShapes...), func(name string, size shape, rule backend.Rule) {
			initial := size.generateInitialFactors()
			for _, values := range [][]float64{initial.W, initial.H} {
				for i := range values {
					if values[i] /= 8; i/size.k%size.k == i%size.k {
						values[i] = 1
					}
				}
			}
			noise := s.generateRandom(size, 0.1)
			x := s.generate(size.m, size.n, func(i, j int) float64 {
				return noise.At(i, j)/4 + 4*floats.Dot(initial.W[i*size.k:][:size.k], initial.H[j*size.k:][:size.k])
			})
			s.matchReferenceWithMomentum(t, name, s.newProblem(x), size.k, rule, initial, tolerance)
		})
	}
}

// halsAtZeros has a zero row and a zero column of X, and a zero column of H, which must recover.
func (s suite) halsAtZeros(t *testing.T) {
	size := shape{37, 70, 5}
	initial := size.generateInitialFactors()
	for j := range size.n {
		initial.H[j*size.k+2] = 0
	}
	rule := s.newRule(2, backend.HALS, backend.Projected)
	rule.Sides[backend.W].Sweeps, rule.Sides[backend.H].Sweeps = 2, 2
	f := s.matchReferenceWithMomentum(t, "HALS", s.newProblem(s.generateWithZeroRowAndColumn(size)), size.k, rule, initial, s.getHALSTolerance())
	revived := reference.New(nil, size.k, rule, f).Norms()[backend.H].Sums[2]
	if w, h := f.W[36*size.k:], f.H[3*size.k:4*size.k]; slices.Max(w) != 0 || slices.Max(h) != 0 || revived == 0 {
		t.Errorf("the zero row has factors %v, the zero column %v, and the dead component sums to %g", w, h, revived)
	}
}

// masksMatchReference marks a third of the entries and all of the last row as missing, or weights the entries, or
// both.
func (s suite) masksMatchReference(t *testing.T) {
	for _, size := range selectCases(t, append([]shape{{40, 35, 200}}, methodShapes[1:]...)) {
		for _, beta := range []float64{2, 1, 0, 1.3} {
			for _, c := range []struct{ missing, weighted bool }{{true, false}, {false, true}, {true, true}} {
				if c.weighted && s.sparse {
					continue
				}
				full := s.generateRandom(size, getZeroFraction(beta))
				p := s.newProblem(s.generate(size.m, size.n, func(i, j int) float64 {
					if c.missing && (i == size.m-1 || (i*i+5*j)%3 == 0) {
						return math.NaN()
					}
					return full.At(i, j)
				}))
				if p.Missing = c.missing; c.weighted {
					p.Weights, p.WeightScale = s.generate(size.m, size.n, func(i, j int) float64 { return float64(1 + (3*i+j)%7) }), 0.125
				}
				name := fmt.Sprintf("%v β=%g %+v", size, beta, c)
				f := s.matchReferenceWithMomentum(t, name, p, size.k, s.newRule(beta, backend.Heuristic, backend.Bounded), size.generateInitialFactors(), s.getMomentumTolerance())
				if last := f.W[(size.m-1)*size.k:]; c.missing && slices.Max(last) != 0 {
					t.Errorf("%s: the row that is all missing has the factors %v", name, last)
				}
			}
		}
	}
}

func (s suite) sumsAndNorms(t *testing.T) {
	for _, size := range selectCases(t, append([]shape{{40, 35, 200}, {5000, 9, 3}}, methodShapes...)) {
		for _, beta := range []float64{2, 1, 0.5} {
			x, f, rule := s.generateRandom(size, 0.1), size.generateInitialFactors(), backend.NewRule(beta, s.precision)
			r, expected := s.openRule(t, s.newProblem(x), size.k, rule, f), reference.New(x, size.k, rule, f)
			norms, err := r.Norms()
			must(t, err)
			for _, side := range []backend.Side{backend.W, backend.H} {
				name := fmt.Sprint(size, " β=", beta, " side ", side)
				num, den, err := r.Sums(side)
				must(t, err)
				expectedNum, expectedDen := expected.Sums(side)
				assertNear(t, name+" sums", backend.Factors{W: num, H: den}, backend.Factors{W: expectedNum, H: expectedDen}, s.getTolerance())
				expectedNorms := expected.Norms()[side]
				assertNear(t, name+" norms", backend.Factors{W: norms[side].Sums, H: norms[side].Squares}, backend.Factors{W: expectedNorms.Sums, H: expectedNorms.Squares}, s.getTolerance())
			}
			assertNear(t, "the factors afterwards", r.getFactors(backend.Current), f, 0)

			if beta == 2 {
				signed := expected.Current
				for i := 0; i < len(signed.H); i += 3 {
					signed.H[i] *= -2
				}
				must(t, r.SetFactors(backend.Current, signed))
				got, _, err := r.Sums(backend.W)
				must(t, err)
				product, _ := expected.Sums(backend.W)
				assertNearInNorm(t, fmt.Sprint(size, " X·V of either sign"), got, product, s.getTolerance())
				if got, expected := r.getDivergence(2), expected.Divergence(2); !isWithin(got, expected, s.getTolerance()) {
					t.Errorf("%v: with either sign, D is %g, expected %g", size, got, expected)
				}
			}
			r.close()
		}
	}
}

// slotsResumeARun continues from saved slots: in the same run, and in a new one with another thread count and
// other calls.
func (s suite) slotsResumeARun(t *testing.T) {
	momenta := make([]float64, 23)
	for i := range momenta {
		momenta[i] = 0.4 * float64(i) / float64(i+1)
	}
	for _, rule := range []backend.Rule{s.newRule(2, backend.HALS, backend.Projected), s.newRule(1, backend.Heuristic, backend.Bounded)} {
		eachModel(t, rule, []shape{{300, 130, 7}, {20, 1000, 5}}, func(name string, size shape, rule backend.Rule) {
			p := s.newProblem(s.generateRandom(size, 0.1))
			p.Threads = 1
			r := s.openRule(t, p, size.k, rule, size.generateInitialFactors())
			defer r.close()
			r.runSteps(backend.Steps{Momenta: momenta[:2]})
			must(t, r.Copy(backend.Saved, backend.Current))
			must(t, r.Copy(backend.SavedPrevious, backend.Previous))
			expected := r.runSteps(backend.Steps{Momenta: momenta[2:]})

			must(t, r.Copy(backend.Current, backend.Saved))
			must(t, r.Copy(backend.Previous, backend.SavedPrevious))
			assertNear(t, name+", again", r.runSteps(backend.Steps{Momenta: momenta[2:]}), expected, 0)

			p.Threads = 3
			fresh := s.openRule(t, p, size.k, rule, r.getFactors(backend.Saved))
			defer fresh.close()
			must(t, fresh.SetFactors(backend.Previous, r.getFactors(backend.SavedPrevious)))
			fresh.runSteps(backend.Steps{Momenta: momenta[2:9]})
			assertNear(t, name+", afresh", fresh.runSteps(backend.Steps{Momenta: momenta[9:]}), expected, 0)
		})
	}
}
