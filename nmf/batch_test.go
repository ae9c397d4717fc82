package nmf_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"

	"betanmf/matrix"
	"betanmf/nmf"
)

func fitEach(t *testing.T, x mat.Matrix, jobs []nmf.Job, o nmf.Options) ([]*nmf.Model, []error) {
	t.Helper()
	models, errs := make([]*nmf.Model, len(jobs)), make([]error, len(jobs))
	err := nmf.FitEach(t.Context(), x, jobs, o, func(job int, m *nmf.Model, err error) error {
		if models[job] != nil || errs[job] != nil {
			t.Errorf("job %d was reported twice", job)
		}
		models[job], errs[job] = m, err
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return models, errs
}

func assertSameModel(a, b *nmf.Model) bool {
	return mat.Equal(a.W, b.W) && mat.Equal(a.H, b.H) && a.Objective == b.Objective && a.KKT == b.KKT && a.Iterations == b.Iterations
}

func TestAJobGivesTheBitsOfAFitAlone(t *testing.T) {
	onEachDevice(t, func(t *testing.T, base nmf.Options) {
		base.MaxIter, base.Tol = 60, new(2e-3)
		full := generatePlanted(700, 45, 4, 0.3)
		change := func(entry func(i, j int, v float64) float64) *mat.Dense {
			return generate(700, 45, func(i, j int) float64 { return entry(i, j, full.At(i, j)) })
		}
		withMissing := change(func(i, j int, v float64) float64 { return map[bool]float64{true: math.NaN(), false: v}[(i*i+j)%7 == 0] })
		thin := change(func(i, j int, v float64) float64 { return map[bool]float64{true: v}[(i*i+j)%7 == 0] })
		// Over this range, each β has units of its own, and β = 0 needs f64.
		wide := change(func(i, _ int, v float64) float64 { return math.Ldexp(v, -i/8) })
		for name, c := range map[string]struct {
			x   func() mat.Matrix
			set func(*nmf.Options)
		}{
			"plain":     {set: func(*nmf.Options) {}},
			"f64":       {set: func(o *nmf.Options) { o.Precision = matrix.F64 }},
			"penalties": {set: func(o *nmf.Options) { o.AlphaW, o.L1Ratio = 1e-3, 0.5 }},
			"fixed":     {set: func(o *nmf.Options) { o.FixH = full.Slice(0, 2, 0, 45) }},
			"nndsvda":   {set: func(o *nmf.Options) { o.Init = nmf.InitNNDSVDA }},
			"weights":   {set: func(o *nmf.Options) { o.Weights = full }},
			"missing":   {func() mat.Matrix { return withMissing }, func(*nmf.Options) {}},
			"wide":      {func() mat.Matrix { return wide }, func(*nmf.Options) {}},
			"sparse":    {func() mat.Matrix { return matrix.FromGonum(thin).Sparse(false, 1) }, func(o *nmf.Options) { o.InPlace, o.Storage = true, nmf.StorageSELL }},
		} {
			if c.x == nil {
				c.x = func() mat.Matrix { return full }
			}
			o := base
			c.set(&o)
			var jobs []nmf.Job
			for i, k := range []int{1, 2, 3, 5, 3, 9, 4, 18, 3, 34, 2, 7} {
				jobs = append(jobs, nmf.Job{K: k, Beta: new([]float64{2, 1, 0, 1.3, 1}[i%5]), Seed: uint64(i), Solver: []nmf.Solver{"", "", nmf.SolverMU}[i%3]})
			}
			models, errs := fitEach(t, c.x(), jobs, o)
			for i, job := range jobs {
				o.Beta, o.Seed, o.Solver = job.Beta, job.Seed, job.Solver
				expected, err := nmf.Fit(t.Context(), c.x(), job.K, o)
				if fmt.Sprint(err) != fmt.Sprint(errs[i]) {
					t.Errorf("%s, job %d: the error is %v, and alone %v", name, i, errs[i], err)
				} else if err == nil && (!assertSameModel(models[i], expected) || !slices.Equal(models[i].Notes, expected.Notes)) {
					t.Errorf("%s, job %d: the objective is %v with the notes %q, and alone %v with %q", name, i, models[i].Objective, models[i].Notes, expected.Objective, expected.Notes)
				}
			}
		}
	})
}

// There are more jobs than run at once, so most begin in a run that another has used.
func TestAReusedRunGivesTheSameBits(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		x := generatePlanted(90, 70, 4, 0.3)
		o.MaxIter, o.Threads = 25, 2
		for _, o.Storage = range []nmf.Storage{nmf.StorageDense, nmf.StorageSELL} {
			for _, job := range []nmf.Job{{K: 3}, {K: 3, Beta: new(1.0)}, {K: 40, Beta: new(0.5)}} {
				o.Beta = job.Beta
				expected := fit(t, x, job.K, o)
				models, _ := fitEach(t, x, slices.Repeat([]nmf.Job{job}, map[bool]int{true: 1100, false: 12}[o.Device == nmf.DeviceGPU && job.K == 3 && o.Storage == nmf.StorageDense]), o)
				if i := slices.IndexFunc(models, func(m *nmf.Model) bool { return !assertSameModel(m, expected) }); i >= 0 {
					t.Errorf("%s, k=%d: job %d differs from the fit alone", o.Storage, job.K, i)
				}
			}
		}
	})
}

func TestAnInvalidJobFailsAloneAndJobsInheritOptions(t *testing.T) {
	jobs := []nmf.Job{{K: 2, Beta: new(0.0)}, {K: 0}, {K: 2, Solver: nmf.SolverHALS}, {K: 2, Beta: new(math.NaN())}, {K: 2}}
	models, errs := fitEach(t, newRankTwoMatrix(), jobs, nmf.Options{Beta: new(1.0), Solver: nmf.SolverMU, Seed: 5})
	for i, words := range []string{"undefined at 0", "the rank is 0", "hals is for", "finite"} {
		if !errors.Is(errs[i], nmf.ErrInput) || !strings.Contains(errs[i].Error(), words) || models[i] != nil {
			t.Errorf("job %d: %v", i, errs[i])
		}
	}
	if m := models[4]; errs[4] != nil || m.Beta != 1 || m.Solver != nmf.SolverMU || m.Seed != 0 {
		t.Errorf("the last job gave %+v, %v", m, errs[4])
	}
	for _, o := range []nmf.Options{{Restarts: 2}, {Resume: new(nmf.State)}, {MaxIter: -1}} {
		if err := nmf.FitEach(t.Context(), newRankTwoMatrix(), jobs, o, nil); !errors.Is(err, nmf.ErrInput) {
			t.Errorf("%+v: %v", o, err)
		}
	}
}

func TestABatchEndsWithItsContextOrAnErrorFromDone(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		x, jobs := generatePlanted(60, 20, 3, 0.3), slices.Repeat([]nmf.Job{{K: 3}}, 100_000)
		enough, calls := errors.New("enough"), 0
		err := nmf.FitEach(t.Context(), x, jobs, o, func(int, *nmf.Model, error) error { calls++; return enough })
		if err != enough || calls != 1 {
			t.Errorf("after %d calls: %v", calls, err)
		}

		ctx, cancel := context.WithCancel(t.Context())
		expected, calls := fit(t, x, 3, o), 0
		err = nmf.FitEach(ctx, x, jobs, o, func(_ int, m *nmf.Model, err error) error {
			cancel()
			if calls++; err == nil && !assertSameModel(m, expected) || err != nil && m.Stop != nmf.Interrupted {
				t.Errorf("a job stopped as %q with the error %v", m.Stop, err)
			}
			return nil
		})
		if !errors.Is(err, context.Canceled) || calls == len(jobs) {
			t.Errorf("after %d calls: %v", calls, err)
		}
	})
}

func TestRestartsKeepTheBestAndRecordItsSeed(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		x := generatePlanted(80, 30, 6, 0.5)
		o = withFixedIterations(o, 1, 30)
		o.Seed, o.Init = 7, nmf.InitNNDSVDA
		plain := fit(t, x, 4, o)
		var last nmf.Progress
		o.Restarts, o.Progress = 20, func(p nmf.Progress) { last = p }
		best := fit(t, x, 4, o)
		r := best.Restarts
		if len(slices.Compact(slices.Sorted(slices.Values(r.Objectives)))) != 20 || !isWithin(r.Objectives[0], plain.Objective, 1e-6) || r.Best == 0 ||
			best.Objective != slices.Min(r.Objectives) || best.Objective != r.Objectives[r.Best] || best.Seed != nmf.RestartSeed(r.Seed, r.Best) {
			t.Fatalf("the objective is %v, without restarts %v, and the record %+v", best.Objective, plain.Objective, r)
		}
		if last.Iteration != 600 || last.Expected != 600 || !isWithin(last.Objective, best.Objective, 1e-5) {
			t.Errorf("the last progress was %+v", last)
		}

		o.Resume, o.MaxIter = best.State, 50
		if _, err := nmf.Fit(t.Context(), x, 4, o); !errors.Is(err, nmf.ErrInput) {
			t.Errorf("resuming with restarts: %v", err)
		}
		o.Restarts, o.Init, o.Seed = 0, best.Init, best.Seed
		resumed := fit(t, x, 4, o)
		if o.Resume = nil; !assertSameModel(resumed, fit(t, x, 4, o)) {
			t.Error("the best restart, resumed, differs from its seed's fit")
		}
		if o.MaxIter = 30; !assertSameModel(best, fit(t, x, 4, o)) {
			t.Error("the best restart differs from its seed's fit")
		}
	})
}

// Here the restarts end within rounding of each other, or of an exact fit.
func TestTheBestRestartIsThatOfTheFitsAlone(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		for i, x := range []*mat.Dense{generatePlanted(80, 30, 2, 0.5), generatePlanted(80, 30, 2, 1e-4), newRankTwoMatrix(), generatePlanted(80, 30, 6, 0.5)} {
			o := withFixedIterations(o, float64(2-i%2), 300)
			o.AlphaH, o.L1Ratio = float64(i/3)*1e-3, 1
			jobs := make([]nmf.Job, 30)
			for i := range jobs {
				jobs[i] = nmf.Job{K: 2, Seed: nmf.RestartSeed(0, i)}
			}
			models, _ := fitEach(t, x, jobs, o)
			o.Restarts = len(jobs)
			got, expected := fit(t, x, 2, o), slices.MinFunc(models, func(a, b *nmf.Model) int { return cmp.Compare(a.Objective, b.Objective) })
			if !assertSameModel(got, expected) {
				t.Errorf("matrix %d: the best objective is %v, expected %v", i, got.Objective, expected.Objective)
			}
		}
	})
}

func TestUnfinishedRestartsAreReported(t *testing.T) {
	x, o := generatePlanted(80, 30, 6, 0.5), nmf.Options{Device: nmf.DeviceCPU, Restarts: nmf.MaxRestarts / 10}
	ctx, cancel := context.WithCancel(t.Context())
	o.Progress = func(nmf.Progress) { cancel() }
	model, err := nmf.Fit(ctx, x, 4, o)
	if !errors.Is(err, context.Canceled) || model.Stop != nmf.Interrupted || !hasNote(model, "before the interruption") || !math.IsNaN(model.Restarts.Objectives[o.Restarts-1]) {
		t.Errorf("%v, stopped as %q, with the notes %q", err, model.Stop, model.Notes)
	}
	o.TimeLimit = time.Nanosecond
	if model := fit(t, x, 4, o); model.Stop != nmf.TimeLimit || !hasNote(model, "0 of the 100000 restarts finished before the time limit") {
		t.Errorf("stopped as %q, with the notes %q", model.Stop, model.Notes)
	}
	o.InitW, o.InitH = x, x
	if _, err := nmf.Fit(t.Context(), x, 4, o); !errors.Is(err, nmf.ErrInput) {
		t.Errorf("with a start of the wrong shape: %v", err)
	}
}

func TestRestartSeedsAreDistinct(t *testing.T) {
	seen := map[uint64]bool{}
	for seed := range uint64(100) {
		for i := range 100 {
			s := nmf.RestartSeed(seed, i)
			if seen[s] || s >= 1<<48 {
				t.Fatalf("restart %d of the seed %d has the seed %d", i, seed, s)
			}
			seen[s] = true
		}
	}
}
