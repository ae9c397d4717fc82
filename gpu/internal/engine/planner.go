//go:build cuda

package engine

import (
	"cmp"
	"slices"

	"gorgonia.org/cu"

	"betanmf/cluster"
	"betanmf/gpu/internal/cuda"
	"betanmf/gpu/internal/dense"
	"betanmf/gpu/internal/input"
	"betanmf/gpu/internal/sparse"
	"betanmf/internal/backend"
	"betanmf/internal/intmath"
	"betanmf/matrix"
)

// planner records the launches of a run. It implements backend.Overlapper. Its choices depend on the
// shapes, the rule and the GPU, and never on timing, so that runs are reproducible.
//
// U is the factor that a half-step updates, and V is the other factor. Arrays of two are indexed by side.
type planner struct {
	*Config
	rule              backend.Rule
	k                 int
	precision         matrix.Precision
	x                 input.Matrix
	factors, previous [2]dense.View
	rowCounts         [2]int           // of the factors, without padding
	momenta           [2]*cu.DevicePtr // the kernel parameter that points to each half-step's momentum
	constantPenalties [2]penalties
	penalties         [2]penalties    // set by Prepare
	stiffness         cu.DevicePtr    // set by Prepare, if the rule is smoothed
	laplacians        [2]*sparse.SELL // nil for a side that is not smoothed
	fork              *cuda.Fork

	// stream is nil for a resident X, and while one block is being planned. Otherwise x is only a shape.
	stream      *input.Stream
	accumulated *accumulatedSums // set by Accumulate
	group       cluster.Group
	allReduce   *allReduceBuffer

	arena    cuda.Arena
	launches []cuda.Launch
	err      error // the first error; the launches are invalid after it
}

func (p *planner) planIteration(key planKey) []cuda.Launch {
	return p.recordLaunches(func() {
		for _, step := range p.rule.HalfSteps(p.k, backend.Steps{Momenta: []float64{0}, Monotone: key.isMonotone, Arithmetic: key.arithmetic}) {
			p.withScratch(func() { p.rule.Compose(p, []backend.HalfStep{step}) })
		}
	})
}

func (p *planner) Extrapolate(side backend.Side, step backend.HalfStep) {
	quads := p.factors[side].Entries() / 4
	p.addLaunches(p.getKernel("extrapolate", "extrapolate").BindThreads(quads,
		p.momenta[step.Side], p.factors[side].Data, p.previous[side].Data, quads, int(p.rule.Extrapolation), p.toWorkingPrecision(p.rule.FactorFloor)))
}

func (p *planner) Prepare(step backend.HalfStep) {
	if p.penalties[step.Side] = p.planPenalties(step.Side); p.rule.Smoothed() {
		p.planStiffness(step.Side)
	}
}

func (p *planner) Update(half backend.HalfStep) {
	side, arithmetic := half.Side, half.Arithmetic
	u, rule, step := p.factors[side], p.rule.Sides[side], p.rule.Step(side, half.Monotone)
	switch {
	case rule.Smoothness() != nil:
		p.planSmoothUpdate(half)
	case p.rule.Method == backend.HALS:
		p.planHALS(side, arithmetic)
	case rule.Constraint != nil:
		num, den := p.planReducedSums(side, arithmetic)
		k, rows := p.getKernel(rule.Constraint.Name(), rule.Constraint.Name()), p.rowCounts[side]
		p.addLaunches(k.BindThreads(rows, u, num, den, p.penalties[side], rows, p.k, step.Gamma, step.FactorFloor))
	default:
		p.planSums(side, arithmetic, func(firstRow int, num, den partialSums) {
			p.planReduction("update", u.SliceRows(firstRow, num.rows), num, den, p.penalties[side], rule.Fixed,
				p.toWorkingPrecision(step.Beta, step.Gamma, float64(intmath.Bit(step.Equalize))*backend.EqualizingWeight, step.FactorFloor, step.RatioCap))
		})
	}
}

func (p *planner) planHALS(side backend.Side, a backend.Arithmetic) {
	var num, gram dense.View
	switch {
	case p.stream == nil:
		p.planConcurrently(func() { num = p.planTotal(p.planProductWithX(side, a)) }, func() { gram = p.planGram(p.factors[side.Other()]) })
	case side == backend.W:
		p.forEachBlock(func(int) { p.planHALS(side, a) })
		return
	default:
		sums := p.getAccumulatedSums(a)
		num, gram = sums.num, sums.denOrGram
	}
	const threads = 64 // as in kernels/hals.cu
	u, rule := p.factors[side], p.rule.Sides[side]
	k := p.getKernel("hals", []string{"hals8", "hals16", "hals32"}[min(u.Cols, 3)-1])
	p.addLaunches(k.Bind(intmath.CeilDiv(u.Rows*dense.TileSide, threads), 1, u.Data, num.Data, gram.Data, u.Rows, u.Cols,
		p.penalties[side], rule.Fixed, rule.Sweeps, p.toWorkingPrecision(p.rule.FactorFloor)).WithBlock(threads, 1))
}

// planConcurrently plans long and short on two streams if X is dense, and in sequence otherwise.
// Neither may call withScratch, or read what the other writes.
func (p *planner) planConcurrently(long, short func()) {
	start := len(p.launches)
	long()
	longCount := len(p.launches) - start
	if short(); p.x.Sparse != nil {
		return
	}
	d, fork, both := p.Device, p.fork, slices.Clone(p.launches[start:])
	p.launches = append(p.launches[:start], cuda.Launch{Host: func() error { return d.EnqueueConcurrently(fork, both[:longCount], both[longCount:]) }})
}

// recordLaunches returns the launches that plan adds. Later plans reuse its scratch memory.
func (p *planner) recordLaunches(plan func()) []cuda.Launch {
	p.launches = nil
	p.withScratch(plan)
	return p.launches
}

func (p *planner) addLaunches(launches ...cuda.Launch) {
	for _, l := range launches {
		if p.launches = append(p.launches, l); l.Kernel != nil {
			p.err = cmp.Or(p.err, l.Kernel.Err)
		}
	}
}

// getKernel returns the named kernel for the working precision.
func (p *planner) getKernel(module, name string) *cuda.Kernel {
	return p.Device.GetKernel(module, name+"_"+p.precision.String())
}

// toWorkingPrecision converts values to kernel arguments of the working precision.
func (p *planner) toWorkingPrecision(values ...float64) (args []any) {
	for _, v := range values {
		if p.precision == matrix.F32 {
			args = append(args, float32(v))
		} else {
			args = append(args, v)
		}
	}
	return args
}

// withScratch calls plan, and then frees the memory that it allocated.
func (p *planner) withScratch(plan func()) {
	used := p.arena.Used
	plan()
	p.arena.Used = used
}

func (p *planner) allocateEntries(count int) cu.DevicePtr {
	return p.arena.Allocate(count * p.precision.Bytes())
}

// allocateMatrix allocates rows×cols tiles.
func (p *planner) allocateMatrix(rows, cols int) dense.View {
	return dense.NewView(p.allocateEntries(rows*cols*dense.TileEntries), rows, cols, p.precision)
}
