package nmf

import (
	"slices"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/backend"
	"betanmf/internal/solver/validate"
	"betanmf/matrix"
	"betanmf/prepare"
)

// ValidatedInput is a matrix as a fit sees it, for callers that fit it many times or
// look at its entries.
type ValidatedInput struct {
	// X is prepared, nonnegative and finite, or NaN where it is missing.
	X matrix.Matrix
	// Owned says that X may be written to: it is a copy, or InPlace was set.
	Owned bool
	// Weights is nil, or is shaped like X.
	Weights *matrix.Dense
	// Options fit X as the given ones fit the given matrix. Their defaults are
	// filled in, and they leave X as it is.
	Options Options
	// Notes say what was done to the matrix.
	Notes []string

	input *validate.Input
}

// ValidateInput checks x, and preprocesses it as o requests. It omits the checks that depend on β.
func ValidateInput(x mat.Matrix, o Options) (*ValidatedInput, error) {
	o = o.withDefaults()
	in, err := validate.New(matrix.Of(x), o.toValidateOptions())
	if err != nil {
		return nil, err
	}
	if o.Prepare, o.Zeros, o.ClipNegatives, o.InPlace = (prepare.Recipe{}), ZerosKeep, false, false; in.EntryWeights != nil {
		o.Weights = in.EntryWeights
	}
	return &ValidatedInput{X: in.X, Owned: in.Owned, Weights: in.EntryWeights, Options: o, Notes: in.Notes, input: in}, nil
}

// Record turns a model of a.X into a model of the matrix that ValidateInput was given.
func (a *ValidatedInput) Record(m *Model) {
	m.Zeros, m.ZeroFloor, m.ClipNegatives, m.Preparation = a.input.Zeros, a.input.ZeroFloor, a.input.ClipNegatives, a.input.GetPlan()
	m.Notes = append(slices.Clone(a.Notes), slices.DeleteFunc(m.Notes, func(note string) bool { return slices.Contains(a.Notes, note) })...)
}

// Divergences returns the divergence between a.X and each model's W·H, under any β that a.X
// can be fitted at. The models have one rank. A divergence may be +Inf.
func (a *ValidatedInput) Divergences(beta float64, models []*Model) ([]float64, error) {
	o := a.Options
	o.Beta, o.Solver, o.Init, o.FixW, o.FixH, o.AlphaW, o.AlphaH = &beta, SolverMU, InitRandom, nil, nil, 0, 0
	o.InitW, o.InitH = nil, nil
	_, k := models[0].W.Dims()
	f, err := validateFit(a.X, k, o)
	if err != nil {
		return nil, err
	}
	f.options.MaxIter = len(models) // the amount of work, for the choice of device
	if err := f.open(); err != nil {
		return nil, err
	}
	defer f.close()
	divergences := make([]float64, len(models))
	for i, m := range models {
		factors, err := f.ImportFactors(m.W, m.H)
		if err == nil {
			err = f.loop.Run.SetFactors(backend.Current, *factors)
		}
		if err == nil {
			divergences[i], err = f.loop.Run.Divergence(beta)
		}
		if err != nil {
			return nil, err
		}
		divergences[i] = f.UnscaleObjective(divergences[i])
	}
	return divergences, nil
}
