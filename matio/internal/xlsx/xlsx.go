// Package xlsx reads the sheets of Excel workbooks as tables.
package xlsx

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"regexp"
	"slices"

	"github.com/klauspost/compress/zip"
	"github.com/xuri/excelize/v2"

	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/matio/internal/core"
	"betanmf/matio/internal/table"
	"betanmf/matrix"
)

var (
	// shownAsDate matches a number that is formatted as a date or a time.
	shownAsDate = regexp.MustCompile(`\d[-/:]\d|^\d\d?\.\d\d?\.\d\d|(?i)\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)|\d[年月]`)
	// uncomputed matches a formula that was saved without its value.
	uncomputed = regexp.MustCompile(`<c r="([A-Z]+\d+)"( s="\d+")?><f>[^<]*</f>(<v ?/>|<v></v>)?</c>`)
)

// Read reads a sheet as the text table that has its cells, with all their digits.
func Read(ctx context.Context, file *io.SectionReader, members []*zip.File, o core.Options) (_ *core.Result, err error) {
	defer core.WrapLibraryPanic(&err, "workbook")
	if o.Table.Delimiter != 0 || o.Table.Decimal == ',' {
		return nil, inputerror.Errorf("a workbook has its own cells and numbers; leave out {Table.Delimiter} and {Table.Decimal}")
	}
	formula, err := checkWorkbook(ctx, members)
	if err != nil {
		return nil, err
	}
	book, err := excelize.OpenReader(file)
	if err != nil {
		return nil, core.NewCorruptFileError("workbook", err)
	}
	defer book.Close() //nolint:errcheck // it only removes its temporary files
	o.Table.Delimiter = '\t'
	var items []core.Item
	for _, name := range book.GetSheetList() {
		it := core.Item{Name: name, Read: func() (*core.Result, error) {
			s, err := openSheet(book, name)
			if err != nil {
				return nil, err
			}
			defer s.close()
			return table.ReadText(ctx, core.NewGeneratorReader(s.readLine), core.UnknownSize, o, true)
		}}
		if o.Key == "" && !hasNumbers(book, name) {
			it.UnreadableKind = "without numbers"
		}
		items = append(items, it)
	}
	in, err := core.ReadChosen(items, o.SelectKey(items), "Excel", "sheet")
	if formula != "" && (err != nil || hasGaps(in.X, o.Threads)) {
		return nil, errors.Join(err, inputerror.Errorf("the formula in cell %s was saved without its value; open the workbook in a spreadsheet and save it again", formula))
	}
	if err == nil {
		in.Format = "xlsx"
	}
	return in, err
}

// hasGaps reports whether an entry or a label is missing.
func hasGaps(x matrix.Matrix, threads int) bool {
	rows, cols := x.Labels()
	return slices.Contains(rows, "") || slices.Contains(cols, "") || x.Summarize(threads).NaNs.Count > 0
}

// checkWorkbook verifies the checksums, which excelize does not. It returns the cell of the first formula without a
// saved value, or "".
func checkWorkbook(ctx context.Context, members []*zip.File) (formula string, err error) {
	var size float64
	for _, f := range members {
		size += float64(f.UncompressedSize64)
	}
	if err := memory.Check(size, "the unpacked workbook", "save the sheet as CSV"); err != nil {
		return "", err
	}
	text := make([]byte, core.SourceBuffer)
	for _, f := range members {
		r, err := core.OpenMember(f)
		for n := len(text); n == len(text) && err == nil; err = cmp.Or(err, ctx.Err()) {
			if n, err = core.ReadFull(r, text); formula == "" && bytes.Contains(text[:n], []byte("<f>")) {
				if cell := uncomputed.FindSubmatch(text[:n]); cell != nil {
					formula = string(cell[1])
				}
			}
		}
		if err != nil {
			return "", err
		}
	}
	return formula, nil
}

// hasNumbers reports whether the first rows of a sheet contain a number.
func hasNumbers(book *excelize.File, name string) bool {
	rows, err := book.Rows(name)
	if err != nil {
		return false
	}
	defer rows.Close() //nolint:errcheck // only read
	for seen := 0; seen < table.SampleRows && rows.Next(); {
		cells, _ := rows.Columns(excelize.Options{RawCellValue: true}) // reading the sheet will report it
		if seen += min(len(cells), 1); slices.ContainsFunc(cells, table.IsNumberText) {
			return true
		}
	}
	return false
}
