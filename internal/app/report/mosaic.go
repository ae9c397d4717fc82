package report

import (
	"image"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Mosaic is a figure of panels side by side, each a grid of small images. An image
// is scaled to its maximum magnitude; it is blue where positive, and red where negative.
type Mosaic struct {
	Title  string
	Image  Image
	Panels []Panel
	// Across is the number of images in each row of a panel.
	Across int
	// Width is the figure's width in points. Zero means FullWidth.
	Width float64
}

// Panel is a part of a Mosaic.
type Panel struct {
	Caption string
	Vectors [][]float64
}

// signedPalette has the blue ramp for positive values, a red ramp for negative values, and then the colour of the grid.
var signedPalette = func() color.Palette {
	p := slices.Clone(bluePalette)
	for _, c := range bluePalette {
		blue := c.(color.RGBA)
		p = append(p, color.RGBA{blue.B/2 + 0x7f, blue.G/2 + blue.R/2, blue.R, 0xff})
	}
	p[len(bluePalette)] = bluePalette[0]
	return append(p, gridColour)
}()

func (m Mosaic) render() blockView { return blockView{Figure: newFigureView(m.Title, m)} }

func (m Mosaic) rasterize(vectors [][]float64, down int) *image.Paletted {
	im := m.Image
	img := image.NewPaletted(image.Rect(0, 0, m.Across*(im.Cols+1)+1, down*(im.Rows+1)+1), signedPalette)
	for i := range img.Pix {
		if y, x := i/img.Stride, i%img.Stride; y%(im.Rows+1) == 0 || x%(im.Cols+1) == 0 {
			img.Pix[i] = uint8(len(signedPalette) - 1)
		}
	}
	for c, vector := range vectors {
		low, high := findRange(vector)
		for i := range im.Rows {
			for j := range im.Cols {
				v := vector[im.getIndex(i, j)]
				shade := int(normalize(math.Abs(v), 0, max(high, -low))*float64(len(bluePalette)-1) + 0.5)
				if v < 0 {
					shade += len(bluePalette)
				}
				img.SetColorIndex(c%m.Across*(im.Cols+1)+1+j, c/m.Across*(im.Rows+1)+1+i, uint8(shade))
			}
		}
	}
	return img
}

func (m Mosaic) buildPlot() (*plot.Plot, Size) {
	const gap, captionHeight = 14, 16
	down := 1
	for _, panel := range m.Panels {
		down = max(down, (len(panel.Vectors)+m.Across-1)/m.Across)
	}
	size := Size{Width: m.Width}.withDefaults(FullWidth, 0)
	width := (size.Width+gap)/float64(len(m.Panels)) - gap
	size.Height = captionHeight + math.Round(width*float64(down*(m.Image.Rows+1)+1)/float64(m.Across*(m.Image.Cols+1)+1))
	p := newPlot("", "")
	p.HideAxes()
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max, p.X.Padding, p.Y.Padding = 0, size.Width, 0, size.Height, 0, 0
	style := p.Legend.TextStyle
	style.Color, style.XAlign, style.YAlign, style.Font.Size = textColour, draw.XCenter, draw.YCenter, 10
	p.Add(plotterFunc(func(c draw.Canvas, at func(x, y float64) vg.Point) {
		for i, panel := range m.Panels {
			left := float64(i) * (width + gap)
			c.DrawImage(vg.Rectangle{Min: at(left, captionHeight), Max: at(left+width, size.Height)}, m.rasterize(panel.Vectors, down))
			c.FillText(style, at(left+width/2, captionHeight/2-2), panel.Caption)
		}
	}))
	return p, size
}
