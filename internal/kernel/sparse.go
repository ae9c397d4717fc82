package kernel

import "betanmf/matrix"

// Group is the number of rows of a sparse matrix that a kernel takes together.
// Entry j of its row r is at j·stride + r. Indices count from 1, and 0 is padding.
const Group = 8

// GatherFunc sets each of Group sums to the product of a row, of at least one
// step, with x. The portable one takes any number of rows.
type GatherFunc[T matrix.Scalar] func(sums, x []T, indices []int32, values []T, stride, steps int)

// Gather returns the kernel of a level that is at most Best().
func Gather[T matrix.Scalar](l Level) GatherFunc[T] {
	if l == Portable {
		return gather[T]
	}
	return vectorizedGather[T]()
}

// AddRows sets dst to the sum of count rows of src, which begin stride apart. dst
// may be the first of them. width is a multiple of Lanes.
func (k *Set[T]) AddRows(dst, src []T, stride, count, width int) {
	k.Multiply(dst, 0, k.one, 0, 0, src, stride, 1, count, width, false, Address(src), 0, 0)
}

func gather[T matrix.Scalar](sums, x []T, indices []int32, values []T, stride, steps int) {
	for r := range sums {
		var sum T
		for at := r; at < steps*stride; at += stride {
			if j := indices[at]; j > 0 {
				sum += values[at] * x[j-1]
			}
		}
		sums[r] = sum
	}
}

func spmm[T matrix.Float](dst []T, targets []int32, v []T, width int, indices []int32, values []T, stride, steps int, add bool) {
	for r, target := range targets {
		for c := 0; c < width; c += portableLanes {
			var sum quad[T]
			for at := r; at < steps*stride; at += stride {
				sum = sum.plus(values[at], quadAt(v[int(indices[at])*width+c:][:portableLanes]))
			}
			sum.store(dst[int(target)*width+c:], add)
		}
	}
}

func sddmm[T matrix.Float](s, u []T, rows []int32, v []T, width int, indices []int32, steps int, _ []T) {
	for at, j := range indices[:steps*Group] {
		s[at] = T(dot(u[int(rows[at%Group])*width:][:width], v[int(j)*width:]))
	}
}
