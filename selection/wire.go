package selection

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"fmt"
	"time"

	"betanmf/internal/inputerror"
	"betanmf/matrix"
	"betanmf/nmf"
)

// This file defines the stored form of a State: one wireState in encoding/gob.
//
// gob matches fields by name and skips those that it does not know, so a renamed field
// would decode as zero with no error. Never rename a field of a wire struct, or change its
// meaning. The wire structs hold only built-in types, so all other code can change freely.

// wireVersion is the version that MarshalBinary writes, and the newest that UnmarshalBinary reads.
// Increase it when an older reader would misread the state.
//
//	1  has no Version field, and holds only sweeps over ranks.
//	2  adds wireStage.Best and wireRankResult.Labels.
const wireVersion = 2

type wireState struct {
	Version     int
	Job         string
	Done, Total int
	Stages      []wireStage
}

type wireStage struct {
	Runs        []wireRun
	Result      *wireRankResult
	Trials      []wireTrial
	Best        *wireModel
	BestStart   int
	EndedStarts []int
}

type wireRun struct {
	Start                    int
	Objective, RelativeError float64
	Iterations               int
	Converged                bool
	Components               [][]float32
	Lengths, Shares          []float64
	Labels                   []uint16
}

type wireTrial struct {
	Ended       []int
	Start       int
	Objective   float64
	Predictions []float64
}

// wireRankResult omits the held-out errors, which are computed after the last fit.
type wireRankResult struct {
	K                         int
	Objectives                []float64
	RelativeError, Iterations float64
	Unconverged               int
	Consensus                 wireConsensus
	Silhouettes, Components   []float64
	Labels                    []uint16
}

type wireConsensus struct {
	Cophenetic, Dispersion float64
	Measured               int
	Sampled                bool
	Clusters               []int
	Agreement              []float64
	Map                    []float32
	MapOrder               []int
}

// wireModel omits what selectionContext.exportBest restores, and what no fit of a batch has.
type wireModel struct {
	W, H                                      wireFactor
	ComponentNames                            []string
	Divergence, Objective, RelativeError, KKT float64
	Shares                                    []float64
	Iterations                                int
	Stop                                      string
	Trace                                     []wireTracePoint
	State                                     []byte // from nmf.State.MarshalBinary, or empty
	Missing, FixedW, FixedH                   int
	SmoothW, SmoothH                          wireSmoothing
	Beta, AlphaW, AlphaH, L1Ratio, Tol        float64
	Seed                                      uint64
	MaxIter, Processes                        int
	Float64, SumToOne                         bool
	Solver, Init, Samples, Storage            string
	Device, DeviceName                        string
	Streamed                                  float64
	FitNanoseconds, StartupNanoseconds        int64
	Notes                                     []string
}

// wireFactor is a dense matrix in row-major order. One of the two slices is empty.
type wireFactor struct {
	Rows, Columns int
	Float32       []float32
	Float64       []float64
}

type wireTracePoint struct {
	Iteration   int
	Objective   float64
	Nanoseconds int64
}

type wireSmoothing struct {
	Lambda    float64
	Over      string
	Roughness []float64
}

// MarshalBinary implements encoding.BinaryMarshaler.
func (s *State) MarshalBinary() ([]byte, error) {
	saved := wireState{Version: wireVersion, Job: s.job, Done: s.done, Total: s.total}
	for _, st := range s.stages {
		encoded, err := encodeStage(st)
		if err != nil {
			return nil, err
		}
		saved.Stages = append(saved.Stages, encoded)
	}
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(saved)
	return data.Bytes(), err
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler. It reads what MarshalBinary wrote in this or an earlier release.
func (s *State) UnmarshalBinary(data []byte) error {
	var saved wireState
	err := gob.NewDecoder(bytes.NewReader(data)).Decode(&saved)
	if saved.Version > wireVersion {
		return inputerror.Errorf("the sweep's state has version %d, and this betanmf reads up to version %d; use the newer betanmf", saved.Version, wireVersion)
	}
	*s = State{job: saved.Job, done: saved.Done, total: saved.Total, stages: make([]stage, len(saved.Stages))}
	for i := 0; i < len(s.stages) && err == nil; i++ {
		s.stages[i], err = decodeStage(saved.Stages[i])
	}
	if err != nil {
		return inputerror.Errorf("the sweep's state is damaged: %w", err)
	}
	return nil
}

func encodeStage(st stage) (w wireStage, err error) {
	w = wireStage{BestStart: st.bestStart, EndedStarts: st.endedStarts}
	for _, r := range st.runs {
		w.Runs = append(w.Runs, wireRun(*r))
	}
	for _, t := range st.trials {
		w.Trials = append(w.Trials, wireTrial(t))
	}
	if r := st.result; r != nil {
		w.Result = &wireRankResult{
			K: r.K, Objectives: r.Objectives, RelativeError: r.RelativeError, Iterations: r.Iterations, Unconverged: r.Unconverged,
			Consensus: wireConsensus(r.Consensus), Silhouettes: r.Silhouettes, Components: r.Components, Labels: r.labels,
		}
	}
	if st.best != nil {
		w.Best, err = encodeModel(st.best)
	}
	return w, err
}

func decodeStage(w wireStage) (st stage, err error) {
	st = stage{bestStart: w.BestStart, endedStarts: w.EndedStarts}
	for _, r := range w.Runs {
		st.runs = append(st.runs, new(restartSummary(r)))
	}
	for _, t := range w.Trials {
		st.trials = append(st.trials, foldResult(t))
	}
	if r := w.Result; r != nil {
		st.result = &RankResult{
			K: r.K, Objectives: r.Objectives, RelativeError: r.RelativeError, Iterations: r.Iterations, Unconverged: r.Unconverged,
			Consensus: Consensus(r.Consensus), Silhouettes: r.Silhouettes, Components: r.Components, labels: r.Labels,
		}
	}
	if w.Best != nil {
		st.best, err = decodeModel(w.Best)
	}
	return st, err
}

func encodeModel(m *nmf.Model) (w *wireModel, err error) {
	w = &wireModel{
		W: encodeFactor(m.W), H: encodeFactor(m.H), ComponentNames: m.W.ColLabels,
		Divergence: m.Divergence, Objective: m.Objective, RelativeError: m.RelativeError, KKT: m.KKT, Shares: m.Shares,
		Iterations: m.Iterations, Stop: string(m.Stop), Missing: m.Missing, FixedW: m.FixedW, FixedH: m.FixedH,
		SmoothW: wireSmoothing(m.SmoothW), SmoothH: wireSmoothing(m.SmoothH),
		Beta: m.Beta, AlphaW: m.AlphaW, AlphaH: m.AlphaH, L1Ratio: m.L1Ratio, Tol: m.Tol, Seed: m.Seed, MaxIter: m.MaxIter,
		Processes: m.Processes, Float64: m.Precision == matrix.F64, SumToOne: m.SumToOne,
		Solver: string(m.Solver), Init: string(m.Init), Samples: string(m.Samples), Storage: string(m.Storage),
		Device: string(m.Device), DeviceName: m.DeviceName, Streamed: m.Streamed,
		FitNanoseconds: int64(m.FitTime), StartupNanoseconds: int64(m.StartupTime), Notes: m.Notes,
	}
	for _, p := range m.Trace {
		w.Trace = append(w.Trace, wireTracePoint{p.Iteration, p.Objective, int64(p.Elapsed)})
	}
	if m.State != nil {
		w.State, err = m.State.MarshalBinary()
	}
	return w, err
}

func decodeModel(w *wireModel) (*nmf.Model, error) {
	m := &nmf.Model{
		Divergence: w.Divergence, Objective: w.Objective, RelativeError: w.RelativeError, KKT: w.KKT, Shares: w.Shares,
		Iterations: w.Iterations, Stop: nmf.StopReason(w.Stop), Missing: w.Missing, FixedW: w.FixedW, FixedH: w.FixedH,
		SmoothW: nmf.Smoothed(w.SmoothW), SmoothH: nmf.Smoothed(w.SmoothH),
		Beta: w.Beta, AlphaW: w.AlphaW, AlphaH: w.AlphaH, L1Ratio: w.L1Ratio, Tol: w.Tol, Seed: w.Seed, MaxIter: w.MaxIter,
		Processes: w.Processes, SumToOne: w.SumToOne, Precision: matrix.F32,
		Solver: nmf.Solver(w.Solver), Init: nmf.Init(w.Init), Samples: nmf.Axis(w.Samples), Storage: nmf.Storage(w.Storage),
		Device: nmf.Device(w.Device), DeviceName: w.DeviceName, Streamed: w.Streamed,
		FitTime: time.Duration(w.FitNanoseconds), StartupTime: time.Duration(w.StartupNanoseconds), Notes: w.Notes,
	}
	if w.Float64 {
		m.Precision = matrix.F64
	}
	for _, p := range w.Trace {
		m.Trace = append(m.Trace, nmf.TracePoint{Iteration: p.Iteration, Objective: p.Objective, Elapsed: time.Duration(p.Nanoseconds)})
	}
	var errW, errH, errState error
	m.W, errW = decodeFactor(w.W)
	m.H, errH = decodeFactor(w.H)
	if len(w.State) > 0 {
		m.State = new(nmf.State)
		errState = m.State.UnmarshalBinary(w.State)
	}
	if err := cmp.Or(errW, errH, errState); err != nil {
		return nil, fmt.Errorf("the fit at β = %g: %w", w.Beta, err)
	}
	m.W.ColLabels, m.H.RowLabels = w.ComponentNames, w.ComponentNames
	return m, nil
}

func encodeFactor(x *matrix.Dense) wireFactor {
	rows, columns := x.Dims()
	return wireFactor{rows, columns, matrix.Values[float32](x), matrix.Values[float64](x)}
}

func decodeFactor(w wireFactor) (*matrix.Dense, error) {
	if len(w.Float64) > 0 {
		return matrix.New(w.Rows, w.Columns, w.Float64)
	}
	return matrix.New(w.Rows, w.Columns, w.Float32)
}
