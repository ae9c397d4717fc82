package iterate

import (
	"encoding/binary"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/floats/scalar"

	"betanmf/internal/backend"
	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/internal/solver/formulation"
	"betanmf/internal/solver/hostfactor"
	"betanmf/matrix"
)

// State is an unfinished fit at its best check, or unfinished restarts. state_wire.go defines how it is stored.
type State struct {
	Header
	arrays [4][]byte // W and H, and then their previous values if any, in the engine's units
}

// Header is all of a State except its arrays.
type Header struct {
	Description string // the result of Describe
	Solver      solverState
	Precision   matrix.Precision
	Lengths     [4]int
	MetTol      float64          // the tolerance at which the best check ended the fit, or 0
	Restarts    *RestartProgress // nil unless restarts are unfinished
}

// RestartProgress is what some restarts have found.
type RestartProgress struct {
	Seed    uint64
	Init    string // of the first restart
	MaxIter int
	Tol     float64

	// Objectives are from before normalization, and NaN for a restart that has not finished.
	Objectives []float64
	// Best is the best restart that has finished, or -1, and MinObjective is the objective of its model.
	Best         int
	MinObjective float64
	// Checkpointed is the one restart in progress whose factors the State has, or -1.
	Checkpointed int
}

// HasFactors reports whether a Loop can resume from s, which may be nil.
func (s *State) HasFactors() bool { return s != nil && len(s.Solver.Trace) > 0 }

func (s *State) setArray(array int, f hostfactor.Factor) {
	size := s.Precision.Bytes()
	s.arrays[array], s.Lengths[array] = make([]byte, len(f.Values)*size), len(f.Values)
	f.EachBand(func(offset int, band []float64) {
		data := s.arrays[array][offset*size:]
		for i, v := range band {
			if size == 8 {
				binary.LittleEndian.PutUint64(data[8*i:], math.Float64bits(v))
			} else {
				binary.LittleEndian.PutUint32(data[4*i:], math.Float32bits(float32(v)))
			}
		}
	})
}

func (s *State) getArray(array int) []float64 {
	values, data := make([]float64, s.Lengths[array]), s.arrays[array]
	for i := range values {
		if s.Precision == matrix.F64 {
			values[i] = math.Float64frombits(binary.LittleEndian.Uint64(data[8*i:]))
		} else {
			values[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:])))
		}
	}
	return values
}

// getSavedSlots lists the slots that a state holds, in the order of its arrays.
func getSavedSlots(rule backend.Rule) []backend.Slot {
	if rule.Extrapolation == backend.NoExtrapolation {
		return []backend.Slot{backend.Saved}
	}
	return []backend.Slot{backend.Saved, backend.SavedPrevious}
}

// Describe returns all that a resumed fit must have in common with the original. Saved states
// hold this text, so it must not change.
func Describe(f *formulation.Formulation, solver string, hasRepairs bool) string {
	m, n := f.X.Dims()
	s, w, h := f.Summary, f.Penalties[backend.W], f.Penalties[backend.H]
	text := fmt.Sprintf("%d×%d with sum %.12g, sum of squares %.12g, %d missing and weights of sum %.12g; k=%d, β=%g, %s, %s, penalties %g, fixed %d+%d",
		m, n, s.Sum, s.SumSquares, s.NaNs.Count, f.WeightSummary.Sum, f.K, f.Rule.Beta, solver, f.Scaling.Precision,
		[]float64{w.L1, w.L2, h.L1, h.L2}, f.Rule.Sides[backend.W].Fixed, f.Rule.Sides[backend.H].Fixed)
	for side, neighbours := range f.Neighbours {
		if neighbours != nil {
			entries := neighbours.Laplacian.Values
			text += fmt.Sprintf(", smooth-%c %g over a %s with %d entries of norm %.12g", "wh"[side], neighbours.Lambda, neighbours.Topology, len(entries), floats.Norm(entries, 2))
		}
	}
	if f.Constraint != nil {
		text += ", constraint " + f.Constraint.Name()
	}
	if hasRepairs {
		text += repairsSuffix
	}
	return text
}

const repairsSuffix = ", with repairs"

// HasRepairs reports whether the fit of s is one that uses Loop.Repair.
func (s *State) HasRepairs() bool { return strings.HasSuffix(s.Description, repairsSuffix) }

var describedSum = regexp.MustCompile(`(?:sum|squares|norm) (\d[\d.e+-]*)`)

// isSameFit compares two results of Describe, whose sums may have been added in different orders.
func isSameFit(a, b string) bool {
	return a == b || describedSum.ReplaceAllString(a, "") == describedSum.ReplaceAllString(b, "") &&
		slices.EqualFunc(describedSum.FindAllStringSubmatch(a, -1), describedSum.FindAllStringSubmatch(b, -1), func(a, b []string) bool {
			x, _ := strconv.ParseFloat(a[1], 64)
			y, _ := strconv.ParseFloat(b[1], 64)
			return scalar.EqualWithinRel(x, y, 1e-9)
		})
}

// State returns the fit at its best check.
func (l *Loop) State() (*State, error) {
	m, n := l.X.Dims()
	s := &State{Description: l.Description, Solver: l.best, Precision: l.Scaling.Precision}
	if l.best.Convergence.converged {
		s.MetTol = l.Tol
	}
	for i, slot := range getSavedSlots(l.Rule) {
		memory.Collect(8 * (m + n) * l.K) // the factors that were fetched last
		factors, err := l.Run.Factors(slot)
		if err != nil {
			return nil, err
		}
		s.setArray(2*i, l.HostFactor(factors.W))
		s.setArray(2*i+1, l.HostFactor(factors.H))
	}
	return s, nil
}

// CheckState rejects a state, unless it is nil, that is invalid or belongs to another fit.
func (l *Loop) CheckState(s *State) error {
	if s == nil {
		return nil
	}
	m, n := l.X.Dims()
	expected := slices.Repeat([]int{m * l.K, n * l.K}, len(getSavedSlots(l.Rule)))
	switch lengths := s.Lengths[:len(expected)]; {
	case !isSameFit(s.Description, l.Description):
		return inputerror.Errorf("the fit to resume was of another matrix, or had other options: it was %s, and this is %s", s.Description, l.Description)
	case !s.HasFactors() && s.Restarts != nil:
	case !s.HasFactors():
		return newDamageError("its trace is empty")
	case !slices.Equal(lengths, expected):
		return newDamageError("its factors have %v entries, expected %v", lengths, expected)
	case s.Solver.NextCheck <= s.Solver.Iteration:
		return newDamageError("its next check is at iteration %d, expected after %d", s.Solver.NextCheck, s.Solver.Iteration)
	}
	return nil
}

// Resume begins at a state that has factors and has passed CheckState.
func (l *Loop) Resume(s *State) error {
	l.current = s.Solver
	l.current.Trace, l.current.Convergence.converged = slices.Clip(s.Solver.Trace), s.MetTol > 0 && s.MetTol <= l.Tol
	l.best = l.current
	for i, slot := range getSavedSlots(l.Rule) {
		if err := l.Run.SetFactors(slot, backend.Factors{W: s.getArray(2 * i), H: s.getArray(2*i + 1)}); err != nil {
			return err
		}
		memory.Collect(2 * len(s.arrays[0]))
	}
	return l.copyFactors(backend.Current, backend.Saved)
}

func newDamageError(format string, args ...any) error {
	return inputerror.Errorf("the solver's state is damaged: "+format, args...)
}
