package outputdir

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"betanmf/internal/inputerror"
	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/nmf"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newModel(v float32) *nmf.Model {
	w, _ := matrix.New(2, 1, []float32{v, 2})
	h, _ := matrix.New(1, 2, []float32{0.25, 0.75})
	w.RowLabels = []string{"=A1", "K\xf6ln"}
	return &nmf.Model{W: w, H: h, Shares: []float64{1}, Trace: []nmf.TracePoint{{Objective: float64(v)}}, Divergence: float64(v)}
}

func save(target Target, format matio.Format, model *nmf.Model) error {
	f, err := Reserve(target, Fit, format, false)
	if err == nil {
		_, err = f.Save(Result{Model: model})
	}
	return err
}

// readTree returns the content of every file under root, and "" for each directory.
func readTree(t *testing.T, root string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(filepath.Join(root, path))
		files[path] = string(content)
		return err
	}))
	delete(files, ".")
	return files
}

func assertFiles(t *testing.T, dir, expected string) {
	t.Helper()
	files := readTree(t, dir)
	for path := range files {
		if filepath.Base(path) == runFile {
			delete(files, strings.TrimSuffix(path, runFile)+inventoryFile) // every result has one
		}
	}
	if got := strings.Join(slices.Sorted(maps.Keys(files)), " "); got != expected {
		t.Errorf("the directory holds %s, expected %s", got, expected)
	}
}

// saveEarlierResult returns a directory with a result and a file of the user's.
func saveEarlierResult(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "out")
	must(t, save(Target{Dir: dir}, matio.CSV, newModel(1)))
	must(t, os.WriteFile(filepath.Join(dir, "W.tsv"), []byte("mine"), 0o600))
	return dir
}

func TestFormatVersionOneKeepsItsKeys(t *testing.T) {
	dir := t.TempDir()
	must(t, save(Target{Dir: dir}, matio.NPY, newModel(float32(math.Inf(1)))))
	assertFiles(t, dir, "H.npy W.npy features.csv labels.json markers.csv run.json trace.csv")
	var run, labels map[string]any
	must(t, json.Unmarshal([]byte(readTree(t, dir)[runFile]), &run))
	for key := range strings.FieldsSeq(`format_version program version command files shape k beta iterations stop_reason divergence
		objective relative_error shares notes solver device device_name precision samples seed max_iter tol init zeros negatives
		threads format init_w init_h input.name input.format input.account input.bytes input.hash input.flags
		kkt_residual missing time_limit alpha_w alpha_h l1_ratio fixed_w fixed_h zero_floor transpose normalize top_variable
		asked_precision impute weights fix_w fix_h from state_hash w.hash h.hash
		w.file w.precision h.file h.precision seconds.read seconds.startup seconds.fit seconds.write`) {
		object := run
		if outer, inner, nested := strings.Cut(key, "."); nested {
			object, _ = run[outer].(map[string]any)
			key = inner
		}
		if _, ok := object[key]; !ok {
			t.Errorf("run.json lacks %s", key)
		}
	}
	if run["divergence"] != nil {
		t.Errorf("an infinite divergence is %v", run["divergence"])
	}
	must(t, json.Unmarshal([]byte(readTree(t, dir)[labelsFile]), &labels))
	if expected := map[string]any{"rows": []any{"=A1", map[string]any{"base64": "S/Zsbg=="}}, "columns": nil, "components": nil}; !reflect.DeepEqual(labels, expected) {
		t.Errorf("labels.json holds %v, expected %v", labels, expected)
	}
}

func TestReserveCreatesNoFiles(t *testing.T) {
	root := t.TempDir()
	f, err := Reserve(Target{Dir: filepath.Join(root, "a", "b") + string(filepath.Separator)}, Fit, matio.TSV, false)
	must(t, err)
	assertFiles(t, root, "")
	_, err = f.Save(Result{Model: newModel(1)})
	must(t, err)
	assertFiles(t, root, "a a/b a/b/H.tsv a/b/W.tsv a/b/features.tsv a/b/labels.json a/b/markers.tsv a/b/run.json a/b/trace.csv")
}

func TestForceReplacesOnlyTheCommandsOwnFiles(t *testing.T) {
	dir := saveEarlierResult(t)
	must(t, save(Target{Dir: dir, Force: true}, matio.NPY, newModel(5)))
	assertFiles(t, dir, "H.npy W.npy W.tsv features.csv labels.json markers.csv run.json trace.csv")
	if files := readTree(t, dir); files["W.tsv"] != "mine" || !strings.Contains(files[traceFile], "0,5,") {
		t.Errorf("the directory holds %q", files)
	}
}

func TestManifestCannotNameFilesOutsideItsDirectory(t *testing.T) {
	dir := saveEarlierResult(t)
	outside := filepath.Join(dir, "..", "precious")
	must(t, os.WriteFile(outside, nil, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, runFile), []byte(strings.Replace(readTree(t, dir)[runFile], `"W.csv"`, `"../precious", "W.csv"`, 1)), 0o600))
	must(t, save(Target{Dir: dir, Force: true}, matio.CSV, newModel(5)))
	_, err := os.Stat(outside)
	must(t, err)
}

func TestRejectionChangesNothing(t *testing.T) {
	rewrite := func(old, new string) func(*testing.T, *Target) {
		return func(t *testing.T, to *Target) {
			must(t, os.WriteFile(filepath.Join(to.Dir, runFile), []byte(strings.Replace(readTree(t, to.Dir)[runFile], old, new, 1)), 0o600))
		}
	}
	for name, c := range map[string]struct {
		change func(*testing.T, *Target)
		format matio.Format
		part   string
	}{
		"without force":     {func(_ *testing.T, to *Target) { to.Force = false }, matio.CSV, "Force"},
		"user's file":       {func(*testing.T, *Target) {}, matio.TSV, "W.tsv already exists"},
		"input directory":   {func(_ *testing.T, to *Target) { to.Reads = []string{to.Dir} }, matio.CSV, "reads"},
		"a file":            {func(_ *testing.T, to *Target) { to.Dir = filepath.Join(to.Dir, "W.tsv") }, matio.CSV, "Output"},
		"under a file":      {func(_ *testing.T, to *Target) { to.Dir = filepath.Join(to.Dir, "W.tsv", "x") }, matio.CSV, "Output"},
		"another command's": {rewrite(`"fit"`, `"rank"`), matio.CSV, "not a result"},
		"damaged run.json":  {rewrite(`{`, ``), matio.CSV, "run.json already exists"},
		"newer format":      {rewrite(`"format_version": 1`, `"format_version": 2`), matio.CSV, "newer"},
		"read from":         {func(_ *testing.T, to *Target) { to.Reads = []string{filepath.Join(to.Dir, "W.csv")} }, matio.CSV, "reads"},
		"read through a link": {func(t *testing.T, to *Target) {
			to.Reads = []string{filepath.Join(t.TempDir(), "link")}
			if err := os.Symlink(filepath.Join(to.Dir, "W.csv"), to.Reads[0]); err != nil {
				t.Skip("this system makes no links:", err)
			}
		}, matio.CSV, "reads"},
	} {
		t.Run(name, func(t *testing.T) {
			target := Target{Dir: saveEarlierResult(t), Force: true}
			root := filepath.Dir(target.Dir)
			c.change(t, &target)
			before := readTree(t, root)
			if _, err := Reserve(target, Fit, c.format, false); !errors.Is(err, inputerror.ErrInput) || !strings.Contains(err.Error(), c.part) {
				t.Errorf("got %v, expected %q", err, c.part)
			}
			if !maps.Equal(readTree(t, root), before) {
				t.Error("files changed")
			}
		})
	}
}

func TestFailedWriteChangesNothing(t *testing.T) {
	full := errors.New("no space left")
	for _, dir := range []string{saveEarlierResult(t), filepath.Join(t.TempDir(), "new")} {
		before := readTree(t, filepath.Dir(dir))
		f := directory{Target: Target{Dir: dir, Force: true}, command: "fit", names: []string{"W.csv", runFile}}
		err := f.write(map[string]func(io.Writer) error{"W.csv": func(io.Writer) error { return nil }, runFile: func(io.Writer) error { return full }})
		if !errors.Is(err, full) || !maps.Equal(readTree(t, filepath.Dir(dir)), before) {
			t.Errorf("got %v, and %q", err, readTree(t, filepath.Dir(dir)))
		}
	}
}

// parseKeptPath returns the directory that an error says the new result is in.
func parseKeptPath(t *testing.T, err error) string {
	t.Helper()
	if err == nil {
		t.Fatal("no error")
	}
	_, kept, _ := strings.Cut(err.Error(), "kept in ")
	assertFiles(t, kept, "H.csv W.csv features.csv labels.json markers.csv run.json trace.csv")
	return kept
}

func TestFailedMoveLosesNeitherResult(t *testing.T) {
	t.Cleanup(func() { rename = os.Rename })
	for failing := range 16 {
		rename = os.Rename
		dir, calls := saveEarlierResult(t), 0
		before := readTree(t, dir)
		rename = func(from, to string) error {
			if calls++; calls == failing+1 {
				return errors.New("the file is open in a spreadsheet")
			}
			return os.Rename(from, to)
		}
		kept := parseKeptPath(t, save(Target{Dir: dir, Force: true}, matio.CSV, newModel(5)))
		must(t, os.RemoveAll(filepath.Dir(kept)))
		if !maps.Equal(readTree(t, dir), before) {
			t.Errorf("after move %d failed, the directory holds %q", failing, readTree(t, dir))
		}
	}
}

func TestResultThatAppearsDuringTheFitIsKept(t *testing.T) {
	target := Target{Dir: filepath.Join(t.TempDir(), "out")}
	slow, err := Reserve(target, Fit, matio.CSV, false)
	must(t, err)
	must(t, save(target, matio.CSV, newModel(1)))
	first := readTree(t, target.Dir)["W.csv"]
	_, err = slow.Save(Result{Model: newModel(5)})
	if kept := parseKeptPath(t, err); readTree(t, target.Dir)["W.csv"] != first || readTree(t, kept)["W.csv"] == first {
		t.Error("one result replaced the other")
	}
}
