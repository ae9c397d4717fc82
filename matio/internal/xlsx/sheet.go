package xlsx

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"betanmf/matio/internal/core"
	"betanmf/matio/internal/table"
	"betanmf/matio/internal/textscan"
)

// sheet converts the rows of a worksheet to lines of tab-separated text.
type sheet struct {
	raw, formatted *excelize.Rows
	from1904       bool
	top            [][]string // rows that were read to find the width
	width          int
	// isDateColumn marks the columns whose last examined cell was formatted as a date. Applying formats is slow, so only the
	// first cells are examined.
	isDateColumn   map[int]bool
	formattedCount int
	line           []byte
}

func openSheet(book *excelize.File, name string) (*sheet, error) {
	s := &sheet{isDateColumn: map[int]bool{}}
	properties, err := book.GetWorkbookProps()
	s.from1904 = properties.Date1904 != nil && *properties.Date1904
	if err == nil {
		s.raw, err = book.Rows(name)
	}
	if err == nil {
		s.formatted, err = book.Rows(name)
	}
	for size, rows := 0, 0; err == nil && rows < table.SampleRows && (size < table.SampleBytes || rows < 4) && s.raw.Next(); {
		var cells []string
		cells, err = s.readCells()
		s.top, s.width, size, rows = append(s.top, cells), max(s.width, len(cells)), size+len(cells), rows+min(len(cells), 1)
	}
	if err != nil {
		s.close()
		return nil, core.NewCorruptFileError("workbook", err)
	}
	return s, nil
}

func (s *sheet) close() {
	for _, rows := range []*excelize.Rows{s.raw, s.formatted} {
		if rows != nil {
			_ = rows.Close() // only read
		}
	}
}

// readCells returns the current row. It converts dates, which are stored as numbers, to text.
func (s *sheet) readCells() ([]string, error) {
	const maxFormattedCells, minCellsPerRow = 1 << 14, 64
	cells, err := s.raw.Columns(excelize.Options{RawCellValue: true})
	if err == nil && s.formattedCount < maxFormattedCells && s.formatted.Next() {
		var shown []string
		shown, err = s.formatted.Columns()
		for j, text := range shown[:min(len(shown), len(cells))] {
			if cells[j] != "" {
				s.isDateColumn[j] = text != cells[j] && shownAsDate.MatchString(text) && !isShownAsFraction(cells[j], text)
			}
		}
		if len(cells) > 0 {
			s.formattedCount += min(max(len(cells), minCellsPerRow), maxFormattedCells/4)
		}
	}
	for j, text := range cells {
		if !s.isDateColumn[j] {
			continue
		}
		if days, ok := textscan.ParsePlain([]byte(text), '.', false); ok {
			if t, err := excelize.ExcelDateToTime(days, s.from1904); err == nil && days < 1 {
				cells[j] = t.Format(time.TimeOnly)
			} else if err == nil {
				cells[j] = table.FormatTime(t)
			}
		}
	}
	return cells, err
}

var fraction = regexp.MustCompile(`^\s*-?(?:(\d+) +)?(\d+) */ *(\d+)\s*$`)

// isShownAsFraction distinguishes a fraction, such as "2 1/2" for 2.5, from a date such as "3/15".
func isShownAsFraction(stored, shown string) bool {
	parts := fraction.FindStringSubmatch(shown)
	if parts == nil {
		return false
	}
	var numbers [4]float64
	for i, text := range []string{stored, parts[1], parts[2], parts[3]} {
		numbers[i], _ = strconv.ParseFloat(text, 64) // an absent whole part is 0
	}
	return math.Abs(math.Abs(numbers[0])-numbers[1]-numbers[2]/numbers[3]) < 0.5
}

// readLine returns the next line.
func (s *sheet) readLine() (_ []byte, err error) {
	defer core.WrapLibraryPanic(&err, "workbook")
	var cells []string
	switch {
	case len(s.top) > 0:
		cells, s.top = s.top[0], s.top[1:]
	case s.raw.Next():
		cells, err = s.readCells()
	case s.raw.Error() == nil:
		return nil, nil
	}
	if err := cmp.Or(err, s.raw.Error()); err != nil {
		return nil, core.NewCorruptFileError("workbook", err)
	}
	s.line = s.line[:0]
	for _, c := range cells {
		if strings.ContainsAny(c, "\t\r\n\"") {
			c = `"` + strings.ReplaceAll(c, `"`, `""`) + `"`
		}
		s.line = append(append(s.line, c...), '\t')
	}
	if len(cells) == 0 {
		return append(s.line, '\n'), nil
	}
	s.line = append(s.line, strings.Repeat("\t", max(s.width-len(cells), 0))...)
	s.line[len(s.line)-1] = '\n'
	return s.line, nil
}
