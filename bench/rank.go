package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"betanmf/internal/app/measure"
	"betanmf/internal/app/must"
	"betanmf/matrix"
	"betanmf/nmf"
	"betanmf/selection"
)

const sweepRestarts = 50

var sweepRanks = []int{2, 3, 4, 5}

// sweepResult is a sweep's time, loss and mean iteration count, and the cophenetic correlation at each rank.
type sweepResult struct {
	Seconds, Loss, Iterations float64
	Cophenetic                []float64
}

func (s sweepResult) formatTiming() string { return formatTiming(s.Seconds, int(s.Iterations+0.5)) }
func (s sweepResult) formatCophenetic() string {
	return strings.Trim(fmt.Sprintf("%.4f", s.Cophenetic), "[]")
}

func (b *bench) runRankSuite() {
	b.writeCPUHeading("A sweep over ranks on the CPU")
	b.writeLine("The job is `rank -k 2..5 --restarts %d` on Golub, 5000×38. scikit-learn loops over `NMF(k, init=\"random\", max_iter=2000)`", sweepRestarts)
	b.writeLine("at its default tolerance, and takes the consensus with SciPy. A sweep's loss is the median of each rank's restarts, averaged over the")
	b.writeLine("ranks. betanmf stops as early as reaches that loss, and its time also has the held-out fits, the silhouettes and the consensus factors.")
	b.writeLine("Times are milliseconds, with the mean iterations in brackets. The last three columns are betanmf under its defaults.")
	x := golub()
	b.withCPUPeer("rank_peer.py", func(sklearn *peer) {
		sklearn.loadMatrix(x)
		b.startTable("Sweeps", "Job", "Loss", "scikit-learn", "betanmf", "Stopped by", "Ratio", "Target", "Default sweep", "Its loss", "Its ratio")
		var copheneticRows [][]any
		for _, beta := range []float64{1, 2} {
			if name := fmt.Sprint("β=", beta); b.selectRow(name) {
				copheneticRows = append(copheneticRows, b.writeSweepRow(name, x, beta, sklearn))
			}
		}
		b.startTable("Cophenetic correlation at k = 2, 3, 4 and 5", "Job", "scikit-learn", "betanmf", "Default sweep")
		for _, row := range copheneticRows {
			b.writeRow(row...)
		}
	})
}

// writeSweepRow writes the row of times, and returns the row of cophenetic correlations.
func (b *bench) writeSweepRow(name string, x matrix.Matrix, beta float64, sklearn *peer) []any {
	var theirs, ours, defaults sweepResult
	getRule := sync.OnceValue(func() stoppingRule { return findEarliestStop(x, beta, theirs.Loss) })
	seconds := b.measureMedians(func() float64 {
		theirs = sklearn.call[sweepResult]("run_sweep", args{"ranks": sweepRanks, "restarts": sweepRestarts, "beta": beta})
		return theirs.Seconds
	}, func() float64 {
		ours = runSweep(x, beta, getRule())
		return ours.Seconds
	}, func() float64 {
		defaults = runSweep(x, beta, stoppingRule{})
		return defaults.Seconds
	})
	theirs.Seconds, ours.Seconds, defaults.Seconds = seconds[0], seconds[1], seconds[2]
	b.writeRow(name, formatLoss(theirs.Loss), theirs.formatTiming(), ours.formatTiming(), getRule(), formatSpeedup(theirs.Seconds/ours.Seconds, 10),
		defaults.formatTiming(), formatLoss(defaults.Loss), formatRatio(theirs.Seconds/defaults.Seconds))
	return []any{name, theirs.formatCophenetic(), ours.formatCophenetic(), defaults.formatCophenetic()}
}

// stoppingRule is an iteration limit or a tolerance. Zero selects the default.
type stoppingRule struct {
	iterations int
	tol        float64
}

func (s stoppingRule) String() string {
	if s.iterations > 0 {
		return fmt.Sprintf("`--max-iter %d`", s.iterations)
	}
	return fmt.Sprintf("`--tol %g`", s.tol)
}

func runSweep(x matrix.Matrix, beta float64, rule stoppingRule) sweepResult {
	o := nmf.Options{Beta: &beta, MaxIter: rule.iterations, Tol: new(cmp.Or(rule.tol, nmf.DefaultTol)), Samples: nmf.Columns, Device: nmf.DeviceCPU}
	sweep := must.Get(selection.Rank(context.Background(), x, sweepRanks, selection.RankOptions{Fit: o, Restarts: sweepRestarts}))
	result := sweepResult{Seconds: sweep.Time.Seconds()}
	for _, rank := range sweep.Ranks {
		result.Loss += measure.Median(rank.Objectives) / float64(len(sweepRanks))
		result.Iterations += rank.Iterations / float64(len(sweepRanks))
		result.Cophenetic = append(result.Cophenetic, rank.Cophenetic)
	}
	return result
}

// findEarliestStop returns the cheapest rule that reaches a loss to within 1e-5, the precision that the table
// shows. Iteration limits come first, because no tolerance stops a fit before 30 iterations.
func findEarliestStop(x matrix.Matrix, beta, loss float64) stoppingRule {
	rules := []stoppingRule{{iterations: 10}, {iterations: 15}, {iterations: 20}, {iterations: 25},
		{tol: 3e-3}, {tol: 1e-3}, {tol: 5e-4}, {tol: 3e-4}, {tol: 2e-4}, {tol: 1e-4}, {tol: 3e-5}, {tol: 1e-5}, {tol: 1e-6}}
	index := slices.IndexFunc(rules, func(rule stoppingRule) bool { return runSweep(x, beta, rule).Loss <= loss*(1+1e-5) })
	must.Assert(index >= 0, "no sweep reaches the peer's loss of %.8g", loss)
	return rules[index]
}
