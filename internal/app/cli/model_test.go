package cli

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/outputdir"
	"betanmf/internal/source"
)

// newCountTable returns a labelled 12×9 table of full rank.
func newCountTable() string {
	text := "id,a,b,c,d,e,f,g,h,i\n"
	for i := range 12 {
		text += fmt.Sprint("s", i)
		for j := range 9 {
			text += fmt.Sprint(",", (i*i*7+j*j*3+i*j)%17+j)
		}
		text += "\n"
	}
	return text
}

func readRun(t *testing.T, dir string) outputdir.Run {
	t.Helper()
	return decodeJSON[outputdir.Run](t, readFile(t, filepath.Join(dir, "run.json")))
}

func assertSameFactors(t *testing.T, dir, other string) {
	t.Helper()
	run := readRun(t, dir)
	for _, name := range []string{run.W.File, run.H.File} {
		if readFile(t, filepath.Join(dir, name)) != readFile(t, filepath.Join(other, name)) {
			t.Errorf("%s and %s differ in %s", dir, other, name)
		}
	}
}

func TestEverySolverAndInitIsUsedAndRecorded(t *testing.T) {
	enterTempDirectory(t, newCountTable())
	losses := map[outputdir.Number]bool{}
	for _, solver := range strings.Fields("hals momentum mu heuristic me mue") {
		for _, init := range strings.Fields("random nndsvd nndsvda nndsvdar spa") {
			expectExit(t, exitDone, "fit x.csv -k 3 --force --max-iter 4 --solver "+solver+" --init "+init, "--resume")
			run := checkDivergence(t, "x.csv", "x.fit")
			if losses[run.Divergence] = true; run.Solver != solver || run.Init != init || !(run.KKT > 0) {
				t.Errorf("%s from %s is recorded as %s from %s, with KKT %g", solver, init, run.Solver, run.Init, run.KKT)
			}
		}
	}
	if len(losses) < 20 { // at β = 2, heuristic is mu
		t.Errorf("there were only %d different results", len(losses))
	}
}

func TestPenaltiesAreInTheObjective(t *testing.T) {
	enterTempDirectory(t, newCountTable())
	assertContains(t, expectExit(t, exitDone, "fit x.csv -k 2 --alpha-w 0.1 --alpha-h 0.2 --l1-ratio 1").stdout, "with the penalties")
	run := checkDivergence(t, "x.csv", "x.fit")
	expected := 9*0.1*mat.Sum(readMatrix(t, "x.fit/W.csv")) + 12*0.2*mat.Sum(readMatrix(t, "x.fit/H.csv"))
	if got := float64(run.Objective - run.Divergence); math.Abs(got/expected-1) > 1e-5 {
		t.Errorf("the penalties add %g, expected %g", got, expected)
	}
}

func TestImputeFillsOnlyWhatIsMissing(t *testing.T) {
	for cell, flags := range map[string]string{"NA": "", "": "--transpose --normalize unit-variance --format tsv", "0": "--zeros missing --format npy", "99": "--weights w.csv --transpose"} {
		enterTempDirectory(t, "g,a,b\np,123456789.125,2e8\nq,246913578.25,"+cell+"\n")
		writeFile(t, "w.csv", "g,b,a\nq,0,1\np,1,1\n")
		expectExit(t, exitDone, "fit x.csv -k 1 -o plain "+flags, `1 missing entry was fitted around (25%), at row 2 ("q"), column 2 ("b")`)
		expectExit(t, exitDone, "fit x.csv -k 1 --impute "+flags)
		assertSameFactors(t, "x.fit", "plain")
		run := readRun(t, "x.fit")
		got := readMatrix(t, "x.fit/imputed."+string(run.Format))
		if got.At(0, 0) != 123456789.125 || got.At(1, 0) != 246913578.25 || math.Abs(got.At(1, 1)/4e8-1) > 1e-4 || run.Missing != 1 {
			t.Errorf("%s gives\n%v", flags, mat.Formatted(got))
		}
	}
}

func TestFixedComponentsKeepTheirDigitsAndNames(t *testing.T) {
	enterTempDirectory(t, rankTwo)
	writeFile(t, "h.csv", "name,d,c,b,a\nknown,0.1234567890123,0,0.2469135780246,0.1234567890123\n")
	assertContains(t, expectExit(t, exitDone, "fit x.csv -k 2 --fix-h h.csv").stdout, "known")
	assertContains(t, readFile(t, "x.fit/H.csv"), "known,0.1234567890123,0.2469135780246,0,0.1234567890123\n2,")
	expectExit(t, exitDone, "fit x.csv --fix-w x.fit/W.csv -o again", "--samples columns")
	if run := readRun(t, "again"); run.K != 2 || run.FixedW != 2 || run.RelativeError > 1e-3 {
		t.Errorf("got rank %d, with %d fixed and the error %g", run.K, run.FixedW, run.RelativeError)
	}
	expectExit(t, exitBadInput, "fit x.csv -k 2 --fix-h absent.csv -o none", "--fix-h: absent.csv")
}

func TestFeaturesAreListedAsText(t *testing.T) {
	enterTempDirectory(t, "g,the,=cmd(),\"x,y\"\np,5,3,0\nq,10,0,8\n")
	assertContains(t, expectExit(t, exitDone, "fit x.csv -k 2 --init spa").stdout, "Most specific", "=cmd()")
	assertContains(t, readFile(t, "x.fit/features.csv"), "component,share,rank,by_weight,weight,by_specificity,specificity\n", `1,0.692308,1,the,0.555556,"x,y",`, ",'=cmd(),")
}

func TestInfoPrintsTheSVDFloor(t *testing.T) {
	enterTempDirectory(t, "g,a,b\np,4,0\nq,0,3\n")
	assertContains(t, expectExit(t, exitDone, "info x.csv -k 1").stdout, "SVD floor  0.6:")
	if f := decodeJSON[inputInfo](t, expectExit(t, exitDone, "info x.csv -k 1 --json --normalize row-sum").stdout); math.Abs(float64(*f.SVDFloor)-math.Sqrt(0.5)) > 1e-5 || f.Max != 4 {
		t.Errorf("got %+v", f)
	}
	expectExit(t, exitBadInput, "info x.csv -k 0", "rank")
	writeFile(t, "x.csv", "g,a,b\np,4,NA\nq,0,3\n")
	assertContains(t, expectExit(t, exitDone, "info x.csv -k 1").stdout, "none: the SVD needs every entry")
}

func TestTransformRepeatsTheFitsPreprocessing(t *testing.T) {
	for _, flags := range []string{"", "--format npy --beta kl --normalize sample-sum=1e4 --normalize log1p,unit-variance --top-variable 6", "--format tsv --transpose --normalize tf-idf --alpha-h 0.01"} {
		enterTempDirectory(t, newCountTable())
		expectExit(t, exitDone, "fit x.csv -k 2 --tol 1e-8 "+flags)
		expectExit(t, exitDone, "transform x.fit x.csv")
		fit, run := readRun(t, "x.fit"), readRun(t, "x.transform")
		if !mat.EqualApprox(readMatrix(t, "x.transform/W.csv"), readMatrix(t, "x.fit/"+fit.W.File), 5e-3) || run.H.Hash != fit.H.Hash || run.Command != "transform" || *run.From != "x.fit" {
			t.Errorf("%s: the weights are\n%s", flags, readFile(t, "x.transform/W.csv"))
		}
	}
}

func TestTransformReportsAndKeepsTheDirectorySafe(t *testing.T) {
	enterTempDirectory(t, rankTwo)
	expectExit(t, exitDone, "fit x.csv -k 2 --header")
	writeFile(t, "new.csv", "g,z,c,b,a\nt,7,9,NA,2\nu,-1,3,5,2\n")
	expectExit(t, exitBadInput, "transform x.fit new.csv", "--negatives clip")
	r := expectExit(t, exitDone, "transform x.fit new.csv --negatives clip --impute", `"z"`, `"d"`)
	assertContains(t, r.stdout, "3 used; left out: 1 unknown, 1 absent")
	assertContains(t, readFile(t, "new.transform/unmatched.csv"), "z,unknown\nd,absent\n")
	if got := readMatrix(t, "new.transform/imputed.csv"); math.Abs(got.At(0, 2)-7) > 1e-2 || got.At(1, 0) != -1 {
		t.Errorf("imputed\n%v", mat.Formatted(got))
	}

	writeFile(t, "turned.csv", "g,t\na,2\nb,5\nc,3\nd,4\n")
	for line, part := range map[string]string{
		"x.fit turned.csv": "--transpose=true (the fit's input was read with --header)", "x.fit": "usage", "x.csv x.fit": "give a directory", "x.fit x.csv --tol 2": "--tol",
		"x.fit new.csv": "--force", "x.fit x.csv -o x.fit --force": "not a result of betanmf transform", "new.transform x.csv": "a result of betanmf transform",
	} {
		expectExit(t, exitBadInput, "transform "+line, part)
	}
	writeFile(t, "w.csv", "1\n1\n0\n2\n")
	expectExit(t, exitDone, "transform x.fit turned.csv --transpose --weights w.csv --zeros floor --max-iter 7 --tol 0 --time-limit 1h --device cpu")
	if run := readRun(t, "turned.transform"); run.Missing != 1 || run.Iterations != 7 || !run.Transpose || run.Zeros != "floor" || run.TimeLimit != 3600 || run.StateHash != nil {
		t.Errorf("got %+v", run)
	}
}

func TestResumedFitEqualsAnUninterruptedOne(t *testing.T) {
	for _, flags := range []string{
		"", "--solver mue --beta 0.5 --init nndsvda --seed 4 --format npy --precision f64",
		"--beta is --zeros floor --transpose --samples columns --normalize row-sum=10,log1p --top-variable 7 --drop i --header --format tsv",
		"--weights w.csv --fix-h h.csv --alpha-w 0.01 --l1-ratio 0.5 --impute", "--beta 9 --zeros missing --negatives clip",
		"--init-w start/W.csv --init-h start/H.csv",
	} {
		t.Run(flags, func(t *testing.T) {
			enterTempDirectory(t, newCountTable())
			writeFile(t, "w.csv", newCountTable())
			writeFile(t, "h.csv", "a,b,c,d,e,f,g,h,i\n1,2,1,0,3,1,0,2,2\n")
			expectExit(t, exitDone, "fit x.csv -k 3 --max-iter 1 --solver mu -o start")
			expectExit(t, exitDone, "fit x.csv -k 3 -o whole "+flags)
			assertContains(t, expectExit(t, exitDone, "fit x.csv -k 3 --max-iter 7 "+flags).stdout, "betanmf fit --resume x.fit")
			expectExit(t, exitDone, "fit --resume x.fit x.csv --max-iter 14 --solver auto -k 3")
			t.Chdir("start") // the files are found from elsewhere
			expectExit(t, exitDone, "fit --resume ../x.part2.fit/")
			assertSameFactors(t, "../x.part3.fit", "../whole")
			if got, expected := readRun(t, "../x.part3.fit"), readRun(t, "../whole"); got.Iterations != expected.Iterations || got.Init != expected.Init || got.Impute != expected.Impute {
				t.Errorf("got %+v\nwant %+v", got, expected)
			}
		})
	}
}

func TestFitAtItsTimeLimitResumes(t *testing.T) {
	enterTempDirectory(t, newCountTable())
	assertContains(t, expectExit(t, exitDone, "fit x.csv -k 3 --time-limit 1e-9", "--resume").stdout, "stopped by --time-limit")
	expectExit(t, exitDone, "fit --resume x.fit --time-limit 0")
	expectExit(t, exitDone, "fit x.csv -k 3 -o whole")
	assertSameFactors(t, "x.part2.fit", "whole")
}

func TestConvergedFitResumesAsInitialFactors(t *testing.T) {
	enterTempDirectory(t, newCountTable())
	expectExit(t, exitDone, "fit x.csv -k 3 --beta kl --tol 1e-2 --init spa --top-variable 6")
	expectExit(t, exitDone, "fit --resume x.fit --tol 1e-7 --beta 1")
	if was, run := readRun(t, "x.fit"), readRun(t, "x.part2.fit"); was.StateHash != nil || run.Init != "given" || run.Divergence >= was.Divergence {
		t.Errorf("from the start %q, the divergence went from %g to %g", run.Init, was.Divergence, run.Divergence)
	}
}

func TestResumeRejectsAnotherJob(t *testing.T) {
	enterTempDirectory(t, newCountTable())
	writeFile(t, "w.csv", newCountTable())
	writeFile(t, "other.csv", strings.Replace(newCountTable(), "s0", "t0", 1))
	expectExit(t, exitDone, "fit x.csv -k 3 --max-iter 5 --weights w.csv")
	for flags, part := range map[string]string{
		"-k 4": "-k is 4, and was 3", "--beta kl": "--beta is 1", "--normalize log1p": "--normalize", "--transpose": "--transpose", "--precision f64": "--precision",
		"--solver mu": "--solver", "--alpha-w 1": "--alpha-w", "--fix-h w.csv": "--fix-h", "--init-w w.csv": "--init-w", "--drop a": "--drop a", "--max-iter 5": "5 iterations",
		"other.csv": "other.csv differs from the x.csv", "--weights other.csv": "differs from the w.csv", "-o x.fit --force": "reads",
	} {
		expectExit(t, exitBadInput, "fit --resume x.fit "+flags, part)
	}
	if err := os.Rename("x.csv", "moved.csv"); err != nil {
		t.Fatal(err)
	}
	expectExit(t, exitBadInput, "fit --resume x.fit", "x.csv, which is no longer there")
	if r := runCommandLine(t.Context(), strings.NewReader(newCountTable()), "fit --resume x.fit - -o piped"); r.code != exitDone {
		t.Fatal(r.stderr)
	}
	expectExit(t, exitBadInput, "fit --resume piped", "standard input")
	expectExit(t, exitDone, "fit --resume piped moved.csv")
}

func TestResumeCommandKeepsADirectoryNameAsText(t *testing.T) {
	for dir, expected := range map[string]string{"é/x.fit": "é/x.fit", "$(a) `b`": "'$(a) `b`'", "it's": `'it'\''s'`} {
		if got := source.FormatResumeCommand(outputdir.Fit, dir, "x.csv"); got != "betanmf fit --resume "+expected {
			t.Errorf("got %s, expected the directory as %s", got, expected)
		}
	}
}
