package datasets

import (
	"errors"
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/inputerror"
	"betanmf/matrix"
)

func TestPlantedNoiseHasItsVariance(t *testing.T) {
	for noise, variance := range map[Noise]func(mu float64) float64{
		Gaussian: func(float64) float64 { return 0.1 * 0.1 * 50 * 50 },
		Poisson:  func(mu float64) float64 { return mu },
		Gamma:    func(mu float64) float64 { return 0.1 * 0.1 * mu * mu },
	} {
		d := Planted{Rows: 200, Cols: 150, Rank: 4, Noise: noise, Level: 0.1, Mean: 50, Shape: 3, Seed: 7}
		x, w, h, err := d.Generate(matrix.F64)
		if err != nil {
			t.Fatal(err)
		}
		var means mat.Dense
		means.Mul(w, h)
		var squares float64
		for i, v := range matrix.Values[float64](x) {
			mu := means.RawMatrix().Data[i]
			squares += (v - mu) * (v - mu) / variance(mu) / 30000
		}
		if mean := mat.Sum(x) / 30000; math.Abs(squares-1) > 0.04 || math.Abs(mean-50) > 5 {
			t.Errorf("%s: the mean is %g, and the standardized variance %g", noise, mean, squares)
		}
		again, _, _, _ := d.Generate(matrix.F64)
		d.Seed++
		if other, _, _, _ := d.Generate(matrix.F64); !mat.Equal(x, again) || mat.Equal(x, other) {
			t.Errorf("%s: the matrix does not follow the seed", noise)
		}
	}
}

func TestPlantedRejectsInvalidParameters(t *testing.T) {
	for _, d := range []Planted{{Rows: 2, Cols: 2, Rank: 1}, {Rows: 2, Cols: 2, Noise: Gamma}, {Rows: 2, Cols: 2, Rank: 1, Noise: Gamma, Level: -1}} {
		if _, _, _, err := d.Generate(matrix.F32); !errors.Is(err, inputerror.ErrInput) {
			t.Errorf("%+v gave %v", d, err)
		}
	}
}
