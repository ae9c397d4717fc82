package experiments

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"betanmf/datasets"
	"betanmf/gpu"
	"betanmf/internal/app/must"
	"betanmf/internal/app/report"
	"betanmf/nmf"
	"betanmf/spike"
)

var sap = Experiment{
	Name: "sap-2017", Title: "SPIKE's iterations against dominance, and its time against partitions",
	Citation: "A. Li, R. Serban and D. Negrut (2017). Analysis of a splitting approach for the parallel solution of linear systems on GPU cards. SIAM Journal on Scientific Computing 39, C215–C237.",
	run: func(ex *experimentContext) {
		const k, tolerance, dominant, weak = 200, 1e-6, 0.08, 0.04
		variants, lengths := []spike.Variant{spike.Coupled, spike.Decoupled}, []int{4000, 2500}
		n, limit := ex.chooseSize(40_000, 20_000), ex.chooseSize(100, 20)
		if ex.options.Device == nmf.DeviceGPU && !ex.options.Quick {
			n = 200_000
		}
		dominances := ex.chooseSize([]float64{1.2, 0.8, 0.4, 0.2, 0.1, dominant, 0.06, weak}, []float64{1, 0.2, dominant, weak})
		counts := slices.DeleteFunc(ex.chooseSize([]int{1, 2, 5, 10, 20, 50, 100, 200}, []int{1, 4, 16}), func(p int) bool { return n/p < 4*k })
		ex.describeSetup("A band of %d rows and the half-bandwidth %d, with entries uniform on [−10, 10] and a diagonal of d times the absolute sum of the rest of its row. "+
			"BiCGStab(2) in f64, with SPIKE in f32 as its preconditioner and no fallback, has %d iterations to reach a relative residual of %g for a random right-hand side. "+
			"Against d, the coupled variant has %d partitions and the decoupled one %d. Against the partitions P, d is 1, and the time is that of the factorization and the iterations, in the quicker of two runs.",
			n, k, limit, tolerance, n/lengths[0], n/lengths[1])
		if n < 200_000 {
			ex.addNote("The authors' matrix, which a full run on the GPU uses, has 200,000 rows. This one is shorter, with partitions of the same length.")
		}
		o := spike.Options{Tolerance: tolerance, MaxIterations: limit, NoFallback: true, Method: spike.BiCGStab, Precision: spike.F32, Threads: ex.options.Threads}
		if ex.options.Device == nmf.DeviceGPU {
			o.Device = must.Get(gpu.Open())
		}
		b := generateMatrix(1, n, ex.newRandom(0).NormFloat64).RawRowView(0)
		ex.addRow("sweep", "variant", "d", "partitions", "converged", "iterations", "relative_residual", "factorization_ms", "iterations_ms")
		record := func(sweep string, d float64, s spikeRun) {
			ex.addRow(sweep, o.Variant, d, o.Partitions, !math.IsInf(s.iterations, 1), s.Iterations, s.Residual, s.factorization, s.solution)
		}

		iterationCounts := []report.Series{{Name: "coupled", X: dominances, Dots: true}, {Name: "decoupled", X: dominances, Dots: true}}
		for i, d := range dominances {
			ex.reportProgress(i, len(dominances)+len(counts))
			a := must.Get(datasets.Band(n, k, d, ex.options.Seed))
			for v := range variants {
				o.Variant, o.Partitions = variants[v], n/lengths[v]
				s := ex.timeSolve(a, b, o, 1)
				iterationCounts[v].Y = append(iterationCounts[v].Y, s.iterations)
				record("dominance", d, s)
			}
		}
		end := slices.Index(dominances, dominant) + 1
		coupled, decoupled := iterationCounts[0].Y[:end], iterationCounts[1].Y[:end]
		ex.addClaim(fmt.Sprintf("Down to d = %g, the coupled variant needs at most one iteration.", dominant), slices.Max(coupled) <= 1, "%s at d = %s", formatList("%g", coupled), formatList("%g", dominances[:end]))
		ex.addClaim("There the decoupled variant converges too, but needs more, and never fewer as d falls.",
			slices.Min(decoupled) > slices.Max(coupled) && slices.IsSorted(decoupled) && decoupled[end-1] <= float64(limit), "%s", formatList("%g", decoupled))
		last := len(dominances) - 1
		failures := countIf(iterationCounts, func(s report.Series) bool { return math.IsInf(s.Y[last], 1) })
		ex.addClaim(fmt.Sprintf("At d = %g, both fail.", weak), failures == 2, "%d of 2 failed", failures)
		ex.addFigure("iterations", report.Lines{Title: "Iterations; a run that failed has no point", X: report.Axis{Label: "d", Log: true, Include: dominances}, Y: report.Axis{Log: true}, Series: iterationCounts})

		a := must.Get(datasets.Band(n, k, 1, ex.options.Seed))
		ps := mapSlice(counts, func(p int) float64 { return float64(p) })
		times := []report.Series{{Name: "coupled"}, {Name: "decoupled"}, {Name: "coupled, factorization"}, {Name: "decoupled, factorization"}}
		for i, p := range counts {
			ex.reportProgress(len(dominances)+i, len(dominances)+len(counts))
			for v := range variants {
				o.Variant, o.Partitions = variants[v], p
				s := ex.timeSolve(a, b, o, 2)
				must.Assert(!math.IsInf(s.iterations, 1), "%s SPIKE did not converge at d = 1 and P = %d", o.Variant, p)
				times[v].Y, times[2+v].Y = append(times[v].Y, s.factorization+s.solution), append(times[2+v].Y, s.factorization)
				record("partitions", 1, s)
			}
		}
		gains := mapSlice(times[:2], func(s report.Series) float64 { return s.Y[0] / slices.Min(s.Y[1:]) })
		ex.addClaim("Partitions pay: for each variant, the best P is at least a tenth quicker than a single partition.", slices.Min(gains) >= 1.1, "coupled %.2f and decoupled %.2f times as quick", gains[0], gains[1])
		last = len(counts) - 1
		ex.addClaim(fmt.Sprintf("Coupling costs: at P = %d, the decoupled variant is factorized sooner.", counts[last]), times[3].Y[last] < times[2].Y[last], "%.1f against %.1f ms", times[3].Y[last], times[2].Y[last])
		for i := range times {
			times[i].X, times[i].Dots = ps, true
		}
		ex.addFigure("time", report.Lines{Title: "Time at d = 1", X: report.Axis{Label: "P", Log: true}, Y: report.Axis{Label: "milliseconds", Log: true}, Series: times})
	},
}

// spikeRun is the result and the timing of one SPIKE solve.
type spikeRun struct {
	spike.Result
	iterations              float64 // +Inf if it failed
	factorization, solution float64 // milliseconds
}

// timeSolve returns the fastest of the given number of runs.
func (ex *experimentContext) timeSolve(a *spike.Band, b []float64, o spike.Options, runs int) (fastest spikeRun) {
	for run := range runs {
		must.Do(ex.ctx.Err())
		solver := must.Get(spike.NewBanded(a, o))
		x, startTime := make([]float64, len(b)), time.Now()
		result, err := solver.Solve(x, b)
		s := spikeRun{result, result.Iterations, 1e3 * solver.Factorization.Seconds(), 1e3 * time.Since(startTime).Seconds()}
		if solver.Close(); errors.Is(err, spike.ErrTolerance) {
			s.iterations = math.Inf(1)
		} else {
			must.Do(err)
		}
		if run == 0 || s.factorization+s.solution < fastest.factorization+fastest.solution {
			fastest = s
		}
	}
	return fastest
}
