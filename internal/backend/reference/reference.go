// Package reference is the specification of an engine: plain float64 loops,
// with no blocking, threads or special cases.
package reference

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/internal/backend"
	"betanmf/internal/objective"
)

// Run is a factorization of rank K. X is NaN where it is missing, and Weights may be nil.
type Run struct {
	X, Weights        mat.Matrix
	K                 int
	Rule              backend.Rule
	Current, Previous backend.Factors
}

// New starts a run at a copy of f, which is also its previous factors.
func New(x mat.Matrix, k int, rule backend.Rule, f backend.Factors) *Run {
	clone := func() backend.Factors { return backend.Factors{W: slices.Clone(f.W), H: slices.Clone(f.H)} }
	return &Run{X: x, K: k, Rule: rule, Current: clone(), Previous: clone()}
}

// Iterate runs the steps, and returns the current factors.
func (r *Run) Iterate(steps backend.Steps) backend.Factors {
	for _, momentum := range steps.Momenta {
		for _, side := range []backend.Side{backend.W, backend.H} {
			if r.Rule.Sides[side].Fixed == r.K {
				continue
			}
			if r.Rule.Extrapolation != backend.NoExtrapolation {
				r.extrapolate(r.Rule.Extrapolated(side), momentum)
			}
			coefficients := r.Rule.Coefficients(side, r.K, r.Norms())
			l1, l2 := coefficients.L1, coefficients.L2
			switch {
			case r.Rule.Sides[side].Smoothness() != nil:
				r.smooth(side, r.Rule.SmoothStep(steps.Monotone), l1, l2)
			case r.Rule.Method == backend.HALS:
				r.hals(side, l1, l2)
			default:
				r.multiplicative(side, r.Rule.Step(side, steps.Monotone), l1, l2)
			}
		}
	}
	return r.Current
}

func (r *Run) extrapolate(side backend.Side, momentum float64) {
	u, previous := r.Current.Of(side), r.Previous.Of(side)
	for i := range u {
		u[i], previous[i] = r.Rule.Extrapolate(u[i], previous[i], momentum), u[i]
	}
}

func (r *Run) multiplicative(side backend.Side, step backend.Step, l1, l2 []float64) {
	u := r.Current.Of(side)
	num, den := r.Sums(side)
	for i := range u {
		den[i] += l1[i%r.K] + l2[i%r.K]*u[i]
	}
	constraint := r.Rule.Sides[side].Constraint
	for i := range u {
		if c := i % r.K; constraint == nil && c >= r.Rule.Sides[side].Fixed {
			u[i] = step.Update(u[i], num[i], den[i])
		} else if constraint != nil && c == 0 {
			step.UpdateWithin(constraint, u[i:][:r.K], num[i:][:r.K], den[i:][:r.K])
		}
	}
}

// smooth solves each column's system exactly, however wide its band.
func (r *Run) smooth(side backend.Side, step objective.SmoothStep, l1, l2 []float64) {
	laplacian, u := r.laplacian(side), r.Current.Of(side)
	num, den := r.Sums(side)
	rows := len(u) / r.K
	for c, mu := range r.Rule.Stiffness(side, r.Norms()) {
		if c < r.Rule.Sides[side].Fixed {
			continue
		}
		var system mat.Dense
		var pull, move mat.VecDense
		system.Scale(mu, laplacian)
		pull.MulVec(&system, mat.NewDense(rows, r.K, u).ColView(c))
		descent := make([]float64, rows)
		for i := range descent {
			var shift float64
			shift, descent[i] = step.System(u[i*r.K+c], num[i*r.K+c], den[i*r.K+c]+l1[c], l2[c], pull.AtVec(i))
			system.Set(i, i, objective.Diagonal(shift, mu, laplacian.At(i, i)))
		}
		var factored mat.Cholesky
		factored.Factorize(mat.NewSymDense(rows, system.RawMatrix().Data))
		_ = factored.SolveVecTo(&move, mat.NewVecDense(rows, descent)) // whose warning about the condition number does not matter for Cholesky
		for i := range rows {
			u[i*r.K+c] = max(u[i*r.K+c]+move.AtVec(i), step.FactorFloor)
		}
	}
}

func (r *Run) laplacian(side backend.Side) *mat.Dense {
	sparse := r.Rule.Sides[side].Smoothness().Laplacian
	dense := mat.NewDense(sparse.Rows, sparse.Cols, nil)
	for i := range sparse.Rows {
		indices, values := sparse.MajorVector(i)
		for at, j := range indices {
			dense.Set(i, int(j), values[at])
		}
	}
	return dense
}

// hals does not change a column whose partner in V is zero, unless it has an L1 penalty, so that the partner can
// recover.
func (r *Run) hals(side backend.Side, l1, l2 []float64) {
	k, rule := r.K, r.Rule.Sides[side]
	v := r.Current.Of(side.Other())
	tall := mat.NewDense(len(v)/k, k, v)
	var gram mat.Dense
	gram.Mul(tall.T(), tall)
	nums, _ := r.Sums(side)
	for i := range len(nums) / k {
		u, num := r.Current.Of(side)[i*k:][:k], nums[i*k:][:k]
		for range rule.Sweeps {
			for c := rule.Fixed; c < k; c++ {
				curvature := gram.At(c, c) + l2[c]
				if curvature == 0 && l1[c] == 0 {
					continue
				}
				u[c] -= (floats.Dot(gram.RawRowView(c), u) + l1[c] + l2[c]*u[c] - num[c]) / curvature
				if num[c] == 0 || !(u[c] >= r.Rule.FactorFloor) {
					u[c] = 0
				}
			}
		}
	}
}

// eachEntry visits the entries that are not missing, with their rows of W and H by side.
func (r *Run) eachEntry(visit func(x, weight float64, index [2]int, rows [2][]float64)) {
	m, n := r.X.Dims()
	for i := range m {
		for j := range n {
			weight := 1.0
			if r.Weights != nil {
				weight = r.Weights.At(i, j)
			}
			if x := r.X.At(i, j); !math.IsNaN(x) {
				visit(x, weight, [2]int{i, j}, [2][]float64{r.Current.W[i*r.K:][:r.K], r.Current.H[j*r.K:][:r.K]})
			}
		}
	}
}

// Sums returns P·V and Q·V.
func (r *Run) Sums(side backend.Side) (num, den []float64) {
	num, den = make([]float64, len(r.Current.Of(side))), make([]float64, len(r.Current.Of(side)))
	r.eachEntry(func(x, weight float64, index [2]int, rows [2][]float64) {
		p, q := r.Rule.Terms(x, floats.Dot(rows[backend.W], rows[backend.H]))
		floats.AddScaled(num[index[side]*r.K:][:r.K], weight*p, rows[side.Other()])
		floats.AddScaled(den[index[side]*r.K:][:r.K], weight*q, rows[side.Other()])
	})
	return num, den
}

// Divergence returns D_β(X | W·Hᵀ).
func (r *Run) Divergence(beta float64) (sum float64) {
	r.eachEntry(func(x, weight float64, _ [2]int, rows [2][]float64) {
		sum += weight * objective.Divergence(beta, x, floats.Dot(rows[backend.W], rows[backend.H]))
	})
	return sum
}

// Norms returns the norms of the current factors.
func (r *Run) Norms() (norms [2]backend.Norms) {
	for side := range norms {
		norms[side] = backend.Norms{Sums: make([]float64, r.K), Squares: make([]float64, r.K)}
		for i, v := range r.Current.Of(backend.Side(side)) {
			norms[side].Sums[i%r.K] += v
			norms[side].Squares[i%r.K] += v * v
		}
		for c, u := 0, r.Current.Of(backend.Side(side)); c < r.K && r.Rule.Sides[side].Smoothness() != nil; c++ {
			column := mat.NewDense(len(u)/r.K, r.K, u).ColView(c)
			norms[side].Roughness = append(norms[side].Roughness, mat.Inner(column, r.laplacian(backend.Side(side)), column))
		}
	}
	return norms
}
