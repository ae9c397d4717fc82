package experiments

import (
	"fmt"
	"math"

	"betanmf/internal/app/must"
	"betanmf/internal/app/report"
	"betanmf/nmf"
)

var nndsvd = Experiment{
	Name: "nndsvd-2008", Title: "Starts from the SVD against random ones", Needs: []string{"cbcl"},
	Citation: "C. Boutsidis and E. Gallopoulos (2008). SVD based initialization: a head start for nonnegative matrix factorization. Pattern Recognition 41, 1350–1362.",
	run: func(ex *experimentContext) {
		const k, early, late, checkedFloor = 49, 10, 300, 0.0743
		seeds, inits := ex.chooseSize(5, 3), []nmf.Init{nmf.InitNNDSVD, nmf.InitRandom, nmf.InitNNDSVDA, nmf.InitNNDSVDAR}[:ex.chooseSize(4, 2)]
		ex.describeSetup("The CBCL faces, 361×2,429, at rank %d: %d multiplicative updates at β = 2 from each kind of start, with %d seeds. The seed also drives the randomized SVD. These updates cannot leave nndsvd's zeros, which nndsvda and nndsvdar fill. "+
			"Values are relative errors in the Frobenius norm, as the mean ± the standard deviation between seeds.", k, late, seeds)
		x := ex.loadDataset("cbcl")
		floor := must.Get(nmf.SVDFloor(ex.ctx, x, k, ex.completeOptions(nmf.Options{})))
		figure := report.Lines{Title: "Error from each start", X: iterationAxis, Y: report.Axis{Label: "relative error"}, Size: report.Size{Width: 480, Height: 240}}
		var first, last [][]float64
		ex.addRow("start", "error_after_10", "error_after_100", "error_after_300", "svd_floor")
		for i, init := range inits {
			ex.reportProgress(i, len(inits))
			models := ex.fitEach(x, ex.makeRestartJobs(k, seeds), nmf.Options{Solver: nmf.SolverMU, Init: init, MaxIter: late})
			curves := mapSlice(models, func(m *nmf.Model) report.Series { return getLossCurve("", m, toRelativeError(m)) })
			after := func(iteration float64) []float64 {
				return mapSlice(curves, func(s report.Series) float64 { return interpolate(s, iteration) })
			}
			first, last = append(first, after(early)), append(last, after(late))
			ex.addRow(init, mean(first[i]), mean(after(100)), mean(last[i]), floor)
			figure.Series = append(figure.Series, averageCurves(string(init), curves, curves[0].X[1:]))
		}
		figure.Series = append(figure.Series, report.Series{Name: "SVD floor", X: []float64{0, late}, Y: []float64{floor, floor}})
		ex.addFigure("errors", figure)
		ex.addClaim("After 10 iterations, the error from NNDSVD is below that from a random start.", mean(first[0]) < mean(first[1]), "%.4f against %.4f", mean(first[0]), mean(first[1]))
		ex.addClaim("As checked, the lead does not last: after 300 the random start is ahead.",
			mean(last[0]) > mean(last[1]), "%.4f against %.4f", mean(last[0]), mean(last[1]))
		for i, checked := range [][2]float64{{0.179, 0.131}, {0.263, 0.100}} {
			ex.addClaim(fmt.Sprintf("The errors from %s agree with the checked %.3f and %.3f, within three deviations between seeds.", []string{"NNDSVD", "a random start"}[i], checked[0], checked[1]),
				agreesWithReference(first[i], checked[0], 1e-3) && agreesWithReference(last[i], checked[1], 1e-3), "%s and %s", formatMeanAndDeviation(first[i]), formatMeanAndDeviation(last[i]))
		}
		ex.addClaim(fmt.Sprintf("The SVD floor is the checked %g, to within its last digit.", checkedFloor), math.Abs(floor-checkedFloor) <= 1e-4, "%.5f", floor)
	},
}
