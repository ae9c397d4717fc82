// Package scan has vectorized passes over the entries of a matrix, which run at memory bandwidth. internal/kernel/_gen
// generates the files scan_amd64.*.
package scan

import "math"

// Totals holds statistics of a slice. If any value is NaN, Sum is NaN and the other fields are undefined.
type Totals struct {
	Sum, SumSquares float64
	MinNonzero      float64 // +Inf if every value is 0
	Max             float64 // at least 0
	ZeroCount       float64
	MaxFraction     float64 // the largest fractional part
}

// Of returns the totals of values.
func Of[T float32 | float64](values []T) Totals {
	t := Totals{MinNonzero: math.Inf(1)}
	for _, v := range values[addVectors(&t, values):] {
		x := float64(v)
		t.Sum += x
		t.SumSquares += x * x
		if x > t.Max {
			t.Max = x
		}
		if f := x - math.Trunc(x); f > t.MaxFraction {
			t.MaxFraction = f
		}
		if x == 0 {
			t.ZeroCount++
		} else if x < t.MinNonzero {
			t.MinNonzero = x
		}
	}
	return t
}

// Narrow converts values to dst. Each value must be an integer in the range of C.
func Narrow[C uint8 | uint16, T float32 | float64](dst []C, values []T) {
	dst = dst[:len(values)]
	for i := narrowVectors(dst, values); i < len(values); i++ {
		dst[i] = C(values[i])
	}
}
