package experiments

import (
	"fmt"
	"math"
	"slices"

	"betanmf/datasets"
	"betanmf/internal/app/measure"
	"betanmf/internal/app/must"
	"betanmf/internal/app/report"
	"betanmf/matrix"
	"betanmf/nmf"
)

var nnmfpack = Experiment{
	Name: "nnmfpack", Title: "Time against size, rank, β, precision and device",
	Citation: "N. Díaz-Gracia et al. (2015). Improving NNMFPACK with heterogeneous and efficient kernels for β-divergence metrics. The Journal of Supercomputing 71.",
	run: func(ex *experimentContext) {
		const iterations = 30
		sides, ranks, betas := ex.chooseSize([]int{250, 500, 1000, 2000}, []int{250, 500, 1000}), []int{16, 64}, []float64{2, 1, 0, 1.5}
		if ex.options.Device == nmf.DeviceGPU && !ex.options.Quick {
			sides = append(sides, 4000) // the smaller sizes underuse a GPU
		}
		precisions, devices := []matrix.Precision{matrix.F32, matrix.F64}, slices.Compact([]nmf.Device{ex.options.Device, nmf.DeviceCPU})
		ex.describeSetup("Square planted matrices under gamma noise, with sides of %s, at ranks %s and β = %s, in both precisions, on the CPU and, in a run on the GPU, there too. "+
			"Each fit is %d multiplicative updates from one start. Its time is that of an iteration in the faster of the last two tens, with their one check of the loss.",
			formatList("%d", sides), formatList("%d", ranks), formatList("%g", betas), iterations)
		ex.addNote("The sweep is in NNMFPack's manner. Its own figures were not available, so the claims are what such a sweep is expected to show, and not quotations.")
		type point struct {
			device    nmf.Device
			precision matrix.Precision
			side, k   int
			beta      float64
		}
		var points []point
		milliseconds, loss := map[point]float64{}, map[point]float64{}
		ex.addRow("device", "precision", "side", "k", "beta", "milliseconds_per_iteration", "loss")
		for _, side := range sides {
			x, _, _, err := datasets.Planted{Rows: side, Cols: side, Rank: 10, Noise: datasets.Gamma, Seed: ex.options.Seed}.Generate(matrix.F32)
			must.Do(err)
			for _, device := range devices {
				for _, precision := range precisions {
					for _, k := range ranks {
						for _, beta := range betas {
							ex.reportProgress(len(points), len(sides)*len(devices)*len(precisions)*len(ranks)*len(betas))
							m := ex.fit(x, k, nmf.Options{Beta: &beta, Solver: nmf.SolverMU, MaxIter: iterations, Precision: precision, Device: device, Seed: ex.options.Seed})
							p := point{device, precision, side, k, beta}
							points, milliseconds[p], loss[p] = append(points, p), 1e3*slices.Min(measure.ListIterationTimes(m)), m.Divergence
							ex.addRow(device, precision, side, k, beta, milliseconds[p], loss[p])
						}
					}
				}
			}
		}
		largest := sides[len(sides)-1]
		// compareWith pairs each point with its image under transform, if that is a different point. It returns the
		// image's time divided by the point's, at the largest size on the run's device, and the maximum relative
		// difference of the losses over all pairs.
		compareWith := func(transform func(*point)) (ratios []float64, lossError float64) {
			for _, p := range points {
				other := p
				if transform(&other); other != p {
					if lossError = max(lossError, math.Abs(loss[other]/loss[p]-1)); p.side == largest && p.device == ex.options.Device {
						ratios = append(ratios, milliseconds[other]/milliseconds[p])
					}
				}
			}
			return ratios, lossError
		}
		formatRange := func(ratios []float64) string {
			return fmt.Sprintf("%.2f to %.2f times", slices.Min(ratios), slices.Max(ratios))
		}
		inverse := func(v float64) float64 { return 1 / v }
		ratios, _ := compareWith(func(p *point) { p.side = largest / 4 })
		ratios = mapSlice(ratios, inverse)
		ex.addClaim("Time grows about as the entries do, or slower: 16 times as many take at most 32 times as long.", slices.Max(ratios) <= 32, "%s", formatRange(ratios))
		ratios, _ = compareWith(func(p *point) { p.k = ranks[1] })
		ex.addClaim("At the largest size, 4 times the rank takes longer, but at most 8 times as long.", slices.Min(ratios) > 1 && slices.Max(ratios) <= 8, "%s", formatRange(ratios))
		ratios, _ = compareWith(func(p *point) { p.beta = 2 })
		ex.addClaim("At the largest size, β = 2 is the quickest.", slices.Max(ratios) < 1, "the others take %s as long", formatRange(mapSlice(ratios, inverse)))
		ratios, lossError := compareWith(func(p *point) { p.precision = matrix.F64 })
		ex.addClaim("f32 is quicker than f64 at the largest size, and every loss is within 1e-4 of f64's.", slices.Min(ratios) > 1 && lossError <= 1e-4, "%s as quick; within %.1e", formatRange(ratios), lossError)
		if ex.options.Device == nmf.DeviceGPU {
			ratios, lossError = compareWith(func(p *point) { p.device = nmf.DeviceCPU })
			ex.addClaim("The GPU is quicker than the CPU at the largest size, and every loss is within 1e-4 of the CPU's.", slices.Min(ratios) > 1 && lossError <= 1e-4, "%s as quick; within %.1e", formatRange(ratios), lossError)
		}
		for _, beta := range betas {
			figure := report.Lines{Title: fmt.Sprintf("β = %g", beta), X: report.Axis{Label: "side", Log: true}, Y: report.Axis{Label: "milliseconds an iteration", Log: true}}
			for _, p := range points {
				if p.side == largest && p.beta == beta {
					s := report.Series{Name: fmt.Sprintf("%s %s, k = %d", p.device, p.precision, p.k), Dots: true}
					for _, p.side = range sides {
						s.X, s.Y = append(s.X, float64(p.side)), append(s.Y, milliseconds[p])
					}
					figure.Series = append(figure.Series, s)
				}
			}
			ex.addFigure(fmt.Sprint("beta", beta), figure)
		}
	},
}
