//go:build unix

package cli

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"betanmf/internal/outputdir"
)

const childCommandVariable = "BETANMF_TEST_COMMAND"

// TestChild runs the command in a subprocess that another test has started.
func TestChild(*testing.T) {
	if line := os.Getenv(childCommandVariable); line != "" {
		os.Args = append(os.Args[:1], strings.Fields(line)...)
		os.Exit(Main())
	}
}

// runAndSignal runs a command line in a subprocess, and signals it after dir's checkpoint has had the given number of new states or,
// for 0, as soon as there is a checkpoint. It reports whether the run was left unfinished.
func runAndSignal(t *testing.T, signal syscall.Signal, line, dir string, states int) bool {
	t.Helper()
	self, _ := os.Executable()
	child := exec.CommandContext(t.Context(), self, "-test.run=^TestChild$")
	var stderr bytes.Buffer
	child.Env, child.Stderr = append(os.Environ(), childCommandVariable+"="+line), &stderr
	last, _ := outputdir.ReadCheckpoint(dir)
	if _, err := child.StdinPipe(); err != nil || child.Start() != nil { // the pipe stays silent
		t.Fatal("cannot start a process")
	}
	for ended, sent := waitInBackground(child), false; ; {
		select {
		case <-ended:
			if code := child.ProcessState.ExitCode(); code == exitFailed || code == exitBadInput {
				t.Fatalf("%s: exit %d\n%s", line, code, &stderr)
			}
			return !child.ProcessState.Success() && !isFinished(dir)
		case <-time.After(time.Millisecond):
		}
		now, _ := outputdir.ReadCheckpoint(dir)
		if now != nil && len(now.State) > 0 && (last == nil || !bytes.Equal(now.State, last.State)) {
			last, states = now, states-1
		}
		if now != nil && states <= 0 && !sent {
			sent = child.Process.Signal(signal) == nil
		}
	}
}

func waitInBackground(child *exec.Cmd) <-chan struct{} {
	ended := make(chan struct{})
	go func() {
		_ = child.Wait() // the caller reads ProcessState
		close(ended)
	}()
	return ended
}

func isFinished(dir string) bool {
	saved, _ := outputdir.ReadCheckpoint(dir)
	text, _ := os.ReadFile(filepath.Join(dir, "run.json"))
	return saved == nil && !bytes.Contains(text, []byte(`"interrupted"`))
}

func assertNoTemporaryFiles(t *testing.T) {
	t.Helper()
	for _, pattern := range []string{"*.checkpoint*", ".betanmf-*", "*/.betanmf-*"} {
		left, _ := filepath.Glob(pattern)
		if left = slices.DeleteFunc(left, func(path string) bool { return filepath.Base(path) == ".betanmf-files.json" }); len(left) > 0 {
			t.Errorf("%v was left", left)
		}
	}
}

const longFit = "fit x.csv -k 3 --beta kl --tol 0 --threads 1 --normalize log1p --drop h "

func TestKilledRunsResumeToTheSameBytes(t *testing.T) {
	for _, line := range []string{
		longFit + "--max-iter 30000",
		longFit + "--max-iter 4000 --restarts 8 --init nndsvda --seed 5",
		"rank x.csv -k 2..3 --restarts 4 --beta kl --tol 0 --max-iter 1000 --threads 1",
		"compare x.csv -k 2 --betas 1,2 --restarts 2 --tol 0 --max-iter 1000 --threads 1",
	} {
		enterTempDirectory(t, newNoisyTable())
		expectExit(t, exitDone, line+" -o whole")
		command, _, _ := strings.Cut(line, " ")
		for i, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM} {
			if i == 0 && testing.Short() { // TestRunKilledWhileReadingRestarts also kills a run that has no state
				continue
			}
			dir := string(rune('a' + i))
			result, resume := dir, command+" --threads 1 --resume "+dir
			if i == 1 { // the directory holds an earlier result
				expectExit(t, exitDone, command+" x.csv -k 2 --restarts 2 -o "+dir)
			}
			more := runAndSignal(t, signal, line+" --force --checkpoint 1ms -o "+dir, dir, i+i%2)
			if _, err := os.Stat(dir + "/state.bin"); more && signal == syscall.SIGTERM && err == nil {
				result, resume = dir+".part2", resume+" --checkpoint 1ms"
			}
			for states := 0; more && states < 2; states++ {
				more = runAndSignal(t, syscall.SIGKILL, resume, result, states)
			}
			if more {
				expectExit(t, exitDone, resume)
			}
			assertSameFactors(t, "whole", result)
			if got, expected := readRun(t, result), readRun(t, "whole"); !reflect.DeepEqual(got.Search, expected.Search) || got.Init != expected.Init || got.Iterations != expected.Iterations {
				t.Errorf("%s: resumed to %+v", line, got)
			}
		}
		assertNoTemporaryFiles(t)
	}
}

func TestRunKilledWhileReadingRestarts(t *testing.T) {
	enterTempDirectory(t, newNoisyTable())
	expectExit(t, exitDone, "fit x.csv -k 2 --seed 3 --drop h -o whole")
	runAndSignal(t, syscall.SIGKILL, "fit - -k 2 --seed 3 --drop h -o deep/out", "deep/out", 0)
	expectExit(t, exitBadInput, "fit --resume deep/out", "standard input")
	expectExit(t, exitBadInput, "fit --resume deep/out x.csv --seed 4", "was 3")
	expectExit(t, exitBadInput, "rank --resume deep/out x.csv", "betanmf fit --resume deep/out -")
	expectExit(t, exitDone, "fit --resume deep/out/ x.csv")
	assertSameFactors(t, "whole", "deep/out")
}

// runUntilSaveFails runs a command line, and creates a file at the path of its output directory once the input has been read.
func runUntilSaveFails(t *testing.T, line string) {
	t.Helper()
	var stderr string
	block := writerFunc(func(text []byte) { stderr += string(text); writeFile(t, "out", "") })
	if code := Run(t.Context(), strings.Fields(line+" -o out"), nil, io.Discard, block); code != exitFailed || os.Remove("out") != nil {
		t.Fatalf("exit %d\n%s", code, stderr)
	}
	assertContains(t, stderr, "is in out.checkpoint; resume with: betanmf "+strings.Fields(line)[0]+" --resume out")
}

func TestNewRunDoesNotDiscardAFailedRunsState(t *testing.T) {
	for _, line := range []string{"fit x.csv -k 2 --max-iter 25 --tol 0 --init-w start/W.csv --init-h start/H.csv", "rank x.csv -k 2..3 --restarts 2", "compare x.csv -k 2"} {
		enterTempDirectory(t, newCountTable())
		resume := strings.Fields(line)[0] + " --resume out"
		expectExit(t, exitDone, "fit x.csv -k 2 --max-iter 1 -o start")
		expectExit(t, exitDone, line+" -o whole")
		runUntilSaveFails(t, line)
		expectExit(t, exitBadInput, "fit x.csv -k 2 -o out", resume, "--force")
		expectExit(t, exitBadInput, "fit mistyped.csv -k 2 -o out --force")
		writeFile(t, "y.csv", newCountTable()+"s,1,1,1,1,1,1,1,1,1\n")
		expectExit(t, exitBadInput, resume+" y.csv")
		expectExit(t, exitDone, resume+" -o elsewhere")
		expectExit(t, exitDone, resume)
		for _, dir := range []string{"out", "elsewhere"} {
			if assertSameFactors(t, "whole", dir); readRun(t, dir).Init != readRun(t, "whole").Init {
				t.Errorf("the start of %s is %s", dir, readRun(t, dir).Init)
			}
		}
		assertNoTemporaryFiles(t)
	}
}

func TestFitContinuesWhenItsCheckpointCannotBeWritten(t *testing.T) {
	enterTempDirectory(t, newCountTable())
	if err := os.MkdirAll("x.fit.checkpoint.tmp/taken", 0o777); err != nil {
		t.Fatal(err)
	}
	if r := expectExit(t, exitDone, "fit x.csv -k 2 --checkpoint 1ns"); strings.Count(r.stderr, "Warning: cannot write the checkpoint") != 1 {
		t.Error(r.stderr)
	}
	expectExit(t, exitBadInput, "fit x.csv -k 2 --checkpoint -1 --force", "positive")
	writeFile(t, "mine.checkpoint", "notes")
	expectExit(t, exitBadInput, "fit x.csv -k 2 -o mine --force", "already exists")
}

func TestTimeLimitedSearchResumesFromItsDirectory(t *testing.T) {
	enterTempDirectory(t, newCountTable())
	expectExit(t, exitDone, "fit x.csv -k 2 --max-iter 1 -o start")
	const line = "fit x.csv -k 2 --restarts 5 --seed 2 --max-iter 9 --init-w start/W.csv --init-h start/H.csv"
	expectExit(t, exitDone, line+" -o whole")
	expectExit(t, exitDone, line+" --time-limit 1e-9", "0 of the 5 restarts")
	expectExit(t, exitDone, "fit --resume x.fit --time-limit 0")
	if assertSameFactors(t, "whole", "x.part2.fit"); !reflect.DeepEqual(readRun(t, "whole").Search, readRun(t, "x.part2.fit").Search) {
		t.Error("the searches differ")
	}
}
