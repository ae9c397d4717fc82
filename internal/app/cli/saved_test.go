package cli

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats/scalar"

	"betanmf/internal/outputdir"
)

// workInSavedFixtures moves to a copy of testdata/saved.
func workInSavedFixtures(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/saved")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
}

// assertSameTable compares two CSV files, and their numbers within a relative or absolute tolerance. It skips the column "seconds".
func assertSameTable(t *testing.T, path, expectedPath string, tolerance float64) {
	t.Helper()
	lines, expectedLines := strings.Split(readFile(t, path), "\n"), strings.Split(readFile(t, expectedPath), "\n")
	if len(lines) != len(expectedLines) {
		t.Fatalf("%s has %d lines, expected %d", path, len(lines), len(expectedLines))
	}
	secondsColumn := slices.Index(strings.Split(lines[0], ","), "seconds")
	for i, line := range lines {
		expectedCells := strings.Split(expectedLines[i], ",")
		for j, cell := range strings.Split(line, ",") {
			value, err := strconv.ParseFloat(cell, 64)
			expected, _ := strconv.ParseFloat(expectedCells[j], 64)
			if cell != expectedCells[j] && j != secondsColumn && (err != nil || !scalar.EqualWithinAbsOrRel(value, expected, tolerance, tolerance)) {
				t.Fatalf("%s, line %d, column %d is %s, expected %s", path, i+1, j+1, cell, expectedCells[j])
			}
		}
	}
}

func TestSavedRunsResumeToTheUninterruptedResult(t *testing.T) {
	const sweep = "rank x.csv -k 2..3 --beta kl --restarts 6 --seed 5 --max-iter 150 --tol 0 --precision f64"
	for _, c := range []struct {
		fixture, line, resumeFlags, tables string
		tolerance                          float64 // for the rounding of another processor
	}{
		{"unfinished", "fit x.csv -k 3 --beta kl --solver momentum --max-iter 200 --precision f64", "--max-iter 200", "trace", 1e-6},
		{"restarts", "fit x.csv -k 5 --beta kl --solver momentum --restarts 120 --seed 3 --init nndsvda --max-iter 60 --precision f64", "", "trace", 1e-6},
		{"killed-fit", "fit x.csv -k 3 --normalize log1p --beta 1.5 --max-iter 3000 --tol 0 --solver mu", "", "", 1e-3},
		{"sweep", sweep, "", "ranks clusters", 1e-5},
		{"killed-sweep", sweep, "", "ranks clusters", 1e-5},
		{"comparison", "compare x.csv -k 3 --betas 1,2 --max-iter 150 --tol 0 --precision f64", "", "betas trace", 1e-5},
	} {
		t.Run(c.fixture, func(t *testing.T) {
			workInSavedFixtures(t)
			expectExit(t, exitDone, c.line+" --device cpu -o expected")
			expectExit(t, exitDone, strings.Fields(c.line)[0]+" --resume "+c.fixture+" --device cpu --checkpoint 0 -o resumed "+c.resumeFlags)
			for table := range strings.FieldsSeq("W H " + c.tables) {
				assertSameTable(t, "resumed/"+table+".csv", "expected/"+table+".csv", c.tolerance)
			}
			resumed, expected := readRun(t, "resumed"), readRun(t, "expected")
			if expected.Search != nil && (resumed.Search.Best != expected.Search.Best || !slices.EqualFunc(resumed.Search.Objectives, expected.Search.Objectives,
				func(a, b *float64) bool { return math.Abs(*a / *b - 1) <= c.tolerance })) {
				t.Errorf("the restarts differ: the best is %d, expected %d", resumed.Search.Best, expected.Search.Best)
			}
			if c.fixture == "unfinished" && !strings.HasPrefix(strings.Split(readFile(t, "resumed/trace.csv"), "\n")[2], strings.Split(readFile(t, "unfinished/trace.csv"), "\n")[2]) {
				t.Error("the trace does not keep the times of the saved iterations")
			}
		})
	}
}

func TestSavedFitOpensWithItsPreprocessing(t *testing.T) {
	workInSavedFixtures(t)
	expectExit(t, exitDone, "fit x.csv -k 3 --beta kl --normalize sample-sum=100,log1p --top-variable 10 --precision f64 --device cpu -o expected")
	for _, dir := range []string{"finished", "expected"} {
		expectExit(t, exitDone, "transform "+dir+" x.csv --device cpu -o "+dir+"-weights")
	}
	assertSameTable(t, "finished-weights/W.csv", "expected-weights/W.csv", 1e-6)
	expectExit(t, exitDone, "fit --resume finished -o continued")
	if continued, saved := readRun(t, "continued"), readRun(t, "finished"); continued.Shape != saved.Shape || continued.Objective > saved.Objective {
		t.Errorf("the continued fit has the shape %v and the objective %g, from %v and %g", continued.Shape, continued.Objective, saved.Shape, saved.Objective)
	}
}

// encoding/json skips an unknown key, so a renamed one would otherwise be read as zero.
func TestEverySavedJSONKeyIsStillRead(t *testing.T) {
	for path, record := range map[string]any{
		"finished/run.json": new(outputdir.Run), "restarts/run.json": new(outputdir.Run), "sweep/run.json": new(outputdir.Unfinished),
		"killed-fit.checkpoint": new(outputdir.Checkpoint), "killed-sweep.checkpoint": new(outputdir.Checkpoint),
	} {
		text := readFile(t, filepath.Join("testdata/saved", path))
		decoder := json.NewDecoder(strings.NewReader(text[strings.Index(text, "{"):]))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(record); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}
