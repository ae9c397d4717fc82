package modelio

import (
	"encoding/gob"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/nmf"
	"betanmf/prepare"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newIncompleteModel returns a model that has only its factors.
func newIncompleteModel() *nmf.Model {
	return &nmf.Model{W: matrix.Zeros(2, 1, matrix.F32), H: matrix.Zeros(1, 2, matrix.F32)}
}

func TestLoadedModelTransformsAsTheFittedOne(t *testing.T) {
	x := mat.NewDense(5, 4, []float64{9, 1, 4, 7, 2, 8, 5, 1, 7, 3, 0, 9, 1, 9, 6, 2, 5, 5, 7, 4})
	steps, err := prepare.ParseSteps("sample-sum=1000,log1p,unit-variance")
	requireNoError(t, err)
	model, err := nmf.Fit(t.Context(), x, 2, nmf.Options{Beta: new(1.0), Prepare: prepare.Recipe{Normalize: steps, TopVariable: 3}})
	requireNoError(t, err)
	expected, err := nmf.Transform(t.Context(), model, x, nmf.TransformOptions{})
	requireNoError(t, err)
	dir := filepath.Join(t.TempDir(), "model")
	for _, format := range []matio.Format{"", matio.TSV, matio.NPY} {
		requireNoError(t, Save(dir, model, SaveOptions{Format: format, Force: true}))
		loaded, err := Load(t.Context(), dir)
		requireNoError(t, err)
		result, err := nmf.Transform(t.Context(), loaded, x, nmf.TransformOptions{})
		if requireNoError(t, err); !mat.Equal(result.W, expected.W) {
			t.Errorf("format %q: the weights differ from those of the fitted model", format)
		}
	}
	if err := Save(dir, model, SaveOptions{}); !errors.Is(err, nmf.ErrInput) || !strings.Contains(err.Error(), "with Force") {
		t.Errorf("saving over a result without Force gave %v", err)
	}

	// The result of a transform is saved without the preprocessing, so it must not load as a model.
	requireNoError(t, Save(dir+".transform", expected, SaveOptions{}))
	if _, err := Load(t.Context(), dir+".transform"); !errors.Is(err, nmf.ErrInput) {
		t.Errorf("loading a transform gave %v", err)
	}
}

func TestIncompleteModelIsNotSaved(t *testing.T) {
	for _, model := range []*nmf.Model{nil, {H: newIncompleteModel().H}, newIncompleteModel()} {
		if err := Save(t.TempDir(), model, SaveOptions{}); !errors.Is(err, nmf.ErrInput) {
			t.Errorf("got %v, expected an input error", err)
		}
	}
}

func TestGenericEncodingOfAModelFails(t *testing.T) {
	for _, value := range []any{newIncompleteModel(), *newIncompleteModel(), struct{ Models []*nmf.Model }{[]*nmf.Model{newIncompleteModel()}}} {
		for _, err := range []error{json.NewEncoder(io.Discard).Encode(value), gob.NewEncoder(io.Discard).Encode(value)} {
			if err == nil || !strings.Contains(err.Error(), "modelio.Save") {
				t.Errorf("encoding a %T gave %v, expected an error that names modelio.Save", value, err)
			}
		}
	}
}
