package nmf

import (
	"time"

	"gonum.org/v1/gonum/mat"

	"betanmf/cluster"
	"betanmf/internal/align"
	"betanmf/internal/inputerror"
	"betanmf/internal/solver/device"
	"betanmf/internal/solver/initialize"
	"betanmf/internal/solver/iterate"
	"betanmf/internal/solver/validate"
	"betanmf/matrix"
	"betanmf/prepare"
)

// ErrInput matches, through errors.Is, every error that other data or other
// options would fix.
var ErrInput = inputerror.ErrInput

// OptionError reports an option whose value is not valid. Its fields are Field, such as "MaxIter",
// Value, and Valid, which describes the valid values. Every package of this module returns this
// type, which errors.As finds and which matches ErrInput.
type OptionError = inputerror.OptionError

// Defaults and limits.
const (
	DefaultBeta    = 2.0
	DefaultMaxIter = 2000
	DefaultTol     = 1e-5
	MaxRank        = 4096
	MaxRestarts    = 1_000_000

	DefaultCheckpointInterval = time.Minute
)

// Options configures Fit. Every zero field has a default.
type Options struct {
	// Beta chooses the divergence, as in new(1.0) for Kullback–Leibler.
	// Nil means DefaultBeta.
	Beta *float64
	// Solver is the update rule.
	Solver Solver
	// PlainHALS runs SolverHALS without extrapolation, and MaxSweeps, if positive, limits
	// its sweeps in a half-step. With both, and one sweep, it is HALS as first published.
	PlainHALS bool
	MaxSweeps int
	// Init is the initialization, and Seed chooses its random numbers.
	Init Init
	Seed uint64
	// InitW (m×k) and InitH (k×n), given together, are the initial factors.
	InitW, InitH mat.Matrix
	// Restarts, if above 1, is the number of fits of which Fit returns the one with the
	// lowest objective. The first is the fit without restarts, and the others are
	// initialized at random, from RestartSeed. They share TimeLimit.
	Restarts int
	// Resume continues an unfinished fit of the same X under the same options. Only the
	// stopping criteria and the device may differ. If all the restarts had finished, the best
	// continues alone, and Restarts must be unset; see State.RestartSettings.
	Resume *State
	// Checkpoint, if set, is given a state for Resume between iterations: whenever the fit
	// has improved and CheckpointInterval has passed, at once when the context ends, and after
	// a failure that leaves the state intact. Calls never overlap, but under Restarts they are
	// not on Fit's goroutine. They do not change the result. An error ends the fit.
	Checkpoint func(*State) error
	// CheckpointInterval grows where saving would take over a twentieth of the time.
	// Zero means DefaultCheckpointInterval.
	CheckpointInterval time.Duration

	// MaxIter is the maximum number of iterations. Zero means DefaultMaxIter.
	MaxIter int
	// Tol ends the fit when an iteration lowers the objective by less than this
	// fraction of it. Nil means DefaultTol; new(0.0) runs exactly MaxIter iterations.
	Tol *float64
	// TimeLimit, unless zero, ends the iterations that long after Fit is called.
	TimeLimit time.Duration

	// Prepare changes X before the fit. Weights and the positions in messages refer to
	// X as it is given; all other options, and the model, to X as prepared.
	Prepare prepare.Recipe
	// Samples is the axis of X that holds the samples. The other factor holds
	// the components.
	Samples Axis
	// AlphaW and AlphaH weight the penalties on W and H, and L1Ratio is the fraction
	// of each that is L1, as in scikit-learn. If just one factor has a penalty, the
	// other's components are constrained to unit norm.
	AlphaW, AlphaH, L1Ratio float64
	// SumToOne makes each sample's weights sum to 1. The components then have the units of X.
	SumToOne bool
	// SmoothW and SmoothH penalize differences between neighbouring rows of W, and columns of H.
	SmoothW, SmoothH Smoothing
	// FixW (m×f) or FixH (f×n) is the first f ≤ k columns of W or rows of H. They
	// are returned unchanged, and describe X as prepared.
	FixW, FixH mat.Matrix
	// Align says how FixW, FixH, InitW, InitH, Weights and graphs are matched to X.
	Align Align

	// Weights (m×n) multiplies each entry's divergence. An entry whose weight is 0
	// is missing, as is one that is NaN in X.
	Weights mat.Matrix
	// Zeros says what a zero in X means. β ≤ 0 cannot fit one as it is.
	Zeros Zeros
	// ClipNegatives fits negative entries as zeros, where Fit would reject them.
	ClipNegatives bool
	// InPlace lets Fit overwrite X and Weights where the options change them, and
	// empty a sparse X that it has converted, which saves a copy.
	InPlace bool

	// Precision is that of the arithmetic. Fit raises matrix.F32 to matrix.F64,
	// with a note, where the powers of X that β needs do not fit a float32, and
	// under SolverAuto where X is nearly of rank one.
	Precision matrix.Precision
	// Storage is how X is held for the iterations, whatever its type.
	Storage Storage
	// Device is where the iterations run.
	Device Device
	// Threads is the maximum number of CPU threads. Zero means every core.
	Threads int
	// Memory limits the bytes for the factors and the blocks of a *matrix.Blocks. Zero
	// means what is free, shared equally among a group's processes on one machine.
	Memory int
	// GPUMemory, unless zero, caps the bytes that the fit allocates on the GPU.
	// What does not fit of X is transferred over PCIe in each iteration.
	GPUMemory int
	// Group, unless nil, is the processes that share the work; see Assist. They share
	// the fits of a batch, and restarts unless X is a *matrix.Blocks. Otherwise each
	// takes some rows or columns of X, and there can be no Weights or smoothing.
	Group cluster.Group

	// Progress, if set, is called on Fit's goroutine several times a second.
	Progress func(Progress)
}

// Progress is the state of a running fit:
//   - Iteration is the number of iterations so far, and Expected is where the fit is likely to stop.
//   - Objective is the latest one computed, which may be some iterations old.
//   - Elapsed is the time since the first iteration began.
//
// For restarts or a batch, the iterations are sums over all the fits, and the objective is the lowest.
type Progress = iterate.Progress

// Smoothing makes neighbouring rows of W, or columns of H, similar. For each
// component, with u in this factor and v in the other, the objective gains
//
//	½ · Lambda · ‖v‖² · Σ weight(i, j)·(uᵢ − uⱼ)²        over the pairs of neighbours
//
// If only one factor is smoothed and nothing else has a penalty, v is returned at unit
// norm. The zero Smoothing does nothing.
type Smoothing struct {
	Lambda float64
	// The neighbours form a chain, in the order of X, unless one of these fields is set.
	// Width makes them a row-major grid with that many columns.
	Width int
	// Graph is square, and has the weight of each pair. If it is not symmetric, the larger weight
	// applies. Its diagonal is ignored. A labelled one is aligned by label.
	Graph mat.Matrix
}

// Init is a method of initialization.
type Init = initialize.Method

// The initializations.
const (
	InitRandom   Init = initialize.Random   // "random": uniform entries; the default
	InitNNDSVD   Init = initialize.NNDSVD   // "nndsvd": the positive parts of the leading singular vectors
	InitNNDSVDA  Init = initialize.NNDSVDA  // "nndsvda": the same, with zeros raised to a typical entry
	InitNNDSVDAR Init = initialize.NNDSVDAR // "nndsvdar": the same, with zeros raised to small random numbers
	InitSPA      Init = initialize.SPA      // "spa": the most extreme samples, as components
)

// Zeros is a policy for the zeros of X.
type Zeros = validate.Zeros

// The policies for zeros.
const (
	ZerosKeep    Zeros = validate.ZerosKeep    // "keep": the default
	ZerosFloor   Zeros = validate.ZerosFloor   // "floor": raise them to the smallest positive entry
	ZerosMissing Zeros = validate.ZerosMissing // "missing": treat them as missing
)

// Align selects how the rows and columns of another matrix are matched to those of X.
type Align = align.Mode

// The ways to align. docs/labels.md has the rules.
const (
	AlignByLabel        Align = align.ByLabel        // the default; too few labels in common are an error
	AlignByPosition     Align = align.ByPosition     // ignore the labels
	AlignByIntersection Align = align.ByIntersection // use the labels in common, however few
)

// Axis is the rows or the columns of X.
type Axis string

// The axes.
const (
	Rows    Axis = "rows" // the default
	Columns Axis = "columns"
)

// Storage is a way to hold X for the iterations.
type Storage = device.Storage

// The storages.
const (
	StorageAuto  Storage = device.StorageAuto // "auto": the faster for the density of X; the default
	StorageDense Storage = device.Dense       // "dense": every entry
	StorageSELL  Storage = device.SELL        // "sell": the nonzeros, or the observed entries, in SELL-C-σ
)

// Device is a kind of processor.
type Device = device.Kind

// The devices.
const (
	DeviceAuto Device = device.Auto // "auto": the faster for the size of the job; the default
	DeviceCPU  Device = device.CPU  // "cpu"
	DeviceGPU  Device = device.GPU  // "gpu": an error if there is none
)

// Anticipate starts the GPU in the background, if so many fits at rank k of a matrix with at
// least so many entries would run there. Calling it before reading the matrix overlaps the two.
// It changes no result.
func (o Options) Anticipate(entries, k, fits int) {
	o = o.withDefaults()
	request := o.toDeviceRequest(*o.Beta == 2)
	request.FitCount = fits
	request.Anticipate(entries, k, *o.Beta, o.Precision, o.Threads)
}
