package selection

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/datasets"
	"betanmf/internal/objective"
	"betanmf/matrix"
	"betanmf/nmf"
)

func TestCompareRecoversTheBetaOfPlantedNoise(t *testing.T) {
	for _, c := range []struct {
		datasets.Planted
		floor float64
	}{
		{Noise: datasets.Gaussian},
		{Noise: datasets.Gaussian, Shape: 3, Level: 0.1}, // which has no zeros
		{Noise: datasets.Gaussian, Level: 0.3, floor: 1e-9},
		{Noise: datasets.Poisson, Mean: 2},
		{Noise: datasets.Poisson, Mean: 100},
		{Noise: datasets.Gamma},
		{Noise: datasets.Gamma, Level: 1, Shape: 3}, // that of a power spectrogram
	} {
		d := c.Planted
		for d.Rows, d.Cols, d.Rank = 50, 30, 3; d.Seed < chooseSize[uint64](1, 5); d.Seed++ {
			x := mapEntries(generate(t, d), func(v float64) float64 { return max(v, c.floor) })
			r := must(Compare(t.Context(), x, d.Rank, CompareOptions{Fit: nmf.Options{Seed: d.Seed, Tol: new(1e-4)}}))(t)
			if got := r.Fits[r.Best].Beta; got != likelihoods[d.Noise] {
				t.Errorf("%+v with the floor %g gave β = %g. %s", d, c.floor, got, r.Reason)
			}
		}
	}
}

func TestSparseCountsGetBetaOne(t *testing.T) {
	x := generate(t, datasets.Planted{Rows: 600, Cols: 400, Rank: 3, Noise: datasets.Poisson, Mean: 0.2, Shape: 0.4}).Sparse(false, 0)
	r := must(Compare(t.Context(), x, 3, CompareOptions{Fit: nmf.Options{Tol: new(1e-3)}}))(t)
	if f := r.Fits[r.Best]; f.Beta != 1 || !r.Decisive || math.Abs(f.Dispersion-1) > 0.2 {
		t.Errorf("β = %g, with the dispersion %g. %s", f.Beta, f.Dispersion, r.Reason)
	}
	if len(r.Skipped) != 1 || !strings.Contains(r.Skipped[0].Reason, "β = 0 is undefined at 0") {
		t.Errorf("skipped %v", r.Skipped)
	}
}

func TestUnitsDoNotChangeTheScores(t *testing.T) {
	for noise := range likelihoods {
		x := generate(t, datasets.Planted{Rows: 30, Cols: 20, Rank: 2, Noise: noise})
		expected := must(Compare(t.Context(), x, 2, CompareOptions{}))(t)
		for _, unit := range []float64{0x1p-70, 0x1p60} {
			got := must(Compare(t.Context(), mapEntries(x, func(v float64) float64 { return v * unit }), 2, CompareOptions{}))(t)
			for i, f := range got.Fits {
				assertNear(t, "a score", f.Score, expected.Fits[i].Score, 1e-6)
				assertNear(t, "a held-out error", f.HeldOut[0], expected.Fits[i].HeldOut[0], 1e-6)
				assertNear(t, "a dispersion's ratio", f.Dispersion/math.Pow(unit, f.Beta)/expected.Fits[i].Dispersion, 1, 1e-6)
			}
		}
	}
}

func TestIndecisiveComparisonIsReported(t *testing.T) {
	for name, d := range map[string]datasets.Planted{
		"not by a clear margin": {Rows: 40, Cols: 30, Rank: 1, Noise: datasets.Gaussian, Level: 0.02, Shape: 1e4}, // every mean is alike
		"exactly":               {Rows: 20, Cols: 15, Rank: 1, Noise: datasets.NoNoise},
		"too few":               {Rows: 4, Cols: 4, Rank: 1, Noise: datasets.Gamma},
	} {
		r := must(Compare(t.Context(), generate(t, d), 1, CompareOptions{}))(t)
		if r.Decisive || !strings.Contains(r.Reason, "cannot tell") || !strings.Contains(r.Reason, name) {
			t.Errorf("%s: %s", name, r.Reason)
		}
	}
}

func TestEachFitIsMeasuredUnderEachDivergence(t *testing.T) {
	x := generate(t, datasets.Planted{Rows: 40, Cols: 12, Rank: 3, Noise: datasets.Gamma, Level: 1, Shape: 0.2, Seed: 1})
	x.Set(3, 4, math.NaN())
	before := x.Copy(matrix.F32)
	r := must(Compare(t.Context(), x, 3, CompareOptions{Fit: nmf.Options{Seed: 9}, Restarts: 2}))(t)
	for i, f := range r.Fits {
		alone := must(nmf.Fit(t.Context(), before, 3, nmf.Options{Beta: &f.Beta, Seed: 9, Restarts: 2}))(t)
		if !mat.Equal(alone.W, f.Model.W) {
			t.Errorf("the fit at β = %g is not Fit's", f.Beta)
		}
		assertNear(t, "a fit's agreement with itself", f.Agreement[i], 1, 1e-6)
		var product mat.Dense
		product.Mul(f.Model.W, f.Model.H)
		for b, beta := range r.Betas() {
			var expected float64
			visitEntries(x, 1, func(i, j int, v float64) {
				if v > 0 {
					expected += objective.Divergence(beta, v, product.At(i, j))
				}
			}, nil)
			assertNear(t, "a divergence's ratio", f.Divergences[b]/expected, 1, 1e-4)
		}
	}
	if x.Summarize(1) != before.Summarize(1) {
		t.Error("the matrix has changed")
	}
}

func TestInfiniteDivergenceIsCounted(t *testing.T) {
	// Least squares at rank 1 gives up the smaller block.
	x := mat.NewDense(4, 4, []float64{9, 9, 0, 0, 9, 9, 0, 0, 0, 0, 1, 1, 0, 0, 1, 1})
	r := must(Compare(t.Context(), x, 1, CompareOptions{Betas: []float64{2, 1}}))(t)
	if f := r.Fits[1]; !math.IsInf(f.Divergences[0], 1) || f.Unexplained != 4 || r.Fits[0].Unexplained != 0 {
		t.Errorf("%v, with %d unexplained entries", f.Divergences, f.Unexplained)
	}
}

func TestNoBetaThatFitsIsAnError(t *testing.T) {
	_, err := Compare(t.Context(), mat.NewDense(2, 2, []float64{1, 0, 2, 3}), 1, CompareOptions{Betas: []float64{-1, 0}})
	if !errors.Is(err, nmf.ErrInput) {
		t.Error(err)
	}
}

func TestRaceRunsTheSolversThatApply(t *testing.T) {
	x := generate(t, datasets.Planted{Rows: 30, Cols: 20, Rank: 3, Noise: datasets.Poisson, Mean: 3})
	r := must(Race(t.Context(), x, 3, RaceOptions{Betas: []float64{0, 1, 2}}))(t)
	if len(r.ByBeta) != 2 || len(r.ByBeta[0].Results) != 4 || len(r.ByBeta[1].Results) != 6 || len(r.Notes) == 0 {
		t.Fatalf("%d heats, and the notes %q", len(r.ByBeta), r.Notes)
	}
	for _, atBeta := range r.ByBeta {
		for _, result := range atBeta.Results {
			if m := result.Model; m.Trace[0].Objective != atBeta.Results[0].Model.Trace[0].Objective || result.SecondsToOnePercent > result.SecondsToTenthPercent || result.SecondsToTenthPercent < atBeta.Results[0].SecondsToTenthPercent ||
				matrix.Finite(result.SecondsToTenthPercent) != slices.ContainsFunc(m.Trace, func(p nmf.TracePoint) bool { return p.Objective <= 1.001*atBeta.MinObjective }) {
				t.Errorf("%s at β = %g: %v and %v seconds, with the trace %v", m.Solver, atBeta.Beta, result.SecondsToOnePercent, result.SecondsToTenthPercent, m.Trace)
			}
		}
	}
}
