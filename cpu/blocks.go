package cpu

import (
	"slices"

	"betanmf/cluster"
	"betanmf/internal/backend"
	"betanmf/internal/intmath"
	"betanmf/internal/kernel"
	"betanmf/matrix"
)

// An X in blocks is fitted by an ordinary run that selects one block after another. The selected block is then its
// X, and the corresponding panels of W are its W.

// blockEngine is an engine whose X is a *matrix.Blocks. Its runs are backend.BlockRuns.
type blockEngine struct {
	denseEngine
	prefetcher *backend.BlockPrefetcher[block]
}

// block is a dense one, or else a sparse one in both of its layouts.
type block struct {
	dense  *matrix.Dense
	sparse *sparseEngine
}

func newBlockEngine(h denseEngine, x *matrix.Blocks) backend.Engine {
	growth, prepare := 1, func(b matrix.Matrix) (block, error) { return block{dense: b.(*matrix.Dense)}, nil }
	if x.IsSparse() {
		implicitValue := h.problem.ImplicitValue()
		growth, prepare = 3, func(b matrix.Matrix) (block, error) {
			local := h
			local.problem.X, local.problem.Consume = b, h.problem.Consume && x.Loaded() != nil
			s, err := newSparseEngine(local, implicitValue)
			if x.Loaded() == nil {
				b.(*matrix.Sparse).Clear()
			}
			return block{sparse: s}, err
		}
	}
	prefetcher := backend.NewBlockPrefetcher(h.problem, h.problem.BlockBytes, growth, prepare)
	return backend.ShareReads(backend.NewPassEngine(blockEngine{h, prefetcher}, h.problem, x.ByColumn()), prefetcher)
}

func (h blockEngine) ResidentFraction() float64 { return h.prefetcher.CachedFraction() }

func (h blockEngine) Close() { h.prefetcher.Close() }

func (h blockEngine) NewRun(k int, rule backend.Rule) (backend.Run, error) {
	if h.problem.Precision == matrix.F64 {
		return newBlockRun[float64](h, k, rule)
	}
	return newBlockRun[float32](h, k, rule)
}

// blockStorage is the part of a run that depends on how a block is stored.
type blockStorage[T matrix.Float] interface {
	storageRun[T]
	// selectBlock makes a block the run's X, once its rows of W are the run's W.
	selectBlock(block)
	// accumulateBlock calls visit for the block's ranges, unless that is nil, and add with H's sums.
	accumulateBlock(visit func(backend.RowRange), add addSums[T])
	// denominatorsFromGram reports whether the denominators need nothing from X.
	denominatorsFromGram() bool
}

// addSums consumes the sums of panel p of H. den is nil if it comes from the Gram matrix.
type addSums[T matrix.Float] func(p int, num, den []T)

type blockRun[T matrix.Float] struct {
	blockStorage[T]
	base       *run[T]
	prefetcher *backend.BlockPrefetcher[block]
	group      cluster.Group
	// totals has H's numerators, and then its denominators or else W's Gram matrix.
	totals []T
}

func newBlockRun[T matrix.Float](h blockEngine, k int, rule backend.Rule) (backend.Run, error) {
	r := &blockRun[T]{prefetcher: h.prefetcher, group: h.problem.Group()}
	if h.problem.X.(*matrix.Blocks).IsSparse() {
		sparse := newSparseRun[T](describeSparseBlocks(h.denseEngine), k, rule)
		r.blockStorage, r.base = sparse, sparse.run
	} else {
		r.base = newRun[T](h.denseEngine, k, rule).withFastPaths(nil)
		r.blockStorage = r.base
	}
	size := len(r.base.h.data)
	if r.denominatorsFromGram() {
		r.totals = kernel.MakeAligned[T](size + k*r.base.gram.rank)
	} else {
		r.totals = kernel.MakeAligned[T](2 * size)
	}
	return wrapWithSmoothing(r, r.base)
}

// eachBlock selects each block and calls visit with the index of its first panel of W. It stops at a read error.
func (r *blockRun[T]) eachBlock(visit func(first int)) error {
	b := r.base
	if b.rule.Extrapolation != backend.NoExtrapolation {
		b.getFactor(backend.Previous, backend.W)
	}
	slots := b.slots
	defer func() {
		b.slots, b.w, b.outer = slots, slots[backend.Current][backend.W], slots[backend.Current][backend.W]
	}()
	for i, first := range r.prefetcher.Edges[:r.prefetcher.BlockCount()] {
		x, err := r.prefetcher.Get(i)
		if err != nil {
			return err
		}
		for slot, pair := range slots {
			b.slots[slot][backend.W] = pair[backend.W].sliceRows(first, r.prefetcher.Edges[i+1])
		}
		b.w, b.outer = b.slots[backend.Current][backend.W], b.slots[backend.Current][backend.W]
		r.selectBlock(x)
		visit(first / b.panelRows)
	}
	return nil
}

// sliceRows returns the rows [first, end) of f, which may be nil. They begin a panel.
func (f *factor[T]) sliceRows(first, end int) *factor[T] {
	if f == nil {
		return nil
	}
	part := *f
	part.rows, part.data = end-first, f.data[first*f.k:intmath.RoundUp(end, f.panelRows)*f.k]
	return &part
}

// Pass records the error of a read or a reduction in X, as the operations do.
func (r *blockRun[T]) Pass(steps []backend.HalfStep) error {
	r.base.rule.ComposeOverlapped(r, backend.W, steps)
	return nil
}

func (r *blockRun[T]) recordError(err error) { r.base.problem.X.(*matrix.Blocks).Fail(err) }

// Prepare leaves W's Gram matrix to Accumulate, since that is part of the reduction.
func (r *blockRun[T]) Prepare(step backend.HalfStep) {
	if step.Side == backend.W {
		r.base.Prepare(step)
	} else {
		r.base.prepareUpdate(step)
	}
}

func (r *blockRun[T]) Accumulate(_ backend.HalfStep, visit func(backend.RowRange)) {
	r.recordError(r.accumulateSums(visit))
}

func (r *blockRun[T]) Update(step backend.HalfStep) {
	b := r.base
	if step.Side == backend.W {
		r.recordError(r.eachBlock(func(int) { r.blockStorage.Update(step) }))
		return
	}
	if !step.IsAccumulated {
		r.Accumulate(step, nil)
	}
	switch {
	case matrix.Err(b.problem.X) != nil: // the other processes may not reach another reduction
	case b.rule.Method == backend.HALS:
		r.recordError(r.sweepTotals())
	default:
		r.eachTotal(func(w *worker[T], p int, num, den []T) {
			w.updateMultiplicatively(b.h.panel(p), b.h.height(p), num, den)
		}, true)
	}
}

// minDistributedSweeps is the product of the rank and the sweep count above which the sweeps cost more than an
// all-reduce on one machine.
const minDistributedSweeps = 128

// sweepTotals is H's half-step under HALS. Processes on one machine take some of its panels each.
func (r *blockRun[T]) sweepTotals() error {
	b, offset := r.base, cluster.GetRankInfo(r.group)
	shared := offset.Size > 1 && offset.LocalSize == offset.Size && b.k*b.step.Sweeps >= minDistributedSweeps
	r.eachTotal(func(w *worker[T], p int, num, _ []T) {
		if shared && p%offset.Size != offset.Rank {
			clear(b.h.panel(p))
		} else {
			w.sweepHALS(b.h.panel(p), b.h.height(p), num)
		}
	}, false)
	if !shared {
		return nil
	}
	return cluster.Sum(r.group, b.h.data)
}

// accumulateSums makes a pass for H's sums, and reduces them over the processes. visit may be nil.
func (r *blockRun[T]) accumulateSums(visit func(backend.RowRange)) error {
	b, size := r.base, len(r.base.h.data)
	err := r.eachBlock(func(first int) {
		r.accumulateBlock(visit, func(p int, num, den []T) {
			for i, sums := range [][]T{num, den} {
				if offset := i*size + p*len(num); first == 0 {
					copy(r.totals[min(offset, len(r.totals)):], sums)
				} else if sums != nil {
					b.kernels.Add(r.totals[offset:][:len(sums)], sums)
				}
			}
		})
	})
	if err != nil || !r.denominatorsFromGram() {
		if err == nil {
			err = cluster.Sum(r.group, r.totals)
		}
		return err
	}
	// The Gram matrix is reduced without its padding, which depends on the processor.
	g := &b.gram
	b.updateGram(b.w)
	for c := range b.k {
		copy(r.totals[size+c*g.rank:][:g.rank], g.matrix[c*g.width:])
	}
	err = cluster.Sum(r.group, r.totals)
	for c := range b.k {
		copy(g.matrix[c*g.width:][:g.rank], r.totals[size+c*g.rank:])
	}
	return err
}

// eachTotal calls use with the results of accumulateSums. It computes denominators from the Gram matrix only on
// request.
func (r *blockRun[T]) eachTotal(use usePanel[T], denominators bool) {
	b := r.base
	size := b.k * b.panelRows
	b.eachSpan(b.h, 32+b.k*max(1, b.step.Sweeps), func(thread, first, end int) {
		w := b.workers[thread]
		for p := first; p < end; p++ {
			den := w.sums[:size]
			if !r.denominatorsFromGram() {
				den = r.totals[len(b.h.data)+p*size:][:size]
			} else if denominators {
				w.computeGramDenominators(den, b.h.panel(p))
			}
			use(w, p, r.totals[p*size:][:size], den)
		}
	})
}

// eachSums records any error in X.
func (r *blockRun[T]) eachSums(u *factor[T], use usePanel[T]) {
	if !u.isW {
		r.recordError(r.accumulateSums(nil))
		r.eachTotal(use, true)
		return
	}
	_ = r.eachBlock(func(first int) {
		r.blockStorage.eachSums(r.base.w, func(w *worker[T], p int, num, den []T) { use(w, first+p, num, den) })
	})
}

func (r *blockRun[T]) Sums(side backend.Side) (nums, dens []float64, _ error) {
	return r.base.computeSums(r.eachSums, side)
}

func (r *blockRun[T]) Divergence(beta float64) (sum float64, err error) {
	err = r.eachBlock(func(int) {
		local, _ := r.blockStorage.Divergence(beta) // which cannot fail
		sum += local
	})
	return sum, err
}

func (r *blockRun[T]) Norms() ([2]backend.Norms, error) {
	norms, _ := r.base.Norms() // which cannot fail
	w := &norms[backend.W]
	both := slices.Concat(w.Sums, w.Squares)
	err := cluster.Sum(r.group, both)
	w.Sums, w.Squares = both[:r.base.k], both[r.base.k:]
	return norms, err
}
