package table

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"betanmf/internal/index"
	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/internal/sliceutil"
	"betanmf/matio/internal/core"
)

// role is the function of a column of the file.
type role uint8

const (
	roleData       role = iota
	roleLabel           // part of the row's label
	roleText            // text beside the data, which is excluded
	roleDropped         // excluded by TableOptions.Drop
	roleBlank           // with neither name nor content
	roleAnnotation      // not data in a known layout or a long table
	roleStray           // without a name, and mostly empty
	roleRowKey          // the row label of an entry in a long table
	roleColumnKey       // its column label
)

// Layout describes how to parse a table.
type Layout struct {
	dialect
	notation
	roles []role   // one for each column of the file
	names []string // likewise, or nil without a header

	headerLine int // 0 without a header
	unitsLine  int // 0 without a row of units
	titleCount int // rows above the table that are not comments
	start      row // the first row of data

	kindName       string // the name of a format other than plain text, such as "Parquet table"
	knownName      string // the name of the known layout, or ""
	hasShortHeader bool   // the header has no cell above the labels, though it seems to fit

	hasMetadata   bool        // the known layout's metadata lines were skipped
	absentDefault core.Absent // inferred for a long table, or "" if its columns give no evidence
	// droppedRows has the first cells of the rows to skip, and records which were found.
	droppedRows map[string]*atomic.Bool
}

// inference infers a Layout from a sample.
type inference struct {
	Layout
	options core.TableOptions
	rows    []row // the sample; after inference, only its data rows
	// isTruncated is true if the table continues after the sample.
	isTruncated   bool
	cachedColumns map[int][]float64
}

func inferLayout(s *sample, o core.TableOptions) (*Layout, error) {
	f := &inference{Layout: Layout{dialect: s.dialect, knownName: s.metadataLayout, hasMetadata: s.metadataLayout != ""}, options: o, isTruncated: !s.isComplete}
	f.setDroppedRows(o.DropRows)
	if f.rows = sliceutil.Filter(s.rows, func(r row) bool { return !f.isDroppedRow(r.cells[0].text) }); len(f.rows) == 0 {
		return nil, inputerror.Errorf("the file is empty: it has no rows")
	}
	steps := []func() error{f.inferColumns, f.findKnownLayout, f.findHeader, f.skipUnits, f.checkSecondHeader, f.dropColumns, f.findLabels, f.findNotation, f.checkSentinel}
	if o.Long != nil {
		steps = []func() error{f.inferColumns, f.findLongHeader, f.assignLongRoles, f.findNotation}
	} else if f.isOwnFormat && o.Header == nil && o.Labels == nil {
		steps = []func() error{f.applyOwnLayout, f.dropColumns, f.findNotation}
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, err
		}
	}
	if f.countDataColumns() == 0 {
		return nil, inputerror.Errorf("no column of numbers is left, reading the table as %s; check {Table.Labels}, {Table.Drop} and {Table.Delimiter}", f.dialect)
	}
	f.start = row{line: f.rows[0].line, offset: f.rows[0].offset}
	return new(f.Layout), nil
}

// applyOwnLayout sets the layout that Write produces: one header row and one label column.
func (f *inference) applyOwnLayout() error {
	f.roles = make([]role, len(f.rows[0].cells))
	f.roles[0] = roleLabel
	return f.setHeader(0)
}

// inferColumns sets the width of the table and the initial role of each column, from the rows that have numbers.
func (f *inference) inferColumns() error {
	voters := sliceutil.Filter(f.rows, func(r row) bool { return slices.ContainsFunc(r.cells, cell.isNumber) })
	if plain := sliceutil.Filter(voters, func(r row) bool { return !r.startsWithHash }); len(plain) > 1 {
		voters = plain
	} else {
		voters = sliceutil.Filter(voters, func(r row) bool { return !looksCommented(r.cells) })
	}
	if len(voters) == 0 {
		last := f.rows[len(f.rows)-1]
		if len(f.rows) == 1 {
			return inputerror.Errorf("the file has no data: its only row, line %d (%s), has no number", last.line, formatRowStart(last.cells))
		}
		return inputerror.Errorf("found no number, reading the table as %s: line %d has %s; if the file has data, give its {Table.Delimiter}, or {Table.Skip} what is above it", f.dialect, last.line, formatRowStart(last.cells))
	}
	votes, width := map[int]int{}, 0
	for _, r := range voters {
		if votes[len(r.cells)]++; votes[len(r.cells)] > votes[width] || votes[len(r.cells)] == votes[width] && len(r.cells) > width {
			width = len(r.cells)
		}
	}
	voters = sliceutil.Filter(voters, func(r row) bool { return len(r.cells) == width })
	f.markQuotedNames(voters[0], voters[len(voters)-1])
	f.markStyledNames(voters)

	f.roles = make([]role, width)
	for j := range f.roles {
		f.roles[j] = guessRole(voters, j)
		if n := f.options.Labels; n != nil && j < *n && f.roles[j] != roleBlank {
			f.roles[j] = roleLabel
		}
	}
	return nil
}

// guessRole returns the role that most cells of column j suggest. The first row, which may be a header, only breaks a
// tie.
func guessRole(rows []row, j int) role {
	first := rows[0].cells[j]
	numbers, texts, empty := 0, 0, first.isEmpty()
	for _, r := range rows[1:] {
		c := r.cells[j]
		numbers, texts, empty = numbers+intmath.Bit(c.isNumber()), texts+intmath.Bit(c.kind == kindText), empty && c.isEmpty()
	}
	numbers += intmath.Bit(j > 0 && first.isNumber())
	switch {
	case empty:
		return roleBlank
	case texts > numbers, texts == numbers && first.kind == kindText:
		return roleText
	}
	return roleData
}

// markQuotedNames marks quoted numbers in the first row or column as text, because R and pandas quote a name such as
// "2019" and leave data unquoted. It does nothing if the data is quoted too.
func (f *inference) markQuotedNames(first, data row) {
	isName := func(c cell) bool { return c.quoted && c.isNumber() && !bytes.ContainsAny(c.text, ", ") }
	if slices.ContainsFunc(data.cells[1:], isName) || !slices.ContainsFunc(data.cells, func(c cell) bool { return c.isNumber() && !c.quoted }) {
		return
	}
	for _, r := range f.rows {
		for j, c := range r.cells {
			if (j == 0 || r.line <= first.line) && isName(c) {
				r.cells[j].kind = kindText
			}
		}
	}
}

// markStyledNames marks cells such as "5%" or "TRUE" in the first row or column as text, unless the data has that style
// too.
func (f *inference) markStyledNames(rows []row) {
	isStyled := func(c cell) bool { return c.isNumber() && getStyle(c.text) != stylePlain }
	if len(rows) < 2 || len(rows[0].cells) < 2 || slices.ContainsFunc(rows[1:], func(r row) bool { return slices.ContainsFunc(r.cells[1:], isStyled) }) {
		return
	}
	for i, r := range rows {
		for j, c := range r.cells[:1+(len(r.cells)-1)*intmath.Bit(i == 0)] {
			if isStyled(c) {
				r.cells[j].kind = kindText
			}
		}
	}
}

// setDroppedRows makes the parser skip the rows whose first cell is in names, so those rows may hold text. It leaves
// integers to Refine, because they may be row numbers.
func (l *Layout) setDroppedRows(names []string) {
	for _, name := range names {
		if _, err := strconv.Atoi(name); err != nil {
			if l.droppedRows == nil {
				l.droppedRows = map[string]*atomic.Bool{}
			}
			l.droppedRows[name] = new(atomic.Bool)
		}
	}
}

// isDroppedRow reports whether a row with this first cell is skipped, and records that it was found.
func (l *Layout) isDroppedRow(firstCell []byte) bool {
	found := l.droppedRows[string(firstCell)]
	if found != nil {
		found.Store(true)
	}
	return found != nil
}

// dropColumns applies TableOptions.Drop.
func (f *inference) dropColumns() error { return f.dropNamedColumns(f.options.Drop) }

func (l *Layout) dropNamedColumns(columns []string) error {
	for _, name := range columns {
		indices := findIndices(l.names, len(l.roles), name)
		if indices == nil {
			return inputerror.Errorf("there is no column %q to drop; give {Table.Drop} one name from the header, or a number from 1 to %d, and repeat it for more", name, len(l.roles))
		}
		for _, j := range indices {
			l.roles[j] = roleDropped
		}
	}
	return nil
}

// findIndices returns the indices whose label equals name, or has name as one of its cells. If there are none, it parses
// name as a number from 1 to count.
func findIndices(labels []string, count int, name string) (indices []int) {
	for i, label := range labels {
		if label == name || strings.Contains(label, labelSeparator) && slices.Contains(strings.Split(label, labelSeparator), name) {
			indices = append(indices, i)
		}
	}
	if number, err := strconv.Atoi(name); indices == nil && err == nil && 1 <= number && number <= count {
		return []int{number - 1}
	}
	return indices
}

// findNotation infers the decimal mark from the numbers in the sample.
func (f *inference) findNotation() error {
	if f.options.Decimal != 0 || f.isOwnFormat || f.isSheet {
		f.notation = notation{decimal: notation{decimal: f.options.Decimal}.getDecimalMark(), grouped: f.options.Decimal != 0 && !f.isOwnFormat}
		return nil
	}
	hasMarks := false
	for _, c := range f.numbers() {
		hasMarks = f.observe(c.text) || hasMarks
	}
	if f.decimal == 0 && f.options.DefaultDecimal != 0 {
		f.notation = notation{decimal: f.options.DefaultDecimal, grouped: true}
	}
	f.pointsMayGroup = f.decimal == 0 && (f.delimiter == ';' || hasMarks && slices.ContainsFunc(f.findColumnsWith(roleData), f.looksGroupedByPoints))
	return nil
}

// looksGroupedByPoints reports whether a column mixes numbers such as 2.755 with whole ones such as 864.
// Neither a fixed number of decimals nor the shortest form would write them so.
func (f *inference) looksGroupedByPoints(j int) bool {
	pointCount, hasTrailingZero, maxWhole := 0, false, 0.0
	for _, c := range sliceutil.Filter(f.columnCells(j), cell.isNumber) {
		if bytes.IndexByte(c.text, '.') >= 0 {
			pointCount, hasTrailingZero = pointCount+1, hasTrailingZero || bytes.HasSuffix(c.text, []byte("0"))
		} else {
			maxWhole = max(maxWhole, c.value)
		}
	}
	return pointCount > 0 && maxWhole > 0 && maxWhole < 1000 && (hasTrailingZero || pointCount >= 10 || maxWhole >= 100)
}

// findColumnsWith lists the columns that have any of the given roles.
func (l *Layout) findColumnsWith(roles ...role) []int {
	var columns []int
	for j, r := range l.roles {
		if slices.Contains(roles, r) {
			columns = append(columns, j)
		}
	}
	return columns
}

// countDataColumns returns the number of data columns.
func (l *Layout) countDataColumns() int {
	return sliceutil.Count(l.roles, func(r role) bool { return r == roleData })
}

// getDataNames returns the names of the data columns, or nil without a header.
func (l *Layout) getDataNames() []string {
	if l.names == nil {
		return nil
	}
	return index.Select(l.names, l.findColumnsWith(roleData))
}

// FormatColumn names a column of the file for a message.
func (l *Layout) FormatColumn(j int) string {
	if j < len(l.names) && l.names[j] != "" {
		return fmt.Sprintf("column %d (%.40q)", j+1, l.names[j])
	}
	return fmt.Sprintf("column %d", j+1)
}

// hasTableWidth reports whether a row has the table's width, ignoring empty cells at its end.
func (l *Layout) hasTableWidth(cells []cell) bool {
	if len(cells) < len(l.roles) {
		return !slices.ContainsFunc(l.roles[len(cells):], func(r role) bool { return r != roleBlank })
	}
	return len(getNonemptyCells(cells[len(l.roles):])) == 0
}

// countCells counts the numbers and the texts that a row has in the data columns.
func (l *Layout) countCells(cells []cell) (numbers, texts int) {
	for j, c := range cells[:min(len(cells), len(l.roles))] {
		if l.roles[j] == roleData {
			numbers, texts = numbers+intmath.Bit(c.isNumber()), texts+intmath.Bit(c.kind == kindText)
		}
	}
	return numbers, texts
}

// isComment reports whether a line that starts with # is a comment. It is not if
// it is a whole row that begins with a label such as #tag, or with #N/A.
func (l *Layout) isComment(cells []cell) bool {
	numbers, texts := l.countCells(cells)
	switch {
	case !l.hasTableWidth(cells) || texts > numbers+intmath.Bit(l.roles[0] == roleData):
		return true
	case l.roles[0] == roleData:
		return looksCommented(cells) || numbers == 0 && !spreadsheetError.Match(cells[0].text)
	}
	// A spreadsheet pads a comment with empty cells.
	return len(getNonemptyCells(cells[1:])) == 0
}

// looksCommented reports whether a row starts with # and a space or a number.
func looksCommented(cells []cell) bool {
	rest, hashed := bytes.CutPrefix(cells[0].text, []byte("#"))
	_, k := notation{}.parse(rest, false)
	return hashed && !cells[0].quoted && (len(rest) == 0 || rest[0] == ' ' || k >= kindNumber)
}
