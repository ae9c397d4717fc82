package h5

import (
	"cmp"
	"slices"
	"strconv"

	"betanmf/internal/hdf5"
	"betanmf/internal/inputerror"
	"betanmf/internal/sliceutil"
	"betanmf/matio/internal/core"
	"betanmf/matrix"
)

// applyLabels labels a matrix from two datasets, either of which may be nil.
func (h *reader) applyLabels(in *core.Result, rows, cols *hdf5.Object) error {
	m, n := in.Dims()
	rowLabels, rowErr := h.readLabels(rows, m)
	colLabels, colErr := h.readLabels(cols, n)
	matrix.SetLabels(in.X, rowLabels, colLabels)
	return cmp.Or(rowErr, colErr)
}

// readLabels reads n labels, or any number if n is negative. o may hold strings, records or numbers, or be AnnData's
// categorical or nullable array. A missing label is "". It returns nil if o has no labels.
func (h *reader) readLabels(o *hdf5.Object, n int) ([]string, error) {
	switch codes, values := o.Get("codes"), o.Get("values"); {
	case codes != nil:
		return h.readCategories(codes, o.Get("categories"), n)
	case values != nil && !values.Group:
		return h.readMaskedLabels(values, o.Get("mask"), n)
	case o == nil || o.Group:
		return nil, nil
	case len(o.Shape) != 1 || n >= 0 && o.Shape[0] != n:
		return nil, inputerror.Errorf("%s has the shape %v, and should have %d labels", o.Path, o.Shape, n)
	case o.Code == "":
		return o.Texts("index")
	}
	v := h.openVector(o, o.Path)
	if o.Code[0] == 'f' {
		var s core.SparseArrays
		err := s.ReadValues(h.ctx, v, core.Options{Precision: matrix.F64})
		return sliceutil.Map(s.Values.F64, func(number float64) string { return strconv.FormatFloat(number, 'f', -1, 8*v.Dtype.Size) }), err
	}
	integers, err := core.ReadIntegers[int64](h.ctx, v)
	return sliceutil.Map(integers, func(number int64) string { return strconv.FormatInt(number, 10) }), err
}

func (h *reader) readMaskedLabels(values, mask *hdf5.Object, n int) ([]string, error) {
	labels, err := h.readLabels(values, n)
	if err != nil || labels == nil || !isNumericVector(mask) {
		return labels, err
	}
	maskValues, err := h.readLabels(mask, len(labels))
	for i, bit := range maskValues {
		if bit != "0" {
			labels[i] = ""
		}
	}
	return labels, err
}

func (h *reader) readCategories(codes, categories *hdf5.Object, n int) ([]string, error) {
	if categories.Get("codes") != nil {
		return nil, inputerror.Errorf("%s is not a list of labels", categories.Path)
	}
	names, errNames := h.readLabels(categories, -1)
	indices, errCodes := core.ReadIntegers[int32](h.ctx, h.openVector(codes, codes.Path))
	if err := cmp.Or(errNames, errCodes); err != nil || len(indices) != n || slices.ContainsFunc(indices, func(code int32) bool { return int(code) >= len(names) }) {
		return nil, cmp.Or(err, inputerror.Errorf("%s does not have %d labels", codes.Path, n))
	}
	names = slices.Insert(names, 0, "") // the code of a missing label is negative
	return sliceutil.Map(indices, func(code int32) string { return names[max(code, -1)+1] }), nil
}
