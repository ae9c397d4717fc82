package experiments

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/audio"
	"betanmf/datasets"
	"betanmf/internal/app/measure"
	"betanmf/internal/app/must"
	"betanmf/internal/app/report"
	"betanmf/internal/outputdir"
	"betanmf/matio"
	"betanmf/nmf"
)

// No store here has a mirror, so nothing is downloaded. CI runs every experiment through the command.
var quick = Options{Quick: true, Device: nmf.DeviceCPU, LocalDataOnly: true}

func TestSmallExperimentsReproduceTheirClaims(t *testing.T) {
	out, err := Run(t.Context(), []Experiment{leeSeung2001, swimmer, brunet}, quick)
	if err != nil {
		t.Fatal(err)
	}
	if SummarizeClaims(out.Claims) != "3 of 3 claims reproduced" || len(out.Skipped) != 1 || !strings.Contains(out.Skipped[0].Reason, "fetch golub") {
		t.Errorf("got %+v, and skipped %+v", out.Claims, out.Skipped)
	}
}

func TestAllExperimentsAreListedWithKnownDatasets(t *testing.T) {
	for _, e := range All() {
		for _, name := range slices.Concat(e.Needs, e.Uses) {
			if _, err := datasets.Find(name); err != nil {
				t.Errorf("%s: %v", e.Name, err)
			}
		}
	}
	if len(All()) != 12 {
		t.Errorf("there are %d experiments", len(All()))
	}
}

func TestFailureOrInterruptionKeepsOtherResults(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	broken := errors.New("broken")
	refuted := Experiment{Name: "refuted", run: func(ex *experimentContext) {
		ex.addRow("x")
		ex.addClaim("a | <b>", false, "%d", 7)
		ex.addFigure("curve", report.Lines{Series: []report.Series{{Y: []float64{1, 2}}}})
	}}
	out, err := Run(ctx, []Experiment{
		{Name: "failing", run: func(*experimentContext) { must.Do(broken) }}, refuted,
		{Name: "cut", run: func(*experimentContext) { cancel(); must.Do(ctx.Err()) }}, swimmer,
	}, quick)
	if !errors.Is(err, broken) || !errors.Is(err, context.Canceled) || len(out.Results) != 1 || len(out.Skipped) != 2 {
		t.Fatalf("got %+v: %v", out, err)
	}
	target := outputdir.Target{Dir: filepath.Join(t.TempDir(), "out"), Force: true}
	for markdown, claim := range map[bool]string{false: "a | &lt;b&gt;", true: `a \| \<b>`} {
		record, page, err := out.Save(target, markdown)
		if err != nil {
			t.Fatal(err)
		}
		text, _ := os.ReadFile(filepath.Join(target.Dir, page))
		for _, part := range []string{"0 of 1 claim reproduced", claim, "failing failed: broken", "swimmer was not run", out.Hardware} {
			if !strings.Contains(string(text), part) {
				t.Errorf("%q is not in %s", part, page)
			}
		}
		if files, _ := filepath.Glob(filepath.Join(target.Dir, "[^.]*")); len(files) != len(record.Files) || !slices.Contains(record.Files, "refuted-curve.svg") {
			t.Errorf("the directory has %v, and the record %v", files, record.Files)
		}
	}
}

// A reverted step leaves the loss unchanged, and so does a step at a minimum, which rank 1 reaches quickly.
func TestFitStepwiseCountsNonDecreasingSteps(t *testing.T) {
	ex := &experimentContext{ctx: t.Context(), options: quick}
	x := generateMatrix(10, 12, ex.newRandom(0).ExpFloat64)
	for k, stalls := range map[int]bool{1: true, 3: false} {
		_, failures := ex.fitStepwise(x, k, nmf.Options{Solver: nmf.SolverMU, MaxIter: 30})
		if failures > 0 != stalls {
			t.Errorf("at rank %d, %d iterations did not lower the loss", k, failures)
		}
	}
}

func TestPitchFindsSynthesizedNotes(t *testing.T) {
	for _, note := range []int{53, 61, 65, 68, 72, 84} {
		in, err := matio.Read(t.Context(), strings.NewReader(string(datasets.Piano([][]int{{note}}, 1))), matio.Options{Audio: audio.Analysis{Power: true}})
		if err != nil {
			t.Fatal(err)
		}
		hertz := parseLabels(in.Matrix.RowLabels)
		if got := audio.Pitch(hertz, mat.Col(nil, 10, in.Matrix)); math.Abs(got-float64(note)) > 0.5 {
			t.Errorf("note %d has the pitch %g", note, got)
		}
		if got := audio.Pitch(hertz, slices.Repeat([]float64{1}, len(hertz))); formatPitch(got) != "none" {
			t.Errorf("white noise has the pitch %g", got)
		}
	}
}

func TestStatistics(t *testing.T) {
	curve := report.Series{X: []float64{0, 10, 20}, Y: []float64{100, 10, 0.1}}
	found, whole := countNotes([]int{61, 65, 68}, []float64{61.2, 60.8, 65, 80, math.Inf(1)})
	for _, c := range []struct {
		got  any
		want string
	}{
		{[]float64{computeSparseness([]float64{0, -3, 0, 0}), computeSparseness([]float64{2, 2, -2, 2})}, "[1 0]"},
		{[]float64{computeExtent([]float64{1, -4, 0, 0}), computeExtent([]float64{2, 2, 2, 2})}, "[0.25 1]"},
		{[]float64{interpolate(curve, 5), interpolate(curve, 99), math.Round(findCrossing(curve, 1)), findCrossing(curve, 0.01)}, "[55 0.1 15 +Inf]"},
		{[]float64{measure.Median([]float64{3, 1, 2, 9}), measure.Median([]float64{math.Inf(1), 1, 2})}, "[2.5 2]"},
		{[]bool{agreesWithReference([]float64{1, 2, 3}, 4.9, 0), agreesWithReference([]float64{1, 2, 3}, 5.1, 0), agreesWithReference([]float64{1, 1}, 1.004, 0.01)}, "[true false true]"},
		{findMisclassified([]string{"ALL_2", "ALL_1", "ALL_3", "AML_1", "AML_2"}, []int{1, 0, 1, 0, 0}), "[ALL_1]"},
		{[]int{found, whole}, "[2 1]"},
	} {
		if got := fmt.Sprint(c.got); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
