package audio

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"

	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/internal/parallel"
	"betanmf/internal/sliceutil"
	"betanmf/matrix"
)

const (
	// DefaultWindow is the default number of samples in a frame.
	DefaultWindow = 1024
	// MaxWindow is the maximum number of samples in a frame.
	MaxWindow = 1 << 20

	// bandSamples is the approximate number of samples in one task, over all channels.
	bandSamples = 1 << 16
	// minRelativeMagnitude is the minimum magnitude in a spectrogram, as a fraction of the maximum.
	minRelativeMagnitude = 1e-10
)

// Analysis is a short-time Fourier transform. Frame t is centred on sample t·Hop,
// and has a sine window. The zero Analysis has the defaults.
type Analysis struct {
	// Window is the number of samples in a frame. It must be even.
	Window int
	// Hop is the number of samples from one frame to the next. The default is Window/2.
	Hop int
	// Power selects squared magnitudes.
	Power bool
}

func (a Analysis) withDefaults() Analysis {
	a.Window = cmp.Or(a.Window, DefaultWindow)
	a.Hop = cmp.Or(a.Hop, a.Window/2)
	return a
}

// Check returns an error if Window or Hop is out of range.
func (a Analysis) Check() error {
	switch a = a.withDefaults(); {
	case a.Window < 2 || a.Window > MaxWindow || a.Window%2 != 0:
		return inputerror.NewValueError("Window", a.Window, fmt.Sprintf("an even number of samples, from 2 to %d", MaxWindow))
	case a.Hop < 1 || a.Hop > a.Window:
		return inputerror.NewValueError("Hop", a.Hop, fmt.Sprintf("from 1 sample to the window's %d", a.Window))
	}
	return nil
}

// String describes the analysis.
func (a Analysis) String() string {
	a = a.withDefaults()
	return fmt.Sprintf("%s spectrogram (sine window of %d samples, hop %d)", map[bool]string{false: "magnitude", true: "power"}[a.Power], a.Window, a.Hop)
}

// shape returns the numbers of frequency bins and frames. The last frame is centred at or after the end of s.
func (a Analysis) shape(s *Sound) (bins, frames int) {
	return a.Window/2 + 1, (s.Length+a.Hop-1)/a.Hop + 1
}

// transformer holds the FFT plan and the buffers of one thread.
type transformer struct {
	fft           realFFT
	window, frame []float64
	spectrum      []complex128
	sampleBuffer
	sums []float64
}

func (a Analysis) newTransformer() *transformer {
	window := sliceutil.Generate(a.Window, func(i int) float64 { return math.Sin(math.Pi * (float64(i) + 0.5) / float64(a.Window)) })
	return &transformer{fft: newFFT(a.Window), window: window, frame: make([]float64, a.Window), spectrum: make([]complex128, a.Window/2+1)}
}

// forward sets t.spectrum to the transform of the windowed frame at the start of samples.
func (t *transformer) forward(samples []float64) {
	for i, w := range t.window {
		t.frame[i] = w * samples[i]
	}
	t.fft.Coefficients(t.spectrum, t.frame)
}

// forEachTask calls do for each task in [0, n), on one thread for each transformer. It returns the error of the first
// task that failed.
func (a Analysis) forEachTask(ctx context.Context, transformers []*transformer, n int, do func(t *transformer, task int) error) error {
	workers := min(len(transformers), n)
	errs := make([]error, n)
	parallel.For(workers, workers, func(w int) {
		if transformers[w] == nil {
			transformers[w] = a.newTransformer()
		}
		for task := w; task < n && ctx.Err() == nil; task += workers {
			errs[task] = do(transformers[w], task)
		}
	})
	return cmp.Or(append(errs, ctx.Err())...)
}

// Spectrogram returns a matrix of frequencies, labelled in Hz, by frames, labelled in seconds. The power of several
// channels is averaged.
//
// Every entry is positive, so that any β can fit it: zeros are raised to the minimum positive entry, and no entry is
// more than 200 dB below the maximum. raised is the number of entries changed. The matrix has precision p, or F64 if
// float32 lacks the range.
func (a Analysis) Spectrogram(ctx context.Context, s *Sound, p matrix.Precision, threads int) (x *matrix.Dense, raised int, err error) {
	if err := a.Check(); err != nil {
		return nil, 0, err
	}
	a = a.withDefaults()
	bins, frames := a.shape(s)
	need := float64(frames)*float64(bins*p.Bytes()+32) + 16*float64(a.Window*s.Channels*parallel.Threads(threads))
	if err := memory.Check(need, fmt.Sprintf("a %d×%d spectrogram", bins, frames), "use a longer {Hop}, or part of the sound"); err != nil {
		return nil, 0, err
	}
	x = matrix.Zeros(bins, frames, p)
	if err := a.forEachBand(ctx, s, threads, func(first int, magnitudes []float64) error {
		if p == matrix.F64 {
			storeFrames(matrix.Values[float64](x)[first:], bins, frames, magnitudes)
		} else {
			storeFrames(matrix.Values[float32](x)[first:], bins, frames, magnitudes)
		}
		return nil
	}); err != nil {
		return nil, 0, err
	}
	floor, needsFloat64, err := a.findFloor(x, threads)
	if err != nil {
		return nil, 0, err
	}
	if needsFloat64 {
		return a.Spectrogram(ctx, s, matrix.F64, threads)
	}
	x.RowLabels, x.ColLabels = a.makeLabels(s)
	return x, a.applyFloor(x, floor), nil
}

// forEachBand calls put concurrently with the magnitudes of each range of frames, in frame order from the frame first.
func (a Analysis) forEachBand(ctx context.Context, s *Sound, threads int, put func(first int, magnitudes []float64) error) error {
	bins, frames := a.shape(s)
	band := max(bandSamples/(a.Window*s.Channels), 1)
	return a.forEachTask(ctx, make([]*transformer, parallel.Threads(threads)), (frames+band-1)/band, func(t *transformer, task int) error {
		first, n := task*band, min(band, frames-task*band)
		channels, err := t.load(s, first*a.Hop-a.Window/2, (first+n-1)*a.Hop+a.Window/2)
		if err != nil {
			return err
		}
		sums := resizeAndClear(&t.sums, bins*n)
		for _, channel := range channels {
			for frame := range n {
				t.forward(channel[frame*a.Hop:])
				for bin, z := range t.spectrum {
					sums[frame*bins+bin] += real(z)*real(z) + imag(z)*imag(z)
				}
			}
		}
		for i, power := range sums {
			sums[i] = math.Sqrt(power / float64(s.Channels))
		}
		return put(first, sums)
	})
}

func storeFrames[T matrix.Float](x []T, bins, frames int, magnitudes []float64) {
	n := len(magnitudes) / bins
	for bin := range bins {
		for frame := range n {
			x[bin*frames+frame] = T(magnitudes[frame*bins+bin])
		}
	}
}

// findFloor returns the minimum magnitude to allow, and whether the squared magnitudes exceed the range of x's
// precision.
func (a Analysis) findFloor(x matrix.Matrix, threads int) (floor float64, needsFloat64 bool, err error) {
	sum := x.Summarize(threads)
	if sum.Max == 0 {
		return 0, false, inputerror.Errorf("the sound is all silence")
	}
	floor = max(sum.MinPositive, minRelativeMagnitude*sum.Max)
	return floor, x.Precision() == matrix.F32 && a.Power && (!matrix.InRange32(floor*floor) || !matrix.InRange32(sum.Max*sum.Max)), nil
}

func (a Analysis) makeLabels(s *Sound) (hertz, seconds []string) {
	bins, frames := a.shape(s)
	return formatMultiples(bins, float64(s.Rate)/float64(a.Window), 1e3), formatMultiples(frames, float64(a.Hop)/float64(s.Rate), 1e6)
}

func (a Analysis) applyFloor(x *matrix.Dense, floor float64) (raised int) {
	return applyFloor(matrix.Values[float32](x), floor, a.Power) + applyFloor(matrix.Values[float64](x), floor, a.Power)
}

// applyFloor raises the values below floor to floor and counts them. If square is true, it then squares every value.
func applyFloor[T matrix.Float](values []T, floor float64, square bool) (raised int) {
	for i, v := range values {
		if v < T(floor) {
			v = T(floor)
			raised++
		}
		if square {
			v *= v
		}
		values[i] = v
	}
	return raised
}

// formatMultiples returns n multiples of step as labels, rounded to the nearest 1/parts.
func formatMultiples(n int, step, parts float64) []string {
	return sliceutil.Generate(n, func(i int) string { return strconv.FormatFloat(math.Round(float64(i)*step*parts)/parts, 'f', -1, 64) })
}
