package scan

import "golang.org/x/sys/cpu"

const (
	lanes = 8
	// mostCounted values have no more zeros in a lane than a float32 can count.
	mostCounted = lanes << 24
)

// inVectors returns how many of some values the assembly can take.
func inVectors(count int) int {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return 0
	}
	return count - count%lanes
}

// addVectors adds some leading values to t, and returns their number.
func addVectors[T float32 | float64](t *Totals, values []T) int {
	count := inVectors(min(len(values), mostCounted))
	if count == 0 {
		return 0
	}
	var parts [6][lanes]float64
	switch values := any(values[:count]).(type) {
	case []float32:
		scan32(values, &parts)
	case []float64:
		scan64(values, &parts)
	}
	for i := range lanes {
		*t = Totals{
			t.Sum + parts[0][i], t.SumSquares + parts[1][i], min(t.MinNonzero, parts[2][i]),
			max(t.Max, parts[3][i]), t.ZeroCount + parts[4][i], max(t.MaxFraction, parts[5][i]),
		}
	}
	return count + addVectors(t, values[count:])
}

// narrowVectors narrows some leading values, and returns their number.
func narrowVectors[C uint8 | uint16, T float32 | float64](dst []C, values []T) int {
	count := inVectors(len(values))
	for _, form := range []any{narrow32to8, narrow32to16, narrow64to8, narrow64to16} {
		if narrow, ok := form.(func([]C, []T)); ok && count > 0 {
			narrow(dst, values[:count])
		}
	}
	return count
}
