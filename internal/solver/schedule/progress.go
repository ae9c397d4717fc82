package schedule

import (
	"sync"
	"time"

	"betanmf/internal/solver/iterate"
)

// ProgressAggregator sums the progress of concurrent jobs.
type ProgressAggregator struct {
	JobCount   int
	OnProgress func(iterate.Progress) // or nil
	StartTime  time.Time

	mutex        sync.Mutex
	startedCount int
	sum          iterate.Progress
}

// TrackJob returns the callback for one job's progress, and a function to call at its end.
func (a *ProgressAggregator) TrackJob() (onProgress func(iterate.Progress), onEnd func()) {
	if a.OnProgress == nil {
		return nil, func() {}
	}
	var last *iterate.Progress
	onProgress = func(p iterate.Progress) {
		a.mutex.Lock()
		defer a.mutex.Unlock()
		if a.startedCount == 0 || p.Objective < a.sum.Objective {
			a.sum.Objective = p.Objective
		}
		if last == nil {
			last = new(iterate.Progress)
			a.startedCount++
		}
		a.sum.Iteration += p.Iteration - last.Iteration
		a.sum.Expected += p.Expected - last.Expected
		*last = p
	}
	return onProgress, func() {
		if last != nil {
			onProgress(iterate.Progress{Iteration: last.Iteration, Expected: last.Iteration, Objective: last.Objective})
		}
	}
}

// Publish calls OnProgress with the sums. It expects the jobs that have not started to be like the others.
func (a *ProgressAggregator) Publish() {
	a.mutex.Lock()
	p, startedCount := a.sum, a.startedCount
	a.mutex.Unlock()
	if startedCount > 0 {
		p.Expected, p.Elapsed = int(float64(p.Expected)*float64(a.JobCount)/float64(startedCount)), time.Since(a.StartTime)
		a.OnProgress(p)
	}
}
