package mtx

import (
	"bytes"
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize/english"

	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/matio/internal/textscan"
)

// entryParser parses the entries in chunks of a Matrix Market file, and reuses its buffers.
type entryParser struct {
	*header
	textscan.RecordChunk
	isFloat32 bool // the values will be rounded to float32

	count      int
	rows, cols []int32 // 0-based; empty for the array format
	values     []float64
}

// parse parses the chunk. Unless maxCount is negative, it returns an error at the first entry after maxCount.
func (p *entryParser) parse(maxCount int) error {
	p.count, p.rows, p.cols, p.values = 0, p.rows[:0], p.cols[:0], p.values[:0]
	isCommonFormat := maxCount < 0 && p.indicesPerEntry() == 2 && p.valuesPerEntry() < 2
	for offset := 0; offset < len(p.Text); {
		if isCommonFormat {
			offset += p.parseCommonLines(p.Text[offset:])
		}
		line := p.Text[offset : offset+textscan.FindLineEnd(p.Text[offset:])]
		err := p.parseLine(line)
		if err == nil && maxCount >= 0 && p.count > maxCount {
			err = fmt.Errorf("it is past the %d entries that line %d gives; correct that number, or delete the extra entries", p.entryCount, p.sizeLine)
		}
		if err != nil {
			return inputerror.Errorf("line %d (%.60q): %w", p.Line+textscan.CountLines(p.Text[:offset]), line, err)
		}
		offset += len(line) + 1
	}
	return nil
}

// parseCommonLines is the fast path for lines such as "12 345 6.7". It stops at any other line, and returns the number
// of bytes parsed.
func (p *entryParser) parseCommonLines(text []byte) (length int) {
	rows, cols, values := p.rows, p.cols, p.values
	m, n, pattern := uint64(p.header.rows), uint64(p.header.cols), p.valuesPerEntry() == 0
	for length+32 < len(text) {
		row, offset := textscan.ScanIndex(text, length)
		if row-1 >= m || text[offset] != ' ' && text[offset] != '\t' {
			break
		}
		col, offset := textscan.ScanIndex(text, offset+1)
		if col-1 >= n {
			break
		}
		v := 1.0
		if !pattern {
			if text[offset] != ' ' && text[offset] != '\t' {
				break
			}
			if digit := text[offset+1] - '0'; digit <= 9 && text[offset+2] == '\n' {
				v, offset = float64(digit), offset+2
			} else {
				var size int
				if v, size = textscan.ScanDecimal(text[offset+1:], '.', p.isFloat32); size == 0 {
					break
				}
				offset += 1 + size
			}
		}
		if offset+1 >= len(text) || !textscan.IsLineEnd(text[offset]) {
			break
		}
		rows, cols, values = append(rows, int32(row-1)), append(cols, int32(col-1)), append(values, v)
		length = offset + 1 + intmath.Bit(text[offset] == '\r' && text[offset+1] == '\n')
	}
	p.rows, p.cols, p.values, p.count = rows, cols, values, len(rows)
	return length
}

// parseLine parses a line with any spacing and number format.
func (p *entryParser) parseLine(line []byte) error {
	var maxCount [4][]byte
	words, expectedCount := maxCount[:0], p.indicesPerEntry()+p.valuesPerEntry()
	for word := range bytes.FieldsSeq(line) {
		if word[0] == '%' || len(words) > expectedCount {
			break
		}
		words = append(words, word)
	}
	switch {
	case len(words) == 0:
		return nil
	case len(words) != expectedCount:
		return fmt.Errorf("an entry of this file has %s; the line is truncated, or line 1 is wrong", english.Plural(expectedCount, "number", ""))
	}
	var position [2]int32
	for axis, word := range words[:p.indicesPerEntry()] {
		name, side := [2]string{"row", "column"}[axis], [2]int{p.header.rows, p.header.cols}[axis]
		v, ok := textscan.ParsePlain(word, '.', false)
		if !ok || !textscan.IsInteger(v) || v < 1 || v > float64(side) {
			return fmt.Errorf("%s %.20q is outside 1 to %d", name, word, side)
		}
		position[axis] = int32(v - 1)
	}
	if p.valuesPerEntry() == 0 {
		p.values = append(p.values, 1)
	}
	for _, word := range words[p.indicesPerEntry():] {
		v, ok := p.parseNumber(word)
		if !ok {
			return fmt.Errorf("%s is not a number", textscan.QuoteCell(word))
		}
		p.values = append(p.values, v)
	}
	if p.count++; p.isCoordinate() {
		p.rows, p.cols = append(p.rows, position[0]), append(p.cols, position[1])
	}
	return nil
}

func (p *entryParser) parseNumber(word []byte) (float64, bool) {
	if v, ok := textscan.ParsePlain(word, '.', p.isFloat32); ok {
		return v, true
	}
	lower := strings.ToLower(string(word))
	// A lone sign or point is a truncated number, not a missing value.
	if v, ok := textscan.SpecialValues[lower]; ok {
		return v, !math.IsNaN(v) || len(word) > 1
	}
	return textscan.ParsePlain([]byte(strings.Replace(lower, "d", "e", 1)), '.', p.isFloat32) // Fortran's 1.5D+03
}
