package cpu

import (
	"sync"

	"betanmf/internal/backend"
	"betanmf/internal/intmath"
	"betanmf/internal/kernel"
	"betanmf/matrix"
)

// At a low rank, a half-step spends most of its time copying tiles of X and storing S. So an engine packs the
// tiles of a small X once for all of its runs, and at β = 1 and 2, S stays in registers.

// maxFastPathRank is the highest rank with fast paths, and maxPackedBytes is the largest X with packed tiles.
const maxFastPathRank, maxPackedBytes = 16, 4 << 20

// fastPaths are those that a run takes.
type fastPaths[T matrix.Float] struct {
	packed     *packedTiles[T] // or nil
	fusions    kernel.Fusions[T]
	fusesTiles bool
}

// packedTiles has the tiles of each side's half-step, in the order of U's panels and then of V's.
type packedTiles[T matrix.Float] struct {
	x    [2][]T // scaled and weighted, with 0 where it is missing
	mask [2][]T // the weights, with 0 where X is missing; nil if there are neither
}

// tileStore holds the *packedTiles of an engine, which the first run that can use them creates.
type tileStore struct {
	once  sync.Once
	tiles any
}

// withFastPaths enables the fast paths that apply. If store is nil, there are no packed tiles.
func (r *run[T]) withFastPaths(store *tileStore) *run[T] {
	if r.fusions = kernel.FusionsFor[T](r.level); r.k > maxFastPathRank {
		r.fusions = kernel.Fusions[T]{Quotient: r.fusions.Quotient}
	}
	r.fusesTiles = r.fusions.Divide != nil && (r.beta == 1 || r.beta == 2) && !r.isLinear()
	small := store != nil && r.w.rows*r.h.rows*kernel.SizeOf[T]() <= maxPackedBytes && r.k <= maxFastPathRank && r.bandRows == 0 && r.gram.rows == nil
	if !small || r.problem.Masked() && !r.fusesTiles {
		return r
	}
	// The tiles must not depend on which run packs them, so no subnormal is read as zero.
	store.once.Do(func() { kernel.Flushed(false, func() { store.tiles = r.workers[0].makeTiles() }) })
	r.packed, r.lateScale = store.tiles.(*packedTiles[T]), 1
	return r
}

func (w *worker[T]) makeTiles() *packedTiles[T] {
	t := new(packedTiles[T])
	for side, u := range w.slots[backend.Current] {
		v := w.slots[backend.Current][backend.Side(side).Other()]
		t.x[side] = kernel.MakeAligned[T](intmath.RoundUp(u.rows, w.kernels.Lanes)*v.rows + kernel.FusedRows*w.panelRows)
		if w.problem.Masked() {
			t.mask[side] = kernel.MakeAligned[T](len(t.x[side]))
		}
		for i := range u.panelCount() {
			for j := range v.panelCount() {
				offset, depth, width := w.locatePackedTile(u, i, v, j)
				w.loadTile(w.p, &w.scaledX, u.isW, i, j, width, prefetchHint{address: kernel.Address(w.p)})
				if w.problem.Masked() {
					w.applyTileWeights(u.isW, i, j, depth, width)
					copy(t.mask[side][offset:], w.mask[:depth*width])
				}
				copy(t.x[side][offset:], w.p[:depth*width])
			}
		}
	}
	return t
}

// applyTileWeights sets w.mask for the tile of X in w.p, and multiplies that by it.
func (w *worker[T]) applyTileWeights(ofW bool, i, j, depth, width int) {
	p := w.p[:intmath.RoundUp(depth*width, w.panelRows)]
	if w.problem.Weights != nil {
		w.loadTile(w.mask, &w.weights, ofW, i, j, width, prefetchHint{address: kernel.Address(w.mask)})
	}
	w.maskMissing(p)
	w.kernels.ApplyWeights(p, w.mask)
}

// locatePackedTile returns where the tile of panel i of u and panel j of v is, and its shape.
func (r *run[T]) locatePackedTile(u *factor[T], i int, v *factor[T], j int) (offset, depth, width int) {
	width = intmath.RoundUp(u.height(i), r.kernels.Lanes)
	return (i*v.rows + j*width) * r.panelRows, v.height(j), width
}

// getPackedTile returns a tile of X, copied if the half-step overwrites it, and the hint for the next.
func (w *worker[T]) getPackedTile(u *factor[T], i int, v *factor[T], j int) ([]T, prefetchHint) {
	offset, depth, width := w.locatePackedTile(u, i, v, j)
	x := w.packed.x[u.getSide()][offset:][:depth*width]
	if w.isLinear() {
		return x, getNextTileHint(x, width)
	}
	copy(w.p, x)
	return w.p, getNextTileHint(x, width)
}

// getNextTileHint returns the hint for the packed tile after this one.
func getNextTileHint[T matrix.Float](tile []T, width int) prefetchHint {
	return prefetchHint{kernel.Address(tile) + uintptr(len(tile)*kernel.SizeOf[T]()), width * kernel.SizeOf[T](), width * kernel.SizeOf[T]()}
}

// addFusedTile is addTile with no S in memory. With the weights M, at β = 1 it sums
// M∘X/S and M, and at β = 2, M∘X and M∘S.
func (w *worker[T]) addFusedTile(sums []T, u *factor[T], i int, v *factor[T], j int, add bool, next prefetchHint) {
	offset, depth, width := w.locatePackedTile(u, i, v, j)
	x, mask, prefetch := w.p, w.mask, 0
	if w.packed != nil {
		if x, prefetch = w.packed.x[u.getSide()][offset:], depth*width*kernel.SizeOf[T](); mask != nil {
			mask = w.packed.mask[u.getSide()][offset:]
		}
	} else if w.loadTile(x, &w.x, u.isW, i, j, width, next); mask != nil {
		w.applyTileWeights(u.isW, i, j, depth, width)
	}
	floor, limit := T(w.rule.ModelFloor), T(w.rule.TermCap)
	p, q := w.p, mask
	if w.beta == 1 {
		w.fusions.Divide(p, x, u.panel(i), v.panel(j), w.k, depth, width, prefetch, floor, limit)
	} else {
		p, q = x, w.q
		w.fusions.Multiply(q, mask, u.panel(i), v.panel(j), w.k, depth, width, prefetch, floor, limit)
	}
	w.multiply(sums, w.panelRows, v.panel(j), w.panelRows, 1, p, width, w.k, depth, width, add)
	if q != nil {
		w.multiply(sums[w.k*w.panelRows:], w.panelRows, v.panel(j), w.panelRows, 1, q, width, w.k, depth, width, add)
	}
}
