package table

import (
	"bytes"
	"fmt"
	"math"

	"betanmf/internal/sliceutil"
	"betanmf/matio/internal/core"
	"betanmf/matio/internal/textscan"
)

// maxQuoted is the maximum number of bytes in a quoted cell. A quote that is not closed at the end of a cell within this
// limit is an ordinary character.
const maxQuoted = 64 << 10

// dialect splits text into records and cells.
//
// encoding/csv is not sufficient: it supports neither runs of spaces nor lone carriage returns, does not distinguish
// quoted from unquoted cells, and cannot start in the middle of a file.
type dialect struct {
	delimiter byte // ' ' stands for any run of spaces and tabs
	// isOwnFormat is true for text that Write produced, which has no comments.
	isOwnFormat bool
	// isSheet is true if the text was generated from typed cells.
	isSheet bool
	codes   *core.ValueCodes // or nil
}

func (d dialect) String() string {
	if d.isSheet {
		return "sheet's"
	}
	names := map[byte]string{',': "comma", ';': "semicolon", '\t': "tab", ' ': "space"}
	if name, ok := names[d.delimiter]; ok {
		return name + "-separated"
	}
	return fmt.Sprintf("%q-separated", d.delimiter)
}

func (d dialect) isDelimiter(c byte) bool { return c == d.delimiter || c == '\t' && d.delimiter == ' ' }

// isPadding reports whether c is white space that may surround a cell.
func (d dialect) isPadding(c byte) bool { return c == ' ' || c == '\t' && d.delimiter != '\t' }

// nextRecord returns the first record of text, and the offset of the next. isFinal is false if more text could change
// the result.
func (d dialect) nextRecord(text []byte) (record []byte, next int, isFinal bool) {
	end, isFinal := textscan.FindLineEnd(text), true
	for i := 0; !d.startsWithHash(text[:end]); {
		quote := bytes.IndexByte(text[i:end], '"')
		if quote < 0 {
			break
		}
		i += quote + 1
		if !d.isAtCellStart(text[:i-1]) {
			continue
		}
		length, known := d.measureQuotedCell(text[i-1:])
		isFinal = isFinal && known
		if i += max(length-1, 0); i > end {
			end = i + textscan.FindLineEnd(text[i:])
		}
	}
	next = min(end+1, len(text))
	if bytes.HasPrefix(text[end:], []byte("\r\n")) {
		next++
	}
	return text[:end], next, isFinal && (next < len(text) || end < len(text) && text[next-1] == '\n')
}

// measureCompleteRecords returns the length of the records in text that more text cannot change.
func (d dialect) measureCompleteRecords(text []byte) int {
	if bytes.IndexByte(text, '"') < 0 {
		return textscan.MeasureCompleteLines(text)
	}
	for length := 0; ; {
		_, next, isFinal := d.nextRecord(text[length:])
		if !isFinal {
			return length
		}
		length += next
	}
}

func (d dialect) startsWithHash(record []byte) bool {
	i := d.skipPadding(record, 0)
	return i < len(record) && record[i] == '#' && !d.isOwnFormat
}

func (d dialect) skipPadding(text []byte, i int) int {
	for i < len(text) && d.isPadding(text[i]) {
		i++
	}
	return i
}

// isAtCellStart reports whether a cell begins immediately after the record prefix before.
func (d dialect) isAtCellStart(before []byte) bool {
	for i := len(before) - 1; i >= 0 && !d.isDelimiter(before[i]); i-- {
		if !d.isPadding(before[i]) {
			return false
		}
	}
	return true
}

// measureQuotedCell returns the length of the quoted cell at the start of text, or 0 if the quote does not open one.
// isFinal is false if more text could change the result.
func (d dialect) measureQuotedCell(text []byte) (length int, isFinal bool) {
	limit := min(len(text), maxQuoted)
	for i := 1; i < limit; i++ {
		quote := bytes.IndexByte(text[i:limit], '"')
		if quote < 0 {
			break
		}
		if i += quote + 1; i < len(text) && text[i] == '"' {
			continue
		}
		after := d.skipPadding(text, i)
		if after == len(text) || textscan.IsLineEnd(text[after]) || d.isDelimiter(text[after]) || d.isDelimiter(text[i]) {
			return i, after < len(text)
		}
		return 0, true
	}
	return 0, limit < len(text)
}

// nextCell returns the cell at offset i of record, without quotes or padding, and the offset of the next cell. After the
// last cell, that offset exceeds len(record).
func (d dialect) nextCell(record []byte, i int) (text []byte, quoted bool, next int) {
	i = d.skipPadding(record, i)
	end := i
	if i < len(record) && record[i] == '"' {
		length, _ := d.measureQuotedCell(record[i:])
		end, quoted = i+length, length > 0
	}
	next = end
	for next < len(record) && !d.isDelimiter(record[next]) {
		next++
	}
	if !quoted {
		return d.trimEnd(record[i:next]), false, next + 1
	}
	text = record[i+1 : end-1]
	if bytes.IndexByte(text, '"') >= 0 {
		text = bytes.ReplaceAll(text, []byte(`""`), []byte(`"`))
	}
	return text, true, next + 1
}

func (d dialect) trimEnd(text []byte) []byte {
	for len(text) > 0 && d.isPadding(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

// isBlank reports whether a record has only empty cells, is a Markdown code fence, or is metadata of a known layout.
func (d dialect) isBlank(record []byte) bool {
	if bytes.HasPrefix(record, []byte("```")) && bytes.IndexByte(record, d.delimiter) < 0 || !d.isOwnFormat && findMetadataLayout(record) != "" {
		return true
	}
	for _, c := range record {
		// Old DOS programs end a file with ^Z.
		if c != d.delimiter && c != '"' && c != '\x1a' && !d.isPadding(c) {
			return false
		}
	}
	return true
}

// cell is a parsed cell, for layout inference and error messages.
type cell struct {
	text   []byte
	value  float64
	kind   cellKind
	quoted bool
}

// newCell parses a cell, and accepts a number in any notation.
func newCell(text []byte, quoted bool) cell {
	value, k := notation{}.parse(text, false)
	return cell{text, value, k, quoted}
}

// parseCell is newCell that also applies d.codes.
func (d dialect) parseCell(text []byte, quoted bool) cell {
	if d.codes == nil {
		return newCell(text, quoted)
	}
	if v, isCode := d.codes.LookUp(text); isCode && math.IsNaN(v) {
		return cell{text, v, kindMissing, quoted}
	} else if isCode {
		return cell{[]byte("0"), v, kindNumber, quoted}
	}
	return newCell(text, quoted)
}

func (c cell) isNumber() bool { return c.kind >= kindNumber }
func (c cell) isEmpty() bool  { return len(c.text) == 0 }

func getNonemptyCells(cells []cell) []cell {
	return sliceutil.Filter(cells, func(c cell) bool { return !c.isEmpty() })
}

// splitCells splits a record.
func (d dialect) splitCells(record []byte) []cell {
	cells := make([]cell, 0, bytes.Count(record, []byte{d.delimiter})+1)
	d.forEachCell(record, func(_ int, text []byte, quoted bool) { cells = append(cells, d.parseCell(text, quoted)) })
	return cells
}

// forEachCell visits the cells of a record, and returns their number.
func (d dialect) forEachCell(record []byte, visit func(j int, text []byte, quoted bool)) (cells int) {
	record = d.trimEnd(record)
	for i := 0; i <= len(record); cells++ {
		var text []byte
		var quoted bool
		text, quoted, i = d.nextCell(record, i)
		visit(cells, text, quoted)
	}
	return cells
}
