package nmf_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"

	"betanmf/matrix"
	"betanmf/nmf"
)

func roundTripState(t *testing.T, state *nmf.State, edit ...string) *nmf.State {
	t.Helper()
	data, err := state.MarshalBinary()
	if edit != nil {
		if !bytes.Contains(data, []byte(edit[0])) {
			t.Fatalf("the state has no %q", edit[0])
		}
		data = bytes.Replace(data, []byte(edit[0]), []byte(edit[1]), 1)
	}
	state = new(nmf.State)
	if err := errors.Join(err, state.UnmarshalBinary(data)); err != nil {
		t.Fatal(err)
	}
	return state
}

func TestEveryCheckpointResumesToTheUninterruptedFit(t *testing.T) {
	onEachDevice(t, func(t *testing.T, o nmf.Options) {
		x := generatePlanted(80, 30, 6, 0.5)
		o.Beta, o.Tol, o.Init, o.Threads = new(1.0), new(1e-4), nmf.InitNNDSVDA, 3
		for _, o.Storage = range []nmf.Storage{nmf.StorageDense, nmf.StorageSELL} {
			for _, o.Restarts = range []int{1, 7} {
				expected, saving := fit(t, x, 4, o), o
				var states []*nmf.State
				saving.CheckpointInterval, saving.Checkpoint = 1, func(s *nmf.State) error { states = append(states, s); return nil }
				if got := fit(t, x, 4, saving); !assertSameModel(got, expected) || states == nil {
					t.Fatalf("%d checkpoints, and the objective %v for %v", len(states), got.Objective, expected.Objective)
				}
				for i, state := range states {
					resumed := o
					resumed.Resume = roundTripState(t, state)
					if got := fit(t, x, 4, resumed); !assertSameModel(got, expected) || !reflect.DeepEqual(got.Restarts, expected.Restarts) {
						t.Errorf("%d restarts, from checkpoint %d: %v and %v, expected %v and %v", o.Restarts, i, got.Objective, got.Restarts, expected.Objective, expected.Restarts)
					}
				}
			}
		}
	})
}

func TestAnInterruptionAtAnyCheckIsSavedAtOnce(t *testing.T) {
	x, o := generatePlanted(80, 30, 6, 0.5), nmf.Options{Device: nmf.DeviceCPU, Tol: new(1e-4)}
	expected := fit(t, x, 4, o)
	for _, at := range expected.Trace { // the last is the one that converges
		ctx, cancel := context.WithCancel(t.Context())
		cut, resumed := o, o
		cut.Checkpoint = func(s *nmf.State) error { resumed.Resume = roundTripState(t, s); return nil }
		cut.Progress = func(p nmf.Progress) {
			if p.Iteration >= at.Iteration {
				cancel()
			}
		}
		if _, err := nmf.Fit(ctx, x, 4, cut); resumed.Resume == nil || !assertSameModel(fit(t, x, 4, resumed), expected) {
			t.Errorf("interrupted at %d (%v), it has no checkpoint or ends elsewhere", at.Iteration, err)
		}
		cancel()
	}
}

func TestRepeatedlyInterruptedRestartsGiveTheUninterruptedResult(t *testing.T) {
	x := generatePlanted(80, 30, 6, 0.5)
	for _, threads := range []int{1, 4} {
		o := withFixedIterations(nmf.Options{Device: nmf.DeviceCPU, Restarts: 9, Seed: 3, Threads: threads}, 1, 80)
		expected, got := fit(t, x, 4, o), &nmf.Model{Stop: nmf.TimeLimit}
		for o.TimeLimit = 100 * time.Microsecond; got.Stop == nmf.TimeLimit; o.TimeLimit += o.TimeLimit / 8 {
			got = fit(t, x, 4, o)
			o.Resume = roundTripState(t, got.State)
		}
		if !assertSameModel(got, expected) || !reflect.DeepEqual(got.Restarts, expected.Restarts) {
			t.Errorf("got %v, expected %v", got.Restarts, expected.Restarts)
		}
	}
}

func TestRestartsResumeOnlyWithTheSameSettings(t *testing.T) {
	x, o := generatePlanted(20, 15, 4, 1), nmf.Options{Device: nmf.DeviceCPU, Restarts: 3, TimeLimit: 1}
	state := fit(t, x, 4, o).State
	for i, o := range []nmf.Options{{}, {Restarts: 4}, {Restarts: 3, Seed: 1}, {Restarts: 3, Init: nmf.InitSPA}, {Restarts: 3, Beta: new(1.0)}} {
		o.Resume = state
		if _, err := nmf.Fit(t.Context(), x, 4, o); !errors.Is(err, nmf.ErrInput) {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

func TestAnErrorFromCheckpointEndsTheFit(t *testing.T) {
	full := errors.New("full")
	for _, restarts := range []int{1, 5} {
		o := nmf.Options{Device: nmf.DeviceCPU, Restarts: restarts, CheckpointInterval: 1, Checkpoint: func(*nmf.State) error { return full }}
		if model, err := nmf.Fit(t.Context(), newRankTwoMatrix(), 2, o); model != nil || !errors.Is(err, full) {
			t.Errorf("%d restarts: %v", restarts, err)
		}
	}
}

func TestResumeToleratesSumsInAnotherOrder(t *testing.T) {
	x, o := generatePlanted(20, 15, 4, 1), nmf.Options{Device: nmf.DeviceCPU, MaxIter: 5, Precision: matrix.F64}
	state, sum := fit(t, x, 4, o).State, mat.Sum(x)
	for change, ok := range map[float64]bool{2e-11: true, 1e-8: false} {
		was := fmt.Sprintf("%.12g", sum)
		o.Resume = roundTripState(t, state, was, fmt.Sprintf("%.20f", sum*(1+change))[:len(was)])
		if _, err := nmf.Fit(t.Context(), x, 4, o); (err == nil) != ok {
			t.Errorf("with a sum that is off by %g: %v", change, err)
		}
	}
}
