package table

import (
	"slices"
	"strconv"

	"betanmf/internal/intmath"
	"betanmf/matio/internal/core"
)

// wideEdge is the number of columns at each end from which the layout is inferred, if a table has over four times as
// many. A parsed cell takes many times the memory of its value.
const wideEdge = 2048

// inferWideLayout infers the layout of a wide table from its edges, and treats the columns between them as data. It
// returns nil if the table is not wide or if inference fails; inference from the whole sample then reports the error.
func (s *sample) inferWideLayout(o core.TableOptions) *Layout {
	widths, omittedCount := make([]int, len(s.rows)), 0
	for i, record := range s.records {
		if len(record) <= 4*wideEdge {
			continue
		}
		// The same number of cells is omitted from every long row, so a ragged row stays ragged.
		if widths[i] = s.forEachCell(record, func(int, []byte, bool) {}); widths[i] > 4*wideEdge && (omittedCount == 0 || widths[i]-2*wideEdge < omittedCount) {
			omittedCount = widths[i] - 2*wideEdge
		}
	}
	if omittedCount == 0 || o.Long != nil || o.Labels != nil && *o.Labels >= wideEdge {
		return nil
	}
	narrow := &sample{dialect: s.dialect, rows: slices.Clone(s.rows), metadataLayout: s.metadataLayout, isComplete: s.isComplete}
	for i, record := range s.records {
		s.forEachCell(record, func(j int, text []byte, quoted bool) {
			if widths[i] <= 4*wideEdge || j < wideEdge || j >= wideEdge+omittedCount {
				narrow.rows[i].cells = append(narrow.rows[i].cells, s.parseCell(text, quoted))
			}
		})
	}
	drop := o.Drop
	o.Drop = translateDropList(drop, narrow.rows, omittedCount)
	l, err := inferLayout(narrow, o)
	if err != nil {
		return nil
	}
	onLine := func(line int) int { return slices.IndexFunc(s.rows, func(r row) bool { return r.line == line }) }
	header := onLine(l.headerLine)
	if len(l.roles) < 2*wideEdge || widths[onLine(l.start.line)] <= 4*wideEdge || header >= 0 && widths[header] <= 4*wideEdge {
		return nil
	}
	if header >= 0 {
		_, short := (&inference{Layout: *l}).alignHeader(narrow.rows[header].cells)
		names := append(make([]string, 0, len(l.names)+omittedCount), l.names[:wideEdge+intmath.Bit(short)]...)
		s.forEachCell(s.records[header], func(j int, text []byte, _ bool) {
			if j >= wideEdge && j < wideEdge+omittedCount {
				names = append(names, l.parseLabel(text))
			}
		})
		l.names = append(names, l.names[wideEdge+intmath.Bit(short):]...)
	}
	l.roles = slices.Insert(l.roles, wideEdge, make([]role, omittedCount)...)
	// A number in drop may be the name of an omitted column.
	if slices.ContainsFunc(drop, func(name string) bool {
		_, err := strconv.Atoi(name)
		return err == nil && slices.Contains(l.names, name)
	}) || l.dropNamedColumns(drop) != nil {
		return nil
	}
	return l
}

// translateDropList returns the elements of drop that refer to the edges, renumbered for the sample without the omitted
// columns.
func translateDropList(drop []string, rows []row, omittedCount int) (kept []string) {
	for _, name := range drop {
		j, err := strconv.Atoi(name)
		switch {
		case err == nil && j > wideEdge+omittedCount:
			kept = append(kept, strconv.Itoa(j-omittedCount))
		case err == nil && j > wideEdge:
		case err == nil || slices.ContainsFunc(rows, func(r row) bool {
			return slices.ContainsFunc(r.cells, func(c cell) bool { return string(c.text) == name })
		}):
			kept = append(kept, name)
		}
	}
	return kept
}
