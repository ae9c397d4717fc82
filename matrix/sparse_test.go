package matrix

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"betanmf/internal/inputerror"
)

// randomTriplets has duplicates, zeros, negatives and NaNs, in the given order.
func randomTriplets(t *testing.T, rng *rand.Rand, order string) (*Sparse, *Dense) {
	t.Helper()
	rows, cols := 1+rng.IntN(9), 1+rng.IntN(9)
	places := make([]Index, rng.IntN(4*rows*cols))
	for e := range places {
		places[e] = Index{rng.IntN(rows), rng.IntN(cols)}
	}
	slices.SortStableFunc(places, func(a, b Index) int { return map[string]int{"rows": a.Row - b.Row, "columns": a.Col - b.Col}[order] })
	expected := Zeros(rows, cols, F64)
	var is, js []int32
	var values []float64
	for _, position := range places {
		v := []float64{0, 1, 2, 3, 5, 8, -1, math.NaN()}[rng.IntN(6+rows%3)]
		is, js, values = append(is, int32(position.Row)), append(js, int32(position.Col)), append(values, v)
		expected.Set(position.Row, position.Col, expected.At(position.Row, position.Col)+v)
	}
	c, err := FromTriplets(rows, cols, is, js, values)
	if err != nil {
		t.Fatal(err)
	}
	s, err := NewSparse(c, 0)
	if err != nil {
		t.Fatal(err)
	}
	return s, expected
}

func assertEqualsDense(t *testing.T, name string, got *Sparse, expected *Dense) {
	t.Helper()
	if rows, cols := got.Dims(); rows != expected.rows || cols != expected.cols || got.Precision() != expected.Precision() {
		t.Fatalf("%s: %d×%d in %v, expected %d×%d in %v", name, rows, cols, got.Precision(), expected.rows, expected.cols, expected.Precision())
	}
	expanded := got.Dense(0)
	for position := range expected.rows * expected.cols {
		i, j := position/expected.cols, position%expected.cols
		for _, v := range []float64{got.At(i, j), expanded.At(i, j)} {
			if w := expected.At(i, j); v != w && (!math.IsNaN(v) || !math.IsNaN(w)) {
				t.Fatalf("%s: entry (%d, %d) is %v, expected %v", name, i, j, v, w)
			}
		}
	}
	if a, b := got.Summarize(0), expected.Summarize(0); a != b {
		t.Fatalf("%s: the summary is %+v, expected %+v", name, a, b)
	}
}

func TestSparseActsAsDense(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for trial := range 300 {
		s, d := randomTriplets(t, rng, []string{"rows", "columns", "none"}[trial%3])
		assertEqualsDense(t, "triplets", s, d)
		assertEqualsDense(t, "copy", s.Copy(F32), d.Copy(F32))
		assertEqualsDense(t, "transpose", Of(s.T()).(*Sparse), d.Copy(F64).TransposeInPlace(0))
		assertEqualsDense(t, "from dense", d.Sparse(false, 0), d)
		assertEqualsDense(t, "from dense, hidden", d.Sparse(true, 0), d)

		rows, cols := rng.Perm(d.rows)[:1+d.rows/2], rng.Perm(d.cols)[:1+d.cols/2]
		slices.Sort(rows)
		slices.Sort(cols)
		assertEqualsDense(t, "keep", s.Copy(F64).Keep(rows, cols), d.Select(rows, cols))

		c := Arrays[float64](s.Copy(F64))
		resized := Zeros(1+rng.IntN(9), 1+rng.IntN(9), F64)
		for position := range d.rows * d.cols {
			if i, j := position/d.cols, position%d.cols; i < resized.rows && j < resized.cols {
				resized.Set(i, j, d.At(i, j))
			}
		}
		if err := errors.Join(c.Resize(resized.Dims()), c.Check()); err != nil {
			t.Fatal(err)
		}
		assertEqualsDense(t, "resize", wrapCompressed(c), resized)

		scale := func(i, j int, v float64) float64 { return v * float64(i+2*j) }
		s.Apply(0, scale)
		d.Apply(0, scale)
		assertEqualsDense(t, "apply", s, d)
		s.MarkZerosMissing()
		d.Apply(0, func(_, _ int, v float64) float64 { return v * v / v })
		assertEqualsDense(t, "hide zeros", s, d)
	}
}

func TestCorruptArraysAreNamed(t *testing.T) {
	for expected, damage := range map[string]func(*Compressed[float32]){
		"indptr has 2 offsets":      func(c *Compressed[float32]) { c.Starts = c.Starts[:2] },
		"indptr runs from 0 to 9":   func(c *Compressed[float32]) { c.Starts[2] = 9 },
		"indptr[2] is 3":            func(c *Compressed[float32]) { c.Starts[1] = 7 },
		"indices[1] is 3":           func(c *Compressed[float32]) { c.Indices[1] = 3 },
		"indices[2] is -1":          func(c *Compressed[float32]) { c.Indices[2] = -1 },
		"and data has 2":            func(c *Compressed[float32]) { c.Values = c.Values[:2] },
		"cannot be 2×2147483648000": func(c *Compressed[float32]) { c.Cols = 2147483648000 },
	} {
		c := Compressed[float32]{2, 3, false, []int64{0, 2, 3}, []int32{0, 2, 1}, []float32{1, 2, 3}}
		damage(&c)
		if _, err := NewSparse(c, 0); !errors.Is(err, inputerror.ErrInput) || !strings.Contains(err.Error(), expected) {
			t.Errorf("the error is %v, expected one with %q", err, expected)
		}
	}
}
