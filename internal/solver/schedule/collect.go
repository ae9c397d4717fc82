package schedule

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"betanmf/internal/solver/iterate"
)

// Producer runs some jobs, and emits the result of each. It stops early when ctx ends.
type Producer[R any] func(ctx context.Context, emit func(R)) error

// Collect runs the producers concurrently, and returns when all have ended. It calls consume with
// each result, and onPoll at intervals, on the caller's goroutine. An error from consume or from a
// producer cancels the others. Up to bufferSize results wait while consume is busy.
func Collect[R any](parent context.Context, producers []Producer[R], bufferSize int, consume func(R) error, onPoll func()) (err error) {
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	results := make(chan R, bufferSize)
	group, ctx := errgroup.WithContext(ctx)
	for _, produce := range producers {
		group.Go(func() error { return produce(ctx, func(r R) { results <- r }) })
	}
	var producerErr error
	go func() {
		producerErr = group.Wait()
		close(results)
	}()
	for ticks := time.Tick(iterate.PollInterval); ; {
		select {
		case <-ticks:
			onPoll()
		case result, isOpen := <-results:
			if !isOpen {
				onPoll()
				return cmp.Or(err, producerErr, parent.Err())
			}
			if err == nil {
				if err = consume(result); err != nil {
					cancel()
				}
			}
		}
	}
}
