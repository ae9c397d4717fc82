package prepare_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/inputerror"
	"betanmf/matrix"
	"betanmf/prepare"
)

var na = math.NaN()

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func dense(cols int, values ...float64) *matrix.Dense {
	return must(matrix.New(len(values)/cols, cols, values))
}

func recipe(steps string, top int) prepare.Recipe {
	return prepare.Recipe{Normalize: must(prepare.ParseSteps(steps)), TopVariable: top}
}

func prepared(x *matrix.Dense, r prepare.Recipe, samplesInColumns bool) *matrix.Dense {
	return must(must(prepare.Learn(x, r, samplesInColumns, 0)).Apply(x, false))
}

func turned(x *matrix.Dense) *matrix.Dense { return x.Copy(x.Precision()).TransposeInPlace(1) }

// alike reports whether two matrices have the same zeros and missing entries, and the rest to a tolerance.
func alike(a, b *matrix.Dense, tolerance float64) bool {
	_, n := a.Dims()
	_, width := b.Dims()
	return n == width && slices.EqualFunc(a.Gonum().RawMatrix().Data, b.Gonum().RawMatrix().Data, func(u, v float64) bool {
		return math.Abs(u-v) <= tolerance*v || math.IsNaN(u) && math.IsNaN(v)
	})
}

// counts has a third of zeros, and some missing entries.
func counts(m, n int, p matrix.Precision) *matrix.Dense {
	rng, x := rand.New(rand.NewPCG(1, 2)), matrix.Zeros(m, n, p)
	x.Apply(1, func(_, j int, _ float64) float64 {
		if rng.IntN(20) == 0 {
			return na
		}
		return float64(rng.IntN(3) * (1 + rng.IntN(5+j)))
	})
	return x
}

func TestEachStepHasItsFormulaAlongEitherAxis(t *testing.T) {
	// It has a zero sample and a zero feature.
	x, idf := dense(3, 1, 0, 3, 0, 0, 0, 2, 0, 6), 1+math.Log(4.0/3)
	for _, c := range []struct {
		steps   string
		x, want *matrix.Dense
	}{
		{"sample-sum=8", x, dense(3, 2, 0, 6, 0, 0, 0, 2, 0, 6)},
		{"feature-sum", x, dense(3, 1.0/3, 0, 1.0/3, 0, 0, 0, 2.0/3, 0, 2.0/3)},
		{"unit-variance", x, dense(3, 1, 0, 1, 0, 0, 0, 2, 0, 2)},
		{"unit-variance", dense(2, 0.1, 7, 0.1, na, 0.1, na), dense(2, 1, 1, 1, na, 1, na)},
		{"tf-idf", x, dense(3, idf, 0, 3*idf, 0, 0, 0, 2*idf, 0, 6*idf)},
		{"sample-sum=4,log1p", dense(2, 2, 6, 0, 5), dense(2, math.Log(2), math.Log(4), 0, math.Log(5))},
		{"log1p,sample-sum=3", dense(2, 1, 3), dense(2, 1, 2)},
		// Missing entries are not zeros.
		{"unit-variance", dense(1, 2, na, 4, 6), dense(1, 1, na, 2, 3)},
		{"feature-sum=6", dense(1, 2, na, 6), dense(1, 1, na, 3)},
		{"tf-idf", dense(1, 2, na, 4), dense(1, 2, na, 4)},
		{"sample-sum", dense(2, 1, 9, 1, na), dense(2, 0.1, 0.9, 0.1, na)},
	} {
		r := recipe(c.steps, 0)
		if got := prepared(c.x, r, false); !alike(got, c.want, 1e-14) {
			t.Errorf("%s gives\n%v", c.steps, mat.Formatted(got))
		}
		if got := prepared(turned(c.x), r, true); !alike(got, turned(c.want), 1e-14) {
			t.Errorf("%s, with the samples in columns, gives\n%v", c.steps, mat.Formatted(got))
		}
		r.Transpose = true
		if got := prepared(turned(c.x), r, false); !alike(got, c.want, 1e-14) {
			t.Errorf("%s, transposed, gives\n%v", c.steps, mat.Formatted(got))
		}
	}
}

func TestRowsAndColumnsAreThoseOfThePreparedMatrix(t *testing.T) {
	x := dense(2, 1, 3, 1, 1)
	for _, inColumns := range []bool{false, true} {
		byColumn := recipe("column-sum", 0)
		byColumn.Transpose = true
		if expected := dense(2, 0.25, 0.75, 0.5, 0.5); !alike(prepared(x, recipe("row-sum", 0), inColumns), expected, 0) || !alike(prepared(x, byColumn, inColumns), turned(expected), 0) {
			t.Errorf("wrong with samplesInColumns = %t", inColumns)
		}
	}
}

func TestSelectionRanksBeforeTheFeaturesAreEqualized(t *testing.T) {
	x := dense(4, 100, 1, 1000, 0, 110, 2, na, 8, 120, 3, 1000, 16)
	for steps, expected := range map[string][]string{"": {"1", "4"}, "unit-variance": {"1", "4"}, "log1p,feature-sum": {"2", "4"}} {
		if got := prepared(x, recipe(steps, 2), false).ColLabels; !slices.Equal(got, expected) {
			t.Errorf("%q keeps %v, expected %v", steps, got, expected)
		}
	}
}

func TestUnitsThreadsAndStorageDoNotMatter(t *testing.T) {
	x := counts(2100, 300, matrix.F32)
	for _, steps := range []string{"sample-sum=1e4,log1p", "unit-variance,tf-idf", "feature-sum"} {
		r := recipe(steps, 40)
		r.Transpose = true
		expected := must(must(prepare.Learn(x, r, true, 1)).Apply(x, false))
		scaled := x.Copy(matrix.F32)
		scaled.Apply(0, func(_, _ int, v float64) float64 { return v * 0x1p-90 })
		storage := &matrix.Values[float32](scaled)[0]
		got := must(must(prepare.Learn(scaled, r, true, 3)).Apply(scaled, true))
		if !alike(got, expected, 0) || !slices.Equal(got.RowLabels, expected.RowLabels) || &matrix.Values[float32](got)[0] != storage {
			t.Errorf("%s differs, or was not done in place", steps)
		}
	}
	if !alike(x, counts(2100, 300, matrix.F32), 0) {
		t.Error("the input changed")
	}
}

func TestNewSamplesAreTreatedAsTheFirstWereAndCanBeRestored(t *testing.T) {
	x, r := counts(30, 8, matrix.F64), recipe("tf-idf,sample-sum=100,log1p,unit-variance", 5)
	first := must(prepare.Learn(x, r, false, 0))
	whole := must(first.Apply(x, false))

	order := []int{7, 6, 5, 4, 3, 2, 1, 0}
	some := x.Select([]int{4, 9}, order).TransposeInPlace(1)
	m := must(first.Plan.Bind(some, true, order, 0))
	got := must(m.Apply(some, false))
	if !alike(got, whole.Select([]int{4, 9}, m.KeptIndices()), 1e-14) {
		t.Errorf("two of the samples become\n%v", mat.Formatted(got))
	}
	for i := range 2 {
		for j := range 5 {
			position := m.Source(matrix.Index{Row: i, Col: j})
			v := m.Restore(position, func(sample, keptIndex int) float64 { return whole.At([]int{4, 9}[sample], keptIndex) })
			if !alike(dense(1, v), dense(1, some.At(position.Row, position.Col)), 1e-13) {
				t.Errorf("%v was %g, and is restored as %g", position, some.At(position.Row, position.Col), v)
			}
		}
	}
}

func TestBadRecipesAndPlansAreRejected(t *testing.T) {
	for _, text := range []string{"zscore", "log1p=2", "row-sum=0", "row-sum=x", "row-sum=-1", "row-sum=nan", "row-sum=1e99"} {
		if _, err := prepare.ParseSteps(text); !errors.Is(err, inputerror.ErrInput) {
			t.Errorf("%s: %v", text, err)
		}
	}
	x := dense(2, 1e308, 1e308)
	_, overflow := prepare.Learn(x, recipe("sample-sum", 0), false, 0)
	_, width := (&prepare.Plan{Features: 3}).Bind(x, false, nil, 0)
	_, kept := (&prepare.Plan{Features: 2, Kept: []int{2}}).Bind(x, false, nil, 0)
	for i, err := range []error{overflow, width, kept} {
		if !errors.Is(err, inputerror.ErrInput) {
			t.Errorf("%d: %v", i, err)
		}
	}
}
