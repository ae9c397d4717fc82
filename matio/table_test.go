package matio

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"betanmf/matio/internal/table"
	"betanmf/matrix"
)

var float64Options = Options{Precision: matrix.F64}

func withTable(t TableOptions) Options { return Options{Precision: matrix.F64, Table: t} }

const clean = "gene,a,b,c\np,1.5,2200,3\nq,40,0.25,6\nr,7,8,9.75\n"

var cleanValues = []float64{1.5, 2200, 3, 40, 0.25, 6, 7, 8, 9.75}

func replaceInCleanTable(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }

func utf16(order unicode.Endianness, text string) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

// spellings holds the clean table as various programs save it.
var spellings = map[string]string{
	"clean":                    clean,
	"tabs":                     replaceInCleanTable(",", "\t"),
	"semicolons":               replaceInCleanTable(",", ";"),
	"bars":                     replaceInCleanTable(",", "|"),
	"spaces":                   replaceInCleanTable(",", " "),
	"aligned":                  "  gene     a     b   c\n  p   1.5  2200 \t 3 \n  q    40  0.25   6\n  r     7     8 9.75\n",
	"padded":                   replaceInCleanTable(",", " , "),
	"comma and tab":            replaceInCleanTable(",", ",\t"),
	"decimal commas":           replaceInCleanTable(",", ";", ".", ","),
	"decimal commas, tabs":     replaceInCleanTable(",", "\t", ".", ","),
	"decimal commas, spaces":   replaceInCleanTable(",", " ", ".", ","),
	"quoted decimal commas":    replaceInCleanTable("1.5", `"1,5"`, "0.25", `"0,25"`, "9.75", `"9,75"`),
	"thousands":                replaceInCleanTable("2200", `"2,200.00"`),
	"thousands points":         replaceInCleanTable(",", ";", ".", ",", "2200", "2.200,0"),
	"thousands spaces":         replaceInCleanTable(",", ";", ".", ",", "2200", "2\u00a0200"),
	"exponents":                replaceInCleanTable("2200", "2.2E+03", "0.25", "+.25e0", "40", "40."),
	"all quoted":               `"` + strings.TrimSuffix(replaceInCleanTable(",", `","`, "\n", "\"\n\""), `"`),
	"CRLF":                     replaceInCleanTable("\n", "\r\n"),
	"CR":                       replaceInCleanTable("\n", "\r"),
	"doubled CR":               replaceInCleanTable("\n", "\r\r\n"),
	"no last line end":         strings.TrimSpace(clean),
	"DOS end mark":             clean + "\x1a",
	"UTF-8 mark":               "\ufeff" + clean,
	"UTF-16LE":                 utf16(unicode.LittleEndian, replaceInCleanTable(",", "\t", "\n", "\r\n")),
	"UTF-16BE":                 utf16(unicode.BigEndian, clean),
	"comments":                 "# run 7, \"day 2\n#1,2\n" + replaceInCleanTable("q,", "# checked\nq,") + "# end\n",
	"padded comments":          "# run 7,,,\n" + replaceInCleanTable("q,", "# checked,,,\nq,"),
	"commented header":         "# Constructed from biom file\n#" + replaceInCleanTable(",", "\t"),
	"title":                    "Counts of 3 genes in 2024\n\n" + clean,
	"padded title":             "Counts,,,\n,,,\n" + clean,
	"details above":            "Exported,2024\nOperator,Kim\n\n" + clean,
	"padded details above":     "Year,2024,,\n,,,\n" + clean,
	"sep line":                 "sep=;\n" + replaceInCleanTable(",", ";"),
	"groups above the header":  ",control,control,treated\n" + clean,
	"units":                    replaceInCleanTable("p,", ",mg,(kg),-\np,"),
	"empty rows":               replaceInCleanTable("q,", "\n  \n,,,\nq,") + ",,,\n\n",
	"trailing delimiter":       replaceInCleanTable("\n", ",\n"),
	"trailing in rows alone":   strings.Replace(replaceInCleanTable("\n", ",\n"), ",\n", "\n", 1),
	"trailing in header alone": strings.Replace(clean, "\n", ",\n", 1),
	"starts at B2":             ",,,,\n," + strings.TrimSuffix(replaceInCleanTable("\n", "\n,"), ","),
	"empty corner":             replaceInCleanTable("gene", ""),
	"short header":             replaceInCleanTable("gene,", ""),
	"short header, spaces":     replaceInCleanTable("gene,", "", ",", " "),
	"short header, trailing":   replaceInCleanTable("gene,", "", "\n", ",\n"),
	"labels last":              "a,b,c,gene\n1.5,2200,3,p\n40,0.25,6,q\n7,8,9.75,r\n",
	"notes last":               "gene,a,b,c,note\np,1.5,2200,3,fine\nq,40,0.25,6,\nr,7,8,9.75,odd one\n",
	"total row":                clean + "Total,48.5,2208.25,18.75\n",
	"totals both ways":         "gene,a,b,c,Sum\np,1.5,2200,3,2204.5\nq,40,0.25,6,46.25\nr,7,8,9.75,24.75\nSum,48.5,2208.25,18.75,2275.5\n",
	"total and mean":           clean + "Total,48.5,2208.25,18.75\nMean,16.17,736.08,6.25\n",
	"fenced":                   "```csv\n" + clean + "```\n",
}

func TestEverySpellingGivesTheCleanTable(t *testing.T) {
	for name, text := range spellings {
		t.Run(name, func(t *testing.T) {
			x := mustRead(t, text, float64Options).Matrix
			assertEntries(t, x, 3, cleanValues)
			assertLabels(t, x, []string{"p", "q", "r"}, []string{"a", "b", "c"})
		})
	}
}

func TestLayoutIsUnderstood(t *testing.T) {
	nan := math.NaN()
	for name, c := range map[string]struct {
		text, rows, cols string // labels are separated by /
		width            int
		want             []float64
	}{
		"one number":              {"5", "", "", 1, []float64{5}},
		"one row":                 {"1,2,3\n", "", "", 3, []float64{1, 2, 3}},
		"one column":              {"v\n1.5\n2\n", "", "v", 1, []float64{1.5, 2}},
		"one labelled row":        {"g,a,b\np,4,2\n", "p", "a/b", 2, []float64{4, 2}},
		"typed by hand":           {"1,2,3\n2,4,6\n3,6,9\n", "", "", 3, []float64{1, 2, 3, 2, 4, 6, 3, 6, 9}},
		"counting entries":        {"0 1 2 3\n4 5 6 7\n", "", "", 4, []float64{0, 1, 2, 3, 4, 5, 6, 7}},
		"nearly empty":            {"0,1\n0,0\n", "", "", 2, []float64{0, 1, 0, 0}},
		"hundreds between spaces": {"1 234 567\n8 900 100\n", "", "", 3, []float64{1, 234, 567, 8, 900, 100}},
		"hundreds between commas": {"1,234\n8,900\n", "", "", 2, []float64{1, 234, 8, 900}},
		"labels alone":            {"p,5,2\nq,3,4\n", "p/q", "", 2, []float64{5, 2, 3, 4}},
		"title alone":             {"My data\n5,2\n3,4\n", "", "", 2, []float64{5, 2, 3, 4}},
		"pandas' defaults":        {",0,1\n0,5,2\n1,3,4\n", "0/1", "0/1", 2, []float64{5, 2, 3, 4}},
		"numbered columns":        {",0,1,2\np,5,2,1\nq,3,4,1\n", "p/q", "0/1/2", 3, []float64{5, 2, 1, 3, 4, 1}},
		"numeric index":           {",a,b\n400.5,5,2\n17,3,4\n", "400.5/17", "a/b", 2, []float64{5, 2, 3, 4}},
		"index and names":         {",g,a,b\n0,p,5,2\n1,q,3,4\n", "0 | p/1 | q", "a/b", 2, []float64{5, 2, 3, 4}},
		"index of two levels":     {",,a,b\nx,1,5,2\nx,2,3,4\n", "x | 1/x | 2", "a/b", 2, []float64{5, 2, 3, 4}},
		"id column":               {"sample_id,a,b\n107,5,2\n31,3,4\n", "107/31", "a/b", 2, []float64{5, 2, 3, 4}},
		"second identifier":       {"g,entrez_id,a,b\np,7157,5,2\nq,672,3,4\n", "p | 7157/q | 672", "a/b", 2, []float64{5, 2, 3, 4}},
		"R's quoted numbers":      {"\"2019\" \"2020\"\n\"7\" 5 2\n\"9\" 3 4\n", "7/9", "2019/2020", 2, []float64{5, 2, 3, 4}},
		"R's bare row numbers":    {"a\tb\n1\t5\t2\n2\t3\t4\n", "1/2", "a/b", 2, []float64{5, 2, 3, 4}},
		"NumPy's header":          {"# a,b\n5,2\n3,4\n", "", "a/b", 2, []float64{5, 2, 3, 4}},
		"sentence as comment":     {"# two\n5 2\n3 4\n", "", "", 2, []float64{5, 2, 3, 4}},
		"commented-out row":       {"5,2\n#9,9\n# 8,8\n3,4\n", "", "", 2, []float64{5, 2, 3, 4}},
		"units without labels":    {"a,b\n(kg),-\n5,2\n3,4\n", "", "a/b", 2, []float64{5, 2, 3, 4}},
		"classes last":            {"a,b,kind\n5,2,x\n3,4,x\n", "", "a/b", 2, []float64{5, 2, 3, 4}},
		"stray quoted numbers":    {"g,a,b\np,5,\"2\"\nq,3,\"4\"\nr,1,\"7\"\ns,4,2\n", "p/q/r/s", "a/b", 2, []float64{5, 2, 3, 4, 1, 7, 4, 2}},
		"hashtags":                {"t,a,b\n#go,5,2\n#1,3,4\n", "#go/#1", "a/b", 2, []float64{5, 2, 3, 4}},
		"two label columns":       {"g,d,a,b\np,x y,5,2\np,,3,4\nq,z,1,1\n", "p | x y/p | /q | z", "a/b", 2, []float64{5, 2, 3, 4, 1, 1}},
		"repeated labels":         {"g,a,a\np,5,2\np,3,4\n", "p/p", "a/a", 2, []float64{5, 2, 3, 4}},
		"label NA":                {"g,NA,b\nNA,5,2\nUS,3,4\nDE,1,1\n", "NA/US/DE", "NA/b", 2, []float64{5, 2, 3, 4, 1, 1}},
		"numbers within labels":   {"g\ta\nDay 1 2\t5\nDay 3 4\t3\n", "Day 1 2/Day 3 4", "a", 1, []float64{5, 3}},
		"semicolons in labels":    {"g,a\nk;p;c,5\nk;q;d,3\n", "k;p;c/k;q;d", "a", 1, []float64{5, 3}},
		"quotes in labels":        {"g,\"a\nb\"\n\"p,\"\"x\"\"\",5\n5\" disk,3\n\"q,1\n", "p,\"x\"/5\" disk/\"q", "a\nb", 1, []float64{5, 3, 1}},
		"Windows-1252 labels":     {"g,a\nK\xf6ln,5\nBonn,3\n", "K\xf6ln/Bonn", "a", 1, []float64{5, 3}},
		"a total that is not one": {"g,a\np,5\nq,3\ntotal,1\n", "p/q/total", "a", 1, []float64{5, 3, 1}},
		"missing entries":         {"a,b,c\n5,NA,\nnan,N/A,2\n#N/A,null,1\n", "", "a/b/c", 3, []float64{5, nan, nan, nan, nan, 2, nan, nan, 1}},
		"missing first row":       {"NA,NA\n5,2\n3,4\n", "", "", 2, []float64{nan, nan, 5, 2, 3, 4}},
		"named empty column":      {"a,b,c\n5,,2\n3,,4\n", "", "a/b/c", 3, []float64{5, nan, 2, 3, nan, 4}},
		"signs and infinities":    {"-5,Inf\n1e999,-0\n", "", "", 2, []float64{-5, math.Inf(1), math.Inf(1), 0}},
	} {
		t.Run(name, func(t *testing.T) {
			x := mustRead(t, c.text, float64Options).Matrix
			assertEntries(t, x, c.width, c.want)
			split := func(s string) []string { return strings.FieldsFunc(s, func(r rune) bool { return r == '/' }) }
			assertLabels(t, x, split(c.rows), split(c.cols))
		})
	}
}

func TestAmbiguityIsRejectedAndTheNamedOptionResolvesIt(t *testing.T) {
	header, noHeader := TableOptions{Header: new(true)}, TableOptions{Header: new(false)}
	labels := func(n int) TableOptions { return TableOptions{Labels: &n} }
	for name, c := range map[string]struct {
		text, flag string
		hint       TableOptions
		width      int
		want       []float64
	}{
		"years":                {"2019,2020\n5,2\n3,4\n", "Table.Header=true", header, 2, []float64{5, 2, 3, 4}},
		"column numbers":       {"0,1,2\n5,2,7\n3,4,1\n", "Table.Header=true", header, 3, []float64{5, 2, 7, 3, 4, 1}},
		"counting data":        {"0,1,2\n5,2,7\n", "Table.Header=false", noHeader, 3, []float64{0, 1, 2, 5, 2, 7}},
		"wavelengths":          {"400,402,404,406,408\n5,2,7,1,1\n", "Table.Header=true", header, 5, []float64{5, 2, 7, 1, 1}},
		"sample numbers":       {"gene,871,35\np,5,2\nq,3,4\n", "Table.Header=true", header, 2, []float64{5, 2, 3, 4}},
		"short numeric header": {"871\t35\np\t5\t2\nq\t3\t4\n", "Table.Header=true", header, 2, []float64{5, 2, 3, 4}},
		"text among numbers":   {"7,x,1\n5,2,7\n3,4,1\n", "Table.Header=true", header, 3, []float64{5, 2, 7, 3, 4, 1}},
		"empty first cell":     {",9\n5,2\n3,4\n", "Table.Header=false", noHeader, 2, []float64{math.NaN(), 9, 5, 2, 3, 4}},
		"row numbers":          {"n,a,b\n1,5,2\n2,3,4\n3,9,1\n4,1,1\n", "Table.Labels=1", labels(1), 2, []float64{5, 2, 3, 4, 9, 1, 1, 1}},
		"a column of years":    {"year,a\n2001,5\n2001,3\n", "Table.Labels=0", labels(0), 2, []float64{2001, 5, 2001, 3}},
		"chromosomes":          {"c,a\n7,5\n2,3\nX,1\n", "Table.Labels=1", labels(1), 1, []float64{5, 3, 1}},
		"sample codes":         {"Type,871,35,402\np,5,2,1\nq,3,1,1\nr,0,0,2\n", "Table.Header=true", header, 3, []float64{5, 2, 1, 3, 1, 1, 0, 0, 2}},
		"identifier last":      {"g,a,entrez_id\np,5,7157\nq,3,672\n", "Table.Drop=3", TableOptions{Drop: []string{"3"}}, 1, []float64{5, 3}},
		"text after numbers":   {"pos,g,a\n91,p,5\n17,q,3\n", "Table.Labels=2", labels(2), 1, []float64{5, 3}},
		"a name too few":       {"a,b\n9,5,2\n7,3,4\n", "Table.Labels=1", labels(1), 2, []float64{5, 2, 3, 4}},
		"replicates":           {"g,rep,a\nx,1,5.5\nx,2,2.5\ny,1,3.5\n", "Table.Labels=2", labels(2), 1, []float64{5.5, 2.5, 3.5}},
		"two levels of names":  {",u,u\n,1,2\np,5,2\nq,3,4\n", "Table.Skip=1 Table.Header=true", TableOptions{Skip: 1, Header: new(true)}, 2, []float64{5, 2, 3, 4}},
		"classes":              {"a,b,label\n5,2,0\n3,4,1\n", "Table.Drop=3", TableOptions{Drop: []string{"label"}}, 2, []float64{5, 2, 3, 4}},
		"percentages":          {"a,b,c\n5,2,7%\n3,4,1%\n", "Table.Drop=3", TableOptions{Drop: []string{"3"}}, 2, []float64{5, 2, 3, 4}},
		"1,234 as thousands":   {"a\tb\n1,234\t2\n3\t4\n", "Table.Decimal=point", TableOptions{Decimal: '.'}, 2, []float64{1234, 2, 3, 4}},
		"1,234 as a fraction":  {"a\tb\n1,234\t2\n3\t4\n", "Table.Decimal=comma", TableOptions{Decimal: ','}, 2, []float64{1.234, 2, 3, 4}},
		"1.234 and semicolons": {"a;b\n1.234;2\n3;4\n", "Table.Decimal=comma", TableOptions{Decimal: ','}, 2, []float64{1234, 2, 3, 4}},
		"1.234 beside 2,5":     {"a;b\n1.234;2,5\n3;4\n", "Table.Decimal=comma", TableOptions{Decimal: ','}, 2, []float64{1234, 2.5, 3, 4}},
		"colons":               {"5:2\n3:4\n", "Table.Delimiter", TableOptions{Delimiter: ':'}, 2, []float64{5, 2, 3, 4}},
		"numbers above":        {"n,2\ng,a\np,5\nq,3\n", "Table.Skip", TableOptions{Skip: 1}, 1, []float64{5, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			assertRejected(t, c.text, float64Options, c.flag)
			assertEntries(t, mustRead(t, c.text, withTable(c.hint)).Matrix, c.width, c.want)
		})
	}
}

func TestParseErrorReportsPosition(t *testing.T) {
	for name, c := range map[string][]string{
		"empty":                   {"", "empty"},
		"blank":                   {"\n \n,,\n", "empty"},
		"header alone":            {"g,a,b\n", "no data"},
		"prose":                   {"Dear Kim,\nsee attached\n", "no number"},
		"short row":               {replaceInCleanTable(",6", ""), "line 3", "3 cells"},
		"long row":                {replaceInCleanTable(",6", ",6,1"), "line 3", "5 cells"},
		"short first row":         {"5,2\n3,4,1\n9,9,2\n", "line 1"},
		"short row under names":   {"a,b,c\n5\n3,4,1\n9,9,2\n", "line 2"},
		"truncated":               {clean[:len(clean)-6], "line 4", "truncated"},
		"header too short":        {"a,b\n5,2,7,1\n3,4,1,1\n", "line 1"},
		"word in a cell":          {replaceInCleanTable("0.25", "about 3"), "line 3", `column 3 ("b")`, "about 3"},
		"word in first column":    {"a,b\n5,2\nn.d.,4\n1,1\n", "line 3", "n.d."},
		"text in the first row":   {replaceInCleanTable("1.5,2200,3", "x,y,z"), "line 2"},
		"spreadsheet error":       {"a,b\n5,2\n#DIV/0!,4\n1,1\n", "line 3", "#DIV/0!"},
		"label or comment":        {replaceInCleanTable("q,", "# q,"), "line 3", "quotes"},
		"two decimal marks":       {"a;b\n1,5;2\n3;4.5\n", "line 3", "decimal mark"},
		"mostly undetected":       {"g,a,b\np,5,<LOD\nq,3,<LOD\nr,1,<LOD\ns,2,0.7\n", "line 2", "<LOD"},
		"first mostly undetected": {"a,b\nND,5\nND,3\nND,1\n0.7,2\n", "line 2", "ND"},
		"undetected first row":    {"p,ND,ND,1\nq,5,2,1\nr,3,4,1\ns,1,2,4\n", "line 1"},
		"bounds under the header": {"g,a,a,b\np,<1,<2,<3\nq,5,2,1\nr,3,4,1\n", "line 2"},
		"currency":                {"a,b\n$5,2\n$3,4\n", "line 2", "$5"},
		"units in cells":          {"g,a,b\np,5 kg,2\nq,3 kg,4\n", "line 2", "5 kg"},
		"Python list":             {"[[5,2,7],\n [3,4,1]]\n", "line"},
		"NumPy's print":           {"[[5. 2. 7.]\n [3. 4. 1.]]\n", "line 1"},
		"hexadecimal":             {replaceInCleanTable("40", "0x28"), "line 3"},
		"two tables":              {clean + "\n" + clean, "line 6"},
		"binary":                  {"\x00\x00\x80\x3f", "Raw.Rows"},
	} {
		t.Run(name, func(t *testing.T) { assertRejected(t, c[0], float64Options, c[1:]...) })
	}
	assertRejected(t, clean, withTable(TableOptions{Drop: []string{"z"}}), `"z"`)
	assertRejected(t, clean, withTable(TableOptions{Labels: new(4)}), "Table.Labels")
	assertRejected(t, clean, withTable(TableOptions{Labels: new(0)}), "line 2")
	assertRejected(t, clean, withTable(TableOptions{Header: new(false)}), "line 1")
	assertRejected(t, clean, withTable(TableOptions{Skip: 9}), "empty")
}

func TestDescriptionListsExclusions(t *testing.T) {
	text := "Title\ng;a;b;c;note\np;1,5;NA;1;x\nq;2;3;1;y\nTotal;3,5;3;2;z\n"
	got := mustRead(t, text, withTable(TableOptions{Drop: []string{"c"}})).Description
	const expected = `2×2 table, semicolon-separated, with decimal commas; header on line 2; row labels in column 1 ("g"); 1 missing entry; ` +
		`left out 1 line above the table; left out text in column 5 ("note"); dropped column 4 ("c"); ` +
		`left out row 3 ("Total"), computed from the others`
	if got != expected {
		t.Errorf("got  %s\nwant %s", got, expected)
	}
}

// longTable spans many chunks, and has a quoted line end in every row.
func longTable(rows int, lineEnd string) (text string, values []float64, labels []string) {
	var b strings.Builder
	b.WriteString("g,a,b" + lineEnd)
	for i := range rows {
		labels, values = append(labels, fmt.Sprintf("p,\n\"%d", i)), append(values, float64(i%7), float64(i)/4)
		fmt.Fprintf(&b, "\"p,\n\"\"%d\",%d,%g%s", i, i%7, float64(i)/4, lineEnd)
	}
	return b.String(), values, labels
}

func TestLongTableIsTheSameOnAnyThreads(t *testing.T) {
	for threads, lineEnd := range map[int]string{1: "\n", 3: "\r\n", 8: "\r"} {
		text, values, labels := longTable(50000, lineEnd)
		in, err := Read(t.Context(), iotest.HalfReader(strings.NewReader(text)), Options{Threads: threads})
		if err != nil {
			t.Fatal(err)
		}
		assertEntries(t, in.Matrix, 2, values)
		assertLabels(t, in.Matrix, labels, []string{"a", "b"})
		assertRejected(t, text+"q,x,1"+lineEnd+text, Options{Threads: threads}, "line 100002,")
	}
}

func TestRowsLongerThanAChunk(t *testing.T) {
	x := randomMatrix(6, 40000, matrix.F32)
	_, rows, _ := bytes.Cut(encodeMatrix(t, x, CSV), []byte("\n"))
	assertEntries(t, mustRead(t, rows, Options{Table: TableOptions{Labels: new(1)}}).Matrix, 40000, getEntries(x))
}

func TestRowsAfterTheSampleAreValidated(t *testing.T) {
	top := "a;b;\n" + strings.Repeat("0;3;\n", 2*table.SampleRows)
	if x := mustRead(t, top+"1,5;2;\n", float64Options).Matrix; x.At(2*table.SampleRows, 0) != 1.5 {
		t.Errorf("1,5 was read as %v", x.At(2*table.SampleRows, 0))
	}
	assertRejected(t, top+"1,234;2;\n", float64Options, "line 2002", "Table.Decimal")
	assertRejected(t, top+"1.234;2;\n", float64Options, "line 2002", "Table.Decimal")
	assertRejected(t, top+"1;2;7\n", float64Options, "line 2002", "column 3")
}

func TestSinglePrecisionWidensRatherThanLoseRange(t *testing.T) {
	if p := mustRead(t, "1e-30,0\n1e30,0.1\n", Options{}).Matrix.Precision(); p != matrix.F32 {
		t.Errorf("values that float32 holds were stored in %v", p)
	}
	assertEntries(t, mustRead(t, "1e-50,0\n1e50,0.1\n", Options{}).Matrix, 2, []float64{1e-50, 0, 1e50, 0.1})

	text, values, _ := longTable(30000, "\n")
	assertEntries(t, mustRead(t, text+"q,1e-40,1\n", Options{}).Matrix, 2, append(values, 1e-40, 1))
}

func FuzzTable(f *testing.F) {
	for _, text := range spellings {
		f.Add(text, uint8(0))
	}
	f.Add("betanmf,1\n'=a,2\n", uint8(5))
	f.Fuzz(func(t *testing.T, text string, flags uint8) {
		o := withTable(TableOptions{
			Header: []*bool{nil, new(true), new(false), nil}[flags&3],
			Labels: []*int{nil, new(0), new(1), new(2)}[flags>>2&3],
			Drop:   [][]string{nil, {"1"}}[flags>>4&1], Skip: int(flags >> 5 & 1), Delimiter: "\x00, \t"[flags>>6],
		})
		in, err := Read(t.Context(), strings.NewReader(text), o)
		if err != nil {
			assertInputError(t, err)
			return
		}
		rows, cols := in.Matrix.Dims()
		if rows == 0 || cols == 0 {
			t.Fatalf("read a %s", in.Description)
		}
		again := mustRead(t, encodeMatrix(t, in.Matrix, CSV), float64Options).Matrix
		assertEntries(t, again, cols, getEntries(in.Matrix))
		if in.Matrix.RowLabels != nil && in.Matrix.ColLabels != nil {
			assertLabels(t, again, in.Matrix.RowLabels, in.Matrix.ColLabels)
		}
	})
}
