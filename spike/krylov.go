package spike

import (
	"math"

	"betanmf/matrix"
)

// The vectors of a solve. An accepted candidate solution and its residual are swapped with x and r.
const (
	vectorB Vector = iota
	vectorX
	vectorR
	vectorCandidate
	vectorResidual
	vectorWork // and the five after it
)

// krylovSolver solves for the right-hand side in vectorB. All its norms are squared.
type krylovSolver struct {
	Backend
	method              Method
	x, r, z, t          Vector
	targetNorm          float64 // for ‖r‖²
	remainingProducts   int     // with A
	iterations          float64 // completed so far
	hasX, hasBrokenDown bool
}

// run returns the true ‖b − Ax‖², given ‖b‖², and leaves x in it.x. Each round computes a correction z from the
// true residual. While each round gains three digits, z is just the preconditioned residual (iterative
// refinement), which is the first step of either Krylov method without its inner products.
func (it *krylovSolver) run(norm float64) float64 {
	it.x, it.r, it.z, it.t = vectorX, vectorB, vectorCandidate, vectorResidual
rounds:
	for isRefining := true; norm > it.targetNorm && it.remainingProducts > 0 && it.Err() == nil; {
		switch {
		case isRefining:
			it.Precondition(it.z, it.r)
			it.countProduct()
		case it.method == CG:
			it.runCG()
		default:
			it.runBiCGStab(norm)
		}
		if it.hasX {
			it.Combine(it.z, Term{1, it.x}, Term{1, it.z})
		}
		it.Multiply(it.t, it.z, NoVector)
		found := it.Combine(it.t, Term{1, vectorB}, Term{-1, it.t})
		gain := found / norm
		if gain < 1 {
			if !it.hasX {
				it.r = vectorR
			}
			it.x, it.z, it.r, it.t, norm, it.hasX = it.z, it.x, it.t, it.r, found, true
		}
		switch stalled := !(gain < 0.25); {
		case isRefining:
			isRefining = gain < 1e-6
		case it.method == CG && it.hasBrokenDown && norm > it.targetNorm:
			it.method = BiCGStab
		case stalled:
			break rounds
		}
	}
	if !it.hasX {
		it.Combine(it.x)
	}
	return norm
}

func (it *krylovSolver) countProduct() {
	it.remainingProducts--
	it.iterations += 1 / float64(it.method.getProductsPerIteration())
}

// shouldStop reports whether a method should stop, given its recursively updated ‖r‖², which drifts from the true
// value.
func (it *krylovSolver) shouldStop(norm float64) bool {
	return !(norm > it.targetNorm/4) || math.IsInf(norm, 0) || it.remainingProducts <= 0
}

// runCG computes β from the change in the residual (flexible CG), which tolerates a preconditioner that rounding
// or truncation has made slightly unsymmetric.
func (it *krylovSolver) runCG() {
	r, s, p, q := it.t, vectorWork, vectorWork+1, vectorWork+2
	it.Combine(it.z)
	it.Combine(r, Term{1, it.r})
	it.Precondition(p, r)
	for rs := it.Dot(r, p); ; {
		curvature := it.Multiply(q, p, p)
		if it.hasBrokenDown = !(rs > 0 && curvature > 0); it.hasBrokenDown {
			return
		}
		it.countProduct()
		alpha := rs / curvature
		it.Combine(it.z, Term{1, it.z}, Term{alpha, p})
		if it.shouldStop(it.Combine(r, Term{1, r}, Term{-alpha, q})) {
			return
		}
		it.Precondition(s, r)
		rs = it.Dot(r, s)
		it.Combine(p, Term{1, s}, Term{-it.Dot(q, s) / curvature, p})
	}
}

// runBiCGStab is BiCGStab(2) (Sleijpen and Fokkema 1993), preconditioned on the right so that its residual is that
// of the original system. norm is the initial ‖r‖². It returns early at a breakdown.
func (it *krylovSolver) runBiCGStab(norm float64) {
	r := [3]Vector{it.t, vectorWork, vectorWork + 1}
	u := [3]Vector{vectorWork + 2, vectorWork + 3, vectorWork + 4}
	y := vectorWork + 5
	defer it.Precondition(it.z, y)
	apply := func(to, from, with Vector) float64 {
		it.Precondition(it.z, from)
		it.countProduct()
		return it.Multiply(to, it.z, with)
	}
	it.Combine(y)
	it.Combine(u[0])
	it.Combine(r[0], Term{1, it.r})
	for rho, next, alpha := 1.0, norm, 0.0; ; {
		for j := range 2 {
			beta := alpha * next / rho
			for i := range j + 1 {
				it.Combine(u[i], Term{1, r[i]}, Term{-beta, u[i]})
			}
			rho = next
			if alpha = rho / apply(u[j+1], u[j], it.r); !matrix.Finite(alpha) {
				return
			}
			it.Combine(y, Term{1, y}, Term{alpha, u[0]})
			if it.shouldStop(it.Combine(r[0], Term{1, r[0]}, Term{-alpha, u[1]})) {
				return
			}
			if j == 1 {
				it.Combine(r[1], Term{1, r[1]}, Term{-alpha, u[2]})
			}
			next = apply(r[j+1], r[j], it.r)
		}
		// Minimize the residual over r₁ and r₂.
		p11, p12, p22, p01, p02 := it.Dot(r[1], r[1]), it.Dot(r[1], r[2]), it.Dot(r[2], r[2]), it.Dot(r[0], r[1]), it.Dot(r[0], r[2])
		second := (p02 - p12/p11*p01) / (p22 - p12/p11*p12)
		first := (p01 - second*p12) / p11
		if !matrix.Finite(first) {
			return
		}
		it.Combine(y, Term{1, y}, Term{first, r[0]}, Term{second, r[1]})
		if it.shouldStop(it.Combine(r[0], Term{1, r[0]}, Term{-first, r[1]}, Term{-second, r[2]})) {
			return
		}
		it.Combine(u[0], Term{1, u[0]}, Term{-first, u[1]}, Term{-second, u[2]})
		rho, next = -second*rho, it.Dot(r[0], it.r)
	}
}
