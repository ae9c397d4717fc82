package selection

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/internal/optionname"
	"betanmf/matrix"
	"betanmf/nmf"
)

// maxRestarts is the maximum number of restarts for one β or one rank.
const maxRestarts = 10_000

// Progress is the state of a running Compare, Race or Rank.
type Progress struct {
	// Done is the number of finished fits, and Total is the number of all fits.
	Done, Total int
	// Fraction estimates the fraction of the work that is done, including the fits in progress.
	Fraction float64
}

// Control has the options for observing and resuming a sweep, which Compare, Race and Rank share.
type Control struct {
	// Resume continues an unfinished sweep of the same matrix with the same options. Only the device and the thread count may
	// differ. The sweep modifies the State.
	Resume *State
	// Progress, if set, is called several times a second, on the caller's goroutine.
	Progress func(Progress)
	// Checkpoint, if set, is called on the caller's goroutine as each fit finishes. It receives the sweep's own State, which is
	// modified only on that goroutine. An error from it ends the sweep.
	Checkpoint func(*State) error
}

// selectionContext is the state that the fits of one Compare, Race or Rank share.
type selectionContext struct {
	*nmf.ValidatedInput
	rows, cols int
	heldOut    *holdout

	control  Control
	state    *State
	progress Progress
}

func checkCommonOptions(o nmf.Options, restarts, minRestarts int) error {
	switch {
	case restarts < minRestarts || restarts > maxRestarts:
		return inputerror.NewRangeError("Restarts", restarts, fmt.Sprintf("from %d to %d", minRestarts, maxRestarts))
	case o.Resume != nil || o.TimeLimit != 0 || o.Restarts != 0:
		return inputerror.Errorf("fits that are compared must run from initialization to completion; leave Resume, TimeLimit and Restarts out of their options")
	case restarts > 1 && (o.InitW != nil || cmp.Or(o.Init, nmf.InitRandom) != nmf.InitRandom):
		return inputerror.Errorf("restarts differ only if they begin at random; leave out {Init}, {InitW} and {InitH}")
	}
	return nil
}

func newSelectionContext(x mat.Matrix, o nmf.Options, control Control) (*selectionContext, error) {
	o.Progress = nil
	a, err := nmf.ValidateInput(x, o)
	if err != nil {
		return nil, err
	}
	s := &selectionContext{ValidatedInput: a, control: control}
	s.rows, s.cols = a.X.Dims()
	return s, nil
}

// addFinishedFits counts finished fits, and reports the progress.
func (s *selectionContext) addFinishedFits(fits int) {
	s.progress.Done += fits
	s.reportProgress(float64(s.progress.Done))
}

// reportProgress reports that the work of the given number of fits is done. The number may be fractional.
func (s *selectionContext) reportProgress(fits float64) {
	if s.progress.Fraction = max(s.progress.Fraction, fits/float64(s.progress.Total)); s.control.Progress != nil {
		s.control.Progress(s.progress)
	}
}

// newProgressCallback returns the nmf.Options.Progress for a batch of the given number of fits.
func (s *selectionContext) newProgressCallback(fits int) func(nmf.Progress) {
	before := float64(s.progress.Done)
	return func(p nmf.Progress) {
		s.reportProgress(before + float64(fits)*float64(p.Iteration)/float64(max(p.Expected, p.Iteration, 1)))
	}
}

// fitEach calls nmf.FitEach on wholeMatrix or on a fold. It does not call done for interrupted fits.
func (s *selectionContext) fitEach(ctx context.Context, fold int, jobs []nmf.Job, done func(job int, m *nmf.Model, err error) error) error {
	if len(jobs) == 0 {
		return nil
	}
	if err := s.broadcastJob(fold); err != nil {
		return err
	}
	return s.withFold(fold, func(x matrix.Matrix, o nmf.Options) error {
		o.Progress = s.newProgressCallback(len(jobs))
		return nmf.FitEach(ctx, x, jobs, o, func(job int, m *nmf.Model, err error) error {
			if ctx.Err() != nil && err != nil {
				return nil
			}
			if m != nil && m.Device == nmf.DeviceGPU && o.Group == nil {
				s.Options.Device = m.Device // the GPU is initialized now, so it is faster for the remaining fits too
			}
			defer s.addFinishedFits(1)
			return done(job, m, err)
		})
	})
}

// withFold calls use with the whole matrix, or with the matrix in which the entries of one fold are missing.
func (s *selectionContext) withFold(fold int, use func(matrix.Matrix, nmf.Options) error) error {
	if fold == wholeMatrix {
		return use(s.X, s.Options)
	}
	o, entries := s.Options, s.heldOut.getFold(fold)
	o.Init, o.InitW, o.InitH = nmf.InitRandom, nil, nil // given initial factors may depend on the held-out entries
	if x, inBlocks := s.X.(*matrix.Blocks); inBlocks {
		return use(maskBlocks(x, entries, o.Threads), o)
	}
	x, dense := s.X.(*matrix.Dense)
	if !dense || !s.Owned {
		if err := memory.Check(float64(s.X.Bytes()), "a copy of the matrix to hold entries out of", "choose fewer features with {TopVariable}"); err != nil {
			return err
		}
	}
	if !dense {
		masked, err := maskSparse(s.X.(*matrix.Sparse), entries, o.Threads)
		if err != nil {
			return err
		}
		o.InPlace = true
		return use(masked, o)
	}
	if !s.Owned {
		x = x.Copy(x.Precision())
		s.X, s.Owned = x, true
	}
	maskDense(x, entries)
	defer func() {
		for _, e := range entries {
			x.Set(e.row, e.col, e.value)
		}
	}()
	return use(x, o)
}

// noteUnconverged returns the note for fits that stopped at MaxIter, if there are any.
func noteUnconverged(count, total int, o nmf.Options) []string {
	if count == 0 || *o.Tol == 0 {
		return nil
	}
	return []string{optionname.Sprintf("%d of the %d fits had not converged after %d iterations; raise {MaxIter} to be sure of them.", count, total, o.MaxIter)}
}

// sortUnique returns the distinct values in ascending order.
func sortUnique[T int | float64](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
