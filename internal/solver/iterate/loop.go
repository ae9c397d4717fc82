// Package iterate drives a backend.Run until it stops. It decides the momenta and the convergence,
// keeps the best iterate, and saves and restores the state of a fit.
package iterate

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"betanmf/internal/backend"
	"betanmf/internal/solver/formulation"
)

// PollInterval is about how long a device runs between checks of the clock and the context, and
// between reports of progress. It has no effect on the result.
const PollInterval = 100 * time.Millisecond

// StopReason says why a fit ended.
type StopReason string

// The reasons to stop.
const (
	Converged   StopReason = "converged"
	MaxIter     StopReason = "max_iter"
	TimeLimit   StopReason = "time_limit"
	Interrupted StopReason = "interrupted"
)

// IsFinished reports whether a fit did all that its options requested.
func IsFinished(r StopReason) bool { return r == Converged || r == MaxIter }

// TracePoint is the objective, in the user's units, after some iterations.
type TracePoint struct {
	Iteration int
	Objective float64
	Elapsed   time.Duration
}

// Progress is nmf.Progress.
type Progress struct {
	Iteration, Expected int
	Objective           float64
	Elapsed             time.Duration
}

// Loop is a fit in progress. Set its exported fields, and then call Start or Resume, and then Iterate.
type Loop struct {
	*formulation.Formulation
	Run backend.Run
	// Description is the result of Describe.
	Description string
	MaxIter     int
	Tol         float64
	Deadline    time.Time      // or zero
	OnProgress  func(Progress) // or nil
	// Checkpointer may be nil. It saves this fit while IsCheckpointed, unless that is nil, returns true.
	Checkpointer   *Checkpointer
	IsCheckpointed func() bool
	// Repair, unless nil, is called at each check after the first. It may replace the current and previous
	// factors by better ones, and returns their objective. It also selects the strict rule of convergence.
	Repair func(context.Context, Check) (objective float64, err error)

	// The slot Saved has the factors at the check with the lowest objective, and best has the state then.
	current, best    solverState
	startTime        time.Time
	savedTraceLength int // in the last checkpoint
}

// Check is a computation of the objective.
type Check struct {
	Objective float64
	// Iteration is that of the check, and PreviousIteration is that of the one before.
	Iteration, PreviousIteration int
	// IsFinal says that the fit ends as converged, unless it is repaired.
	IsFinal bool
}

// ErrRepairStopped is the error of a repair that the context or the deadline ended.
var ErrRepairStopped = errors.New("the repair was stopped")

// solverState is the part of a fit's state that is not on the device. A State stores it as a wireSolver.
type solverState struct {
	Iteration   int
	NextCheck   int
	Convergence convergenceMonitor
	Schedule    momentumSchedule
	Trace       []TracePoint
}

func (s *solverState) getLastPoint() TracePoint { return s.Trace[len(s.Trace)-1] }

// Start begins at the current factors of the run.
func (l *Loop) Start() error {
	if l.Rule.Extrapolation == backend.NoExtrapolation {
		return nil
	}
	return l.Run.Copy(backend.Previous, backend.Current)
}

// StartFrom sets the current factors, and begins or continues at them without momentum.
func (l *Loop) StartFrom(factors backend.Factors) error {
	if err := l.Run.SetFactors(backend.Current, factors); err != nil {
		return err
	}
	return l.Start()
}

// Trace returns the objective at each check. The last point is at the last iteration.
func (l *Loop) Trace() []TracePoint { return slices.Clone(l.current.Trace) }

// Iterate runs until there is a reason to stop, and leaves the best factors current.
func (l *Loop) Iterate(ctx context.Context) (StopReason, error) {
	s := &l.current
	s.Convergence.tol, s.Convergence.powerSum, s.Convergence.epsilon = l.Tol, l.EstimatePowerSum(l.Rule.Beta), l.Scaling.Precision.Epsilon()
	if l.Repair != nil {
		count := float64(l.ObservedCount() - l.Summary.Zeros.Count)
		s.Convergence.isStrict, s.Convergence.meanPowerSum = true, count*math.Pow(l.Summary.Sum*l.Scaling.Scale()/count, l.Rule.Beta)
	}
	s.Convergence.convergesQuickly = l.Rule.Method == backend.HALS && !l.HasFreeComponents()
	if l.startTime = time.Now(); len(s.Trace) > 0 {
		l.startTime = l.startTime.Add(-s.getLastPoint().Elapsed)
	}
	for iterationTime := PollInterval; ; {
		if s.Iteration == s.NextCheck {
			if ctx.Err() != nil { // the process may be killed before the check's pass over X ends
				if err := l.checkpoint(true); err != nil {
					return "", err
				}
			}
			if err := l.checkObjective(ctx); err != nil {
				return "", err
			}
		}
		if l.OnProgress != nil {
			l.OnProgress(Progress{s.Iteration, s.Convergence.estimateIterations(l.MaxIter), s.getLastPoint().Objective, time.Since(l.startTime)})
		}
		isInterrupted := ctx.Err() != nil
		if err := l.checkpoint(isInterrupted); err != nil {
			return "", err
		}
		duration := PollInterval
		if !l.Deadline.IsZero() {
			duration = min(duration, time.Until(l.Deadline))
		}
		switch {
		case s.Convergence.converged:
			return Converged, l.restoreBest()
		case s.Iteration >= l.MaxIter:
			return MaxIter, l.restoreBest()
		case isInterrupted:
			return Interrupted, l.restoreBest()
		case duration <= 0:
			return TimeLimit, l.restoreBest()
		}

		count := min(max(1, int(duration/iterationTime)), s.NextCheck-s.Iteration, l.MaxIter-s.Iteration)
		before := time.Now()
		if err := l.Run.Iterate(s.Schedule.nextSteps(l.Rule, count)); err != nil {
			return "", l.CheckpointOnError(err)
		}
		s.Iteration += count
		iterationTime = max(time.Since(before)/time.Duration(count), time.Microsecond)
	}
}

// checkObjective computes the objective. It undoes non-monotone iterations that increased it, and
// saves the factors if they are the best so far.
func (l *Loop) checkObjective(ctx context.Context) error {
	s := &l.current
	loss, objective, err := l.ComputeObjective()
	if err != nil {
		return l.CheckpointOnError(err)
	}
	isFirst := s.Iteration == 0
	hasIncreased := !isFirst && s.Convergence.hasIncreased(objective)
	if hasIncreased && s.Schedule.isNonMonotone(l.Rule) {
		s.Schedule.reduceMomentum(l.Rule, s.Convergence.getResidual(l.best.Convergence.Objective))
		s.Convergence.Iteration, s.Convergence.Objective, s.NextCheck = s.Iteration, l.best.Convergence.Objective, s.Iteration+monotoneIterations
		l.appendTrace(s.Convergence.Objective)
		return l.copyFactors(backend.Current, backend.Saved)
	}
	if err := l.CheckFinite(objective, s.Iteration); err != nil {
		return err
	}
	if isFirst {
		s.Schedule.restart(l.Rule)
	}
	previousIteration := s.Convergence.Iteration
	if s.Convergence.observe(s.Iteration, objective); s.Convergence.convergesQuickly {
		norms, err := l.Run.Norms()
		if err != nil {
			return l.CheckpointOnError(err)
		}
		free := norms[l.Fixed.Side.Other()]
		s.Convergence.observeNorms(slices.Concat(free.Sums, free.Squares))
	}
	if c := &s.Convergence; l.Repair != nil && !isFirst && !c.isNearlyExact(objective) {
		repaired, err := l.Repair(ctx, Check{objective, s.Iteration, previousIteration, c.converged})
		if errors.Is(err, ErrRepairStopped) { // the check does not count, so a resumed fit repeats it
			c.converged = false
			l.appendTrace(objective)
			return nil
		} else if err != nil {
			return l.CheckpointOnError(err)
		}
		c.observeRepair(repaired)
		objective = repaired
	}
	s.Schedule.advance()
	s.Schedule.Exact = s.Schedule.Exact || hasIncreased || s.Convergence.getResidual(loss) < backend.MinTF32Residual || !backend.AllowsTF32(l.X.Dims())
	s.NextCheck = s.Convergence.getNextCheck(s.Iteration)
	l.appendTrace(objective)
	if !isFirst && objective > l.best.Convergence.Objective {
		return nil
	}
	l.best = *s
	l.best.Trace = slices.Clip(s.Trace)
	return l.copyFactors(backend.Saved, backend.Current)
}

// restoreBest returns to the best check, unless the current factors are better.
func (l *Loop) restoreBest() (err error) {
	objective := l.current.Convergence.Objective
	if l.current.Iteration != l.current.Convergence.Iteration {
		if _, objective, err = l.ComputeObjective(); err != nil {
			return err
		}
		l.appendTrace(objective)
	}
	if objective <= l.best.Convergence.Objective {
		return nil
	}
	return l.Run.Copy(backend.Current, backend.Saved)
}

// FinalObjective returns the objective of the factors that Iterate has left, and a generous bound
// on the fraction by which normalizing them may change it.
func (l *Loop) FinalObjective() (objective, rounding float64) {
	objective = l.best.getLastPoint().Objective
	if last := l.current.getLastPoint().Objective; last < objective { // which is false for NaN
		objective = last
	}
	return objective, 16 * l.current.Convergence.estimateRounding(objective*l.Scaling.ObjectiveScale(l.Rule.Beta))
}

// copyFactors copies between Current and Saved, together with the previous factors.
func (l *Loop) copyFactors(to, from backend.Slot) error {
	if err := l.Run.Copy(to, from); err != nil || l.Rule.Extrapolation == backend.NoExtrapolation {
		return err
	}
	previous := map[backend.Slot]backend.Slot{backend.Current: backend.Previous, backend.Saved: backend.SavedPrevious}
	return l.Run.Copy(previous[to], previous[from])
}

func (l *Loop) appendTrace(objective float64) {
	l.current.Trace = append(l.current.Trace, TracePoint{l.current.Iteration, l.UnscaleObjective(objective), time.Since(l.startTime)})
}

// ComputeObjective returns the divergence, and that plus the regularizers, in the engine's units.
func (l *Loop) ComputeObjective() (loss, objective float64, err error) {
	loss, err = l.Run.Divergence(l.Rule.Beta)
	if err != nil || !l.Rule.Regularized() {
		return loss, loss, err
	}
	norms, err := l.Run.Norms()
	return loss, loss + l.Rule.Penalty(norms), err
}
