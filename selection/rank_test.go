package selection

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/datasets"
	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/nmf"
)

func TestPlantedRankIsFound(t *testing.T) {
	for noise, beta := range likelihoods {
		for seed := range chooseSize[uint64](2, 3) {
			d := datasets.Planted{Rows: 60, Cols: 40, Rank: 3 + int(seed)%2, Noise: noise, Seed: seed}
			x, _, h, _ := d.Generate(matrix.F32)
			s := must(Rank(t.Context(), x, []int{2, 3, 4, 5}, RankOptions{Fit: nmf.Options{Beta: &beta, Tol: new(1e-4)}, Restarts: 4}))(t)
			if s.Suggested != d.Rank {
				t.Errorf("%+v gave %d. %s", d, s.Suggested, s.Reason)
				continue
			}
			if _, cosines := Match(h, s.Model.H); slices.Min(cosines) < 0.97 || s.Model.Objective > 1.01*s.Rank(d.Rank).Objectives[0] {
				t.Errorf("%+v: the consensus has the cosines %v, and the objective %g", d, cosines, s.Model.Objective)
			}
		}
	}
}

// newClusteredCounts returns sparse counts whose sample i has mostly the features of block i % 3.
func newClusteredCounts(t *testing.T, samples int) *matrix.Sparse {
	const features = 30
	c := matrix.Compressed[float32]{Rows: samples, Cols: features, Starts: []int64{0}}
	counts := generate(t, datasets.Planted{Rows: samples, Cols: features / 3, Rank: 1, Noise: datasets.Poisson, Mean: 2, Shape: 10})
	for i := range samples {
		for j := range features / 3 {
			c.Indices, c.Values = append(c.Indices, int32(i%3*features/3+j)), append(c.Values, float32(counts.At(i, j)))
		}
		c.Starts = append(c.Starts, int64(len(c.Values)))
	}
	return must(matrix.NewSparse(c, 0))(t)
}

func TestManySparseSamplesAreClustered(t *testing.T) {
	samples := chooseSize(10_000, 100_000)
	o := RankOptions{Fit: nmf.Options{Beta: new(1.0), Samples: nmf.Columns, MaxIter: 12}, Restarts: 2}
	s := must(Rank(t.Context(), newClusteredCounts(t, samples).T(), []int{2, 3}, o))(t)
	r, wrong := s.Rank(3), 0
	for i, cluster := range r.Clusters {
		if cluster >= 0 && cluster != r.Clusters[i%3] {
			wrong++
		}
	}
	if s.Suggested != 3 || len(r.Clusters) != samples || len(sortUnique(r.Clusters[:3])) != 3 || wrong > 0 || r.Dispersion < 0.999 {
		t.Errorf("k = %d, with %d misassigned samples and the dispersion %g", s.Suggested, wrong, r.Dispersion)
	}
}

func TestResumedSweepEqualsAnUninterruptedOne(t *testing.T) {
	x, ranks := generate(t, datasets.Planted{Rows: 20, Cols: 15, Rank: 2, Noise: datasets.Poisson}), []int{1, 2, 3}
	o := RankOptions{Fit: nmf.Options{Beta: new(1.0), MaxIter: 40, Threads: 1}, Restarts: 5}
	expected := must(Rank(t.Context(), x, ranks, o))(t)

	// Each call is interrupted after a few more fits, and the next resumes from the encoded state.
	for o.Fit.Threads = 3; ; {
		ctx, cancel := context.WithCancel(t.Context())
		startTime, last := -1, 0
		o.Progress = func(p Progress) {
			if last = p.Done; startTime < 0 {
				startTime = p.Done
			} else if p.Done >= startTime+7 {
				cancel()
			}
		}
		got, err := Rank(ctx, x, ranks, o)
		if cancel(); err == nil {
			if o.Resume == nil || fmt.Sprint(got.Ranks) != fmt.Sprint(expected.Ranks) || !mat.Equal(got.Model.W, expected.Model.W) {
				t.Errorf("got %v, expected %v", got.Ranks, expected.Ranks)
			}
			break
		}
		if done, _ := got.State.Fits(); !errors.Is(err, context.Canceled) || done != last {
			t.Fatalf("%v, with %d fits kept of the %d that ended", err, done, last)
		}
		o.Resume = &State{}
		if err := o.Resume.UnmarshalBinary(must(got.State.MarshalBinary())(t)); err != nil {
			t.Fatal(err)
		}
	}

	a, b := x.At(0, 0), x.At(5, 5)
	x.Set(0, 0, b)
	x.Set(5, 5, a)
	if _, err := Rank(t.Context(), x, ranks, o); !errors.Is(err, nmf.ErrInput) {
		t.Errorf("another matrix gave %v", err)
	}
}

func TestSuggestion(t *testing.T) {
	for _, c := range []struct {
		heldOut, silhouettes []float64 // from k = 2
		k                    int
		reason               string
	}{
		{[]float64{0.5, 0.3, 0.4}, []float64{1, 0.6, 1}, 3, "read them with care"},
		{[]float64{0.5, 0.305, 0.3}, []float64{1, 1, 1}, 3, "cannot be told from the least, at k = 4"},
		{[]float64{0.5, 0.4, 0.3}, []float64{1, 1, 1}, 4, "try higher ranks"},
		{[]float64{0.5, 0.4, 0.3}, []float64{1, 0.9, 0.6}, 3, "highest rank whose components are stable"},
		{[]float64{0.3, 0.4, 0.5}, []float64{1, 1, 1}, 2, "No lower rank"},
	} {
		var ranks []RankResult
		for i, heldOut := range c.heldOut {
			ranks = append(ranks, RankResult{K: i + 2, HeldOut: heldOut, HeldOutError: 0.01, Silhouettes: c.silhouettes[i : i+1]})
		}
		if k, reason := suggestRank(ranks, 1000); k != c.k || !strings.Contains(reason, c.reason) {
			t.Errorf("%v gave %d: %s", c, k, reason)
		}
	}
}

// The figures are those of 50 restarts of plain multiplicative updates in NumPy.
func TestGolubHasBrunetsConsensus(t *testing.T) {
	dir := os.Getenv("BETANMF_DATA")
	if dir == "" || testing.Short() {
		t.Skip("this needs the public data in BETANMF_DATA, and does not run under -short")
	}
	x := must(matio.ReadFile(t.Context(), filepath.Join(dir, "golub", "derived_golub.tsv"), matio.Options{}))(t).Matrix
	s := must(Rank(t.Context(), x, []int{2, 3, 4, 5}, RankOptions{Fit: nmf.Options{Beta: new(1.0), Samples: nmf.Columns}}))(t)
	for i, expected := range []float64{0.9998, 0.9895, 0.9894, 0.9694} {
		assertNear(t, fmt.Sprint("the cophenetic correlation at k = ", i+2), s.Ranks[i].Cophenetic, expected, 0.02)
	}
	var misplaced []string
	clusters := s.Rank(2).Clusters
	for i, name := range x.ColLabels {
		if clusters[i] == clusters[len(clusters)-1] != strings.HasPrefix(name, "AML") {
			misplaced = append(misplaced, name)
		}
	}
	// By its main component, one sample is misplaced. Brunet's scaling, which "reproduce brunet-2004" uses, misplaces two others.
	if !slices.Equal(misplaced, []string{"AML_13"}) || !s.Rank(4).Stable() || s.Rank(5).Stable() {
		t.Errorf("%v are misplaced, and ranks 4 and 5 have the silhouettes %.2f and %.2f", misplaced, s.Rank(4).Silhouettes, s.Rank(5).Silhouettes)
	}
}
