package table

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/matio/internal/core"
	"betanmf/matio/internal/textscan"
)

// ReadGCT reads GenePattern's table of genes by samples. Its second line has the
// shape and, from version 1.3, the numbers of annotations of rows and of columns.
func ReadGCT(ctx context.Context, src *core.Source, o core.Options) (*core.Result, error) {
	lines := &textscan.LineReader{Source: textscan.DecodeText(src)}
	next := func() ([]byte, error) {
		for lines.Scan() {
			if len(bytes.Trim(lines.Line, delimiters)) > 0 {
				return lines.Line, nil
			}
		}
		return nil, cmp.Or(lines.Err, inputerror.Errorf("the file ends at line %d, before its data: it is truncated", lines.LineNumber))
	}
	var head [3][]byte
	var sizeLine int
	for i := range head {
		line, err := next()
		if err != nil {
			return nil, err
		}
		if head[i] = bytes.Clone(line); i == 1 {
			sizeLine = lines.LineNumber
		}
	}
	version := "1." + string(head[0][bytes.IndexByte(head[0], '.')+1])
	sizes := []int{0, 0, 1, 0} // rows, columns, and their annotations
	words := strings.FieldsFunc(string(head[1]), func(r rune) bool { return strings.ContainsRune(delimiters+`"`, r) })
	for i := range 2 + 2*intmath.Bit(version == "1.3") {
		var err error
		if i < len(words) {
			sizes[i], err = strconv.Atoi(words[i])
		}
		if i >= len(words) || err != nil || sizes[i] < intmath.Bit(i < 2) || sizes[i] > 1<<40 {
			return nil, inputerror.Errorf("line %d (%.60q) should give the numbers of rows and of samples and, in version 1.3, of the annotations of each", sizeLine, head[1])
		}
	}
	rows, cols, skipped := sizes[0], sizes[1], sizes[2]

	l := &Layout{dialect: dialect{delimiter: '\t', codes: o.GetCodes()}, headerLine: lines.LineNumber, kindName: "GCT " + version + " table"}
	if i := bytes.IndexAny(head[2], ",;"); i >= 0 && bytes.IndexByte(head[2], '\t') < 0 { // a spreadsheet has saved the file as CSV
		l.delimiter = head[2][i]
	}
	for offset := 0; offset <= len(head[2]); {
		var text []byte
		text, _, offset = l.nextCell(head[2], offset)
		l.names = append(l.names, l.parseLabel(text))
	}
	for len(l.names) > 1+skipped+cols && l.names[len(l.names)-1] == "" {
		l.names = l.names[:len(l.names)-1]
	}
	if len(l.names) != 1+skipped+cols {
		return nil, inputerror.Errorf("line %d gives %d samples, but the header on line %d names %d; correct one of them", sizeLine, cols, l.headerLine, max(len(l.names)-1-skipped, 0))
	}
	l.roles = slices.Concat([]role{roleLabel}, slices.Repeat([]role{roleText}, skipped), make([]role, cols))
	for range sizes[3] {
		if _, err := next(); err != nil {
			return nil, err
		}
	}
	if err := l.dropNamedColumns(o.Table.Drop); err != nil {
		return nil, err
	}
	if o.Table.Decimal != 0 {
		l.notation = notation{decimal: o.Table.Decimal, grouped: true}
	}
	if o.Table.Decimal = 0; core.HasLayoutOptions(o.Table) || !slices.Contains(l.roles, roleData) {
		return nil, inputerror.Errorf("a GCT file gives its own layout; of the flags for tables it takes only {Table.Decimal}, and {Table.Drop} for some of its samples")
	}
	in, err := l.readRows(ctx, lines.RemainingChunks(l.measureCompleteRecords), src.ContentSize, o)
	if err != nil {
		return nil, err
	}
	if rowCount, _ := in.Dims(); rowCount != rows {
		return nil, inputerror.Errorf("line %d gives %d rows, but the file has %d; it is truncated, or was edited without changing that number", sizeLine, rows, rowCount)
	}
	if sizes[3] > 0 {
		in.AddNotice("left out the annotations of the samples (%d)", sizes[3])
	}
	in.SamplesInColumns, in.Table.IsAllData = true, true
	return in, nil
}
