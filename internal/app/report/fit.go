package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"betanmf/nmf"
	"betanmf/prepare"
)

// About has the information for a report that the result does not record.
type About struct {
	// Input names the data. Of a path, only the last part is shown.
	Input string
	// Version is the program's version.
	Version string
	Image   Image
}

func (a About) newPage(title string) *Page {
	return &Page{Title: title + " " + filepath.Base(a.Input), Footer: strings.TrimSpace("Written by betanmf " + a.Version)}
}

// Fit returns the report of a model.
func Fit(model *nmf.Model, about About) *Page {
	p, f := about.newPage("Factorization of"), newFactors(model, about.Image)
	if model.Alignment != nil {
		p = about.newPage("Weights of")
	}
	p.Subtitle, p.Notes = fmt.Sprintf("%s, at rank %d and %s", f.formatShape(), f.k, BetaName(model.Beta)), model.Notes
	p.Facts = append([]Fact{
		{"Relative error", FormatRelativeError(model)},
		{"Divergence", FormatNumber(model.Divergence, 6)},
		{"Stop", strings.ReplaceAll(string(model.Stop), "_", " ") + ", " + english.Plural(model.Iterations, "iteration", "")},
		{"Time", FormatNumber(model.FitTime.Seconds(), 3) + " s"},
		{"Solver", fmt.Sprintf("%s, with %s initialization and seed %d", model.Solver, model.Init, model.Seed)},
	}, listSettingFacts(model)...)
	if r := model.Restarts; r != nil {
		_, worst := findRange(append([]float64{model.Objective}, r.Objectives...))
		p.Facts = append(p.Facts, Fact{"Restarts", fmt.Sprintf("the best of %d, whose objectives go up to %s", len(r.Objectives), FormatNumber(worst, 6))})
	}
	p.Sections = append([]Section{{Title: "The fit", Blocks: []Block{plotConvergence(model), f.buildShareChart()}}}, f.buildSections()...)
	return p
}

// BetaName formats β, with the name of its divergence if it has one.
func BetaName(beta float64) string {
	return fmt.Sprintf("β = %g%s", beta, map[float64]string{2: " (Frobenius)", 1: " (Kullback–Leibler)", 0: " (Itakura–Saito)"}[beta])
}

// FormatRelativeError formats a model's relative error, with an explanation if it exceeds 1.
func FormatRelativeError(model *nmf.Model) string {
	text := FormatNumber(model.RelativeError, 4)
	if model.RelativeError > 1 && model.Beta < 2 {
		text += " (in the Frobenius norm, which this β does not minimize)"
	}
	return text
}

// listSettingFacts returns the options that affected a model.
func listSettingFacts(model *nmf.Model) []Fact {
	facts := []Fact{{"Device", fmt.Sprintf("%s, %s", model.DeviceName, model.Precision)}}
	if model.AlphaW > 0 || model.AlphaH > 0 {
		facts = append(facts, Fact{"Penalties", fmt.Sprintf("%g on W, %g on H, L1 ratio %g", model.AlphaW, model.AlphaH, model.L1Ratio)})
	}
	if model.SumToOne {
		facts = append(facts, Fact{"Constraint", "each sample's weights sum to 1"})
	}
	if text := FormatPreparation(model); text != "" {
		facts = append(facts, Fact{"Prepared", text})
	}
	return facts
}

// FormatPreparation lists the preprocessing steps that a model records. It returns "" if there are none.
func FormatPreparation(model *nmf.Model) string {
	var steps []string
	plan := cmp.Or(model.Preparation, &prepare.Plan{})
	if plan.Transpose || model.Alignment != nil && model.Alignment.Transposed {
		steps = append(steps, "transposed")
	}
	for _, step := range plan.Normalize {
		steps = append(steps, step.String())
	}
	if plan.TopVariable > 0 {
		steps = append(steps, "the most variable "+english.Plural(plan.TopVariable, "feature", ""))
	}
	return strings.Join(steps, ", ")
}

// trimTrace omits the initial objective, which would flatten the rest of a curve, unless the trace is very short.
func trimTrace(trace []nmf.TracePoint) []nmf.TracePoint { return trace[min(1, len(trace)/3):] }

// plotConvergence plots the objective against the iteration.
func plotConvergence(model *nmf.Model) Lines {
	var s Series
	for _, p := range trimTrace(model.Trace) {
		s.X, s.Y = append(s.X, float64(p.Iteration)), append(s.Y, p.Objective)
	}
	return Lines{
		Title: "Convergence", Series: []Series{s}, Size: Size{Height: 150},
		X: Axis{Label: "iteration", Whole: true, Include: []float64{0}}, Y: Axis{Label: "objective", Log: len(s.Y) > 0 && slices.Max(s.Y) > 0},
	}
}
