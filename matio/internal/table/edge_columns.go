package table

import (
	"bytes"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/internal/optionname"
	"betanmf/matio/internal/textscan"
)

// This file decides, from names and values, whether the outer columns of numbers are data. summaries.go does the same
// for statistics, which need the whole matrix.

// edgeWidth is the number of columns at each end of a table that are examined.
const edgeWidth = 8

// minSequenceLength distinguishes sequence lengths from counts of the word "length".
const minSequenceLength = 8

// ambiguousColumn is a column of numbers that may not be data.
type ambiguousColumn struct {
	column int
	reason string
	// isLabel is true if the column would label the rows, and false if it would be an annotation.
	isLabel bool
}

// promoteLabelColumns gives roleLabel to the leading columns that are certainly identifiers or coordinates.
func (f *inference) promoteLabelColumns() {
	data := f.findColumnsWith(roleData)
	count := 0
	// pandas writes a multi-level index as several unnamed columns.
	for count < len(data)-1 && f.isIndex(data[count]) && (count == 0 || f.names[data[count]] == "") {
		count++
	}
	isAmongNumbers := f.countNumberedColumns(data) >= 3
	for ; isAmongNumbers && count < len(data)-1; count++ {
		if name := f.getName(data[count]); !axisName.MatchString(name) && !coordinateName.MatchString(name) && !keyName.MatchString(name) {
			break
		}
	}
	for _, j := range data[:count] {
		f.roles[j] = roleLabel
	}
}

// isIndex reports whether the header shows a leading column of numbers to be labels.
func (f *inference) isIndex(j int) bool {
	if f.names == nil {
		return false
	}
	if f.names[j] == "" {
		named := slices.IndexFunc(f.names, func(name string) bool { return name != "" })
		return named > j || !slices.ContainsFunc(f.roles[:j], func(r role) bool { return r != roleBlank })
	}
	values := withoutMissing(f.columnValues(j))
	return idName.MatchString(f.names[j]) && areIntegers(values) && areDistinct(values)
}

// countNumberedColumns counts the columns that are named by numbers, if all but the outer ones are.
func (f *inference) countNumberedColumns(data []int) int {
	if f.names == nil {
		return 0
	}
	isNumbered := func(j int) bool { return IsNumberText(f.names[j]) }
	first := slices.IndexFunc(data[:min(len(data), edgeWidth)], isNumbered)
	if first < 0 {
		return 0
	}
	count := slices.IndexFunc(data[first:], func(j int) bool { return !isNumbered(j) })
	if count < 0 {
		return len(data) - first
	}
	return count * intmath.Bit(len(data)-first-count <= edgeWidth && 2*count > len(data))
}

// getName returns the normalized name of a column, or "" without a header.
func (l *Layout) getName(j int) string {
	if l.names == nil {
		return ""
	}
	return normalizeName(l.names[j])
}

// checkEdgeColumns returns an error if some columns of numbers may not be data. The options in its message resolve all
// of them at once.
func (f *inference) checkEdgeColumns() error {
	data := f.findColumnsWith(roleData)
	ambiguous := f.findAmbiguousColumns(data)
	if len(ambiguous) == 0 || len(ambiguous) == len(data) {
		return nil
	}
	labelCount := 0
	for i, s := range ambiguous {
		if s.column == data[i] && s.isLabel {
			labelCount = s.column + 1
		}
	}
	var reasons, excluding, keeping []string
	if labelCount > 0 {
		excluding = []string{optionname.Sprintf("{Table.Labels=%d}", labelCount)}
	}
	for _, s := range ambiguous {
		if reasons = append(reasons, f.FormatColumn(s.column)+" "+s.reason); s.column >= labelCount {
			excluding = append(excluding, optionname.Sprintf("{Table.Drop=%d}", s.column+1))
		}
	}
	// With TableOptions.Labels, every later column is data unless it is dropped.
	for _, j := range f.findColumnsWith(roleText, roleLabel, roleAnnotation) {
		if j > data[0] {
			keeping = append(keeping, optionname.Sprintf("{Table.Drop=%d}", j+1))
		}
	}
	if labelCount > 0 {
		excluding = append(excluding, keeping...)
	}
	keeping = slices.Insert(keeping, 0, "")
	pronoun := english.PluralWord(len(ambiguous), "it", "they")
	object := english.PluralWord(len(ambiguous), "it", "them")
	return inputerror.Errorf("%s, so %s may not be data; %s takes %s out of the data, and {Table.Labels=%d}%s keeps %s as data",
		english.WordSeries(reasons[:min(len(reasons), 4)], "and"), pronoun, strings.Join(excluding, " "), object, data[0], strings.Join(keeping, " "), object)
}

// findAmbiguousColumns lists, in ascending order, the columns that may not be data.
func (f *inference) findAmbiguousColumns(data []int) (ambiguous []ambiguousColumn) {
	if len(data) == 1 {
		return nil
	}
	isAmongNumbers := f.countNumberedColumns(data) >= 5
	leadingCount := 0 // the number of ambiguous columns at the start of the data
	for i, j := range data {
		var s ambiguousColumn
		switch isEdge := i < edgeWidth || i >= len(data)-edgeWidth; {
		case isEdge:
			s = f.classifyColumn(data, i, i == leadingCount, isAmongNumbers)
		case f.names != nil && idName.MatchString(f.names[j]) && areIntegers(f.columnValues(j)) && areDistinct(f.columnValues(j)):
			s.reason = "is named like an identifier"
		}
		if s.column = j; s.reason != "" {
			ambiguous, leadingCount = append(ambiguous, s), leadingCount+intmath.Bit(i == leadingCount)
		}
	}
	return ambiguous
}

// classifyColumn returns the reason why data[i] may not be data, which is empty if there is none. isLeading is true if
// no data precedes it.
func (f *inference) classifyColumn(data []int, i int, isLeading, isAmongNumbers bool) ambiguousColumn {
	j, isFirst, isLast := data[i], i == 0, i == len(data)-1
	if !isLeading && !isLast && i > 3 && !isAmongNumbers && (f.names == nil || !isAnnotationName(f.names[j])) {
		return ambiguousColumn{} // no rule below applies, so skip extracting the values
	}
	name, values := f.getName(j), f.columnValues(j)
	present := withoutMissing(values)
	if len(present) == 0 {
		return ambiguousColumn{}
	}
	neighbour, interior := f.columnValues(data[min(i+1, len(data)-1)-intmath.Bit(isLast)]), f.columnValues(data[len(data)/2-intmath.Bit(i == len(data)/2)])
	if len(withoutMissing(interior)) == 0 { // as in the sample of a Parquet file
		interior = neighbour
	}
	isCoordinate := func(i int) bool { return i >= 0 && i < len(data) && coordinateName.MatchString(f.getName(data[i])) }
	isDimension := func(j int) bool { return dimensionName.MatchString(f.getName(j)) }
	kind, _ := classifyStatistic(name)
	isStatistic := name != "" && kind != noStatistic
	followsLabel := isFirst && j > 0 && f.roles[j-1] == roleLabel && f.countDistinctTexts(j-1) < len(values)
	label := func(reason string) ambiguousColumn { return ambiguousColumn{reason: reason, isLabel: true} }

	switch {
	case f.names != nil && idName.MatchString(f.names[j]) && areIntegers(present) && (isLeading || areDistinct(present)),
		isFirst && keyName.MatchString(name) && (areYears(values) || len(values) > 1 && (isMonotone(values) || areIntegers(present) && areDistinct(present))),
		isLeading && keyName.MatchString(name) && areIntegers(present) && (!isFirst || followsLabel && f.areKeys(j-1, j)):
		return label("is named like an identifier")
	case (isLeading || isLast) && className.MatchString(name) && areIntegers(values):
		return label("is named like a class")
	case coordinateName.MatchString(name) && (isLeading || isLast || isCoordinate(i-1) || isCoordinate(i+1)) &&
		(!plainWord.MatchString(name) || areUnlike(present, withoutMissing(interior)) || (isCoordinate(i-1) || isCoordinate(i+1)) && areDistinct(present)),
		f.isAxisPair(data, i), f.isInterval(data, i), f.isInterval(data, i-1), i < 2 && f.isGrid(data):
		return label("looks like a coordinate")
	case isLeading && peakName.MatchString(name) && !areIntegers(present):
		return label("is named like the position of a peak")
	case lengthName.MatchString(name) && (areIntegers(present) || strings.HasPrefix(name, "eff")) && slices.Min(present) >= minSequenceLength && !slices.ContainsFunc(data[:min(len(data), 2*edgeWidth)], isDimension):
		return ambiguousColumn{reason: "is named like the length of a sequence"}
	case (isLeading || isLast) && areTimestamps(values) && slices.Max(append(withoutMissing(interior), 0)) < slices.Min(values)/1000:
		return label("looks like dates or timestamps")
	case isAmongNumbers && !isStatistic && name != "" && !IsNumberText(f.names[j]) && areUnlike(present, withoutMissing(interior)):
		return label("has a name among columns that have numbers, and other values than they have")
	case (isFirst || isLast) && !isStatistic && f.getColumnStyle(j) != stylePlain && f.isOnlyStyled(data, j):
		return label("alone holds percentages or truth values")
	case isFirst && looksLikeAxis(values, neighbour), isLeading && len(values) >= 10 && isEvenlySpaced(values) && !isEvenlySpaced(interior):
		return label("counts up or down like row numbers, years or positions")
	case !isFirst:
	case len(values) >= 30 && areIntegers(values) && areDistinct(values) && 2*countDistinct(neighbour) < len(values):
		return label("has a different whole number in every row, unlike its neighbour")
	case followsLabel && areIntegers(values) && slices.Min(values) > 0 && !slices.ContainsFunc(neighbour, textscan.IsInteger):
		return label("has whole numbers after labels that repeat, unlike its neighbour")
	}
	return ambiguousColumn{}
}

// isAxisPair reports whether data[i] is one of columns such as X and Y that begin or end
// a table whose other columns have longer names.
func (f *inference) isAxisPair(data []int, i int) bool {
	isAxis := func(i int) bool { return axisName.MatchString(f.getName(data[i])) }
	start, end := i, i
	for start > 0 && isAxis(start-1) {
		start--
	}
	for end < len(data) && isAxis(end) {
		end++
	}
	if end == i || end-start < 2 || len(data)-(end-start) < 2 || start > 0 && end < len(data) {
		return false
	}
	hasY := slices.ContainsFunc(data[start:end], func(j int) bool { return f.getName(j) == "y" || f.getName(j) == "row" })
	return hasY && len(f.getName(data[end%len(data)])) > 1
}

// isInterval reports whether data[i] and data[i+1] are like the start and the end of short
// intervals on a genome, before much smaller values.
func (f *inference) isInterval(data []int, i int) bool {
	if i < 0 || i > 2 || i+2 >= len(data) || len(f.rows) < 3 {
		return false
	}
	starts, ends := f.columnValues(data[i]), f.columnValues(data[i+1])
	if !areIntegers(starts) || !areIntegers(ends) {
		return false
	}
	var widths []float64
	for row, start := range starts {
		if ends[row] <= start {
			return false
		}
		widths = append(widths, ends[row]-start)
	}
	typical := getMedian(starts)
	return typical >= 1000 && getMedian(widths) < typical/10 && getMedian(withoutMissing(f.columnValues(data[i+2]))) < typical/100
}

// isGrid reports whether the first two columns of data enumerate the points of a grid.
func (f *inference) isGrid(data []int) bool {
	if len(data) < 4 || len(f.rows) < 6 {
		return false
	}
	a, b := f.columnValues(data[0]), f.columnValues(data[1])
	return (isSortedByKeys(a, b) || isSortedByKeys(b, a)) && f.areKeys(data[0], data[1])
}

// getColumnStyle returns the style of the first nonzero number in column j.
func (f *inference) getColumnStyle(j int) numberStyle {
	for _, r := range f.rows {
		if j < len(r.cells) && r.cells[j].isNumber() && !bytes.Equal(r.cells[j].text, []byte("0")) {
			return getStyle(r.cells[j].text)
		}
	}
	return stylePlain
}

// isOnlyStyled reports whether no other outer column has the style of column j.
func (f *inference) isOnlyStyled(data []int, j int) bool {
	style := f.getColumnStyle(j)
	return !slices.ContainsFunc(slices.Concat(data[:min(len(data), edgeWidth)], data[max(len(data)-edgeWidth, 0):]), func(other int) bool {
		return other != j && f.getColumnStyle(other) == style
	})
}
