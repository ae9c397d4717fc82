package spike

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"betanmf/internal/inputerror"
	"betanmf/internal/unsafeslice"
	"betanmf/matrix"
)

// Result describes a solution. For several right-hand sides it has the maximum of each value.
type Result struct {
	// Residual is ‖b − Ax‖₂ / ‖b‖₂, computed from A and the x that is returned. For a batch
	// it is a bound on that of every system.
	Residual float64
	// Method is the one in use when SPIKE's iteration ended, and Iterations its count. A quarter
	// of an iteration of BiCGStab(2) is one product with A.
	Method     Method
	Iterations float64
	// Pivoted reports that SPIKE failed, in this call or an earlier one, and x comes from the pivoted factorization.
	Pivoted bool
}

var errClosed = inputerror.Errorf("the solver has been closed")

// Solve sets x to the solution for b. Both hold one or more consecutive vectors, and they may be the same slice.
// It returns nil only if every residual is within the tolerance. With ErrTolerance, x holds the best solutions
// found, up to and including the vector that failed.
//
// A singular matrix is accepted if b is in its range. CheckRegular detects that case.
func (s *Solver[T]) Solve(x, b []T) (Result, error) {
	out, in, n := unsafeslice.As[float64](x), unsafeslice.As[float64](b), s.system.N
	result := Result{Method: s.options.Method}
	switch {
	case s.backend == nil:
		return result, errClosed
	case len(x) != len(b) || len(b) == 0 || len(in)%n != 0:
		return result, inputerror.Errorf("x has %d entries and b has %d; both must be the same multiple of the %d rows", len(x), len(b), n/countRealParts[T]())
	}
	for offset := 0; offset < len(in); offset += n {
		if err := s.solveOne(out[offset:offset+n], in[offset:offset+n], s.options.Tolerance, !s.options.NoFallback, &result); err != nil {
			return result, err
		}
	}
	return result, nil
}

// CheckRegular returns ErrSingular for a matrix that is singular to working precision. Unless A is symmetric and
// diagonally dominant, it solves for a random right-hand side, which is outside the range of any singular matrix.
// If SPIKE fails on that, the pivoted factorization decides, even under NoFallback, and is used from then on.
func (s *Solver[T]) CheckRegular() error {
	if s.backend == nil {
		return errClosed
	}
	if s.mayBeDefinite && boundConditionNumber(s.system.Sparse) < 1e13 {
		return nil
	}
	b := make([]float64, s.system.N)
	fillRandom(b)
	// About 1/√N of b lies along any one direction.
	err := s.solveOne(b, b, 1e-4/math.Sqrt(float64(len(b))), true, new(Result))
	if s.usesFallback && errors.Is(err, ErrTolerance) {
		return nil
	}
	return err
}

func (s *Solver[T]) solveOne(x, b []float64, tolerance float64, mayPivot bool, result *Result) error {
	norm, scales, err := s.loadRightHandSide(b)
	if err != nil {
		return err
	}
	// In a batch, each system's b has a norm of 0 or at least ½, and the whole residual may belong to one system.
	referenceNorm := norm
	if s.systems > 1 {
		referenceNorm = 0.25
	}
	it := krylovSolver{Backend: s.backend, method: s.options.Method, targetNorm: tolerance * tolerance * referenceNorm, remainingProducts: s.maxProducts}
	found := norm
	if !s.usesFallback {
		found = it.run(norm)
		result.Method, result.Iterations = it.method, max(result.Iterations, it.iterations)
		if it.Err() == nil && found > it.targetNorm && mayPivot {
			if err := s.switchToFallback(); errors.Is(err, ErrSingular) {
				return err
			} else if err != nil {
				return fmt.Errorf("SPIKE stopped at a relative residual of %.3g, and %w", math.Sqrt(found/referenceNorm), err)
			}
			if _, _, err := s.loadRightHandSide(b); err != nil {
				return err
			}
		}
	}
	if s.usesFallback {
		const products = 24
		it = krylovSolver{Backend: s.backend, method: BiCGStab, targetNorm: it.targetNorm, remainingProducts: products}
		found, result.Pivoted = it.run(norm), true
	}
	if it.Get(x, it.x); it.Err() != nil {
		return it.Err()
	}
	if err := unscale(x, scales); err != nil {
		return err
	}
	if norm > 0 {
		result.Residual = max(result.Residual, math.Sqrt(found/referenceNorm))
	}
	if found > it.targetNorm {
		return fmt.Errorf("%w: the relative residual is %.3g, and the tolerance %g", ErrTolerance, result.Residual, tolerance)
	}
	return nil
}

// loadRightHandSide copies b to the backend, and returns ‖b‖². If b is a batch, or if its squares would overflow
// or underflow, each system's part is scaled to a norm in [½, 1) by the two factors that are returned.
func (s *Solver[T]) loadRightHandSide(b []float64) (norm float64, scales [][2]float64, err error) {
	if s.systems == 1 {
		s.backend.Put(vectorB, b)
		if norm = s.backend.Dot(vectorB, vectorB); norm > 1e-100 && norm < 1e100 {
			return norm, nil, nil
		}
	}
	if i := slices.IndexFunc(b, func(v float64) bool { return !matrix.Finite(v) }); i >= 0 {
		return 0, nil, inputerror.Errorf("the right-hand side has %g in row %d; every entry must be a finite number", b[i], i/countRealParts[T]()+1)
	}
	scaled, dot := slices.Clone(b), s.cpu.getDotKernel()
	for part := range slices.Chunk(scaled, len(b)/s.systems) {
		first := getUnitScale(maxAbs(part))
		floats.Scale(first, part)
		second := getUnitScale(math.Sqrt(dot(part, part)))
		floats.Scale(second, part)
		scales = append(scales, [2]float64{first, second})
	}
	s.backend.Put(vectorB, scaled)
	return s.backend.Dot(vectorB, vectorB), scales, s.backend.Err()
}

// unscale reverts loadRightHandSide's scaling on a solution, and rejects an overflow or underflow.
func unscale(x []float64, scales [][2]float64) error {
	for i, scale := range scales {
		part := x[i*len(x)/len(scales):][:len(x)/len(scales)]
		before := maxAbs(part)
		floats.Scale(1/scale[1], part)
		floats.Scale(1/scale[0], part)
		if after := maxAbs(part); !matrix.Finite(after) || before > 0 && after < 0x1p-1000 {
			return inputerror.Errorf("the solution is outside the range of float64; scale the matrix or the right-hand side")
		}
	}
	return nil
}
