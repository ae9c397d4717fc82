package cpu

import (
	"runtime/debug"

	"betanmf/internal/backend"
	"betanmf/internal/intmath"
	"betanmf/internal/kernel"
	"betanmf/matrix"
	"betanmf/sell"
)

// A sparse half-step has three stages. It copies the factors to row-major order, since a stored entry needs one
// whole row of each. It traverses the chunks of X for the sums of the stored entries, also row-major. Then it
// converts those to panels, adds the terms of the implicit value, and updates each panel as a dense run does.

// sparseEngine is an engine that holds X, scaled, with the rows of each side.
type sparseEngine struct {
	denseEngine
	implicitValue backend.ImplicitValue
	sides         [2]sellMatrix
	stored        int  // entries
	isFullyStored bool // every entry is stored
	hasStoredNaN  bool // a stored entry may be NaN
}

// sellMatrix is a sell.Matrix of either precision.
type sellMatrix struct {
	*sell.Layout
	indices []int32
	f32     []float32
	f64     []float64
}

// minConsumedBytes is the size of X above which freeing it early is worth the time.
const minConsumedBytes = 64 << 20

func newSparseEngine(h denseEngine, implicitValue backend.ImplicitValue) (_ *sparseEngine, err error) {
	x := h.problem.X.(*matrix.Sparse)
	m, n := x.Dims()
	s := &sparseEngine{denseEngine: h, implicitValue: implicitValue, stored: x.Stored(), isFullyStored: x.Stored() == m*n, hasStoredNaN: h.problem.Missing}
	if x.HasImplicitMissing() {
		s.hasStoredNaN = x.Summarize(h.problem.Threads).NaNs.Count > m*n-x.Stored()
	}
	if h.problem.Precision == matrix.F64 {
		s.sides, err = convertToSELL[float64](h.problem)
	} else {
		s.sides, err = convertToSELL[float32](h.problem)
	}
	// The dense part of a run sees the implicit value alone.
	s.problem.Missing = s.implicitValue == backend.ImplicitMissing
	return s, err
}

// convertToSELL converts X for both sides. If X may be consumed, it frees X and transposes the first side instead.
func convertToSELL[T matrix.Float](p backend.Problem) (sides [2]sellMatrix, err error) {
	x, options := p.X.(*matrix.Sparse), sell.Options{C: kernel.Group, Threads: p.Threads}
	first, second := backend.W, backend.H
	if x.ByColumn() {
		x, first, second = x.TransposeInPlace(), second, first
	}
	var b *sell.Matrix[T]
	a, err := sell.Scaled[T](x, p.Scale, options)
	if err != nil {
		return sides, err
	}
	if p.Consume && x.Bytes() >= minConsumedBytes {
		x.Clear()
		p.X.(*matrix.Sparse).Clear()
		debug.FreeOSMemory()
		b, err = a.Transpose(options)
	} else {
		b, err = sell.Scaled[T](x.TransposeInPlace(), p.Scale, options)
	}
	if err == nil {
		sides[first], sides[second] = newSELLMatrix(a), newSELLMatrix(b)
	}
	return sides, err
}

func newSELLMatrix[T matrix.Float](a *sell.Matrix[T]) sellMatrix {
	s := sellMatrix{Layout: a.Layout, indices: a.Indices}
	s.f32, _ = any(a.Values).([]float32)
	s.f64, _ = any(a.Values).([]float64)
	return s
}

func (s *sparseEngine) NewRun(k int, rule backend.Rule) (backend.Run, error) {
	if s.problem.Precision == matrix.F64 {
		return newSparseRun[float64](s, k, rule).toEngineRun()
	}
	return newSparseRun[float32](s, k, rule).toEngineRun()
}

func (s *sparseEngine) estimateSeconds(k int, beta float64) float64 {
	m, n := s.problem.Dims()
	return estimateSparseCoreSeconds(s.level, m, n, s.stored, k, beta, s.implicitValue, s.problem.Precision)
}

func (s *sparseEngine) MaxConcurrentRuns(k int, rule backend.Rule) int {
	return countConcurrentRuns(s.problem.Threads, s.estimateSeconds(k, rule.Beta))
}

func (s *sparseEngine) Partition(runCount int) backend.Engine {
	shared := *s
	shared.denseEngine = s.denseEngine.Partition(runCount).(denseEngine)
	return &shared
}

// sparseRun is a backend.Run on a sparse X in precision T. The dense run within it has an X of zeros.
type sparseRun[T matrix.Float] struct {
	*run[T]
	x          *sparseEngine
	width      int // k, padded to whole vectors
	chunkSteps int // of a chunk that are taken at a time

	// These are row-major and count their rows from 1, as X's indices do. Each is made on first use.
	byRows   [2][]T // the factors, by side
	num, den []T    // a row for each of the layout's targets; den only if something is missing

	sparseWorkers []*sparseWorker[T]  // one for each thread of the pool
	squares       gram[T]             // for a loss at β = 2
	float64Run    *sparseRun[float64] // for a loss that cancels; made on first use
}

// batchBytes of V's rows stay in the first-level cache between two uses.
const batchBytes = 16 << 10

func newSparseRun[T matrix.Float](x *sparseEngine, k int, rule backend.Rule) *sparseRun[T] {
	r := &sparseRun[T]{run: newFactors[T](x.denseEngine, k, rule), x: x}
	r.width = intmath.RoundUp(k, r.kernels.Lanes)
	r.chunkSteps = min(intmath.RoundUp(batchBytes/(kernel.Group*r.width*kernel.SizeOf[T]())+1, 8), 64)
	r.scaledX.load = func(dst []T, width, _, _, rows, _ int, _ prefetchHint) { clear(dst[:rows*width]) }
	r.prepareGram(&r.squares, true)
	r.seconds = x.estimateSeconds(k, rule.Beta)
	r.startWorkers(planTasks(intmath.CeilDiv(r.w.rows+r.h.rows, kernel.Group), r.seconds), rule.Beta >= 0.5)
	for _, w := range r.workers {
		r.sparseWorkers = append(r.sparseWorkers, newSparseWorker(r, w))
	}
	return r
}

func (r *sparseRun[T]) toEngineRun() (backend.Run, error) { return wrapWithSmoothing(r, r.run) }

func (r *sparseRun[T]) Close() {
	if r.run.Close(); r.float64Run != nil {
		r.float64Run.Close()
	}
}

// Factors frees the scratch space when it reads a saved slot, since that is the last request of a fit and the peak
// of its memory.
func (r *sparseRun[T]) Factors(from backend.Slot) (backend.Factors, error) {
	if from != backend.Current {
		r.byRows, r.num, r.den = [2][]T{}, nil, nil
	}
	return r.run.Factors(from)
}

func (r *sparseRun[T]) Iterate(steps backend.Steps) error {
	r.rule.Compose(r, r.rule.HalfSteps(r.k, steps))
	return nil
}

func (r *sparseRun[T]) Update(step backend.HalfStep) {
	u := r.getFactor(backend.Current, step.Side)
	r.eachPanel(u, func(w *sparseWorker[T], p int, num []T) {
		if panel := u.panel(p); r.rule.Method == backend.HALS {
			w.sweepHALS(panel, u.height(p), num)
		} else {
			w.updateMultiplicatively(panel, u.height(p), num, w.getSparseDenominators(u, p))
		}
	})
}

func (r *sparseRun[T]) eachSums(u *factor[T], use usePanel[T]) {
	r.eachPanel(u, func(w *sparseWorker[T], p int, num []T) { use(w.worker, p, num, w.getSparseDenominators(u, p)) })
}

func (r *sparseRun[T]) Sums(side backend.Side) (nums, dens []float64, _ error) {
	return r.computeSums(r.eachSums, side)
}

// eachPanel takes the sums of the stored entries, and calls use with the numerators
// of each panel of u.
func (r *sparseRun[T]) eachPanel(u *factor[T], use func(w *sparseWorker[T], p int, num []T)) {
	side := u.getSide()
	x := &r.x.sides[side]
	r.allocateSums()
	if r.copyByRows(side.Other()); !r.isPlainProduct() {
		r.copyByRows(side)
	}
	tasks := r.countTasks(x)
	r.pool.run(tasks, func(thread, task int) {
		for chunk, end := x.Span(task, tasks); chunk < end; chunk++ {
			r.sparseWorkers[thread].addChunk(side, chunk)
		}
	})
	r.joinPieces(x)

	depth := 32 + r.k*max(1, r.step.Sweeps)
	if r.needsDenseDenominators() {
		depth += 2 * r.k * r.getFactor(backend.Current, side.Other()).rows
	}
	r.eachSpan(u, depth, func(thread, first, end int) {
		w := r.sparseWorkers[thread]
		for p := first; p < end; p++ {
			use(w, p, w.toPanel(w.numPanel, r.num, p))
		}
	})
}

// isPlainProduct reports whether the stored entries give X·V and nothing else.
func (r *sparseRun[T]) isPlainProduct() bool {
	return r.beta == 2 && r.x.implicitValue == backend.ImplicitZeros
}

// needsDenseDenominators reports whether the denominators need S at every entry.
func (r *sparseRun[T]) needsDenseDenominators() bool {
	return !r.hasGram() && r.x.implicitValue != backend.ImplicitMissing
}

func (r *sparseRun[T]) allocateSums() {
	w, h := r.x.sides[backend.W], r.x.sides[backend.H]
	size := (1 + max(w.Rows+w.Pieces, h.Rows+h.Pieces) + r.panelRows) * r.width
	if len(r.num) >= size {
		return
	}
	if r.num = kernel.MakeAligned[T](size); r.x.implicitValue != backend.ImplicitZeros {
		r.den = kernel.MakeAligned[T](size)
	}
}

// countTasks returns the number of tasks in a traversal of x.
func (r *sparseRun[T]) countTasks(x *sellMatrix) int {
	const maxTasks = 4096
	return int(min(1e-9*speeds[r.level].gather*float64(x.Work()*r.width)/(4*minTaskSeconds), maxTasks)) + 1
}

func (r *sparseRun[T]) copyByRows(side backend.Side) {
	f := r.getFactor(backend.Current, side)
	if size := (1 + f.panelCount()*r.panelRows) * r.width; len(r.byRows[side]) < size {
		r.byRows[side] = kernel.MakeAligned[T](size)
	}
	r.eachSpan(f, 32, func(thread, first, end int) {
		for p := first; p < end; p++ {
			from := f.panel(p)
			if r.width > r.k {
				copy(r.sparseWorkers[thread].padded, from)
				from = r.sparseWorkers[thread].padded
			}
			r.kernels.Transpose(r.byRows[side][(1+p*r.panelRows)*r.width:], r.width, from, r.panelRows, r.width, r.panelRows, kernel.Address(from))
		}
	})
}

// joinPieces gives each long row the sum of its pieces.
func (r *sparseRun[T]) joinPieces(x *sellMatrix) {
	if len(x.Long) == 0 {
		return
	}
	rows := planTasks(len(x.Long), 1e-9*speeds[r.level].gather*float64(4*x.Pieces*r.width))
	r.pool.run(rows.tasks, func(_, task int) {
		first, end := rows.getSpan(task)
		for _, row := range x.Long[first:end] {
			count, _, stride := x.Cut(int(row))
			for _, sums := range [][]T{r.num, r.den} {
				if sums != nil {
					r.kernels.AddRows(sums[int(1+row)*r.width:], sums[int(x.Targets[x.Slots[row]])*r.width:], stride*r.width, count, r.width)
				}
			}
		}
	})
}
