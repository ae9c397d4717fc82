package main

import (
	"fmt"

	"betanmf/internal/app/measure"
	"betanmf/internal/unsafeslice"
	"betanmf/matrix"
	"betanmf/nmf"
	"betanmf/sell"
)

func (b *bench) runCPUSELLSuite() {
	b.writeCPUHeading("Products in SELL-C-σ on the CPU")
	b.withCPUPeer("sklearn_peer.py", func(scipy *peer) { b.writeProductTable(nmf.DeviceCPU, scipy, "SciPy's CSR", 100, 10_000) })
}

func (b *bench) runGPUSELLSuite() {
	b.withTorchPeer("cusparse_peer.py", "Products in SELL-C-σ on the GPU", func(torch *peer) {
		b.writeProductTable(nmf.DeviceGPU, torch, "cuSPARSE", 200, 100_000)
	})
}

// generateStencil returns the sparsity pattern of the seven-point Laplacian on a cube.
func generateStencil(side int) matrix.Compressed[float32] {
	n := side * side * side
	c := matrix.Compressed[float32]{Rows: n, Cols: n, Starts: []int64{0}}
	for i := range n {
		for _, step := range []int{-side * side, -side, -1, 0, 1, side, side * side} {
			if stride := max(step, -step, 1); uint(i/stride%side+step/stride) < uint(side) {
				c.Indices = append(c.Indices, int32(i+step))
			}
		}
		c.Starts = append(c.Starts, int64(len(c.Indices)))
	}
	return c
}

func (b *bench) writeProductTable(device nmf.Device, against *peer, peerName string, cubeSide, skewedSide int) {
	b.writeLine("Times are milliseconds, with the default layout. GB/s counts the matrix in CSR, x and y once each.")
	b.startTable("Products", "Matrix", "Type", "Vectors", "C, σ", "Occupancy", "betanmf", "With dots", peerName, "Ratio", "Target", "GB/s")
	for i, pattern := range []matrix.Compressed[float32]{generateStencil(cubeSide), matrix.Arrays[float32](generateSkewed(skewedSide, skewedSide, 600*skewedSide))} {
		if name := fmt.Sprintf("%s, %d rows, %s", []string{"stencil", "skewed"}[i], pattern.Rows, formatNonzeros(len(pattern.Indices))); b.selectRow(name) {
			b.writeProductRows[float32, float32](name, pattern, device, against, 1, 32)
			b.writeProductRows[float64, float64](name, pattern, device, against, 1, 8)
			b.writeProductRows[complex128, float64](name, pattern, device, against, 1, 4)
		}
	}
}

// writeProductRows fills the pattern with values of type T, whose real part has type R, and writes a row for each block width.
func (b *bench) writeProductRows[T matrix.Scalar, R matrix.Float](name string, pattern matrix.Compressed[float32], device nmf.Device, against *peer, widths ...int) {
	c := matrix.Compressed[T]{Rows: pattern.Rows, Cols: pattern.Cols, Starts: pattern.Starts, Indices: pattern.Indices, Values: generateScalars[T, R](len(pattern.Indices))}
	against.call[any]("load_matrix", args{"x": against.exportCompressed("x", c)})
	newTimer := func(multiply func()) timer {
		return func(count int) float64 { return measure.TimeCalls(count, multiply) }
	}
	for _, width := range widths {
		x := generateScalars[T, R](c.Cols * width)
		product := measure.NewProduct(device, c, sell.Options{}, x, width)
		peerNorm := against.call[float64]("load_operand", args{"block": against.exportArray("block", x, c.Cols, width)})
		product.Multiply()
		checkAgreement("squared norm of the product", computeSquaredNorm[R](product.Download()), peerNorm, 1e-5)
		timers := []timer{newTimer(product.Multiply), against.newTimer("time_products", args{})}
		if width == 1 {
			timers = append(timers, newTimer(product.MultiplyWithDots))
		}
		seconds, withDots := b.measureIterationTimes(2, 0.1, timers...), ""
		product.Free()
		if width == 1 {
			withDots = formatMillis(seconds[2])
		}
		bytes := 4*len(c.Indices) + len(unsafeslice.As[byte](c.Values)) + 2*len(unsafeslice.As[byte](x))
		b.writeRow(name, fmt.Sprintf("%T", x[0]), width, fmt.Sprint(product.C, ", ", min(product.Sigma, c.Rows)), fmt.Sprintf("%.3f", product.Occupancy()),
			formatMillis(seconds[0]), withDots, formatMillis(seconds[1]), formatSpeedup(seconds[1]/seconds[0], 1), fmt.Sprintf("%.0f", float64(bytes)/seconds[0]/1e9))
	}
}
