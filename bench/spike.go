package main

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"time"

	"betanmf/datasets"
	"betanmf/internal/app/must"
	"betanmf/internal/unsafeslice"
	"betanmf/spike"
)

// bandCase is a test matrix of Li, Serban and Negrut (2017); see datasets.Band.
type bandCase struct {
	n, k      int
	dominance float64
	isPrimary bool // otherwise the tolerance is looser, and the target is only to match LAPACK's time
}

func (c bandCase) String() string { return fmt.Sprintf("%d, %d, %g", c.n, c.k, c.dominance) }

var bandCases = []bandCase{
	{1_000_000, 2, 1, true}, {200_000, 20, 1, true}, {200_000, 200, 1, true},
	{3_000_001, 1, 1, false}, {300_007, 7, 1, false}, {5003, 33, 1, false}, {100_003, 70, 0.2, false}, {20_011, 500, 1, false},
}

func (b *bench) runCPUSPIKESuite() {
	b.writeCPUHeading("Banded systems by SPIKE on the CPU")
	b.withCPUPeer("spike_peer.py", func(scipy *peer) { b.writeBandTable(scipy, nil) })
}

// writeBandTable times the CPU, and also the GPU unless device is nil.
func (b *bench) writeBandTable(scipy *peer, device spike.Device) {
	b.writeLine("\nTimes are milliseconds from a band and b in host memory to x there, with the default options but for the tolerance, which is")
	b.writeLine("LAPACK's residual in the first three cases, and 1.5 times that in the others: both sides are at the level of rounding.")
	b.writeLine("The residuals shown are recomputed in twice the precision. Ratios are against `scipy.linalg.solve_banded`;")
	b.writeLine("\"gbsv alone\" leaves out the copies that SciPy makes, and at K = 1 SciPy calls gtsv instead.")
	if device != nil {
		b.writeLine("\"GPU, resident\" leaves out the band's upload, and nothing else.")
	}
	b.startTable("Bands", "N, K, d", "Where", "P", "Iterations", "Residual", "LAPACK's", "betanmf", "solve_banded", "gbsv alone", "Ratio", "Target")
	for c := range b.selectRows(bandCases) {
		b.writeBandRows(c, scipy, device)
	}
}

func (b *bench) writeBandRows(c bandCase, scipy *peer, device spike.Device) {
	a, rhs := must.Get(datasets.Band(c.n, c.k, c.dominance, 1)), generateScalars[float64, float64](c.n)
	theirs, gbsvSeconds, peerResidual := b.timeLAPACK(scipy, a, rhs)
	tolerance := peerResidual
	if !c.isPrimary {
		tolerance *= 1.5
	}
	writeRow := func(location string, t spikeTiming, seconds, target float64) {
		must.Assert(t.residual <= 1.25*tolerance, "the residual is %g, and LAPACK's is %g", t.residual, peerResidual)
		if !c.isPrimary {
			target = 1
		}
		b.writeRow(c, location, t.partitions, t.iterations, fmt.Sprintf("%.1e", t.residual), fmt.Sprintf("%.1e", peerResidual),
			formatMillis(seconds), formatMillis(theirs), formatMillis(gbsvSeconds), formatSpeedup(theirs/seconds, target))
	}
	t, cpuTarget := b.timeSPIKE(a, rhs, spike.Options{Tolerance: tolerance}), 1.0
	if runtime.GOMAXPROCS(0) >= 16 {
		cpuTarget = 2
	}
	writeRow("CPU", t, t.seconds, cpuTarget)
	if device != nil {
		t = b.timeSPIKE(a, rhs, spike.Options{Tolerance: tolerance, Device: device})
		writeRow("GPU, resident", t, t.residentSeconds, 10)
		writeRow("GPU", t, t.seconds, 3)
	}
}

func (b *bench) timeLAPACK(scipy *peer, a *spike.Band, rhs []float64) (seconds, gbsvSeconds, residual float64) {
	scipy.call[any]("load_band", args{"band": scipy.exportArray("band", a.Values, a.N, 2*a.K+1), "b": scipy.exportArray("b", rhs, a.N)})
	path := b.getScratchPath("x")
	medians := b.measureMedians(
		func() float64 { return scipy.call[float64]("time_solve_banded", args{"x": path}) },
		func() float64 { return scipy.call[float64]("time_gbsv", args{}) })
	time.Sleep(200 * time.Millisecond) // for OpenBLAS's threads to stop spinning
	return medians[0], medians[1], computeCompensatedResidual(a, unsafeslice.As[float64](must.Get(os.ReadFile(path))), rhs)
}

type spikeTiming struct {
	seconds, residentSeconds float64 // with and without the upload
	iterations, residual     float64
	partitions               int
}

func (b *bench) timeSPIKE(a *spike.Band, rhs []float64, o spike.Options) (t spikeTiming) {
	var total, resident []float64
	x := slices.Clone(rhs)
	for range b.repeats {
		runtime.GC()
		start := time.Now()
		solver := must.Get(spike.NewBanded(a, o))
		t.iterations, t.partitions = must.Get(solver.Solve(x, rhs)).Iterations, len(solver.Partitions)
		elapsed := time.Since(start)
		solver.Close()
		total, resident = append(total, elapsed.Seconds()), append(resident, (elapsed-solver.Upload).Seconds())
	}
	t.seconds, t.residentSeconds, t.residual = upperMedian(total), upperMedian(resident), computeCompensatedResidual(a, x, rhs)
	return t
}

// computeCompensatedResidual returns ‖b − Ax‖ / ‖b‖, with the rounding error of each product and sum accumulated separately.
func computeCompensatedResidual(a *spike.Band, x, b []float64) float64 {
	var rr, bb float64
	for i, sum := range b {
		first, row := a.Row(i)
		roundoff := 0.0
		for j, v := range row {
			product := float64(-v * x[first+j])
			next := sum + product
			added := next - sum
			roundoff += math.FMA(-v, x[first+j], -product) + (sum - (next - added)) + (product - added)
			sum = next
		}
		rr, bb = rr+(sum+roundoff)*(sum+roundoff), bb+b[i]*b[i]
	}
	return math.Sqrt(rr / bb)
}
