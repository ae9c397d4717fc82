package selection

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/combin"
)

// newNoisyLabels gives each sample a cluster, which each restart changes with the given chance.
func newNoisyLabels(samples, restarts, k int, chance float64, rng *rand.Rand) (labels [][]uint16) {
	for i := range samples {
		row := slices.Repeat([]uint16{uint16(i % k)}, restarts)
		for r := range row {
			if rng.Float64() < chance {
				row[r] = uint16(rng.IntN(k))
			}
		}
		labels = append(labels, row)
	}
	return labels
}

// computeReferenceConsensus makes the whole consensus matrix, and joins the closest two clusters until one is left.
func computeReferenceConsensus(labels [][]uint16) (cophenetic, dispersion float64) {
	n := len(labels)
	d, clusters := mat.NewDense(n, n, nil), [][]int{}
	for a := range n {
		for b := range n {
			for r := range labels[a] {
				if labels[a][r] != labels[b][r] {
					d.Set(a, b, d.At(a, b)+1/float64(len(labels[a])))
				}
			}
			dispersion += 4 * math.Pow(0.5-d.At(a, b), 2) / float64(n*n)
		}
		clusters = append(clusters, []int{a})
	}
	var distances, heights []float64
	for len(clusters) > 1 {
		var closest []float64
		var a, b int
		for _, pair := range combin.Combinations(len(clusters), 2) {
			var between []float64
			for _, i := range clusters[pair[0]] {
				for _, j := range clusters[pair[1]] {
					between = append(between, d.At(i, j))
				}
			}
			if closest == nil || stat.Mean(between, nil) < stat.Mean(closest, nil) {
				closest, a, b = between, pair[0], pair[1]
			}
		}
		distances, heights = append(distances, closest...), append(heights, slices.Repeat([]float64{stat.Mean(closest, nil)}, len(closest))...)
		clusters[a] = append(clusters[a], clusters[b]...)
		clusters = slices.Delete(clusters, b, b+1)
	}
	return stat.Correlation(distances, heights, nil), dispersion
}

func TestConsensusMatchesTheReference(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, chance := range []float64{0.1, 0.5, 0.9} {
		labels := newNoisyLabels(14, 5000, 3, chance, rng) // so many restarts that no distances tie
		labels = append(labels, labels[2], labels[2], labels[7])
		c := newConsensus(labels, 3, 0, 0)
		cophenetic, dispersion := computeReferenceConsensus(labels)
		assertNear(t, "the cophenetic correlation", c.Cophenetic, cophenetic, 1e-9)
		assertNear(t, "the dispersion", c.Dispersion, dispersion, 1e-9)
		assertNear(t, "an agreement", c.Agreement[4], 1-chance*2/3, 0.03)
		if !slices.Equal(c.Clusters[:5], []int{0, 1, 2, 0, 1}) || len(c.MapOrder) != 17 || c.Sampled {
			t.Errorf("the clusters are %v, and the map has %v", c.Clusters, c.MapOrder)
		}
	}
}

func TestConsensusOfManySamplesIsEstimated(t *testing.T) {
	const restarts, chance = 20, 0.3
	c := newConsensus(newNoisyLabels(100_000, restarts, 2, chance, rand.New(rand.NewPCG(2, 2))), 2, 0, 0)
	// Two samples of one cluster agree with the chance p, and others with 1 − p.
	p := 1 - chance + chance*chance/2
	assertNear(t, "the dispersion", c.Dispersion, 4*((p-0.5)*(p-0.5)+p*(1-p)/restarts), 0.015)
	if !c.Sampled || len(c.Map) != maxMapSize*maxMapSize || len(c.Clusters) != 100_000 {
		t.Errorf("%d samples were measured, and the map has %d entries", c.Measured, len(c.Map))
	}
}

func TestEmptySamplesAreLeftOut(t *testing.T) {
	c := newConsensus([][]uint16{{0, 0}, {unlabelled, unlabelled}, {1, 1}, {1, 1}}, 2, 0, 0)
	if !slices.Equal(c.Clusters, []int{0, -1, 1, 1}) || c.Measured != 3 || c.Cophenetic != 1 || c.Dispersion != 1 {
		t.Errorf("%+v", c)
	}
}

func TestAssignmentIsTheBestPermutation(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	for trial := range 200 {
		rows, cols := 1+trial%5, 5
		gains := make([][]float64, rows)
		for i := range rows * cols {
			gains[i/cols] = append(gains[i/cols], float64(rng.IntN(7)))
		}
		total := func(partners []int) (sum float64) {
			for i, j := range partners {
				sum += gains[i][j]
			}
			return sum
		}
		got := solveWideAssignment(gains)
		for _, other := range combin.Permutations(cols, rows) {
			if total(other) > total(got) || len(sortUnique(got)) != rows {
				t.Fatalf("%v beats %v in %v", other, got, gains)
			}
		}
	}
}

func TestMatchIgnoresScale(t *testing.T) {
	partners, cosines := Match(mat.NewDense(3, 2, []float64{1e-200, 0, 3, 4, 0, 0}), mat.NewDense(3, 2, []float64{0, 1e200, 0, 0, 5, 0}))
	if !slices.Equal(partners, []int{2, 0, 1}) || !floats.EqualApprox(cosines, []float64{1, 0.8, 0}, 1e-6) {
		t.Error(partners, cosines)
	}
}

func TestSilhouettesMatchThePairwiseDefinition(t *testing.T) {
	const k, restarts, features = 3, 6, 9
	rng := rand.New(rand.NewPCG(4, 4))
	var runs []*restartSummary
	for start := range restarts {
		components, r := mat.NewDense(k, features, nil), &restartSummary{Start: start, Shares: make([]float64, k)}
		for c, planted := range rng.Perm(k) {
			for j := range features {
				components.Set(c, j, rng.Float64()+map[bool]float64{true: 1}[j%k == planted])
			}
			r.Shares[c] = float64(k - planted)
		}
		r.Components, r.Lengths = normalizeRows(components)
		runs = append(runs, r)
	}
	g, expected := groupComponents(runs, 0), make([]float64, k)
	for r, run := range runs {
		for c, local := range g.groups[r] {
			if local != k-int(run.Shares[c]) {
				t.Fatalf("run %d has the groups %v, and the shares %v", r, g.groups[r], run.Shares)
			}
			distances := make([]float64, k)
			for other := range runs {
				for d, cosine := range computeDotProducts(run.Components, runs[other].Components)[c] {
					distances[g.groups[other][d]] += 1 - cosine
				}
			}
			inside := distances[local] / (restarts - 1)
			outside := slices.Min(slices.Delete(distances, local, local+1)) / restarts
			expected[local] += (outside - inside) / max(outside, inside) / restarts
		}
	}
	if got := g.computeSilhouettes(); !floats.EqualApprox(got, expected, 1e-5) {
		t.Errorf("got %v, expected %v", got, expected)
	}
}
