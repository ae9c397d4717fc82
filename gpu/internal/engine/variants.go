//go:build cuda

package engine

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"betanmf/gpu/internal/cuda"
	"betanmf/gpu/internal/dense"
	"betanmf/internal/backend"
	"betanmf/internal/intmath"
	"betanmf/matrix"
)

// kernelVariant is the struct KernelVariant of kernels/block.cuh. The .cu files alone decide which widths exist.
type kernelVariant struct {
	name                        [32]byte
	width, threads, sharedBytes int32
}

// kernelFamily identifies the variants of a streaming kernel for one precision and arithmetic.
type kernelFamily struct {
	module, name string
	precision    matrix.Precision
	arithmetic   backend.Arithmetic
}

// getArithmeticNames lists the modes of kernels/arithmetic.cuh that f may use, fastest first.
func (f kernelFamily) getArithmeticNames() []string {
	switch {
	case f.precision == matrix.F64:
		return []string{"Double"}
	case f.arithmetic == backend.TF32:
		return []string{"TF32", "Single"}
	}
	return []string{"Single"}
}

// streamingKernel is a loaded kernelVariant.
type streamingKernel struct {
	*cuda.Kernel
	width    int // the columns of one block's result
	maxWaves int // Config.MaxWaves
}

// listVariants returns the variants of f that fit the GPU, in the fastest arithmetic that has any,
// in order of increasing width.
func (c *Config) listVariants(f kernelFamily) (variants []kernelVariant, err error) {
	table, err := c.Device.ReadTable[kernelVariant](f.module, "variants")
	for _, arithmetic := range f.getArithmeticNames() {
		prefix := []byte(f.name + "_" + arithmetic + "_")
		for _, v := range table {
			if bytes.HasPrefix(v.name[:], prefix) && v.sharedBytes > 0 && int(v.sharedBytes) <= c.Device.MaxSharedBytes {
				variants = append(variants, v)
			}
		}
		if variants != nil {
			break
		}
	}
	slices.SortFunc(variants, func(a, b kernelVariant) int { return cmp.Compare(a.width, b.width) })
	return variants, err
}

// findNarrowestKernel returns the narrowest variant of at least minWidth, or nil if there is none.
func (c *Config) findNarrowestKernel(f kernelFamily, minWidth int) *streamingKernel {
	variants, err := c.listVariants(f)
	if err != nil {
		return newFailedKernel(err)
	}
	if i := slices.IndexFunc(variants, func(v kernelVariant) bool { return int(v.width) >= minWidth }); i >= 0 {
		return c.loadVariant(f, variants[i])
	}
	return nil
}

// findWidestKernel returns the widest variant. f must have one for every supported GPU.
func (c *Config) findWidestKernel(f kernelFamily) *streamingKernel {
	variants, err := c.listVariants(f)
	if len(variants) == 0 {
		return newFailedKernel(cmp.Or(err, fmt.Errorf("no %s kernel fits the GPU's %d bytes of shared memory", f.name, c.Device.MaxSharedBytes)))
	}
	return c.loadVariant(f, variants[len(variants)-1])
}

func (c *Config) loadVariant(f kernelFamily, v kernelVariant) *streamingKernel {
	name := string(bytes.TrimRight(v.name[:], "\x00"))
	return &streamingKernel{c.Device.GetConfiguredKernel(f.module, name, int(v.threads), int(v.sharedBytes)), int(v.width), c.MaxWaves}
}

func newFailedKernel(err error) *streamingKernel {
	return &streamingKernel{Kernel: cuda.NewFailedKernel(err), width: dense.TileSide}
}

// countBlocks returns the number of blocks that cover a result of rows×cols tiles. A warp processes 16 rows.
func (k *streamingKernel) countBlocks(rows, cols int) int {
	return intmath.CeilDiv(rows*dense.TileSide, k.Threads/32*16) * intmath.CeilDiv(cols*dense.TileSide, k.width)
}

// chooseSplits returns into how many parts to split a product's inner dimension of depth tiles,
// so that the blocks fill the device in whole waves.
func (k *streamingKernel) chooseSplits(blocks, depth int) int {
	const (
		stageTiles     = 4     // as in kernels/ring.cuh
		maxSplitStages = 512   // bounds the rounding error of a running sum
		maxSplits      = 65535 // the limit of gridDim.y
	)
	stages := intmath.CeilDiv(depth, stageTiles)
	// Starting a block, and writing and reading its partial sum, cost about this many stages.
	overhead := 2 + k.width/16
	estimateCost := func(splits int) int {
		return intmath.CeilDiv(blocks*splits, k.ResidentBlocks) * (intmath.CeilDiv(stages, splits) + overhead)
	}
	minSplits := min(intmath.CeilDiv(stages, maxSplitStages), maxSplits)
	best := minSplits
	for splits := minSplits + 1; splits <= min(stages, minSplits+k.maxWaves*k.ResidentBlocks/blocks, maxSplits); splits++ {
		if 100*estimateCost(splits) < 98*estimateCost(best) {
			best = splits
		}
	}
	return best
}
