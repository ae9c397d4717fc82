package audio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/dsp/fourier"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/internal/inputerror"
	"betanmf/matrix"
)

func open(file []byte) (*Sound, error) {
	return ReadWAV(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))))
}

// wav has a chunk of odd length before its samples.
func wav(encoding, channels, bits uint16, samples any) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, samples)
	file := []byte("RIFF\x00\x00\x00\x00WAVEfmt \x10\x00\x00\x00")
	file, _ = binary.Append(file, binary.LittleEndian, wavFormat{encoding, channels, 8000, 0, channels * bits / 8, bits})
	return append(binary.LittleEndian.AppendUint32(append(file, "LIST\x01\x00\x00\x00x\x00data"...), uint32(len(data))), data...)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestEveryEncoding(t *testing.T) {
	for _, file := range [][]byte{
		wav(encodingPCM, 1, 8, []uint8{192, 0}), wav(encodingPCM, 1, 16, []int16{1 << 14, -1 << 15}), wav(encodingPCM, 1, 24, []byte{0, 0, 0x40, 0, 0, 0x80}),
		wav(encodingPCM, 1, 32, []int32{1 << 30, -1 << 31}), wav(encodingFloat, 1, 32, []float32{0.5, -1}), wav(encodingFloat, 1, 64, []float64{0.5, -1}),
	} {
		if s := must(open(file)); !slices.Equal(must(s.Samples(-1, 3))[0], []float64{0, 0.5, -1, 0}) {
			t.Errorf("%s: %v", s, must(s.Samples(-1, 3)))
		}
	}
}

func TestBadSoundIsRejected(t *testing.T) {
	good := wav(encodingPCM, 2, 16, []int16{1, 2, 3, 4})
	for part, file := range map[string][]byte{
		"gives 8 bytes": good[:len(good)-1], "no samples": good[:40], "ffmpeg": wav(7, 1, 8, []byte{1}), "no channels": wav(encodingPCM, 0, 16, []byte{1}),
		"all silence": wav(encodingPCM, 1, 16, []int16{0, 0}), "sample 2 of channel 1 is NaN": wav(encodingFloat, 1, 64, []float64{1, math.NaN()}),
	} {
		s, err := open(file)
		if err == nil {
			_, _, err = Analysis{}.Spectrogram(t.Context(), s, matrix.F32, 1)
		}
		if !errors.Is(err, inputerror.ErrInput) || !strings.Contains(err.Error(), part) {
			t.Errorf("%q is not in: %v", part, err)
		}
	}
}

func TestFastTransformIsTheReferenceTransform(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{2, 4, 8, 16, 1024, 2048} {
		samples := make([]float64, n)
		for i := range samples {
			samples[i] = random.NormFloat64()
		}
		f := newFFT(n)
		got, expected := f.Coefficients(make([]complex128, n/2+1), samples), fourier.NewFFT(n).Coefficients(nil, samples)
		back := f.Sequence(make([]float64, n), got)
		floats.Scale(1/float64(n), back)
		if !slices.EqualFunc(got, expected, func(a, b complex128) bool { return cmplx.Abs(a-b) < 1e-10 }) || !floats.EqualApprox(back, samples, 1e-11) {
			t.Errorf("it is wrong at %d samples", n)
		}
	}
}

// notes has silence and then 500 Hz, joined by 2000 Hz, in two channels of opposite sign.
func notes(length int, gain float64) (file []byte, low []float64) {
	var samples []float64
	for i := range length {
		a, b := 0.0, 0.0
		if i > length/4 {
			a = gain * math.Sin(2*math.Pi*float64(i)/16)
		}
		if i > length/2 {
			b = gain * math.Sin(2*math.Pi*float64(i)/4)
		}
		samples, low = append(samples, a+b, -a-b), append(low, a)
	}
	return wav(encodingFloat, 2, 64, samples), low
}

func TestSpectrogramHasTheNoteAndNoZero(t *testing.T) {
	for gain, p := range map[float64]matrix.Precision{1: matrix.F32, 1e-25: matrix.F64} {
		file, _ := notes(4000, gain)
		x, raised, err := Analysis{Window: 64, Power: true}.Spectrogram(t.Context(), must(open(file)), matrix.F32, 2)
		if err != nil {
			t.Fatal(err)
		}
		frame := mat.Col(nil, 45, x)
		if peak := floats.MaxIdx(frame); x.RowLabels[peak] != "500" || x.ColLabels[45] != "0.18" || math.Abs(math.Sqrt(frame[peak])/gain-64/math.Pi) > 0.2 {
			t.Errorf("at %s s, the peak is %g at %s Hz", x.ColLabels[45], frame[peak], x.RowLabels[peak])
		}
		if s := x.Summarize(1); s.Zeros.Count > 0 || raised < 30*33 || x.Precision() != p {
			t.Errorf("%d zeros are left in %v, with %d raised", s.Zeros.Count, x.Precision(), raised)
		}
	}
}

func TestComponentsAreTheNotesAndAddUp(t *testing.T) {
	const length = 70001 // several tasks
	file, low := notes(length, 0.4)
	s := must(open(file))
	whole := must(s.Samples(0, length))
	for _, a := range []Analysis{{Window: 256}, {Window: 100, Hop: 33}, {Window: 128, Hop: 128}} {
		bins, frames := a.withDefaults().shape(s)
		w, h := mat.NewDense(bins, 2, nil), mat.NewDense(2, frames, slices.Repeat([]float64{1}, 2*frames))
		for bin := 1; bin < bins; bin++ { // bin 0 belongs to neither
			w.Set(bin, min(bin*3/bins, 1), 1)
		}
		var parts [2][][]float64
		for c := range parts {
			var out bytes.Buffer
			if err := must(a.Separate(s, w, h)).WriteWAV(&out, c, 1+2*c); err != nil {
				t.Fatal(err)
			}
			parts[c] = must(must(open(out.Bytes())).Samples(0, length))
		}
		if gap := floats.Distance(parts[0][0], low, 2) / floats.Norm(low, 2); gap > 0.02 && a.Hop != a.Window {
			t.Errorf("%s: the first component is %g from the low note", a, gap)
		}
		for c := range whole {
			if floats.Add(parts[0][c], parts[1][c]); !floats.EqualApprox(parts[0][c], whole[c], 1e-6) {
				t.Errorf("%s: the components do not add up in channel %d", a, c)
			}
		}
	}
}

func TestSoundOverFourGibibytesIsRF64(t *testing.T) {
	s := &Sound{Rate: 48000, Channels: 2, Length: 1 << 30}
	header := s.floatHeader()
	got := must(ReadWAV(io.NewSectionReader(bytes.NewReader(header), 0, int64(len(header))+8<<30+100)))
	if got.Length != s.Length || got.Channels != 2 || string(header[:4]) != "RF64" {
		t.Errorf("%+v", got)
	}
}

func FuzzWAV(f *testing.F) {
	f.Add(wav(encodingPCM, 2, 24, []byte("abcdefghijkl")))
	f.Add(append((&Sound{Rate: 8, Channels: 1, Length: 1 << 31}).floatHeader(), "abcdefgh"...))
	f.Fuzz(func(t *testing.T, file []byte) {
		var x *matrix.Dense
		s, err := open(file)
		if err == nil {
			x, _, err = Analysis{Window: 8, Power: true}.Spectrogram(t.Context(), s, matrix.F32, 1)
		}
		if err != nil && !errors.Is(err, inputerror.ErrInput) {
			t.Fatal(err)
		}
		if err == nil {
			if s := x.Summarize(1); s.Zeros.Count+s.NaNs.Count+s.Infinities.Count > 0 {
				t.Errorf("%+v", s)
			}
		}
	})
}
