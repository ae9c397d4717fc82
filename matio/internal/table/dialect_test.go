package table

import (
	"fmt"
	"testing"

	"betanmf/internal/intmath"
)

// FuzzRecordsDoNotDependOnChunkBoundaries checks the property that makes parallel parsing safe.
func FuzzRecordsDoNotDependOnChunkBoundaries(f *testing.F) {
	f.Add("a,\"b\r\n\"\"c\" ,d\r\n\"e\nf\"g\r#\"\n\"", uint8(9), false)
	f.Fuzz(func(t *testing.T, text string, cut uint8, spaces bool) {
		d := dialect{delimiter: ", "[intmath.Bit(spaces)]}
		split := func(text string) (records []string) {
			for len(text) > 0 {
				record, next, _ := d.nextRecord([]byte(text))
				records, text = append(records, string(record)), text[next:]
			}
			return records
		}
		offset := d.measureCompleteRecords([]byte(text[:min(int(cut), len(text))]))
		if whole, parts := fmt.Sprintf("%q", split(text)), fmt.Sprintf("%q", append(split(text[:offset]), split(text[offset:])...)); whole != parts {
			t.Errorf("%s, but %s when cut at %d", whole, parts, offset)
		}
	})
}
