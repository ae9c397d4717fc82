package matio

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// coreValues is the 3×3 matrix that each table of this file holds among other rows and columns.
var coreValues = []float64{1, 2, 3, 4, 0, 3, 9, 7, 1}

func TestNonDataIsExcludedWithEvidence(t *testing.T) {
	for name, c := range map[string]struct{ text, notice string }{
		"featureCounts through R": {`"","Geneid","Chr","Start","End","Strand","Length","a","b","c"` + "\n" +
			`"1","p","1;1","10;20","15;25","+;+",100,1,2,3` + "\n" + `"2","q","1","10","15","+",130,4,0,3` + "\n" + `"3","r","1","10","15","+",170,9,7,1` + "\n", "Length"},
		"lengths alone":         {"GeneID\tLength\ta\tb\tc\n11\t800\t1\t2\t3\n12\t90\t4\t0\t3\n13\t1500\t9\t7\t1\n", "Length"},
		"HTSeq without header":  {"p\t1\t2\t3\nq\t4\t0\t3\nr\t9\t7\t1\nno_feature\t90\t80\t70\nambiguous\t5\t6\t7\n", "HTSeq"},
		"HTSeq transposed by R": {"s,a,b,c,X__no_feature\np,1,2,3,90\nq,4,0,3,80\nr,9,7,1,70\n", "HTSeq"},
		"STAR":                  {"N_unmapped\t900\t800\t700\nN_multimapping\t90\t81\t72\nN_noFeature\t19\t18\t17\nN_ambiguous\t9\t8\t7\np\t1\t2\t3\nq\t4\t0\t3\nr\t9\t7\t1\n", "STAR"},
		"GEO, numeric probes":   {"!Series_title\t\"a, b\"\n!Sample_channel_count\t1\t1\t1\n!series_matrix_table_begin\nID_REF\tGSM1\tGSM2\tGSM3\n7\t1\t2\t3\n7\t4\t0\t3\n9\t9\t7\t1\n!series_matrix_table_end\n", "metadata"},
		"cBioPortal, repeats":   {"Hugo_Symbol\tEntrez_Gene_Id\tCytoband\ta\tb\tc\np\t0\t1p1\t1\t2\t3\nq\t0\t1p2\t4\t0\t3\nr\tNA\t2q1\t9\t7\t1\n", "Cytoband"},
		"identifier with a gap": {"gene,tax_id,a,b,c\np,71,1,2,3\nq,,4,0,3\nr,5,9,7,1\n", ""},
		"BED without header":    {"chr1\t100\t900\t1\t2\t3\nchr1\t1000\t1900\t4\t0\t3\nchr2\t100\t900\t9\t7\t1\n", ""},
		"BED6":                  {"chr1\t100\t900\tp\t500\t+\t1\t2\t3\nchr1\t1000\t1900\tq\t20\t-\t4\t0\t3\nchr2\t100\t900\tr\t0\t.\t9\t7\t1\n", "column 5"},
		"deepTools":             {"#'chr'\t'start'\t'end'\t'a'\t'b'\t'c'\n1\t100\t900\t1\t2\t3\n1\t1000\t1900\t4\t0\t3\n2\t100\t900\t9\t7\t1\n", ""},
		"mothur":                {"label\tGroup\tnumOtus\tOtu1\tOtu2\tOtu3\n0.03\tA\t3\t1\t2\t3\n0.03\tB\t3\t4\t0\t3\n0.03\tC\t3\t9\t7\t1\n", "numOtus"},
		"coordinates of a map":  {"x,y,400,600,850\n0,0,1,2,3\n0,5,4,0,3\n5,0,9,7,1\n", ""},
		"years and a total":     {"Land,2018,2019,2020,Total\np,1,2,3,6\nq,4,0,3,7\nr,9,7,1,17\n", "Total"},
		"totals first":          {"g,Sum,a,b,c\nAll,30,14,9,7\np,6,1,2,3\nq,7,4,0,3\nr,17,9,7,1\n", "All"},
		"total among rows":      {"g,a,b,c\nTin,1,2,3\nTotal,14,9,7\nUranium,4,0,3\nZinc,9,7,1\n", "Total"},
		"subtotal":              {"g,a,b,c\np,1,2,3\nq,4,0,3\nSubtotal A,5,2,6\nr,9,7,1\nGrand total,14,9,7\n", "Subtotal A"},
		"pandas' describe":      {"g,a,b,c\np,1,2,3\nq,4,0,3\nr,9,7,1\ncount,3,3,3\nmean,4.67,3,2.33\nstd,4.04,3.61,1.15\nmin,1,0,1\nmax,9,7,3\n", "std"},
		"percent of total":      {"g,a,b,c,% of total\np,1,2,3,20%\nq,4,0,3,23.3%\nr,9,7,1,56.7%\n", "% of total"},
		"pandas' quartiles":     {"g,a,b,c\np,1,2,3\nq,4,0,3\nr,9,7,1\nmean,4.67,3,2.33\n25%,2.5,1,2\n50%,4,2,3\n75%,6.5,4.5,3\nmax,9,7,3\n", "75%"},
		"HUMAnN":                {"g\ta\tb\tc\nUNMAPPED\t90\t80\t70\np\t1\t2\t3\nq\t4\t0\t3\nr\t9\t7\t1\n", "HUMAnN"},
		"DESeq2's mean":         {"g,baseMean,a,b,c\np,2,1,2,3\nq,2.333,4,0,3\nr,5.667,9,7,1\n", "baseMean"},
		"stray cell":            {"g,a,b,c,,\np,1,2,3,,\nq,4,0,3,,\nr,9,7,1,,\n,,,,,\n,,,,,42\n", "stray"},
		"stray cell below":      {"g,a,b,c\np,1,2,3\nq,4,0,3\nr,9,7,1\n,,,\n,,42,\n", "row 4"},
		"percentages as names":  {"s,5%,10%,20%\np,1,2,3\nq,4,0,3\nr,9,7,1\n", ""},
		"truth values as names": {"flag,a,b,c\nTRUE,1,2,3\nFALSE,4,0,3\nTRUE,9,7,1\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			in := assertReadsAs(t, c.text, Options{}, 3, coreValues)
			if notices := strings.Join(in.Notices, "; "); !strings.Contains(notices, c.notice) || !strings.Contains(in.Description, notices) {
				t.Errorf("the notices %q should name %q, and be part of the account %q", notices, c.notice, in.Description)
			}
		})
	}
}

func TestAmbiguousEdgeIsRejectedWithTheRightFlag(t *testing.T) {
	labels := func(n int) Options { return Options{Table: TableOptions{Labels: &n}} }
	drop := func(names ...string) Options { return Options{Table: TableOptions{Drop: names}} }
	for name, c := range map[string]struct {
		text, flags string
		options     Options
	}{
		"gene length":       {"gene,gene_length,a,b,c\np,1200,1,2,3\nq,800,4,0,3\nr,4000,9,7,1\n", "Table.Drop=2 ", drop("2")},
		"effective length":  {"gene,effective_length,a,b,c\np,1200.5,1,2,3\nq,800.1,4,0,3\nr,4000,9,7,1\n", "Table.Drop=2 ", drop("2")},
		"one position":      {"CHROM,POS,a,b,c\nchr1,10400,1,2,3\nchr1,88100,4,0,3\nchr2,5200,9,7,1\n", "Table.Labels=2 ", labels(2)},
		"peaks of a run":    {"row m/z,rt,a,b,c\n301.14,7.2,1,2,3\n122.07,1.9,4,0,3\n540.31,3.3,9,7,1\n", "Table.Labels=2 ", labels(2)},
		"replicates":        {"sample,replicate,a,b,c\np,1,1,2,3\nq,2,4,0,3\nr,1,9,7,1\n", "Table.Labels=2 ", labels(2)},
		"spot coordinates":  {"spot,x,y,GA,GB,GC\np,10.5,3.2,1,2,3\nq,11.5,8.2,4,0,3\nr,17.5,3.9,9,7,1\n", "Table.Labels=3 ", labels(3)},
		"latitude last":     {"a,b,c,lat,lon\n1,2,3,50.5,3.2\n4,0,3,51.5,8.2\n9,7,1,47.5,3.9\n", "Table.Drop=4 Table.Drop=5 ", drop("4", "5")},
		"unnamed intervals": {"von,bis,a,b,c\n10400,10900,1,2,3\n88100,88650,4,0,3\n5200,5800,9,7,1\n", "Table.Labels=2 ", labels(2)},
		"parts of a date":   {"year,month,day,a,b,c\n2020,1,1,1,2,3\n2020,1,2,4,0,3\n2021,2,1,9,7,1\n", "Table.Labels=3 ", labels(3)},
		"timestamps":        {"a,b,c,when\n1,2,3,1600000000\n4,0,3,1600000500\n9,7,1,1600009000\n", "Table.Drop=4 ", drop("4")},
		"unit in a name":    {"Wavelength (nm),a,b,c\n400,1,2,3\n450,4,0,3\n520,9,7,1\n", "Table.Labels=1 ", labels(1)},
		"both ends": {"Time (s),a,b,c,class,note\n0,1,2,3,1,x\n5,4,0,3,2,x\n20,9,7,1,1,y\n", "Table.Labels=1 Table.Drop=5 Table.Drop=6 ",
			Options{Table: TableOptions{Labels: new(1), Drop: []string{"5", "6"}}}},
		"beyond the total": {"g,a,b,c,Total,Score\np,1,2,3,6,0.5\nq,4,0,3,7,0.9\nr,9,7,1,17,0.1\n", "Table.Drop=Score ", drop("Score")},
		"row of groups":    {"g,a,b,c\nGroup,ctl,ctl,trt\np,1,2,3\nq,4,0,3\nr,9,7,1\n", "Table.DropRows=Group", Options{Table: TableOptions{DropRows: []string{"Group"}}}},
		"sample codes":     {"OTU,1043,2210,1877\nOTU1,1,2,3\nOTU2,4,0,3\nOTU3,9,7,1\n", "Table.Header=true", Options{Table: TableOptions{Header: new(true)}}},
		"detection limits": {"g,a,b,c\np,1,2,3\nq,4,<0.1,3\nr,9,7,1\n", "AsZero='<*'", Options{AsZero: []string{"<*"}}},
		"accounting zero":  {"g,a,b,c\np,1,2,3\nq,4, - ,3\nr,9,7,1\n", "AsZero=- ", Options{AsZero: []string{"-"}}},
		"stray delimiter":  {"Betrieb,Umsatz,Kosten,Steuer\np,1,2,3,\nq,4,0,3,\nr,9,7,1,\n", "Table.ShortHeader=false", Options{Table: TableOptions{ShortHeader: new(false)}}},
	} {
		t.Run(name, func(t *testing.T) {
			assertRejected(t, c.text, float64Options, c.flags)
			assertReadsAs(t, c.text, c.options, 3, coreValues)
		})
	}
}

func TestLeadingRowOfAnnotationsIsRejected(t *testing.T) {
	const body = "p,1,2,3,7\nq,4,0,3,5\nr,9,7,1,2\n"
	for name, row := range map[string]string{"ID": "907,3311,1208,655", "Length": "1200,800,4000,950", "Group": "1,1,2,2"} {
		text := "g,a,b,c,d\n" + name + "," + row + "\n" + body
		assertRejected(t, text, float64Options, "Table.DropRows="+name)
		assertReadsAs(t, text, withTable(TableOptions{DropRows: []string{name}}), 4, []float64{1, 2, 3, 7, 4, 0, 3, 5, 9, 7, 1, 2})
	}
	if rows, _ := mustRead(t, "g,a,b,c,d\nlength,3,1,0,8\n"+body, float64Options).X().Dims(); rows != 4 {
		t.Errorf("the counts of the word \"length\" were left out: %d rows remain", rows)
	}
}

func TestStackedFrameOfPandasIsPivotedWithoutItsHeader(t *testing.T) {
	const text = ",level_0,level_1,0\n0,p,a,1.5\n1,p,b,2\n2,q,a,4\n3,q,b,6\n4,r,a,9\n5,r,b,7\n"
	assertRejected(t, text, float64Options, "Table.Long=level_0,level_1,0")
	assertReadsAs(t, text, withTable(TableOptions{Long: &LongOptions{Row: "level_0", Column: "level_1", Value: "0"}}), 2, []float64{1.5, 2, 4, 6, 9, 7})
}

func TestUnnamedTotalIsRejectedUnlessKept(t *testing.T) {
	const text = "1,2,3,9,15\n4,0,3,1,8\n7,2,2,0,11\n1,1,8,8,18\n"
	assertRejected(t, text, float64Options, "Table.Drop=5", "Table.KeepAll")
	if _, cols := mustRead(t, text, withTable(TableOptions{KeepAll: true})).X().Dims(); cols != 5 {
		t.Errorf("KeepAll left %d columns of 5", cols)
	}
	assertRejected(t, "g,a,b,c\np,1,2,3\nq,4,0,3\nr,9,7,1\ns,1,1,1\nTotal,90,80,70\n", float64Options, "Table.DropRows=Total")
}

func TestCodesApplyToEveryFormat(t *testing.T) {
	nan, o := math.NaN(), Options{AsMissing: []string{"-999.9", "n.q."}, AsZero: []string{"9999"}}
	assertEntries(t, mustRead(t, "a,b\n-999.9,2\nN.Q.,9999\n", o).Matrix, 2, []float64{nan, 2, nan, 0})
	x := mustRead(t, "1,-999.9\n3,4\n", Options{}).Matrix
	assertEntries(t, mustRead(t, encodeMatrix(t, x, NPY), o).Matrix, 2, []float64{1, nan, 3, 4})
	assertRejected(t, "a,b\n9999,2\n1,4\n", float64Options, "AsMissing=9999")
	assertRejected(t, "a,b\n1,2\n", Options{AsMissing: []string{"0"}}, "Zeros=missing")

	in := mustRead(t, "a,b\n0,2\n-,4\n", float64Options)
	assertEntries(t, in.Matrix, 2, []float64{0, 2, nan, 4})
	if len(in.Notices) != 1 || !strings.Contains(in.Notices[0], "AsZero=-") {
		t.Errorf("the notices are %q, and should state how a dash was read", in.Notices)
	}
}

func TestRowsAreDroppedAndLabelledInAnyFormat(t *testing.T) {
	file := encodeMatrix(t, mustRead(t, "5,5,5,5\n1,2,8,3\n4,0,8,3\n9,7,8,1\n", Options{}).Matrix, NPY)
	o := Options{RowLabels: []string{"header", "o", "p", "q", "r"}, Table: TableOptions{DropRows: []string{"o"}, Drop: []string{"3"}}}
	assertLabels(t, assertReadsAs(t, file, o, 3, coreValues).Matrix, smallRows, nil)
	assertRejected(t, file, Options{ColLabels: []string{"a"}}, "ColLabels has 1 label", "4×4")
	assertRejected(t, file, Options{Table: TableOptions{DropRows: []string{"5"}}}, `no row "5"`)
}

// Tables of measurements with plain names must never be rejected, or lose a row or a column.
func TestOrdinaryTablesAreReadWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 0))
	formats := []func(mean float64) string{
		func(mean float64) string { return fmt.Sprint(int(mean * (0.5 + random.Float64()))) },
		func(mean float64) string { return fmt.Sprint(int(500 * mean * (0.5 + random.Float64()))) },
		func(mean float64) string { return fmt.Sprintf("%.3f", 1+mean) },
		func(mean float64) string { return fmt.Sprint(math.Round(mean*5000) / 1000) },
		func(float64) string { return fmt.Sprint(random.IntN(2)) },
	}
	for trial := range 600 {
		rows, cols, format := 5+random.IntN(40), 3+random.IntN(8), formats[trial%len(formats)]
		var text strings.Builder
		scales := make([]float64, cols)
		for j := range scales {
			scales[j] = 1 + 3*random.ExpFloat64()
			fmt.Fprintf(&text, "%s\tf%d", strings.Repeat("sample", 1-min(j, 1)), j)
		}
		for i := range rows {
			fmt.Fprintf(&text, "\ns%d", i)
			size := random.ExpFloat64()
			for _, scale := range scales {
				fmt.Fprintf(&text, "\t%s", format(scale*(size+random.ExpFloat64())))
			}
		}
		in, err := Read(t.Context(), strings.NewReader(text.String()), Options{})
		if err != nil {
			t.Fatalf("trial %d: %v", trial, err)
		}
		if m, n := in.X().Dims(); m != rows || n != cols || in.Notices != nil {
			t.Fatalf("trial %d: a %d×%d table was read as a %s", trial, rows, cols, in.Description)
		}
	}
	for _, text := range []string{
		"doc,start,end,length,total,mean,max\nd1,0,1,0,0,2,0\nd2,1,0,2,1,0,0\nd3,0,0,1,0,0,3\nd4,2,1,0,0,1,1\n",
		"x,y,z,w\n1.5,2,3,4\n4,0.5,3,1\n9,7,1,1\n",
		"length,width,height\n15,12,13\n24,10,13\n19,17,11\n",
		"Type,Subtype,tumour\nC>A,ACA,5\nC>A,CCA,2\nC>G,ACA,0\nC>G,CCA,7\n",
	} {
		if in := mustRead(t, text, Options{}); slices.ContainsFunc(in.Notices, func(notice string) bool { return strings.Contains(notice, "left out") }) {
			t.Errorf("%q was read as a %s", text, in.Description)
		}
	}
}
