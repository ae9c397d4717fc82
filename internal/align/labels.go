package align

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"betanmf/internal/index"
)

// Separator joins the cells of a label that spans several columns of a table.
const Separator = " | "

// maxLabelColumns bounds the pairs of label columns that are tried.
const maxLabelColumns = 8

// MatchLabels returns the largest matching of the labels, however small. An axis without
// labels counts from 1. Of equally large matchings, the one with the least normalization wins.
func MatchLabels(target, reference Axis) Result {
	targetLabels, referenceLabels := index.Labels(target.Labels, target.Length), index.Labels(reference.Labels, reference.Length)
	best := matchExactly(targetLabels, referenceLabels)
	limit := min(target.Length, reference.Length)
	if best.MatchCount == limit {
		return best
	}
	type candidate struct {
		Result
		target, reference []string
	}
	candidates := []candidate{{Result{Indices: slices.Clone(best.Indices), MatchCount: best.MatchCount}, targetLabels, referenceLabels}}
	referenceViews := listViews(referenceLabels)
	for i, targetView := range listViews(targetLabels) {
		for j, referenceView := range referenceViews {
			if i > 0 || j > 0 {
				candidates = append(candidates, candidate{matchExactly(targetView, referenceView), targetView, referenceView})
				candidates[len(candidates)-1].unmatchBlanks(targetView)
			}
		}
	}
	exact, method := best, ""
	keepBest := func(normalization string) {
		for _, c := range candidates {
			if c.MatchCount > best.MatchCount {
				best, method = Result{Indices: slices.Clone(c.Indices), MatchCount: c.MatchCount}, normalization
			}
		}
	}
	keepBest("by one of their label columns")
	for _, n := range normalizations {
		for i := 0; i < len(candidates) && best.MatchCount < limit; i++ {
			candidates[i].extend(candidates[i].target, candidates[i].reference, n)
		}
		keepBest(n.description)
	}
	for i, match := range best.Indices {
		if match >= 0 && match != exact.Indices[i] {
			best.Note = fmt.Sprintf("%s were matched to %s %s, such as %.40q to %.40q.", capitalize(reference.Name), target.Name, method, referenceLabels[match], targetLabels[i])
			break
		}
	}
	return best
}

// matchExactly pairs equal labels. Repeated labels are paired in their order.
func matchExactly(target, reference []string) Result {
	if slices.Equal(target, reference) {
		return Result{Indices: index.All(len(target)), MatchCount: len(target)}
	}
	// first has each label's first unmatched index, and next chains its repeats.
	first, next := make(map[string]int, len(reference)), make([]int, len(reference))
	for i, label := range slices.Backward(reference) {
		next[i], first[label] = first[label]-1, i+1
	}
	r := Result{Indices: make([]int, len(target))}
	for i, label := range target {
		if r.Indices[i] = first[label] - 1; r.Indices[i] >= 0 {
			first[label] = next[r.Indices[i]] + 1
			r.MatchCount++
		}
	}
	return r
}

func (r *Result) unmatchBlanks(target []string) {
	for i, label := range target {
		if label == "" && r.Indices[i] >= 0 {
			r.Indices[i] = -1
			r.MatchCount--
		}
	}
}

// extend pairs the unmatched labels whose normalized form occurs once on each side.
func (r *Result) extend(target, reference []string, n normalization) {
	targetKeys, referenceKeys := n.apply(target), n.apply(reference)
	targetIndex, referenceIndex := indexUniqueKeys(targetKeys), indexUniqueKeys(referenceKeys)
	inverse := r.Invert(len(reference))
	for i, key := range targetKeys {
		j, found := referenceIndex[key]
		if found && j >= 0 && targetIndex[key] == i && r.Indices[i] < 0 && inverse[j] < 0 && (!n.isLossy || strings.EqualFold(target[i], key) || strings.EqualFold(reference[j], key)) {
			r.Indices[i] = j
			r.MatchCount++
		}
	}
}

// indexUniqueKeys maps each nonempty key to its index, or to -1 if it repeats.
func indexUniqueKeys(keys []string) map[string]int {
	indices := map[string]int{}
	for i, key := range keys {
		if _, repeats := indices[key]; repeats {
			indices[key] = -1
		} else if key != "" {
			indices[key] = i
		}
	}
	return indices
}

// listViews returns the labels, and then each of their columns that identifies the rows.
// A column that only counts the rows is a position, and is excluded.
func listViews(labels []string) [][]string {
	var columns [][]string
	for i, label := range labels {
		if !strings.Contains(label, Separator) {
			continue
		}
		cells := strings.Split(label, Separator)
		for j, cell := range cells[:min(len(cells), maxLabelColumns)] {
			if j == len(columns) {
				columns = append(columns, make([]string, len(labels)))
			}
			columns[j][i] = cell
		}
	}
	return append([][]string{labels}, slices.DeleteFunc(columns, func(column []string) bool {
		return 4*len(indexUniqueKeys(column)) < 3*len(column) || isDefaultSequence(column)
	})...)
}

// isDefaultSequence reports whether labels count from 0 or 1, as pandas and this program
// number them, or from V1 or X1, as R does.
func isDefaultSequence(labels []string) bool {
	if len(labels) == 0 || !slices.Contains([]string{"0", "1", "V1", "X1"}, labels[0]) {
		return false
	}
	last := len(labels[0]) - 1
	prefix, start := labels[0][:last], int(labels[0][last]-'0')
	for i, label := range labels {
		if label != prefix+strconv.Itoa(start+i) {
			return false
		}
	}
	return true
}

// isShuffledSequence reports whether labels are a default sequence in some other order.
func isShuffledSequence(labels []string) bool {
	sorted := slices.SortedFunc(slices.Values(labels), func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	return isDefaultSequence(sorted) && !isDefaultSequence(labels)
}
