package table

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/internal/optionname"
	"betanmf/internal/sliceutil"
	"betanmf/matio/internal/core"
)

// This file finds the rows and columns of a table that count or summarize the others. A vector is a row or a column, and
// a position is an index within a vector.

const (
	// maxPositions is the number of positions at which a statistic is verified.
	maxPositions = 256
	// summaryTolerance allows for the rounding of printed figures.
	summaryTolerance = 0.01
)

// excludeNonData leaves out counters, stray cells and verified statistics, and returns an
// error for a vector that may be a statistic.
func excludeNonData(in *core.Result, axes [2]*tableAxis) error {
	for _, a := range axes {
		excludeCounters(in, a)
	}
	exclude(in, axes[0], findStrayRows(axes[0], axes[1]), "left out the unlabelled and mostly empty %s")
	var finders [2]*summaryFinder
	for i, a := range axes {
		finders[i] = newSummaryFinder(a, axes[1-i])
		exclude(in, a, finders[i].findSummaries(), "left out %s, computed from the others")
	}
	for _, finder := range finders {
		if err := finder.checkRemaining(); err != nil {
			return err
		}
	}
	return finders[0].checkAnnotationRows()
}

// checkAnnotationRows returns an error if leading rows have both the name and the values of
// identifiers, classes or sequence lengths, as in a transposed table.
func (s *summaryFinder) checkAnnotationRows() error {
	if s.labels == nil || len(s.body) < 3 || len(s.positions) < 4 {
		return nil
	}
	interior := withoutMissing(s.getValues(s.body[len(s.body)/2], s.positions))
	for count, i := range s.body[:len(s.body)/2] {
		name, values := normalizeName(s.labels[i]), s.getValues(i, s.positions)
		isIdentifier := idName.MatchString(s.labels[i]) && areDistinct(values) && areUnlike(values, interior)
		isLength := lengthName.MatchString(name) && slices.Min(values) >= minSequenceLength && areUnlike(values, interior)
		isClass := className.MatchString(name) && 2*countDistinct(values) <= len(values) && countDistinct(values) < countDistinct(interior) && slices.Max(values) <= float64(countDistinct(values))
		if areIntegers(values) && (isIdentifier || isLength || isClass) {
			continue
		}
		if count > 0 {
			return s.newAmbiguityError(s.body[:count], "named like an annotation of the columns")
		}
		break
	}
	return nil
}

func excludeCounters(in *core.Result, a *tableAxis) {
	var counters []int
	var layoutName string
	for i, label := range a.labels {
		if name := findCounterLayout(label); name != "" && !a.excluded[i] {
			counters, layoutName = append(counters, i), name
		}
	}
	if len(counters) > 1 || len(counters) == 1 && a.labels[counters[0]] != "ambiguous" { // on its own, that is an ordinary word
		exclude(in, a, counters, "left out the counters of "+layoutName+" in %s")
	}
}

// findStrayRows returns the last rows of a labelled table that have no label, and entries in at most a third of the columns.
func findStrayRows(rows, columns *tableAxis) (strays []int) {
	for i := len(rows.labels) - 1; i > 0 && strings.ReplaceAll(rows.labels[i], labelSeparator, "") == ""; i-- {
		entryCount := 0
		for j := range columns.length {
			entryCount += intmath.Bit(!math.IsNaN(rows.vectors.At(i, j)))
		}
		if 3*entryCount > columns.length {
			break
		}
		strays = slices.Insert(strays, 0, i)
	}
	return strays
}

// summaryFinder examines the vectors of one axis.
type summaryFinder struct {
	*tableAxis
	positions []int
	body      []int // the vectors that are still considered data
	// outside lists the few vectors that a total omits, although they are not named as statistics.
	outside []int
}

func newSummaryFinder(a, other *tableAxis) *summaryFinder {
	s := &summaryFinder{tableAxis: a, body: a.listKept(a.length)}
	// The other axis's own statistics, such as the deviation of a column of totals, need not add up.
	kept := other.listKept(maxPositions + 2*edgeWidth)
	leading, trailing := other.countNamedEnds(kept)
	if leading+trailing < len(kept) {
		kept = kept[leading : len(kept)-trailing]
	}
	s.positions = kept[:min(len(kept), maxPositions)]
	return s
}

func (a *tableAxis) classify(i int) (kind statistic, isExact bool) {
	if a.labels == nil {
		return noStatistic, false
	}
	return classifyStatistic(a.labels[i])
}

// countNamedEnds counts the vectors at each end of indices that are named as statistics.
func (a *tableAxis) countNamedEnds(indices []int) (leading, trailing int) {
	isNamed := func(i int) bool { kind, _ := a.classify(indices[i]); return kind != noStatistic }
	for leading < min(len(indices), edgeWidth) && isNamed(leading) {
		leading++
	}
	for trailing < min(len(indices), edgeWidth) && isNamed(len(indices)-1-trailing) {
		trailing++
	}
	return leading, trailing
}

// findSummaries removes from the body, and returns, the vectors that are named as statistics and hold them.
func (s *summaryFinder) findSummaries() []int {
	summaries := s.findSubtotals()
	for found := s.findAtEnds(); found != nil; found = s.findAtEnds() {
		summaries = append(summaries, found...)
	}
	slices.Sort(summaries)
	return summaries
}

// findAtEnds finds the smallest set of vectors at the ends of the body that are named as statistics, such that one at
// each end equals its statistic of the rest.
func (s *summaryFinder) findAtEnds() []int {
	maxLeading, maxTrailing := s.countNamedEnds(s.body)
	for count := 1; count <= min(maxLeading+maxTrailing, len(s.body)-2); count++ {
		for leading := max(count-maxTrailing, 0); leading <= min(count, maxLeading); leading++ {
			end := len(s.body) - (count - leading)
			first, rest, last := s.body[:leading], s.body[leading:end], s.body[end:]
			isVerified := func(group []int) bool {
				return len(group) == 0 || slices.ContainsFunc(group, func(i int) bool { kind, _ := s.classify(i); return s.matchesStatistic(i, kind, rest, summaryTolerance) })
			}
			if isVerified(last) && isVerified(first) {
				s.body = rest
				return slices.Concat(first, last)
			}
		}
	}
	return nil
}

// findSubtotals finds the inner vectors that are named as totals, and are the sum of the run of
// vectors before or after them, or of all the others.
func (s *summaryFinder) findSubtotals() (subtotals []int) {
	var candidates []int // indices of the body
	for offset := 0; offset < len(s.body) && s.labels != nil; offset++ {
		if label := s.labels[s.body[offset]]; mayNameTotal(label) {
			if kind, _ := classifyStatistic(label); kind == statisticTotal {
				candidates = append(candidates, offset)
			}
		}
	}
	leading, trailing := s.countNamedEnds(s.body)
	if !slices.ContainsFunc(candidates, func(offset int) bool { return offset >= leading && offset < len(s.body)-trailing }) {
		return nil
	}
	bounds := slices.Concat([]int{-1}, candidates, []int{len(s.body)})
	for c, offset := range candidates {
		before, after := s.body[bounds[c]+1:offset], s.body[offset+1:bounds[c+2]]
		isSumOf := func(terms []int) bool {
			return len(terms) >= 2 && s.matchesStatistic(s.body[offset], statisticTotal, terms, summaryTolerance)
		}
		var outside []int
		switch {
		case len(candidates) == 1 && isSumOf(slices.Concat(before, after)):
		case isSumOf(before):
			outside = after
		case isSumOf(after):
			outside = before
		default:
			continue
		}
		if subtotals = append(subtotals, s.body[offset]); len(candidates) == 1 && len(outside) <= edgeWidth {
			s.outside = slices.Clone(outside)
		}
	}
	s.body = sliceutil.Filter(s.body, func(i int) bool { _, found := slices.BinarySearch(subtotals, i); return !found })
	return subtotals
}

// mayNameTotal is a fast filter that avoids calling classifyStatistic for nearly all labels.
func mayNameTotal(label string) bool {
	for i := 1; i+1 < len(label); i++ {
		b := label[i] | 0x20
		if b < 'o' { // this includes every digit
			continue
		}
		if a, c := label[i-1]|0x20, label[i+1]|0x20; a == 't' && b == 'o' && c == 't' || a == 's' && b == 'u' && c == 'm' {
			return true
		}
	}
	return false
}

// checkRemaining returns an error if the first or last vector of the body may still be a statistic.
func (s *summaryFinder) checkRemaining() error {
	if outside := sliceutil.Filter(s.outside, func(i int) bool { return slices.Contains(s.body, i) }); len(outside) > 0 {
		return s.newAmbiguityError(outside, "not included in the total beside the data")
	}
	const minTerms = 4 // in a smaller example table, one vector is often the sum of the others by chance
	n := len(s.body)
	for _, offset := range []int{n - 1, 0} {
		if n <= minTerms {
			break
		}
		i, rest := s.body[offset], s.body[intmath.Bit(offset == 0):n-intmath.Bit(offset > 0)]
		switch kind, isExact := s.classify(i); {
		case s.matchesStatistic(i, statisticTotal, rest, summaryTolerance/4) && s.hasIndependentTerms(i, rest):
			return s.newAmbiguityError([]int{i}, "the sum of the others")
		case kind == statisticTotal && s.labels[i] != "" && s.exceeds(i, rest, isExact),
			kind == statisticMean && isExact && s.matchesStatistic(i, kind, rest, 0.25):
			return s.newAmbiguityError([]int{i}, "named as a statistic of the others, but does not equal it")
		}
	}
	return nil
}

func (s *summaryFinder) newAmbiguityError(indices []int, reason string) error {
	var flags []string
	for _, i := range indices {
		// The drop options match a label before a number, and the labels may be numbers.
		name := fmt.Sprint(s.getNumber(i))
		if s.labels != nil && s.labels[i] != "" && len(findIndices(s.labels, 0, s.labels[i])) == 1 {
			name = quoteArgument(s.labels[i])
		}
		flags = append(flags, optionname.FormatValue(s.dropField, name))
	}
	verb, pronoun, object := "is", "it", "it"
	if len(indices) > 1 {
		verb, pronoun, object = "are", "they", "them"
	}
	return inputerror.Errorf("%s %s %s, so %s may not be data; %s leaves %s out, and {Table.KeepAll} keeps %[6]s as data",
		sliceutil.FormatFirst(indices, maxListedNames, s.getName), verb, reason, pronoun, strings.Join(flags, " "), object)
}
