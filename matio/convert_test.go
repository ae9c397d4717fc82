package matio

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"betanmf/audio"
	"betanmf/internal/hdf5"
	"betanmf/internal/intmath"
	"betanmf/matio/internal/core"
	"betanmf/matio/internal/export"
	"betanmf/matrix"
)

func newReadFunc(t *testing.T, file []byte) func(Options) (*Input, error) {
	return func(o Options) (*Input, error) { return Read(t.Context(), bytes.NewReader(file), o) }
}

// assertConverts checks that each output format reads back as the input, whole and in blocks. It returns the input as
// the conversion read it.
func assertConverts(t *testing.T, read func(Options) (*Input, error), o Options) (spooled *Input) {
	t.Helper()
	o.Sparse = true
	expected, err := read(o)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"x.h5ad", "x.npy"}[intmath.Bit(hdf5.Load() != nil):] {
		c := Conversion{Output: filepath.Join(t.TempDir(), name)}
		done, err := c.Run(t.Context(), o, func(o Options) (in *Input, err error) {
			spooled, err = read(o)
			return spooled, err
		})
		if err != nil {
			t.Fatal(err)
		}
		if name == "x.npy" {
			if rows, cols := expected.X().Labels(); done.LostLabels != (rows != nil || cols != nil) || done.LostAxis != expected.SamplesInColumns {
				t.Errorf("got %+v", done)
			}
			matrix.SetLabels(expected.X(), nil, nil)
			expected.SamplesInColumns = false
		}
		whole := mustOpen(t, c.Output, Options{Precision: o.Precision, Sparse: true})
		if assertSameInput(t, whole, expected); name == "x.h5ad" && (whole.Sparse == nil) != (expected.Sparse == nil) {
			t.Errorf("a %s became a %s", expected.Description, whole.Description)
		}
		assertSameInput(t, mustOpen(t, c.Output, Options{Precision: expected.X().Precision(), Sparse: true, Stream: alwaysStream}), expected)
		assertOnlyFiles(t, c.Output, name)
	}
	return spooled
}

func assertOnlyFiles(t *testing.T, output string, names ...string) {
	t.Helper()
	if left, _ := os.ReadDir(filepath.Dir(output)); len(left) != len(names) {
		t.Errorf("the directory has %v, and should have %v", left, names)
	}
}

func overrideLimit(t *testing.T, limit *int, to int) {
	old := *limit
	t.Cleanup(func() { *limit = old })
	*limit = to
}

// randomSparseMatrix returns a matrix in which about one entry in period is nonzero.
func randomSparseMatrix(rows, cols, period int) *matrix.Dense {
	x, random := randomMatrix(rows, cols, matrix.F32), rand.New(rand.NewPCG(1, 1))
	x.Apply(1, func(_, _ int, v float64) float64 { return v * float64(intmath.Bit(random.IntN(period) == 0)) })
	return x
}

func TestConversionInManyBlocks(t *testing.T) {
	overrideLimit(t, &export.BlockBytes, 50_000)
	overrideLimit(t, &core.TripletBatch, 1000)
	files := map[string][]byte{}
	for _, period := range []int{1, 4, 9} {
		x := randomSparseMatrix(401, 353, period)
		files[fmt.Sprint("csv/", period)] = encodeMatrix(t, x, CSV)
		files[fmt.Sprint("columns/", period)] = makeGzip(t, npyFile("'<f4'", "True", "353, 401", x.Raw()))
	}
	var lines []string
	randomSparseMatrix(300, 200, 9).Sparse(false, 1).Each(func(i, j int, v float64) {
		lines = append(lines, fmt.Sprintln(i+1, j+1, v), fmt.Sprintln(i+1, j+1, i%3))
	})
	mtx := func() []byte {
		return fmt.Appendf(nil, "%%%%MatrixMarket matrix coordinate real general\n302 201 %d\n%s", len(lines), strings.Join(lines, ""))
	}
	files["mtx/rows"] = mtx()
	rand.New(rand.NewPCG(2, 2)).Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	files["mtx/shuffled"] = mtx()
	column := func(line string) string { return fmt.Sprintf("%3s", strings.Fields(line)[1]) }
	slices.SortStableFunc(lines, func(a, b string) int { return strings.Compare(column(a), column(b)) })
	files["mtx/columns"] = mtx()
	for name, file := range files {
		t.Run(name, func(t *testing.T) {
			if assertConverts(t, newReadFunc(t, file), Options{}).Blocks == nil {
				t.Error("it was read whole")
			}
		})
	}
}

func TestConversionShortensLongMajorVectors(t *testing.T) {
	requireHDF5(t)
	overrideLimit(t, &export.BlockBytes, 5000)
	overrideLimit(t, &export.MaxVectorLength, 5)
	for _, period := range []int{1, 9} {
		x := randomSparseMatrix(7, 3001, period)
		for order, shape := range map[string]string{"False": "7, 3001", "True": "3001, 7"} {
			read := newReadFunc(t, npyFile("'<f4'", order, shape, x.Raw()))
			assertConverts(t, read, Options{Precision: matrix.F64})
			c := Conversion{Output: filepath.Join(t.TempDir(), "x.h5ad")}
			if _, err := c.Run(t.Context(), Options{}, read); err != nil {
				t.Fatal(err)
			}
			if _, lines := mustOpen(t, c.Output, Options{Stream: alwaysStream}).Blocks.LocalRange(); lines != 3001 {
				t.Errorf("a %s matrix has %d lines", shape, lines)
			}
		}
	}
}

func TestConversionOfPropertiesFoundInTheLastRow(t *testing.T) {
	for _, table := range []string{
		"g,a,b,c\np,1,2,3\nq,4,5,6\nr,1e-60,NA,0\n",
		"g,a,b,Total\np,1,2,3\nq,4,5,9\nr,2,2,4\nTotal,7,9,16\n",
		"#1.2\n2\t3\nName\tDescription\ta\tb\tc\np\t-\t1\t2\t3\n\xe9\t-\t4\t5\t6\n",
		"%%MatrixMarket matrix coordinate real general\n2 3 0\n",
	} {
		assertConverts(t, newReadFunc(t, []byte(table)), Options{})
	}
}

func TestConversionOfSound(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for _, scale := range []float32{1, 1e-22} { // the power of the second needs F64
		samples := make([]float32, 70_000)
		for i := range samples[:60_000] {
			samples[i] = scale * random.Float32()
		}
		x, _ := matrix.New(1, len(samples), samples)
		file := append([]byte("RIFF\x00\x00\x00\x00WAVEfmt \x10\x00\x00\x00\x03\x00\x01\x00\x40\x1f\x00\x00\x00\x7d\x00\x00\x04\x00\x20\x00data\x00\x00\x00\x00"), x.Raw()...)
		o := Options{Audio: audio.Analysis{Window: 64, Hop: 64, Power: true}}
		if got, expected := assertConverts(t, newReadFunc(t, file), o), mustRead(t, file, o); got.Blocks == nil || !strings.HasPrefix(got.Description, expected.Description) {
			t.Errorf("got  %s\nwant %s", got.Description, expected.Description)
		}
	}
}

func TestConversionOfPublicFiles(t *testing.T) {
	requireHDF5(t)
	maxSize := 1 << 20 // in bytes, and in entries
	if testing.Short() {
		maxSize = 1 << 17
	}
	for _, path := range slices.Concat(findPublicFiles(t, "tenx_v?/*"), findPublicFiles(t, "h5ad/*"), findPublicFiles(t, "formats_*/*")) {
		read := func(o Options) (*Input, error) { return ReadFile(t.Context(), path, o) }
		if info, err := os.Stat(path); err == nil && info.Size() >= int64(maxSize) {
			continue
		}
		if in, err := read(Options{Sparse: true}); err == nil && in.Bytes < int64(maxSize) {
			if rows, cols := in.X().Dims(); rows*cols < maxSize {
				t.Run(filepath.Base(path), func(t *testing.T) { assertConverts(t, read, Options{}) })
			}
		}
	}
}

func TestFailedConversionLeavesNothing(t *testing.T) {
	c := Conversion{Output: filepath.Join(t.TempDir(), "x.npy")}
	coo := func(rows []byte) string {
		return string(sparseNPZ(t, "coo", 2, 2, map[string][]byte{"data": ints(1, 1), "row": rows, "col": ints(0, 1)}))
	}
	for file, part := range map[string]string{
		strings.Repeat("1,2\n", 100_000) + "3\n":                                        "line 100001",
		"%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 2 1\n2 1 1\n":        "both sides",
		string(makeGzip(t, encodeMatrix(t, randomMatrix(9, 9, matrix.F32), NPY)))[:200]: "truncated",
		coo(ints(0, 2)): "row[1] is 2",
		coo(ints(0)):    "1, 2 and 2 entries",
	} {
		_, err := c.Run(t.Context(), Options{}, newReadFunc(t, []byte(file)))
		assertInputError(t, err, part)
		assertOnlyFiles(t, c.Output)
	}
}

func TestConversionNeverReplacesItsInput(t *testing.T) {
	dir, x := t.TempDir(), randomMatrix(9, 7, matrix.F32)
	path := filepath.Join(dir, "in.npy")
	if err := os.WriteFile(path, encodeMatrix(t, x, NPY), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Conversion{Output: path, Force: true}.File(t.Context(), path, Options{})
	assertInputError(t, err, "in.npy")

	c := Conversion{Output: filepath.Join(dir, "out.npy")}
	if _, err := c.File(t.Context(), path, Options{}); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{path, c.Output} {
		assertEntries(t, mustOpen(t, name, Options{}).Matrix, 7, getEntries(x))
	}
}
