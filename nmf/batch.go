package nmf

import (
	"cmp"
	"context"
	"slices"
	"time"

	"gonum.org/v1/gonum/mat"

	"betanmf/cluster"
	"betanmf/internal/inputerror"
	"betanmf/internal/parallel"
	"betanmf/internal/solver/device"
	"betanmf/internal/solver/schedule"
	"betanmf/internal/solver/validate"
	"betanmf/matrix"
)

// Job is one fit of a batch. A nil Beta or an empty Solver means that of the
// Options. Seed is used as it is.
type Job struct {
	K      int
	Beta   *float64
	Seed   uint64
	Solver Solver
}

// FitEach runs many fits of one x, which it validates, preprocesses and copies to the
// device once. Small fits run concurrently, and each stops on its own. A job's
// model has the bits that Fit gives it on the same device; DeviceAuto chooses by
// the size of the whole batch. Memory does not grow with the number of jobs.
//
// done is called on FitEach's goroutine as each job ends, in any order, with what
// Fit would have returned. So an invalid job has its own error, and the
// others continue. An error from done ends the batch, and is returned.
//
// If ctx ends, the jobs in progress are reported as Interrupted, with its error, those
// that have not started are not reported, and FitEach returns that error too.
//
// Options.TimeLimit applies to each job separately. Options.Restarts,
// Options.Resume and Options.Checkpoint are rejected.
func FitEach(ctx context.Context, x mat.Matrix, jobs []Job, o Options, done func(job int, m *Model, err error) error) error {
	if o.Restarts > 1 || o.Resume != nil || o.Checkpoint != nil {
		return inputerror.Errorf("a batch of fits takes no Restarts, Resume or Checkpoint; give each restart a job of its own")
	}
	b := &batch{jobs: jobs, options: o, group: o.Group, startTime: time.Now()}
	return b.run(ctx, x, func(r jobResult) error { return done(r.job, r.model, r.err) })
}

// batch is many fits of one X.
type batch struct {
	jobs      []Job
	options   Options
	startTime time.Time
	// restarts, unless nil, makes the jobs the restarts of one fit. An invalid option then fails the
	// batch, and the time limit applies to the batch: no job but the first starts after it.
	restarts *restartSearch
	// group is nil, unless this process distributes the jobs.
	group cluster.Group
	// cpuSeconds estimates the time of all the jobs, including those of other processes.
	cpuSeconds float64

	input       *validate.Input
	progress    schedule.ProgressAggregator
	startupTime time.Duration // of the device
}

// jobResult is how a job ended.
type jobResult struct {
	job   int
	model *Model
	err   error
	// objective is that of a finished restart before normalization, or else NaN.
	objective float64
}

// jobGroup is the jobs that differ only in their initial factors.
type jobGroup struct {
	schedule.Group
	request device.Request // of the first
}

func (b *batch) run(ctx context.Context, x mat.Matrix, consume func(jobResult) error) (err error) {
	// Each job checks what depends on its rank, β or solver.
	o := b.options
	o.Beta, o.Solver = nil, SolverAuto
	if err := o.Check(1); err != nil {
		return err
	}
	if b.input, err = validate.New(matrix.Of(x), o.withDefaults().toValidateOptions()); err != nil {
		return err
	}
	groups, err := b.groupJobs(consume)
	if err != nil {
		return err
	}
	if b.cpuSeconds == 0 {
		for _, g := range groups {
			b.cpuSeconds += g.request.EstimateCPUSeconds() * float64(max(len(g.Jobs), o.Restarts)) // resumed restarts choose the same device
		}
	}
	var producers []schedule.Producer[jobResult]
	if b.group != nil {
		if groups, err = b.scatterJobs(groups); err != nil {
			return err
		}
		producers = append(producers, b.newRemoteProducer())
	}
	b.progress.OnProgress, b.progress.StartTime = o.Progress, time.Now()
	for _, g := range groups {
		b.progress.JobCount += len(g.Jobs)
	}
	producers = append(producers, func(ctx context.Context, emit func(jobResult)) (err error) {
		for err == nil && len(groups) > 0 && ctx.Err() == nil {
			groups, err = b.runOnOneEngine(ctx, groups, emit)
		}
		return err
	})
	return schedule.Collect(ctx, producers, parallel.Threads(o.Threads), consume, b.progress.Publish)
}

// getOptions returns the options of a job, with their defaults.
func (b *batch) getOptions(job int) Options {
	o, j := b.options, b.jobs[job]
	o.Beta, o.Solver, o.Seed = cmp.Or(j.Beta, o.Beta), cmp.Or(j.Solver, o.Solver), j.Seed
	if b.restarts != nil && b.restarts.Pending[job] > 0 {
		o.Init, o.InitW, o.InitH = InitRandom, nil, nil
	}
	return o.withDefaults()
}

// groupJobs sorts the valid jobs into groups, and reports the others.
func (b *batch) groupJobs(consume func(jobResult) error) (groups []*jobGroup, err error) {
	type groupKey struct {
		k      int
		beta   float64
		solver Solver
	}
	groupsByKey := map[groupKey]*jobGroup{}
	for i, job := range b.jobs {
		o := b.getOptions(i)
		key := groupKey{job.K, *o.Beta, o.Solver}
		if groupsByKey[key] == nil {
			f, err := b.newFit(i, *b.input)
			if err != nil {
				if b.restarts == nil {
					err = consume(jobResult{job: i, err: err})
				}
				if err != nil {
					return nil, err
				}
				continue
			}
			if f.ReleaseFactors(); b.restarts != nil {
				b.restarts.SetDescription(f.loop.Description)
			}
			groupsByKey[key] = &jobGroup{schedule.Group{K: f.K, Rule: f.Rule, Bytes: device.EstimateLocalFactorBytes(f.X, f.K)}, f.getDeviceRequest()}
			groups = append(groups, groupsByKey[key])
		}
		groupsByKey[key].Jobs = append(groupsByKey[key].Jobs, i)
	}
	return groups, nil
}

// newFit sets up a job on its own copy of the input's fields.
func (b *batch) newFit(job int, in validate.Input) (*fit, error) {
	o, k, startTime := b.getOptions(job), b.jobs[job].K, b.startTime
	if b.restarts == nil { // whose options have been checked
		if err := o.Check(k); err != nil {
			return nil, err
		}
		startTime = time.Now()
	}
	return newFit(&in, k, o, o.getPenalties(&in), startTime)
}

// runOnOneEngine runs the group of the highest rank, and all that can share its engine. It returns
// the others: those whose β needs another scaling, or that are faster in another storage.
func (b *batch) runOnOneEngine(ctx context.Context, groups []*jobGroup, emit func(jobResult)) (remaining []*jobGroup, err error) {
	widest := slices.MaxFunc(groups, func(a, b *jobGroup) int { return cmp.Compare(a.K, b.K) })
	differs := func(g *jobGroup, kind Device) bool {
		return g.request.Scaling != widest.request.Scaling || g.request.ChooseStorage(kind) != widest.request.ChooseStorage(kind)
	}
	request, in := widest.request, *b.input
	// Only the last engine may consume X.
	in.Owned = in.Owned && !slices.ContainsFunc(groups, func(g *jobGroup) bool { return differs(g, DeviceCPU) || differs(g, DeviceGPU) })
	request.Formulation, request.FitCount = new(*request.Formulation), len(widest.Jobs)
	request.Input = &in
	d, run, err := request.Open(b.cpuSeconds)
	if err != nil {
		return nil, err
	}
	run.Close() // which has shown that the device has enough memory
	defer d.Engine.Close()
	b.startupTime, d.StartupTime = b.startupTime+d.StartupTime, 0 // it is no part of any job's time
	var compatible []*schedule.Group
	for _, g := range groups {
		if differs(g, d.Kind) {
			remaining = append(remaining, g)
		} else {
			compatible = append(compatible, &g.Group)
		}
	}
	return remaining, schedule.Dispatcher{
		Engine: d.Engine, BatchSize: d.BatchSize,
		CanStart: func(job int) bool {
			limit := b.options.TimeLimit
			return ctx.Err() == nil && (b.restarts == nil || job == 0 || limit == 0 || time.Since(b.startTime) < limit)
		},
		RunJob: func(job int, slot *schedule.Slot) error {
			result := b.runJob(ctx, job, in, *d, slot)
			emit(result)
			return result.err
		},
	}.Run(compatible)
}

func (b *batch) runJob(ctx context.Context, job int, in validate.Input, d device.Device, slot *schedule.Slot) jobResult {
	in.Threads, d.Engine = max(parallel.Threads(in.Threads)/slot.RunCount, 1), slot.Engine
	f, err := b.newFit(job, in)
	if err == nil {
		f.loop.Run, err = slot.OpenRun()
	}
	if err != nil {
		return jobResult{job: job, err: err}
	}
	var onEnd func()
	f.device = &d
	f.loop.OnProgress, onEnd = b.progress.TrackJob()
	defer onEnd()
	if b.restarts != nil {
		return b.restarts.runRestart(ctx, f, job)
	}
	result := jobResult{job: job}
	var stop StopReason
	if stop, result.err = f.iterate(ctx, nil); result.err == nil {
		result.model, result.err = f.finalize(ctx, stop)
	}
	return result
}
