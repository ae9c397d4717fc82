package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"betanmf/internal/backend"
	"betanmf/internal/objective"
	"betanmf/matrix"
)

func TestKernels(t *testing.T) {
	for level := Portable; level <= AVX512; level++ {
		t.Run(level.String(), func(t *testing.T) {
			if level > Best() {
				t.Skip("the processor lacks", level)
			}
			runAll[float32](t, level, matrix.F32)
			runAll[float64](t, level, matrix.F64)
		})
	}
}

type fixture[T matrix.Float] struct {
	Set[T]
	precision matrix.Precision
}

func runAll[T matrix.Float](t *testing.T, level Level, p matrix.Precision) {
	f := fixture[T]{For[T](level), p}
	for name, test := range map[string]func(*testing.T){
		"Multiply": f.multiply, "Load": f.load, "Transpose": f.transpose, "AddScaleAndDot": f.addScaleAndDot,
		"Terms": f.terms, "Update": f.update, "Loss": f.loss,
	} {
		t.Run(fmt.Sprint(p, "/", name), test)
	}
}

// grain is a length that the element-wise kernels take in either precision.
const grain = GrainBytes / 4

// newGuardedSlice returns n entries between guards. A kernel that reads a guard gets a
// NaN, and one that writes to it fails the test. The entries are not aligned.
func newGuardedSlice[T matrix.Float](t *testing.T, n int, entry func() float64) []T {
	const margin = 2*grain + 1
	all := slices.Repeat([]T{T(math.NaN())}, n+2*margin)
	for i := range n {
		all[margin+i] = T(entry())
	}
	t.Cleanup(func() {
		if slices.ContainsFunc(slices.Concat(all[:margin], all[margin+n:]), func(v T) bool { return !math.IsNaN(float64(v)) }) {
			t.Errorf("a guard of a buffer of %d was overwritten", n)
		}
	})
	return all[margin : margin+n : margin+n]
}

// drawExactNumbers draws numbers whose sums and products are exact.
func drawExactNumbers() func() float64 {
	rng := rand.New(rand.NewPCG(1, 2))
	return func() float64 { return float64(rng.IntN(10)) }
}

// drawMagnitudes draws numbers from 2^-bits to 2^bits, and the given fraction of zeros.
func drawMagnitudes(seed uint64, bits, zeros float64) func() float64 {
	rng := rand.New(rand.NewPCG(seed, 3))
	return func() float64 {
		if rng.Float64() < zeros {
			return 0
		}
		return math.Exp2(bits * (2*rng.Float64() - 1))
	}
}

// close allows an error of so many roundings, and the flushing of a subnormal.
func (f fixture[T]) close(got T, expected, roundings float64) bool {
	return math.Abs(float64(got)-expected) <= roundings*f.precision.Epsilon()*expected+MinNormal[T]()
}

func (f fixture[T]) multiply(t *testing.T) {
	draw := drawExactNumbers()
	for rows := 1; rows <= 15; rows++ {
		for cols := f.Lanes; cols <= 9*f.Lanes; cols += f.Lanes {
			depth, add, cRow, bRow := 1+(rows+cols/f.Lanes)%5, rows%2 == cols/f.Lanes%2, cols+3, cols+1
			for _, strides := range [][2]int{{depth, 1}, {1, rows}} {
				aRow, aStep := strides[0], strides[1]
				a, b, c := newGuardedSlice[T](t, rows*depth, draw), newGuardedSlice[T](t, depth*bRow-1, draw), newGuardedSlice[T](t, rows*cRow-3, draw)
				expected := slices.Clone(c)
				for i := range rows {
					if !add {
						clear(expected[i*cRow:][:cols])
					}
					for j := range cols {
						for d := range depth {
							expected[i*cRow+j] += a[i*aRow+d*aStep] * b[d*bRow+j]
						}
					}
				}
				if f.Multiply(c, cRow, a, aRow, aStep, b, bRow, rows, depth, cols, add, 0, 4096, 2); !slices.Equal(c, expected) {
					t.Fatalf("%d×%d×%d, strides %v, add %v: got %v, expected %v", rows, depth, cols, strides, add, c, expected)
				}
			}
		}
	}
}

func (f fixture[T]) load(t *testing.T) {
	for _, scale := range []float64{1, 0x1p-100, 0x1p140} {
		checkLoad(t, f.Load32, f.Lanes, scale)
		checkLoad(t, f.Load64, f.Lanes, scale)
	}
	checkLoad(t, f.Load64, f.Lanes, 0x1p-900)
}

func checkLoad[T, S matrix.Float](t *testing.T, load Load[T, S], lanes int, scale float64) {
	const rows = 3
	draw := drawExactNumbers()
	for cols := 1; cols <= 3*lanes; cols++ {
		width, srcRow := (cols+lanes-1)/lanes*lanes+cols%2*lanes, cols+2
		src := newGuardedSlice[S](t, rows*srcRow-2, func() float64 { return draw() / scale })
		dst, expected := newGuardedSlice[T](t, rows*width, draw), make([]T, rows*width)
		for i := range rows * cols {
			expected[i/cols*width+i%cols] = T(float64(src[i/cols*srcRow+i%cols]) * scale)
		}
		if load(dst, width, src, srcRow, rows, cols, scale, 0); !slices.Equal(dst, expected) {
			t.Fatalf("%d columns of %T at scale %g: got %v, expected %v", cols, src, scale, dst, expected)
		}
	}
}

func (f fixture[T]) transpose(t *testing.T) {
	for _, vectors := range [][2]int{{1, 1}, {1, 3}, {3, 2}} {
		rows, cols := vectors[0]*f.Lanes, vectors[1]*f.Lanes
		src, dst := newGuardedSlice[T](t, rows*(cols+1)-1, drawMagnitudes(1, 9, 0)), newGuardedSlice[T](t, cols*(rows+2)-2, drawExactNumbers())
		expected := slices.Clone(dst)
		for i := range rows {
			for j := range cols {
				expected[j*(rows+2)+i] = src[i*(cols+1)+j]
			}
		}
		if f.Transpose(dst, rows+2, src, cols+1, rows, cols, 0); !slices.Equal(dst, expected) {
			t.Errorf("%d×%d: got %v, expected %v", rows, cols, dst, expected)
		}
	}
}

func (f fixture[T]) addScaleAndDot(t *testing.T) {
	draw := drawExactNumbers()
	a, b := newGuardedSlice[T](t, 3*grain, draw), newGuardedSlice[T](t, 3*grain, draw)
	sums, product := make([]T, len(a)), 0.0
	for i := range a {
		sums[i], product = 3*(a[i]+b[i]), product+float64(a[i]*b[i])
	}
	if got := f.Dot(a, b); got != product {
		t.Errorf("the inner product is %g, expected %g", got, product)
	}
	x := newGuardedSlice[float64](t, 30, draw)
	for length, expected := 0, 0.0; length < len(x); length++ {
		if got := f.WideDot(a[:length], x); got != expected {
			t.Errorf("the wide inner product of %d is %g, expected %g", length, got, expected)
		}
		expected += float64(a[length]) * x[length]
	}
	f.Add(a, b)
	if f.Scale(a, 3); !slices.Equal(a, sums) {
		t.Errorf("the scaled sums are %v, expected %v", a, sums)
	}
}

// betas has one value or more for each kernel.
var betas = []float64{-2, -0.7, 0, 1e-30, 1e-6, 0.1, 0.3, 0.5, 0.999999, 1, 1.000001, 1.1, 1.5, 1.9, 2, 2.4, 3}

// powerRoundings is the error allowed in s^a, whose logarithm is rounded.
func powerRoundings(s, a float64) float64 { return 6 + 2*math.Abs(a*math.Log(s)) }

func (f fixture[T]) terms(t *testing.T) {
	for _, beta := range betas {
		rule := backend.NewRule(beta, f.precision)
		p, q := newGuardedSlice[T](t, 16*grain, drawMagnitudes(1, 30, 0.1)), newGuardedSlice[T](t, 16*grain, drawMagnitudes(2, 30, 0))
		if beta < 2 {
			q[0], q[1], p[1] = 0, 0, 0 // at the floor, and at the cap if β < 1
		}
		x, s := slices.Clone(p), slices.Clone(q)
		f.Terms(rule)(p, q)
		for i := range p {
			expectedP, expectedQ := rule.Terms(float64(x[i]), float64(s[i]))
			roundings := powerRoundings(max(float64(s[i]), rule.ModelFloor), beta-1)
			if !f.close(p[i], expectedP, roundings) || beta != 1 && !f.close(q[i], expectedQ, roundings) {
				t.Fatalf("β=%g x=%g s=%g: got %g and %g, expected %g and %g", beta, x[i], s[i], p[i], q[i], expectedP, expectedQ)
			}
		}
	}
}

func (f fixture[T]) update(t *testing.T) {
	for _, beta := range betas {
		rule := backend.NewRule(beta, f.precision).Step(backend.W, false)
		u, num, den := newGuardedSlice[T](t, 16*grain, drawMagnitudes(1, 40, 0.1)), newGuardedSlice[T](t, 16*grain, drawMagnitudes(2, 40, 0.1)), newGuardedSlice[T](t, 16*grain, drawMagnitudes(3, 40, 0.1))
		u[0], num[0], den[0] = 0, T(math.NaN()), T(math.Inf(1))
		before := slices.Clone(u)
		f.Update(rule)(u, num, den)
		for i := range u {
			expected := rule.Update(float64(before[i]), float64(num[i]), float64(den[i]))
			if expected == 0 && u[i] != 0 || expected != 0 && !f.close(u[i], expected, powerRoundings(min(float64(num[i]/den[i]), rule.RatioCap), rule.Gamma)) {
				t.Fatalf("β=%g: %g·(%g/%g)^γ gave %g, expected %g", beta, before[i], num[i], den[i], u[i], expected)
			}
		}
	}
}

// loss sets one entry at a time among padding, so that none can hide behind a larger.
func (f fixture[T]) loss(t *testing.T) {
	zero := func() float64 { return 0 }
	x, s := newGuardedSlice[T](t, grain, zero), newGuardedSlice[T](t, grain, zero)
	values := []T{0, 0x1p-120, 0x1.3p-70, 0x1.7p-20, 0.3, 1, 7, 0x1.1p30}
	for _, beta := range betas {
		loss := f.Loss(beta)
		for i := range len(values) * len(values) {
			at := i % grain
			x[at], s[at] = values[i/len(values)], values[i%len(values)]
			got, expected := loss(x, s, nil), objective.Divergence(beta, float64(x[at]), float64(s[at]))
			// Under this the solver's scaling leave nothing that counts.
			const negligible = 0x1p-90
			if defined := beta > 0 || x[at] > 0 && s[at] > 0; defined && got != expected && !(math.Abs(got-expected) <= 400*f.precision.Epsilon()*expected+negligible) {
				t.Errorf("β=%g: d(%g|%g) is %g, expected %g", beta, x[at], s[at], got, expected)
			}
			x[at], s[at] = 0, 0
		}
	}
}
