package selection

import (
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize/english"

	"betanmf/internal/parallel"
)

const (
	// A β is distinguishable from the best if it trails by more than this many standard errors, and this many nats per entry.
	minStandardErrors, minScoreDifference = 2, 0.005
	// noiselessError is the relative held-out squared error below which the error is mostly due to the stopping tolerance.
	noiselessError = 1e-5
)

// computeScores scores each fit's predictions, and sets Best.
func (c *comparer) computeScores(predictions [][]float64) {
	h, betas := *c.heldOut, c.Betas()
	likelihoods := make([]quasiLikelihood, len(c.Fits))
	c.Criterion = h.chooseCriterion()
	baselineScore := h.estimateMean(h.computeQuasiLikelihood(c.Criterion, 2, h.listBaselines()).terms)
	h.threads = max(parallel.Threads(h.threads)/len(c.Fits), 1) // the fits share the threads
	parallel.For(c.Options.Threads, len(c.Fits), func(i int) {
		f := &c.Fits[i]
		likelihoods[i] = h.computeQuasiLikelihood(c.Criterion, f.Beta, predictions[i])
		f.Score, f.Dispersion = h.estimateMean(likelihoods[i].terms)-baselineScore, likelihoods[i].dispersion
		for _, beta := range betas {
			f.HeldOut = append(f.HeldOut, h.estimateMean(h.computeErrors(beta, predictions[i])))
		}
	})
	// A tie selects the highest β, which is the nearest to the default.
	c.Best = len(c.Fits) - 1
	for i, f := range slices.Backward(c.Fits) {
		if f.Score > c.Fits[c.Best].Score {
			c.Best = i
		}
	}
	for i := range c.Fits {
		gap, standardError := h.estimateDifference(likelihoods[c.Best].terms, likelihoods[i].terms)
		c.Fits[i].ScoreError, c.Fits[i].Tied = standardError, !(gap > max(minStandardErrors*standardError, minScoreDifference))
	}
}

// explainChoice sets Decisive and Reason.
func (c *comparer) explainChoice(predictions [][]float64) {
	best := c.Fits[c.Best]
	var others []string
	next := -1
	for i, f := range c.Fits {
		if i == c.Best {
			continue
		}
		if f.Tied {
			others = append(others, fmt.Sprint(f.Beta))
		}
		if next < 0 || f.Score > c.Fits[next].Score {
			next = i
		}
	}
	tieAll := func(why string) {
		c.Reason = "The data cannot tell: " + why
		for i := range c.Fits {
			c.Fits[i].Tied = true
		}
	}
	switch {
	case next < 0:
		c.Reason = "It is the only β that was fitted."
	case c.HeldOut < minHeldOut:
		tieAll("it has too few entries to hold out.")
	case c.heldOut.estimateMean(c.heldOut.computeErrors(2, predictions[c.Best])) < noiselessError:
		tieAll("this rank fits it exactly, which leaves no noise to judge by.")
	case others != nil:
		c.Reason = fmt.Sprintf("The data cannot tell it from β = %s: it has the best held-out quasi-likelihood, but not by a clear margin.", english.WordSeries(others, "or"))
	default:
		second := c.Fits[next]
		gap := best.Score - second.Score
		c.Decisive, c.Reason = true, fmt.Sprintf("It has the best held-out quasi-likelihood: %.2g nats per entry, or %.0f standard errors, ahead of β = %g. It stands for %s.",
			gap, math.Floor(gap/second.ScoreError), second.Beta, describeNoise(best.Beta))
	}
}

func describeNoise(beta float64) string {
	if name, ok := map[float64]string{
		2: "noise of constant size, as Gaussian noise is", 1: "a variance that grows with the mean, as that of counts does", 0: "noise in proportion to the signal, as gamma noise is",
	}[beta]; ok {
		return name
	}
	return fmt.Sprintf("a variance that goes as the mean to the power %g", 2-beta)
}
