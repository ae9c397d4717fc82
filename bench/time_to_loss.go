package main

import (
	"fmt"
	"slices"
	"sort"
	"sync"

	"betanmf/internal/app/must"
	"betanmf/matrix"
	"betanmf/nmf"
)

// lossCase is a fit that a peer runs with its own method. betanmf's default solver must then reach the same loss.
type lossCase struct {
	name   string
	load   loader
	k      int
	beta   float64
	target float64
}

func (c lossCase) String() string { return fmt.Sprintf("%s β=%g", c.name, c.beta) }

// peerFit is the result of a peer's fit.
type peerFit struct {
	Iterations int
	Loss       float64 // recomputed in float64
}

func (b *bench) runCPUTimeToLossSuite() {
	b.writeCPUHeading("Time to the same loss on the CPU")
	b.writeLine("scikit-learn runs `NMF(k)` with its defaults at β = 2, and 200 multiplicative updates at other β.")
	counts := plantedCounts(3001, 2003, 20)
	b.withCPUPeer("sklearn_peer.py", func(sklearn *peer) {
		b.writeTimeToLossTable(nmf.DeviceCPU, sklearn, "scikit-learn", []lossCase{
			{"CBCL", cbcl, 49, 2, 8},
			{"CBCL", cbcl, 49, 1, 8},
			{"CBCL", cbcl, 49, 0, 2},
			{"ORL", orl, 40, 2, 2},
			{"Golub", golub, 3, 1, 2},
			{"planted counts", counts, 20, 2, 2},
			{"planted counts", counts, 20, 1, 2},
		})
	})
	b.writeSolverTable()
}

func (b *bench) runGPUTimeToLossSuite() {
	b.withTorchPeer("torch_peer.py", "Time to the same loss on the GPU", func(torch *peer) {
		b.writeLine("Both go from X in host memory to the factors there. PyTorch runs HALS at β = 2 and multiplicative updates")
		b.writeLine("at β = 1, for the fewest iterations that come within 1e-4 of its loss after 200.")
		counts := sync.OnceValue(plantedCounts(32768, 16384, 32))
		b.writeTimeToLossTable(nmf.DeviceGPU, torch, "PyTorch", []lossCase{
			{"planted counts", counts, 32, 2, 5},
			{"planted counts", counts, 32, 1, 5},
		})
	})
}

func (b *bench) writeTimeToLossTable(device nmf.Device, against *peer, peerName string, cases []lossCase) {
	b.startTable("Time to the loss of "+peerName, "Job", "Loss", peerName, "betanmf", "Ratio", "Target", "Default fit", "Its loss")
	var loaded matrix.Matrix
	for c := range b.selectRows(cases) {
		x, o := c.load(), nmf.Options{Beta: &c.beta, Device: device}
		if x != loaded {
			against.loadMatrix(x)
			loaded = x
		}
		theirs := against.call[peerFit]("run_default_fit", args{"k": c.k, "beta": c.beta})
		converged, iterations := findIterationsToLoss(x, c.k, o, theirs.Loss)
		seconds := b.measureMedians(
			func() float64 {
				return against.call[float64]("time_default_fit", args{"k": c.k, "beta": c.beta, "iterations": theirs.Iterations})
			},
			func() float64 { return newFitTimer(x, c.k, o)(iterations) })
		b.writeRow(fmt.Sprintf("%s, %s, k=%d, β=%g", c.name, formatShape(x.Dims()), c.k, c.beta), formatLoss(theirs.Loss),
			formatTiming(seconds[0], theirs.Iterations), formatTiming(seconds[1], iterations), formatSpeedup(seconds[0]/seconds[1], c.target),
			formatTiming(converged.FitTime.Seconds(), converged.Iterations), formatLoss(converged.Divergence))
	}
	b.writeLine("\nTimes are milliseconds for a whole fit, with its iterations in brackets. The last two columns are")
	b.writeLine("betanmf left to converge under its defaults.")
}

func newFitTimer(x matrix.Matrix, k int, o nmf.Options) timer {
	return func(iterations int) float64 { return fit(x, k, fixIterations(o, iterations)).FitTime.Seconds() }
}

// findIterationsToLoss returns a fit that ran to convergence, and the minimum number of iterations that reaches
// a loss. It finds that by bisection between the two points of the fit's trace that bracket it.
func findIterationsToLoss(x matrix.Matrix, k int, o nmf.Options, loss float64) (converged *nmf.Model, iterations int) {
	converged = fit(x, k, o)
	index := slices.IndexFunc(converged.Trace, func(p nmf.TracePoint) bool { return p.Objective <= loss })
	must.Assert(index >= 1, "%s ends at the loss %.8g, and should reach %.8g", converged.Solver, converged.Objective, loss)
	from, to := converged.Trace[index-1].Iteration+1, converged.Trace[index].Iteration
	return converged, from + sort.Search(to-from, func(i int) bool { return fit(x, k, fixIterations(o, from+i)).Objective <= loss })
}

// writeSolverTable makes the measurements on which --solver auto is based.
func (b *bench) writeSolverTable() {
	const k = 49
	if !b.selectRow("solvers") {
		return
	}
	x := cbcl()
	solvers, columns := []nmf.Solver{nmf.SolverMU, nmf.SolverHeuristic, nmf.SolverME, nmf.SolverMUE, nmf.SolverMomentum, nmf.SolverHALS}, []any{"β"}
	for _, solver := range solvers {
		columns = append(columns, solver)
	}
	b.startTable(fmt.Sprintf("Solvers: time to the loss of 200 iterations of mu, on CBCL at k=%d", k), columns...)
	for _, beta := range []float64{0, 0.5, 1, 1.5, 2, 3} {
		o := nmf.Options{Beta: &beta, Device: nmf.DeviceCPU, Solver: nmf.SolverMU, MaxIter: 300}
		loss, cells := fit(x, k, fixIterations(o, 200)).Divergence, []any{beta}
		for _, o.Solver = range solvers {
			cell := ""
			if o.Check(k) == nil {
				_, iterations := findIterationsToLoss(x, k, o, loss)
				cell = formatTiming(b.measureTime(newFitTimer(x, k, o), iterations), iterations)
			}
			cells = append(cells, cell)
		}
		b.writeRow(cells...)
	}
}
