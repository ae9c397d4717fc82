//go:build cuda

package main

import (
	"fmt"
	"runtime"
	"slices"

	"betanmf/gpu"
	"betanmf/internal/app/measure"
	"betanmf/internal/app/must"
	"betanmf/internal/kernel"
	"betanmf/matrix"
)

func init() { suites["gpu-spike"] = (*bench).runGPUSPIKESuite }

func (b *bench) runGPUSPIKESuite() {
	device := must.Get(gpu.Open())
	b.writeGPUHeading("Banded systems by SPIKE on the GPU and its host", fmt.Sprintf("%s, %d host threads", device.Info().Name, runtime.GOMAXPROCS(0)))
	b.withCPUPeer("spike_peer.py", func(p *peer) {
		b.writeBandTable(p, device)
		b.startTable("Batches of tridiagonal systems", "Systems × rows", "Type", "betanmf", "gtsv2StridedBatch", "Ratio", "Target", "GB/s")
		for _, shape := range [][2]int{{4, 586}, {100_000, 32}, {16_384, 256}, {8192, 512}, {3001, 1100}, {2048, 2048}, {100, 50_001}, {4, 1 << 20}} {
			if name := fmt.Sprintf("%d × %d", shape[0], shape[1]); b.selectRow(name) {
				b.writeTridiagonalRow[float32](name, p, device, shape[0], shape[1])
				b.writeTridiagonalRow[float64](name, p, device, shape[0], shape[1])
			}
		}
		b.writeLine("\nEach solve is waited for, on both sides. GB/s counts the three diagonals, b and x once each.")
		b.startTable("Batches of smoothing systems, in float32", "Systems × grid", "betanmf")
		for _, shape := range [][3]int{{4, 1, 586}, {16, 1, 1_000_000}, {49, 19, 19}, {4, 100, 100}} {
			if name := fmt.Sprintf("%d × %d×%d", shape[0], shape[1], shape[2]); b.selectRow(name) {
				b.writeLaplacianRow(name, device, shape[0], shape[1], shape[2])
			}
		}
	})
}

// measureSolveTime returns the median seconds of one solve. The solves work in place, so a longer run would make x underflow.
func (b *bench) measureSolveTime(t timer) float64 {
	const count = 20
	t(2)
	return b.measureTime(t, count) / count
}

// newInPlaceTimer returns a timer that first restores the right-hand side in x.
func newInPlaceTimer[T matrix.Float](x *gpu.Vector[T], rhs []T, solve func()) timer {
	return func(count int) float64 {
		must.Do(x.Upload(rhs))
		return measure.TimeCalls(count, solve)
	}
}

func (b *bench) writeTridiagonalRow[T matrix.Float](name string, cusparse *peer, device *gpu.Device, systems, n int) {
	size := systems * n
	arrays := slices.Collect(slices.Chunk(generateScalars[T, T](4*size), size))
	lower, diagonal, upper, rhs := arrays[0], arrays[1], arrays[2], arrays[3]
	for i := range size {
		diagonal[i] += 2
		lower[i/n*n], upper[i/n*n+n-1] = 0, 0
	}
	vectors, exported := make([]*gpu.Vector[T], len(arrays)), make([]args, len(arrays))
	for i, array := range arrays {
		vectors[i], exported[i] = measure.UploadVector(device, array), cusparse.exportArray(fmt.Sprint("array", i), array, systems, n)
		defer vectors[i].Free()
	}
	batch, x := must.Get(gpu.NewTridiagonal[T](device, n, systems)), make([]T, size)
	defer batch.Free()
	solve := func() { must.Do(batch.Solve(vectors[3], vectors[0], vectors[1], vectors[2])) }
	solve()
	must.Do(vectors[3].Download(x))
	checkAgreement("squared norm of the solution", computeSquaredNorm[T](x), cusparse.call[float64]("load_batch", args{"arrays": exported}), 1e-5)
	ours, theirs := b.measureSolveTime(newInPlaceTimer(vectors[3], rhs, solve)), b.measureSolveTime(cusparse.newTimer("time_batch", args{}))
	b.writeRow(name, fmt.Sprintf("%T", x[0]), formatMillis(ours), formatMillis(theirs), formatSpeedup(theirs/ours, 1),
		fmt.Sprintf("%.0f", float64(5*size*kernel.SizeOf[T]())/ours/1e9))
}

func (b *bench) writeLaplacianRow(name string, device *gpu.Device, systems, rows, cols int) {
	values := generateScalars[float32, float32](systems * rows * cols)
	x, d, lambdas := measure.UploadVector(device, values), measure.UploadVector(device, values), measure.UploadVector(device, values[:systems])
	batch := must.Get(gpu.NewLaplacian[float32](device, rows, cols, systems))
	defer func() { batch.Free(); x.Free(); d.Free(); lambdas.Free() }()
	b.writeRow(name, formatMillis(b.measureSolveTime(newInPlaceTimer(x, values, func() { must.Do(batch.Solve(x, d, lambdas)) }))))
}
