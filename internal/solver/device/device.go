// Package device chooses the processor and the storage of X for a fit, and opens the engine. Its
// choices depend on sizes and never on a clock, so that a rerun gives the same bits.
package device

import (
	"errors"
	"fmt"
	"math"
	"time"

	"betanmf/cluster"
	"betanmf/cpu"
	"betanmf/gpu"
	"betanmf/internal/backend"
	"betanmf/internal/parallel"
	"betanmf/internal/solver/formulation"
	"betanmf/matrix"
)

// Kind is a kind of processor.
type Kind string

// The kinds, which package nmf documents.
const (
	Auto Kind = "auto"
	CPU  Kind = "cpu"
	GPU  Kind = "gpu"
)

// Request is a fit that needs a device. Its options are those of package nmf.
type Request struct {
	*formulation.Formulation
	Kind              Kind
	Storage           Storage
	Memory, GPUMemory int
	Group             cluster.Group

	// Iterations is the result of EstimateIterations.
	Iterations float64
	// SVDWidth is 0, or the rank of a second run that the initialization needs.
	SVDWidth int
	// KeepX says that the host reads X after the engine is open.
	KeepX bool
	// FitCount is the number of fits like this one that could share a batch.
	FitCount int
}

// Device is an open engine.
type Device struct {
	Engine      backend.Engine
	Kind        Kind
	Name        string
	Storage     Storage
	StartupTime time.Duration
	// BatchSize is the number of fits that should share a batch.
	BatchSize int

	problem backend.Problem
}

// gpuStartupSeconds is about what it takes to load the driver and create a context, and
// minGPUIterationSeconds is the shortest iteration.
const gpuStartupSeconds, minGPUIterationSeconds = 0.25, 10e-6

// pcieBytesPerSecond is the rate of transfer to a GPU that is not the newest.
const pcieBytesPerSecond = 25e9

// EstimateIterations returns about how many iterations a fit takes.
func EstimateIterations(maxIter int, tol float64, isHALS bool) float64 {
	const typicalHALS, typicalMultiplicative = 300, 1000
	switch {
	case tol == 0:
		return float64(maxIter)
	case isHALS:
		return float64(min(maxIter, typicalHALS))
	}
	return float64(min(maxIter, typicalMultiplicative))
}

// ChoosesGPU reports whether kind takes the GPU for fits of so many iterations each, which would take the CPU cpuSeconds in all.
func ChoosesGPU(kind Kind, cpuSeconds, iterations float64) bool {
	return kind == GPU || kind == Auto && cpuSeconds > gpuStartupSeconds+minGPUIterationSeconds*iterations
}

// EstimateCPUSeconds returns about how long the fit would take on the CPU.
func (r Request) EstimateCPUSeconds() float64 {
	processCount := cluster.GetRankInfo(backend.Problem{X: r.X}.Group()).Size
	return r.estimateIterationSeconds(r.ChooseStorage(CPU), parallel.Threads(r.Threads)) * r.Iterations / float64(processCount)
}

// Open opens an engine, and a run on it, for work that would take the CPU cpuSeconds. It may
// change the storage of r.X, and empty an X that the fit owns.
func (r Request) Open(cpuSeconds float64) (*Device, backend.Run, error) {
	d := new(Device)
	// A build without CUDA asks too, so that it can report a GPU that goes unused.
	if ChoosesGPU(r.Kind, cpuSeconds, r.Iterations) || r.Kind == Auto && !gpu.Built {
		run, err := r.openKind(d, GPU)
		if err == nil || r.Kind == GPU {
			return d, run, err
		}
		if !errors.Is(err, gpu.ErrNoDevice) {
			r.AddNote("The fit ran on the CPU: %v.", err)
		}
	}
	run, err := r.openKind(d, CPU)
	return d, run, err
}

func (r Request) openKind(d *Device, kind Kind) (backend.Run, error) {
	if d.Kind, d.Storage = kind, r.ChooseStorage(kind); (backend.Problem{X: r.X}).Group() != nil {
		return r.openAsLeader(d)
	}
	return r.openLocally(d)
}

// openLocally opens this process's engine for d.Kind and d.Storage.
func (r Request) openLocally(d *Device) (backend.Run, error) {
	if d.Kind == CPU {
		d.Name = cpu.Name()
		return r.openEngine(d, cpu.NewEngine, false)
	}
	start := time.Now()
	handle, err := gpu.OpenFor(cluster.GetRankInfo(r.Group))
	if d.StartupTime += time.Since(start); err != nil {
		return nil, fmt.Errorf("cannot use the GPU: %w", err)
	}
	if d.Name = handle.Info().Name; r.GPUMemory > 0 {
		handle = handle.WithMemoryLimit(r.GPUMemory)
	}
	run, err := r.openEngine(d, handle.NewEngine, false)
	if !errors.Is(err, backend.ErrOutOfMemory) {
		return run, err
	}
	if r.Storage == StorageAuto && r.IsSparse() {
		d.Storage = SELL // the zeros would cross PCIe in each iteration
	}
	if r.Kind == Auto && r.GPUMemory == 0 && r.Group == nil && r.isCPUFasterThanStreaming(d.Storage, handle.MemoryLimit()) {
		return nil, errors.New("the matrix is larger than the GPU's memory, and to send it there in each iteration would be slower")
	}
	return r.openEngine(d, handle.NewEngine, true)
}

func (r Request) isCPUFasterThanStreaming(storage Storage, memoryLimit int) bool {
	bytes := float64(r.X.Bytes())
	bytesOnGPU := EstimateInputBytes(bytes, true)
	if storage == Dense {
		bytesOnGPU = r.getDenseBytesOnGPU()
	}
	return r.estimateIterationSeconds(r.ChooseStorage(CPU), parallel.Threads(r.Threads)) < bytes*(1-float64(memoryLimit)/bytesOnGPU)/pcieBytesPerSecond
}

func (r Request) openEngine(d *Device, newEngine func(backend.Problem) (backend.Engine, error), stream bool) (run backend.Run, err error) {
	if err := r.prepareProblem(d, stream); err != nil {
		return nil, err
	}
	if d.Engine, err = newEngine(d.problem); err != nil {
		return nil, err
	}
	if run, err = d.Engine.NewRun(r.K, r.Rule); err == nil && d.Kind == GPU {
		if err = r.checkSecondRunsFit(d); err != nil {
			run.Close()
		}
	}
	if err != nil {
		d.Engine.Close()
		return nil, err
	}
	return run, nil
}

// checkSecondRunsFit opens and closes each run that must later fit in the GPU's memory beside the fit's own.
func (r Request) checkSecondRunsFit(d *Device) error {
	tryRun := func(k int, beta float64) error {
		run, err := d.Engine.NewRun(k, backend.NewRule(beta, r.Scaling.Precision))
		if err == nil {
			run.Close()
		}
		return err
	}
	if r.SVDWidth > 0 {
		if err := tryRun(r.SVDWidth, 2); err != nil {
			return err
		}
	}
	if d.problem.Group() != nil && r.Rule.Beta != 1 {
		return tryRun(r.K, 1) // for the shares, which a single process can leave to OpenCPUFallback
	}
	return nil
}

// OpenCPUFallback opens a second engine, for a GPU that has no memory for another run. A GPU's
// engine leaves X intact on the host.
func (d *Device) OpenCPUFallback() (backend.Engine, error) {
	problem := d.problem
	problem.Consume = false
	return cpu.NewEngine(problem)
}

// Anticipate starts the GPU in the background, if r would choose it for r.FitCount fits of a
// square matrix with so many entries. r needs no Formulation.
func (r Request) Anticipate(entryCount, k int, beta float64, p matrix.Precision, threads int) {
	side := int(math.Sqrt(float64(max(entryCount, 0)))) + 1
	if seconds := cpu.IterationSeconds(side, side, k, beta, p, parallel.Threads(threads)); ChoosesGPU(r.Kind, seconds*r.Iterations*float64(r.FitCount), r.Iterations) {
		go func() { _, _ = gpu.OpenFor(cluster.GetRankInfo(r.Group)) }() // the fit gets the same error
	}
}
