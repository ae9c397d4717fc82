package table

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"

	"betanmf/internal/intmath"
	"betanmf/matio/internal/textscan"
)

// delimiters lists the candidate delimiters in order of preference.
const delimiters = "\t;,| "

// unsplitNumbers matches a cell of several numbers that another delimiter would have split.
var unsplitNumbers = regexp.MustCompile(`^[-+.\deE]*\d[,;|\s][-+.\deE,;|\s]*$`)

// chooseDialect returns the dialect of the given delimiter or, if that is 0, of the one that yields the most numbers.
func chooseDialect(text []byte, given byte) dialect {
	if after, ok := bytes.CutPrefix(text, []byte(ownFormatMarker)); ok && len(after) > 0 {
		if d := after[0]; (d == ',' || d == '\t') && (given == 0 || given == d) {
			return dialect{delimiter: d, isOwnFormat: true}
		}
	}
	if given != 0 {
		return dialect{delimiter: given}
	}
	lines := getFirstLines(text)
	best, bestScore := dialect{delimiter: ','}, delimiterScore{}
	for _, delimiter := range []byte(delimiters) {
		// Labels may contain spaces and numbers, so the space is the last resort.
		if delimiter == ' ' && bestScore.unsplit == 0 && 2*bestScore.numbers >= len(lines) {
			break
		}
		d := dialect{delimiter: delimiter}
		if s := d.computeScore(lines); s.isBetterThan(bestScore) {
			best, bestScore = d, s
		}
	}
	// Lists within cells, such as 100;900, may hold more numbers than the table's own columns do.
	for _, delimiter := range []byte("\t,") {
		if d := (dialect{delimiter: delimiter}); d != best && d.splitsEvenly(lines) && !best.splitsEvenly(lines) {
			return d
		}
	}
	return best
}

// splitsEvenly reports whether d splits the lines into a header without numbers, and rows of the same width that each
// have a number.
func (d dialect) splitsEvenly(lines [][]byte) bool {
	width := 0
	for i, line := range lines {
		if len(line) == maxLineSample {
			continue
		}
		cells := d.splitCells(line)
		if i == 0 {
			width = len(cells)
		}
		if len(cells) != width || width < 2 || slices.ContainsFunc(cells, cell.isNumber) != (i > 0) {
			return false
		}
	}
	return width > 0 && len(lines) > 1
}

// maxLineSample is the number of bytes of a line that the choice of the delimiter examines.
const maxLineSample = 2048

// delimiterScore counts the kinds of cell that a delimiter yields in a sample of lines.
type delimiterScore struct{ numbers, unsplit, texts int }

func (d dialect) computeScore(lines [][]byte) (s delimiterScore) {
	for _, line := range lines {
		cells := d.splitCells(line)
		for _, c := range cells {
			s.numbers += intmath.Bit(c.isNumber() && len(cells) > 1)
			s.texts += intmath.Bit(c.kind == kindText)
			s.unsplit += intmath.Bit(c.kind == kindText && !c.quoted && len(cells) > 1 && unsplitNumbers.Match(c.text))
		}
	}
	return s
}

func (s delimiterScore) isBetterThan(t delimiterScore) bool {
	return cmp.Or(cmp.Compare(s.numbers-s.unsplit, t.numbers-t.unsplit), cmp.Compare(t.texts, s.texts)) > 0
}

// getFirstLines returns the first 64 lines that are not comments, each truncated. If there are fewer than two, it adds
// the lines that start with #, which may be data.
func getFirstLines(text []byte) [][]byte {
	var lines, comments [][]byte
	for len(text) > 0 && len(lines) < 64 {
		end := textscan.FindLineEnd(text)
		switch line := text[:min(end, maxLineSample)]; {
		case len(bytes.Trim(line, delimiters)) == 0, findMetadataLayout(line) != "":
		case line[0] != '#':
			lines = append(lines, line)
		case len(comments) < 64 && !bytes.HasPrefix(line, []byte("# ")):
			comments = append(comments, line)
		}
		text = text[min(end+1, len(text)):]
	}
	if len(lines) < 2 {
		return append(lines, comments...)
	}
	return lines
}
