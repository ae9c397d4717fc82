package conformance

import (
	"errors"
	"math"
	"testing"

	"betanmf/cluster"
	"betanmf/internal/backend"
	"betanmf/internal/clustertest"
	"betanmf/internal/solver/distributed"
	"betanmf/matrix"
)

// InBlocks returns a factory that passes X to another in about five blocks, of which only some are cached. A dense
// X is partitioned along its longer side.
func InBlocks(factory Factory) Factory {
	return func(p backend.Problem) (backend.Engine, error) {
		if p.Weights == nil {
			p.X, p.BlockBytes = convertToBlocks(p.X), p.X.Bytes()/4
			p.BlockMemory = backend.EstimatePrefetchBytes(p.X.(*matrix.Blocks), p.BlockBytes) + p.X.Bytes()/2
		}
		return factory(p)
	}
}

func convertToBlocks(x matrix.Matrix) *matrix.Blocks {
	if dense, ok := x.(*matrix.Dense); ok {
		if m, n := x.Dims(); n > m {
			return matrix.BlocksOf(dense.Copy(dense.Precision()).TransposeInPlace(1)).TransposeInPlace()
		}
	}
	return matrix.BlocksOf(x)
}

// AcrossProcesses returns a factory that partitions X among up to three processes. The second reads its partition in
// blocks, and the others load theirs. Weights and smoothing cannot be distributed, so they use one process.
func AcrossProcesses(t *testing.T, factoryOf func(cluster.RankInfo) Factory) Factory {
	return func(p backend.Problem) (backend.Engine, error) {
		alone, err := factoryOf(cluster.GetRankInfo(nil))(p)
		if p.Weights != nil || err != nil {
			return alone, err
		}
		_, majorCount := convertToBlocks(p.X).LocalRange()
		e, opened := &distributedEngine{alone: alone, closed: make(chan struct{}), ended: make(chan struct{})}, make(chan error, 3)
		go func() {
			defer close(e.ended)
			errs := clustertest.Run(min(majorCount, 3), func(g cluster.Group) error {
				x, localProblem := convertToBlocks(p.X), p
				err := x.Partition(g)
				if err == nil && g.RankInfo().Rank != 1 {
					err = x.LoadLocal(1)
				}
				x.Summarize(1)
				localProblem.X, localProblem.BlockBytes, localProblem.BlockMemory = x, p.X.Bytes()/8, math.MaxInt32*(majorCount%2)
				engine, errOpen := factoryOf(g.RankInfo())(localProblem)
				if err = cluster.AllReduceError(g, errors.Join(err, errOpen)); g.RankInfo().Rank != cluster.Leader && err == nil {
					return distributed.Serve(x, engine)
				}
				if e.shared = distributed.Lead(x, engine); err == nil {
					defer func() { <-e.closed }()
				}
				opened <- err
				return err
			})
			if err := errors.Join(errs...); err != nil {
				t.Error(err)
			}
		}()
		return e, <-opened
	}
}

type distributedEngine struct {
	alone, shared backend.Engine
	closed, ended chan struct{}
}

func (e *distributedEngine) NewRun(k int, rule backend.Rule) (backend.Run, error) {
	if rule.Smoothed() {
		return e.alone.NewRun(k, rule)
	}
	return e.shared.NewRun(k, rule)
}

func (e *distributedEngine) Close() {
	e.alone.Close()
	e.shared.Close()
	close(e.closed)
	<-e.ended
}
