package nmf_test

import (
	"errors"
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/nmf"
)

func TestImputeWorksInTheInputsOwnUnitsAndOrientation(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		truth := generate(5, 7, func(i, j int) float64 { return 1.1 * float64((i+1)*(j+2)) })
		for _, c := range []struct {
			steps     string
			transpose bool
			hidden    float64
		}{{"", false, math.NaN()}, {"sample-sum=50,unit-variance", true, math.NaN()}, {"tf-idf,feature-sum", false, 0}, {"sample-sum,log1p", true, -7}} {
			x, o := mat.DenseCopyOf(truth), o
			x.Set(1, 3, c.hidden)
			o.Prepare = parseRecipe(t, c.steps, 0)
			if o.Prepare.Transpose = c.transpose; c.hidden == 0 {
				o.Zeros = nmf.ZerosMissing
			} else if c.hidden < 0 {
				o.Weights = generate(5, 7, func(i, j int) float64 { return math.Abs(float64(i-1)) + math.Abs(float64(j-3)) })
			}
			model := fit(t, x, 1, o)
			for _, model := range []*nmf.Model{model, transform(t, model, x, o)} {
				done, err := model.Impute(x, nmf.ImputeOptions{Weights: o.Weights})
				if err != nil {
					t.Fatal(err)
				}
				got := done.X.At(1, 3)
				done.X.Set(1, 3, truth.At(1, 3))
				if !isWithin(got, truth.At(1, 3), 2e-3) || !mat.Equal(done.X, truth) || done.Filled != 1 || x.At(1, 3) > 0 {
					t.Errorf("%q: estimated %g for %g, or changed another entry", c.steps, got, truth.At(1, 3))
				}
			}
		}
	})
}

func TestImputeSkipsUnobservedSamplesAndFeatures(t *testing.T) {
	na := math.NaN()
	// The third sample has no entry, and the third feature is not selected.
	x := newTable("a b c", 10, 20, 1, 20, na, na, na, na, na, 30, 60, 1)
	model := fit(t, x, 1, nmf.Options{Prepare: parseRecipe(t, "", 2)})
	done, err := model.Impute(x, nmf.ImputeOptions{InPlace: true})
	if err != nil || done.Filled != 1 || done.Left != 4 || !isWithin(x.At(1, 1), 40, 1e-4) || !math.IsNaN(x.At(2, 0)) {
		t.Errorf("got %+v, %v and\n%v", done, err, mat.Formatted(x))
	}
	for _, other := range []mat.Matrix{x.Select([]int{0}, nil), x.Select(nil, []int{0})} {
		if _, err := model.Impute(other, nmf.ImputeOptions{}); !errors.Is(err, nmf.ErrInput) {
			t.Errorf("another matrix gives %v", err)
		}
	}
}
