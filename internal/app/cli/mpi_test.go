//go:build mpi

package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"betanmf/internal/outputdir"
)

// getMPIRunArgs returns an mpirun command that uses only shared memory, and no network.
func getMPIRunArgs(ranks int, more ...string) []string {
	return append(strings.Fields(fmt.Sprint("mpirun --allow-run-as-root --oversubscribe --mca pml ob1 --mca btl ^tcp -n ", ranks)), more...)
}

func TestMPIGivesTheResultOfOneProcess(t *testing.T) {
	t.Chdir(t.TempDir())
	writeCounts(t, "x.npy", 301, 47)
	writeFile(t, "x.csv", positive)
	writeFile(t, "h.csv", "n,c,a\none,1,2\n")
	expectExit(t, exitDone, "convert dataset:swimmer s.h5ad")
	for i, c := range []struct {
		line      string
		tolerance float64
	}{
		{"fit x.npy -k 4", 1e-3},
		{"fit x.npy -k 4 --beta 0.5 --solver mu --normalize log1p --top-variable 30", 1e-5},
		{"fit x.npy -k 4 --beta kl --storage sell --init nndsvda --transpose --precision f64", 1e-10},
		{"fit s.h5ad -k 5 --solver mu", 1e-5},
		{"fit x.csv -k 2 --beta 0 --solver mu", 1e-5},
		{"fit x.csv --fix-h h.csv --fix-h h.csv --align intersection --solver mu", 1e-5},
		{"fit x.npy -k 3 --restarts 5", 0},
		{"rank x.npy -k 2..3 --restarts 3", 0},
		{"compare x.npy -k 2", 0},
	} {
		line, ranks := c.line+" --max-iter 15 --tol 0 --device cpu -o ", 2+i%2
		expectExit(t, exitDone, fmt.Sprint(line, i))
		r := runSubprocess(t, fmt.Sprint(line, i, ".mpi --json"), getMPIRunArgs(ranks)...)
		if r.code != exitDone {
			t.Fatalf("%s: exit %d\n%s", c.line, r.code, r.stderr)
		}
		if run := assertSameResult(t, fmt.Sprint(i, ".mpi"), fmt.Sprint(i), c.tolerance); run.Processes != ranks || decodeJSON[outputdir.Run](t, r.stdout).K != run.K {
			t.Errorf("%s: %d processes, and the output %s", c.line, run.Processes, r.stdout)
		}
	}
	assertNoTemporaryFiles(t)
}

func TestMPIResumesWithOtherRanks(t *testing.T) {
	t.Chdir(t.TempDir())
	writeCounts(t, "x.npy", 301, 47)
	const line = "fit x.npy -k 4 --beta kl --precision f64 --tol 0 --device cpu --max-iter "
	expectExit(t, exitDone, line+"40 -o whole")
	runSubprocess(t, line+"25", getMPIRunArgs(3)...)
	runSubprocess(t, "fit --resume x.fit --max-iter 40", getMPIRunArgs(2)...)
	assertSameResult(t, "x.part2.fit", "whole", 1e-9)
}

func TestMPIEndsAllRanksWithOneMessage(t *testing.T) {
	enterTempDirectory(t, strings.Replace(positive, "6,1", "-6,1", 1))
	for line, expected := range map[string]string{
		"fit x.csv -k 2":                 "1 negative entry",
		"fit x.csv -k 2 --weights x.csv": "--weights cannot be distributed",
		"fit x.csv -k 2 --smooth-w 1":    "--smooth-w",
		"fit - -k 2":                     "standard input cannot be distributed",
		"compare x.csv -k 2 --solvers":   "--solvers",
		"solve x.csv":                    "solve cannot be distributed",
	} {
		if r := runSubprocess(t, line, getMPIRunArgs(2)...); r.code != exitBadInput || strings.Count(r.stderr, "betanmf: ") != 1 || strings.Contains(r.stderr, "betanmf: rank") || !strings.Contains(r.stderr, expected) {
			t.Errorf("%s: exit %d\n%s", line, r.code, r.stderr)
		}
	}
	assertNothingWritten(t)

	// The last rank works in a directory that lacks the input.
	writeCounts(t, "x.npy", 30, 7)
	self, _ := os.Executable()
	r := runSubprocess(t, "fit x.npy -k 2", getMPIRunArgs(2, self, "-test.run=^TestChild$", ":", "-n", "1", "--wdir", t.TempDir())...)
	if r.code != exitBadInput || !strings.Contains(r.stderr, "betanmf: rank 2: x.npy: no such file") {
		t.Errorf("exit %d\n%s", r.code, r.stderr)
	}
}
