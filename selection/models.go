package selection

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/internal/inputerror"
	"betanmf/nmf"
)

// ConsensusOf returns the consensus of several models of the same matrix and rank. Unlike Rank, it labels each sample by its largest
// weight, whatever the scale of the components. The clusters have the indices of the first model's components.
func ConsensusOf(models []*nmf.Model) (Consensus, error) {
	if len(models) == 0 {
		return Consensus{}, inputerror.Errorf("a consensus needs at least one model")
	}
	shape := func(m *nmf.Model) (s [3]int) {
		components, _ := m.Components()
		weights, _ := m.Loadings()
		s[0], s[1] = weights.Dims()
		_, s[2] = components.Dims()
		return s
	}
	first, _ := models[0].Components()
	expectedShape := shape(models[0])
	labels, sampleWeights := make([][]uint16, expectedShape[1]), make([]float64, expectedShape[0])
	for modelIndex, m := range models {
		if got := shape(m); got != expectedShape {
			return Consensus{}, inputerror.Errorf("model %d has the rank, samples and features %v, and the first %v; they must be equal", modelIndex+1, got, expectedShape)
		}
		components, _ := m.Components()
		weights, _ := m.Loadings()
		partners, _ := Match(components, first)
		for i := range labels {
			label := uint16(unlabelled)
			if c := floats.MaxIdx(mat.Col(sampleWeights, i, weights)); sampleWeights[c] > 0 {
				label = uint16(partners[c])
			}
			labels[i] = append(labels[i], label)
		}
	}
	return newConsensus(labels, expectedShape[0], 0, 0), nil
}
