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
	"betanmf/sell"
)

const chunkRows = 32

var sell2014 = Experiment{
	Name: "sell-2014", Title: "SELL-C-σ's occupancy and speed against σ", Uses: []string{"classic"},
	Citation: "M. Kreutzer, G. Hager, G. Wellein, H. Fehske and A. R. Bishop (2014). A unified sparse matrix data format for efficient general sparse matrix-vector multiplication " +
		"on modern processors with wide SIMD units. SIAM Journal on Scientific Computing 36, C401–C423.",
	run: func(ex *experimentContext) {
		rows := ex.chooseSize(200_000, 40_000)
		ex.describeSetup("SELL-%d-σ in f32, with no row cut into pieces, for generated skewed counts of %d×20000, and for classic by documents and by terms. Occupancy is the nonzeros over the stored entries. "+
			"Speed is that of the product with a vector, in the quickest of five rounds, and each product is checked against one in CSR.", chunkRows, rows)
		skewed := must.Get(datasets.SkewedCounts(rows, 20_000, 50*rows, ex.options.Seed))
		names, matrices := []string{"skewed counts"}, []*matrix.Sparse{skewed}
		classic := ex.loadOptionalDataset("classic")
		if classic != nil {
			documents := classic.(*matrix.Sparse)
			names, matrices = append(names, "classic's documents", "classic's terms"), append(matrices, documents, documents.Copy(matrix.F32).TransposeInPlace())
		}
		sigmaAxis := report.Axis{Label: "σ", Log: true}
		occupancyFigure := report.Lines{Title: "Occupancy", X: sigmaAxis, Y: report.Axis{Include: []float64{0, 1}}}
		speed := report.Lines{Title: "Speed of the product", X: sigmaAxis, Y: report.Axis{Label: "GFLOP/s", Log: true}}
		ex.addRow("matrix", "sigma", "occupancy", "microseconds", "gflops")
		for i, a := range matrices {
			m, _ := a.Dims()
			ex.reportProgress(i, len(matrices))
			var sigmas, occupancies, rates []float64
			for _, sigma := range append(slices.DeleteFunc([]int{1, 64, 256, 1024, 4096, 16384}, func(s int) bool { return s >= m }), m) {
				occupancy, seconds := ex.timeProduct(a, sell.Options{C: chunkRows, Sigma: sigma, MaxLength: sell.All, Threads: ex.options.Threads})
				rate := 2e-9 * float64(a.Stored()) / seconds
				sigmas, occupancies, rates = append(sigmas, float64(sigma)), append(occupancies, occupancy), append(rates, rate)
				ex.addRow(names[i], sigma, occupancy, 1e6*seconds, rate)
			}
			occupancyFigure.Series = append(occupancyFigure.Series, report.Series{Name: names[i], X: sigmas, Y: occupancies, Dots: true})
			speed.Series = append(speed.Series, report.Series{Name: names[i], X: sigmas, Y: rates, Dots: true})
			last := len(sigmas) - 1
			ex.addClaim(fmt.Sprintf("For %s, occupancy rises with σ.", names[i]), slices.IsSorted(occupancies) && occupancies[last] > occupancies[0], "from %.3f to %.3f", occupancies[0], occupancies[last])
			ex.addClaim(fmt.Sprintf("For %s, the product is at least a tenth quicker with every row sorted than with none.", names[i]), rates[last] >= 1.1*rates[0], "%.2f times as quick", rates[last]/rates[0])
		}
		if classic != nil {
			var got []float64
			for _, s := range occupancyFigure.Series[1:] {
				got = append(got, s.Y[0], interpolate(s, 256), s.Y[len(s.Y)-1])
			}
			checked := []float64{0.464, 0.816, 0.980, 0.136, 0.366, 0.906}
			ex.addClaim(fmt.Sprintf("At σ = 1, 256 and all rows, classic's occupancies by documents and by terms are the checked %s.", formatList("%.3f", checked)),
				formatList("%.3f", got) == formatList("%.3f", checked), "%s", formatList("%.3f", got))
		}
		ex.addFigure("occupancy", occupancyFigure)
		ex.addFigure("speed", speed)
	},
}

// timeProduct returns the occupancy of a layout, and the minimum seconds of a product in it.
func (ex *experimentContext) timeProduct(a *matrix.Sparse, o sell.Options) (occupancy, seconds float64) {
	_, n := a.Dims()
	x, rng := make([]float32, n), ex.newRandom(0)
	for j := range x {
		x[j] = rng.Float32()
	}
	product := measure.NewProduct(ex.options.Device, matrix.Arrays[float32](a), o, x, 1)
	defer product.Free()
	// The number of products in a round doubles until the round is long enough to time.
	seconds = math.Inf(1)
	for repeats, rounds := 1, 0; rounds < 5; {
		must.Do(ex.ctx.Err())
		if elapsed := measure.TimeCalls(repeats, product.Multiply) + measure.TimeCalls(1, func() { product.Download() }); elapsed < ex.chooseSize(0.02, 0.004) {
			repeats *= 2
		} else {
			seconds, rounds = min(seconds, elapsed/float64(repeats)), rounds+1
		}
	}
	checkProduct(a, product.Download(), x)
	return product.Occupancy(), seconds
}

// checkProduct aborts unless y is A·x. Its relative tolerance assumes nonnegative entries, whose sums do not cancel.
func checkProduct(a *matrix.Sparse, y, x []float32) {
	expected := make([]float64, len(y))
	a.Each(func(i, j int, v float64) { expected[i] += v * float64(x[j]) })
	for i, v := range expected {
		must.Assert(math.Abs(float64(y[i])-v) <= 1e-4*v, "row %d of the product is %g, expected %g", i+1, y[i], v)
	}
}
