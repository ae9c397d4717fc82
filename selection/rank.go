package selection

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"betanmf/cluster"
	"betanmf/internal/index"
	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/internal/memory"
	"betanmf/internal/optionname"
	"betanmf/nmf"
)

// DefaultRestarts is the number of fits at each rank of a sweep.
const DefaultRestarts = 20

// RankOptions configures Rank.
type RankOptions struct {
	// Fit has the options of every fit. Restart r has the seed nmf.RestartSeed(Fit.Seed, r).
	Fit nmf.Options
	// Restarts is the number of fits at each rank, from 2. Zero means DefaultRestarts.
	Restarts int
	Control
}

// Sweep is the result of Rank.
type Sweep struct {
	Ranks []RankResult // in ascending order of K
	// Suggested is the rank to use, and Reason says why.
	Suggested int
	Reason    string
	// Model has the consensus components of that rank, and the weights that fit them best.
	Model *nmf.Model

	Restarts int
	// HeldOut is the total number of held-out entries, and Folds is the number of folds.
	HeldOut, Folds int
	// Time is the duration of this call, without the earlier calls of a resumed sweep.
	Time  time.Duration
	Notes []string

	// State is nil unless the sweep was interrupted, in which case it is the only field that is set.
	State *State
}

// RankResult summarizes the restarts at one rank.
type RankResult struct {
	K int
	// Objectives has the objective of each restart, in ascending order.
	Objectives []float64
	// RelativeError is the relative error of the best restart.
	RelativeError float64
	// Iterations is the mean over the restarts, and Unconverged counts those that reached the limit.
	Iterations  float64
	Unconverged int

	Consensus
	// Silhouettes has the silhouette of each consensus component. It is 1 if every restart finds the component, and about 0 if the
	// restarts mix it with another.
	Silhouettes []float64
	// Components has the consensus components in row-major order, sorted by descending share.
	Components []float64

	// HeldOut is the divergence of the held-out entries, divided by that of a baseline of row and column means. HeldOutError is the
	// standard error of its difference from the lowest in the sweep.
	HeldOut, HeldOutError float64

	// labels has the consensus component that each restart gave each sample, with a row of
	// len(Objectives) for each sample. It is nil in a result from a state of version 1.
	labels []uint16
}

// Silhouette returns the mean of Silhouettes.
func (r *RankResult) Silhouette() float64 { return stat.Mean(r.Silhouettes, nil) }

// Rank returns the result at rank k, which must be one of the sweep's ranks.
func (s *Sweep) Rank(k int) *RankResult {
	return &s.Ranks[slices.IndexFunc(s.Ranks, func(r RankResult) bool { return r.K == k })]
}

// Check returns the errors of Rank that do not depend on the data.
func (o RankOptions) Check(ranks []int) error {
	switch f := o.Fit; {
	case len(ranks) == 0:
		return inputerror.Errorf("the ranks are missing; give a range, as in {Ranks=2..8}")
	case f.FixW != nil || f.FixH != nil:
		return inputerror.Errorf("a sweep finds all of its components; leave out FixW and FixH")
	case f.SumToOne:
		return inputerror.Errorf("a sweep compares components that are scaled to the sum 1; leave out SumToOne")
	}
	return cmp.Or(checkCommonOptions(o.Fit, cmp.Or(o.Restarts, DefaultRestarts), 2), o.Fit.Check(slices.Min(ranks)), o.Fit.Check(slices.Max(ranks)))
}

// Rank fits x many times at each rank, and suggests one.
//
// If ctx ends first, Rank returns the context's error, and a Sweep whose State has
// the fits that had ended.
func Rank(ctx context.Context, x mat.Matrix, ranks []int, o RankOptions) (*Sweep, error) {
	startTime := time.Now()
	if err := o.Check(ranks); err != nil {
		return nil, err
	}
	o.Restarts = cmp.Or(o.Restarts, DefaultRestarts)
	s := &sweeper{options: o, ranks: sortUnique(ranks)}
	var err error
	if s.selectionContext, err = newSelectionContext(x, o.Fit, o.Control); err != nil {
		return nil, err
	}
	if err := s.initializeState(); err != nil {
		return nil, err
	}
	var stages []stageFit // the slowest first
	for i, k := range slices.Backward(s.ranks) {
		stages = append(stages, stageFit{K: k, Solver: s.Options.Solver, stage: &s.state.stages[i]})
	}
	if err = s.fitWholeMatrix(ctx, stages); err == nil {
		err = s.fitFolds(ctx, stages, o.Restarts)
	}
	s.stopWorkers(err)
	sweep := &Sweep{Restarts: o.Restarts, HeldOut: len(s.heldOut.entries), Folds: s.heldOut.countFolds()}
	if err == nil {
		err = s.buildResult(ctx, sweep)
	}
	sweep.Time = time.Since(startTime)
	switch {
	case err == nil:
		return sweep, nil
	case ctx.Err() != nil:
		return &Sweep{State: s.state}, ctx.Err()
	}
	return nil, err
}

// sweeper is the state of one call of Rank.
type sweeper struct {
	*selectionContext
	options RankOptions
	ranks   []int
}

// initializeState checks the ranks and the memory, samples the folds, and creates or resumes the state.
func (s *sweeper) initializeState() error {
	maxValue := s.ranks[len(s.ranks)-1]
	if side := min(s.rows, s.cols); maxValue > side {
		return inputerror.Errorf("the matrix is %d×%d, so rank %d fits it exactly; end {Ranks} at %d or below", s.rows, s.cols, side, side)
	}
	samples, features := s.rows, s.cols
	if s.Options.Samples == nmf.Columns {
		samples, features = features, samples
	}
	kept := float64(s.options.Restarts) * (4*float64(maxValue*features) + float64(4+2*len(s.ranks))*float64(samples))
	if err := memory.Check(kept, fmt.Sprintf("keeping %d restarts at rank %d", s.options.Restarts, maxValue), "choose fewer {Restarts}"); err != nil {
		return err
	}
	s.heldOut = newHoldout(s.X, s.Weights, s.Options.Seed, s.Options.Threads)
	s.progress.Total = len(s.ranks) * (s.options.Restarts + s.heldOut.countFolds()*s.heldOut.countFoldRestarts(s.options.Restarts))
	settings := fmt.Sprintf("ranks %v, %d restarts from seed %d, β = %g", s.ranks, s.options.Restarts, s.Options.Seed, *s.Options.Beta)
	return s.openState(settings, len(s.ranks))
}

// fitWholeMatrix runs the restarts on the whole matrix. It summarizes each rank when its last restart finishes, and releases the
// restarts.
func (s *sweeper) fitWholeMatrix(ctx context.Context, stages []stageFit) error {
	hasEnded := func(f stageFit) bool {
		return f.result != nil || slices.ContainsFunc(f.runs, func(r *restartSummary) bool { return r.Start == f.start })
	}
	return s.fitPending(ctx, wholeMatrix, stages, s.options.Restarts, hasEnded, func(f stageFit, m *nmf.Model, err error) error {
		if err != nil {
			return err
		}
		if f.runs = append(f.runs, summarizeRestart(f.start, m)); len(f.runs) == s.options.Restarts {
			f.result, f.runs = s.summarizeRank(f.K, f.runs), nil
		}
		return s.recordFit()
	})
}

func (s *sweeper) summarizeRank(k int, runs []*restartSummary) *RankResult {
	g := groupComponents(runs, s.Options.Threads)
	labels := g.listLabels()
	r := &RankResult{
		K: k, RelativeError: g.runs[0].RelativeError, Silhouettes: g.computeSilhouettes(), Components: g.computeConsensusComponents(),
		Consensus: newConsensus(labels, k, s.Options.Seed, s.Options.Threads), labels: slices.Concat(labels...),
	}
	for _, run := range g.runs {
		r.Objectives, r.Iterations = append(r.Objectives, run.Objective), r.Iterations+float64(run.Iterations)
		if !run.Converged {
			r.Unconverged++
		}
	}
	r.Iterations /= float64(len(runs))
	return r
}

func (s *sweeper) buildResult(ctx context.Context, sweep *Sweep) (err error) {
	stages, unconvergedCount := s.state.stages, 0
	for _, st := range stages {
		r := *st.result
		r.HeldOut, r.HeldOutError = math.NaN(), math.NaN()
		sweep.Ranks, unconvergedCount = append(sweep.Ranks, r), unconvergedCount+r.Unconverged
	}
	if sweep.HeldOut > 0 {
		entryErrors, means := make([][]float64, len(stages)), make([]float64, len(stages))
		for i, st := range stages {
			entryErrors[i] = s.heldOut.computeErrors(*s.Options.Beta, concatPredictions(st.trials))
			means[i] = s.heldOut.estimateMean(entryErrors[i])
		}
		for i, lowest := 0, floats.MinIdx(means); i < len(stages); i++ {
			_, sweep.Ranks[i].HeldOutError = s.heldOut.estimateDifference(entryErrors[i], entryErrors[lowest])
			sweep.Ranks[i].HeldOut = means[i]
		}
	}
	sweep.Suggested, sweep.Reason = suggestRank(sweep.Ranks, sweep.HeldOut)
	if sweep.Model, err = s.fitConsensusModel(ctx, sweep.Rank(sweep.Suggested)); err != nil {
		return err
	}
	sweep.Notes = append(slices.Clone(sweep.Model.Notes), noteUnconverged(unconvergedCount, len(stages)*sweep.Restarts, s.Options)...)
	best := sweep.Rank(sweep.Suggested)
	best.adoptModel(sweep.Model)
	if excess := sweep.Model.Objective/best.Objectives[0] - 1; excess > 0.02 && best.RelativeError > 1e-3 {
		sweep.Notes = append(sweep.Notes, optionname.Sprintf("The restarts differ, so the objective of their consensus is %.0f%% above the best one's; fit {K=%d} {Restarts=%d} gives that one.", 100*excess, best.K, sweep.Restarts))
	}
	return nil
}

// adoptModel sorts the components of r and of its consensus model m by their shares in m,
// and assigns each sample to its main component in m. It changes no slice that r shares with a State.
func (r *RankResult) adoptModel(m *nmf.Model) {
	order := index.All(r.K)
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(m.Shares[b], m.Shares[a]) })
	m.W, m.H, m.Shares = m.W.Select(nil, order), m.H.Select(order, nil), index.Select(m.Shares, order)
	m.W.ColLabels, m.H.RowLabels = nil, nil // the components are known by their numbers
	for _, smoothed := range []*nmf.Smoothed{&m.SmoothW, &m.SmoothH} {
		if smoothed.Roughness != nil {
			smoothed.Roughness = index.Select(smoothed.Roughness, order)
		}
	}
	components := slices.Collect(slices.Chunk(r.Components, len(r.Components)/r.K))
	r.Components, r.Silhouettes = slices.Concat(index.Select(components, order)...), index.Select(r.Silhouettes, order)

	clusters, agreement, restarts := m.MainComponents(), make([]float64, len(r.Clusters)), len(r.Objectives)
	for i, c := range clusters {
		switch {
		case c < 0:
		case order[c] == r.Clusters[i]:
			agreement[i] = r.Agreement[i]
		case r.labels == nil:
			agreement[i] = math.NaN()
		default:
			for _, label := range r.labels[i*restarts:][:restarts] {
				agreement[i] += float64(intmath.Bit(int(label) == order[c]))
			}
			agreement[i] /= float64(restarts)
		}
	}
	r.Clusters, r.Agreement, r.labels = clusters, agreement, nil
}

// fitConsensusModel fits the weights of a rank's consensus components.
func (s *sweeper) fitConsensusModel(ctx context.Context, r *RankResult) (*nmf.Model, error) {
	o := s.Options
	var kept []float64
	features := len(r.Components) / r.K
	for row := range slices.Chunk(slices.Clone(r.Components), features) {
		sum := floats.Sum(row)
		if sum == 0 { // the component is zero in every restart, so it is the last, and is left free
			break
		}
		if o.AlphaW == 0 && o.AlphaH == 0 {
			floats.Scale(1/sum, row)
		}
		kept = append(kept, row...)
	}
	if len(kept) > 0 {
		if components := mat.NewDense(len(kept)/features, features, kept); o.Samples == nmf.Columns {
			o.FixW = components.T()
		} else {
			o.FixH = components
		}
	}
	o.InPlace = s.Owned
	m, err := nmf.Fit(ctx, s.X, r.K, o)
	if err != nil {
		return nil, err
	}
	m.FixedW, m.FixedH, m.State, m.Processes = 0, 0, nil, cluster.GetRankInfo(s.options.Fit.Group).Size
	s.Record(m)
	return m, nil
}
