package device

import (
	"betanmf/cluster"
	"betanmf/internal/backend"
	"betanmf/internal/solver/distributed"
	"betanmf/internal/solver/formulation"
	"betanmf/internal/solver/validate"
	"betanmf/matrix"
)

// This file opens an engine on every process of a group, each for its partition of X.

// openRequest tells each worker process to open an engine. An empty Kind ends Serve.
type openRequest struct {
	Kind    Kind
	Storage Storage
	Scaling formulation.Scaling
	Rule    backend.Rule
}

// Partition returns this process's rows or columns of x, in memory if they fit beside factors of
// rank k. r needs no Formulation.
func (r Request) Partition(x matrix.Matrix, k, threads int) (matrix.Matrix, error) {
	if err := validate.CheckShape(x); err != nil {
		return nil, err
	}
	local := matrix.BlocksOf(x).Copy(x.Precision())
	err := local.Partition(r.Group)
	if first, end := local.LocalRange(); err == nil && EstimateInputBytes(float64(local.BytesIn(first, end)), local.IsSparse())+EstimateLocalFactorBytes(local, k) <= r.getAvailableBytes() {
		err = local.LoadLocal(threads)
	}
	return local, cluster.AllReduceError(r.Group, err)
}

// Serve opens and serves each engine that the leader requests, until that calls ReleaseWorkers.
// The Formulation needs only its Input and K.
func (r Request) Serve() error {
	for {
		next, err := cluster.Broadcast(r.Group, openRequest{})
		if err != nil || next.Kind == "" {
			return err
		}
		r.Rule, r.Scaling = next.Rule, next.Scaling
		d := &Device{Kind: next.Kind, Storage: next.Storage}
		if r.openOnAllProcesses(d) != nil {
			continue // the leader tries another device, or reports the error
		}
		if err := distributed.Serve(r.X.(*matrix.Blocks), d.Engine); err != nil {
			return err
		}
	}
}

// ReleaseWorkers ends Serve on the other processes.
func ReleaseWorkers(g cluster.Group) {
	_, _ = cluster.Broadcast(g, openRequest{}) // the result is valid even if a worker has gone
}

func (r Request) openAsLeader(d *Device) (backend.Run, error) {
	if _, err := cluster.Broadcast(r.Group, openRequest{d.Kind, d.Storage, r.Scaling, r.Rule}); err != nil {
		return nil, err
	}
	if err := r.openOnAllProcesses(d); err != nil {
		return nil, err
	}
	d.Engine = distributed.Lead(r.X.(*matrix.Blocks), d.Engine)
	run, err := d.Engine.NewRun(r.K, r.Rule)
	if err != nil {
		d.Engine.Close()
	}
	return run, err
}

// openOnAllProcesses leaves d.Engine open if every process could open an engine, and a run on it.
func (r Request) openOnAllProcesses(d *Device) error {
	run, localErr := r.openLocally(d)
	if localErr == nil {
		run.Close()
	}
	err := cluster.AllReduceError(r.Group, localErr)
	if err != nil && localErr == nil {
		d.Engine.Close()
	}
	return err
}
