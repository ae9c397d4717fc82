package nmf

import (
	"cmp"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"gonum.org/v1/gonum/mat"

	"betanmf/internal/align"
	"betanmf/internal/backend"
	"betanmf/internal/index"
	"betanmf/internal/inputerror"
	"betanmf/internal/optionname"
	"betanmf/internal/solver/validate"
	"betanmf/matrix"
	"betanmf/prepare"
)

// Alignment says how the features of new samples were matched to those of a model. Features
// without labels are numbered from 1.
type Alignment struct {
	// Transposed says that the new samples were transposed.
	Transposed bool
	// Used counts the features that determine the weights. These were left out:
	Used int
	// Unknown are in the new samples, and were not in the fit's input.
	Unknown []string
	// Absent are in the model, and not in the new samples.
	Absent []string
	// Unweighted are in both, and 0 in every component.
	Unweighted []string

	features []int  // for prepare.Plan.Bind
	note     string // on how the labels were matched
}

// alignFeatures matches the features of x to those that a plan was learned on.
func alignFeatures(x matrix.Matrix, plan *prepare.Plan, t TransformOptions) (*Alignment, error) {
	a := &Alignment{Transposed: *cmp.Or(t.Transpose, &plan.Transpose)}
	features, other := validate.GetAxis("the matrix", x, backend.H), validate.GetAxis("the matrix", x, backend.W)
	isColumns := plan.SamplesInColumns == a.Transposed
	if !isColumns {
		features, other = other, features
	}
	reference := align.Axis{Name: "the model's features", Length: plan.Features, Labels: plan.Labels, Selected: plan.Kept}
	options := align.Options{Mode: t.Align, Coverage: align.CoverMostOfReference}
	result, err := align.Match(features, reference, options)
	if err != nil || t.Transpose == nil {
		if _, isOtherAxis, otherErr := align.ChooseBetter(func(isOtherAxis bool) (align.Result, error) {
			if isOtherAxis {
				return align.Match(other, reference, options)
			}
			return result, err
		}); isOtherAxis && otherErr == nil {
			hint := optionname.Sprintf("give {Transpose=%t}", !a.Transposed)
			if err == nil {
				hint += optionname.Sprintf(", or {Transpose=%t} if they are in the %s after all", a.Transposed, index.Axis(isColumns))
			}
			return nil, inputerror.Errorf("the matrix looks transposed: the model's %d features should be in its %s, and seem to be in its %s; %s", plan.Features, index.Axis(isColumns), index.Axis(!isColumns), hint)
		}
	}
	if err != nil {
		return nil, err
	}
	a.features, a.note = result.Indices, result.Note
	for j, feature := range result.Indices {
		if feature < 0 {
			a.Unknown = append(a.Unknown, index.Label(features.Labels, j))
		}
	}
	return a, nil
}

// dropUnweighted leaves out the features that no component has, and completes the alignment.
func (a *Alignment) dropUnweighted(mapping *prepare.Mapping, components *mat.Dense) error {
	plan := mapping.Plan
	unweighted := func(position int) bool { return mat.Max(components.ColView(position)) == 0 }
	present := make([]bool, plan.Width())
	for _, position := range mapping.KeptIndices() {
		present[position] = true
	}
	for position := range present {
		feature := position
		if plan.Kept != nil {
			feature = plan.Kept[position]
		}
		switch label := index.Label(plan.Labels, feature); {
		case !present[position]:
			a.Absent = append(a.Absent, label)
		case unweighted(position):
			a.Unweighted = append(a.Unweighted, label)
		default:
			a.Used++
		}
	}
	if a.Used == 0 {
		return inputerror.Errorf("the matrix has none of the features that the components use; it lacks %s", align.FormatExamples(a.Absent))
	}
	mapping.Drop(unweighted)
	return nil
}

func (a *Alignment) formatNotes(k int) (notes []string) {
	if a.note != "" {
		notes = append(notes, a.note)
	}
	for _, omitted := range []struct {
		format string
		labels []string
	}{
		{"The model lacks %s of the matrix, left out: %s.", a.Unknown},
		{"The matrix lacks %s of the model, left out and not taken as zero: %s.", a.Absent},
		{"The model gives no weight to %s, left out: %s.", a.Unweighted},
	} {
		if len(omitted.labels) > 0 {
			notes = append(notes, fmt.Sprintf(omitted.format, english.Plural(len(omitted.labels), "feature", ""), align.FormatExamples(omitted.labels)))
		}
	}
	if a.Used < k {
		notes = append(notes, fmt.Sprintf("%s cannot determine the weights of %d components; other weights fit as well.", english.Plural(a.Used, "feature", ""), k))
	}
	return notes
}
