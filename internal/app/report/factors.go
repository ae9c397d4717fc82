package report

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/internal/index"
	"betanmf/matrix"
	"betanmf/nmf"
)

// Limits on how much of the factors a report shows.
const (
	maxComponents      = 100 // as images, and in the map of the weights
	maxCards           = 24  // components that get a card each
	maxBars            = 100 // features, beyond which a component is a curve or a list
	maxLabelledColumns = 96  // columns of a heatmap that can each be labelled
	listedFeatureCount = 10
	maxSortedSamples   = 4000 // samples in the map of the weights
)

// factors is a view of a model as components and weights.
type factors struct {
	model                       *nmf.Model
	image                       Image
	k, features, samples        int
	components, weights         mat.Matrix // each with a row for each component
	featureLabels, sampleLabels []string
	described                   []nmf.Component
	shown                       []int // the components with the largest shares, in the model's order
}

func newFactors(model *nmf.Model, image Image) *factors {
	f := &factors{model: model, image: image, described: model.Describe(listedFeatureCount)}
	f.components, f.featureLabels = model.Components()
	f.weights, f.sampleLabels = model.Loadings()
	f.k, f.features = f.components.Dims()
	_, f.samples = f.weights.Dims()
	f.shown = f.listLargest(maxComponents)
	return f
}

func (f *factors) listLargest(count int) []int {
	order := index.All(f.k)
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(f.described[b].Share, f.described[a].Share) })
	return slices.Sorted(slices.Values(order[:min(count, f.k)]))
}

// describeSubset returns a sentence that says that a section shows only count components, or "" if it shows all.
func (f *factors) describeSubset(count int) string {
	if count >= f.k {
		return ""
	}
	return fmt.Sprintf(" These are the %d with the largest shares, of %d; W and H have them all.", count, f.k)
}

func (f *factors) formatShape() string {
	return fmt.Sprintf("%s samples (the %s) × %s features", humanize.Comma(int64(f.samples)), cmp.Or(f.model.Samples, nmf.Rows), humanize.Comma(int64(f.features)))
}

func (f *factors) listNames(components []int) (names []string) {
	for _, c := range components {
		names = append(names, f.described[c].Name)
	}
	return names
}

func (f *factors) buildShareChart() Bars {
	b := Bars{Title: "Each component's share of the data", X: "component", Y: Axis{Label: "%"}, Size: Size{Height: 150}}
	for c, d := range f.described {
		if b.Values = append(b.Values, 100*d.Share); d.Name != strconv.Itoa(c+1) {
			b.Labels = f.listNames(index.All(f.k))
		}
	}
	return b
}

// buildSections returns the sections of the components and the weights. The one with images comes first.
func (f *factors) buildSections() []Section {
	components, weights := f.buildComponentSection(), f.buildWeightSection()
	if _, pictured := weights.Blocks[0].(Gallery); pictured {
		return []Section{weights, components}
	}
	return []Section{components, weights}
}

// buildNamedSections is buildSections with the model's name in each title, for a page about several models.
func (f *factors) buildNamedSections(model string) []Section {
	sections := f.buildSections()
	for i := range sections {
		sections[i].Title += " of " + model
	}
	return sections
}

// buildGallery shows the rows of a factor as images. kept is nil, or has the pixel index of each column.
func (f *factors) buildGallery(factor mat.Matrix, kept []int) Gallery {
	g := Gallery{Image: f.image}
	for _, c := range f.shown {
		vector := mat.Row(nil, c, factor)
		if kept != nil {
			whole := make([]float64, f.image.countPixels())
			for j, pixel := range kept {
				whole[pixel] = vector[j]
			}
			vector = whole
		}
		g.Vectors = append(g.Vectors, vector)
		g.Captions = append(g.Captions, Shorten(f.described[c].Name, 24)+" · "+Percent(f.described[c].Share))
	}
	return g
}

// getFeaturePixels reports whether the features are the pixels of the image. kept has their indices if only some were fitted.
func (f *factors) getFeaturePixels() (kept []int, ok bool) {
	if plan := f.model.Preparation; plan != nil && plan.Kept != nil && len(plan.Kept) == f.features && plan.Features == f.image.countPixels() {
		return plan.Kept, true
	}
	return nil, f.features == f.image.countPixels()
}

func (f *factors) buildComponentSection() Section {
	s := Section{Title: "Components"}
	if kept, ok := f.getFeaturePixels(); ok {
		s.Text = "Each is scaled to its own maximum, which is the darkest, and captioned with its share." + f.describeSubset(maxComponents)
		s.Blocks = []Block{f.buildGallery(f.components, kept)}
		return s
	}
	positions, ordered := parsePositions(f.featureLabels)
	s.Text = "The largest features make up the most of a component. The most specific are those that set it apart from the others." + f.describeSubset(maxCards)
	if !ordered && f.features > maxBars && f.k > 1 {
		if markers := f.buildMarkerMap(); markers.Cols > 0 {
			s.Blocks = append(s.Blocks, markers)
		}
	}
	for _, c := range f.listLargest(maxCards) {
		d := f.described[c]
		card := Card{Title: "Component " + Shorten(d.Name, 200), Detail: Percent(d.Share) + " of the data"}
		size := Size{Width: HalfWidth, Height: 125}
		switch {
		case f.features <= maxBars:
			if f.features > maxBars/2-5 {
				size = Size{Width: FullWidth, Height: 100}
			}
			card.Blocks = []Block{buildProfile(f.featureLabels, mat.Row(nil, c, f.components), size)}
		case ordered:
			card.Blocks = []Block{f.buildSpectrum(c, positions, size)}
		}
		card.Half = card.Blocks == nil
		card.Blocks = append(card.Blocks, newRanking("Largest features", d.ByWeight, true))
		if len(d.BySpecificity) > 0 {
			card.Blocks = append(card.Blocks, newRanking("Most specific", d.BySpecificity, false))
		}
		s.Blocks = append(s.Blocks, card)
	}
	return s
}

// mutationType matches a substitution between its neighbours, as in A[C>T]G.
var mutationType = regexp.MustCompile(`^[ACGT]\[[ACGT]>[ACGT]\][ACGT]$`)

// buildProfile draws a component as bars. Mutation types are sorted by substitution, as is conventional for signatures.
func buildProfile(labels []string, values []float64, size Size) Bars {
	if labels == nil || slices.ContainsFunc(labels, func(label string) bool { return !mutationType.MatchString(label) }) {
		return Bars{Labels: labels, Values: values, Size: size}
	}
	b, order := Bars{Size: size}, index.All(len(labels))
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(labels[i][2:5]+labels[i], labels[j][2:5]+labels[j]) })
	for _, j := range order {
		b.Labels, b.Values = append(b.Labels, labels[j]), append(b.Values, values[j])
	}
	return b
}

// buildSpectrum draws a component as a curve. At β ≤ 0 small entries matter as much as large ones, so the scale is logarithmic, over
// at most six decades.
func (f *factors) buildSpectrum(c int, positions []float64, size Size) Lines {
	values, y := mat.Row(nil, c, f.components), Axis{Include: []float64{0}}
	if floor := 1e-6 * floats.Max(values); f.model.Beta <= 0 && floor > 0 {
		y = Axis{Log: true}
		for j, v := range values {
			values[j] = max(v, floor)
		}
	}
	return Lines{Series: []Series{{X: positions, Y: values}}, X: Axis{Label: "feature"}, Y: y, Size: size}
}

// newRanking lists features, which are sorted by descending score. If showScores is true, it prints the scores as percentages.
func newRanking(title string, features []nmf.Feature, showScores bool) ranking {
	r := ranking{Title: title}
	for _, feature := range features {
		if feature.Score < 1e-4*features[0].Score { // a numerical zero
			break
		}
		row := rankingRow{Label: Shorten(feature.Label, 200), Percent: int(100 * normalize(feature.Score, 0, features[0].Score))}
		if showScores {
			row.Value = Percent(feature.Score)
		}
		r.Rows = append(r.Rows, row)
	}
	return r
}

// parsePositions reports whether labels is nil or has ascending numbers, such as frequencies or times, and returns those numbers.
func parsePositions(labels []string) (positions []float64, ordered bool) {
	for i, label := range labels {
		v, err := strconv.ParseFloat(label, 64)
		if err != nil || !matrix.Finite(v) || i > 0 && v <= positions[i-1] {
			return nil, false
		}
		positions = append(positions, v)
	}
	return positions, true
}

// buildMarkerMap returns a heatmap of the fraction of each marker that each component accounts for.
func (f *factors) buildMarkerMap() Heatmap {
	rows := f.listLargest(maxCards)
	var features []int
	var labels []string
	for _, c := range rows {
		markers := f.described[c].Markers
		for _, feature := range markers[:min(len(markers), maxLabelledColumns/len(rows))] {
			features, labels = append(features, feature.Index), append(labels, feature.Label)
		}
	}
	parts := nmf.Parts(f.components, f.weights, features)
	return Heatmap{
		Title: "The components' markers, and the part of each that each component accounts for", Y: "component", High: 1,
		Rows: len(rows), Cols: len(features), RowLabels: f.listNames(rows), ColLabels: labels,
		At: func(i, j int) float64 { return parts[j][rows[i]] },
	}
}

func (f *factors) buildWeightSection() Section {
	s := Section{Title: "Weights"}
	if _, featuresArePixels := f.getFeaturePixels(); !featuresArePixels && f.samples == f.image.countPixels() {
		s.Text = "Where each component lies. Each image is scaled to its own maximum, which is the darkest." + f.describeSubset(maxComponents)
		s.Blocks = []Block{f.buildGallery(f.weights, nil)}
		return s
	}
	h := Heatmap{X: "sample", Y: "component", Rows: len(f.shown), Cols: f.samples, RowLabels: f.listNames(f.shown), High: 1}
	h.Size.Width = min(FullWidth, 120+40*float64(f.samples))
	if f.isSequence() {
		rows := make([][]float64, len(f.shown))
		for i, c := range f.shown {
			rows[i] = mat.Row(nil, c, f.weights)
			floats.Scale(1/floats.Max(rows[i]), rows[i])
		}
		s.Text = "Each component's weight from sample to sample, as a fraction of its maximum."
		h.At = func(i, j int) float64 { return rows[i][j] }
	} else {
		s.Text = "The part of each sample that each component accounts for. The samples are grouped by their main component."
		f.groupSamples(&h)
	}
	s.Text += f.describeSubset(maxComponents)
	s.Blocks = []Block{h}
	return s
}

// isSequence reports whether there are many samples, without names, and each resembles the previous one, as the frames of a sound do.
func (f *factors) isSequence() bool {
	if _, ordered := parsePositions(f.sampleLabels); !ordered || f.samples <= maxLabelledColumns {
		return false
	}
	var steps, jumps float64
	for j := 1; j < f.samples; j += 1 + f.samples/1000 {
		for _, c := range f.shown {
			v := f.weights.At(c, j)
			steps += math.Abs(v - f.weights.At(c, j-1))
			jumps += math.Abs(v - f.weights.At(c, (j+f.samples*3/8)%f.samples))
		}
	}
	return steps < jumps/2
}

// groupSamples fills h with the samples, or an evenly spaced subset, sorted by main component and then by that component's part.
func (f *factors) groupSamples(h *Heatmap) {
	samples := make([]int, min(f.samples, maxSortedSamples))
	for i := range samples {
		samples[i] = i * f.samples / len(samples)
	}
	parts, main, order := nmf.Parts(f.weights, f.components, samples), make([]int, len(samples)), index.All(len(samples))
	for i, part := range parts {
		main[i] = max(nmf.MainComponent(part), 0)
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(main[a], main[b]), cmp.Compare(parts[b][main[b]], parts[a][main[a]]))
	})
	h.Cols, h.At = len(samples), func(i, j int) float64 { return parts[order[j]][f.shown[i]] }
	if f.samples <= maxLabelledColumns {
		for _, j := range order {
			h.ColLabels = append(h.ColLabels, index.Label(f.sampleLabels, j))
		}
	} else if h.X = "samples, grouped by main component"; f.samples > maxSortedSamples {
		h.X = fmt.Sprintf("%s evenly spaced samples, grouped by main component", humanize.Comma(maxSortedSamples))
	}
}
