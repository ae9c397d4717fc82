package cpu

import (
	"math"
	"runtime"

	"betanmf/internal/backend"
	"betanmf/internal/parallel"
)

// maxSingleThreadSeconds is the longest iteration that a concurrent run executes on one thread. Concurrent runs
// never wait for each other, but each finishes later.
const maxSingleThreadSeconds = 2e-3

func (h denseEngine) MaxConcurrentRuns(k int, rule backend.Rule) int {
	m, n := h.problem.X.Dims()
	return countConcurrentRuns(h.problem.Threads, estimateCoreSeconds(h.level, m, n, k, rule.Beta, h.problem.Precision))
}

// countConcurrentRuns returns how many runs share the threads, if an iteration takes one core the given time.
func countConcurrentRuns(threads int, seconds float64) int {
	return max(countCores(threads)/int(math.Ceil(seconds/maxSingleThreadSeconds)), 1)
}

func (h denseEngine) Partition(runCount int) backend.Engine {
	h.problem.Threads = max(countCores(h.problem.Threads)/runCount, 1)
	return h
}

// countCores returns how many of the allowed threads can run at once.
func countCores(threads int) int { return min(parallel.Threads(threads), runtime.GOMAXPROCS(0)) }
