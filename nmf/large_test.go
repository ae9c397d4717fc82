package nmf_test

import (
	"os"
	"testing"

	"betanmf/internal/parallel"
	"betanmf/matrix"
	"betanmf/nmf"
)

// An index that wraps at 2³¹ or 2³² would take another row's entries, and spoil
// the fit of this rank-1 matrix.
func TestMoreThanFourBillionEntries(t *testing.T) {
	if os.Getenv("BETANMF_LARGE_TESTS") == "" {
		t.Skip("this needs 18 GB of memory; set BETANMF_LARGE_TESTS=1 to run it")
	}
	const m, n = 66001, 65537
	row, column := func(i int) float32 { return float32(1 + i%251) }, func(j int) float32 { return float32(1 + j%127) }
	x := matrix.Zeros(m, n, matrix.F32)
	values := matrix.Values[float32](x)
	parallel.For(0, m, func(i int) {
		for j := range n {
			values[i*n+j] = row(i) * column(j)
		}
	})
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		o.Solver = nmf.SolverMU
		for _, beta := range []float64{1, 2} {
			model := fit(t, x, 1, withFixedIterations(o, beta, 12)) // the first ten may use TF32
			last := model.W.At(m-1, 0) * model.H.At(0, n-1)
			if model.RelativeError > 1e-5 || !isWithin(last, x.At(m-1, n-1), 1e-5) {
				t.Errorf("β=%g: the relative error is %g, and the last entry %g, expected %g", beta, model.RelativeError, last, x.At(m-1, n-1))
			}
		}
	})
}
