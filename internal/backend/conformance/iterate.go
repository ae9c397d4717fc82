package conformance

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"betanmf/internal/backend"
	"betanmf/internal/backend/reference"
	"betanmf/matrix"
)

// knownIteration checks one iteration against values worked out apart from the reference.
func (s suite) knownIteration(t *testing.T) {
	x := s.newMatrix([]float64{1, 2}, []float64{3, 4})
	tolerance := max(s.getTolerance(), 2e-9)
	for _, c := range []struct{ beta, before, w1, h0, h1, after float64 }{
		{2, 4, 2.2, 1.3013698630, 1.8493150685, 0.0684931507},
		{1, 2.0684255882, 2.3333333333, 1.2, 1.8, 0.0402174323},
		{0, 1.2082405308, 1.5811388301, 1.2036126030, 2.1283378792, 0.1551377337},
		{0.5, 1.5570781440, 1.7996323452, 1.2408014274, 2.0841715435, 0.1042823780},
		{3, 8.6666666667, 1.4529663145, 1.3427454664, 2.2662126089, 2.2977457732},
	} {
		r := s.open(t, s.newProblem(x), 1, c.beta, backend.Factors{W: []float64{1, 1}, H: []float64{1, 2}})
		before := r.getDivergence(c.beta)
		assertNear(t, fmt.Sprint("β=", c.beta), r.iterate(1, backend.Exact), backend.Factors{W: []float64{1, c.w1}, H: []float64{c.h0, c.h1}}, tolerance)
		if after := r.getDivergence(c.beta); !isWithin(before, c.before, tolerance) || !isWithin(after, c.after, tolerance) {
			t.Errorf("β=%g: D went from %.10f to %.10f, expected %.10f to %.10f", c.beta, before, after, c.before, c.after)
		}
		r.close()
	}
}

func (s suite) iteratesMatchReference(t *testing.T) {
	for _, size := range selectCases(t, shapes) {
		for _, beta := range selectCases(t, betas) {
			s.matchReference(t, fmt.Sprint(size, " β=", beta), s.generateRandom(size, getZeroFraction(beta)), size.k, beta, size.generateInitialFactors(), 2)
		}
	}
}

// tf32StaysNearExact allows each entry the error of 11-bit operands, but
// allows no bias: truncation in place of rounding moves the sum of W·H.
func (s suite) tf32StaysNearExact(t *testing.T) {
	for _, size := range selectCases(t, shapes) {
		for _, beta := range []float64{2, 1, 0, 1.3} {
			x, name := s.generateRandom(size, getZeroFraction(beta)), fmt.Sprint(size, " β=", beta)
			r := s.open(t, s.newProblem(x), size.k, beta, size.generateInitialFactors())
			got := r.iterate(1, backend.TF32)
			must(t, r.SetFactors(backend.Current, size.generateInitialFactors()))
			expected := r.iterate(1, backend.Exact)
			r.close()
			tolerance := 4e-3
			if s.precision == matrix.F64 {
				tolerance = 0
			}
			assertNear(t, name, got, expected, tolerance)
			if a, b := floats.Sum(got.W)*floats.Sum(got.H), floats.Sum(expected.W)*floats.Sum(expected.H); min(size.m, size.n) >= 128 && !isWithin(a, b, 3e-5) {
				t.Errorf("%s: TF32 arithmetic is biased by %.2g", name, a/b-1)
			}
		}
	}
}

func (s suite) zeroRowsGetZeroFactors(t *testing.T) {
	for _, size := range []shape{{37, 70, 5}, {37, 70, 130}} {
		x := s.generateWithZeroRowAndColumn(size)
		for _, beta := range []float64{2, 1, 0.5, 0.1, 1.5, 3} {
			f := s.matchReference(t, fmt.Sprint(size, " β=", beta), x, size.k, beta, size.generateInitialFactors(), 3)
			if w, h := f.W[36*size.k:], f.H[3*size.k:4*size.k]; slices.Max(w) != 0 || slices.Max(h) != 0 {
				t.Errorf("%v β=%g: the zero row has factors %v, and the zero column %v", size, beta, w, h)
			}
		}
	}
}

// limitsKeepFactorsFinite drives entries down to the floor, from factors that have a zero component and an S of 0
// under a positive X.
func (s suite) limitsKeepFactorsFinite(t *testing.T) {
	size := shape{40, 50, 6}
	for _, beta := range selectCases(t, []float64{2, 1, 0.5, 0, 1.3, 3}) {
		initial := size.generateInitialFactors()
		for j := range size.n {
			initial.H[j*size.k+2] = 0
		}
		clear(initial.W[:size.k])
		r := s.open(t, s.newProblem(s.generateRandom(size, 8*getZeroFraction(beta))), size.k, beta, initial)
		f := r.iterate(600, backend.TF32)
		r.close()
		floor := backend.NewRule(beta, s.precision).FactorFloor
		for i, v := range slices.Concat(f.W, f.H) {
			if v != 0 && !(v >= floor && v <= 1e20) {
				t.Fatalf("β=%g: entry %d is %g", beta, i, v)
			}
		}
		if slices.Max(f.W[:size.k]) != 0 || f.H[2] != 0 || slices.Max(f.H) == 0 {
			t.Errorf("β=%g: zeros moved, or everything died: W starts %v, H starts %v", beta, f.W[:size.k], f.H[:size.k])
		}
	}
}

// wideRangeAtBetaZero has rows that span 1e17, scaled as the solver would scale them.
func (s suite) wideRangeAtBetaZero(t *testing.T) {
	size := shape{58, 45, 4}
	dense := s.generateRandom(size, 0)
	x := s.generate(size.m, size.n, func(i, j int) float64 { return math.Ldexp(dense.At(i, j), 28-i) })
	initial := backend.RandomFactors(size.m, size.n, size.k, 1, 0x1p12)
	r := s.open(t, s.newProblem(x), size.k, 0, initial)
	defer r.close()
	r.iterate(40, backend.TF32)
	exact := reference.New(x, size.k, backend.NewRule(0, matrix.F64), initial)
	exact.Iterate(newPlainSteps(40, backend.Exact))
	expected := exact.Divergence(0)
	if got := r.getDivergence(0); !isWithin(got, expected, 1e-3) {
		t.Errorf("D is %g, expected %g", got, expected)
	}
}

// storageAndScale gives the same scaled X in both storage types and in far-off units.
func (s suite) storageAndScale(t *testing.T) {
	size := shape{70, 45, 5}
	x := s.generateRandom(size, 0.1)
	for _, beta := range []float64{2, 1, 0.5} {
		expected := s.matchReference(t, "scale 1", x, size.k, beta, size.generateInitialFactors(), 2)
		for _, c := range []struct {
			storage  matrix.Precision
			exponent int
		}{{matrix.F32, 0}, {matrix.F64, 0}, {matrix.F32, 120}, {matrix.F32, -115}, {matrix.F64, 300}, {matrix.F64, -300}} {
			p := s.newProblem(suite{precision: c.storage}.generate(size.m, size.n, func(i, j int) float64 { return math.Ldexp(x.At(i, j), -c.exponent) }))
			p.Scale = math.Ldexp(1, c.exponent)
			r := s.open(t, p, size.k, beta, size.generateInitialFactors())
			assertNear(t, fmt.Sprintf("β=%g %v·2^%d", beta, c.storage, c.exponent), r.iterate(2, backend.Exact), expected, 0)
			r.close()
		}
	}
}

func (s suite) randomInitialization(t *testing.T) {
	size := shape{67, 130, 11}
	r := s.open(t, s.newProblem(s.generateRandom(size, 0)), size.k, 1, size.generateInitialFactors())
	defer r.close()
	const seed = 1<<63 + 12345
	must(t, r.Randomize(seed, 0.7))
	expected := backend.RandomFactors(size.m, size.n, size.k, seed, 0.7)
	assertNear(t, "the start", r.iterate(0, backend.Exact), expected, 0)
	got := r.iterate(1, backend.Exact)
	must(t, r.SetFactors(backend.Current, expected))
	assertNear(t, "one iteration on", got, r.iterate(1, backend.Exact), 0)
}

// sameBits varies the threads, the division of the iterations among calls, and
// whether losses are asked for between them.
func (s suite) sameBits(t *testing.T) {
	for _, size := range selectCases(t, []shape{{1300, 700, 20}, {9000, 40, 3}, {50, 9000, 7}}) {
		for _, beta := range selectCases(t, []float64{2, 1, 0.3}) {
			p := s.newProblem(s.generateRandom(size, 0.1))
			p.Threads = 1
			r := s.open(t, p, size.k, beta, size.generateInitialFactors())
			expected, expectedLoss := r.iterate(5, backend.TF32), r.getDivergence(beta)
			r.close()
			for _, p.Threads = range []int{2, 7} {
				name := fmt.Sprint(size, " β=", beta, " threads=", p.Threads)
				r := s.open(t, p, size.k, beta, size.generateInitialFactors())
				r.iterate(1, backend.TF32)
				r.getDivergence(1)
				assertNear(t, name, r.iterate(4, backend.TF32), expected, 0)
				if loss := r.getDivergence(beta); loss != expectedLoss {
					t.Errorf("%s: D is %v, and %v on one thread", name, loss, expectedLoss)
				}
				r.close()
			}
		}
	}
}
