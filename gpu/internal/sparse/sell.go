//go:build cuda

package sparse

import (
	"cmp"
	"slices"
	"unsafe"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/cuda"
	"betanmf/internal/intmath"
	"betanmf/internal/unsafeslice"
	"betanmf/sell"
)

// SELL is a matrix in SELL-C-σ, of any element type, on the device.
type SELL struct {
	*sell.Layout
	Device *cuda.Device
	Scalar cuda.Scalar
	// Header points to a sellHeader, and layoutArrays holds the arrays of Layout.
	Header, layoutArrays, Indices, Values cu.DevicePtr
	// scratch holds a product's partial inner products, and then the sums of the split rows' pieces.
	scratch cuda.Buffer
}

// sellHeader is the struct Sell of kernels/sell.cuh.
type sellHeader struct {
	arrays                                       [5]cu.DevicePtr
	indices, values                              cu.DevicePtr
	rows, c, maxLength, pieces, slots, longCount int32
	strides                                      [32]int32
}

// newSELL allocates a matrix of zeros whose rows have the given lengths, and calls fill to enqueue its entries.
func newSELL(d *cuda.Device, lengths []int32, cols int, scalar cuda.Scalar, o sell.Options, fill func(*SELL) error) (*SELL, error) {
	const maxChunkRows = 32 // a warp
	layout, err := sell.NewLayout(lengths, cols, maxChunkRows, o)
	if err != nil {
		return nil, err
	}
	a := &SELL{Layout: layout, Device: d, Scalar: scalar}
	if err = a.allocate(o.Threads); err == nil {
		err = cmp.Or(fill(a), d.Stream.Synchronize())
	}
	if err != nil {
		a.Free()
		return nil, err
	}
	return a, nil
}

func (a *SELL) allocate(threads int) (err error) {
	const purpose = "the matrix in SELL-C-σ"
	arrays := [][]byte{unsafeslice.As[byte](a.Starts), unsafeslice.As[byte](a.Lengths), unsafeslice.As[byte](a.Slots), unsafeslice.As[byte](a.Owners), unsafeslice.As[byte](a.Long)}
	if a.layoutArrays, err = a.Device.AllocateCopy(slices.Concat(arrays...), purpose, threads); err != nil {
		return err
	}
	if a.Indices, err = a.Device.Allocate(4*a.Size(), purpose); err != nil {
		return err
	}
	if a.Values, err = a.Device.Allocate(a.Scalar.Bytes*a.Size(), purpose); err != nil {
		return err
	}
	header := sellHeader{indices: a.Indices, values: a.Values, rows: int32(a.Rows), c: int32(a.C), maxLength: int32(a.MaxLength),
		pieces: int32(a.Pieces), slots: int32(len(a.Owners)), longCount: int32(len(a.Long)), strides: a.Strides}
	arena := cuda.Arena{Base: a.layoutArrays, Alignment: 1}
	for i, array := range arrays {
		header.arrays[i] = arena.Allocate(len(array))
	}
	a.Header, err = a.Device.AllocateCopy([]sellHeader{header}, purpose, 1)
	return err
}

// Free frees a, which may be nil.
func (a *SELL) Free() {
	if a != nil {
		a.Device.Free(&a.Header, &a.layoutArrays, &a.Indices, &a.Values, &a.scratch.Data)
	}
}

// SetEntryPointers points a's header at arrays of indices and values that a does not own.
func (a *SELL) SetEntryPointers(indices, values cu.DevicePtr) error {
	return a.Device.CopyToDevice(a.Header+cu.DevicePtr(unsafe.Offsetof(sellHeader{}.indices)), []cu.DevicePtr{indices, values}, 1)
}

// ToSELL returns scale times s or, if s is in CSC, times its transpose. Empty rows and columns
// pad both dimensions to the given multiple.
func (s *Compressed) ToSELL(scalar cuda.Scalar, scale float64, multiple int, o sell.Options) (*SELL, error) {
	lengths, cols := make([]int32, intmath.RoundUp(len(s.Lengths), multiple)), s.Cols
	if copy(lengths, s.Lengths); s.IsByColumn {
		cols = s.Rows
	}
	return newSELL(s.Device, lengths, intmath.RoundUp(cols, multiple), scalar, o, func(a *SELL) error { return s.EnqueueFill(a, scale) })
}

// EnqueueFill writes scale times the entries of s to dst, whose indices and values must be zeros.
func (s *Compressed) EnqueueFill(dst *SELL, scale float64) error {
	return s.Device.EnqueueThreads("sell_convert", "fill_"+dst.Scalar.Name+"_"+s.Scalar.Name, 32*dst.Chunks(), dst.Header, s.Starts, s.Indices, s.Values, scale)
}
