// Package prepare transposes and normalizes a nonnegative matrix and selects its features, in a way that can be repeated
// on new samples and inverted.
//
// A Recipe lists the operations. Learn computes the statistics of a matrix, and returns a Mapping that prepares it. The
// Mapping's Plan holds the per-feature statistics, and Plan.Bind returns the Mapping for new samples. Package nmf does
// this for Options.Prepare.
//
// Every operation follows these rules:
//   - Zero stays zero. A negative entry counts as zero.
//   - A missing entry (NaN) stays missing, and never counts as zero.
//   - Every step uses all the features, and the selection is applied last.
//   - The steps run in float64, and each entry is rounded once.
//   - The result does not depend on the number of threads.
package prepare

import (
	"slices"
	"strconv"
	"strings"

	"betanmf/internal/inputerror"
)

// Recipe is a list of changes to a matrix. The zero Recipe makes none.
type Recipe struct {
	// Transpose is applied first, so RowSum and ColumnSum refer to the transposed matrix.
	Transpose bool
	// Normalize is applied in order.
	Normalize []Step
	// TopVariable, unless it is zero, is the number of features to keep. They are ranked by their variance after the steps,
	// or just before the first step that equalizes the features (FeatureSum or UnitVariance).
	TopVariable int
}

// Step is one normalization.
type Step struct {
	Kind Kind
	// Target is the sum to scale to. Zero means 1.
	Target float64
}

// Kind is a kind of normalization.
type Kind string

// The kinds. docs/models.md has their formulas.
const (
	SampleSum    Kind = "sample-sum"    // scale each sample to the sum Target
	FeatureSum   Kind = "feature-sum"   // scale each feature to the sum Target
	RowSum       Kind = "row-sum"       // SampleSum or FeatureSum, whichever scales the rows
	ColumnSum    Kind = "column-sum"    // SampleSum or FeatureSum, whichever scales the columns
	UnitVariance Kind = "unit-variance" // divide each feature by its standard deviation
	TFIDF        Kind = "tf-idf"        // multiply each feature by its inverse document frequency
	Log1p        Kind = "log1p"         // ln(1 + x)
)

// The range of Step.Target, which keeps a float32 matrix within float32's range.
const minTarget, maxTarget = 1e-12, 1e12

// ParseSteps reads steps as in "sample-sum=1e4,log1p".
func ParseSteps(text string) (steps []Step, err error) {
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return r == ',' || r == ' ' }) {
		kind, target, hasTarget := strings.Cut(word, "=")
		step := Step{Kind: Kind(kind)}
		if hasTarget {
			if step.Target, err = strconv.ParseFloat(target, 64); err != nil || step.Target == 0 {
				return nil, inputerror.Errorf("{Normalize} has %q; a target is a positive number, as in sample-sum=10000", word)
			}
		}
		steps = append(steps, step)
	}
	return steps, Recipe{Normalize: steps}.Check()
}

// String returns the step as ParseSteps reads it.
func (s Step) String() string {
	if s.Target == 0 {
		return string(s.Kind)
	}
	return string(s.Kind) + "=" + strconv.FormatFloat(s.Target, 'g', -1, 64)
}

// Any reports whether the recipe asks for a change.
func (r Recipe) Any() bool { return r.Transpose || len(r.Normalize) > 0 || r.TopVariable != 0 }

// Check returns an error for a recipe that is invalid for any data.
func (r Recipe) Check() error {
	if r.TopVariable < 0 {
		return inputerror.NewRangeError("TopVariable", r.TopVariable, "at least 1")
	}
	for _, s := range r.Normalize {
		isSum := slices.Contains([]Kind{SampleSum, FeatureSum, RowSum, ColumnSum}, s.Kind)
		switch {
		case !isSum && !slices.Contains([]Kind{UnitVariance, TFIDF, Log1p}, s.Kind):
			return inputerror.Errorf("{Normalize} has %q; its steps are sample-sum, feature-sum, row-sum, column-sum, unit-variance, tf-idf and log1p, as in sample-sum=10000,log1p", s.Kind)
		case s.Target == 0:
		case !isSum:
			return inputerror.Errorf("{Normalize} has %q; only a sum takes a target", s)
		case !(s.Target >= minTarget && s.Target <= maxTarget):
			return inputerror.Errorf("{Normalize} has %q; a target is from %g to %g", s, minTarget, maxTarget)
		}
	}
	return nil
}
