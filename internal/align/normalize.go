package align

import (
	"strconv"
	"strings"
	"unicode"

	"betanmf/internal/sliceutil"
)

// normalization maps labels to keys. An empty key matches nothing.
type normalization struct {
	description string
	apply       func(labels []string) (keys []string)
	// isLossy requires one label of a pair to equal the key. "CD4+" and "CD4-" both
	// match R's "CD4.", and must not match each other.
	isLossy bool
}

// normalizations are tried in order, each on the labels that are still unmatched.
var normalizations = []normalization{
	{description: "as numbers", apply: mapLabels(normalizeNumber)},
	{description: "without regard to letter case", apply: mapLabels(func(label string) string { return strings.ToLower(strings.TrimSpace(label)) })},
	{description: "as R's make.names spells them", apply: makeNames, isLossy: true},
	{description: "as mutation types", apply: mapLabels(func(label string) string { return parseSubstitution(label).String() })},
	{description: "as mutation types, on the other strand", apply: mapLabels(func(label string) string { return parseSubstitution(label).toPyrimidine().String() })},
}

func mapLabels(normalize func(string) string) func([]string) []string {
	return func(labels []string) []string { return sliceutil.Map(labels, normalize) }
}

// normalizeNumber maps "400" and "400.0" to the same key. It returns "" from 2^53 up, where float64 would merge distinct
// identifiers.
func normalizeNumber(label string) string {
	if label == "" || label[0]-'0' > 9 {
		return ""
	}
	v, err := strconv.ParseFloat(label, 64)
	if err != nil || v >= 1<<53 {
		return ""
	}
	return strconv.FormatFloat(v, 'g', -1, 64)
}

// makeNames returns, in lower case, what R's make.names(labels, unique = TRUE) does.
func makeNames(labels []string) []string {
	keys, occurrences := make([]string, len(labels)), make(map[string]int, len(labels))
	for i, label := range labels {
		if label == "" {
			continue
		}
		key := strings.Map(func(r rune) rune {
			if r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) {
				return unicode.ToLower(r)
			}
			return '.'
		}, label)
		if first := []rune(label)[0]; !unicode.IsLetter(first) && (first != '.' || len(label) > 1 && label[1]-'0' <= 9) {
			key = "x" + key
		}
		// Only a true repeat is numbered. Different labels with one key stay ambiguous.
		if count := occurrences[label]; count > 0 {
			key += "." + strconv.Itoa(count)
		}
		keys[i] = key
		occurrences[label]++
	}
	return keys
}
