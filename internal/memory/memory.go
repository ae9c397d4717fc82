// Package memory checks that an allocation fits in the host's memory before it is made, and limits uncollected garbage.
package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"github.com/shirou/gopsutil/v4/mem"
	"github.com/shirou/gopsutil/v4/process"

	"betanmf/internal/inputerror"
	"betanmf/internal/optionname"
)

// minCheckedBytes is the size below which querying the system is not worth its cost.
const minCheckedBytes = 32 << 20

// Check returns an input error if the host or the process's cgroup has fewer than the given bytes free. bytes is a float64 so that a
// product of untrusted sizes cannot overflow. The message reads "<what> needs 9 GiB of memory, …; <hint>".
func Check(bytes float64, what, hint string) error {
	if bytes < minCheckedBytes {
		return nil
	}
	if free := AvailableAfterGC(bytes); bytes > free {
		return NewInsufficientMemoryError(bytes, free, what, hint)
	}
	return nil
}

// AvailableAfterGC returns Available. It runs the garbage collector first if fewer than requestedBytes are free.
func AvailableAfterGC(requestedBytes float64) float64 {
	if free := Available(); free >= requestedBytes {
		return free
	}
	runtime.GC()
	return Available()
}

// NewInsufficientMemoryError is the error of Check. hint may have the placeholders of package optionname.
func NewInsufficientMemoryError(bytes, free float64, what, hint string) error {
	var limitClause string
	if limitBytes := processLimit.Load(); limitBytes > 0 {
		limitClause = " under the limit of " + Format(float64(limitBytes))
	}
	return inputerror.Errorf("%s needs %s of memory, and %s is free%s; %s", what, Format(bytes), Format(free), limitClause, optionname.Expand(hint))
}

// Format returns a size in binary units, such as "1.5 GiB".
func Format(bytes float64) string {
	if bytes >= 1<<63 {
		return "more than 8 EiB"
	}
	return humanize.IBytes(uint64(bytes))
}

// processLimit is the maximum resident bytes of this process, or 0 for no limit.
var processLimit atomic.Int64

// Limit keeps the resident memory of the process under the given bytes until restore is called. Check rejects allocations that would
// exceed the limit, and the garbage collector runs more often near it. Calls must be nested, not overlapping.
func Limit(bytes float64) (restore func()) {
	previousLimit, previousGCLimit := processLimit.Swap(int64(bytes)), debug.SetMemoryLimit(-1)
	Available()
	return func() {
		processLimit.Store(previousLimit)
		debug.SetMemoryLimit(previousGCLimit)
	}
}

// updateHeapLimit returns the part of a process limit that is left for the Go heap, and passes it to the garbage collector. A library
// such as the GPU driver may have allocated more since the last call.
func updateHeapLimit(bytes float64, s *runtime.MemStats) float64 {
	const minNonGoBytes, margin = 24 << 20, 16 // the minimum resident bytes outside Go; 1/margin of the limit covers the collector's lag
	nonGoBytes := float64(minNonGoBytes)
	if info, err := (&process.Process{Pid: int32(os.Getpid())}).MemoryInfo(); err == nil {
		nonGoBytes = max(nonGoBytes, float64(info.RSS)-float64(s.Sys-s.HeapReleased))
	}
	bytes = max(bytes-bytes/margin-nonGoBytes, 0)
	debug.SetMemoryLimit(int64(max(bytes, minNonGoBytes)))
	return bytes
}

// Available returns the free bytes, under the limits of the host, the cgroup and Limit.
func Available() float64 {
	free := float64(1 << 46) // the size of an address space, in case the query fails
	if vm, err := mem.VirtualMemory(); err == nil {
		free = float64(vm.Available)
	}
	var s runtime.MemStats
	runtime.ReadMemStats(&s)
	inUse := float64(s.Sys - s.HeapIdle)
	// A cgroup's usage omits the pages that this process has allocated and not yet touched, and includes its idle heap.
	groupLimit, groupFree := readCgroupMemory(os.DirFS("/"))
	free = min(free, groupLimit-inUse, groupFree+float64(s.HeapIdle-s.HeapReleased))
	if limitBytes := processLimit.Load(); limitBytes > 0 {
		free = min(free, updateHeapLimit(float64(limitBytes), &s)-inUse)
	}
	return max(free, 0)
}

// Collect runs the garbage collector if the caller has just released a large number of bytes. The next large array can then reuse that
// memory. By default, the collector would wait until the heap had doubled.
func Collect(bytes int) {
	if bytes >= minCheckedBytes {
		runtime.GC()
	}
}
