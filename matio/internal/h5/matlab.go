package h5

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"betanmf/internal/hdf5"
	"betanmf/internal/inputerror"
	"betanmf/matio/internal/core"
)

var matNumericClass = regexp.MustCompile(`^(double|single|logical|u?int\d+)$`)

// readMATLAB reads a file of version 7.3, which is HDF5 with each array transposed.
func (h *reader) readMATLAB(root *hdf5.Object, key string) (*core.Result, error) {
	if err := h.listItems(root, strings.ReplaceAll(key, ".", "/"), h.addVariable); err != nil {
		return nil, err
	}
	in, err := core.ReadChosen(h.items, cmp.Or(key, h.options.SelectKey(h.items)), "MATLAB 7.3", "variable")
	if err == nil {
		in.Format = "mat"
	}
	return in, err
}

// addVariable adds an item for a variable, or returns true for a struct whose fields should be visited.
func (h *reader) addVariable(o *hdf5.Object) bool {
	name, class, rows := strings.ReplaceAll(o.Path, "/", "."), o.Text("MATLAB_class"), o.Integers("MATLAB_sparse")
	it := core.Item{Name: name}
	switch {
	case strings.HasPrefix(name, "#"): // internal storage of cell arrays and objects
		return false
	case o.Group && class == "struct":
		return true
	case o.Integers("MATLAB_empty") != nil:
		it.UnreadableKind = "empty"
	case o.Group && rows != nil:
		starts := o.Get("jc")
		if starts == nil || len(starts.Shape) != 1 {
			it.UnreadableKind = "a corrupt sparse matrix"
			break
		}
		it = core.NewNumericItem(name, []int{rows[0], starts.Shape[0] - 1}, func() (*core.Result, error) {
			if o.Get("data") == nil {
				return nil, inputerror.Errorf("the sparse matrix has no entries")
			}
			return h.readSparse(&core.SparseArrays{Rows: rows[0], Cols: starts.Shape[0] - 1, ByColumn: true}, o, "jc", "ir")
		})
	case o.Code == "" || !matNumericClass.MatchString(class):
		it.UnreadableKind = "not an array of numbers"
	default:
		shape := slices.Clone(o.Shape)
		slices.Reverse(shape)
		it = core.NewNumericItem(name, shape, func() (*core.Result, error) { return h.readDense(o, true) })
	}
	h.items = append(h.items, it)
	return false
}
