package report

import (
	"fmt"
	"math"
	"sort"
	"strings"

	"betanmf/matrix"
	"betanmf/nmf"
	"betanmf/selection"
)

// FormatSparkline draws values as one line of bars, each width characters wide, scaled from the minimum to the maximum. A value that
// is not finite is blank.
func FormatSparkline(values []float64, width int) string {
	low, high := findRange(values)
	return formatScaledSparkline(values, width, low, high)
}

func formatScaledSparkline(values []float64, width int, low, high float64) string {
	bars := []rune("▁▂▃▄▅▆▇█")
	var line strings.Builder
	for _, v := range values {
		bar := ' '
		if matrix.Finite(v) {
			bar = bars[int(normalize(v, low, high)*float64(len(bars)-1)+0.5)]
		}
		line.WriteString(strings.Repeat(string(bar), width))
	}
	return line.String()
}

// FormatDescent returns the first objective of a trace, a sparkline of log(objective − last objective), and the last objective.
func FormatDescent(trace []nmf.TracePoint) string {
	const width = 24
	if len(trace) < 2 {
		return ""
	}
	first, last := trace[0], trace[len(trace)-1]
	heights := make([]float64, width)
	for i := range heights {
		iteration := first.Iteration + (last.Iteration-first.Iteration)*i/(width-1)
		at := sort.Search(len(trace)-1, func(t int) bool { return trace[t].Iteration >= iteration })
		heights[i] = math.Log(max((trace[at].Objective-last.Objective)/first.Objective, 0) + 1e-5)
	}
	return fmt.Sprintf("%.4g %s %.4g", first.Objective, FormatSparkline(heights, 1), last.Objective)
}

// FormatSolverCurve returns a sparkline of a solver's excess over the lowest objective at its β, against time. Both scales are
// logarithmic, and are shared by all solvers in h.
func FormatSolverCurve(h selection.BetaSolverResults, result selection.SolverResult) string {
	const width, minValue = 24, 1e-5
	first, last := math.Inf(1), 0.0
	for _, l := range h.Results {
		trace := l.Model.Trace
		first, last = min(first, trace[min(1, len(trace)-1)].Elapsed.Seconds()), max(last, trace[len(trace)-1].Elapsed.Seconds())
	}
	trace, heights := result.Model.Trace, make([]float64, width)
	for i := range heights {
		seconds := first * math.Pow(last/first, float64(i)/(width-1))
		at := sort.Search(len(trace)-1, func(t int) bool { return trace[t+1].Elapsed.Seconds() > seconds })
		heights[i] = math.Log(trace[at].Objective/h.MinObjective - 1 + minValue)
	}
	return formatScaledSparkline(heights, 1, math.Log(minValue), 0)
}
