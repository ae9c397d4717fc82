//go:build cuda

package sparse

import (
	"cmp"
	"math/bits"

	"gorgonia.org/cu"

	"betanmf/sell"
)

// Transposer transposes one SELL matrix by counting sort. It divides the rows into bands, and each
// band has one counter for each column.
type Transposer struct {
	source         *SELL
	bands, threads int
	edges          cu.DevicePtr // the first row of each band, and the end
}

// TransposePurpose names the memory of a transposition in an out-of-memory error.
const TransposePurpose = "transposing the matrix"

// The scatter keeps few enough entries in flight for their destinations to stay in the cache: it runs
// scatterThreads on a multiprocessor, and a band has entriesPerThread for each thread of its block.
const scatterThreads, entriesPerThread = 1024, 13

// NewTransposer returns a transposer that the caller must free even after an error. It uses fewer
// bands if their counters would exceed both maxCounters and a fixed allowance.
func (a *SELL) NewTransposer(maxCounters int) (t *Transposer, err error) {
	const minBands, counterAllowance = 16, 1 << 23
	t = &Transposer{source: a, threads: min(max(1<<bits.Len(uint(a.Stored/(a.Rows+1))), 64), scatterThreads)}
	edges := sell.Bands(a.Lengths, max(min(max(maxCounters, counterAllowance)/(a.Cols+1), a.Stored/(entriesPerThread*t.threads)), minBands))
	t.bands = len(edges) - 1
	t.edges, err = a.Device.AllocateCopy(edges, TransposePurpose, 1)
	return t, err
}

// Free frees t, which may be nil.
func (t *Transposer) Free() {
	if t != nil {
		t.source.Device.Free(&t.edges)
	}
}

// CounterBytes returns the size of the counters, and of the column lengths that follow them.
func (t *Transposer) CounterBytes() int { return 4 * (t.bands + 1) * t.source.Cols }

func (t *Transposer) getLengthsPointer(counters cu.DevicePtr) cu.DevicePtr {
	return counters + cu.DevicePtr(4*t.bands*t.source.Cols)
}

func (t *Transposer) enqueueOverBands(name string, maxBlocks int, counters cu.DevicePtr, args ...any) error {
	a := t.source
	k := a.Device.GetKernel("sell_convert", name)
	return a.Device.Enqueue(k.Bind(min(maxBlocks, t.bands), 1, a.Header, t.edges, t.bands, counters, a.Cols, args).WithBlock(t.threads, 1))
}

// EnqueueCount computes each column's length, and each band's first index in each column. The counters must be zeros.
func (t *Transposer) EnqueueCount(counters cu.DevicePtr) error {
	a := t.source
	return cmp.Or(t.enqueueOverBands("countColumns", t.bands, counters),
		a.Device.EnqueueThreads("sell_convert", "rankBands", a.Cols, counters, t.bands, a.Cols, t.getLengthsPointer(counters)))
}

// EnqueueScatter follows EnqueueCount, and writes the transpose to dst, whose indices and values must be zeros.
func (t *Transposer) EnqueueScatter(counters cu.DevicePtr, dst *SELL) error {
	return t.enqueueOverBands("scatter_"+dst.Scalar.Name, dst.Device.Multiprocessors*scatterThreads/t.threads, counters, dst.Header)
}

// Transpose returns the transpose of a, in a new layout with the options o.
func (a *SELL) Transpose(o sell.Options) (*SELL, error) {
	d, lengths := a.Device, make([]int32, a.Cols)
	t, errEdges := a.NewTransposer(a.Stored / 4)
	defer t.Free()
	counters, errCounters := d.Allocate(t.CounterBytes(), TransposePurpose)
	defer d.Free(&counters)
	if err := cmp.Or(errEdges, errCounters); err != nil {
		return nil, err
	}
	if err := cmp.Or(t.EnqueueCount(counters), d.CopyToHost(lengths, t.getLengthsPointer(counters), o.Threads)); err != nil {
		return nil, err
	}
	return newSELL(d, lengths, a.Rows, a.Scalar, o, func(dst *SELL) error { return t.EnqueueScatter(counters, dst) })
}
