package audio

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
)

// Hertz returns the frequency of a MIDI note.
func Hertz(note float64) float64 { return 440 * math.Exp2((note-69)/12) }

// Pitch returns the MIDI note number, in steps of 0.2, whose harmonics best match a power spectrum, or +Inf if none
// matches. The score is the power-weighted mean of cos(2π·f/f₀), excluding the peak at 0 Hz. The octave above scores
// less because it misses the odd harmonics, and the octave below because its peaks are narrower.
func Pitch(hertz, power []float64) float64 {
	bestNote, bestMatch := math.Inf(1), 0.5*floats.Sum(power)
	for fifths := 5 * 45; fifths <= 5*108; fifths++ { // the window cannot resolve the harmonics of lower notes
		note := float64(fifths) / 5
		fundamental, match := Hertz(note), 0.0
		for i, f := range hertz {
			if f > fundamental/2 {
				match += power[i] * math.Cos(2*math.Pi*f/fundamental)
			}
		}
		if match > bestMatch {
			bestNote, bestMatch = note, match
		}
	}
	return bestNote
}

// NoteName names the note nearest to a result of Pitch, as in "C♯4", or is "none".
func NoteName(pitch float64) string {
	if math.IsInf(pitch, 1) {
		return "none"
	}
	note := int(math.Round(pitch))
	return fmt.Sprint([]string{"C", "C♯", "D", "D♯", "E", "F", "F♯", "G", "G♯", "A", "A♯", "B"}[note%12], note/12-1)
}
