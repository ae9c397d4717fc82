package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/outputdir"
	"betanmf/internal/source"
	"betanmf/matio"
	"betanmf/matrix"
)

// rankTwo is [[1,0],[2,1],[0,3],[1,1]] · [[1,2,0,1],[0,1,3,2]].
const rankTwo = "g,a,b,c,d\np,1,2,0,1\nq,2,5,3,4\nr,0,3,9,6\ns,1,3,3,3\n"

const positive = "g,a,b,c\n=A1,4,2.5,7\n\"q,1\",2,5,3\nr,0.5,3,9\nr,6,1,3\n"

type commandResult struct {
	code           int
	stdout, stderr string
}

func runCommandLine(ctx context.Context, stdin io.Reader, line string) commandResult {
	var stdout, stderr bytes.Buffer
	code := Run(ctx, strings.Fields(line), stdin, &stdout, &stderr)
	return commandResult{code, stdout.String(), stderr.String()}
}

// enterTempDirectory moves to a new directory that holds x.csv.
func enterTempDirectory(t *testing.T, table string) {
	t.Chdir(t.TempDir())
	writeFile(t, "x.csv", table)
}

func writeFile(t *testing.T, name, content string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// expectExit runs a command line, and checks its exit code and its standard error.
func expectExit(t *testing.T, code int, line string, parts ...string) commandResult {
	t.Helper()
	r := runCommandLine(t.Context(), strings.NewReader(""), line)
	if r.code != code {
		t.Fatalf("%s: exit %d, expected %d\n%s", line, r.code, code, r.stderr)
	}
	assertContains(t, r.stderr, parts...)
	return r
}

func assertContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func assertNothingWritten(t *testing.T) {
	t.Helper()
	if entries, _ := os.ReadDir("."); len(entries) != 1 {
		t.Errorf("the working directory holds %v", entries)
	}
}

func decodeJSON[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func readMatrix(t *testing.T, path string) *matrix.Dense {
	t.Helper()
	in, err := matio.ReadFile(t.Context(), path, matio.Options{Precision: matrix.F64})
	if err != nil {
		t.Fatal(err)
	}
	return in.Matrix
}

// checkDivergence checks run.json's divergence against the files, and returns run.json.
func checkDivergence(t *testing.T, input, dir string) outputdir.Run {
	t.Helper()
	run := decodeJSON[outputdir.Run](t, readFile(t, filepath.Join(dir, "run.json")))
	x, beta, d := readMatrix(t, input), float64(run.Beta), 0.0
	var s mat.Dense
	s.Mul(readMatrix(t, filepath.Join(dir, run.W.File)), readMatrix(t, filepath.Join(dir, run.H.File)))
	for at, y := range s.RawMatrix().Data {
		switch v := x.At(at/run.Shape[1], at%run.Shape[1]); beta {
		case 0:
			d += v/y - math.Log(v/y) - 1
		case 1:
			d += v*math.Log(cmp.Or(v, 1)/cmp.Or(y, 1)) - v + y // 0·log 0 is 0
		default:
			d += (math.Pow(v, beta) + (beta-1)*math.Pow(y, beta) - beta*v*math.Pow(y, beta-1)) / (beta * (beta - 1))
		}
	}
	if !(math.Abs(float64(run.Divergence)/d-1) < 1e-5) {
		t.Errorf("run.json has the divergence %g, and the files give %g", run.Divergence, d)
	}
	return run
}

func TestWrittenFactorsReproduceTheDivergence(t *testing.T) {
	for _, flags := range []string{"", "--beta kl --format tsv", "--beta is --format npy", "--beta 0.5 --precision f64 --samples columns", "--beta -1"} {
		t.Run(flags, func(t *testing.T) {
			enterTempDirectory(t, positive)
			r := expectExit(t, exitDone, "fit x.csv -k 2 --json "+flags, "4×3 table")
			checkDivergence(t, "x.csv", "x.fit")
			if r.stdout != readFile(t, "x.fit/run.json") {
				t.Errorf("--json printed %s", r.stdout)
			}
			if labels := decodeJSON[map[string][]string](t, readFile(t, "x.fit/labels.json")); !slices.Equal(labels["rows"], []string{"=A1", "q,1", "r", "r"}) {
				t.Errorf("the labels are %q", labels)
			}
		})
	}
}

func TestPublicTableIsFitted(t *testing.T) {
	data := os.Getenv("BETANMF_DATA")
	if data == "" {
		t.Skip("BETANMF_DATA does not name the directory of public data")
	}
	enterTempDirectory(t, readFile(t, filepath.Join(data, "golub", "derived_golub.tsv")))
	assertContains(t, expectExit(t, exitDone, "fit x.csv -k 3 --beta kl --samples columns --max-iter 30").stdout, "5000×38", "_at")
	checkDivergence(t, "x.csv", "x.fit")
}

func TestUnitsOfTheFileDoNotMatter(t *testing.T) {
	enterTempDirectory(t, "")
	var errs []float64
	for _, unit := range []string{"", "e-30", "e30", "e-60", "e60"} {
		writeFile(t, "x.csv", strings.ReplaceAll("4u,2u,7u\n2u,5u,3u\n1u,3u,9u\n", "u", unit))
		expectExit(t, exitDone, "fit x.csv -k 1 --beta kl --force")
		errs = append(errs, float64(checkDivergence(t, "x.csv", "x.fit").RelativeError))
	}
	if slices.Max(errs)/slices.Min(errs) > 1+1e-5 {
		t.Errorf("the relative errors are %v", errs)
	}
}

func TestFlagsWorkOnEitherSideOfTheInput(t *testing.T) {
	enterTempDirectory(t, positive)
	writeFile(t, "-x.csv", positive)
	var first string
	for i, line := range []string{"x.csv -k 2 --seed 3 --beta -1", "-k=2 --seed=3 --beta=-1 x.csv", "--beta -1 x.csv --seed 3 -k 2", "-k 2 --beta -1 --seed 3 -- -x.csv"} {
		if r := expectExit(t, exitDone, fmt.Sprintf("fit -o %d --quiet %s", i, line)); r.stdout != "" {
			t.Errorf("--quiet printed %s", r.stdout)
		}
		if w := readFile(t, fmt.Sprintf("%d/W.csv", i)); i == 0 {
			first = w
		} else if w != first {
			t.Errorf("%s gave another W", line)
		}
	}
}

func TestBadUsageIsFoundBeforeTheRead(t *testing.T) {
	enterTempDirectory(t, rankTwo)
	for flags, part := range map[string]string{
		"": "-k", "-k 0": "rank", "-k": "needs a value", "-k two": "two", "-k 2 -o --force": "needs a value", "-k 2 more.csv": "one input",
		"-k 2 --max-iter 0": "--max-iter", "-k 2 --max-iter -1": "--max-iter", "-k 2 --tol 2": "--tol", "-k 2 --threads -1": "--threads",
		"-k 2 --beta euclid": "--beta", "-k 2 --beta nan": "--beta", "-k 2 --solver cd": "--solver", "-k 2 --init svd": "--init",
		"-k 2 --solver hals --beta kl": "β = 2", "-k 2 --time-limit soon": "--time-limit", "-k 2 --time-limit -1": "--time-limit", "-k 2 --alpha-w -1": "--alpha-w",
		"-k 2 --l1-ratio 1": "without a penalty", "-k 2 --alpha-h 1 --l1-ratio 2": "--l1-ratio", "--fix-w a --fix-h b": "not both", "-k 2 --top-variable -1": "--top-variable",
		"-k 2 --normalize zscore": "unit-variance", "-k 2 --normalize log1p=2": "only a sum", "-k 2 --normalize row-sum=-1": "target", "--resume nowhere": "nowhere",
		"-k 2 --init-w w.csv": "--init-h", "-k 2 --samples both": "--samples", "-k 2 --zeros drop": "--zeros", "-k 2 --negatives abs": "--negatives",
		"-k 2 --precision f16": "--precision", "-k 2 --device tpu": "--device", "-k 2 --format xls": "--format", "-k 2 --maxiter 5": "--max-iter",
		"-k 2 --header --no-header": "contradict", "-k 2 --delimiter ab": "--delimiter", "-k 2 --shape 5": "--shape", "-k 2 --order z": "--order",
		"-k 2 -o x.csv": "x.csv cannot be", "-k 2 -o=": "-o",
	} {
		expectExit(t, exitBadInput, "fit absent.csv "+flags, part)
	}
	for line, part := range map[string]string{
		"x.csv": "unknown command", "--nonsense": "nonsense", "help nothing": "nothing", "fit -k 2": "no input", "devices x": "no input",
		"fit absent.csv -k 2": "absent.csv", "info dataset:none": "swimmer", "info dataset:swimmer --header": "--header",
	} {
		expectExit(t, exitBadInput, line, part)
	}
	assertNothingWritten(t)
}

func TestBadInputReportsThePositionAndWritesNothing(t *testing.T) {
	npy := "\x93NUMPY\x01\x00\x3c\x00{'descr': '<f4', 'fortran_order': False, 'shape': (2, 2), }\n"
	for name, c := range map[string][]string{
		"negative":             {strings.Replace(rankTwo, "9", "-0.01", 1), "", `row 3 ("r"), column 3 ("c")`, "--negatives clip"},
		"infinite":             {strings.Replace(rankTwo, "9", "Inf", 1), "", `row 3 ("r")`, "infinite"},
		"negative, transposed": {strings.Replace(rankTwo, "5", "-5", 1), "--drop a --transpose --normalize log1p", `row 2 ("q"), column 1 ("b")`},
		"zeros, transposed":    {rankTwo, "--beta is --transpose --samples columns --top-variable 2", `1 zero entry, at row 1 ("p"), column 3 ("c")`},
		"zeros":                {rankTwo, "--beta is", "2 zero entries", "--zeros floor"},
		"all zeros":            {"0,0\n0,0\n", "", "no positive entry"},
		"ragged":               {strings.Replace(rankTwo, "9,", "", 1), "", "x.csv: line 4"},
		"empty":                {"", "", "empty"},
		"cut off":              {npy + "1234", "", "truncated"},
		"raw":                  {"12345678", "--shape 2x2 --dtype float32", "--shape 1x2"},
	} {
		t.Run(name, func(t *testing.T) {
			enterTempDirectory(t, c[0])
			if r := expectExit(t, exitBadInput, "fit x.csv -k 2 "+c[1], c[2:]...); r.stdout != "" {
				t.Errorf("printed %s", r.stdout)
			}
			assertNothingWritten(t)
		})
	}
}

func TestInputTooLargeForMemoryIsRejected(t *testing.T) {
	enterTempDirectory(t, "")
	r := runCommandLine(t.Context(), strings.NewReader(strings.Repeat("1234", 1<<24)), "fit - -k 2 --shape 100000000x10000000 --dtype uint8")
	if assertContains(t, r.stderr, "standard input", "of memory"); r.code != exitBadInput {
		t.Errorf("exit %d", r.code)
	}
	assertNothingWritten(t)
}

func TestQuietStillPrintsWarnings(t *testing.T) {
	enterTempDirectory(t, strings.Replace(rankTwo, "9", "-9", 1))
	expectExit(t, exitDone, "fit x.csv -k 2 --beta is --negatives clip --zeros floor --quiet", "1 negative entry", "3 zero entries")
}

func TestZeroToleranceRunsExactlyMaxIter(t *testing.T) {
	enterTempDirectory(t, positive)
	expectExit(t, exitDone, "fit x.csv -k 1 --tol 0 --max-iter 333")
	if run := checkDivergence(t, "x.csv", "x.fit"); run.Iterations != 333 || run.StopReason != "max_iter" {
		t.Errorf("%s after %d iterations", run.StopReason, run.Iterations)
	}
}

func TestEarlierResultIsReplacedOnlyByForce(t *testing.T) {
	enterTempDirectory(t, positive)
	expectExit(t, exitDone, "fit x.csv -k 1")
	writeFile(t, "x.fit/plot.png", "mine")
	expectExit(t, exitBadInput, "fit x.csv -k 2", "--force")
	expectExit(t, exitBadInput, "fit x.csv -k 2 --force --labels 0")
	expectExit(t, exitBadInput, "fit x.fit/W.csv -k 1 --force -o x.fit", "reads")
	expectExit(t, exitBadInput, "fit x.csv -k 1 --force --init-w x.fit/W.csv --init-h x.fit/H.csv", "reads")
	if k := checkDivergence(t, "x.csv", "x.fit").K; k != 1 {
		t.Errorf("a rejected run left rank %d", k)
	}
	expectExit(t, exitDone, "fit x.csv -k 2 --force")
	if k := checkDivergence(t, "x.csv", "x.fit").K; k != 2 || readFile(t, "x.fit/plot.png") != "mine" {
		t.Errorf("--force left rank %d, or lost a file", k)
	}
}

func TestFitContinuesFromItsWrittenFactors(t *testing.T) {
	for _, format := range []string{"csv", "tsv", "npy"} {
		enterTempDirectory(t, positive)
		const fit = "fit x.csv -k 2 --solver mu --tol 0 --precision f64 "
		expectExit(t, exitDone, fit+"--max-iter 12 -o whole")
		expectExit(t, exitDone, fit+"--max-iter 5 -o part --format "+format)
		expectExit(t, exitDone, fit+"--max-iter 7 -o rest --init-w part/W."+format+" --init-h part/H."+format)
		if whole, rest := checkDivergence(t, "x.csv", "whole"), checkDivergence(t, "x.csv", "rest"); math.Abs(float64(rest.Divergence/whole.Divergence)-1) > 1e-10 {
			t.Errorf("%s: %g in two parts, and %g in one", format, rest.Divergence, whole.Divergence)
		}
	}
}

func TestInitialFactorsAreAlignedWithTheInput(t *testing.T) {
	enterTempDirectory(t, rankTwo)
	writeFile(t, "w.csv", "1,1\n2,7\n3,2\n4,1\n") // its first column counts, but the shape leaves no doubt
	writeFile(t, "h.csv", "a,b,c,d\n1,2,1,1\n1,1,3,2\n")
	expectExit(t, exitDone, "fit x.csv -k 2 --init-w w.csv --init-h h.csv -o fits")
	expectExit(t, exitBadInput, "fit x.csv -k 3 --init-w h.csv --init-h h.csv", "4×3")
	writeFile(t, "h.csv", "b,a,c,d\n2,1,1,1\n1,1,3,2\n")
	expectExit(t, exitDone, "fit x.csv -k 2 --init-w w.csv --init-h h.csv")
	assertSameFactors(t, "x.fit", "fits")
}

// writerFunc lets a test act at the moment when something is printed.
type writerFunc func(text []byte)

func (f writerFunc) Write(text []byte) (int, error) { f(text); return len(text), nil }

func TestInterruptedFitSavesItsWork(t *testing.T) {
	enterTempDirectory(t, positive)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var stderr string
	afterRead := writerFunc(func(text []byte) { stderr += string(text); cancel() })
	if code := Run(ctx, strings.Fields("fit x.csv -k 2 --tol 0 --max-iter 2000000000"), nil, io.Discard, afterRead); code != exitInterrupted {
		t.Fatalf("exit %d", code)
	}
	if run := checkDivergence(t, "x.csv", "x.fit"); run.StopReason != "interrupted" {
		t.Errorf("the stop reason is %s", run.StopReason)
	}
	assertContains(t, stderr, "betanmf fit --resume x.fit")
	expectExit(t, exitDone, "fit --resume x.fit --max-iter 40")
	expectExit(t, exitDone, "fit x.csv -k 2 --tol 0 --max-iter 40 -o whole")
	assertSameFactors(t, "x.part2.fit", "whole")
}

func TestInterruptedReadLeavesNothing(t *testing.T) {
	enterTempDirectory(t, "")
	ctx, cancel := context.WithCancel(t.Context())
	stdin, feed := io.Pipe()
	t.Cleanup(func() { _ = feed.Close() })
	go func() {
		_, _ = io.WriteString(feed, rankTwo) // and then the pipe is silent
		cancel()
	}()
	if r := runCommandLine(ctx, stdin, "fit - -k 2"); r.code != exitInterrupted {
		t.Errorf("exit %d: %s", r.code, r.stderr)
	}
	assertNothingWritten(t)
}

func TestControlCharactersNeverReachTheTerminal(t *testing.T) {
	enterTempDirectory(t, "g,\x1b]0;a\a,\"b\r\u009b\u202e\x9b\"\n\x1b[2J,1,2\nq,3,4\n")
	for _, line := range []string{"fit x.csv -k 1 -o \x1b[2J\u009b", "fit x.csv -k 1 -o \x1b[2J\u009b", "fit x.csv -k 1 --json", "info x.csv", "info \x1b[2J", "fit --\x1b[2J"} {
		r := runCommandLine(t.Context(), nil, line)
		text := r.stdout + r.stderr
		if text == "" || strings.ContainsFunc(text, func(c rune) bool { return c != '\n' && !unicode.IsPrint(c) }) || text != strings.ToValidUTF8(text, "") {
			t.Errorf("%q printed %q", line, text)
		}
	}
}

func TestDefaultDirectoryIsTheInputsStem(t *testing.T) {
	for name, expected := range map[string]string{"d/a.b.csv": "a.b.fit", "a.tsv.GZ": "a.fit", "a": "a.fit", ".csv": ".csv.fit", "-": "stdin.fit", "dataset:swimmer": "swimmer.fit"} {
		if got := source.GetDefaultDirectory(name, "fit"); got != expected {
			t.Errorf("%s gives %s, expected %s", name, got, expected)
		}
	}
}

func TestInfoDescribesInputThatFitRejects(t *testing.T) {
	enterTempDirectory(t, "g,a,b,c\np,-4,NA,7\nq,0,-2,Inf\n")
	assertContains(t, expectExit(t, exitDone, "info x.csv").stdout, "2×3 table", "from -4 to 7", `row 1 ("p"), column 2 ("b")`)
	f := decodeJSON[inputInfo](t, expectExit(t, exitDone, "info --json x.csv --drop c --header").stdout)
	if got, expected := fmt.Sprint(f.Shape, f.Min, f.Max, f.Mean, f.Zeros, f.Negatives, f.Missing, f.Input.Flags), "[2 2] -4 0 -2 1 2 1 [--header --drop=c]"; got != expected {
		t.Errorf("got %s, expected %s", got, expected)
	}
}

func TestCommandsThatNeedNoFile(t *testing.T) {
	enterTempDirectory(t, "")
	for line, part := range map[string]string{
		"": "COMMANDS", "--version": "betanmf version", "fit x.csv --help": "--beta", "help info": "--labels", "devices": "CPU",
		"devices --json": `"gpus": [`, "fit dataset:swimmer -k 17 --max-iter 2 --device cpu": "and 7 more",
	} {
		assertContains(t, expectExit(t, exitDone, line).stdout, part)
	}
}
