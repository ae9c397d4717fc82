//go:build cuda

package measure

import (
	"betanmf/gpu"
	"betanmf/internal/app/must"
	"betanmf/matrix"
	"betanmf/sell"
)

// UploadVector copies values to a new vector on the GPU, which the caller must free.
func UploadVector[T matrix.Scalar](device *gpu.Device, values []T) *gpu.Vector[T] {
	vector := must.Get(gpu.NewVector[T](device, len(values)))
	must.Do(vector.Upload(values))
	return vector
}

func newGPUProduct[T matrix.Scalar](c matrix.Compressed[T], o sell.Options, hostY, hostX []T, width int) Product[T] {
	device := must.Get(gpu.Open())
	uploaded := must.Get(gpu.UploadSparse(device, c))
	defer uploaded.Free()
	a, x, y := must.Get(uploaded.SELL(o)), UploadVector(device, hostX), UploadVector(device, hostY)
	return Product[T]{
		Layout:           a.Layout,
		Multiply:         func() { must.Do(a.MulBlock(y, x, width)) },
		MultiplyWithDots: func() { must.Get(a.MulVecDots(y, x, x)) },
		Download:         func() []T { must.Do(y.Download(hostY)); return hostY },
		Free:             func() { a.Free(); x.Free(); y.Free() },
	}
}
