package matio

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"betanmf/internal/intmath"
	"betanmf/internal/unsafeslice"
	"betanmf/matio/internal/core"
	"betanmf/matrix"
)

// The storage follows the density of the whole, wherever the nonzeros lie.
func TestMostlyZeroInputIsBuiltSparse(t *testing.T) {
	m, n := 1201, 1003
	if testing.Short() {
		m, n = 601, 503 // still more than one task of any kind
	}
	for name, c := range map[string]struct {
		density func(i, j int) float64
		sparse  bool
	}{
		"thin":           {func(_, _ int) float64 { return 0.03 }, true},
		"dense corner":   {func(i, j int) float64 { return float64(intmath.Bit(i < m/3 && j < n/2)) }, true},
		"over a fifth":   {func(_, _ int) float64 { return 0.21 }, false},
		"empty at first": {func(i, j int) float64 { return float64(intmath.Bit(i > m/3 && j > n/3)) }, false},
		"full":           {func(_, _ int) float64 { return 1 }, false},
	} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			byRow, byColumn, expected := make([]float32, m*n), make([]float32, m*n), make([]float64, m*n)
			var text []byte
			for offset := range expected {
				if random.Float64() < c.density(offset/n, offset%n) {
					expected[offset] = float64(1 + random.IntN(9))
				}
				byRow[offset], byColumn[offset%n*m+offset/n] = float32(expected[offset]), float32(expected[offset])
				text = append(text, '0'+byte(expected[offset]), ",\n"[intmath.Bit(offset%n == n-1)])
			}
			shape := fmt.Sprint(m, ", ", n)
			for _, file := range [][]byte{text, npyFile("'<f4'", "False", shape, unsafeslice.As[byte](byRow)), npyFile("'<f4'", "True", shape, unsafeslice.As[byte](byColumn))} {
				o := Options{Sparse: true, Threads: 3}
				fromFile, err := ReadFile(t.Context(), writeTempFile(t, file), o)
				if err != nil {
					t.Fatal(err)
				}
				for _, in := range []*Input{fromFile, mustRead(t, file, o)} {
					if assertEntries(t, matrix.FromGonum(in.X()), n, expected); (in.Sparse != nil) != c.sparse {
						t.Errorf("a %s is a %T", in.Description, in.X())
					}
				}
			}
		})
	}
}

func TestSparseTableKeepsLabelsMissingEntriesAndRange(t *testing.T) {
	text := "g,a,b,c,d,e,f\np,0,-0,NA,0,0,0\nq,0,0,0,0,0,1e-50\nr,2,0,0,0,0,0\ns,0,0,0,0,0,0\nTotal,2,0,0,0,0,1e-50\n"
	x := mustRead(t, text, Options{Sparse: true}).Sparse
	if x == nil || x.Stored() != 3 || !math.IsNaN(x.At(0, 2)) || x.At(1, 5) != 1e-50 || !slices.Equal(x.RowLabels, []string{"p", "q", "r", "s"}) || len(x.ColLabels) != 6 {
		t.Errorf("%+v", x)
	}
}

func TestWideningABufferedArrayDoesNotDependOnThreads(t *testing.T) {
	for _, offset := range []int{0, 9} {
		x := randomMatrix(10, core.ChunkEntries, matrix.F64)
		x.Set(offset, 0, 1e-200)
		file := encodeMatrix(t, x, NPY)
		assertEntries(t, mustRead(t, file, Options{Sparse: true, Threads: 4}).Matrix, core.ChunkEntries, getEntries(mustRead(t, file, Options{Threads: 1}).Matrix))
	}
}

func TestComplexArrayIsTakenOnRequest(t *testing.T) {
	body := encode(binary.BigEndian, []complex64{3 + 4i, -1, 0, 2i})
	file := npyFile("'>c8'", "True", "2, 2", body)
	assertReadsAs(t, file, Options{Complex: Magnitude}, 2, []float64{5, 0, 1, 2})
	assertReadsAs(t, body, Options{Complex: Power, Raw: RawOptions{Rows: 1, Cols: 4, Dtype: ">complex64"}}, 4, []float64{25, 1, 0, 4})
	assertRejected(t, file, Options{Complex: "phase"}, "Complex")
	long := npyOf("<c8", "100, 100", make([]complex64, 10000))
	assertRejected(t, long[:len(long)-1], Options{Complex: Power}, "truncated")
	assertRejected(t, append(long, 0), Options{Complex: Power}, "one array")
}

// The layout of a wide table is inferred from its edges. The result must equal that of inference from all columns.
func TestWideTable(t *testing.T) {
	const n = 8242 // the layout of a table with over 8,192 columns is inferred from its edges
	var names, rows []string
	var expected []float64
	for j := range n {
		names = append(names, fmt.Sprint("c", j))
	}
	random := rand.New(rand.NewPCG(5, 6))
	for _, label := range smallRows {
		for range n {
			expected = append(expected, float64(random.IntN(40))/4)
			label += fmt.Sprint(",", expected[len(expected)-1])
		}
		rows = append(rows, label)
	}
	header, body := strings.Join(names, ","), strings.Join(rows, "\n")
	for _, text := range []string{"g," + header + "\n" + body, "Title\n" + header + "\n" + body, "g," + header + ",note\n" + strings.Join(rows, ",x\n") + ",x"} {

		x := mustRead(t, text, float64Options).Matrix
		assertEntries(t, x, n, expected)
		assertLabels(t, x, smallRows, names)
	}
	text := "g," + header + "\n" + body
	x := mustRead(t, text, withTable(TableOptions{Drop: []string{"c0", "c4000", "5002", fmt.Sprint(n + 1)}})).Matrix
	assertLabels(t, x, smallRows, slices.Concat(names[1:4000], names[4001:5000], names[5001:n-1]))
	assertRejected(t, text+",1", float64Options, "line 4")
	assertRejected(t, text[:len(text)-5000], float64Options, "line 4", "truncated")
	assertRejected(t, text, withTable(TableOptions{Drop: []string{"z"}}), fmt.Sprint("from 1 to ", n+1))
}
