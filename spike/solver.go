package spike

import (
	"cmp"
	"errors"
	"time"

	"betanmf/internal/inputerror"
	"betanmf/internal/kernel"
	"betanmf/matrix"
)

// Scalar is the type of a system's entries.
type Scalar interface{ float64 | complex128 }

// Errors for errors.Is. ErrInput matches every error that is caused by the input or the options.
var (
	ErrInput     = inputerror.ErrInput
	ErrSingular  = errors.New("the matrix is singular")
	ErrTolerance = errors.New("the tolerance was not reached")
)

// Info describes the analysis and the factorization of a matrix.
type Info struct {
	// The half-bandwidth as given, after reordering, and after drop-off.
	Bandwidth, Reordered, Kept int
	// Partitions has each partition's half-bandwidth. For a complex matrix, these refer to its real form, which is
	// twice as large.
	Partitions []int
	Variant    Variant
	Precision  Precision
	// Boosted counts the pivots that were too small, and were raised.
	Boosted int
	// The time spent on reordering and planning on the host, on converting and copying the matrix to the device, and
	// on computing the preconditioner.
	Analysis, Upload, Factorization time.Duration
}

// Solver is a factorized matrix. It retains the arrays that it was created from, which must not change, and is not
// safe for concurrent use. Close releases it.
type Solver[T Scalar] struct {
	Info
	options      Options
	cpu          cpuDevice
	system       orderedMatrix // before any partition is reordered
	k            int           // the half-bandwidth of system
	systems      int
	maxProducts  int // SPIKE's limit for each right-hand side
	backend      Backend
	usesFallback bool // backend applies the pivoted factorization
	// mayBeDefinite is the result of the function of that name, for a sparse matrix.
	mayBeDefinite bool
}

func newSolver[T Scalar](o Options, systems int) (*Solver[T], error) {
	level, err := kernel.Chosen()
	s := &Solver[T]{options: o, cpu: cpuDevice{level}, systems: systems}
	if o.Device == nil {
		s.options.Device = s.cpu
	}
	s.options.Tolerance = cmp.Or(o.Tolerance, DefaultTolerance)
	return s, cmp.Or(o.Check(), err)
}

// New reorders, scales and factorizes a sparse matrix in CSR or CSC. Its entries may be in any order, and
// duplicates are summed.
func New[T Scalar](a matrix.Compressed[T], o Options) (*Solver[T], error) {
	startTime := time.Now()
	s, err := newSolver[T](o, 1)
	if err != nil {
		return nil, err
	}
	if a, err = toCanonicalCSR(a, o.Threads); err != nil {
		return nil, err
	}
	// A complex matrix is ordered by its moduli, and solved in its real form.
	magnitudes, _ := any(a).(matrix.Compressed[float64])
	realMatrix := magnitudes
	z, isComplex := any(a).(matrix.Compressed[complex128])
	if isComplex {
		if realMatrix, err = toRealForm(z); err != nil {
			return nil, err
		}
		magnitudes = computeModuli(z)
	}
	definite := mayBeDefinite(realMatrix)
	s.mayBeDefinite, s.system.System = definite, System{N: a.Rows, Sparse: magnitudes}
	if s.system.Ordering, err = findStrongDiagonal(magnitudes, definite); err != nil {
		return nil, err
	}
	s.k = s.system.reorderPartitions([]int{0, a.Rows}, a.Rows, 1)[0]
	if s.Bandwidth, s.Reordered = Bandwidth(a), s.k; isComplex {
		s.system = orderedMatrix{System{N: realMatrix.Rows, Sparse: realMatrix}, s.system.expandToRealForm(z)}
		s.k, _ = s.system.measureBandwidth(0, realMatrix.Rows, realMatrix.Rows)
	}
	return s.factorize(definite, startTime)
}

// NewBanded factorizes a band without reordering it.
func NewBanded(a *Band, o Options) (*Solver[float64], error) { return NewBatch(a, 1, o) }

// NewBatch factorizes several banded systems of equal size, which are the diagonal blocks of a. Each system is
// solved to the tolerance individually.
func NewBatch(a *Band, systems int, o Options) (*Solver[float64], error) {
	startTime := time.Now()
	s, err := newSolver[float64](o, systems)
	if err := cmp.Or(err, a.validate(systems)); err != nil {
		return nil, err
	}
	maximum, definite := a.sampleRows()
	s.system = orderedMatrix{System{N: a.N, Band: a}, Ordering{Scale: getUnitScale(maximum)}}
	s.Bandwidth, s.Reordered, s.k = a.K, a.K, a.K
	return s.factorize(definite, startTime)
}

func (s *Solver[T]) factorize(definite bool, startTime time.Time) (_ *Solver[T], err error) {
	restartTimer := func() time.Duration {
		from := startTime
		startTime = time.Now()
		return startTime.Sub(from)
	}
	o := &s.options
	if definite {
		o.Method = cmp.Or(o.Method, CG)
	}
	o.Method = cmp.Or(o.Method, BiCGStab)
	p := planner{orderedMatrix: s.system, Options: *o, level: s.cpu.level, systems: s.systems, k: s.k}
	if s.Kept = s.Reordered; o.Drop > 0 {
		p.k = p.findKeptBandwidth(s.k, o.Drop)
		s.Kept = min(s.Kept, p.k/countRealParts[T]())
	}
	plan := p.makePlan()
	s.Variant, s.Precision = p.Variant, p.Precision
	for _, b := range plan.Partitions {
		s.Partitions = append(s.Partitions, int(b.K))
	}
	// The default limit costs about as much as the fallback, whose multiplications are about four times as fast as an
	// iteration's reads.
	const minProducts = 40
	s.maxProducts = minProducts + int(min(estimateWork(p.N, s.k)/2/float64(p.countEntries()+2*plan.Size), float64(10*p.N)))
	if o.MaxIterations > 0 {
		s.maxProducts = min(o.MaxIterations, matrix.MaxDimension) * o.Method.getProductsPerIteration()
	}
	s.Analysis = restartTimer()
	if s.backend, err = o.Device.NewSPIKEBackend(p.System, o.Threads); err != nil {
		return nil, err
	}
	s.Upload = restartTimer()
	s.Boosted = s.backend.Factorize(plan)
	s.Factorization = restartTimer()
	if err := s.backend.Err(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// countRealParts returns the number of float64 values in a T.
func countRealParts[T Scalar]() int {
	if _, isReal := any(T(0)).(float64); isReal {
		return 1
	}
	return 2
}

// switchToFallback replaces the backend with a CPU backend that applies a pivoted factorization.
func (s *Solver[T]) switchToFallback() error {
	p, err := newPivotedLU(&s.system, s.k, s.cpu.level, s.options.Threads)
	if err != nil {
		return err
	}
	h, isOnCPU := s.backend.(*cpuBackend)
	if !isOnCPU {
		if h, err = s.cpu.newBackend(s.system.System, s.options.Threads); err != nil {
			return err
		}
		s.backend.Free()
	}
	h.ordering = s.system.Ordering
	h.applyInverse = func(w, x []float64) {
		h.ordering.gather(w, 0, x)
		p.solve(w)
	}
	s.backend, s.usesFallback = h, true
	return nil
}

// Close releases the factors and the device's memory. Any later use of s is an error.
func (s *Solver[T]) Close() {
	if s.backend != nil {
		s.backend.Free()
	}
	s.backend = nil
}
