package core

import (
	"cmp"
	"context"
	"sync"

	"betanmf/internal/parallel"
)

// RunPipeline processes a stream in chunks, with one state S for each thread. fetch loads the
// next chunk into a state or reports that there is none, and its calls are serialized. work runs in
// parallel. commit, unless it is nil, follows work, and its calls are serialized in the order of
// the chunks. The error of the earliest chunk is returned, so it does not depend on timing.
func RunPipeline[S any](ctx context.Context, threads int, fetch func(*S) (bool, error), work, commit func(*S) error) error {
	committer := newSequencer()
	var (
		mu              sync.Mutex
		done            bool
		fetched, failed int
		failure         error
	)
	// Beyond 16 threads, fetch is the bottleneck, and more threads only use memory.
	threads = min(parallel.Threads(threads), 16)
	parallel.For(threads, threads, func(int) {
		var state S
		mu.Lock()
		defer mu.Unlock()
		for !done {
			chunk, more, err := fetched, false, ctx.Err()
			fetched++
			if err == nil {
				more, err = fetch(&state)
			}
			if more && err == nil {
				mu.Unlock()
				if err = work(&state); commit != nil {
					err = committer.runInOrder(chunk, err, func() error { return commit(&state) })
				}
				mu.Lock()
			}
			if err != nil && (failure == nil || chunk < failed) {
				failure, failed = err, chunk
			}
			done = done || !more || err != nil
		}
	})
	return failure
}

// sequencer runs the calls of several goroutines in the order of their sequence numbers.
type sequencer struct {
	sync.Cond
	next   int
	failed bool
}

func newSequencer() *sequencer { return &sequencer{Cond: sync.Cond{L: &sync.Mutex{}}} }

// runInOrder waits for the given sequence number, and then calls do, unless this call or an earlier one has failed.
func (t *sequencer) runInOrder(sequenceNumber int, err error, do func() error) error {
	t.L.Lock()
	defer t.L.Unlock()
	for t.next != sequenceNumber {
		t.Wait()
	}
	if err == nil && !t.failed {
		err = do()
	}
	t.next, t.failed = t.next+1, t.failed || err != nil
	t.Broadcast()
	return err
}

// ForEachRange splits [0, n) into ranges of step indices, and calls do for them in parallel. It returns the error of the
// first range that failed.
func ForEachRange(threads, n, step int, do func(first, end int) error) error {
	errs := make([]error, (n+step-1)/step)
	parallel.For(threads, len(errs), func(i int) { errs[i] = do(i*step, min((i+1)*step, n)) })
	return cmp.Or(errs...)
}

// runTasks runs the tasks in parallel, and returns the first error in their order.
func runTasks(threads int, tasks ...func() error) error {
	return ForEachRange(threads, len(tasks), 1, func(i, _ int) error { return tasks[i]() })
}
