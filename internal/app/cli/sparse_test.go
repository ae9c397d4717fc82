package cli

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/internal/outputdir"
)

const mtxBanner = "%%MatrixMarket matrix coordinate real general\n"

// newSparseCounts returns a mostly-zero matrix as a table and as Matrix Market.
func newSparseCounts(rows, cols int) (table, mtx string) {
	random := rand.New(rand.NewPCG(1, 2))
	var cells, entries []byte
	stored := 0
	for at := range rows * cols {
		v := 0
		if random.IntN(12) == 0 {
			v, stored = 1+random.IntN(9), stored+1
			entries = fmt.Appendf(entries, "%d %d %d\n", at/cols+1, at%cols+1, v)
		}
		cells = append(fmt.Append(cells, v), ",\n"[at%cols/(cols-1)])
	}
	return string(cells), fmt.Sprintf("%s%d %d %d\n%s", mtxBanner, rows, cols, stored, entries)
}

func TestNonCanonicalSparseFileGivesTheDenseResult(t *testing.T) {
	enterTempDirectory(t, "1,2,0\n0,5,3\n4,0,9\n")
	writeFile(t, "x.mtx", mtxBanner+"3 3 8\n3 3 4\n2 3 3\n1 3 0\n2 2 5\n3 1 4\n1 2 2\n1 1 1\n3 3 5\n")
	for _, storage := range []string{"auto", "dense", "sell"} {
		expectExit(t, exitDone, "fit x.csv -k 2 --beta kl --force -o table --storage "+storage)
		expectExit(t, exitDone, "fit x.mtx -k 2 --beta kl --force --storage "+storage, "6 nonzeros")
		assertSameFactors(t, "table", "x.fit")
		checkDivergence(t, "x.csv", "x.fit")
	}
}

func TestStorageFollowsTheDensityAndIsResumed(t *testing.T) {
	table, mtx := newSparseCounts(200, 150)
	enterTempDirectory(t, table)
	writeFile(t, "x.mtx", mtx)
	const fit = " -k 3 --beta kl --tol 0 --device cpu --force "
	for flag, expected := range map[string]string{"auto": "sell", "sell": "sell", "dense": "dense"} {
		expectExit(t, exitDone, "fit x.csv"+fit+"--max-iter 9 -o whole --storage "+flag)
		expectExit(t, exitDone, "fit x.mtx"+fit+"--max-iter 4 --storage "+flag)
		expectExit(t, exitDone, "fit --resume x.fit --max-iter 9 --force")
		assertSameFactors(t, "whole", "x.part2.fit")
		expectExit(t, exitDone, "transform whole x.mtx --max-iter 5 --force --device cpu --storage "+flag)
		for _, dir := range []string{"whole", "x.fit", "x.part2.fit", "x.transform"} {
			if got := checkDivergence(t, "x.csv", dir).Storage; got != expected {
				t.Errorf("under --storage %s, %s has %s storage", flag, dir, got)
			}
		}
	}
	// An earlier version's directory records no storage.
	expectExit(t, exitDone, "fit x.csv"+fit+"--max-iter 4 --storage dense")
	writeFile(t, "x.fit/run.json", regexp.MustCompile(`"(asked_)?storage": "dense",`).ReplaceAllString(readFile(t, "x.fit/run.json"), ""))
	if expectExit(t, exitDone, "fit --resume x.fit --max-iter 9 --force"); readRun(t, "x.part2.fit").Storage != "dense" {
		t.Error("it went on sparse")
	}
}

func TestImputeCompletesRatings(t *testing.T) {
	enterTempDirectory(t, mtxBanner+"2 2 3\n1 1 1\n1 2 2\n2 1 2\n")
	for _, storage := range []string{"auto", "sell"} {
		expectExit(t, exitDone, "fit x.csv -k 1 --zeros missing --impute --tol 0 --max-iter 500 --force --storage "+storage)
		if x := readMatrix(t, "x.fit/imputed.csv"); math.Abs(x.At(1, 1)-4) > 1e-3 || x.At(0, 1) != 2 {
			t.Errorf("under --storage %s: %s", storage, readFile(t, "x.fit/imputed.csv"))
		}
	}
}

func TestHugeMatrixWithThreeEntriesIsFitted(t *testing.T) {
	enterTempDirectory(t, corners)
	expectExit(t, exitDone, "fit x.csv -k 3 --init nndsvd --format npy")
	w, h := readMatrix(t, "x.fit/W.npy"), readMatrix(t, "x.fit/H.npy")
	if preview := floats.Dot(mat.Row(nil, 69999, w), mat.Col(nil, 69999, h)); math.Abs(preview-4) > 1e-3 || readRun(t, "x.fit").Storage != "sell" {
		t.Errorf("the last corner is %g", preview)
	}
}

func TestCorruptSparseFileIsBadInput(t *testing.T) {
	_, whole := newSparseCounts(30, 20)
	for file, part := range map[string]string{
		mtxBanner + "1000000 1000000 1000000000000\n" + strings.Repeat("1 1 1\n", 160): "line 2 gives 1000000000000 entries",
		whole[:len(whole)-30]:               "truncated",
		mtxBanner + "2 2 2\n1 1 1\n3 1 1\n": "line 4",
	} {
		enterTempDirectory(t, file)
		expectExit(t, exitBadInput, "fit x.csv -k 1", part)
		assertNothingWritten(t)
	}
}

const corners = mtxBanner + "70000 70000 3\n1 1 2\n35000 7 3\n70000 70000 4\n"

func TestInfoKeepsAHugeMatrixSparse(t *testing.T) {
	enterTempDirectory(t, strings.Replace(corners, "7 3", "7 -3", 1))
	f := decodeJSON[inputInfo](t, expectExit(t, exitDone, "info x.csv --json").stdout)
	if !f.Sparse || f.Zeros != 70000*70000-3 || f.Min != -3 || f.Max != 4 || math.Abs(float64(f.Mean)*70000*70000-3) > 1e-9 {
		t.Errorf("%+v", f)
	}
}

func TestDenseFormOfAHugeMatrixIsRejected(t *testing.T) {
	enterTempDirectory(t, mtxBanner+"3000000 3000000 1\n1 1 2\n")
	expectExit(t, exitBadInput, "fit x.csv -k 1 --impute", "--impute", "of memory")
	expectExit(t, exitBadInput, "fit x.csv -k 1 --storage dense", "dense", "of memory")
	expectExit(t, exitBadInput, "fit x.csv -k 1 --storage csr", "--storage")
	assertNothingWritten(t)
}

func TestTenxDirectoryHasItsSamplesInColumns(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Mkdir("cells", 0o700); err != nil {
		t.Fatal(err)
	}
	writeFile(t, "cells/matrix.mtx", mtxBanner+"3 2 4\n1 1 1\n2 1 2\n2 2 1\n3 2 5\n")
	writeFile(t, "cells/genes.tsv", "E1\tTP53\nE2\tMYC\nE3\tACTB\n")
	writeFile(t, "cells/barcodes.tsv", "AAC-1\nTTG-1\n")
	for line, expected := range map[string]string{
		"fit cells -k 1 --transpose": "rows", "fit cells -k 1 --samples rows": "rows", "fit cells/ -k 1": "columns", "transform first cells": "columns",
		"fit --resume first": "columns",
	} {
		expectExit(t, exitDone, "fit cells -k 1 --max-iter 1 --tol 0 -o first --force")
		if run := decodeJSON[outputdir.Run](t, expectExit(t, exitDone, line+" --force --json").stdout); run.Samples != expected {
			t.Errorf("%s: the samples are in %s", line, run.Samples)
		}
	}
	assertContains(t, readFile(t, "cells.fit/labels.json"), "MYC", "TTG-1")
	writeFile(t, "cells/barcodes.tsv", "AAC-1\nTTT-1\n")
	expectExit(t, exitBadInput, "fit --resume first --force", "differs")
}
