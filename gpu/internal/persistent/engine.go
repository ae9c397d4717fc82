//go:build cuda

// Package persistent executes small runs in the persistent kernel of kernels/batch.cu.
//
// A small run cannot fill the device, and its launches would cost more than its arithmetic, so one
// launch executes whole iterations of many runs. Whether a run is small depends only on its shape,
// and its result does not depend on the other runs.
package persistent

import (
	"fmt"
	"slices"
	"sync"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/cuda"
	"betanmf/gpu/internal/dense"
	"betanmf/gpu/internal/engine"
	"betanmf/gpu/internal/input"
	"betanmf/internal/backend"
	"betanmf/internal/intmath"
	"betanmf/matrix"
)

// The limits of a small run.
const (
	maxEntries         = 1 << 21               // of X
	maxMultiplications = 1 << 24               // the entries of X times the padded rank
	maxFactorBytes     = cuda.StagingBytes / 4 // of both factors, so that a message holds several pairs
)

// Engine is a backend.ConcurrentEngine. It passes runs that are not small to the embedded engine.
type Engine struct {
	*engine.Engine

	// The first small run calls initialize, which sets partitions and batcher.
	initialize func() error
	partitions [2]sidePartition
	batcher    *launchBatcher

	mutex       sync.Mutex           // guards the fields below
	kernels     map[int]*cuda.Kernel // by padded rank
	allocations []*cu.DevicePtr
	freeLists   map[int][]cu.DevicePtr // the unused memory for runs, by size
}

// NewEngine is c.NewEngine, but returns an *Engine if X is dense and resident. Call it outside Device.Do.
func NewEngine(c engine.Config, p backend.Problem) (backend.Engine, error) {
	if m, n := p.X.Dims(); m*n <= maxEntries {
		p.Max = 0 // disables packing, which the interleave kernel cannot read
	}
	inner, err := c.NewEngine(p)
	resident, ok := inner.(*engine.Engine)
	if !ok {
		return inner, err
	}
	e := &Engine{Engine: resident, kernels: map[int]*cuda.Kernel{}, freeLists: map[int][]cu.DevicePtr{}}
	e.initialize = sync.OnceValue(func() error { return e.Device.Do(e.prepareInput) })
	return e, nil
}

// GetPaddedRank returns the rank of the kernel that serves rank k, or 0 if such a run is not small.
func (e *Engine) GetPaddedRank(k int) int {
	ranks := []int{4, 8, 16, 24, 32} // as in kernels/batch.cu
	if e.X.View.Precision == matrix.F64 {
		ranks = ranks[:3]
	}
	i, _ := slices.BinarySearch(ranks, k)
	if entries := e.Rows * e.Cols; i == len(ranks) || entries > maxEntries || entries*ranks[i] > maxMultiplications || e.getFactorBytes(ranks[i]) > maxFactorBytes {
		return 0
	}
	return ranks[i]
}

func (e *Engine) getFactorBytes(rank int) int {
	return (e.Rows + e.Cols) * rank * e.X.View.Precision.Bytes()
}

// MaxConcurrentRuns implements backend.ConcurrentEngine.
func (e *Engine) MaxConcurrentRuns(k int, _ backend.Rule) int {
	// A launch of 100 iterations of multiplicationsPerPass takes about 0.1 s.
	// Runs slow down once their factors and sums exceed cacheBytes.
	const minRunCount, maxRunCount, multiplicationsPerPass, cacheBytes = 32, 1024, 1 << 31, 40 << 20
	entries := e.Rows * e.Cols
	if rank := e.GetPaddedRank(k); rank > 0 {
		return min(multiplicationsPerPass/(entries*rank), max(cacheBytes/(3*e.getFactorBytes(rank)), minRunCount), maxRunCount)
	}
	return engine.CountConcurrentRuns(entries * k)
}

// Partition implements backend.ConcurrentEngine.
func (e *Engine) Partition(int) backend.Engine { return e }

// NewRun implements backend.Engine. The persistent kernel supports neither smoothing nor constraints.
func (e *Engine) NewRun(k int, rule backend.Rule) (backend.Run, error) {
	rank := e.GetPaddedRank(k)
	if rank == 0 || rule.Smoothed() || rule.Constrained() {
		return e.Engine.NewRun(k, rule)
	}
	if err := e.initialize(); err != nil {
		return nil, err
	}
	if e.X.View.Precision == matrix.F64 {
		return newRun[float64](e, k, rank, rule)
	}
	return newRun[float32](e, k, rank, rule)
}

// Close implements backend.Engine.
func (e *Engine) Close() {
	if e.batcher != nil {
		close(e.batcher.requests)
	}
	e.Device.DoFree(e.allocations...)
	e.Engine.Close()
}

// sidePartition is one side's copy of X, and its division into pieces; see Side in kernels/batch_plan.cuh.
type sidePartition struct {
	x, weights           cu.DevicePtr
	rows, chunks, length int
}

// newSidePartition divides each row of cols entries into chunks. It makes as many pieces as it can
// while each is long enough to outweigh the cost of its partial sums.
func newSidePartition(rows, cols int) sidePartition {
	const minQuads, maxQuads, targetPieceCount, maxChunks = 4, 16, 4096, 1024
	quads := intmath.CeilDiv(cols, 4)
	chunks := min(max(quads/min(max(rows*quads/targetPieceCount, minQuads), maxQuads), 1), maxChunks)
	length := intmath.CeilDiv(quads, chunks)
	return sidePartition{rows: rows, chunks: intmath.CeilDiv(quads, length), length: length}
}

func (s sidePartition) countPieces() int { return s.rows * s.chunks }

// getPaddedCols returns the number of rows of the other factor, including padding.
func (s sidePartition) getPaddedCols() int { return 4 * s.chunks * s.length }

// prepareInput copies X for each side, and starts the launch batcher.
func (e *Engine) prepareInput() (err error) {
	e.partitions = [2]sidePartition{newSidePartition(e.Rows, e.Cols), newSidePartition(e.Cols, e.Rows)}
	for side, x := range []input.Matrix{e.X, e.X.Transpose()} {
		s := &e.partitions[side]
		if s.x, err = e.copyInterleaved(*s, x.View); err == nil && x.Weights.Data != 0 {
			s.weights, err = e.copyInterleaved(*s, x.Weights)
		}
		if err != nil {
			return err
		}
	}
	inputBuffer, err := e.allocate(cuda.StagingBytes)
	if err == nil {
		e.batcher = startLaunchBatcher(e.Device, inputBuffer, e.Threads)
	}
	return err
}

func (e *Engine) copyInterleaved(s sidePartition, src dense.View) (cu.DevicePtr, error) {
	quads := s.countPieces() * s.length
	dst, err := e.allocate(4 * quads * src.Precision.Bytes())
	if err != nil {
		return 0, err
	}
	return dst, e.Device.EnqueueThreads("batch", "interleave_"+src.Precision.String(), quads, dst, s.rows, quads, src)
}

// allocate returns zeroed memory that Close frees.
func (e *Engine) allocate(bytes int) (cu.DevicePtr, error) {
	p, err := e.Device.Allocate(bytes, "the batch of fits")
	e.allocations = append(e.allocations, new(p))
	return p, err
}

// acquireResources returns the kernel and the memory for a run. A driver call costs as much as
// many iterations, so the memory is allocated in slabs and reused.
func (e *Engine) acquireResources(rank, bytes int) (k *cuda.Kernel, workspace cu.DevicePtr, err error) {
	const slabBytes = 8 << 20
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if len(e.freeLists[bytes]) == 0 || e.kernels[rank] == nil {
		err := e.Device.Do(func() error {
			k := e.Device.GetConfiguredKernel("batch", fmt.Sprintf("batch%d_%s", rank, e.X.View.Precision), blockThreads, 0)
			if k.Err != nil {
				return k.Err
			}
			e.kernels[rank] = k
			count := intmath.CeilDiv(slabBytes, bytes)
			slab, err := e.allocate(count * bytes)
			for i := 0; i < count && err == nil; i++ {
				e.freeLists[bytes] = append(e.freeLists[bytes], slab+cu.DevicePtr(i*bytes))
			}
			return err
		})
		if err != nil {
			return nil, 0, err
		}
	}
	last := len(e.freeLists[bytes]) - 1
	workspace, e.freeLists[bytes] = e.freeLists[bytes][last], e.freeLists[bytes][:last]
	return e.kernels[rank], workspace, nil
}

func (e *Engine) releaseWorkspace(workspace cu.DevicePtr, bytes int) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.freeLists[bytes] = append(e.freeLists[bytes], workspace)
}
