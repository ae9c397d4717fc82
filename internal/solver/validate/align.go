package validate

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/internal/align"
	"betanmf/internal/backend"
	"betanmf/internal/index"
	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/internal/sliceutil"
	"betanmf/internal/solver/hostfactor"
	"betanmf/matrix"
)

const weightsName = "the matrix of weights"

// FixedName returns the name of Options.Fixed in messages.
func (o Options) FixedName() string { return [2]string{"the fixed W", "the fixed H"}[o.FixedSide] }

// GetAxis returns the rows (side W) or the columns (side H) of a. name is the name of a in messages.
func GetAxis(name string, a matrix.Matrix, side backend.Side) align.Axis {
	rows, cols := a.Dims()
	rowLabels, colLabels := a.Labels()
	return align.Axis{Name: fmt.Sprintf("the %s of %s", index.Axis(side == backend.H), name), Length: [2]int{rows, cols}[side], Labels: [2][]string{rowLabels, colLabels}[side]}
}

// getAxis returns an axis of X. If preprocessing removed features, the axis has all of the
// original ones, and selects those that remain.
func (in *Input) getAxis(side backend.Side) align.Axis {
	axis := GetAxis("the matrix", in.X, side)
	if in.Mapping != nil && !in.IsTransform {
		if plan := in.Mapping.Plan; plan.Kept != nil && side != in.SampleSide {
			axis.Length, axis.Labels, axis.Selected = plan.Features, plan.Labels, plan.Kept
		}
	}
	return axis
}

// matchAxis returns, for each row or column of X, its index in reference, which is an axis of
// given. An index is -1 only under align.ByIntersection.
func (in *Input) matchAxis(side backend.Side, given mat.Matrix, reference align.Axis) ([]int, error) {
	target, mode := in.getAxis(side), in.Align
	if _, canHaveLabels := given.(matrix.Matrix); !canHaveLabels {
		mode = align.ByPosition
	}
	result, err := align.Match(target, reference, align.Options{Mode: mode})
	if err != nil {
		return nil, err
	}
	indices := result.SelectIndices(target)
	if result.Note != "" {
		in.AddNote("%s", result.Note)
	}
	if extra := reference.Length - result.MatchCount; extra > 0 {
		in.AddNote("The matrix lacks %d of %s, which were left out.", extra, reference.Name)
	}
	if absent := len(indices) - sliceutil.Count(indices, isMatched); absent > 0 {
		in.AddNote("%d of %s are not among %s.", absent, target.Name, reference.Name)
	}
	return indices, nil
}

func isMatched(i int) bool { return i >= 0 }

// addShape prefixes an error with the shape of the matrix that could not be aligned.
func addShape(name string, a mat.Matrix, err error) error {
	rows, cols := a.Dims()
	return fmt.Errorf("%s is %d×%d: %w", name, rows, cols, err)
}

// alignWeights returns the entry weights in the order of X. An entry that they lack has the weight 0.
func (in *Input) alignWeights() (*matrix.Dense, error) {
	weights, err := convertToDense(weightsName, in.Weights)
	if err != nil {
		return nil, err
	}
	if _, err := CheckAuxiliary(weightsName, weights, in.Threads); err != nil {
		return nil, err
	}
	var indices [2][]int
	for _, side := range backend.Sides {
		if indices[side], err = in.matchAxis(side, in.Weights, GetAxis(weightsName, weights, side)); err != nil {
			return nil, addShape(weightsName, weights, err)
		}
	}
	aligned := *weights
	if rows, cols := weights.Dims(); !slices.Equal(indices[0], index.All(rows)) || !slices.Equal(indices[1], index.All(cols)) {
		aligned = *matrix.Zeros(len(indices[0]), len(indices[1]), weights.Precision())
		aligned.Apply(in.Threads, func(i, j int, _ float64) float64 {
			if min(indices[0][i], indices[1][j]) < 0 {
				return 0
			}
			return weights.At(indices[0][i], indices[1][j])
		})
	}
	aligned.RowLabels, aligned.ColLabels = in.X.Labels()
	return &aligned, nil
}

// findCommonFeatures returns the features of X that the fixed components have, if
// align.ByIntersection excludes the others. Otherwise it returns nil.
func (in *Input) findCommonFeatures() ([]int, error) {
	side := in.FixedSide
	if in.Align != align.ByIntersection || in.Fixed == nil || side == in.SampleSide {
		return nil, nil
	}
	target := GetAxis("the matrix", in.X, side)
	if in.Prepare.Transpose {
		target = GetAxis("the matrix", in.X, side.Other())
	}
	result, err := align.Match(target, GetAxis(in.FixedName(), matrix.Of(in.Fixed), side), align.Options{Mode: in.Align})
	if err != nil || result.MatchCount == target.Length {
		return nil, err
	}
	return slices.DeleteFunc(index.All(target.Length), func(i int) bool { return result.Indices[i] < 0 }), nil
}

// convertToDense returns given in dense storage, unless it is empty or too large.
func convertToDense(name string, given mat.Matrix) (*matrix.Dense, error) {
	if isSparse, _ := matrix.Form(given); isSparse {
		rows, cols := given.Dims()
		if err := memory.Check(8*float64(rows)*float64(cols), "a dense copy of "+name, "check that it is the right matrix"); err != nil {
			return nil, err
		}
	}
	a := matrix.FromGonum(given)
	if err := CheckShape(a); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return a, nil
}

// AlignFactor returns a factor of k components from the user as a row-major matrix of k columns,
// in the order of X. Where it lacks a label of X, an initial factor gets each component's mean,
// and a fixed one is rejected.
func (in *Input) AlignFactor(name string, side backend.Side, given mat.Matrix, k int, isFixed bool) ([]float64, error) {
	a, err := convertToDense(name, given)
	if err != nil {
		return nil, err
	}
	if rows, cols := a.Dims(); [2]int{cols, rows}[side] != k {
		m, n := in.X.Dims()
		expected := [2][2]int{{m, k}, {k, n}}[side]
		return nil, inputerror.Errorf("%s is %d×%d; this matrix and rank need %d×%d", name, rows, cols, expected[0], expected[1])
	}
	axis := GetAxis(name, a, side)
	indices := index.All(axis.Length)
	if !in.IsTransform { // whose components are already in the order of X
		if indices, err = in.matchAxis(side, given, axis); err != nil {
			return nil, addShape(name, a, err)
		}
	}
	present := sliceutil.Filter(indices, isMatched)
	if isFixed && len(present) < len(indices) {
		return nil, inputerror.Errorf("%s fixes the weights of %d of the %d samples; remove the other samples from the matrix", name, len(present), len(indices))
	}
	var selection [2][]int
	selection[side] = present
	a = a.Select(selection[0], selection[1])
	if _, err := CheckAuxiliary(name, a, in.Threads); err != nil {
		return nil, err
	}
	values := mat.DenseCopyOf([2]mat.Matrix{a.Gonum(), a.Gonum().T()}[side]).RawMatrix().Data
	if len(present) == len(indices) {
		return values, nil
	}
	means, completed := hostfactor.Factor{Values: values, K: k, Threads: in.Threads}.ColumnSums(), make([]float64, 0, len(indices)*k)
	floats.Scale(1/float64(len(present)), means)
	for _, i := range indices {
		if i < 0 {
			completed = append(completed, means...)
		} else {
			completed, values = append(completed, values[:k]...), values[k:]
		}
	}
	return completed, nil
}
