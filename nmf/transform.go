package nmf

import (
	"cmp"
	"context"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/cpu"
	"betanmf/internal/backend"
	"betanmf/internal/index"
	"betanmf/internal/inputerror"
	"betanmf/internal/solver/device"
	"betanmf/internal/solver/formulation"
	"betanmf/internal/solver/validate"
	"betanmf/matrix"
)

// DefaultTransformTol is far under DefaultTol, since for β from 1 to 2 the problem
// is convex, and its one minimum is worth reaching.
const DefaultTransformTol = 1e-9

// TransformOptions configures Transform. Every zero field has a default, and those
// without a comment are as in Options.
type TransformOptions struct {
	// Transpose says whether to transpose the new samples. Nil means as the fit
	// did, and rejects samples that seem to need the opposite.
	Transpose *bool
	Weights   mat.Matrix
	// Align says how the features are matched to the model's, and Weights to the samples.
	Align Align
	// Zeros and ClipNegatives, if set, override the fit's.
	Zeros         Zeros
	ClipNegatives *bool
	InPlace       bool

	MaxIter int
	// Tol is DefaultTransformTol if nil.
	Tol       *float64
	TimeLimit time.Duration

	Storage           Storage
	Device            Device
	Threads           int
	Memory, GPUMemory int
	Progress          func(Progress)
}

// Check returns the error that Transform would give for these options and this
// model, whatever the data.
func (t TransformOptions) Check(model *Model) error {
	if model == nil || model.Samples == Columns && model.W == nil || model.Samples != Columns && model.H == nil {
		return inputerror.Errorf("the model has no components")
	}
	if model.Alignment != nil {
		return inputerror.Errorf("the model is a result of Transform; give the one that Fit returned")
	}
	components, labels := model.Components()
	k, n := components.Dims()
	if width := model.getPlan().Width(); n != width || n == 0 || labels != nil && len(labels) != n {
		return inputerror.Errorf("the model's components have %d features and %d labels, and its preprocessing gives %d features", n, len(labels), width)
	}
	return t.toFitOptions(model).Check(k)
}

// toFitOptions returns the options of the fit that a transform is.
func (t TransformOptions) toFitOptions(model *Model) Options {
	// New samples can be a chain, but they are not the fit's grid or graph.
	var chains [2]Smoothing
	if side := model.Samples.getSide(); model.getSmoothed(side).Over == validate.Chain {
		chains[side].Lambda = model.getSmoothed(side).Lambda
	}
	return Options{
		SmoothW: chains[backend.W], SmoothH: chains[backend.H],
		Beta: &model.Beta, Seed: model.Seed, Samples: model.Samples, Precision: model.Precision,
		AlphaW: model.AlphaW, AlphaH: model.AlphaH, L1Ratio: model.L1Ratio, SumToOne: model.SumToOne,
		Zeros: cmp.Or(t.Zeros, model.Zeros), ClipNegatives: *cmp.Or(t.ClipNegatives, &model.ClipNegatives),
		Weights: t.Weights, Align: t.Align, InPlace: t.InPlace, MaxIter: t.MaxIter, Tol: cmp.Or(t.Tol, new(DefaultTransformTol)), TimeLimit: t.TimeLimit,
		Storage: t.Storage, Device: t.Device, Threads: t.Threads, Memory: t.Memory, GPUMemory: t.GPUMemory, Progress: t.Progress,
	}.withDefaults()
}

// Transform finds the weights of the samples in x, with the model's components
// fixed, under the fit's loss, penalties and preprocessing. Features are matched
// as TransformOptions.Align says.
//
// The result has the new weights, the model's own components, and an Alignment.
// Its losses cover the features that were used. It ends with ctx as Fit does.
//
// A model may be built from Beta and the factor that holds the components.
func Transform(ctx context.Context, model *Model, x mat.Matrix, t TransformOptions) (*Model, error) {
	startTime := time.Now()
	if err := t.Check(model); err != nil {
		return nil, err
	}
	o := t.toFitOptions(model)
	given, _ := model.Components()
	components := mat.DenseCopyOf(given)
	in, alignment, err := validateNewSamples(matrix.Of(x), model, components, t, o)
	if err != nil {
		return nil, err
	}
	active := fixComponents(in, components)
	var penalties [2]formulation.Penalty
	penalties[in.SampleSide] = model.getWeightPenalty(components, active)

	var result *Model
	switch {
	case in.Summary.Max == 0 && o.getConstraint() != nil:
		err = inputerror.Errorf("the samples are 0 on every feature that was used, so no weights that sum to one describe them")
	case in.Summary.Max == 0:
		result, active = newZeroResult(in, len(active), o, startTime), nil
	default:
		var f *fit
		if f, err = newFit(in, len(active), o, penalties, startTime); err == nil {
			result, err = f.solve(ctx)
		}
	}
	if result != nil {
		result.Alignment, result.Preparation = alignment, model.Preparation
		expandToAllComponents(in, result, model, active)
	}
	return result, err
}

// validateNewSamples is validate.New under the model's preprocessing. It keeps the features that the components use.
func validateNewSamples(x matrix.Matrix, model *Model, components *mat.Dense, t TransformOptions, o Options) (*validate.Input, *Alignment, error) {
	_, componentsErr := validate.CheckAuxiliary("the model", matrix.FromGonum(components), t.Threads)
	if err := cmp.Or(validate.CheckShape(x), componentsErr); err != nil {
		return nil, nil, err
	}
	plan := model.getPlan()
	a, err := alignFeatures(x, plan, t)
	if err != nil {
		return nil, nil, err
	}
	in, err := validate.CheckEntries(x, o.toValidateOptions())
	if err != nil {
		return nil, nil, err
	}
	mapping, err := plan.Bind(in.X, a.Transposed, a.features, t.Threads)
	if err == nil {
		err = a.dropUnweighted(mapping, components)
	}
	if err == nil {
		in.IsTransform, in.Notes = true, append(in.Notes, a.formatNotes(components.RawMatrix().Rows)...)
		err = in.ApplyPreprocessing(mapping)
	}
	if err != nil {
		return nil, nil, err
	}
	if in.ObservedCount() == 0 {
		return nil, nil, inputerror.Errorf("every entry of the model's features is missing; there is nothing to transform")
	}
	if over := model.getSmoothed(in.SampleSide).Over; over == validate.Grid || over == validate.Graph {
		in.AddNote("The fit smoothed its weights over a %s of its own samples, so these were not smoothed.", over)
	}
	return in, a, cmp.Or(in.Complete(model.ZeroFloor), in.CheckZeros(model.Beta))
}

// fixComponents sets in.Fixed to the components that are positive on some feature of X, and returns their indices.
func fixComponents(in *validate.Input, components *mat.Dense) (active []int) {
	used := matrix.FromGonum(components).Select(nil, in.Mapping.KeptIndices())
	k, _ := used.Dims()
	if active = slices.DeleteFunc(index.All(k), func(c int) bool { return floats.Max(used.Gonum().RawRowView(c)) == 0 }); len(active) < k {
		in.AddNote("%d of the %d components are 0 on every feature that was used, so their weights are 0.", k-len(active), k)
	}
	if used = used.Keep(active, nil); in.SampleSide == backend.H {
		used = used.TransposeInPlace(in.Threads)
	}
	in.Fixed, in.FixedSide = used, in.SampleSide.Other()
	return active
}

// getWeightPenalty returns the penalty that the model's weights had, for the active rows of components.
func (m *Model) getWeightPenalty(components *mat.Dense, active []int) formulation.Penalty {
	var rows, cols int // a model that the caller built may have no weights
	if m.W != nil {
		rows, _ = m.W.Dims()
	}
	if m.H != nil {
		_, cols = m.H.Dims()
	}
	side, penalties := m.Samples.getSide(), formulation.NewPenalties(rows, cols, m.AlphaW, m.AlphaH, m.L1Ratio)
	penalty, partner, smoothed := penalties[side], penalties[side.Other()], m.getSmoothed(side.Other())
	hadUnitNorm := !penalty.IsActive() && partner.IsActive() && !m.SumToOne
	if !hadUnitNorm && smoothed.Lambda == 0 {
		return penalty
	}
	// The weights of each free component had unit norm, or their norm was part of its
	// smoothing. Either is a ridge on them; see objective.Regularizer.
	penalty.Ridges = make([]float64, len(active))
	for i, c := range active {
		if row := components.RawRowView(c); hadUnitNorm && c >= max(m.FixedW, m.FixedH) {
			penalty.Ridges[i] = partner.L1*floats.Sum(row) + partner.L2*floats.Dot(row, row)
		}
		if c < len(smoothed.Roughness) {
			penalty.Ridges[i] += smoothed.Lambda * smoothed.Roughness[c]
		}
	}
	return penalty
}

// newZeroResult returns the result for samples that are all zeros, which needs no device.
func newZeroResult(in *validate.Input, k int, o Options, startTime time.Time) *Model {
	in.AddNote("The samples are 0 on every feature that was used, so their weights are 0.")
	f := &fit{Formulation: &formulation.Formulation{Input: in, K: k, Scaling: formulation.Scaling{Precision: o.Precision}, Rule: backend.NewRule(*o.Beta, o.Precision)}, options: o, solver: o.Solver}
	f.device = &device.Device{Kind: DeviceCPU, Name: cpu.Name(), Storage: f.getDeviceRequest().ChooseStorage(DeviceCPU)}
	result := f.newModel(Converged, []TracePoint{{}})
	result.Notes, result.FitTime = in.Notes, time.Since(startTime)
	return result
}

// expandToAllComponents gives result all of the model's components, with weights of 0 for those that are not active.
func expandToAllComponents(in *validate.Input, result, model *Model, active []int) {
	components, _ := model.Components()
	k, _ := components.Dims()
	expand := func(values []float64) []float64 {
		all := make([]float64, k)
		for i, c := range active {
			all[c] = values[i]
		}
		return all
	}
	result.Shares = expand(result.Shares)
	side := in.SampleSide
	if smoothed := []*Smoothed{&result.SmoothW, &result.SmoothH}[side]; smoothed.Roughness != nil {
		smoothed.Roughness = expand(smoothed.Roughness)
	}

	m, n := in.X.Dims()
	shape, found, precision := [2][2]int{{m, k}, {k, n}}[side], [2]*matrix.Dense{result.W, result.H}[side], result.Precision
	if found != nil {
		precision = found.Precision()
	}
	weights, sources := matrix.Zeros(shape[0], shape[1], precision), slices.Repeat([]int{-1}, k)
	for i, c := range active {
		sources[c] = i
	}
	weights.Apply(in.Threads, func(i, j int, _ float64) float64 {
		position := [2]int{i, j}
		if position[side.Other()] = sources[position[side.Other()]]; position[side.Other()] < 0 {
			return 0
		}
		return found.At(position[0], position[1])
	})
	if rowLabels, colLabels := in.X.Labels(); side == backend.W {
		result.W, result.H, result.FixedH = weights, model.H, k
		weights.RowLabels, weights.ColLabels = rowLabels, model.H.RowLabels
	} else {
		result.W, result.H, result.FixedW = model.W, weights, k
		weights.RowLabels, weights.ColLabels = model.W.ColLabels, colLabels
	}
}
