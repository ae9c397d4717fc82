package selection

import (
	"math"
	"slices"

	"betanmf/internal/intmath"
	"betanmf/internal/objective"
	"betanmf/internal/parallel"
	"betanmf/matrix"
)

// blendFractions are the candidate fractions of the baseline in a prediction. A fit can predict 0 for a positive held-out entry, whose
// divergence would then dominate all others. Each score uses the fraction that is best for it.
var blendFractions = []float64{1e-9, 1e-4, 1e-3, 1e-2, 1e-1}

// shrinkageFractions are further candidates for a quasi-likelihood. A noisy fit overdisperses its predictions, which would hide how
// the variance depends on the mean.
var shrinkageFractions = []float64{0.25, 0.5, 0.75}

func (e *heldOutEntry) computeDivergence(beta, s float64) float64 {
	if x := e.value; beta == 1 && x > 0 { // the usual case, at a third of the cost
		return e.weight * max(x*math.Log(x/s)-x+s, 0)
	}
	return e.weight * objective.Divergence(beta, e.value, s)
}

func (e *heldOutEntry) blend(prediction, fraction float64) float64 {
	return (1-fraction)*prediction + fraction*e.baseline
}

// forEachEntry visits the entries in parallel.
func (h *holdout) forEachEntry(visit func(i int, e *heldOutEntry)) {
	const chunk = 2048
	parallel.For(h.threads, intmath.CeilDiv(len(h.entries), chunk), func(task int) {
		for i := task * chunk; i < min((task+1)*chunk, len(h.entries)); i++ {
			visit(i, &h.entries[i])
		}
	})
}

// estimateMean estimates the mean of a term over the whole matrix, from its value at each held-out entry.
func (h *holdout) estimateMean(terms []float64) float64 {
	var sum, count float64
	for i, term := range terms {
		sum, count = sum+h.entries[i].count*term, count+h.entries[i].count
	}
	return sum / count
}

// estimateDifference returns the mean of a − b, and its standard error.
func (h *holdout) estimateDifference(a, b []float64) (gap, standardError float64) {
	gap = h.estimateMean(a) - h.estimateMean(b)
	var squares, count float64
	for i, e := range h.entries {
		d := e.count * (a[i] - b[i] - gap)
		squares, count = squares+d*d, count+e.count
	}
	return gap, math.Sqrt(squares) / count
}

// computeDivergences returns each entry's divergence from its prediction, blended with the given fraction of the baseline.
func (h *holdout) computeDivergences(beta float64, predictions []float64, fraction float64) []float64 {
	terms := make([]float64, len(h.entries))
	h.forEachEntry(func(i int, e *heldOutEntry) { terms[i] = e.computeDivergence(beta, e.blend(predictions[i], fraction)) })
	return terms
}

// computeErrors returns each entry's β-divergence from its prediction, divided by the mean divergence of the baseline.
func (h *holdout) computeErrors(beta float64, predictions []float64) (best []float64) {
	for _, fraction := range blendFractions {
		terms := h.computeDivergences(beta, predictions, fraction)
		if best != nil && h.estimateMean(terms) >= h.estimateMean(best) {
			break
		}
		if best = terms; beta >= 2 { // a prediction of 0 has a finite divergence
			break
		}
	}
	// The floor avoids dividing by rounding error if the baseline is exact.
	var size float64
	for _, e := range h.entries {
		size += e.weight * math.Pow(e.baseline, beta) / float64(len(h.entries))
	}
	baseline := max(h.estimateMean(h.computeDivergences(beta, predictions, 1)), 1e-6*size)
	for i := range best {
		best[i] /= baseline
	}
	return best
}

// Criterion is a kind of quasi-likelihood. Each assumes that an entry has the mean μ and the variance φ·μ^(2−β), which is the noise
// model of the β-divergence.
type Criterion string

// The criteria.
const (
	// Extended is −½(2d(x|μ)/φ + ln(φ·x^(2−β))). It also accounts for the skewness of the noise. It is a density, so it is invalid if
	// there is a point mass at 0 or at a floor.
	Extended Criterion = "extended"
	// Gaussian is −½((x−μ)²/v + ln v), with v the variance. It holds for any distribution.
	Gaussian Criterion = "gaussian"
)

// chooseCriterion returns Extended, unless the minimum of the entries is 0 or is repeated often.
func (h *holdout) chooseCriterion() Criterion {
	minValue, count := math.Inf(1), 0
	for _, e := range h.entries {
		if e.value < minValue {
			minValue, count = e.value, 0
		}
		if e.value == minValue {
			count++
		}
	}
	if minValue == 0 || count > max(1, len(h.entries)/1000) {
		return Gaussian
	}
	return Extended
}

// quasiLikelihood is the quasi-likelihood of the held-out entries.
type quasiLikelihood struct {
	terms      []float64 // each entry's logarithm, in nats
	dispersion float64   // the φ that maximizes it
}

func (h *holdout) computeQuasiLikelihood(c Criterion, beta float64, predictions []float64) (best quasiLikelihood) {
	deviances := make([]float64, len(h.entries))
	for _, fraction := range slices.Concat(blendFractions, shrinkageFractions) {
		q := quasiLikelihood{terms: make([]float64, len(h.entries))}
		h.forEachEntry(func(i int, e *heldOutEntry) {
			if mean := e.blend(predictions[i], fraction); c == Extended {
				q.terms[i], deviances[i] = (2-beta)*math.Log(e.value), 2*e.computeDivergence(beta, mean)
			} else {
				q.terms[i] = (2 - beta) * math.Log(mean)
				r := (e.value - mean) * math.Exp(-q.terms[i]/2)
				deviances[i] = e.weight * r * r
			}
		})
		q.dispersion = max(h.estimateMean(deviances), math.SmallestNonzeroFloat64)
		for i, logDispersion := 0, math.Log(q.dispersion); i < len(deviances); i++ {
			q.terms[i] = -(q.terms[i] + logDispersion + deviances[i]/q.dispersion) / 2
		}
		if best.terms == nil || h.estimateMean(q.terms) > h.estimateMean(best.terms) || !matrix.Finite(h.estimateMean(best.terms)) {
			best = q
		}
	}
	return best
}

// listBaselines returns the baseline's prediction of each entry.
func (h *holdout) listBaselines() []float64 {
	values := make([]float64, len(h.entries))
	for i, e := range h.entries {
		values[i] = e.baseline
	}
	return values
}
