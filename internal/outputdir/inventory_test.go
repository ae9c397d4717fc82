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
	"betanmf/nmf"
)

func removeFiles(t *testing.T, dir, names string) {
	t.Helper()
	for name := range strings.FieldsSeq(names) {
		must(t, os.Remove(filepath.Join(dir, name)))
	}
}

func TestForceReplacesAPartlyDeletedResultAfterAKillAtAnyMove(t *testing.T) {
	disableSync(t)
	for _, deleted := range []string{"run.json", "W.csv H.csv run.json", "features.csv W.csv", inventoryFile} {
		for step, wasKilled := 0, true; wasKilled; step++ {
			target := Target{Dir: saveEarlierResult(t)}
			removeFiles(t, target.Dir, deleted)
			if err := save(target, matio.NPY, newModel(5)); !errors.Is(err, inputerror.ErrInput) || !strings.Contains(err.Error(), "Force") {
				t.Fatalf("without %s and Force: %v", deleted, err)
			}
			target.Force = true
			wasKilled = runUntilKilled(step, func() { must(t, save(target, matio.NPY, newModel(5))) })
			must(t, target.Probe(Fit)) // completes the moves
			if files := readTree(t, target.Dir); !strings.Contains(files[traceFile], "0,5,") && step > 0 || files["W.tsv"] != "mine" {
				t.Fatalf("without %s, after a kill at step %d, the directory holds %q", deleted, step, files)
			}
			must(t, save(target, matio.NPY, newModel(5)))
			assertFiles(t, target.Dir, "H.npy W.npy W.tsv features.csv labels.json markers.csv run.json trace.csv")
		}
	}
}

func TestForceKeepsAUserFileWithTheNameOfADeletedOutput(t *testing.T) {
	dir := saveEarlierResult(t)
	removeFiles(t, dir, "run.json W.csv")
	must(t, os.WriteFile(filepath.Join(dir, "W.csv"), []byte("mine"), 0o600))
	before := readTree(t, dir)
	if err := save(Target{Dir: dir, Force: true}, matio.CSV, newModel(5)); !errors.Is(err, inputerror.ErrInput) || !maps.Equal(readTree(t, dir), before) {
		t.Errorf("got %v, and the directory holds %q", err, readTree(t, dir))
	}
	must(t, save(Target{Dir: dir, Force: true}, matio.NPY, newModel(5)))
	if content := readTree(t, dir)["W.csv"]; content != "mine" {
		t.Errorf("W.csv holds %q", content)
	}
}

func TestDirectoryWithoutResultFilesNeedsNoForce(t *testing.T) {
	dir := saveEarlierResult(t)
	removeFiles(t, dir, "H.csv W.csv features.csv labels.json markers.csv run.json trace.csv")
	must(t, save(Target{Dir: dir, Reads: []string{filepath.Join(dir, "W.tsv")}}, matio.NPY, newModel(5)))
	assertFiles(t, dir, "H.npy W.npy W.tsv features.csv labels.json markers.csv run.json trace.csv")
}

func TestUnfinishedResultReplacesOnlyAnUnfinishedOne(t *testing.T) {
	interrupted := newModel(5)
	interrupted.Stop = nmf.Interrupted
	for _, deleted := range []string{"", runFile} {
		dir := saveEarlierResult(t)
		removeFiles(t, dir, deleted)
		before := readTree(t, dir)
		if err := save(Target{Dir: dir, Force: true}, matio.CSV, interrupted); !errors.Is(err, ErrFinishedResult) || !maps.Equal(readTree(t, dir), before) {
			t.Errorf("without %q: got %v, and the directory holds %q", deleted, err, readTree(t, dir))
		}
	}
	target := Target{Dir: t.TempDir(), Force: true}
	must(t, save(target, matio.CSV, interrupted))
	must(t, save(target, matio.CSV, interrupted))
}
