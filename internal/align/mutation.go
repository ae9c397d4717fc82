package align

import (
	"slices"
	"strings"
)

// substitution is a mutation type: the bases before it, the change, and the bases after it.
// The zero value stands for a label that is not a mutation type.
type substitution struct{ before, from, to, after string }

func (s substitution) String() string {
	if s.from == "" {
		return ""
	}
	return s.before + "[" + s.from + ">" + s.to + "]" + s.after
}

// IsMutationType reports whether a label spells a base substitution with its context.
func IsMutationType(label string) bool { return parseSubstitution(label).before != "" }

// parseSubstitution reads A[C>T]G, A.C.T.G, C>T ACG, ACG_C>T, ACG>ATG, ACG>T, ACGT, CT A.G
// and their like, in any case and with any punctuation. The context may be longer.
func parseSubstitution(label string) (s substitution) {
	if len(label) > 32 {
		return s
	}
	label = strings.ToUpper(label)
	isBase := func(r rune) bool { return strings.ContainsRune("ACGT", r) }
	if strings.ContainsFunc(label, func(r rune) bool { return !isBase(r) && !strings.ContainsRune("P[]()<>-_.:;,/| \t→", r) }) {
		return s
	}
	label = strings.ReplaceAll(label, "P", "") // as in ApCpG
	split := func(text string) []string { return strings.FieldsFunc(text, func(r rune) bool { return !isBase(r) }) }
	groups := split(label)
	switch prefix, _, hasArrow := strings.Cut(label, ">"); len(groups) {
	case 1:
		if g := groups[0]; len(g) == 4 {
			s = fromContext(g[:3], g[1:2], g[3:])
		}
	case 2:
		s = parseTwoGroups(groups[0], groups[1])
	case 3:
		s = parseThreeGroups(groups[0], groups[1], groups[2])
	case 4:
		// The arrow shows whether the change comes before, between or after the flanking bases.
		s = substitution{groups[0], groups[1], groups[2], groups[3]}
		if position := len(split(prefix)); hasArrow && position == 1 {
			s = substitution{groups[2], groups[0], groups[1], groups[3]}
		} else if hasArrow && position == 3 {
			s = substitution{groups[0], groups[2], groups[3], groups[1]}
		}
	}
	if s.from == s.to || len(s.from) != len(s.to) || len(s.before) != len(s.after) {
		return substitution{}
	}
	return s
}

func parseTwoGroups(a, b string) substitution {
	switch middle := len(a) / 2; {
	case len(a) == len(b) && len(a) <= 2:
		return substitution{from: a, to: b}
	case len(a) == 2:
		return fromContext(b, a[:1], a[1:])
	case len(b) == 2:
		return fromContext(a, b[:1], b[1:])
	case len(b) == 1:
		return fromContext(a, a[middle:middle+1], b)
	case len(a) == len(b) && a[:middle] == b[:middle] && a[middle+1:] == b[middle+1:]:
		return fromContext(a, a[middle:middle+1], b[middle:middle+1])
	}
	return substitution{}
}

func parseThreeGroups(a, b, c string) substitution {
	switch {
	case len(c) >= 3:
		return fromContext(c, a, b)
	case len(a) >= 3:
		return fromContext(a, b, c)
	case len(b) == 2:
		return substitution{a, b[:1], b[1:], c}
	case len(a) == 2:
		return substitution{b, a[:1], a[1:], c}
	}
	return substitution{}
}

// fromContext takes a context that has the original base in its middle.
func fromContext(context, from, to string) substitution {
	middle := len(context) / 2
	if len(context)%2 == 0 || context[middle:middle+1] != from {
		return substitution{}
	}
	return substitution{context[:middle], from, to, context[middle+1:]}
}

// toPyrimidine returns the same mutation on the strand where the original base is C or T.
func (s substitution) toPyrimidine() substitution {
	if s.from != "A" && s.from != "G" {
		return s
	}
	return substitution{reverseComplement(s.after), reverseComplement(s.from), reverseComplement(s.to), reverseComplement(s.before)}
}

func reverseComplement(bases string) string {
	complement := []byte(bases)
	for i, base := range complement {
		complement[i] = "TGCA"[strings.IndexByte("ACGT", base)]
	}
	slices.Reverse(complement)
	return string(complement)
}
