package nmf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/backend"
	"betanmf/internal/optionname"
	"betanmf/internal/solver/iterate"
	"betanmf/internal/solver/schedule"
	"betanmf/matrix"
)

// Restarts is the record of the restarts of one fit.
type Restarts struct {
	// Seed is Options.Seed. Restart i has the seed RestartSeed(Seed, i).
	Seed uint64
	// Best is the index of the restart that gave the model. The first wins a tie.
	Best int
	// Objectives has that of each restart, or NaN for one that failed or did not finish. All but
	// the best are from before the factors are normalized, which changes them by rounding.
	Objectives []float64
}

// RestartSeed returns the seed of restart i, which for the first is seed itself. The others are
// pseudorandom, so that fits with different seeds share no restart. They are under 2^48, so that
// every reader of JSON keeps them exact.
func RestartSeed(seed uint64, i int) uint64 {
	if i == 0 {
		return seed
	}
	const stream = backend.StreamH + 1
	bits := func(i int) uint64 { return uint64(backend.Random(seed, stream, i, 1<<24)) - 1 }
	return bits(2*i)<<24 | bits(2*i+1)
}

// restartSearch keeps the best model of the restarts.
type restartSearch struct {
	*schedule.Search
	checkpointer  *iterate.Checkpointer // or nil
	checkpointErr atomic.Pointer[error]

	// Only recordResult writes these.
	best                       *Model // of this run, finished or not
	bestIndex                  int
	finishedCount, failedCount int
	failure                    error // of the restart failedIndex, the first that failed
	failedIndex                int
}

// fitRestarts is Fit under Options.Restarts.
func fitRestarts(ctx context.Context, x mat.Matrix, k int, o Options) (*Model, error) {
	s, discardsResults := newRestartSearch(o)
	b := &batch{options: o, restarts: s, startTime: time.Now()}
	for _, i := range s.Pending {
		b.jobs = append(b.jobs, Job{K: k, Seed: RestartSeed(o.Seed, i)})
	}
	if _, inBlocks := x.(*matrix.Blocks); !inBlocks {
		b.group = o.Group
	}
	err := b.run(ctx, x, s.recordResult)
	if s.best == nil || s.getCheckpointErr() != nil {
		return nil, cmp.Or(s.getCheckpointErr(), err, s.failure)
	}
	model, state, isComplete := s.best, s.UpdateState(nil), s.finishedCount+s.failedCount == len(s.Pending)
	progress := *state.Restarts
	progress.Objectives = slices.Clone(progress.Objectives) // the state keeps those from before normalization
	// The best of a previous run has no factors until it has run again.
	isBeaten := progress.Best != s.bestIndex && progress.MinObjective < model.Objective && (!isComplete || s.failedCount > 0)
	for i, objective := range progress.Objectives {
		if objective < model.Objective && !isBeaten || i == s.bestIndex && !math.IsNaN(objective) {
			progress.Objectives[i] = model.Objective // rounding must not put another ahead
		}
	}
	model.Restarts = &Restarts{Seed: o.Seed, Best: s.bestIndex, Objectives: progress.Objectives}
	model.StartupTime, model.FitTime = b.startupTime, time.Since(b.startTime)-b.startupTime
	if discardsResults {
		model.Notes = append(model.Notes, optionname.Expand("The restarts that had ended ran again, since {MaxIter} or {Tol} has changed."))
	}
	if s.failedCount > 0 {
		model.Notes = append(model.Notes, fmt.Sprintf("%d of the %d restarts failed: %v.", s.failedCount, o.Restarts, s.failure))
	}
	if isComplete {
		return model, nil
	}
	model.Stop, model.State = Interrupted, &State{*state}
	cause, status := "the interruption", "the best so far"
	if err == nil {
		model.Stop, cause = TimeLimit, "the time limit"
	}
	if isBeaten {
		status = optionname.Expand("the best of this run, and an earlier run had a better one, which {Resume} fits again at the end")
	}
	model.Notes = append(model.Notes, fmt.Sprintf("%d of the %d restarts finished before %s; this is %s.", o.Restarts-len(schedule.FindUnfinished(progress.Objectives)), o.Restarts, cause, status))
	return model, err
}

func newRestartSearch(o Options) (s *restartSearch, discardsResults bool) {
	o, s = o.withDefaults(), new(restartSearch)
	s.Search, discardsResults = schedule.NewSearch(iterate.RestartProgress{Seed: o.Seed, Init: string(o.getRecordedInit()), MaxIter: o.MaxIter, Tol: *o.Tol}, o.Restarts, o.Resume.unwrap())
	s.checkpointer = o.newCheckpointer(func(state *iterate.State) error {
		err := o.Checkpoint(&State{*s.UpdateState(state)})
		if err != nil {
			s.checkpointErr.Store(&err)
		}
		return err
	})
	return s, discardsResults
}

func (s *restartSearch) getCheckpointErr() error { return *cmp.Or(s.checkpointErr.Load(), new(error)) }

// runRestart runs one job, whose fit is open. The model of a restart that cannot be the best has only its Stop.
func (s *restartSearch) runRestart(ctx context.Context, f *fit, job int) jobResult {
	restart, result := s.Pending[job], jobResult{job: job, model: &Model{Stop: Converged}, objective: math.NaN()}
	if s.IsBeaten(restart) {
		return result
	}
	f.loop.Checkpointer, f.loop.IsCheckpointed = s.checkpointer, func() bool { return s.ClaimCheckpoints(restart) }
	state := f.options.Resume.unwrap()
	if state != nil && state.Restarts.Checkpointed != restart {
		state = nil
	}
	stop, err := f.iterate(ctx, state)
	if err != nil {
		return jobResult{job: job, err: err}
	}
	objective, rounding := f.loop.FinalObjective()
	if result.model.Stop = stop; s.IsBestCandidate(objective, rounding, iterate.IsFinished(stop)) {
		result.model, result.err = f.finalize(ctx, stop)
	}
	if iterate.IsFinished(stop) {
		result.objective = objective
	} else if result.model != nil && s.ClaimCheckpoints(restart) {
		if state = result.model.State.unwrap(); state == nil {
			state, _ = f.loop.State() // without one, the restart starts again
		}
		s.UpdateState(state)
	}
	return result
}

// recordResult takes each restart as it stops. The best does not depend on their order.
func (s *restartSearch) recordResult(r jobResult) error {
	restart, model := s.Pending[r.job], r.model
	switch {
	case model == nil && (errors.Is(r.err, context.Canceled) || errors.Is(r.err, context.DeadlineExceeded)):
		return nil // it was interrupted during its initialization
	case model == nil:
		if s.failedCount++; s.failure == nil || restart < s.failedIndex {
			s.failure, s.failedIndex = r.err, restart
		}
		s.Record(restart, math.NaN(), math.NaN())
		return s.getCheckpointErr()
	}
	normalizedObjective := math.NaN()
	if model.W != nil {
		if normalizedObjective = model.Objective; s.best == nil || schedule.IsBetter(model.Objective, restart, s.best.Objective, s.bestIndex) {
			s.best, s.bestIndex = model, restart
		}
	}
	if iterate.IsFinished(model.Stop) {
		s.finishedCount++
		s.Record(restart, r.objective, normalizedObjective)
	}
	return nil
}
