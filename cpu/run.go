package cpu

import (
	"betanmf/internal/backend"
	"betanmf/internal/kernel"
	"betanmf/matrix"
)

// run is a backend.Run on a dense X in precision T.
type run[T matrix.Float] struct {
	denseEngine
	kernels      kernel.Set[T]
	rule         backend.Rule
	slots        [backend.Slots][2]*factor[T] // by side; made on first use
	w, h         *factor[T]                   // the current ones
	rows         [2]int                       // of each factor
	k, panelRows int
	beta         float64
	terms        func(p, q []T)
	extrapolate  func(u, previous []T, momentum T)
	sideSteps    [2][2]step[T] // by side, and by Steps.Monotone
	step         step[T]       // of the half-step in progress
	weights      source[T]
	// measureNorms is the Norms of the outermost run that wraps this one.
	measureNorms func() ([2]backend.Norms, error)

	// The losses read scaledX. The iterations read x, and multiply their numerators by lateScale.
	scaledX, x      source[T]
	lateScale       T
	multiplyInPlace bool // H's half-step need not copy a tile that x has in place

	// A pass iterates over the panels of outer, and combines each with every panel of inner.
	outer, inner  *factor[T]
	bandRows      int      // see rank_one.go
	seconds       float64  // of an iteration on one core, by the model
	blocks, bands taskPlan // of a pass
	innerSums     reductionTree[T]
	gram          gram[T]
	fastPaths[T]

	pool    *workerPool
	workers []*worker[T] // one for each thread of the pool
}

func newRun[T matrix.Float](h denseEngine, k int, rule backend.Rule) *run[T] {
	m, n := h.problem.Dims()
	equivalentBeta := rule.Beta // a β with the same cost
	if h.problem.Masked() && (equivalentBeta == 1 || equivalentBeta == 2) {
		equivalentBeta = 0
	}
	r := newFactors[T](h, k, rule)
	r.seconds = estimateCoreSeconds(h.level, m, n, k, equivalentBeta, h.problem.Precision)
	r.outer, r.inner = r.w, r.h
	if x, isDense := h.problem.X.(*matrix.Dense); isDense {
		if r.bandRows = r.chooseBandRows(); isColumnBlocked(m, n) && r.bandRows == 0 {
			r.outer, r.inner = r.h, r.w
		}
		r.prepareSources(x)
	}
	r.innerSums.size, r.innerSums.add = r.inner.panelCount()*r.getSumsSize(), r.kernels.Add
	r.prepareRowMajorProduct()
	r.blocks = planTasks(r.outer.panelCount(), r.seconds)
	shared := r.blocks
	if r.bandRows > 0 {
		r.bands = r.planBands()
		shared = r.bands
	}
	r.startWorkers(shared, r.canFlushDenormalInputs())
	return r
}

// newFactors returns the part of a run that does not depend on how X is stored.
func newFactors[T matrix.Float](h denseEngine, k int, rule backend.Rule) *run[T] {
	kernels := kernel.For[T](h.level)
	r := &run[T]{denseEngine: h, kernels: kernels, rule: rule, k: k, beta: rule.Beta, terms: kernels.Terms(rule), extrapolate: kernels.Extrapolate(rule), lateScale: 1}
	r.rows[backend.W], r.rows[backend.H] = h.problem.Dims()
	r.w, r.h = r.getFactor(backend.Current, backend.W), r.getFactor(backend.Current, backend.H)
	r.panelRows = r.w.panelRows
	for side := range r.sideSteps {
		for i, monotone := range []bool{false, true} {
			r.sideSteps[side][i] = r.newStep(backend.Side(side), monotone)
		}
	}
	r.prepareGram(&r.gram, r.beta != 1)
	return r
}

// startWorkers starts as many threads as the shared work can use.
func (r *run[T]) startWorkers(shared taskPlan, flushOperands bool) {
	// More threads than cores would only wait for each other.
	r.pool = newWorkerPool(choosePoolSize(countCores(r.problem.Threads), shared, r.seconds), flushOperands)
	for range r.pool.size {
		r.workers = append(r.workers, newWorker(r))
	}
}

// isLinear reports whether P is X itself, so that a half-step needs no S.
func (r *run[T]) isLinear() bool { return r.beta == 2 && !r.problem.Masked() }

// prepareSources lets the iterations at β = 2 read X unscaled, and therefore in place. Their numerators are linear
// in X, and a moderate power of two changes no digit of a sum, so the scale can be applied last.
func (r *run[T]) prepareSources(x *matrix.Dense) {
	const nearOne = 0x1p30
	scale := r.problem.Scale
	r.scaledX = newSource(x, scale, r.kernels)
	r.x = r.scaledX
	if weights := r.problem.Weights; weights != nil {
		r.weights = newSource(weights, r.problem.WeightScale, r.kernels)
	}
	if r.isLinear() && max(scale, 1/scale) <= nearOne {
		r.x, r.lateScale = newSource(x, 1, r.kernels), T(scale)
		r.multiplyInPlace = r.k <= kernel.TileRows || !r.x.hasCacheSetConflicts(r.panelRows)
	}
}

// canFlushDenormalInputs reports whether a subnormal entry of X may be read as zero. It may not if the scale or a
// wider type makes it a normal number, or if the loss takes a low power of it.
func (r *run[T]) canFlushDenormalInputs() bool {
	p := r.problem
	return p.Scale <= 0x1p40 && p.X.Precision().Bytes() >= p.Precision.Bytes() && r.beta >= 0.5
}

// toEngineRun returns the run for the solver.
func (r *run[T]) toEngineRun() (backend.Run, error) { return wrapWithSmoothing(r, r) }

func (r *run[T]) Close() { r.pool.stop() }
