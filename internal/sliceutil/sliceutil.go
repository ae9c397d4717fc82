// Package sliceutil has the slice functions that the standard library lacks.
package sliceutil

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"
)

// Generate returns element(0), element(1), …, element(count-1).
func Generate[T any](count int, element func(i int) T) []T {
	result := make([]T, count)
	for i := range result {
		result[i] = element(i)
	}
	return result
}

// Map returns the result of convert for each element of s.
func Map[S, T any](s []S, convert func(S) T) []T {
	return Generate(len(s), func(i int) T { return convert(s[i]) })
}

// Filter returns a copy of s with the elements for which keep is true.
func Filter[T any](s []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(s), func(v T) bool { return !keep(v) })
}

// Count returns the number of elements of s for which matches is true.
func Count[T any](s []T, matches func(T) bool) (count int) {
	for _, v := range s {
		if matches(v) {
			count++
		}
	}
	return count
}

// Resize returns a slice of the given length with unspecified contents. It reuses the array of buffer if that is large enough.
func Resize[T any](buffer []T, length int) []T { return slices.Grow(buffer[:0], length)[:length] }

// FormatFirst formats up to limit elements of s and counts the others, as in "a, b and 3 more".
func FormatFirst[T any](s []T, limit int, format func(T) string) string {
	names := Map(s[:min(len(s), limit)], format)
	if len(s) > limit {
		names = append(names, fmt.Sprintf("%d more", len(s)-limit))
	}
	return english.WordSeries(names, "and")
}
