package backend

import "cmp"

// BatchEngine is an Engine whose fits can share each read of X.
type BatchEngine interface {
	Engine
	// NewBatch allocates the factors of size fits, all of rank k and under one rule.
	NewBatch(k int, rule Rule, size int) (Batch, error)
}

// Batch is factors with a leading dimension, which has an index for each fit. The bits of a fit
// are those of a run alone, whatever the other fits do.
type Batch interface {
	// Runs returns a view of each fit, for the operations that are not batched.
	Runs() []Run
	// Iterate is Run.Iterate for every fit. Each has the same number of iterations, or none.
	Iterate(steps []Steps) error
	// Divergences is Run.Divergence for the selected fits. The result has an entry for every
	// fit, even with an error.
	Divergences(beta float64, selected []bool) ([]float64, error)
	// Close closes the runs.
	Close()
}

// ShareReads returns e as a BatchEngine whose fits take turns on each block of prefetcher.
// e must not hold a lock while it gets a block.
func ShareReads[B any](e Engine, prefetcher *BlockPrefetcher[B]) BatchEngine {
	return interleavingEngine{e, prefetcher.interleave}
}

type interleavingEngine struct {
	Engine
	interleave func(count int, call func(i int))
}

func (e interleavingEngine) ResidentFraction() float64 { return GetResidentFraction(e.Engine) }

func (e interleavingEngine) NewBatch(k int, rule Rule, size int) (Batch, error) {
	b := &interleavedBatch{interleave: e.interleave}
	for range size {
		run, err := e.NewRun(k, rule)
		if err != nil {
			b.Close()
			return nil, err
		}
		b.runs = append(b.runs, run)
	}
	return b, nil
}

type interleavedBatch struct {
	runs       []Run
	interleave func(count int, call func(i int))
}

func (b *interleavedBatch) Runs() []Run { return b.runs }

func (b *interleavedBatch) Iterate(steps []Steps) error {
	errs := make([]error, len(b.runs))
	b.interleave(len(b.runs), func(i int) {
		if len(steps[i].Momenta) > 0 {
			errs[i] = b.runs[i].Iterate(steps[i])
		}
	})
	return cmp.Or(errs...)
}

func (b *interleavedBatch) Divergences(beta float64, selected []bool) ([]float64, error) {
	divergences, errs := make([]float64, len(b.runs)), make([]error, len(b.runs))
	b.interleave(len(b.runs), func(i int) {
		if selected[i] {
			divergences[i], errs[i] = b.runs[i].Divergence(beta)
		}
	})
	return divergences, cmp.Or(errs...)
}

func (b *interleavedBatch) Close() {
	for _, run := range b.runs {
		run.Close()
	}
}
