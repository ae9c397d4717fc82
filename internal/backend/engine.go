// Package backend is the interface between the solver and the devices.
//
// An Engine holds X. A Run holds a pair of factors, and offers whole iterations and the loss, so that a device is
// free to fuse operations. A Batch holds several pairs, which share each read of X. Initialization, stopping,
// momenta, restarts and units belong to the solver.
//
// Every engine follows these rules, which package conformance tests:
//   - Both factors are tall and row-major: W is m×k and H is n×k, so that
//     X ≈ W·Hᵀ, and H's half-step is W's on the transpose of X.
//   - Factors and losses are those of the scaled X, Problem.Scale·X.
//   - The same calls give the same bits, whatever the number of threads and
//     however the iterations are divided among calls.
//   - X is never written to, except under Problem.Consume, and no m×n temporary is made.
package backend

import (
	"betanmf/cluster"
	"betanmf/internal/objective"
	"betanmf/matrix"
)

// Problem is the input of an engine.
type Problem struct {
	// X is not empty, and its entries are finite and nonnegative, or NaN where they are missing. Its storage need
	// not be in the working precision. An engine keeps a *matrix.Sparse sparse, unless DensifyOnDevice is set. Of
	// a *matrix.Blocks it takes this process's partition, and its runs have the corresponding rows of one factor.
	X matrix.Matrix
	// BlockBytes is the size of the blocks that a *matrix.Blocks is read in, and BlockMemory
	// is the host's memory for them.
	BlockBytes, BlockMemory int
	// Stream asks a device with its own memory to hold only as much of X as fits, after it has returned
	// ErrOutOfMemory. It excludes DensifyOnDevice.
	Stream bool
	// DensifyOnDevice asks a device with its own memory to hold every entry of a sparse X.
	DensifyOnDevice bool
	// Consume lets the engine empty a sparse X, once it has a copy of its own.
	Consume bool
	// Missing says that X has a NaN. A missing entry adds nothing to any sum.
	Missing bool
	// Counts says that every entry of X is an integer under 2^16.
	Counts bool
	// MinPositive and Max bound the positive entries of X, unless they are 0. ReadBound says that iterations may
	// use TF32, and are then bound by reading X. Like Counts, these only help an engine to choose how to store X.
	MinPositive, Max float64
	ReadBound        bool
	// Weights, unless nil, is shaped like a dense X, finite and nonnegative. Each entry's
	// terms and divergence are multiplied by its weight times WeightScale, a power of two.
	Weights     *matrix.Dense
	WeightScale float64
	// Scale is a power of two. An engine works on float64(x)·Scale, rounded to
	// Precision. Scale itself may lie outside float32's range.
	Scale float64
	// Precision is that of the factors and the arithmetic.
	Precision matrix.Precision
	// Threads is the maximum number of host threads; 0 means every core.
	Threads int
}

// Masked reports whether X has missing entries or weights. The denominators at β = 1 and β = 2 then do not come
// from a Gram matrix, and HALS does not apply.
func (p Problem) Masked() bool { return p.Missing || p.Weights != nil }

// Group returns the processes that share X, or nil.
func (p Problem) Group() cluster.Group {
	if x, ok := p.X.(*matrix.Blocks); ok {
		return x.Group()
	}
	return nil
}

// Dims returns X's shape or, if it is in blocks, this process's rows or columns and their length.
func (p Problem) Dims() (m, n int) {
	m, n = p.X.Dims()
	x, ok := p.X.(*matrix.Blocks)
	if !ok {
		return m, n
	}
	if x.ByColumn() {
		n = m
	}
	first, end := x.LocalRange()
	return end - first, n
}

// Engine holds a Problem on a device. It and its runs serve one goroutine at a time.
type Engine interface {
	// NewRun allocates memory for factors of rank k, to be updated under rule.
	NewRun(k int, rule Rule) (Run, error)
	// Close frees the device. The runs are closed first.
	Close()
}

// ConcurrentEngine is an Engine whose runs can work at the same time, each on a goroutine
// of its own. No run's bits depend on the others.
type ConcurrentEngine interface {
	Engine
	// MaxConcurrentRuns returns the best number of such runs to execute at once.
	MaxConcurrentRuns(k int, rule Rule) int
	// Partition returns a view of the engine for one of runCount goroutines. A view is not closed.
	Partition(runCount int) Engine
}

// Arithmetic says how much rounding a run's products may add.
type Arithmetic int

const (
	// Exact is the working precision throughout.
	Exact Arithmetic = iota
	// TF32 lets an F32 engine round the operands of products to 11 bits, to
	// nearest, where that is faster. Sums and factors keep their precision.
	TF32
)

// MinTF32Residual is the smallest relative residual at which TF32 is allowed. It adds about
// (2e-4/residual)² of the loss.
const MinTF32Residual = 0.05

// AllowsTF32 reports whether an m×n matrix has rows and columns that are long enough for the
// errors of TF32 to average out.
func AllowsTF32(m, n int) bool { return min(m, n) >= 512 && m*n >= 1<<22 }

// Factors is W (m×k) and H (n×k). A float64 holds either precision exactly.
type Factors struct{ W, H []float64 }

// Side names a factor, and the half-step that updates it.
type Side int

// The sides, in the order of an iteration.
const (
	W Side = iota
	H
)

// Sides lists both, in that order.
var Sides = [2]Side{W, H}

// Other returns the factor that is fixed while s is updated.
func (s Side) Other() Side { return 1 - s }

// Of returns one of the factors.
func (f Factors) Of(s Side) []float64 { return [2][]float64{f.W, f.H}[s] }

// Slot is one of the pairs of factors that a run keeps. Each starts as zeros.
// The two for previous factors exist only if the rule extrapolates.
type Slot int

// The slots.
const (
	Current       Slot = iota // what iterations update, and losses measure
	Previous                  // each factor as it was just before its last extrapolation
	Saved                     // for the solver's use
	SavedPrevious             // for the solver's use
	Slots                     // their number
)

// Steps is a sequence of iterations.
type Steps struct {
	// Momenta has each iteration's weight of extrapolation. Under a rule that
	// does not extrapolate, only its length counts.
	Momenta []float64
	// Monotone replaces the methods Heuristic and Equalizing by MM.
	Monotone   bool
	Arithmetic Arithmetic
}

// Norms describes the columns of a factor.
type Norms = objective.Norms

// Run is one factorization in progress. Only its slots persist between calls, so it can be reused for another fit
// of the same rank and rule.
type Run interface {
	// Randomize sets entry i of the current W to Random(seed, StreamW, i, scale),
	// and H likewise from StreamH.
	Randomize(seed uint64, scale float64) error
	// SetFactors copies f in, rounded to the working precision.
	SetFactors(to Slot, f Factors) error
	// Factors copies a slot out.
	Factors(from Slot) (Factors, error)
	// Copy copies one slot to another.
	Copy(to, from Slot) error

	// Iterate runs the steps, as reference.Iterate does, and returns when they are done. An engine may defer short
	// ones until a result is requested.
	Iterate(Steps) error

	// Divergence returns the sum of objective.Divergence(beta, x, s) over X and S = W·Hᵀ,
	// in Exact arithmetic and with no floor on S. Any beta may be asked for, not
	// only the rule's; beta ≤ 0 needs an X without zeros. The result is never
	// negative, and is +Inf where the divergence is.
	Divergence(beta float64) (float64, error)
	// Norms returns the norms of the current W and H, by Side.
	Norms() ([2]Norms, error)
	// Sums returns P·V and Q·V for one side, in Exact arithmetic and shaped like
	// its factor. Their difference is the gradient of the divergence. At β = 2
	// the first is X·V, and the factors may have either sign.
	Sums(Side) (num, den []float64, err error)

	// Close frees the factors.
	Close()
}
