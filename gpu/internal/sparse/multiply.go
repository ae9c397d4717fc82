//go:build cuda

package sparse

import (
	"cmp"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/cuda"
	"betanmf/internal/intmath"
	"betanmf/sell"
)

// GetProductOptions returns o with the default MaxLength for Multiply. That splits rows into shorter
// pieces than package sell would, since one thread processes each piece.
func GetProductOptions(o sell.Options, stored int) sell.Options {
	const minPieceLength, targetPieceCount = 64, 1 << 19
	o.MaxLength = cmp.Or(o.MaxLength, max(minPieceLength, stored/targetPieceCount))
	return o
}

// ConvertForProducts returns s, whether it is in CSR or CSC, in a layout for Multiply.
func (s *Compressed) ConvertForProducts(o sell.Options) (*SELL, error) {
	if o = GetProductOptions(o, s.Stored); !s.IsByColumn {
		return s.ToSELL(s.Scalar, 1, 1, o)
	}
	transposed, err := s.ToSELL(s.Scalar, 1, 1, sell.Options{C: 1, Sigma: 1})
	if err != nil {
		return nil, err
	}
	defer transposed.Free()
	return transposed.Transpose(o)
}

// Multiply sets y to A·x, for row-major blocks of width vectors. Unless z is 0, it also returns
// the inner products of y and z.
func (a *SELL) Multiply(y, x, z cu.DevicePtr, width int) (sell.Dots, error) {
	const packBytes, dotCount = 16, 4 // as in kernels/sell_multiply.cu
	d, scalar := a.Device, a.Scalar
	if packWidth := packBytes / scalar.Bytes; (scalar.Name == "f32" || scalar.Name == "f64") && width%packWidth == 0 {
		scalar, width = cuda.Scalar{Name: scalar.Name + "_packed", Bytes: packBytes}, width/packWidth
	}
	slotThreads, joinThreads := len(a.Owners)*width, 32*len(a.Long)*width
	slotBlocks := intmath.CeilDiv(slotThreads, cuda.DefaultThreads)
	blocks := slotBlocks + intmath.CeilDiv(joinThreads, cuda.DefaultThreads)
	dotBytes := 8 * dotCount * blocks * intmath.Bit(z != 0)
	if err := d.Reserve(&a.scratch, dotBytes+a.Pieces*width*scalar.Bytes, "a sparse product"); err != nil {
		return sell.Dots{}, err
	}
	dots, pieces := a.scratch.Data, a.scratch.Data+cu.DevicePtr(dotBytes)
	err := cmp.Or(
		d.EnqueueThreads("sell_multiply", "multiply_"+scalar.Name, slotThreads, a.Header, width, pieces, y, z, dots, blocks, x),
		d.EnqueueThreads("sell_multiply", "join_"+scalar.Name, joinThreads, a.Header, width, pieces, y, z, dots+cu.DevicePtr(8*slotBlocks), blocks))
	if err != nil || z == 0 {
		return sell.Dots{}, err
	}
	sums, err := d.SumArrays(dots, dotCount, blocks)
	return sell.Dots{ZY: complex(sums[0], sums[1]), YY: sums[2], ZZ: sums[3]}, err
}
