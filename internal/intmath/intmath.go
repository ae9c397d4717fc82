// Package intmath provides ceiling division, rounding up to a multiple, and bool-to-int conversion.
package intmath

// CeilDiv returns how many parts of size b it takes to hold a.
func CeilDiv(a, b int) int { return (a + b - 1) / b }

// RoundUp returns the least multiple that holds a.
func RoundUp(a, multiple int) int { return CeilDiv(a, multiple) * multiple }

// Bit returns 1 for true, and 0 for false.
func Bit(b bool) int {
	if b {
		return 1
	}
	return 0
}
