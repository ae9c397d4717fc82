package pipeline

import (
	"context"
	"errors"
	"slices"

	"betanmf/cluster"
	"betanmf/internal/inputerror"
	"betanmf/internal/source"
	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/nmf"
	"betanmf/selection"
)

// Workers lets the processes of a cluster.Group share one run. The leader calls Run with
// Config.Workers, and then Release. It alone writes the output directory. Every other process calls Serve.
type Workers struct {
	group     cluster.Group
	config    workerConfig
	isStarted bool
}

// workerConfig is the leader's Config after Resume has been applied. It is zero if the workers are not needed.
type workerConfig struct {
	Command  Command
	Input    string
	Settings map[string][]string
	Storage  nmf.Storage
	// AvailableBytes is measured by the leader, so that every process makes the same decision about reading X in blocks.
	AvailableBytes float64
	OwnsProcess    bool
}

// NewWorkers returns this process's handle on a group.
func NewWorkers(group cluster.Group) *Workers { return &Workers{group: group} }

// IsStarted reports whether the workers have received a run. After an error in such a run, other
// processes may wait indefinitely, so the one with the error must abort the group.
func (w *Workers) IsStarted() bool { return w.isStarted }

// Release makes Serve return in the other processes, if they have received no run.
func (w *Workers) Release() (err error) {
	if !w.isStarted {
		_, err = cluster.Broadcast(w.group, workerConfig{})
	}
	return err
}

// Serve receives the leader's run, reads the same files, and does this process's part of the fits.
func (w *Workers) Serve(ctx context.Context) (err error) {
	if w.config, err = cluster.Broadcast(w.group, w.config); err == nil && w.config.Command == "" {
		return nil
	}
	w.isStarted = true
	j := newJob(ctx, Config{Command: w.config.Command, Input: w.config.Input, OwnsProcess: w.config.OwnsProcess, Workers: w})
	defer j.release()
	for key, texts := range w.config.Settings {
		for _, text := range texts {
			err = errors.Join(err, j.Set(key, text))
		}
	}
	j.previous.storage = w.config.Storage
	steps := []func() error{func() error { return err }, j.resolveOptions, j.loadInput}
	if !j.partitionsX() {
		steps = append(steps, j.loadFactorInputs)
	} else if j.Fit.Align == nmf.AlignByIntersection { // the fixed components select the features; the leader sends everything else
		steps = append(steps, j.loadFixed)
	}
	if err := runSteps(steps...); err != nil {
		return err
	}
	x, o := j.input.X(), j.getSweepOptions()
	j.input = source.Input{} // so that the fit can free X
	if j.Command != Fit {
		return selection.Assist(x, o)
	}
	o.Restarts = j.Fit.Restarts
	return nmf.Assist(x, o)
}

// partitionsX reports whether X is partitioned over the processes, rather than the fits.
func (j *job) partitionsX() bool { return j.Command == Fit && j.Fit.Restarts <= 1 }

// startWorkers sends the run to the workers, if there are any, and sets how every process reads the input.
func (j *job) startWorkers(o *matio.Options) (err error) {
	w := j.Workers
	if w == nil {
		return nil
	}
	if w.group.RankInfo().Rank == cluster.Leader {
		if err := j.checkDistributable(); err != nil {
			return err
		}
		w.config, w.isStarted = j.newWorkerConfig(), true
		_, err = cluster.Broadcast(w.group, w.config)
	}
	o.SkipHash, o.Stream = true, newStreamRule(func() float64 { return w.config.AvailableBytes }, j.k)
	if j.partitionsX() {
		o.Stream = func(matio.Size) bool { return true }
	} else if j.Weights != "" {
		o.Stream = nil
	}
	return err
}

func (j *job) checkDistributable() error {
	switch {
	case j.Workers.isStarted:
		return errors.New("the Workers have already served a run; every process must call NewWorkers for the next")
	case slices.Contains(j.listFileNames(), source.StandardInput):
		return inputerror.Errorf("standard input cannot be distributed over MPI processes; give a file that all of them can read")
	case j.Impute:
		return inputerror.Errorf("{Impute} cannot be distributed over MPI processes; leave it out, or run one process")
	case j.partitionsX():
		return j.options.CheckPartitioning(j.hasWeights())
	case j.Fit.PlainHALS || j.Fit.MaxSweeps != 0:
		return inputerror.Errorf("Fit.PlainHALS and Fit.MaxSweeps are not sent to Workers; leave them out, or run one process")
	}
	for key, field := range getMatrixFields(&j.Fit) {
		if *field != nil {
			return inputerror.Errorf("a matrix in Fit is not sent to Workers; name a file in the setting %q", key)
		}
	}
	return nil
}

func (j *job) newWorkerConfig() workerConfig {
	config := workerConfig{Command: j.Command, Input: j.Input, Settings: map[string][]string{}, Storage: j.options.Storage, AvailableBytes: j.getAvailableBytes(), OwnsProcess: j.OwnsProcess}
	if j.Fit.Memory == 0 {
		config.AvailableBytes /= float64(j.Workers.group.RankInfo().LocalSize)
	}
	for _, key := range j.Command.listKeys(defining, adjustable, reading, auxiliary) {
		config.Settings[key] = j.getValues(key)
	}
	return config
}

// noteWholeRead adds a note if each process had to read all of a large X.
func (j *job) noteWholeRead() {
	if _, isInBlocks := j.input.X().(*matrix.Blocks); j.Workers != nil && j.partitionsX() && !isInBlocks && j.input.X().Bytes() > minMemory {
		j.notes = append(j.notes, "Each process read all of the input; after betanmf convert, each would read only its own part.")
	}
}
