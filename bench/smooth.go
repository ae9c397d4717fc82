package main

import (
	"fmt"
	"math/rand/v2"

	"betanmf/gpu"
	"betanmf/internal/app/must"
	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/nmf"
)

func (b *bench) runCPUSmoothSuite() {
	b.writeCPUHeading("Smooth factors on the CPU")
	b.withCPUPeer("smooth_peer.py", func(numpy *peer) {
		b.startTable("Time to the objective of 500 graph-regularized multiplicative iterations, in milliseconds",
			"piano_mary, k=4, a chain on H", "Objective", "NumPy", "betanmf", "Ratio", "Target")
		var p problem
		p.load(workload{k: 4, beta: 2}, loadPublic("piano-mary", matio.Options{}).Matrix, numpy)
		b.writeSmoothRow(&p, 1, 1, numpy)
		b.writeSmoothRow(&p, 100, 5, numpy)
		b.writeSmoothRow(&p, 1e4, 2, numpy)
	})
	b.writeSmoothCostTable(nmf.DeviceCPU, 250)
}

func (b *bench) runGPUSmoothSuite() {
	b.writeGPUHeading("Smooth factors on the GPU", must.Get(gpu.Open()).Info().Name)
	b.writeSmoothCostTable(nmf.DeviceGPU, 2000)
}

// writeSmoothRow compares the times to the peer's objective, from the same initial factors.
func (b *bench) writeSmoothRow(p *problem, lambda, target float64, numpy *peer) {
	const peerIterations = 500
	objective := numpy.call[float64]("compute_smooth_objective", args{"weight": lambda, "iterations": peerIterations})
	o := nmf.Options{Device: nmf.DeviceCPU, InitW: p.w, InitH: p.h, SmoothH: nmf.Smoothing{Lambda: lambda}, Tol: new(1e-7)}
	_, iterations := findIterationsToLoss(p.x, p.k, o, objective)
	theirs := b.measureTime(numpy.newTimer("time_smooth_fit", args{"weight": lambda}), peerIterations)
	ours := b.measureTime(newFitTimer(p.x, p.k, o), iterations)
	b.writeRow(fmt.Sprintf("λ=%g", lambda), formatLoss(objective), formatTiming(theirs, peerIterations), formatTiming(ours, iterations), formatSpeedup(theirs/ours, target))
}

// writeSmoothCostTable times each kind of neighbourhood on matrices of m rows.
func (b *bench) writeSmoothCostTable(device nmf.Device, m int) {
	b.startTable("Milliseconds per iteration at β=1, with H smoothed and without", "Neighbours", "Workload", "Smooth", "Plain")
	for _, c := range []struct {
		name      string
		n, k      int
		smoothing nmf.Smoothing
	}{
		{"a chain", 100_000, 16, nmf.Smoothing{}}, {"a chain", 586, 4, nmf.Smoothing{}}, {"a 19×19 grid", 361, 49, nmf.Smoothing{Width: 19}},
		{"a 300×300 grid", 90_000, 8, nmf.Smoothing{Width: 300}}, {"15 neighbours each", 50_000, 16, nmf.Smoothing{Graph: generateRandomGraph(50_000, 15)}},
	} {
		p := problem{workload: workload{m: m, n: c.n, k: c.k, beta: 1}, x: uniform(m, c.n)()}
		c.smoothing.Lambda = 10
		seconds := b.measureIterationTimes(10, 0.15, p.newTimer(nmf.Options{Device: device, SmoothH: c.smoothing}), p.newTimer(nmf.Options{Device: device}))
		b.writeRow(c.name, p.workload, formatMillis(seconds[0]), formatMillis(seconds[1]))
	}
}

func generateRandomGraph(n, degree int) *matrix.Sparse {
	rng, c := rand.New(rand.NewPCG(1, 1)), matrix.Compressed[float32]{Rows: n, Cols: n, Starts: []int64{0}}
	for range n {
		for range degree {
			c.Indices, c.Values = append(c.Indices, int32(rng.IntN(n))), append(c.Values, 1)
		}
		c.Starts = append(c.Starts, int64(len(c.Values)))
	}
	return must.Get(matrix.NewSparse(c, 0))
}
