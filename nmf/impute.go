package nmf

import (
	"math"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/internal/inputerror"
	"betanmf/internal/solver/validate"
	"betanmf/matrix"
	"betanmf/prepare"
)

// ImputeOptions configures Model.Impute.
type ImputeOptions struct {
	// Weights are those that the model was fitted with, if any.
	Weights mat.Matrix
	// InPlace fills in a dense x itself, and not a copy.
	InPlace bool
	// Threads is the maximum number of CPU threads. Zero means every core.
	Threads int
}

// Imputation is a completed matrix.
type Imputation struct {
	X *matrix.Dense
	// Filled counts the entries that were estimated. Left counts those that stay
	// NaN because the model knows nothing of their sample or their feature.
	Filled, Left int
}

// Impute replaces the missing entries of x by the model's estimates, with the
// preprocessing undone, and leaves the others as they are. x is the matrix that
// Fit or Transform was given, as it was then: not one that InPlace has changed.
func (m *Model) Impute(x mat.Matrix, o ImputeOptions) (*Imputation, error) {
	in := &validate.Input{X: matrix.Of(x), Owned: o.InPlace, Weights: o.Weights, Threads: o.Threads}
	if err := validate.CheckShape(in.X); err != nil {
		return nil, err
	}
	if _, inBlocks := in.X.(*matrix.Blocks); inBlocks {
		return nil, inputerror.Errorf("{Impute} needs the matrix in memory, and this one is read in blocks")
	}
	if m.W == nil || m.H == nil {
		return nil, inputerror.Errorf("the model lacks a factor")
	}
	plan := m.getPlan()
	transposed, features := plan.Transpose, []int(nil)
	if m.Alignment != nil {
		transposed, features = m.Alignment.Transposed, m.Alignment.features
	}
	weights, components := m.W.Gonum(), mat.DenseCopyOf(m.H.Gonum().T())
	if m.Samples == Columns {
		weights, components = components, weights
	}
	rows, cols := in.X.Dims()
	if samples := weights.RawMatrix().Rows; samples != map[bool]int{false: rows, true: cols}[plan.SamplesInColumns != transposed] {
		return nil, inputerror.Errorf("the matrix is %d×%d, and the model has the weights of %d samples; give the matrix that it was made from", rows, cols, samples)
	}

	if err := in.Densify("the completed matrix", "multiply the rows of W and the columns of H that you need"); err != nil {
		return nil, err
	}
	if err := in.LoadWeights(); err != nil {
		return nil, err
	}
	if err := in.MapEntries(func(_, _ int, v float64) float64 {
		if v <= 0 && m.Zeros == ZerosMissing { // a negative entry was clipped to such a zero
			return math.NaN()
		}
		return v
	}); err != nil {
		return nil, err
	}
	mapping, err := plan.Bind(in.X, transposed, features, o.Threads)
	if err != nil {
		return nil, err
	}
	return fillMissing(in, mapping, weights, components), nil
}

// fillMissing estimates the entries that are NaN. Both factors have a column for each component.
func fillMissing(in *validate.Input, mapping *prepare.Mapping, weights, components *mat.Dense) *Imputation {
	x := in.X.(*matrix.Dense)
	seenRow, seenCol := validate.FindObserved(x)
	estimate := func(sample, position int) float64 {
		return floats.Dot(weights.RawRowView(sample), components.RawRowView(position))
	}
	largest := math.MaxFloat64
	if x.Precision() == matrix.F32 {
		largest = math.MaxFloat32
	}
	var unknownCount atomic.Int64
	x.Apply(in.Threads, func(i, j int, v float64) float64 {
		if !math.IsNaN(v) {
			return v
		}
		// The factors of a row or column with no entry are 0, which is no estimate.
		if v = mapping.Restore(matrix.Index{Row: i, Col: j}, estimate); v <= largest && (v > 0 || seenRow[i] && seenCol[j]) {
			return v
		}
		unknownCount.Add(1)
		return math.NaN()
	})
	return &Imputation{X: x, Filled: in.Summary.NaNs.Count - int(unknownCount.Load()), Left: int(unknownCount.Load())}
}
