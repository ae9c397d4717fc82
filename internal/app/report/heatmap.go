package report

import (
	"image"
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Heatmap is a figure of a matrix, with its first row at the top.
type Heatmap struct {
	Title string
	// X and Y name the axes.
	X, Y       string
	Rows, Cols int
	// At returns an entry. If there are more entries than pixels, neighbouring entries are averaged.
	At func(i, j int) float64
	// RowLabels and ColLabels are nil, or name each row or column.
	RowLabels, ColLabels []string
	// Low and High are the values of the lightest and the darkest colour.
	Low, High float64
	// HideTicks omits the ticks.
	HideTicks bool
	// Size is extended by the height of rotated labels.
	Size Size
}

// bluePalette runs from light to dark blue, as .ramp does in page.css.
var bluePalette = func() (p color.Palette) {
	const steps = 16
	stops := [][3]int{{0xf7, 0xfb, 0xff}, {0x9e, 0xca, 0xe1}, {0x31, 0x82, 0xbd}, {0x08, 0x30, 0x6b}}
	for i := range 3*steps + 1 {
		from, to, part := stops[i/steps], stops[min(i/steps+1, 3)], i%steps
		mix := func(c int) uint8 { return uint8(from[c] + (to[c]-from[c])*part/steps) }
		p = append(p, color.RGBA{mix(0), mix(1), mix(2), 0xff})
	}
	return p
}()

// rasterize renders the matrix in at most height×width pixels.
func (h Heatmap) rasterize(height, width int, palette color.Palette) *image.Paletted {
	// A pixel is the mean of at most this many evenly spaced entries along each axis.
	const maxSamples = 16
	height, width = min(height, h.Rows), min(width, h.Cols)
	img := image.NewPaletted(image.Rect(0, 0, max(width, 1), max(height, 1)), palette)
	for y := range height {
		top, bottom := y*h.Rows/height, (y+1)*h.Rows/height
		for x := range width {
			left, right := x*h.Cols/width, (x+1)*h.Cols/width
			var sum, count float64
			for i := top; i < bottom; i += 1 + (bottom-top-1)/maxSamples {
				for j := left; j < right; j += 1 + (right-left-1)/maxSamples {
					sum, count = sum+h.At(i, j), count+1
				}
			}
			img.Pix[y*img.Stride+x] = uint8(normalize(sum/count, h.Low, h.High)*float64(len(palette)-1) + 0.5)
		}
	}
	return img
}

func (h Heatmap) render() blockView {
	v := newFigureView(h.Title, h)
	v.Scale = &struct{ Low, High string }{FormatNumber(h.Low, 3), FormatNumber(h.High, 3)}
	return blockView{Figure: v}
}

func (h Heatmap) buildPlot() (*plot.Plot, Size) {
	p, size := newPlot(h.X, h.Y), h.Size.withDefaults(FullWidth, min(max(40+14*float64(h.Rows), 90), 400))
	configureCategoryAxis(&p.X, h.ColLabels, h.Cols, size.Width-50, true)
	configureCategoryAxis(&p.Y, h.RowLabels, h.Rows, size.Height-30, false)
	p.Y.Scale = plot.InvertedScale{Normalizer: plot.LinearScale{}}
	p.X.Width, p.Y.Width = 0, 0
	if h.HideTicks {
		p.X.Tick.Marker, p.Y.Tick.Marker = plot.ConstantTicks{}, plot.ConstantTicks{}
		p.X.Tick.Label.Rotation = 0
	}
	img := h.rasterize(int(size.Height), int(size.Width), bluePalette)
	size.Height += getExtraLabelHeight(&p.X)
	p.Add(plotterFunc(func(c draw.Canvas, at func(x, y float64) vg.Point) {
		c.DrawImage(vg.Rectangle{Min: at(0, p.Y.Max), Max: at(p.X.Max, 0)}, img)
	}))
	return p, size
}
