package datasets

import (
	"cmp"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"betanmf/internal/inputerror"
	"betanmf/internal/parallel"
	"betanmf/matrix"
)

// Noise is the distribution of an entry about its mean μ.
type Noise string

// The kinds of noise, each with the β whose divergence is its negative log-likelihood.
const (
	Gaussian Noise = "gaussian" // β = 2; the deviation is Level·Mean, and negative entries are set to 0
	Poisson  Noise = "poisson"  // β = 1; counts
	Gamma    Noise = "gamma"    // β = 0; the deviation is Level·μ
	NoNoise  Noise = "none"
)

// Planted describes a matrix that is W·H with noise. The entries of W and H are independent samples of a gamma
// distribution.
type Planted struct {
	Rows, Cols, Rank int
	Noise            Noise
	// Level is the size of the noise. Zero means 0.2.
	Level float64
	// Mean is the expected entry. Zero means 20.
	Mean float64
	// Shape is the shape parameter of the factors' distribution. A lower value makes them sparser. Zero means 0.7.
	Shape float64
	Seed  uint64
}

// Generate returns the matrix in precision p, and its factors. The factors depend
// on neither the noise nor its level.
func (d Planted) Generate(p matrix.Precision) (x *matrix.Dense, w, h *mat.Dense, err error) {
	level, mean, shape := cmp.Or(d.Level, 0.2), cmp.Or(d.Mean, 20), cmp.Or(d.Shape, 0.7)
	draw := map[Noise]func(mu float64, r *rand.Rand) float64{
		Gaussian: func(mu float64, r *rand.Rand) float64 { return max(mu+level*mean*r.NormFloat64(), 0) },
		Poisson:  func(mu float64, r *rand.Rand) float64 { return distuv.Poisson{Lambda: mu, Src: r}.Rand() },
		Gamma: func(mu float64, r *rand.Rand) float64 {
			return mu * distuv.Gamma{Alpha: 1 / (level * level), Beta: 1 / (level * level), Src: r}.Rand()
		},
		NoNoise: func(mu float64, _ *rand.Rand) float64 { return mu },
	}[d.Noise]
	if draw == nil {
		return nil, nil, nil, inputerror.Errorf("the noise is %q; it must be gaussian, poisson, gamma or none", d.Noise)
	}
	if min(d.Rows, d.Cols, d.Rank) < 1 || !(min(level, mean, shape) > 0) {
		return nil, nil, nil, inputerror.Errorf("a planted matrix needs positive dimensions, rank, level, mean and shape, and has %+v", d)
	}
	factor := func(rows int, stream uint64, mean float64) *mat.Dense {
		gamma, values := distuv.Gamma{Alpha: shape, Beta: shape / mean, Src: d.newRandom(stream)}, make([]float64, rows*d.Rank)
		for i := range values {
			values[i] = gamma.Rand()
		}
		return mat.NewDense(rows, d.Rank, values)
	}
	w, tallH := factor(d.Rows, 0, mean/float64(d.Rank)), factor(d.Cols, 1, 1)
	x = matrix.Zeros(d.Rows, d.Cols, p)
	parallel.For(0, d.Rows, func(i int) {
		r := d.newRandom(2 + uint64(i))
		for j := range d.Cols {
			x.Set(i, j, draw(floats.Dot(w.RawRowView(i), tallH.RawRowView(j)), r))
		}
	})
	return x, w, mat.DenseCopyOf(tallH.T()), nil
}

func (d Planted) newRandom(number uint64) *rand.Rand { return rand.New(rand.NewPCG(d.Seed, number)) }
