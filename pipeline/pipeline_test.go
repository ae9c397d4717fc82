package pipeline

import (
	"bytes"
	"context"
	"errors"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/cluster"
	"betanmf/internal/clustertest"
	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/modelio"
	"betanmf/nmf"
	"betanmf/prepare"
)

const counts = "s;a;b;c;d;e;note\np;9;1;4;7;2;1\nq;2;8;5;1;6;2\nr;7;3;ND;9;1;3\nt;1;9;6;2;8;4\nu;5;5;7;4;3;5\nv;8;2;3;6;4;6\n"

// newTestConfig writes counts to a new working directory, and returns a Config that reads it.
func newTestConfig(t *testing.T) Config {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("x.csv", []byte(counts), 0o600); err != nil {
		t.Fatal(err)
	}
	return Config{Input: "x.csv", Read: matio.Options{AsZero: []string{"ND"}, Table: matio.TableOptions{Delimiter: ';', Drop: []string{"note"}}}}
}

func mustRun(t *testing.T, config Config) *Result {
	t.Helper()
	result, err := Run(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestResumeRestoresAssignedFields(t *testing.T) {
	config := newTestConfig(t)
	config.K, config.Output = 2, "whole"
	config.Fit = nmf.Options{Beta: new(1.0), Seed: 7, Tol: new(0.0), MaxIter: 40, Prepare: prepare.Recipe{Normalize: []prepare.Step{{Kind: prepare.Log1p}}}}
	expected := mustRun(t, config)
	config.Output, config.Fit.MaxIter = "", 20
	mustRun(t, config)

	if _, err := Run(t.Context(), Config{Resume: "x.fit", Fit: nmf.Options{Seed: 8}}); !errors.Is(err, nmf.ErrInput) || !strings.Contains(err.Error(), "Fit.Seed is 8, and was 7") {
		t.Errorf("resuming with another seed gave %v", err)
	}
	if _, err := Run(t.Context(), Config{Resume: "x.fit", Read: matio.Options{Table: matio.TableOptions{Skip: 1}}}); err == nil || !strings.Contains(err.Error(), "Read.Table.Skip=1, and were Read.Table.Delimiter=semicolon") {
		t.Errorf("resuming with other reader options gave %v", err)
	}
	resumed := mustRun(t, Config{Resume: "x.fit", Fit: nmf.Options{MaxIter: 40}})
	if resumed.Directory != "x.part2.fit" || !mat.Equal(resumed.Model.W, expected.Model.W) || !mat.Equal(resumed.Model.H, expected.Model.H) {
		t.Errorf("the fit in %s differs from the uninterrupted one", resumed.Directory)
	}
}

func TestModelOfModelioIsResumedAndApplied(t *testing.T) {
	config := newTestConfig(t)
	config.Read = matio.Options{}
	if err := os.WriteFile("x.csv", []byte("s,a,b,c\np,9,1,4\nq,2,8,5\nr,7,3,1\nt,1,9,6\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	in, err := ReadInput(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	model, err := nmf.Fit(t.Context(), in.X, 2, nmf.Options{MaxIter: 3, Tol: new(0.0)})
	if err := errors.Join(err, modelio.Save("model", model, modelio.SaveOptions{})); err != nil {
		t.Fatal(err)
	}
	expected, err := nmf.Transform(t.Context(), model, in.X, nmf.TransformOptions{})
	if result := mustRun(t, Config{Command: Transform, Model: "model", Input: "x.csv"}); err != nil || !mat.Equal(result.Model.W, expected.W) {
		t.Errorf("the weights differ from those of nmf.Transform, which gave the error %v", err)
	}
	if _, err := Run(t.Context(), Config{Resume: "model"}); !errors.Is(err, nmf.ErrInput) || !strings.Contains(err.Error(), "give Input") {
		t.Errorf("resuming without an input gave %v", err)
	}
	if result := mustRun(t, Config{Resume: "model", Input: "x.csv", Fit: nmf.Options{MaxIter: 9}}); result.Model.Iterations != 9 {
		t.Errorf("the resumed fit ran to iteration %d, expected 9", result.Model.Iterations)
	}
}

func TestInterruptedRankIsResumed(t *testing.T) {
	config := newTestConfig(t)
	config.Command, config.Ranks, config.Fit = Rank, []int{1, 2}, nmf.Options{Restarts: 4, Threads: 1}
	config.Output = "whole"
	expected := mustRun(t, config)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	config.Output, config.OnProgress = "", func(p Progress) {
		if p.FinishedFits > 0 {
			cancel()
		}
	}
	result, err := Run(ctx, config)
	if !errors.Is(err, ErrInterrupted) || result == nil || result.Unfinished == nil || !strings.Contains(err.Error(), "Command=rank Resume=x.rank") {
		t.Fatalf("got %+v and %v, expected an unfinished result", result, err)
	}
	resumed := mustRun(t, Config{Command: Rank, Resume: result.Directory})
	if resumed.Sweep.Suggested != expected.Sweep.Suggested || resumed.Verdict == "" || !mat.Equal(resumed.Model.H, expected.Model.H) {
		t.Errorf("the resumed sweep suggests %d, and differs from the uninterrupted one", resumed.Sweep.Suggested)
	}
}

func TestCallbacksReportFilesAndNotes(t *testing.T) {
	config := newTestConfig(t)
	if err := os.WriteFile("h.csv", []byte("name,E,D,C,B,A\nknown,1,2,3,4,5\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	var titles, notes []string
	config.FixH = []string{"h.csv"}
	config.OnRead = func(title string, _ modelio.Source) { titles = append(titles, title) }
	config.OnNote = func(note string) { notes = append(notes, note) }
	result := mustRun(t, config)
	if !slices.Equal(titles, []string{"x.csv", "FixH"}) || len(notes) == 0 || !slices.Equal(notes, result.Run.Notes) || result.Model.H.At(0, 0) != 5 {
		t.Errorf("got the files %q, the notes %q and H[0][0] = %g", titles, notes, result.Model.H.At(0, 0))
	}
}

func TestErrorsNameGoFields(t *testing.T) {
	newTestConfig(t)
	for expected, config := range map[string]Config{
		"Command is \"sort\"":                  {Command: "sort"},
		"Input is empty":                       {K: 2},
		"as in K=5":                            {Input: "x.csv"},
		"Ranks does not apply":                 {Input: "x.csv", Ranks: []int{2}},
		"Fit.Beta does not apply":              {Command: Transform, Model: "m", Input: "x.csv", Fit: nmf.Options{Beta: new(1.0)}},
		"transform needs a Model":              {Command: Transform, Input: "x.csv"},
		"L1Ratio is 2; it must be from 0 to 1": {Input: "x.csv", K: 2, Fit: nmf.Options{L1Ratio: 2}},
		"Fit.Memory is \"1000\"":               {Input: "x.csv", K: 2, Fit: nmf.Options{Memory: 1000}},
		"Weights names a file":                 {Input: "x.csv", K: 2, Weights: "x.csv", Fit: nmf.Options{Weights: mat.NewDense(6, 5, nil)}},
		"AsZero=ND":                            {Input: "x.csv", K: 2},
	} {
		if _, err := Run(t.Context(), config); !errors.Is(err, nmf.ErrInput) || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "--") {
			t.Errorf("got %v, expected an input error with %q", err, expected)
		}
	}
	if entries, _ := os.ReadDir("."); len(entries) != 1 {
		t.Errorf("the rejected runs left %v", entries)
	}
}

func TestRunChangesNoProcessWideStateUnlessItOwnsTheProcess(t *testing.T) {
	config := newTestConfig(t)
	config.K, config.Force, config.Fit.Memory = 1, true, 1<<30
	limitBefore := debug.SetMemoryLimit(-1)
	for _, config.OwnsProcess = range []bool{false, true} {
		var limitDuring int64
		config.OnRead = func(string, modelio.Source) { limitDuring = debug.SetMemoryLimit(-1) }
		mustRun(t, config)
		if limitAfter := debug.SetMemoryLimit(-1); (limitDuring != limitBefore) != config.OwnsProcess || limitAfter != limitBefore {
			t.Errorf("OwnsProcess=%t: the memory limit was %d before, %d during and %d after the run", config.OwnsProcess, limitBefore, limitDuring, limitAfter)
		}
	}
}

func TestWorkersRejectOptionsThatAreNotSentToThem(t *testing.T) {
	config := newTestConfig(t)
	config.K = 2
	for expected, o := range map[string]nmf.Options{
		"a matrix in Fit is not sent":   {Restarts: 2, Weights: mat.NewDense(6, 5, nil)},
		"Fit.PlainHALS":                 {Restarts: 2, PlainHALS: true},
		"Weights cannot be distributed": {Weights: mat.NewDense(6, 5, nil)},
	} {
		errs := clustertest.Run(2, func(group cluster.Group) error {
			config := config
			if config.Fit, config.Workers = o, NewWorkers(group); group.RankInfo().Rank != cluster.Leader {
				return config.Workers.Serve(t.Context())
			}
			_, err := Run(t.Context(), config)
			return errors.Join(err, config.Workers.Release())
		})
		if !errors.Is(errs[0], nmf.ErrInput) || !strings.Contains(errs[0].Error(), expected) || errs[1] != nil {
			t.Errorf("got %v, expected an input error with %q from the leader alone", errs, expected)
		}
	}
}

// The samples of a GCT file are its columns, so W holds the components, which may be smoothed under SumToOne.
func TestOptionsAreCheckedForTheSampleAxisOfTheFormat(t *testing.T) {
	newTestConfig(t)
	if err := os.WriteFile("x.gct", []byte("#1.2\n3\t2\nName\tDescription\tp\tq\na\tx\t9\t1\nb\ty\t2\t8\nc\tz\t7\t3\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	config := Config{Input: "x.gct", K: 2, Force: true, Fit: nmf.Options{SumToOne: true, SmoothW: nmf.Smoothing{Lambda: 1}}}
	if model := mustRun(t, config).Model; model.Samples != nmf.Columns || model.SmoothW.Lambda != 1 {
		t.Errorf("the samples are in %s, and SmoothW.Lambda is %g", model.Samples, model.SmoothW.Lambda)
	}
	config.Fit.Samples = nmf.Rows
	if _, err := Run(t.Context(), config); !errors.Is(err, nmf.ErrInput) {
		t.Errorf("smoothing the constrained factor gave %v", err)
	}
}

func TestEmptySolverListAddsNoNoteForSolversThatDoNotApply(t *testing.T) {
	config := newTestConfig(t)
	config.Command, config.K, config.Solvers, config.Fit = Compare, 2, []nmf.Solver{}, nmf.Options{Beta: new(1.0), MaxIter: 5}
	if result := mustRun(t, config); len(result.Races.Skipped) != 2 || len(result.Run.Notes) > 0 {
		t.Errorf("skipped %v, with the notes %q", result.Races.Skipped, result.Run.Notes)
	}
}

func TestFitMemorySelectsBlocksWithoutAProcessLimit(t *testing.T) {
	t.Chdir(t.TempDir())
	var file bytes.Buffer
	if err := errors.Join(matio.Write(&file, matrix.Zeros(5000, 4, matrix.F32), matio.NPY, 1), os.WriteFile("x.npy", file.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	for k, expectBlocks := range map[int]bool{2: false, nmf.MaxRank: true} { // the factors count towards the limit
		in, err := ReadInput(t.Context(), Config{Input: "x.npy", K: k, Fit: nmf.Options{Memory: minMemory}})
		if err != nil {
			t.Fatal(err)
		}
		if _, isInBlocks := in.X.(*matrix.Blocks); isInBlocks != expectBlocks {
			t.Errorf("K=%d: X is a %T", k, in.X)
		}
		in.Close()
	}
}
