package nmf

import (
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/internal/index"
)

// Component says what one component represents.
type Component struct {
	// Name is that of a fixed component, or else the number from 1.
	Name string
	// Share is its fraction of the data, as in Model.Shares.
	Share float64
	// ByWeight has the features with the greatest fraction p of the component.
	ByWeight []Feature
	// BySpecificity has those with the greatest p·ln(p/q), where q is the feature's
	// mean fraction of the components, weighted by their shares. That is the feature's term in the
	// Kullback–Leibler divergence of the component from that mixture. A feature must be both enriched
	// and substantial to score, since p/q is at most 1/Share.
	BySpecificity []Feature
	// Markers has those with the greatest √p − √r, where r is the feature's greatest
	// fraction of any other component. The root stabilizes the variance of counts, so
	// an abundant feature does not win by a small excess.
	Markers []Feature
}

// Feature is a feature with a positive score.
type Feature struct {
	// Index counts from 0 along the component.
	Index int
	// Label is the feature's label, or else its number from 1.
	Label string
	Score float64
}

// Describe returns each component with up to top features of each kind, best
// first. No score depends on X's units, or on how W and H share the scale.
func (m *Model) Describe(top int) []Component {
	components, labels := m.Components()
	k, n := components.Dims()
	p, mixture := make([]float64, n), make([]float64, n)
	getFractions := func(c int) []float64 {
		if sum := floats.Sum(mat.Row(p, c, components)); sum > 0 {
			floats.Scale(1/sum, p)
		}
		return p
	}
	first, second := make([]float64, n), make([]float64, n) // each feature's two greatest fractions
	for c, share := range m.Shares {
		floats.AddScaled(mixture, share, getFractions(c))
		for j, v := range p {
			if share > 0 && v > second[j] {
				if second[j] = v; v > first[j] {
					first[j], second[j] = v, first[j]
				}
			}
		}
	}

	described, names := make([]Component, k), m.Names()
	for c := range described {
		d := Component{Name: names[c]}
		if c < len(m.Shares) {
			d.Share = m.Shares[c]
		}
		weights, specifics, markers := ranking{top: top}, ranking{top: top}, ranking{top: top}
		for j, v := range getFractions(c) {
			weights.add(j, v)
			// The other scores have bounds that spare most features a root or a logarithm.
			if d.Share > 0 && v > markers.threshold*markers.threshold && v == first[j] && k > 1 {
				markers.add(j, math.Sqrt(v)-math.Sqrt(second[j]))
			}
			if q := mixture[j]; d.Share > 0 && v > q && q > 0 && v/q*v > specifics.threshold {
				specifics.add(j, v*math.Log(v/q))
			}
		}
		d.ByWeight, d.BySpecificity, d.Markers = weights.withLabels(labels), specifics.withLabels(labels), markers.withLabels(labels)
		described[c] = d
	}
	return described
}

// ranking keeps up to top features by descending score. Of equals, the first wins.
type ranking struct {
	top       int
	best      []Feature
	threshold float64 // that a score must exceed
}

func (r *ranking) add(j int, score float64) {
	if score > r.threshold && r.top > 0 {
		r.insert(Feature{Index: j, Score: score})
	}
}

func (r *ranking) insert(f Feature) {
	position := sort.Search(len(r.best), func(i int) bool { return r.best[i].Score < f.Score })
	r.best = slices.Insert(r.best[:min(len(r.best), r.top-1)], position, f)
	if len(r.best) == r.top {
		r.threshold = r.best[r.top-1].Score
	}
}

func (r *ranking) withLabels(labels []string) []Feature {
	for i, f := range r.best {
		r.best[i].Label = index.Label(labels, f.Index)
	}
	return r.best
}
