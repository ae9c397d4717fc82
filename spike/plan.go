package spike

import (
	"cmp"
	"math"

	"betanmf/internal/backend"
	"betanmf/internal/kernel"
	"betanmf/internal/parallel"
)

// A band that is mostly zeros is factorized at its full width only up to this many multiplications.
const maxSparseWork = 3e10

// A UL window has at least this many rows, because the decay of a narrow band's spikes varies widely along it.
const minWindow = 128

// planner computes the preconditioner's layout. The matrix consists of one or more consecutive systems of equal
// size, and no partition spans two systems.
type planner struct {
	orderedMatrix
	Options
	level   kernel.Level
	systems int
	k       int // the half-bandwidth that is kept
	plan    Plan
}

func estimateWork(n, k int) float64 { return float64(n) * float64(k) * float64(k) }

// makePlan chooses the variant, the partitions and the precision, and returns the plan.
func (p *planner) makePlan() *Plan {
	rows := p.N / p.systems
	wide := p.Band == nil && estimateWork(p.N, p.k) > maxSparseWork && p.countEntries() < p.N*p.k/8
	if wide {
		p.Variant = cmp.Or(p.Variant, Decoupled)
	}
	p.Variant = cmp.Or(p.Variant, Coupled)
	var boundaries, widths []int
	window := 0
	if wide && p.Variant == Decoupled && p.Partitions == 0 {
		boundaries, widths = p.splitUntilCheap()
	} else {
		count := cmp.Or(p.Partitions, p.Device.Partitions(p.N, p.k)/p.systems)
		if count > 1 && (p.Variant == Coupled || p.Partitions == 0) {
			if window = p.estimateDecayLength(); p.Partitions == 0 {
				count = min(count, rows/(2*window))
			}
		}
		if p.Variant == Coupled {
			count = min(count, rows/max(2*p.k, 1))
		}
		boundaries = p.splitRows(count)
		widths = p.computeBandwidths(boundaries)
	}
	// One partition makes a direct solver, and often means an ill-conditioned matrix. A narrow band is no faster in
	// f32, and takes one step fewer in f64.
	if len(widths) == p.systems || p.k < minPanelBandwidth {
		p.Precision = cmp.Or(p.Precision, F64)
	}
	p.Precision = cmp.Or(p.Precision, F32)
	p.plan = Plan{Ordering: p.Ordering, Precision: p.Precision, MinPivot: getMinPivot(p.Precision), DecayLength: max(2*window, 4*minWindow),
		Partitions: make([]Block, 0, len(widths)), Joints: make([]Joint, 0, len(widths))}
	for i, k := range widths {
		p.plan.Partitions = append(p.plan.Partitions, p.allocateBlock(boundaries[i], boundaries[i], 1, boundaries[i+1]-boundaries[i], k))
	}
	for i := 1; i < len(widths) && p.Variant == Coupled; i++ {
		if boundary := boundaries[i]; boundary%rows != 0 {
			// The influence of the rows beyond the window decays in both directions, so half the decay length suffices.
			p.addJoint(i-1, boundary, min(boundaries[i+1]-boundary, max(window/2, p.k, minWindow)), widths[i])
		}
	}
	return &p.plan
}

func getMinPivot(p Precision) float64 {
	if p == F32 {
		return 0x1p-20
	}
	return 0x1p-40
}

// splitRows returns the boundaries of about count partitions in each system.
func (p *planner) splitRows(count int) []int {
	count = max(1, min(count, p.N/p.systems)) * p.systems
	boundaries := make([]int, count+1)
	for i := range boundaries {
		boundaries[i] = i * p.N / count
	}
	return boundaries
}

func (p *planner) computeBandwidths(boundaries []int) []int {
	if p.Band == nil && p.Variant == Decoupled && len(boundaries) > 2 {
		return p.reorderPartitions(boundaries, p.k, p.Threads)
	}
	widths := make([]int, len(boundaries)-1)
	parallel.For(p.Threads, len(widths), func(i int) { widths[i], _ = p.measureBandwidth(boundaries[i], boundaries[i+1], p.k) })
	return widths
}

// splitUntilCheap doubles the number of partitions of a wide sparse matrix until, reordered, they are cheap to
// factorize.
func (p *planner) splitUntilCheap() (boundaries, widths []int) {
	whole := p.Ordering
	for count := 16; ; count *= 2 {
		p.Ordering, boundaries = whole, p.splitRows(count)
		widths = p.computeBandwidths(boundaries)
		sum := 0.0
		for i, k := range widths {
			sum += estimateWork(boundaries[i+1]-boundaries[i], k)
		}
		if sum <= maxSparseWork/8 {
			return boundaries, widths
		}
	}
}

// estimateDecayLength returns the number of rows over which a spike decays by a factor of 1e6, in a sample from
// the middle of a system. If that is a large part of the system, it returns the system's number of rows.
func (p *planner) estimateDecayLength() int {
	rows, k := p.N/p.systems, max(p.k, 1)
	e := eliminator[float32]{Set: new(kernel.For[float32](p.level)), minPivot: float32(getMinPivot(F32))}
	for n := max(6*k, 64); n <= rows/4; n *= 2 {
		b, x, hasDecayed := newBlock[float32](n, p.k), make([]float64, n), true
		first := int64(p.systems/2*rows + (rows-n)/2)
		fillBlock(e.Set, b.a, Block{Row: first, Col: first, Direction: 1, N: int64(n), K: int64(p.k), Step: int64(b.step)}, &p.orderedMatrix)
		kernel.Flushed(false, func() {
			e.factorize(b)
			for _, ends := range [][2][]float64{{x[:k], x[n-k:]}, {x[n-k:], x[:k]}} {
				clear(x)
				fillRandom(ends[0])
				b.solve(e.Set, x)
				hasDecayed = hasDecayed && maxAbs(ends[1]) <= 1e-6*maxAbs(ends[0]) && !math.IsInf(maxAbs(ends[0]), 0)
			}
		})
		if hasDecayed {
			return n
		}
	}
	return rows
}

// fillRandom fills x with a fixed pseudorandom sequence on (−1, 1].
func fillRandom(x []float64) {
	for i := range x {
		x[i] = 2*backend.Random(1, 0, i, 1) - 1
	}
}

func (p *planner) allocateBlock(row, col, direction, n, k int) Block {
	k = min(k, n-1)
	b := Block{int64(row), int64(col), int64(direction), int64(n), int64(k), int64(computeRowStride(n, k)), int64(p.plan.Size)}
	p.plan.Size += computeBlockSize(n, k)
	return b
}

// addJoint adds a joint after the partition that ends at boundary, unless no entry crosses that boundary.
func (p *planner) addJoint(before, boundary, window, k int) {
	w := p.k
	if p.Band == nil {
		w = 0
		p.forEachEdge(boundary-p.k, boundary+p.k, p.k, func(i, j int32) {
			if up, down := p.k-int(min(i, j)), int(max(i, j))-p.k+1; up > 0 && down > 0 {
				w = max(w, up, down)
			}
		})
	}
	if w == 0 {
		return
	}
	upper := func() Block { return p.allocateBlock(boundary-w, boundary, 1, w, w) }
	lower := func() Block { return p.allocateBlock(boundary+w-1, boundary-1, -1, w, w) }
	last := boundary + window - 1
	p.plan.Joints = append(p.plan.Joints, Joint{int64(before), p.allocateBlock(last, last, -1, window, k), upper(), lower(), upper(), lower(), p.allocateBlock(boundary, boundary, 1, w, w)})
}
