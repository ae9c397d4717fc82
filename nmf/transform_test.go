package nmf_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/matrix"
	"betanmf/nmf"
	"betanmf/prepare"
)

func transform(t *testing.T, model *nmf.Model, x mat.Matrix, o nmf.Options) *nmf.Model {
	t.Helper()
	result, err := nmf.Transform(t.Context(), model, x, nmf.TransformOptions{Device: o.Device, Weights: o.Weights})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// newTable has a column for each label.
func newTable(labels string, values ...float64) *matrix.Dense {
	names := strings.Fields(labels)
	x := matrix.FromGonum(mat.NewDense(len(values)/len(names), len(names), values))
	x.ColLabels = names
	return x
}

func withRowLabels(x mat.Matrix) *matrix.Dense {
	d := matrix.FromGonum(mat.DenseCopyOf(x))
	m, n := d.Dims()
	for i := range m {
		d.RowLabels = append(d.RowLabels, fmt.Sprint("r", i))
	}
	for j := range n {
		d.ColLabels = append(d.ColLabels, fmt.Sprint("c", j))
	}
	return d
}

func parseRecipe(t *testing.T, steps string, top int) prepare.Recipe {
	parsed, err := prepare.ParseSteps(steps)
	if err != nil {
		t.Fatal(err)
	}
	return prepare.Recipe{Normalize: parsed, TopVariable: top}
}

// computeRelativeDistance is ‖got − expected‖/‖expected‖.
func computeRelativeDistance(got, expected mat.Matrix) float64 {
	var d mat.Dense
	d.Sub(got, expected)
	return mat.Norm(&d, 2) / mat.Norm(mat.DenseCopyOf(expected), 2)
}

func TestTransformFindsTheKnownWeights(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		for _, c := range []struct {
			beta, h, x float64 // the last entries of H and x
			want       []float64
		}{{1, 2, 4, []float64{2.305937, 1.462709}}, {2, 2, 4, []float64{16.0 / 9, 13.0 / 9}}, {2, 1, 0, []float64{2.5, 0}}} {
			h, x, want := newTable("a b c", 1, 1, 0, 0, 1, c.h), newTable("a b c", 4, 1, c.x), mat.NewDense(1, 2, c.want)
			byRows := transform(t, &nmf.Model{H: h, Beta: c.beta}, x, o)
			byColumns := transform(t, &nmf.Model{W: matrix.FromGonum(h.T()), Beta: c.beta, Samples: nmf.Columns}, x.T(), o)
			if !mat.EqualApprox(byRows.W, want, 1e-5) || !mat.EqualApprox(byColumns.H.T(), want, 1e-5) || byRows.H != h || byRows.Stop != nmf.Converged {
				t.Errorf("β=%g: got %v and %v, want %v", c.beta, mat.Formatted(byRows.W), mat.Formatted(byColumns.H.T()), c.want)
			}
		}
	})
}

func TestTransformOfTheTrainingSamplesGivesTheFitsWeights(t *testing.T) {
	x := withRowLabels(scaleMatrix(generatePlanted(40, 30, 3, 0.2), 50))
	x.Set(3, 4, 0)
	known := fit(t, x, 3, nmf.Options{}).H.Select([]int{0}, nil)
	cases := map[string]nmf.Options{
		"default":             {},
		"both penalized":      {AlphaW: 0.05, AlphaH: 0.1, L1Ratio: 0.5},
		"weights penalized":   {AlphaW: 0.02, L1Ratio: 0.7},
		"weights held":        {AlphaH: 0.002, L1Ratio: 0.7},
		"weights partly held": {AlphaH: 0.002, L1Ratio: 0.7, FixH: known},
		"prepared":            {Prepare: parseRecipe(t, "tf-idf,sample-sum=1e3,log1p,unit-variance", 20), AlphaW: 0.01, AlphaH: 0.01},
		"floored":             {Prepare: parseRecipe(t, "sample-sum", 0), Zeros: nmf.ZerosFloor},
		"zeros missing":       {Zeros: nmf.ZerosMissing},
	}
	onEachDevice(t, func(t *testing.T, device nmf.Options) {
		for name, o := range cases {
			for _, beta := range []float64{2, 1} {
				if o.Beta, o.Device = &beta, device.Device; name != "default" {
					o.Tol, o.MaxIter = new(1e-8), 5000
				}
				model := fit(t, x, 3, o)
				all := transform(t, model, x, o)
				// Neither the number of samples nor the order of the features may count.
				few := []int{3, 17}
				some := transform(t, model, x.Select(few, rand.New(rand.NewPCG(1, 1)).Perm(30)), o)
				if d, e := computeRelativeDistance(all.W, model.W), computeRelativeDistance(some.W, all.W.Select(few, nil)); d > 5e-3 || e > 1e-3 || !isWithin(all.Divergence, model.Divergence, 2e-3) {
					t.Errorf("%s, β=%g: the weights differ by %.2g, and alone by %.2g; D is %g and was %g", name, beta, d, e, all.Divergence, model.Divergence)
				}
			}
		}

		o := cases["weights held"]
		o.Device, o.Tol, o.AlphaW, o.AlphaH = device.Device, new(1e-8), o.AlphaH, 0
		o.Samples, o.Prepare.Transpose = nmf.Columns, true
		model := fit(t, x, 3, o)
		if got := transform(t, model, x, o); computeRelativeDistance(got.H, model.H) > 5e-3 || !slices.Equal(got.H.ColLabels, x.RowLabels) {
			t.Errorf("transposed, the weights differ by %.2g", computeRelativeDistance(got.H, model.H))
		}
	})
}

func TestPenaltyDoesNotChangeWithTheFeaturesThatMatch(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		// l1 = l2 = 4·0.5·0.5, so w = (x·h − 1)/(h·h + 1) over a and b.
		model := &nmf.Model{H: newTable("a b c d", 1, 2, 3, 4), Beta: 2, AlphaW: 0.5, L1Ratio: 0.5}
		got := transform(t, model, newTable("a b", 3, 5), o)
		if w := got.W.At(0, 0); !isWithin(w, 2, 1e-5) || !isWithin(got.Objective, 1+2+2, 1e-5) {
			t.Errorf("the weight is %g, and the objective %g", w, got.Objective)
		}
	})
}

func TestTransformAlignsByLabelAndReportsTheDifference(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		for _, beta := range []float64{2, 1, 0} {
			// The second component is dead, and the fourth lives only on a feature that is absent.
			model := &nmf.Model{Beta: beta, H: newTable("a b a gone idle", 1, 1, 0, 5, 0, 0, 0, 0, 0, 0, 0, 1, 2, 5, 0, 0, 0, 0, 1, 0)}
			got := transform(t, model, newTable("idle a new b a", 9, 2, 0, 5, 6), o)
			a := got.Alignment
			if !mat.EqualApprox(got.W, mat.NewDense(1, 4, []float64{2, 0, 3, 0}), 1e-4) || got.Divergence > 1e-6 || fmt.Sprint(a.Used, a.Unknown, a.Absent, a.Unweighted) != "3 [new] [gone] [idle]" {
				t.Errorf("β=%g: the weights are %v, D is %g, and the alignment %+v", beta, mat.Formatted(got.W), got.Divergence, a)
			}
			for _, words := range []string{`"new"`, `"gone"`, `"idle"`, "2 of the 4 components"} {
				if !hasNote(got, words) {
					t.Errorf("%s is not in %q", words, got.Notes)
				}
			}
		}
	})
}

func TestAbsentFeaturesDoNotInflateASampleSum(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		o.Prepare = parseRecipe(t, "sample-sum=100", 0)
		model := fit(t, newTable("a b c", 1, 2, 7, 3, 6, 21), 1, o)
		if w := transform(t, model, newTable("b new a", 10, 1e6, 5), o).W.At(0, 0); !isWithin(w, 100, 1e-5) {
			t.Errorf("the weight is %g", w)
		}
	})
}

func TestEmptySamplesGetWeightsOfZero(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		for _, beta := range []float64{2, 1} {
			model, na := &nmf.Model{H: newTable("a b", 1, 2), Beta: beta}, math.NaN()
			mixed, alone := transform(t, model, newTable("a b", 0, 0, 3, na, na, na), o), transform(t, model, newTable("a b", 0, 0), o)
			if !mat.EqualApprox(mixed.W, mat.NewDense(3, 1, []float64{0, 3, 0}), 1e-6) || !hasNote(mixed, `every entry missing: "3"`) || alone.W.At(0, 0) != 0 || alone.RelativeError != 0 {
				t.Errorf("β=%g: got %v and %v, with the notes %q", beta, mat.Formatted(mixed.W.T()), mat.Formatted(alone.W), mixed.Notes)
			}
		}
	})
}

func TestTransformRejectsUnmatchedFeatures(t *testing.T) {
	x := withRowLabels(generatePlanted(5, 3, 2, 0.1))
	model, unnamed := fit(t, x, 2, nmf.Options{}), fit(t, x.Gonum(), 2, nmf.Options{})
	for part, c := range map[string]struct {
		model *nmf.Model
		x     mat.Matrix
	}{
		"seem to be in its rows": {model, x.Copy(matrix.F64).TransposeInPlace(1)},
		"give Transpose=true":    {unnamed, x.T()},
		"Align=position":         {model, x.Gonum()},
		"differ in number":       {unnamed, mat.NewDense(1, 2, []float64{1, 2})},
		`"d0", "d1" and "d2"`:    {model, newTable("d0 d1 d2", 1, 2, 3)},
		`column 2 ("c0"): -2`:    {model, newTable("c1 c0", 1, -2)},
		"is missing":             {model, newTable("c1 c2", math.NaN(), math.NaN())},
		"none of the features":   {&nmf.Model{H: newTable("a b", 1, 0)}, newTable("b", 1)},
		"Zeros=floor":            {&nmf.Model{H: newTable("a b", 1, 1)}, newTable("a b", 1, 0)},
		"no components":          {&nmf.Model{}, x},
		"a result of Transform":  {transform(t, model, x, nmf.Options{}), x},
		"the model is all zeros": {&nmf.Model{H: newTable("a", 0)}, newTable("a", 1)},
	} {
		if _, err := nmf.Transform(t.Context(), c.model, c.x, nmf.TransformOptions{}); !errors.Is(err, nmf.ErrInput) || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, expected %q", err, part)
		}
	}
}

func TestWeightsAndFixedComponentsFollowThePreprocessing(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		x := generate(6, 9, func(i, j int) float64 { return float64((1 + i*j%5) * (1 + 9*(i%2))) })
		weights := generate(6, 9, func(i, j int) float64 { return float64((i + 2*j) % 7) })
		known := mat.NewDense(1, 6, []float64{1, 2, 3, 4, 5, 6})
		kept := []int{1, 3, 5}
		x.SetRow(5, x.RawRowView(1))
		byHand := withFixedIterations(o, 1, 20)
		byHand.Weights, byHand.FixH = matrix.FromGonum(weights).Select(kept, nil).T(), matrix.FromGonum(known).Select(nil, kept)
		expected := fit(t, matrix.FromGonum(x).Select(kept, nil).T(), 2, byHand)
		for _, o.InPlace = range []bool{false, true} {
			o.Weights, o.FixH, o.Prepare = weights, known, prepare.Recipe{Transpose: true, TopVariable: 3}
			if got := fit(t, x, 2, withFixedIterations(o, 1, 20)); !mat.Equal(got.W, expected.W) || !slices.Equal(got.H.ColLabels, []string{"2", "4", "6"}) {
				t.Errorf("InPlace %t: the weights differ by %g, on the features %v", o.InPlace, computeRelativeDistance(got.W, expected.W), got.H.ColLabels)
			}
		}
	})
}
