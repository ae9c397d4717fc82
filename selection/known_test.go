package selection

import (
	"math"
	"testing"
)

func TestAgainstGroups(t *testing.T) {
	a, b, c := []float64{0.5, 0.25, 0.25}, []float64{0, 1, 0}, []float64{0, 0, 1}
	g := AgainstGroups([][]float64{a, a, b, b, c, c, {0, 0, 0}, a}, []string{"x", "x", "x", "y", "y", "y", "y", ""})
	// Four of the six samples tell their group, which is a bit each.
	nmi := 2 * (4.0 / 6 * math.Ln2) / math.Log(2*3)
	for i, pair := range [][2]float64{{float64(g.Samples), 6}, {g.Purity, 5.0 / 6}, {g.Accuracy, 4.0 / 6}, {g.NMI, nmi}, {g.Groups[0].Parts[1], 0.5}} {
		if math.Abs(pair[0]-pair[1]) > 1e-12 {
			t.Errorf("figure %d is %g, expected %g", i, pair[0], pair[1])
		}
	}
}
