package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"betanmf/internal/outputdir"
)

// newNoisyTable returns a table of rank 2 with a little noise, and labels that need quoting.
func newNoisyTable() string {
	text := "id,a,b,<c>,d,e,f,g,h\n"
	for i := range 24 {
		text += fmt.Sprintf("=s%d\x1b", i)
		for j := range 8 {
			text += fmt.Sprint(",", (i%5)*(j%3)*9+(i%3+1)*(8-j)*4+(i*i*7+j*j*3+i*j)%5)
		}
		text += "\n"
	}
	return text
}

func TestRankWritesADirectoryThatOtherCommandsTake(t *testing.T) {
	enterTempDirectory(t, newNoisyTable())
	r := expectExit(t, exitDone, "rank x.csv -k 1..3 --restarts 4 --json --format tsv --normalize sample-sum=100")
	run := decodeJSON[outputdir.Run](t, r.stdout)
	if run.SuggestedK != 2 || run.K != 2 || run.Restarts != 4 || len(run.Ranks) != 3 || len(run.Ranks[0].Objectives) != 4 || r.stdout != readFile(t, "x.rank/run.json") {
		t.Error(r.stdout)
	}
	assertContains(t, readFile(t, "x.rank/clusters.tsv"), "sample\tcluster_1\tagreement_1\tcluster_2", "'=s23")
	assertContains(t, readFile(t, "x.rank/report.html"), "Suggested: k = 2", "&lt;c&gt;")
	again := decodeJSON[outputdir.Run](t, expectExit(t, exitDone, "transform x.rank x.csv --json").stdout)
	if ratio := again.Divergence / run.Divergence; ratio < 0.999 || ratio > 1.001 {
		t.Errorf("the consensus has the divergence %g, and its transform %g", run.Divergence, again.Divergence)
	}
	expectExit(t, exitDone, "fit --resume x.rank -o polished")
	expectExit(t, exitBadInput, "rank --resume x.rank", "is finished")
	r = expectExit(t, exitDone, "rank x.csv -k 1,2 --restarts 2 --samples columns --force")
	assertContains(t, r.stdout, "8 samples (the columns)", "2 ←", "Suggested: k = 2")
	checkDivergence(t, "x.csv", "x.rank")
	if _, err := os.Stat("x.rank/clusters.tsv"); err == nil || strings.Count(readFile(t, "x.rank/clusters.csv"), "\n") != 9 {
		t.Error("the earlier result was not replaced")
	}
}

// endsAfter is a context that is cancelled once a file exists.
type endsAfter struct {
	context.Context
	file string
}

func (c endsAfter) Err() error {
	if data, _ := os.ReadFile(c.file); strings.Contains(string(data), "wireState") {
		return context.Canceled
	}
	return nil
}

func TestInterruptedRankResumes(t *testing.T) {
	enterTempDirectory(t, newNoisyTable())
	const line = "rank x.csv -k 1..3 --restarts 3 --beta kl --normalize log1p --drop h --seed 4 --threads 1"
	expectExit(t, exitDone, line+" -o whole")

	r := runCommandLine(endsAfter{t.Context(), "x.rank.checkpoint"}, nil, line+" --checkpoint 1ns")
	if assertContains(t, r.stderr, "fits are kept in x.rank; resume with: betanmf rank --resume x.rank"); r.code != exitInterrupted {
		t.Fatalf("exit %d", r.code)
	}
	expectExit(t, exitBadInput, line, "betanmf rank --resume x.rank")
	expectExit(t, exitBadInput, "transform x.rank x.csv", "unfinished")
	expectExit(t, exitBadInput, "rank --resume x.rank --seed 5", "seed 4", "seed 5")
	writeFile(t, "y.csv", strings.Replace(newNoisyTable(), ",32,", ",33,", 1))
	expectExit(t, exitBadInput, "rank --resume x.rank y.csv", "another matrix")

	expectExit(t, exitDone, "rank --resume x.rank")
	for _, name := range []string{"W.csv", "H.csv", "ranks.csv", "clusters.csv"} {
		if readFile(t, "x.rank/"+name) != readFile(t, "whole/"+name) {
			t.Errorf("%s differs from that of an unbroken sweep", name)
		}
	}
	if _, err := os.Stat("x.rank/sweep.bin"); err == nil {
		t.Error("the state was left behind")
	}
}

func TestCompareRecommendsAndSkips(t *testing.T) {
	enterTempDirectory(t, "")
	r := expectExit(t, exitDone, "compare dataset:planted-poisson -k 5 --betas is,kl,2 --tol 1e-3 --json", "Note: β = 0 was skipped")
	run := decodeJSON[outputdir.Run](t, r.stdout)
	if *run.RecommendedBeta != 1 || run.Beta != 1 || !*run.Decisive || len(run.Betas) != 2 || len(run.Skipped) != 1 || run.Betas[0].Divergences[0] != run.Divergence {
		t.Error(r.stdout)
	}
	assertContains(t, readFile(t, "planted-poisson.compare/betas.csv"), "divergence_1,divergence_2,held_out_error_1")

	writeFile(t, "x.csv", "g,a,b,c\np,9,9,0\nq,9,9,0\nr,0,0,1\n")
	r = expectExit(t, exitDone, "compare x.csv -k 1")
	assertContains(t, r.stdout, "∞: the fit at β = 2 is 0 at 1 of the positive entries.", "cannot tell")
	assertContains(t, readFile(t, "x.compare/run.json"), `"unexplained_entries": 1`, "null")
}

func TestCompareSolvers(t *testing.T) {
	enterTempDirectory(t, newNoisyTable())
	for line, expected := range map[string][]string{
		"compare x.csv -k 2 --solvers mu,hals,me --beta 0.5": {"me", "mu"},
		"compare --solvers x.csv -k 2 --beta kl":             {"heuristic", "momentum", "mu", "mue"},
		"compare x.csv -k 2 --solvers --betas 2":             {"hals", "heuristic", "me", "momentum", "mu", "mue"},
	} {
		run := decodeJSON[outputdir.Run](t, expectExit(t, exitDone, line+" --json --force").stdout)
		var got []string
		for _, row := range run.Solvers {
			got = append(got, row.Solver)
		}
		if !slices.Equal(slices.Sorted(slices.Values(got)), expected) || run.FastestSolver != got[0] || run.Solver != got[0] {
			t.Errorf("%s ran %v, and %s was the fastest", line, got, run.FastestSolver)
		}
	}
	assertContains(t, expectExit(t, exitDone, "compare x.csv -k 2 --force --solvers").stdout, "Fastest: ", "▁")
}

func TestSweepsRejectBadUsage(t *testing.T) {
	enterTempDirectory(t, newNoisyTable())
	for line, message := range map[string]string{
		"rank x.csv":                                      "-k 2..8",
		"rank x.csv -k 5..2":                              "an ascending range",
		"rank x.csv -k 2:2:8":                             "10..50:5",
		"rank x.csv -k 2..9":                              "end -k at 8",
		"rank x.csv -k 2..3 --restarts 1":                 "from 2",
		"rank x.csv -k 2..3 --restarts 0":                 "--restarts is 0",
		"rank x.csv -k 2..3 --init nndsvd":                "at random",
		"rank x.csv -k 2..3 --image 5x5":                  "25 pixels",
		"rank --resume nowhere":                           "interrupted",
		"compare x.csv":                                   "-k 5",
		"compare x.csv -k 2 --betas 1,x":                  `has "x"`,
		"compare x.csv -k 2 --betas 1,nan":                "finite",
		"compare x.csv -k 2 --beta 1":                     "--betas",
		"compare x.csv -k 2 --solvers fast":               `has "fast"`,
		"compare x.csv -k 2 --solvers hals --beta 1":      "hals is for β = 2",
		"compare x.csv -k 2 --solvers mu --restarts 2":    "once",
		"compare x.csv -k 2 --betas 0,1 --solver hals -q": "hals is for β = 2",
	} {
		expectExit(t, exitBadInput, line, message)
	}
	assertNothingWritten(t)
}

func TestSweepsAcceptAnyShape(t *testing.T) {
	for _, table := range []string{"g,a\np,3\n", "g,a,b,c\np,1,2,3\n", "g,a,b\np,1,0\nq,0,1\n", "g,a,b,c\np,1,1,1\nq,1,1,1\nr,0,0,0\n", "g,a,b,c\np,1,NA,2\nq,NA,NA,NA\nr,3,1,0\n"} {
		enterTempDirectory(t, table)
		processes := fmt.Sprint("1..", min(strings.Count(table, "\n")-1, 2))
		for _, line := range []string{"rank x.csv --restarts 3 -k " + processes, "rank x.csv --restarts 2 --beta 1 --zeros missing --storage sell -k " + processes, "compare x.csv -k 2", "compare x.csv -k 1 --solvers"} {
			if r := expectExit(t, exitDone, line+" --force -o "+line[:4]); strings.Contains(r.stdout, "NaN") || strings.Contains(readFile(t, line[:4]+"/report.html"), ">NaN") {
				t.Errorf("%s on %q printed:\n%s", line, table, r.stdout)
			}
		}
	}
}
