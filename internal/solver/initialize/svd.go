package initialize

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/backend"
	"betanmf/internal/optionname"
	"betanmf/internal/solver/formulation"
	"betanmf/matrix"
)

// ComputeSVDError returns the relative error, in the Frobenius norm, of the truncated SVD of rank
// f.K. It overwrites the current factors of run, which is at β = 2.
func ComputeSVDError(ctx context.Context, f *formulation.Formulation, engine backend.Engine, run backend.Run, seed uint64) (float64, error) {
	s, err := decompose(ctx, f, engine, f.K, seed)
	if err != nil {
		return 0, err
	}
	var w, h mat.Dense
	pad := mat.NewDense(len(s.values), f.K, nil)
	for c, value := range s.values {
		pad.Set(c, c, math.Sqrt(value))
	}
	w.Mul(s.vectors[backend.W], pad)
	h.Mul(s.vectors[backend.H], pad)
	if err := run.SetFactors(backend.Current, backend.Factors{W: w.RawMatrix().Data, H: h.RawMatrix().Data}); err != nil {
		return 0, err
	}
	halfSquares, err := run.Divergence(2)
	return math.Sqrt(2 * halfSquares / f.EstimatePowerSum(2)), err
}

// svd is the leading singular values of the engine's X, positive and in descending order,
// with their vectors as the columns of a tall matrix for each side.
type svd struct {
	values  []float64
	vectors [2]*mat.Dense
}

// The randomized SVD computes oversampling more vectors than it returns, and multiplies them
// powerIterations times by X and by its transpose.
const (
	oversampling    = 10
	powerIterations = 6
)

// GetSVDWidth returns the rank of the run, at β = 2, that computes an SVD of the given rank.
func GetSVDWidth(x mat.Matrix, rank int) int {
	m, n := x.Dims()
	return min(rank+oversampling, m, n)
}

// decompose finds up to rank singular triplets by subspace iteration (Halko, Martinsson and
// Tropp 2011). A missing entry counts as 0.
func decompose(ctx context.Context, f *formulation.Formulation, engine backend.Engine, rank int, seed uint64) (s svd, err error) {
	m, n := f.X.Dims()
	width := GetSVDWidth(f.X, rank)
	run, err := engine.NewRun(width, backend.NewRule(2, f.Scaling.Precision))
	if err != nil {
		return s, err
	}
	defer run.Close()

	bases := backend.RandomFactors(m, n, width, seed, 2)
	for i := range bases.H {
		bases.H[i]--
	}
	var rotation *mat.Dense
	for step := range 2 * powerIterations {
		side := backend.Side(step % 2)
		if err := errors.Join(ctx.Err(), run.SetFactors(backend.Current, bases)); err != nil {
			return s, err
		}
		product, _, err := run.Sums(side)
		if err != nil {
			return s, err
		}
		s.vectors[side] = mat.NewDense(len(product)/width, width, bases.Of(side))
		if s.values, rotation, err = orthonormalize(s.vectors[side], mat.NewDense(len(product)/width, width, product), f.Scaling.Precision); err != nil {
			return s, err
		}
	}

	// The last product was Xᵀ·U = V·Σ·Rᵀ, so X ≈ (U·R)·Σ·Vᵀ.
	s.values = s.values[:min(rank, len(s.values))]
	var left mat.Dense
	left.Mul(s.vectors[backend.W], rotation.Slice(0, width, 0, len(s.values)))
	s.vectors = [2]*mat.Dense{&left, mat.DenseCopyOf(s.vectors[backend.H].Slice(0, n, 0, len(s.values)))}
	return s, nil
}

// orthonormalize writes a tall a as basis·diag(values)·rotationᵀ. Directions that
// are lost in the rounding of p get no value, and zeros in basis.
func orthonormalize(basis, a *mat.Dense, p matrix.Precision) (values []float64, rotation *mat.Dense, err error) {
	_, width := a.Dims()
	var gram, vectors mat.Dense
	gram.Mul(a.T(), a)
	var eigen mat.EigenSym
	if !eigen.Factorize(mat.NewSymDense(width, gram.RawMatrix().Data), true) {
		return nil, nil, optionname.Errorf("the SVD of the matrix did not converge; use {Init=random}")
	}
	eigen.VectorsTo(&vectors)
	ascending := eigen.RawValues()
	threshold := ascending[width-1] * max(1e-13, 100*p.Epsilon()*p.Epsilon())
	rotation, scaled := mat.NewDense(width, width, nil), mat.NewDense(width, width, nil)
	for c := 0; c < width && ascending[width-1-c] > threshold; c++ {
		values = append(values, math.Sqrt(ascending[width-1-c]))
		for i := range width {
			rotation.Set(i, c, vectors.At(i, width-1-c))
			scaled.Set(i, c, vectors.At(i, width-1-c)/values[c])
		}
	}
	if len(values) == 0 {
		return nil, nil, optionname.Errorf("the SVD of the matrix vanished in rounding; use {Init=random}")
	}
	basis.Mul(a, scaled)
	return values, rotation, nil
}
