package distributed

import (
	"cmp"
	"context"
	"errors"

	"betanmf/cluster"
)

// This file distributes independent jobs. Each worker process sends the leader the result of each
// of its jobs, and then its own end. The leader tells each worker once to stop: when it is
// cancelled, or else when all have ended.

// workerMessage has the result of a job or, if that is nil, says that the worker has ended.
type workerMessage[R any] struct {
	Result  *R
	Failure cluster.Failure
}

// ReceiveResults calls emit with each result from the workers, until all of them have ended.
func ReceiveResults[R any](ctx context.Context, g cluster.Group, emit func(R)) (err error) {
	ctx, stop := context.WithCancel(ctx)
	stopErr := make(chan error, 1)
	context.AfterFunc(ctx, func() { stopErr <- cluster.Send(g, true, cluster.Others(g)...) })
	for workerCount := g.RankInfo().Size - 1; workerCount > 0; {
		message, _, receiveErr := cluster.Receive[workerMessage[R]](g, cluster.Any)
		if receiveErr != nil {
			err = cmp.Or(err, receiveErr)
			break
		}
		if message.Result != nil {
			emit(*message.Result)
		} else if workerCount, err = workerCount-1, cmp.Or(err, message.Failure.Err()); err != nil {
			stop()
		}
	}
	stop()
	return cmp.Or(err, <-stopErr)
}

// SendResults runs a worker's jobs by calling run, whose context ends when the leader says to stop.
func SendResults[R any](g cluster.Group, run func(ctx context.Context, send func(R) error) error) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	stopErr := make(chan error, 1)
	go func() {
		_, _, err := cluster.Receive[bool](g, cluster.Leader)
		cancel()
		stopErr <- err
	}()
	err := run(ctx, func(result R) error { return cluster.Send(g, workerMessage[R]{Result: &result}, cluster.Leader) })
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	if err := cluster.Send(g, workerMessage[R]{Failure: cluster.FailureOf(g, err)}, cluster.Leader); err != nil {
		return err
	}
	return <-stopErr
}
