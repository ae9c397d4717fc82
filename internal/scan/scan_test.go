package scan

import (
	"math/rand/v2"
	"testing"
)

// Of is tested through matrix.Summarize.
func TestNarrowCopiesEveryLengthAndNoMore(t *testing.T) {
	narrowCopies[uint8, float32](t)
	narrowCopies[uint8, float64](t)
	narrowCopies[uint16, float32](t)
	narrowCopies[uint16, float64](t)
}

func narrowCopies[C uint8 | uint16, T float32 | float64](t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	values := []T{T(^C(0)), 0, T(^C(0)/2 + 1)}
	for len(values) < 40 {
		values = append(values, T(C(rng.Uint32())))
		dst := append(make([]C, len(values)), 7)
		Narrow(dst, values)
		for i, expected := range append(values[:len(values):len(values)], 7) {
			if T(dst[i]) != expected {
				t.Fatalf("of %d values of %T, number %d is %d, expected %v", len(values), expected, i, dst[i], expected)
			}
		}
	}
}
