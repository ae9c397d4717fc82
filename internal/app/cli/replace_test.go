package cli

import (
	"bytes"
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// readVisibleFiles returns the content of each file in dir that is not hidden, by name.
func readVisibleFiles(t *testing.T, dir string) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, "[^.]*"))
	files := map[string]string{}
	for _, path := range paths {
		files[filepath.Base(path)] = readFile(t, path)
	}
	return files
}

// runUntilCheckpoint runs a command line, and interrupts it at the first checkpoint that has a state.
// It blocks the checkpoint's path once the input has been read, so that the run prints a warning at that point.
func runUntilCheckpoint(t *testing.T, line, checkpointPath string) commandResult {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var stderr bytes.Buffer
	watch := writerFunc(func(text []byte) {
		var err error
		if stderr.Write(text); bytes.HasPrefix(text, []byte("Warning: cannot write the checkpoint")) {
			cancel()
			err = os.RemoveAll(checkpointPath + ".tmp")
		} else if ctx.Err() == nil {
			err = os.MkdirAll(checkpointPath+".tmp/blocked", 0o777)
		}
		if err != nil {
			t.Error(err)
		}
	})
	code := Run(ctx, strings.Fields(line+" --checkpoint 1ns"), nil, io.Discard, watch)
	return commandResult{code: code, stderr: stderr.String()}
}

// runUntilOutput runs a command line, and interrupts it at its first write to stdout or stderr.
func runUntilOutput(t *testing.T, line string) commandResult {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var stderr bytes.Buffer
	interrupt := writerFunc(func([]byte) { cancel() })
	code := Run(ctx, strings.Fields(line), nil, interrupt, io.MultiWriter(&stderr, interrupt))
	return commandResult{code: code, stderr: stderr.String()}
}

// runPrintedCommand runs the resume command at the end of an interrupted run's message.
func runPrintedCommand(t *testing.T, interrupted commandResult) {
	t.Helper()
	_, line, found := strings.Cut(interrupted.stderr, "resume with: betanmf ")
	if interrupted.code != exitInterrupted || !found {
		t.Fatalf("exit %d\n%s", interrupted.code, interrupted.stderr)
	}
	expectExit(t, exitDone, line)
}

func TestInterruptedRunKeepsTheFinishedResultAndResumes(t *testing.T) {
	for _, line := range []string{
		"fit x.csv -k 3 --beta kl --normalize log1p",
		"fit x.csv -k 3 --beta kl --restarts 4 --threads 1",
		"rank x.csv -k 2..3 --restarts 3 --threads 1",
		"compare x.csv -k 2 --restarts 2 --threads 1",
	} {
		enterTempDirectory(t, newNoisyTable())
		expectExit(t, exitDone, line+" -o whole")
		expectExit(t, exitDone, line+" --seed 9 --format tsv -o out")
		before := readVisibleFiles(t, "out")
		r := runUntilCheckpoint(t, line+" --force -o out", "out/.betanmf-checkpoint")
		assertContains(t, r.stderr, "the finished result in out is unchanged")
		expectExit(t, exitDone, "samples out")
		if !maps.Equal(readVisibleFiles(t, "out"), before) {
			t.Errorf("%s changed the finished result", line)
		}
		runPrintedCommand(t, r)
		if assertSameFactors(t, "whole", "out"); len(readVisibleFiles(t, "out")) != len(readVisibleFiles(t, "whole")) {
			t.Errorf("%s left files of the earlier result", line)
		}
	}
}

func TestInterruptionWithoutCheckpointsKeepsTheFinishedResult(t *testing.T) {
	enterTempDirectory(t, newNoisyTable())
	expectExit(t, exitDone, "fit x.csv -k 3 -o whole")
	for line, resumable := range map[string]bool{"fit x.csv -k 3 --checkpoint 0": true, "transform whole x.csv": false, "compare x.csv -k 2": false} {
		dir := line[:3]
		expectExit(t, exitDone, line+" --max-iter 1 -o "+dir)
		before := readVisibleFiles(t, dir)
		r := runUntilOutput(t, line+" --force -o "+dir)
		if r.code != exitInterrupted || !maps.Equal(readVisibleFiles(t, dir), before) {
			t.Errorf("%s: exit %d, or the finished result changed\n%s", line, r.code, r.stderr)
		}
		if !resumable {
			assertContains(t, r.stderr, "nothing was written")
			continue
		}
		runPrintedCommand(t, r)
		assertSameFactors(t, "whole", dir)
	}
}

func TestInterruptedReproduceIsSavedBesideTheFinishedResult(t *testing.T) {
	enterTempDirectory(t, "")
	expectExit(t, exitDone, "reproduce lee-seung-2001 --quick -o out")
	before := readVisibleFiles(t, "out")
	r := runUntilOutput(t, "reproduce lee-seung-2001 swimmer --quick --force -o out")
	if assertContains(t, r.stderr, "are in out.unfinished"); r.code != exitInterrupted || !maps.Equal(readVisibleFiles(t, "out"), before) {
		t.Errorf("exit %d, or the finished result changed", r.code)
	}
	assertContains(t, readFile(t, "out.unfinished/run.json"), `"stop_reason": "interrupted"`)
}

func TestInterruptedCompareResumesFromItsDirectory(t *testing.T) {
	enterTempDirectory(t, newNoisyTable())
	const line = "compare x.csv -k 2 --betas 1,2 --max-iter 30 --normalize log1p --threads 1"
	expectExit(t, exitDone, line+" -o whole")
	r := runUntilCheckpoint(t, line, "x.compare.checkpoint")
	expectExit(t, exitBadInput, line, "betanmf compare --resume x.compare")
	expectExit(t, exitBadInput, "samples x.compare", "betanmf compare --resume")
	expectExit(t, exitBadInput, "rank --resume x.compare", "not a result of betanmf rank")
	expectExit(t, exitBadInput, "compare --resume x.compare --betas 1", "βs [1 2]")
	runPrintedCommand(t, r)
	for _, name := range []string{"W.csv", "H.csv", "features.csv", "labels.json", "prepare.json"} {
		if readFile(t, "x.compare/"+name) != readFile(t, "whole/"+name) {
			t.Errorf("%s differs from that of an uninterrupted run", name)
		}
	}
}

func TestInterruptedSolverComparisonResumes(t *testing.T) {
	enterTempDirectory(t, newNoisyTable())
	runPrintedCommand(t, runUntilCheckpoint(t, "compare x.csv -k 2 --solvers mu,hals,me --threads 1", "x.compare.checkpoint"))
	if run := readRun(t, "x.compare"); len(run.Solvers) != 3 || run.Threads != 1 {
		t.Errorf("%d solvers were timed on %d threads, expected 3 on 1", len(run.Solvers), run.Threads)
	}
	assertContains(t, readFile(t, "x.compare/run.json"), "1 of the fits were timed before the run was resumed")
}

func TestSecondRunToALockedDirectoryIsRejected(t *testing.T) {
	enterTempDirectory(t, newNoisyTable())
	expectExit(t, exitDone, "fit x.csv -k 2 -o model")
	attempts := 0
	duringFirstRun := writerFunc(func([]byte) {
		for _, line := range []string{"fit x.csv -k 2 --force -o out", "fit --resume out", "rank x.csv -k 2 -o out", "compare x.csv -k 2 -o ./out/",
			"transform model x.csv -o out", "reproduce swimmer -o out"} {
			expectExit(t, exitBadInput, line, "another betanmf run (process ")
			attempts++
		}
	})
	if code := Run(t.Context(), strings.Fields("fit x.csv -k 2 -o out"), nil, io.Discard, duringFirstRun); code != exitDone || attempts == 0 {
		t.Fatalf("the first run had exit %d, after %d other runs", code, attempts)
	}
	assertSameFactors(t, "model", "out")
	if entries, _ := os.ReadDir("."); len(entries) != 3 {
		t.Errorf("the working directory holds %v", entries)
	}
}

func TestOutputDirectoryOfAWorkflowManager(t *testing.T) {
	for _, line := range []string{"fit x.csv -k 2", "rank x.csv -k 1..2 --restarts 2 --format npy", "compare x.csv -k 2 --betas 2", "reproduce lee-seung-2001 --quick"} {
		enterTempDirectory(t, newNoisyTable())
		if err := os.Mkdir("out", 0o777); err != nil {
			t.Fatal(err)
		}
		writeFile(t, "out/run.log", "log")
		writeFile(t, "out/.snakemake_timestamp", "")
		expectExit(t, exitDone, line+" -o out")
		if err := os.Remove("out/run.json"); err != nil {
			t.Fatal(err)
		}
		expectExit(t, exitBadInput, line+" -o out", "--force")
		expectExit(t, exitDone, line+" -o out --force")
		if readFile(t, "out/run.log") != "log" || readFile(t, "out/run.json") == "" {
			t.Errorf("%s changed the log, or wrote no run.json", line)
		}
	}
}
