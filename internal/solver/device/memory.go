package device

import (
	"fmt"
	"math"

	"betanmf/cluster"
	"betanmf/internal/backend"
	"betanmf/internal/memory"
	"betanmf/internal/parallel"
	"betanmf/matrix"
)

// EstimateInputBytes returns about the memory that a fit takes for an X of the given size that it owns.
func EstimateInputBytes(bytes float64, isSparse bool) float64 {
	if isSparse {
		return 2.6 * bytes
	}
	return 1.05 * bytes
}

// EstimateFactorBytes returns about the memory for the factors of an m×n matrix at rank k: an
// engine's slots and sums, their float64 copies, and the result.
func EstimateFactorBytes(m, n, k int) float64 { return 48 * float64(m+n) * float64(k) }

// EstimateLocalFactorBytes is EstimateFactorBytes for this process. Only the leader has the whole factors.
func EstimateLocalFactorBytes(x matrix.Matrix, k int) float64 {
	m, n := x.Dims()
	if p := (backend.Problem{X: x}); cluster.GetRankInfo(p.Group()).Rank != cluster.Leader {
		m, n = p.Dims()
	}
	return EstimateFactorBytes(m, n, k)
}

// getAvailableBytes returns what this process may still allocate.
func (r Request) getAvailableBytes() float64 {
	free := memory.AvailableAfterGC(math.Inf(1))
	if r.Memory > 0 {
		return min(float64(r.Memory), free)
	}
	return free / float64(cluster.GetRankInfo(r.Group).LocalSize)
}

// budgetBlocks divides the available memory among the factors, the blocks that are being read, the
// other fits of a batch, and the cache of blocks.
func (r Request) budgetBlocks(d *Device, x *matrix.Blocks) error {
	p, k := &d.problem, r.K
	if r.SVDWidth > 0 { // whose run is open beside the fit's own
		k = max(k, r.SVDWidth) + k/4
	}
	factorBytes, available := EstimateLocalFactorBytes(x, k), r.getAvailableBytes()
	if p.BlockBytes, p.BlockMemory = backend.BlockBytes(r.Memory), int(available-factorBytes); r.Memory == 0 {
		p.BlockBytes = backend.BlockBytes(int(available))
	}
	prefetchBytes := backend.EstimatePrefetchBytes(x, p.BlockBytes)
	cacheBytes := float64(p.BlockMemory - prefetchBytes)
	if cacheBytes < 0 {
		return memory.NewInsufficientMemoryError(factorBytes+float64(prefetchBytes), available, fmt.Sprintf("a rank-%d fit of a matrix that is read in blocks", r.K), "raise {Memory}, or choose a lower {K}")
	}
	// A checkpoint holds only one fit, so a batch has no more than it takes to hide the reads.
	const readBytesPerSecond, maxBatchSize = 2.5e8, 16
	if bytes := float64(x.Bytes()); d.Kind == CPU && x.Group() == nil && x.Loaded() == nil && EstimateInputBytes(bytes, x.IsSparse()) > cacheBytes {
		fitsPerRead := bytes / readBytesPerSecond / r.estimateIterationSeconds(d.Storage, parallel.Threads(r.Threads))
		d.BatchSize = max(min(r.FitCount, int(min(1+fitsPerRead, 1+cacheBytes/factorBytes, maxBatchSize))), 1)
		p.BlockMemory -= (d.BatchSize - 1) * int(factorBytes)
	}
	return nil
}
