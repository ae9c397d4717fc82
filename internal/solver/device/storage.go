package device

import (
	"math"

	"betanmf/cpu"
	"betanmf/gpu"
	"betanmf/internal/backend"
	"betanmf/matrix"
)

// Storage is a way to hold X for the iterations.
type Storage string

// The storages, which package nmf documents.
const (
	StorageAuto Storage = "auto"
	Dense       Storage = "dense"
	SELL        Storage = "sell"
)

const (
	// A sparse X of at most this density is never densified in host memory, unless that is
	// requested or it has fewer than minCPUSparseEntries entries.
	lowDensity = 0.2
	// With fewer entries, the fixed costs of an iteration outweigh those of the zeros.
	minCPUSparseEntries, minGPUSparseEntries = 1 << 14, 1 << 22
	// A fit may take spareBytes, or a quarter of the size of a dense X, beyond that X.
	spareBytes = 128 << 20
)

// ChooseStorage returns the storage for a kind of processor.
func (r Request) ChooseStorage(kind Kind) Storage {
	m, n := r.X.Dims()
	blocks, _ := r.X.(*matrix.Blocks)
	var isSparse bool
	switch {
	case r.Storage != StorageAuto:
		return r.Storage
	case blocks != nil && (blocks.IsSparse() || blocks.Loaded() == nil):
		isSparse = blocks.IsSparse() // converting each block in each pass would cost more than it gains
	case r.EntryWeights != nil || m*n < minCPUSparseEntries || max(m, n) > matrix.MaxDimension:
	case kind == GPU:
		isSparse = m*n >= minGPUSparseEntries && r.prefersSparseOnGPU()
	case r.IsSparse() && r.Density() <= lowDensity:
		isSparse = true
	case r.IsSparse() || r.hasMemoryForSparseCopies():
		isSparse = r.estimateIterationSeconds(SELL, 1) < r.estimateIterationSeconds(Dense, 1)
	}
	return map[bool]Storage{false: Dense, true: SELL}[isSparse]
}

// prefersSparseOnGPU compares the density with the advantage of the tensor cores, which grows with
// the rank. If dense storage is faster, it checks whether that fits.
func (r Request) prefersSparseOnGPU() bool {
	_, omitsMissing := r.SparseForm()
	beta, density := r.Rule.Beta, r.Density()
	maxDensityAtRank32 := map[bool]float64{false: 0.08, true: 0.055}[beta == 2 && !r.IsMasked()]
	if (omitsMissing || beta == 1 || beta == 2) && density < maxDensityAtRank32*min(math.Pow(32/float64(r.K), 0.6), 1.15) {
		return true
	}
	// Every GPU has minGPUBytes, and asking for its size would start the driver.
	const minGPUBytes, usableFraction = 1 << 30, 0.6
	switch bytes := r.getDenseBytesOnGPU(); {
	case density > lowDensity:
		return false
	case r.GPUMemory > 0 && bytes > usableFraction*float64(r.GPUMemory):
		return true
	case bytes <= minGPUBytes:
		return false
	case r.Kind == CPU || density < 0.01:
		return true
	default:
		gpus, err := gpu.Devices()
		return err != nil || bytes > usableFraction*float64(gpus[0].Memory)
	}
}

func (r Request) getDenseBytesOnGPU() float64 {
	m, n := r.X.Dims()
	entryBytes := r.Scaling.Precision.Bytes()
	if r.hasSmallCounts() {
		entryBytes = map[bool]int{true: 1, false: 2}[r.Summary.Max < 1<<8]
	}
	return float64(m) * float64(n) * float64(entryBytes)
}

// hasSmallCounts reports whether every entry is an integer under 2^16.
func (r Request) hasSmallCounts() bool {
	return r.Summary.NaNs.Count == 0 && !r.Summary.Fractional && r.Summary.Max < 1<<16
}

// hasMemoryForSparseCopies reports whether both sides in SELL-C-σ may be held beside a dense X.
func (r Request) hasMemoryForSparseCopies() bool {
	storedCount, _ := r.SparseForm()
	return 2*storedCount*(4+r.X.Precision().Bytes()) <= max(spareBytes, r.X.Bytes()/4)
}

// estimateIterationSeconds returns about how long an iteration takes on the CPU.
func (r Request) estimateIterationSeconds(storage Storage, threads int) float64 {
	m, n := r.X.Dims()
	if storage == Dense {
		return cpu.IterationSeconds(m, n, r.K, r.Rule.Beta, r.Scaling.Precision, threads)
	}
	storedCount, omitsMissing := r.SparseForm()
	return cpu.SparseIterationSeconds(m, n, storedCount, r.K, r.Rule.Beta, backend.GetImplicitValue(omitsMissing, r.IsMasked()), r.Scaling.Precision, threads)
}

// prepareProblem converts X to d.Storage, and sets d.problem.
func (r Request) prepareProblem(d *Device, stream bool) (err error) {
	_, isSparse := r.X.(*matrix.Sparse)
	densifyOnDevice := isSparse && d.Storage == Dense && d.Kind == GPU
	if densifyOnDevice && stream { // a GPU densifies only what it holds whole
		r.X, densifyOnDevice = matrix.BlocksOf(r.X), false
	}
	if d.Storage == SELL {
		err = r.Compress()
	} else if !densifyOnDevice {
		err = r.Densify("dense storage", "use {Storage=sell}")
	}
	d.problem = backend.Problem{
		X: r.X, DensifyOnDevice: densifyOnDevice, Stream: stream, Consume: r.Owned && !r.KeepX,
		Scale: r.Scaling.Scale(), Precision: r.Scaling.Precision, Threads: r.Threads,
		Counts: r.hasSmallCounts(), MinPositive: r.Summary.MinPositive, Max: r.Summary.Max,
		// Any other β or rank keeps a GPU's arithmetic busier than its memory.
		ReadBound: backend.AllowsTF32(r.X.Dims()) && !r.IsMasked() && (r.Rule.Beta == 2 || r.Rule.Beta == 1 && r.K <= 32),
		Missing:   r.Summary.NaNs.Count > 0, Weights: r.EntryWeights, WeightScale: math.Ldexp(1, r.Scaling.WeightExponent),
	}
	if x, inBlocks := r.X.(*matrix.Blocks); inBlocks && err == nil {
		return r.budgetBlocks(d, x)
	}
	return err
}
