package nmf_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/nmf"
)

const cbcl = "cbcl/derived_cbcl_361x2429_f32.npy"

// readPublicData reads a public data set.
func readPublicData(t *testing.T, path string) *matrix.Dense {
	t.Helper()
	dir := os.Getenv("BETANMF_DATA")
	if dir == "" {
		t.Skip("BETANMF_DATA does not name the directory of public data sets")
	}
	in, err := matio.ReadFile(t.Context(), filepath.Join(dir, path), matio.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return in.Matrix
}

func TestDefaultsReachTheKnownErrors(t *testing.T) {
	for _, c := range []struct {
		x     *matrix.Dense
		k     int
		under float64
	}{{readPublicData(t, "orl/derived_orl_10304x400_u8.npy"), 40, 0.156}, {readPublicData(t, "jasper/jasperRidge2_R198.mat"), 4, 0.040}, {readPublicData(t, cbcl), 49, 0.0828}} {
		onEachDevice(t, func(t *testing.T, o nmf.Options) {
			model := fit(t, c.x, c.k, o)
			t.Logf("k=%d: %s after %d iterations, at the relative error %.5f", c.k, model.Stop, model.Iterations, model.RelativeError)
			if model.Stop != nmf.Converged || model.RelativeError >= c.under || slices.Contains(model.Shares, 0) {
				t.Fail()
			}
		})
	}
}
