package table

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"betanmf/internal/align"
	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/internal/optionname"
	"betanmf/internal/sliceutil"
	"betanmf/matio/internal/core"
)

// This file recognizes a long table, which has a row for each entry, and gives its columns their roles.

// maxLongColumns is the width of the widest table that is tested for being long.
const maxLongColumns = 12

// checkLongTable returns an error if two columns are keys and the other numbers are values.
func (f *inference) checkLongTable() error {
	columns := f.findColumnsWith(roleData, roleText)
	if len(columns) > 3 && f.isIndex(columns[0]) && isRowNumbering(f.columnValues(columns[0])) { // the row numbers that pandas and R write
		columns = columns[1:]
	}
	if f.options.KeepAll || f.knownName != "" || len(columns) < 3 || len(columns) > maxLongColumns || len(f.rows) < 4 ||
		slices.ContainsFunc(f.rows, func(r row) bool { return !f.hasTableWidth(r.cells) }) {
		return nil
	}
	numeric := sliceutil.Filter(columns, func(j int) bool { return f.roles[j] == roleData && !f.isTimestampColumn(j) })
	unnamed := sliceutil.Filter(numeric, func(j int) bool { return !isValueName(f.getName(j)) })
	for i, a := range columns {
		for _, b := range columns[i+1:] {
			isValue := func(j int) bool { return j != a && j != b }
			values := sliceutil.Filter(numeric, isValue)
			if len(values) == 0 || len(values) > 1 && slices.ContainsFunc(unnamed, isValue) || !f.areLongKeys(a, b, values[0]) {
				continue
			}
			flags := optionname.Sprintf("{Table.Long=%s}", quoteArgument(strings.Join([]string{f.getArgument(a), f.getArgument(b), f.getArgument(values[0])}, ",")))
			if f.inferAbsent(values[0]) == core.AbsentMissing {
				flags += optionname.Expand(" {Table.Long.Absent=missing}")
			}
			return inputerror.Errorf("this looks like a long table, with a row for each pair of %s and %s; %s pivots it to a matrix, and {Table.KeepAll} reads it as it is", f.FormatColumn(a), f.FormatColumn(b), flags)
		}
	}
	return nil
}

func isValueName(name string) bool {
	return valueName.MatchString(name) || countName.MatchString(name) || ratingName.MatchString(name)
}

func (f *inference) isTimestampColumn(j int) bool { return areTimestamps(f.columnValues(j)) }

// getArgument returns the name or the number that identifies column j in LongOptions.
func (f *inference) getArgument(j int) string {
	if f.names != nil && f.names[j] != "" && !strings.Contains(f.names[j], ",") && len(findIndices(f.names, 0, f.names[j])) == 1 {
		return f.names[j]
	}
	return strconv.Itoa(j + 1)
}

// areKeys reports whether columns a and b each have repeated values, while over 95% of their pairs are distinct.
func (f *inference) areKeys(a, b int) bool {
	first, second := f.getColumnTexts(a), f.getColumnTexts(b)
	pairs := sliceutil.Generate(len(first), func(i int) string { return first[i] + "\x00" + second[i] })
	n, counts := len(pairs), [2]int{len(countTexts(first)), len(countTexts(second))}
	// The sample of a sorted table may end within the run of its first key.
	isOneRun := f.isTruncated && min(counts[0], counts[1]) == 1
	return 20*len(countTexts(pairs)) > 19*n && (isOneRun || min(counts[0], counts[1]) > 1 && max(counts[0], counts[1]) < n)
}

// areLongKeys reports whether two columns are the keys of a long table. Small counts may pass
// areKeys by chance, so columns of numbers need further evidence.
func (f *inference) areLongKeys(a, b, value int) bool {
	first, second := f.getColumnTexts(a), f.getColumnTexts(b)
	if !f.areKeys(a, b) || align.IsMutationType(first[0]+labelSeparator+second[0]) {
		return false
	}
	isDeclared := func(j int) bool {
		name := f.getName(j)
		return f.roles[j] == roleText || f.names != nil && (idName.MatchString(f.names[j]) || keyName.MatchString(name) || entityName.MatchString(name))
	}
	if isDeclared(a) && isDeclared(b) {
		return true
	}
	// The probability that two rows agree in a column.
	collision := func(texts []string) (probability float64) {
		for _, count := range countTexts(texts) {
			probability += float64(count*(count-1)) / float64(len(texts)*(len(texts)-1))
		}
		return probability
	}
	n, x, y := float64(len(first)), f.columnValues(a), f.columnValues(b)
	expectedRepeats := n * (n - 1) / 2 * collision(first) * collision(second)
	if math.Exp(-expectedRepeats) < 1e-3 && expectedRepeats > n/4 || n >= 8 && (isSortedByKeys(x, y) || isSortedByKeys(y, x)) {
		return true
	}
	hasFewValues := n >= 30 && 8*countDistinct(f.columnValues(value)) < min(countDistinct(x), countDistinct(y))
	return f.names == nil && a == 0 && b == 1 && areIntegers(x) && areIntegers(y) && (hasFewValues || slices.ContainsFunc(f.findColumnsWith(roleData), f.isTimestampColumn))
}

// inferAbsent infers the meaning of absent pairs from the name of the value column and from timestamps. It returns "" if
// there is no evidence.
func (f *inference) inferAbsent(value int) core.Absent {
	name, values := f.getName(value), withoutMissing(f.columnValues(value))
	switch {
	case countName.MatchString(name):
		return core.AbsentZero
	case ratingName.MatchString(name), f.names == nil && slices.ContainsFunc(f.findColumnsWith(roleData, roleAnnotation), f.isTimestampColumn) && slices.Max(append(values, 0)) <= 10:
		return core.AbsentMissing
	}
	return ""
}

// findLongHeader is findHeader for a table whose first row is a header if it has no number.
func (f *inference) findLongHeader() error {
	if f.options.Header == nil {
		body := slices.IndexFunc(f.rows, func(r row) bool {
			return !r.startsWithHash && slices.ContainsFunc(r.cells, cell.isNumber) && f.hasTableWidth(r.cells)
		})
		f.options.Header = new(f.hasUnnamedValueHeader() || slices.ContainsFunc(f.rows[:max(body, 0)], func(r row) bool { return !r.startsWithHash && len(getNonemptyCells(r.cells)) >= 3 }))
	}
	return f.findHeader()
}

// hasUnnamedValueHeader reports whether the first row is the header of a stacked pandas frame,
// whose values are named 0: no other cell of the row is a number, or recurs in its column.
func (f *inference) hasUnnamedValueHeader() bool {
	cells := f.rows[0].cells
	for j, c := range cells[:len(cells)-1] {
		if c.isNumber() || countTexts(f.getColumnTexts(j))[string(c.text)] > 1 {
			return false
		}
	}
	return len(f.rows) > 4 && string(cells[len(cells)-1].text) == "0"
}

// assignLongRoles sets the roles that TableOptions.Long specifies.
func (f *inference) assignLongRoles() error {
	long := f.options.Long
	var columns []int
	for _, name := range []string{long.Row, long.Column, long.Value} {
		indices := findIndices(f.names, len(f.roles), name)
		if len(indices) != 1 || slices.Contains(columns, indices[0]) {
			return inputerror.Errorf("{Table.Long} has %q; it takes three different columns, by their numbers from 1 to %d or by their names%s", name, len(f.roles), strings.Repeat(fmt.Sprintf(", %.40q", f.names[:min(len(f.names), maxLongColumns)]), intmath.Bit(f.names != nil)))
		}
		columns = append(columns, indices[0])
	}
	for j, r := range f.roles {
		if r != roleBlank {
			f.roles[j] = roleAnnotation
		}
	}
	f.roles[columns[0]], f.roles[columns[1]], f.roles[columns[2]] = roleRowKey, roleColumnKey, roleData
	f.absentDefault = f.inferAbsent(columns[2])
	return nil
}
