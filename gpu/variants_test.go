//go:build cuda

package gpu

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"betanmf/gpu/internal/dense"
	"betanmf/gpu/internal/engine"
	"betanmf/internal/backend"
	"betanmf/internal/backend/reference"
	"betanmf/internal/objective"
	"betanmf/matrix"
)

// This runs the streaming kernels at each width, with more stages than a ring
// holds, on matrices small enough for compute-sanitizer's racecheck.
func TestEveryVariant(t *testing.T) {
	c := newLargeConfig(t)
	const m, n = 9, 170
	for _, p := range []matrix.Precision{matrix.F32, matrix.F64} {
		x := generateMatrix(m, n, p, func(i, j int) float64 { return math.Ceil(backend.Random(1, 5, i*n+j, 3)) })
		for _, hints := range []backend.Problem{{}, {Counts: true, Max: 3}, {Counts: true, Max: 1 << 8}, {ReadBound: true, MinPositive: 1, Max: 3}} {
			hints.X, hints.Scale, hints.Precision = x, 1, p
			e, err := c.NewEngine(hints)
			requireNoError(t, err)
			for _, k := range []int{8, 16, 32, 48, 64, 80, 96, 128, 160, 192, 200} {
				for _, beta := range []float64{2, 1, 0} {
					t.Run(fmt.Sprintf("%v/encoding=%d/k=%d/β=%g", p, dense.ChoosePacking(hints).Encoding, k, beta), func(t *testing.T) {
						checkBothArithmetics(t, e, reference.New(x, k, backend.NewRule(beta, p), backend.RandomFactors(m, n, k, 1, 0.3)))
					})
				}
			}
			e.Close()
		}
	}
}

func TestEncodingsAllocateExpectedBytes(t *testing.T) {
	const m, n, limit = 2048, 4096, 64 << 20
	d, x := requireDevice(t), matrix.Zeros(m, n, matrix.F32)
	d = d.WithMemoryLimit(limit)
	for _, c := range []struct {
		hints    backend.Problem
		encoding dense.Encoding
		bytes    int
	}{
		{backend.Problem{Counts: true, Max: 255, Precision: matrix.F64}, dense.Count8, 1},
		{backend.Problem{Counts: true, Max: 256}, dense.Count16, 2},
		{backend.Problem{ReadBound: true, MinPositive: 0x1p-62, Max: 0.99}, dense.Planes, 4},
		{backend.Problem{ReadBound: true, MinPositive: 0x1p-62, Max: 1}, dense.Plain, 4},
	} {
		c.hints.X, c.hints.Scale = x, 1
		e, err := newConfig(d).NewEngine(c.hints)
		requireNoError(t, err)
		if got, allocated := e.(*engine.Engine).X.View.Encoding, limit-d.handle.GetRemainingQuota(); got != c.encoding || allocated != m*n*c.bytes {
			t.Errorf("encoding %d takes %d bytes; expected encoding %d, at %d an entry", got, allocated, c.encoding, c.bytes)
		}
		e.Close()
	}
}

func checkBothArithmetics(t *testing.T, e backend.Engine, expected *reference.Run) {
	if expected.Rule.Beta == 2 && expected.K <= 80 {
		expected.Rule.Method = backend.HALS
		expected.Rule.Sides = [2]backend.SideRule{{Sweeps: 2}, {Sweeps: 2, Regularizers: []objective.Regularizer{&objective.ElasticNet{L1: make([]float64, expected.K), L2: slices.Repeat([]float64{1}, expected.K), UnitNormPartner: true}}}}
	}
	r, err := e.NewRun(expected.K, expected.Rule)
	requireNoError(t, err)
	defer r.Close()
	requireNoError(t, r.SetFactors(backend.Current, expected.Current))
	for _, a := range []backend.Arithmetic{backend.Exact, backend.TF32} {
		steps := backend.Steps{Momenta: []float64{0}, Arithmetic: a}
		requireNoError(t, r.Iterate(steps))
		expected.Iterate(steps)
	}
	got, err := r.Divergence(expected.Rule.Beta)
	requireNoError(t, err)
	if loss := expected.Divergence(expected.Rule.Beta); !(math.Abs(got/loss-1) < 0.01) {
		t.Errorf("D is %g, expected %g", got, loss)
	}
}
