package datasets

import (
	"encoding/binary"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"betanmf/audio"
)

const (
	pianoRate = 22050
	barLength = 2 * pianoRate
)

// PianoScore returns the MIDI notes of each bar of the piece that Févotte, Bertin and
// Durrieu (2009) analysed: D♭4, F4, A♭4 and C5 together, and then each pair of them.
func PianoScore() [][]int {
	return [][]int{{61, 65, 68, 72}, {61, 65}, {61, 68}, {61, 72}, {65, 68}, {65, 72}, {68, 72}}
}

// Piano synthesizes bars of two seconds, each a chord of MIDI notes, and returns a 16-bit WAV file at 22,050 Hz. A
// note consists of the partials of a stiff string, of which the higher ones are weaker and decay faster, and a
// hammer transient. The seed determines each note's amplitude and phases, and the background noise.
func Piano(bars [][]int, seed uint64) []byte {
	const stiffness, release = 3e-4, 0.05 * pianoRate
	r := rand.New(rand.NewPCG(seed, 0))
	sound := make([]float64, len(bars)*barLength)
	for b, chord := range bars {
		bar := sound[b*barLength:][:barLength]
		for _, note := range chord {
			force := 0.7 + 0.3*r.Float64()
			for partial := 1.0; partial <= 12; partial++ {
				hertz, phase := partial*audio.Hertz(float64(note))*math.Sqrt(1+stiffness*partial*partial), 2*math.Pi*r.Float64()
				for i := 0; i < barLength && hertz < pianoRate/2; i++ {
					t := float64(i) / pianoRate
					envelope := min(t/0.005, 1, float64(barLength-i)/release) * math.Exp(-t*(1+0.4*partial))
					bar[i] += force / partial * envelope * math.Sin(2*math.Pi*hertz*t+phase)
				}
			}
			for i := range pianoRate / 20 {
				bar[i] += 0.1 * force * r.NormFloat64() * math.Exp(-float64(i)/(0.008*pianoRate))
			}
		}
	}
	scale := 30000 / max(floats.Norm(sound, math.Inf(1)), 1)
	le := binary.LittleEndian
	wav := append(le.AppendUint32([]byte("RIFF"), uint32(36+2*len(sound))), "WAVEfmt "...)
	// The fmt chunk: size; PCM and one channel; sample rate; byte rate; bytes and bits per sample.
	for _, field := range []uint32{16, 1 | 1<<16, pianoRate, 2 * pianoRate, 2 | 16<<16} {
		wav = le.AppendUint32(wav, field)
	}
	wav = le.AppendUint32(append(wav, "data"...), uint32(2*len(sound)))
	for _, v := range sound {
		wav = le.AppendUint16(wav, uint16(int16(math.Round(scale*v+4*r.NormFloat64()))))
	}
	return wav
}
