package outputdir

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"betanmf/internal/inputerror"
	"betanmf/matio"
)

// beginRun begins a run to dir, which resumes the checkpoint there if asked to.
func beginRun(t *testing.T, dir string, force, resume bool) (*ModelDirectory, *CheckpointWriter) {
	t.Helper()
	var resumed *Checkpoint
	if resume {
		resumed = mustReadCheckpoint(t, dir)
		force = resumed.Force
	}
	f, err := Reserve(Target{Dir: dir, Force: force}, Fit, matio.NPY, false)
	must(t, err)
	k, err := f.NewCheckpointWriter(resumed)
	must(t, err)
	return f, k
}

func mustReadCheckpoint(t *testing.T, dir string) *Checkpoint {
	t.Helper()
	c, err := ReadCheckpoint(dir)
	if must(t, err); c == nil {
		t.Fatal("there is no checkpoint")
	}
	return c
}

// runUntilKilled runs work until just before or after one of its renames, and reports whether it got there.
func runUntilKilled(step int, work func()) (died bool) {
	defer func() { rename, died = os.Rename, recover() != nil }()
	moment := func() {
		if step--; step == -1 {
			panic("killed")
		}
	}
	rename = func(from, to string) error {
		moment()
		defer moment()
		return os.Rename(from, to)
	}
	work()
	return false
}

// disableSync speeds up a test of many simulated kills, which do not depend on the disk.
func disableSync(t *testing.T) {
	syncFile = func(*os.File) error { return nil }
	t.Cleanup(func() { syncFile = (*os.File).Sync })
}

func TestKillAtEachMoveLeavesARunThatResumes(t *testing.T) {
	disableSync(t)
	const result = "out out/H.npy out/W.npy %out/features.csv out/labels.json out/markers.csv out/run.json out/trace.csv"
	for name, c := range map[string]struct {
		prepare func() string
		others  string
	}{
		"new":      {prepare: func() string { return filepath.Join(t.TempDir(), "out") }},
		"empty":    {prepare: func() string { dir := filepath.Join(t.TempDir(), "out"); must(t, os.Mkdir(dir, 0o777)); return dir }},
		"replaced": {func() string { return saveEarlierResult(t) }, "out/W.tsv "},
	} {
		for step, died := 0, true; died; step++ {
			dir, force := c.prepare(), c.others != ""
			f, k := beginRun(t, dir, force, false)
			must(t, k.Save(&Checkpoint{Force: force, State: []byte("1")}))
			finish := func() {
				must(t, k.Save(&Checkpoint{Force: force, State: []byte("2")}))
				_, err := f.Save(Result{Model: newModel(5)})
				must(t, err)
			}
			if died = runUntilKilled(step, finish); died {
				runUntilKilled(step%5, func() { beginRun(t, dir, false, true) }) // and again while it recovers the directory
				f, k = beginRun(t, dir, false, true)
				finish()
			} else if step < 4 {
				t.Errorf("%s: only %d steps", name, step)
			}
			assertFiles(t, filepath.Dir(dir), strings.Replace(result, "%", c.others, 1))
		}
	}
}

func TestFailedWriteLeavesTheCheckpointAndTheResult(t *testing.T) {
	dir := saveEarlierResult(t)
	f, k := beginRun(t, dir, true, false)
	must(t, k.Save(&Checkpoint{State: []byte("first\nstate")}))
	before, works := readTree(t, dir), create
	t.Cleanup(func() { create = works })
	create = func(path string) (*os.File, error) {
		must(t, os.WriteFile(path, []byte("half"), 0o600))
		return os.Open(path) // which takes no writes
	}
	_, err := f.Save(Result{Model: newModel(5)})
	if k.Save(&Checkpoint{State: []byte("second")}) == nil || err == nil {
		t.Error("a write did not fail")
	}
	if k.Close(); !maps.Equal(readTree(t, dir), before) || string(mustReadCheckpoint(t, dir).State) != "first\nstate" {
		t.Errorf("the directory holds %q", readTree(t, dir))
	}
}

func TestRunWithoutAStateLeavesNoFiles(t *testing.T) {
	root := t.TempDir()
	_, k := beginRun(t, filepath.Join(root, "a", "b", "out"), false, false)
	must(t, k.Save(&Checkpoint{}))
	k.Close()
	assertFiles(t, root, "")
}

func TestDamagedCheckpointIsRejected(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "out")
	_, k := beginRun(t, dir, false, false)
	must(t, k.Save(&Checkpoint{State: []byte("state")}))
	whole := readTree(t, filepath.Dir(dir))["out.checkpoint"]
	for text, words := range map[string]string{
		whole[:len(whole)-1]: "damaged", whole[:25]: "damaged", strings.Replace(whole, "false", "true", 1): "damaged",
		strings.Replace(whole, " 1 ", " 2 ", 1): "newer", "mine": "already exists",
	} {
		must(t, os.WriteFile(k.GetStatePath(), []byte(text), 0o600))
		if _, err := ReadCheckpoint(dir); !errors.Is(err, inputerror.ErrInput) || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: %v", text, err)
		}
	}
}
