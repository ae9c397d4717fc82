package cli

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/audio"
	"betanmf/internal/app/report"
	"betanmf/internal/index"
	"betanmf/internal/outputdir"
	"betanmf/internal/source"
	"betanmf/nmf"
)

// The maximum number of components in a summary, and of features in each of a component's lists.
const (
	maxShownComponents = 10
	maxShownFeatures   = 3
)

var stopDescriptions = map[nmf.StopReason]string{
	nmf.Converged: "converged", nmf.MaxIter: "stopped by --max-iter", nmf.TimeLimit: "stopped by --time-limit", nmf.Interrupted: "interrupted",
}

func printSummary(w io.Writer, model *nmf.Model, run *outputdir.Run, dir string) {
	roles := "the rows of H are the components, and W their weights"
	if model.Samples == nmf.Columns {
		roles = "the columns of W are the components, and H their weights"
	}
	title, features, objective, resume, processes := "Fit", "", "", "", ""
	if model.Processes > 1 {
		processes = fmt.Sprintf(", in %d processes", model.Processes)
	}
	if f := run.Features; f != nil {
		title, features = "Transform", fmt.Sprintf("%d used; left out: %d unknown, %d absent, %d with no weight", f.Used, f.Unknown, f.Absent, f.Unweighted)
	}
	if model.Objective != model.Divergence {
		objective = fmt.Sprintf("%.6g, with the penalties", model.Objective)
	}
	if model.State != nil && model.Stop != nmf.Interrupted && model.Tol > 0 {
		resume = source.FormatResumeCommand(outputdir.Fit, dir, run.Input.Name)
	}
	printTable(w, slices.DeleteFunc([][]string{
		{title, fmt.Sprintf("%d×%d at rank %d, %s", run.Shape[0], run.Shape[1], run.K, report.BetaName(model.Beta))},
		{"Prepared", report.FormatPreparation(model)},
		{"Samples", fmt.Sprintf("in %s: %s", model.Samples, roles)},
		{"Features", features},
		{"Restarts", formatRestarts(model)},
		{"Stop", fmt.Sprintf("%s after %s, with KKT residual %.2g", stopDescriptions[model.Stop], english.Plural(model.Iterations, "iteration", ""), model.KKT)},
		{"Time", fmt.Sprintf("%.3g s on %s%s (%s, %s, %s storage)", model.FitTime.Seconds(), model.DeviceName, processes, model.Solver, model.Precision, model.Storage)},
		{"Divergence", fmt.Sprintf("%.6g", model.Divergence)},
		{"Objective", objective},
		{"Descent", report.FormatDescent(model.Trace)},
		{"Relative error", report.FormatRelativeError(model)},
		{"Directory", fmt.Sprintf("%s (%s)", dir, strings.Join(run.Files, ", "))},
		{"To resume", resume},
	}, func(row []string) bool { return row[1] == "" }))
	printf(w, "\n")
	printComponents(w, model, run)
}

// formatRestarts describes the best restart and the objectives of the others.
func formatRestarts(model *nmf.Model) string {
	r := model.Restarts
	if r == nil {
		return ""
	}
	line := fmt.Sprintf("the best of %d is number %d, with --seed %d", len(r.Objectives), r.Best+1, model.Seed)
	if done := slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(r.Objectives), math.IsNaN))); len(done) > 1 {
		line += fmt.Sprintf("; the median objective is %.6g, and the worst %.6g", done[len(done)/2], done[len(done)-1])
	}
	return line
}

// printComponents lists the components with the largest shares. Fixed components keep the user's order, so these may not be the first.
func printComponents(w io.Writer, model *nmf.Model, run *outputdir.Run) {
	components := model.Describe(maxShownFeatures)
	order, more := index.All(len(components)), len(components)-maxShownComponents
	if more > 0 {
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(components[b].Share, components[a].Share) })
		order = order[:maxShownComponents]
	}
	title, last := "Markers", func(c int) string { return listFeatures(components[c].Markers) }
	if note := newPitchNamer(model, run); note != nil {
		title, last = "Pitch", note
	}
	table := [][]string{{"Component", "Share", "Largest features", "Most specific", title}}
	for _, i := range order {
		c := components[i]
		table = append(table, []string{shortenLabel(c.Name), fmt.Sprintf("%4.1f%%", 100*c.Share), listFeatures(c.ByWeight), listFeatures(c.BySpecificity), last(i)})
	}
	printTable(w, table)
	if more > 0 {
		printf(w, "… and %d more\n", more)
	}
}

func listFeatures(features []nmf.Feature) string {
	var names []string
	for _, f := range features {
		names = append(names, shortenLabel(f.Label))
	}
	return strings.Join(names, ", ")
}

// newPitchNamer returns a function that names a component's musical note. It returns nil unless the components are complete spectra of
// a sound.
func newPitchNamer(model *nmf.Model, run *outputdir.Run) func(component int) string {
	if run.Input.Format != "wav" || run.Command == outputdir.Transform || model.Samples != nmf.Columns || model.Preparation != nil {
		return nil
	}
	spectra, labels := model.Components()
	hertz := make([]float64, len(labels))
	for i, label := range labels {
		hertz[i], _ = strconv.ParseFloat(label, 64) // the WAV reader formatted this number
	}
	isPower := slices.ContainsFunc(run.Input.Flags, func(flag string) bool { return strings.EqualFold(flag, "--spectrogram=power") })
	return func(component int) string {
		power := mat.Row(nil, component, spectra)
		if !isPower {
			floats.Mul(power, power)
		}
		return audio.NoteName(audio.Pitch(hertz, power))
	}
}
