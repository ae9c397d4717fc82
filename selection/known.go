package selection

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"betanmf/nmf"
)

// KnownGroup describes how the samples of one known group are distributed over the components.
type KnownGroup struct {
	Name    string `json:"name"`
	Samples int    `json:"samples"`
	// Parts has each component's mean part of those samples.
	Parts []float64 `json:"parts"`
	// Main counts, for each component, the samples of which it is the main component.
	Main []float64 `json:"main"`
}

// Grouping compares the samples' main components with their known groups.
type Grouping struct {
	// Groups are in order of first appearance.
	Groups  []KnownGroup `json:"groups"`
	Samples int          `json:"samples"`
	// Purity is the fraction of the samples that are in the most frequent group of their main component.
	Purity float64 `json:"purity"`
	// Accuracy is the same fraction under the best one-to-one assignment of groups to components.
	Accuracy float64 `json:"accuracy"`
	// NMI is the mutual information divided by the mean of the two entropies, or 1 if both are 0.
	NMI float64 `json:"nmi"`
}

// AgainstGroups compares each sample's nmf.Parts with the name of its group. It omits a sample whose name is empty or whose parts are
// all 0.
func AgainstGroups(parts [][]float64, names []string) (g Grouping) {
	indexByKey := map[string]int{}
	for i, part := range parts {
		main := nmf.MainComponent(part)
		if names[i] == "" || main < 0 {
			continue
		}
		if _, isKnown := indexByKey[names[i]]; !isKnown {
			indexByKey[names[i]] = len(g.Groups)
			g.Groups = append(g.Groups, KnownGroup{Name: names[i], Parts: make([]float64, len(part)), Main: make([]float64, len(part))})
		}
		group := &g.Groups[indexByKey[names[i]]]
		floats.Add(group.Parts, part)
		group.Main[main]++
		group.Samples++
		g.Samples++
	}
	if g.Samples > 0 {
		g.computeMeasures(len(parts[0]))
	}
	return g
}

// computeMeasures converts the groups' sums to means, and sets Purity, Accuracy and NMI.
func (g *Grouping) computeMeasures(k int) {
	n := float64(g.Samples)
	entropy := func(counts []float64) float64 {
		return stat.Entropy(floats.ScaleTo(make([]float64, len(counts)), 1/floats.Sum(counts), counts))
	}
	var table [][]float64
	var sizes []float64
	totals, maxCounts := make([]float64, k), make([]float64, k)
	for _, group := range g.Groups {
		floats.Scale(1/float64(group.Samples), group.Parts)
		table, sizes = append(table, group.Main), append(sizes, float64(group.Samples))
		for c, count := range group.Main {
			totals[c], maxCounts[c] = totals[c]+count, max(maxCounts[c], count)
		}
	}
	var paired float64
	for i, c := range SolveAssignment(table) {
		if c >= 0 {
			paired += table[i][c]
		}
	}
	g.Purity, g.Accuracy, g.NMI = floats.Sum(maxCounts)/n, paired/n, 1
	if both := entropy(sizes) + entropy(totals); both > 1e-12 {
		g.NMI = math.Max(0, 2*(both-entropy(slices.Concat(table...)))/both)
	}
}
