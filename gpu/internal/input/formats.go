//go:build cuda

package input

import (
	"cmp"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/cuda"
	"betanmf/gpu/internal/dense"
	"betanmf/gpu/internal/sparse"
	"betanmf/internal/backend"
	"betanmf/internal/intmath"
	"betanmf/matrix"
)

// blockFormat is the part of streaming that differs between a dense block and a sparse one.
// Its constructors return a value that must be freed even after an error.
type blockFormat interface {
	// getSizes returns the block's size in a receive buffer, and after it is unpacked.
	getSizes() (transferBytes, deviceBytes int)
	// setDestination sets the memory into which the block is unpacked, and returns the block as it will be there.
	setDestination(dst cu.DevicePtr) (Matrix, error)
	// getRegions returns the host memory to transfer, given the result of hostSource.getBlock.
	getRegions(host matrix.Matrix) []pitchedRegion
	// enqueueUnpack fills the destination from the device copies of those regions.
	enqueueUnpack(regions []cu.DevicePtr) error
	free()
}

// pitchedRegion is host memory with rows of width bytes, whose starts are pitch bytes apart.
type pitchedRegion struct {
	host               []byte
	rows, width, pitch int
}

func newContiguousRegion(host []byte) pitchedRegion {
	return pitchedRegion{host, 1, len(host), len(host)}
}

// padRegion returns the device memory to reserve for a region of the given size.
func padRegion(bytes int) int { return intmath.RoundUp(bytes+1, 256) }

// denseFormat transfers a block in the host's order and precision.
type denseFormat struct {
	*Stream
	index, rows int
	arrays      []denseArray // X, and any weights
}

type denseArray struct {
	hostPrecision matrix.Precision
	scale         float64
	view          dense.View
}

func (s *Stream) newDenseFormat(p backend.Problem, index int, shape dense.View) (blockFormat, error) {
	// With weights, X is not packed: in the shared slot, a shorter block's weights would overwrite X's padding.
	if shape.Pitch = shape.Cols; p.Weights == nil {
		shape = shape.WithPacking(dense.ChoosePacking(p))
	}
	f := &denseFormat{s, index, s.source.edges[index+1] - s.source.edges[index], []denseArray{{p.X.Precision(), p.Scale, shape}}}
	if p.Weights != nil {
		f.arrays = append(f.arrays, denseArray{p.Weights.Precision(), p.WeightScale, shape})
	}
	return f, nil
}

func (f *denseFormat) getSizes() (transferBytes, deviceBytes int) {
	for _, a := range f.arrays {
		transferBytes += padRegion(f.rows * f.Cols * a.hostPrecision.Bytes())
		deviceBytes += a.view.Bytes()
	}
	return transferBytes, deviceBytes
}

func (f *denseFormat) setDestination(dst cu.DevicePtr) (Matrix, error) {
	var views [2]dense.View
	for i := range f.arrays {
		a := &f.arrays[i]
		a.view.Data, dst = dst, dst+cu.DevicePtr(a.view.Bytes())
		views[i] = a.view
	}
	return Matrix{View: views[0], Weights: views[1], HasMissing: f.Shape.HasMissing}, nil
}

func (f *denseFormat) getRegions(host matrix.Matrix) (regions []pitchedRegion) {
	arrays := []*matrix.Dense{host.(*matrix.Dense)}
	if f.source.weights != nil {
		arrays = append(arrays, f.source.sliceDense(f.source.weights, f.index))
	}
	for _, a := range arrays {
		r := newContiguousRegion(a.Raw())
		if rows, cols := a.Dims(); f.source.isStrided {
			size := a.Precision().Bytes()
			r = pitchedRegion{r.host[f.source.edges[f.index]*size:], rows, f.rows * size, cols * size}
		}
		regions = append(regions, r)
	}
	return regions
}

func (f *denseFormat) enqueueUnpack(regions []cu.DevicePtr) (err error) {
	for i, a := range f.arrays {
		if _, span := a.view.GetStoredTile(); f.rows%(span*dense.TileSide) != 0 { // another block may have overwritten the padding
			lastRow := a.view.SliceRows((a.view.Rows-1)/span*span, span)
			err = cmp.Or(err, f.device.EnqueueClear(lastRow.Data, lastRow.Bytes()))
		}
		dst := dense.Matrix{Device: f.device, Rows: f.rows, Cols: f.Cols, View: a.view}
		if f.source.isStrided {
			dst.Rows, dst.Cols, dst.View = dst.Cols, dst.Rows, dst.View.Transpose()
		}
		err = cmp.Or(err, dst.EnqueueUpload(0, dst.Rows*dst.Cols, regions[i], cuda.GetRealScalar(a.hostPrecision), a.scale))
	}
	return err
}

func (*denseFormat) free() {}

// sparseFormat transfers a block in CSR, which is half the size of its two SELL matrices. Their
// layouts stay on the device, which fills in their entries again after each transfer.
type sparseFormat struct {
	*Stream
	csr         sparse.Compressed // only Starts stays on the device
	entries     SparseEntries
	transposer  *sparse.Transposer
	zeros       dense.View
	scale       float64
	destination cu.DevicePtr
}

func (s *Stream) newSparseFormat(p backend.Problem, index int, zeros dense.View) (blockFormat, error) {
	f := &sparseFormat{Stream: s, zeros: zeros, scale: p.Scale}
	host, err := s.source.getBlock(index)
	if err != nil {
		return f, err
	}
	d, x := s.device, host.(*matrix.Sparse)
	if err := f.entries.upload(d, p, x, p.ImplicitValue()); err != nil {
		return f, err
	}
	for _, a := range f.entries.Sides {
		d.Free(&a.Indices, &a.Values)
	}
	f.csr = sparse.Compressed{Device: d, Stored: x.Stored(), Scalar: cuda.GetRealScalar(x.Precision())}
	if f.csr.Starts, err = d.AllocateCopy(sparse.GetRealArrays(x)[0], "the sparse matrix", 1); err != nil {
		return f, err
	}
	if f.transposer, err = f.entries.Sides[backend.W].NewTransposer(2 * x.Stored()); err != nil {
		return f, err
	}
	return f, d.Reserve(&s.counters, f.transposer.CounterBytes(), sparse.TransposePurpose)
}

func (f *sparseFormat) getSizes() (transferBytes, deviceBytes int) {
	for _, a := range f.entries.Sides {
		deviceBytes += padRegion(4*a.Size()) + padRegion(a.Scalar.Bytes*a.Size())
	}
	return padRegion(4*f.csr.Stored) + padRegion(f.csr.Scalar.Bytes*f.csr.Stored), deviceBytes
}

func (f *sparseFormat) setDestination(dst cu.DevicePtr) (_ Matrix, err error) {
	f.destination = dst
	for _, a := range f.entries.Sides {
		values := dst + cu.DevicePtr(padRegion(4*a.Size()))
		err = cmp.Or(err, a.SetEntryPointers(dst, values))
		dst = values + cu.DevicePtr(padRegion(a.Scalar.Bytes*a.Size()))
	}
	return Matrix{View: f.zeros, Sparse: &f.entries}, err
}

func (*sparseFormat) getRegions(host matrix.Matrix) []pitchedRegion {
	arrays := sparse.GetRealArrays(host.(*matrix.Sparse))
	return []pitchedRegion{newContiguousRegion(arrays[1]), newContiguousRegion(arrays[2])}
}

func (f *sparseFormat) enqueueUnpack(regions []cu.DevicePtr) error {
	csr, sides, counters := f.csr, f.entries.Sides, f.counters.Data
	csr.Indices, csr.Values = regions[0], regions[1]
	_, bytes := f.getSizes()
	return cmp.Or(f.device.EnqueueClear(f.destination, bytes), f.device.EnqueueClear(counters, f.transposer.CounterBytes()),
		csr.EnqueueFill(sides[backend.W], f.scale), f.transposer.EnqueueCount(counters), f.transposer.EnqueueScatter(counters, sides[backend.H]))
}

func (f *sparseFormat) free() {
	f.device.Free(&f.csr.Starts)
	f.transposer.Free()
	f.entries.free()
}
