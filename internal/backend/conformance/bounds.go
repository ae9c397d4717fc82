package conformance

import (
	"fmt"
	"math"
	"testing"

	"betanmf/internal/backend"
	"betanmf/matrix"
)

// WithBounds returns p, which has a dense X, with the hints that let an engine store X in fewer bytes.
func WithBounds(p backend.Problem) backend.Problem {
	s := p.X.(*matrix.Dense).Summarize(0)
	p.MinPositive, p.Max, p.ReadBound = s.MinPositive, s.Max, true
	p.Counts = !p.Missing && !s.Fractional && s.Max < 1<<16
	return p
}

// boundsChangeNothing fits the same X with and without bounds, on both sides of each limit that an engine may
// have. Only TF32 iterations on fractions may differ.
func (s suite) boundsChangeNothing(t *testing.T) {
	counts := func(limit int) func(int) float64 {
		return func(i int) float64 { return float64((limit - 1 + i*97) % limit) }
	}
	spanning := func(bits int) func(int) float64 {
		return func(i int) float64 { return math.Ldexp(float64(1<<24-1-i*i*40503%(1<<23)), -24-i%bits) }
	}
	for index, c := range []struct {
		name  string
		entry func(int) float64
		scale float64
	}{
		{"under 2^8", counts(1 << 8), 0x1p-6}, {"up to 2^8", counts(1<<8 + 1), 0x1p-6},
		{"under 2^16", counts(1 << 16), 0x1p-14}, {"up to 2^16", counts(1<<16 + 1), 0x1p-14},
		{"spanning 2^62", spanning(62), 0x1p8}, {"spanning 2^63", spanning(63), 0x1p8},
	} {
		for i, size := range selectCases(t, []shape{{131, 67, 2}, {7, 9, 4}, {41, 310, 32}, {280, 57, 70}, {530, 20, 200}}) {
			storage := suite{precision: []matrix.Precision{matrix.F32, matrix.F64}[i%2]}
			p := s.newProblem(storage.generate(size.m, size.n, func(i, j int) float64 { return c.entry(i*size.n + j) }))
			p.Scale = c.scale
			beta := []float64{2, 1, 0.5}[(index+i)%3]
			s.assertSameResults(t, fmt.Sprint(c.name, " ", size, " β=", beta), p, WithBounds(p), size, beta)
		}
	}
}

func (s suite) assertSameResults(t *testing.T, name string, plain, bounded backend.Problem, size shape, beta float64) {
	expected, got := s.open(t, plain, size.k, beta, size.generateInitialFactors()), s.open(t, bounded, size.k, beta, size.generateInitialFactors())
	defer expected.close()
	defer got.close()
	assertNear(t, name, got.iterate(1, backend.Exact), expected.iterate(1, backend.Exact), 0)
	if a, b := got.getDivergence(beta), expected.getDivergence(beta); a != b {
		t.Errorf("%s: D is %v, expected %v", name, a, b)
	}
	tolerance := 4e-3
	if bounded.Counts {
		tolerance = 0
	}
	assertNear(t, name+", TF32", got.iterate(1, backend.TF32), expected.iterate(1, backend.TF32), tolerance)
}
