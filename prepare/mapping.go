package prepare

import (
	"math"
	"slices"

	"betanmf/internal/index"
	"betanmf/internal/inputerror"
	"betanmf/internal/sliceutil"
	"betanmf/matrix"
)

// Mapping maps one matrix, the input, to its prepared form and back. The prepared matrix keeps the order of the input's
// samples and features.
type Mapping struct {
	Plan *Plan

	transpose                 bool
	inputInColumns            bool // the samples of the input are its columns
	sampleCount, featureCount int  // of the input
	featureLabels             []string
	threads                   int

	features    []int // the plan's index of each of the input's features, or -1
	keptIndexOf []int // the index of each of the plan's features after the selection, or -1
	kept        []int // the input's features that the prepared matrix has
	steps       []scaling
}

// scaling is a step with its multipliers for this input.
type scaling struct {
	kind        Kind
	multipliers []float64 // for each sample under SampleSum, else for each of the plan's features
}

func (s *scaling) multiplier(sample, feature int) float64 {
	if s.kind == SampleSum {
		return s.multipliers[sample]
	}
	return s.multipliers[feature]
}

func (p *Plan) newMapping(x matrix.Matrix, transpose bool, threads int) *Mapping {
	m := &Mapping{Plan: p, transpose: transpose, inputInColumns: p.SamplesInColumns != transpose, threads: threads}
	rows, cols := x.Dims()
	m.sampleCount, m.featureCount = swapIf(rows, cols, m.inputInColumns)
	rowLabels, colLabels := x.Labels()
	_, m.featureLabels = swapIf(rowLabels, colLabels, m.inputInColumns)
	return m
}

// Bind returns the mapping for the new samples x, without modifying them. transpose replaces Recipe.Transpose. features
// has the plan's index for each feature of x, or -1 to exclude it. If it is nil, x has the plan's features in order.
func (p *Plan) Bind(x matrix.Matrix, transpose bool, features []int, threads int) (*Mapping, error) {
	if err := p.Check(); err != nil {
		return nil, err
	}
	m := p.newMapping(x, transpose, threads)
	if m.features = features; features == nil {
		m.features = index.All(p.Features)
	}
	if len(m.features) != m.featureCount || slices.ContainsFunc(features, func(j int) bool { return j >= p.Features }) {
		return nil, inputerror.Errorf("the matrix has %d features, which are not the %d that were expected", m.featureCount, len(m.features))
	}
	for step := range p.Normalize {
		if err := m.bindStep(x, step); err != nil {
			return nil, err
		}
	}
	m.findKept()
	return m, matrix.Err(x)
}

func (m *Mapping) findKept() {
	m.keptIndexOf = index.All(m.Plan.Features)
	if m.Plan.Kept != nil {
		m.keptIndexOf = slices.Repeat([]int{-1}, m.Plan.Features)
		for keptIndex, feature := range m.Plan.Kept {
			m.keptIndexOf[feature] = keptIndex
		}
	}
	m.kept = slices.DeleteFunc(index.All(m.featureCount), func(j int) bool { return m.getKeptIndex(j) < 0 })
}

// getKeptIndex returns the index of one of the input's features among those that the plan keeps, or -1.
func (m *Mapping) getKeptIndex(j int) int {
	if m.features[j] < 0 {
		return -1
	}
	return m.keptIndexOf[m.features[j]]
}

// KeptIndices returns the index of each feature of the prepared matrix among those
// that the plan keeps.
func (m *Mapping) KeptIndices() []int { return sliceutil.Map(m.kept, m.getKeptIndex) }

// Drop removes from the prepared matrix the features whose kept index satisfies isDropped. See KeptIndices.
func (m *Mapping) Drop(isDropped func(keptIndex int) bool) {
	m.kept = slices.DeleteFunc(m.kept, func(j int) bool { return isDropped(m.getKeptIndex(j)) })
}

// Changes reports whether the prepared matrix differs from the input.
func (m *Mapping) Changes() bool { return m.transpose || m.selectsFeatures() || len(m.steps) > 0 }

func (m *Mapping) selectsFeatures() bool { return len(m.kept) < m.featureCount }

// applySteps returns the value of an entry after the steps so far.
func (m *Mapping) applySteps(sample, feature int, v float64) float64 {
	if v <= 0 {
		return 0
	}
	for i := range m.steps {
		if s := &m.steps[i]; s.kind == Log1p {
			v = math.Log1p(v)
		} else {
			v *= s.multiplier(sample, feature)
		}
	}
	return v
}

// Source returns the position in the input of an entry of the prepared matrix.
func (m *Mapping) Source(position matrix.Index) (source matrix.Index) {
	sample, feature := swapIf(position.Row, position.Col, m.Plan.SamplesInColumns)
	source.Row, source.Col = swapIf(sample, m.kept[feature], m.inputInColumns)
	return source
}

// Restore returns an estimate of an entry of the input, in the input's units. estimate returns the prepared value for a
// sample and a feature's kept index. The result is NaN for a feature that the plan does not keep.
func (m *Mapping) Restore(position matrix.Index, estimate func(sample, keptIndex int) float64) float64 {
	sample, j := swapIf(position.Row, position.Col, m.inputInColumns)
	if m.getKeptIndex(j) < 0 {
		return math.NaN()
	}
	v := estimate(sample, m.getKeptIndex(j))
	for _, s := range slices.Backward(m.steps) {
		if s.kind == Log1p {
			v = math.Expm1(v)
		} else if !math.IsNaN(v) {
			v = divideOrZero(v, s.multiplier(sample, m.features[j]))
		}
	}
	return v
}
