package nmf

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"gonum.org/v1/gonum/mat"

	"betanmf/cluster"
	"betanmf/internal/backend"
	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/internal/optionname"
	"betanmf/internal/solver/device"
	"betanmf/internal/solver/finalize"
	"betanmf/internal/solver/formulation"
	"betanmf/internal/solver/initialize"
	"betanmf/internal/solver/iterate"
	"betanmf/internal/solver/repair"
	"betanmf/internal/solver/validate"
	"betanmf/matrix"
)

// Fit factorizes x at rank k. It uses a matrix.Matrix or a *mat.Dense directly, and copies
// any other matrix first. An entry that is NaN is missing.
//
// If ctx ends during the iterations, Fit returns the model so far, whose Stop is
// Interrupted, together with the context's error.
func Fit(ctx context.Context, x mat.Matrix, k int, o Options) (*Model, error) {
	if err := o.Check(k); err != nil {
		return nil, err
	}
	solve := func(x mat.Matrix) (*Model, error) {
		if o.Restarts > 1 {
			return fitRestarts(ctx, x, k, o)
		}
		f, err := validateFit(x, k, o)
		if err != nil {
			return nil, err
		}
		f.loop.Checkpointer = o.newCheckpointer(func(s *iterate.State) error { return o.Checkpoint(&State{*s}) })
		return f.solve(ctx)
	}
	if _, inBlocks := x.(*matrix.Blocks); o.Group != nil && (inBlocks || o.Restarts <= 1) {
		return runAsLeader(matrix.Of(x), k, o, solve)
	}
	return solve(x)
}

// SVDFloor returns the relative error, in the Frobenius norm, of the best approximation of x at
// rank k with no constraint on signs. No NMF of that rank does better. It comes from a randomized
// SVD, so it may be too high in about the fourth digit. The options for the data and the device apply.
func SVDFloor(ctx context.Context, x mat.Matrix, k int, o Options) (float64, error) {
	o.Beta, o.Solver = nil, SolverAuto
	f, err := validateFit(x, k, o)
	if err != nil {
		return 0, err
	}
	if f.IsMasked() {
		return 0, inputerror.Errorf("the SVD needs every entry, with no weights; %d are missing", f.Summary.NaNs.Count)
	}
	if err := f.open(); err != nil {
		return 0, err
	}
	defer f.close()
	return initialize.ComputeSVDError(ctx, f.Formulation, f.device.Engine, f.loop.Run, o.Seed)
}

// fit is one factorization: a call of Fit or Transform, or a job of a batch. It takes that through
// the stages in internal/solver.
type fit struct {
	*formulation.Formulation
	options   Options // with their defaults
	solver    Solver
	startTime time.Time
	device    *device.Device
	loop      iterate.Loop
}

// validateFit does everything that needs no device.
func validateFit(x mat.Matrix, k int, o Options) (*fit, error) {
	startTime := time.Now()
	if err := o.Check(k); err != nil {
		return nil, err
	}
	o = o.withDefaults()
	in, err := validate.New(matrix.Of(x), o.toValidateOptions())
	if err != nil {
		return nil, err
	}
	return newFit(in, k, o, o.getPenalties(in), startTime)
}

// newFit formulates a fit of a validated X.
func newFit(in *validate.Input, k int, o Options, penalties [2]formulation.Penalty, startTime time.Time) (_ *fit, err error) {
	m, n := in.X.Dims()
	if err := cmp.Or(in.CheckZeros(*o.Beta), memory.Check(device.EstimateLocalFactorBytes(in.X, k), fmt.Sprintf("a rank-%d fit of a %d×%d matrix", k, m, n), "choose a lower {K}")); err != nil {
		return nil, err
	}
	if o.hasRepairs() && *o.Beta == 2 && o.Precision == matrix.F32 && k > 1 && !in.IsTransform && in.IsNearlyRankOne() {
		in.AddNote("The fit ran in f64: a baseline or a few large entries dominate the matrix, and f32 cannot resolve the rest.")
		if o.Precision = matrix.F64; o.Device == DeviceAuto {
			o.Device = DeviceCPU // which alone has repairs
		}
	}
	f := &fit{options: o, startTime: startTime}
	f.Formulation, err = formulation.New(in, formulation.Options{K: k, Beta: *o.Beta, Precision: o.Precision, Penalties: penalties, Constraint: o.getConstraint(), InitW: o.InitW, InitH: o.InitH})
	if err == nil {
		err = f.chooseSolver()
	}
	if err != nil {
		return nil, err
	}
	f.loop = iterate.Loop{Formulation: f.Formulation, Description: iterate.Describe(f.Formulation, string(f.solver), o.hasRepairs()), MaxIter: o.MaxIter, Tol: *o.Tol, OnProgress: o.Progress}
	if o.TimeLimit > 0 {
		f.loop.Deadline = startTime.Add(o.TimeLimit)
	}
	return f, f.loop.CheckState(o.Resume.unwrap())
}

func (f *fit) getDeviceRequest() device.Request {
	r := f.options.toDeviceRequest(f.Rule.Method == backend.HALS)
	if r.Formulation, r.KeepX = f.Formulation, f.options.Init == InitSPA; f.options.Init != InitRandom {
		r.SVDWidth = initialize.GetSVDWidth(f.X, f.K)
	}
	return r
}

// open gives the fit an engine of its own.
func (f *fit) open() (err error) {
	request := f.getDeviceRequest()
	f.device, f.loop.Run, err = request.Open(request.EstimateCPUSeconds())
	return err
}

func (f *fit) close() {
	f.loop.Run.Close()
	f.device.Engine.Close()
}

// solve runs the fit on an engine of its own.
func (f *fit) solve(ctx context.Context) (*Model, error) {
	if err := f.open(); err != nil {
		return nil, err
	}
	defer f.close()
	stop, err := f.iterate(ctx, f.options.Resume.unwrap())
	if err != nil {
		return nil, err
	}
	return f.finalize(ctx, stop)
}

// iterate runs an open fit until it stops. It starts from state if that has factors.
func (f *fit) iterate(ctx context.Context, state *iterate.State) (_ StopReason, err error) {
	if state.HasFactors() {
		err = f.loop.Resume(state)
	} else {
		// NNDSVD as published keeps its zeros. They stay if the solver was chosen by name and the loss is finite there.
		avoidZeros := f.Rule.Method != backend.HALS && (f.options.Solver == SolverAuto || f.Rule.Beta <= 1)
		if err = initialize.SetFactors(ctx, f.Formulation, f.device.Engine, f.loop.Run, initialize.Options{Method: f.options.Init, Seed: f.options.Seed, AvoidZeros: avoidZeros}); err == nil {
			err = f.loop.Start()
		}
	}
	if err != nil {
		return "", err
	}
	if f.options.hasRepairs() && f.loop.Tol > 0 && f.device.Kind == DeviceCPU { // repairs have not been tested on a GPU
		f.loop.Repair = repair.Repairer{Loop: &f.loop, Engine: f.device.Engine}.Repair
	}
	return f.loop.Iterate(ctx)
}

// finalize returns the model of a fit that has stopped, with the error of ctx if it was interrupted.
func (f *fit) finalize(ctx context.Context, stop StopReason) (*Model, error) {
	model := f.newModel(stop, f.loop.Trace())
	result, err := finalize.Compute(f.Formulation, f.device, f.loop.Run, model.Iterations)
	if err == nil && stop != Converged && !f.IsTransform {
		var state *iterate.State
		if state, err = f.loop.State(); err == nil {
			model.State = &State{*state}
		}
	}
	if err != nil {
		return nil, f.loop.CheckpointOnError(err)
	}
	model.W, model.H, model.Shares = result.W, result.H, result.Shares
	model.Divergence, model.Objective, model.RelativeError, model.KKT = result.Divergence, result.Objective, result.RelativeError, result.KKT
	model.Trace[len(model.Trace)-1].Objective = model.Objective
	for side, smoothed := range []*Smoothed{&model.SmoothW, &model.SmoothH} {
		if neighbours := f.Neighbours[side]; neighbours != nil {
			*smoothed = Smoothed{neighbours.Lambda, neighbours.Topology, result.Roughness[side]}
		}
	}
	f.noteOutcome(model)
	model.Notes, model.FitTime = f.Notes, time.Since(f.startTime)-model.StartupTime
	if stop == Interrupted {
		return model, ctx.Err()
	}
	return model, nil
}

// newModel returns a model without the factors and their measures.
func (f *fit) newModel(stop StopReason, trace []TracePoint) *Model {
	o, d := f.options, f.device
	return &Model{
		Iterations: trace[len(trace)-1].Iteration, Stop: stop, Trace: trace,
		Preparation: f.GetPlan(), Missing: f.Summary.NaNs.Count, ZeroFloor: f.ZeroFloor,
		FixedW: f.Rule.Sides[backend.W].Fixed, FixedH: f.Rule.Sides[backend.H].Fixed,
		Beta: *o.Beta, Solver: f.solver, Init: o.getRecordedInit(), Seed: o.Seed, MaxIter: o.MaxIter, Tol: *o.Tol, TimeLimit: o.TimeLimit,
		Zeros: o.Zeros, ClipNegatives: o.ClipNegatives, AlphaW: o.AlphaW, AlphaH: o.AlphaH, L1Ratio: o.L1Ratio, SumToOne: o.SumToOne,
		Samples: o.Samples, Precision: f.Scaling.Precision, Storage: d.Storage,
		Device: d.Kind, DeviceName: d.Name, StartupTime: d.StartupTime,
		Processes: cluster.GetRankInfo(o.Group).Size, Streamed: 1 - backend.GetResidentFraction(d.Engine),
	}
}

func (f *fit) noteOutcome(model *Model) {
	if percent := math.Ceil(100 * model.Streamed); percent > 0 && model.Device == DeviceGPU {
		f.AddNote("%g%% of the matrix did not fit in the GPU's memory, and was transferred in each iteration.", percent)
	} else if percent > 0 {
		f.AddNote("%g%% of the matrix did not fit in memory, and was read again in each iteration.", percent)
	}
	resumeHint := optionname.Expand("go on with {Resume}, or ")
	if f.IsTransform {
		resumeHint = ""
	}
	switch {
	case model.Stop == MaxIter && model.Tol > 0:
		f.AddNote("The fit had not converged after %d iterations; %sraise {MaxIter}.", model.Iterations, resumeHint)
	case model.Stop == TimeLimit:
		f.AddNote("The fit reached its time limit after %d iterations, before it converged; %sraise {TimeLimit}.", model.Iterations, resumeHint)
	}
}
