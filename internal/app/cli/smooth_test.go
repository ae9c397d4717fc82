package cli

import (
	"fmt"
	"strings"
	"testing"
)

// ramps is a 5×6 table with no labels.
const ramps = "1,2,4,3,5,7\n2,1,3,6,5,8\n9,7,8,4,2,1\n5,6,3,4,2,3\n1,3,2,5,4,6\n"

func TestNeighboursFollowTheImageAndTheGraph(t *testing.T) {
	enterTempDirectory(t, ramps)
	// The pairs of a grid of two lines of three pixels, each listed once.
	writeFile(t, "g.mtx", mtxBanner+"6 6 7\n1 2 1\n2 3 1\n4 5 1\n5 6 1\n1 4 1\n2 5 1\n3 6 1\n")
	writeFile(t, "g.csv", "0,1,0,1,0,0\n1,0,1,0,1,0\n0,1,0,0,0,1\n1,0,0,0,1,0\n0,1,0,1,0,1\n0,0,1,0,1,0\n")
	objectives := map[string]string{}
	for flags, over := range map[string]string{
		"--smooth-h 1": "chain", "--smooth-h 1 --image 5x1": "chain", "--smooth-h 1 --image 2x3": "grid", "--smooth-h 1 --image 3x2f": "grid",
		"--graph-h g.mtx": "graph", "--graph-h g.csv --smooth-h 1": "graph",
	} {
		expectExit(t, exitDone, "fit x.csv -k 2 --force --precision f64 --tol 1e-12 "+flags)
		run := readRun(t, "x.fit")
		if run.SmoothW != nil || run.SmoothH.Over != over || run.SmoothH.Lambda != 1 || run.Objective <= run.Divergence {
			t.Errorf("%s gave %+v", flags, run.SmoothH)
		}
		kind, objective := strings.Replace(over, "graph", "grid", 1), fmt.Sprintf("%.6g", run.Objective)
		if was, seen := objectives[kind]; seen && was != objective {
			t.Errorf("%s: the objective is %s, and was %s on the same pairs", flags, objective, was)
		}
		objectives[kind] = objective
	}
	if objectives["chain"] == objectives["grid"] {
		t.Error("the grid was fitted as a chain")
	}
	expectExit(t, exitBadInput, "fit x.csv -k 2 -o other --graph-w g.mtx", "6 nodes", "--graph-h for its columns")
	expectExit(t, exitBadInput, "fit x.csv -k 2 -o other --smooth-w -1", "--smooth-w")
}

func TestSmoothFitIsResumedAndApplied(t *testing.T) {
	enterTempDirectory(t, ramps)
	writeFile(t, "g.mtx", mtxBanner+"5 5 3\n1 2 1\n2 5 2\n3 4 1\n")
	const line = "fit x.csv -k 2 --beta kl --tol 0 --graph-w g.mtx --smooth-w 0.3 --smooth-h 2 --image 2x3 "
	expectExit(t, exitDone, line+"--max-iter 45 -o whole")
	expectExit(t, exitDone, line+"--max-iter 23")
	expectExit(t, exitBadInput, "fit --resume x.fit --smooth-h 3", "was 2")
	expectExit(t, exitDone, "fit --resume x.fit --max-iter 45")
	assertSameFactors(t, "whole", "x.part2.fit")
	expectExit(t, exitDone, "transform whole x.csv", "over a graph of its own samples")
}
