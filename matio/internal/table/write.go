package table

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"betanmf/internal/parallel"
	"betanmf/matio/internal/core"
	"betanmf/matrix"
)

// ownFormatMarker is the first cell of a written table. It tells the reader that there
// is one header row and one label column, whatever they look like.
const ownFormatMarker = "betanmf"

// writeChunk is the number of entries in one task.
const writeChunk = 1 << 14

// entryBytes is the usual length of a float32 as text, with its delimiter.
const entryBytes = 14

func Write(w io.Writer, x *matrix.Dense, delimiter byte, threads int) error {
	rows, cols := x.Dims()
	header := bufio.NewWriter(w) // Flush returns the first error
	if needsByteOrderMark(x.RowLabels, x.ColLabels) {
		_, _ = header.WriteString(byteOrderMark)
	}
	_, _ = header.WriteString(ownFormatMarker)
	for j := range cols {
		_, _ = header.Write(appendLabel(append(header.AvailableBuffer(), delimiter), x.ColLabels, j))
	}
	if err := cmp.Or(header.WriteByte('\n'), header.Flush()); err != nil {
		return err
	}

	// With long labels, a task has fewer entries, to limit the size of its text.
	longest := 0
	for _, label := range x.RowLabels {
		longest = max(longest, len(label))
	}
	chunk := max(min(writeChunk, cols*(entryBytes*writeChunk/(longest+1))), 1)
	type task struct {
		first int
		text  []byte
	}
	next := 0
	return core.RunPipeline(context.Background(), min(parallel.Threads(threads), rows*cols/chunk+1), func(t *task) (bool, error) {
		t.first, next = next, next+chunk
		return t.first < rows*cols, nil
	}, func(t *task) error {
		t.text = appendEntries(slices.Grow(t.text[:0], entryBytes*writeChunk), x, t.first, min(t.first+chunk, rows*cols), delimiter)
		return nil
	}, func(t *task) error {
		_, err := w.Write(t.text)
		return err
	})
}

// WriteTexts writes rows of strings, each of which is quoted and escaped as a label is.
func WriteTexts(w io.Writer, rows [][]string, delimiter byte) error {
	buffered := bufio.NewWriter(w) // Flush returns the first error
	if needsByteOrderMark(rows...) {
		_, _ = buffered.WriteString(byteOrderMark)
	}

	for _, row := range rows {
		text := buffered.AvailableBuffer()
		for j := range row {
			if j > 0 {
				text = append(text, delimiter)
			}
			text = appendLabel(text, row, j)
		}
		_, _ = buffered.Write(append(text, '\n'))
	}
	return buffered.Flush()
}

// appendEntries writes the entries in [from, to), with the labels and line ends among them.
func appendEntries(text []byte, x *matrix.Dense, from, to int, delimiter byte) []byte {
	_, cols := x.Dims()
	bits := 8 * x.Precision().Bytes()
	for i, j := from/cols, from%cols; from < to; from++ {
		if j == 0 {
			text = appendLabel(text, x.RowLabels, i)
		}
		text = strconv.AppendFloat(append(text, delimiter), x.At(i, j), 'g', -1, bits)
		if j++; j == cols {
			text, i, j = append(text, '\n'), i+1, 0
		}
	}
	return text
}

// needsByteOrderMark reports whether the labels are valid UTF-8 with a non-ASCII character, which Excel displays
// correctly only after a byte-order mark.
func needsByteOrderMark(lists ...[]string) (hasNonASCII bool) {
	for _, labels := range lists {
		for _, label := range labels {
			if !utf8.ValidString(label) {
				return false
			}
			hasNonASCII = hasNonASCII || utf8.RuneCountInString(label) < len(label)
		}
	}
	return hasNonASCII
}

const byteOrderMark = "\ufeff"

func appendLabel(text []byte, labels []string, i int) []byte {
	if labels == nil {
		return strconv.AppendInt(text, int64(i+1), 10)
	}
	label := labels[i]
	if needsEscape(label) {
		label = "'" + label
	}
	// A spreadsheet may split at any of the delimiters, whatever the extension.
	if label == "" || strings.ContainsAny(label, ",;\t\"#\r\n") || strings.TrimSpace(label) != label {
		label = `"` + strings.ReplaceAll(label, `"`, `""`) + `"`
	}
	return append(text, label...)
}

var negativeNumber = regexp.MustCompile(`^-\d+(\.\d+)?$`)

// needsEscape reports whether a spreadsheet would run a label as a formula, which a leading apostrophe prevents. A label
// that already looks escaped is escaped again, so that unescapeLabel is an exact inverse.
func needsEscape(label string) bool {
	rest := strings.TrimLeft(label, "' \t\r\n")
	return rest != "" && strings.IndexByte("=+-@", rest[0]) >= 0 && !negativeNumber.MatchString(rest)
}

func unescapeLabel(label string) string {
	if needsEscape(label) {
		return strings.TrimPrefix(label, "'")
	}
	return label
}
