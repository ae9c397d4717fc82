package report

import (
	"fmt"
	"testing"
)

func TestOnlyMutationTypesAreReordered(t *testing.T) {
	for last, expected := range map[string]string{"A[C>A]T": "[A[C>A]T C[C>A]A A[T>G]A] [3 2 1]", "other": "[A[T>G]A C[C>A]A other] [1 2 3]"} {
		b := buildProfile([]string{"A[T>G]A", "C[C>A]A", last}, []float64{1, 2, 3}, Size{})
		if got := fmt.Sprint(b.Labels, b.Values); got != expected {
			t.Errorf("got %s, expected %s", got, expected)
		}
	}
}
