package report

import (
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"betanmf/matrix"
)

// Lines is a figure of curves.
type Lines struct {
	Title  string
	X, Y   Axis
	Series []Series
	// Marks are the X values of vertical dashed lines.
	Marks []float64
	Size  Size
}

// Series is a curve. It appears in the legend if it has a Name.
type Series struct {
	Name string
	// X is monotonic. Nil means 1, 2, ….
	X, Y []float64
	// Error is nil, or half the length of each point's error bar.
	Error []float64
	// Dots marks each point.
	Dots bool
}

type point struct{ x, y, err float64 }

// downsample returns the points that the axes can show. It divides a long series into bucketCount ranges, and returns the minimum and
// the maximum of each, which preserves the peaks.
func (s Series) downsample(x, y Axis, bucketCount int) (points []point) {
	getPoint := func(i int) point {
		p := point{x: float64(i + 1), y: s.Y[i]}
		if s.X != nil {
			p.x = s.X[i]
		}
		if s.Error != nil && matrix.Finite(s.Error[i]) && y.canShow(p.y-s.Error[i]) {
			p.err = s.Error[i]
		}
		return p
	}
	bucketCount = min(bucketCount, len(s.Y))
	for bucket := range bucketCount {
		low, high := -1, -1
		for i := bucket * len(s.Y) / bucketCount; i < (bucket+1)*len(s.Y)/bucketCount; i++ {
			if !y.canShow(s.Y[i]) || s.X != nil && !x.canShow(s.X[i]) {
				continue
			}
			if low < 0 || s.Y[i] < s.Y[low] {
				low = i
			}
			if high < 0 || s.Y[i] > s.Y[high] {
				high = i
			}
		}
		if low >= 0 {
			points = append(points, getPoint(min(low, high)))
		}
		if low != high {
			points = append(points, getPoint(max(low, high)))
		}
	}
	return points
}

func (l Lines) render() blockView {
	v := newFigureView(l.Title, l)
	for i, s := range l.Series {
		if s.Name != "" {
			v.Legend = append(v.Legend, legendEntry{s.Name, i % len(seriesColours)})
		}
	}
	return blockView{Figure: v}
}

func (l Lines) buildPlot() (*plot.Plot, Size) {
	p, size := newPlot(l.X.Label, l.Y.Label), l.Size.withDefaults(HalfWidth, 180)
	var curves [][]point
	var xs, ys []float64
	for _, s := range l.Series {
		curve := s.downsample(l.X, l.Y, int(size.Width/2))
		for _, pt := range curve {
			xs, ys = append(xs, pt.x), append(ys, pt.y-pt.err, pt.y+pt.err)
		}
		curves = append(curves, curve)
	}
	l.X.configure(&p.X, xs, size.Width)
	l.Y.configure(&p.Y, ys, size.Height)
	p.X.Padding, p.Y.Padding = 5, 5
	p.Add(plotterFunc(func(c draw.Canvas, toCanvas func(x, y float64) vg.Point) {
		at := func(x, y float64) vg.Point { return toCanvas(l.X.transform(x), l.Y.transform(y)) }
		for _, x := range l.Marks {
			c.StrokeLines(draw.LineStyle{Color: gridColour, Width: 0.8, Dashes: []vg.Length{3, 2}}, []vg.Point{toCanvas(l.X.transform(x), p.Y.Min), toCanvas(l.X.transform(x), p.Y.Max)})
		}
		for i, curve := range curves {
			style := draw.LineStyle{Color: seriesColours[i%len(seriesColours)], Width: 1.4}
			if len(curve) > 100 {
				style.Width = 0.7
			}
			var line []vg.Point
			for _, pt := range curve {
				if line = append(line, at(pt.x, pt.y)); pt.err > 0 {
					c.StrokeLines(draw.LineStyle{Color: style.Color, Width: 0.8}, []vg.Point{at(pt.x, pt.y-pt.err), at(pt.x, pt.y+pt.err)})
				}
				if l.Series[i].Dots || len(curve) == 1 {
					c.DrawGlyphNoClip(draw.GlyphStyle{Color: style.Color, Radius: 2.3, Shape: draw.CircleGlyph{}}, at(pt.x, pt.y))
				}
			}
			c.StrokeLines(style, line)
		}
	}))
	return p, size
}

// Bars is a bar chart.
type Bars struct {
	Title string
	X     string // the name of the horizontal axis
	Y     Axis   // which is linear, and includes 0
	// Labels is nil, or names each bar.
	Labels []string
	Values []float64
	// Size is extended by the height of rotated labels.
	Size Size
}

func (b Bars) render() blockView { return blockView{Figure: newFigureView(b.Title, b)} }

func (b Bars) buildPlot() (*plot.Plot, Size) {
	p, size := newPlot(b.X, b.Y.Label), b.Size.withDefaults(HalfWidth, 180)
	bars := Series{Y: b.Values}.downsample(Axis{}, Axis{}, int(size.Width))
	low, high := findRange(b.Values)
	b.Y.Log = false
	b.Y.configure(&p.Y, []float64{0, low, high}, size.Height)
	configureCategoryAxis(&p.X, b.Labels, len(b.Values), size.Width-40, true)
	size.Height += getExtraLabelHeight(&p.X)
	half := max(0.4, float64(len(b.Values))/size.Width/2)
	p.Add(plotterFunc(func(c draw.Canvas, at func(x, y float64) vg.Point) {
		var path vg.Path
		for _, bar := range bars {
			path = append(path, vg.Rectangle{Min: at(bar.x-0.5-half, 0), Max: at(bar.x-0.5+half, bar.y)}.Path()...)
		}
		c.SetColor(seriesColours[0])
		c.Fill(path)
	}))
	return p, size
}
