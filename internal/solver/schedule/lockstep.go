package schedule

import (
	"iter"
	"math"
	"slices"

	"betanmf/internal/backend"
)

// Each fit of a batch is a coroutine with an ordinary solver loop. It yields when it requests
// iterations or a divergence, and the requests of all the fits then become one call of the batch.
// Only one coroutine runs at a time, so a fit may also use the engine directly.

// batchedRun is one run of a batch, as its coroutine sees it.
type batchedRun struct {
	backend.Run
	yield  func(struct{}) bool
	resume func() (struct{}, bool)

	// The request, and then its result:
	steps      backend.Steps // the iterations that remain
	beta       *float64      // nil unless a divergence is requested
	divergence float64
	err        error
}

func (r *batchedRun) isWaiting() bool { return len(r.steps.Momenta) > 0 || r.beta != nil }

func (r *batchedRun) Iterate(steps backend.Steps) error {
	if r.steps, r.err = steps, nil; r.isWaiting() {
		r.yield(struct{}{})
	}
	return r.err
}

func (r *batchedRun) Divergence(beta float64) (float64, error) {
	r.beta = &beta
	r.yield(struct{}{})
	return r.divergence, r.err
}

// runInLockstep runs the jobs of a group as one batch. When a job ends, the next takes over its run.
func (d Dispatcher) runInLockstep(engine backend.BatchEngine, group *Group) error {
	batch, err := engine.NewBatch(group.K, group.Rule, min(d.BatchSize, len(group.Jobs)))
	if err != nil {
		return err
	}
	defer batch.Close()
	var runs []*batchedRun
	queue := group.Jobs
	for _, run := range batch.Runs() {
		r := &batchedRun{Run: run}
		r.resume, _ = iter.Pull(func(yield func(struct{}) bool) { // each runs to its end below
			for r.yield = yield; len(queue) > 0 && d.CanStart(queue[0]); {
				job := queue[0]
				queue = queue[1:]
				_ = d.RunJob(job, &Slot{Engine: engine, RunCount: 1, run: r}) // which has reported the error
			}
		})
		runs = append(runs, r)
	}
	for {
		for _, r := range runs {
			if !r.isWaiting() {
				r.resume()
			}
		}
		if i := slices.IndexFunc(runs, func(r *batchedRun) bool { return r.beta != nil }); i >= 0 {
			computeDivergences(batch, runs, *runs[i].beta)
		} else if slices.ContainsFunc(runs, (*batchedRun).isWaiting) {
			iterateTogether(batch, runs)
		} else {
			return nil
		}
	}
}

// computeDivergences answers the requests for the divergence at beta.
func computeDivergences(batch backend.Batch, runs []*batchedRun, beta float64) {
	selected := make([]bool, len(runs))
	for i, r := range runs {
		selected[i] = r.beta != nil && *r.beta == beta
	}
	divergences, err := batch.Divergences(beta, selected)
	for i, r := range runs {
		if selected[i] {
			r.beta, r.divergence, r.err = nil, divergences[i], err
		}
	}
}

// iterateTogether takes as many iterations as the shortest request has.
func iterateTogether(batch backend.Batch, runs []*batchedRun) {
	count, steps := math.MaxInt, make([]backend.Steps, len(runs))
	for _, r := range runs {
		if r.isWaiting() {
			count = min(count, len(r.steps.Momenta))
		}
	}
	for i, r := range runs {
		if r.isWaiting() {
			steps[i] = r.steps
			steps[i].Momenta, r.steps.Momenta = r.steps.Momenta[:count], r.steps.Momenta[count:]
		}
	}
	if err := batch.Iterate(steps); err != nil {
		for _, r := range runs {
			r.steps, r.err = backend.Steps{}, err
		}
	}
}
