// Package parquet reads Parquet tables.
package parquet

import (
	"cmp"
	"context"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strconv"

	"github.com/parquet-go/parquet-go"

	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/internal/sliceutil"
	"betanmf/internal/unsafeslice"
	"betanmf/matio/internal/core"
	"betanmf/matio/internal/table"
	"betanmf/matrix"
)

// unnamedIndex matches what pandas calls an index that has no name.
var unnamedIndex = regexp.MustCompile(`^__index_level_\d+__$`)

// Read reads a Parquet file. Its columns get their roles as in a text table.
func Read(ctx context.Context, src *core.Source, o core.Options) (_ *core.Result, err error) {
	defer core.WrapLibraryPanic(&err, "Parquet file")
	t := o.Table
	if t.Labels, t.Long = nil, nil; core.HasLayoutOptions(t) {
		return nil, inputerror.Errorf("a Parquet file has its own names and numbers; of the flags for tables it takes only {Table.Labels} and {Table.Drop}, and {Table.Long}, {Table.DropRows} and {Table.KeepAll}")
	}
	content, err := src.ReaderAt()
	if err != nil {
		return nil, err
	}
	file, err := openFile(content)
	if err != nil {
		return nil, err
	}
	p, err := newFileTable(file)
	if err != nil {
		return nil, err
	}
	l, err := p.InferLayout(o)
	if err != nil {
		return nil, err
	}
	if o.Table.Long != nil {
		return p.ReadLong(l, o, func(j int) (values []float64, err error) {
			err = appendColumn(&values, p, l, j, func() error { return nil })
			return values, err
		})
	}
	x, err := p.readData(ctx, l, o)
	if err != nil {
		return nil, err
	}
	return p.NewResult(l, x, o)
}

func openFile(content *io.SectionReader) (*parquet.File, error) {
	file, err := parquet.OpenFile(content, content.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, core.NewCorruptFileError("Parquet file", err)
	}
	var rows float64
	for _, group := range file.Metadata().RowGroups {
		rows += float64(group.NumRows)
	}
	if rows != float64(file.NumRows()) {
		return nil, inputerror.Errorf("the file claims %d rows, and its row groups have %.0f: it is corrupt", file.NumRows(), rows)
	}
	return file, memory.Check(8*rows, "one column of the table", core.MemoryHint)
}

// fileTable holds the columns of a file, with those of pandas' index first.
type fileTable struct {
	table.TypedTable
	columns []column
}

func newFileTable(file *parquet.File) (*fileTable, error) {
	p, pandas := &fileTable{TypedTable: table.TypedTable{Kind: "Parquet table", RowCount: int(file.NumRows())}}, readPandasMetadata(file)
	for _, c := range file.Root().Columns() {
		position := len(p.columns)
		if slices.Contains(pandas.indexNames, c.Name()) {
			position = p.IndexCount
			p.IndexCount++
		}
		p.columns = slices.Insert(p.columns, position, pandas.applyType(newColumn(c)))
	}
	p.Headers = sliceutil.Map(p.columns, func(c column) table.TypedColumn {
		return table.TypedColumn{Name: unnamedIndex.ReplaceAllString(c.Name(), ""), IsNumeric: c.isNumeric, IsLabel: c.isLabel, IsNested: !c.Leaf() || c.Repeated(), ReadTexts: c.readTexts}
	})
	if r := pandas.rangeIndex; r != nil {
		p.HasNamedIndex, p.DefaultLabel = r.Name != "", func(i int) string { return strconv.Itoa(r.Start + i*r.Step) }
	}
	if p.RowCount < 1 || len(p.columns) == 0 {
		return nil, core.NewEmptyMatrixError(p.RowCount, len(p.columns))
	}
	return p, nil
}

// readData reads the columns of data.
func (p *fileTable) readData(ctx context.Context, l *table.Layout, o core.Options) (matrix.Matrix, error) {
	data := l.DataColumns()
	if !slices.ContainsFunc(data, func(j int) bool { return p.columns[j].Type().Kind() != parquet.Float }) {
		return readBands[float32](ctx, p, l, core.HostDtype("f4"), o)
	}
	o.Precision = o.PrecisionFor(core.HostDtype("f8"))
	return readBands[float64](ctx, p, l, core.HostDtype("f8"), o)
}

// readBands reads the data columns as entries of the type t, with a band of columns in each task.
func readBands[T matrix.Float](ctx context.Context, p *fileTable, l *table.Layout, t core.Dtype, o core.Options) (matrix.Matrix, error) {
	data := l.DataColumns()
	a := core.Array{Rows: p.RowCount, Cols: len(data), Dtype: t, ColumnMajor: true}
	g, err := a.NewBuilder(o)
	if err != nil {
		return nil, err
	}
	type task struct {
		first  int
		values []T
		part   core.ArrayPart
	}
	next, step := 0, a.GetChunkLength(o)*8/t.Size
	band := max(step/a.Rows, 1)
	err = core.RunPipeline(ctx, o.Threads, func(t *task) (bool, error) {
		t.first, next = next, next+band
		if t.first/band%(2+a.Rows*a.Cols/16/step) == 1 && a.ByteCount() > 2*core.BuilderGrowthStep {
			runtime.GC() // otherwise the garbage of decoded pages would grow to the size of the matrix
		}
		return t.first < a.Cols, nil
	}, func(t *task) error {
		from := t.first * a.Rows
		t.values = slices.Grow(t.values, min(step, a.Rows*a.Cols))
		flush := func(minCount int) error {
			if len(t.values) < minCount {
				return nil
			}
			t.part.Start, t.part.Data, t.part.Dtype = from, unsafeslice.As[byte](t.values), a.Dtype
			from, t.values = from+len(t.values), t.values[:0]
			return cmp.Or(g.Add(&t.part), ctx.Err())
		}
		for _, j := range data[t.first:min(t.first+band, a.Cols)] {
			if err := appendColumn(&t.values, p, l, j, func() error { return flush(step) }); err != nil {
				return err
			}
		}
		return flush(1)
	}, nil)
	if err != nil {
		return nil, err
	}
	return g.Finish()
}
