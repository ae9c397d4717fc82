package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"betanmf/nmf"
	"betanmf/selection"
)

// formatRecommendation returns the verdict of a comparison.
func formatRecommendation(c *selection.Comparison) string {
	if !c.Decisive && len(c.Fits) > 1 {
		return "Recommended, with doubt: " + BetaName(c.Fits[c.Best].Beta)
	}
	return "Recommended: " + BetaName(c.Fits[c.Best].Beta)
}

// BuildCompareTables returns four tables: the scores, each fit's divergences, its held-out errors, and the agreement of the
// components.
func BuildCompareTables(c *selection.Comparison) []Table {
	scores := Table{Header: []string{"β", "Held-out score", "Dispersion", "Relative error", "Iterations", "Seconds"}, Marked: c.Best + 1}
	for _, f := range c.Fits {
		scores.Rows = append(scores.Rows, []string{
			fmt.Sprint(f.Beta), appendStandardError(formatFixed(f.Score, 3), f.ScoreError), FormatNumber(f.Dispersion, 3),
			FormatNumber(f.Model.RelativeError, 4), formatIterations(f.Model), FormatNumber(f.Model.FitTime.Seconds(), 3),
		})
	}
	buildCrossTable := func(caption, column string, digits int, getValue func(selection.BetaFit) []float64) Table {
		t := Table{Caption: caption, Header: []string{"Fit at"}}
		for _, f := range c.Fits {
			row := []string{fmt.Sprintf("β = %g", f.Beta)}
			for _, v := range getValue(f) {
				row = append(row, FormatNumber(v, digits))
			}
			t.Header, t.Rows = append(t.Header, fmt.Sprintf(column, f.Beta)), append(t.Rows, row)
		}
		return t
	}
	divergences := buildCrossTable("Each fit under each divergence; compare down a column only", "under %g", 5, func(f selection.BetaFit) []float64 { return f.Divergences })
	for _, f := range c.Fits {
		if f.Unexplained > 0 {
			divergences.Note += fmt.Sprintf("∞: the fit at β = %g is 0 at %d of the positive entries. ", f.Beta, f.Unexplained)
		}
	}
	divergences.Note = strings.TrimSpace(divergences.Note)
	return []Table{
		scores, divergences,
		buildCrossTable("Held-out error; 1 is as good as row and column means", "under %g", 4, func(f selection.BetaFit) []float64 { return f.HeldOut }),
		buildCrossTable("Agreement: the mean cosine of matched components", "with %g", 3, func(f selection.BetaFit) []float64 { return f.Agreement }),
	}
}

func formatIterations(m *nmf.Model) string {
	if m.Stop != nmf.Converged && m.Tol > 0 {
		return fmt.Sprintf("%d (limit)", m.Iterations)
	}
	return fmt.Sprint(m.Iterations)
}

// GetScoreSeries returns a comparison's scores as a function of β.
func GetScoreSeries(c *selection.Comparison) Series {
	s := Series{Dots: true}
	for _, f := range c.Fits {
		s.X, s.Y, s.Error = append(s.X, f.Beta), append(s.Y, f.Score), append(s.Error, f.ScoreError)
	}
	return s
}

// Compare returns the report of a comparison of βs.
func Compare(c *selection.Comparison, about About) *Page {
	best := c.Fits[c.Best]
	p, f := about.newPage("The divergence for"), newFactors(best.Model, about.Image)
	p.Subtitle, p.Notes, p.Verdict, p.Reason = fmt.Sprintf("%s, at rank %d", f.formatShape(), f.k), c.Notes, formatRecommendation(c), c.Reason
	p.Facts = append([]Fact{
		{"Starts", fmt.Sprintf("%d for each β", c.Restarts)}, newHeldOutFact(c.HeldOut, c.Folds),
		{"Quasi-likelihood", string(c.Criterion)}, {"Time", FormatNumber(c.Time.Seconds(), 3) + " s"},
	}, listSettingFacts(best.Model)...)
	descents := Lines{Title: "Convergence", X: Axis{Label: "iteration", Whole: true}, Y: Axis{Label: "objective above its last, %", Log: true}}
	for _, fit := range c.Fits {
		descents.Series = append(descents.Series, getExcessSeries(fmt.Sprintf("β = %g", fit.Beta), fit.Model, fit.Model.Objective, func(p nmf.TracePoint) float64 { return float64(p.Iteration) }))
	}
	tables := BuildCompareTables(c)
	p.Sections = append([]Section{{
		Title: "The choice",
		Text: "Each β stands for noise whose variance is φ·μ^(2−β) about the mean μ. Its score is how well that explains entries which the fit did not see, in nats per entry, " +
			"with the dispersion φ fitted to them. Higher is better, and ± is the standard error of the distance from the best.",
		Blocks: []Block{Lines{Title: "Held-out score", X: Axis{Label: "β", Include: c.Betas()}, Series: []Series{GetScoreSeries(c)}, Marks: []float64{best.Beta}}, descents, tables[0]},
	}, {
		Title: "The fits side by side", Text: "Divergences under different β have different units, so none of these tables can choose β by itself.",
		Blocks: []Block{tables[1], tables[2], tables[3]},
	}}, f.buildNamedSections(fmt.Sprintf("the fit at β = %g", best.Beta))...)
	return p
}

// getExcessSeries returns the percentage by which a model's trace exceeds the objective lowest, with a floor of 0.0001%.
func getExcessSeries(name string, m *nmf.Model, lowest float64, getX func(nmf.TracePoint) float64) Series {
	s := Series{Name: name}
	for _, p := range trimTrace(m.Trace) {
		s.X, s.Y = append(s.X, getX(p)), append(s.Y, max(100*(p.Objective/lowest-1), 1e-4))
	}
	return s
}

// formatFastestSolvers returns the verdict of a comparison of solvers.
func formatFastestSolvers(r *selection.Races) string {
	var fastest []string
	for _, h := range r.ByBeta {
		fastest = append(fastest, fmt.Sprintf("%s at β = %g", h.Results[0].Model.Solver, h.Beta))
	}
	return "Fastest: " + strings.Join(fastest, ", ")
}

// fastestReason explains that verdict.
const fastestReason = "That is the first solver to come within 0.1% of the lowest objective that any reached from the same initialization."

// BuildSolverTable returns a table with a row for each solver.
func BuildSolverTable(h selection.BetaSolverResults) Table {
	t := Table{Caption: BetaName(h.Beta), Header: []string{"Solver", "Seconds to 1%", "To 0.1%", "Objective", "Iterations", "Seconds"}, Marked: 1}
	formatSeconds := func(seconds float64) string {
		if math.IsInf(seconds, 1) {
			return "never"
		}
		return FormatNumber(seconds, 3)
	}
	for _, result := range h.Results {
		m := result.Model
		t.Rows = append(t.Rows, []string{string(m.Solver), formatSeconds(result.SecondsToOnePercent), formatSeconds(result.SecondsToTenthPercent), FormatNumber(m.Objective, 7), formatIterations(m), FormatNumber(m.FitTime.Seconds(), 3)})
	}
	return t
}

// Race returns the report of a comparison of solvers.
func Race(r *selection.Races, about About) *Page {
	model := r.FastestModel()
	p, f := about.newPage("The solver for"), newFactors(model, about.Image)
	p.Subtitle, p.Notes, p.Facts = fmt.Sprintf("%s, at rank %d", f.formatShape(), f.k), r.Notes, listSettingFacts(model)
	p.Verdict, p.Reason = formatFastestSolvers(r), fastestReason
	section := Section{Title: "Loss against time"}
	for _, h := range r.ByBeta {
		curves, table := Lines{X: Axis{Label: "seconds", Log: true}, Y: Axis{Label: "objective above the lowest, %", Log: true}, Size: Size{320, 200}}, BuildSolverTable(h)
		for _, solver := range selection.Solvers {
			var series Series // an empty series keeps each solver's colour the same at every β
			if at := slices.IndexFunc(h.Results, func(l selection.SolverResult) bool { return l.Model.Solver == solver }); at >= 0 {
				series = getExcessSeries(string(solver), h.Results[at].Model, h.MinObjective, func(p nmf.TracePoint) float64 { return p.Elapsed.Seconds() })
			}
			curves.Series = append(curves.Series, series)
		}
		table.Caption = ""
		section.Blocks = append(section.Blocks, Card{Title: BetaName(h.Beta), Blocks: []Block{curves, table}})
	}
	p.Sections = append([]Section{section}, f.buildNamedSections(fmt.Sprintf("the fit by %s at β = %g", model.Solver, model.Beta))...)
	return p
}
