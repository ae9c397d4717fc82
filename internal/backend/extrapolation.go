package backend

// Extrapolation is a way to move a factor further in the direction of its last change. Before each half-step,
// Rule.Extrapolate is applied to the factor that Rule.Extrapolated names, and the slot Previous takes its old
// value.
type Extrapolation int

// The extrapolations.
const (
	NoExtrapolation Extrapolation = iota
	// Rising moves only the entries that grew. With MM it is the method MUe.
	Rising
	// Bounded moves the others too, by a ratio that keeps them positive.
	Bounded
	// Projected moves every entry and stops at 0. It suits HALS, which would undo
	// an extrapolation of the factor it updates, so it moves the other one.
	Projected
)

// Extrapolated returns the factor that is extrapolated before side is updated.
func (r Rule) Extrapolated(side Side) Side {
	if r.Extrapolation == Projected {
		return side.Other()
	}
	return side
}

// Extrapolate returns the entry u, extrapolated from previous with a momentum in [0, 1].
func (r Rule) Extrapolate(u, previous, momentum float64) float64 {
	v := u + momentum*(u-previous)
	switch {
	case u >= previous:
		return v
	case r.Extrapolation == Rising || u == 0:
		return u
	case r.Extrapolation == Bounded:
		return max(u/(1+momentum*(1-u/previous)), r.FactorFloor)
	case v < r.FactorFloor:
		return 0
	}
	return v
}
