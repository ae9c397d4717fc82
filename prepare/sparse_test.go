package prepare_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"betanmf/matrix"
	"betanmf/prepare"
)

func TestSparseIsPreparedAsDenseIs(t *testing.T) {
	kinds := []prepare.Kind{prepare.SampleSum, prepare.FeatureSum, prepare.UnitVariance, prepare.TFIDF, prepare.Log1p}
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 5))
		rows, cols := 3+rng.IntN(30), 4+rng.IntN(30)
		if seed == 0 {
			rows, cols = 2500, 400 // several parts
		}
		dense := matrix.Zeros(rows, cols, matrix.F64)
		dense.Apply(1, func(_, j int, _ float64) float64 {
			if j == 1 {
				return 7 // no variance
			}
			return []float64{0, 0, 0, 0, na, rng.Float64(), 9 * rng.Float64()}[rng.IntN(7)]
		})
		recipe := prepare.Recipe{Transpose: seed%2 == 1, TopVariable: rng.IntN(4)}
		for range 1 + rng.IntN(3) {
			recipe.Normalize = append(recipe.Normalize, prepare.Step{Kind: kinds[rng.IntN(len(kinds))]})
		}
		inColumns, inPlace, sparse := seed%3 == 0, seed%5 < 2, dense.Sparse(seed%4 < 2, 0)
		if seed%7 < 3 {
			sparse = dense.Copy(matrix.F64).TransposeInPlace(1).Sparse(sparse.HasImplicitMissing(), 0).TransposeInPlace()
		}
		stored := sparse.Stored()
		expected := must(must(prepare.Learn(dense, recipe, inColumns, 0)).Apply(dense, false))
		got := must(must(prepare.Learn(sparse, recipe, inColumns, 0)).ApplySparse(sparse, inPlace)).Dense(0)
		same := slices.EqualFunc(matrix.Values[float64](got), matrix.Values[float64](expected), func(a, b float64) bool {
			return math.Abs(a-b) <= 1e-11*b || math.IsNaN(a) && math.IsNaN(b)
		})
		if !same || !slices.Equal(got.RowLabels, expected.RowLabels) || !slices.Equal(got.ColLabels, expected.ColLabels) {
			t.Errorf("seed %d, %+v: the sparse result differs", seed, recipe)
		}
		if !inPlace && sparse.Stored() != stored {
			t.Errorf("seed %d: the input was changed", seed)
		}
	}
}
