package conformance

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"betanmf/internal/backend"
	"betanmf/internal/backend/reference"
	"betanmf/matrix"
)

// divergenceMatchesReference asks one run for every β: far from X, and where X is within 1% of the model, which
// exposes a formula that cancels.
func (s suite) divergenceMatchesReference(t *testing.T) {
	for _, size := range selectCases(t, shapes) {
		f, far := size.generateInitialFactors(), s.generateRandom(size, 0)
		nearby := s.generate(size.m, size.n, func(i, j int) float64 {
			return floats.Dot(f.W[i*size.k:][:size.k], f.H[j*size.k:][:size.k]) * (1 + 0.01*math.Sin(1000*far.At(i, j)))
		})
		for _, x := range []*matrix.Dense{far, nearby} {
			tolerance := 1e-5
			if s.precision == matrix.F64 {
				tolerance = 1e-11
			}
			if x == nearby && size.m*size.n < 1000 {
				tolerance *= 30 // too few entries for the rounding of S to average out
			}
			r := s.open(t, s.newProblem(x), size.k, 1, f)
			for _, beta := range append([]float64{0.999999, 1e-6}, betas...) {
				if got, expected := r.getDivergence(beta), reference.New(x, size.k, backend.Rule{}, f).Divergence(beta); !isWithin(got, expected, tolerance) {
					t.Errorf("%v β=%g: D is %.10g, expected %.10g", size, beta, got, expected)
				}
			}
			r.close()
		}
	}
}

// divergenceAtZeros has zeros in X, in S and in both, and an S far under its X.
func (s suite) divergenceAtZeros(t *testing.T) {
	x := s.newMatrix([]float64{1, 0}, []float64{0, 3})
	for _, c := range []struct {
		name string
		w    []float64
	}{
		{"exact", []float64{1, 0, 0, 3}},
		{"S>0 under X=0", []float64{1, 0.5, 0x1p-100, 3}},
		{"S=0 under X>0", []float64{0, 1, 0, 3}},
		{"S far under X", []float64{0x1p-90, 0, 0, 3}},
		{"S far over X", []float64{0x1p30, 0, 0, 3}},
	} {
		f := backend.Factors{W: c.w, H: []float64{1, 0, 0, 1}}
		r := s.open(t, s.newProblem(x), 2, 1, f)
		for _, beta := range []float64{2, 1, 0.5, 0.1, 1.000001, 1.5, 3} {
			if got, expected := r.getDivergence(beta), reference.New(x, 2, backend.Rule{}, f).Divergence(beta); !isWithin(got, expected, s.getTolerance()) {
				t.Errorf("%s, β=%g: D is %g, expected %g", c.name, beta, got, expected)
			}
		}
		r.close()
	}

	// The square of this S is beyond float32.
	r := s.open(t, s.newProblem(s.newMatrix([]float64{1})), 1, 1, backend.Factors{W: []float64{0x1p40}, H: []float64{0x1p40}})
	defer r.close()
	if got := r.getDivergence(2); !isWithin(got, 0x1p159, s.getTolerance()) {
		t.Errorf("with a huge S, D is %g, expected 2^159", got)
	}
}
