package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/urfave/cli/v2"

	"betanmf/cluster"
	"betanmf/internal/inputerror"
	"betanmf/internal/outputdir"
	"betanmf/pipeline"
)

// runMPIProcess is Main for one process of an MPI job. The leader runs the command, and it alone prints.
func runMPIProcess(ctx context.Context, job *cluster.Job) (code int) {
	p := &process{workers: pipeline.NewWorkers(job)}
	partitionCores(job.RankInfo())
	if job.RankInfo().Rank == cluster.Leader {
		code = p.run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	} else {
		signal.Ignore(os.Interrupt, syscall.SIGTERM) // the leader needs every process in order to save the work
		code = p.runWorker(job.RankInfo().Rank)
	}
	if p.workers.IsStarted() && code != exitDone {
		job.Abort(code)
	}
	if err := job.Leave(); err != nil {
		return cmp.Or(code, reportError(os.Stderr, err))
	}
	return code
}

// partitionCores gives each process on a host an equal number of its cores, unless the process is bound to fewer.
func partitionCores(info cluster.RankInfo) {
	if cores, err := cpu.Counts(true); err == nil && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), max(cores/info.LocalSize, 1)))
	}
}

// warnIfMPIIsMissing warns once, if several copies of a binary without MPI have been launched.
func warnIfMPIIsMissing(w io.Writer) {
	if info := cluster.Launched(); !cluster.Built && info != nil && info.Rank == cluster.Leader {
		printf(w, "Note: this betanmf was built without MPI, so each of the %d processes works alone; `make mpi` builds it in.\n", info.Size)
	}
}

// rejectUnderMPI runs before each command.
func rejectUnderMPI(c *cli.Context) error {
	singleProcessCommands := []string{outputdir.Transform, "convert", "solve", "reproduce"}
	if name := c.Command.Name; getProcess(c).workers != nil && slices.Contains(singleProcessCommands, name) {
		return inputerror.Errorf("%s cannot be distributed over MPI processes; run it without mpirun", name)
	}
	return nil
}

// runWorker runs a process other than the leader, and returns its exit code.
func (p *process) runWorker(processRank int) int {
	err := p.workers.Serve(context.Background())
	if err == nil {
		return exitDone
	}
	time.Sleep(2 * time.Second) // the leader usually gets the same error, prints it and aborts the job
	if _, hasRank := errors.AsType[*cluster.RankError](err); !hasRank {
		err = &cluster.RankError{Rank: processRank, Err: err}
	}
	return reportError(&escapingWriter{w: os.Stderr}, err)
}
