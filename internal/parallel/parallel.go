// Package parallel spreads independent tasks over threads.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Threads resolves a thread count in which 0 means every core.
func Threads(n int) int {
	if n > 0 {
		return n
	}
	return runtime.GOMAXPROCS(0)
}

// For calls do for each task in [0, tasks) on up to threads threads (0: every
// core), and returns when all are done. The caller is one of the threads.
func For(threads, tasks int, do func(task int)) {
	var next atomic.Int64
	work := func() {
		for task := int(next.Add(1)) - 1; task < tasks; task = int(next.Add(1)) - 1 {
			do(task)
		}
	}
	var wg sync.WaitGroup
	for range min(Threads(threads), tasks) - 1 {
		wg.Go(work)
	}
	work()
	wg.Wait()
}
