package nmf

import (
	"errors"

	"betanmf/internal/backend"
	"betanmf/internal/inputerror"
)

// Solver is an update rule.
type Solver string

// The solvers. docs/method.md has their rules.
const (
	SolverAuto      Solver = "auto"      // SolverHALS where it applies, else SolverMomentum, and repairs of a stalled fit; the default
	SolverHALS      Solver = "hals"      // coordinate descent with extrapolation; β = 2, nothing missing or weighted
	SolverMomentum  Solver = "momentum"  // multiplicative updates, extrapolated in both directions
	SolverMU        Solver = "mu"        // multiplicative updates, as in scikit-learn
	SolverHeuristic Solver = "heuristic" // multiplicative updates with the exponent 1
	SolverME        Solver = "me"        // majorization-equalization; β = 0, 0.5, 1.5 or 2
	SolverMUE       Solver = "mue"       // multiplicative updates, extrapolated upwards
)

var solvers = map[Solver]struct {
	method        backend.Method
	extrapolation backend.Extrapolation
}{
	SolverHALS:      {backend.HALS, backend.Projected},
	SolverMomentum:  {backend.Heuristic, backend.Bounded},
	SolverMU:        {backend.MM, backend.NoExtrapolation},
	SolverHeuristic: {backend.Heuristic, backend.NoExtrapolation},
	SolverME:        {backend.Equalizing, backend.NoExtrapolation},
	SolverMUE:       {backend.MM, backend.Rising},
}

// newSolverError rejects a solver that does not apply to the fit. The innermost error is the reason alone.
func newSolverError(solver Solver, reason, purpose string) error {
	return inputerror.NewOptionError("Solver", solver, string(SolverAuto), "%w; leave out {Solver}%s", errors.New(reason), purpose)
}

// chooseSolver resolves SolverAuto, and sets the method and the extrapolation of the rule.
func (f *fit) chooseSolver() error {
	canUseHALS := f.Rule.Beta == 2 && !f.IsMasked() && !f.Rule.Smoothed() && !f.Rule.Constrained()
	switch f.solver = f.options.Solver; {
	case f.solver == SolverHALS && !canUseHALS:
		return newSolverError(f.solver, "the solver hals cannot fit around missing entries, or weigh them", "")
	case f.solver == SolverAuto && canUseHALS:
		f.solver = SolverHALS
	case f.solver == SolverAuto:
		f.solver = SolverMomentum
	}
	f.Rule.Method, f.Rule.Extrapolation = solvers[f.solver].method, solvers[f.solver].extrapolation
	if f.solver == SolverMomentum && (f.Rule.HasRidge(backend.W) || f.Rule.HasRidge(backend.H)) {
		f.Rule.Method = backend.MM // under a ridge, the exponent 1 overshoots
	}
	if f.solver == SolverHALS {
		f.chooseSweeps()
	}
	return nil
}

// chooseSweeps lets the sweeps of HALS cost a fraction of the product with X. One sweep costs
// k/depth of that on a CPU, and more on a GPU, where only the product runs on tensor cores.
// Below rank 16, a sweep is bound by latency.
func (f *fit) chooseSweeps() {
	const storedEntryCost = 6 // in dense entries; the storage is ignored, so that all give the same iterates
	m, n := f.X.Dims()
	for side, length := range []int{backend.W: n, backend.H: m} {
		depth := int(float64(length) * min(storedEntryCost*f.Density(), 1))
		f.Rule.Sides[side].Sweeps = min(2+depth/(4*max(f.K, 16)), 2+512/f.K, 10)
		if f.options.MaxSweeps > 0 {
			f.Rule.Sides[side].Sweeps = min(f.Rule.Sides[side].Sweeps, f.options.MaxSweeps)
		}
	}
	if f.options.PlainHALS {
		f.Rule.Extrapolation = backend.NoExtrapolation
	}
	if !f.HasFreeComponents() {
		// With only one factor to find, another iteration is just more sweeps.
		f.Rule.Extrapolation = backend.NoExtrapolation
		f.Rule.Sides[f.Fixed.Side.Other()].Sweeps = 30
	}
}
