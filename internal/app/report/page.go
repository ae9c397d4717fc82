package report

import (
	_ "embed"
	"html/template"
	"io"
	"math"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"betanmf/internal/parallel"
)

// File is the name of the report in an output directory.
const File = "report.html"

// Page is a report.
type Page struct {
	Title, Subtitle string
	// Verdict is the answer to the page's question, if it has one, and Reason says why.
	Verdict, Reason string
	Facts           []Fact
	Notes           []string
	Sections        []Section
	Footer          string
}

// Fact is a named value at the top of a page.
type Fact struct{ Name, Value string }

// Section is a heading, a paragraph, and blocks that are laid out side by side where they fit.
type Section struct {
	Title, Text string
	Blocks      []Block
}

// Block is a part of a section.
type Block interface {
	// render draws the block.
	render() blockView
}

// blockView is a rendered block, as the template receives it. Exactly one field is set.
type blockView struct {
	Table   *Table
	Ranking *ranking
	Gallery []tile
	Card    *cardView
	Figure  *figureView
}

// Card groups blocks under a title. It spans the page, or half of it if Half is set.
type Card struct {
	Title, Detail string
	Half          bool
	Blocks        []Block
}

type cardView struct {
	Card
	Views []blockView
}

func (c Card) render() blockView {
	v := &cardView{Card: c}
	for _, b := range c.Blocks {
		v.Views = append(v.Views, b.render())
	}
	return blockView{Card: v}
}

// Table has a header, and rows whose first cell names them.
type Table struct {
	Caption, Note string // above and below it
	Header        []string
	Rows          [][]string
	// Marked is the number of the highlighted row, from 1, or 0 for none.
	Marked int
	// Prose says that the cells are sentences, not numbers.
	Prose bool
	// Links is nil, or has the relative URL that each row's name links to.
	Links []string
}

// Marks reports whether the row at index i is highlighted.
func (t Table) Marks(i int) bool { return i+1 == t.Marked }

func (t Table) render() blockView { return blockView{Table: &t} }

// ranking lists labels, each with a bar whose length is a percentage of the first one's.
type ranking struct {
	Title string
	Rows  []rankingRow
}

type rankingRow struct {
	Label, Value string
	Percent      int
}

func (r ranking) render() blockView { return blockView{Ranking: &r} }

//go:embed page.html
var pageText string

//go:embed page.css
var pageStyle string

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Parse(pageText))
})

// Write writes the page as HTML.
func (p *Page) Write(w io.Writer) error {
	type section struct {
		Title, Text string
		Views       []blockView
	}
	sections, tasks := make([]section, len(p.Sections)), []func(){func() { pageTemplate() }}
	for s, from := range p.Sections {
		sections[s] = section{from.Title, from.Text, make([]blockView, len(from.Blocks))}
		for b, block := range from.Blocks {
			tasks = append(tasks, func() { sections[s].Views[b] = block.render() })
		}
	}
	parallel.For(0, len(tasks), func(i int) { tasks[i]() })

	var text strings.Builder
	if err := pageTemplate().Execute(&text, struct {
		*Page
		Sections []section
		Style    template.CSS
	}{p, sections, template.CSS(pageStyle)}); err != nil {
		return err
	}
	_, err := io.WriteString(w, sanitizeText(text.String(), '\n'))
	return err
}

// sanitizeText replaces control characters, bidirectional controls and noncharacters, except keep.
func sanitizeText(text string, keep rune) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == keep || r >= ' ' && r <= '~':
		case r == '\t' || r == '\n':
			return ' '
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Noncharacter_Code_Point):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Shorten truncates a label to maxLength characters.
func Shorten(label string, maxLength int) string {
	if runes := []rune(label); len(runes) > maxLength {
		return string(runes[:maxLength-1]) + "…"
	}
	return label
}

// FormatNumber formats v with the given significant digits, or as a dash if it is NaN.
func FormatNumber(v float64, digits int) string {
	switch {
	case math.IsNaN(v):
		return "–"
	case math.IsInf(v, 1):
		return "∞"
	}
	return strconv.FormatFloat(v, 'g', digits, 64)
}

// Percent formats a fraction as a percentage.
func Percent(v float64) string {
	if v < 0.001 {
		return FormatNumber(100*v, 2) + "%"
	}
	return strconv.FormatFloat(100*v, 'f', 1, 64) + "%"
}
