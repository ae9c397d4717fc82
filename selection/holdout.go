package selection

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"betanmf/internal/backend"
	"betanmf/matrix"
	"betanmf/nmf"
)

// Limits on the number of held-out entries.
const (
	maxFoldFraction = 0.1 // the maximum fraction of the nonzeros in a fold
	// If zeros are held out at a lower rate than nonzeros, the fit is biased low by up to the held-out fraction, so that is smaller.
	sparseFoldFraction = 0.05
	maxFolds           = 10
	targetEntries      = 10_000  // nonzeros, over all the folds
	maxEntries         = 100_000 // nonzeros
	maxZerosPerNonzero = 2       // the maximum number of held-out zeros for each nonzero
)

// splitStream is a random-number stream that no initialization uses.
const splitStream = 7

// heldOutEntry is an entry of X that one fold treats as missing.
type heldOutEntry struct {
	row, col, fold int
	value          float64
	// baseline is row mean × column mean / matrix mean, computed without the entry's fold.
	baseline float64
	// ceiling is the maximum of the entry's row and column. Predictions are clamped to it, because a fit is unconstrained at a missing
	// entry.
	ceiling float64
	// count is the inverse of the entry's sampling probability, and weight is its nmf.Options.Weights entry.
	count, weight float64
}

// holdout is a set of disjoint folds of held-out entries.
type holdout struct {
	entries []heldOutEntry // by fold, row and column
	starts  []int          // the offset of each fold in entries, and then len(entries)
	// checksum identifies the whole matrix.
	checksum uint64
	threads  int
}

func (h *holdout) countFolds() int              { return len(h.starts) - 1 }
func (h *holdout) getFold(f int) []heldOutEntry { return h.entries[h.starts[f]:h.starts[f+1]] }

// countFoldRestarts returns the number of restarts for each fold. A matrix that is small enough to need several folds is the most
// prone to local minima.
func (h *holdout) countFoldRestarts(restarts int) int {
	switch {
	case len(h.entries) < minHeldOut: // too few for any conclusion
		return 1
	case h.countFolds() > 1:
		return 3
	}
	return min(restarts, 2)
}

// vectorSummary has the statistics of a row or a column.
type vectorSummary struct {
	nonzeros, observed int
	sum, maxValue      float64
	checksum           uint64
}

// add accumulates the entry v, whose unique index enters the checksum.
func (l *vectorSummary) add(v float64, index int) {
	if v > 0 {
		bits := math.Float64bits(v)
		l.nonzeros, l.sum, l.checksum = l.nonzeros+1, l.sum+v, l.checksum+(bits^bits>>32)*(2*uint64(index)+1)
		if v > l.maxValue {
			l.maxValue = v
		}
	} else if v != 0 {
		l.observed--
	}
}

// newHoldout samples the entries to hold out of x. They depend on the seed, and not on the storage. Each row and column keeps a
// nonzero in every fold.
func newHoldout(x matrix.Matrix, weights *matrix.Dense, seed uint64, threads int) *holdout {
	m, n := x.Dims()
	h := &holdout{starts: []int{0}, threads: threads}
	rows, cols := h.summarize(x)
	var nonzeros, zeros float64
	for _, r := range rows {
		nonzeros, zeros = nonzeros+float64(r.nonzeros), zeros+float64(r.observed-r.nonzeros)
	}
	fraction := min(maxFoldFraction, maxEntries/nonzeros)
	zeroFraction := fraction
	if zeros > maxZerosPerNonzero*nonzeros && zeros*fraction > targetEntries {
		fraction = min(fraction, sparseFoldFraction)
		zeroFraction = min(fraction, max(maxZerosPerNonzero*nonzeros*fraction, targetEntries)/zeros)
	}
	folds := int(min(math.Ceil(targetEntries/(fraction*nonzeros)), maxFolds))

	drawn, mutex := make([][]heldOutEntry, folds), sync.Mutex{}
	for fold := range drawn {
		drawn[fold] = make([]heldOutEntry, 0, int(1.05*(fraction*nonzeros+zeroFraction*zeros)))
	}
	holdOut := func(i, j, fold int, v, fraction float64) {
		// A row or column with a single nonzero could contribute only zeros, so it contributes nothing.
		if min(rows[i].nonzeros, cols[j].nonzeros) > 1 {
			e := heldOutEntry{row: i, col: j, fold: fold, value: v, ceiling: max(rows[i].maxValue, cols[j].maxValue), count: 1 / fraction, weight: 1}
			if weights != nil {
				e.weight = weights.At(i, j)
			}
			mutex.Lock()
			drawn[fold] = append(drawn[fold], e)
			mutex.Unlock()
		}
	}
	visitEntries(x, threads, func(i, j int, v float64) {
		if fold := int(backend.Random(seed, splitStream, i*n+j, 1) / fraction); fold < folds && v > 0 {
			holdOut(i, j, fold, v, fraction)
		}
	}, nil)
	// There are too many zeros to visit, so the gaps between the held-out ones are sampled from a geometric distribution.
	rng := rand.New(rand.NewPCG(seed, splitStream))
	gap := func() int {
		return int(min(rng.ExpFloat64()/-math.Log1p(-min(zeroFraction*float64(folds), 1)), float64(m*n)))
	}
	var candidates []heldOutEntry
	for position := gap(); zeros > 0 && position < m*n; position += 1 + gap() {
		candidates = append(candidates, heldOutEntry{row: position / n, col: position % n, fold: rng.IntN(folds)})
	}
	if inBlocks, ok := x.(*matrix.Blocks); ok && inBlocks.ByColumn() { // so that each block is read once
		slices.SortStableFunc(candidates, func(a, b heldOutEntry) int { return cmp.Compare(a.col, b.col) })
	}
	for _, e := range candidates {
		if x.At(e.row, e.col) == 0 {
			holdOut(e.row, e.col, e.fold, 0, zeroFraction)
		}
	}
	for _, entries := range drawn {
		h.addFold(entries, slices.Clone(rows), slices.Clone(cols))
	}
	return h
}

// summarize returns the statistics of each row and column of x, and sets the checksum.
func (h *holdout) summarize(x matrix.Matrix) (rows, cols []vectorSummary) {
	m, n := x.Dims()
	_, hasImplicitMissing := matrix.Form(x)
	rows, cols = slices.Repeat([]vectorSummary{{observed: n}}, m), slices.Repeat([]vectorSummary{{observed: m}}, n)
	visitEntries(x, h.threads, func(i, j int, v float64) { rows[i].add(v, i*n+j) }, func(j, _ int, v float64) { cols[j].add(v, 0) })
	for _, r := range rows {
		h.checksum += r.checksum
	}
	if hasImplicitMissing {
		for _, lines := range [][]vectorSummary{rows, cols} {
			for i := range lines {
				lines[i].observed = lines[i].nonzeros
			}
		}
	}
	return rows, cols
}

// addFold adds a fold, and subtracts its entries from rows and cols. It skips an entry that is the last nonzero of its row or column.
func (h *holdout) addFold(entries []heldOutEntry, rows, cols []vectorSummary) {
	slices.SortFunc(entries, compareRowMajor)
	first := len(h.entries)
	h.entries = slices.Grow(h.entries, len(entries))
	for _, e := range entries {
		r, c := &rows[e.row], &cols[e.col]
		if e.value > 0 {
			if r.nonzeros == 1 || c.nonzeros == 1 {
				continue
			}
			r.nonzeros, r.sum, c.nonzeros, c.sum = r.nonzeros-1, r.sum-e.value, c.nonzeros-1, c.sum-e.value
		}
		r.observed, c.observed = r.observed-1, c.observed-1
		e.fold = h.countFolds()
		h.entries = append(h.entries, e)
	}
	if len(h.entries) == first {
		return
	}
	var whole vectorSummary
	for _, r := range rows {
		whole.observed, whole.sum = whole.observed+r.observed, whole.sum+r.sum
	}
	for i := first; i < len(h.entries); i++ {
		e := &h.entries[i]
		// The floor guards against cancellation in the sums.
		e.baseline = max(rows[e.row].mean()/whole.mean()*cols[e.col].mean(), 1e-30*whole.mean())
	}
	h.starts = append(h.starts, len(h.entries))
}

func (l vectorSummary) mean() float64 { return l.sum / float64(l.observed) }

func compareRowMajor(a, b heldOutEntry) int {
	return cmp.Or(cmp.Compare(a.row, b.row), cmp.Compare(a.col, b.col))
}

// foldResult is the best fit so far of one fold.
type foldResult struct {
	Ended       []int // the indices of the finished restarts
	Start       int
	Objective   float64
	Predictions []float64
}

// addFit records the model m of one restart, and keeps its predictions of entries if it is the best so far.
func (t *foldResult) addFit(start int, m *nmf.Model, entries []heldOutEntry) {
	t.Ended = append(t.Ended, start)
	if t.Predictions != nil && !isBetterFit(m.Objective, start, t.Objective, t.Start) {
		return
	}
	t.Start, t.Objective, t.Predictions = start, m.Objective, make([]float64, len(entries))
	_, k := m.W.Dims()
	w, h := make([]float64, k), make([]float64, k)
	for position, e := range entries {
		for c := range k {
			w[c], h[c] = m.W.At(e.row, c), m.H.At(c, e.col)
		}
		t.Predictions[position] = min(floats.Dot(w, h), e.ceiling)
	}
}

// isBetterFit orders fits by objective and then by restart index, so that the result does not depend on which finishes first.
func isBetterFit(objective float64, start int, otherObjective float64, otherStart int) bool {
	return objective < otherObjective || objective == otherObjective && start < otherStart
}

// concatPredictions concatenates the predictions of all folds.
func concatPredictions(trials []foldResult) (all []float64) {
	for _, t := range trials {
		all = append(all, t.Predictions...)
	}
	return all
}
