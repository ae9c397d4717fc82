package prepare

import (
	"betanmf/internal/index"
	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/internal/sliceutil"
	"betanmf/matrix"
)

// Apply prepares the input. If inPlace is true, it takes over the storage of x, which must not be
// used afterwards. Otherwise the result is a copy, unless it equals x.
func (m *Mapping) Apply(x *matrix.Dense, inPlace bool) (*matrix.Dense, error) {
	return apply(m, x, inPlace, true)
}

// ApplySparse is Apply for a sparse input. Every step maps zero to zero.
func (m *Mapping) ApplySparse(x *matrix.Sparse, inPlace bool) (*matrix.Sparse, error) {
	return apply(m, x, inPlace, true)
}

// ApplyBlocks is Apply for an input in blocks, each of which is prepared as it is read.
// x must not be used afterwards.
func (m *Mapping) ApplyBlocks(x *matrix.Blocks) (*matrix.Blocks, error) {
	x, err := apply(m, x, true, true)
	if err != nil {
		return nil, err
	}
	return x, x.CheckPartition()
}

// Arrange is Apply without the normalization. It is for a matrix with the shape of the input, such as the weights.
func (m *Mapping) Arrange(a *matrix.Dense, inPlace bool) (*matrix.Dense, error) {
	return apply(m, a, inPlace, false)
}

// apply selects the features of input, transposes it and, if normalize is true, applies the steps.
func apply[M matrix.Matrix](m *Mapping, input M, inPlace, normalize bool) (result M, err error) {
	if normalize = normalize && len(m.steps) > 0; !normalize && !m.transpose && !m.selectsFeatures() {
		return input, nil
	}
	x, err := m.keepFeatures(input, inPlace)
	if err != nil {
		return result, err
	}
	// Without labels, the selected features could not be identified, so they get their numbers in the input.
	rowLabels, colLabels := x.Labels()
	if sampleLabels, featureLabels := swapIf(rowLabels, colLabels, m.inputInColumns); m.selectsFeatures() && featureLabels == nil {
		rowLabels, colLabels = swapIf(sampleLabels, sliceutil.Map(m.kept, func(j int) string { return index.Label(nil, j) }), m.inputInColumns)
		matrix.SetLabels(x, rowLabels, colLabels)
	}
	if m.transpose {
		x = matrix.TransposeInPlace(x, m.threads)
	}
	if normalize {
		x.Apply(m.threads, func(i, j int, v float64) float64 {
			sample, feature := swapIf(i, j, m.Plan.SamplesInColumns)
			return m.applySteps(sample, m.features[m.kept[feature]], v)
		})
	}
	return x.(M), nil
}

// keepFeatures returns the selected features of x, as a copy unless inPlace is true.
func (m *Mapping) keepFeatures(x matrix.Matrix, inPlace bool) (matrix.Matrix, error) {
	rowCount, colCount := x.Dims()
	if samples, features := swapIf(rowCount, colCount, m.inputInColumns); samples != m.sampleCount || features != m.featureCount {
		return nil, inputerror.Errorf("the matrix is %d×%d, which is not the shape of the one that was measured", rowCount, colCount)
	}
	checkCopy := func(bytes int) error {
		return memory.Check(float64(bytes), "a prepared copy of the matrix", "let it be prepared in place, which {Impute} prevents")
	}
	rows, cols := swapIf(nil, m.kept, m.inputInColumns)
	if dense, isDense := x.(*matrix.Dense); isDense && !inPlace {
		if err := checkCopy(m.sampleCount * len(m.kept) * x.Precision().Bytes()); err != nil {
			return nil, err
		}
		return dense.Select(rows, cols), nil
	}
	if sparse, isSparse := x.(*matrix.Sparse); isSparse && inPlace {
		x = new(*sparse)
		sparse.Clear()
	} else if isSparse {
		if err := checkCopy(x.Bytes()); err != nil {
			return nil, err
		}
		x = sparse.Copy(x.Precision())
	}
	if m.selectsFeatures() {
		x = matrix.Keep(x, rows, cols)
	}
	return x, nil
}
