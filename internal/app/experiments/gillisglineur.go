package experiments

import (
	"fmt"
	"math"
	"strings"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/internal/app/measure"
	"betanmf/internal/app/report"
	"betanmf/nmf"
)

// equalTimeSolvers are the solvers that gillisGlineur compares. The first one sets the time budget.
var equalTimeSolvers = []struct {
	name string
	nmf.Options
}{
	{"MU", nmf.Options{Solver: nmf.SolverMU}},
	{"HALS", nmf.Options{Solver: nmf.SolverHALS, PlainHALS: true, MaxSweeps: 1}},
	{"A-HALS", nmf.Options{Solver: nmf.SolverHALS, PlainHALS: true}},
	{"A-HALS, extrapolated", nmf.Options{Solver: nmf.SolverHALS}},
}

// budgetIterations is the number of MU iterations whose duration is every solver's time budget.
const budgetIterations = 100

var gillisGlineur = Experiment{
	Name: "gillis-glineur-2012", Title: "Inner repeats against none, and HALS against MU, at equal time", Needs: []string{"cbcl"}, Uses: []string{"orl", "classic"},
	Citation: "N. Gillis and F. Glineur (2012). Accelerated multiplicative updates and hierarchical ALS algorithms for nonnegative matrix factorization. Neural Computation 24, 1085–1105.",
	run: func(ex *experimentContext) {
		starts := ex.chooseSize(5, 1)
		ex.describeSetup("The CBCL and ORL faces at ranks 30 and 60, and the sparse documents of classic at ranks 10 and 20 (a quick run has the lower ranks alone), at β = 2. From the same random starts (%d), each rule gets the time of %d iterations of MU, "+
			"and the mean relative errors are compared. HALS sweeps each factor once in an iteration. A-HALS repeats the sweep 2 to 10 times on the same products, by the ratio of their costs. "+
			"With extrapolation as well, it is betanmf's default.", starts, budgetIterations)
		ex.addNote("The ranks were not confirmed against the paper's text. Its inner loop also stops early when a sweep gains little, which this one does not. Its accelerated MU is not run: betanmf repeats only the sweeps of HALS.")
		ex.addRow("data", "k", "rule", "milliseconds", "relative_error")
		for d, name := range []string{"cbcl", "orl", "classic"} {
			x := ex.loadOptionalDataset(name)
			if x == nil {
				continue
			}
			var overMU, overHALS []string
			beatsMU, beatsHALS := true, true
			for i, k := range [][]int{{30, 60}, {30, 60}, {10, 20}}[d][:ex.chooseSize(2, 1)] {
				ex.reportProgress(2*d+i, 6)
				curves, lowest := ex.compareAtEqualTime(x, k, starts)
				last := mapSlice(curves, func(s report.Series) float64 { return s.Y[len(s.Y)-1] })
				for c, s := range curves {
					ex.addRow(name, k, s.Name, s.X[len(s.X)-1], last[c])
					curves[c].Y = mapSlice(s.Y, func(e float64) float64 { return max(100*(e/lowest-1), 1e-3) })
				}
				beatsMU, overMU = beatsMU && last[1] < last[0], append(overMU, fmt.Sprintf("%.5f against %.5f at k = %d", last[1], last[0], k))
				beatsHALS, overHALS = beatsHALS && last[2] < last[1], append(overHALS, fmt.Sprintf("%.5f against %.5f at k = %d", last[2], last[1], k))
				ex.addFigure(fmt.Sprint(name, "-k", k), report.Lines{Title: fmt.Sprintf("%s, k = %d", name, k),
					X: report.Axis{Label: "milliseconds"}, Y: report.Axis{Label: "error above the lowest, %", Log: true}, Series: curves})
			}
			ex.addClaim(fmt.Sprintf("On %s, HALS has a lower error than MU at equal time.", name), beatsMU, "%s", strings.Join(overMU, "; "))
			ex.addClaim(fmt.Sprintf("On %s, inner repeats give HALS a lower error at equal time.", name), beatsHALS, "%s", strings.Join(overHALS, "; "))
		}
	},
}

// compareAtEqualTime returns each solver's mean relative error against milliseconds, and the lowest error of any
// run.
func (ex *experimentContext) compareAtEqualTime(x mat.Matrix, k, starts int) (means []report.Series, lowest float64) {
	lowest = math.Inf(1)
	runs := make([][]report.Series, len(equalTimeSolvers))
	for start := -1; start < starts; start++ { // the first round only warms up the device
		var timeLimit time.Duration
		for c, solver := range equalTimeSolvers {
			o := solver.Options
			o.TimeLimit = timeLimit
			// An iteration of HALS has the same matrix products as one of MU, so it is never much faster.
			if o.Seed, o.MaxIter = ex.getSeed(max(start, 0)), 3*budgetIterations/2; start < 0 {
				o.MaxIter = 10
			} else if c == 0 {
				o.MaxIter = budgetIterations
			}
			m := ex.fit(x, k, o)
			if lowest = min(lowest, m.RelativeError); c == 0 {
				timeLimit = m.FitTime*6/5 + 50*time.Millisecond
			}
			s := getLossCurve("", m, toRelativeError(m))
			if s.X = mapSlice(m.Trace, func(p nmf.TracePoint) float64 { return 1e3 * (p.Elapsed - m.Trace[0].Elapsed).Seconds() }); start >= 0 {
				runs[c] = append(runs[c], s)
			}
		}
	}
	budget := measure.Median(mapSlice(runs[0], func(s report.Series) float64 { return s.X[len(s.X)-1] }))
	for c, solver := range equalTimeSolvers {
		means = append(means, averageCurves(solver.name, runs[c], floats.Span(make([]float64, 17), budget/5, budget)))
	}
	return means, lowest
}
