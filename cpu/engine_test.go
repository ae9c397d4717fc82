package cpu

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/internal/backend"
	"betanmf/internal/backend/conformance"
	"betanmf/internal/backend/reference"
	"betanmf/internal/inputerror"
	"betanmf/internal/kernel"
	"betanmf/matrix"
)

var precisions = []matrix.Precision{matrix.F32, matrix.F64}

func eachLevel(t *testing.T, test func(*testing.T, kernel.Level)) {
	for level := kernel.Portable; level <= kernel.AVX512; level++ {
		t.Run(level.String(), func(t *testing.T) {
			if level > kernel.Best() {
				t.Skip("the processor lacks", level)
			}
			t.Parallel()
			test(t, level)
		})
	}
}

func newTestEngine(p backend.Problem, level kernel.Level) denseEngine {
	return denseEngine{p, level, new(tileStore)}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fillRandom sets the entries of x to float32 numbers in (0, scale].
func fillRandom(x *matrix.Dense, scale float64) *matrix.Dense {
	m, n := x.Dims()
	for i := range m * n {
		x.Set(i/n, i%n, backend.Random(1, 2, i, 1)*scale)
	}
	return x
}

func generateInitialFactors(x matrix.Matrix, k int) backend.Factors {
	m, n := x.Dims()
	return backend.RandomFactors(m, n, k, 3, 1)
}

var twoSteps = backend.Steps{Momenta: make([]float64, 2)}

// fit returns the factors and the loss after two iterations from startFor.
func fit(t *testing.T, h denseEngine, k int, beta float64) (backend.Factors, float64) {
	t.Helper()
	r, err := h.NewRun(k, backend.NewRule(beta, h.problem.Precision))
	must(t, err)
	defer r.Close()
	must(t, r.SetFactors(backend.Current, generateInitialFactors(h.problem.X, k)))
	must(t, r.Iterate(twoSteps))
	f, errFactors := r.Factors(backend.Current)
	loss, errLoss := r.Divergence(beta)
	must(t, errors.Join(errFactors, errLoss))
	return f, loss
}

// matchReference fits an X whose scale is 1.
func matchReference(t *testing.T, h denseEngine, k int, beta float64) backend.Factors {
	t.Helper()
	x, p := h.problem.X, h.problem.Precision
	f, loss := fit(t, h, k, beta)
	run := reference.New(x, k, backend.NewRule(beta, p), generateInitialFactors(x, k))
	exact := run.Iterate(twoSteps)
	got, tolerance := slices.Concat(f.W, f.H, []float64{loss}), 200*p.Epsilon()
	for i, expected := range slices.Concat(exact.W, exact.H, []float64{run.Divergence(beta)}) {
		if !(math.Abs(got[i]-expected) <= tolerance*max(expected, tolerance)) { // the loss may be rounding alone
			m, n := x.Dims()
			t.Fatalf("%d×%d k=%d β=%g %v: number %d of W, H and the loss is %g, expected %g", m, n, k, beta, p, i, got[i], expected)
		}
	}
	return f
}

func areFactorsEqual(a, b backend.Factors) bool {
	return slices.Equal(a.W, b.W) && slices.Equal(a.H, b.H)
}

func TestConformance(t *testing.T) {
	eachLevel(t, func(t *testing.T, level kernel.Level) {
		conformance.Run(t, func(p backend.Problem) (backend.Engine, error) { return newTestEngine(p, level), nil })
	})
}

func TestSparseConformance(t *testing.T) {
	eachLevel(t, func(t *testing.T, level kernel.Level) {
		conformance.RunSparse(t, func(p backend.Problem) (backend.Engine, error) {
			return newSparseEngine(newTestEngine(p, level), p.ImplicitValue())
		})
	})
}

// Bands, at rank one, and row-major strips read X in place or copy it, by its width,
// its storage and its scale.
func TestLongRowsAreTheSameInAnyStorageAndUnits(t *testing.T) {
	eachLevel(t, func(t *testing.T, level kernel.Level) {
		for _, size := range [][3]int{{1, 200, 1}, {131, 201, 1}, {9, 1024, 1}, {203, 1100, 1}, {3, 9001, 1}, {131, 101, 31}, {70, 67, 15}} {
			for _, p := range precisions {
				problem := backend.Problem{X: fillRandom(matrix.Zeros(size[0], size[1], p), 1), Scale: 1, Precision: p}
				expected := matchReference(t, newTestEngine(problem, level), size[2], 2)
				for _, storage := range precisions {
					for _, problem.Scale = range []float64{0x1p-90, 0x1p-20, 0x1p20, 0x1p90} {
						problem.X = fillRandom(matrix.Zeros(size[0], size[1], storage), 1/problem.Scale)
						if got, _ := fit(t, newTestEngine(problem, level), size[2], 2); !areFactorsEqual(got, expected) {
							t.Errorf("%v in %v: other factors from %v storage at scale %g", size, p, storage, problem.Scale)
						}
					}
				}
			}
		}
	})
}

func TestRowMajorProductSpansSeveralDepths(t *testing.T) {
	problem := backend.Problem{X: fillRandom(matrix.Zeros(rowMajorDepth+9, rowMajorDepth+5, matrix.F32), 1), Scale: 1}
	r := newRun[float32](newTestEngine(problem, kernel.Best()), 32, backend.NewRule(2, matrix.F32))
	defer r.Close()
	must(t, r.SetFactors(backend.Current, generateInitialFactors(problem.X, 32)))
	got, _, err := r.Sums(backend.W)
	must(t, err)
	var expected mat.Dense
	expected.Mul(problem.X, mat.NewDense(r.h.rows, 32, generateInitialFactors(problem.X, 32).H))
	if r.gram.rows == nil || !floats.EqualApprox(got, expected.RawMatrix().Data, 1e-5) {
		t.Errorf("X·H starts %v, expected %v", got[:3], expected.RawRowView(0)[:3])
	}
}

func TestSubnormalEntriesCountWhenScaledUp(t *testing.T) {
	eachLevel(t, func(t *testing.T, level kernel.Level) {
		tiny := fillRandom(matrix.Zeros(20, 30, matrix.F32), 0x1p-128)
		for _, p := range []backend.Problem{{Scale: 0x1p128, Precision: matrix.F32}, {Scale: 1, Precision: matrix.F64}} {
			p.X = tiny.Copy(matrix.F64)
			expected, _ := fit(t, newTestEngine(p, level), 2, 1)
			p.X = tiny
			if got, _ := fit(t, newTestEngine(p, level), 2, 1); !areFactorsEqual(got, expected) || slices.Min(got.W) == 0 {
				t.Errorf("%v at scale %g: W is %v, expected %v", p.Precision, p.Scale, got.W, expected.W)
			}
		}
	})
}

// The conformance suite cannot have more threads than the machine has cores.
func TestSameBitsOnManyCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	for _, c := range []struct {
		m, n, k int
		beta    float64
	}{{4500, 700, 40, 2}, {4500, 300, 9, 0.5}, {150, 9000, 30, 1}, {40000, 38, 3, 2}, {3000, 1500, 1, 2}} {
		problem := backend.Problem{X: fillRandom(matrix.Zeros(c.m, c.n, matrix.F32), 1), Scale: 1, Threads: 1}
		expected, expectedLoss := fit(t, newTestEngine(problem, kernel.Best()), c.k, c.beta)
		for _, problem.Threads = range []int{3, 16} {
			if got, loss := fit(t, newTestEngine(problem, kernel.Best()), c.k, c.beta); !areFactorsEqual(got, expected) || loss != expectedLoss {
				t.Errorf("%+v: %d threads give other bits than one", c, problem.Threads)
			}
		}
	}
}

func TestSmallProblemsStayOnOneThread(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	for _, c := range []struct{ m, n, threads int }{{20, 30, 1}, {2000, 1000, 8}} {
		problem := backend.Problem{X: matrix.Zeros(c.m, c.n, matrix.F32), Scale: 1}
		r := newRun[float32](newTestEngine(problem, kernel.Best()), 4, backend.NewRule(1, matrix.F32))
		r.Close()
		if len(r.workers) != c.threads {
			t.Errorf("%d×%d ran on %d threads, expected %d", c.m, c.n, len(r.workers), c.threads)
		}
	}
}

func TestMemoryIsASmallFractionOfX(t *testing.T) {
	for _, size := range [][2]int{{4096, 1024}, {512, 8192}} {
		x := matrix.Zeros(size[0], size[1], matrix.F64) // which an F32 run must not convert as a whole
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		fit(t, newTestEngine(backend.Problem{X: x, Scale: 2, Threads: 2}, kernel.Best()), 4, 0.5)
		runtime.ReadMemStats(&after)
		if share := float64(after.TotalAlloc-before.TotalAlloc) / float64(4*size[0]*size[1]); share > 0.15 {
			t.Errorf("%v: a fit allocated %.2f of the size of X", size, share)
		}
	}
}

func TestFactorsAreCheckedAndFlushed(t *testing.T) {
	r := newRun[float32](newTestEngine(backend.Problem{X: matrix.Zeros(2, 1, matrix.F32), Scale: 1}, kernel.Portable), 1, backend.NewRule(2, matrix.F32))
	defer r.Close()
	if r.SetFactors(backend.Current, backend.Factors{W: []float64{1}, H: []float64{1}}) == nil {
		t.Error("a short W was accepted")
	}
	must(t, r.SetFactors(backend.Current, backend.Factors{W: []float64{0x1p-130, 0x1p-126}, H: []float64{1}}))
	got, err := r.Factors(backend.Current)
	must(t, err)
	if expected := []float64{0, 0x1p-126}; !slices.Equal(got.W, expected) {
		t.Errorf("W is %v, expected %v", got.W, expected)
	}
}

func TestEnvironmentCapsTheInstructionSet(t *testing.T) {
	for value, limit := range map[string]kernel.Level{"": kernel.AVX512, "avx512": kernel.AVX512, "AVX2": kernel.AVX2, "portable": kernel.Portable} {
		t.Setenv(kernel.LevelVariable, value)
		e, err := NewEngine(backend.Problem{})
		must(t, err)
		if expected := min(limit, kernel.Best()); e.(denseEngine).level != expected || !strings.HasSuffix(Name(), fmt.Sprintf(" (%v)", expected)) {
			t.Errorf("%q gives %v, named %q; expected %v", value, e.(denseEngine).level, Name(), expected)
		}
	}
	t.Setenv(kernel.LevelVariable, "sse")
	if _, err := NewEngine(backend.Problem{}); !errors.Is(err, inputerror.ErrInput) {
		t.Errorf("an unknown instruction set gives %v", err)
	}
}

func TestCostModelOrdersJobsByWork(t *testing.T) {
	base := IterationSeconds(4000, 3000, 20, 1, matrix.F32, 2)
	for name, seconds := range map[string]float64{
		"more rows":     IterationSeconds(8000, 3000, 20, 1, matrix.F32, 2),
		"a higher rank": IterationSeconds(4000, 3000, 40, 1, matrix.F32, 2),
		"a general β":   IterationSeconds(4000, 3000, 20, 0.3, matrix.F32, 2),
		"fewer threads": IterationSeconds(4000, 3000, 20, 1, matrix.F32, 1),
	} {
		if !(seconds > base) {
			t.Errorf("%s: %g s, against %g s", name, seconds, base)
		}
	}
	if one, many := IterationSeconds(9, 9, 2, 2, matrix.F32, 1), IterationSeconds(9, 9, 2, 2, matrix.F32, 64); one != many {
		t.Errorf("a tiny job takes %g s on one thread and %g s on many", one, many)
	}
}
