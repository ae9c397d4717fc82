package kernel

import "betanmf/matrix"

// FusedRows is how many rows a Fused kernel takes at a time.
const FusedRows = 8

// Fused sets the tile p, which may be x, to f(X, S) for S = floor + V·Uᵀ. At a low rank,
// to store S would be much of a half-step's work.
//
// u and v have a grain for each of k components. The tiles have depth rows, which it rounds
// up to FusedRows, of the given width, a multiple of Lanes. It may prefetch as much as it
// reads of x, from so many bytes ahead.
type Fused[T matrix.Float] func(p, x, u, v []T, k, depth, width, ahead int, floor, limit T)

// Fusions is the kernels for low ranks. All are nil where the level has none.
type Fusions[T matrix.Float] struct {
	Divide   Fused[T] // min(x/s, limit)
	Multiply Fused[T] // x·s

	// Sweep is one sweep of HALS over the columns of a panel, from first < k on. There must be no penalties, and
	// no 0 on the diagonal of the Gram matrix.
	Sweep func(u, num, gram []T, gramRow, first, k int, floor T)

	// GramPairs has a vector in sums for each pair c ≤ d of a panel's columns, and adds
	// to its lanes the parts of their inner product.
	GramPairs func(sums, v []T, k int)

	// Quotient sets C to min(C / max(A·B, floor), limit), and is otherwise as
	// Set.Multiply. It serves any rank. Only AVX2 has it: its divider works beside the products, where AVX-512 has none to wait for.
	Quotient func(c []T, cRow int, a []T, aRow, aStep int, b []T, bRow, rows, depth, cols int, floor, limit T, ahead uintptr, aheadRow, aheadBytes int)
}

var fusions = map[Level][2]any{} // in each precision

// FusionsFor returns the fused kernels of a level that is at most Best().
func FusionsFor[T matrix.Float](l Level) Fusions[T] {
	f, ok := fusions[l][0].(Fusions[T])
	if !ok {
		f, _ = fusions[l][1].(Fusions[T])
	}
	return f
}
