package main

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"sync"

	"gonum.org/v1/gonum/mat"

	"betanmf/gpu"
	"betanmf/internal/app/measure"
	"betanmf/internal/app/must"
	"betanmf/matrix"
	"betanmf/nmf"
)

// Each row of these suites compares a streamed or distributed fit with the same fit
// of a matrix that is resident in one process.

// largeSet is a matrix, and the fits of it to time.
type largeSet struct {
	load loader
	fits []largeFit
}

type largeFit struct {
	k      int
	beta   float64
	solver nmf.Solver
}

var cpuStreamedSets = []largeSet{
	{uniform(131072, 8192), []largeFit{{16, 2, nmf.SolverHALS}, {16, 1, nmf.SolverMU}}},
	{stackedSkewed(20000, 20000, 100_000_000, 10), []largeFit{{16, 2, nmf.SolverHALS}, {16, 1, nmf.SolverMU}}},
}

var gpuStreamedSets = []largeSet{
	{uniform(262144, 8192), []largeFit{{32, 1, nmf.SolverMU}, {32, 2, nmf.SolverHALS}}},
	{uniform(2049, 1<<20), []largeFit{{16, 0, nmf.SolverMU}}},
	{stackedSkewed(50000, 20000, 120_000_000, 14), []largeFit{{16, 1, nmf.SolverMU}, {16, 2, nmf.SolverHALS}}},
}

var cpuDistributedSets = []largeSet{
	{uniform(8192, 4096), []largeFit{{32, 2, nmf.SolverHALS}, {32, 1, nmf.SolverMU}, {32, 0, nmf.SolverMU}}},
	{uniform(65536, 4096), []largeFit{{32, 2, nmf.SolverHALS}, {32, 1, nmf.SolverMU}}},
	{skewed(200000, 20000, 60_000_000), []largeFit{{32, 2, nmf.SolverHALS}, {32, 1, nmf.SolverMU}}},
}

var gpuDistributedSets = []largeSet{
	{uniform(32768, 4096), []largeFit{{32, 1, nmf.SolverMU}}},
	{skewed(100000, 20000, 20_000_000), []largeFit{{32, 2, nmf.SolverHALS}}},
}

// largeCase is one row.
type largeCase struct {
	largeFit
	name     string
	x        matrix.Matrix
	getInput func() string // returns the path of x as a file, which the first call writes
}

// forEachLargeCase calls writeRow for each selected fit of each set.
func (b *bench) forEachLargeCase(sets []largeSet, writeRow func(largeCase)) {
	for _, set := range sets {
		x := set.load()
		description, fileName := formatShape(x.Dims()), "x.npy"
		if sparse, ok := x.(*matrix.Sparse); ok {
			description, fileName = description+", "+formatNonzeros(sparse.Stored()), "x.h5ad"
		}
		getInput := sync.OnceValue(func() string { return b.writeInput(fileName, x) })
		for _, f := range set.fits {
			if name := fmt.Sprintf("%s, k=%d, β=%g, %s", description, f.k, f.beta, f.solver); b.selectRow(name) {
				writeRow(largeCase{f, name, x, getInput})
			}
		}
		must.Do(os.RemoveAll(b.getScratchPath(fileName)))
	}
}

// fitFile runs a case through runFitCommand, and also returns the model.
func (b *bench) fitFile(c largeCase, iterations int, launcher, flags string) (model *nmf.Model, peakBytes float64) {
	peakBytes = b.runFitCommand(launcher, c.getInput(), fmt.Sprintf("-k %d --beta %g --solver %s --max-iter %d --tol 0 --format npy %s", c.k, c.beta, c.solver, iterations, flags))
	return loadModel(b.getScratchPath("fit")), peakBytes
}

func getIterationTime(model *nmf.Model) float64 {
	return upperMedian(measure.ListIterationTimes(model))
}

// compareModels returns a cell with the relative differences in the loss and in a corner of W·H.
// It aborts if rounding cannot explain them.
func compareModels(got, resident *nmf.Model) string {
	const side = 2000
	var products [2]mat.Dense
	for i, model := range []*nmf.Model{got, resident} {
		k, _ := model.H.Dims()
		products[i].Mul(model.W.Rows(0, side).Gonum(), model.H.Gonum().Slice(0, k, 0, side))
	}
	products[0].Sub(&products[0], &products[1])
	lossError, productError := math.Abs(got.Divergence/resident.Divergence-1), mat.Norm(&products[0], 2)/mat.Norm(&products[1], 2)
	cell := fmt.Sprintf("%.0e, %.0e", lossError, productError)
	must.Assert(lossError < 1e-4 && productError < 0.03, "the loss and W·H differ from the resident fit's by %s", cell)
	return cell
}

func (b *bench) runCPULargeSuite() {
	const iterations = 20
	b.writeCPUHeading("Files larger than the memory")
	b.writeLine("`--memory` is a quarter of the file, which the system has in its cache. Times are milliseconds per iteration.")
	b.startTable("`betanmf fit` in blocks", "Workload", "File, MB", "Cap, MB", "Peak resident, MB", "Under the cap", "Read anew", "Time", "Time, all in memory", "Difference: loss, W·H")
	b.forEachLargeCase(cpuStreamedSets, func(c largeCase) {
		limit := c.x.Bytes() / 4
		resident, _ := b.fitFile(c, iterations, "", "--device cpu")
		got, peak := b.fitFile(c, iterations, "", fmt.Sprint("--device cpu --memory ", limit))
		b.writeRow(c.name, formatMegabytes(float64(c.x.Bytes())), formatMegabytes(float64(limit)), formatMegabytes(peak), formatOutcome(peak <= float64(limit)),
			formatPercent(got.Streamed), formatMillis(getIterationTime(got)), formatMillis(getIterationTime(resident)), compareModels(got, resident))
	})
}

func (b *bench) runGPULargeSuite() {
	const iterations, target = 30, 0.8
	b.withTorchPeer("pcie_peer.py", "Matrices larger than the GPU", func(torch *peer) {
		pcieRate := torch.call[float64]("measure_upload_rate", args{})
		b.writeLine("`--gpu-memory` is a quarter of X. PyTorch copies pinned memory to the card at %.1f GB/s.", pcieRate/1e9)
		b.writeLine("Times are milliseconds per iteration, and include a check of the loss, which is a further pass, for every ten.")
		b.writeLine("The first rate is X's bytes over that time. The second counts only those that the card does not keep.")
		b.startTable("Streamed from the host", "Workload", "X, GB", "Streamed", "Time", "Resident", "Rate of X, over the bus's", "Rate of the streamed part", "Target", "Difference: loss, W·H")
		b.forEachLargeCase(gpuStreamedSets, func(c largeCase) {
			o := fixIterations(nmf.Options{Beta: &c.beta, Solver: c.solver, Device: nmf.DeviceGPU}, iterations)
			resident := fit(c.x, c.k, o)
			o.GPUMemory = c.x.Bytes() / 4
			got := fit(c.x, c.k, o)
			utilization := float64(c.x.Bytes()) / getIterationTime(got) / pcieRate
			b.writeRow(c.name, fmt.Sprintf("%.1f", float64(c.x.Bytes())/1e9), formatPercent(got.Streamed), formatMillis(getIterationTime(got)), formatMillis(getIterationTime(resident)),
				formatPercent(utilization), formatEfficiency(utilization*got.Streamed, target), compareModels(got, resident))
		})
	})
}

func (b *bench) runMPISuite() {
	const target = 0.8
	count := min(8, runtime.GOMAXPROCS(0))
	b.writeHeading("Ranks on one machine", describeCPU(), "make bench-mpi")
	b.writeLine("Times are milliseconds per iteration.")
	b.startTable("Ranks of one thread each, against as many threads", "Workload", fmt.Sprint(count, " threads"), fmt.Sprint(count, " ranks"), "Share of the threads' speed", "Target", "Difference: loss, W·H")
	b.forEachLargeCase(cpuDistributedSets, func(c largeCase) {
		single, distributed, difference := b.compareDistributed(c, count, fmt.Sprint("--device cpu --threads ", count), "--device cpu --threads 1")
		b.writeRow(c.name, formatMillis(single), formatMillis(distributed), formatEfficiency(single/distributed, target), difference)
	})
	if devices, err := gpu.Devices(); err == nil {
		b.startTable("Two ranks on one "+devices[0].Name, "Workload", "1 process", "2 ranks", "Difference: loss, W·H")
		b.forEachLargeCase(gpuDistributedSets, func(c largeCase) {
			single, distributed, difference := b.compareDistributed(c, 2, "--device gpu", "--device gpu")
			b.writeRow(c.name, formatMillis(single), formatMillis(distributed), difference)
		})
	}
}

// compareDistributed returns the seconds per iteration in one process and under MPI, and the cell of compareModels.
func (b *bench) compareDistributed(c largeCase, processCount int, singleFlags, distributedFlags string) (single, distributed float64, difference string) {
	const iterations, launcher = 40, "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl ^tcp -n "
	resident, _ := b.fitFile(c, iterations, "", singleFlags)
	got, _ := b.fitFile(c, iterations, fmt.Sprint(launcher, processCount), distributedFlags)
	must.Assert(got.Processes == processCount, "the fit used %d of %d processes; the command was built without MPI", got.Processes, processCount)
	return getIterationTime(resident), getIterationTime(got), compareModels(got, resident)
}

// formatEfficiency is formatSpeedup for percentages.
func formatEfficiency(fraction, target float64) string {
	return fmt.Sprintf("%s | %s, %s", formatPercent(fraction), formatPercent(target), formatOutcome(fraction >= target))
}
