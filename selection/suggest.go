package selection

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

const (
	// A rank is stable if the mean and the minimum of its silhouettes reach these values.
	minStableMean, minStableSilhouette = 0.8, 0.5
	// negligibleGain is a reduction of the held-out error that a tighter tolerance could also produce.
	negligibleGain = 1e-4
	// minHeldOut is the minimum number of held-out entries for a meaningful standard error.
	minHeldOut = 30
)

// Stable reports whether the restarts find the same components. Rank 1 is always stable.
func (r *RankResult) Stable() bool {
	return r.K == 1 || r.Silhouette() >= minStableMean && slices.Min(r.Silhouettes) >= minStableSilhouette
}

// suggestRank returns a rank, and the reason for it.
func suggestRank(ranks []RankResult, heldOut int) (k int, reason string) {
	last := len(ranks) - 1
	switch {
	case last == 0:
		return ranks[0].K, "It is the only rank that was tried. " + ranks[0].describeStability()
	case heldOut == 0:
		return ranks[0].K, "The data cannot tell: it has no entry to hold out. This is only the lowest rank that was tried."
	case heldOut < minHeldOut:
		k, reason = suggestRank(ranks, minHeldOut)
		return k, "The data cannot tell for sure, with so few entries to hold out. " + reason
	}
	lowest := slices.MinFunc(ranks, func(a, b RankResult) int { return cmp.Compare(a.HeldOut, b.HeldOut) })
	position := max(slices.IndexFunc(ranks, func(r RankResult) bool { return r.HeldOut <= lowest.HeldOut+max(r.HeldOutError, negligibleGain) }), 0)
	r := &ranks[position]
	if position == last {
		const falling = "The held-out error still falls at k = %d, the highest tried, "
		if stable := findHighestStable(ranks); stable != nil && stable.K > 1 && stable.K < r.K {
			return stable.K, fmt.Sprintf(falling+"but %d is the highest rank whose components are stable (silhouette %.2f).", r.K, stable.K, stable.Silhouette())
		}
		return r.K, fmt.Sprintf(falling+"so try higher ranks. %s", r.K, r.describeStability())
	}
	reason = "It has the lowest held-out error."
	if r.K != lowest.K {
		reason = fmt.Sprintf("It is the lowest rank whose held-out error cannot be told from the least, at k = %d.", lowest.K)
	}
	if position == 0 && r.K > 1 {
		reason += " No lower rank was tried, and one might do as well."
	}
	if r.K > 1 {
		reason += " " + r.describeStability()
	}
	return r.K, reason
}

func findHighestStable(ranks []RankResult) *RankResult {
	for i := range slices.Backward(ranks) {
		if ranks[i].Stable() {
			return &ranks[i]
		}
	}
	return nil
}

func (r *RankResult) describeStability() string {
	switch {
	case math.IsNaN(r.Silhouette()):
		return "It has one component."
	case r.Stable():
		return fmt.Sprintf("Its components are stable (silhouette %.2f).", r.Silhouette())
	}
	return fmt.Sprintf("Its components differ between restarts (silhouette %.2f, and %.2f for the least stable), so read them with care.", r.Silhouette(), slices.Min(r.Silhouettes))
}
