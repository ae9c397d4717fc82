//go:build cuda

package gpu

import (
	"errors"
	"slices"
	"testing"

	"betanmf/cluster"
	"betanmf/gpu/internal/engine"
	"betanmf/internal/backend"
	"betanmf/internal/backend/conformance"
	"betanmf/internal/inputerror"
	"betanmf/matrix"
)

// newStreamingFactory returns a factory that divides X into about seven blocks, and keeps a third resident.
func newStreamingFactory(base engine.Config) conformance.Factory {
	return func(p backend.Problem) (backend.Engine, error) {
		c := base
		p.Stream, c.GetBlockBytes, c.MaxResidentFraction = true, func(int) int { return p.X.Bytes() / 6 }, 0.34
		return c.NewEngine(p)
	}
}

func TestConformanceOfStreams(t *testing.T) {
	conformance.RunMixed(t, newStreamingFactory(engine.NewConfig(requireDevice(t).handle)), matrix.F32)
}

func TestConformanceOfStreamsInLargePlans(t *testing.T) {
	conformance.RunMixed(t, conformance.InBlocks(newStreamingFactory(newLargeConfig(t))), matrix.F64)
}

func TestConformanceOverProcesses(t *testing.T) {
	requireDevice(t)
	conformance.RunMixed(t, conformance.AcrossProcesses(t, func(rank cluster.RankInfo) conformance.Factory {
		d, err := OpenFor(rank)
		requireNoError(t, err)
		return newConfig(d).NewEngine
	}), matrix.F32)
}

// The limit allows a part of X to be resident, and a second run evicts some of it.
func TestMemoryLimitIsEnforcedAndPreservesResults(t *testing.T) {
	const m, n, k, limit = 40003, 1001, 24, 96 << 20
	d, x := requireDevice(t), newRandomMatrix(m, n, matrix.F32, 1)
	d = d.WithMemoryLimit(limit)
	p := backend.Problem{X: x, Scale: 1}
	if _, err := newConfig(d).NewEngine(p); !errors.Is(err, backend.ErrOutOfMemory) || !errors.Is(err, inputerror.ErrInput) {
		t.Fatalf("a matrix over the limit gave %v", err)
	}
	p.Stream = true
	e, err := newConfig(d).NewEngine(p)
	requireNoError(t, err)
	var runs []backend.Run
	var results [][]float64
	for range 2 {
		r, err := e.NewRun(k, backend.NewRule(1, matrix.F32))
		requireNoError(t, err)
		runs = append(runs, r)
		for _, r := range runs {
			requireNoError(t, errors.Join(r.Randomize(1, 0.3), r.Iterate(backend.Steps{Momenta: make([]float64, 3)})))
			f, err := r.Factors(backend.Current)
			requireNoError(t, err)
			results = append(results, slices.Concat(f.W, f.H))
		}
		if remaining := d.handle.GetRemainingQuota(); remaining < 0 || remaining > limit/8 {
			t.Errorf("%d bytes of the %d are unused", remaining, limit)
		}
	}
	for _, got := range results[1:] {
		if !slices.Equal(got, results[0]) {
			t.Error("the factors depend on which blocks are resident")
		}
	}
	runs[0].Close()
	runs[1].Close()
	if e.Close(); d.handle.GetRemainingQuota() != limit {
		t.Errorf("%d bytes were not freed", limit-d.handle.GetRemainingQuota())
	}
}

func TestMemoryLimitsAreIndependent(t *testing.T) {
	const limit = 6 << 20
	d, p := requireDevice(t), backend.Problem{X: newRandomMatrix(1024, 1024, matrix.F32, 1), Scale: 1} // 4 MiB
	first, second, before := d.WithMemoryLimit(limit), d.WithMemoryLimit(limit), d.handle.GetRemainingQuota()
	var engines []backend.Engine
	for _, handle := range []*Device{first, second, d, d} {
		e, err := newConfig(handle).NewEngine(p)
		requireNoError(t, err)
		engines = append(engines, e)
	}
	if _, err := newConfig(first).NewEngine(p); !errors.Is(err, backend.ErrOutOfMemory) {
		t.Errorf("a second matrix under the first limit gave %v", err)
	}
	for _, e := range engines {
		e.Close()
	}
	if first.handle.GetRemainingQuota() != limit || d.handle.GetRemainingQuota() != before {
		t.Errorf("%d and %d bytes remain, expected %d and %d", first.handle.GetRemainingQuota(), d.handle.GetRemainingQuota(), limit, before)
	}
}
