package selection

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"

	"betanmf/internal/parallel"
)

const (
	// maxPatterns is the maximum number of distinct label vectors on which a consensus is measured.
	maxPatterns = 1500
	// maxMapSize is the maximum number of samples in a consensus map.
	maxMapSize = 200
)

// Consensus measures how consistently the restarts cluster the samples, after Brunet et al. (2004). C[i][j] is the fraction of the
// restarts in which samples i and j have the same main component. Samples whose weights are always 0 are omitted.
type Consensus struct {
	// Cophenetic is the correlation between 1 − C and the heights of its average-linkage tree.
	Cophenetic float64
	// Dispersion is the mean of 4(C − ½)², which is 1 if the restarts all agree.
	Dispersion float64
	// Measured is the number of samples behind those two measures. Sampled says that they are a random subset, because there were too
	// many distinct label vectors.
	Measured int
	Sampled  bool

	// Clusters has the consensus component, from 0, that is most often each sample's main
	// component, or −1 for a sample that is left out. At a sweep's suggested rank, it is the main
	// component in the sweep's Model. Agreement is the fraction of the restarts that chose it.
	Clusters  []int
	Agreement []float64

	// Map is C in row-major order, for the samples in MapOrder: up to 200, evenly spaced along the leaves of the tree.
	Map      []float32
	MapOrder []int
}

// newConsensus computes a Consensus. labels[i][r] is the label, from 0 to k−1, that restart r gave sample i.
func newConsensus(labels [][]uint16, k int, seed uint64, threads int) Consensus {
	c := Consensus{Clusters: slices.Repeat([]int{-1}, len(labels)), Agreement: make([]float64, len(labels))}
	var samples []int
	votes := make([]int, k)
	for i, row := range labels {
		clear(votes)
		for _, label := range row {
			if label != unlabelled {
				votes[label]++
			}
		}
		if maxVotes := slices.Max(votes); maxVotes > 0 {
			c.Clusters[i], c.Agreement[i] = slices.Index(votes, maxVotes), float64(maxVotes)/float64(len(row))
			samples = append(samples, i)
		}
	}
	t := newLinkageTree(labels, c.findPatterns(labels, samples, seed), threads)
	c.computeMeasures(t)
	c.buildMap(labels, t.leaves)
	return c
}

// findPatterns groups the samples that have the same label in every restart. Their distance is 0, so each group is one leaf of the
// tree.
func (c *Consensus) findPatterns(labels [][]uint16, samples []int, seed uint64) (patterns [][]int) {
	rand.New(rand.NewPCG(seed, splitStream+1)).Shuffle(len(samples), func(a, b int) { samples[a], samples[b] = samples[b], samples[a] })
	indexByKey := map[string]int{}
	var key []byte
	for _, i := range samples {
		key, _ = binary.Append(key[:0], binary.LittleEndian, labels[i]) // Append cannot fail on a []uint16
		position, known := indexByKey[string(key)]
		if !known {
			if c.Sampled = len(patterns) == maxPatterns; c.Sampled {
				break
			}
			position, indexByKey[string(key)], patterns = len(patterns), len(patterns), append(patterns, nil)
		}
		patterns[position] = append(patterns[position], i)
		c.Measured++
	}
	for _, p := range patterns {
		slices.Sort(p)
	}
	slices.SortFunc(patterns, func(a, b []int) int { return a[0] - b[0] })
	return patterns
}

// computeDistance returns the fraction of the restarts in which two samples have different labels.
func computeDistance(a, b []uint16) float64 {
	differ := 0
	for r, label := range a {
		differ += int((uint32(label^b[r]) + math.MaxUint16) >> 16)
	}
	return float64(differ) / float64(len(a))
}

// linkageTree is the average-linkage tree of a set of samples. Its sums run over all pairs of samples.
type linkageTree struct {
	leaves                             []int
	distances, squares, squaredHeights float64
}

func newLinkageTree(labels [][]uint16, members [][]int, threads int) (t linkageTree) {
	n := len(members)
	if n == 0 {
		return t
	}
	d := make([]float64, n*n)
	parallel.For(threads, n, func(a int) {
		for b := range a {
			d[a*n+b] = computeDistance(labels[members[a][0]], labels[members[b][0]])
		}
	})
	for a := range n {
		for b := range a {
			pairs, v := float64(len(members[a])*len(members[b])), d[a*n+b]
			t.distances, t.squares, d[b*n+a] = t.distances+pairs*v, t.squares+pairs*v*v, v
		}
	}
	// This is the nearest-neighbour chain algorithm: the chain ends in two clusters that are mutual nearest neighbours. They merge
	// into the lower index, so cluster 0 always remains.
	chain := []int{0}
	for left := n; left > 1; {
		a, b := chain[len(chain)-1], -1
		if len(chain) > 1 {
			b = chain[len(chain)-2]
		}
		nearest := b
		for other, v := range d[a*n:][:n] {
			if members[other] != nil && other != a && (nearest < 0 || v < d[a*n+nearest]) {
				nearest = other
			}
		}
		if nearest != b {
			chain = append(chain, nearest)
			continue
		}
		a, b = min(a, b), max(a, b)
		sizeA, sizeB := float64(len(members[a])), float64(len(members[b]))
		t.squaredHeights += sizeA * sizeB * d[a*n+b] * d[a*n+b]
		for other := range n {
			if members[other] != nil {
				v := (sizeA*d[a*n+other] + sizeB*d[b*n+other]) / (sizeA + sizeB)
				d[a*n+other], d[other*n+a] = v, v
			}
		}
		members[a], members[b], left = append(members[a], members[b]...), nil, left-1
		if chain = chain[:len(chain)-2]; len(chain) == 0 {
			chain = append(chain, 0)
		}
	}
	t.leaves = members[0]
	return t
}

// computeMeasures sets Dispersion and Cophenetic without a matrix of heights. A merge's height is the mean distance of the pairs that
// it joins. So the heights have the same mean as the distances, and their covariance with the distances equals their variance.
func (c *Consensus) computeMeasures(t linkageTree) {
	n := float64(len(t.leaves))
	c.Dispersion = 1 - 8*(t.distances-t.squares)/(n*n)
	centre := t.distances * t.distances / (n * (n - 1) / 2)
	if c.Cophenetic = math.NaN(); t.squares-centre > 1e-9*t.squares {
		c.Cophenetic = math.Sqrt(min(max((t.squaredHeights-centre)/(t.squares-centre), 0), 1))
	}
}

func (c *Consensus) buildMap(labels [][]uint16, leaves []int) {
	side := min(len(leaves), maxMapSize)
	for i := range side {
		c.MapOrder = append(c.MapOrder, leaves[i*len(leaves)/side])
	}
	for _, a := range c.MapOrder {
		for _, b := range c.MapOrder {
			c.Map = append(c.Map, float32(1-computeDistance(labels[a], labels[b])))
		}
	}
}
