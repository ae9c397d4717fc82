package cli

import (
	"fmt"
	"io"
	"strings"

	"betanmf/internal/app/report"
	"betanmf/pipeline"
	"betanmf/selection"
)

// printSelection prints the result of compare or rank.
func printSelection(w io.Writer, result *pipeline.Result) {
	printTable(w, append(result.Facts, []string{"Directory", fmt.Sprintf("%s (%s)", result.Directory, strings.Join(result.Run.Files, ", "))}))
	tables, curves := buildSelectionTables(result)
	for _, t := range tables {
		rows := append([][]string{t.Header}, t.Rows...)
		if t.Marked > 0 {
			rows[t.Marked] = append([]string{rows[t.Marked][0] + " ←"}, rows[t.Marked][1:]...)
		}
		printf(w, "\n%s", terminateLine(t.Caption))
		printTable(w, rows)
		printf(w, "%s", terminateLine(t.Note))
	}
	if curves != nil {
		printf(w, "\n")
		printTable(w, curves)
	}
	printf(w, "\n%s\n%s\n", result.Verdict, strings.ReplaceAll(result.Reason, ". ", ".\n"))
}

func buildSelectionTables(result *pipeline.Result) (tables []report.Table, curves [][]string) {
	if comparison := result.Comparison; comparison != nil {
		return report.BuildCompareTables(comparison), [][]string{formatCurve("Held-out score", "β", report.GetScoreSeries(comparison))}
	}
	if sweep := result.Sweep; sweep != nil {
		if len(sweep.Ranks) > 1 {
			curves = [][]string{
				formatCurve("Held-out error", "k", report.GetRankSeries(sweep, "", func(r *selection.RankResult) float64 { return r.HeldOut })),
				formatCurve("Silhouette", "k", report.GetRankSeries(sweep, "", (*selection.RankResult).Silhouette)),
				formatCurve("Cophenetic", "k", report.GetRankSeries(sweep, "", func(r *selection.RankResult) float64 { return r.Cophenetic })),
			}
		}
		return []report.Table{report.BuildRankTable(sweep)}, curves
	}
	for _, heat := range result.Races.ByBeta {
		t := report.BuildSolverTable(heat)
		t.Header = append(t.Header, "Loss against time")
		for i, lap := range heat.Results {
			t.Rows[i] = append(t.Rows[i], report.FormatSolverCurve(heat, lap))
		}
		tables = append(tables, t)
	}
	return tables, nil
}

// terminateLine adds a line end to text, unless it is empty.
func terminateLine(text string) string {
	if text == "" {
		return ""
	}
	return text + "\n"
}

// formatCurve returns a table row with a sparkline of the series, from its first X to its last.
func formatCurve(name, axis string, s report.Series) []string {
	return []string{name, fmt.Sprintf("%s = %g %s %g", axis, s.X[0], report.FormatSparkline(s.Y, min(max(40/len(s.Y), 1), 4)), s.X[len(s.X)-1])}
}
