package nmf

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/internal/index"
)

// Components returns the factor that holds the components, with a row for each,
// and the labels of the features.
func (m *Model) Components() (mat.Matrix, []string) {
	if m.Samples == Columns {
		return m.W.T(), m.W.RowLabels
	}
	return m.H, m.H.ColLabels
}

// Loadings returns the other factor, with a row for each component, and the labels
// of the samples.
func (m *Model) Loadings() (mat.Matrix, []string) {
	if m.Samples == Columns {
		return m.H, m.H.ColLabels
	}
	return m.W.T(), m.W.RowLabels
}

// Names returns each component's name if it was fixed, or else its number from 1.
func (m *Model) Names() []string {
	given := m.H.RowLabels
	if m.Samples == Columns {
		given = m.W.ColLabels
	}
	k, _ := m.H.Dims()
	return index.Labels(given, k)
}

// Parts returns, for the given columns of Loadings or Components, each component's
// fraction of that sample's or feature's sum in W·H. other is the other of the two.
// The parts of a column add up to 1, or are all 0.
func Parts(factor, other mat.Matrix, columns []int) (parts [][]float64) {
	sums := sumRows(other)
	for _, j := range columns {
		part := mat.Col(nil, j, factor)
		convertToParts(part, sums)
		parts = append(parts, part)
	}
	return parts
}

func sumRows(x mat.Matrix) []float64 {
	rowCount, columnCount := x.Dims()
	sums, row := make([]float64, rowCount), make([]float64, columnCount)
	for i := range sums {
		sums[i] = floats.Sum(mat.Row(row, i, x))
	}
	return sums
}

// convertToParts overwrites a column of one factor with its parts, given the row sums of the other factor.
func convertToParts(column, otherSums []float64) {
	floats.Mul(column, otherSums)
	if sum := floats.Sum(column); sum > 0 {
		floats.Scale(1/sum, column)
	}
}

// MainComponent returns the index of the greatest of one sample's Parts, or −1 if all are 0. The first wins a tie.
func MainComponent(parts []float64) int {
	if c := floats.MaxIdx(parts); parts[c] > 0 {
		return c
	}
	return -1
}

// MainComponents returns the MainComponent of each sample.
func (m *Model) MainComponents() []int {
	components, _ := m.Components()
	weights, _ := m.Loadings()
	k, sampleCount := weights.Dims()
	sums, parts, mains := sumRows(components), make([]float64, k), make([]int, sampleCount)
	for j := range mains {
		convertToParts(mat.Col(parts, j, weights), sums)
		mains[j] = MainComponent(parts)
	}
	return mains
}
