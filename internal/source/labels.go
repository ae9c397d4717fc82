package source

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/zeebo/xxh3"

	"betanmf/internal/align"
	"betanmf/internal/inputerror"
	"betanmf/internal/outputdir"
	"betanmf/matio"
	"betanmf/matrix"
)

// ReadStringTable reads a text table, a column of an .h5ad file's obs with its header, or a numeric vector as one column. column is
// the part of key that the caller must still use to select a column.
func (r *Reader) ReadStringTable(ctx context.Context, name, key string) (rows [][]string, column string, err error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, "", inputerror.Errorf("%w", err)
	}
	defer file.Close() //nolint:errcheck // only read
	if rows, err = matio.ReadStringColumn(ctx, file, key); err != nil {
		return nil, "", inputerror.Errorf("%s: %w", name, err)
	}
	if len(rows) > 1 && len(rows[0]) == len(rows[1])-1 { // R omits the corner cell
		rows[0] = slices.Insert(rows[0], 0, "")
	}
	if rows != nil {
		return rows, strings.TrimPrefix(key, "obs/"), nil
	}
	in, err := r.Read(ctx, name, matio.Options{Key: key, Precision: matrix.F64})
	if err != nil {
		return nil, "", CorrectHint(err, name)
	}
	rowCount, columnCount := in.X().Dims()
	if min(rowCount, columnCount) != 1 {
		return nil, "", inputerror.Errorf("%s is %d×%d; give a text table, an .h5ad file, or a vector as FILE:KEY", name, rowCount, columnCount)
	}
	for i := range rowCount * columnCount {
		rows = append(rows, []string{strconv.FormatFloat(in.X().At(i/columnCount, i%columnCount), 'f', -1, 64)})
	}
	return rows, "", nil
}

// FindColumn returns the index of a column by its name in the first row, or by its number from 1.
func FindColumn(firstRow []string, column string) (int, error) {
	index := slices.Index(firstRow, column)
	if number, err := strconv.Atoi(column); index < 0 && err == nil && 1 <= number && number <= len(firstRow) {
		index = number - 1
	}
	if index < 0 {
		return 0, inputerror.Errorf("there is no column %q; the first row has %.40q", column, firstRow)
	}
	return index, nil
}

// ReadLabels returns the labels in FILE or FILE:COLUMN, and their record. Several columns
// are joined as a table's label columns are.
func (r *Reader) ReadLabels(ctx context.Context, value string) (labels []string, record outputdir.Source, err error) {
	name, key := SplitKey(value)
	rows, column, err := r.ReadStringTable(ctx, name, key)
	if err != nil {
		return nil, record, err
	}
	switch {
	case column != "":
		index, err := FindColumn(rows[0], column)
		if err != nil {
			return nil, record, fmt.Errorf("%s: %w", name, err)
		}
		if rows[0][index] == column {
			rows = rows[1:]
		}
		for _, row := range rows {
			labels = append(labels, strings.Join(row[min(index, len(row)):min(index+1, len(row))], ""))
		}
	case len(rows) == 1:
		labels = rows[0]
	default:
		for _, row := range rows {
			labels = append(labels, strings.Join(row, align.Separator))
		}
	}
	hash := xxh3.New()
	for _, label := range labels {
		_, _ = hash.WriteString(label + "\n") // writing to a hash cannot fail
	}
	record = outputdir.Source{Name: name, Format: "labels", Account: english.Plural(len(labels), "label", ""), Hash: fmt.Sprintf("xxh128:%x", hash.Sum128().Bytes()), Flags: RecordKey(key)}
	return append([]string{}, labels...), record, nil
}
