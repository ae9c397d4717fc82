package experiments

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"betanmf/internal/app/report"
	"betanmf/nmf"
)

func mapSlice[T, U any](values []T, convert func(T) U) []U {
	results := make([]U, len(values))
	for i, v := range values {
		results[i] = convert(v)
	}
	return results
}

func countIf[T any](values []T, predicate func(T) bool) (n int) {
	for _, v := range values {
		if predicate(v) {
			n++
		}
	}
	return n
}

// formatList formats each value, and joins them with commas.
func formatList[T any](format string, values []T) string {
	return strings.Join(mapSlice(values, func(v T) string { return fmt.Sprintf(format, v) }), ", ")
}

func mean(values []float64) float64 { return stat.Mean(values, nil) }

// agreesWithReference reports whether a reference value is within three standard deviations of the mean of values,
// allowing for its rounding to a multiple of unit.
func agreesWithReference(values []float64, reference, unit float64) bool {
	return math.Abs(mean(values)-reference) <= 3*stat.StdDev(values, nil)+unit/2
}

// formatMeanAndDeviation returns "mean ± standard deviation".
func formatMeanAndDeviation(values []float64) string {
	return fmt.Sprintf("%.4f ± %.4f", mean(values), stat.StdDev(values, nil))
}

func splitColumns(a mat.Matrix) (vectors [][]float64) {
	_, n := a.Dims()
	for j := range n {
		vectors = append(vectors, mat.Col(nil, j, a))
	}
	return vectors
}

func findBestModel(models []*nmf.Model) *nmf.Model {
	return slices.MinFunc(models, func(a, b *nmf.Model) int { return cmp.Compare(a.Objective, b.Objective) })
}

// getLossCurve returns a fit's transformed objective against the iteration number.
func getLossCurve(name string, m *nmf.Model, transform func(objective float64) float64) report.Series {
	s := report.Series{Name: name}
	for _, p := range m.Trace {
		s.X, s.Y = append(s.X, float64(p.Iteration)), append(s.Y, transform(p.Objective))
	}
	return s
}

// toRelativeError returns the function that converts a model's objectives at β = 2 to relative errors.
func toRelativeError(m *nmf.Model) func(objective float64) float64 {
	return func(objective float64) float64 { return m.RelativeError * math.Sqrt(objective/m.Objective) }
}

// interpolate evaluates a curve at x. It is linear between the points, and constant beyond the ends.
func interpolate(s report.Series, x float64) float64 {
	i, _ := slices.BinarySearch(s.X, x)
	if i == 0 || i == len(s.X) {
		return s.Y[min(i, len(s.X)-1)]
	}
	return s.Y[i-1] + (s.Y[i]-s.Y[i-1])*(x-s.X[i-1])/(s.X[i]-s.X[i-1])
}

// findCrossing returns the x at which a positive curve first falls to level, by logarithmic interpolation, or
// +Inf.
func findCrossing(s report.Series, level float64) float64 {
	switch i := slices.IndexFunc(s.Y, func(y float64) bool { return y <= level }); i {
	case -1:
		return math.Inf(1)
	case 0:
		return s.X[0]
	default:
		return s.X[i-1] + (s.X[i]-s.X[i-1])*math.Log(level/s.Y[i-1])/math.Log(s.Y[i]/s.Y[i-1])
	}
}

// averageCurves returns the mean of the curves at each of xs.
func averageCurves(name string, curves []report.Series, xs []float64) report.Series {
	return report.Series{Name: name, X: xs, Y: mapSlice(xs, func(x float64) float64 {
		return mean(mapSlice(curves, func(s report.Series) float64 { return interpolate(s, x) }))
	})}
}
