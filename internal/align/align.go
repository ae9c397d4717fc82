// Package align matches the rows or columns of one matrix to those of another by their
// labels. Every feature that combines two inputs calls Match, so that all follow one rule.
package align

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"betanmf/internal/index"
	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/internal/optionname"
	"betanmf/internal/sliceutil"
)

// Mode selects how two axes are matched.
type Mode string

// The modes. The zero Mode is ByLabel.
const (
	// ByLabel matches labels, and rejects an overlap that is less than the Coverage.
	ByLabel Mode = "label"
	// ByPosition ignores labels, and requires equal lengths.
	ByPosition Mode = "position"
	// ByIntersection matches labels, and accepts any overlap that is not empty.
	ByIntersection Mode = "intersection"
)

// Validate returns an error for an unknown mode.
func (m Mode) Validate() error {
	if m == "" {
		return nil
	}
	return inputerror.CheckOneOf("Align", m, ByLabel, ByPosition, ByIntersection)
}

// Coverage is the overlap that ByLabel requires.
type Coverage int

const (
	// CoverAll requires a match for every index of the target.
	CoverAll Coverage = iota
	// CoverMostOfTarget and CoverMostOfReference require a match for over half of the target, or
	// for half of the reference. Either is also met by half of the shorter one if that makes at least minPanelSize matches.
	CoverMostOfTarget
	CoverMostOfReference
	// CoverAny requires a match for half of the shorter axis.
	CoverAny
)

// minPanelSize is the smallest subset of a long axis that counts as a deliberate panel.
const minPanelSize = 100

// Axis is the rows or the columns of a matrix.
type Axis struct {
	// Name describes the axis in messages, as in "the matrix's rows".
	Name   string
	Length int
	// Labels is nil, or has Length elements.
	Labels []string
	// Selected, unless nil, lists in ascending order the indices that are in use. Coverage
	// applies to those alone, and an axis that is matched by position may have just those.
	Selected []int
}

func (a Axis) countSelected() int {
	if a.Selected == nil {
		return a.Length
	}
	return len(a.Selected)
}

// hasNames reports whether the axis has labels other than a default numbering.
func (a Axis) hasNames() bool { return a.Labels != nil && !isDefaultSequence(a.Labels) }

// Result is a one-to-one matching.
type Result struct {
	// Indices has the reference's index for each index of the target, or -1.
	Indices []int
	// MatchCount is the number of Indices that are not -1.
	MatchCount int
	// IsPositional is true if the labels were not used.
	IsPositional bool
	// Note is a sentence for the user if the labels did not match exactly, and else empty.
	Note string

	hasEqualLengths bool
}

// Options configures Match.
type Options struct {
	Mode     Mode
	Coverage Coverage
}

// Match finds each index of target in reference.
//
// Labels match exactly, or by one of the columns that they were joined from, or after a
// one-to-one normalization. A reference without names is matched by position. A reference
// with names is never matched by position unless the mode is ByPosition.
func Match(target, reference Axis, o Options) (Result, error) {
	result, err := matchAxes(target, reference, o)
	result.hasEqualLengths = target.Length == reference.Length
	return result, err
}

func matchAxes(target, reference Axis, o Options) (Result, error) {
	areUnnamed := !target.hasNames() && !reference.hasNames() && (target.Labels == nil || reference.Labels == nil || target.Length == reference.Length)
	if o.Mode == ByPosition || areUnnamed || isSelection(target, reference) {
		return matchByPosition(target, reference, "")
	}
	var result Result
	if reference.Labels != nil {
		result = MatchLabels(target, reference)
	}
	switch {
	case target.Labels == nil && reference.hasNames() && !isNumbering(result, target, reference):
		return Result{}, inputerror.Errorf("%s (%d) have labels, such as %s, and %s (%d) have none; label those too, as with {RowLabels} or {ColLabels}%s",
			reference.Name, reference.Length, FormatExamples(reference.Labels), target.Name, target.Length, advisePosition(target, reference))
	case !reference.hasNames() && !isNumbering(result, target, reference):
		if reference.Labels != nil && isShuffledSequence(target.Labels) {
			return Result{}, inputerror.Errorf("%s are numbered out of order (%s) and %s are numbered in another way (%s), so it is unclear whether to match by number or by position; make the labels agree%s",
				target.Name, FormatExamples(target.Labels), reference.Name, FormatExamples(reference.Labels), advisePosition(target, reference))
		}
		return matchByPosition(target, reference, fmt.Sprintf("%s have no names, so they were matched to %s by position.", capitalize(reference.Name), target.Name))
	}
	return result, checkCoverage(result, target, reference, o)
}

// ChooseBetter matches a matrix that may be transposed. It calls match for the expected axis and for the other one, and
// returns the better result. Matching labels outrank equal lengths, and the expected axis wins a tie. If both fail, it
// returns the error of the likelier axis.
func ChooseBetter(match func(isOtherAxis bool) (Result, error)) (_ Result, isOtherAxis bool, _ error) {
	expected, expectedErr := match(false)
	if expectedErr == nil && !expected.IsPositional && expected.MatchCount == len(expected.Indices) {
		return expected, false, nil
	}
	other, otherErr := match(true)
	getEvidence := func(r Result, err error) []int {
		return []int{r.MatchCount * intmath.Bit(!r.IsPositional), intmath.Bit(err == nil), intmath.Bit(r.hasEqualLengths)}
	}
	if slices.Compare(getEvidence(other, otherErr), getEvidence(expected, expectedErr)) > 0 && (otherErr == nil || expectedErr != nil) {
		return other, true, otherErr
	}
	return expected, false, expectedErr
}

// isSelection reports whether the reference has exactly the target's selected labels, in order.
// Matching them anew could pair a repeated label with an occurrence that is not selected.
func isSelection(target, reference Axis) bool {
	return target.Selected != nil && target.Labels != nil &&
		slices.EqualFunc(target.Selected, reference.Labels, func(i int, label string) bool { return target.Labels[i] == label })
}

// isNumbering reports whether the labels of one axis are all numbers of the other, which has no
// names. Without labels an axis counts from 1, and a reference that lacks some may count from 0.
func isNumbering(r Result, target, reference Axis) bool {
	if target.Labels != nil {
		return r.MatchCount == target.Length
	}
	return r.MatchCount == reference.Length && countMatches(r.Indices, target.Selected) == target.countSelected()
}

// SelectIndices returns the matches of the target's selected indices.
func (r Result) SelectIndices(target Axis) []int {
	if target.Selected == nil {
		return r.Indices
	}
	return index.Select(r.Indices, target.Selected)
}

func matchByPosition(target, reference Axis, note string) (Result, error) {
	r := Result{Indices: index.All(target.Length), MatchCount: target.Length, IsPositional: true, Note: note}
	switch {
	case target.Length == reference.Length:
	case target.Selected != nil && len(target.Selected) == reference.Length:
		r.Indices, r.MatchCount = slices.Repeat([]int{-1}, target.Length), reference.Length
		for i, selected := range target.Selected {
			r.Indices[selected] = i
		}
	case reference.Selected != nil && len(reference.Selected) == target.Length:
		r.Indices = slices.Clone(reference.Selected)
	default:
		return Result{}, inputerror.Errorf("%s (%d) and %s (%d) differ in number, so they cannot be matched by position", target.Name, target.Length, reference.Name, reference.Length)
	}
	return r, nil
}

// countMatches counts the selected indices that have a match. A nil selection is all of them.
func countMatches(indices, selected []int) int {
	if selected != nil {
		indices = index.Select(indices, selected)
	}
	return sliceutil.Count(indices, func(match int) bool { return match >= 0 })
}

// Invert returns the target's index for each of the reference's indices, or -1.
func (r Result) Invert(referenceLength int) []int {
	inverse := slices.Repeat([]int{-1}, referenceLength)
	for i, match := range r.Indices {
		if match >= 0 {
			inverse[match] = i
		}
	}
	return inverse
}

func checkCoverage(r Result, target, reference Axis, o Options) error {
	inverse := r.Invert(reference.Length)
	targetCount, referenceCount := target.countSelected(), reference.countSelected()
	count := min(countMatches(r.Indices, target.Selected), countMatches(inverse, reference.Selected))
	coversShorter := 2*count >= min(targetCount, referenceCount)
	isPanel := coversShorter && count >= minPanelSize
	isCovered := [...]bool{
		CoverAll:             count == targetCount,
		CoverMostOfTarget:    isPanel || 2*count > targetCount,
		CoverMostOfReference: isPanel || 2*count >= referenceCount,
		CoverAny:             coversShorter,
	}[o.Coverage]
	if count > 0 && (isCovered || o.Mode == ByIntersection) {
		return nil
	}
	overrides := ""
	if count > 0 {
		overrides += optionname.Sprintf(", or give {Align=intersection} to use the %d in common", count)
	}
	return inputerror.Errorf("%s (%d) and %s (%d) have %s in common; unmatched in the first: %s; unmatched in the second: %s; make the labels agree%s",
		target.Name, targetCount, reference.Name, referenceCount, english.Plural(count, "label", ""),
		formatUnmatched(target, r.Indices), formatUnmatched(reference, inverse), overrides+advisePosition(target, reference))
}

// advisePosition returns the end of a hint, or "" if the axes cannot be matched by position.
func advisePosition(target, reference Axis) string {
	if _, err := matchByPosition(target, reference, ""); err != nil {
		return ""
	}
	return optionname.Expand(", or give {Align=position} if the order is the same")
}

func formatUnmatched(a Axis, matches []int) string {
	var labels []string
	for i, match := range matches {
		if _, isSelected := slices.BinarySearch(a.Selected, i); match < 0 && (isSelected || a.Selected == nil) {
			labels = append(labels, index.Label(a.Labels, i))
		}
	}
	if labels == nil {
		return "none"
	}
	return FormatExamples(labels)
}

// FormatExamples quotes the first three labels, and counts the others.
func FormatExamples(labels []string) string {
	return sliceutil.FormatFirst(labels, 3, func(label string) string { return fmt.Sprintf("%.40q", label) })
}

func capitalize(text string) string {
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + text[1:]
}
