package backend

import "betanmf/matrix"

// ImplicitValue says what a sparse X has where nothing is stored, and so how an engine
// gets its denominators. The numerators always come from the stored entries.
type ImplicitValue int

// The implicit values.
const (
	// ImplicitMissing is for an X whose other entries are missing. Q·V covers the stored ones.
	ImplicitMissing ImplicitValue = iota
	// ImplicitZeros is for an X with nothing missing. Q·V covers every entry: in its short
	// form at β = 1 and 2, and otherwise in tiles.
	ImplicitZeros
	// ImplicitZerosWithNaNs is ImplicitZeros, less the stored entries that are missing.
	ImplicitZerosWithNaNs
)

// ImplicitValue returns the implicit value of a problem with a sparse X.
func (p Problem) ImplicitValue() ImplicitValue {
	m, n := p.X.Dims()
	_, omitsMissing := matrix.Form(p.X)
	return GetImplicitValue(omitsMissing || matrix.Stored(p.X) == m*n && p.Missing, p.Missing)
}

// GetImplicitValue returns the implicit value of an X that omits its missing entries if omitsMissing is set, and
// otherwise its zeros.
func GetImplicitValue(omitsMissing, missing bool) ImplicitValue {
	switch {
	case omitsMissing:
		return ImplicitMissing
	case missing:
		return ImplicitZerosWithNaNs
	}
	return ImplicitZeros
}

// MinDenominatorFraction returns the smallest fraction of a denominator that missing entries may leave. Less
// than that would be rounding, and could be negative.
func MinDenominatorFraction(p matrix.Precision) float64 { return 8 * p.Epsilon() }

// SparseLoss is the parts of the divergence from a sparse X.
type SparseLoss struct {
	// Stored is the divergence of the stored entries.
	Stored float64
	// ZerosEverywhere and ZerosAtStored are the sums of d(0|s) = s^β/β over every entry, and over the stored ones.
	// Their difference is the divergence of the zeros.
	ZerosEverywhere, ZerosAtStored float64
}

// Sum returns the divergence.
func (l SparseLoss) Sum() float64 {
	if zeros := l.ZerosEverywhere - l.ZerosAtStored; !(zeros <= 4*matrix.F64.Epsilon()*l.ZerosEverywhere) {
		return l.Stored + zeros
	}
	return l.Stored
}

// IsAccurate reports whether the sum is good to about 5e-6, if ZerosEverywhere and ZerosAtStored have the
// given relative error. Near an exact fit they cancel, and it is not.
func (l SparseLoss) IsAccurate(rounding float64) bool {
	return 5e-6*l.Sum() >= rounding*l.ZerosEverywhere
}
