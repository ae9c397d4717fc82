package prepare

import (
	"math"
	"slices"

	"betanmf/internal/inputerror"
)

// Plan is a recipe with the per-feature statistics that Learn computed.
type Plan struct {
	Recipe
	// SamplesInColumns describes the prepared matrix.
	SamplesInColumns bool
	// Features counts the features before the selection. Labels is nil, or names them.
	Features int
	Labels   []string
	// Vectors has a number for each step and feature. It is the feature's multiplier or, for a step that scales samples, its
	// mean. The vector of Log1p is nil.
	Vectors [][]float64
	// Kept lists the selected features in ascending order. Nil selects all.
	Kept []int
}

// resolveKind returns the kind of a step, with RowSum and ColumnSum resolved to SampleSum or FeatureSum.
func (p *Plan) resolveKind(step int) Kind {
	switch kind := p.Normalize[step].Kind; {
	case kind != RowSum && kind != ColumnSum:
		return kind
	case (kind == ColumnSum) == p.SamplesInColumns:
		return SampleSum
	}
	return FeatureSum
}

// Width is the number of features in the prepared matrix.
func (p *Plan) Width() int {
	if p.Kept == nil {
		return p.Features
	}
	return len(p.Kept)
}

// Check returns an error for a plan that Learn could not have produced.
func (p *Plan) Check() error {
	if err := p.Recipe.Check(); err != nil {
		return err
	}
	if p.Labels != nil && len(p.Labels) != p.Features || len(p.Vectors) != len(p.Normalize) {
		return inputerror.Errorf("the preprocessing has %d labels for %d features, and %d vectors for %d steps", len(p.Labels), p.Features, len(p.Vectors), len(p.Normalize))
	}
	for step, vector := range p.Vectors {
		if p.resolveKind(step) != Log1p && len(vector) != p.Features || slices.ContainsFunc(vector, isOutOfRange) {
			return inputerror.Errorf("the step %s lacks a finite, nonnegative number for each of the %d features", p.Normalize[step], p.Features)
		}
	}
	for i, feature := range p.Kept {
		if feature < 0 || feature >= p.Features || i > 0 && feature <= p.Kept[i-1] {
			return inputerror.Errorf("the selected features are not an ascending list of the %d features", p.Features)
		}
	}
	return nil
}

func isOutOfRange(v float64) bool { return !(v >= 0 && v <= math.MaxFloat64) }
