package selection

import (
	"math"
	"reflect"
	"testing"

	"betanmf/datasets"
	"betanmf/matrix"
)

// newSparseCounts returns counts with many empty and nearly empty lines, and some missing entries.
func newSparseCounts(t *testing.T, rows, cols int, mean float64, seed uint64) *matrix.Dense {
	x := generate(t, datasets.Planted{Rows: rows, Cols: cols, Rank: 2, Noise: datasets.Poisson, Mean: mean, Seed: seed})
	for i := 0; i < rows; i += 3 {
		x.Set(i, i*7%cols, math.NaN())
	}
	return x
}

func TestEveryRowAndColumnKeepsANonzero(t *testing.T) {
	for seed := range uint64(40) {
		x := newSparseCounts(t, 30, 20, 0.15, seed)
		h, seen := newHoldout(x, nil, seed, 0), map[[2]int]bool{}
		if len(h.entries) == 0 {
			t.Fatalf("seed %d: nothing is held out", seed)
		}
		for f := range h.countFolds() {
			rest := x.Copy(matrix.F32)
			for _, e := range h.getFold(f) {
				if position := [2]int{e.row, e.col}; seen[position] || x.At(e.row, e.col) != e.value || !(e.baseline > 0) {
					t.Fatalf("seed %d: %+v is held out twice, or is not the matrix's", seed, e)
				} else {
					seen[position] = true
				}
				rest.Set(e.row, e.col, math.NaN())
			}
			rows, cols := new(holdout).summarize(rest)
			for _, e := range h.getFold(f) {
				if rows[e.row].nonzeros == 0 || cols[e.col].nonzeros == 0 {
					t.Fatalf("seed %d: %+v leaves its row or column empty", seed, e)
				}
			}
		}
	}
}

func TestStorageChangesNeitherTheSplitNorTheMask(t *testing.T) {
	counts := newSparseCounts(t, 60, 45, 0.4, 1)
	hasImplicitMissing := mapEntries(counts, func(v float64) float64 { return map[bool]float64{true: v, false: math.NaN()}[v > 0] })
	for name, c := range map[string]struct {
		dense  *matrix.Dense
		sparse *matrix.Sparse
	}{
		"CSR":    {counts, counts.Sparse(false, 1)},
		"CSC":    {counts, matrix.FromGonum(counts.T()).Sparse(false, 1).TransposeInPlace()},
		"hidden": {hasImplicitMissing, hasImplicitMissing.Sparse(true, 1)},
	} {
		h := newHoldout(c.sparse, nil, 5, 7)
		if !reflect.DeepEqual(h, newHoldout(c.dense, nil, 5, 7)) {
			t.Errorf("%s: the splits differ", name)
		}
		expected := c.dense.Copy(matrix.F32)
		for _, e := range h.getFold(1) {
			expected.Set(e.row, e.col, math.NaN())
		}
		masked := must(maskSparse(c.sparse, h.getFold(1), 1))(t)
		expected.Apply(1, func(i, j int, v float64) float64 {
			if got := masked.At(i, j); got != v && !(math.IsNaN(got) && math.IsNaN(v)) {
				t.Fatalf("%s: the mask has %g at %d, %d, expected %g", name, got, i, j, v)
			}
			return v
		})
	}
}

func TestSampledZerosAreWeightedForAllZeros(t *testing.T) {
	x := generate(t, datasets.Planted{Rows: 1500, Cols: 1000, Rank: 2, Noise: datasets.Poisson, Mean: 0.05, Shape: 3}).Sparse(false, 0)
	h := newHoldout(x, nil, 0, 0)
	values, zeros := make([]float64, len(h.entries)), 0
	for i, e := range h.entries {
		if values[i] = e.value; e.value == 0 {
			zeros++
		}
	}
	if nonzeros := len(values) - zeros; zeros > 4*nonzeros {
		t.Errorf("%d zeros are held out, and %d nonzeros", zeros, nonzeros)
	}
	mean := x.Summarize(0).Sum / 1500 / 1000
	assertNear(t, "the weighted mean", h.estimateMean(values), mean, 0.04*mean)
}
