//go:build cuda

package gpu

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"betanmf/internal/inputerror"
	"betanmf/internal/spiketest"
	"betanmf/matrix"
)

func TestSPIKE(t *testing.T) { spiketest.Run(t, requireDevice(t)) }

func newSmoother[T matrix.Float](t *testing.T) spiketest.Smoother[T] {
	return func(rows, cols int, x, d, lambdas []T) error {
		l, err := NewLaplacian[T](requireDevice(t), rows, cols, len(lambdas))
		requireNoError(t, err)
		defer l.Free()
		v := uploadVector(t, x)
		return errors.Join(l.Solve(v, uploadVector(t, d), uploadVector(t, lambdas)), v.Download(x))
	}
}

func TestLaplaciansAreExactAtAnyWeight(t *testing.T) {
	more := [][2]int{{1, 600_001}, {32, 33}, {70, 64}, {65, 66}, {128, 129}}
	spiketest.Laplacians(t, newSmoother[float32](t), more...)
	spiketest.Laplacians(t, newSmoother[float64](t), more...)
}

func checkTridiagonalBatches[T matrix.Float](t *testing.T, tolerance float64) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, shape := range [][2]int{{1, 5}, {2, 3000}, {7, 1000}, {256, 17}, {1025, 3}, {2048, 2}, {2049, 3}, {530_000, 2}} {
		n, systems := shape[0], shape[1]
		var arrays [4][]T
		for i := range arrays {
			for range n * systems {
				arrays[i] = append(arrays[i], T(2*rng.Float64()-1))
			}
		}
		expected, lower, diagonal, upper, x := arrays[0], arrays[1], arrays[2], arrays[3], make([]T, n*systems)
		for i := range x {
			diagonal[i] += T(math.Copysign(2, float64(diagonal[i])))
			if x[i] = diagonal[i] * expected[i]; i%n > 0 {
				x[i] += lower[i] * expected[i-1]
			}
			if (i+1)%n > 0 {
				x[i] += upper[i] * expected[i+1]
			}
		}
		batch, err := NewTridiagonal[T](requireDevice(t), n, systems)
		requireNoError(t, err)
		v := uploadVector(t, x)
		requireNoError(t, errors.Join(batch.Solve(v, uploadVector(t, lower), uploadVector(t, diagonal), uploadVector(t, upper)), v.Download(x)))
		for i := range x {
			if !(math.Abs(float64(x[i]-expected[i])) < tolerance) {
				t.Fatalf("%d systems of %d: x[%d] is %g, expected %g", systems, n, i, x[i], expected[i])
			}
		}
		short := batch.Solve(v, v, uploadVector(t, x[1:]), v)
		if batch.Free(); !errors.Is(short, inputerror.ErrInput) || !errors.Is(batch.Solve(v, v, v, v), inputerror.ErrInput) {
			t.Error("a short vector or a freed batch was accepted")
		}
	}
}

func TestTridiagonalBatches(t *testing.T) {
	checkTridiagonalBatches[float32](t, 1e-5)
	checkTridiagonalBatches[float64](t, 1e-13)
}
