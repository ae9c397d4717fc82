package table

import (
	"math"
	"slices"
	"strings"

	"betanmf/internal/inputerror"
	"betanmf/internal/sliceutil"
	"betanmf/matio/internal/textscan"
)

// headerProbability is a threshold: a first row whose estimateRowProbability is lower may be a header.
const headerProbability = 1e-3

// classifyFirstRow reports whether a first row that has numbers is a header, or returns an error
// if it may be either.
func (f *inference) classifyFirstRow() (isHeader bool, err error) {
	first := f.rows[0]
	cells, short := f.alignHeader(first.cells)
	if cells == nil || len(f.rows) == 1 {
		return false, nil
	}
	// pandas leaves the corner empty above an index, or names it.
	cornerIndex := slices.IndexFunc(f.roles, func(r role) bool { return r != roleBlank })
	corner, labelled := cells[cornerIndex], f.roles[cornerIndex] != roleData
	if kind, isExact := classifyStatistic(string(corner.text)); labelled && (kind != noStatistic && isExact || findCounterLayout(string(corner.text)) != "") {
		return false, nil
	}
	data := f.findColumnsWith(roleData)
	if !labelled && !corner.isNumber() {
		data = data[1:]
	}
	// Columns with names, such as X and Y, may surround the columns with numbers.
	isName := func(j int) bool { return cells[j].kind == kindText && !isQuantity(cells[j].text, 0) }
	numbered := data
	for len(numbered) > 0 && isName(numbered[0]) {
		numbered = numbered[1:]
	}
	for len(numbered) > 0 && isName(numbered[len(numbered)-1]) {
		numbered = numbered[:len(numbered)-1]
	}
	values := rowValues(cells, numbered)
	var next []float64
	if f.hasTableWidth(f.rows[1].cells) {
		next = rowValues(f.rows[1].cells, numbered)
	}
	_, texts := f.countCells(cells)
	axis, isUnusual := looksLikeAxis(values, next), f.estimateRowProbability(values, numbered) < headerProbability
	hasCornerName := labelled && f.isCornerName(corner, cornerIndex)

	var ambiguity string
	switch {
	case short && !labelled && !axis:
		return false, nil // a ragged row
	case short:
		ambiguity = "is one cell short"
	case corner.isEmpty() && (labelled || axis || isUnusual || isRowNumbering(values) || isRowNumbering(f.columnValues(cornerIndex)[1:])):
		return true, nil
	case corner.kind == kindText && texts > 0 && (axis || len(values) >= 3 && isMonotone(values)):
		return true, nil
	case texts == 0 && corner.kind == kindText && (axis && areYears(values) || hasCornerName && isMonotone(values) && (axis || isUnusual)):
		return true, nil
	case corner.isEmpty():
		ambiguity = "begins with an empty cell"
	case texts > 0:
		ambiguity = "has text that names no column for certain"
	case axis:
		ambiguity = "counts up or down like years, positions or column numbers"
	case hasCornerName && (keyName.MatchString(normalizeName(string(corner.text))) || areDistinct(values)):
		ambiguity = "begins with a column's name"
	case isUnusual:
		ambiguity = "is unlike the rows under it"
	default:
		return false, nil
	}
	return false, inputerror.Errorf("line %d (%s) %s, so it may be a header or data; give {Table.Header=true} or {Table.Header=false}", first.line, formatRowStart(first.cells), ambiguity)
}

// isCornerName reports whether the first cell of a label column names that column: it is a
// usual name, or the labels under it all have one shape that it lacks.
func (f *inference) isCornerName(corner cell, column int) bool {
	name := string(corner.text)
	if corner.kind != kindText {
		return false
	}
	if idName.MatchString(name) || cornerName.MatchString(normalizeName(name)) {
		return true
	}
	below := f.getColumnTexts(column)[1:min(len(f.rows), 64)]
	if allMatch(f.columnValues(column)[1:], func(v float64) bool { return !math.IsNaN(v) }) {
		return true
	}
	return len(below) >= 5 && haveOneShape(below) && getNameShape(name) == name
}

// haveOneShape reports whether names have digits, and differ in nothing else.
func haveOneShape(names []string) bool {
	shape := getNameShape(names[0])
	return strings.ContainsAny(names[0], "0123456789") && !slices.ContainsFunc(names, func(name string) bool { return getNameShape(name) != shape })
}

// estimateRowProbability estimates the probability that a row like those below the first is as ordered, as round and as
// far out of range as values. It returns 1 if values has repeats, which a header does not.
func (f *inference) estimateRowProbability(values []float64, columns []int) float64 {
	const maxRows, maxColumns = 64, 64
	values, columns = values[:min(len(values), maxColumns)], columns[:min(len(columns), maxColumns)]
	if len(values) < 3 || len(f.rows) < 4 || slices.ContainsFunc(values, math.IsNaN) || !areDistinct(values) {
		return 1
	}
	body := sliceutil.Map(f.rows[1:min(len(f.rows), maxRows)], func(r row) []float64 { return rowValues(r.cells, columns) })
	// estimateProbability returns the fraction of the body's rows that have a property, or prior if that is greater.
	estimateProbability := func(has func([]float64) bool, prior float64) float64 {
		return max(float64(sliceutil.Count(body, has))/float64(len(body)), prior)
	}
	n, probability := float64(len(values)), 1.0
	if isMonotone(values) {
		probability *= estimateProbability(isMonotone, 2/math.Gamma(n+1))
	}
	if len(values) >= 4 && isEvenlySpacedWithin(values, 0.1) {
		probability *= estimateProbability(func(row []float64) bool { return isEvenlySpacedWithin(row, 0.1) }, math.Pow(0.1, n-2))
	}
	roundness, isOutside, isTenfold := 1.0, true, true
	for _, unit := range []float64{1, 5, 10} {
		isRound := func(v float64) bool { return textscan.IsInteger(v / unit) }
		if !allMatch(values, isRound) {
			break
		}
		prior := 1.0
		for j := range values {
			prior *= float64(sliceutil.Count(body, func(row []float64) bool { return isRound(row[j]) || math.IsNaN(row[j]) })+1) / float64(len(body)+1)
		}
		roundness = min(roundness, estimateProbability(func(row []float64) bool { return allMatch(row, isRound) }, prior))
	}
	for j, v := range values {
		low, high := math.Inf(1), math.Inf(-1)
		for _, row := range body {
			if !math.IsNaN(row[j]) {
				low, high = min(low, row[j]), max(high, row[j])
			}
		}
		isOutside, isTenfold = isOutside && v > high+2*(high-low), isTenfold && v >= 10*max(high, 1)
	}
	switch {
	case areIntegers(values) && slices.Min(values) >= 10 && (isTenfold || roundness < 0.02): // like sample identifiers
		return 0
	case isOutside:
		probability *= 0.002
	}
	return probability * roundness
}
