package matio

import (
	"bytes"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/klauspost/compress/gzip"
)

func TestPlainHDF5(t *testing.T) {
	requireHDF5(t)
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	file := readFixture(t, "plain.h5.gz")
	for _, key := range []string{"contiguous", "big-endian", "complex", "/g/shuffled", "g/gzip", "gaps"} {
		assertReadsAs(t, file, Options{Key: key, Complex: Magnitude}, 4, small)
	}
	assertReadsAs(t, file, Options{Key: "lzf"}, 4, slices.Repeat(small, 40))
	for key, part := range map[string]string{
		"": `"g/gzip" (3×4)`, "text": "text", "g": `"g/gzip"`, "bad": "indices[3] is 3",
		"unwritten": "nothing was ever written", "claimed": "of memory", "link": "there is no", "external": "other files",
	} {
		assertRejected(t, file, Options{Key: key}, part)
	}
	r, _ := gzip.NewReader(bytes.NewReader(file))
	plain, _ := io.ReadAll(r)
	assertTruncationsRejected(t, plain, Options{Key: "contiguous"})
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("temporary files were left: %v", left)
	}
	in, err := ReadFile(t.Context(), writeTempFile(t, plain), Options{Key: "contiguous"})
	if again := mustRead(t, plain, Options{Key: "contiguous"}); err != nil || in.Hash != again.Hash || in.Bytes != int64(len(plain)) {
		t.Errorf("a file and a stream of it differ: %+v, %+v, %v", in, again, err)
	}
}

func TestFilesOfCells(t *testing.T) {
	requireHDF5(t)
	for _, c := range []struct {
		name, key string
		inColumns bool
	}{{"cells.h5ad.gz", "", false}, {"cells.h5ad.gz", "counts", false}, {"old.h5ad.gz", "", false}, {"cells.loom.gz", "", true}} {
		in := assertReadsAs(t, readFixture(t, c.name), Options{Key: c.key}, 4, small)
		if assertLabels(t, in.Matrix, smallRows, smallCols); in.SamplesInColumns != c.inColumns {
			t.Errorf("%s has its samples on the wrong axis", c.name)
		}
	}
	file := readFixture(t, "cells.h5ad.gz")
	const expected = `3×4 AnnData matrix "X", sparse, 7 nonzeros (58.3%); Key picks another: "layers/counts" (3×4); gzip-compressed`
	if got := mustRead(t, file, Options{}).Description; got != expected {
		t.Errorf("got  %s\nwant %s", got, expected)
	}
	assertLabels(t, mustRead(t, file, Options{Key: "X_pca"}).Matrix, smallRows, nil)
	assertRejected(t, file, Options{Key: "raw"}, `"layers/counts"`)
}

func TestColumnsOfObs(t *testing.T) {
	requireHDF5(t)
	words := func(name, column string) ([][]string, error) {
		return ReadStringColumn(t.Context(), bytes.NewReader(readFixture(t, name)), column)
	}
	for column, expected := range map[string][3]string{
		"type": {"T cell", "", "B cell"}, "obs/old": {"y", "x", ""}, "name": {"α", "b", "c"},
		"batch": {"7", "7", "2"}, "count": {"0", "", "3"}, "dose": {"0.1", "NaN", "2"},
	} {
		rows, err := words("obs.h5ad.gz", column)
		if err != nil || !slices.EqualFunc(rows[1:], [][]string{{"p", expected[0]}, {"q", expected[1]}, {"r", expected[2]}}, slices.Equal) {
			t.Errorf("%s: %q, %v", column, rows, err)
		}
	}
	for name, part := range map[string]string{"cells.h5ad.gz": "no columns", "old.h5ad.gz": "before 0.7"} {
		_, err := words(name, "n")
		assertInputError(t, err, part)
	}
	if rows, err := words("v73.mat.gz", ""); rows != nil || err != nil {
		t.Errorf("a MATLAB file gives %q, %v", rows, err)
	}
}
