package report

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"betanmf/internal/inputerror"
	"betanmf/matrix"
	"betanmf/nmf"
	"betanmf/prepare"
)

func newLabels(format string, count int) (labels []string) {
	for i := 0; i < count && format != ""; i++ {
		labels = append(labels, fmt.Sprintf(format, i))
	}
	return labels
}

func fitRandomMatrix(t testing.TB, m, n, k int, labels string, o nmf.Options) *nmf.Model {
	t.Helper()
	x, rng := matrix.Zeros(m, n, matrix.F32), rand.New(rand.NewPCG(1, 2))
	x.Apply(1, func(_, _ int, _ float64) float64 { return rng.ExpFloat64() })
	x.RowLabels, x.ColLabels, o.MaxIter = newLabels(labels, m), newLabels(labels, n), 12
	model, err := nmf.Fit(context.Background(), x, k, o)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

var svgElement = regexp.MustCompile(`(?s)<svg .*?</svg>`)

// renderPage returns a page's HTML, once its figures have proved well formed and finite.
func renderPage(t testing.TB, p *Page) string {
	t.Helper()
	var text strings.Builder
	if err := p.Write(&text); err != nil {
		t.Fatal(err)
	}
	for _, svg := range svgElement.FindAllString(text.String(), -1) {
		checkSVG(t, svg)
	}
	return text.String()
}

func checkSVG(t testing.TB, svg string) {
	t.Helper()
	for d := xml.NewDecoder(strings.NewReader(svg)); ; {
		token, err := d.Token()
		if err == io.EOF {
			return
		} else if err != nil {
			t.Fatalf("%v in %.300s", err, svg)
		}
		element, _ := token.(xml.StartElement)
		for _, a := range element.Attr {
			if a.Name.Local != "href" && (strings.Contains(a.Value, "NaN") || strings.Contains(a.Value, "Inf")) {
				t.Fatalf("%s has %s=%.100q", element.Name.Local, a.Name.Local, a.Value)
			}
		}
	}
}

func TestLabelsAreEscaped(t *testing.T) {
	const label = "<q>\"&\x1b\u202e\xff%d</svg>"
	for _, features := range []int{5, 300} {
		model := fitRandomMatrix(t, 6, features, 2, label, nmf.Options{})
		model.H.RowLabels, model.Notes = newLabels(label, 2), newLabels(label, 1)
		html := renderPage(t, Fit(model, About{Input: "/home/me/<q>.csv"}))
		for _, raw := range []string{"<q>", "\x1b", "\u202e", "\xff", "/home/me"} {
			if strings.Contains(html, raw) {
				t.Errorf("with %d features, the page has %q", features, raw)
			}
		}
		if !strings.Contains(html, "&lt;q&gt;&#34;&amp;���1&lt;/svg&gt;</text>") {
			t.Errorf("with %d features, no figure shows a label", features)
		}
	}
}

func TestReportIsSmallAndSelfContained(t *testing.T) {
	link := regexp.MustCompile(`(?:src|href)="(.{5})|url\(|<script|<link`)
	for _, c := range []struct {
		m, n, k int
		labels  string
		image   Image
	}{
		{1, 1, 1, "", Image{}}, {3, 4, 2, "a%d", Image{}}, {100_000, 6, 3, "cell %d", Image{}}, {5, 50_000, 4, "", Image{}},
		{300, 400, 150, "", Image{}}, {300, 100, 150, "a%d", Image{}}, {10, 40_000, 30, "", Image{Rows: 200, Cols: 200}},
	} {
		html := renderPage(t, Fit(fitRandomMatrix(t, c.m, c.n, c.k, c.labels, nmf.Options{}), About{Image: c.image}))
		if len(html) > 800_000 {
			t.Errorf("%v: %d bytes", c, len(html))
		}
		for _, found := range link.FindAllStringSubmatch(html, -1) {
			if found[1] != "data:" {
				t.Errorf("%v: the page has %s", c, found[0])
			}
		}
	}
}

func TestImagesFollowThePixels(t *testing.T) {
	image := Image{Rows: 3, Cols: 4}
	for name, c := range map[string]struct {
		model   *nmf.Model
		section string
	}{
		"features":        {fitRandomMatrix(t, 7, 12, 2, "", nmf.Options{}), "Components"},
		"in rows":         {fitRandomMatrix(t, 12, 7, 2, "", nmf.Options{Samples: nmf.Columns}), "Components"},
		"samples":         {fitRandomMatrix(t, 12, 7, 2, "", nmf.Options{}), "Weights"},
		"chosen features": {fitRandomMatrix(t, 7, 12, 2, "", nmf.Options{Prepare: prepare.Recipe{TopVariable: 5}}), "Components"},
	} {
		page := Fit(c.model, About{Image: image})
		g, ok := page.Sections[1].Blocks[0].(Gallery)
		if !ok || page.Sections[1].Title != c.section || len(g.Vectors[1]) != 12 || strings.Count(renderPage(t, page), "<img") != 2 {
			t.Errorf("%s: the section has %+v", name, page.Sections[1].Blocks)
		}
	}
}

func TestParseImage(t *testing.T) {
	for text, expected := range map[string]Image{"": {}, "19x20": {19, 20, false}, "112×92f": {112, 92, true}} {
		if got, err := ParseImage(text); got != expected || err != nil {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	_, err := ParseImage("0x5")
	for _, err := range []error{err, Image{Rows: 3, Cols: 4}.Check(11, 13)} {
		if !errors.Is(err, inputerror.ErrInput) {
			t.Errorf("got %v", err)
		}
	}
}

func TestFiguresAcceptNonFiniteValues(t *testing.T) {
	for _, values := range [][]float64{nil, {0}, {5, 5}, {math.NaN(), math.Inf(1)}, {-3, 0, 1e-300, 1e300}, {1, 1 + 1e-15}, {1e-30, 2e-30}} {
		for _, log := range []bool{false, true} {
			axis := Axis{Log: log}
			checkSVG(t, SVG(Lines{Title: "t", X: axis, Y: axis, Series: []Series{{Name: "s", X: values, Y: values, Error: values}}}))
		}
		checkSVG(t, SVG(Bars{Values: values}))
		checkSVG(t, SVG(Heatmap{Rows: 1, Cols: len(values), At: func(_, j int) float64 { return values[j] }}))
	}
}

func TestLongCurveKeepsItsPeak(t *testing.T) {
	s := Series{Y: make([]float64, 100_000)}
	s.Y[54_320] = 7
	if points := s.downsample(Axis{}, Axis{}, 100); len(points) > 200 || !slices.Contains(points, point{x: 54_321, y: 7}) {
		t.Errorf("%d points: %v", len(points), points)
	}
}

func TestHeatmapAverages(t *testing.T) {
	h := Heatmap{Rows: 2, Cols: 4, High: 6, At: func(i, j int) float64 { return float64(i * j * 2) }}
	if got := h.rasterize(2, 2, bluePalette).Pix; !slices.Equal(got, []uint8{0, 0, 8, 40}) {
		t.Error(got)
	}
}

func TestTerminalCurves(t *testing.T) {
	if got := FormatSparkline([]float64{7, math.NaN(), 0, 3}, 2); got != "██  ▁▁▄▄" {
		t.Error(got)
	}
	got := FormatDescent([]nmf.TracePoint{{Objective: 100}, {Iteration: 10, Objective: 2.1}, {Iteration: 23, Objective: 2}})
	if got != "100 █▄▄▄▄▄▄▄▄▄▄▁▁▁▁▁▁▁▁▁▁▁▁▁ 2" {
		t.Error(got)
	}
}

func BenchmarkFit(b *testing.B) {
	for _, c := range [][3]int{{4, 5, 2}, {21, 96, 4}, {38, 5000, 3}, {100_000, 2000, 30}} {
		b.Run(fmt.Sprint(c), func(b *testing.B) {
			model := fitRandomMatrix(b, c[0], c[1], c[2], "label %d", nmf.Options{})
			for b.Loop() {
				if err := Fit(model, About{}).Write(io.Discard); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// Aligning by intersection also sets Plan.Kept, without selecting features by variance.
func TestPreparationMentionsVarianceOnlyUnderTopVariable(t *testing.T) {
	model := fitRandomMatrix(t, 6, 5, 2, "", nmf.Options{Prepare: prepare.Recipe{TopVariable: 3}})
	if html := renderPage(t, Fit(model, About{})); !strings.Contains(html, "the most variable 3 features") {
		t.Error("the report does not mention TopVariable")
	}
	model.Preparation.TopVariable = 0
	if html := renderPage(t, Fit(model, About{})); strings.Contains(html, "most variable") {
		t.Error("the report describes the kept features as the most variable")
	}
}
