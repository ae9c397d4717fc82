package pipeline

import (
	"cmp"
	"math"
	"runtime/debug"

	"betanmf/internal/memory"
	"betanmf/internal/outputdir"
	"betanmf/internal/solver/device"
	"betanmf/internal/source"
	"betanmf/matio"
	"betanmf/matrix"
)

// minMemory is the lowest memory limit that leaves capacity for data.
const minMemory = 64 << 20

// limitMemory applies Fit.Memory to the whole process until the job is released, if the job owns the process.
func (j *job) limitMemory() {
	if j.OwnsProcess && j.Fit.Memory > 0 {
		j.cleanups = append(j.cleanups, memory.Limit(float64(j.Fit.Memory)))
	}
}

// getAvailableBytes returns the free memory, up to Fit.Memory.
func (j *job) getAvailableBytes() float64 {
	return min(memory.Available(), cmp.Or(float64(j.Fit.Memory), math.Inf(1)))
}

// openDirectory reads an output directory under the memory limit.
func (j *job) openDirectory(dir string, otherCommands ...string) (*outputdir.Saved, error) {
	j.limitMemory()
	return source.OpenDirectory(j.ctx, dir, j.Fit.Threads, otherCommands...)
}

// estimateFitBytes estimates the memory that a fit at rank k needs.
func estimateFitBytes(s matio.Size, k int) float64 {
	return device.EstimateInputBytes(s.Bytes, s.Sparse) + device.EstimateFactorBytes(s.Rows, s.Cols, k)
}

// newStreamRule returns a matio.Options.Stream that selects reading in blocks if a fit at rank k would exceed the available memory.
func newStreamRule(getAvailableBytes func() float64, k int) func(matio.Size) bool {
	return func(s matio.Size) bool {
		bytes := estimateFitBytes(s, k)
		return bytes > minMemory/4 && bytes > getAvailableBytes()
	}
}

// limitGarbage keeps uncollected garbage to a small fraction of a large job. By default, the heap would double first.
func (j *job) limitGarbage() {
	if !j.OwnsProcess {
		return
	}
	const largeJobBytes = 32 << 20
	const factorBytesPerIndex = 256 // an estimate, for each row and each column of X
	// The collector runs after garbageBytes of allocation, or 1% of the job's size. Concurrent fits produce more garbage.
	garbageBytes := 4 << 20
	if j.Command == Compare || j.countRestarts() > 1 {
		garbageBytes = 64 << 20
	}
	x := j.input.X()
	if _, isInBlocks := x.(*matrix.Blocks); isInBlocks && j.Workers == nil {
		// Reading blocks allocates continuously, so a memory limit paces the collector instead.
		if j.Fit.Memory == 0 {
			j.cleanups = append(j.cleanups, memory.Limit(memory.Available()))
		}
	} else if m, n := x.Dims(); x.Bytes()+factorBytesPerIndex*(m+n) >= largeJobBytes {
		isSparse, _ := matrix.Form(x)
		bytes := estimateFitBytes(matio.Size{Rows: m, Cols: n, Bytes: float64(x.Bytes()), Sparse: isSparse}, j.k)
		previousPercent := debug.SetGCPercent(min(max(100*garbageBytes/int(bytes), 1), 100))
		j.cleanups = append(j.cleanups, func() { debug.SetGCPercent(previousPercent) })
	}
}
