package experiments

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"betanmf/internal/app/report"
	"betanmf/internal/outputdir"
	"betanmf/matio"
)

// Command is the name of the command whose output directory this package writes.
const Command = "reproduce"

// markdownFile is the only page that is written under --markdown.
const markdownFile = "README.md"

// Record is the run.json of an outcome.
type Record struct {
	outputdir.Manifest
	*Outcome
}

// Save writes the output directory: each experiment's table and figures, the verdicts, and either HTML pages or
// one Markdown page. It returns the record, and the name of the page to open.
func (out *Outcome) Save(target outputdir.Target, markdown bool) (record Record, page string, err error) {
	verdicts := [][]string{{"experiment", "claim", "measured", "verdict"}}
	for _, c := range out.Claims {
		verdicts = append(verdicts, []string{c.Experiment, c.Claim, c.Measured, c.Verdict()})
	}
	files, tables, pages := map[string][]byte{}, map[string][][]string{}, map[string]*report.Page{}
	for _, r := range out.Results {
		tables[r.Name+".csv"], pages[r.Name+".html"] = r.table, out.makePage(r)
		for _, f := range r.figures {
			files[r.getFileName(f)] = []byte(report.SVG(f.Figure))
		}
	}
	tables["verdicts.csv"], pages[report.File], page = verdicts, out.makeIndexPage(), report.File
	if len(out.Results) == 1 && len(out.describeOmissions()) == 0 {
		pages = map[string]*report.Page{report.File: out.makePage(out.Results[0])}
	}
	if markdown {
		pages, page, files[markdownFile] = nil, markdownFile, out.renderMarkdown()
	}
	for name, rows := range tables {
		var text bytes.Buffer
		if err := matio.WriteText(&text, rows, matio.CSV); err != nil {
			return record, "", err
		}
		files[name] = text.Bytes()
	}
	for name, p := range pages {
		var text bytes.Buffer
		p.Footer = strings.TrimSpace("Written by betanmf " + target.Version)
		if err := p.Write(&text); err != nil {
			return record, "", err
		}
		files[name] = text.Bytes()
	}
	err = target.SaveFiles(Command, out.StopReason, files, func(m outputdir.Manifest) any {
		record = Record{m, out}
		return record
	})
	return record, page, err
}

func (r *Result) getFileName(f figure) string { return r.Name + "-" + f.name + ".svg" }

func (out *Outcome) listFacts(seconds outputdir.Number) []report.Fact {
	size := "full"
	if out.Quick {
		size = "quick, so the verdicts are less sure"
	}
	return []report.Fact{
		{Name: "Hardware", Value: out.Hardware}, {Name: "Size", Value: size}, {Name: "Seed", Value: fmt.Sprint(out.Seed)},
		{Name: "Time", Value: fmt.Sprintf("%.1f s", seconds)}, {Name: "Date", Value: out.Date},
	}
}

// describeOmissions returns a sentence for each experiment that has no result.
func (out *Outcome) describeOmissions() []string {
	return slices.Concat(
		mapSlice(out.Failed, func(o Omission) string { return fmt.Sprintf("%s failed: %s", o.Name, o.Reason) }),
		mapSlice(out.Skipped, func(o Omission) string { return fmt.Sprintf("%s was not run: %s.", o.Name, o.Reason) }))
}

func filterFailedClaims(claims []Claim) []Claim {
	return slices.DeleteFunc(slices.Clone(claims), func(c Claim) bool { return c.Holds })
}

func makeClaimsTable(claims []Claim) report.Table {
	return report.Table{Prose: true, Header: []string{"Verdict", "Claim", "Measured"}, Rows: mapSlice(claims, func(c Claim) []string {
		return []string{map[bool]string{true: "✓ ", false: "✗ "}[c.Holds] + c.Verdict(), c.Claim, c.Measured}
	})}
}

func (out *Outcome) makePage(r *Result) *report.Page {
	return &report.Page{
		Title: r.Name + ": " + r.Title, Subtitle: r.Citation, Verdict: SummarizeClaims(r.Claims), Facts: out.listFacts(r.Seconds), Notes: r.Notes,
		Sections: []report.Section{
			{Title: "Set-up", Text: r.Setup},
			{Title: "Claims", Blocks: []report.Block{makeClaimsTable(r.Claims)}},
			{Title: "Figures", Blocks: mapSlice(r.figures, func(f figure) report.Block { return f.Figure })},
			{Title: "Table", Blocks: []report.Block{report.Table{Header: r.table[0], Rows: r.table[1:], Note: "Also in " + r.Name + ".csv"}}},
		},
	}
}

// makeOverviewTable returns a table with a linked row for each experiment.
func (out *Outcome) makeOverviewTable(link func(*Result) string) report.Table {
	return report.Table{Prose: true, Header: []string{"Experiment", "What it tests", "Verdict", "Seconds"}, Links: mapSlice(out.Results, link),
		Rows: mapSlice(out.Results, func(r *Result) []string {
			return []string{r.Name, r.Title, SummarizeClaims(r.Claims), fmt.Sprintf("%.1f", r.Seconds)}
		})}
}

const indexTitle = "The papers' experiments, repeated"

func (out *Outcome) makeIndexPage() *report.Page {
	p := &report.Page{Title: indexTitle, Verdict: SummarizeClaims(out.Claims), Reason: "Each verdict is computed from this run.", Facts: out.listFacts(out.Seconds), Notes: out.describeOmissions()}
	link := func(name string) string { return name + ".html" }
	p.Sections = []report.Section{{Title: "Experiments", Blocks: []report.Block{out.makeOverviewTable(func(r *Result) string { return link(r.Name) })}}}
	if failed := filterFailedClaims(out.Claims); len(failed) > 0 {
		p.Sections = append(p.Sections, report.Section{Title: "Not reproduced", Blocks: []report.Block{report.Table{
			Prose: true, Header: []string{"Experiment", "Claim", "Measured"}, Links: mapSlice(failed, func(c Claim) string { return link(c.Experiment) }),
			Rows: mapSlice(failed, func(c Claim) []string { return []string{c.Experiment, c.Claim, c.Measured} }),
		}}})
	}
	return p
}

// renderMarkdown returns the index and every experiment as one page, for a repository.
func (out *Outcome) renderMarkdown() []byte {
	var text []byte
	plain := strings.NewReplacer("|", `\|`, "_", `\_`, "*", `\*`, "<", `\<`, "[", `\[`, "\n", " ").Replace
	paragraph := func(format string, args ...any) { text = fmt.Appendf(text, format+"\n\n", args...) }
	table := func(t report.Table) {
		lines := []string{strings.Join(t.Header, " | "), strings.Repeat("--- | ", len(t.Header)-1) + "---"}
		for i, row := range t.Rows {
			if row = mapSlice(row, plain); t.Links != nil {
				row[0] = fmt.Sprintf("[%s](%s)", row[0], t.Links[i])
			}
			lines = append(lines, strings.Join(row, " | "))
		}
		paragraph("| %s |", strings.Join(lines, " |\n| "))
	}
	paragraph("# %s", indexTitle)
	paragraph("**%s.** Written by `betanmf reproduce --markdown`; each verdict is computed from the run.", SummarizeClaims(out.Claims))
	paragraph("%s", strings.Join(mapSlice(out.listFacts(out.Seconds), func(f report.Fact) string { return "- " + f.Name + ": " + plain(f.Value) }), "\n"))
	table(out.makeOverviewTable(func(r *Result) string { return "#" + r.Name }))
	for _, omission := range out.describeOmissions() {
		paragraph("%s", plain(omission))
	}
	for _, r := range out.Results {
		paragraph("## %s", r.Name)
		paragraph("%s", plain(r.Citation))
		paragraph("%s The numbers are in [%s.csv](%[2]s.csv).", plain(strings.Join(append([]string{r.Setup}, r.Notes...), " ")), r.Name)
		table(makeClaimsTable(r.Claims))
		paragraph("%s", strings.Join(mapSlice(r.figures, func(f figure) string {
			return fmt.Sprintf("![%s](%s)", plain(report.Title(f.Figure)), r.getFileName(f))
		}), "\n"))
	}
	return text[:len(text)-1]
}
