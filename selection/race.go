package selection

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/inputerror"
	"betanmf/nmf"
)

// Solvers lists the solvers that Race can time.
var Solvers = []nmf.Solver{nmf.SolverHALS, nmf.SolverMomentum, nmf.SolverMUE, nmf.SolverME, nmf.SolverHeuristic, nmf.SolverMU}

// RaceOptions configures Race.
type RaceOptions struct {
	// Fit has the options of every fit, except Beta and Solver.
	Fit nmf.Options
	// Betas are the values at which to time the solvers. Nil means Fit.Beta.
	Betas []float64
	// Solvers are those to time. An empty slice means all.
	Solvers []nmf.Solver
	Control
}

// Races is the result of Race.
type Races struct {
	ByBeta  []BetaSolverResults // in ascending order of β
	Skipped []Skipped
	Notes   []string
}

// FastestModel returns the model of the fastest solver at the highest β.
func (r *Races) FastestModel() *nmf.Model { return r.ByBeta[len(r.ByBeta)-1].Results[0].Model }

// BetaSolverResults has the results of the solvers at one β.
type BetaSolverResults struct {
	Beta float64
	// Results are sorted from the fastest: by SecondsToTenthPercent, then by SecondsToOnePercent, then by the objective.
	Results []SolverResult
	// MinObjective is the lowest objective of the Results.
	MinObjective float64
}

// SolverResult is one solver's fit.
type SolverResult struct {
	Model *nmf.Model
	// These are the seconds of iteration until the objective was within 1% and 0.1% of MinObjective, or +Inf if it never was.
	SecondsToOnePercent, SecondsToTenthPercent float64
}

func (o RaceOptions) withDefaults() RaceOptions {
	if len(o.Betas) == 0 {
		o.Betas = []float64{*cmp.Or(o.Fit.Beta, new(nmf.DefaultBeta))}
	}
	o.Betas = sortUnique(o.Betas)
	return o
}

// Check returns the errors of Race that do not depend on the data.
func (o RaceOptions) Check(k int) error {
	for i, solver := range o.Solvers {
		if !slices.Contains(Solvers, solver) || slices.Index(o.Solvers, solver) < i {
			return inputerror.Errorf("{Solvers} has %q; it takes all, or each of %v at most once, with commas between", solver, Solvers)
		}
	}
	if o.Fit.Group != nil {
		return inputerror.Errorf("{Solvers} times each solver on one machine, and cannot be distributed over MPI processes; run one process")
	}
	o.Fit.Solver = nmf.SolverAuto
	return CompareOptions{Fit: o.Fit, Betas: o.withDefaults().Betas}.Check(k)
}

// Race fits x at rank k with each solver, from the same initialization. The fits run sequentially, so that their times are comparable.
// It skips a solver that does not apply, and returns an error if none does.
func Race(ctx context.Context, x mat.Matrix, k int, o RaceOptions) (*Races, error) {
	if err := o.Check(k); err != nil {
		return nil, err
	}
	o, solvers := o.withDefaults(), o.Solvers
	if len(solvers) == 0 {
		solvers = Solvers
	}
	s, err := newSelectionContext(x, o.Fit, o.Control)
	if err != nil {
		return nil, err
	}
	s.progress.Total = len(o.Betas) * len(solvers)
	s.heldOut = &holdout{starts: []int{0}, checksum: computeChecksum(s.X, s.Options.Threads)} // with no folds
	settings := fmt.Sprintf("rank %d, βs %v, solvers %v, %s", k, o.Betas, solvers, s.describeInitialization())
	if err := s.openState(settings, s.progress.Total); err != nil {
		return nil, err
	}
	r, fit := &Races{Notes: slices.Clone(s.Notes)}, s.Options
	if done := s.state.done; done > 0 && done < s.state.total {
		r.Notes = append(r.Notes, fmt.Sprintf("%d of the fits were timed before the run was resumed, so the times compare only if the machine and its load were the same.", done))
	}
	var rejection error
	for b, beta := range o.Betas {
		atBeta := BetaSolverResults{Beta: beta, MinObjective: math.Inf(1)}
		for i, solver := range solvers {
			st := &s.state.stages[b*len(solvers)+i]
			if st.best == nil {
				fit.Beta, fit.Solver, fit.Progress = &beta, solver, s.newProgressCallback(1)
				m, err := nmf.Fit(ctx, s.X, k, fit)
				if s.addFinishedFits(1); errors.Is(err, nmf.ErrInput) {
					r.Skipped, rejection = append(r.Skipped, Skipped{beta, solver, getSkipReason(err)}), err
					continue
				} else if err == nil {
					err = s.keepBest(st, 0, m)
				}
				if err != nil {
					return nil, err
				}
			}
			m := s.exportBest(st)
			if fit.Device == nmf.DeviceAuto {
				fit.Device = m.Device // the remaining fits use the same device, so that their times are comparable
			}
			atBeta.Results, atBeta.MinObjective = append(atBeta.Results, SolverResult{Model: m}), min(atBeta.MinObjective, m.Objective)
		}
		if atBeta.Results != nil {
			atBeta.sortBySpeed()
			r.ByBeta = append(r.ByBeta, atBeta)
		}
	}
	if r.ByBeta == nil {
		return nil, rejection
	}
	for _, skipped := range r.Skipped {
		note := fmt.Sprintf("%s was skipped at β = %g: %s.", skipped.Solver, skipped.Beta, skipped.Reason)
		if !slices.ContainsFunc(r.ByBeta, func(h BetaSolverResults) bool { return h.Beta == skipped.Beta }) {
			note = skipped.formatNote()
		} else if len(o.Solvers) == 0 { // the solver was not requested by name
			continue
		}
		if !slices.Contains(r.Notes, note) {
			r.Notes = append(r.Notes, note)
		}
	}
	return r, nil
}

func (h *BetaSolverResults) sortBySpeed() {
	for i := range h.Results {
		l := &h.Results[i]
		l.SecondsToOnePercent, l.SecondsToTenthPercent = findSecondsToObjective(l.Model.Trace, 1.01*h.MinObjective), findSecondsToObjective(l.Model.Trace, 1.001*h.MinObjective)
	}
	slices.SortStableFunc(h.Results, func(a, b SolverResult) int {
		return cmp.Or(cmp.Compare(a.SecondsToTenthPercent, b.SecondsToTenthPercent), cmp.Compare(a.SecondsToOnePercent, b.SecondsToOnePercent), cmp.Compare(a.Model.Objective, b.Model.Objective))
	})
}

// findSecondsToObjective returns the time at which trace first reaches the given objective, or +Inf.
func findSecondsToObjective(trace []nmf.TracePoint, objective float64) float64 {
	for _, p := range trace {
		if p.Objective <= objective {
			return p.Elapsed.Seconds()
		}
	}
	return math.Inf(1)
}
