//go:build mpi

package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
)

// TestMPIPassesMessagesAndSumsOfAnyLength starts itself in three processes, with chunks of 16 bytes.
func TestMPIPassesMessagesAndSumsOfAnyLength(t *testing.T) {
	job, err := Join()
	if err != nil {
		t.Fatal(err)
	}
	if job == nil {
		self, _ := os.Executable()
		run := exec.CommandContext(t.Context(), "mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "pml", "ob1", "--mca", "btl", "^tcp", "-n", "3", self, "-test.run", t.Name())
		if output, err := run.CombinedOutput(); err != nil || bytes.Count(output, []byte("PASS")) != 3 {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	maxChunkBytes = 16
	info := job.RankInfo()
	if info != (RankInfo{info.Rank, 3, info.Rank, 3}) {
		t.Errorf("the RankInfo is %+v", info)
	}
	for length := range 50 {
		message := func(rank int) []byte { return fmt.Appendf(nil, "%d%049d", rank, length)[:length] }
		if info.Rank != Leader {
			err = job.Send(Leader, message(info.Rank))
		}
		for i := 0; i < 2 && info.Rank == Leader && err == nil; i++ {
			var got []byte
			var sender int
			if got, sender, err = job.Receive(Any); !bytes.Equal(got, message(sender)) {
				t.Errorf("rank %d sent %q", sender, got)
			}
		}
		single, double := slices.Repeat([]float32{float32(info.Rank)}, length+1), slices.Repeat([]float64{0.5}, length+1)
		if err := errors.Join(err, Sum(job, single), Sum(job, double)); err != nil {
			t.Fatal(err)
		}
		if slices.Min(single) != 3 || slices.Max(single) != 3 || slices.Min(double) != 1.5 {
			t.Errorf("the sums are %v and %v", single, double)
		}
	}
	if err := job.Leave(); err != nil {
		t.Fatal(err)
	}
}
