package matrix

import (
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

func newCountingMatrix(m, n int, p Precision) *Dense {
	d := Zeros(m, n, p)
	d.Apply(1, func(i, j int, _ float64) float64 { return float64(i*n + j) })
	return d
}

func TestTransposeInPlaceOfEveryShape(t *testing.T) {
	sides := []int{1, 2, 3, 4, 6, 7, 12, 18, 64, 97, 600}
	for _, m := range sides {
		for position, n := range sides {
			p := Precision(position % 2)
			if !mat.Equal(newCountingMatrix(m, n, p).TransposeInPlace(1+position%3), newCountingMatrix(m, n, p).T()) {
				t.Errorf("%d×%d is wrong", m, n)
			}
		}
	}
}

func TestKeepIsSelect(t *testing.T) {
	for _, c := range [][2][]int{{{0, 2}, nil}, {nil, {1, 3}}, {{1}, {0, 1, 4}}} {
		d := newCountingMatrix(3, 5, F32)
		d.RowLabels = []string{"a", "b", "c"}
		expected := d.Select(c[0], c[1])
		if got := d.Keep(c[0], c[1]); !mat.Equal(got, expected) || !slices.Equal(got.RowLabels, expected.RowLabels) {
			t.Errorf("%v gives\n%v", c, mat.Formatted(got))
		}
	}
}
