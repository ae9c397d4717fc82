package matio

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"

	"betanmf/internal/sliceutil"
	"betanmf/matio/internal/core"
	"betanmf/matrix"
)

func alwaysStream(Size) bool { return true }

func mustOpen(t *testing.T, path string, o Options) *Input {
	t.Helper()
	in, err := ReadFile(t.Context(), path, o)
	if err != nil {
		t.Fatal(err)
	}
	if in.Blocks != nil {
		t.Cleanup(func() { _ = in.Blocks.Close() })
	}
	return in
}

// assertSameInput checks that two inputs would give the same fit. It reads blocks with random boundaries.
func assertSameInput(t *testing.T, got, expected *Input) {
	t.Helper()
	b, x := matrix.BlocksOf(got.X()), matrix.FromGonum(expected.X()).Copy(matrix.F64)
	if assertLabels(t, x, b.RowLabels, b.ColLabels); got.SamplesInColumns != expected.SamplesInColumns {
		t.Errorf("%s has its samples on another axis", got.Description)
	}
	if b.ByColumn() {
		x = x.TransposeInPlace(1)
	}
	majorCount, _ := x.Dims()
	if _, end := b.LocalRange(); end != majorCount {
		t.Fatalf("got a %s, expected a %s", got.Description, expected.Description)
	}
	random, buffer := rand.New(rand.NewPCG(1, 2)), new(matrix.Buffer)
	for first, end := 0, 0; first < majorCount; first = end {
		end = first + 1 + random.IntN(majorCount-first)
		block, err := b.Read(first, end, buffer, 1+random.IntN(3))
		if err != nil {
			t.Fatal(err)
		}
		_, length := x.Dims()
		assertEntries(t, matrix.FromGonum(block), length, getEntries(x.Rows(first, end)))
	}
}

// assertBlocksMatch checks that a file's blocks are what the ordinary reader gives.
func assertBlocksMatch(t *testing.T, path string, o Options) {
	t.Helper()
	for _, o.Precision = range []matrix.Precision{matrix.F32, matrix.F64} {
		o.Sparse, o.Stream = !o.Sparse, nil
		expected := mustOpen(t, path, o)
		o.Stream = alwaysStream
		got := mustOpen(t, path, o)
		if got.Blocks == nil || got.Hash != expected.Hash || got.Bytes != expected.Bytes || got.Format != expected.Format || !strings.Contains(got.Description, "in blocks of") {
			t.Fatalf("got %+v, expected the like of %+v", got, expected)
		}
		assertSameInput(t, got, expected)
	}
}

func decompressFixture(t *testing.T, name string) string {
	r, _ := gzip.NewReader(bytes.NewReader(readFixture(t, name)))
	plain, _ := io.ReadAll(r)
	return writeTempFile(t, plain)
}

func TestBlocksOfArrays(t *testing.T) {
	const maxRows, cols = 701, 389
	content := make([]byte, 8*maxRows*cols)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	for i := range content {
		content[i] = content[i]&7 | 0x40 // within float32's range in either byte order
	}
	for i, kind := range sliceutil.Filter(core.Dtypes, func(t core.Dtype) bool { return !t.IsComplex() }) {
		rows := maxRows
		if testing.Short() && kind.Code != "f4" {
			rows = 171 // more than one task, except for a type that is read without conversion
		}
		path := writeTempFile(t, content[:kind.Size*rows*cols])
		for j, order := range []string{"<", ">"} {
			assertBlocksMatch(t, path, Options{Raw: RawOptions{Rows: rows, Cols: cols, Dtype: order + kind.Code, ColumnMajor: (i+j)%2 == 0}})
		}
	}
	assertBlocksMatch(t, writeTempFile(t, encodeMatrix(t, randomMatrix(3, 2, matrix.F64), NPY)), Options{})
}

func TestBlocksOfHDF5(t *testing.T) {
	requireHDF5(t)
	for name, keys := range map[string][]string{
		"plain.h5.gz": {"contiguous", "big-endian", "g/shuffled", "g/gzip", "gaps", "lzf"}, "tiles.h5.gz": {"tall", "wide", "shuffled", "plain", "csr"},
		"cells.h5ad.gz": {"", "counts"}, "old.h5ad.gz": {""}, "cells.loom.gz": {""}, "v73.mat.gz": {"dense", "sparse"},
	} {
		for _, key := range keys {
			t.Run(name+"/"+key, func(t *testing.T) {
				path := decompressFixture(t, name)
				if assertBlocksMatch(t, path, Options{Key: key}); name == "tiles.h5.gz" {
					expected := make([]float64, 601*523)
					for e := range expected {
						expected[e] = float64(e % 251 % 7)
					}
					assertEntries(t, mustOpen(t, path, Options{Key: key}).Matrix, 523, expected)
				}
			})
		}
	}
}

func TestBlocksOfPublicFiles(t *testing.T) {
	requireHDF5(t)
	for _, path := range slices.Concat(findPublicFiles(t, "tenx_v?/*.h5"), findPublicFiles(t, "h5ad/*")) {
		if _, err := ReadFile(t.Context(), path, Options{}); err == nil {
			assertBlocksMatch(t, path, Options{})
		}
	}
	assertBlocksMatch(t, findPublicFiles(t, "tenx_v3/*.h5")[0], Options{Key: "Gene Expression"})
}

func TestStreamCallbackReceivesTheSize(t *testing.T) {
	x := matrix.Zeros(500, 400, matrix.F64)
	for i := 0; i < 500*400; i += 10 {
		x.Set(i/400, i%400, 1)
	}
	path := writeTempFile(t, encodeMatrix(t, x, NPY))
	for _, sparse := range []bool{false, true} {
		var size Size
		in := mustOpen(t, path, Options{Sparse: sparse, SkipHash: true, Stream: func(s Size) bool { size = s; return false }})
		if ratio := size.Bytes / float64(in.X().Bytes()); in.Blocks != nil || in.Hash == "" || size.Sparse != sparse || size.Rows != 500 || ratio < 0.9 || ratio > 1.1 {
			t.Errorf("was told %+v of %+v", size, in)
		}
	}
	if in := mustOpen(t, path, Options{Stream: alwaysStream, SkipHash: true}); in.Hash != "" || in.Bytes < 500*400*8 {
		t.Errorf("got %+v", in)
	}
	if in := mustRead(t, encodeMatrix(t, x, NPY), Options{Stream: alwaysStream}); in.Blocks != nil {
		t.Error("a pipe cannot be read again")
	}
}

func TestBlockOutsideFloat32IsWidened(t *testing.T) {
	x := randomMatrix(4, 3, matrix.F64)
	x.Set(3, 1, 1e-60)
	b := mustOpen(t, writeTempFile(t, encodeMatrix(t, x, NPY)), Options{Stream: alwaysStream}).Blocks
	for first, expected := range []matrix.Precision{matrix.F32, matrix.F64} {
		if block, err := b.Read(2*first, 2*first+2, new(matrix.Buffer), 1); err != nil || block.Precision() != expected {
			t.Errorf("block %d is not in %v: %v", first, expected, err)
		}
	}
}

func TestChangedFileIsRejected(t *testing.T) {
	for _, change := range []func(string) error{
		func(path string) error { return os.Truncate(path, 200) },
		func(path string) error { return os.Chtimes(path, time.Time{}, time.Unix(1, 0)) },
	} {
		path := writeTempFile(t, encodeMatrix(t, randomMatrix(40, 30, matrix.F32), NPY))
		b := mustOpen(t, path, Options{Stream: alwaysStream}).Blocks
		if err := change(path); err != nil {
			t.Fatal(err)
		}
		_, err := b.Read(0, 40, new(matrix.Buffer), 1)
		assertInputError(t, err, filepath.Base(path)+" has changed")
	}
}
