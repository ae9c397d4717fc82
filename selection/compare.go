package selection

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/internal/optionname"
	"betanmf/matrix"
	"betanmf/nmf"
)

// CompareOptions configures Compare.
type CompareOptions struct {
	// Fit has the options of every fit, except Beta. Restart r has the seed nmf.RestartSeed(Fit.Seed, r).
	Fit nmf.Options
	// Betas are the values to compare. Nil means 0, 0.5, 1 and 2.
	Betas []float64
	// Restarts is the number of fits at each β, of which the best is kept. Zero means 1.
	Restarts int
	Control
}

// Comparison is the result of Compare.
type Comparison struct {
	// Fits are sorted by ascending β. Each slice in a BetaFit has an element for each of the Fits.
	Fits    []BetaFit
	Skipped []Skipped
	// Best is the index of the fit whose β is recommended, and Reason explains the choice. Decisive is false if the data cannot
	// distinguish that β from the others that are Tied.
	Best     int
	Decisive bool
	Reason   string
	// Criterion is the kind of quasi-likelihood that the scores use.
	Criterion Criterion

	Restarts int
	// HeldOut is the total number of held-out entries, and Folds is the number of folds.
	HeldOut, Folds int
	Time           time.Duration
	Notes          []string
}

// BetaFit is the fit at one β.
type BetaFit struct {
	Beta  float64
	Model *nmf.Model
	// Divergences has the model's divergence from X under each β. If one is +Inf, Unexplained counts the positive entries of X at
	// which W·H is 0.
	Divergences []float64
	Unexplained int
	// HeldOut has the divergence of the held-out entries under each β, divided by that of a baseline of row and column means.
	HeldOut []float64
	// Agreement has the mean cosine between this fit's components and each fit's, as Match pairs them.
	Agreement []float64

	// Score is the held-out log quasi-likelihood in nats per entry, minus that of the baseline with a constant variance. ScoreError is
	// the standard error of its difference from the best score.
	Score, ScoreError float64
	// Dispersion is the φ of the variance φ·μ^(2−β). It depends on the units of X.
	Dispersion float64
	// Tied says that this β is the best, or that the data cannot distinguish it from the best.
	Tied bool
}

// Skipped is a fit that could not be made.
type Skipped struct {
	Beta   float64
	Solver nmf.Solver
	Reason string
}

func (s Skipped) formatNote() string {
	return fmt.Sprintf("β = %g was skipped: %s.", s.Beta, s.Reason)
}

// getSkipReason returns the text of a fit's input error, without the hint that applies only to a single fit.
func getSkipReason(rejection error) string {
	if option, ok := errors.AsType[*nmf.OptionError](rejection); ok && option.Field == "Solver" {
		for errors.Unwrap(rejection) != nil {
			rejection = errors.Unwrap(rejection)
		}
	}
	return rejection.Error()
}

func (o CompareOptions) withDefaults() CompareOptions {
	if o.Betas == nil {
		o.Betas = []float64{0, 0.5, 1, 2}
	}
	o.Betas, o.Restarts = sortUnique(o.Betas), cmp.Or(o.Restarts, 1)
	return o
}

// maxBetas is the maximum number of βs in one comparison.
const maxBetas = 32

// Check returns the errors of Compare that do not depend on the data.
func (o CompareOptions) Check(k int) error {
	if o = o.withDefaults(); len(o.Betas) == 0 || len(o.Betas) > maxBetas {
		return inputerror.Errorf("{Betas} has %d values; give from 1 to %d, as in 0,0.5,1,2", len(o.Betas), maxBetas)
	}
	var rejections []error
	for _, beta := range o.Betas {
		if o.Fit.Beta = &beta; !matrix.Finite(beta) {
			return inputerror.Errorf("{Betas} has %v; give finite numbers", beta)
		} else if err := o.Fit.Check(k); err != nil {
			rejections = append(rejections, err)
		}
	}
	if len(rejections) == len(o.Betas) {
		return rejections[0]
	}
	return checkCommonOptions(o.Fit, o.Restarts, 1)
}

// Compare fits x at rank k under each β, from the same seeds, and recommends the β whose noise model best explains held-out entries.
// It skips a β that cannot be fitted, and returns an error if none can.
func Compare(ctx context.Context, x mat.Matrix, k int, o CompareOptions) (*Comparison, error) {
	startTime := time.Now()
	if err := o.Check(k); err != nil {
		return nil, err
	}
	o = o.withDefaults()
	s, err := newSelectionContext(x, o.Fit, o.Control)
	if err != nil {
		return nil, err
	}
	s.heldOut = newHoldout(s.X, s.Weights, s.Options.Seed, s.Options.Threads)
	s.progress.Total = len(o.Betas) * (o.Restarts + s.heldOut.countFolds()*s.heldOut.countFoldRestarts(o.Restarts))
	c := &comparer{selectionContext: s, k: k, Restarts: o.Restarts, HeldOut: len(s.heldOut.entries), Folds: s.heldOut.countFolds()}
	settings := fmt.Sprintf("rank %d, βs %v, %d restarts, %s", k, o.Betas, o.Restarts, s.describeInitialization())
	if err := s.openState(settings, len(o.Betas)); err != nil {
		return nil, err
	}
	fitted, err := c.fitWholeMatrix(ctx, o.Betas)
	if err == nil {
		err = s.fitFolds(ctx, fitted, o.Restarts)
	}
	if s.stopWorkers(err); err == nil {
		err = c.measureFits()
	}
	if err != nil {
		return nil, err
	}
	var predicted [][]float64
	for _, f := range fitted {
		predicted = append(predicted, concatPredictions(f.trials))
	}
	c.computeScores(predicted)
	c.explainChoice(predicted)
	c.collectNotes()
	c.Time = time.Since(startTime)
	return &c.Comparison, nil
}

// comparer is the state of one call of Compare.
type comparer struct {
	*selectionContext
	Comparison
	k int
}

// Betas returns the β of each fit.
func (c *Comparison) Betas() (betas []float64) {
	for _, f := range c.Fits {
		betas = append(betas, f.Beta)
	}
	return betas
}

// fitWholeMatrix keeps the best model of the whole matrix at each β, and returns the stages of the βs that could be fitted.
func (c *comparer) fitWholeMatrix(ctx context.Context, betas []float64) (fitted []stageFit, err error) {
	var stages []stageFit
	for b := range betas {
		stages = append(stages, stageFit{K: c.k, Beta: &betas[b], Solver: c.Options.Solver, stage: &c.state.stages[b]})
	}
	rejections := map[float64]error{}
	hasEnded := func(f stageFit) bool { return slices.Contains(f.endedStarts, f.start) }
	err = c.fitPending(ctx, wholeMatrix, stages, c.Restarts, hasEnded, func(f stageFit, m *nmf.Model, err error) error {
		switch {
		case errors.Is(err, nmf.ErrInput):
			rejections[*f.Beta] = err
			return nil
		case err != nil:
			return err
		}
		return c.keepBest(f.stage, f.start, m)
	})
	if err != nil {
		return nil, err
	}
	for _, f := range stages {
		if f.best == nil {
			c.Skipped = append(c.Skipped, Skipped{*f.Beta, f.Solver, getSkipReason(rejections[*f.Beta])})
			c.addFinishedFits(c.heldOut.countFoldRestarts(c.Restarts) * c.Folds)
			continue
		}
		fitted, c.Fits = append(fitted, f), append(c.Fits, BetaFit{Beta: *f.Beta, Model: c.exportBest(f.stage)})
	}
	if fitted == nil {
		return nil, rejections[betas[len(betas)-1]]
	}
	return fitted, nil
}

// measureFits sets each fit's divergences, and its agreement with the other fits.
func (c *comparer) measureFits() error {
	var models []*nmf.Model
	for _, f := range c.Fits {
		models = append(models, f.Model)
	}
	for b, reference := range c.Fits {
		divergences, err := c.Divergences(reference.Beta, models)
		if err != nil {
			return err
		}
		divergences[b] = reference.Model.Divergence
		referenceComponents, _ := reference.Model.Components()
		for i := range c.Fits {
			f := &c.Fits[i]
			components, _ := f.Model.Components()
			_, cosines := Match(components, referenceComponents)
			f.Divergences, f.Agreement = append(f.Divergences, divergences[i]), append(f.Agreement, stat.Mean(cosines, nil))
		}
	}
	for i, f := range c.Fits {
		if slices.Contains(f.Divergences, math.Inf(1)) {
			c.Fits[i].Unexplained = countUnexplained(c.X, f.Model, c.Options.Threads)
		}
	}
	return matrix.Err(c.X)
}

// countUnexplained counts the positive entries of x at which W·H is 0.
func countUnexplained(x matrix.Matrix, m *nmf.Model, threads int) int {
	rows, cols := computeSupports(m.W), computeSupports(m.H.T())
	var count atomic.Int64
	visitEntries(x, threads, func(i, j int, v float64) {
		for word, bits := range rows[i] {
			if bits&cols[j][word] != 0 {
				return
			}
		}
		if v > 0 {
			count.Add(1)
		}
	}, nil)
	return int(count.Load())
}

// computeSupports returns a bit set of the positive entries of each row of factor.
func computeSupports(factor mat.Matrix) [][]uint64 {
	rows, k := factor.Dims()
	words := intmath.CeilDiv(k, 64)
	sets := slices.Collect(slices.Chunk(make([]uint64, rows*words), words))
	for i, set := range sets {
		for c := range k {
			set[c/64] |= uint64(intmath.Bit(factor.At(i, c) > 0)) << (c % 64)
		}
	}
	return sets
}

func (c *comparer) collectNotes() {
	unconvergedCount := 0
	for _, f := range c.Fits {
		if f.Model.Stop != nmf.Converged {
			unconvergedCount++
		}
	}
	notes := slices.Clone(c.selectionContext.Notes)
	for _, s := range c.Skipped {
		notes = append(notes, s.formatNote())
	}
	for _, f := range c.Fits {
		for _, note := range f.Model.Notes {
			if !slices.Contains(notes, note) && !strings.Contains(note, optionname.Format("MaxIter")) {
				notes = append(notes, note)
			}
		}
	}
	if c.Options.AlphaW > 0 || c.Options.AlphaH > 0 {
		notes = append(notes, "One penalty weighs differently against each divergence, so this comparison depends on the matrix's units.")
	}
	c.Notes = append(notes, noteUnconverged(unconvergedCount, len(c.Fits), c.Options)...)
}
