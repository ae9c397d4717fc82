//go:build cuda

package dense

import (
	"math"

	"betanmf/internal/backend"
	"betanmf/internal/intmath"
	"betanmf/matrix"
)

// Encoding is the enum of that name in kernels/packed.cuh, which describes each layout.
type Encoding int

// The encodings.
const (
	Plain Encoding = iota
	Count8
	Count16
	Planes
	highPlane
)

// Packing says how a matrix stores its entries: in an Encoding, as multiples of 2^unitExponent.
type Packing struct {
	Encoding     Encoding
	unitExponent int
}

// ChoosePacking returns the lossless packing in which a pass reads the fewest bytes of a dense X.
func ChoosePacking(p backend.Problem) (packing Packing) {
	// The high plane has six bits of exponent, which cover exponentRange powers of two up to 2^topExponent.
	// Within ±maxUnitExponent, a unit and the products that use it stay in float32's range.
	const topExponent, exponentRange, maxUnitExponent = -64, 62, 100
	_, maxExponent := math.Frexp(p.Max * p.Scale)
	switch {
	case p.Max == 0 || p.Missing:
	case p.Counts && p.Max < 1<<8:
		packing = Packing{Count8, math.Ilogb(p.Scale)}
	case p.Counts:
		packing = Packing{Count16, math.Ilogb(p.Scale)}
	case p.ReadBound && p.Precision == matrix.F32 && p.MinPositive*p.Scale >= math.Ldexp(1, maxExponent-exponentRange):
		packing = Packing{Planes, maxExponent - topExponent}
	}
	if max(packing.unitExponent, -packing.unitExponent) > maxUnitExponent {
		return Packing{}
	}
	return packing
}

// WithPacking returns the contiguous view v with the given packing, and the pitch that it needs.
func (v View) WithPacking(packing Packing) View {
	if v.Packing = packing; v.Encoding != Plain {
		v.Pitch = intmath.CeilDiv(v.Cols, 2) << intmath.Bit(v.Encoding == Planes)
	}
	return v
}

// GetStoredTile returns the size of one stored tile, and how many tiles of entries it spans in each dimension.
func (v View) GetStoredTile() (bytes, span int) {
	switch v.Encoding {
	case Plain:
		return TileEntries * v.Precision.Bytes(), 1
	case Count8:
		return TileEntries * 4, 2
	}
	return TileEntries * 8, 2
}

// SelectPlanes returns a view of only the planes that arithmetic a reads.
func (v View) SelectPlanes(a backend.Arithmetic) View {
	if a == backend.TF32 && v.Encoding == Planes {
		v.Encoding = highPlane
	}
	return v
}
