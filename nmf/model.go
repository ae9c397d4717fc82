package nmf

import (
	"errors"
	"time"

	"betanmf/internal/backend"
	"betanmf/internal/solver/iterate"
	"betanmf/matrix"
	"betanmf/prepare"
)

// Model is a factorization, and the record of how it was reached.
type Model struct {
	// W (m×k) and H (k×n) have X's labels, and W·H approximates X, as prepared, with no
	// further scale. Fixed components come first, as given and named. The others follow,
	// by descending share, and each sums to 1 unless a penalty sets its size.
	// An F32 fit gives F32 factors, unless X's units put an entry outside
	// float32's range; that factor is then F64.
	W, H *matrix.Dense

	// Divergence is D between X and W·H, computed from W and H as they are here.
	Divergence float64
	// Objective is what the fit minimized: Divergence plus the penalties.
	Objective float64
	// RelativeError is ‖X − W·H‖ / ‖X‖ in the Frobenius norm. Like Divergence, it
	// is weighted, and leaves out the missing entries.
	RelativeError float64
	// KKT is 0 at a stationary point, and has no units; docs/method.md defines it.
	KKT float64
	// Shares gives each component's fraction of the data: every observed entry of X is divided
	// among the components in proportion to their terms of W·H. They sum to 1, unless W·H is 0.
	Shares []float64

	Iterations int
	Stop       StopReason
	// Trace starts at iteration 0 and ends with Objective. Its points are ten
	// iterations apart at first, and up to a hundred later.
	Trace []TracePoint
	// State is for Options.Resume. It is nil if the fit converged, or if all
	// the restarts finished and the best converged.
	State *State

	// Restarts is nil unless Options.Restarts is above 1. The rest of the model is the
	// best restart's, so its Init and Seed give that one again, without restarts. Stop
	// and FitTime are those of all the restarts together.
	Restarts *Restarts

	// Preparation is what Options.Prepare learned, or nil if it asked for nothing.
	Preparation *prepare.Plan
	// Alignment is nil, except in a result of Transform.
	Alignment *Alignment

	// Missing is the number of entries that were fitted around.
	Missing int
	// ZeroFloor is what ZerosFloor raises zeros to, or else 0.
	ZeroFloor float64
	// SmoothW and SmoothH say how each factor was smoothed.
	SmoothW, SmoothH Smoothed
	// FixedW and FixedH count the components that were fixed in each factor.
	FixedW, FixedH int

	// The options in force, with the defaults and automatic choices filled in.
	Beta                    float64
	Solver                  Solver
	Init                    Init // InitGiven for Options.InitW and InitH
	Seed                    uint64
	TimeLimit               time.Duration
	Zeros                   Zeros
	ClipNegatives           bool
	AlphaW, AlphaH, L1Ratio float64
	SumToOne                bool
	MaxIter                 int
	Tol                     float64
	Samples                 Axis
	Precision               matrix.Precision
	Storage                 Storage
	Device                  Device
	// DeviceName names the processor, such as "NVIDIA H100 80GB HBM3".
	DeviceName string
	// Processes is the number that shared the work.
	Processes int
	// Streamed is the fraction of X that was transferred in each iteration: over PCIe to a GPU, or
	// from its source to the CPU. In a group it is that of the leader's partition.
	Streamed float64

	// FitTime runs from X in host memory to the factors in host memory. It
	// leaves out StartupTime, the time taken to start the device.
	FitTime, StartupTime time.Duration

	// Notes are sentences that the user should see.
	Notes []string
}

// errEncoding prevents encoding/json and encoding/gob from dropping the entries of W and H.
var errEncoding = errors.New("an nmf.Model cannot be encoded as JSON or gob; use modelio.Save and modelio.Load")

// MarshalJSON always fails. Package modelio saves and loads a model.
func (Model) MarshalJSON() ([]byte, error) { return nil, errEncoding }

// GobEncode always fails. Package modelio saves and loads a model.
func (Model) GobEncode() ([]byte, error) { return nil, errEncoding }

// InitGiven is the Init of a model that started from Options.InitW and InitH.
const InitGiven Init = "given"

// getPlan returns the model's preparation, or the one that changes nothing.
func (m *Model) getPlan() *prepare.Plan {
	if m.Preparation != nil {
		return m.Preparation
	}
	components, labels := m.Components()
	_, n := components.Dims()
	return &prepare.Plan{SamplesInColumns: m.Samples == Columns, Features: n, Labels: labels}
}

func (m *Model) getSmoothed(side backend.Side) Smoothed {
	return [2]Smoothed{m.SmoothW, m.SmoothH}[side]
}

// Smoothed records a Smoothing in a Model.
type Smoothed struct {
	Lambda float64
	// Over is "chain", "grid" or "graph", or empty if the factor was not smoothed.
	Over string
	// Roughness has the sum over the pairs for each component, or 0 for a fixed one.
	Roughness []float64
}

// StopReason says why a fit ended.
type StopReason = iterate.StopReason

// The reasons to stop.
const (
	Converged   StopReason = iterate.Converged   // "converged"
	MaxIter     StopReason = iterate.MaxIter     // "max_iter"
	TimeLimit   StopReason = iterate.TimeLimit   // "time_limit"
	Interrupted StopReason = iterate.Interrupted // "interrupted"
)

// TracePoint has the Objective after so many iterations (Iteration), and the time since the first
// of them began (Elapsed).
type TracePoint = iterate.TracePoint
