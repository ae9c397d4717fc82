//go:build !amd64

package scan

func addVectors[T float32 | float64](*Totals, []T) int { return 0 }

func narrowVectors[C uint8 | uint16, T float32 | float64]([]C, []T) int { return 0 }
