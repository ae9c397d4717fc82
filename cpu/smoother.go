package cpu

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"betanmf/internal/objective"
	"betanmf/sell"
	"betanmf/spike"
)

// smoother takes the steps of objective.Smoothness for all columns of a factor at once.
// It works in float64, since μ·L may outweigh the shifts by far more than 1e7.
type smoother struct {
	k         int
	pool      *workerPool
	laplacian *sell.Matrix[float64]
	degrees   []float64
	bands     []*spike.Laplacian[float64] // one for each thread of the pool, if the band is narrow

	// These are shaped like the factor, and row-major.
	u, product     []float64 // product is L times u, or times the direction
	shift, descent []float64 // updateColumns receives den and num in these
	delta          []float64 // δ
	// For SPIKE, the shifts. They and delta are then column-major:
	diagonals []float64
	// For conjugate gradients:
	inverse, residual, direction []float64
}

func newSmoother(rule *objective.Smoothness, k int, t *workerPool) (_ *smoother, err error) {
	l := rule.Laplacian
	s := &smoother{k: k, pool: t, degrees: make([]float64, l.Rows)}
	if s.laplacian, err = sell.New(l, sell.Options{Threads: t.size}); err != nil {
		return nil, err
	}
	for i := range s.degrees {
		indices, values := l.MajorVector(i)
		s.degrees[i] = values[slices.Index(indices, int32(i))]
	}
	arrays := []*[]float64{&s.u, &s.product, &s.shift, &s.descent, &s.delta}
	if rule.IsNarrow() {
		s.bands, arrays = make([]*spike.Laplacian[float64], t.size), append(arrays, &s.diagonals)
		for i := 0; i < t.size && err == nil; i++ {
			s.bands[i], err = spike.NewLaplacian[float64](rule.Grid[0], rule.Grid[1])
		}
	} else {
		arrays = append(arrays, &s.inverse, &s.residual, &s.direction)
	}
	for _, array := range arrays {
		*array = make([]float64, l.Rows*k)
	}
	return s, err
}

// forEachRow calls visit for each row, with the index of its first entry. It returns the
// sums for the columns that visit adds to.
func (s *smoother) forEachRow(visit func(row, offset int, sums []float64)) []float64 {
	const secondsEach = 2e-9
	rows := planTasks(len(s.degrees), secondsEach*float64(len(s.u)))
	parts := make([][]float64, rows.tasks)
	s.pool.run(rows.tasks, func(_, task int) {
		parts[task] = make([]float64, s.k)
		for row, end := rows.getSpan(task); row < end; row++ {
			visit(row, row*s.k, parts[task])
		}
	})
	for _, part := range parts[1:] {
		floats.Add(parts[0], part)
	}
	return parts[0]
}

func (s *smoother) multiply(x []float64) {
	_ = s.laplacian.MulBlock(s.product, x, s.k) // the sizes and the instruction set have been checked
}

// computeRoughness returns uᵀLu for each column, and leaves L·u in product for updateColumns.
func (s *smoother) computeRoughness() []float64 {
	s.multiply(s.u)
	sums := s.forEachRow(func(_, offset int, sums []float64) {
		for c := range sums {
			sums[c] += s.u[offset+c] * s.product[offset+c]
		}
	})
	for c, sum := range sums {
		sums[c] = max(sum, 0)
	}
	return sums
}

// updateColumns updates the columns of u after the fixed ones.
func (s *smoother) updateColumns(step objective.SmoothStep, fixed int, coefficients objective.Coefficients, mu []float64) {
	shifts, descents, rowStep, colStep := s.shift, s.descent, s.k, 1
	if s.bands != nil {
		shifts, descents, rowStep, colStep = s.diagonals, s.delta, 1, len(s.degrees)
	}
	s.forEachRow(func(row, offset int, _ []float64) {
		u, product, den, num := s.u[offset:], s.product[offset:], s.shift[offset:], s.descent[offset:]
		for c, mu := range mu {
			to := row*rowStep + c*colStep
			shifts[to], descents[to] = step.System(u[c], num[c], den[c]+coefficients.L1[c], coefficients.L2[c], mu*product[c])
		}
	})
	lengths := slices.Repeat([]float64{1}, s.k)
	if s.bands != nil {
		s.pool.run(s.k-fixed, func(thread, task int) {
			c := fixed + task
			_ = s.bands[thread].Solve(s.delta[c*colStep:][:colStep], s.diagonals[c*colStep:][:colStep], mu[c]) // the sizes match by construction
		})
	} else {
		s.solveByConjugateGradients(mu)
		lengths = s.limitStep(mu, step.MinFraction)
	}
	s.forEachRow(func(row, offset int, _ []float64) {
		for c := fixed; c < s.k; c++ {
			s.u[offset+c] = max(s.u[offset+c]+lengths[c]*s.delta[row*rowStep+c*colStep], step.FactorFloor)
		}
	})
}

// solveByConjugateGradients sets delta, with the diagonal as the preconditioner.
func (s *smoother) solveByConjugateGradients(mu []float64) {
	size := s.forEachRow(func(row, offset int, sums []float64) {
		for c, mu := range mu {
			r, inverse := s.descent[offset+c], 1/objective.Diagonal(s.shift[offset+c], mu, s.degrees[row])
			s.inverse[offset+c], s.residual[offset+c], s.direction[offset+c], s.delta[offset+c] = inverse, r, r*inverse, 0
			sums[c] += r * inverse * r
		}
	})
	for iteration := 1; ; iteration++ {
		lengths := dividePositive(size, s.computeCurvatures(mu, s.direction))
		next := s.forEachRow(func(_, offset int, sums []float64) {
			move, residual, direction, product, inverse := s.delta[offset:], s.residual[offset:], s.direction[offset:], s.product[offset:], s.inverse[offset:]
			for c, length := range lengths {
				r := residual[c] - length*product[c]
				move[c], residual[c], sums[c] = move[c]+length*direction[c], r, sums[c]+r*inverse[c]*r
			}
		})
		if iteration == objective.SmoothIterations {
			return
		}
		keep := dividePositive(next, size)
		s.forEachRow(func(_, offset int, _ []float64) {
			residual, direction, inverse := s.residual[offset:], s.direction[offset:], s.inverse[offset:]
			for c, keep := range keep {
				direction[c] = residual[c]*inverse[c] + keep*direction[c]
			}
		})
		size = next
	}
}

// computeCurvatures sets product to A·x for each column's system A, and returns xᵀ·A·x.
func (s *smoother) computeCurvatures(mu, x []float64) []float64 {
	s.multiply(x)
	return s.forEachRow(func(_, offset int, sums []float64) {
		x, product, shift := x[offset:], s.product[offset:], s.shift[offset:]
		for c, mu := range mu {
			product[c] = shift[c]*x[c] + mu*product[c]
			sums[c] += x[c] * product[c]
		}
	})
}

// limitStep clamps delta from below, and returns the step length along it for each column.
func (s *smoother) limitStep(mu []float64, minimum float64) []float64 {
	slopes := s.forEachRow(func(_, offset int, sums []float64) {
		for c := range sums {
			s.delta[offset+c] = max(s.delta[offset+c], (minimum-1)*s.u[offset+c])
			sums[c] += s.delta[offset+c] * s.descent[offset+c]
		}
	})
	lengths := dividePositive(slopes, s.computeCurvatures(mu, s.delta))
	for c, length := range lengths {
		lengths[c] = min(length, 1)
	}
	return lengths
}

// dividePositive returns a/b, or 0 unless both are positive.
func dividePositive(a, b []float64) []float64 {
	out := make([]float64, len(a))
	for c := range a {
		if a[c] > 0 && b[c] > 0 {
			out[c] = a[c] / b[c]
		}
	}
	return out
}
