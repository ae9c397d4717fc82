package outputdir

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	"betanmf/internal/index"
	"betanmf/selection"
)

// The commands that select one model from many fits.
const (
	Compare = "compare"
	Rank    = "rank"
)

// Selection has the keys that compare and rank add to the run.json of their model, and their tables.
type Selection struct {
	RecommendedBeta *Number `json:"recommended_beta,omitempty"`
	Decisive        *bool   `json:"decisive,omitempty"`
	Criterion       string  `json:"criterion,omitempty"`
	SuggestedK      int     `json:"suggested_k,omitempty"`
	FastestSolver   string  `json:"fastest_solver,omitempty"`
	Reason          string  `json:"reason,omitempty"`

	Betas   []BetaRow    `json:"betas,omitempty"`
	Ranks   []RankRow    `json:"ranks,omitempty"`
	Solvers []SolverRow  `json:"solvers,omitempty"`
	Skipped []SkippedRow `json:"skipped,omitzero"`

	HeldOutEntries int    `json:"held_out_entries"`
	Folds          int    `json:"folds"`
	TotalSeconds   Number `json:"total_seconds"`

	restarts int // Run has the key for this
	tables   tables
}

// BetaRow is the stored form of selection.BetaFit.
type BetaRow struct {
	Beta          Number   `json:"beta"`
	Score         Number   `json:"score"`
	ScoreError    Number   `json:"score_error"`
	Tied          bool     `json:"tied"`
	Dispersion    Number   `json:"dispersion"`
	RelativeError Number   `json:"relative_error"`
	Iterations    int      `json:"iterations"`
	StopReason    string   `json:"stop_reason"`
	Seconds       Number   `json:"seconds"`
	Divergences   []Number `json:"divergences"`
	Unexplained   int      `json:"unexplained_entries"`
	HeldOut       []Number `json:"held_out_errors"`
	Agreement     []Number `json:"agreement"`
}

// RankRow is the stored form of selection.RankResult.
type RankRow struct {
	K               int      `json:"k"`
	HeldOut         Number   `json:"held_out_error"`
	HeldOutError    Number   `json:"held_out_standard_error"`
	Silhouette      Number   `json:"silhouette"`
	Silhouettes     []Number `json:"silhouettes"`
	Stable          bool     `json:"stable"`
	Cophenetic      Number   `json:"cophenetic"`
	Dispersion      Number   `json:"dispersion"`
	MeasuredSamples int      `json:"measured_samples"`
	RelativeError   Number   `json:"relative_error"`
	Objectives      []Number `json:"objectives"`
	Iterations      Number   `json:"iterations"`
	Unconverged     int      `json:"unconverged"`
}

// SolverRow is the stored form of selection.SolverResult.
type SolverRow struct {
	Beta                  Number `json:"beta"`
	Solver                string `json:"solver"`
	SecondsToOnePercent   Number `json:"seconds_to_1_percent"`
	SecondsToTenthPercent Number `json:"seconds_to_0_1_percent"`
	Objective             Number `json:"objective"`
	Iterations            int    `json:"iterations"`
	StopReason            string `json:"stop_reason"`
	Seconds               Number `json:"seconds"`
}

// SkippedRow is the stored form of selection.Skipped.
type SkippedRow struct {
	Beta   Number `json:"beta"`
	Solver string `json:"solver"`
	Reason string `json:"reason"`
}

func toNumbers(values []float64) (list []Number) {
	for _, v := range values {
		list = append(list, Number(v))
	}
	return list
}

func newSkippedRows(skipped []selection.Skipped) []SkippedRow {
	rows := []SkippedRow{}
	for _, s := range skipped {
		rows = append(rows, SkippedRow{Number(s.Beta), string(s.Solver), s.Reason})
	}
	return rows
}

// The stems of the file names of each sweep's tables.
var (
	CompareTables = []string{"betas"}
	RaceTables    = []string{"solvers", "traces"}
	RankTables    = []string{"ranks", "clusters"}
)

// formatCells formats values as table cells. A Number that is NaN becomes NA, and +Inf becomes Inf.
func formatCells(values ...any) (row []string) {
	for _, v := range values {
		switch v := v.(type) {
		case Number:
			text := strconv.FormatFloat(float64(v), 'g', 7, 64)
			if word, ok := map[string]string{"NaN": "NA", "+Inf": "Inf"}[text]; ok {
				text = word
			}
			row = append(row, text)
		case []Number:
			for _, number := range v {
				row = append(row, formatCells(number)...)
			}
		default:
			row = append(row, fmt.Sprint(v))
		}
	}
	return row
}

// RecordComparison records a comparison of βs.
func RecordComparison(c *selection.Comparison) *Selection {
	record := &Selection{
		RecommendedBeta: new(Number(c.Fits[c.Best].Beta)), Decisive: &c.Decisive, Criterion: string(c.Criterion), Reason: c.Reason,
		Skipped: newSkippedRows(c.Skipped), restarts: c.Restarts, HeldOutEntries: c.HeldOut, Folds: c.Folds,
	}
	table := [][]string{{"beta", "score", "score_error", "tied", "dispersion", "relative_error", "iterations", "seconds"}}
	for _, list := range []string{"divergence", "held_out_error", "agreement"} {
		for _, f := range c.Fits {
			table[0] = append(table[0], fmt.Sprint(list, "_", f.Beta))
		}
	}
	for _, f := range c.Fits {
		r := BetaRow{
			Number(f.Beta), Number(f.Score), Number(f.ScoreError), f.Tied, Number(f.Dispersion), Number(f.Model.RelativeError), f.Model.Iterations,
			string(f.Model.Stop), toSeconds(f.Model.FitTime), toNumbers(f.Divergences), f.Unexplained, toNumbers(f.HeldOut), toNumbers(f.Agreement),
		}
		record.Betas = append(record.Betas, r)
		table = append(table, formatCells(r.Beta, r.Score, r.ScoreError, r.Tied, r.Dispersion, r.RelativeError, r.Iterations, r.Seconds, r.Divergences, r.HeldOut, r.Agreement))
	}
	record.tables = tables{"betas": table}
	return record
}

// RecordRaces records a comparison of solvers. FastestSolver refers to the highest β.
func RecordRaces(races *selection.Races) *Selection {
	record := &Selection{Skipped: newSkippedRows(races.Skipped), restarts: 1}
	table := [][]string{{"beta", "solver", "seconds_to_1_percent", "seconds_to_0_1_percent", "objective", "iterations", "seconds"}}
	traces := [][]string{{"beta", "solver", "iteration", "objective", "seconds"}}
	for _, atBeta := range races.ByBeta {
		record.FastestSolver = string(atBeta.Results[0].Model.Solver)
		for _, result := range atBeta.Results {
			m := result.Model
			r := SolverRow{Number(atBeta.Beta), string(m.Solver), Number(result.SecondsToOnePercent), Number(result.SecondsToTenthPercent), Number(m.Objective), m.Iterations, string(m.Stop), toSeconds(m.FitTime)}
			record.Solvers, table = append(record.Solvers, r), append(table, formatCells(r.Beta, r.Solver, r.SecondsToOnePercent, r.SecondsToTenthPercent, r.Objective, r.Iterations, r.Seconds))
			for _, p := range m.Trace {
				traces = append(traces, formatCells(r.Beta, r.Solver, p.Iteration, p.Objective, toSeconds(p.Elapsed)))
			}
		}
	}
	record.tables = tables{"solvers": table, "traces": traces}
	return record
}

// RecordSweep records a sweep over ranks.
func RecordSweep(s *selection.Sweep) *Selection {
	record := &Selection{SuggestedK: s.Suggested, Reason: s.Reason, restarts: s.Restarts, HeldOutEntries: s.HeldOut, Folds: s.Folds}
	table := [][]string{{"k", "held_out_error", "held_out_standard_error", "silhouette", "stable", "cophenetic", "dispersion", "relative_error", "objective", "iterations"}}
	for _, rank := range s.Ranks {
		r := RankRow{
			rank.K, Number(rank.HeldOut), Number(rank.HeldOutError), Number(rank.Silhouette()), toNumbers(rank.Silhouettes), rank.Stable(), Number(rank.Cophenetic),
			Number(rank.Dispersion), rank.Measured, Number(rank.RelativeError), toNumbers(rank.Objectives), Number(rank.Iterations), rank.Unconverged,
		}
		record.Ranks = append(record.Ranks, r)
		table = append(table, formatCells(r.K, r.HeldOut, r.HeldOutError, r.Silhouette, r.Stable, r.Cophenetic, r.Dispersion, r.RelativeError, r.Objectives[0], r.Iterations))
	}
	record.tables = tables{"ranks": table, "clusters": buildClusterTable(s)}
	return record
}

// buildClusterTable has a row for each sample.
func buildClusterTable(s *selection.Sweep) [][]string {
	_, labels := s.Model.Loadings()
	table := [][]string{{"sample"}}
	for _, r := range s.Ranks {
		table[0] = append(table[0], fmt.Sprint("cluster_", r.K), fmt.Sprint("agreement_", r.K))
	}
	agreements := map[float64]string{} // a cache, since there are few distinct values
	for i := range s.Ranks[0].Clusters {
		row := append(make([]string, 0, len(table[0])), index.Label(labels, i))
		for r := range s.Ranks {
			cluster, agreement := s.Ranks[r].Clusters[i], s.Ranks[r].Agreement[i]
			if agreements[agreement] == "" && !math.IsNaN(agreement) {
				agreements[agreement] = strconv.FormatFloat(agreement, 'g', 4, 64)
			}
			if row = append(row, strconv.Itoa(cluster+1), cmp.Or(agreements[agreement], "NA")); cluster < 0 {
				row[len(row)-2] = "NA"
			}
		}
		table = append(table, row)
	}
	return table
}
