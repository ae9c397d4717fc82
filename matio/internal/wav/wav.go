// Package wav reads a WAV file as a spectrogram.
package wav

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"betanmf/audio"
	"betanmf/matio/internal/core"
	"betanmf/matrix"
)

func Matches(head []byte) bool {
	return core.MatchPrefix("RIFF", "RIFX", "RF64")(head) && len(head) >= 12 && string(head[8:12]) == "WAVE"
}

// Read reads a WAV file as its spectrogram.
func Read(ctx context.Context, src *core.Source, o core.Options) (*core.Result, error) {
	file, err := src.ReaderAt()
	if err != nil {
		return nil, err
	}
	sound, err := audio.ReadWAV(file)
	if err != nil {
		return nil, err
	}
	x, raised, err := computeSpectrogram(ctx, sound, o)
	if err != nil {
		return nil, err
	}
	in := &core.Result{X: x, Description: fmt.Sprintf("%s of %s", o.Audio, sound)}
	if in.SamplesInColumns = true; sound.Channels > 1 {
		in.Description += fmt.Sprintf("; the mean power of %d channels", sound.Channels)
	}
	if raised > 0 {
		in.Description += "; " + english.Plural(raised, "silent entry", "silent entries") + " raised to the least other"
	}
	if o.KeepSound {
		in.Sound, err = sound, sound.Keep()
	}
	return in, err
}

func computeSpectrogram(ctx context.Context, sound *audio.Sound, o core.Options) (x matrix.Matrix, raised int, err error) {
	if o.GetSpool() == nil {
		return o.Audio.Spectrogram(ctx, sound, o.Precision, o.Threads)
	}
	magnitudes, err := o.GetSpool().CreateVector("", core.HostDtype("f8"))
	if err != nil {
		return nil, 0, err
	}
	return o.Audio.SpectrogramInBlocks(ctx, sound, o.Threads, magnitudes.File, func(l matrix.Layout) (*matrix.Blocks, error) {
		return matrix.NewBlocks(l, o.Precision, core.StoredMatrix{Values: magnitudes})
	})
}
