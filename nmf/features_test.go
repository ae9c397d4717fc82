package nmf_test

import (
	"math"
	"testing"

	"betanmf/nmf"
)

func TestSpecificFeatureIsNeitherTheCommonNorTheRareOne(t *testing.T) {
	for _, unit := range []float64{1, 1e-30} {
		h := newTable("common marker noise other", 60, 29.99, 0.01, 10, 60*unit, 10*unit, 0, 30*unit, 0, 0, 0, 0)
		described := (&nmf.Model{H: h, Shares: []float64{0.5, 0.5, 0}}).Describe(2)
		first, second, dead := described[0], described[1], described[2]
		if first.ByWeight[0].Label != "common" || !isWithin(first.ByWeight[0].Score, 0.6, 1e-12) || len(first.ByWeight) != 2 || len(dead.ByWeight)+len(dead.BySpecificity) > 0 {
			t.Errorf("by weight: %+v", described)
		}
		if got := second.BySpecificity[0]; first.BySpecificity[0].Label != "marker" || got.Index != 3 || !isWithin(got.Score, 0.3*math.Log(1.5), 1e-12) {
			t.Errorf("by specificity: %+v", described)
		}
	}
}
