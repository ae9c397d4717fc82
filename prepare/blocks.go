package prepare

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"betanmf/cluster"
	"betanmf/matrix"
)

// sumBlocks returns the two vectors of sums, concatenated, over all blocks and processes. It stores any error in x.
func (m *Mapping) sumBlocks(x *matrix.Blocks, by grouping, count int, term terms) []float64 {
	total, majorsAreSamples := make([]float64, 2*count), x.ByColumn() == m.inputInColumns
	err := x.Each(m.threads, func(block matrix.Matrix, first int) {
		majorCount, _ := block.Dims()
		part := *m
		if part.inputInColumns = !majorsAreSamples; majorsAreSamples {
			part.sampleCount, part.steps = majorCount, slices.Clone(m.steps)
			for i, s := range part.steps {
				if s.kind == SampleSum {
					part.steps[i].multipliers = s.multipliers[first:]
				}
			}
		} else {
			part.featureCount, part.features = majorCount, m.features[first:][:majorCount]
		}
		if (by == perSample) != majorsAreSamples {
			first = 0
		}
		as, bs := part.computeSums(block, by, term)
		floats.Add(total[first:][:len(as)], as)
		floats.Add(total[count+first:][:len(bs)], bs)
	})
	if err = cluster.AllReduceError(x.Group(), err); err == nil {
		err = cluster.Sum(x.Group(), total)
	}
	x.Fail(err)
	return total
}
