package outputdir

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/inputerror"
	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/nmf"
	"betanmf/prepare"
)

// testdata/v1 is a directory of format version 1, which is never written again. It came from
//
//	betanmf fit x.csv -k 2 --beta kl --solver momentum --normalize sample-sum=100,log1p,unit-variance \
//	  --top-variable 5 --alpha-w 0.01 --alpha-h 0.01 --l1-ratio 0.5 --max-iter 12 --device cpu -o v1
const fixture = "testdata/v1"

func fixtureInput(t *testing.T) *matrix.Dense {
	in, err := matio.ReadFile(t.Context(), "testdata/x.csv", matio.Options{})
	must(t, err)
	return in.Matrix
}

func TestDirectoryOfVersionOneOpensResumesAndTransforms(t *testing.T) {
	saved, err := Open(t.Context(), fixture, 0)
	must(t, err)
	was, x := saved.Model, fixtureInput(t)
	o := nmf.Options{
		Beta: &was.Beta, Solver: was.Solver, AlphaW: was.AlphaW, AlphaH: was.AlphaH, L1Ratio: was.L1Ratio,
		Prepare: was.Preparation.Recipe, Resume: was.State, MaxIter: 13,
	}
	resumed, err := nmf.Fit(t.Context(), x, 2, o)
	must(t, err)
	if was.State == nil || resumed.Objective > was.Objective*(1+1e-6) || !mat.EqualApprox(resumed.H, was.H, 0.1) {
		t.Errorf("one more iteration took the objective from %g to %g", was.Objective, resumed.Objective)
	}
	again, err := nmf.Transform(t.Context(), was, x, nmf.TransformOptions{})
	must(t, err)
	if again.Alignment.Used != 5 || math.Abs(again.Divergence/was.Divergence-1) > 0.2 {
		t.Errorf("the transform used %d features, and has the divergence %g; the fit had %g", again.Alignment.Used, again.Divergence, was.Divergence)
	}
}

func TestOpenRestoresTheModelExactly(t *testing.T) {
	labelled := fixtureInput(t)
	copy(labelled.RowLabels, []string{"=A1", "K\xf6ln", "", " a,\"b\"\n", "007", "007", "é", "Total"})
	steps, err := prepare.ParseSteps("tf-idf,row-sum=3,log1p,unit-variance")
	must(t, err)
	known := matrix.Zeros(1, 6, matrix.F64)
	known.Apply(1, func(_, j int, _ float64) float64 { return 0.1 * float64(j) })
	known.RowLabels = []string{"known"}
	tiny := labelled.Copy(matrix.F64)
	tiny.Apply(1, func(_, _ int, v float64) float64 { return v * 1e-60 })
	tiny.RowLabels, tiny.ColLabels = nil, nil

	for name, c := range map[string]struct {
		x *matrix.Dense
		o nmf.Options
	}{
		"unfinished": {labelled, nmf.Options{MaxIter: 3, TimeLimit: 1e12 + 1, Seed: math.MaxUint64, AlphaH: 0.1, L1Ratio: 0.3, ClipNegatives: true}},
		"prepared":   {labelled, nmf.Options{Prepare: prepare.Recipe{Transpose: true, Normalize: steps, TopVariable: 4}, Precision: matrix.F64}},
		"fixed":      {labelled, nmf.Options{FixH: known, Beta: new(0.0), Zeros: nmf.ZerosFloor}},
		"unlabelled": {tiny, nmf.Options{Samples: nmf.Columns, Init: nmf.InitNNDSVD, Prepare: prepare.Recipe{TopVariable: 3}}},
	} {
		expected, err := nmf.Fit(t.Context(), c.x, 2, c.o)
		must(t, err)
		for _, format := range []matio.Format{matio.CSV, matio.TSV, matio.NPY} {
			dir := t.TempDir()
			must(t, save(Target{Dir: dir}, format, expected))
			saved, err := Open(t.Context(), dir, 0)
			must(t, err)
			got, expected := *saved.Model, *expected
			if expected.State != nil {
				gotBytes, _ := got.State.MarshalBinary()
				if wantBytes, _ := expected.State.MarshalBinary(); reflect.DeepEqual(gotBytes, wantBytes) {
					got.State = expected.State
				}
			}
			if !reflect.DeepEqual(got, expected) {
				t.Errorf("%s, %s:\n got %+v\nwant %+v", name, format, got, expected)
			}
		}
	}
}

func TestDamagedOrNewerDirectoryIsRejectedByName(t *testing.T) {
	replace := func(old, new string) func(string) string {
		return func(text string) string { return strings.Replace(text, old, new, 1) }
	}
	cut := func(text string) string { return text[:len(text)-3] }
	for _, c := range []struct {
		file   string
		change func(string) string // nil removes the file
		part   string
	}{
		{runFile, nil, "has no run.json"}, {runFile, cut, "damaged: run.json"},
		{runFile, replace(`"format_version": 1`, `"format_version": 2`), "newer"},
		{runFile, replace(`"command": "fit"`, `"command": "transform"`), "a result of betanmf transform"},
		{runFile, replace(`"k": 2`, `"k": 3`), "damaged: run.json"},
		{runFile, replace(`"file": "W.csv"`, `"file": "../x.csv"`), "not a file in the directory"},
		{"W.csv", nil, "damaged: W.csv"}, {"H.csv", cut, "not those that were written"},
		{"W.csv", func(text string) string { return text + "more,1,1\n" }, "was 8×2"},
		{labelsFile, cut, labelsFile}, {labelsFile, replace(`"rows": [`, `"rows": ["more",`), "9 labels"},
		{traceFile, replace("\n0,", "\nx,"), "line 2"},
		{planFile, nil, planFile}, {planFile, replace(`"features": 6`, `"features": 7`), planFile},
		{stateFile, nil, stateFile}, {stateFile, cut, stateFile},
	} {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS(fixture)))
		if path := filepath.Join(dir, c.file); c.change == nil {
			must(t, os.Remove(path))
		} else {
			must(t, os.WriteFile(path, []byte(c.change(readTree(t, dir)[c.file])), 0o600))
		}
		if _, err := Open(t.Context(), dir, 0); !errors.Is(err, inputerror.ErrInput) || !strings.Contains(err.Error(), c.part) {
			t.Errorf("%s: got %v, expected %q", c.file, err, c.part)
		}
	}
}
