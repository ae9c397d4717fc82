package cpu

import (
	"cmp"
	"fmt"
	"runtime"
	"strings"

	"github.com/klauspost/cpuid/v2"

	"betanmf/internal/backend"
	"betanmf/internal/kernel"
	"betanmf/matrix"
)

// Name returns the processor and the instruction set in use, as in "AMD EPYC (AVX-512)".
func Name() string {
	level, _ := kernel.Chosen() // NewEngine reports the error
	return fmt.Sprintf("%s (%v)", cmp.Or(strings.TrimSpace(cpuid.CPU.BrandName), runtime.GOARCH), level)
}

// NewEngine returns an engine that reads a dense X in place, and converts a sparse X to SELL-C-σ.
func NewEngine(p backend.Problem) (backend.Engine, error) {
	level, err := kernel.Chosen()
	if err != nil {
		return nil, err
	}
	switch x := p.X.(type) {
	case *matrix.Sparse:
		return newSparseEngine(denseEngine{problem: p, level: level}, p.ImplicitValue())
	case *matrix.Blocks:
		return newBlockEngine(denseEngine{problem: p, level: level}, x), nil
	}
	return denseEngine{p, level, new(tileStore)}, nil
}

type denseEngine struct {
	problem backend.Problem
	level   kernel.Level
	tiles   *tileStore // shared by the runs, or nil for no packed tiles
}

func (h denseEngine) NewRun(k int, rule backend.Rule) (backend.Run, error) {
	if h.problem.Precision == matrix.F64 {
		return newRun[float64](h, k, rule).withFastPaths(h.tiles).toEngineRun()
	}
	return newRun[float32](h, k, rule).withFastPaths(h.tiles).toEngineRun()
}

func (denseEngine) Close() {}
