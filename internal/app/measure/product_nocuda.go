//go:build !cuda

package measure

import (
	"betanmf/gpu"
	"betanmf/internal/app/must"
	"betanmf/matrix"
	"betanmf/sell"
)

// newGPUProduct aborts with the reason why this build cannot use a GPU.
func newGPUProduct[T matrix.Scalar](matrix.Compressed[T], sell.Options, []T, []T, int) Product[T] {
	must.Get(gpu.Open())
	return Product[T]{}
}
