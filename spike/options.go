package spike

import (
	"cmp"

	"betanmf/internal/inputerror"
)

// Variant selects how the preconditioner treats the entries that couple two partitions.
type Variant string

// The variants.
const (
	Coupled   Variant = "coupled"   // a truncated reduced system at each joint
	Decoupled Variant = "decoupled" // they are ignored, and a sparse matrix is reordered again within each partition
)

// Method is a Krylov method.
type Method string

// The methods. CG switches to BiCGStab if the matrix turns out not to be positive definite.
const (
	BiCGStab Method = "bicgstab" // BiCGStab(2)
	CG       Method = "cg"
)

// getProductsPerIteration returns the number of products with the matrix in one iteration.
func (m Method) getProductsPerIteration() int {
	if m == CG {
		return 1
	}
	return 4
}

// Precision is the precision of the factors. Vectors and residuals are always float64.
type Precision string

// The precisions.
const (
	F32 Precision = "f32"
	F64 Precision = "f64"
)

// Bytes returns the size of one entry.
func (p Precision) Bytes() int {
	if p == F32 {
		return 4
	}
	return 8
}

// DefaultTolerance is the default of Options.Tolerance. Rounding alone leaves a residual of 1e-10 on ordinary
// stiffness matrices.
const DefaultTolerance = 1e-8

// Options configures a Solver. A zero field is chosen from the matrix.
type Options struct {
	// Tolerance is the largest ‖b − Ax‖₂ / ‖b‖₂ that counts as a solution.
	Tolerance float64
	// MaxIterations limits SPIKE's iterations. By default it stops when it has cost about as much as the fallback
	// would.
	MaxIterations int
	// NoFallback makes a failure of SPIKE an error, instead of switching to a pivoted factorization.
	NoFallback bool

	// Partitions is P, for each system. It is lowered until a coupled partition has 2K rows.
	Partitions int
	Variant    Variant
	Method     Method
	Precision  Precision
	// Drop is the fraction, in [0, 1), of the scaled matrix's absolute sum that the preconditioner may omit to narrow
	// the band.
	Drop float64

	// Device runs the solver, and may be a *gpu.Device. Nil means the CPU.
	Device Device
	// Threads is the maximum number of CPU threads. Zero means one for each core.
	Threads int
}

// Check returns the error that New would give for these options.
func (o Options) Check() error {
	switch {
	case !(o.Tolerance >= 0 && o.Tolerance < 1):
		return inputerror.NewOptionError("Tolerance", o.Tolerance, "at least 0 and less than 1", "the tolerance is %g; it must be between 0 and 1", o.Tolerance)
	case !(o.Drop >= 0 && o.Drop < 1):
		return inputerror.NewOptionError("Drop", o.Drop, "at least 0 and less than 1", "the fraction to drop is %g; it must be at least 0 and less than 1", o.Drop)
	case min(o.MaxIterations, o.Partitions, o.Threads) < 0:
		return inputerror.Errorf("the iterations, partitions and threads are %d, %d and %d; none can be negative", o.MaxIterations, o.Partitions, o.Threads)
	}
	return cmp.Or(
		inputerror.CheckOneOf("Variant", cmp.Or(o.Variant, Coupled), Coupled, Decoupled),
		inputerror.CheckOneOf("Method", cmp.Or(o.Method, CG), BiCGStab, CG),
		inputerror.CheckOneOf("Precision", cmp.Or(o.Precision, F64), F32, F64))
}
