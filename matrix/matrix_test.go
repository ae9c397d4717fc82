package matrix

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/inputerror"
)

// summarizeNaively is Summarize, one entry at a time.
func summarizeNaively(d *Dense) Summary {
	s := Summary{Min: math.Inf(1), MinPositive: math.Inf(1)}
	for position := range d.rows * d.cols {
		v := d.At(position/d.cols, position%d.cols)
		switch {
		case math.IsNaN(v):
			s.NaNs.add(position, d.cols)
		case math.IsInf(v, 0):
			s.Infinities.add(position, d.cols)
		case v == 0:
			s.Zeros.add(position, d.cols)
		case v < 0:
			s.Negatives.add(position, d.cols)
		}
		if math.IsNaN(v) || math.IsInf(v, 0) {
			continue
		}
		if s.Min = min(s.Min, v); v > 0 {
			s.Fractional = s.Fractional || v != math.Trunc(v)
			s.MinPositive, s.Max, s.Sum, s.SumSquares = min(s.MinPositive, v), max(s.Max, v), s.Sum+v, s.SumSquares+v*v
		}
	}
	return s
}

func TestSummaryMatchesANaiveCount(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	specialValues := []float64{0, math.Copysign(0, -1), 0.5, -3, math.NaN(), math.Inf(1), math.Inf(-1)}
	for trial := range 60 {
		d := Zeros(1+rng.IntN(9), 1+rng.IntN(9), Precision(trial%2))
		if trial < 4 {
			d = Zeros(401, 403, Precision(trial%2)) // more than one task
		}
		for i := range d.rows {
			for j := range d.cols {
				d.Set(i, j, float64(1+rng.IntN(1000))/float64(1+trial%3/2*7)) // their sums are exact in any order
			}
		}
		for range rng.IntN(5) {
			d.Set(rng.IntN(d.rows), rng.IntN(d.cols), specialValues[rng.IntN(1+trial%len(specialValues))])
		}
		if got, expected := d.Summarize(3), summarizeNaively(d); got != expected {
			t.Errorf("trial %d: got %+v, expected %+v", trial, got, expected)
		}
	}
}

func TestGonumSharesStorageWhereItCan(t *testing.T) {
	g := mat.NewDense(2, 3, []float64{1, 2, 3, 4, 5, 6})
	d := FromGonum(g)
	d.Set(1, 2, 9)
	if g.At(1, 2) != 9 || d.Gonum().At(1, 2) != 9 || !mat.Equal(d.T(), g.T()) {
		t.Error("a contiguous matrix was not shared")
	}
	for _, a := range []mat.Matrix{g.T(), g.Slice(0, 2, 1, 3), d.Copy(F32)} {
		if !mat.Equal(FromGonum(a).Gonum(), a) {
			t.Errorf("a %T changed on the way", a)
		}
	}
}

func TestNewRejectsTheWrongNumberOfValues(t *testing.T) {
	for _, shape := range [][2]int{{2, 2}, {-1, -3}, {math.MaxInt, math.MaxInt}} {
		if _, err := New(shape[0], shape[1], make([]float32, 3)); !errors.Is(err, inputerror.ErrInput) {
			t.Errorf("%v: got %v", shape, err)
		}
	}
}

func BenchmarkSummarize(b *testing.B) {
	d := Zeros(1024, 1024, F32)
	for i := range d.f32 {
		d.f32[i] = rand.Float32()
	}
	b.SetBytes(4 << 20)
	for b.Loop() {
		d.Summarize(1)
	}
}
