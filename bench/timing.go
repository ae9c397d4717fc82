package main

import (
	"os"
	"slices"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/process"

	"betanmf/internal/app/must"
)

// timer returns the seconds that the given number of iterations takes.
type timer func(iterations int) float64

// upperMedian returns the middle sample, or the larger of the two middle samples.
func upperMedian(samples []float64) float64 {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

// measureMedians runs the measurements in alternation, -repeats times, and returns the median of each.
func (b *bench) measureMedians(measurements ...func() float64) (medians []float64) {
	samples := make([][]float64, len(measurements))
	for range b.repeats {
		for i, measurement := range measurements {
			samples[i] = append(samples[i], measurement())
		}
	}
	for _, s := range samples {
		medians = append(medians, upperMedian(s))
	}
	return medians
}

// measureTime returns the median seconds of the given number of iterations.
func (b *bench) measureTime(t timer, iterations int) float64 {
	return b.measureMedians(func() float64 { return t(iterations) })[0]
}

// measureWarmTime is measureTime after a short warm-up run.
func (b *bench) measureWarmTime(t timer, iterations int) float64 {
	t(min(iterations, 10))
	return b.measureTime(t, iterations)
}

// measureIterationTimes returns each timer's seconds per iteration, without its fixed cost. That is the median
// slope between a run of baseIterations and a run that takes about extraSeconds longer.
func (b *bench) measureIterationTimes(baseIterations int, extraSeconds float64, timers ...timer) []float64 {
	var measurements []func() float64
	for _, t := range timers {
		measureSlope := func(extraIterations int) float64 {
			base := t(baseIterations)
			return (t(baseIterations+extraIterations) - base) / float64(extraIterations)
		}
		t(1) // warms up, and triggers compilation
		for extra := baseIterations; ; extra *= 4 {
			if slope := measureSlope(extra); slope*float64(extra) > extraSeconds/8 {
				measurements = append(measurements, func() float64 { return measureSlope(max(baseIterations, int(extraSeconds/slope))) })
				break
			}
		}
	}
	medians := b.measureMedians(measurements...)
	must.Assert(slices.Min(medians) > 0, "a longer fit took less time than a shorter one; the machine is too noisy")
	return medians
}

// retryIfDisturbed returns a timer that repeats a timing during which programs other than
// this one and the peer used the CPUs, until b.retryBudget is spent.
func (b *bench) retryIfDisturbed(t timer, p *peer) timer {
	// The operating system counts CPU time in ticks, and uses a little itself.
	const allowedSeconds, allowedFraction = 0.025, 0.05
	return func(iterations int) float64 {
		for b.retryBudget > 0 {
			start, before := time.Now(), getOtherCPUSeconds(p)
			if seconds := t(iterations); getOtherCPUSeconds(p)-before < allowedSeconds+allowedFraction*seconds {
				return seconds
			}
			time.Sleep(200 * time.Millisecond)
			b.retryBudget -= time.Since(start)
		}
		return t(iterations)
	}
}

// getOtherCPUSeconds returns the cumulative CPU time of all programs except this one and the peer.
func getOtherCPUSeconds(p *peer) float64 {
	total := must.Get(cpu.Times(false))
	must.Assert(len(total) > 0, "the system does not report CPU times, so disturbed timings cannot be detected")
	seconds := total[0].User + total[0].Nice + total[0].System
	for _, pid := range []int{os.Getpid(), p.process.Process.Pid} {
		times := must.Get((&process.Process{Pid: int32(pid)}).Times())
		seconds -= times.User + times.System
	}
	return seconds
}
