package cpu

import (
	"betanmf/internal/backend"
	"betanmf/matrix"
)

// storageRun is a run on a dense X, a sparse one, or one in blocks.
type storageRun[T matrix.Float] interface {
	backend.Run
	backend.Operations
	eachSums(*factor[T], usePanel[T])
}

// smoothRun is a run whose rule is Smoothed. It replaces the update of a smoothed factor.
type smoothRun[T matrix.Float] struct {
	storageRun[T]
	base  *run[T]
	sides [2]*smoother // nil for one that is not smoothed
}

// wrapWithSmoothing returns inner itself, unless its rule is Smoothed.
func wrapWithSmoothing[T matrix.Float](inner storageRun[T], base *run[T]) (_ backend.Run, err error) {
	if base.measureNorms = inner.Norms; !base.rule.Smoothed() {
		return inner, nil
	}
	r := &smoothRun[T]{storageRun: inner, base: base}
	base.measureNorms = r.Norms
	for side, rule := range base.rule.Sides {
		if rule.Smoothness() == nil {
			continue
		}
		if r.sides[side], err = newSmoother(rule.Smoothness(), base.k, base.pool); err != nil {
			inner.Close()
			return nil, err
		}
	}
	return r, nil
}

// loadFactor gives a side's smoother the current factor, and returns its roughness.
func (r *smoothRun[T]) loadFactor(side backend.Side) []float64 {
	s, u := r.sides[side], r.base.getFactor(backend.Current, side)
	if s == nil {
		return nil
	}
	r.base.eachSpan(u, scalarDepth, func(_, first, end int) {
		for p := first; p < end; p++ {
			u.copyPanel(s.u, p, u.panel(p))
		}
	})
	return s.computeRoughness()
}

func (r *smoothRun[T]) Norms() ([2]backend.Norms, error) {
	norms, err := r.storageRun.Norms()
	for side := range norms {
		norms[side].Roughness = r.loadFactor(backend.Side(side))
	}
	return norms, err
}

func (r *smoothRun[T]) Iterate(steps backend.Steps) error {
	return r.Pass(r.base.rule.HalfSteps(r.base.k, steps))
}

// Pass implements backend.BlockRun. It records a read error in X.
func (r *smoothRun[T]) Pass(steps []backend.HalfStep) error {
	r.base.rule.Compose(r, steps)
	return nil
}

func (r *smoothRun[T]) Update(step backend.HalfStep) {
	b, u, s := r.base, r.base.getFactor(backend.Current, step.Side), r.sides[step.Side]
	if s == nil {
		r.storageRun.Update(step)
		return
	}
	r.eachSums(u, func(_ *worker[T], p int, num, den []T) {
		u.copyPanel(s.descent, p, num)
		u.copyPanel(s.shift, p, den)
	})
	s.updateColumns(b.rule.SmoothStep(step.Monotone), b.step.Fixed, b.step.Coefficients, b.step.stiffness)
	b.eachSpan(u, scalarDepth, func(_, first, end int) {
		for p := first; p < end; p++ {
			u.setPanel(p, s.u[p*u.panelRows*u.k:])
		}
	})
}
