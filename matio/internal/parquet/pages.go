package parquet

import (
	"errors"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"

	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/matio/internal/core"
	"betanmf/matio/internal/table"
	"betanmf/matrix"
)

// pageReader reads the values of a column in batches.
type pageReader struct {
	pages  parquet.Pages
	page   parquet.Page
	reader parquet.ValueReader
	batch  []parquet.Value
}

// nextPage advances to the next page, and returns io.EOF after the last.
func (r *pageReader) nextPage() (err error) {
	if r.page != nil {
		parquet.Release(r.page)
	}
	if r.page, err = r.pages.ReadPage(); err != nil {
		r.page = nil
		return err
	}
	r.reader = r.page.Values()
	return nil
}

// readBatch returns the next values of the current page, or an empty slice at its end.
func (r *pageReader) readBatch() ([]parquet.Value, error) {
	if r.reader == nil {
		return nil, nil
	}
	if r.batch == nil {
		r.batch = make([]parquet.Value, min(r.page.NumValues()+1, 1024))
	}
	n, err := r.reader.ReadValues(r.batch)
	if n == 0 || errors.Is(err, io.EOF) {
		r.reader, err = nil, nil
	}
	return r.batch[:n], err
}

// readTexts returns the first n values as labels.
func (c column) readTexts(n int) (texts []string, err error) {
	r := pageReader{pages: c.Pages()}
	defer r.pages.Close() //nolint:errcheck // only read
	var meter memory.Meter
	for len(texts) < n && err == nil {
		var batch []parquet.Value
		if batch, err = r.readBatch(); len(batch) == 0 && err == nil {
			err = r.nextPage()
		}
		for _, v := range batch[:min(len(batch), n-len(texts))] {
			if texts = append(texts, ""); !v.IsNull() {
				texts[len(texts)-1] = c.toText(v)
			}
			if err := meter.AddStrings(texts[len(texts)-1:], "labels"); err != nil {
				return nil, err
			}
		}
	}
	if err != nil {
		return nil, core.NewCorruptFileError("Parquet file", err)
	}
	return texts, nil
}

// appendColumn appends the values of column j to *values in batches. It calls flush after each batch, which may consume
// them.
func appendColumn[T matrix.Float](values *[]T, p *fileTable, l *table.Layout, j int, flush func() error) (err error) {
	c, rows := p.columns[j], p.RowCount
	defer core.WrapLibraryPanic(&err, "Parquet file")
	r := pageReader{pages: c.Pages()}
	defer r.pages.Close() //nolint:errcheck // only read
	for seen := 0; ; {
		batch, err := r.readBatch()
		if len(batch) == 0 && err == nil {
			if err = r.nextPage(); err == nil && c.isNumeric && c.isPlain && r.page.NumNulls() == 0 {
				*values, r.reader, seen = appendPage(*values, r.page), nil, seen+int(r.page.NumValues())
			}
		}
		for _, v := range batch {
			number, isValid := math.NaN(), true
			if !v.IsNull() && c.isNumeric {
				number = c.toNumber(v)
			} else if !v.IsNull() {
				number, isValid = l.ParseTypedNumber(c.toText(v))
			}
			if !isValid {
				return inputerror.Errorf("row %d, %s: %.40q is not a plain number; correct it, or leave the column out with {Table.Drop=%d}", seen+1, l.FormatColumn(j), c.toText(v), j+1)
			}
			*values, seen = append(*values, T(number)), seen+1
		}
		ended := errors.Is(err, io.EOF)
		switch {
		case seen > rows, ended && seen < rows:
			return inputerror.Errorf("%s has %d values, and the file claims %d rows: it is corrupt", l.FormatColumn(j), seen, rows)
		case err != nil && !ended:
			return core.NewCorruptFileError("Parquet file", err)
		}
		if err := flush(); err != nil || ended {
			return err
		}
	}
}

// appendPage appends a page of plain numbers that has no nulls.
func appendPage[T matrix.Float](values []T, page parquet.Page) []T {
	data, n := page.Data(), int(page.NumValues())
	if dictionary := page.Dictionary(); dictionary != nil {
		stored := dictionary.Page().Data()
		switch indices := data.Int32()[:n]; dictionary.Type().Kind() {
		case parquet.Int32:
			return appendFromDictionary(values, stored.Int32(), indices)
		case parquet.Int64:
			return appendFromDictionary(values, stored.Int64(), indices)
		case parquet.Float:
			return appendFromDictionary(values, stored.Float(), indices)
		default:
			return appendFromDictionary(values, stored.Double(), indices)
		}
	}
	values = slices.Grow(values, n)[:len(values)+n]
	raw, _ := data.Data()
	t := core.HostDtype(map[parquet.Kind]string{parquet.Int32: "i4", parquet.Int64: "i8", parquet.Float: "f4", parquet.Double: "f8"}[page.Type().Kind()])
	core.Decode(values[len(values)-n:], raw[:n*t.Size:len(raw)], t)
	return values
}

func appendFromDictionary[T matrix.Float, S core.Number](values []T, dictionary []S, indices []int32) []T {
	values = slices.Grow(values, len(indices))
	added := values[len(values):][:len(indices)]
	for i, index := range indices {
		added[i] = T(dictionary[index])
	}
	return values[:len(values)+len(indices)]
}
