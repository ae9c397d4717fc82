package spike

import (
	"math"

	"betanmf/internal/kernel"
	"betanmf/internal/memory"
	"betanmf/internal/parallel"
	"betanmf/sell"
)

// cpuDevice is the CPU as a Device.
type cpuDevice struct{ level kernel.Level }

// Partitions keeps a narrow partition in the cache between its sweeps, and keeps the joints a small fraction of a
// wide partition's work. It ignores the thread count, so that the result does not depend on it.
func (cpuDevice) Partitions(n, k int) int {
	const rows, cores = 4096, 16
	return max(min(n/rows, cores), n/max(rows, 48*k)/cores*cores)
}

func (p cpuDevice) getDotKernel() func(a, x []float64) float64 {
	return kernel.For[float64](p.level).WideDot
}

func (p cpuDevice) NewSPIKEBackend(s System, threads int) (Backend, error) {
	return p.newBackend(s, threads)
}

func (p cpuDevice) newBackend(s System, threads int) (h *cpuBackend, err error) {
	h = &cpuBackend{System: s, level: p.level, dot: p.getDotKernel(), threads: threads}
	if err := memory.Check(8*(Vectors+1)*float64(s.N), "the iteration's vectors", "free some memory"); err != nil {
		return nil, err
	}
	if s.Band == nil {
		h.sellMatrix, err = sell.New(s.Sparse, sell.Options{Threads: threads})
	}
	return h, err
}

// cpuBackend is the CPU's Backend.
type cpuBackend struct {
	System
	level      kernel.Level
	dot        func(a, x []float64) float64
	threads    int
	sellMatrix *sell.Matrix[float64]
	vectors    [Vectors][]float64
	err        error

	ordering Ordering
	// applyInverse sets w to an approximation of M⁻¹ times the permuted and scaled x.
	applyInverse func(w, x []float64)
	work         []float64
}

func (h *cpuBackend) Err() error { return h.err }
func (h *cpuBackend) Free()      { *h = cpuBackend{} }

func (h *cpuBackend) getVector(v Vector) []float64 {
	if v == NoVector {
		return nil
	}
	if h.vectors[v] == nil {
		h.vectors[v] = make([]float64, h.N)
	}
	return h.vectors[v]
}

// sumOverRows calls do in parallel for ranges of rows, and sums the results in a fixed order. entries is the cost
// of one row.
func (h *cpuBackend) sumOverRows(entries int, do func(first, end int) float64) float64 {
	if h.err != nil {
		return math.NaN()
	}
	rows := 1<<15/entries + 1
	parts := make([]float64, (h.N+rows-1)/rows)
	parallel.For(h.threads, len(parts), func(task int) { parts[task] = do(task*rows, min((task+1)*rows, h.N)) })
	return sumValues(parts)
}

func (h *cpuBackend) copyVector(to, from []float64) {
	h.sumOverRows(1, func(first, end int) float64 { copy(to[first:end], from[first:]); return 0 })
}

func (h *cpuBackend) Put(y Vector, values []float64) { h.copyVector(h.getVector(y), values) }
func (h *cpuBackend) Get(values []float64, x Vector) { h.copyVector(values, h.getVector(x)) }

func (h *cpuBackend) Dot(x, y Vector) float64 {
	a, b := h.getVector(x), h.getVector(y)
	return h.sumOverRows(1, func(first, end int) float64 { return h.dot(a[first:end], b[first:]) })
}

func (h *cpuBackend) Combine(y Vector, terms ...Term) float64 {
	var (
		coefficients [3]float64
		from         [3][]float64
	)
	for i := 0; i < len(from) && len(terms) > 0; i++ { // a missing term is the first term times 0
		from[i] = h.getVector(terms[0].Vector)
		if i < len(terms) {
			coefficients[i], from[i] = terms[i].Coefficient, h.getVector(terms[i].Vector)
		}
	}
	whole := h.getVector(y)
	return h.sumOverRows(1, func(first, end int) float64 {
		out := whole[first:end]
		if len(terms) == 0 {
			clear(out)
			return 0
		}
		p, q, r := coefficients[0], coefficients[1], coefficients[2]
		a, b, c := from[0][first:][:len(out)], from[1][first:][:len(out)], from[2][first:][:len(out)]
		for i := range out {
			out[i] = p*a[i] + q*b[i] + r*c[i]
		}
		return h.dot(out, out)
	})
}

func (h *cpuBackend) Multiply(y, x, z Vector) float64 {
	out, in, other := h.getVector(y), h.getVector(x), h.getVector(z)
	if h.Band == nil && h.err == nil {
		var dots sell.Dots
		dots, h.err = h.sellMatrix.MulVecDots(out, in, other)
		return real(dots.ZY)
	}
	return h.sumOverRows(h.countEntries()/h.N+1, func(first, end int) float64 {
		h.Band.multiply(out, in, first, end, h.dot)
		if other == nil {
			return 0
		}
		return h.dot(out[first:end], other[first:])
	})
}

func (h *cpuBackend) Factorize(p *Plan) (boosted int) {
	if h.err = memory.Check(float64(p.Size)*float64(p.Precision.Bytes()), "the factorization", "drop far entries, or use more partitions, decoupled"); h.err != nil {
		return 0
	}
	if h.ordering = p.Ordering; p.Precision == F32 {
		h.applyInverse, boosted = factorizePlan[float32](h, p)
	} else {
		h.applyInverse, boosted = factorizePlan[float64](h, p)
	}
	return boosted
}

func (h *cpuBackend) Precondition(y, x Vector) {
	out, in := h.getVector(y), h.getVector(x)
	switch {
	case h.err != nil:
	case h.Band != nil:
		h.applyInverse(out, in)
	default:
		if h.work == nil {
			h.work = make([]float64, h.N)
		}
		h.applyInverse(h.work, in)
		h.sumOverRows(1, func(first, end int) float64 { h.ordering.scatter(out, h.work, first, end); return 0 })
	}
}
