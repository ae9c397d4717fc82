package table

import (
	"math"
	"slices"

	"betanmf/internal/intmath"
	"betanmf/internal/sliceutil"
	"betanmf/matio/internal/textscan"
)

// looksLikeAxis reports whether a first row or column is ordered like coordinates, while its neighbour is not. Fewer
// values need a stricter pattern, so that a small example matrix is read as data.
func looksLikeAxis(values, neighbour []float64) bool {
	n := len(values)
	fractions := slices.ContainsFunc(neighbour, func(v float64) bool { return math.Abs(v-math.Trunc(v)) > 0 })
	switch {
	case n < 2:
		return false
	case areYears(values) && isMonotone(values):
		return !areYears(neighbour)
	case isRowNumbering(values):
		minCount := 3 + int(values[0]) - intmath.Bit(fractions)
		return n >= minCount && (fractions || !isEvenlySpaced(neighbour))
	case isEvenlySpaced(values) && n >= 5:
		return !isEvenlySpaced(neighbour)
	case isMonotone(values) && n >= 10:
		return !isMonotone(neighbour)
	}
	return n >= 8 && areIntegers(values) && areDistinct(values) && len(neighbour) > 0 && !slices.ContainsFunc(neighbour, textscan.IsInteger)
}

func allMatch(values []float64, matches func(float64) bool) bool {
	return len(values) > 0 && !slices.ContainsFunc(values, func(v float64) bool { return !matches(v) })
}

func areIntegers(values []float64) bool { return allMatch(values, textscan.IsInteger) }

func areYears(values []float64) bool {
	return allMatch(values, func(v float64) bool { return textscan.IsInteger(v) && 1800 <= v && v <= 2100 })
}

func countDistinct(values []float64) int {
	return len(slices.Compact(slices.Sorted(slices.Values(values))))
}

func areDistinct(values []float64) bool { return countDistinct(values) == len(values) }

// computeDifferences returns the differences between neighbours.
func computeDifferences(values []float64) []float64 {
	return sliceutil.Generate(max(len(values)-1, 0), func(i int) float64 { return values[i+1] - values[i] })
}

// isRowNumbering reports whether values count up from 0 or 1.
func isRowNumbering(values []float64) bool {
	return len(values) > 0 && (values[0] == 0 || values[0] == 1) &&
		(len(values) == 1 || allMatch(computeDifferences(values), func(step float64) bool { return step == 1 }))
}

// isEvenlySpaced reports whether values rise or fall by equal steps.
func isEvenlySpaced(values []float64) bool { return isEvenlySpacedWithin(values, 1e-6) }

// isEvenlySpacedWithin is isEvenlySpaced with the given relative tolerance.
func isEvenlySpacedWithin(values []float64, tolerance float64) bool {
	d := computeDifferences(values)
	return allMatch(d, func(step float64) bool { return math.Abs(step/d[0]-1) < tolerance })
}

// isMonotone reports whether values always rise, or always fall.
func isMonotone(values []float64) bool {
	d := computeDifferences(values)
	return allMatch(d, func(step float64) bool { return step/d[0] > 0 })
}

// withoutMissing returns the values that are not NaN. The result may share the array of values.
func withoutMissing(values []float64) []float64 {
	if !slices.ContainsFunc(values, math.IsNaN) {
		return slices.Clip(values)
	}
	return sliceutil.Filter(values, func(v float64) bool { return !math.IsNaN(v) })
}

// getMedian returns the upper median, or NaN if values is empty.
func getMedian(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// areTimestamps reports whether values are Unix times from 1986 to 2096, in seconds or
// milliseconds, or dates such as 20240131.
func areTimestamps(values []float64) bool {
	isDate := func(v float64) bool {
		month, day := int(v)/100%100, int(v)%100
		return 1900_00_00 < v && v < 2100_00_00 && 1 <= month && month <= 12 && 1 <= day && day <= 31
	}
	return len(values) >= 3 && areIntegers(values) && (allMatch(values, isDate) ||
		allMatch(values, func(v float64) bool { return 5e8 < v && v < 4e9 }) || allMatch(values, func(v float64) bool { return 5e11 < v && v < 4e12 }))
}

// areUnlike reports whether two columns differ in their magnitude, or in being whole numbers.
func areUnlike(a, b []float64) bool {
	if len(b) == 0 {
		return false
	}
	return areIntegers(a) != areIntegers(b) || slices.Min(a) > slices.Max(b) || slices.Max(a) < slices.Min(b) || getMedian(a) > 10*slices.Max(b)
}

// isSortedByKeys reports whether rows are in strictly ascending order of two keys, in at
// least two runs of the major key that have two rows each on average.
func isSortedByKeys(major, minor []float64) bool {
	runCount := 1
	for i := 1; i < len(major); i++ {
		if major[i] > major[i-1] {
			runCount++
		} else if major[i] != major[i-1] || !(minor[i] > minor[i-1]) {
			return false
		}
	}
	return runCount >= 2 && 2*runCount <= len(major)
}
