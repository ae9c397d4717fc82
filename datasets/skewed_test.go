package datasets_test

import (
	"math"
	"slices"
	"testing"

	"betanmf/datasets"
	"betanmf/matrix"
)

func TestSkewedCountsHaveRequestedTotalAndSkew(t *testing.T) {
	x, err := datasets.SkewedCounts(4000, 1500, 200_000, 1)
	if err != nil {
		t.Fatal(err)
	}
	if s := x.Summarize(0); math.Abs(s.Sum/200_000-1) > 0.1 || s.Fractional {
		t.Errorf("the entries add up to %g, or are not whole", s.Sum)
	}
	c, inColumn := matrix.Arrays[float32](x), make([]int32, 1500)
	x.Each(func(_, j int, _ float64) { inColumn[j]++ })
	for _, lengths := range [][]int32{c.Lengths(), inColumn} {
		if slices.Sort(lengths); lengths[len(lengths)-1] < 10*lengths[len(lengths)/2] {
			t.Errorf("the longest line has %d entries, and the median %d", lengths[len(lengths)-1], lengths[len(lengths)/2])
		}
	}
	again, _ := datasets.SkewedCounts(4000, 1500, 200_000, 1)
	if d := matrix.Arrays[float32](again); !slices.Equal(c.Indices, d.Indices) || !slices.Equal(c.Values, d.Values) {
		t.Error("one seed gave two matrices")
	}
}
