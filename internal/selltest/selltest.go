// Package selltest checks the products of SELL-C-σ, on any device, against plain loops over CSR and CSC.
package selltest

import (
	"fmt"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"betanmf/matrix"
	"betanmf/sell"
)

// Products is a converted matrix under test.
type Products[T matrix.Scalar] interface {
	MulVecDots(y, x, z []T) (sell.Dots, error)
	MulBlock(y, x []T, width int) error
}

// Layouts covers the boundary cases of SIMD vectors, chunks and pieces.
var Layouts = []sell.Options{
	{}, {C: 1, Sigma: 1}, {C: 3, Sigma: 7, MaxLength: 5}, {C: 4, MaxLength: 1}, {C: 8, Sigma: 1, MaxLength: sell.All},
	{C: 8, Sigma: sell.All, MaxLength: 16}, {C: 32, Sigma: 64, MaxLength: 3}, {C: 40, Sigma: 100},
}

// Shapes lists the matrix dimensions to test, as rows and columns.
var Shapes = [][2]int{{1, 1}, {0, 3}, {3, 0}, {5, 700}, {700, 5}, {67, 67}, {300, 1001}}

// ToComplex converts any scalar to complex128.
func ToComplex[T matrix.Scalar](v T) complex128 {
	value := reflect.ValueOf(v)
	if value.CanFloat() {
		return complex(value.Float(), 0)
	}
	return value.Complex()
}

// fromComplex returns v as a T, without its imaginary part if T is real.
func fromComplex[T matrix.Scalar](v complex128) (out T) {
	if value := reflect.ValueOf(&out).Elem(); value.CanFloat() {
		value.SetFloat(real(v))
	} else {
		value.SetComplex(v)
	}
	return out
}

// generateVector returns small integers, whose sums of products are exact in any order.
func generateVector[T matrix.Scalar](rng *rand.Rand, length int) []T {
	var choices [15 * 15]T // real and imaginary parts from −7 to 7
	for i := range choices {
		choices[i] = fromComplex[T](complex(float64(i%15-7), float64(i/15-7)))
	}
	v := make([]T, length)
	for i := range v {
		v[i] = choices[rng.IntN(len(choices))]
	}
	return v
}

// Skewed returns a matrix in CSR or CSC whose rows or columns include full, short and empty ones.
func Skewed[T matrix.Scalar](rng *rand.Rand, rows, cols int, byColumn bool) matrix.Compressed[T] {
	c := matrix.Compressed[T]{Rows: rows, Cols: cols, ByColumn: byColumn, Starts: []int64{0}}
	majorCount, length := c.MajorMinorDims()
	for range majorCount {
		density := min(0.05/rng.Float64(), 1) * float64(min(rng.IntN(8), 1))
		for j := range length {
			if rng.Float64() < density || j == 1 && density > 0 {
				c.Indices = append(c.Indices, int32(j))
			}
		}
		c.Starts = append(c.Starts, int64(len(c.Indices)))
	}
	c.Values = generateVector[T](rng, len(c.Indices))
	return c
}

// Multiply is the reference product of c with a row-major block of width vectors.
func Multiply[T matrix.Scalar](c matrix.Compressed[T], x []T, width int) []T {
	y := make([]T, c.Rows*width)
	for major := range len(c.Starts) - 1 {
		indices, values := c.MajorVector(major)
		for e, v := range values {
			i, j := major, int(indices[e])
			if c.ByColumn {
				i, j = j, i
			}
			for b := range width {
				y[i*width+b] += v * x[j*width+b]
			}
		}
	}
	return y
}

// Run tests each shape under each layout. convert fails the test on an error.
func Run[T matrix.Scalar](t *testing.T, convert func(*testing.T, matrix.Compressed[T], sell.Options) Products[T]) {
	t.Run(fmt.Sprintf("%T", T(0)), func(t *testing.T) {
		rng := rand.New(rand.NewPCG(1, 2))
		for s, shape := range Shapes {
			for l, o := range Layouts {
				c := Skewed[T](rng, shape[0], shape[1], (s+l)%2 == 1)
				name, a := fmt.Sprintf("%v %+v", shape, o), convert(t, c, o)
				checkVector(t, name, a, c, rng)
				for _, width := range []int{1, 2 + l, 16, 41 + 8*l} {
					if testing.Short() && width > 16 && len(c.Values) > 10_000 {
						continue
					}
					x, y := generateVector[T](rng, c.Cols*width), generateVector[T](rng, c.Rows*width)
					if err := a.MulBlock(y, x, width); err != nil || !slices.Equal(y, Multiply(c, x, width)) {
						t.Errorf("%s: the product with %d vectors is wrong (%v)", name, width, err)
					}
				}
			}
		}
	})
}

func checkVector[T matrix.Scalar](t *testing.T, name string, a Products[T], c matrix.Compressed[T], rng *rand.Rand) {
	x, y, z := generateVector[T](rng, c.Cols), generateVector[T](rng, c.Rows), generateVector[T](rng, c.Rows)
	var expected sell.Dots
	for i, v := range Multiply(c, x, 1) {
		y, z := ToComplex(v), ToComplex(z[i])
		expected = sell.Dots{ZY: expected.ZY + cmplx.Conj(z)*y, YY: expected.YY + real(cmplx.Conj(y)*y), ZZ: expected.ZZ + real(cmplx.Conj(z)*z)}
	}
	if got, err := a.MulVecDots(y, x, z); err != nil || got != expected || !slices.Equal(y, Multiply(c, x, 1)) {
		t.Errorf("%s: the product is wrong, or its inner products %v are not %v (%v)", name, got, expected, err)
	}
	if c.Cols == 0 {
		return
	}
	x[0] = fromComplex[T](complex(math.NaN(), 0))
	_, err := a.MulVecDots(y, x, nil)
	if err != nil || !slices.EqualFunc(y, Multiply(c, x, 1), func(a, b T) bool { return a == b || cmplx.IsNaN(ToComplex(a)) && cmplx.IsNaN(ToComplex(b)) }) {
		t.Errorf("%s: a NaN in x spread through the padding (%v)", name, err)
	}
}
