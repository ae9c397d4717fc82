package cli

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"betanmf/audio"
)

func TestFitWritesItsReport(t *testing.T) {
	enterTempDirectory(t, rankTwo)
	expectExit(t, exitBadInput, "fit x.csv -k 2 --image 19x19", "--image")
	expectExit(t, exitBadInput, "fit x.csv -k 2 --image wide", "--image")
	assertNothingWritten(t)
	assertContains(t, expectExit(t, exitDone, "fit x.csv -k 2 -o plain").stdout, "rank 2, β = 2 (Frobenius)", "report.html")
	expectExit(t, exitDone, "fit x.csv -k 2 --image 2x2 --max-iter 2")
	expectExit(t, exitDone, "fit --resume x.fit")
	pictures := func(dir string) int { return strings.Count(readFile(t, dir+"/report.html"), "data:image/") }
	if plain := pictures("plain"); pictures("x.fit") <= plain || pictures("x.part2.fit") <= plain {
		t.Errorf("the reports have %d, %d and %d pictures", plain, pictures("x.fit"), pictures("x.part2.fit"))
	}
}

func TestRestartsKeepTheBestAndRecordTheSearch(t *testing.T) {
	enterTempDirectory(t, positive)
	assertContains(t, expectExit(t, exitDone, "fit x.csv -k 2 --restarts 8 --seed 3 --max-iter 4 --tol 0").stdout, "the best of 8")
	run := checkDivergence(t, "x.csv", "x.fit")
	if s := run.Search; run.Restarts != 8 || s.Seed != 3 || len(s.Objectives) != 8 || *s.Objectives[s.Best] != float64(run.Objective) ||
		slices.ContainsFunc(s.Objectives, func(v *float64) bool { return *v < float64(run.Objective) }) {
		t.Fatalf("%+v", run)
	}
	expectExit(t, exitDone, fmt.Sprintf("fit x.csv -k 2 --seed %d --max-iter 9 --tol 0 -o alone", run.Seed))
	expectExit(t, exitDone, "fit --resume x.fit --max-iter 9")
	assertSameFactors(t, "alone", "x.part2.fit")
	expectExit(t, exitBadInput, "fit --resume x.fit --restarts 8 --force", "leave out --restarts")
	expectExit(t, exitBadInput, "fit x.csv -k 2 --restarts 0", "at least 1")
}

// synthesizeTwoNotes returns a WAV file of 16-bit samples: silence, one note, and then two.
func synthesizeTwoNotes() (file string, samples []float64) {
	body := make([]int16, 6000)
	for i := 1500; i < len(body); i++ {
		body[i] = int16(9000*math.Sin(0.3*float64(i)) + float64(7000*(i/4000))*math.Sin(1.1*float64(i)))
	}
	for _, v := range body {
		samples = append(samples, float64(v)/32768)
	}
	wav := []byte("RIFF\xff\xff\xff\xffWAVEfmt \x10\x00\x00\x00\x01\x00\x01\x00\x40\x1f\x00\x00\x80\x3e\x00\x00\x02\x00\x10\x00data\xff\xff\xff\xff")
	wav, _ = binary.Append(wav, binary.LittleEndian, body)
	return string(wav), samples
}

func TestSeparatedSoundsAddUpToTheInput(t *testing.T) {
	file, samples := synthesizeTwoNotes()
	enterTempDirectory(t, rankTwo)
	writeFile(t, "a.wav", file)
	for _, flags := range []string{"--beta is --spectrogram power --window 256", "--beta kl --transpose --hop 100"} {
		expectExit(t, exitDone, "fit a.wav -k 3 --separate --force --max-iter 50 "+flags, "silent entries")
		rest := slices.Clone(samples)
		for _, name := range []string{"component1.wav", "component2.wav", "component3.wav"} {
			part := readFile(t, "a.fit/"+name)
			sound, err := audio.ReadWAV(io.NewSectionReader(strings.NewReader(part), 0, int64(len(part))))
			if err != nil || sound.Length != len(samples) || sound.Rate != 8000 {
				t.Fatal(sound, err)
			}
			channels, _ := sound.Samples(0, sound.Length)
			floats.Sub(rest, channels[0])
		}
		if gap := floats.Norm(rest, math.Inf(1)); gap > 1e-6 {
			t.Errorf("%s: the parts miss the sound by %g", flags, gap)
		}
		expectExit(t, exitDone, "transform a.fit a.wav --force --max-iter 5")
		if was, now := readRun(t, "a.fit"), readRun(t, "a.transform"); was.Input.Account != now.Input.Account || was.Shape != now.Shape {
			t.Errorf("the fit read a %s, and the transform a %s", was.Input.Account, now.Input.Account)
		}
	}
	expectExit(t, exitDone, "fit a.wav -k 2 --force")
	if _, err := os.Stat("a.fit/component1.wav"); err == nil || readRun(t, "a.fit").Samples != "columns" {
		t.Error("an earlier sound was left, or the frames are not the samples")
	}
	expectExit(t, exitBadInput, "fit x.csv -k 2 --separate", "not a WAV")
	expectExit(t, exitBadInput, "fit x.csv -k 2 --window 64", "for a WAV")
	expectExit(t, exitBadInput, "fit a.wav -k 2 --force --hop 2000", "--hop")
}

// encodeMAT4 returns a MATLAB version 4 variable of doubles in column-major order.
func encodeMAT4(name string, rows int, values ...float64) string {
	file, _ := binary.Append(nil, binary.LittleEndian, []int32{0, int32(rows), int32(len(values) / rows), 0, int32(len(name) + 1)})
	file, _ = binary.Append(append(file, name+"\x00"...), binary.LittleEndian, values)
	return string(file)
}

func TestKeySelectsTheInputAndAnAuxiliaryMatrix(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "a.mat", encodeMAT4("X", 2, 1, 2, 3, 4, 5, 7)+encodeMAT4("known", 2, 1, 0, 1, 1, 0, 2))
	expectExit(t, exitBadInput, "fit a.mat -k 2", `"X" (2×3), "known" (2×3)`)
	expectExit(t, exitBadInput, "fit a.mat --key X --fix-h a.mat", "--fix-h a.mat:KEY")
	expectExit(t, exitDone, "fit a.mat --key X --fix-h a.mat:known --max-iter 1 --tol 0")
	expectExit(t, exitDone, "fit --resume a.fit")
	assertContains(t, readFile(t, "a.part2.fit/H.csv"), ",1,1,0\n", ",0,1,2\n")
	expectExit(t, exitBadInput, "fit --resume a.fit --force --fix-h a.mat:X", "differs")
}

func TestSumToOneIsRecordedAndInherited(t *testing.T) {
	enterTempDirectory(t, newNoisyTable())
	expectExit(t, exitDone, "fit x.csv -k 2 --sum-to-one --max-iter 3")
	expectExit(t, exitDone, "fit --resume x.fit -o resumed")
	expectExit(t, exitDone, "transform resumed x.csv -o transformed")
	expectExit(t, exitDone, "compare x.csv -k 2 --sum-to-one --max-iter 20 -o compared")
	for _, directory := range []string{"x.fit", "resumed", "transformed", "compared"} {
		weights := readMatrix(t, directory+"/W.csv")
		if sum := weights.At(1, 0) + weights.At(1, 1); !readRun(t, directory).SumToOne || math.Abs(sum-1) > 1e-6 {
			t.Errorf("%s: sum_to_one is %v, and the second sample's weights sum to %g", directory, readRun(t, directory).SumToOne, sum)
		}
	}
	expectExit(t, exitBadInput, "fit x.csv -k 2 --sum-to-one --solver hals -o rejected", "--sum-to-one", "--solver")
}
