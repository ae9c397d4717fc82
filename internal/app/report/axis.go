package report

import (
	"math"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"betanmf/internal/index"
	"betanmf/matrix"
)

// Axis describes an axis of a figure.
type Axis struct {
	Label string
	// Log selects a logarithmic scale, which omits values that are not positive.
	Log bool
	// Whole puts ticks on integers only.
	Whole bool
	// Include lists values that the axis must cover, whatever the data.
	Include []float64
	// Names, if set, are the only ticks: they label the values 0, 1, ….
	Names []string
}

// transform returns the coordinate of v on the axis. gonum's logarithmic scale is not used, because it misplaces a label and then
// shrinks the plot to fit it.
func (a Axis) transform(v float64) float64 {
	if a.Log {
		return math.Log(v)
	}
	return v
}

func (a Axis) canShow(v float64) bool { return matrix.Finite(v) && (v > 0 || !a.Log) }

// configure sets the range and the ticks of an axis that is length points long. It computes the ticks once, because gonum's tick
// search takes longer than a small fit.
func (a Axis) configure(to *plot.Axis, values []float64, length float64) {
	low, high := findRange(append(values, a.Include...))
	if low > high {
		low, high = 1, 1
	}
	if size := math.Max(math.Abs(low), math.Abs(high)); high-low <= 1e-9*size {
		margin := size / 10
		if margin == 0 {
			margin = 1
		}
		low, high = low-margin, high+margin
	}
	to.Min, to.Max = a.transform(low), a.transform(high)
	count := min(max(length/45, 2), 8)
	ticks := computeLinearTicks(low, high, count, a.Whole)
	if a.Log && high >= 5*low {
		ticks = computeLogTicks(low, high, count)
	}
	if a.Names != nil {
		ticks = nil
		for i, name := range a.Names {
			ticks = append(ticks, plot.Tick{Value: float64(i), Label: Shorten(name, 22)})
		}
	}
	for i, t := range ticks {
		ticks[i].Value = a.transform(t.Value)
	}
	to.Tick.Marker = ticks
}

// computeLinearTicks returns about count ticks, whose spacing is 1, 2 or 5 times a power of ten.
func computeLinearTicks(low, high, count float64, whole bool) (ticks plot.ConstantTicks) {
	roughStep := (high - low) / count
	step := math.Pow(10, math.Floor(math.Log10(roughStep)))
	for _, by := range []float64{2, 2.5, 2} {
		if 1.4*step < roughStep {
			step *= by
		}
	}
	if whole {
		step = max(step, 1)
	}
	for i := math.Ceil(low/step - 1e-9); i <= high/step+1e-9 && len(ticks) < 20; i++ {
		ticks = append(ticks, newTick(min(max(i*step, low), high)))
	}
	return ticks
}

// computeLogTicks returns ticks at powers of ten and, where those are few, at their multiples.
func computeLogTicks(low, high, count float64) (ticks plot.ConstantTicks) {
	decades, multiples := math.Log10(high)-math.Log10(low), []float64{1}
	if 3*decades <= count+2 {
		multiples = []float64{1, 2, 5}
	} else if decades < 2 {
		multiples = []float64{1, 3}
	}
	stride := math.Ceil(decades / (count + 1))
	for power := stride * math.Floor(math.Log10(low)/stride); power <= math.Log10(high); power += stride {
		for _, by := range multiples {
			if v := by * math.Pow(10, power); v >= low && v <= high {
				ticks = append(ticks, newTick(v))
			}
		}
	}
	return ticks
}

func newTick(v float64) plot.Tick {
	short, _ := strconv.ParseFloat(FormatNumber(v, 11), 64) // without the rounding error of a multiple
	if short == 0 {                                         // and not −0
		short = 0
	}
	return plot.Tick{Value: v, Label: FormatNumber(short, -1)}
}

// configureCategoryAxis divides an axis that is length points long into count cells. It shows as many labels as fit, or numbers if
// labels is nil.
func configureCategoryAxis(to *plot.Axis, labels []string, count int, length float64, horizontal bool) {
	const lineHeight, letterWidth = 7.3, 5.2
	to.Min, to.Max = 0, float64(max(count, 1))
	var ticks plot.ConstantTicks
	cellLength := length / float64(count)
	if labels == nil && cellLength < 18 {
		for _, t := range computeLinearTicks(1, float64(count), max(length/60, 2), true) {
			ticks = append(ticks, plot.Tick{Value: t.Value - 0.5, Label: t.Label})
		}
		to.Tick.Marker = ticks
		return
	}
	to.Tick.Label.Font.Size = min(sansFont.Size, vg.Length(max(cellLength, lineHeight))*0.9)
	to.Tick.Width, to.Padding = 0, 4
	stride, longest := int(math.Ceil(lineHeight/cellLength)), 0
	for i := 0; i < count; i += stride {
		label := Shorten(index.Label(labels, i), 22)
		ticks, longest = append(ticks, plot.Tick{Value: float64(i) + 0.5, Label: label}), max(longest, len([]rune(label)))
	}
	if to.Tick.Marker = ticks; horizontal && letterWidth*float64(longest+1) > cellLength*float64(stride) {
		to.Tick.Label.Rotation, to.Tick.Label.XAlign, to.Tick.Label.YAlign = math.Pi/2, draw.XRight, draw.YCenter
	}
}

// getExtraLabelHeight returns the height that the rotated labels of a horizontal axis need beyond one line.
func getExtraLabelHeight(a *plot.Axis) (height float64) {
	if a.Tick.Label.Rotation != 0 {
		for _, t := range a.Tick.Marker.Ticks(a.Min, a.Max) {
			height = max(height, float64(a.Tick.Label.Width(t.Label))-10)
		}
	}
	return height
}
