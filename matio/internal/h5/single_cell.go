package h5

import (
	"cmp"
	"slices"
	"strings"

	"betanmf/internal/hdf5"
	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/internal/optionname"
	"betanmf/matio/internal/core"
	"betanmf/matio/internal/tenx"
)

// This file reads the single-cell formats: AnnData, Cell Ranger's HDF5 and loom.

// These attributes record what AnnData cannot. anndata ignores them, and does not save them again.
const (
	TransposedAttribute       = "betanmf_transposed"         // on the root: X stores the transpose of the matrix
	SamplesInColumnsAttribute = "betanmf_samples_in_columns" // on the root: the samples are the columns of the matrix
	UnlabelledAttribute       = "betanmf_unlabelled"         // on obs or var: the index is only a numbering
)

func hasFlag(o *hdf5.Object, name string) bool { return o.Integers(name) != nil }

func isAnnData(root *hdf5.Object) bool { return root.Get("obs") != nil && root.Get("var") != nil }

func getIndexName(table *hdf5.Object) string { return cmp.Or(table.Text("_index"), "_index") }

// findIndex returns the object that holds the row labels of an AnnData data frame, or nil.
func findIndex(table *hdf5.Object) *hdf5.Object {
	if table == nil || !table.Group { // before version 0.7, a table was a list of records
		return table
	}
	if hasFlag(table, UnlabelledAttribute) {
		return nil
	}
	return table.Get(getIndexName(table))
}

// addAnnData adds items for the matrices of the AnnData object at prefix, which is "" or ends with a slash. It returns
// those that hold measurements, as opposed to embeddings and graphs.
func (h *reader) addAnnData(root *hdf5.Object, prefix string) (layers []core.Item) {
	first := len(h.items)
	index := func(table string) *hdf5.Object { return findIndex(root.Get(prefix + table)) }
	add := func(path, features string) {
		if o := root.Get(prefix + path); o != nil {
			transposed := features == "var" && hasFlag(root, TransposedAttribute)
			h.addMatrix(o, transposed, func(in *core.Result) error {
				in.SamplesInColumns = features == "var" && hasFlag(root, SamplesInColumnsAttribute)
				labels := [2]*hdf5.Object{index("obs"), nil}
				if features != "" {
					labels[1] = index(features)
				}
				return h.applyLabels(in, labels[intmath.Bit(transposed)], labels[intmath.Bit(!transposed)])
			})
		}
	}
	add("X", "var")
	add("raw/X", "raw/var")
	add("raw.X", "raw.var")
	for _, name := range root.Get(prefix + "layers").Names() {
		add("layers/"+name, "var")
	}
	layers = slices.Clone(h.items[first:])
	for _, name := range root.Get(prefix + "obsm").Names() {
		add("obsm/"+name, "")
	}
	for _, table := range []string{"obs", "var"} { // graphs of neighbours
		for _, name := range root.Get(prefix + table + "p").Names() {
			h.addMatrix(root.Get(prefix+table+"p/"+name), false, func(in *core.Result) error { return h.applyLabels(in, index(table), index(table)) })
		}
	}
	return layers
}

// readAnnData reads X, or the matrix that key names. In a MuData file, which has an AnnData object for each modality,
// key begins with the name of the modality.
func (h *reader) readAnnData(root *hdf5.Object, key string) (*core.Result, error) {
	layers, prefix, name := h.addAnnData(root, ""), "", key
	modalities := root.Get("mod").Names()
	for _, modality := range modalities {
		layers = append(layers, h.addAnnData(root, "mod/"+modality+"/")...)
		rest, isNamed := strings.CutPrefix(strings.TrimPrefix(key, "mod/")+"/", modality+"/")
		if isNamed || len(modalities) == 1 {
			prefix, name = "mod/"+modality+"/", strings.TrimSuffix(rest, "/")
		}
	}
	isDefault := key == ""
	for _, path := range []string{name, "layers/" + name, name + "/X", name + ".X", "obsm/" + name, "obsp/" + name, name + "X"} {
		if slices.ContainsFunc(h.items, func(it core.Item) bool { return it.Name == prefix+path }) {
			key = prefix + path
			break
		}
	}
	if key == "" { // an embedding or a graph is read only if key names it
		h.items = layers
	}
	if len(h.items) == 0 {
		return nil, inputerror.Errorf("the AnnData file has no matrix: neither X nor a layer")
	}
	in, err := core.ReadChosen(h.items, key, "AnnData", "matrix")
	if err != nil {
		return nil, err
	}
	if in.Format = "h5ad"; isDefault && key == prefix+"X" && len(layers) > 1 {
		in.Description += optionname.Expand("; {Key} picks another: ") + core.FormatItems(layers[1:])
	}
	return in, nil
}

func isTenx(o *hdf5.Object) bool { return o.Get("barcodes") != nil && o.Get("indptr") != nil }

func (h *reader) readTenx(group *hdf5.Object, featureType string) (*core.Result, error) {
	shape, err := core.ReadIntegers[int32](h.ctx, h.openVector(group.Get("shape"), "shape"))
	if err != nil || len(shape) != 2 {
		return nil, cmp.Or(err, inputerror.Errorf("shape has %d numbers, and should have two", len(shape)))
	}
	rows, cols := int(shape[0]), int(shape[1])
	in, err := h.readSparse(&core.SparseArrays{Rows: rows, Cols: cols, ByColumn: true}, group, "indptr", "indices")
	if err != nil || in.Complex != nil {
		return in, err
	}
	if err := h.applyLabels(in, cmp.Or(group.Get("features/name"), group.Get("gene_names")), group.Get("barcodes")); err != nil {
		return nil, err
	}
	types, err := h.readLabels(group.Get("features/feature_type"), rows)
	if err != nil {
		return nil, err
	}
	names, barcodes := in.X.Labels()
	return tenx.LabelFeatures(in, names, types, barcodes, featureType, h.options.DefaultKey)
}

// labelLoom adds the labels and the sample axis if o is the matrix or a layer of a loom file.
func (h *reader) labelLoom(in *core.Result, root, o *hdf5.Object) error {
	if root.Get("row_attrs") == nil || o.Path != "matrix" && !strings.HasPrefix(o.Path, "layers/") {
		return nil
	}
	in.SamplesInColumns, in.Description = true, in.Description+", genes by cells as in loom"
	return h.applyLabels(in, cmp.Or(root.Get("row_attrs/Gene"), root.Get("row_attrs/var_names")), cmp.Or(root.Get("col_attrs/CellID"), root.Get("col_attrs/obs_names")))
}
