package selection

import (
	"context"
	"errors"

	"gonum.org/v1/gonum/mat"

	"betanmf/cluster"
	"betanmf/matrix"
	"betanmf/nmf"
)

// Before each batch, the leader broadcasts the index of the fold to fit, or one of these values.
const wholeMatrix, noMoreBatches = -1, -2

// Assist is called by every process of o.Group except the leader, while the leader calls Rank or Compare. x and o must equal the
// leader's. It returns as nmf.Assist does.
func Assist(x mat.Matrix, o nmf.Options) error {
	s, err := newSelectionContext(x, o, Control{})
	if err != nil {
		return err
	}
	s.heldOut = newHoldout(s.X, s.Weights, s.Options.Seed, s.Options.Threads)
	for err == nil {
		var fold int
		if fold, err = cluster.Broadcast(o.Group, 0); err != nil || fold == noMoreBatches {
			break
		}
		err = s.withFold(fold, func(x matrix.Matrix, o nmf.Options) error { return nmf.Assist(x, o) })
	}
	return err
}

// broadcastJob sends the next fold to the other processes, if there are any.
func (s *selectionContext) broadcastJob(fold int) (err error) {
	if g := s.Options.Group; g != nil {
		_, err = cluster.Broadcast(g, fold)
	}
	return err
}

// stopWorkers makes Assist return in the other processes, unless a batch has failed. The leader does the remaining work alone.
func (s *selectionContext) stopWorkers(failure error) {
	if failure == nil || errors.Is(failure, context.Canceled) || errors.Is(failure, context.DeadlineExceeded) {
		_ = s.broadcastJob(noMoreBatches) // the result is valid even if a process has exited
	}
	s.Options.Group = nil
}
