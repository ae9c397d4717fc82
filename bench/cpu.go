package main

import (
	"fmt"
	"os"
	"runtime"

	"betanmf/internal/app/must"
	"betanmf/internal/kernel"
	"betanmf/matrix"
	"betanmf/nmf"
)

var cpuTargets = []workload{
	{8192, 4096, 32, 2, matrix.F32, 2},
	{8192, 4096, 32, 1, matrix.F32, 4},
	{8192, 4096, 32, 0, matrix.F32, 3.5},
	{8192, 4096, 32, 0.5, matrix.F32, 5},
}

var cpuOthers = []workload{
	{8192, 4096, 1, 2, matrix.F32, 1},
	{8192, 4096, 32, 2, matrix.F64, 1},
	{3001, 2003, 20, 1.3, matrix.F32, 1},
	{3001, 2003, 20, 3, matrix.F32, 1},
	{200003, 97, 10, 2, matrix.F32, 1},
	{200003, 97, 10, 1, matrix.F32, 1},
	{97, 200003, 10, 2, matrix.F32, 1},
	{97, 200003, 10, 1, matrix.F32, 1},
	{50, 40, 3, 2, matrix.F32, 1},
}

var cpuScaling = []workload{
	{8192, 4096, 32, 2, matrix.F32, 2},
	{8192, 4096, 32, 1, matrix.F32, 4},
	{3001, 2003, 100, 2, matrix.F32, 2},
	{361, 2429, 49, 1, matrix.F32, 2},
	{198, 10000, 4, 2, matrix.F32, 2},
	{5000, 38, 3, 1, matrix.F32, 2},
}

func listUntunedWorkloads() (rows []workload) {
	for _, s := range [][3]int{{5000, 38, 3}, {198, 10000, 4}, {361, 2429, 49}, {3001, 2003, 100}} {
		for _, p := range []matrix.Precision{matrix.F32, matrix.F64} {
			for _, beta := range []float64{2, 1, 0, 0.5} {
				rows = append(rows, workload{s[0], s[1], s[2], beta, p, 2})
			}
		}
	}
	return rows
}

func listRankWorkloads() (rows []workload) {
	for _, beta := range []float64{2, 1} {
		for _, k := range []int{1, 3, 5, 20, 48, 49, 100, 300} {
			rows = append(rows, workload{3001, 2003, k, beta, matrix.F32, 1})
		}
	}
	return rows
}

// gemmFractionTarget replaces a target ratio that would need more than the GEMM rate of the peer's BLAS.
const gemmFractionTarget = 0.75

func (b *bench) runCPUSuite() {
	b.writeDenseCPUHeading("Dense multiplicative updates on the CPU")
	b.writeDenseCPUTable("Targets", cpuTargets)
	b.writeDenseCPUTable("Untuned shapes", listUntunedWorkloads())
	b.writeDenseCPUTable("Ranks", listRankWorkloads())
	b.writeDenseCPUTable("Others", cpuOthers)
}

func (b *bench) runAVX2Suite() {
	b.writeDenseCPUHeading("Dense multiplicative updates with AVX2 on both sides, and memory")
	level := os.Getenv(kernel.LevelVariable)
	must.Do(os.Setenv(kernel.LevelVariable, "avx2"))
	b.writeDenseCPUTable("The targets of AVX-512", cpuTargets, "OPENBLAS_CORETYPE=Haswell")
	must.Do(os.Setenv(kernel.LevelVariable, level))
	b.writeDenseMemoryTable(cpuTargets)
}

func (b *bench) writeDenseCPUHeading(title string) {
	b.writeCPUHeading(title)
	b.writeLine("Times are milliseconds per iteration, betanmf's checks of the loss included.")
	b.writeLine("*Of GEMM* is betanmf's rate in its matrix products, over the whole iteration, as a share of the rate")
	b.writeLine("of the peer's BLAS on a large square product. Where a target's ratio would need more than all of")
	b.writeLine("that rate, %.0f%% of it meets the target, if the peer is no faster.", 100*gemmFractionTarget)
}

// writeDenseCPUTable starts a new peer with the given environment variables, if any workload is selected.
func (b *bench) writeDenseCPUTable(title string, workloads []workload, variables ...string) {
	if !b.selectsAny(workloads) {
		return
	}
	b.withCPUPeer("sklearn_peer.py", func(sklearn *peer) {
		b.startTable(title, "Workload", "betanmf", "scikit-learn", "Ratio", "Target", "GFLOP/s", "Of GEMM")
		gemmRates := map[matrix.Precision]float64{}
		var p problem
		for w := range b.selectRows(workloads) {
			if gemmRates[w.precision] == 0 {
				gemmRates[w.precision] = sklearn.call[float64]("measure_gemm_rate", args{"size": w.precision.Bytes()})
			}
			p.loadUniform(w, sklearn)
			ours, theirs := b.compareOnCPU(&p, w.getExtraSeconds(), sklearn)
			ratio, rate := theirs/ours, w.countFlops()/ours
			fraction, speedup := rate/gemmRates[w.precision], formatSpeedup(ratio, w.target)
			if ratio < w.target && fraction*w.target/ratio > 1 && fraction >= gemmFractionTarget && ratio >= 1 {
				speedup = fmt.Sprintf("%s | %g×, met by share", formatRatio(ratio), w.target)
			}
			b.writeRow(w, formatMillis(ours), formatMillis(theirs), speedup,
				fmt.Sprintf("%.0f", rate/1e9), fmt.Sprintf("%s of %.0f", formatPercent(fraction), gemmRates[w.precision]/1e9))
		}
	}, variables...)
}

// compareOnCPU checks the loss, and returns betanmf's and scikit-learn's seconds per iteration.
func (b *bench) compareOnCPU(p *problem, extraSeconds float64, sklearn *peer) (ours, theirs float64) {
	p.checkLoss(nmf.Options{Device: nmf.DeviceCPU}, sklearn)
	seconds := b.measureIterationTimes(2, extraSeconds, b.newCPUTimer(p, 0, sklearn), b.newSklearnTimer(sklearn))
	return seconds[0], seconds[1]
}

func (b *bench) newCPUTimer(p *problem, threads int, sklearn *peer) timer {
	return b.retryIfDisturbed(p.newTimer(nmf.Options{Device: nmf.DeviceCPU, Threads: threads}), sklearn)
}

func (b *bench) newSklearnTimer(sklearn *peer) timer {
	return b.retryIfDisturbed(sklearn.newTimer("time_iterations", args{}), sklearn)
}

// countFlops returns the floating-point operations in the matrix products of one iteration.
func (w workload) countFlops() float64 {
	m, n, k := float64(w.m), float64(w.n), float64(w.k)
	switch w.beta {
	case 2: // a numerator, a Gram matrix and a denominator in each half-step
		return 4*m*n*k + 4*(m+n)*k*k
	case 1: // W·H and a numerator
		return 8 * m * n * k
	}
	return 12 * m * n * k
}

// getExtraSeconds returns the time by which two timed fits should differ. It must outweigh the noise
// in a fit's fixed cost, which grows with the peer's m×n temporaries.
func (w workload) getExtraSeconds() float64 {
	switch {
	case w.m*w.n < 1e6:
		return 0.2
	case w.m*w.n < 1e7 || w.beta == 2:
		return 0.5
	}
	return 1.5
}

func (b *bench) runScalingSuite() {
	b.writeCPUHeading("The CPU engine by number of threads")
	b.writeLine("Times are milliseconds per iteration. scikit-learn has every thread, and the ratio is at every thread.")
	b.withCPUPeer("sklearn_peer.py", func(sklearn *peer) {
		var p problem
		var timers []timer
		columns, maxThreads := []any{"Workload"}, runtime.GOMAXPROCS(0)
		for power := 1; power < 2*maxThreads; power *= 2 {
			threads := min(power, maxThreads)
			columns, timers = append(columns, threads), append(timers, b.newCPUTimer(&p, threads, sklearn))
		}
		b.startTable("Threads", append(columns, "Speed-up", "scikit-learn", "Ratio", "GFLOP/s")...)
		for w := range b.selectRows(cpuScaling) {
			p.loadUniform(w, sklearn)
			p.checkLoss(nmf.Options{Device: nmf.DeviceCPU}, sklearn)
			ours := b.measureIterationTimes(2, w.getExtraSeconds()/4, timers...)
			theirs := b.measureIterationTimes(2, w.getExtraSeconds(), b.newSklearnTimer(sklearn))[0]
			cells, last := []any{w}, ours[len(ours)-1]
			for _, seconds := range ours {
				cells = append(cells, formatMillis(seconds))
			}
			b.writeRow(append(cells, formatRatio(ours[0]/last), formatMillis(theirs), formatRatio(theirs/last), fmt.Sprintf("%.0f", w.countFlops()/last/1e9))...)
		}
	})
}

// writeDenseMemoryTable measures the command's peak memory, from reading a .npy file to writing the output directory.
func (b *bench) writeDenseMemoryTable(workloads []workload) {
	const maxRatio = 1.3
	if !b.selectsAny(workloads) {
		return
	}
	b.startTable("Peak memory of `betanmf fit`, from a .npy file", "Workload", "Output", "Resident, MB", "X, MB", "Factors, MB", "A small fit, MB", "Less those two, over X", "Target")
	baseline := b.measureBaselineMemory()
	for w := range b.selectRows(workloads) {
		input := b.writeInput("x.npy", generateUniform(w.m, w.n, w.precision, 1, 1))
		xBytes, factorBytes := float64(w.m*w.n*w.precision.Bytes()), float64((w.m+w.n)*w.k*w.precision.Bytes())
		for _, format := range []string{"npy", "csv"} {
			peak := b.runFitCommand("", input, fmt.Sprintf("-k %d --beta %g --precision %s --solver mu --device cpu --max-iter 20 --tol 0 --format %s", w.k, w.beta, w.precision, format))
			ratio := (peak - factorBytes - baseline) / xBytes
			b.writeRow(w, format, formatMegabytes(peak), formatMegabytes(xBytes), formatMegabytes(factorBytes), formatMegabytes(baseline),
				formatRatio(ratio), fmt.Sprintf("%g×, %s", maxRatio, formatOutcome(ratio <= maxRatio)))
		}
	}
}
