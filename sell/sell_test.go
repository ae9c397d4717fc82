package sell_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"betanmf/internal/inputerror"
	"betanmf/internal/kernel"
	"betanmf/internal/selltest"
	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/sell"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func convert[T matrix.Scalar](_ *testing.T, c matrix.Compressed[T], o sell.Options) selltest.Products[T] {
	return must(sell.New(c, o))
}

func TestProductsMatchCSR(t *testing.T) {
	for level, name := range []string{"portable", "avx2", "avx512"} {
		t.Run(name, func(t *testing.T) {
			if kernel.Level(level) > kernel.Best() {
				t.Skip("the processor lacks", name)
			}
			t.Setenv(kernel.LevelVariable, name)
			selltest.Run(t, convert[float32])
			selltest.Run(t, convert[float64])
			selltest.Run(t, convert[complex64])
			selltest.Run(t, convert[complex128])
		})
	}
}

func TestDoubleTransposeIsIdentity(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, shape := range selltest.Shapes {
		for _, o := range selltest.Layouts {
			c := selltest.Skewed[float32](rng, shape[0], shape[1], false)
			got := must(must(must(sell.New(c, o)).Transpose(o)).Transpose(sell.Options{})).Compressed()
			if got.Rows != c.Rows || got.Cols != c.Cols || !slices.Equal(got.Starts, c.Starts) || !slices.Equal(got.Indices, c.Indices) || !slices.Equal(got.Values, c.Values) {
				t.Errorf("%v %+v: the matrix changed", shape, o)
			}
		}
	}
}

func TestResultIsIndependentOfThreadCount(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	c := selltest.Skewed[float32](rng, 1500, 2000, true)
	for i := range c.Values {
		c.Values[i] = rng.Float32()
	}
	var results []any
	for _, threads := range []int{1, 5} {
		a, y, block := must(sell.New(c, sell.Options{Threads: threads})), make([]float32, 1500), make([]float32, 1500*3)
		dots := must(a.MulVecDots(y, c.Values[:2000], c.Values[:1500]))
		results = append(results, []any{a.Indices, a.Values, y, dots, block, a.MulBlock(block, c.Values[:2000*3], 3)})
	}
	if !reflect.DeepEqual(results[0], results[1]) {
		t.Error("five threads give other bits than one")
	}
}

func TestLongRowIsSplitAndTasksAreBalanced(t *testing.T) {
	lengths := slices.Repeat([]int32{3}, 1000)
	lengths[500] = 100_000
	cut, firstUnsplit := must(sell.NewLayout(lengths, 100_000, 8, sell.Options{C: 32})), must(sell.NewLayout(lengths, 100_000, 8, sell.Options{C: 32, MaxLength: sell.All}))
	if cut.Occupancy() < 0.95 || firstUnsplit.Occupancy() > 0.04 {
		t.Errorf("the occupancy is %g, and %g with the row whole", cut.Occupancy(), firstUnsplit.Occupancy())
	}
	for task := range 8 {
		first, end := cut.Span(task, 8)
		if fraction := float64(cut.Starts[end]-cut.Starts[first]) / float64(cut.Size()); fraction > 0.2 {
			t.Errorf("task %d of 8 has %.2f of the entries", task, fraction)
		}
	}
}

func TestDefaultSigmaIsNoLargerThanNeeded(t *testing.T) {
	even, uneven := slices.Repeat([]int32{5}, 10_000), make([]int32, 10_000)
	for i := range uneven {
		uneven[i] = int32(1 + i*i%97)
	}
	for _, c := range []struct {
		lengths               []int32
		c, minSigma, maxSigma int
	}{{even, 8, 1, 1}, {uneven, 8, 64, 4096}, {even[:2], 2, 1, 1}} {
		l := must(sell.NewLayout(c.lengths, 100, 8, sell.Options{}))
		if l.C != c.c || l.Sigma < c.minSigma || l.Sigma > c.maxSigma || l.Occupancy() < 0.95 {
			t.Errorf("C=%d and σ=%d give the occupancy %g; expected C=%d and σ from %d to %d", l.C, l.Sigma, l.Occupancy(), c.c, c.minSigma, c.maxSigma)
		}
	}
}

func TestOccupancyOfClassic(t *testing.T) {
	data := os.Getenv("BETANMF_DATA")
	if data == "" {
		t.Skip("BETANMF_DATA does not name the directory of public data")
	}
	in := must(matio.ReadFile(t.Context(), filepath.Join(data, "classic", "classic.mat"), matio.Options{Sparse: true, Key: "X"}))
	documents := matrix.Arrays[float32](in.Sparse)
	if documents.Rows > documents.Cols {
		documents = documents.T()
	}
	for _, c := range []struct {
		rows matrix.Compressed[float32]
		want [3]float64
	}{{documents, [3]float64{0.464, 0.816, 0.980}}, {documents.T(), [3]float64{0.136, 0.366, 0.906}}} {
		for i, sigma := range []int{1, 256, sell.All} {
			a := must(sell.New(c.rows, sell.Options{C: 32, Sigma: sigma, MaxLength: sell.All}))
			if math.Abs(a.Occupancy()-c.want[i]) > 5e-4 {
				t.Errorf("%d rows, σ=%d: the occupancy is %.4f, want %.3f", a.Rows, sigma, a.Occupancy(), c.want[i])
			}
		}
		if got := must(sell.New(c.rows, sell.Options{C: 32})).Occupancy(); got < c.want[2]-0.03 {
			t.Errorf("%d rows: the occupancy is %.3f with σ and the cuts left to the package", c.rows.Rows, got)
		}
	}
}

func TestInvalidInputIsRejected(t *testing.T) {
	c := matrix.Compressed[float64]{Rows: 2, Cols: 2, Starts: []int64{0, 1, 2}, Indices: []int32{0, 1}, Values: []float64{1, 2}}
	a, v := must(sell.New(c, sell.Options{})), make([]float64, 6)
	_, wideC := sell.New(c, sell.Options{C: sell.MaxC + 1})
	_, negative := sell.New(c, sell.Options{Sigma: -1})
	_, zIsY := a.MulVecDots(v[:2], v[2:4], v[:2])
	c.Indices = []int32{0, 2}
	_, outside := sell.New(c, sell.Options{})
	for i, err := range []error{wideC, negative, zIsY, outside, a.MulVec(v[:2], v[2:5]), a.MulVec(v[:2], v[1:3]), a.MulBlock(nil, nil, 0)} {
		if !errors.Is(err, inputerror.ErrInput) {
			t.Errorf("case %d gave %v", i, err)
		}
	}
}
