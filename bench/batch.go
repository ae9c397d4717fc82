package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"betanmf/gpu"
	"betanmf/internal/app/measure"
	"betanmf/internal/app/must"
	"betanmf/internal/backend"
	"betanmf/matrix"
	"betanmf/nmf"
)

// batchCase is a batch of fits: the given number of restarts at each rank from minK to maxK.
type batchCase struct {
	name                 string
	load                 loader
	minK, maxK, restarts int
	beta                 float64
	iterations           int
	target               float64 // the minimum ratio of the peer's time to betanmf's
	keepsBest            bool    // selects nmf.Fit with restarts instead of nmf.FitEach
}

var gpuBatches = []batchCase{
	{"Golub", golub, 3, 3, 100, 1, 200, 4, true},
	{"Golub", golub, 3, 3, 100, 1, 2000, 4, true},
	{"Golub", golub, 3, 3, 100, 1, 200, 1, false},
	{"Golub", golub, 3, 3, 100, 1, 2000, 1, false},
	{"Golub", golub, 2, 8, 50, 1, 500, 1, false},
	{"Golub", golub, 2, 8, 50, 2, 500, 1, false},
	{"Golub, a tenth missing", loadGolubWithMissing, 3, 3, 100, 1, 500, 1, false},
	{"Golub in f64", loadGolubInF64, 3, 3, 100, 1, 500, 1, false},
	{"breast21", breast21, 1, 10, 100, 1, 10000, 1, false},
	{"breast21", breast21, 11, 20, 100, 1, 10000, 1, false},
	{"planted counts", plantedCounts(96, 2780, 20), 20, 20, 100, 1, 500, 1, false},
	{"planted counts", plantedCounts(1201, 997, 20), 7, 7, 100, 1, 500, 1, false},
	{"planted counts", plantedCounts(3001, 2003, 20), 10, 10, 30, 1, 500, 1, false},
	{"CBCL", cbcl, 16, 16, 100, 1, 500, 1, false},
	{"CBCL", cbcl, 49, 49, 50, 1, 500, 1, false},
	{"CBCL", cbcl, 49, 49, 50, 2, 500, 1, false},
}

var cpuBatches = []batchCase{
	{name: "Golub", load: golub, minK: 2, maxK: 5, restarts: 50, beta: 1, target: 10},
	{name: "Golub", load: golub, minK: 2, maxK: 5, restarts: 50, beta: 2, target: 10},
	{name: "breast21", load: breast21, minK: 2, maxK: 10, restarts: 20, beta: 1, target: 2},
}

// loadGolubWithMissing makes a tenth of the entries missing.
func loadGolubWithMissing() matrix.Matrix {
	x := golub().(*matrix.Dense)
	_, n := x.Dims()
	x.Apply(0, func(i, j int, v float64) float64 {
		if backend.Random(1, 0, i*n+j, 1) < 0.1 {
			return math.NaN()
		}
		return v
	})
	return x
}

func loadGolubInF64() matrix.Matrix { return matrix.Copy(golub(), matrix.F64) }

func (c batchCase) String() string {
	ranks := fmt.Sprint(c.minK)
	if c.maxK > c.minK {
		ranks += fmt.Sprint("…", c.maxK)
	}
	return fmt.Sprintf("%s, k=%s, β=%g, %s%d restarts", c.name, ranks, c.beta, map[bool]string{true: "the best of "}[c.keepsBest], c.restarts)
}

func (c batchCase) listRanks() (ranks []int) {
	for k := c.minK; k <= c.maxK; k++ {
		ranks = append(ranks, k)
	}
	return ranks
}

// runFits returns the seconds of the whole batch, and the mean over the ranks of the median loss.
func (c batchCase) runFits(x matrix.Matrix, o nmf.Options) (seconds, loss float64) {
	o.Beta, o.Precision = &c.beta, x.Precision()
	if c.keepsBest {
		o.Restarts = c.restarts
		seconds = measure.TimeCalls(1, func() { loss = fit(x, c.maxK, o).Divergence })
		return seconds, loss
	}
	var jobs []nmf.Job
	for _, k := range c.listRanks() {
		for i := range c.restarts {
			jobs = append(jobs, nmf.Job{K: k, Seed: nmf.RestartSeed(0, i)})
		}
	}
	losses, start := make([]float64, len(jobs)), time.Now()
	must.Do(nmf.FitEach(context.Background(), x, jobs, o, func(job int, model *nmf.Model, err error) error {
		if err == nil {
			losses[job] = model.Divergence
		}
		return err
	}))
	seconds = time.Since(start).Seconds()
	for rankLosses := range slices.Chunk(losses, c.restarts) {
		loss += measure.Median(rankLosses) / float64(len(c.listRanks()))
	}
	return seconds, loss
}

func (c batchCase) newTimer(x matrix.Matrix, device nmf.Device, solver nmf.Solver) timer {
	return func(iterations int) float64 {
		seconds, _ := c.runFits(x, fixIterations(nmf.Options{Device: device, Solver: solver}, iterations))
		return seconds
	}
}

func (c batchCase) newTorchTimer(torch *peer, compiled bool) timer {
	return torch.newTimer("time_iterations", args{"ranks": c.listRanks(), "restarts": c.restarts, "compiled": compiled})
}

// loadAndCheck loads X here and in the peer, and aborts unless a few iterations from the same initial factors give both the same loss.
func (c batchCase) loadAndCheck(torch *peer) matrix.Matrix {
	x := c.load()
	m, n := x.Dims()
	w, h := generateUniform(m, c.maxK, x.Precision(), 2, 1), generateUniform(c.maxK, n, x.Precision(), 3, 1)
	torch.call[any]("load_matrix", args{"x": torch.export("x", x), "beta": c.beta})
	c.minK, c.restarts = c.maxK, 2
	o := fixIterations(nmf.Options{Device: nmf.DeviceGPU, Solver: nmf.SolverMU, InitW: w, InitH: h}, 3)
	_, loss := c.runFits(x, o)
	checkAgreement("loss", loss, torch.call[float64]("compute_loss", args{"w": torch.export("w", w), "h": torch.export("h", h), "iterations": o.MaxIter}), 1e-3)
	return x
}

func (b *bench) runGPUBatchSuite() {
	startupSeconds := measure.TimeCalls(1, func() { must.Get(gpu.Open()) })
	b.withTorchPeer("batch_peer.py", "Batches of fits on the GPU", func(torch *peer) {
		b.writeLine("Both sides run multiplicative updates, PyTorch on `torch.bmm`. Times are milliseconds; [more on the method](../docs/batches.md#speed).")
		b.writeBatchTargetTables(torch, startupSeconds)
		b.startTable("Whole batches", "Batch", "X", "Iterations", "betanmf", "PyTorch eager", "Ratio", "Target", "One fit alone")
		for c := range b.selectRows(gpuBatches) {
			x, single := c.loadAndCheck(torch), c
			single.minK, single.restarts = c.maxK, 1
			ours := b.measureWarmTime(c.newTimer(x, nmf.DeviceGPU, nmf.SolverMU), c.iterations)
			singleSeconds := b.measureWarmTime(single.newTimer(x, nmf.DeviceGPU, nmf.SolverMU), c.iterations)
			// A sweep that would take the peer many seconds is extrapolated from a fraction of its iterations.
			peerIterations := c.iterations
			if len(c.listRanks())*c.iterations > 5000 {
				peerIterations /= 50
			}
			theirs := b.measureWarmTime(c.newTorchTimer(torch, false), peerIterations) * float64(c.iterations/peerIterations)
			b.writeRow(c, formatShape(x.Dims()), c.iterations, formatMillis(ours), formatMillis(theirs), formatSpeedup(theirs/ours, c.target), formatMillis(singleSeconds))
		}
	})
}

func (b *bench) writeBatchTargetTables(torch *peer, startupSeconds float64) {
	if c := (batchCase{"Golub", golub, 3, 3, 100, 1, 1, 4, false}); b.selectRow(c) {
		ours := b.measureIterationTimes(200, 0.3, c.newTimer(c.loadAndCheck(torch), nmf.DeviceGPU, nmf.SolverMU))[0]
		theirs := b.measureIterationTimes(20, 0.2, c.newTorchTimer(torch, false), c.newTorchTimer(torch, true))
		b.startTable("An iteration of every restart", "Batch", "betanmf", "PyTorch eager", "compiled", "Ratio", "Target")
		b.writeRow(c, formatMillis(ours), formatMillis(theirs[0]), formatMillis(theirs[1]), formatSpeedup(slices.Min(theirs)/ours, c.target))
	}
	if c := (batchCase{"breast21", breast21, 1, 10, 100, 1, 10000, 0, false}); b.selectRow(c) {
		x := c.loadAndCheck(torch)
		b.startTable("A sweep for mutational signatures, of 10,000 iterations each", "Batch", "Solver", "betanmf", "With the start of the GPU", "Target")
		for _, solver := range []nmf.Solver{nmf.SolverMU, nmf.SolverMomentum} {
			seconds := b.measureWarmTime(c.newTimer(x, nmf.DeviceGPU, solver), c.iterations)
			b.writeRow(c, solver, formatMillis(seconds), formatMillis(seconds+startupSeconds), "2000, "+formatOutcome(seconds+startupSeconds < 2))
		}
	}
}

func (b *bench) runCPUBatchSuite() {
	b.writeCPUHeading("Batches of fits on the CPU")
	b.writeLine("scikit-learn loops over `NMF(k, init=\"random\", max_iter=2000)`, once. betanmf's default solver runs for the fewest iterations,")
	b.writeLine("in fives, that reach its loss: the median of each rank, averaged over the ranks.")
	b.writeLine("Times are milliseconds for the whole batch, with the mean iterations in brackets.")
	b.writeLine("The last two columns are betanmf left to converge under its defaults.")
	b.withCPUPeer("rank_peer.py", func(sklearn *peer) {
		b.startTable("Time to the same loss", "Batch", "Loss", "scikit-learn", "betanmf", "Ratio", "Target", "Default batch", "Its loss")
		for c := range b.selectRows(cpuBatches) {
			x, o := c.load(), nmf.Options{Device: nmf.DeviceCPU, Solver: nmf.SolverAuto}
			sklearn.loadMatrix(x)
			theirs := sklearn.call[sweepResult]("run_sweep", args{"ranks": c.listRanks(), "restarts": c.restarts, "beta": c.beta})
			defaultSeconds, defaultLoss := c.runFits(x, o)
			iterations := 0
			for loss := math.Inf(1); loss > theirs.Loss; {
				iterations += 5
				must.Assert(iterations <= 300, "the loss ends at %.8g, above the peer's %.8g", loss, theirs.Loss)
				_, loss = c.runFits(x, fixIterations(o, iterations))
			}
			ours := b.measureWarmTime(c.newTimer(x, o.Device, o.Solver), iterations)
			b.writeRow(c, formatLoss(theirs.Loss), theirs.formatTiming(), formatTiming(ours, iterations),
				formatSpeedup(theirs.Seconds/ours, c.target), formatMillis(defaultSeconds), formatLoss(defaultLoss))
		}
	})
}
