package experiments

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"betanmf/internal/app/measure"
	"betanmf/internal/app/must"
	"betanmf/internal/app/report"
	"betanmf/nmf"
)

var leeSeung2001 = Experiment{
	Name: "lee-seung-2001", Title: "Monotonicity of the multiplicative updates",
	Citation: "D. D. Lee and H. S. Seung (2001). Algorithms for non-negative matrix factorization. Advances in Neural Information Processing Systems 13.",
	run: func(ex *experimentContext) {
		shapes, steps := [][3]int{{20, 30, 4}, {100, 60, 10}, {150, 200, 20}}, ex.chooseSize(100, 40)
		ex.describeSetup("Three matrices of entries uniform on [0, 1), from 20×30 to 150×200, at ranks from 4 to 20. "+
			"Multiplicative updates run for %d iterations from a random start, in f64, and the loss is computed after every one.", steps)
		ex.addRow("beta", "rows", "columns", "k", "iterations", "first_loss", "last_loss", "failed_to_fall")
		for b, beta := range []float64{2, 1} {
			curves, failed := report.Lines{Title: report.BetaName(beta), X: iterationAxis, Y: report.Axis{Label: "loss, over that after one iteration"}}, 0
			for i, shape := range shapes {
				ex.reportProgress(b*len(shapes)+i, 2*len(shapes))
				m, n, k := shape[0], shape[1], shape[2]
				losses, failures := ex.fitStepwise(generateMatrix(m, n, ex.newRandom(i).Float64), k, nmf.Options{Beta: &beta, Solver: nmf.SolverMU, MaxIter: steps, Seed: ex.getSeed(i)})
				ex.addRow(beta, m, n, k, steps, losses[0], losses[steps-1], failures)
				floats.Scale(1/losses[0], losses)
				curves.Series, failed = append(curves.Series, report.Series{Name: fmt.Sprintf("%d×%d, k = %d", m, n, k), Y: losses}), failed+failures
			}
			ex.addFigure(fmt.Sprint("beta", beta), curves)
			ex.addClaim(fmt.Sprintf("At β = %g, the loss never rises.", beta), failed == 0, "%d of %d iterations lowered it", len(shapes)*steps-failed, len(shapes)*steps)
		}
	},
}

var leeSeung1999 = Experiment{
	Name: "lee-seung-1999", Title: "The parts of faces, by NMF and by PCA", Needs: []string{"cbcl"},
	Citation: "D. D. Lee and H. S. Seung (1999). Learning the parts of objects by non-negative matrix factorization. Nature 401, 788–791.",
	run: func(ex *experimentContext) {
		const k, iterations = 49, 500
		ex.describeSetup("The 2,429 CBCL faces of 19×19 pixels, at rank %d: %d multiplicative updates at β = 1 from a random start, beside the leading principal components. "+
			"Sparseness is Hoyer's: 0 for an even image, and 1 for a single pixel. An image's extent is the least share of its pixels that holds 90%% of its sum of squares.", k, iterations)
		ex.addNote("The number of iterations was not confirmed against the paper's text. The faces are used as stored, with no normalization of each.")
		x := ex.loadDataset("cbcl")
		model := ex.fit(x, k, nmf.Options{Beta: new(1.0), Solver: nmf.SolverMU, MaxIter: iterations, Seed: ex.getSeed(0), Samples: nmf.Columns})
		eigenfaces := computePrincipalComponents(x, k)
		parts := splitColumns(model.W)
		sparse, extents := [2][]float64{mapSlice(parts, computeSparseness), mapSlice(eigenfaces, computeSparseness)}, [2][]float64{mapSlice(parts, computeExtent), mapSlice(eigenfaces, computeExtent)}
		ex.addRow("component", "nmf_sparseness", "pca_sparseness", "nmf_extent", "pca_extent")
		for c := range k {
			ex.addRow(c+1, sparse[0][c], sparse[1][c], extents[0][c], extents[1][c])
		}
		ex.addClaim("NMF's basis is sparser than PCA's.", mean(sparse[0]) > mean(sparse[1]), "mean sparseness %.3f against %.3f", mean(sparse[0]), mean(sparse[1]))
		ex.addClaim("NMF's images are parts and PCA's are whole faces: the median extent is under a quarter of the face for NMF alone.",
			measure.Median(extents[0]) < 0.25 && measure.Median(extents[1]) >= 0.25, "%s against %s", report.Percent(measure.Median(extents[0])), report.Percent(measure.Median(extents[1])))
		ex.addFigure("bases", report.Mosaic{Title: "49 basis images of the CBCL faces", Image: report.Image{Rows: 19, Cols: 19, ByColumn: true}, Across: 7, Width: 640, Panels: []report.Panel{
			{Caption: fmt.Sprintf("NMF: sparseness %.2f", mean(sparse[0])), Vectors: parts},
			{Caption: fmt.Sprintf("PCA: sparseness %.2f (red is negative)", mean(sparse[1])), Vectors: eigenfaces},
		}})
		ex.addFigure("sparseness", report.Lines{Title: "Sparseness of each image", X: report.Axis{Label: "component", Whole: true}, Y: report.Axis{Include: []float64{0, 1}},
			Series: []report.Series{{Name: "NMF", Y: sparse[0]}, {Name: "PCA", Y: sparse[1]}}})
	},
}

// computePrincipalComponents returns the first k principal components of the samples in x's columns.
func computePrincipalComponents(x mat.Matrix, k int) [][]float64 {
	var covariance mat.SymDense
	stat.CovarianceMatrix(&covariance, x.T(), nil)
	var eigen mat.EigenSym
	must.Assert(eigen.Factorize(&covariance, true), "the eigenvalues of the covariance matrix did not converge")
	var vectors mat.Dense
	eigen.VectorsTo(&vectors)
	all := splitColumns(&vectors)
	slices.Reverse(all)
	return all[:k]
}

// computeSparseness returns the sparseness measure of Hoyer (2004).
func computeSparseness(v []float64) float64 {
	root := math.Sqrt(float64(len(v)))
	return (root - floats.Norm(v, 1)/floats.Norm(v, 2)) / (root - 1)
}

// computeExtent returns the smallest fraction of v's entries that contains 90% of its sum of squares.
func computeExtent(v []float64) float64 {
	sums := mapSlice(v, func(e float64) float64 { return e * e })
	slices.Sort(sums)
	floats.CumSum(sums, sums)
	return float64(countIf(sums, func(sum float64) bool { return sum > 0.1*sums[len(v)-1] })) / float64(len(v))
}
