package main

import (
	"context"
	"fmt"
	"math"

	"betanmf/internal/app/must"
	"betanmf/internal/backend"
	"betanmf/matrix"
	"betanmf/nmf"
)

// workload is the shape and the parameters of a fit by multiplicative updates.
type workload struct {
	m, n, k   int
	beta      float64
	precision matrix.Precision
	target    float64 // the minimum ratio of the peer's time to betanmf's
}

func (w workload) String() string {
	return fmt.Sprintf("%d×%d, k=%d, β=%g, %s", w.m, w.n, w.k, w.beta, w.precision)
}

// problem is a workload with its data and initial factors, which a peer has also loaded.
type problem struct {
	workload
	x    matrix.Matrix
	w, h *matrix.Dense
	// maxCount, unless it is 0, makes loadUniform generate integers from 1 to maxCount.
	maxCount float64
}

// loadUniform is load with a uniform random X. It reuses the previous X if that has the same shape and precision.
func (p *problem) loadUniform(w workload, to *peer) {
	x := p.x
	if p.m != w.m || p.n != w.n || p.precision != w.precision {
		x = generateDense(w.m, w.n, w.precision, func(index int) float64 {
			if p.maxCount > 0 {
				return math.Ceil(backend.Random(1, 0, index, p.maxCount))
			}
			return backend.Random(1, 0, index, 1)
		})
	}
	p.load(w, x, to)
}

// load sets the workload, X and new initial factors, in p and in the peer. It takes w's shape from x.
func (p *problem) load(w workload, x matrix.Matrix, to *peer) {
	arguments := args{"beta": w.beta}
	if x != p.x {
		p.x, arguments["x"] = x, to.export("x", x)
	}
	w.m, w.n = x.Dims()
	scale := math.Sqrt(2 / float64(w.k))
	p.workload, p.w, p.h = w, generateUniform(w.m, w.k, w.precision, 2, scale), generateUniform(w.k, w.n, w.precision, 3, scale)
	arguments["w"], arguments["h"] = to.export("w", p.w), to.export("h", p.h)
	to.call[any]("load_problem", arguments)
}

// fit runs exactly the given number of multiplicative updates.
func (p *problem) fit(o nmf.Options, iterations int) *nmf.Model {
	o.Beta, o.Precision, o.Solver = &p.beta, p.precision, nmf.SolverMU
	return fit(p.x, p.k, fixIterations(o, iterations))
}

// checkLoss aborts unless a few iterations from the same initial factors give the same loss
// here and in the peer, which recomputes its loss in float64.
func (p *problem) checkLoss(o nmf.Options, against *peer) {
	const iterations = 3
	o.InitW, o.InitH = p.w, p.h
	checkAgreement("loss", p.fit(o, iterations).Divergence, against.call[float64]("compute_loss", args{"iterations": iterations}), 1e-4)
}

func (p *problem) newTimer(o nmf.Options) timer {
	return func(iterations int) float64 { return p.fit(o, iterations).FitTime.Seconds() }
}

func fit(x matrix.Matrix, k int, o nmf.Options) *nmf.Model {
	return must.Get(nmf.Fit(context.Background(), x, k, o))
}

// fixIterations returns options that run exactly the given number of iterations.
func fixIterations(o nmf.Options, iterations int) nmf.Options {
	o.MaxIter, o.Tol = iterations, new(0.0)
	return o
}
