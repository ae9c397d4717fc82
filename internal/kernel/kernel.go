// Package kernel holds the innermost loops of packages cpu and sell, for each
// instruction set. The files simd_amd64.* are written by internal/kernel/_gen.
//
// The kernels check nothing. Every count is positive, strides count elements,
// and the caller ensures that the slices are long enough.
package kernel

//go:generate go run -C _gen . -pkg kernel -out ../simd_amd64.s -stubs ../simd_amd64.go -tables ../tables_amd64.go
//go:generate go run -C _gen . -scan -pkg scan -out ../../scan/scan_amd64.s -stubs ../../scan/scan_amd64.go
//go:generate go run -C _gen . -fused -pkg kernel -out ../fused_simd_amd64.s -stubs ../fused_simd_amd64.go

import (
	"betanmf/internal/backend"
	"betanmf/matrix"
)

// GrainBytes divides the size of every slice that an element-wise kernel is given.
const GrainBytes = 256

// TileRows is the most rows for which a vector Multiply reads B only once.
const TileRows = 6

// Set is the kernels of one instruction set in one precision.
type Set[T matrix.Float] struct {
	// Lanes is the number of elements in a vector.
	Lanes int

	// Multiply sets the rows×cols matrix C to A·B, or adds A·B to it. Entry (i, d)
	// of A is a[i*aRow+d*aStep]. cols is a multiple of Lanes.
	//
	// While it works it may prefetch, from the address ahead, depth rows that are
	// aheadRow bytes apart and aheadBytes long. Any address will do.
	Multiply func(c []T, cRow int, a []T, aRow, aStep int, b []T, bRow, rows, depth, cols int, add bool, ahead uintptr, aheadRow, aheadBytes int)

	// Load32 and Load64 copy a tile out of storage.
	Load32 Load[T, float32]
	Load64 Load[T, float64]

	// Transpose writes the transpose of a rows×cols tile. Both are multiples of
	// Lanes. It prefetches as Load does.
	Transpose func(dst []T, dstRow int, src []T, srcRow, rows, cols int, ahead uintptr)

	// Add adds src to dst.
	Add func(dst, src []T)

	// Scale multiplies dst by a factor.
	Scale func(dst []T, factor T)

	// Dot returns the inner product of a and b.
	Dot func(a, b []T) float64

	// WideDot returns the inner product, in float64, of a with the start of x. a has any length, or none.
	WideDot func(a []T, x []float64) float64

	// Terms returns the kernel that replaces X in p and S in q by the rule's P and
	// Q. At β = 1 it need not write Q.
	Terms func(backend.Rule) func(p, q []T)

	// MaskMissing sets to 0 each NaN in x, and the same entry of other.
	MaskMissing func(x, other []T)

	// ApplyWeights multiplies each entry by its weight.
	ApplyWeights func(dst, weights []T)

	// Update returns the kernel that applies the step to u. Where u is 0, num and
	// den may hold anything.
	Update func(backend.Step) func(u, num, den []T)

	// Penalize adds l1 + l2·u to a gradient.
	Penalize func(gradient, u []T, l1, l2 T)

	// Extrapolate returns the kernel that extrapolates u from previous, and stores the old u in previous.
	Extrapolate func(backend.Rule) func(u, previous []T, momentum T)

	// UpdateHALSColumn is one step of HALS for one grain, u, of a column. Its gradient is
	// product − num, plus the changes that some columns have had since product was
	// formed, a grain each, times their couplings. u's own change replaces product.
	UpdateHALSColumn func(u, product, num, changes, coupling []T, step, floor T)

	// Loss returns the kernel that sums the divergence, with weights unless they
	// are nil. Entries with x = s = 0 are padding, and add nothing at any β.
	Loss func(beta float64) func(x, s, weights []T) float64

	// SpMM multiplies a Group of sparse rows by V, and sets the target rows of
	// dst to the products, or adds them. Both have rows of the given width, a multiple
	// of Lanes. Row 0 of V is zeros. The portable one takes any number of targets.
	SpMM func(dst []T, targets []int32, v []T, width int, indices []int32, values []T, stride, steps int, add bool)

	// SDDMM sets s to the entries of U·Vᵀ that a Group of sparse rows has, with a
	// stride of Group. scratch has space for as many rows.
	SDDMM func(s, u []T, rows []int32, v []T, width int, indices []int32, steps int, scratch []T)

	one []T
}

// Load copies a rows×cols tile, times a power of two, into rows of the given
// width, a multiple of Lanes, which it pads with zeros. It may prefetch a tile of
// the same shape from the address ahead.
type Load[T, S matrix.Float] func(dst []T, width int, src []S, srcRow, rows, cols int, scale float64, ahead uintptr)

// For returns the kernels of a level that is at most Best().
func For[T matrix.Float](l Level) Set[T] {
	var k Set[T]
	if l == Portable {
		k = portable[T]()
	} else {
		k = vectorized[T](l)
	}
	k.one = []T{1}
	return k
}

// MinNormal returns the least positive T that is not subnormal.
func MinNormal[T matrix.Float]() float64 {
	if _, single := any(T(0)).(float32); single {
		return 0x1p-126
	}
	return 0x1p-1022
}
