package experiments

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/app/measure"
	"betanmf/internal/app/report"
	"betanmf/matrix"
	"betanmf/nmf"
)

var fevotteIdier = Experiment{
	Name: "fevotte-idier-2011", Title: "Majorization-equalization against the other rules",
	Citation: "C. Févotte and J. Idier (2011). Algorithms for nonnegative matrix factorization with the β-divergence. Neural Computation 23, 2421–2456.",
	run: func(ex *experimentContext) {
		const m, n, k, level = 10, 25, 5, 1e-8
		betas, solvers, names := []float64{0.5, 1.5, 2}, []nmf.Solver{nmf.SolverMU, nmf.SolverHeuristic, nmf.SolverME}, []string{"MM", "heuristic", "ME"}
		draws, iterations, steps := ex.chooseSize(40, 8), 20_000, ex.chooseSize(100, 20)
		ex.describeSetup("%d matrices of %d×%d and exact rank %d, whose factors' entries are |N(0, 1)|. On each, MM, the heuristic rule and ME (θ = 0.95) run in f64 from one random start, "+
			"for up to %d iterations. The iteration at which the loss per entry reaches %g is interpolated between checks. On the first matrix, the loss is also computed after each of %d iterations. "+
			"For β from 1 to 2, the heuristic rule is MM.", draws, m, n, k, iterations, level, steps)
		ex.addNote("The sizes and θ were not confirmed against the paper's text. A smaller check in NumPy, at β = 0.5, had medians of 1,911, 1,192 and 861 iterations.")
		var jobs []nmf.Job
		for _, beta := range betas {
			for _, solver := range solvers {
				jobs = append(jobs, nmf.Job{K: k, Beta: &beta, Solver: solver})
			}
		}
		curves, failures := make([][]report.Series, len(jobs)), make([]int, len(solvers))
		for draw := range draws {
			ex.reportProgress(draw, draws)
			r := ex.newRandom(draw)
			halfNormal := func() float64 { return math.Abs(r.NormFloat64()) }
			var x mat.Dense
			x.Mul(generateMatrix(m, k, halfNormal), generateMatrix(k, n, halfNormal))
			for j := range jobs {
				jobs[j].Seed = ex.getSeed(draw)
			}
			// This tolerance stops a fit at a loss far below the level.
			models := ex.fitEach(&x, jobs, nmf.Options{MaxIter: iterations, Tol: new(1e-7), Precision: matrix.F64})
			for j, job := range jobs {
				curves[j] = append(curves[j], getLossCurve(names[j%3], models[j], func(loss float64) float64 { return loss / (m * n) }))
				if draw == 0 {
					_, failed := ex.fitStepwise(&x, k, nmf.Options{Beta: job.Beta, Solver: job.Solver, Seed: job.Seed, MaxIter: steps})
					failures[j%3] += failed
				}
			}
		}
		ex.addClaim("MM, the heuristic rule and ME are monotone at β = 0.5, 1.5 and 2.", slices.Max(failures) == 0, "of %d iterations each, %s failed to lower the loss", steps*len(betas), formatList("%d", failures))
		ex.addRow("beta", "rule", "runs", "reached", "median_iterations", "strictly_fastest")
		for b, beta := range betas {
			iterationCounts := mapSlice(curves[3*b:][:3], func(runs []report.Series) []float64 {
				return mapSlice(runs, func(s report.Series) float64 { return findCrossing(s, level) })
			})
			winCounts := make([]int, len(solvers))
			figure := report.Lines{Title: fmt.Sprintf("β = %g, the first matrix", beta), X: report.Axis{Label: "iteration", Log: true}, Y: report.Axis{Label: "loss per entry", Log: true}, Size: thirdWidthSize}
			for s, name := range names {
				for draw, iterationCount := range iterationCounts[s] {
					if iterationCount < min(iterationCounts[(s+1)%3][draw], iterationCounts[(s+2)%3][draw]) {
						winCounts[s]++
					}
				}
				ex.addRow(beta, name, draws, countIf(iterationCounts[s], func(v float64) bool { return !math.IsInf(v, 1) }), math.Round(measure.Median(iterationCounts[s])), winCounts[s])
				figure.Series = append(figure.Series, curves[3*b+s][0])
			}
			ex.addFigure(fmt.Sprint("beta", beta), figure)
			ex.addClaim(fmt.Sprintf("At β = %g, ME needs the fewest iterations on most matrices.", beta), 2*winCounts[2] > draws,
				"on %d of %d; the medians of MM, heuristic and ME are %s", winCounts[2], draws, formatList("%.0f", mapSlice(iterationCounts, measure.Median)))
		}
	},
}
