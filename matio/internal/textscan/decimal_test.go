package textscan

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"betanmf/matrix"
)

var decimalPrefix = regexp.MustCompile(`^ *[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`)

func assertMatchesStrconv(t *testing.T, text string) {
	number := decimalPrefix.FindString(text)
	expected, _ := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if got, length := ScanDecimal([]byte(text), '.', false); got != expected || length != len(number) {
		t.Fatalf("%q: got %v in %d bytes, expected %v in %d", text, got, length, expected, len(number))
	}
	want32, _ := strconv.ParseFloat(strings.TrimSpace(number), 32)
	if got, _ := ScanDecimal([]byte(text), '.', true); matrix.InRange32(expected) && float32(got) != float32(want32) {
		t.Fatalf("%q: got %v in float32, expected %v", text, float32(got), float32(want32))
	}
}

func TestDecimalsAreCorrectlyRounded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		v := math.Exp(12 * random.NormFloat64())
		assertMatchesStrconv(t, fmt.Sprintf("%.*"+string("efg"[random.IntN(3)])+",12345678", random.IntN(22), v))
		// The hard cases are ties, and numbers that differ from a tie in the last digit.
		tie32 := (float64(float32(v)) + float64(math.Nextafter32(float32(v), 0))) / 2
		tie64 := new(big.Float).SetPrec(64).Add(big.NewFloat(v/2), big.NewFloat(math.Nextafter(v, 0)/2))
		assertMatchesStrconv(t, fmt.Sprintf("%.*e", 15+random.IntN(4), tie32))
		assertMatchesStrconv(t, tie64.Text('e', 18))
	}
}

func FuzzDecimal(f *testing.F) {
	for text := range strings.FieldsSeq("0 -.5 1. . 1e 1e+5x 9007199254740993 16777217 4503599627370497.5 1e23 1e-400 1e99999999999999999999 " +
		"18446744073709551616.05 0.00000000000000000000012345678901234567 1.2345678:9 1.234567/89") {
		f.Add(text)
	}
	f.Fuzz(assertMatchesStrconv)
}

func FuzzShortCells(f *testing.F) {
	f.Add("0,12.345678,1234567.87654321,7.,16777217,0.5,3;4")
	f.Fuzz(func(t *testing.T, text string) {
		text += strings.Repeat(" ", 21)
		values, length := ScanShortCells(nil, []byte(text), 9, '.', ',')
		cells := strings.Split(text[:length], ",")
		for i, cell := range cells[:len(cells)-1] {
			if expected, ok := ParsePlain([]byte(cell), '.', true); !ok || values[i] != expected || len(values) != len(cells)-1 {
				t.Errorf("%q gave %v", text[:length], values)
			}
		}
	})
}
