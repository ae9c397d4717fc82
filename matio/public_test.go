package matio

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"betanmf/matrix"
)

// testdata/README.md says what the list holds.
func TestPublicFilesOfEachFormat(t *testing.T) {
	dir := filepath.Dir(findPublicFiles(t, "MANIFEST.tsv")[0])
	for line := range strings.Lines(string(readFixture(t, "public.tsv"))) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		t.Run(fields[0]+"/"+fields[1], func(t *testing.T) {
			if strings.Contains(fields[0], ".h5") || strings.Contains(fields[0], "hdf5") {
				requireHDF5(t)
			}
			in, err := ReadFile(t.Context(), filepath.Join(dir, fields[0]), Options{Precision: matrix.F64, Sparse: true, Key: fields[1], Complex: Magnitude})
			if fields[2] == "refused" {
				assertInputError(t, err)
				return
			} else if err != nil {
				t.Fatal(err)
			}
			var sum float64
			x := in.Sparse
			if x == nil {
				x = in.Matrix.Sparse(false, 0)
			}
			x.Each(func(i, j int, v float64) {
				if !math.IsNaN(v) {
					sum += v * float64((i+1)*(2*j+1))
				}
			})
			m, n := x.Dims()
			expected := strings.Fields(fields[2])
			if requested, _ := strconv.ParseFloat(expected[1], 64); fmt.Sprintf("%d×%d", m, n) != expected[0] || math.Abs(sum-requested) > 1e-7*math.Abs(requested) {
				t.Errorf("got %d×%d with the sum %.12g, expected %s", m, n, sum, fields[2])
			}
			if len(expected) > 2 && (x.RowLabels[m-1] != expected[2] || x.ColLabels[n-1] != expected[3]) {
				t.Errorf("the last labels are %q and %q, expected %q", x.RowLabels[m-1], x.ColLabels[n-1], expected[2:])
			}
		})
	}
}

func readFixture(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return content
}
