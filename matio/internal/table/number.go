package table

import (
	"bytes"
	"cmp"
	"math"
	"regexp"
	"strings"

	"betanmf/internal/intmath"
	"betanmf/matio/internal/textscan"
)

// cellKind classifies the content of a cell.
type cellKind uint8

const (
	kindText cellKind = iota
	kindMissing
	kindNumber
	kindAmbiguous // a number such as 1,234, whose mark may be decimal or may group thousands
)

// notation describes how a table formats its numbers.
type notation struct {
	decimal byte // '.', ',', or 0 if it is not yet known
	grouped bool // the other mark is known to group thousands
	// pointsMayGroup is true if 1.234 may mean 1234.
	pointsMayGroup bool
}

// numberStyle distinguishes plain numbers, percentages and booleans.
type numberStyle uint8

const (
	stylePlain numberStyle = iota
	stylePercentage
	styleBoolean
)

// getStyle returns the style of text, which must be a number.
func getStyle(text []byte) numberStyle {
	switch text[len(text)-1] {
	case '%':
		return stylePercentage
	case 'e', 'E':
		return styleBoolean
	}
	return stylePlain
}

var (
	ambiguousNumber = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
	// groupedBy matches the numbers with thousands marks, for each decimal mark.
	groupedBy = map[byte]*regexp.Regexp{
		'.': regexp.MustCompile(`^[-+]?[1-9]\d{0,2}((,\d{3})+|([ '’\x{a0}\x{202f}]\d{3})+)(\.\d+)?$`),
		',': regexp.MustCompile(`^[-+]?[1-9]\d{0,2}((\.\d{3})+|([ '’\x{a0}\x{202f}]\d{3})+)(,\d+)?$`),
	}
)

func (n notation) getDecimalMark() byte { return cmp.Or(n.decimal, '.') }

// parse parses a cell. See textscan.ScanDecimal for isFloat32.
func (n notation) parse(text []byte, isFloat32 bool) (float64, cellKind) {
	if v, ok := parseSmallInteger(text); ok {
		return v, kindNumber
	}
	text = bytes.TrimSpace(text)
	if v, ok := textscan.ParsePlain(text, n.getDecimalMark(), isFloat32); ok {
		return v, kindNumber
	}
	if len(text) <= len("+infinity") {
		if v, ok := textscan.SpecialValues[strings.ToLower(string(text))]; ok && math.IsNaN(v) {
			return v, kindMissing
		} else if ok {
			return v, kindNumber
		}
	}
	if number, isPercentage := bytes.CutSuffix(text, []byte("%")); isPercentage && len(number) > 0 && number[len(number)-1] != '%' {
		if v, k := n.parse(number, false); k >= kindNumber {
			return v / 100, k
		}
	}
	if len(text) == 0 || text[len(text)-1]-'0' > 9 {
		return 0, kindText
	}
	marks := []byte{n.decimal}
	if n.decimal == 0 {
		marks = []byte{'.', ','}
	}
	for _, decimalMark := range marks {
		v, ok := textscan.ParsePlain(text, decimalMark, isFloat32)
		if !ok {
			v, ok = parseGrouped(text, decimalMark, isFloat32)
		}
		switch {
		case ok && !n.grouped && ambiguousNumber.Match(text):
			return v, kindAmbiguous
		case ok:
			return v, kindNumber
		}
	}
	return 0, kindText
}

// parseSmallInteger is a fast path for the commonest cells. float32 holds seven digits exactly.
func parseSmallInteger(text []byte) (float64, bool) {
	value := 0
	for _, c := range text {
		if c-'0' > 9 {
			return 0, false
		}
		value = 10*value + int(c-'0')
	}
	return float64(value), len(text) > 0 && len(text) <= 7
}

func parseGrouped(text []byte, decimalMark byte, isFloat32 bool) (float64, bool) {
	if !groupedBy[decimalMark].Match(text) {
		return 0, false
	}
	return textscan.ParsePlain(bytes.Map(func(r rune) rune {
		if r == rune(decimalMark) || r == '-' || '0' <= r && r <= '9' {
			return r
		}
		return -1
	}, text), decimalMark, isFloat32)
}

// observe updates n from the text of a number, and reports whether it has a point or a comma. Earlier evidence takes
// precedence.
func (n *notation) observe(text []byte) (hasMarks bool) {
	points, commas := 0, 0
	for _, c := range text {
		points, commas = points+intmath.Bit(c == '.'), commas+intmath.Bit(c == ',')
	}
	if points+commas == 0 || n.decimal != 0 && points+commas == 1 || ambiguousNumber.Match(bytes.TrimRight(text, "% ")) {
		return points+commas > 0
	}
	decimal := text[bytes.LastIndexAny(text, ".,")]
	if points > 1 {
		decimal = ','
	} else if commas > 1 {
		decimal = '.'
	}
	n.decimal = cmp.Or(n.decimal, decimal)
	n.grouped = n.grouped || n.decimal == decimal && points+commas > 1
	return true
}
