package validate

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/dustin/go-humanize/english"

	"betanmf/internal/inputerror"
	"betanmf/internal/optionname"
	"betanmf/matrix"
)

// The largest entry of a matrix must be in this range, so that its sum of squares is a finite float64.
const MinMagnitude, MaxMagnitude = 1e-100, 1e100

// CheckAuxiliary rejects a factor, a graph or weights unless they are finite, nonnegative and not all zero.
func CheckAuxiliary(name string, a matrix.Matrix, threads int) (matrix.Summary, error) {
	const hint = "it must be finite and nonnegative"
	s := a.Summarize(threads)
	switch {
	case s.NaNs.Count > 0:
		return s, newEntryError(name, a, s.NaNs, "missing", hint)
	case s.Infinities.Count > 0:
		return s, newEntryError(name, a, s.Infinities, "infinite", hint)
	case s.Negatives.Count > 0:
		return s, newEntryError(name, a, s.Negatives, "negative", hint)
	case s.Max == 0:
		return s, inputerror.Errorf("%s is all zeros; give it positive entries", name)
	case s.Max < MinMagnitude || s.Max > MaxMagnitude:
		return s, inputerror.Errorf("the largest entry of %s is %.3g; it must lie between %g and %g", name, s.Max, MinMagnitude, MaxMagnitude)
	}
	return s, nil
}

// newEntryError reports the entries of a that t counts, with the position of the first.
func newEntryError(name string, a matrix.Matrix, t matrix.EntryCount, kind, hint string) error {
	position := describeFirstPosition(t.Count, a.FormatIndex(t.First))
	if v := a.At(t.First.Row, t.First.Col); v < 0 {
		position += fmt.Sprintf(": %.6g", v)
	}
	return inputerror.Errorf("%s has %s, %s; %s", name, formatEntryCount(t.Count, kind), position, hint)
}

// describePosition returns the position, in the user's matrix, of the first entry that t counts.
func (in *Input) describePosition(t matrix.EntryCount) string {
	if in.Mapping != nil {
		t.First = in.Mapping.Source(t.First)
	}
	return describeFirstPosition(t.Count, in.formatIndex(t.First))
}

func describeFirstPosition(count int, position string) string {
	if count > 1 {
		return "the first at " + position
	}
	return "at " + position
}

func formatEntryCount(count int, kind string) string {
	return english.Plural(count, kind+" entry", kind+" entries")
}

func formatEntryCountWithVerb(count int, kind string) string {
	return english.Plural(count, kind+" entry was", kind+" entries were")
}

// missingCode matches the negative numbers that usually stand for a missing entry.
var missingCode = regexp.MustCompile(`^-(9{2,}(\.9+)?|8{3,}|32768|32767)$`)

// suggestFixForNegatives returns the hint for a matrix whose smallest entry is negative.
func suggestFixForNegatives(smallest float64) string {
	clip := optionname.Expand("NMF needs nonnegative data: {ClipNegatives=true} sets negative entries to 0")
	code := strconv.FormatFloat(smallest, 'f', -1, 32)
	switch {
	case missingCode.MatchString(code):
		return optionname.Sprintf("%s looks like a code: {AsMissing=%[1]s} reads it as missing", code)
	case smallest == -1 || smallest == -9:
		return optionname.Sprintf("%s, and {AsMissing=%s} reads that value as missing", clip, code)
	}
	return clip
}
