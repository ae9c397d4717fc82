package textscan

import (
	"fmt"
	"math"
	"strings"
)

// SpecialValues maps the lower-case words that represent a value, such as "inf" and "na", to that value.
var SpecialValues = func() map[string]float64 {
	w := map[string]float64{"-inf": math.Inf(-1), "-infinity": math.Inf(-1), "true": 1, "false": 0}
	for word := range strings.FieldsSeq("inf +inf infinity +infinity") {
		w[word] = math.Inf(1)
	}
	for word := range strings.SplitSeq(" na n/a n.a. nan -nan <na> #n/a #na null none missing \\n . - -- – — ?", " ") {
		w[word] = math.NaN()
	}
	return w
}()

func ParsePlain(text []byte, decimalMark byte, isFloat32 bool) (float64, bool) {
	v, length := ScanDecimal(text, decimalMark, isFloat32)
	return v, length > 0 && length == len(text)
}

func QuoteCell(text []byte) string { return fmt.Sprintf("%.40q", text) }

func IsInteger(v float64) bool { return v == math.Trunc(v) }
