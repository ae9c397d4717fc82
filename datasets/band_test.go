package datasets

import (
	"math"
	"slices"
	"testing"
)

func TestBandHasRequestedDominance(t *testing.T) {
	a, err := Band(3000, 7, 0.4, 1)
	if err != nil {
		t.Fatal(err)
	}
	for i := range a.N {
		first, row := a.Row(i)
		sum := 0.0
		for j, v := range row {
			if first+j != i {
				if sum += math.Abs(v); v == 0 || math.Abs(v) > 10 {
					t.Fatalf("entry (%d, %d) is %g", i, first+j, v)
				}
			}
		}
		if row[i-first] != 0.4*sum {
			t.Fatalf("row %d has the diagonal %g, beside %g", i, row[i-first], sum)
		}
	}
	isSame, _ := Band(3000, 7, 0.4, 1)
	other, _ := Band(3000, 7, 0.4, 2)
	if !slices.Equal(a.Values, isSame.Values) || slices.Equal(a.Values, other.Values) {
		t.Error("the seed does not decide the matrix")
	}
	if _, err := Band(5, 5, 1, 0); err == nil {
		t.Error("a band wider than the matrix was made")
	}
}
