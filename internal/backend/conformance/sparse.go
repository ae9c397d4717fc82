package conformance

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"betanmf/internal/backend"
	"betanmf/internal/backend/reference"
	"betanmf/matrix"
)

// RunSparse runs the whole suite with X in CSR or CSC, and then on matrices that
// are mostly zeros.
func RunSparse(t *testing.T, factory Factory) { runSparse(t, factory, matrix.F32, matrix.F64) }

func runSparse(t *testing.T, factory Factory, precisions ...matrix.Precision) {
	run(t, func(p backend.Problem) (backend.Engine, error) {
		m, n := p.X.Dims()
		p.X = compress(p.X.(*matrix.Dense), false, (m+n)%2 == 1)
		return factory(p)
	}, true, precisions...)
	for _, p := range precisions {
		s := suite{factory, p, true}
		t.Run(fmt.Sprint(p, "/SkewedMatchesReference"), s.skewedMatchesReference)
		t.Run(fmt.Sprint(p, "/LossOfANearlyExactFit"), s.lossOfANearlyExactFit)
	}
}

func compress(x *matrix.Dense, omitsMissing, byColumn bool) *matrix.Sparse {
	if byColumn {
		return x.Copy(x.Precision()).TransposeInPlace(1).Sparse(omitsMissing, 1).TransposeInPlace()
	}
	return x.Sparse(omitsMissing, 1)
}

// skewedMatchesReference has full, short and empty rows and columns, with each implicit value.
func (s suite) skewedMatchesReference(t *testing.T) {
	nan := math.NaN()
	for index, size := range selectCases(t, []shape{{37, 1100, 3}, {900, 41, 13}, {290, 280, 32}, {20, 300, 50}, {270, 19, 100}, {18, 263, 133}, {15, 40, 70}, {40, 15, 230}, {14, 30, 390}, {45, 1300, 1}}) {
		for _, c := range []struct {
			name          string
			absent, other float64 // other replaces every seventh stored entry
		}{{"zeros", 0, 1}, {"holes", 0, nan}, {"hidden", nan, 1}, {"hidden with stored zeros", nan, 0}} {
			rng, full := rand.New(rand.NewPCG(1, uint64(index))), s.generateRandom(size, 0)
			x := s.generate(size.m, size.n, func(i, j int) float64 {
				switch {
				case i == 9 || j == 11 || rng.Float64() > max(4/float64(i+1), 4/float64(j+1)):
					return c.absent
				case (i+3*j)%7 == 0:
					return c.other
				}
				return full.At(i, j)
			})
			p := s.newProblem(x)
			p.X, p.Missing = compress(x, math.IsNaN(c.absent), index%2 == 1), c.name != "zeros"
			betas := []float64{2, 1, 0.5, 1.3}
			if c.name == "hidden" {
				betas[2] = 0
			}
			for _, beta := range selectCases(t, betas) {
				name := fmt.Sprint(size, " β=", beta, " ", c.name)
				f := s.matchReferenceWithMomentum(t, name, p, size.k, s.newRule(beta, backend.Heuristic, backend.Bounded), size.generateInitialFactors(), s.getMomentumTolerance())
				if floats.Max(f.W[9*size.k:10*size.k]) != 0 || floats.Max(f.H[11*size.k:12*size.k]) != 0 {
					t.Errorf("%s: the empty row or column has a factor that is not 0", name)
				}
			}
		}
	}
}

// lossOfANearlyExactFit has blocks on the diagonal, so that what is not stored adds
// far less to the loss than the rounding of the model's whole sum.
func (s suite) lossOfANearlyExactFit(t *testing.T) {
	size := shape{300, 200, 5}
	for _, noise := range []float64{0.3, 0.03, 0.003} {
		f := size.generateInitialFactors()
		for _, values := range [][]float64{f.W, f.H} {
			for i := range values {
				if i/size.k%size.k != i%size.k {
					values[i] *= 0x1p-30
				}
			}
		}
		x := s.generate(size.m, size.n, func(i, j int) float64 {
			if i%size.k != j%size.k {
				return 0
			}
			return floats.Dot(f.W[i*size.k:][:size.k], f.H[j*size.k:][:size.k]) * (1 + noise*math.Sin(float64(i*j)))
		})
		p := s.newProblem(x)
		p.X = x.Sparse(false, 1)
		r := s.open(t, p, size.k, 1, f)
		for _, beta := range []float64{2, 1, 0.9, 1.5} {
			if got, expected := r.getDivergence(beta), reference.New(x, size.k, backend.Rule{}, f).Divergence(beta); !isWithin(got, expected, 1e-5) {
				t.Errorf("noise %g, β=%g: D is %.10g, expected %.10g", noise, beta, got, expected)
			}
		}
		r.close()
	}
}
