package table

import (
	"bytes"
	"io"
	"strings"

	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/matio/internal/core"
	"betanmf/matio/internal/textscan"
)

func ReadStringColumn(src *core.Source) (rows [][]string, err error) {
	const copies = 3 // the text, the text with normalized line ends, and the cells
	if err := memory.Check(copies*float64(min(src.ContentSize, textscan.MaxRowBytes)), "the table of labels", "keep only the columns that are needed, or allow more memory"); err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(textscan.DecodeText(src), textscan.MaxRowBytes))
	if err != nil {
		return nil, err
	} else if len(text) == textscan.MaxRowBytes {
		return nil, inputerror.Errorf("the table has over %d MiB of text; keep only the columns that are needed", textscan.MaxRowBytes>>20)
	}
	// Python's csv module can end lines with CR CR LF on Windows, which does not mean a blank row.
	text = bytes.TrimLeft(bytes.ReplaceAll(text, []byte("\r\r\n"), []byte("\n")), "\r\n")
	// There may be no numbers, so the delimiter is the likeliest one that occurs in the first line.
	d, first, isSingleColumn := dialect{delimiter: '\t', isOwnFormat: true}, text, true
	if bytes.HasPrefix(text, []byte(`"`)) { // R's header omits the first cell, so it may have no delimiter
		first = bytes.TrimLeft(text[textscan.FindLineEnd(text):], "\r\n")
	}
	for _, delimiter := range []byte(",;\t") {
		if other := (dialect{delimiter: delimiter}); len(other.splitCells(first[:textscan.FindLineEnd(first)])) > 1 {
			d.delimiter, isSingleColumn = delimiter, false
		}
	}
	for len(bytes.TrimSpace(text)) > 0 {
		record, next, _ := d.nextRecord(text)
		// In a single column, a blank row is an empty cell. Skipping it would shift the rows below.
		if text = text[next:]; d.isBlank(record) && !isSingleColumn {
			continue
		}
		var row []string
		d.forEachCell(record, func(_ int, cell []byte, _ bool) { row = append(row, unescapeLabel(strings.TrimSpace(string(cell)))) })
		rows = append(rows, row)
	}
	return rows, nil
}

// ReadColumns returns the first count columns of tab-separated text. Absent cells are empty.
func ReadColumns(src *core.Source, count int) ([][]string, error) {
	columns, lines := make([][]string, count), textscan.LineReader{Source: textscan.DecodeText(src)}
	var meter memory.Meter
	for lines.Scan() {
		if err := meter.Add(len(lines.Line)+16*count, "labels"); err != nil {
			return nil, err
		}
		if len(bytes.TrimSpace(lines.Line)) == 0 {
			continue
		}
		for j, offset := 0, 0; j < count; j++ {
			var text []byte
			if offset < len(lines.Line) {
				text, _, offset = dialect{delimiter: '\t'}.nextCell(lines.Line, offset)
			}
			columns[j] = append(columns[j], string(text))
		}
	}
	return columns, lines.Err
}
