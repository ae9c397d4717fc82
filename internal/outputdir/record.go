package outputdir

import (
	"cmp"
	"math"

	"betanmf/nmf"
)

// newRun returns the run.json of a model, without the data that has its own file.
func newRun(model *nmf.Model, s Settings) *Run {
	m, k := model.W.Dims()
	_, n := model.H.Dims()
	run := &Run{
		Shape: [2]int{m, n}, K: k, Beta: Number(model.Beta), Iterations: model.Iterations, StopReason: string(model.Stop),
		Divergence: Number(model.Divergence), Objective: Number(model.Objective), RelativeError: Number(model.RelativeError),
		KKT: Number(model.KKT), Missing: model.Missing, Notes: append([]string{}, model.Notes...),
		Solver: string(model.Solver), Device: string(model.Device), DeviceName: model.DeviceName, Processes: model.Processes, Streamed: Number(model.Streamed),
		Precision: model.Precision.String(), Storage: string(model.Storage), Samples: string(model.Samples), Init: string(model.Init),
		Seed: model.Seed, MaxIter: model.MaxIter, Tol: Number(model.Tol), TimeLimit: toSeconds(model.TimeLimit),
		AlphaW: Number(model.AlphaW), AlphaH: Number(model.AlphaH), L1Ratio: Number(model.L1Ratio), SumToOne: model.SumToOne,
		Zeros: string(model.Zeros), ZeroFloor: Number(model.ZeroFloor), Negatives: "refuse",
		FixedW: model.FixedW, FixedH: model.FixedH, Normalize: []string{}, Settings: s,
		Seconds: Seconds{Startup: toSeconds(model.StartupTime), Fit: toSeconds(model.FitTime)},
	}
	for _, share := range model.Shares {
		run.Shares = append(run.Shares, Number(share))
	}
	if run.Restarts = 1; model.Restarts != nil {
		r := model.Restarts
		run.Restarts, run.Search = len(r.Objectives), &Search{r.Seed, r.Best, make([]*float64, len(r.Objectives))}
		for i, objective := range r.Objectives {
			if objective <= math.MaxFloat64 {
				run.Search.Objectives[i] = &objective
			}
		}
	}
	run.SmoothW, run.SmoothH = recordSmoothing(model.SmoothW), recordSmoothing(model.SmoothH)
	if model.ClipNegatives {
		run.Negatives = "clip"
	}
	if model.Preparation != nil {
		run.setRecipe(model.Preparation.Recipe)
	}
	if a := model.Alignment; a != nil {
		run.Transpose, run.Features = a.Transposed, &Features{a.Used, len(a.Unknown), len(a.Absent), len(a.Unweighted)}
	}
	return run
}

func recordSmoothing(s nmf.Smoothed) *Smoothed {
	if s.Over == "" {
		return nil
	}
	return new(Smoothed(s))
}

// toModel is the inverse of newRun.
func (r *Run) toModel() *nmf.Model {
	model := &nmf.Model{
		Beta: float64(r.Beta), Iterations: r.Iterations, Stop: nmf.StopReason(r.StopReason),
		Divergence: float64(r.Divergence), Objective: float64(r.Objective), RelativeError: float64(r.RelativeError),
		KKT: float64(r.KKT), Missing: r.Missing, Notes: append([]string(nil), r.Notes...),
		Solver: nmf.Solver(r.Solver), Device: nmf.Device(r.Device), DeviceName: r.DeviceName, Processes: max(r.Processes, 1), Streamed: float64(r.Streamed),
		Precision: precisions[r.Precision], Storage: cmp.Or(nmf.Storage(r.Storage), nmf.StorageDense), Samples: nmf.Axis(r.Samples), Init: nmf.Init(r.Init),
		Seed: r.Seed, MaxIter: r.MaxIter, Tol: float64(r.Tol), TimeLimit: r.TimeLimit.toDuration(),
		AlphaW: float64(r.AlphaW), AlphaH: float64(r.AlphaH), L1Ratio: float64(r.L1Ratio), SumToOne: r.SumToOne,
		Zeros: nmf.Zeros(r.Zeros), ZeroFloor: float64(r.ZeroFloor), ClipNegatives: r.Negatives == "clip",
		FixedW: r.FixedW, FixedH: r.FixedH, StartupTime: r.Seconds.Startup.toDuration(), FitTime: r.Seconds.Fit.toDuration(),
	}
	for _, share := range r.Shares {
		model.Shares = append(model.Shares, float64(share))
	}
	model.SmoothW, model.SmoothH = nmf.Smoothed(*cmp.Or(r.SmoothW, new(Smoothed))), nmf.Smoothed(*cmp.Or(r.SmoothH, new(Smoothed)))
	if s := r.Search; s != nil {
		model.Restarts = &nmf.Restarts{Seed: s.Seed, Best: s.Best}
		for _, objective := range s.Objectives {
			model.Restarts.Objectives = append(model.Restarts.Objectives, *cmp.Or(objective, new(math.NaN())))
		}
	}
	return model
}
