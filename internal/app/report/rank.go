package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"betanmf/internal/index"
	"betanmf/matrix"
	"betanmf/selection"
)

// maxConsensusMaps is the maximum number of consensus maps in a report.
const maxConsensusMaps = 12

// formatFixed formats v with the given decimals, or as a dash if it is NaN.
func formatFixed(v float64, decimals int) string {
	if !matrix.Finite(v) {
		return FormatNumber(v, 1)
	}
	return fmt.Sprintf("%.*f", decimals, v)
}

func appendStandardError(value string, standardError float64) string {
	if !(standardError > 0) {
		return value
	}
	return value + " ± " + FormatNumber(standardError, 2)
}

// BuildRankTable returns a table with a row for each rank.
func BuildRankTable(s *selection.Sweep) Table {
	t := Table{Header: []string{"k", "Held-out error", "Silhouette", "Least", "Cophenetic", "Dispersion", "Relative error", "Iterations"}}
	for i, r := range s.Ranks {
		t.Rows = append(t.Rows, []string{
			fmt.Sprint(r.K), appendStandardError(FormatNumber(r.HeldOut, 4), r.HeldOutError), formatFixed(r.Silhouette(), 3), formatFixed(slices.Min(r.Silhouettes), 3),
			formatFixed(r.Cophenetic, 4), formatFixed(r.Dispersion, 4), FormatNumber(r.RelativeError, 4), formatFixed(r.Iterations, 0),
		})
		if r.K == s.Suggested {
			t.Marked = i + 1
		}
	}
	return t
}

// GetRankSeries returns one measure as a function of the rank.
func GetRankSeries(s *selection.Sweep, name string, getValue func(*selection.RankResult) float64) Series {
	series := Series{Name: name, Dots: true}
	for i, r := range s.Ranks {
		series.X, series.Y = append(series.X, float64(r.K)), append(series.Y, getValue(&s.Ranks[i]))
	}
	return series
}

// newHeldOutFact reports how many entries were held out.
func newHeldOutFact(entries, folds int) Fact {
	return Fact{"Held out", fmt.Sprintf("%s entries, in %s", humanize.Comma(int64(entries)), english.Plural(folds, "fold", ""))}
}

// Rank returns the report of a sweep.
func Rank(s *selection.Sweep, about About) *Page {
	p, f := about.newPage("The rank of"), newFactors(s.Model, about.Image)
	p.Subtitle, p.Notes = fmt.Sprintf("%s, at %s", f.formatShape(), BetaName(s.Model.Beta)), s.Notes
	p.Verdict, p.Reason = fmt.Sprintf("Suggested: k = %d", s.Suggested), s.Reason
	p.Facts = append([]Fact{{"Restarts", fmt.Sprintf("%d at each rank", s.Restarts)}, newHeldOutFact(s.HeldOut, s.Folds), {"Time", FormatNumber(s.Time.Seconds(), 3) + " s"}}, listSettingFacts(s.Model)...)

	type result = selection.RankResult
	heldOut := GetRankSeries(s, "", func(r *result) float64 { return r.HeldOut })
	heldOut.Error = GetRankSeries(s, "", func(r *result) float64 { return r.HeldOutError }).Y
	low, high := findRange(heldOut.Y)
	figure := func(title string, y Axis, series ...Series) Lines {
		return Lines{Title: title, X: Axis{Label: "k", Whole: true, Include: heldOut.X}, Y: y, Series: series, Marks: []float64{float64(s.Suggested)}, Size: Size{ThirdWidth, 165}}
	}
	p.Sections = append([]Section{{
		Title: "The ranks",
		Text: "The held-out error is that of entries which the fit did not see, where 1 is as good as row and column means; ± is the standard error of its distance from the lowest. " +
			"A silhouette is 1 for a component that every restart finds. The cophenetic correlation and the dispersion are 1 if the restarts cluster the samples alike.",
		Blocks: []Block{
			figure("Held-out error", Axis{Log: high > 5*low && low > 0}, heldOut),
			figure("Silhouette of the components", Axis{Include: []float64{0.5, 1}}, GetRankSeries(s, "mean", (*result).Silhouette), GetRankSeries(s, "least", func(r *result) float64 { return slices.Min(r.Silhouettes) })),
			figure("Consensus of the samples", Axis{Include: []float64{0.9, 1}},
				GetRankSeries(s, "cophenetic", func(r *result) float64 { return r.Cophenetic }), GetRankSeries(s, "dispersion", func(r *result) float64 { return r.Dispersion })),
			BuildRankTable(s),
		},
	}, buildConsensusSection(s, f)}, f.buildNamedSections(fmt.Sprintf("the consensus at k = %d", s.Suggested))...)
	return p
}

// ConsensusMap draws how often samples cluster together. labels is nil, or names every sample.
func ConsensusMap(r *selection.RankResult, labels []string) Heatmap {
	side := len(r.MapOrder)
	h := Heatmap{
		Title: fmt.Sprintf("k = %d", r.K), Rows: side, Cols: side, High: 1, HideTicks: true, Size: Size{180, 180},
		At: func(i, j int) float64 { return float64(r.Map[i*side+j]) },
	}
	if labels != nil {
		for _, i := range r.MapOrder {
			h.RowLabels = append(h.RowLabels, labels[i])
		}
		length := max(8.5*float64(side), 170)
		h.ColLabels, h.HideTicks, h.Size = h.RowLabels, false, Size{length + 80, length + 30}
	}
	return h
}

func buildConsensusSection(s *selection.Sweep, f *factors) Section {
	section := Section{Title: "Consensus", Text: "The fraction of the restarts in which two samples have the same main component. Sharp blocks are stable clusters."}
	best := s.Rank(s.Suggested)
	if len(best.MapOrder) < best.Measured {
		section.Text += fmt.Sprintf(" Each map has %d samples, evenly spaced along their tree.", len(best.MapOrder))
	}
	// The ranks nearest to the suggested one are drawn.
	ranks := slices.DeleteFunc(index.All(len(s.Ranks)), func(i int) bool { return s.Ranks[i].K == 1 })
	getDistance := func(i int) int { return int(math.Abs(float64(s.Ranks[i].K - s.Suggested))) }
	slices.SortStableFunc(ranks, func(a, b int) int { return getDistance(a) - getDistance(b) })
	for _, i := range slices.Sorted(slices.Values(ranks[:min(len(ranks), maxConsensusMaps)])) {
		section.Blocks = append(section.Blocks, ConsensusMap(&s.Ranks[i], nil))
	}

	card := Card{Title: fmt.Sprintf("The clusters at k = %d", best.K)}
	if f.sampleLabels != nil && f.samples <= 50 && best.K > 1 {
		h := ConsensusMap(best, f.sampleLabels)
		h.Title = ""
		card.Blocks = append(card.Blocks, h)
	}
	counts, agreements := make([]int, best.K), make([]float64, best.K)
	for i, c := range best.Clusters {
		if c >= 0 {
			counts[c], agreements[c] = counts[c]+1, agreements[c]+best.Agreement[i]
		}
	}
	t := Table{Header: []string{"Component", "Silhouette", "Samples", "Mean agreement"}}
	for _, c := range f.shown {
		t.Rows = append(t.Rows, []string{fmt.Sprint(c + 1), formatFixed(best.Silhouettes[c], 3), fmt.Sprint(counts[c]), formatFixed(agreements[c]/float64(counts[c]), 2)})
	}
	card.Blocks = append(card.Blocks, t)
	section.Blocks = append(section.Blocks, card)
	return section
}
