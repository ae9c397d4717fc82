package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/urfave/cli/v2"

	"betanmf/internal/app/report"
	"betanmf/internal/index"
	"betanmf/internal/outputdir"
)

// escapingWriter wraps all output to the user. It replaces terminal control characters by JSON escapes, and records the first write
// error.
type escapingWriter struct {
	w   io.Writer
	err error
}

func (p *escapingWriter) Write(text []byte) (int, error) {
	_, err := io.WriteString(p.w, escapeControls(string(text), "\n"))
	p.err = cmp.Or(p.err, err)
	return len(text), err
}

// escapeControls replaces control characters, except those in keep, by \uXXXX. Bytes that are not valid UTF-8 become U+FFFD.
func escapeControls(text, keep string) string {
	var b strings.Builder
	b.Grow(len(text))
	for _, r := range text {
		if (r < ' ' || r > '~') && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) && !strings.ContainsRune(keep, r) {
			printf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// printf ignores write errors, which the escapingWriter under w records.
func printf(w io.Writer, format string, args ...any) { _, _ = fmt.Fprintf(w, format, args...) }

// printTable prints rows with their cells aligned, each on one line.
func printTable(w io.Writer, rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for j, cell := range row {
			printf(table, "%s%s", strings.Repeat("\t", min(j, 1)), escapeControls(cell, ""))
		}
		printf(table, "\n")
	}
	_ = table.Flush() // writing to memory cannot fail
	printf(w, "%s", text.String())
}

func printJSON(w io.Writer, v any) error {
	text, err := outputdir.EncodeJSON(v)
	printf(w, "%s", text)
	return err
}

// formatLabel returns the shortened label at index i, or i+1 if there are no labels.
func formatLabel(labels []string, i int) string { return shortenLabel(index.Label(labels, i)) }

func shortenLabel(label string) string { return report.Shorten(label, 24) }

// printNote prints nothing for an empty note.
func printNote(c *cli.Context, note string) {
	if note != "" {
		printf(c.App.ErrWriter, "Note: %s\n", note)
	}
}

// printSourceDescription prints how a file was read. Under --quiet it prints only the notices.
func printSourceDescription(c *cli.Context, title string, s outputdir.Source) {
	if c.Bool("quiet") {
		printNotices(c, title, s.Notices)
	} else {
		printf(c.App.ErrWriter, "%s: %s\n", escapeControls(title, ""), s.Account)
	}
}

func printNotices(c *cli.Context, title string, notices []string) {
	if len(notices) > 0 {
		printf(c.App.ErrWriter, "Note: %s: %s.\n", escapeControls(title, ""), strings.Join(notices, "; "))
	}
}
