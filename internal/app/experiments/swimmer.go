package experiments

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/internal/app/report"
	"betanmf/nmf"
	"betanmf/selection"
)

var swimmer = Experiment{
	Name: "swimmer", Title: "Recovery of a stick figure's 16 limb positions",
	Citation: "D. Donoho and V. Stodden (2003). When does non-negative matrix factorization give a correct decomposition into parts? Advances in Neural Information Processing Systems 16.",
	run: func(ex *experimentContext) {
		const k, iterations, minCosine = 17, 1000, 0.99
		starts := ex.chooseSize(20, 6)
		ex.describeSetup("256 generated images of 32×32 pixels: a torso, and four limbs in four positions each. %d multiplicative updates at β = 1 and rank %d, from %d random starts. "+
			"A position is recovered if a component of its own has a cosine of at least %g with it. The torso is in every image, so any component may carry some of it, and its pixels are not counted.",
			iterations, k, starts, minCosine)
		x := ex.loadDataset("swimmer")
		models := ex.fitEach(x, ex.makeRestartJobs(k, starts), nmf.Options{Beta: new(1.0), Solver: nmf.SolverMU, MaxIter: iterations})
		limbs, torso := findSwimmerParts(x)
		ex.addRow("start", "relative_error", "recovered", "least_cosine")
		var recovered []int
		for i, m := range models {
			h := mat.DenseCopyOf(m.H)
			for _, pixel := range torso {
				h.SetCol(pixel, make([]float64, k))
			}
			_, cosines := selection.Match(limbs, h)
			recovered = append(recovered, countIf(cosines, func(c float64) bool { return c >= minCosine }))
			ex.addRow(i+1, m.RelativeError, recovered[i], slices.Min(cosines))
		}
		chosen := slices.Index(models, findBestModel(models))
		ex.addClaim("The fit with the lowest loss recovers all 16 limb positions.", recovered[chosen] == 16,
			"%d of 16; all are recovered from %d of the %d starts", recovered[chosen], countIf(recovered, func(n int) bool { return n == 16 }), starts)
		images := splitColumns(x.T())
		var examples [][]float64
		for i := range 18 {
			examples = append(examples, images[i*47%len(images)])
		}
		ex.addFigure("parts", report.Mosaic{Title: "The swimmer", Image: report.Image{Rows: 32, Cols: 32}, Across: 6, Panels: []report.Panel{
			{Caption: "18 of the images", Vectors: examples}, {Caption: "The components of the best fit", Vectors: splitColumns(models[chosen].H.T())},
		}})
	},
}

// findSwimmerParts returns an indicator row for each set of pixels that are nonzero in the same images, and the
// indices of the pixels that are nonzero in every image.
func findSwimmerParts(x mat.Matrix) (limbs *mat.Dense, torso []int) {
	images, pixels := x.Dims()
	var values []float64
	known := map[string]int{}
	for j, column := range splitColumns(x) {
		switch pattern := fmt.Sprint(column); floats.Sum(column) {
		case 0:
		case float64(images):
			torso = append(torso, j)
		default:
			if _, ok := known[pattern]; !ok {
				known[pattern], values = len(values), append(values, make([]float64, pixels)...)
			}
			values[known[pattern]+j] = 1
		}
	}
	return mat.NewDense(len(known), pixels, values), torso
}
