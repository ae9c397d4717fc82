package matio

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"

	"betanmf/matrix"
)

func makeGzip(t *testing.T, content []byte) []byte {
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	if _, err := w.Write(content); errors.Join(err, w.Close()) != nil {
		t.Fatal("cannot compress")
	}
	return file.Bytes()
}

func TestCompressedInputIsReadWholeOrRejected(t *testing.T) {
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	bzipped, _ := base64.StdEncoding.DecodeString("QlpoOTFBWSZTWch1xYYAABVZgAAQAAV/4DqBcAAgADFGjIGjTI0IaJM1Bgn6p6kZjqx4b5pxk+mNEvsgAhO2d0YKkzNwv4u5IpwoSGQ64sMA")
	x, _ := matrix.New(3, 3, cleanValues)
	for name, file := range map[string][]byte{
		"gzip":         makeGzip(t, []byte(clean)),
		"gzip members": append(makeGzip(t, []byte(clean[:20])), makeGzip(t, []byte(clean[20:]))...),
		"gzip of npy":  makeGzip(t, encodeMatrix(t, x, NPY)),
		"zstd":         encoder.EncodeAll([]byte(clean), nil),
		"bzip2":        bzipped,
	} {
		t.Run(name, func(t *testing.T) {
			in := mustRead(t, file, float64Options)
			assertEntries(t, in.Matrix, 3, cleanValues)
			if expected := fmt.Sprintf("xxh128:%x", xxh3.Hash128(file).Bytes()); in.Hash != expected || in.Bytes != int64(len(file)) {
				t.Errorf("hash %s of %d bytes, expected %s of %d", in.Hash, in.Bytes, expected, len(file))
			}
			for _, lost := range []int{1, 4, 12} {
				assertRejected(t, file[:len(file)-lost], float64Options, "truncated")
			}
		})
	}
	long, _, _ := longTable(50000, "\n")
	file := makeGzip(t, []byte(long))
	assertRejected(t, file[:len(file)-1], float64Options, "gzip", "truncated")
}

func TestFailureOfTheReaderIsNotTheEndOfTheTable(t *testing.T) {
	long, _, _ := longTable(20000, "\n")
	for _, failure := range []error{errors.New("disk on fire"), io.ErrUnexpectedEOF} {
		for _, text := range []string{clean, long} {
			if _, err := Read(t.Context(), io.MultiReader(strings.NewReader(text), iotest.ErrReader(failure)), float64Options); !errors.Is(err, failure) {
				t.Errorf("got %v, expected %v", err, failure)
			}
		}
	}
}

func TestReadEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, f := range []Format{CSV, NPY} {
		if _, err := Read(ctx, bytes.NewReader(encodeMatrix(t, randomMatrix(3, 3, matrix.F32), f)), float64Options); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %v", f, err)
		}
	}
}

func TestOtherFormatsAreNeverTakenForTables(t *testing.T) {
	for part, file := range map[string]string{
		"Excel 97": "\xd0\xcf\x11\xe01,2\n", "ffmpeg": "ID3\x031,2\n", "HTML": "<!DOCTYPE html>\n1,2\n", "ZIP": "PK\x03\x04rest",
		"MATLAB": "MATLAB 5.0 MAT-file 1 2\n", "Parquet": "PAR1\x151,2\n", "WAV": "RIFF1234WAVE1,2\n",
	} {
		assertRejected(t, file, float64Options, part)
		assertRejected(t, makeGzip(t, []byte(file)), float64Options, part)
	}
}

func TestMissingFileOrDirectoryIsInputError(t *testing.T) {
	dir := t.TempDir()
	_, err := ReadFile(t.Context(), dir, float64Options)
	assertInputError(t, err, "directory")
	_, err = ReadFile(t.Context(), filepath.Join(dir, "absent.csv"), float64Options)
	assertInputError(t, err, "absent.csv")
}

func findPublicFiles(t *testing.T, pattern string) []string {
	dir := os.Getenv("BETANMF_DATA")
	if dir == "" {
		t.Skip("BETANMF_DATA does not name the directory of public data")
	}
	paths, _ := filepath.Glob(filepath.Join(dir, pattern))
	if len(paths) == 0 {
		t.Fatalf("no file in %s matches %s", dir, pattern)
	}
	return paths
}

// The shapes and sums are those of pandas and NumPy.
func TestPublicFilesAreReadAsTheirOwnToolsReadThem(t *testing.T) {
	for pattern, expected := range map[string]string{
		"formats_csv/generated/excel*":         "6×4 151.375",
		"formats_csv/generated/numpy*":         "6×4 151.375",
		"formats_csv/generated/pandas_[a-z]*":  "6×4 151.375",
		"formats_csv/generated/r_write.table*": "6×4 151.375",
		"formats_csv/generated/r_write.csv2*":  "6×4 151.375",
		"formats_csv/generated/*_N[aA]*":       "6×4 147.125",
		"formats_csv/excel/Rk*":                "4×3 11212463.6",
		"golub/derived_golub.tsv":              "5000×38 65006387",
		"golub/ALL_AML_data.txt":               "5000×38 65006387",
		"breast21/Samples_SBS.txt":             "96×21 183916",
		"optdigits/digits.csv.gz":              "1797×65 569788",
		"cbcl/*.npy":                           "361×2429 441484.262",
	} {
		for _, path := range findPublicFiles(t, pattern) {
			in, err := ReadFile(t.Context(), path, float64Options)
			if err != nil {
				t.Fatal(err)
			}
			m, n := in.Matrix.Dims()
			if got := fmt.Sprintf("%d×%d %.9g", m, n, in.Matrix.Summarize(1).Sum); got != expected {
				t.Errorf("%s: got %s, expected %s", path, got, expected)
			}
		}
	}
}
