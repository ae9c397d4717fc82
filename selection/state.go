package selection

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/inputerror"
	"betanmf/matrix"
	"betanmf/nmf"
)

// State holds the fits of Rank, Compare or Race that have ended.
type State struct {
	// job describes every input that determines the result. Saved states contain this text, so its format must not change.
	job         string
	done, total int
	stages      []stage
}

// stage is the work at one rank of Rank, one β of Compare, or one β and solver of Race.
type stage struct {
	// Rank keeps its runs until the last has ended, and then their result.
	runs   []*restartSummary
	result *RankResult
	// Compare and Race keep the best fit of the whole matrix, and the indices of the finished restarts.
	best        *nmf.Model
	bestStart   int
	endedStarts []int

	trials []foldResult // for each fold
}

// Fits returns the number of finished fits, and the total.
func (s *State) Fits() (done, total int) { return s.done, s.total }

// openState creates a state with stageCount stages, or adopts Control.Resume if that is not nil. settings describes the caller's options
// beyond those of the fits.
func (s *selectionContext) openState(settings string, stageCount int) error {
	o := s.Options
	fresh := &State{total: s.progress.Total, job: fmt.Sprintf(
		"%d×%d (checksum %x), samples in %s, %s, %s in %s, tol %g in %d iterations, penalties %g, %g, %g",
		s.rows, s.cols, s.heldOut.checksum+3*computeChecksum(o.Weights, o.Threads), o.Samples, settings,
		o.Solver, o.Precision, *o.Tol, o.MaxIter, o.AlphaW, o.AlphaH, o.L1Ratio)}
	if o.SumToOne {
		fresh.job += ", weights that sum to one"
	}
	for range stageCount {
		fresh.stages = append(fresh.stages, stage{trials: make([]foldResult, s.heldOut.countFolds())})
	}
	s.state = cmp.Or(s.control.Resume, fresh)
	if s.state.job != fresh.job {
		return inputerror.Errorf("the sweep to resume was of another matrix, or had other options: it was %s, and this is %s", s.state.job, fresh.job)
	}
	if !slices.EqualFunc(s.state.stages, fresh.stages, func(a, b stage) bool { return len(a.trials) == len(b.trials) }) {
		return inputerror.Errorf("the sweep's state is damaged: expected %d stages of %d folds", stageCount, s.heldOut.countFolds())
	}
	s.addFinishedFits(s.state.done)
	return nil
}

// describeInitialization describes the options that Compare and Race accept and Rank does not, for openState.
func (s *selectionContext) describeInitialization() string {
	o := s.Options
	var checksums []uint64
	for _, factor := range []mat.Matrix{o.InitW, o.InitH, o.FixW, o.FixH} {
		checksums = append(checksums, computeChecksum(factor, o.Threads))
	}
	return fmt.Sprintf("seed %d, init %s, given factors %x, smoothing %g, %g", o.Seed, o.Init, checksums, o.SmoothW.Lambda, o.SmoothH.Lambda)
}

// computeChecksum returns the checksum of the positive entries of x, or 0 if x is nil.
func computeChecksum(x mat.Matrix, threads int) uint64 {
	h := holdout{threads: threads}
	if x != nil {
		h.summarize(matrix.Of(x))
	}
	return h.checksum
}

// recordFit counts a fit that has been added to the state, and passes the state to the checkpoint callback.
func (s *selectionContext) recordFit() error {
	if s.state.done++; s.control.Checkpoint == nil {
		return nil
	}
	return s.control.Checkpoint(s.state)
}

// stageFit is one fit of a stage. If it represents all restarts of the stage, start and Seed are unset.
type stageFit struct {
	nmf.Job
	*stage
	start int
}

// fitPending runs the first startCount restarts of each stage on wholeMatrix or on a fold, except those for which hasEnded is true. It
// calls done as each fit finishes.
func (s *selectionContext) fitPending(ctx context.Context, fold int, stages []stageFit, startCount int,
	hasEnded func(stageFit) bool, done func(stageFit, *nmf.Model, error) error) error {
	var fits []stageFit
	var jobs []nmf.Job
	for _, f := range stages {
		for f.start = range startCount {
			if f.Seed = nmf.RestartSeed(s.Options.Seed, f.start); !hasEnded(f) {
				fits, jobs = append(fits, f), append(jobs, f.Job)
			}
		}
	}
	return s.fitEach(ctx, fold, jobs, func(job int, m *nmf.Model, err error) error { return done(fits[job], m, err) })
}

// fitFolds fits each stage to the matrix without each fold in turn, and keeps the
// predictions of that fold. The solver is momentum, which accepts missing entries. Naming it saves the time of repairs.
func (s *selectionContext) fitFolds(ctx context.Context, stages []stageFit, restarts int) (err error) {
	stages = slices.Clone(stages)
	for i := range stages {
		stages[i].Solver = nmf.SolverMomentum
	}
	for fold := 0; fold < s.heldOut.countFolds() && err == nil; fold++ {
		hasEnded := func(f stageFit) bool { return slices.Contains(f.trials[fold].Ended, f.start) }
		err = s.fitPending(ctx, fold, stages, s.heldOut.countFoldRestarts(restarts), hasEnded, func(f stageFit, m *nmf.Model, err error) error {
			if err != nil {
				return err
			}
			f.trials[fold].addFit(f.start, m, s.heldOut.getFold(fold))
			return s.recordFit()
		})
	}
	return err
}

// keepBest records a fit of the whole matrix, and keeps its model if that is the stage's best.
func (s *selectionContext) keepBest(st *stage, start int, m *nmf.Model) error {
	if st.endedStarts = append(st.endedStarts, start); st.best == nil || isBetterFit(m.Objective, start, st.best.Objective, st.bestStart) {
		st.best, st.bestStart = m, start
	}
	return s.recordFit()
}

// exportBest returns a copy of the stage's best model, with the labels and the preprocessing, which a saved state omits.
func (s *selectionContext) exportBest(st *stage) *nmf.Model {
	m := *st.best
	m.W.RowLabels, m.H.ColLabels = s.X.Labels()
	m.Notes = slices.Clone(m.Notes)
	s.Record(&m)
	return &m
}
