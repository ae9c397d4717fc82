package nmf

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/matrix"
)

func TestPlainHALSWithOneSweepIsThePublishedRule(t *testing.T) {
	const k, iterations = 3, 5
	r := rand.New(rand.NewPCG(1, 2))
	uniform := func(m, n int) *mat.Dense {
		a := mat.NewDense(m, n, nil)
		a.Apply(func(int, int, float64) float64 { return r.Float64() }, a)
		return a
	}
	x, w, h := uniform(12, 9), uniform(12, k), uniform(9, k)
	w.Scale(0.5, w)
	model, err := Fit(t.Context(), x, k, Options{PlainHALS: true, MaxSweeps: 1, InitW: w, InitH: h.T(), MaxIter: iterations, Precision: matrix.F64})
	if err != nil {
		t.Fatal(err)
	}
	sweep := func(x mat.Matrix, u, v *mat.Dense) {
		var xv, gram mat.Dense
		xv.Mul(x, v)
		gram.Mul(v.T(), v)
		for c := range k {
			for i := range u.RawMatrix().Rows {
				u.Set(i, c, max(u.At(i, c)+(xv.At(i, c)-mat.Dot(u.RowView(i), gram.RowView(c)))/gram.At(c, c), 0))
			}
		}
	}
	for range iterations {
		sweep(x, w, h)
		sweep(x.T(), h, w)
	}
	var residual mat.Dense
	residual.Mul(w, h.T())
	residual.Sub(&residual, x)
	if expected := mat.Norm(&residual, 2) / mat.Norm(x, 2); math.Abs(model.RelativeError-expected) > 1e-10 {
		t.Errorf("the relative error is %v, expected %v", model.RelativeError, expected)
	}
}
