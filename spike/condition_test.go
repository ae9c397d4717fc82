package spike

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/matrix"
)

func TestConditionBoundIsAnUpperBound(t *testing.T) {
	rng, finite := rand.New(rand.NewPCG(1, 2)), 0
	for range 500 {
		n := 1 + rng.IntN(9)
		a := mat.NewDense(n, n, nil)
		for range 2 * n {
			if i, j, v := rng.IntN(n), rng.IntN(n), rng.NormFloat64(); i != j && a.At(i, j) == 0 {
				a.Set(i, j, v)
				a.Set(j, i, v)
				a.Set(i, i, a.At(i, i)+math.Abs(v))
				a.Set(j, j, a.At(j, j)+math.Abs(v))
			}
		}
		i := rng.IntN(n) // gets an excess, a deficit or neither
		a.Set(i, i, a.At(i, i)*[]float64{1.5, 1.001, 1, 0.9}[rng.IntN(4)])
		bound := boundConditionNumber(matrix.Arrays[float64](matrix.FromGonum(a).Sparse(false, 1)))
		if actual := mat.Cond(a, 2); !(bound >= actual) && !math.IsInf(bound, 1) {
			t.Fatalf("the bound is %g, and the condition number %g:\n%v", bound, actual, mat.Formatted(a))
		}
		if !math.IsInf(bound, 1) {
			finite++
		}
	}
	if finite < 100 {
		t.Errorf("only %d matrices had a bound", finite)
	}
}
