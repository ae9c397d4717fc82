package datasets

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/inputerror"
	"betanmf/matio"
)

func TestGeneratedFileRoundTripsAndDependsOnSeed(t *testing.T) {
	for _, d := range listGenerators() {
		p := Params{Rows: 50, Cols: 40, Seed: 7}
		expected, err := d.Generate(t.Context(), p, matio.Options{})
		other, errOther := d.Generate(t.Context(), Params{Rows: 50, Cols: 40, Seed: 8}, matio.Options{})
		if err := errors.Join(err, errOther); err != nil {
			t.Fatal(err)
		}
		if mat.Equal(expected.X(), other.X()) == slices.Contains(d.Takes, "seed") {
			t.Errorf("%s: the seed's effect is not as listed", d.Name)
		}
		formats := []string{"csv", "npy", "mtx"}
		if d.Name == "synthetic-piano" {
			formats = []string{"wav", "npy"}
		}
		for _, format := range formats {
			path := filepath.Join(t.TempDir(), "x."+format)
			if err := d.WriteFile(t.Context(), path, p, matio.Options{Threads: 1}); err != nil {
				t.Fatal(err)
			}
			if got, err := matio.ReadFile(t.Context(), path, matio.Options{}); err != nil || !mat.Equal(got.X(), expected.X()) {
				t.Errorf("%s as %s differs: %v", d.Name, format, err)
			}
		}
	}
}

func TestRejectedWriteLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	for name, p := range map[string]Params{"x.wav": {}, "x.txt": {}, "x.csv": {Rows: 1 << 40, Cols: 1 << 40}, "x.npy": {Rank: -1}} {
		if err := newPlantedGenerator(Gamma).WriteFile(t.Context(), filepath.Join(dir, name), p, matio.Options{}); !errors.Is(err, inputerror.ErrInput) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		t.Errorf("the directory has %v", entries)
	}
}
