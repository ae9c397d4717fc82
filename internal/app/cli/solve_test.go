package cli

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"betanmf/matrix"
)

const (
	realHeader = "%%MatrixMarket matrix coordinate real general\n"
	// crossed is [0 2 0; 1 0 1; 4 0 −4].
	crossed = realHeader + "3 3 5\n1 2 2\n2 1 1\n2 3 1\n3 1 4\n3 3 -4\n"
)

func assertSolution(t *testing.T, path string, expected ...float64) {
	t.Helper()
	got := matrix.Values[float64](readMatrix(t, path).Copy(matrix.F64))
	for i := range max(len(got), len(expected)) {
		if len(got) != len(expected) || math.Abs(got[i]-expected[i]) > 1e-12 {
			t.Fatalf("%s holds %v, and should hold %v", path, got, expected)
		}
	}
}

func TestSolveWritesEachSolution(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "a.mtx", crossed)
	assertContains(t, expectExit(t, 0, "solve a.mtx").stdout, "after reordering", "Partitions", "Iterations", "Relative residual", "all ones")
	assertSolution(t, "a.solve.csv", 0.625, 0.5, 0.375)

	writeFile(t, "b.csv", "p,q\n4,0\n4,2\n-8,0\n")
	expectExit(t, 0, "solve a.mtx b.csv -o x.npy")
	assertSolution(t, "x.npy", 1, 1, 2, 0, 3, 1)

	writeFile(t, "b.mtx", "%%MatrixMarket matrix array complex general\n3 1\n4 2\n4 0\n-8 0\n")
	s := decodeJSON[solution](t, expectExit(t, 0, "solve a.mtx b.mtx -o z.csv --json").stdout)
	assertSolution(t, "z.csv", 1, 0, 2, 1, 3, 0)
	if assertContains(t, readFile(t, "z.csv"), "x_real,x_imag"); !s.Complex || s.RelativeResidual > 1e-15 || s.Bandwidth != 2 {
		t.Errorf("the record is %+v", s)
	}
}

func TestSolveReportsTheFallback(t *testing.T) {
	t.Chdir(t.TempDir())
	text := realHeader + "200 200 598\n"
	for i := 1; i <= 200; i++ {
		for j := max(i-1, 1); j <= min(i+1, 200); j++ {
			text += fmt.Sprintln(i, j, map[bool]int{true: 2, false: -1}[i == j])
		}
	}
	writeFile(t, "a.mtx", text)
	const line = "solve a.mtx --partitions 50 --max-iter 2 --json"
	expectExit(t, 1, line+" --no-fallback", "tolerance was not reached")
	expectExit(t, 1, "solve a.mtx --tol 1e-30", "tolerance was not reached", "--tol")
	assertNothingWritten(t)
	if s := decodeJSON[solution](t, expectExit(t, 0, line, "pivoted banded factorization").stdout); !s.Fallback || s.Partitions != 50 {
		t.Errorf("the record is %+v", s)
	}
}

func TestSolveRejectsBadInputAndKeepsFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, message := range map[string]string{
		"2 3 1\n1 1 1\n":                        "square",
		"2 2 2\n1 1 1\n1 2 1\n":                 "singular: row 2",
		"2 2 4\n1 1 1\n1 2 1\n2 1 1\n2 2 1\n":   "singular", // although b is in its range
		"2 2 4\n1 1 1\n1 2 2\n2 1 2\n2 2 4\n":   "singular",
		"2 2 4\n1 1 1\n1 2 inf\n2 1 2\n2 2 4\n": "row 1, column 2",
	} {
		writeFile(t, "a.mtx", realHeader+text)
		expectExit(t, 2, "solve a.mtx", message)
	}
	writeFile(t, "a.mtx", crossed)
	for flags, message := range map[string]string{
		"--tol 0": "--tol", "--partitions 0": "--partitions", "--variant other": "coupled or decoupled", "-o x.txt": ".csv", "-o no/x.csv": "cannot write", "absent.csv": "absent.csv", "b c": "at most one",
	} {
		expectExit(t, 2, "solve a.mtx "+flags, message)
	}
	assertNothingWritten(t)
	writeFile(t, "b.csv", "b\n1.5\n2\n")
	expectExit(t, 2, "solve a.mtx b.csv", "3 rows", "2×1")
	expectExit(t, 2, "solve a.mtx b.csv -o b.csv --force", "is an input")
	expectExit(t, 2, "solve a.mtx -o b.csv", "--force")
	assertContains(t, readFile(t, "b.csv"), "1.5")
	expectExit(t, 0, "solve a.mtx -o b.csv --force")
	assertSolution(t, "b.csv", 0.625, 0.5, 0.375)
}

func TestPublicSystemsAreSolvedByDefault(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(os.Getenv("BETANMF_DATA"), "banded", "*.mtx"))
	if len(paths) == 0 {
		t.Skip("BETANMF_DATA does not name the directory of public data")
	}
	inputs := map[string]string{}
	for _, path := range paths {
		inputs[path] = readFile(t, path)
	}
	t.Chdir(t.TempDir())
	for path, text := range inputs {
		r := runCommandLine(t.Context(), strings.NewReader(text), "solve - -o x.csv --force --json")
		if r.code != 0 {
			t.Fatalf("%s: %s", path, r.stderr)
		}
		if s := decodeJSON[solution](t, r.stdout); s.RelativeResidual > 1e-9 || s.Fallback {
			t.Errorf("%s: %+v", path, s)
		}
	}
}
