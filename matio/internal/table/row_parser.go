package table

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"betanmf/internal/align"
	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/matio/internal/textscan"
)

// labelSeparator separates the parts of a label that spans several columns.
const labelSeparator = align.Separator

// rowParser parses chunks of rows, and reuses its buffers.
type rowParser struct {
	*Layout
	isFloat32 bool // the values will be rounded to float32
	// runStart and runEnd bound the longest run of data columns.
	runStart, runEnd int

	values         []float64
	labels         []string
	missingCount   int
	hashLabelCount int // the number of labels that start with #
	dashCount      int // the number of missing entries that are dashes
	dash           string
	parts          []string
	keys           [2]keyList // the row and column keys of a long table
}

func newRowParser(l *Layout, isFloat32 bool) *rowParser {
	p := &rowParser{Layout: l, isFloat32: isFloat32, values: make([]float64, 0, l.countDataColumns())}
	start := 0
	for j, role := range l.roles {
		if role != roleData {
			start = j + 1
		} else if j+1-start > p.runEnd-p.runStart {
			p.runStart, p.runEnd = start, j+1
		}
	}
	return p
}

// parse reads whole records, of which the first is on the given line.
func (p *rowParser) parse(text []byte, line int) error {
	p.values, p.labels, p.missingCount, p.hashLabelCount = p.values[:0], p.labels[:0], 0, 0
	p.dashCount = 0
	p.keys[0].reset()
	p.keys[1].reset()
	for offset := 0; offset < len(text); {
		record, next, _ := p.nextRecord(text[offset:])
		if err := p.parseRecord(p.trimEnd(record)); err != nil {
			line += textscan.CountLines(text[:offset])
			return p.wrapRecordError(err, record, line, next == len(record))
		}
		offset += next
	}
	return nil
}

func (p *rowParser) parseRecord(record []byte) error {
	if p.isBlank(record) {
		return nil
	}
	if p.droppedRows != nil {
		if firstCell, _, _ := p.nextCell(record, 0); p.isDroppedRow(firstCell) {
			return nil
		}
	}
	if p.startsWithHash(record) {
		cells := p.splitCells(record)
		if p.isComment(cells) {
			return nil
		}
		if bytes.HasPrefix(cells[0].text, []byte("# ")) {
			return fmt.Errorf("%s: %s may be a label or may comment out the row; put the label in quotes, or delete the line", p.FormatColumn(0), textscan.QuoteCell(cells[0].text))
		}
		p.hashLabelCount += intmath.Bit(p.roles[0] == roleLabel)
	}
	return p.parseRow(record)
}

var errRagged = errors.New("ragged row")

func (p *rowParser) parseRow(record []byte) error {
	values, decimalMark, delimiter, isFloat32 := p.values, p.getDecimalMark(), p.delimiter, p.isFloat32
	if decimalMark == delimiter || p.pointsMayGroup {
		decimalMark = '\n' // no unquoted cell contains this, so parseNumber handles every fraction
	}
	p.parts = p.parts[:0]
	i, useFastPath := 0, true
	for j := 0; j < len(p.roles); j++ {
		role := p.roles[j]
		if i > len(record) {
			if role != roleBlank {
				return errRagged
			}
			continue
		}
		if role == roleData {
			if useFastPath && j >= p.runStart && j < p.runEnd {
				before := len(values)
				var n int
				values, n = textscan.ScanShortCells(values, record[i:], p.runEnd-j, decimalMark, delimiter)
				// The fast path is retried after any other kind of cell, until it parses nothing.
				if useFastPath, i, j = n > 0, i+n, j+len(values)-before; j == p.runEnd && n > 0 {
					j--
					continue
				}
			}
			v, n := textscan.ScanDecimal(record[i:], decimalMark, isFloat32)
			if end := i + n; n > 0 && (end == len(record) || record[end] == delimiter) {
				values, i = append(values, v), end+1
				continue
			}
		}
		var text []byte
		text, _, i = p.nextCell(record, i)
		switch role {
		case roleData:
			v, err := p.parseNumber(j, text)
			if err != nil {
				return err
			}
			values = append(values, v)
		case roleLabel:
			p.parts = append(p.parts, p.parseLabel(text))
		case roleRowKey, roleColumnKey:
			p.keys[role-roleRowKey].add(bytes.TrimSpace(text))
		case roleBlank:
			if len(text) > 0 {
				return inputerror.Errorf("%s: %s is in a column that has no name and is empty above; delete it, or leave the column out with {Table.Drop=%d}", p.FormatColumn(j), textscan.QuoteCell(text), j+1)
			}
		}
	}
	if i < len(record) && !p.isBlank(record[i:]) {
		return errRagged
	}
	p.values = values
	if len(p.parts) > 0 {
		p.labels = append(p.labels, strings.Join(p.parts, labelSeparator))
	}
	return nil
}

// parseNumber parses a data cell that the fast paths do not accept.
func (p *rowParser) parseNumber(column int, text []byte) (float64, error) {
	if v, isCode := p.codes.LookUp(text); isCode {
		p.missingCount += intmath.Bit(math.IsNaN(v))
		return v, nil
	}
	v, k := p.notation.parse(text, p.isFloat32)
	switch {
	case k == kindMissing:
		p.missingCount++
		if isDash(text) {
			p.dashCount, p.dash = p.dashCount+1, string(text)
		}
	case k == kindAmbiguous, p.pointsMayGroup && ambiguousNumber.Match(text):
		grouping, decimal := "comma", "point"
		if bytes.IndexByte(text, ',') >= 0 {
			grouping, decimal = decimal, grouping
		}
		return 0, inputerror.Errorf("%s: the mark in %q may group thousands or may be decimal; {Table.Decimal=%s} reads it as %s, and {Table.Decimal=%s} as a fraction",
			p.FormatColumn(column), text, grouping, strings.NewReplacer(".", "", ",", "").Replace(string(text)), decimal)
	case k == kindText:
		return 0, p.newNotNumberError(column, text, column == slices.Index(p.roles, roleData) && !slices.Contains(p.roles, roleLabel))
	}
	return v, nil
}

// wrapRecordError adds the line number to the error of a record. If the whole row is malformed, it reports that instead
// of the first invalid cell.
func (p *rowParser) wrapRecordError(err error, record []byte, line int, unfinished bool) error {
	cells := p.splitCells(record)
	numbers, texts := p.countCells(cells)
	switch {
	case !p.hasTableWidth(cells) || errors.Is(err, errRagged):
		hint := "complete or delete the line"
		if len(cells) > len(p.roles) {
			hint = "quote any cell that holds the delimiter, or delete the line"
		} else if unfinished {
			hint = "the file may be truncated"
		}
		return inputerror.Errorf("line %d (%s) has %s, but the %s table has %d; %s", line, formatRowStart(cells), english.Plural(len(cells), "cell", ""), p.dialect, len(p.roles), hint)
	case numbers == 0 && texts > intmath.Bit(p.names != nil):
		return inputerror.Errorf("line %d (%s) has text where the table has numbers; if it is a second header or a row of units, leave it out with {Table.DropRows=%s}, or skip the lines above the correct header with {Table.Skip}", line, formatRowStart(cells), quoteArgument(string(cells[0].text)))
	}
	return inputerror.Errorf("line %d, %w", line, err)
}
