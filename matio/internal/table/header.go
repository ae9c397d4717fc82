package table

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/internal/sliceutil"
	"betanmf/matio/internal/textscan"
)

// findHeader splits the sample into titles, the header and the data rows.
func (f *inference) findHeader() error {
	sampled := f.rows
	f.rows = sliceutil.Filter(sampled, func(r row) bool { return !r.startsWithHash || !f.isComment(r.cells) })
	data := len(f.findColumnsWith(roleData))
	body := slices.IndexFunc(f.rows, func(r row) bool {
		numbers, texts := f.countCells(r.cells)
		return numbers > 0 && numbers >= texts && (2*numbers > data || numbers > 1 && f.hasTableWidth(r.cells))
	})
	if body < 0 {
		body = slices.IndexFunc(f.rows, func(r row) bool { numbers, texts := f.countCells(r.cells); return numbers > 0 && numbers >= texts })
	}
	if body < 0 {
		return inputerror.Errorf("found no column of numbers, reading the table as %s; check {Table.Labels} and {Table.Delimiter}", f.dialect)
	}
	requested := f.options.Header
	if best := f.findBestHeader(f.rows[:body]); best >= 0 && (requested == nil || *requested) {
		return f.setHeader(best)
	}

	// Without a header to mark their end, only rows with no number are titles.
	for f.titleCount < body && f.isTitle(f.rows[f.titleCount]) {
		f.titleCount++
	}
	f.rows = f.rows[f.titleCount:]
	switch {
	case requested != nil && *requested:
		return f.setHeader(0)
	case requested != nil:
		return nil
	}
	if above := slices.IndexFunc(sampled, func(r row) bool { return r.line == f.rows[0].line }) - 1; above >= 0 {
		if header, ok := f.parseCommentedHeader(sampled[above]); ok {
			f.rows = slices.Insert(f.rows, 0, header)
			return f.setHeader(0)
		}
	}
	isHeader, err := f.classifyFirstRow()
	if isHeader {
		return f.setHeader(0)
	}
	return err
}

// findBestHeader returns the row that gives the data columns the most different
// names, or -1 if none names half of them.
func (f *inference) findBestHeader(rows []row) int {
	best, bestScore, data := -1, 0, f.findColumnsWith(roleData)
	for i, r := range rows {
		cells, short := f.alignHeader(r.cells)
		numbers, texts := f.countCells(cells)
		if texts <= numbers || 2*(numbers+texts) < len(data) || len(data) > 1 && len(getNonemptyCells(r.cells)) == 1 {
			continue
		}
		// A data row may consist mostly of "n.d." or "<0.1", which are not names.
		names, quantities := map[string]bool{}, 0
		for _, j := range data {
			if c := cells[j]; c.kind == kindText {
				names[string(c.text)] = true
				quantities += intmath.Bit(isQuantity(c.text, 0))
			}
		}
		if score := 2*len(names) + intmath.Bit(!short); score > bestScore && 2*quantities <= texts {
			best, bestScore = i, score
		}
	}
	return best
}

// alignHeader returns one cell for each column, or nil if the row has too many or too few. short is true if it inserted
// the cell above the labels, which R omits.
func (f *inference) alignHeader(cells []cell) (aligned []cell, short bool) {
	if !f.hasTableWidth(cells) || f.endsEarly(cells) || f.hasShortHeader {
		cells, short = slices.Insert(slices.Clone(cells), 0, cell{kind: kindMissing}), true
	}
	if !f.hasTableWidth(cells) {
		return nil, false
	}
	for len(cells) < len(f.roles) {
		cells = append(cells, cell{kind: kindMissing})
	}
	return cells[:len(f.roles)], short
}

// endsEarly reports whether a header is one cell short, but seems to fit because every line ends with a delimiter.
func (f *inference) endsEarly(cells []cell) bool {
	last := len(f.roles) - 2
	return last > 0 && len(cells) == last+1 && f.roles[0] != roleData && f.roles[last] == roleData && f.roles[last+1] == roleBlank &&
		cells[last].isEmpty() && !cells[0].isEmpty()
}

// detectShortHeader handles a header that has one cell fewer than rows that all end with an
// empty cell. Either the header has no corner and the last column is missing, as R writes
// it, or the rows end with a stray delimiter.
func (f *inference) detectShortHeader(header row) error {
	names := getTexts(header.cells)
	if given := f.options.ShortHeader; given != nil {
		f.hasShortHeader = *given
		return nil
	}
	if len(names) != len(f.roles)-1 || len(names) < 2 || f.roles[0] != roleText || f.roles[len(names)] != roleBlank || slices.Contains(names, "") || f.hasLabelName(names[0]) {
		return nil
	}
	// The first name belongs to a data column if it has the same style as all the other names.
	style := func(name string) string { return getNameShape(letterRun.ReplaceAllStringFunc(name, getLetterCase)) }
	if slices.ContainsFunc(names, func(name string) bool { return style(name) != style(names[0]) }) {
		return nil
	}
	if f.hasShortHeader = haveOneShape(names) || f.delimiter == '\t'; f.hasShortHeader {
		return nil
	}
	return inputerror.Errorf("the header on line %d has %d cells, and the rows have %d, of which the last is empty; give {Table.ShortHeader=false} if %q names the labels, or {Table.ShortHeader} if it names the first column of data",
		header.line, len(names), len(f.roles), names[0])
}

// hasLabelName reports whether name suits the label column: it is a common name for one, or a prefix of the last label.
func (f *inference) hasLabelName(name string) bool {
	label := string(f.rows[len(f.rows)-1].cells[0].text)
	return idName.MatchString(name) || cornerName.MatchString(normalizeName(name)) || strings.HasPrefix(strings.ToLower(label), strings.ToLower(name))
}

var letterRun = regexp.MustCompile(`\pL+`)

// getLetterCase returns "a", "A" or "Aa" for a word in lower, upper or mixed case, doubled if it has over two letters.
func getLetterCase(word string) string {
	letterCase := "Aa"
	if word == strings.ToLower(word) {
		letterCase = "a"
	} else if word == strings.ToUpper(word) {
		letterCase = "A"
	}
	return strings.Repeat(letterCase, 1+intmath.Bit(len(word) > 2))
}

// isTitle reports whether a row above the data is a title, and not part of the table.
func (f *inference) isTitle(r row) bool {
	words := getNonemptyCells(r.cells)
	if len(words) == 1 {
		return words[0].kind == kindText
	}
	return f.delimiter == ' ' && !f.hasTableWidth(r.cells) && r.cells[0].kind == kindText && 2*len(sliceutil.Filter(words, cell.isNumber)) < len(words)
}

// parseCommentedHeader returns a comment such as "#id,a,b" or NumPy's "# a,b" as the header. It rejects the second form
// in a space-separated table, where any sentence might have the right number of words.
func (f *inference) parseCommentedHeader(r row) (row, bool) {
	numbers, texts := f.countCells(r.cells)
	if !r.startsWithHash || !f.hasTableWidth(r.cells) || texts <= numbers || texts < len(f.findColumnsWith(roleData))/2+1 || f.delimiter == ' ' && looksCommented(r.cells) {
		return r, false
	}
	r.cells[0].text = bytes.TrimLeft(r.cells[0].text, "# ")
	return r, true
}

// setHeader makes row i the header, and those above it titles.
func (f *inference) setHeader(i int) error {
	header := f.rows[i]
	newWidthError := func(hint error) error {
		return inputerror.Errorf("the header on line %d has %s, but the rows have %d; %w", header.line, english.Plural(len(header.cells), "cell", ""), len(f.roles), hint)
	}
	if err := f.detectShortHeader(header); err != nil {
		return err
	}
	cells, short := f.alignHeader(header.cells)
	if cells == nil {
		return newWidthError(inputerror.Errorf("correct it, or skip it with {Table.Skip=%d}", header.line))
	}
	f.headerLine, f.titleCount, f.rows = header.line, f.titleCount+i, f.rows[i+1:]
	if len(f.rows) == 0 {
		return inputerror.Errorf("line %d is a header, and no row of numbers follows it", header.line)
	}
	f.names = make([]string, len(cells))
	for j, c := range cells {
		f.names[j] = f.parseLabel(c.text)
		if f.roles[j] == roleBlank && !c.isEmpty() {
			f.roles[j] = roleData // all its entries in the sample are missing
		}
	}
	if labels := f.options.Labels; short && f.roles[0] == roleData && (labels != nil || !isRowNumbering(f.columnValues(0))) {
		return newWidthError(inputerror.Errorf("give {Table.Labels=1} if the first column labels the rows, or else add the missing name"))
	}
	return nil
}

// unitsLabel matches the label of a row of units.
var unitsLabel = regexp.MustCompile(`^(|-|(?i:units?):?|\(.*\)|\[.*\])$`)

// skipUnits skips a row below the header that has no numbers, and whose label is empty or names units. In a table
// without labels, every cell must match unitsLabel.
func (f *inference) skipUnits() error {
	if f.names == nil || len(f.rows) < 2 {
		return nil
	}
	r := f.rows[0]
	examined := r.cells
	if f.roles[0] == roleText || f.roles[0] == roleLabel {
		examined = r.cells[:1]
	}
	if !slices.ContainsFunc(r.cells, cell.isNumber) && !slices.ContainsFunc(examined, func(c cell) bool { return !unitsLabel.Match(c.text) }) {
		f.unitsLine, f.rows = r.line, f.rows[1:]
	}
	return nil
}

// checkSecondHeader returns an error if the first data row may be the second level of a pandas header: the names above
// it repeat, and either it has no label or the next row has only a label.
func (f *inference) checkSecondHeader() error {
	if f.names == nil || len(f.rows) < 3 || f.roles[0] != roleText || f.options.Header != nil {
		return nil
	}
	first, second := f.rows[0], f.rows[1]
	names := slices.Sorted(slices.Values(f.getDataNames()))
	if len(slices.Compact(names)) == len(names) || second.cells[0].isEmpty() || !first.cells[0].isEmpty() && len(getNonemptyCells(second.cells)) > 1 {
		return nil
	}
	return inputerror.Errorf("line %d (%s) is under names that repeat, so it may be a second header or data; {Table.Skip=%d} {Table.Header=true} takes it for the header, and {Table.Header=true} alone keeps it as data",
		first.line, formatRowStart(first.cells), first.line-1)
}

// parseLabel returns the text of a name or a label.
func (d dialect) parseLabel(text []byte) string {
	if d.isOwnFormat {
		return unescapeLabel(string(text))
	}
	return strings.TrimSpace(string(text))
}

// formatRowStart formats the first cells of a row for a message.
func formatRowStart(cells []cell) string {
	shown := sliceutil.Map(cells[:min(len(cells), 4)], func(c cell) string { return textscan.QuoteCell(c.text) })
	if len(cells) > len(shown) {
		shown = append(shown, "…")
	}
	return strings.Join(shown, ", ")
}
