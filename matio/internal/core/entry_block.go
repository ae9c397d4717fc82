package core

import (
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"betanmf/internal/intmath"
	"betanmf/internal/unsafeslice"
	"betanmf/matrix"
)

// entryBlock holds a range of entries in file order, as float32 or float64.
type entryBlock struct {
	sortKey                  int // increases with the position in the file
	entryCount, nonzeroCount int
	offsets                  []int32 // the offsets of the nonzeros, or nil if the block stores every entry
	floatList
	Labels []string    // the labels of its rows
	extent spillExtent // replaces offsets and the values if the block is in a spool
}

func (b *entryBlock) byteCount() int { return 4*len(b.offsets) + 4*len(b.F32) + 8*len(b.F64) }

// NewEntryBlock copies values into a block, and may overwrite them. Unless Options.Sparse is set, it counts every value
// as nonzero.
func NewEntryBlock[T matrix.Float](p *MatrixBuilder, order int, values []T) entryBlock {
	b := entryBlock{sortKey: order, entryCount: len(values), nonzeroCount: len(values)}
	if p.Sparse {
		var masks []uint32
		if masks, b.nonzeroCount = markNonzeros(values); 3*b.nonzeroCount <= b.entryCount {
			b.offsets = unsafeslice.As[int32](p.allocateBytes(4 * b.nonzeroCount))
			values = packNonzeros(values, masks, b.offsets)
		}
	}
	if wide, ok := any(values).([]float64); ok && (p.Precision == matrix.F64 || ExceedsFloat32Range(wide)) {
		b.F64 = unsafeslice.As[float64](p.allocateBytes(8 * len(wide)))
		copy(b.F64, wide)
	} else {
		b.F32 = unsafeslice.As[float32](p.allocateBytes(4 * len(values)))
		convertValues(b.F32, values)
	}
	return b
}

// markNonzeros returns a bit mask of the nonzero values, and their number.
func markNonzeros[T matrix.Float](values []T) (masks []uint32, nonzeros int) {
	masks = make([]uint32, (len(values)+31)/32)
	for i := range masks {
		run := values[32*i : min(32*i+32, len(values))]
		var mask uint32
		if unsafe.Sizeof(T(0)) == 4 && len(run) == 32 {
			floats := (*[32]uint32)(unsafeslice.As[uint32](run))
			mask = markEight(floats[:8]) | markEight(floats[8:16])<<8 | markEight(floats[16:24])<<16 | markEight(floats[24:])<<24
		} else {
			for _, v := range slices.Backward(run) {
				mask = mask<<1 | uint32(intmath.Bit(math.Float64bits(float64(v))<<1 != 0))
			}
		}
		masks[i], nonzeros = mask, nonzeros+bits.OnesCount32(mask)
	}
	return masks, nonzeros
}

// markEight returns the nonzero mask of eight float32s, given as bits. It tests two per uint64: adding the maximum
// magnitude to any nonzero magnitude carries into the sign bit.
func markEight(floats []uint32) uint32 {
	const magnitudes = 0x7fffffff_7fffffff
	pair := func(i int) uint64 {
		return ((uint64(floats[i])|uint64(floats[i+1])<<32)&magnitudes + magnitudes) &^ magnitudes
	}
	both := pair(6) | pair(4)>>2 | pair(2)>>4 | pair(0)>>6
	return uint32(both>>25|both>>56) & 0xff
}

// packNonzeros moves the marked values to the start of values and returns them. It stores their original indices in
// offsets.
func packNonzeros[T matrix.Float](values []T, masks []uint32, offsets []int32) []T {
	to := 0
	for i := 0; i < len(masks); i += 2 {
		mask := uint64(masks[i])
		if i+1 < len(masks) {
			mask |= uint64(masks[i+1]) << 32
		}
		for ; mask != 0; mask, to = mask&(mask-1), to+1 {
			from := 32*i + bits.TrailingZeros64(mask)
			offsets[to], values[to] = int32(from), values[from]
		}
	}
	return values[:to]
}

// unpackNonzeros writes the entries of b into zeros, which must be cleared.
func unpackNonzeros[T matrix.Float](zeros []T, b *entryBlock) {
	if b.offsets == nil {
		convertValues(zeros, b.F32)
		convertValues(zeros, b.F64)
		return
	}
	for i, v := range b.F32 {
		zeros[b.offsets[i]] = T(v)
	}
	for i, v := range b.F64 {
		zeros[b.offsets[i]] = T(v)
	}
}

// dropZeros makes b store only its nonzeros.
func (b *entryBlock) dropZeros() {
	if b.offsets != nil {
		return
	}
	if b.offsets = make([]int32, b.nonzeroCount); b.F64 != nil {
		masks, _ := markNonzeros(b.F64)
		b.F64 = packNonzeros(b.F64, masks, b.offsets)
	} else {
		masks, _ := markNonzeros(b.F32)
		b.F32 = packNonzeros(b.F32, masks, b.offsets)
	}
}
