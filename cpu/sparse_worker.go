package cpu

import (
	"slices"

	"betanmf/internal/backend"
	"betanmf/internal/intmath"
	"betanmf/internal/kernel"
	"betanmf/matrix"
)

// sparseWorker is one thread's view of a sparse run, with its scratch space.
type sparseWorker[T matrix.Float] struct {
	*worker[T]
	sparse *sparseRun[T]

	// A batch of entries each:
	values, model, observed []T // X and then P; S and then Q; 0 where X is missing
	ones, zeros             []T

	chunkRows          []T // U's, for the kernel SDDMM
	numPanel, denPanel []T
	padded             []T // a panel of a factor, and zeros up to the run's width
}

func newSparseWorker[T matrix.Float](r *sparseRun[T], dense *worker[T]) *sparseWorker[T] {
	w := &sparseWorker[T]{worker: dense, sparse: r, chunkRows: kernel.MakeAligned[T](kernel.Group * r.width)}
	for _, batch := range []*[]T{&w.values, &w.model, &w.observed, &w.zeros} {
		*batch = kernel.MakeAligned[T](kernel.Group * r.chunkSteps)
	}
	for _, panel := range []*[]T{&w.numPanel, &w.denPanel, &w.padded, &w.rows} {
		*panel = kernel.MakeAligned[T](r.width * r.panelRows)
	}
	w.ones = slices.Repeat([]T{1}, len(w.values))
	return w
}

// addChunk sets the sums of a chunk's targets.
func (w *sparseWorker[T]) addChunk(side backend.Side, chunk int) {
	r, x := w.sparse, &w.sparse.x.sides[side]
	first, end := int(x.Starts[chunk]), int(x.Starts[chunk+1])
	targets := x.Targets[chunk*kernel.Group:][:kernel.Group]
	add := func(sums, terms []T, offset, steps int) {
		w.kernels.SpMM(sums, targets, r.byRows[side.Other()], r.width, x.indices[offset:], terms, kernel.Group, steps, offset > first)
	}
	for offset := first; offset < end; {
		steps := (end - offset) / kernel.Group
		if r.isPlainProduct() && r.width <= 4*w.kernels.Lanes {
			add(r.num, getValues[T](x)[offset:], offset, steps) // which reads each entry once
			return
		}
		if steps = min(steps, r.chunkSteps); r.isPlainProduct() {
			add(r.num, getValues[T](x)[offset:], offset, steps)
		} else {
			p, q := w.evaluateBatch(side, chunk, offset, steps)
			w.computeSparseTerms(p, q)
			if add(r.num, p, offset, steps); r.den != nil {
				add(r.den, q, offset, steps)
			}
		}
		offset += steps * kernel.Group
	}
	for _, sums := range [][]T{r.num, r.den} {
		for offset := 0; first == end && sums != nil && offset < len(targets); offset++ {
			clear(sums[int(targets[offset])*r.width:][:r.width])
		}
	}
}

// getValues returns those of x, or nil if their type is not T.
func getValues[T matrix.Float](x *sellMatrix) []T {
	if values, ok := any(&x.f32).(*[]T); ok {
		return *values
	}
	return *any(&x.f64).(*[]T)
}

// evaluateBatch returns X and S at a batch of a chunk's entries, padded with zeros.
func (w *sparseWorker[T]) evaluateBatch(side backend.Side, chunk, offset, steps int) (values, model []T) {
	r, x, count := w.sparse, &w.sparse.x.sides[side], steps*kernel.Group
	values, model = w.values[:intmath.RoundUp(count, w.panelRows)], w.model[:intmath.RoundUp(count, w.panelRows)]
	if local := getValues[T](x); local != nil {
		copy(values, local[offset:offset+count])
	} else {
		w.kernels.Load32(values, len(values), x.f32[offset:offset+count], count, 1, count, 1, kernel.Address(values))
	}
	w.kernels.SDDMM(model, r.byRows[side], x.Owners[chunk*kernel.Group:], r.byRows[side.Other()], r.width, x.indices[offset:], steps, w.chunkRows)
	clear(values[count:])
	clear(model[count:])
	return values, model
}

// computeSparseTerms turns X into P, and S into the terms of den: Q where X is observed or, if X has implicit
// zeros, where it is missing.
func (w *sparseWorker[T]) computeSparseTerms(p, q []T) {
	x, observed := w.sparse.x, w.observed[:len(p)]
	if x.hasStoredNaN {
		copy(observed, w.ones)
		w.kernels.MaskMissing(p, observed)
	}
	if w.terms(p, q); w.beta == 1 && x.implicitValue != backend.ImplicitZeros {
		copy(q, w.ones)
	}
	if x.implicitValue == backend.ImplicitZerosWithNaNs {
		w.kernels.Scale(observed, -1)
		w.kernels.Add(observed, w.ones)
	}
	if x.hasStoredNaN {
		w.kernels.ApplyWeights(q, observed)
	}
}

// toPanel returns the rows of panel p, of sums that are row-major, as a panel.
func (w *sparseWorker[T]) toPanel(panel, sums []T, p int) []T {
	width := w.sparse.width
	from := sums[(1+p*w.panelRows)*width:]
	w.kernels.Transpose(panel, w.panelRows, from, width, w.panelRows, width, kernel.Address(from))
	return panel[:w.k*w.panelRows]
}

// getSparseDenominators returns those of panel p of u.
func (w *sparseWorker[T]) getSparseDenominators(u *factor[T], p int) []T {
	r, den := w.sparse, w.sums[:w.k*w.panelRows]
	switch {
	case r.x.implicitValue == backend.ImplicitMissing:
		return w.toPanel(w.denPanel, r.den, p)
	case w.hasGram():
		w.computeGramDenominators(den, u.panel(p))
	default:
		w.sumDenominatorsInTiles(den, u, p)
	}
	if r.x.implicitValue == backend.ImplicitZerosWithNaNs {
		floor := T(backend.MinDenominatorFraction(w.problem.Precision))
		for offset, missingTerms := range w.toPanel(w.denPanel, r.den, p) {
			if remainder := den[offset] - missingTerms; remainder > floor*den[offset] {
				den[offset] = remainder
			} else {
				den[offset] *= floor
			}
		}
	}
	return den
}

// sumDenominatorsInTiles sets den to Q·V over every entry, for panel i of u.
func (w *sparseWorker[T]) sumDenominatorsInTiles(den []T, u *factor[T], i int) {
	v, width := w.getFactor(backend.Current, u.getSide().Other()), intmath.RoundUp(u.height(i), w.kernels.Lanes)
	clear(w.p)
	for j := range v.panelCount() {
		depth := v.height(j)
		size := intmath.RoundUp(depth*width, w.panelRows)
		w.multiply(w.q, width, v.panel(j), 1, w.panelRows, u.panel(i), w.panelRows, depth, w.k, width, false)
		w.terms(w.p[:size], w.q[:size])
		w.multiply(den, w.panelRows, v.panel(j), w.panelRows, 1, w.q, width, w.k, depth, width, j > 0)
	}
}
