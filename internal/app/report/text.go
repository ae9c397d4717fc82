package report

import (
	"math"
	"sync"
	"unicode/utf8"

	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
)

// sansFont has the metrics of Arial and Helvetica, so a page does not need to embed it.
var sansFont = font.Font{Typeface: "Liberation", Variant: "Sans", Size: 8.5}

// typesetter is a text.Handler for single lines in sansFont. It caches the font's metrics, which gonum's handler reads again at every
// layout of a label.
type typesetter struct {
	text.Plain
	face    font.Face // of size 1, like extents and widths
	extents font.Extents
	widths  [utf8.RuneSelf]vg.Length
}

var getTypesetter = sync.OnceValue(func() *typesetter {
	t := &typesetter{Fonts: font.DefaultCache, face: font.DefaultCache.Lookup(sansFont, 1)}
	t.extents = t.face.Extents()
	for r := ' '; r <= '~'; r++ {
		t.widths[r] = t.face.Width(string(r))
	}
	return t
})

func (t *typesetter) Lines(line string) []string { return []string{line} }

func (t *typesetter) Extents(f font.Font) font.Extents {
	return font.Extents{Ascent: f.Size * t.extents.Ascent, Descent: f.Size * t.extents.Descent, Height: f.Size * t.extents.Height}
}

func (t *typesetter) Box(line string, f font.Font) (width, height, depth vg.Length) {
	const firstWide = 0x2e80 // the start of the CJK blocks, whose glyphs are square and missing from sansFont
	for _, r := range line {
		switch {
		case r < utf8.RuneSelf:
			width += t.widths[r]
		case r < firstWide:
			width += t.face.Width(string(r))
		default:
			width++
		}
	}
	return f.Size * width, f.Size * t.extents.Ascent, f.Size * t.extents.Descent
}

func (t *typesetter) Draw(c vg.Canvas, line string, style text.Style, at vg.Point) {
	face := t.face
	face.Font.Size = style.Font.Size
	c.Push()
	defer c.Pop()
	c.SetColor(style.Color)
	if style.Rotation != 0 {
		c.Rotate(style.Rotation)
		sin, cos := math.Sincos(style.Rotation)
		at = vg.Point{X: at.X*vg.Length(cos) + at.Y*vg.Length(sin), Y: at.Y*vg.Length(cos) - at.X*vg.Length(sin)}
	}
	width, height, depth := t.Box(line, style.Font)
	at.X += vg.Length(style.XAlign) * width
	at.Y += vg.Length(style.YAlign)*(height+depth) + face.Font.Size - height
	c.FillString(face, at, sanitizeText(line, ' '))
}
