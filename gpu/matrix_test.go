//go:build cuda

package gpu

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/backend"
	"betanmf/internal/backend/reference"
	"betanmf/internal/inputerror"
	"betanmf/matrix"
)

func runInBothPrecisions(t *testing.T, test func(t *testing.T, d *Device, p matrix.Precision)) {
	d := requireDevice(t)
	for _, p := range []matrix.Precision{matrix.F32, matrix.F64} {
		t.Run(p.String(), func(t *testing.T) { test(t, d, p) })
	}
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func generateMatrix(rows, cols int, p matrix.Precision, entry func(i, j int) float64) *matrix.Dense {
	x := matrix.Zeros(rows, cols, p)
	for i := range rows {
		for j := range cols {
			x.Set(i, j, entry(i, j))
		}
	}
	return x
}

func newRandomMatrix(rows, cols int, p matrix.Precision, seed uint64) *matrix.Dense {
	return generateMatrix(rows, cols, p, func(i, j int) float64 { return backend.Random(seed, 5, i*cols+j, 3) })
}

func uploadMatrix(t testing.TB, d *Device, x *matrix.Dense) *Matrix {
	t.Helper()
	a, err := d.Upload(x, x.Precision())
	requireNoError(t, err)
	t.Cleanup(a.Free)
	return a
}

func expectEntries(t *testing.T, a *Matrix, expected *matrix.Dense) {
	t.Helper()
	got, err := a.Download()
	requireNoError(t, err)
	if got.Precision() != expected.Precision() || !mat.Equal(got, expected) {
		t.Errorf("got\n%v\nwant\n%v", mat.Formatted(got, mat.Excerpt(3)), mat.Formatted(expected, mat.Excerpt(3)))
	}
}

func TestUploadDownloadRoundTrip(t *testing.T) {
	runInBothPrecisions(t, func(t *testing.T, d *Device, p matrix.Precision) {
		// The last passes through the staging buffers more than once.
		for _, size := range [][2]int{{1, 1}, {9, 17}, {3001, 2999}} {
			x := newRandomMatrix(size[0], size[1], p, 1)
			expectEntries(t, uploadMatrix(t, d, x), x)
		}
	})
}

func TestElementwiseOperations(t *testing.T) {
	runInBothPrecisions(t, func(t *testing.T, d *Device, p matrix.Precision) {
		const rows, cols = 37, 70
		x, y := newRandomMatrix(rows, cols, p, 1), newRandomMatrix(rows, cols, p, 2)
		x.Set(3, 4, 0)
		y.Set(3, 4, 0)
		a, b := uploadMatrix(t, d, x), uploadMatrix(t, d, y)
		c, err := d.NewMatrix(rows, cols, p)
		requireNoError(t, err)
		defer c.Free()
		expectEntries(t, c, matrix.Zeros(rows, cols, p))

		requireNoError(t, c.Fill(0.1))
		expectEntries(t, c, generateMatrix(rows, cols, p, func(_, _ int) float64 { return 0.1 }))
		requireNoError(t, c.Randomize(9, 5, 3))
		expectEntries(t, c, newRandomMatrix(rows, cols, p, 9))
		requireNoError(t, c.Div(a, b))
		expectEntries(t, c, generateMatrix(rows, cols, p, func(i, j int) float64 {
			if i == 3 && j == 4 {
				return 0
			}
			return x.At(i, j) / y.At(i, j)
		}))
		requireNoError(t, a.Sub(a, b))
		expectEntries(t, a, generateMatrix(rows, cols, p, func(i, j int) float64 { return x.At(i, j) - y.At(i, j) }))
	})
}

func TestErrorsMatchTheReference(t *testing.T) {
	runInBothPrecisions(t, func(t *testing.T, d *Device, p matrix.Precision) {
		const m, n, k = 131, 77, 5
		x, w, h := newRandomMatrix(m, n, p, 1), newRandomMatrix(m, k, p, 2), newRandomMatrix(k, n, p, 3)
		f := backend.Factors{W: w.Gonum().RawMatrix().Data, H: mat.DenseCopyOf(h.T()).RawMatrix().Data}
		deviceX, deviceW, deviceH := uploadMatrix(t, d, x), uploadMatrix(t, d, w), uploadMatrix(t, d, h)
		expect := func(name string, got, expected float64) {
			if !(math.Abs(got/expected-1) < 50*p.Epsilon()) {
				t.Errorf("%s is %v, expected %v", name, got, expected)
			}
		}
		for _, beta := range []float64{0, 1, 0.5, 2, 2.7, -1} {
			got, err := BetaError(deviceX, deviceW, deviceH, beta)
			requireNoError(t, err)
			expect(fmt.Sprint("the error at β=", beta), got, reference.New(x, k, backend.Rule{}, f).Divergence(beta))
		}
		var residual mat.Dense
		residual.Mul(w, h)
		residual.Sub(x, &residual)
		got, err := FrobeniusError(deviceX, deviceW, deviceH)
		requireNoError(t, err)
		expect("the Frobenius error", got, mat.Norm(&residual, 2))

		x.Set(130, 76, 0)
		if got, err := BetaError(uploadMatrix(t, d, x), deviceW, deviceH, 0); !math.IsInf(got, 1) || err != nil {
			t.Errorf("with a zero in X, the error at β=0 is %v, %v; expected +Inf", got, err)
		}
	})
}

func TestInvalidOperandsAreInputErrors(t *testing.T) {
	d := requireDevice(t)
	a, wide := uploadMatrix(t, d, newRandomMatrix(3, 4, matrix.F32, 1)), uploadMatrix(t, d, newRandomMatrix(3, 5, matrix.F32, 1))
	double, freed := uploadMatrix(t, d, newRandomMatrix(3, 4, matrix.F64, 1)), uploadMatrix(t, d, newRandomMatrix(3, 4, matrix.F32, 1))
	freed.Free()
	_, errEmpty := d.NewMatrix(0, 4, matrix.F32)
	_, errHuge := d.NewMatrix(1<<20, 1<<20, matrix.F32)
	_, errShapes := BetaError(a, a, a, 1)
	for name, err := range map[string]error{
		"another shape": a.Div(a, wide), "another precision": a.Sub(a, double),
		"a freed operand": a.Sub(a, freed), "a freed result": freed.Fill(1),
		"no rows": errEmpty, "more than the GPU holds": errHuge, "factors that do not multiply": errShapes,
	} {
		if !errors.Is(err, inputerror.ErrInput) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	requireNoError(t, a.Fill(1)) // the device still works
}

func TestGoroutinesShareTheDevice(t *testing.T) {
	d := requireDevice(t)
	var wg sync.WaitGroup
	for seed := range uint64(8) {
		wg.Go(func() {
			x := newRandomMatrix(200, 300, matrix.F32, seed)
			for range 10 {
				a, err := d.Upload(x, matrix.F32)
				if err != nil {
					t.Error(err)
					return
				}
				if got, err := a.Download(); err != nil || !mat.Equal(got, x) {
					t.Errorf("goroutine %d did not get its matrix back: %v", seed, err)
				}
				a.Free()
			}
		})
	}
	wg.Wait()
}
