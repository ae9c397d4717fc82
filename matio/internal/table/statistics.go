package table

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/intmath"
	"betanmf/internal/sliceutil"
	"betanmf/matrix"
)

// hasIndependentTerms reports whether a sum is unlikely to be a coincidence: it has at least three distinct values, and
// is not proportional to all of its first terms, as every vector of a rank-one matrix is.
func (s *summaryFinder) hasIndependentTerms(sum int, terms []int) bool {
	sums := s.getValues(sum, s.positions)
	return countDistinct(withoutMissing(sums)) >= 3 && slices.ContainsFunc(terms[:4], func(term int) bool {
		return !areProportional(s.getValues(term, s.positions), sums, summaryTolerance, 0)
	})
}

// exceeds reports whether a vector is nearly everywhere at least the sum of some terms or, if
// isLenient is set, well above their mean.
func (s *summaryFinder) exceeds(i int, terms []int, isLenient bool) bool {
	positions := s.positions[:min(len(s.positions), 16)]
	values, moments := s.getValues(i, positions), s.computeMoments(terms, positions, nil)
	return agreeMostly(len(values), func(p int) (agrees, isEvidence bool) {
		bound := moments[p].sum
		if isLenient {
			bound /= math.Sqrt(moments[p].count)
		}
		return values[p] >= bound, bound > 0 && !math.IsNaN(values[p])
	})
}

func (s *summaryFinder) getValues(i int, positions []int) []float64 {
	return sliceutil.Map(positions, func(position int) float64 { return s.vectors.At(i, position) })
}

// matchesStatistic reports whether vector i equals the statistic kind of the terms, at over 90% of the positions.
func (s *summaryFinder) matchesStatistic(i int, kind statistic, terms []int, tolerance float64) bool {
	if kind == statisticUnverified || kind == statisticTotal && s.isBelowSum(i, terms) {
		return false
	}
	// A few positions reject most vectors, at a fraction of the cost.
	return s.matchesStatisticAt(i, kind, terms, s.positions[:min(len(s.positions), 16)], tolerance) && (len(s.positions) <= 16 || s.matchesStatisticAt(i, kind, terms, s.positions, tolerance))
}

// isBelowSum reports whether the maximum of the first entries of vector i is far below the sum of the terms at that
// position. This rejects an ordinary vector after a few terms.
func (s *summaryFinder) isBelowSum(i int, terms []int) bool {
	best, bestValue := s.positions[0], 0.0
	for _, position := range s.positions[:min(len(s.positions), edgeWidth)] {
		if v := s.vectors.At(i, position); v > bestValue {
			best, bestValue = position, v
		}
	}
	sum := 0.0
	for _, term := range terms {
		if v := s.vectors.At(term, best); v < 0 {
			return false
		} else if v > 0 {
			if sum += v; sum > 1.5*bestValue {
				return true
			}
		}
	}
	return false
}

func (s *summaryFinder) matchesStatisticAt(i int, kind statistic, terms, positions []int, tolerance float64) bool {
	values := s.getValues(i, positions)
	moments, rounding := s.computeMoments(terms, positions, values), getResolution(values)/2
	if kind != statisticTotal && kind != statisticMean && kind != statisticCount && (len(terms) < 3 || countDistinct(withoutMissing(values)) < min(len(values), 3)) {
		return false // too few numbers to rule out a coincidence
	}
	if kind == statisticPercentage {
		sums := sliceutil.Generate(len(moments), func(p int) float64 { return moments[p].sum })
		return len(values) >= 3 && areProportional(values, sums, tolerance, rounding)
	}
	return agreeMostly(len(values), func(p int) (agrees, isEvidence bool) {
		m, v := moments[p], values[p]
		isNear := func(expected, rounding float64) bool {
			return v != 0 && math.Abs(v-expected) <= max(tolerance*math.Abs(expected), rounding*1.01)
		}
		squares := max(m.squares-m.sum*m.sum/m.count, 0)
		switch isEvidence = !math.IsNaN(v) && (v != 0 || m.sum != 0 && kind != statisticMinimum && kind != statisticMedian); kind {
		case statisticTotal:
			agrees = isNear(m.sum, 0)
		case statisticCount:
			agrees = v == m.count
		case statisticMean:
			agrees = isNear(m.sum/m.count, rounding)
		case statisticDeviation:
			agrees = isNear(math.Sqrt(squares/m.count), rounding) || isNear(math.Sqrt(squares/(m.count-1)), rounding)
		case statisticMedian:
			agrees = 2*max(m.below, m.above) <= m.count
		case statisticMinimum:
			agrees = m.below == 0 && m.above < m.count
		case statisticMaximum:
			agrees = m.above == 0 && m.below < m.count
		}
		return agrees, isEvidence
	})
}

// agreeMostly reports whether test agrees at over 90% of the positions that it counts as evidence.
func agreeMostly(count int, test func(p int) (agrees, isEvidence bool)) bool {
	agreeCount, differCount := 0, 0
	for p := range count {
		if agrees, isEvidence := test(p); isEvidence {
			agreeCount, differCount = agreeCount+intmath.Bit(agrees), differCount+intmath.Bit(!agrees)
		}
	}
	return agreeCount > 9*differCount
}

// areProportional reports whether a is a positive multiple of b, within a relative tolerance or an absolute rounding.
func areProportional(a, b []float64, tolerance, rounding float64) bool {
	var sumA, sumB float64
	for p := range a {
		if !math.IsNaN(a[p] + b[p]) {
			sumA, sumB = sumA+a[p], sumB+b[p]
		}
	}
	return agreeMostly(len(a), func(p int) (agrees, isEvidence bool) {
		expected := b[p] * sumA / sumB
		return a[p] > rounding*4 && math.Abs(a[p]-expected) <= tolerance*expected+rounding, !math.IsNaN(a[p]+b[p]) && b[p] != 0
	})
}

// getResolution returns the greatest of 1, 0.1, … 0.0001 of which all values are multiples, or 0.
func getResolution(values []float64) float64 {
	for unit := 1.0; unit > 0.5e-4; unit /= 10 {
		if allMatch(withoutMissing(values), func(v float64) bool { return math.Abs(v/unit-math.Round(v/unit)) < 1e-3 }) {
			return unit
		}
	}
	return 0
}

// moments describes the observed entries at one position. below and above count those on either side of a pivot.
type moments struct{ count, sum, squares, below, above float64 }

// computeMoments returns the moments of the terms at each position. pivots is nil, or has one value for each position.
func (s *summaryFinder) computeMoments(terms, positions []int, pivots []float64) []moments {
	result := make([]moments, len(positions))
	byPosition := isStoredByColumn(s.vectors)
	for step := range len(terms) * len(positions) {
		term, p := step/len(positions), step%len(positions)
		if byPosition {
			term, p = step%len(terms), step/len(terms)
		}
		v, m := s.vectors.At(terms[term], positions[p]), &result[p]
		if math.IsNaN(v) {
			continue
		}
		if m.count, m.sum, m.squares = m.count+1, m.sum+v, m.squares+v*v; pivots != nil {
			m.below, m.above = m.below+float64(intmath.Bit(v < pivots[p])), m.above+float64(intmath.Bit(v > pivots[p]))
		}
	}
	return result
}

// isStoredByColumn reports whether x is in blocks of columns, so that At is fast only in column-major order.
func isStoredByColumn(x mat.Matrix) bool {
	if t, ok := x.(mat.Transpose); ok {
		b, ok := t.Matrix.(*matrix.Blocks)
		return ok && !b.ByColumn()
	}
	b, ok := x.(*matrix.Blocks)
	return ok && b.ByColumn()
}
