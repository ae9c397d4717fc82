package outputdir

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"betanmf/nmf"
)

const traceFile = "trace.csv"

func writeTrace(w io.Writer, trace []nmf.TracePoint) error {
	b := bufio.NewWriter(w) // keeps the first error for Flush
	_, _ = b.WriteString("iteration,objective,seconds\n")
	for _, p := range trace {
		_, _ = fmt.Fprintf(b, "%d,%g,%.9f\n", p.Iteration, p.Objective, p.Elapsed.Seconds())
	}
	return b.Flush()
}

func parseTrace(text []byte) (trace []nmf.TracePoint, err error) {
	_, rows, _ := strings.Cut(string(text), "\n")
	for row := range strings.FieldsSeq(rows) {
		var p nmf.TracePoint
		var seconds float64
		if _, err := fmt.Sscanf(row, "%d,%g,%g", &p.Iteration, &p.Objective, &seconds); err != nil {
			return nil, fmt.Errorf("line %d is not an iteration, an objective and a time", len(trace)+2)
		}
		p.Elapsed = Number(seconds).toDuration()
		trace = append(trace, p)
	}
	return trace, nil
}
