package table

import (
	"regexp"
	"strings"

	"betanmf/internal/inputerror"
)

// isDash reports whether a cell is a dash, which is a spreadsheet's zero in the accounting format.
func isDash(cell []byte) bool {
	return string(cell) == "-" || string(cell) == "–" || string(cell) == "—"
}

// suggestCode returns the AsZero or AsMissing argument that matches a mark such as "<LOD", or "" for other text.
func suggestCode(cell []byte) string {
	if !belowDetectionLimit.Match(cell) {
		return ""
	}
	if cell[0] == '<' {
		return quoteArgument("<*")
	}
	return quoteArgument(string(cell))
}

var shellWord = regexp.MustCompile(`^[\pL\pN_./:@%+=,–—-]+$`)

// quoteArgument returns text as one argument for a POSIX shell.
func quoteArgument(text string) string {
	if shellWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

var repeatedNines = regexp.MustCompile(`^9{3,}([.,](9+|0+))?$`)

// checkSentinel returns an error for a value such as 9999 that is far above all the others of the sample.
func (f *inference) checkSentinel() error {
	var largest cell
	var second float64
	var line int
	for cellLine, c := range f.numbers() {
		if c.value > largest.value {
			largest, second, line = c, largest.value, cellLine
		} else if c.value != largest.value {
			second = max(second, c.value)
		}
	}
	if f.options.KeepAll || f.codes.HasNumber(largest.value) || second == 0 || largest.value < 10*second || !repeatedNines.Match(largest.text) {
		return nil
	}

	return inputerror.Errorf("line %d has %s, which is over ten times any other value and may be a code; {AsMissing=%v} reads it as missing, and {Table.KeepAll} keeps it as data", line, largest.text, largest.value)
}
