// Package repair moves a fit away from a point at which its iterations stall although it is not a
// good local minimum. It uses only the operations of a backend.Run.
package repair

import (
	"context"
	"math/bits"

	"betanmf/internal/backend"
	"betanmf/internal/solver/iterate"
)

// Repairer repairs the fit of a loop, whose rule is neither smoothed nor constrained.
type Repairer struct {
	*iterate.Loop
	Engine backend.Engine
}

// Before a fit converges, a repair is tried only when the iteration count passes a power of two, from
// these on. On a large sparse X, raising entries costs about 25 iterations.
const minReplaceIteration, minRaiseIteration = 64, 256

// Repair implements iterate.Loop.Repair.
func (r Repairer) Repair(ctx context.Context, check iterate.Check) (objective float64, err error) {
	isDue := func(minIteration int) bool {
		return check.IsFinal || check.Iteration >= minIteration && bits.Len(uint(check.Iteration)) > bits.Len(uint(check.PreviousIteration))
	}
	if objective = check.Objective; r.Rule.Method != backend.HALS && isDue(minRaiseIteration) {
		objective, err = r.raiseStalledEntries(objective)
	}
	// A penalty may set a component to zero on purpose.
	if err == nil && r.HasFreeComponents() && !r.Rule.Regularized() && isDue(minReplaceIteration) {
		objective, err = r.replaceRedundantComponent(ctx, objective, check.Iteration)
	}
	return objective, err
}
