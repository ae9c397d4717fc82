package table

import (
	"regexp"
	"slices"
	"strings"
)

// knownLayout describes the tables that one program writes. Support for another program is
// one more row of knownLayouts.
type knownLayout struct {
	name string
	// columns matches the start of the first row, with each cell in lower case and followed
	// by a tab. Cells in a group named "label" label the rows, and the other cells of the
	// match are left out.
	columns *regexp.Regexp
	// metadata matches the lines that are not part of the table.
	metadata *regexp.Regexp
	// counters are the labels of rows that count unassigned reads.
	counters []string
	// hasIntervals requires the third column to exceed the second in every row.
	hasIntervals bool
}

const (
	anyCell        = `[^\t]*\t`
	intervalHeader = `(chr|chrom|chromosome|seqnames?|contig)\t(chrom)?start\t(chrom)?(end|stop)\t`
)

var knownLayouts = []knownLayout{
	{name: "featureCounts", columns: regexp.MustCompile(`^(?P<label>(` + anyCell + `)?gene_?id\t)(((chr|start|end|strand)\t)*length\t)`)},
	{name: "HTSeq", counters: []string{"no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique"}},
	{name: "STAR", counters: []string{"N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"}},
	{name: "HUMAnN", counters: []string{"UNMAPPED", "UNINTEGRATED", "UNGROUPED"}},
	{name: "GEO", columns: regexp.MustCompile(`^(?P<label>id_ref\t)`), metadata: regexp.MustCompile(`(?i)^"?[!^](series|sample|platform|dataset|database|subset)`)},
	{name: "cBioPortal", columns: regexp.MustCompile(`^(?P<label>((hugo_symbol|gene symbol|entrez_gene_id|locus id)\t)+)(cytoband\t)?`)},
	{name: "BED", columns: regexp.MustCompile(`^(?P<label>(` + anyCell + `)?` + intervalHeader + `)((?P<label>(name|peak_?id)\t)|((width|length|score|strand)\t))*`)},
	{name: "BED", hasIntervals: true, columns: regexp.MustCompile(`^(?P<label>chr\w+\t\d+\t\d+\t)((?P<label>` + anyCell + `)(` + anyCell + `[-+.]\t))?`)},
	{name: "mothur", columns: regexp.MustCompile(`^(label\t)(?P<label>group\t)(num(otu|asv|phylo)s\t)`)},
}

// knownLayoutWidth is the number of leading cells that knownLayout.columns is given.
const knownLayoutWidth = 16

// findMetadataLayout returns the name of the layout that has a line as metadata, or "".
func findMetadataLayout(line []byte) string {
	if len(line) < 2 || line[0] != '!' && line[0] != '^' && line[1] != '!' && line[1] != '^' {
		return ""
	}
	for _, known := range knownLayouts {
		if known.metadata != nil && known.metadata.Match(line[:min(len(line), 16)]) {
			return known.name
		}
	}
	return ""
}

// findCounterLayout returns the name of the layout that has a label as a counter, or "".
// HTSeq puts "__" before its counters, and R puts "X" before that.
func findCounterLayout(label string) string {
	if strings.IndexByte(label, '_') < 0 && !strings.HasPrefix(label, "a") && !strings.HasPrefix(label, "UN") { // a fast rejection of most labels
		return ""
	}
	label, _, _ = strings.Cut(label, labelSeparator)
	label = strings.TrimPrefix(strings.TrimPrefix(label, "X__"), "__")
	for _, known := range knownLayouts {
		if slices.Contains(known.counters, label) {
			return known.name
		}
	}
	return ""
}

// applyKnownLayout gives the leading columns their roles if the first row is that of a known
// layout, and reports whether it is. rows is the sample, or nil if firstRow is certainly a header.
func (l *Layout) applyKnownLayout(firstRow []string, rows []row) bool {
	var text strings.Builder
	for _, cell := range firstRow[:min(len(firstRow), knownLayoutWidth)] {
		text.WriteString(strings.ToLower(strings.Trim(cell, "#'")) + "\t")
	}
	line := text.String()
	for _, known := range knownLayouts {
		if known.columns == nil {
			continue
		}
		match := known.columns.FindStringSubmatchIndex(line)
		if match == nil || strings.Count(line[:match[1]], "\t") >= len(l.roles) || known.hasIntervals && slices.ContainsFunc(rows, hasReversedInterval) {
			continue
		}
		for j := range strings.Count(line[:match[1]], "\t") {
			l.roles[j] = roleAnnotation
		}
		for group, name := range known.columns.SubexpNames() {
			if start, end := match[2*group], match[2*group+1]; name == "label" && start >= 0 {
				for j := strings.Count(line[:start], "\t"); j < strings.Count(line[:end], "\t"); j++ {
					l.roles[j] = roleLabel
				}
			}
		}
		l.knownName = known.name
		return true
	}
	return false
}

func hasReversedInterval(r row) bool { return valueAt(r.cells, 2) < valueAt(r.cells, 1) }

// findKnownLayout applies a known layout that matches a row above the data, or the first data row.
func (f *inference) findKnownLayout() error {
	if f.options.Labels != nil {
		return nil
	}
	for _, r := range f.rows {
		if len(r.cells) == len(f.roles) && f.applyKnownLayout(getTexts(r.cells[:min(len(r.cells), knownLayoutWidth)]), f.rows) {
			break
		}
		if !r.startsWithHash && slices.ContainsFunc(r.cells, cell.isNumber) {
			break
		}
	}
	return nil
}
