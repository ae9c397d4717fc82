package cpu

import (
	"gonum.org/v1/gonum/floats"

	"betanmf/internal/backend"
	"betanmf/internal/kernel"
	"betanmf/matrix"
)

// sumRounding is about the relative error of a loss's sums in float32.
const sumRounding = 1e-7

// Divergence is computed again in float64 if its parts cancel.
func (r *sparseRun[T]) Divergence(beta float64) (float64, error) {
	loss := r.computeLoss(beta)
	if r.problem.Precision == matrix.F64 || loss.IsAccurate(sumRounding) {
		return loss.Sum(), nil
	}
	if r.float64Run == nil {
		asFloat64 := *r.x
		asFloat64.problem.Precision = matrix.F64
		r.float64Run = newSparseRun[float64](&asFloat64, r.k, backend.NewRule(r.beta, matrix.F64))
	}
	for side, to := range r.float64Run.slots[backend.Current] {
		convertToFloat64(to, r.slots[backend.Current][side])
	}
	return r.float64Run.computeLoss(beta).Sum(), nil
}

func convertToFloat64[T matrix.Float](to *factor[float64], from *factor[T]) {
	for p := range to.panelCount() {
		row := p * to.panelRows
		narrow, asFloat64 := from.panel(row / from.panelRows)[row%from.panelRows:], to.panel(p)
		for c := range to.k {
			for i, v := range narrow[c*from.panelRows:][:to.panelRows] {
				asFloat64[c*to.panelRows+i] = float64(v)
			}
		}
	}
}

func (r *sparseRun[T]) computeLoss(beta float64) (loss backend.SparseLoss) {
	// The side with more rows has the smaller factor to gather from.
	side := backend.W
	if r.h.rows > r.w.rows {
		side = backend.H
	}
	x, divergence := &r.x.sides[side], r.kernels.Loss(beta)
	zeros := r.x.implicitValue != backend.ImplicitMissing && !r.x.isFullyStored
	r.copyByRows(backend.W)
	r.copyByRows(backend.H)
	parts := make([]backend.SparseLoss, r.countTasks(x))
	r.pool.run(len(parts), func(thread, task int) {
		w := r.sparseWorkers[thread]
		var part backend.SparseLoss
		for chunk, end := x.Span(task, len(parts)); chunk < end; chunk++ {
			for offset, end := int(x.Starts[chunk]), int(x.Starts[chunk+1]); offset < end; offset += len(w.values) {
				values, model := w.evaluateBatch(side, chunk, offset, min((end-offset)/kernel.Group, r.chunkSteps))
				switch {
				case !zeros:
				case beta == 1:
					part.ZerosAtStored += w.kernels.Dot(model, w.ones)
				case beta == 2:
					part.ZerosAtStored += w.kernels.Dot(model, model) / 2
				default:
					part.ZerosAtStored += divergence(w.zeros[:len(model)], model, nil)
				}
				if r.x.hasStoredNaN {
					w.kernels.MaskMissing(values, model)
				}
				part.Stored += divergence(values, model, nil)
			}
		}
		parts[task] = part
	})
	for _, part := range parts {
		loss.Stored, loss.ZerosAtStored = loss.Stored+max(part.Stored, 0), loss.ZerosAtStored+part.ZerosAtStored
	}
	if zeros {
		loss.ZerosEverywhere = r.computeLossOfZeros(beta)
	}
	return loss
}

// computeLossOfZeros returns the divergence from an X of zeros.
func (r *sparseRun[T]) computeLossOfZeros(beta float64) (sum float64) {
	switch g := &r.squares; beta {
	case 1:
		norms, _ := r.Norms() // which cannot fail here
		return floats.Dot(norms[backend.W].Sums, norms[backend.H].Sums)
	case 2:
		r.computeGram(g, r.w)
		ofW := append([]T(nil), g.matrix...)
		r.computeGram(g, r.h)
		for c := range r.k {
			for offset := c * g.width; offset < c*g.width+r.k; offset++ {
				sum += float64(ofW[offset]) * float64(g.matrix[offset]) / 2
			}
		}
		return sum
	}
	sum, _ = r.run.Divergence(beta) // which cannot fail either
	return sum
}
