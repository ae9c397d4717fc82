// Package measure has the timing code that the benchmarks and the experiments share.
// Its functions abort on an error; see package must.
package measure

import (
	"slices"
	"time"

	"betanmf/nmf"
)

// Median returns the middle value, or the mean of the two middle values.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// TimeCalls calls f count times, and returns the total seconds.
func TimeCalls(count int, f func()) float64 {
	start := time.Now()
	for range count {
		f()
	}
	return time.Since(start).Seconds()
}

// ListIterationTimes returns the seconds per iteration in each interval between two loss evaluations
// of a fit. An interval includes one evaluation. The first interval, which warms the caches, is omitted.
func ListIterationTimes(model *nmf.Model) (seconds []float64) {
	for i := 2; i < len(model.Trace); i++ {
		from, to := model.Trace[i-1], model.Trace[i]
		seconds = append(seconds, (to.Elapsed-from.Elapsed).Seconds()/float64(to.Iteration-from.Iteration))
	}
	return seconds
}
