package schedule

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"betanmf/internal/solver/iterate"
)

// Search tracks the restarts of one fit, which may run concurrently. Its state has the objectives
// of those that have finished, and the factors of at most one other.
type Search struct {
	// Pending lists the restarts to run, in order.
	Pending []int

	mutex    sync.Mutex
	progress iterate.RestartProgress
	// checkpointed is the state of the restart progress.Checkpointed. It has only a description until that has been saved.
	checkpointed iterate.State
	// The lowest objectives of this run: among all its restarts, and among those that finished.
	minObjective, minFinishedObjective float64
}

// NewSearch begins count restarts with the settings in progress, or resumes them. It reports whether
// finished restarts must run again, because MaxIter or Tol has changed.
func NewSearch(progress iterate.RestartProgress, count int, resume *iterate.State) (s *Search, discardsResults bool) {
	progress.Objectives, progress.Best, progress.MinObjective, progress.Checkpointed = slices.Repeat([]float64{math.NaN()}, count), -1, math.Inf(1), -1
	s = &Search{minObjective: math.Inf(1), minFinishedObjective: math.Inf(1)}
	if resume != nil {
		previous := resume.Restarts
		if s.checkpointed, progress.Checkpointed = *resume, previous.Checkpointed; previous.MaxIter == progress.MaxIter && previous.Tol == progress.Tol {
			progress.Objectives, progress.Best, progress.MinObjective = slices.Clone(previous.Objectives), previous.Best, previous.MinObjective
		} else {
			discardsResults = previous.Best >= 0
		}
	}
	// The previous best has no factors, and runs last, since another may have beaten it by then.
	for _, i := range slices.Concat([]int{progress.Checkpointed}, FindUnfinished(progress.Objectives), []int{progress.Best}) {
		if i >= 0 && (i != progress.Checkpointed || s.Pending == nil) {
			s.Pending = append(s.Pending, i)
		}
	}
	s.progress = progress
	return s, discardsResults
}

// FindUnfinished returns the restarts whose objective is NaN.
func FindUnfinished(objectives []float64) (restarts []int) {
	for i, objective := range objectives {
		if math.IsNaN(objective) {
			restarts = append(restarts, i)
		}
	}
	return restarts
}

// IsBetter reports whether restart i, with the objective a, beats restart j, with b.
func IsBetter(a float64, i int, b float64, j int) bool {
	return cmp.Or(cmp.Compare(a, b), cmp.Compare(i, j)) < 0
}

// SetDescription records the result of iterate.Describe. Call it before any restart runs.
func (s *Search) SetDescription(description string) { s.checkpointed.Description = description }

// IsBeaten reports whether a restart need not run: it was the best of a previous run, and is no longer.
func (s *Search) IsBeaten(restart int) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return !math.IsNaN(s.progress.Objectives[restart]) && s.progress.Best != restart
}

// ClaimCheckpoints reports whether states hold this restart. The first to ask keeps that role until it is recorded.
func (s *Search) ClaimCheckpoints(restart int) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.progress.Checkpointed < 0 {
		s.progress.Checkpointed = restart
	}
	return s.progress.Checkpointed == restart
}

// IsBestCandidate takes the final objective of a restart, with its relative rounding error, and
// reports whether that restart may be the best. The others need not be normalized and measured,
// which costs as much as dozens of iterations.
func (s *Search) IsBestCandidate(objective, rounding float64, isFinished bool) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.minObjective = min(s.minObjective, objective); !isFinished {
		return !(objective*(1-rounding) > s.minObjective)
	}
	s.minFinishedObjective = min(s.minFinishedObjective, objective)
	return !(objective*(1-rounding) > s.minFinishedObjective)
}

// Record takes a restart that has finished or failed, with its objective before and after
// normalization. Each is NaN if it was not computed.
func (s *Search) Record(restart int, objective, normalizedObjective float64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	p := &s.progress
	if !math.IsNaN(objective) {
		p.Objectives[restart] = objective
	}
	if !math.IsNaN(normalizedObjective) && IsBetter(normalizedObjective, restart, p.MinObjective, p.Best) {
		p.Best, p.MinObjective = restart, normalizedObjective
	}
	if p.Checkpointed == restart {
		p.Checkpointed, s.checkpointed = -1, iterate.State{Description: s.checkpointed.Description}
	}
}

// UpdateState takes a new state, unless that is nil, of the restart that has claimed the
// checkpoints. It returns the state of the whole search.
func (s *Search) UpdateState(checkpointed *iterate.State) *iterate.State {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if checkpointed != nil {
		s.checkpointed = *checkpointed
	}
	state, progress := s.checkpointed, s.progress
	progress.Objectives, state.Restarts = slices.Clone(progress.Objectives), &progress
	return &state
}
