package main

import (
	"fmt"
	"slices"

	"betanmf/matrix"
	"betanmf/nmf"
)

var gpuTargets = []workload{
	{32768, 16384, 32, 1, matrix.F32, 4},
	{32768, 16384, 32, 0, matrix.F32, 4},
	{32768, 16384, 32, 0.5, matrix.F32, 3},
	{32768, 16384, 32, 2, matrix.F32, 2},
	{32768, 16384, 128, 1, matrix.F32, 2},
	{32768, 16384, 32, 1, matrix.F64, 2.5},
	{32768, 16384, 32, 0, matrix.F64, 2.5},
	{361, 2429, 49, 1, matrix.F32, 5},
}

var gpuOthers = []workload{
	{20011, 9973, 1, 1, matrix.F32, 1},
	{20011, 9973, 5, 2, matrix.F32, 1},
	{20011, 9973, 20, 1.3, matrix.F32, 1},
	{20011, 9973, 49, 0, matrix.F32, 1},
	{20011, 9973, 100, 2, matrix.F32, 1},
	{20011, 9973, 100, 0.5, matrix.F32, 1},
	{20011, 9973, 129, 1, matrix.F32, 1},
	{20011, 9973, 300, 1, matrix.F32, 1},
	{20011, 9973, 300, 0, matrix.F32, 1},
	{20011, 9973, 300, 2, matrix.F32, 1},
	{20011, 9973, 20, 2, matrix.F64, 1},
	{20011, 9973, 100, 2, matrix.F64, 1},
	{20011, 9973, 100, 1, matrix.F64, 1},
	{2000003, 97, 10, 1, matrix.F32, 1},
	{2000003, 97, 10, 2, matrix.F32, 1},
	{198, 1000000, 4, 0, matrix.F32, 1},
	{5000, 38, 3, 1, matrix.F32, 1},
	{3001, 2003, 100, 2, matrix.F32, 1},
}

var gpuCounts = []workload{
	{32768, 16384, 32, 2, matrix.F32, 2},
	{32768, 16384, 32, 1, matrix.F32, 4},
	{20011, 9973, 20, 2, matrix.F64, 2},
}

func (b *bench) runGPUSuite() {
	b.withTorchPeer("torch_peer.py", "Dense multiplicative updates on the GPU", func(torch *peer) {
		b.writeLine("Times are milliseconds per iteration. The ratio is against the faster PyTorch.")
		b.writeLine("TB/s counts two reads of X in the working precision, so it passes the card's rate where [fewer bytes are read](../docs/gpu.md#how-x-is-held).")
		b.writeLine("The last column is a whole fit of one iteration, upload included.")
		b.writeDenseGPUTable("Targets", gpuTargets, 0, torch)
		b.writeDenseGPUTable("Other shapes", gpuOthers, 0, torch)
		b.writeDenseGPUTable("Counts under 2⁸", gpuCounts, 1<<8-1, torch)
		b.writeDenseGPUTable("Counts under 2¹⁶", gpuCounts[:2], 1<<16-1, torch)
	})
}

func (b *bench) writeDenseGPUTable(title string, workloads []workload, maxCount float64, torch *peer) {
	b.startTable(title, "Workload", "betanmf", "PyTorch eager", "compiled", "Ratio", "Target", "TB/s", "Fixed cost, ms")
	p, o := problem{maxCount: maxCount}, nmf.Options{Device: nmf.DeviceGPU}
	for w := range b.selectRows(workloads) {
		p.loadUniform(w, torch)
		p.checkLoss(o, torch)
		// The fixed cost of a betanmf fit varies by milliseconds, so it needs the longer runs.
		ours := b.measureIterationTimes(20, 0.6, p.newTimer(o))[0]
		theirs := b.measureIterationTimes(2, 0.1, torch.newTimer("time_iterations", args{"compiled": false}), torch.newTimer("time_iterations", args{"compiled": true}))
		fixedCost, readRate := p.newTimer(o)(1), 2*float64(w.m*w.n*w.precision.Bytes())/ours
		b.writeRow(w, formatMillis(ours), formatMillis(theirs[0]), formatMillis(theirs[1]),
			formatSpeedup(slices.Min(theirs)/ours, w.target), fmt.Sprintf("%.2f", readRate/1e12), formatMillis(fixedCost))
	}
}
