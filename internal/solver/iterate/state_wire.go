package iterate

import (
	"bytes"
	"encoding/gob"
	"slices"
	"time"

	"betanmf/internal/inputerror"
	"betanmf/matrix"
)

// This file defines the stored form of a State: one wireHeader in encoding/gob, and
// then the four arrays as little-endian floats.
//
// gob matches fields by name and skips those that it does not know, so a renamed field
// would decode as zero with no error. Never rename a field of a wire struct, or change its
// meaning. The wire structs hold only built-in types, so all other code can change freely.

// wireVersion is the version that MarshalBinary writes, and the newest that UnmarshalBinary reads.
// Increase it when an older reader would misread the state. A state without a Version has version 1.
const wireVersion = 1

type wireHeader struct {
	Version   int
	Job       string
	Descent   wireSolver
	Precision int    // wireFloat32 or wireFloat64
	Lengths   [4]int // of the arrays, in floats
	MetTol    float64
	Search    *wireRestarts
}

// The values of wireHeader.Precision.
const wireFloat32, wireFloat64 = 0, 1

type wireSolver struct {
	Iteration, NextCheck int
	Judge                wireConvergence
	Pace                 wireMomentum
	Trace                []wireTracePoint
}

type wireConvergence struct {
	Iteration       int
	Objective, Rate float64
	Norms           []float64
}

type wireMomentum struct {
	Nesterov, Momentum, Margin float64
	Cautious, Exact            bool
}

type wireTracePoint struct {
	Iteration int
	Objective float64
	Elapsed   int64 // nanoseconds
}

type wireRestarts struct {
	Seed       uint64
	Init       string
	MaxIter    int
	Tol        float64
	Objectives []float64
	Best       int
	Least      float64
	Lead       int
}

// MarshalBinary implements encoding.BinaryMarshaler.
func (s *State) MarshalBinary() ([]byte, error) {
	var header bytes.Buffer
	if err := gob.NewEncoder(&header).Encode(encodeHeader(s.Header)); err != nil {
		return nil, err
	}
	return slices.Concat(append([][]byte{header.Bytes()}, s.arrays[:]...)...), nil
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler. It reads what MarshalBinary wrote in this or an earlier release.
func (s *State) UnmarshalBinary(data []byte) error {
	var header wireHeader
	rest := bytes.NewBuffer(data)
	switch err := gob.NewDecoder(rest).Decode(&header); {
	case header.Version > wireVersion:
		return inputerror.Errorf("the solver's state has version %d, and this betanmf reads up to version %d; use the newer betanmf", header.Version, wireVersion)
	case err != nil:
		return newDamageError("%w", err)
	}
	*s = State{Header: decodeHeader(header)}
	size := s.Precision.Bytes()
	for i, length := range s.Lengths {
		if length < 0 || length > rest.Len()/size {
			return newDamageError("it is truncated")
		}
		s.arrays[i] = bytes.Clone(rest.Next(length * size))
	}
	if r := s.Restarts; r != nil && max(r.Best, r.Checkpointed) >= len(r.Objectives) {
		return newDamageError("it refers to restart %d of %d", max(r.Best, r.Checkpointed)+1, len(r.Objectives))
	}
	return nil
}

func encodeHeader(h Header) wireHeader {
	d := h.Solver
	w := wireHeader{Version: wireVersion, Job: h.Description, Precision: wireFloat32, Lengths: h.Lengths, MetTol: h.MetTol, Descent: wireSolver{
		Iteration: d.Iteration, NextCheck: d.NextCheck,
		Judge: wireConvergence{Iteration: d.Convergence.Iteration, Objective: d.Convergence.Objective, Rate: d.Convergence.Rate, Norms: d.Convergence.Norms},
		Pace:  wireMomentum{Nesterov: d.Schedule.Nesterov, Momentum: d.Schedule.Momentum, Margin: d.Schedule.Margin, Cautious: d.Schedule.IsMonotone, Exact: d.Schedule.Exact},
	}}
	if h.Precision == matrix.F64 {
		w.Precision = wireFloat64
	}
	for _, p := range d.Trace {
		w.Descent.Trace = append(w.Descent.Trace, wireTracePoint{Iteration: p.Iteration, Objective: p.Objective, Elapsed: int64(p.Elapsed)})
	}
	if l := h.Restarts; l != nil {
		w.Search = &wireRestarts{Seed: l.Seed, Init: l.Init, MaxIter: l.MaxIter, Tol: l.Tol, Objectives: l.Objectives, Best: l.Best, Least: l.MinObjective, Lead: l.Checkpointed}
	}
	return w
}

func decodeHeader(w wireHeader) Header {
	d := w.Descent
	h := Header{Description: w.Job, Precision: matrix.F32, Lengths: w.Lengths, MetTol: w.MetTol, Solver: solverState{
		Iteration: d.Iteration, NextCheck: d.NextCheck,
		Convergence: convergenceMonitor{Iteration: d.Judge.Iteration, Objective: d.Judge.Objective, Rate: d.Judge.Rate, Norms: d.Judge.Norms},
		Schedule:    momentumSchedule{Nesterov: d.Pace.Nesterov, Momentum: d.Pace.Momentum, Margin: d.Pace.Margin, IsMonotone: d.Pace.Cautious, Exact: d.Pace.Exact},
	}}
	if w.Precision == wireFloat64 {
		h.Precision = matrix.F64
	}
	for _, p := range d.Trace {
		h.Solver.Trace = append(h.Solver.Trace, TracePoint{Iteration: p.Iteration, Objective: p.Objective, Elapsed: time.Duration(p.Elapsed)})
	}
	if r := w.Search; r != nil {
		h.Restarts = &RestartProgress{Seed: r.Seed, Init: r.Init, MaxIter: r.MaxIter, Tol: r.Tol, Objectives: r.Objectives, Best: r.Best, MinObjective: r.Least, Checkpointed: r.Lead}
	}
	return h
}
