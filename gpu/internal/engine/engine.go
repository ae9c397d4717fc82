//go:build cuda

// Package engine implements backend.Engine on a GPU. A planner records each half-step as a list
// of kernel launches, and a run replays those lists.
//
// The exported functions and the methods of the backend interfaces call Device.Do themselves.
package engine

import (
	"errors"

	"betanmf/cluster"
	"betanmf/gpu/internal/cuda"
	"betanmf/gpu/internal/driver"
	"betanmf/gpu/internal/input"
	"betanmf/internal/backend"
	"betanmf/internal/intmath"
	"betanmf/matrix"
)

// Config is a device, and the thresholds by which launches are planned for it. Tests change
// the thresholds to make small matrices take the code paths of large ones.
type Config struct {
	Device *cuda.Device
	// SmallWork is the m·n·k below which launches cost more than arithmetic.
	SmallWork int
	// StripBytes is the size of a strip of X, unless a dense X would have more than maxStrips.
	StripBytes int
	// MaxWaves limits the blocks that splitting a product adds, in multiples of the resident blocks.
	MaxWaves int
	// TraversalWaves is the minimum number of blocks of a sparse traversal for each multiprocessor.
	TraversalWaves int
	// GetBlockBytes returns the size of a streamed block under the given memory limit.
	GetBlockBytes func(memoryLimit int) int
	// MaxResidentFraction limits the fraction of a streamed X that stays on the device.
	MaxResidentFraction float64
}

// NewConfig returns the default thresholds.
func NewConfig(d *cuda.Device) Config {
	return Config{Device: d, SmallWork: 1 << 27, StripBytes: 64 << 20, MaxWaves: 8, TraversalWaves: 4, GetBlockBytes: backend.BlockBytes, MaxResidentFraction: 1}
}

// NewEngine copies p.X to the device, or as much of it as fits if it may be streamed.
func (c Config) NewEngine(p backend.Problem) (_ backend.Engine, err error) {
	e := &Engine{Config: &c, Threads: p.Threads}
	if _, isInBlocks := p.X.(*matrix.Blocks); isInBlocks || p.Stream {
		isSparse, _ := matrix.Form(p.X) // sparse blocks take more launches, so they are larger
		if e.stream, err = input.NewStream(c.Device, p, c.GetBlockBytes(c.Device.MemoryLimit()<<intmath.Bit(isSparse))); err != nil {
			return nil, err
		}
		e.X, e.Rows, e.Cols, e.group = e.stream.Shape, e.stream.Rows, e.stream.Cols, p.Group()
		return backend.NewPassEngine(streamingEngine{e}, p, e.stream.IsTransposed), nil
	}
	if e.X, err = input.Load(c.Device, p, p.ImplicitValue()); err != nil {
		return nil, err
	}
	if e.Rows, e.Cols = p.X.Dims(); e.X.Sparse != nil {
		return sparseEngine{e}, nil
	}
	return e, nil
}

// Engine is the backend.Engine for a dense, resident X. The engines for other X embed it.
type Engine struct {
	*Config
	X          input.Matrix // only the shape, if X is streamed
	Rows, Cols int
	Threads    int
	stream     *input.Stream // nil unless X is streamed
	group      cluster.Group // the processes that share a streamed X, or nil
}

// NewRun allocates all the memory that the run needs, so that it cannot run out later.
func (e *Engine) NewRun(k int, rule backend.Rule) (backend.Run, error) {
	r := &run{engine: e, k: k, rule: rule, loss: lossReducer{Config: e.Config}, graphs: map[planKey]*driver.Graph{}}
	if err := e.Device.Do(r.initialize); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close frees X.
func (e *Engine) Close() { e.X.Close(e.Device) }

// CountConcurrentRuns returns how many runs to execute at once, each on its own stream, given the
// number of multiplications in a pass. A short pass leaves much of the device idle.
func CountConcurrentRuns(multiplications int) int {
	if multiplications > 1<<29 {
		return 1
	}
	return 8
}

// sparseEngine is the backend.ConcurrentEngine for a sparse, resident X.
type sparseEngine struct{ *Engine }

func (e sparseEngine) MaxConcurrentRuns(k int, rule backend.Rule) int {
	const entryCost = 8 // of a stored entry, relative to a dense one
	if e.X.Sparse.ImplicitValue != backend.ImplicitMissing && rule.Beta != 1 && rule.Beta != 2 {
		return CountConcurrentRuns(e.Rows * e.Cols * k)
	}
	return CountConcurrentRuns(entryCost * e.X.Sparse.Sides[backend.W].Stored * k)
}

func (e sparseEngine) Partition(int) backend.Engine { return e }

// streamingEngine is the engine for an X in blocks. Its runs are used as backend.BlockRuns.
type streamingEngine struct{ *Engine }

// NewRun evicts resident blocks if the run needs their memory, and then fills the free memory with blocks.
func (e streamingEngine) NewRun(k int, rule backend.Rule) (backend.Run, error) {
	r, err := e.Engine.NewRun(k, rule)
	if errors.Is(err, backend.ErrOutOfMemory) && !e.stream.IsResident() {
		if err = e.Device.Do(e.stream.EvictBlocks); err == nil {
			r, err = e.Engine.NewRun(k, rule)
		}
	}
	if err != nil {
		return nil, err
	}
	// The loss over every entry of a sparse block allocates on first use: at most a float64 for 4,096 entries.
	reservedBytes := 0
	for _, b := range e.stream.Blocks {
		reservedBytes = max(reservedBytes, b.X.View.Entries()/512+4096)
	}
	if err := e.Device.Do(func() error { return e.stream.MakeBlocksResident(reservedBytes, e.MaxResidentFraction) }); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (e streamingEngine) ResidentFraction() float64 { return e.stream.GetResidentFraction() }

func (e streamingEngine) Close() { e.stream.Close() }
