package matio

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"betanmf/matrix"
)

func randomMatrix(rows, cols int, p matrix.Precision) *matrix.Dense {
	random := rand.New(rand.NewPCG(uint64(rows), uint64(cols)))
	x := matrix.Zeros(rows, cols, p)
	for i := range rows * cols {
		x.Set(i/cols, i%cols, math.Exp(4*random.NormFloat64()))
	}
	return x
}

func encodeMatrix(t testing.TB, x *matrix.Dense, f Format) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := Write(&file, x, f, 0); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func mustRead[F string | []byte](t *testing.T, file F, o Options) *Input {
	t.Helper()
	in, err := Read(t.Context(), bytes.NewReader([]byte(file)), o)
	if err != nil {
		t.Fatal(err)
	}
	return in
}

// assertRejected checks that reading file gives an input error whose message contains every part.
func assertRejected[F string | []byte](t *testing.T, file F, o Options, parts ...string) {
	t.Helper()
	in, err := Read(t.Context(), bytes.NewReader([]byte(file)), o)
	if err == nil {
		t.Fatalf("read as a %s", in.Description)
	}
	assertInputError(t, err, parts...)
}

func assertInputError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if !errors.Is(err, ErrInput) {
		t.Fatalf("not bad input: %v", err)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q is not in the message: %v", part, err)
		}
	}
}

func getEntries(x *matrix.Dense) []float64 { return matrix.Values[float64](x.Copy(matrix.F64)) }

// assertEntries checks the shape and the values. NaN equals NaN.
func assertEntries(t *testing.T, x *matrix.Dense, cols int, expected []float64) {
	t.Helper()
	got := getEntries(x)
	if m, n := x.Dims(); n != cols || slices.Compare(got, expected) != 0 {
		t.Fatalf("got %d×%d %v, expected %d columns of %v", m, n, got[:min(len(got), 24)], cols, expected[:min(len(expected), 24)])
	}
}

func assertLabels(t *testing.T, x *matrix.Dense, rows, cols []string) {
	t.Helper()
	if !slices.Equal(x.RowLabels, rows) || !slices.Equal(x.ColLabels, cols) {
		t.Errorf("labels are %.20q and %.20q, expected %.20q and %.20q", x.RowLabels, x.ColLabels, rows, cols)
	}
}

// small is the matrix of the files in testdata, which has four columns.
var (
	small                = []float64{1.5, 0, 3, 0, 0, 0, 6, 2200, 7, 8, 0, 0.25}
	smallRows, smallCols = []string{"p", "q", "r"}, []string{"a", "b", "c", "d"}
)

// assertReadsAs checks that file gives the expected matrix in each storage and precision, and after a conversion. It
// returns the dense result.
func assertReadsAs[F string | []byte](t *testing.T, file F, o Options, cols int, expected []float64) (in *Input) {
	t.Helper()
	assertConverts(t, newReadFunc(t, []byte(file)), o)
	for _, o.Precision = range []matrix.Precision{matrix.F32, matrix.F64} {
		for _, o.Sparse = range []bool{true, false} {
			in = mustRead(t, file, o)
			if (in.Matrix == nil) == (in.Sparse == nil) || in.Sparse != nil && !o.Sparse || in.X().Precision() != o.Precision {
				t.Fatalf("under %+v, got a %T in %v", o, in.X(), in.X().Precision())
			}
			assertEntries(t, matrix.FromGonum(in.X()), cols, expected)
		}
	}
	return in
}

// assertTruncationsRejected checks that truncated copies of file are rejected.
func assertTruncationsRejected(t *testing.T, file []byte, o Options) {
	t.Helper()
	for n := len(file) - 1; n > 0; n -= 1 + len(file)/97 {
		assertRejected(t, file[:n], o)
	}
}

// hugeMatrixMarketShape matches a size line with a million rows or columns, or more.
var hugeMatrixMarketShape = regexp.MustCompile(`(?i)%MatrixMarket.*(\s+%.*)*\s+(\S+[ \t]+)?\+?(\d{7}|[\d.]+e)`)

// fuzzReader checks that any bytes give either a consistent matrix or an input error.
func fuzzReader(f *testing.F, keys ...string) {
	f.Fuzz(func(t *testing.T, file []byte, flags uint8) {
		o := Options{Sparse: true, Threads: 1, Precision: matrix.Precision(flags & 1), Complex: []Complex{"", Power}[flags>>1&1]}
		if hugeMatrixMarketShape.Match(file) {
			t.Skip("the offsets of so many rows take long")
		}
		o.Key = append(keys, "")[int(flags>>2)%(len(keys)+1)]
		in, err := Read(t.Context(), bytes.NewReader(file), o)
		if err != nil {
			assertInputError(t, err)
			return
		}
		m, n := in.X().Dims()
		rows, cols := in.X().Labels()
		if m < 1 || n < 1 || rows != nil && len(rows) != m || cols != nil && len(cols) != n {
			t.Errorf("read a %s, with %d and %d labels", in.Description, len(rows), len(cols))
		}
	})
}

// writeFile writes a file, and creates its parent directories.
func writeFile(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
		t.Fatal(err)
	}
}
