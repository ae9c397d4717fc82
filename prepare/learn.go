package prepare

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"betanmf/internal/index"
	"betanmf/internal/inputerror"
	"betanmf/matrix"
)

// Learn computes the statistics of x that r needs, without modifying x. samplesInColumns describes x after
// Recipe.Transpose. Zero threads means every core.
func Learn(x matrix.Matrix, r Recipe, samplesInColumns bool, threads int) (*Mapping, error) {
	return LearnWithin(x, r, samplesInColumns, nil, threads)
}

// LearnWithin is Learn for a plan that may keep only the features in candidates, which are ascending indices. Nil allows
// all.
func LearnWithin(x matrix.Matrix, r Recipe, samplesInColumns bool, candidates []int, threads int) (*Mapping, error) {
	if err := r.Check(); err != nil {
		return nil, err
	}
	p := &Plan{Recipe: r, SamplesInColumns: samplesInColumns}
	m := p.newMapping(x, r.Transpose, threads)
	p.Features, p.Labels = m.featureCount, m.featureLabels
	m.features = index.All(p.Features)
	for step := range r.Normalize {
		moments := m.momentsOnce(x)
		if kind := p.resolveKind(step); kind == FeatureSum || kind == UnitVariance {
			m.selectFeatures(moments, candidates)
		}
		p.Vectors = append(p.Vectors, m.learnStep(x, step, moments))
		if err := m.bindStep(x, step); err != nil {
			return nil, err
		}
	}
	m.selectFeatures(m.momentsOnce(x), candidates)
	m.findKept()
	return m, matrix.Err(x)
}

// learnStep returns the element of Plan.Vectors for a step.
func (m *Mapping) learnStep(x matrix.Matrix, step int, moments lazyMoments) []float64 {
	switch m.Plan.resolveKind(step) {
	case SampleSum:
		return m.computeMeans(x)
	case FeatureSum:
		vector := m.computeMeans(x)
		for j, mean := range vector {
			vector[j] = divideOrZero(cmp.Or(m.Plan.Normalize[step].Target, 1), mean*float64(m.sampleCount))
		}
		return vector
	case UnitVariance:
		means, vector := moments()
		for j, deviation := range vector {
			// A constant feature is scaled to 1.
			vector[j] = divideOrZero(1, cmp.Or(deviation, means[j]))
		}
		return vector
	case TFIDF:
		vector, observed := m.computeSums(x, perFeature, func(_ int, v float64) (float64, float64) {
			if v > 0 {
				return 1, 1
			}
			return 0, 1
		})
		for j, positive := range vector {
			vector[j] = 1 + math.Log((1+observed[j])/(1+positive))
		}
		return vector
	}
	return nil
}

// computeMeans returns the mean of each feature, after the steps so far.
func (m *Mapping) computeMeans(x matrix.Matrix) []float64 {
	means, observed := m.computeSums(x, perFeature, func(_ int, v float64) (float64, float64) { return v, 1 })
	for j, sum := range means {
		means[j] = divideOrZero(sum, observed[j])
	}
	return means
}

// computeMoments returns the mean and the standard deviation of each feature, after the steps so far. A deviation within
// rounding error is 0.
func (m *Mapping) computeMoments(x matrix.Matrix) (means, deviations []float64) {
	means = m.computeMeans(x)
	deviations, observed := m.computeSums(x, perFeature, func(j int, v float64) (float64, float64) {
		relative := divideOrZero(v-means[j], means[j]) // relative, so that its square cannot overflow
		return relative * relative, 1
	})
	rounding := max(x.Precision().Epsilon(), 1e-11) // of the entries, or of their mean
	for j, squares := range deviations {
		deviations[j] = 0
		if relative := math.Sqrt(squares / max(observed[j]-1, 1)); relative > rounding {
			deviations[j] = relative * means[j]
		}
	}
	return means, deviations
}

// lazyMoments calls computeMoments on its first call, and caches the result.
type lazyMoments func() (means, deviations []float64)

func (m *Mapping) momentsOnce(x matrix.Matrix) lazyMoments {
	return sync.OnceValues(func() ([]float64, []float64) { return m.computeMoments(x) })
}

// selectFeatures sets Plan.Kept, unless it is already set. A tie in variance goes to the lower index.
func (m *Mapping) selectFeatures(moments lazyMoments, candidates []int) {
	p, order := m.Plan, slices.Clone(candidates)
	if p.Kept != nil {
		return
	}
	if candidates == nil {
		order = index.All(p.Features)
	}
	if p.TopVariable == 0 || p.TopVariable >= len(order) {
		p.Kept = candidates
		return
	}
	_, deviations := moments()
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(deviations[b], deviations[a]) })
	p.Kept = slices.Sorted(slices.Values(order[:p.TopVariable]))
}

// bindStep finds the multipliers of the next step for x.
func (m *Mapping) bindStep(x matrix.Matrix, step int) error {
	vector := m.Plan.Vectors[step]
	s := scaling{kind: m.Plan.resolveKind(step), multipliers: vector}
	if s.kind == SampleSum {
		var totalMean float64
		for _, mean := range vector {
			totalMean += mean
		}
		sums, observedMeans := m.computeSums(x, perSample, func(j int, v float64) (float64, float64) { return v, vector[j] })
		for i, sum := range sums {
			// Assume that the features missing from a sample have their mean fraction of its total.
			sums[i] = divideOrZero(cmp.Or(m.Plan.Normalize[step].Target, 1), sum*cmp.Or(divideOrZero(totalMean, observedMeans[i]), 1))
		}
		s.multipliers = sums
	}
	if slices.ContainsFunc(vector, isOutOfRange) || slices.ContainsFunc(s.multipliers, isOutOfRange) {
		return inputerror.Errorf("the step %s is outside float64's range on these entries; change their units so that they lie nearer 1", m.Plan.Normalize[step])
	}
	m.steps = append(m.steps, s)
	return nil
}

// divideOrZero returns a/b, or 0 if b is 0, or NaN if b is infinite.
func divideOrZero(a, b float64) float64 {
	switch {
	case b == 0:
		return 0
	case math.IsInf(b, 0):
		return math.NaN()
	}
	return a / b
}
