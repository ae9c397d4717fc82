package main

import (
	"fmt"

	"betanmf/matrix"
	"betanmf/nmf"
)

// sparseSet is a sparse matrix, and the fits of it to time.
type sparseSet struct {
	name string
	load loader
	fits []sparseFit
}

type sparseFit struct {
	k         int
	beta      float64
	precision matrix.Precision
	target    float64
}

// listSparseFits returns fits in float32, at β = 2 and 1 for each rank.
func listSparseFits(target float64, ranks ...int) (fits []sparseFit) {
	for _, k := range ranks {
		fits = append(fits, sparseFit{k, 2, matrix.F32, target}, sparseFit{k, 1, matrix.F32, target})
	}
	return fits
}

var cpuSparseSets = []sparseSet{
	{"pbmc_facs", pbmc, []sparseFit{{16, 1, matrix.F32, 20}, {16, 2, matrix.F32, 2}, {16, 0.5, matrix.F32, 2}}},
	{"TDT2", tdt2, listSparseFits(2, 30)},
	{"classic", classic, listSparseFits(2, 4)},
	{"odd", skewed(20_011, 5003, 1_500_000), append(listSparseFits(1, 1, 5, 49, 100, 300), sparseFit{20, 2, matrix.F64, 1}, sparseFit{20, 1, matrix.F64, 1})},
	{"thin", skewed(200_003, 100_003, 1_000_000), listSparseFits(1, 10)},
}

// atlasCounts is the total count that gives a 200000×20000 matrix 94M nonzeros.
const atlasCounts = 138_200_000

var gpuSparseTargets = []sparseSet{
	{"atlas", skewed(200_000, 20_000, atlasCounts), []sparseFit{{32, 1, matrix.F32, 3}, {32, 2, matrix.F32, 2}}},
}

var gpuSparseOthers = []sparseSet{
	{"a tenth of the atlas", skewed(20_000, 20_000, atlasCounts/10), listSparseFits(2, 32)},
	{"odd", skewed(100_003, 30_011, 40_000_000), append(listSparseFits(1, 1, 5, 20, 49, 100, 129, 300), sparseFit{20, 2, matrix.F64, 1}, sparseFit{20, 1, matrix.F64, 1})},
	{"wide", skewed(5003, 1_000_003, 20_000_000), listSparseFits(1, 20)},
	{"thin", skewed(2_000_003, 1_000_003, 10_000_000), listSparseFits(1, 10)},
	{"small", skewed(3774, 16_791, 3_000_000), listSparseFits(1, 16)},
}

// forEachSparseFit loads each selected fit, here and in the peer, and calls writeRow with its name.
func (b *bench) forEachSparseFit(sets []sparseSet, to *peer, writeRow func(name string, p *problem)) {
	for _, set := range sets {
		var p problem
		var x matrix.Matrix
		for _, f := range set.fits {
			if !b.selectRow(fmt.Sprintf("%s, k=%d, β=%g, %s", set.name, f.k, f.beta, f.precision)) {
				continue
			}
			if x == nil {
				x = set.load()
			}
			if x.Precision() != f.precision {
				x = matrix.Copy(x, f.precision)
			}
			p.load(workload{k: f.k, beta: f.beta, precision: f.precision, target: f.target}, x, to)
			writeRow(fmt.Sprintf("%s, %s, %v", set.name, formatNonzeros(matrix.Stored(x)), p.workload), &p)
		}
	}
}

func (b *bench) runCPUSparseSuite() {
	b.writeCPUHeading("Sparse fits on the CPU")
	b.withCPUPeer("sklearn_peer.py", func(sklearn *peer) {
		b.startTable("Multiplicative updates, in milliseconds per iteration", "Workload", "betanmf", "scikit-learn", "Ratio", "Target")
		b.forEachSparseFit(cpuSparseSets, sklearn, func(name string, p *problem) {
			ours, theirs := b.compareOnCPU(p, 0.5, sklearn)
			b.writeRow(name, formatMillis(ours), formatMillis(theirs), formatSpeedup(theirs/ours, p.target))
		})
		b.writeTimeToLossTable(nmf.DeviceCPU, sklearn, "scikit-learn", []lossCase{
			{"race on TDT2", tdt2, 30, 2, 8}, {"race on pbmc_facs", pbmc, 16, 2, 8}, {"race on classic", classic, 10, 2, 2},
		})
		b.writeSparseMemoryTable(sklearn)
	})
	if cases := []lossCase{{"RcppML on pbmc_facs", pbmc, 16, 2, 5}, {"RcppML on TDT2", tdt2, 30, 2, 2}}; b.selectsAny(cases) {
		b.withPeer("rcppml_peer.R", nil, func(r *peer) { b.writeTimeToLossTable(nmf.DeviceCPU, r, r.version, cases) })
	}
	b.writeGrowthTable()
	b.writeStorageTable(nmf.DeviceCPU, 6000, 3000)
}

func (b *bench) runGPUSparseSuite() {
	const maxFixedIterations = 100 // the target for a fit's cost before and after its iterations
	b.withTorchPeer("cusparse_peer.py", "Sparse multiplicative updates on the GPU", func(torch *peer) {
		b.writeLine("Times are milliseconds per iteration. The fixed cost is a whole fit of one iteration: the check of X, its upload")
		b.writeLine("and conversion, the losses and the return of the factors. Its target, for the atlas, is under %d iterations.", maxFixedIterations)
		b.writeSparseGPUTable("Targets", gpuSparseTargets, torch)
		b.writeSparseGPUTable("Other shapes", gpuSparseOthers, torch)
		b.writeStorageTable(nmf.DeviceGPU, 16384, 8192)
	})
}

func (b *bench) writeSparseGPUTable(title string, sets []sparseSet, torch *peer) {
	b.startTable(title, "Workload", "betanmf", "cuSPARSE", "Ratio", "Target", "Fixed cost, ms", "In iterations")
	b.forEachSparseFit(sets, torch, func(name string, p *problem) {
		o := nmf.Options{Device: nmf.DeviceGPU, Storage: nmf.StorageSELL}
		p.checkLoss(o, torch)
		ours := b.measureIterationTimes(10, 0.3, p.newTimer(o))[0]
		theirs := b.measureIterationTimes(2, 0.1, torch.newTimer("time_iterations", args{}))[0]
		fixedCost := b.measureTime(p.newTimer(o), 1)
		b.writeRow(name, formatMillis(ours), formatMillis(theirs), formatSpeedup(theirs/ours, p.target), formatMillis(fixedCost), fmt.Sprintf("%.0f", fixedCost/ours))
	})
}

// writeStorageTable makes the measurements on which --storage auto is based.
func (b *bench) writeStorageTable(device nmf.Device, m, n int) {
	if !b.selectRow("storage") {
		return
	}
	columns := []any{"Workload", "dense"}
	var matrices []*matrix.Sparse
	for _, density := range []float64{0.02, 0.05, 0.1, 0.2, 0.4} {
		x := generateUniform(m, n, matrix.F32, 1, 1)
		x.Apply(0, func(_, _ int, v float64) float64 { return max(v-1+density, 0) })
		matrices, columns = append(matrices, x.Sparse(false, 0)), append(columns, fmt.Sprintf("sell at %g%%", 100*density))
	}
	b.startTable(fmt.Sprintf("Storages of a %d×%d matrix, in milliseconds per iteration, with auto's choices of sell in bold", m, n), columns...)
	for _, f := range append(listSparseFits(0, 8, 32, 100), sparseFit{k: 32, beta: 0.5}) {
		p := problem{workload: workload{k: f.k, beta: f.beta}, x: matrices[0]}
		timeStorage := func(storage nmf.Storage) string {
			return formatMillis(b.measureIterationTimes(4, 0.15, p.newTimer(nmf.Options{Device: device, Storage: storage}))[0])
		}
		cells := []any{fmt.Sprintf("k=%d, β=%g", f.k, f.beta), timeStorage(nmf.StorageDense)}
		for _, p.x = range matrices {
			cell := timeStorage(nmf.StorageSELL)
			if p.fit(nmf.Options{Device: device}, 1).Storage == nmf.StorageSELL {
				cell = "**" + cell + "**"
			}
			cells = append(cells, cell)
		}
		b.writeRow(cells...)
	}
}

// writeGrowthTable shows how the time grows with the number of nonzeros. It has no peer.
func (b *bench) writeGrowthTable() {
	if !b.selectRow("growth") {
		return
	}
	b.startTable("Ten times the nonzeros, at k=16", "Matrix", "β=2, ms per iteration", "β=1", "Fixed cost, ms")
	for _, rows := range []int{1000, 10_000, 100_000} {
		x := generateSkewed(rows, 20_000, 690*rows)
		frobenius := newFitTimer(x, 16, nmf.Options{Device: nmf.DeviceCPU, Solver: nmf.SolverMU, Beta: new(2.0)})
		kl := newFitTimer(x, 16, nmf.Options{Device: nmf.DeviceCPU, Solver: nmf.SolverMU, Beta: new(1.0)})
		seconds := b.measureIterationTimes(2, 1, frobenius, kl)
		b.writeRow(formatShape(x.Dims())+", "+formatNonzeros(x.Stored()), formatMillis(seconds[0]), formatMillis(seconds[1]), formatMillis(b.measureTime(kl, 1)))
	}
}

// writeSparseMemoryTable measures the command's peak memory on files that SciPy writes.
func (b *bench) writeSparseMemoryTable(scipy *peer) {
	if !b.selectRow("memory") {
		return
	}
	baseline, input := b.measureBaselineMemory(), b.getScratchPath("x.npz")
	b.startTable("Peak memory of `betanmf fit` at β=1, from a .npz file", "Workload", "Resident, MB", "CSR, MB", "Factors, MB", "A small fit, MB", "Target")
	for _, c := range []struct {
		rows, cols, total, k int
		maxBytes             float64 // 0 means 2.6 times the CSR, plus the factors and the baseline
	}{{100_000, 20_000, atlasCounts / 2, 32, 0}, {200_000, 20_000, atlasCounts, 32, 0}, {100_000, 100_000, 1_020_000, 50, 500e6}} {
		x := generateSkewed(c.rows, c.cols, c.total)
		scipy.loadMatrix(x)
		scipy.call[any]("save_matrix", args{"path": input})
		peak := b.runFitCommand("", input, fmt.Sprintf("-k %d --beta 1 --device cpu --max-iter 12", c.k))
		csrBytes, factorBytes := float64(x.Bytes()), float64(4*(c.rows+c.cols)*c.k)
		target := "under 500 MB"
		if c.maxBytes == 0 {
			c.maxBytes, target = 2.6*csrBytes+factorBytes+baseline, formatRatio((peak-factorBytes-baseline)/csrBytes)+" the CSR besides those two, of 2.6×"
		}
		b.writeRow(fmt.Sprintf("%d×%d, %s, k=%d", c.rows, c.cols, formatNonzeros(x.Stored()), c.k), formatMegabytes(peak), formatMegabytes(csrBytes),
			formatMegabytes(factorBytes), formatMegabytes(baseline), target+", "+formatOutcome(peak <= c.maxBytes))
	}
}
