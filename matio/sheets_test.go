package matio

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/unicode"
)

// makeWorkbook has the given sheets, with each table from cell B3.
func makeWorkbook(t *testing.T, sheets map[string][][]any) []byte {
	book := excelize.NewFile()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	rounded, err := book.NewStyle(&excelize.Style{NumFmt: 9}) // as a whole percentage
	check(err)
	for name, rows := range sheets {
		_, err := book.NewSheet(name)
		check(err)
		for i, row := range rows {
			for j, value := range row {
				cell, _ := excelize.CoordinatesToCellName(j+2, i+3)
				check(book.SetCellValue(name, cell, value))
				if _, fraction := value.(float64); fraction {
					check(book.SetCellStyle(name, cell, cell, rounded))
				}
			}
		}
	}
	file, err := book.WriteToBuffer()
	check(err)
	return file.Bytes()
}

func TestWorkbookIsReadAsATableWithAllItsDigits(t *testing.T) {
	rows := [][]any{{"Counts"}, {}, {"g", "a", "b", "c", "d"}, {"p", 1.5, 0, 3, 0}, {"q", 0, 0, "6", 2200}, {"r", 7, 8, 0, 0.25}}
	file := makeWorkbook(t, map[string][][]any{"About": {{"See the next sheet"}}, "Data": rows})
	in := assertReadsAs(t, file, Options{}, 4, small)
	assertLabels(t, in.Matrix, smallRows, smallCols)
	assertTruncationsRejected(t, file, Options{})
	assertReadsAs(t, file, Options{Table: TableOptions{Drop: []string{"b", "c", "d"}}}, 1, []float64{1.5, 0, 7})
	assertRejected(t, file, Options{Table: TableOptions{Decimal: ','}}, "Table.Decimal")

	day := func(d int) time.Time { return time.Date(2024, 3, d, 0, 0, 0, 0, time.UTC) }
	file = makeWorkbook(t, map[string][][]any{
		"Dates":  {{"when", "a\t\"b\"", day(9)}, {day(1), 1.2345678901234, 2}, {day(2), 4}},
		"Text":   {{"g", "a"}, {"p", 1.234}, {"q", "1,234"}},
		"Broken": {{"g", "a"}, {"p", 1}, {"q", "#DIV/0!"}, {"r", 2}},
	})
	assertRejected(t, file, float64Options, "Key", `"Dates"`, `"Text"`)
	x := mustRead(t, file, Options{Precision: float64Options.Precision, Key: "Dates"}).Matrix
	assertEntries(t, x, 2, []float64{1.2345678901234, 2, 4, math.NaN()})
	assertLabels(t, x, []string{"2024-03-01", "2024-03-02"}, []string{"a\t\"b\"", "2024-03-09"})
	assertRejected(t, file, Options{Key: "Text"}, "line 5", "1,234")
	assertRejected(t, file, Options{Key: "Broken"}, "line 5", "#DIV/0!")
}

func TestFormulaWithoutItsValueIsNotAMissingEntry(t *testing.T) {
	const main, relations = `xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"`, "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
	book := func(value string) []byte {
		return makeZIP(t, "", map[string][]byte{
			"xl/workbook.xml":            []byte(`<workbook ` + main + ` xmlns:r="` + relations + `"><sheets><sheet name="S" sheetId="1" r:id="r1"/></sheets></workbook>`),
			"_rels/.rels":                []byte(`<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"><Relationship Id="r1" Type="` + relations + `/officeDocument" Target="xl/workbook.xml"/></Relationships>`),
			"xl/_rels/workbook.xml.rels": []byte(`<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"><Relationship Id="r1" Type="` + relations + `/worksheet" Target="worksheets/sheet1.xml"/></Relationships>`),
			"xl/worksheets/sheet1.xml": []byte(`<worksheet ` + main + `><sheetData><row r="1"><c r="A1"><v>5</v></c><c r="B1"><v>2</v></c></row>` +
				`<row r="2"><c r="A2"><v>3</v></c><c r="B2"><f>2*A2</f><v>` + value + `</v></c></row></sheetData></worksheet>`),
		})
	}
	assertReadsAs(t, book("6"), Options{}, 2, []float64{5, 2, 3, 6})
	assertRejected(t, book(""), Options{}, "cell B2")
	assertRejected(t, bytes.Replace(book("6"), []byte("<v>6"), []byte("<v>7"), 1), Options{}, "checksum")
}

func TestParquetFromPandas(t *testing.T) {
	for _, name := range []string{"index.parquet", "types.parquet"} {
		file := readFixture(t, name)
		assertLabels(t, assertReadsAs(t, file, Options{}, 4, small).Matrix, smallRows, smallCols)
		assertReadsAs(t, file, Options{Table: TableOptions{Drop: []string{"b", "c", "d"}}}, 1, []float64{1.5, 0, 7})
		assertRejected(t, file, Options{Table: TableOptions{Skip: 1}}, "Table.Labels and Table.Drop")
		assertTruncationsRejected(t, file, Options{})
	}
	assertRejected(t, readFixture(t, "types.parquet"), Options{Table: TableOptions{Labels: new(1)}}, "row 1", `"note"`, "Table.Drop=6")
	expected := slices.Clone(small)
	expected[6] = math.NaN()
	in := assertReadsAs(t, readFixture(t, "dates.parquet"), Options{}, 4, expected)
	if assertLabels(t, in.Matrix, []string{"2020-02-28", "2020-02-29", "2020-03-01"}, smallCols); !strings.HasSuffix(in.Description, "1 missing entry") {
		t.Error(in.Description)
	}
}

const smallGCT = "#1.2\n3\t4\nName\tDescription\ta\tb\tc\td\np\t17\t1.5\t0\t3\t0\nq\t\t0\t0\t6\t2200\nr\tna\t7\t8\t0\t0.25\n"

const annotatedGCT = "#1.3\n3\t4\t2\t1\nid\tx\ty\ta\tb\tc\td\ndose\tna\tna\t1\t2\t3\t4\np\t1\t2\t1.5\t0\t3\t0\nq\t1\t2\t0\t0\t6\t2200\nr\t1\t2\t7\t8\t0\t0.25\n"

func TestGCT(t *testing.T) {
	respelled := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(smallGCT) }
	for _, text := range []string{
		smallGCT, annotatedGCT, respelled("\n", "\t\t\r\n"), respelled("\t", ","), utf16(unicode.LittleEndian, smallGCT),
		respelled("1.2", "1.2", "\t", ";", ".", ","), respelled("\nName", "\n\nName") + "\n",
	} {
		in := assertReadsAs(t, text, Options{}, 4, small)
		if assertLabels(t, in.Matrix, smallRows, smallCols); !in.SamplesInColumns {
			t.Error("the samples are in rows")
		}
	}
	assertRejected(t, respelled("3\t4\n", "4\t4\n"), float64Options, "line 2 gives 4 rows", "has 3")
	assertRejected(t, respelled("3\t4\n", "3\t1000000000000\n"), float64Options, "names 4")
	assertRejected(t, respelled("3\t4\n", "three\n"), float64Options, "line 2")
	assertRejected(t, respelled("2200", "high"), float64Options, "line 5", "high")
	assertRejected(t, smallGCT[:len(smallGCT)-7], float64Options, "line 6", "truncated")
	assertRejected(t, smallGCT, withTable(TableOptions{Labels: new(1)}), "its own layout")
}

func FuzzGCT(f *testing.F) {
	f.Add([]byte(smallGCT), uint8(0))
	f.Add([]byte(annotatedGCT), uint8(0))
	fuzzReader(f)
}

func FuzzParquet(f *testing.F) {
	for _, name := range []string{"index.parquet", "types.parquet", "dates.parquet"} {
		f.Add(readFixture(f, name), uint8(0))
	}
	fuzzReader(f)
}

// Each shape has several bands of columns, or several parts of one column.
func TestLargeParquetOfEitherPrecision(t *testing.T) {
	for _, shape := range [][2]int{{700, 400}, {1200000, 2}} {
		for _, node := range []parquet.Node{parquet.Leaf(parquet.FloatType), parquet.Encoded(parquet.Leaf(parquet.Int32Type), &parquet.RLEDictionary)} {
			m, n, group := shape[0], shape[1], parquet.Group{}
			if testing.Short() && n == 2 && node.Type().Kind() == parquet.Float {
				continue // only the other type is split into parts at this length
			}
			for j := range n {
				group[fmt.Sprintf("c%03d", j)] = node
			}
			var file bytes.Buffer
			w := parquet.NewWriter(&file, parquet.NewSchema("x", group), parquet.MaxRowsPerRowGroup(int64(m/2+1)))
			expected, row := make([]float64, m*n), make([]parquet.Value, n)
			for offset := range expected {
				expected[offset] = float64(offset * offset % 1009)
				if row[offset%n] = parquet.Int32Value(int32(expected[offset])); node.Type().Kind() == parquet.Float {
					row[offset%n] = parquet.FloatValue(float32(expected[offset]))
				}
				if row[offset%n] = row[offset%n].Level(0, 0, offset%n); offset%n == n-1 {
					_, _ = w.WriteRows([]parquet.Row{row}) // a loss would show below
				}
			}
			if err := w.Close(); err != nil {
				t.Fatal(err)
			}
			o := Options{Sparse: true, Threads: 3, Table: TableOptions{Labels: new(0)}}
			assertEntries(t, mustRead(t, file.Bytes(), o).Matrix, n, expected)
			if n > 2 {
				assertConverts(t, newReadFunc(t, file.Bytes()), o)
			}
		}
	}
}
