//go:build cuda

package engine

import (
	"cmp"
	"slices"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/cuda"
	"betanmf/gpu/internal/dense"
	"betanmf/gpu/internal/driver"
	"betanmf/gpu/internal/sparse"
	"betanmf/internal/backend"
	"betanmf/internal/objective"
	"betanmf/matrix"
)

// run implements backend.BlockRun.
type run struct {
	engine *Engine
	k      int
	rule   backend.Rule

	slots      [backend.Slots][2]dense.Matrix // by slot and side
	laplacians [2]*sparse.SELL                // nil for a side that is not smoothed
	penalties  [2]objective.Coefficients      // from GetConstantPenalties
	loss       lossReducer
	allReduce  allReduceBuffer

	// workspace is one allocation with the momenta, the constant penalties and the plans' scratch memory.
	workspace, momenta cu.DevicePtr
	stream             *cu.Stream // on which Iterate runs
	fork               *cuda.Fork

	planner       planner                   // in its state before any launch is planned
	iterations    map[planKey][]cuda.Launch // for a resident X
	graphs        map[planKey]*driver.Graph
	passes        map[passKey][]cuda.Launch // for a streamed X, planned on first use
	layoutVersion int                       // of the stream, when the plans were made
	sums          [2]sumsPlan
	norms         normsPlan
}

// planKey has the fields of backend.Steps that change the launches.
type planKey struct {
	arithmetic backend.Arithmetic
	isMonotone bool
}

// passKey has the properties of a pass's half-steps that change the launches.
type passKey struct {
	updatesSide [2]bool
	planKey
}

// For a small problem, a launch takes the host longer than its kernel runs, so a short plan is
// replayed from a CUDA graph of several iterations.
const (
	graphIterations  = 10
	maxGraphLaunches = 80 // in one iteration
)

func (r *run) initialize() (err error) {
	e, d, precision := r.engine, r.engine.Device, r.engine.X.View.Precision
	if r.penalties, err = GetConstantPenalties(r.rule, r.k); err != nil {
		return err
	}
	stream, err := cu.MakeStream(cu.NonBlocking)
	if err != nil {
		return err
	}
	r.stream = &stream
	if r.fork, err = cuda.NewFork(); err != nil {
		return err
	}
	for slot := range backend.Slots {
		if r.rule.Extrapolation == backend.NoExtrapolation && (slot == backend.Previous || slot == backend.SavedPrevious) {
			continue
		}
		for side, rows := range []int{e.Rows, e.Cols} {
			if r.slots[slot][side], err = dense.Allocate(d, rows, r.k, precision, dense.Packing{}); err != nil {
				return err
			}
		}
	}
	if err := r.uploadLaplacians(); err != nil {
		return err
	}
	// The first planning finds the size of the workspace, and the second has its address.
	bytes, err := r.makePlans()
	if err != nil {
		return err
	}
	if r.workspace, err = d.Allocate(bytes, "the update"); err != nil {
		return err
	}
	if _, err = r.makePlans(); err != nil {
		return err
	}
	err = r.loss.reserveMemory(r.getLossPlanners())
	for side, dst := range r.planner.constantPenalties {
		err = cmp.Or(err, r.enqueueValues(dst.l1, r.penalties[side].L1, precision), r.enqueueValues(dst.l2, r.penalties[side].L2, precision))
	}
	return err
}

// newPlanner returns a planner for all of X and the current factors, without the rule.
func (r *run) newPlanner() planner {
	e, current, previous := r.engine, r.slots[backend.Current], r.slots[backend.Previous]
	return planner{
		Config: e.Config, k: r.k, precision: e.X.View.Precision, x: e.X, rowCounts: [2]int{e.Rows, e.Cols}, arena: cuda.Arena{Alignment: 256},
		factors:  [2]dense.View{current[backend.W].View, current[backend.H].View},
		previous: [2]dense.View{previous[backend.W].View, previous[backend.H].View},
	}
}

// makePlans plans the run's launches, and returns the size of the workspace that they need.
func (r *run) makePlans() (bytes int, err error) {
	p := r.newPlanner()
	p.rule, p.arena.Base, p.laplacians, p.fork = r.rule, r.workspace, r.laplacians, r.fork
	p.stream, p.group, p.allReduce = r.engine.stream, r.engine.group, &r.allReduce
	r.momenta = p.arena.Allocate(8 * graphIterations)
	momentum := new(r.momenta)
	if p.momenta = [2]*cu.DevicePtr{momentum, momentum}; p.stream != nil { // a pass may have half-steps of two iterations
		p.momenta[backend.H] = new(r.momenta + 8)
	}
	for side, coefficients := range r.penalties {
		if coefficients.L1 != nil {
			p.constantPenalties[side] = p.allocatePenalties()
		}
	}
	r.planner, r.iterations, r.passes = p, map[planKey][]cuda.Launch{}, map[passKey][]cuda.Launch{}
	for _, arithmetic := range []backend.Arithmetic{backend.Exact, backend.TF32} {
		if p.stream != nil {
			p.measurePasses(arithmetic)
			continue
		}
		for _, key := range []planKey{{arithmetic, false}, {arithmetic, true}} {
			r.iterations[key] = p.planIteration(key)
		}
	}
	r.sums, r.norms = [2]sumsPlan{p.newSumsPlan(backend.W), p.newSumsPlan(backend.H)}, p.newNormsPlan()
	return p.arena.Peak, p.err
}

// refreshPlans plans again if the blocks of a streamed X have moved.
func (r *run) refreshPlans() (err error) {
	if stream := r.engine.stream; stream != nil && r.layoutVersion != stream.LayoutVersion {
		r.layoutVersion = stream.LayoutVersion
		_, err = r.makePlans()
	}
	return err
}

// enqueueValues copies a few values to the device, in precision p.
func (r *run) enqueueValues(dst cu.DevicePtr, values []float64, p matrix.Precision) error {
	if len(values) == 0 {
		return nil
	}
	row, err := matrix.New(1, len(values), values)
	if err != nil {
		return err
	}
	return cuda.EnqueueCopyToDevice(dst, row.Copy(p).Raw(), r.engine.Device.Stream)
}

func (r *run) Iterate(steps backend.Steps) error {
	return r.engine.Device.DoOnStream(*r.stream, func() error {
		for momenta := range slices.Chunk(steps.Momenta, graphIterations) {
			if err := r.enqueueIterations(planKey{steps.Arithmetic, steps.Monotone}, momenta); err != nil {
				return err
			}
		}
		return nil
	})
}

// enqueueIterations enqueues one iteration for each of at most graphIterations momenta.
func (r *run) enqueueIterations(key planKey, momenta []float64) (err error) {
	if r.rule.Extrapolation != backend.NoExtrapolation {
		if err := r.enqueueValues(r.momenta, momenta, matrix.F64); err != nil {
			return err
		}
	}
	d, launches := r.engine.Device, r.iterations[key]
	enqueueAll := func() (err error) {
		for i := 0; i < len(momenta) && err == nil; i++ {
			*r.planner.momenta[backend.W] = r.momenta + cu.DevicePtr(8*i) // both sides share this parameter
			err = d.Enqueue(launches...)
		}
		return err
	}
	if len(momenta) < graphIterations || len(launches) > maxGraphLaunches {
		return enqueueAll()
	}
	if r.graphs[key] == nil {
		graph, err := driver.Record(d.Stream, enqueueAll)
		if err != nil {
			return err
		}
		r.graphs[key] = graph
	}
	return r.graphs[key].Launch(d.Stream)
}

func (r *run) Pass(steps []backend.HalfStep) error {
	key, momenta := passKey{planKey: planKey{steps[0].Arithmetic, steps[0].Monotone}}, make([]float64, 2)
	for _, step := range steps {
		key.updatesSide[step.Side], momenta[step.Side] = true, step.Momentum
	}
	return r.engine.Device.Do(func() error {
		if err := r.refreshPlans(); err != nil {
			return err
		}
		if r.passes[key] == nil {
			p := r.planner
			if p.rule.ComposeOverlapped(&p, backend.W, steps); p.err != nil {
				return p.err
			}
			r.passes[key] = p.launches
		}
		return cmp.Or(r.enqueueValues(r.momenta, momenta, matrix.F64), r.engine.Device.Enqueue(r.passes[key]...))
	})
}

func (r *run) Close() {
	d := r.engine.Device
	d.DoCleanup(func() {
		for slot := range r.slots {
			d.Free(&r.slots[slot][backend.W].View.Data, &r.slots[slot][backend.H].View.Data)
		}
		r.loss.free()
		r.allReduce.free()
		r.laplacians[backend.W].Free()
		r.laplacians[backend.H].Free()
		if d.Free(&r.workspace); r.stream != nil {
			_ = r.stream.Destroy()
		}
		r.fork.Destroy()
		for _, graph := range r.graphs {
			_ = graph.Destroy()
		}
	})
}
