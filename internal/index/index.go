// Package index lists and labels the indices of rows, columns and components.
package index

import (
	"strconv"

	"betanmf/internal/sliceutil"
)

// All returns 0, 1, …, n−1.
func All(n int) []int { return sliceutil.Generate(n, func(i int) int { return i }) }

// Select returns the values at the given indices, in that order.
func Select[T any](values []T, indices []int) []T {
	return sliceutil.Map(indices, func(i int) T { return values[i] })
}

// Label returns labels[i], or i+1 as text if labels is nil.
func Label(labels []string, i int) string {
	if labels == nil {
		return strconv.Itoa(i + 1)
	}
	return labels[i]
}

// Labels returns the Label of each index from 0 to n-1.
func Labels(labels []string, n int) []string {
	return sliceutil.Generate(n, func(i int) string { return Label(labels, i) })
}

// Axis returns "columns" if columns is true, and otherwise "rows".
func Axis(columns bool) string {
	if columns {
		return "columns"
	}
	return "rows"
}
