package report

import (
	"cmp"
	"html/template"
	"image/color"
	"math"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"betanmf/matrix"
)

// Size is the size of a figure, in points. A zero dimension selects the figure's default.
type Size struct{ Width, Height float64 }

// The widths at which one, two or three figures fill a row of the page.
const (
	FullWidth  = 776
	HalfWidth  = 378
	ThirdWidth = 246
)

func (s Size) withDefaults(width, height float64) Size {
	return Size{cmp.Or(s.Width, width), cmp.Or(s.Height, height)}
}

// Figure is a block that is a plot.
type Figure interface {
	Block
	buildPlot() (*plot.Plot, Size)
}

type figureView struct {
	Title  string
	SVG    template.HTML
	Legend []legendEntry
	Scale  *struct{ Low, High string }
}

type legendEntry struct {
	Name   string
	Colour int
}

// seriesColours are distinguishable under colour blindness. page.css defines them as c0, c1, ….
var seriesColours = []color.RGBA{
	{0x21, 0x66, 0xac, 0xff}, {0xe0, 0x82, 0x14, 0xff}, {0x1b, 0x9e, 0x77, 0xff}, {0xc5, 0x1b, 0x7d, 0xff},
	{0x75, 0x50, 0xa8, 0xff}, {0x56, 0xb4, 0xe9, 0xff}, {0x8c, 0x6d, 0x31, 0xff}, {0x55, 0x55, 0x55, 0xff},
}

var (
	textColour = color.RGBA{0x3d, 0x4a, 0x5a, 0xff}
	gridColour = color.RGBA{0xaa, 0xb4, 0xc0, 0xff}
)

// newPlot returns an empty plot in the style of the page.
func newPlot(xLabel, yLabel string) *plot.Plot {
	p := plot.New()
	p.BackgroundColor = nil
	p.X.Label.Text, p.Y.Label.Text = xLabel, yLabel
	p.Legend.TextStyle.Font, p.Legend.TextStyle.Handler = sansFont, getTypesetter()
	for _, a := range []*plot.Axis{&p.X, &p.Y} {
		a.Color, a.Tick.Color, a.Tick.Length, a.Padding = gridColour, gridColour, 3, 2
		a.Tick.Label.Handler, a.Label.TextStyle.Handler = getTypesetter(), getTypesetter()
		a.Tick.Label.Font, a.Tick.Label.Color = sansFont, textColour
		a.Label.TextStyle.Font, a.Label.TextStyle.Color, a.Label.Padding = font.From(sansFont, 9), textColour, 3
	}
	return p
}

// plotterFunc adapts a function to plot.Plotter. The function receives the transformation from data to canvas coordinates.
type plotterFunc func(c draw.Canvas, at func(x, y float64) vg.Point)

func (d plotterFunc) Plot(c draw.Canvas, p *plot.Plot) {
	toX, toY := p.Transforms(&c)
	tenth := func(v vg.Length) vg.Length { return vg.Length(math.Round(10*float64(v)) / 10) }
	d(c, func(x, y float64) vg.Point { return vg.Point{X: tenth(toX(x)), Y: tenth(toY(y))} })
}

// svgFixes make vgsvg's images fill their frames without smoothing, and add fallback fonts with the same metrics.
var svgFixes = strings.NewReplacer(
	`<image `, `<image preserveAspectRatio="none" style="image-rendering:pixelated" `,
	`href="data:image/jpg`, `href="data:image/png`,
	"\n\t"+`style="font-family:Liberation Sans;font-variant:normal;font-weight:normal;font-style:normal;`, ` style="`,
	`<svg `, `<svg font-family="Liberation Sans,Arial,Helvetica,sans-serif" text-rendering="geometricPrecision" `,
)

// renderSVG returns the svg element of a drawing. vgsvg escapes its text.
func renderSVG(size Size, paint func(draw.Canvas)) string {
	canvas := vgsvg.New(vg.Length(size.Width), vg.Length(size.Height))
	paint(draw.New(canvas))
	var text strings.Builder
	_, _ = canvas.WriteTo(&text) // writing to memory cannot fail
	svg := text.String()
	return svgFixes.Replace(svg[strings.Index(svg, "<svg "):])
}

func newFigureView(title string, f Figure) *figureView {
	p, size := f.buildPlot()
	return &figureView{Title: title, SVG: template.HTML(renderSVG(size, p.Draw))}
}

// SVG returns a figure as a standalone file, with its title above it and its legend or colour scale below.
func SVG(f Figure) string {
	const margin, line, swatch, gap = 8, 12, 12, 4
	p, size := f.buildPlot()
	v := f.render().Figure
	style := p.Legend.TextStyle
	style.Color, style.XAlign, style.YAlign = textColour, draw.XLeft, draw.YCenter
	var positions []vg.Point // of the legend's entries, from its top left
	var next vg.Point
	for _, e := range v.Legend {
		width := swatch + gap + style.Width(e.Name) + 2*gap
		if next.X > 0 && next.X+width > vg.Length(size.Width) {
			next = vg.Point{Y: next.Y - line}
		}
		positions, next.X = append(positions, next), next.X+width
	}
	var above, below vg.Length
	if v.Title != "" {
		above = line + gap
	}
	if len(positions) > 0 || v.Scale != nil {
		below = line + gap - next.Y
	}
	return renderSVG(Size{size.Width + 2*margin, size.Height + 2*margin + float64(above+below)}, func(c draw.Canvas) {
		c.SetColor(color.White)
		c.Fill(c.Path())
		c = draw.Crop(c, margin, -margin, margin, -margin)
		p.Draw(draw.Crop(c, 0, 0, below, -above))
		corner := vg.Point{X: c.Min.X, Y: c.Min.Y + below - gap - line/2}
		for i, e := range v.Legend {
			at := corner.Add(positions[i])
			c.StrokeLine2(draw.LineStyle{Color: seriesColours[e.Colour], Width: 2}, at.X, at.Y, at.X+swatch, at.Y)
			c.FillText(style, at.Add(vg.Point{X: swatch + gap}), e.Name)
		}
		if v.Scale != nil {
			c.FillText(style, corner, "light "+v.Scale.Low+", dark "+v.Scale.High)
		}
		style.Font.Size = 10
		c.FillText(style, vg.Point{X: c.Min.X, Y: c.Max.Y - line/2}, v.Title)
	})
}

// Title returns the title of a figure.
func Title(f Figure) string { return f.render().Figure.Title }

// findRange returns the minimum and the maximum finite value, or +Inf and −Inf if there is none.
func findRange(values []float64) (minValue, maxValue float64) {
	minValue, maxValue = math.Inf(1), math.Inf(-1)
	for _, v := range values {
		if v < minValue && matrix.Finite(v) {
			minValue = v
		}
		if v > maxValue && matrix.Finite(v) {
			maxValue = v
		}
	}
	return minValue, maxValue
}

// normalize maps v linearly from [low, high] to [0, 1], and clamps the result.
func normalize(v, low, high float64) float64 {
	if f := (v - low) / (high - low); f > 0 {
		return min(f, 1)
	}
	return 0
}
