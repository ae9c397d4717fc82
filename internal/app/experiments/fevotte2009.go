package experiments

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"betanmf/audio"
	"betanmf/datasets"
	"betanmf/internal/app/must"
	"betanmf/internal/app/report"
	"betanmf/matio"
	"betanmf/nmf"
)

var fevotte2009 = Experiment{
	Name: "fevotte-2009", Title: "Piano notes under Itakura–Saito, KL and Frobenius", Needs: []string{"piano"},
	Citation: "C. Févotte, N. Bertin and J.-L. Durrieu (2009). Nonnegative matrix factorization with the Itakura-Saito divergence: with application to music analysis. Neural Computation 21, 793–830.",
	run: func(ex *experimentContext) {
		const k = 6
		notes, starts, iterations := datasets.PianoScore()[0], ex.chooseSize(10, 2), ex.chooseSize(5000, 500)
		ex.describeSetup("A recording of the MIDI notes %s, together and then in pairs, under a sine window of 1,024 samples with half overlap. Itakura–Saito (IS) fits the power spectrogram, and KL and Frobenius the magnitudes: "+
			"rank %d, %d multiplicative updates with the exponent 1, and %d random starts. A component's pitch is that of the cosine comb that best matches its power spectrum, if the match is at least ½. "+
			"A note is found if a component is within half a semitone of it, and is whole if just one is.", formatList("%d", notes), k, iterations, starts)
		ex.addNote("The set-up was not confirmed against the paper's text, and the test of pitch is this project's.")
		ex.addRow("divergence", "start", "loss", "notes_found", "notes_whole", "pitches")
		names := []string{"IS", "KL", "Frobenius"}
		var bestFound, bestWhole []int
		var meanWhole []float64
		var activations []figure
		for b, name := range names {
			ex.reportProgress(b, len(names))
			in := must.Get(ex.options.Store.Load(ex.ctx, "piano", matio.Options{Audio: audio.Analysis{Power: b == 0}, Threads: ex.options.Threads}))
			models := ex.fitEach(in.Matrix, ex.makeRestartJobs(k, starts), nmf.Options{Beta: new(float64(b)), Solver: nmf.SolverHeuristic, MaxIter: iterations, Samples: nmf.Columns})
			hertz, seconds := parseLabels(in.Matrix.RowLabels), parseLabels(in.Matrix.ColLabels)
			var wholes []float64
			for start, m := range models {
				powers, levels := splitColumns(m.W), splitColumns(m.H.T())
				for c := range powers {
					if b == 0 {
						levels[c] = mapSlice(levels[c], math.Sqrt)
					} else {
						floats.Mul(powers[c], powers[c])
					}
				}
				pitches := mapSlice(powers, func(power []float64) float64 { return audio.Pitch(hertz, power) })
				found, whole := countNotes(notes, pitches)
				wholes = append(wholes, float64(whole))
				ex.addRow(name, start+1, m.Divergence, found, whole, formatList("%s", mapSlice(slices.Sorted(slices.Values(pitches)), formatPitch)))
				if m != findBestModel(models) {
					continue
				}
				bestFound, bestWhole = append(bestFound, found), append(bestWhole, whole)
				binCount, _ := slices.BinarySearch(hertz, 3000)
				spectra := mapSlice(powers, func(power []float64) []float64 {
					peak := slices.Max(power)
					return mapSlice(power[:binCount], func(p float64) float64 { return max(10*math.Log10(p/peak)+60, 0) })
				})
				ex.addFigure(fmt.Sprint("spectra-beta", b), plotStacked(name+": spectra, over 60 dB", "hertz", hertz[:binCount], spectra, pitches))
				activations = append(activations, figure{fmt.Sprint("activations-beta", b), plotStacked(name+": amplitudes", "seconds", seconds, levels, pitches)})
			}
			meanWhole = append(meanWhole, mean(wholes))
		}
		ex.figures = append(ex.figures, activations...)
		ex.addClaim("The best IS fit finds all four notes.", bestFound[0] == len(notes), "%d notes; KL finds %d and Frobenius %d", bestFound[0], bestFound[1], bestFound[2])
		ex.addClaim("The best IS fit keeps more notes whole than the best under KL or Frobenius.", bestWhole[0] > slices.Max(bestWhole[1:]), "%d against %d and %d", bestWhole[0], bestWhole[1], bestWhole[2])
		ex.addClaim("On average over the starts, IS keeps more notes whole than KL or Frobenius.", meanWhole[0] > slices.Max(meanWhole[1:]), "%.1f against %.1f and %.1f", meanWhole[0], meanWhole[1], meanWhole[2])
	},
}

// parseLabels parses the frequencies or times that label a spectrogram.
func parseLabels(labels []string) []float64 {
	return mapSlice(labels, func(label string) float64 {
		v, _ := strconv.ParseFloat(label, 64) // cannot fail: package audio formatted it
		return v
	})
}

func formatPitch(pitch float64) string {
	if math.IsInf(pitch, 1) {
		return "none"
	}
	return fmt.Sprintf("%.1f", pitch)
}

// countNotes returns how many notes match at least one pitch, and how many match exactly one.
func countNotes(notes []int, pitches []float64) (found, whole int) {
	times := mapSlice(notes, func(note int) int {
		return countIf(pitches, func(p float64) bool { return math.Abs(p-float64(note)) <= 0.5 })
	})
	return countIf(times, func(n int) bool { return n > 0 }), countIf(times, func(n int) bool { return n == 1 })
}

// plotStacked plots the components' curves one above another in order of pitch, each scaled to its own peak.
func plotStacked(title, unit string, xs []float64, curves [][]float64, pitches []float64) report.Lines {
	figure := report.Lines{Title: title, X: report.Axis{Label: unit}, Y: report.Axis{Label: "MIDI pitch", Include: []float64{0}}, Size: report.Size{Width: report.ThirdWidth, Height: 230}}
	order := make([]int, len(pitches))
	floats.ArgsortStable(slices.Clone(pitches), order)
	for position, c := range order {
		peak := slices.Max(curves[c])
		figure.Y.Names = append(figure.Y.Names, formatPitch(pitches[c]))
		figure.Series = append(figure.Series, report.Series{X: xs, Y: mapSlice(curves[c], func(v float64) float64 { return float64(position) + 0.9*v/peak })})
	}
	return figure
}
