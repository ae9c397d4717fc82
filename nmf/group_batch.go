package nmf

import (
	"context"
	"errors"
	"slices"
	"time"

	"gonum.org/v1/gonum/mat"

	"betanmf/cluster"
	"betanmf/internal/solver/distributed"
	"betanmf/internal/solver/schedule"
	"betanmf/matrix"
)

// The processes of a group take the jobs of a batch in round-robin order, each on the whole of X.

// assignment is a worker's part of a batch.
type assignment struct {
	Indices []int // of its jobs in the leader's batch
	Jobs    []assignedJob
	// Restarts has the restart that each job is, or is nil.
	Restarts   []int
	CPUSeconds float64 // of the whole batch
	TimeLimit  time.Duration
}

// assignedJob is a Job without a pointer, since gob decodes a pointer to 0 as nil.
type assignedJob struct {
	K      int
	Beta   float64
	Seed   uint64
	Solver Solver
}

// remoteResult is a jobResult as a worker sends it.
type remoteResult struct {
	Job           int
	Model         *encodableModel // without the entries of its factors, and the labels of X
	Factors       [2]unlabelledFactor
	Objective     float64
	Failure       cluster.Failure
	IsInterrupted bool
}

// encodableModel is a Model without the methods that prevent its encoding.
type encodableModel Model

type unlabelledFactor struct {
	Rows, Cols int
	Precision  matrix.Precision
	Entries    []byte
}

// scatterJobs sends the workers their jobs, and returns the groups of those that remain for the leader.
func (b *batch) scatterJobs(groups []*jobGroup) ([]*jobGroup, error) {
	assignments, count := make([]assignment, b.group.RankInfo().Size), 0
	for _, g := range groups {
		g.Jobs = slices.DeleteFunc(g.Jobs, func(job int) bool {
			process := count % len(assignments)
			if count++; process == cluster.Leader {
				return false
			}
			o, a := b.getOptions(job), &assignments[process]
			a.Indices, a.Jobs = append(a.Indices, job), append(a.Jobs, assignedJob{g.K, *o.Beta, o.Seed, o.Solver})
			if b.restarts != nil {
				a.Restarts = append(a.Restarts, b.restarts.Pending[job])
			}
			return true
		})
	}
	if _, err := cluster.Broadcast(b.group, startMessage{}); err != nil {
		return nil, err
	}
	for _, process := range cluster.Others(b.group) {
		a := assignments[process]
		if a.CPUSeconds, a.TimeLimit = b.cpuSeconds, b.options.TimeLimit; b.restarts != nil && a.TimeLimit > 0 {
			a.TimeLimit = max(a.TimeLimit-time.Since(b.startTime), 1)
		}
		if err := cluster.Send(b.group, a, process); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(groups, func(g *jobGroup) bool { return len(g.Jobs) == 0 }), nil
}

// newRemoteProducer returns the producer of the workers' results.
func (b *batch) newRemoteProducer() schedule.Producer[jobResult] {
	rowLabels, colLabels := b.input.X.Labels() // now, since a local engine may consume X
	return func(ctx context.Context, emit func(jobResult)) error {
		return distributed.ReceiveResults(ctx, b.group, func(r remoteResult) {
			result := jobResult{job: r.Job, model: (*Model)(r.Model), err: r.Failure.Err(), objective: r.Objective}
			if r.IsInterrupted {
				result.err = context.Canceled
			}
			if m := r.Model; m != nil && r.Factors[0].Entries != nil {
				names := m.W.ColLabels
				for i, to := range []**matrix.Dense{&m.W, &m.H} {
					*to = matrix.Zeros(r.Factors[i].Rows, r.Factors[i].Cols, r.Factors[i].Precision)
					copy((*to).Raw(), r.Factors[i].Entries)
				}
				m.W.RowLabels, m.W.ColLabels, m.H.RowLabels, m.H.ColLabels, m.Preparation = rowLabels, names, names, colLabels, b.input.GetPlan()
			}
			emit(result)
		})
	}
}

// serveJobs runs a worker's jobs.
func serveJobs(x mat.Matrix, o Options) error {
	a, _, err := cluster.Receive[assignment](o.Group, cluster.Leader)
	if err != nil {
		return err
	}
	o.TimeLimit = a.TimeLimit
	b := &batch{options: o, cpuSeconds: a.CPUSeconds, startTime: time.Now()}
	for _, job := range a.Jobs {
		b.jobs = append(b.jobs, Job{job.K, &job.Beta, job.Seed, job.Solver})
	}
	if a.Restarts != nil {
		b.restarts, _ = newRestartSearch(o)
		b.restarts.Pending = a.Restarts
	}
	return distributed.SendResults(o.Group, func(ctx context.Context, send func(remoteResult) error) error {
		if len(b.jobs) == 0 {
			return nil
		}
		return b.run(ctx, x, func(result jobResult) error {
			r := remoteResult{Job: a.Indices[result.job], Objective: result.objective, Failure: cluster.FailureOf(o.Group, result.err), IsInterrupted: errors.Is(result.err, context.Canceled)}
			if r.Model = (*encodableModel)(result.model); r.Model != nil && r.Model.W != nil {
				for i, factor := range []*matrix.Dense{r.Model.W, r.Model.H} {
					rows, cols := factor.Dims()
					r.Factors[i] = unlabelledFactor{rows, cols, factor.Precision(), factor.Raw()}
				}
				r.Model.W, r.Model.H, r.Model.Preparation = &matrix.Dense{ColLabels: r.Model.W.ColLabels}, nil, nil
			}
			return send(r)
		})
	})
}
