package measure

import (
	"betanmf/internal/app/must"
	"betanmf/matrix"
	"betanmf/nmf"
	"betanmf/sell"
)

// Product is Y = A·X for an A in SELL-C-σ, with all three operands resident on one device.
type Product[T matrix.Scalar] struct {
	*sell.Layout
	// Multiply computes Y. On a GPU it may return before the kernel has finished.
	Multiply func()
	// MultiplyWithDots also computes the inner products of Y and X. A must be square, and X one vector.
	MultiplyWithDots func()
	// Download waits for the device and returns Y, which is valid until the next product.
	Download func() []T
	Free     func()
}

// NewProduct converts c on the given device. x is a row-major block of width vectors.
func NewProduct[T matrix.Scalar](device nmf.Device, c matrix.Compressed[T], o sell.Options, x []T, width int) Product[T] {
	y := make([]T, c.Rows*width)
	if device == nmf.DeviceGPU {
		return newGPUProduct(c, o, y, x, width)
	}
	a := must.Get(sell.New(c, o))
	return Product[T]{
		Layout:           a.Layout,
		Multiply:         func() { must.Do(a.MulBlock(y, x, width)) },
		MultiplyWithDots: func() { must.Get(a.MulVecDots(y, x, x)) },
		Download:         func() []T { return y },
		Free:             func() {},
	}
}
