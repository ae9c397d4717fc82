package nmf_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/gpu"
	"betanmf/internal/objective"
	"betanmf/nmf"
)

// onEachDevice runs test with options that name the CPU, and then the GPU.
func onEachDevice(t *testing.T, test func(t *testing.T, o nmf.Options)) {
	t.Run("cpu", func(t *testing.T) { test(t, nmf.Options{Device: nmf.DeviceCPU}) })
	t.Run("gpu", func(t *testing.T) {
		requireGPU(t)
		test(t, nmf.Options{Device: nmf.DeviceGPU})
	})
}

func requireGPU(t *testing.T) {
	t.Helper()
	if _, err := gpu.Open(); err != nil && os.Getenv("BETANMF_REQUIRE_GPU") != "" {
		t.Fatal(err)
	} else if errors.Is(err, gpu.ErrNoDevice) || !gpu.Built {
		t.Skip(err)
	}
}

func fit(t *testing.T, x mat.Matrix, k int, o nmf.Options) *nmf.Model {
	t.Helper()
	model, err := nmf.Fit(t.Context(), x, k, o)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

// withFixedIterations returns o for a fit of the given β and number of iterations.
func withFixedIterations(o nmf.Options, beta float64, iterations int) nmf.Options {
	o.Beta, o.MaxIter, o.Tol = &beta, iterations, new(0.0)
	return o
}

// newRankTwoMatrix is [[1,0],[2,1],[0,3],[1,1]] · [[1,2,0,1],[0,1,3,2]].
func newRankTwoMatrix() *mat.Dense {
	return mat.NewDense(4, 4, []float64{1, 2, 0, 1, 2, 5, 3, 4, 0, 3, 9, 6, 1, 3, 3, 3})
}

func generate(m, n int, entry func(i, j int) float64) *mat.Dense {
	x := mat.NewDense(m, n, nil)
	x.Apply(func(i, j int, _ float64) float64 { return entry(i, j) }, x)
	return x
}

// generatePlanted returns a positive matrix of rank k, times log-normal noise of the given size.
func generatePlanted(m, n, k int, noise float64) *mat.Dense {
	rng := rand.New(rand.NewPCG(uint64(m), uint64(n)))
	skewed := func(_, _ int) float64 { return 0.01 + math.Pow(rng.Float64(), 4) }
	x := multiply(generate(m, k, skewed), generate(k, n, skewed))
	return generate(m, n, func(i, j int) float64 { return float64(float32(x.At(i, j) * math.Exp(noise*rng.NormFloat64()))) })
}

func multiply(w, h mat.Matrix) *mat.Dense {
	var s mat.Dense
	s.Mul(mat.DenseCopyOf(w), mat.DenseCopyOf(h))
	return &s
}

func scaleMatrix(x mat.Matrix, c float64) *mat.Dense {
	var y mat.Dense
	y.Scale(c, x)
	return &y
}

// computeDivergence returns the model's divergence from x, in float64.
func computeDivergence(x mat.Matrix, model *nmf.Model, beta float64) float64 {
	s := multiply(model.W, model.H)
	s.Apply(func(i, j int, v float64) float64 {
		if math.IsNaN(x.At(i, j)) {
			return 0
		}
		return objective.Divergence(beta, x.At(i, j), v)
	}, s)
	return mat.Sum(s)
}

func isWithin(got, expected, tolerance float64) bool {
	return math.Abs(got-expected) <= tolerance*math.Abs(expected)
}

func hasNote(model *nmf.Model, words string) bool {
	return slices.ContainsFunc(model.Notes, func(note string) bool { return strings.Contains(note, words) })
}
