package cli

import (
	"math"
	"strings"
	"testing"

	"betanmf/internal/hdf5"
	"betanmf/selection"
)

// fitKnown fits the two components of rankTwo, fixed. Their sums are 4 and 6.
func fitKnown(t *testing.T) {
	enterTempDirectory(t, rankTwo)
	writeFile(t, "h.csv", "name,a,b,c,d\n=one,1,2,0,1\ntwo,0,1,3,2\n")
	expectExit(t, 0, "fit x.csv --fix-h h.csv --tol 1e-12 -q")
}

func TestMatchFindsTheLayoutAndTheLabels(t *testing.T) {
	fitKnown(t)
	for _, c := range []struct{ reference, flags, note, expected string }{
		{"f,T,far,O\nd,4,0,1\nc,6,0,0\nb,2,0,2\na,0,1,1\ne,9,9,9\n", "", "", "=one O 1.000 0.0° two T 1.000 0.0° Mean 1.000 0.0°"},
		{"n,a,b,c\nT,0,1,3\n", "", "lacks 1 of the fit's 4 features", "=one none nearest to T, at 0.283 two T 1.000 0.0° Mean 1.000"},
		{"n,w,x,y,z\nB,0,1,0,0\nD,1,0,0,0\n", "--align position", "", "=one B 0.816 35.3° two D 0.000 90.0° nearest to B, at 0.267"},
		{"s,T,O\ns,1,1\nr,3,0\nq,1,2\np,0,1\n", "--by weights", "", "=one O 1.000 0.0° two T 1.000 0.0°"},
	} {
		writeFile(t, "r.csv", c.reference)
		assertContains(t, strings.Join(strings.Fields(expectExit(t, 0, "match x.fit r.csv "+c.flags, c.note).stdout), " "), c.expected)
	}
	if m := decodeJSON[matchResult](t, expectExit(t, 0, "match x.fit h.csv --json").stdout); *m.Pairs[1].Reference != "two" || m.MeanDegrees > 0.1 {
		t.Errorf("got %+v", m)
	}
	writeFile(t, "r.csv", "n,x,y,z\nT,0,1,3\n")
	expectExit(t, 2, "match x.fit r.csv", "1×3", "4 features")
	writeFile(t, "r.csv", "n,a,b,c,d\nT,0,NA,3,1\n")
	expectExit(t, 2, "match x.fit r.csv", "missing")
}

func TestMatchMeasuresParts(t *testing.T) {
	fitKnown(t)
	// The parts of the first component are 1, 4/7, 0 and 0.4.
	writeFile(t, "r.csv", "s,T,O\np,0.2,0.8\nq,0.4285714,0.5714286\nr,1,0\ns,0.6,0.4\n")
	m := decodeJSON[matchResult](t, expectExit(t, 0, "match x.fit r.csv --by parts --json").stdout)
	if *m.Pairs[0].Reference != "O" || math.Abs(*m.Pairs[0].RMSE-0.1) > 1e-4 || math.Abs(*m.MeanRMSE-0.1) > 1e-4 {
		t.Errorf("got %+v, with the mean RMSE %g", m, *m.MeanRMSE)
	}
	writeFile(t, "r.csv", "s,O\np,1\nq,0.5714286\nr,0\ns,0.4\n")
	assertContains(t, strings.Join(strings.Fields(expectExit(t, 0, "match x.fit r.csv --by parts").stdout), " "), "RMSE =one O 1.000 0.0° 0.000 two none nearest")
}

func TestMatchOmitsDroppedFeatures(t *testing.T) {
	enterTempDirectory(t, "1.5,7.5,2.5\n3,15,5\n")
	expectExit(t, 0, "fit x.csv -k 1 --top-variable 2 -q")
	writeFile(t, "r.csv", "90.5,7.5,2.5\n")
	assertContains(t, expectExit(t, 0, "match x.fit r.csv").stdout, "1.000")
}

func TestSamplesPrintsParts(t *testing.T) {
	fitKnown(t)
	writeFile(t, "new.csv", "g,a,b,c,d\n@u,1,3,3,3\nv,0,0,0,0\n")
	expectExit(t, 0, "transform x.fit new.csv -q")
	assertContains(t, expectExit(t, 0, "samples new.transform").stdout, "sample,main,'=one,two\n'@u,two,0.400000,0.600000\nv,NA,0.000000,0.000000\n")
}

func TestSamplesSummarizesGroups(t *testing.T) {
	fitKnown(t)
	const both = "A cell 2 =one (79%), two (21%) B 2 two (80%), =one (20%) By each sample's main component: purity 1.000"
	for _, c := range []struct{ table, key, note, expected string }{
		{"id\tx\ttype\ns\t1\tB\nq\t1\tA cell\nz\t1\tC\np\t1\tA cell\nr\t1\tB\n", ":type", "", both},
		{"\ufeff\"type\"\r\n\"p\",\"A cell\"\r\nq,A cell\r\nr,B\r\ns,B\r\n", "", "", both},
		{"type\nA cell\nA cell\nB\nB\n", "", "", both},
		{"type\nA\n\"\"\nB\nB\n", "", "1 of the 4 samples", "B 2 two (80%), =one (20%) A 1 =one (100%)"},
		{"\ntype\nA\n\nB\nB\n\n", "", "1 of the 4 samples", "B 2 two (80%), =one (20%) A 1 =one (100%)"},
		{"id,x,a:b\np,1,'=A\n\nq,1,\" =A\"\n", ":a:b", "2 of the 4 samples", "component =A 2 =one (79%)"},
		{"A cell\r\r\nA cell\r\r\nB\r\r\nB\r\r\n", "", "", both},
		{"p;A\nq;NA\nr;B\n", ":2", "2 of the 4 samples", "A 1 =one (100%) B 1 two (100%)"},
	} {
		writeFile(t, "g.txt", c.table)
		assertContains(t, strings.Join(strings.Fields(expectExit(t, 0, "samples x.fit --groups g.txt"+c.key, c.note).stdout), " "), c.expected)
	}
	for table, message := range map[string]string{
		"id,x,y\np,1,2\n": `["x" "y"]`, "A\nB\n": "2 rows", "id,x\nw,A\nx,A\ny,B\nz,B\n": "0 labels in common", "p,A\nq,A\nr,B,C\n": "row 3", "p,NA\n": "no sample",
	} {
		writeFile(t, "g.txt", table)
		expectExit(t, 2, "samples x.fit --groups g.txt", message)
	}
}

func TestGroupsFromTheObsOfAnnData(t *testing.T) {
	if err := hdf5.Load(); err != nil {
		t.Skip(err)
	}
	cells := readFile(t, "../../../matio/testdata/obs.h5ad.gz")
	enterTempDirectory(t, "g,a,b\nr,0,2\np,3,0\nq,1,0\n")
	writeFile(t, "cells.h5ad", cells)
	expectExit(t, 0, "fit x.csv -k 2 -q")
	got := expectExit(t, 0, "samples x.fit --groups cells.h5ad:type", "1 of the 3 samples").stdout
	assertContains(t, strings.Join(strings.Fields(got), " "), "B cell 1 2 (100%) T cell 1 1 (100%)")
	for _, column := range []string{"", ":kind"} {
		expectExit(t, 2, "samples x.fit --groups cells.h5ad"+column, "FILE:COLUMN", `["batch" "count" "dose" "name" "old" "type"]`)
	}
}

func TestGroupsOfUnlabelledSamplesMatchByPosition(t *testing.T) {
	enterTempDirectory(t, "4.5,0\n3.5,0\n0,2.5\n0,1.5\n")
	expectExit(t, 0, "fit x.csv -k 2 -q")
	writeFile(t, "from0.csv", ",class\n0,A\n1,A\n2,B\n3,B\n")
	writeFile(t, "from1.csv", "id,class\n3,B\n1,A\n4,B\n2,A\n")
	writeFile(t, "v.mtx", "%%MatrixMarket matrix array real general\n4 1\n7\n7\n5\n5\n")
	for _, name := range []string{"from0.csv", "from1.csv", "v.mtx"} {
		if g := decodeJSON[selection.Grouping](t, expectExit(t, 0, "samples x.fit --json --groups "+name).stdout); g.Samples != 4 || math.Abs(g.NMI-1) > 1e-12 {
			t.Errorf("%s: %+v", name, g)
		}
	}
}

func TestMarkersLeadEveryOtherComponent(t *testing.T) {
	enterTempDirectory(t, "g,common,rare,other\np,70,9,21\nq,64,0,36\n")
	expectExit(t, 0, "fit x.csv --fix-h x.csv -q")
	if got, expected := readFile(t, "x.fit/markers.csv"), "component,rank,marker,lead\np,1,rare,0.3\np,2,common,0.03666\nq,1,other,0.141742\n"; got != expected {
		t.Errorf("got\n%swant\n%s", got, expected)
	}
}

func TestSummaryNamesTheMusicalNotes(t *testing.T) {
	t.Chdir(t.TempDir())
	expectExit(t, 0, "datasets generate synthetic-piano -o p.wav")
	assertContains(t, expectExit(t, 0, "fit p.wav -k 5 --beta kl --max-iter 60").stdout, "Pitch", " C♯4\n", " F4\n", " G♯4\n", " C5\n")
}
