package experiments

import (
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"betanmf/internal/app/must"
	"betanmf/internal/app/report"
	"betanmf/nmf"
	"betanmf/selection"
)

var brunet = Experiment{
	Name: "brunet-2004", Title: "Consensus clustering of leukaemia samples", Needs: []string{"golub"},
	Citation: "J.-P. Brunet, P. Tamayo, T. R. Golub and J. P. Mesirov (2004). Metagenes and molecular pattern discovery using matrix factorization. PNAS 101, 4164–4169.",
	run: func(ex *experimentContext) {
		const stable = 0.98
		ranks, checked := []int{2, 3, 4, 5}, []float64{0.9998, 0.9895, 0.9894, 0.9694}
		sweeps, restarts := ex.chooseSize(5, 3), ex.chooseSize(50, 12)
		ex.describeSetup("Golub's 5,000 genes in 38 leukaemia samples. Multiplicative updates at β = 1 run to the default tolerance from %d random starts at each rank from 2 to 5. "+
			"A sample joins the component on which it has its greatest weight, as in Brunet's method: the weights are updated first, and keep the scale that the updates leave them. "+
			"The whole sweep is repeated with %d seeds; ± is the standard deviation between them. The maps are the first sweep's.", restarts, sweeps)
		ex.addNote("betanmf rank first scales each component to the sum 1. That takes the start's arbitrary scale out of the clusters, so its correlations differ, and are mostly higher.")
		x := ex.loadDataset("golub")
		_, samples := x.Labels()
		// An iteration updates W first, so the samples go in rows. A fit with penalties on both factors is not rescaled,
		// and these penalties are too small to change a step.
		const negligible = 1e-20
		o := nmf.Options{Beta: new(1.0), Solver: nmf.SolverMU, Tol: new(nmf.DefaultTol), AlphaW: negligible, AlphaH: negligible, L1Ratio: 1}
		cophenetic, dispersion := make([][]float64, len(ranks)), make([][]float64, len(ranks))
		var misclassified []string // one entry per sweep
		for i, k := range ranks {
			ex.reportProgress(i, len(ranks))
			models := ex.fitEach(x.T(), ex.makeRestartJobs(k, sweeps*restarts), o)
			for sweep := range slices.Chunk(models, restarts) {
				c := must.Get(selection.ConsensusOf(sweep))
				if cophenetic[i], dispersion[i] = append(cophenetic[i], c.Cophenetic), append(dispersion[i], c.Dispersion); len(cophenetic[i]) == 1 {
					ex.addFigure(fmt.Sprint("k", k), report.ConsensusMap(&selection.RankResult{K: k, Consensus: c}, nil))
				}
				if k == 2 {
					misclassified = append(misclassified, strings.Join(findMisclassified(samples, c.Clusters), " and "))
				}
			}
		}
		means, deviations := mapSlice(cophenetic, mean), mapSlice(cophenetic, func(v []float64) float64 { return stat.StdDev(v, nil) })
		ex.addRow("k", "cophenetic", "deviation", "least", "greatest", "checked", "dispersion")
		for i, k := range ranks {
			ex.addRow(k, means[i], deviations[i], slices.Min(cophenetic[i]), slices.Max(cophenetic[i]), checked[i], mean(dispersion[i]))
		}
		ex.addClaim(fmt.Sprintf("Ranks 2 to 4 are stable: the cophenetic correlation is at least %g.", stable), slices.Min(means[:3]) >= stable, "%s", formatList("%.4f", means[:3]))
		ex.addClaim("Rank 5 is less stable than each of them.", means[3] < slices.Min(means[:3]), "%.4f", means[3])
		const expected = "ALL_14749_B-cell and ALL_7092_B-cell"
		ex.addClaim("At rank 2 the clusters are ALL and AML, but for two ALL samples: 14749 and 7092, as checked.",
			countIf(misclassified, func(w string) bool { return w == expected }) == sweeps, "misplaced: %s, in %d of %d sweeps", misclassified[0], countIf(misclassified, func(w string) bool { return w == misclassified[0] }), sweeps)
		for i, k := range ranks {
			ex.addClaim(fmt.Sprintf("At rank %d the correlation agrees with the checked %.4f, within three deviations between seeds.", k, checked[i]),
				agreesWithReference(cophenetic[i], checked[i], 1e-4), "%s", formatMeanAndDeviation(cophenetic[i]))
		}
		ks := mapSlice(ranks, func(k int) float64 { return float64(k) })
		ex.addFigure("cophenetic", report.Lines{Title: "Cophenetic correlation", X: report.Axis{Label: "k", Whole: true}, Series: []report.Series{
			{Name: "measured", X: ks, Y: means, Error: deviations, Dots: true}, {Name: "checked in NumPy", X: ks, Y: checked, Dots: true},
		}})
	},
}

// findMisclassified returns, sorted, the samples whose cluster disagrees with their class (ALL or AML), under the
// better of the two assignments of clusters to classes.
func findMisclassified(samples []string, clusters []int) []string {
	var sides [2][]string
	for i, sample := range samples {
		side := 0
		if strings.HasPrefix(sample, "ALL") == (clusters[i] == 0) {
			side = 1
		}
		sides[side] = append(sides[side], sample)
	}
	fewer := slices.MinFunc(sides[:], func(a, b []string) int { return len(a) - len(b) })
	if len(fewer) == 0 {
		return []string{"none"}
	}
	return slices.Sorted(slices.Values(fewer))
}
