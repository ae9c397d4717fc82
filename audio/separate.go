package audio

import (
	"context"
	"encoding/binary"
	"io"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/internal/inputerror"
	"betanmf/internal/parallel"
)

// Separation splits a sound according to a factorization of its spectrogram. Each component gets its fraction of W·H in
// every bin, frame and channel, with the phase of the sound, so the components sum to the sound.
type Separation struct {
	analysis     Analysis
	sound        *Sound
	spectra      *mat.Dense // k × frequencies
	activations  *mat.Dense // frames × k
	bins, frames int
}

// Separate returns the separation of s by the factors of its spectrogram: w is frequencies × k, and h is k × frames.
func (a Analysis) Separate(s *Sound, w, h mat.Matrix) (*Separation, error) {
	if err := a.Check(); err != nil {
		return nil, err
	}
	p := &Separation{analysis: a.withDefaults(), sound: s}
	p.bins, p.frames = p.analysis.shape(s)
	m, k := w.Dims()
	if components, n := h.Dims(); m != p.bins || n != p.frames || components != k || k == 0 {
		return nil, inputerror.Errorf("factors of %d×%d and %d×%d are not those of a %d×%d spectrogram", m, k, components, n, p.bins, p.frames)
	}
	p.spectra, p.activations = mat.DenseCopyOf(w.T()), mat.DenseCopyOf(h.T())
	return p, nil
}

// WriteWAV writes a component, counted from 0, as 32-bit floats with the rate, the
// channels and the length of the sound. Zero threads means every core.
func (p *Separation) WriteWAV(w io.Writer, component, threads int) error {
	a, s := p.analysis, p.sound
	_, err := w.Write(s.floatHeader())
	band := max(bandSamples/s.Channels, 4*a.Window)
	parts, transformers := make([][]byte, 4*parallel.Threads(threads)), make([]*transformer, parallel.Threads(threads))
	for from := 0; from < s.Length && err == nil; from += band * len(parts) {
		n := min(len(parts), (s.Length-from+band-1)/band)
		err = a.forEachTask(context.Background(), transformers, n, func(t *transformer, task int) (err error) {
			parts[task], err = p.appendSamples(t, component, from+task*band, min(from+(task+1)*band, s.Length), parts[task][:0])
			return err
		})
		for i := 0; i < n && err == nil; i++ {
			_, err = w.Write(parts[i])
		}
	}
	return err
}

// appendSamples appends the encoded samples [from, to) of a component to raw, by overlap-add of the frames that cover
// them.
func (p *Separation) appendSamples(t *transformer, component, from, to int, raw []byte) ([]byte, error) {
	a, half := p.analysis, p.analysis.Window/2
	first, last := max(from-half, 0)/a.Hop, min((to+half)/a.Hop, p.frames-1)
	origin := min(first*a.Hop-half, from)
	channels, err := t.load(p.sound, origin, max(last*a.Hop+half, to))
	if err != nil {
		return nil, err
	}
	length := len(channels[0])
	sums := resizeAndClear(&t.sums, (len(channels)+1)*length+p.bins)
	windowEnergy, mask := sums[len(channels)*length:][:length], sums[len(sums)-p.bins:]
	for frame := first; frame <= last; frame++ {
		offset := frame*a.Hop - half - origin
		p.computeMask(mask, component, frame)
		for c, channel := range channels {
			t.forward(channel[offset:])
			for bin, z := range t.spectrum {
				t.spectrum[bin] = complex(mask[bin]*real(z), mask[bin]*imag(z))
			}
			t.fft.Sequence(t.frame, t.spectrum)
			floats.Mul(t.frame, t.window)
			floats.Add(sums[c*length+offset:][:a.Window], t.frame)
		}
		for i, w := range t.window {
			windowEnergy[offset+i] += w * w
		}
	}
	for i := from - origin; i < to-origin; i++ {
		for c := range channels {
			raw = binary.LittleEndian.AppendUint32(raw, math.Float32bits(float32(sums[c*length+i]/(windowEnergy[i]*float64(a.Window)))))
		}
	}
	return raw, nil
}

// computeMask sets mask to the component's fraction of W·H in each bin. Where W·H is 0, every component gets 1/k.
func (p *Separation) computeMask(mask []float64, component, frame int) {
	activations := p.activations.RawRowView(frame)
	clear(mask)
	for c, activation := range activations {
		floats.AddScaled(mask, activation, p.spectra.RawRowView(c))
	}
	for bin, value := range p.spectra.RawRowView(component) {
		if total := mask[bin]; total > 0 {
			mask[bin] = value * activations[component] / total
		} else {
			mask[bin] = 1 / float64(len(activations))
		}
	}
}
