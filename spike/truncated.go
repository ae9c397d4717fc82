package spike

import (
	"slices"
	"sync/atomic"

	"betanmf/internal/intmath"
	"betanmf/internal/kernel"
	"betanmf/internal/parallel"
	"betanmf/matrix"
)

// truncatedSPIKE is the SPIKE preconditioner on the CPU.
type truncatedSPIKE[F matrix.Float] struct {
	*Plan
	set     kernel.Set[F]
	threads int
	factors []F
	// The joints' corrections to the right-hand side, at the start and the end of each partition.
	starts, ends [][]float64
}

func (t *truncatedSPIKE[F]) getBlock(b Block) block[F] {
	return block[F]{t.factors[b.Offset:], int(b.N), int(b.K), int(b.Step)}
}

// runTasks runs tasks in parallel with subnormals flushed to zero, because spikes and fill-in decay through the
// subnormal range. Small tasks are grouped.
func (t *truncatedSPIKE[F]) runTasks(tasks int, do func(e *eliminator[F], task int)) (boosted int) {
	var count atomic.Int64
	runs := min(tasks, t.Size>>14+1)
	parallel.For(t.threads, runs, func(run int) {
		e := eliminator[F]{Set: &t.set, minPivot: F(t.MinPivot)}
		kernel.Flushed(false, func() {
			for task := run * tasks / runs; task < (run+1)*tasks/runs; task++ {
				do(&e, task)
			}
		})
		count.Add(int64(e.boosted))
	})
	return int(count.Load())
}

func factorizePlan[F matrix.Float](h *cpuBackend, p *Plan) (inverse func(w, x []float64), boosted int) {
	t := &truncatedSPIKE[F]{Plan: p, set: kernel.For[F](h.level), threads: h.threads, factors: kernel.MakeAligned[F](p.Size),
		starts: make([][]float64, len(p.Partitions)), ends: make([][]float64, len(p.Partitions))}
	m := &orderedMatrix{h.System, p.Ordering}
	load := func(b Block) block[F] {
		fillBlock(&t.set, t.factors[b.Offset:], b, m)
		return t.getBlock(b)
	}
	boosted = t.runTasks(len(p.Partitions), func(e *eliminator[F], i int) { e.factorize(load(p.Partitions[i])) })
	boosted += t.runTasks(len(p.Joints), func(e *eliminator[F], i int) {
		j := p.Joints[i]
		window, width := load(j.Window), int(j.B.N)
		e.factorize(window)
		load(j.B)
		load(j.C)
		v, w := load(j.V), load(j.W)
		e.solveSpike(t.getBlock(p.Partitions[j.Before]).tail(width), v)
		e.solveSpike(window.tail(width), w)
		e.factorizeReducedSystem(t.getBlock(j.R), w, v)
		t.ends[j.Before], t.starts[j.Before+1] = make([]float64, width), make([]float64, width)
	})
	return t.apply, boosted
}

// combineRows returns a linear combination of the rows of x from firstRow on. The result is valid until the next
// call.
func (e *eliminator[F]) combineRows(coefficients []F, x block[F], firstRow int) []F {
	width := intmath.RoundUp(x.n, e.Lanes)
	if len(e.rows) < width {
		e.rows, e.cols = kernel.MakeAligned[F](width), nil
	}
	if len(coefficients) == 0 {
		clear(e.rows[:width])
	} else {
		e.Multiply(e.rows, 0, coefficients, 0, 1, x.a[firstRow*x.step:], x.step, 1, len(coefficients), width, false, kernel.Address(e.rows), 0, 0)
	}
	return e.rows[:x.n]
}

// solveSpike replaces the dense x by b⁻¹x.
func (e *eliminator[F]) solveSpike(b, x block[F]) {
	for i := 1; i < b.n; i++ {
		first := max(i-b.k, 0)
		addMultiple(x.a[i*x.step:][:x.n], 1, e.combineRows(b.a[i*b.step+first:i*b.step+i], x, first))
	}
	for i := b.n - 1; i >= 0; i-- {
		row, unknowns := b.a[i*b.step+i:i*b.step+min(i+b.k+1, b.n)], x.a[i*x.step:]
		for c, v := range e.combineRows(row[1:], x, i+1) {
			unknowns[c] = (unknowns[c] - v) * row[0]
		}
	}
}

// factorizeReducedSystem factorizes I − WV into r. w is stored in reverse order.
func (e *eliminator[F]) factorizeReducedSystem(r, w, v block[F]) {
	coefficients := make([]F, r.n)
	for i := range r.n {
		copy(coefficients, w.a[(r.n-1-i)*w.step:])
		slices.Reverse(coefficients)
		addMultiple(r.a[i*r.step:][:r.n], -1, e.combineRows(coefficients, v, 0))
		r.a[i*r.step+i]++
	}
	e.factorize(r)
}

// subtractProduct subtracts b·x from y, for a dense b that may be stored in reverse order.
func (t *truncatedSPIKE[F]) subtractProduct(y []float64, b block[F], x []float64, isReversed bool) {
	if isReversed {
		slices.Reverse(x)
		slices.Reverse(y)
		defer slices.Reverse(x)
		defer slices.Reverse(y)
	}
	for i := range y {
		y[i] -= t.set.WideDot(b.a[i*b.step:][:b.n], x)
	}
}

// apply solves the partitions, then the reduced systems for the unknowns at the joints, and then for the
// corrections that those cause, up to DecayLength rows into each partition.
func (t *truncatedSPIKE[F]) apply(w, x []float64) {
	t.runTasks(len(t.Partitions), func(_ *eliminator[F], i int) {
		b := t.Partitions[i]
		t.gather(w[b.Row:][:b.N], int(b.Row), x)
		t.getBlock(b).solve(&t.set, w[b.Row:][:b.N])
	})
	if len(t.Joints) == 0 {
		return
	}
	t.runTasks(len(t.Joints), func(_ *eliminator[F], i int) {
		j := &t.Joints[i]
		both := slices.Clone(w[j.B.Row:][:2*j.B.N])
		upper, lower := both[:j.B.N], both[j.B.N:]
		t.subtractProduct(lower, t.getBlock(j.W), upper, true)
		t.getBlock(j.R).solve(&t.set, lower)
		t.subtractProduct(upper, t.getBlock(j.V), lower, false)
		end, start := t.ends[j.Before], t.starts[j.Before+1]
		clear(end)
		clear(start)
		t.subtractProduct(end, t.getBlock(j.B), lower, false)
		t.subtractProduct(start, t.getBlock(j.C), upper, true)
	})
	t.runTasks(len(t.Partitions), func(e *eliminator[F], i int) {
		b, unknowns := t.getBlock(t.Partitions[i]), w[t.Partitions[i].Row:]
		if start, end := t.starts[i], t.ends[i]; b.n > 2*t.DecayLength {
			e.addCorrection(unknowns, b.head(t.DecayLength), start, nil)
			e.addCorrection(unknowns[b.n-t.DecayLength:], b.tail(t.DecayLength), nil, end)
		} else {
			e.addCorrection(unknowns, b, start, end)
		}
	})
}

// addCorrection adds to w the solution for a right-hand side that consists of start, then zeros, then end.
func (e *eliminator[F]) addCorrection(w []float64, b block[F], start, end []float64) {
	if start == nil && end == nil {
		return
	}
	e.correction = append(e.correction[:0], make([]float64, b.n)...)
	copy(e.correction, start)
	copy(e.correction[b.n-len(end):], end)
	b.solve(e.Set, e.correction)
	addMultiple(w[:b.n], 1, e.correction)
}
