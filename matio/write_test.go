package matio

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"betanmf/matrix"
)

var awkwardLabels = []string{
	"=A1", "@x", "+1", "-", "-2+3", " =1", "\t=1", "'=A1", "''-", "'tis", "-1.5", `say "hi"`, `"`, "a,b", "a;=b", "a\tb", "two\r\nlines",
	"", " pad ", "#tag", "# note", "NA", "007", "2019", "```", "Köln", "\x1b[31m", "twice", "twice", "Total",
}

func TestWrittenMatrixReadsBackExactly(t *testing.T) {
	for _, f := range []Format{CSV, TSV, NPY} {
		for _, p := range []matrix.Precision{matrix.F32, matrix.F64} {
			for _, shape := range [][2]int{{1, 1}, {5, 1}, {1, 5}, {3, 3}, {700, 201}} {
				x := randomMatrix(shape[0], shape[1], p)
				assertEntries(t, mustRead(t, encodeMatrix(t, x, f), Options{Precision: p}).Matrix, shape[1], getEntries(x))
			}
		}
	}
}

func TestUnlabelledTableIsNumberedFromOne(t *testing.T) {
	x, _ := matrix.New(2, 2, []float32{0.1, 0, 1e-30, 1234})
	if got, expected := string(encodeMatrix(t, x, CSV)), "betanmf,1,2\n1,0.1,0\n2,1e-30,1234\n"; got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func makeLabelledMatrix(labels []string) *matrix.Dense {
	x := randomMatrix(len(labels), len(labels), matrix.F64)
	x.RowLabels, x.ColLabels = labels, labels
	return x
}

func TestLabelsReadBackExactly(t *testing.T) {
	for _, labels := range [][]string{awkwardLabels, {"K\xf6ln", "é"}} {
		for _, f := range []Format{CSV, TSV} {
			assertLabels(t, mustRead(t, encodeMatrix(t, makeLabelledMatrix(labels), f), float64Options).Matrix, labels, labels)
		}
	}
}

func TestNoLabelIsAFormulaToAnotherReader(t *testing.T) {
	records, err := csv.NewReader(bytes.NewReader(encodeMatrix(t, makeLabelledMatrix(awkwardLabels), CSV))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for i, label := range awkwardLabels {
		got, expected := records[i+1][0], strings.ReplaceAll(label, "\r\n", "\n")
		if i < slices.Index(awkwardLabels, "'tis") {
			expected = "'" + expected
		}
		if got != expected || records[0][i+1] != expected {
			t.Errorf("%q was written as %q and %q, expected %q", label, got, records[0][i+1], expected)
		}
	}
}
