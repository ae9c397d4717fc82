//go:build unix

package cli

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/backend"
	"betanmf/internal/hdf5"
	"betanmf/internal/memory"
	"betanmf/internal/outputdir"
	"betanmf/matio"
	"betanmf/matrix"
)

// writeCounts writes a .npy file of seeded counts, of which about a third are zeros.
func writeCounts(t *testing.T, name string, m, n int) {
	t.Helper()
	x := matrix.Zeros(m, n, matrix.F32)
	x.Apply(0, func(i, j int, _ float64) float64 {
		return math.Floor(backend.Random(1, 0, i*n+j, float64(2+i%3*(j%4))))
	})
	var file bytes.Buffer
	if err := matio.Write(&file, x, matio.NPY, 0); err != nil {
		t.Fatal(err)
	}
	writeFile(t, name, file.String())
}

// runSubprocess runs a command line in a subprocess. before is a launcher, such as mpirun, and its arguments.
func runSubprocess(t *testing.T, line string, before ...string) commandResult {
	t.Helper()
	self, _ := os.Executable()
	words := append(before, self, "-test.run=^TestChild$")
	child := exec.CommandContext(t.Context(), words[0], words[1:]...)
	var stdout, stderr strings.Builder
	child.Env, child.Stdout, child.Stderr = append(os.Environ(), childCommandVariable+"="+line), &stdout, &stderr
	if err := child.Run(); child.ProcessState == nil {
		t.Fatal(err)
	}
	return commandResult{child.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// assertSameResult compares the factors of two directories, and returns the first one's run.json.
func assertSameResult(t *testing.T, dir, expected string, tolerance float64) outputdir.Run {
	t.Helper()
	got, expectedRun := decodeJSON[outputdir.Run](t, readFile(t, filepath.Join(dir, "run.json"))), decodeJSON[outputdir.Run](t, readFile(t, filepath.Join(expected, "run.json")))
	for _, name := range []string{got.W.File, got.H.File} {
		a, b := readMatrix(t, filepath.Join(dir, name)).Gonum(), readMatrix(t, filepath.Join(expected, name)).Gonum()
		if a.Sub(a, b); !(mat.Norm(a, 2) <= tolerance*mat.Norm(b, 2)) || got.Iterations != expectedRun.Iterations {
			t.Errorf("%s of %s is %.3g from that of %s, after %d and %d iterations", name, dir, mat.Norm(a, 2)/mat.Norm(b, 2), expected, got.Iterations, expectedRun.Iterations)
		}
	}
	return got
}

func TestFileOverTheMemoryLimitGivesTheSameResult(t *testing.T) {
	t.Chdir(t.TempDir())
	rowCount, limitMiB := 9000, 80
	if testing.Short() {
		rowCount, limitMiB = 4500, 64
	}
	writeCounts(t, "x.npy", rowCount, 2000)
	limitFlag := fmt.Sprintf(" --memory %dM ", limitMiB)
	const flags = " --max-iter 3 --tol 0 --device cpu --format npy"
	for _, line := range []string{"fit x.npy -k 2 --beta kl --normalize sample-sum -o fit", "transform fit x.npy -o new"} {
		dir := line[len(line)-3:]
		expectExit(t, exitDone, line+flags)
		r := runSubprocess(t, line+".blocks"+limitFlag+flags)
		if assertContains(t, r.stderr, "in blocks of rows", "read again in each iteration"); r.code != exitDone {
			t.Fatal(r.stderr)
		}
		if run := assertSameResult(t, dir+".blocks", dir, 1e-5); run.Memory != limitMiB<<20 || run.Streamed == 0 || !strings.HasPrefix(run.Input.Hash, "xxh") {
			t.Errorf("run.json has %d, %v and %q", run.Memory, run.Streamed, run.Input.Hash)
		}
	}
	for line, expected := range map[string]string{"-k 2 --impute": fmt.Sprintf("under the limit of %d MiB", limitMiB), "-k 200": "choose a lower -k"} {
		if r := runSubprocess(t, "fit x.npy"+limitFlag+line); r.code != exitBadInput || !strings.Contains(r.stderr, expected) {
			t.Errorf("%s: exit %d, %s", line, r.code, r.stderr)
		}
	}
}

func TestSizeFlagsAcceptUnitSuffixes(t *testing.T) {
	enterTempDirectory(t, rankTwo)
	for text, expected := range map[string]int{"8G": 8 << 30, "1.5g": 3 << 29, "500M": 500 << 20, "2GB": 2e9, "2GiB": 2 << 30, "0": 0} {
		if run := decodeJSON[outputdir.Run](t, expectExit(t, exitDone, "fit x.csv -k 1 --json --force --gpu-memory "+text).stdout); run.GPUMemory != expected {
			t.Errorf("%s is %d bytes", text, run.GPUMemory)
		}
	}
	for _, text := range []string{"4", "-1G", "lots", "1e30G"} {
		expectExit(t, exitBadInput, "fit x.csv -k 1 --force --memory "+text, "--memory is", "4G")
	}
}

func TestInfoOfAFileInBlocks(t *testing.T) {
	if err := hdf5.Load(); err != nil {
		t.Skip(err)
	}
	t.Chdir(t.TempDir())
	// A sixth of the entries are not 0: -1 and 7 in turn.
	writeFile(t, "x.raw", strings.Repeat("\xff\x00\x00\x00\x00\x00\x07\x00\x00\x00\x00\x00", 3600*3600/12))
	expectExit(t, exitDone, "convert x.raw x.h5ad --shape 3600x3600 --dtype int8 --order f")
	file := readFile(t, "x.h5ad")
	at := strings.LastIndex(file, "\x06\x00\x00\x00\x0c\x00\x00\x00") // two of the indices
	writeFile(t, "bad.h5ad", file[:at]+"\xff\xff"+file[at+2:])
	defer memory.Limit(1)()
	f := decodeJSON[inputInfo](t, expectExit(t, exitDone, "info x.h5ad --json").stdout)
	if assertContains(t, f.Input.Account, "in blocks of columns"); !f.Sparse || f.Min != -1 || f.Max != 7 || f.Mean != 0.5 {
		t.Errorf("got %+v", f)
	}
	expectExit(t, exitBadInput, "info bad.h5ad", "is 65535, which is outside")
}
