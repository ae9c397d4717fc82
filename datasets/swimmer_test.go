package datasets

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/inputerror"
	"betanmf/matrix"
)

// A part is a set of pixels that are nonzero in exactly the same images.
func TestSwimmerIsATorsoAndSixteenLimbs(t *testing.T) {
	x := generateSwimmer(matrix.F32)
	images, pixels := x.Dims()
	parts := map[string]int{}
	for j := range pixels {
		parts[fmt.Sprint(mat.Col(nil, j, x))]++
	}
	partsByImages := map[int]int{}
	for pattern, size := range parts {
		lit := strings.Count(pattern, "1")
		if partsByImages[lit]++; lit == images/4 && size != limbLength {
			t.Errorf("a limb has %d pixels", size)
		}
	}
	if got, expected := fmt.Sprint(partsByImages), "map[0:1 64:16 256:1]"; got != expected {
		t.Errorf("parts by the number of their images: %s, expected %s", got, expected)
	}
	if labels := slices.Compact(slices.Clone(x.RowLabels)); len(labels) != 256 || len(x.ColLabels) != pixels {
		t.Errorf("%d images and %d pixels have labels", len(labels), len(x.ColLabels))
	}
}

func TestUnknownNameErrorListsValidNames(t *testing.T) {
	if _, err := Find("diver"); !errors.Is(err, inputerror.ErrInput) || !strings.Contains(err.Error(), "swimmer") {
		t.Errorf("got %v", err)
	}
}
