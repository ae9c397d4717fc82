// Package table reads and writes text tables. It infers which rows and columns are data, also for the typed cells
// of Parquet files and workbooks, and it pivots long tables.
package table

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/dustin/go-humanize/english"

	"betanmf/internal/inputerror"
	"betanmf/internal/parallel"
	"betanmf/internal/sliceutil"
	"betanmf/matio/internal/core"
	"betanmf/matio/internal/textscan"
	"betanmf/matrix"
)

const (

	// maxListedNames is the number of rows or columns that a message names.
	maxListedNames = 8
	// maxParserBytes is the approximate memory limit for the row buffers of all threads.
	maxParserBytes = 32 << 20
)

// Read reads a text table. It infers the layout from a sample at the start, and then parses chunks of rows in parallel.
func Read(ctx context.Context, src *core.Source, o core.Options) (*core.Result, error) {
	return ReadText(ctx, textscan.DecodeText(src), src.ContentSize, o, false)
}

// ReadText is Read for UTF-8 text of about size bytes, or core.UnknownSize. isSheet is true if the text was generated
// from a spreadsheet.
func ReadText(ctx context.Context, r io.Reader, size int64, o core.Options, isSheet bool) (*core.Result, error) {
	s, err := readSample(r, o, isSheet)
	if err != nil {
		return nil, err
	}
	l, err := s.inferTableLayout(o.Table)
	if err != nil {
		return nil, err
	}
	text := &textscan.RecordChunkReader{Source: io.MultiReader(bytes.NewReader(s.text[l.start.offset:]), r), MeasureCompleteRecords: l.measureCompleteRecords, Line: l.start.line}
	return l.readRows(ctx, text, size, o)
}

// parseRows parses the text in parallel. It calls take for each chunk, in parallel too, and then
// commit in the order of the chunks, unless that is nil.
func (l *Layout) parseRows(ctx context.Context, text *textscan.RecordChunkReader, o core.Options, take, commit func(*parsedChunk) error) error {
	// Each thread holds at least one row, as text and as numbers.
	threads := min(parallel.Threads(o.Threads), max(2, maxParserBytes/(32*len(l.roles))))
	return core.RunPipeline(ctx, threads, func(c *parsedChunk) (bool, error) { return text.Next(&c.RecordChunk) }, func(c *parsedChunk) error {
		if c.rowParser == nil {
			c.rowParser = newRowParser(l, o.Precision == matrix.F32)
		}
		if err := c.parse(c.Text, c.Line); err != nil {
			return err
		}
		return take(c)
	}, commit)
}

// parsedChunk is a chunk of records, with the parser that holds their values.
type parsedChunk struct {
	textscan.RecordChunk
	*rowParser
}

// readRows reads the rows of data.
func (l *Layout) readRows(ctx context.Context, text *textscan.RecordChunkReader, size int64, o core.Options) (*core.Result, error) {
	o.Precision = o.PrecisionFor(core.HostDtype("f8"))
	if o.Table.Long != nil {
		return l.readLongRows(ctx, text, o)
	}
	rows, width := core.MatrixBuilder{Options: o, InputSize: size}, l.countDataColumns()
	var hashLabels, missing, dashes atomic.Int64
	var dash atomic.Pointer[string]
	if err := l.parseRows(ctx, text, o, func(c *parsedChunk) error {
		hashLabels.Add(int64(c.hashLabelCount))
		missing.Add(int64(c.missingCount))
		if dashes.Add(int64(c.dashCount)); c.dashCount > 0 {
			dash.Store(new(c.dash))
		}
		b := core.NewEntryBlock(&rows, c.Index, c.values)
		b.Labels = slices.Clone(c.labels)
		return rows.Add(b, len(c.Text))
	}, nil); err != nil {
		return nil, err
	}
	if rows.EntryCount == 0 {
		return nil, inputerror.Errorf("the file has no data: it has no rows, or they start with #, which makes them comments")
	}
	x, err := rows.Build(rows.EntryCount/width, width, false)
	if err != nil {
		return nil, err
	}
	labels, _ := x.Labels()
	matrix.SetLabels(x, labels, l.getDataNames())
	in := l.newResult(x)
	in.Table = l.newTableInfo()
	in.Table.MissingCount, in.Table.DashCount, in.Table.Dash = int(missing.Load()), int(dashes.Load()), *cmp.Or(dash.Load(), new(""))
	if n := int(hashLabels.Load()); n > 0 {
		in.Description += "; " + english.Plural(n, "line", "") + " starting with # read as data"
	}
	return in, nil
}

// newResult returns x with a description of the layout, and notices of what it excludes.
func (l *Layout) newResult(x matrix.Matrix) *core.Result {
	parts := []string{cmp.Or(l.kindName, "table, "+l.String())}
	if l.isSheet && l.kindName == "" {
		parts[0] = "a table"
	}
	if l.decimal == ',' {
		parts[0] += ", with decimal commas"
	}
	if l.knownName != "" {
		parts[0] += ", in the layout of " + l.knownName
	}
	if l.names == nil {
		parts = append(parts, "no header")
	} else if l.headerLine > 0 {
		parts = append(parts, fmt.Sprintf("header on line %d", l.headerLine))
	}
	if labels := l.findColumnsWith(roleLabel, roleRowKey); labels != nil {
		parts = append(parts, "row labels in "+l.formatColumns(labels))
	} else if rowLabels, _ := x.Labels(); rowLabels == nil {
		parts = append(parts, "no row labels")
	}
	if blank := l.findColumnsWith(roleBlank); blank != nil {
		parts = append(parts, "skipped empty "+l.formatColumns(blank))
	}
	in := &core.Result{X: x, Description: strings.Join(parts, "; ")}
	if l.hasShortHeader {
		in.AddNotice("the header has no cell above the labels, so the last column is all missing ({Table.ShortHeader=false} reads it otherwise)")
	}
	if l.hasMetadata {
		in.AddNotice("left out the lines of metadata")
	}
	if l.titleCount > 0 {
		in.AddNotice("left out %s above the table", english.Plural(l.titleCount, "line", ""))
	}
	if l.unitsLine > 0 {
		in.AddNotice("left out the units on line %d", l.unitsLine)
	}
	for _, excluded := range []struct {
		role   role
		format string
	}{{roleText, "left out text in %s"}, {roleAnnotation, "left out %s"}, {roleStray, "left out stray numbers in %s"}, {roleDropped, "dropped %s"}} {
		if columns := l.findColumnsWith(excluded.role); columns != nil {
			in.AddNotice(excluded.format, l.formatColumns(columns))
		}
	}
	return in
}

// newTableInfo returns the record of a table that has been parsed, without its counts.
func (l *Layout) newTableInfo() *core.TableInfo {
	skippedRows := sliceutil.Filter(slices.Collect(maps.Keys(l.droppedRows)), func(name string) bool { return l.droppedRows[name].Load() })
	return &core.TableInfo{DataColumns: l.findColumnsWith(roleData), IsAllData: l.isOwnFormat, SkippedRows: skippedRows}
}

func (l *Layout) formatColumns(columns []int) string {
	return sliceutil.FormatFirst(columns, maxListedNames, l.FormatColumn)
}
