package selection

import (
	"math"
	"testing"

	"betanmf/datasets"
	"betanmf/matrix"
)

func generate(t testing.TB, d datasets.Planted) *matrix.Dense {
	t.Helper()
	x, _, _, err := d.Generate(matrix.F32)
	if err != nil {
		t.Fatal(err)
	}
	return x
}

// must returns a function that gives the result, or fails its test.
func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func assertNear(t testing.TB, name string, got, expected, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-expected) <= tolerance) {
		t.Errorf("%s is %.9g, expected %.9g", name, got, expected)
	}
}

func mapEntries(x *matrix.Dense, change func(v float64) float64) *matrix.Dense {
	x = x.Copy(x.Precision())
	x.Apply(1, func(_, _ int, v float64) float64 { return change(v) })
	return x
}

// likelihoods has the β of each noise.
var likelihoods = map[datasets.Noise]float64{datasets.Gaussian: 2, datasets.Poisson: 1, datasets.Gamma: 0}

// chooseSize returns short under -short, and full otherwise.
func chooseSize[T any](short, full T) T {
	if testing.Short() {
		return short
	}
	return full
}
