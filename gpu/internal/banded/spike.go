//go:build cuda

package banded

import (
	"cmp"
	"math"
	"unsafe"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/cuda"
	"betanmf/gpu/internal/sparse"
	"betanmf/internal/intmath"
	"betanmf/internal/unsafeslice"
	"betanmf/sell"
	"betanmf/spike"
)

// spikeBackend implements spike.Backend. After an error, its operations do nothing.
type spikeBackend struct {
	device     *cuda.Device
	n, threads int
	err        error

	// The matrix is either a band or sparse.
	band       cu.DevicePtr
	bandwidth  int
	compressed sparse.Compressed // freed by Factorize
	sell       *sparse.SELL

	arena               cu.DevicePtr // one allocation, which holds the plan, sums, vectors and factors
	plan, sums, vectors cu.DevicePtr
	partitions, joints  int
	precision           spike.Precision
}

// spikePlan is the struct Plan of kernels/spike.cu.
type spikePlan struct {
	band                                     cu.DevicePtr
	bandwidth                                int64
	starts, indices, values                  cu.DevicePtr
	rows, colPositions, rowScales, colScales cu.DevicePtr
	scale, minPivot                          float64
	partitions                               cu.DevicePtr
	partitionCount                           int64
	joints, factors, boosted                 cu.DevicePtr
}

// The preconditioner's work vectors follow those of the solver.
const (
	orderedUnknowns spike.Vector = spike.Vectors + iota
	jointTerms
	vectorCount = iota + spike.Vectors
)

// maxVectorBlocks is the maximum grid size of a reduction over a vector.
const maxVectorBlocks = 1024

// NewSPIKEBackend copies the matrix of s to the device. Call it and the backend's methods outside Device.Do.
func NewSPIKEBackend(d *cuda.Device, s spike.System, threads int) (spike.Backend, error) {
	b := &spikeBackend{device: d, n: s.N, threads: threads}
	if s.Band != nil {
		b.bandwidth = s.Band.K
		b.band, b.err = d.DoValue(func() (cu.DevicePtr, error) { return d.AllocateCopy(s.Band.Values, "the band", threads) })
	} else if b.err = s.Sparse.Check(); b.err == nil {
		b.do(func() (err error) { b.compressed, err = sparse.Upload(d, s.Sparse, 0); return err })
		b.do(func() (err error) { b.sell, err = b.compressed.ConvertForProducts(sell.Options{}); return err })
	}
	if b.err != nil {
		b.Free()
		return nil, b.err
	}
	return b, nil
}

func (b *spikeBackend) Err() error { return b.err }

func (b *spikeBackend) do(f func() error) {
	if b.err == nil {
		b.err = b.device.Do(f)
	}
}

func (b *spikeBackend) freeCompressed() {
	if b.compressed.Device != nil {
		b.device.DoCleanup(b.compressed.Free)
	}
}

func (b *spikeBackend) Free() {
	if b.freeCompressed(); b.sell != nil {
		b.device.DoCleanup(b.sell.Free)
	}
	b.device.DoFree(&b.band, &b.arena)
}

func (b *spikeBackend) getVectorBytes() int { return intmath.RoundUp(8*b.n, cuda.CacheLineBytes) }

// getPointer returns the address of v, or 0 for spike.NoVector.
func (b *spikeBackend) getPointer(v spike.Vector) cu.DevicePtr {
	if v == spike.NoVector {
		return 0
	}
	return b.vectors + cu.DevicePtr(int(v)*b.getVectorBytes())
}

// enqueue enqueues a kernel of kernels/spike.cu in the precision of the factors.
func (b *spikeBackend) enqueue(name string, gridX, gridY int, args ...any) error {
	return b.device.Enqueue(b.device.GetKernel("spike", name+"_"+string(b.precision)).Bind(gridX, gridY, b.plan, args))
}

// allocateArena allocates the arena, and copies the plan and its tables to the start of it.
func (b *spikeBackend) allocateArena(p *spike.Plan) (header spikePlan, err error) {
	header = spikePlan{band: b.band, bandwidth: int64(b.bandwidth), starts: b.compressed.Starts, indices: b.compressed.Indices, values: b.compressed.Values,
		scale: p.Scale, minPivot: p.MinPivot, partitionCount: int64(len(p.Partitions))}
	tables := []struct {
		pointer *cu.DevicePtr
		host    []byte
	}{
		{&b.plan, unsafeslice.As[byte](unsafe.Slice(&header, 1))},
		{&header.partitions, unsafeslice.As[byte](p.Partitions)}, {&header.joints, unsafeslice.As[byte](p.Joints)},
		{&header.rows, unsafeslice.As[byte](p.Rows)}, {&header.colPositions, unsafeslice.As[byte](p.ColPositions)},
		{&header.rowScales, unsafeslice.As[byte](p.RowScales)}, {&header.colScales, unsafeslice.As[byte](p.ColScales)},
	}
	assignAddresses := func() (bytes int) {
		arena := cuda.Arena{Base: b.arena, Alignment: cuda.CacheLineBytes}
		for _, table := range tables {
			*table.pointer = arena.Allocate(len(table.host))
		}
		header.boosted, b.sums = arena.Allocate(8), arena.Allocate(8*maxVectorBlocks)
		b.vectors, header.factors = arena.Allocate(vectorCount*b.getVectorBytes()), arena.Allocate(p.Size*p.Precision.Bytes())
		return arena.Peak
	}
	b.arena, err = b.device.Allocate(assignAddresses(), "the factorization")
	assignAddresses()
	for _, table := range tables {
		if err == nil && len(table.host) > 0 {
			err = b.device.CopyToDevice(*table.pointer, table.host, b.threads)
		}
	}
	return header, err
}

func (b *spikeBackend) Factorize(p *spike.Plan) int {
	b.partitions, b.joints, b.precision = len(p.Partitions), len(p.Joints), p.Precision
	boosted := make([]int64, 1)
	b.do(func() error {
		header, err := b.allocateArena(p)
		if err != nil {
			return err
		}
		return cmp.Or(b.enqueue("partitions", b.partitions+b.joints, 1), b.enqueue("spikes", b.joints, 2), b.enqueue("reduce", b.joints, 1),
			b.device.CopyToHost(boosted, header.boosted, 1))
	})
	b.freeCompressed()
	return int(boosted[0])
}

func (b *spikeBackend) Precondition(y, x spike.Vector) {
	unknowns, terms := b.getPointer(y), b.getPointer(jointTerms)
	if b.band == 0 {
		unknowns = b.getPointer(orderedUnknowns)
	}
	b.do(func() error {
		err := b.enqueue("sweeps", b.partitions, 1, unknowns, b.getPointer(x), 0)
		if b.joints > 0 {
			err = cmp.Or(err, b.enqueue("couple", b.joints, 1, unknowns, terms), b.enqueue("sweeps", b.partitions, 1, unknowns, b.getPointer(x), terms))
		}
		if b.band == 0 {
			err = cmp.Or(err, b.device.EnqueueThreads("spike", "scatter", b.n, b.plan, b.n, b.getPointer(y), unknowns))
		}
		return err
	})
}

func (b *spikeBackend) Multiply(y, x, z spike.Vector) float64 {
	if b.err != nil {
		return math.NaN()
	}
	if b.band == 0 {
		var dots sell.Dots
		dots, b.err = b.device.DoValue(func() (sell.Dots, error) {
			return b.sell.Multiply(b.getPointer(y), b.getPointer(x), b.getPointer(z), 1)
		})
		return real(dots.ZY)
	}
	lanesPerRow := 1 // each lane processes up to about six entries
	for lanesPerRow < 32 && 3*lanesPerRow < b.bandwidth {
		lanesPerRow *= 2
	}
	b.do(func() error {
		return b.device.EnqueueThreads("spike_vectors", "multiply", lanesPerRow*b.n, b.n, b.bandwidth, lanesPerRow, b.band, b.getPointer(y), b.getPointer(x))
	})
	if z == spike.NoVector {
		return 0
	}
	return b.Dot(y, z)
}

// runReduction runs a kernel that computes an inner product, and returns the sum over its blocks.
func (b *spikeBackend) runReduction(name string, args ...any) float64 {
	sums, blocks := []float64{math.NaN()}, min(intmath.CeilDiv(b.n, cuda.DefaultThreads), maxVectorBlocks)
	b.do(func() (err error) {
		if err = b.device.EnqueueThreads("spike_vectors", name, blocks*cuda.DefaultThreads, b.n, b.sums, args); err == nil {
			sums, err = b.device.SumArrays(b.sums, 1, blocks)
		}
		return err
	})
	return sums[0]
}

func (b *spikeBackend) Dot(x, y spike.Vector) float64 {
	return b.runReduction("dot", b.getPointer(x), b.getPointer(y))
}

func (b *spikeBackend) Combine(y spike.Vector, terms ...spike.Term) float64 {
	args := []any{b.getPointer(y), 0, 0, 0, 0, 0, 0}
	for i, term := range terms {
		args[1+2*i], args[2+2*i] = term.Coefficient, b.getPointer(term.Vector)
	}
	return b.runReduction("combine", args...)
}

func (b *spikeBackend) Put(y spike.Vector, values []float64) {
	b.do(func() error { return b.device.CopyToDevice(b.getPointer(y), values, b.threads) })
}

func (b *spikeBackend) Get(values []float64, x spike.Vector) {
	b.do(func() error { return b.device.CopyToHost(values, b.getPointer(x), b.threads) })
}
