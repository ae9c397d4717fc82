package table

import (
	"slices"
	"strings"
	"time"

	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/internal/sliceutil"
	"betanmf/matio/internal/core"
	"betanmf/matrix"
)

// FormatTime writes a time as pandas does.
func FormatTime(t time.Time) string {
	return strings.TrimSuffix(t.Format(time.DateTime+".999999999"), " 00:00:00")
}

// IsNumberText reports whether a cell is a number in any notation.
func IsNumberText(text string) bool { return newCell([]byte(text), false).isNumber() }

// TypedTable is a table whose columns have types, as those of Parquet do. They get their roles as in a text table.
type TypedTable struct {
	// Kind names the format in the description.
	Kind    string
	Headers []TypedColumn
	// IndexCount is the number of leading columns that the file declares to be labels.
	RowCount, IndexCount int
	// DefaultLabel, unless it is nil, labels the rows if no column does. If HasNamedIndex is true, no other column does.
	DefaultLabel  func(row int) string
	HasNamedIndex bool
}

// TypedColumn describes a column of a TypedTable.
type TypedColumn struct {
	Name string
	// IsLabel is true if its text is never a number, and IsNested if it holds lists or records.
	IsNumeric, IsLabel, IsNested bool
	// ReadTexts returns the first count cells as text.
	ReadTexts func(count int) ([]string, error)
}

// InferLayout infers the layout from the column types, and from the first cells of the columns that may not be data.
func (p *TypedTable) InferLayout(options core.Options) (*Layout, error) {
	o, n := options.Table, len(p.Headers)
	f := &inference{options: o, Layout: Layout{dialect: dialect{isSheet: true, codes: options.GetCodes()}, roles: make([]role, n), names: make([]string, n), kindName: p.Kind}}
	f.rows = make([]row, min(p.RowCount, SampleRows, max(SampleBytes/n, 4)))
	for i := range f.rows {
		f.rows[i] = row{line: i + 1, cells: make([]cell, n)}
	}
	for j, c := range p.Headers {
		f.names[j] = c.Name
	}
	if f.isTruncated = len(f.rows) < p.RowCount; o.Labels == nil && o.Long == nil && p.IndexCount == 0 {
		f.applyKnownLayout(f.names, nil)
	}
	if err := f.dropColumns(); err != nil {
		return nil, err
	}
	kept := f.findColumnsWith(roleData)
	numeric := sliceutil.Filter(kept, func(j int) bool { return p.Headers[j].IsNumeric && j >= p.IndexCount })
	examined := slices.Concat(numeric[:min(len(numeric), 3)], numeric[max(len(numeric)-1, 0):])
	for _, j := range kept {
		c := p.Headers[j]
		switch {
		case c.IsNested:
			return nil, inputerror.Errorf("%s holds lists or records; give each number a column, or leave it out with {Table.Drop=%d}", f.FormatColumn(j), j+1)
		case o.Long != nil && n > maxLongColumns:
			continue
		case o.Labels != nil && j < *o.Labels, o.Labels == nil && o.Long == nil && j < p.IndexCount:
			f.roles[j] = roleLabel
			continue
		case c.IsNumeric && !slices.Contains(examined, j) && !isAnnotationName(f.names[j]):
			continue
		}
		texts, err := c.ReadTexts(len(f.rows))
		if err != nil {
			return nil, err
		}
		for i, text := range texts {
			cell := &f.rows[i].cells[j]
			cell.text = []byte(text)
			if cell.value, cell.kind = f.parseTypedCell(cell.text); (j == 0 || c.IsLabel) && !c.IsNumeric {
				cell.kind = kindText
			}
		}
		if !c.IsNumeric && guessRole(f.rows, j) != roleData {
			f.roles[j] = roleText
		}
	}
	if o.Long != nil {
		err := f.assignLongRoles()
		return new(f.Layout), err
	}
	if err := f.findLabels(); err != nil {
		return nil, err
	}
	data := f.findColumnsWith(roleData)
	if len(data) == 0 {
		return nil, inputerror.Errorf("the file has no column of numbers; check {Table.Labels} and {Table.Drop}")
	}
	for _, j := range f.findColumnsWith(roleLabel) {
		if (p.IndexCount > 0 || p.HasNamedIndex) && j >= p.IndexCount && o.Labels == nil { // only the index labels the rows
			f.roles[j] = roleText
		}
	}
	return new(f.Layout), nil
}

// ReadLong reads the keys of a long table, calls readValues for its column of values, and pivots it.
func (p *TypedTable) ReadLong(l *Layout, o core.Options, readValues func(column int) ([]float64, error)) (_ *core.Result, err error) {
	if err := memory.Check(64*float64(p.RowCount), "the long table", core.MemoryHint); err != nil {
		return nil, err
	}
	var entries longEntries
	for axis, r := range []role{roleRowKey, roleColumnKey} {
		texts, err := p.Headers[slices.Index(l.roles, r)].ReadTexts(p.RowCount)
		if err != nil {
			return nil, err
		}
		entries.keys[axis].indices = sliceutil.Map(texts, entries.keys[axis].intern)
	}
	if entries.values, err = readValues(slices.Index(l.roles, roleData)); err != nil {
		return nil, err
	}
	o.Precision = o.PrecisionFor(core.HostDtype("f8"))
	return l.pivot(&entries, o)
}

// NewResult reads the labels for x, which holds the data columns.
func (p *TypedTable) NewResult(l *Layout, x matrix.Matrix, o core.Options) (*core.Result, error) {
	var labels []string
	for _, j := range l.findColumnsWith(roleLabel) {
		if err := memory.Check(32*float64(p.RowCount), "the list of row labels", core.MemoryHint); err != nil {
			return nil, err
		}
		texts, err := p.Headers[j].ReadTexts(p.RowCount)
		if err != nil {
			return nil, err
		}
		for i := range labels {
			texts[i] = labels[i] + labelSeparator + texts[i]
		}
		labels = texts
	}
	if labels == nil && p.DefaultLabel != nil {
		labels = sliceutil.Generate(p.RowCount, p.DefaultLabel)
	}
	matrix.SetLabels(x, labels, l.getDataNames())
	in := l.newResult(x)
	if in.Table = l.newTableInfo(); o.GetSpool() == nil { // a block of whole columns may not fit in memory
		in.Table.MissingCount = x.Summarize(o.Threads).NaNs.Count
	}
	return in, nil
}

// DataColumns returns the indices in the file of the columns of the matrix.
func (l *Layout) DataColumns() []int { return l.findColumnsWith(roleData) }

// parseTypedCell parses a text cell of a typed table, which may be a code and has a decimal point.
func (l *Layout) parseTypedCell(text []byte) (float64, cellKind) {
	if v, isCode := l.codes.LookUp(text); isCode {
		return v, kindNumber
	}
	return notation{decimal: '.'}.parse(text, false)
}

// ParseTypedNumber is parseTypedCell for a cell that must be a number or missing.
func (l *Layout) ParseTypedNumber(text string) (v float64, isValid bool) {
	v, k := l.parseTypedCell([]byte(text))
	return v, k == kindNumber || k == kindMissing
}
