package cli

import (
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/hdf5"
)

// enterCases moves to a new directory that has a copy of a directory of testdata/cases.
func enterCases(t *testing.T, name string) {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "cases", name))); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
}

func requireHDF5(t *testing.T) {
	t.Helper()
	if err := hdf5.Load(); err != nil {
		t.Skip("libhdf5 is not installed:", err)
	}
}

// advisedFlags matches the first run of flags in a message.
var advisedFlags = regexp.MustCompile(`--header|--(long|absent|as-zero|as-missing|decimal) \S+( --absent \S+)?`)

func TestTableCasesGiveTheRightMatrix(t *testing.T) {
	for _, c := range []struct {
		input      string
		rows, cols int
		isRejected bool    // until the flags of its message are given
		first      float64 // the entry in row 1 and column 1
		missing    int
		notice     string
	}{
		{input: "entrez_blank_id.txt", rows: 5, cols: 3, first: 10},
		{input: "featurecounts.txt", rows: 4, cols: 3, first: 10, notice: "Length"},
		{input: "featurecounts_exon_lists.txt", rows: 6, cols: 3, first: 67, notice: "Length"},
		{input: "peaks.tsv", rows: 5, cols: 3, first: 10},
		{input: "raman_map.csv", rows: 6, cols: 8, first: 510.9},
		{input: "htseq.tsv", rows: 4, cols: 3, first: 10, notice: "__alignment_not_unique"},
		{input: "geo_series_matrix.txt", rows: 4, cols: 3, first: 10.5, notice: "metadata"},
		{input: "geo_series_matrix.txt --skip 7", rows: 4, cols: 3, first: 10.5, notice: "metadata"},
		{input: "numeric_header.csv", rows: 12, cols: 5, first: 18.09},
		{input: "wavelength_header.csv", rows: 12, cols: 5, isRejected: true, first: 18.09},
		{input: "years.csv", rows: 12, cols: 5, first: 61},
		{input: "short_header.tsv", rows: 12, cols: 5, first: 18.09, missing: 12, notice: "--short-header=false"},
		{input: "long.csv", rows: 12, cols: 5, isRejected: true, first: 18.09},
		{input: "ratings.csv", rows: 3, cols: 3, isRejected: true, first: 4, missing: 3, notice: "timestamp"},
		{input: "ratings.data", rows: 4, cols: 3, isRejected: true, first: 4, missing: 6, notice: "absent pairs as missing"},
		{input: "thousands_dots.tsv", rows: 12, cols: 5, isRejected: true, first: 2713},
		{input: "total_first_row.csv", rows: 12, cols: 5, first: 61, notice: "Total"},
		{input: "total_percent.csv", rows: 12, cols: 5, first: 61, notice: "Percent"},
		{input: "mean_sd.csv", rows: 12, cols: 5, first: 61, notice: "SD"},
		{input: "stray_cell.xlsx", rows: 12, cols: 5, first: 61, notice: "stray"},
		{input: "dash.csv", rows: 12, cols: 5, isRejected: true, first: 61, notice: "as 0"},
		{input: "not_detected.csv", rows: 12, cols: 5, isRejected: true, first: 0, notice: "ND"},
		{input: "boolean.csv", rows: 12, cols: 5, first: 1},
		{input: "percent.csv", rows: 12, cols: 5, first: 0.1809},
		{input: "fraction_format.xlsx", rows: 30, cols: 12, first: 2.5},
		{input: "sentinel.csv", rows: 4, cols: 3, isRejected: true, first: 1, missing: 1, notice: "-999"},
		{input: "antibodies_10x", rows: 195, cols: 80, first: math.NaN(), notice: "Antibody Capture"},
		{input: "transposed_10x", rows: 3, cols: 2, first: 2},
		{input: "range_index.parquet", rows: 30, cols: 12, first: 2.5},
		{input: "period_column.parquet", rows: 30, cols: 12, first: 2.5},
		{input: "octave_text.mat", rows: 300, cols: 40, first: 0},
		{input: "mudata.h5mu --key mod/rna/X", rows: 30, cols: 12, first: 2.5},
		{input: "mudata.h5mu:rna", rows: 30, cols: 12, first: 2.5},
		{input: "cube.npy", rows: 12, cols: 5, first: math.NaN()},
	} {
		t.Run(c.input, func(t *testing.T) {
			if strings.Contains(c.input, ".h5") {
				requireHDF5(t)
			}
			enterCases(t, "tables")
			line := "fit " + c.input + " -k 1 --impute -q -o out "
			if c.isRejected {
				line += advisedFlags.FindString(expectExit(t, exitBadInput, line).stderr)
			}
			expectExit(t, exitDone, line, c.notice)
			run, x := readRun(t, "out"), readMatrix(t, "out/imputed.csv")
			if run.Shape != [2]int{c.rows, c.cols} || run.Missing != c.missing || math.Abs(x.At(0, 0)-c.first) > 1e-12 {
				t.Errorf("read a %s, which begins with %v", run.Input.Account, x.At(0, 0))
			}
			if notices := strings.Join(run.Input.Notices, "; "); !strings.Contains(notices, c.notice) || c.notice == "" && notices != "" {
				t.Errorf("run.json has the notices %q, expected %q", notices, c.notice)
			}
		})
	}
}

func TestTableCasesHaveTheRightLabels(t *testing.T) {
	enterCases(t, "tables")
	if labels := readMatrix(t, "short_header.tsv").ColLabels; !slices.Equal(labels, strings.Fields("zinc iron lead copper nickel")) {
		t.Errorf("the columns are %q", labels)
	}
	if labels := readMatrix(t, "range_index.parquet").RowLabels; labels[0] != "101" || labels[29] != "130" {
		t.Errorf("the rows are %q", labels)
	}
	if labels := readMatrix(t, "period_column.parquet").RowLabels; !regexp.MustCompile(`^20\d\d-01$`).MatchString(labels[0]) {
		t.Errorf("the rows are %q", labels)
	}
	expectExit(t, exitDone, "fit transposed_10x -k 1")
	if run := readRun(t, "transposed_10x.fit"); run.Samples != "rows" || readMatrix(t, "transposed_10x.fit/W.csv").RowLabels[2] != "c3" {
		t.Errorf("the cells are not the samples of a %s", run.Input.Account)
	}
	expectExit(t, exitDone, "fit cube.npy -k 2")
	if image := readRun(t, "cube.fit").Image; image != "3x4" {
		t.Errorf("the image is %q, expected 3x4", image)
	}
}

func TestSentinelIsPredictedOnceItIsMissing(t *testing.T) {
	enterCases(t, "tables")
	if message := expectExit(t, exitBadInput, "fit sentinel.csv -k 1", "--as-missing -999").stderr; strings.Contains(message, "clip") {
		t.Errorf("the message advises clipping: %s", message)
	}
	expectExit(t, exitDone, "fit sentinel.csv -k 1 --as-missing -999 --impute")
	if predicted := readMatrix(t, "sentinel.fit/imputed.csv").At(1, 1); math.Abs(predicted-4) > 1e-3 {
		t.Errorf("the prediction is %v, expected 4", predicted)
	}
}

func TestConvertLosesNoDigitUnlessAsked(t *testing.T) {
	enterCases(t, "tables")
	for flags, isExact := range map[string]bool{"": true, "--precision f64": true, "--precision f32": false} {
		expectExit(t, exitDone, "convert nine_digits.csv x.npy --force "+flags)
		if mat.Equal(readMatrix(t, "x.npy"), readMatrix(t, "nine_digits.csv")) != isExact {
			t.Errorf("under %q, the entries should be exact: %t", flags, isExact)
		}
	}
	assertContains(t, expectExit(t, exitDone, "convert years.csv counts.npy").stdout, "float32")
	expectExit(t, exitDone, "convert htseq.tsv htseq.npy -q", "counters of HTSeq")
}

func TestRankAboveTheSmallerDimensionWarns(t *testing.T) {
	enterTempDirectory(t, positive)
	for _, line := range []string{"fit x.csv -k 4 -q", "compare x.csv -k 4 -q"} {
		expectExit(t, exitDone, line, "exceeds the smaller side of the 4×3 matrix")
	}
	if r := expectExit(t, exitDone, "fit x.csv -k 3 -q --force"); strings.Contains(r.stderr, "exceeds") {
		t.Error(r.stderr)
	}
}
