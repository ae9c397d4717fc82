package kernel

import (
	"math"
	"slices"

	"betanmf/internal/backend"
	"betanmf/matrix"
)

type (
	termsKernel[T matrix.Float]       func(p, q []T, a, floor, limit T)
	updateKernel[T matrix.Float]      func(u, num, den []T, gamma, share, floor, limit T)
	extrapolateKernel[T matrix.Float] func(u, previous []T, momentum, floor T)
)

// assembly is the generated kernels of one instruction set in one precision.
type assembly[T matrix.Float] struct {
	lanes     int
	multiply  func(c []T, cRow int, a []T, aRow, aStep int, b []T, bRow, rows, depth, cols int, add bool, ahead uintptr, aheadRow, aheadBytes int)
	load32    Load[T, float32]
	load64    Load[T, float64]
	transpose func(dst []T, dstRow int, src []T, srcRow, rows, cols int, ahead uintptr)
	add       func(dst, src []T)
	scale     func(dst []T, factor T)
	dot       func(a, b []T) float64
	wideDot   func(a []T, x []float64) float64

	termsAt     map[float64]termsKernel[T] // by β
	termsAny    termsKernel[T]
	hide, weigh func(x, other []T)

	updateOne, updateAny updateKernel[T]
	equalizingAt         map[float64]updateKernel[T] // by β
	penalize             func(gradient, u []T, l1, l2 T)
	extrapolations       map[backend.Extrapolation]extrapolateKernel[T]
	settle               func(u, product, num, changes, coupling []T, step, floor T)

	lossTwo, lossOne, lossHigh, lossZero, lossLow func(x, s, weights []T, weighted bool, a, minRatio, atZero T) float64

	accumulate func(dst []T, targets []int32, v []T, width int, indices []int32, values []T, stride, steps int, add bool)
	sample     func(s, u []T, rows []int32, v []T, width int, indices []int32, steps int, scratch []T)
}

func vectorized[T matrix.Float](l Level) Set[T] {
	k, ok := assemblies[l][0].(assembly[T])
	if !ok {
		k = assemblies[l][1].(assembly[T])
	}
	return Set[T]{
		Lanes: k.lanes, Multiply: k.multiply, Load32: k.load32, Load64: k.load64,
		Transpose: k.transpose, Add: k.add, Scale: k.scale, Dot: k.dot, WideDot: k.wideDot, Terms: k.terms, Update: k.update, Loss: k.loss,
		MaskMissing: k.hide, ApplyWeights: k.weigh, Penalize: k.penalize, Extrapolate: k.extrapolate, UpdateHALSColumn: k.settle,
		SpMM: k.accumulate, SDDMM: k.sample,
	}
}

var gathers = []any{
	GatherFunc[float32](gatherAVX2F32), GatherFunc[float64](gatherAVX2F64),
	GatherFunc[complex64](gatherComplexAVX2F32), GatherFunc[complex128](gatherComplexAVX2F64),
}

func vectorizedGather[T matrix.Scalar]() (k GatherFunc[T]) {
	for i := 0; k == nil; i++ {
		k, _ = gathers[i].(GatherFunc[T])
	}
	return k
}

func (k assembly[T]) terms(rule backend.Rule) func(p, q []T) {
	kernel, ok := k.termsAt[rule.Beta]
	if !ok {
		kernel = k.termsAny
	}
	a, floor, limit := T(rule.Beta-1), T(rule.ModelFloor), T(rule.TermCap)
	return func(p, q []T) { kernel(p, q, a, floor, limit) }
}

func (k assembly[T]) update(step backend.Step) func(u, num, den []T) {
	kernel := k.updateAny
	if step.Equalize {
		kernel = k.equalizingAt[step.Beta]
	} else if step.Gamma == 1 {
		kernel = k.updateOne
	}
	gamma, floor, limit := T(step.Gamma), T(step.FactorFloor), T(step.RatioCap)
	return func(u, num, den []T) { kernel(u, num, den, gamma, backend.EqualizingWeight, floor, limit) }
}

func (k assembly[T]) extrapolate(rule backend.Rule) func(u, previous []T, momentum T) {
	kernel, floor := k.extrapolations[rule.Extrapolation], T(rule.FactorFloor)
	return func(u, previous []T, momentum T) { kernel(u, previous, momentum, floor) }
}

// loss chooses among the forms of objective.Divergence. A tile that holds a ratio
// or a power beyond the range of T is done again in float64, entry by entry.
func (k assembly[T]) loss(beta float64) func(x, s, weights []T) float64 {
	negligible := 0x1p-26 // a relative size under the rounding of T
	if _, double := any(T(0)).(float64); double {
		negligible = 0x1p-55
	}
	exact := loss[T](beta)
	kernel, divisor := k.lossHigh, beta
	var a, minRatio, atZero float64
	switch {
	case beta != 0 && math.Abs(beta) < 0x1p-70:
		return exact // β·ln r would underflow
	case beta == 2:
		kernel = k.lossTwo
	case beta == 1:
		kernel = k.lossOne
	case beta >= 0.5:
		a = beta - 1
		if beta > 1 {
			minRatio = math.Pow(negligible, 1/a) // an S under minRatio·X is as good as 0
		}
	default:
		kernel, divisor, a = k.lossLow, beta-1, beta
		if beta == 0 {
			kernel = k.lossZero
		}
		if beta > 0 {
			atZero = divisor / beta
		}
		// A ratio that underflows may stand as the least normal one only if the
		// power of either is negligible.
		if minRatio = MinNormal[T](); math.Pow(minRatio, beta) > negligible {
			minRatio = math.Inf(1)
		}
	}
	ones := slices.Repeat([]T{1}, GrainBytes/4)
	return func(x, s, weights []T) float64 {
		given := weights
		if given == nil {
			given = ones
		}
		if sum := kernel(x, s, given, weights != nil, T(a), T(minRatio), T(atZero)); !math.IsNaN(sum) && !math.IsInf(sum, 0) {
			return sum / divisor
		}
		return exact(x, s, weights)
	}
}
