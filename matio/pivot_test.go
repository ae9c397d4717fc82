package matio

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"betanmf/matio/internal/table"
	"betanmf/matrix"
)

func pivotBy(row, column, value string, absent Absent) Options {
	return Options{Precision: matrix.F64, Table: TableOptions{Long: &LongOptions{Row: row, Column: column, Value: value, Absent: absent}}}
}

func TestLongTablesAreRecognized(t *testing.T) {
	for text, flags := range map[string]string{
		"sample,wavelength,intensity\na,400,1.5\na,410,2.5\nb,400,1.1\nb,410,0.5\n":      "Table.Long=sample,wavelength,intensity ",
		"gene,cell,count,tpm,unit\ng,a,1,2.5,u\ng,b,2,3.5,u\nh,a,3,1.5,u\nh,b,9,0.5,u\n": "Table.Long=gene,cell,count ",
		"1 1 5\n1 3 2\n1 7 1\n2 2 1\n2 3 4\n3 1 1\n3 7 2\n4 2 2\n4 5 1\n":                "Table.Long=1,2,3 ",
		"user_id,item_id,stars\n1,12,4\n1,31,3\n2,12,5\n2,44,2\n":                        "Table.Long=user_id,item_id,stars Table.Long.Absent=missing ",
		"doc,term,n\n" + listTerms("first", 2*table.SampleRows):                          "Table.Long=doc,term,n ",
	} {
		assertRejected(t, text, float64Options, flags, "Table.KeepAll")
	}
	assertRejected(t, readFixture(t, "long.parquet"), float64Options, "Table.Long=sample,gene,value ")
}

func listTerms(document string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "%s,t%d,%d\n", document, i, 1+i%3)
	}
	return text.String()
}

func TestPivotGivesTheWideTable(t *testing.T) {
	assertLabels(t, assertReadsAs(t, readFixture(t, "long.parquet"), pivotBy("sample", "gene", "3", ""), 4, small).Matrix, smallRows, smallCols)

	const rows, cols = 300, 400
	random := rand.New(rand.NewPCG(3, 0))
	var text strings.Builder
	expected := map[[2]string]float64{}
	for _, entry := range random.Perm(rows * cols)[:rows*cols/4] {
		key := [2]string{fmt.Sprint("r", entry/cols), fmt.Sprint("c", entry%cols)}
		expected[key] = float64(random.IntN(5))
		fmt.Fprintf(&text, "%g,%s,note,%s\n", expected[key], key[0], key[1])
	}
	for absent, absentValue := range map[Absent]float64{AbsentZero: 0, AbsentMissing: math.NaN()} {
		o := pivotBy("2", "4", "1", absent)
		o.Sparse, o.Threads = true, 3
		x := mustRead(t, text.String(), o).Sparse
		if x == nil {
			t.Fatalf("a table with a quarter of its pairs was not sparse under %q", absent)
		}
		for entry := range rows * cols {
			i, j := entry/cols, entry%cols
			value, isListed := expected[[2]string{x.RowLabels[i], x.ColLabels[j]}]
			if !isListed {
				value = absentValue
			}
			if math.Float64bits(x.At(i, j)) != math.Float64bits(value) {
				t.Fatalf("%s is %v under %q, expected %v", x.FormatIndex(matrix.Index{Row: i, Col: j}), x.At(i, j), absent, value)
			}
		}
	}
}

func TestAbsentAndRepeatedPairsFollowTheEvidence(t *testing.T) {
	nan := math.NaN()
	for text, expected := range map[string][]float64{
		"a,b,count\np,x,1\np,y,2\nq,x,3\np,x,4\n": {5, 2, 3, 0},
		"a,b,rating\np,x,1\np,y,2\nq,x,3\n":       {1, 2, 3, nan},
		"a,b,v\np,x,0\np,y,2.5\nq,x,3\n":          {0, 2.5, 3, nan},
	} {
		assertReadsAs(t, text, pivotBy("a", "b", "3", ""), 2, expected)
	}
	assertRejected(t, "a,b,v\np,x,1.5\np,y,2\nq,x,3\n", pivotBy("a", "b", "v", ""), "Table.Long.Absent=zero or Table.Long.Absent=missing")
	assertRejected(t, "a,b,v\np,x,1\np,y,2\np,x,3\n", pivotBy("a", "b", "v", ""), `"p", "x" more than once`)
	assertRejected(t, "a,b,v\np,x,1\n", pivotBy("a", "a", "v", ""), "three different columns")
}
