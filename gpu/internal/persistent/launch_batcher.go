//go:build cuda

package persistent

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/cuda"
	"betanmf/gpu/internal/driver"
	"betanmf/internal/intmath"
	"betanmf/internal/parallel"
	"betanmf/internal/unsafeslice"
)

// request is one run's message, and what the launch batcher needs to serve it.
type request struct {
	kernel        *cuda.Kernel
	paddedRank    int
	message       []byte
	responseBytes int
	readResponse  func([]byte) // the bytes are valid only during the call
	passes        int          // over X, for all of the message's commands
	pieces        int          // the maximum in one pass
	done          chan error
}

// alignToCacheLine pads a message, response or payload, so that no two share a cache line.
func alignToCacheLine(bytes int) int { return intmath.RoundUp(bytes, cuda.CacheLineBytes) }

// launchBatcher combines the requests of an engine's runs into as few launches as it can. Which requests
// share a launch depends on timing, and affects no result. Closing requests stops it.
type launchBatcher struct {
	device       *cuda.Device
	inputBuffer  cu.DevicePtr
	threads      int
	requests     chan *request
	openRunCount atomic.Int64 // the runs that may still send a request
}

// collectTimeout is how long the launch batcher waits for another request before it launches.
const collectTimeout = 60 * time.Microsecond

func startLaunchBatcher(d *cuda.Device, inputBuffer cu.DevicePtr, threads int) *launchBatcher {
	b := &launchBatcher{device: d, inputBuffer: inputBuffer, threads: threads, requests: make(chan *request, 1024)}
	go func() {
		for first := range b.requests {
			b.serveRequests(b.collectRequests(first))
		}
	}()
	return b
}

// collectRequests busy-waits, since a sleep would last longer than a launch.
func (b *launchBatcher) collectRequests(first *request) []*request {
	requests := []*request{first}
	for lastArrival := time.Now(); len(requests) < int(b.openRunCount.Load()); {
		select {
		case r := <-b.requests:
			requests, lastArrival = append(requests, r), time.Now()
		default:
			if time.Since(lastArrival) > collectTimeout {
				return requests
			}
			runtime.Gosched()
		}
	}
	return requests
}

// serveRequests makes one launch for each kernel, or several if its requests do not fit in one.
func (b *launchBatcher) serveRequests(requests []*request) {
	slices.SortStableFunc(requests, func(x, y *request) int { return cmp.Compare(x.paddedRank, y.paddedRank) })
	for len(requests) > 0 {
		k, count := requests[0].kernel, 0
		for inBytes, outBytes := getAssignmentBytes(k), 0; count < min(len(requests), k.ResidentBlocks) && requests[count].kernel == k; count++ {
			inBytes, outBytes = inBytes+alignToCacheLine(len(requests[count].message)), outBytes+alignToCacheLine(requests[count].responseBytes)
			if max(inBytes, outBytes) > cuda.StagingBytes {
				break
			}
		}
		err := b.device.Do(func() error { return b.launchKernel(k, requests[:count]) })
		for _, r := range requests[:count] {
			r.done <- err
		}
		requests = requests[count:]
	}
}

// getAssignmentBytes returns the size of the block assignments, which precede the messages.
func getAssignmentBytes(k *cuda.Kernel) int {
	return alignToCacheLine(k.ResidentBlocks * int(unsafe.Sizeof(blockAssignment{})))
}

// launchKernel serves requests in one launch. The kernel writes the responses directly to host memory.
func (b *launchBatcher) launchKernel(k *cuda.Kernel, requests []*request) error {
	d := b.device
	in, out := d.Staging[0], d.Staging[1]
	assignments, groups := unsafeslice.As[blockAssignment](in.Bytes)[:0], make([]blockAssignment, len(requests))
	inBytes, outBytes := getAssignmentBytes(k), 0
	for i, size := range assignBlocks(requests, k.ResidentBlocks) {
		groups[i] = blockAssignment{message: int32(inBytes), response: int32(outBytes), size: int32(size)}
		for a := groups[i]; a.blockIndex < a.size; a.blockIndex++ {
			assignments = append(assignments, a)
		}
		inBytes, outBytes = inBytes+alignToCacheLine(len(requests[i].message)), outBytes+alignToCacheLine(requests[i].responseBytes)
	}
	const minBytesPerThread = 128 << 10
	forEachRequest := func(totalBytes int, f func(i int)) {
		parallel.For(min(parallel.Threads(b.threads), 1+totalBytes/minBytesPerThread), len(requests), f)
	}
	forEachRequest(inBytes, func(i int) { copy(in.Bytes[groups[i].message:], requests[i].message) })
	err := cuda.EnqueueCopyToDevice(b.inputBuffer, in.Bytes[:inBytes], d.Stream)
	if err == nil {
		err = driver.LaunchCooperative(k.Function, len(assignments), k.Threads, d.Stream, b.inputBuffer, out.Pointer())
	}
	if err = cmp.Or(err, d.Stream.Synchronize()); err != nil {
		return fmt.Errorf("running %s on the GPU: %w", k.Name, err)
	}
	forEachRequest(outBytes, func(i int) { requests[i].readResponse(out.Bytes[groups[i].response:][:requests[i].responseBytes]) })
	return nil
}

// assignBlocks returns the size of each request's group. Each gets one of the given blocks, and the
// others are distributed in proportion to the work.
func assignBlocks(requests []*request, blocks int) []int {
	// Up to this many pieces for each thread, one block is faster than a group that must synchronize.
	const maxSingleBlockPieces = 3
	estimateWork := func(r *request) int { return 1 + r.passes*r.pieces }
	totalWork := 0
	for _, r := range requests {
		totalWork += estimateWork(r)
	}
	sizes := make([]int, len(requests))
	for i, r := range requests {
		maxSize := 1 + (blocks-len(requests))*estimateWork(r)/totalWork
		if r.pieces <= maxSingleBlockPieces*blockThreads {
			maxSize = 1
		}
		// Use the fewest blocks that give each thread as few pieces as maxSize blocks would.
		sizes[i] = intmath.CeilDiv(r.pieces, blockThreads*intmath.CeilDiv(r.pieces, blockThreads*maxSize))
	}
	return sizes
}
