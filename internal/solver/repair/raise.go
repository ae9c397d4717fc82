package repair

import (
	"betanmf/internal/backend"
	"betanmf/internal/memory"
	"betanmf/internal/solver/formulation"
)

// The line search tries the steps maxStep, maxStep², and so on, down to minStep.
const maxStep, minStep = 1.0 / 8, 1.0 / 4096

// stalledEntry is an entry of a factor that has a negative gradient, and is far under its target.
type stalledEntry struct {
	side          backend.Side
	index         int
	value, target float64
}

// raiseStalledEntries returns the new objective. A multiplicative update changes an entry in
// proportion to its value, so one that has decayed to nearly 0 needs hundreds of iterations to
// recover after its gradient turns negative. An additive step recovers it at once.
func (r Repairer) raiseStalledEntries(objective float64) (float64, error) {
	factors, err := r.Run.Factors(backend.Current)
	var norms [2]backend.Norms
	if err == nil && r.Rule.Coupled() {
		norms, err = r.Run.Norms()
	}
	var stalled []stalledEntry
	for _, side := range backend.Sides {
		if err == nil && r.Rule.Sides[side].Fixed < r.K {
			stalled, err = r.appendStalledEntries(stalled, side, factors.Of(side), norms)
		}
	}
	if err != nil || stalled == nil {
		return objective, err
	}
	for step := maxStep; step >= minStep; step *= maxStep {
		for _, e := range stalled {
			factors.Of(e.side)[e.index] = max(e.value, step*e.target)
		}
		if err := r.Run.SetFactors(backend.Current, factors); err != nil {
			return 0, err
		}
		if _, raised, err := r.ComputeObjective(); err != nil {
			return 0, err
		} else if raised <= objective {
			return raised, r.raisePrevious(stalled, step)
		}
	}
	for _, e := range stalled {
		factors.Of(e.side)[e.index] = e.value
	}
	return objective, r.Run.SetFactors(backend.Current, factors)
}

// raisePrevious keeps the extrapolation from repeating the step.
func (r Repairer) raisePrevious(stalled []stalledEntry, step float64) error {
	previous, err := r.Run.Factors(backend.Previous)
	if err != nil {
		return err
	}
	for _, e := range stalled {
		if step*e.target > e.value {
			previous.Of(e.side)[e.index] = step * e.target
		}
	}
	return r.Run.SetFactors(backend.Previous, previous)
}

// appendStalledEntries finds those of one factor. The target of an entry is the value at which it
// would account for the fraction num/den − 1 of its row of W·H, up to the largest entry of its column.
// An exact zero stays, since the user may have given it.
func (r Repairer) appendStalledEntries(stalled []stalledEntry, side backend.Side, values []float64, norms [2]backend.Norms) ([]stalledEntry, error) {
	memory.Collect(16 * len(values)) // the sums of the last call
	num, den, err := r.Run.Sums(side)
	if err != nil {
		return nil, err
	}
	penalty, maxima := r.Rule.Coefficients(side, r.K, norms), formulation.FindColumnMaxima(values, r.K)
	for offset := 0; offset < len(values); offset += r.K {
		row, num, den, total := values[offset:][:r.K], num[offset:], den[offset:], 0.0
		for c, u := range row {
			total += u * den[c]
		}
		for c := r.Rule.Sides[side].Fixed; c < r.K; c++ {
			if penalized := den[c] + penalty.L1[c] + penalty.L2[c]*row[c]; row[c] > 0 && num[c] > penalized {
				if target := min(num[c]/penalized-1, 1) * min(total/den[c], maxima[c]); maxStep*target > row[c] {
					stalled = append(stalled, stalledEntry{side, offset + c, row[c], target})
				}
			}
		}
	}
	return stalled, nil
}
