package backend

// This file is the one place where a half-step is composed from a backend's operations:
//
//	extrapolate; prepare; accumulate over each range of rows; reduce; update, within the constraint
//
// A resident X is a single range, and MPI is the reduction. A GPU records the operations as a
// list of launches, and replays that.

// HalfStep is the update of one factor.
type HalfStep struct {
	Side       Side
	Momentum   float64
	Monotone   bool
	Arithmetic Arithmetic
	// IsAccumulated says that Overlapper.Accumulate has its sums ready.
	IsAccumulated bool
}

// Operations is what a backend supplies.
type Operations interface {
	// Extrapolate applies Rule.Extrapolate to a whole factor, which need not be step.Side.
	Extrapolate(factor Side, step HalfStep)
	// Prepare computes what does not depend on X: the regularizers' coefficients and the Gram matrix.
	Prepare(step HalfStep)
	// Update accumulates and reduces the sums, unless step.IsAccumulated, and updates the factor.
	Update(step HalfStep)
}

// Overlapper is a backend that can take two half-steps in one read of X. Its outer factor has a
// row for each row of a range, and the other is the inner one.
type Overlapper interface {
	Operations
	// Accumulate calls visit for each range, possibly in parallel, and then adds the range's part
	// to the sums of the inner factor's half-step. At the end it reduces them.
	Accumulate(inner HalfStep, visit func(RowRange))
}

// RowRange is some rows of X and of the outer factor.
type RowRange interface {
	// UpdateRows is Update, with the inner factor taken from the given slot.
	UpdateRows(step HalfStep, inner Slot)
	// ExtrapolateRows is Extrapolate.
	ExtrapolateRows(step HalfStep)
}

// HalfSteps lists the half-steps of some iterations at rank k. A factor that is wholly fixed has none.
func (r Rule) HalfSteps(k int, steps Steps) []HalfStep {
	list := make([]HalfStep, 0, 2*len(steps.Momenta))
	for _, momentum := range steps.Momenta {
		for side, rule := range r.Sides {
			if rule.Fixed < k {
				list = append(list, HalfStep{Side: Side(side), Momentum: momentum, Monotone: steps.Monotone, Arithmetic: steps.Arithmetic})
			}
		}
	}
	return list
}

// Compose takes the half-steps one after another.
func (r Rule) Compose(ops Operations, steps []HalfStep) {
	for _, step := range steps {
		r.begin(ops, step)
		ops.Update(step)
	}
}

func (r Rule) begin(ops Operations, step HalfStep) {
	if r.Extrapolation != NoExtrapolation {
		ops.Extrapolate(r.Extrapolated(step.Side), step)
	}
	ops.Prepare(step)
}

// CanOverlap reports whether two consecutive half-steps can share a read of X.
func (r Rule) CanOverlap(outer Side, first, second HalfStep) bool {
	return first.Side == outer && second.Side != outer && first.Monotone == second.Monotone && first.Arithmetic == second.Arithmetic && !r.Smoothed()
}

// ComposeOverlapped gives the result of Compose. Wherever it can, it updates a range of the outer
// factor and then, while that range of X is in cache, accumulates the inner factor's sums.
func (r Rule) ComposeOverlapped(ops Overlapper, outer Side, steps []HalfStep) {
	for len(steps) > 0 {
		count := 1
		if len(steps) > 1 && r.CanOverlap(outer, steps[0], steps[1]) {
			count = 2
		}
		if last := steps[count-1]; last.Side == outer || r.Smoothed() {
			r.Compose(ops, steps[:1])
		} else {
			r.overlap(ops, steps[:count-1], last)
		}
		steps = steps[count:]
	}
}

// overlap takes a half-step of the inner factor, after one or none of the outer factor.
func (r Rule) overlap(ops Overlapper, outerSteps []HalfStep, inner HalfStep) {
	for _, outer := range outerSteps {
		r.begin(ops, outer)
	}
	extrapolates := r.Extrapolation != NoExtrapolation
	extrapolatesOuter := extrapolates && r.Extrapolated(inner.Side) != inner.Side
	// The inner sums need the inner factor extrapolated, and the outer update needs it as it was.
	innerSlot := Current
	if extrapolates && !extrapolatesOuter {
		ops.Extrapolate(inner.Side, inner)
		innerSlot = Previous
	}
	ops.Accumulate(inner, func(rows RowRange) {
		for _, outer := range outerSteps {
			rows.UpdateRows(outer, innerSlot)
		}
		if extrapolatesOuter {
			rows.ExtrapolateRows(inner)
		}
	})
	inner.IsAccumulated = true
	ops.Prepare(inner)
	ops.Update(inner)
}
