package selection

import (
	"bytes"
	"encoding/gob"
	"errors"
	"reflect"
	"strings"
	"testing"

	"betanmf/datasets"
	"betanmf/internal/wiretest"
	"betanmf/matrix"
	"betanmf/nmf"
)

func TestWireSchemaIsUnchanged(t *testing.T) {
	wiretest.CheckSchema[wireState](t, "testdata/state_schema.txt")
}

func cloneState(t *testing.T, state *State) *State {
	t.Helper()
	clone := new(State)
	if err := clone.UnmarshalBinary(must(state.MarshalBinary())(t)); err != nil {
		t.Fatal(err)
	}
	return clone
}

func TestStateRoundTripKeepsEveryField(t *testing.T) {
	st := stage{bestStart: 4, endedStarts: []int{5}}
	for _, field := range []any{&st.runs, &st.result, &st.best, &st.trials} {
		wiretest.Fill(field)
	}
	st.result.labels, st.result.HeldOut, st.result.HeldOutError = []uint16{6}, 0, 0

	m := st.best
	m.W, m.H = must(matrix.New(2, 1, []float32{1, 2}))(t), must(matrix.New(1, 2, []float64{3, 4}))(t)
	m.W.ColLabels, m.H.RowLabels, m.Precision = []string{"name"}, []string{"name"}, matrix.F64
	// exportBest restores the first four, and a fit of a batch has none of the next three.
	m.Preparation, m.Zeros, m.ZeroFloor, m.ClipNegatives = nil, "", 0, false
	m.Restarts, m.Alignment, m.TimeLimit = nil, nil, 0
	m.State = nil // see TestCompareResumesFromEveryCheckpoint

	expected := &State{job: "job", done: 1, total: 2, stages: []stage{st}}
	if decoded := cloneState(t, expected); !reflect.DeepEqual(decoded, expected) {
		t.Errorf("decoded %+v with the model %+v, expected %+v with %+v", decoded, decoded.stages[0].best, expected, m)
	}
}

func TestNewerStateIsRejected(t *testing.T) {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(wireState{Version: wireVersion + 1}); err != nil {
		t.Fatal(err)
	}
	if err := new(State).UnmarshalBinary(data.Bytes()); !errors.Is(err, nmf.ErrInput) || !strings.Contains(err.Error(), "newer") {
		t.Errorf("got %v", err)
	}
}

func TestCompareResumesFromEveryCheckpoint(t *testing.T) {
	x := generate(t, datasets.Planted{Rows: 40, Cols: 20, Rank: 3, Noise: datasets.Poisson, Level: 0.2, Mean: 20, Shape: 1})
	x.Set(0, 0, 0) // so that β = 0 is skipped
	var states []*State
	o := CompareOptions{Fit: nmf.Options{MaxIter: 15, Device: nmf.DeviceCPU}, Betas: []float64{0, 1, 2}, Restarts: 2}
	o.Checkpoint = func(state *State) error { states = append(states, cloneState(t, state)); return nil }
	expected := must(Compare(t.Context(), x, 3, o))(t)
	if len(states) < 4 || len(expected.Skipped) != 1 {
		t.Fatalf("%d checkpoints, and the skipped fits %v", len(states), expected.Skipped)
	}
	for i, state := range states {
		if testing.Short() && i > 8 && i%8 != 0 && i < len(states)-1 { // a sample of the fold fits
			continue
		}
		fitCount := 0
		o.Resume, o.Checkpoint = state, func(*State) error { fitCount++; return nil }
		resumed := must(Compare(t.Context(), x, 3, o))(t)
		if fitCount != len(states)-i-1 || resumed.Reason != expected.Reason || !reflect.DeepEqual(resumed.Notes, expected.Notes) {
			t.Errorf("checkpoint %d of %d: %d more fits gave %q and %q", i+1, len(states), fitCount, resumed.Reason, resumed.Notes)
		}
		for b, f := range resumed.Fits {
			e := expected.Fits[b]
			if f.Score != e.Score || !reflect.DeepEqual(f.Model.W, e.Model.W) || !reflect.DeepEqual(f.Model.H, e.Model.H) || f.Model.State == nil {
				t.Errorf("checkpoint %d: the fit at β = %g differs, or has no solver state", i+1, f.Beta)
			}
		}
	}
}
