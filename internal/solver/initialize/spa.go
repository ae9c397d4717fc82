package initialize

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/internal/backend"
	"betanmf/internal/solver/formulation"
	"betanmf/matrix"
)

// computeSPA takes as components the samples that successive projection picks (Araújo et
// al. 2001), and as weights the least-squares ones, clipped at 0. It works on the
// samples' coordinates in the SVD, where most noise is gone. It returns factors of
// count columns.
func (s svd) computeSPA(f *formulation.Formulation) (found backend.Factors, count int) {
	samples, x := f.SampleSide, mat.Matrix(f.X)
	if samples == backend.H {
		x = x.T()
	}
	var coordinates mat.Dense
	coordinates.Mul(s.vectors[samples], mat.NewDiagDense(len(s.values), s.values))
	basis := s.vectors[samples.Other()]
	picks := selectExtremeRows(&coordinates, sumColumns(basis.RawMatrix().Data, len(s.values)))
	if len(picks) == 0 {
		return found, 0
	}

	_, features := x.Dims()
	components, picked := mat.NewDense(features, len(picks), nil), mat.NewDense(len(s.values), len(picks), nil)
	for c, i := range picks {
		picked.SetCol(c, coordinates.RawRowView(i))
	}
	// A matrix in blocks is read in its storage order.
	inBlocks, _ := f.X.(*matrix.Blocks)
	byFeature := inBlocks != nil && inBlocks.ByColumn() == (samples == backend.W)
	for entry := range features * len(picks) {
		j, c := entry%features, entry/features
		if byFeature {
			j, c = entry/len(picks), entry%len(picks)
		}
		if v := x.At(picks[c], j); !math.IsNaN(v) {
			components.Set(j, c, v*f.Scaling.Scale())
		}
	}
	var solution, weights mat.Dense
	if solution.Solve(picked, coordinates.T()) != nil {
		return found, 0
	}
	weights.Apply(func(_, _ int, v float64) float64 { return max(v, 0) }, solution.T())
	found = backend.Factors{W: weights.RawMatrix().Data, H: components.RawMatrix().Data}
	if samples == backend.H {
		found.W, found.H = found.H, found.W
	}
	return found, len(picks)
}

// selectExtremeRows picks rows, each the farthest from the span of those
// before it, after scaling each to the sum 1. A row's sum is its product with ones.
func selectExtremeRows(coordinates *mat.Dense, ones []float64) (picks []int) {
	rows := mat.DenseCopyOf(coordinates)
	count, rank := rows.Dims()
	sums, lengths := make([]float64, count), make([]float64, count)
	for i := range sums {
		sums[i] = floats.Dot(rows.RawRowView(i), ones)
	}
	// A sample with a small sum is mostly noise, and is not scaled up in full.
	threshold := floats.Sum(sums) / float64(count) / 20
	for i, sum := range sums {
		floats.Scale(1/max(sum, threshold), rows.RawRowView(i))
	}

	direction, longest := make([]float64, rank), 0.0
	for range rank {
		for i := range lengths {
			row := rows.RawRowView(i)
			floats.AddScaled(row, -floats.Dot(row, direction), direction)
			lengths[i] = math.Sqrt(floats.Dot(row, row))
		}
		pick := floats.MaxIdx(lengths)
		if longest = max(longest, lengths[pick]); !(lengths[pick] > 1e-6*longest) {
			break
		}
		picks = append(picks, pick)
		floats.ScaleTo(direction, 1/lengths[pick], rows.RawRowView(pick))
	}
	return picks
}
