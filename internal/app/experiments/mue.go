package experiments

import (
	"fmt"
	"math"
	"slices"
	"sort"

	"betanmf/internal/app/measure"
	"betanmf/internal/app/report"
	"betanmf/nmf"
)

var mue = Experiment{
	Name: "mue-2024", Title: "Multiplicative updates with and without extrapolation", Needs: []string{"cbcl"},
	Citation: "L. T. K. Hien, V. Leplat and N. Gillis (2024). Block majorization minimization with extrapolation and application to β-NMF. arXiv:2401.06646.",
	run: func(ex *experimentContext) {
		const k, iterations, checked = 49, 100, 54
		starts := ex.chooseSize(5, 1)
		ex.describeSetup("The CBCL faces, 361×2,429, at rank %d and β = 1.5. MU and MUe run for %d iterations from the same random starts (%d). "+
			"The first iteration at which MUe's loss is at most MU's last is found by bisection.", k, iterations, starts)
		x := ex.loadDataset("cbcl")
		var curves [2][]report.Series
		var iterationCounts []float64
		lower := 0
		ex.addRow("start", "mu_loss", "mue_loss", "mue_iterations_to_mu_loss")
		for start := range starts {
			ex.reportProgress(start, starts)
			fit := func(solver nmf.Solver, iterations int) *nmf.Model {
				return ex.fit(x, k, nmf.Options{Beta: new(1.5), Solver: solver, MaxIter: iterations, Seed: ex.getSeed(start)})
			}
			plain, fast, reached := fit(nmf.SolverMU, iterations), fit(nmf.SolverMUE, iterations), math.Inf(1)
			if fast.Divergence < plain.Divergence {
				lower++
				reached = float64(1 + sort.Search(iterations-1, func(i int) bool { return fit(nmf.SolverMUE, i+1).Divergence <= plain.Divergence }))
			}
			for i, m := range []*nmf.Model{plain, fast} {
				curves[i] = append(curves[i], getLossCurve("", m, func(loss float64) float64 { return loss }))
			}
			iterationCounts = append(iterationCounts, reached)
			ex.addRow(start+1, plain.Divergence, fast.Divergence, reached)
		}
		ex.addClaim("After 100 iterations, MUe's loss is below MU's from every start.", lower == starts, "from %d of %d", lower, starts)
		ex.addClaim(fmt.Sprintf("As checked, MUe reaches MU's final loss by iteration %d, in the median.", checked), measure.Median(iterationCounts) <= checked,
			"by iteration %g; from %g to %g", measure.Median(iterationCounts), slices.Min(iterationCounts), slices.Max(iterationCounts))
		checkedIterations := curves[0][0].X[1:]
		ex.addFigure("loss", report.Lines{Title: "Mean loss; the dashes mark where MUe reaches MU's last", X: iterationAxis, Y: report.Axis{Label: "divergence", Log: true},
			Series: []report.Series{averageCurves("MU", curves[0], checkedIterations), averageCurves("MUe", curves[1], checkedIterations)}, Marks: []float64{min(measure.Median(iterationCounts), iterations)}, Size: report.Size{Width: 480, Height: 240}})
	},
}
