package prepare

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"betanmf/internal/parallel"
	"betanmf/matrix"
)

// grouping selects whether sums are computed per sample or per feature.
type grouping bool

const perSample, perFeature grouping = true, false

// Each sum is split into at most maxParts partial sums of at least partLength entries. A task computes one partial sum
// for up to taskSums samples or features. None of this depends on the number of threads.
const maxParts, partLength, taskSums = 64, 1024, 256

// terms returns the contributions of an entry to two sums.
type terms func(feature int, v float64) (a, b float64)

// computeSums returns two sums for each sample or each feature of x. It calls term for every observed entry whose
// feature the plan has, with the plan's index of that feature and the value after the steps so far.
func (m *Mapping) computeSums(x matrix.Matrix, by grouping, term terms) (as, bs []float64) {
	count, length := swapIf(m.featureCount, m.sampleCount, by == perSample)
	var partial []float64
	switch x := x.(type) {
	case *matrix.Dense:
		partial = m.sumDenseParts(x, by, count, length, term)
	case *matrix.Sparse:
		partial = m.sumSparseParts(x, by, count, term)
	case *matrix.Blocks:
		partial = m.sumBlocks(x, by, count, term)
	}
	total := make([]float64, 2*count)
	for part := range slices.Chunk(partial, 2*count) {
		floats.Add(total, part)
	}
	return total[:count:count], total[count:]
}

// sumDenseParts returns the two vectors of partial sums, concatenated, for each part of x.
func (m *Mapping) sumDenseParts(x *matrix.Dense, by grouping, count, length int, term terms) []float64 {
	forColumns := (by == perSample) == m.inputInColumns
	parts, bands := min(max(length/partLength, 1), maxParts), (count+taskSums-1)/taskSums
	partial := make([]float64, parts*2*count)
	parallel.For(m.threads, parts*bands, func(task int) {
		part, first := task/bands, task%bands*taskSums
		rows, cols := [2]int{first, min(first+taskSums, count)}, [2]int{part * length / parts, (part + 1) * length / parts}
		if forColumns {
			rows, cols = cols, rows
		}
		var a, b [taskSums]float64
		for i := rows[0]; i < rows[1]; i++ {
			for j := cols[0]; j < cols[1]; j++ {
				sample, feature := swapIf(i, j, m.inputInColumns)
				if v, feature := x.At(i, j), m.features[feature]; !math.IsNaN(v) && feature >= 0 {
					position, _ := swapIf(i, j, forColumns)
					da, db := term(feature, m.applySteps(sample, feature, v))
					a[position-first] += da
					b[position-first] += db
				}
			}
		}
		copy(partial[2*part*count:][first:count], a[:])
		copy(partial[(2*part+1)*count:][first:count], b[:])
	})
	return partial
}

// sumSparseParts is sumDenseParts in time proportional to the stored entries. The last part holds the contribution of
// the zeros.
func (m *Mapping) sumSparseParts(x *matrix.Sparse, by grouping, count int, term terms) []float64 {
	parts := min(x.Stored()/max(8*count, partLength*taskSums)+1, maxParts)
	partial, stored := make([]float64, (parts+1)*2*count), make([]int, parts*m.featureCount)
	// A sample's sums start as if all its entries were zero, and each stored entry subtracts the term of its zero. A
	// feature's zeros are counted instead, because subtraction would lose the precision of its variance.
	subtractsZeros := by == perSample && !x.HasImplicitMissing()
	parallel.For(m.threads, parts, func(part int) {
		a, b, stored := partial[2*part*count:], partial[(2*part+1)*count:], stored[part*m.featureCount:]
		x.EachIn(part, parts, func(i, j int, v float64) {
			sample, j := swapIf(i, j, m.inputInColumns)
			feature := m.features[j]
			if stored[j]++; feature < 0 {
				return
			}
			var da, db float64
			if !math.IsNaN(v) {
				da, db = term(feature, m.applySteps(sample, feature, v))
			}
			if subtractsZeros {
				za, zb := term(feature, 0)
				da, db = da-za, db-zb
			}
			position, _ := swapIf(j, sample, by == perSample)
			a[position] += da
			b[position] += db
		})
	})
	a, b := partial[2*parts*count:][:count], partial[(2*parts+1)*count:]
	for j, feature := range m.features {
		if feature < 0 || x.HasImplicitMissing() {
			continue
		}
		position, zeros := 0, 1
		if by == perFeature {
			position, zeros = j, m.sampleCount
			for part := range parts {
				zeros -= stored[part*m.featureCount+j]
			}
		}
		za, zb := term(feature, 0)
		a[position] += float64(zeros) * za
		b[position] += float64(zeros) * zb
	}
	if subtractsZeros {
		floats.AddConst(a[0], a[1:])
		floats.AddConst(b[0], b[1:])
	}
	return partial
}

// swapIf returns b, a if swap is true, and otherwise a, b.
func swapIf[T any](a, b T, swap bool) (T, T) {
	if swap {
		return b, a
	}
	return a, b
}
