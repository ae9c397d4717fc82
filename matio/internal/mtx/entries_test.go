package mtx

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"betanmf/matio/internal/textscan"
)

// FuzzCommonLines checks that the fast path agrees with the general parser.
func FuzzCommonLines(f *testing.F) {
	f.Add([]byte("1 2 3\n123456789 7 1.5e3\r\n4\t4\t0\n"), false)
	f.Fuzz(func(t *testing.T, text []byte, pattern bool) {
		h := &header{layout: "coordinate", field: map[bool]string{true: "pattern"}[pattern], rows: 1 << 30, cols: 99}
		var results [2]string
		for i, maxCount := range []int{-1, math.MaxInt} {
			p := &entryParser{header: h, RecordChunk: textscan.RecordChunk{Text: append(slices.Clone(text), strings.Repeat("\n", 33*(len(text)%2))...)}}
			err := p.parse(maxCount)
			results[i] = fmt.Sprint(err, p.count, p.rows, p.cols, p.values)
		}
		if results[0] != results[1] {
			t.Error(results)
		}
	})
}
