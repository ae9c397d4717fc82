package h5

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"betanmf/internal/hdf5"
	"betanmf/internal/inputerror"
	"betanmf/matio/internal/core"
)

// ReadObsColumn is readObs for a file. It returns nil unless the file is AnnData.
func ReadObsColumn(ctx context.Context, src *core.Source, column string) ([][]string, error) {
	_, file, err := openHDF5(src)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if !isAnnData(file.Object) {
		return nil, nil
	}
	rows, err := (&reader{ctx: ctx}).readObs(file.Get("obs"), column)
	return rows, cmp.Or(file.Err(), err)
}

// readObs returns a header, followed by the label of each observation and its cell in the named column of obs. name may
// be empty if there is only one column.
func (h *reader) readObs(obs *hdf5.Object, name string) ([][]string, error) {
	const oldCategories = "__categories" // the group in which anndata 0.7 stores the categories of every column
	if !obs.Group {
		return nil, inputerror.Errorf("its obs is in the layout of anndata before 0.7; read the file with a later one, and write it again")
	}
	names := slices.DeleteFunc(obs.Names(), func(name string) bool { return name == getIndexName(obs) || name == oldCategories })
	if name = strings.TrimPrefix(name, "obs/"); name == "" && len(names) == 1 {
		name = names[0]
	}
	switch {
	case len(names) == 0:
		return nil, inputerror.Errorf("its obs has no columns; give a file that has them")
	case name == "":
		return nil, inputerror.Errorf("more than one column of obs matches; write FILE:COLUMN, with one of %.60q", names)
	case !slices.Contains(names, name):
		return nil, inputerror.Errorf("obs has no column %q; write FILE:COLUMN, with one of %.60q", name, names)
	}
	rowNames := obs.Get(getIndexName(obs))
	shaped := cmp.Or(rowNames.Get("codes"), rowNames.Get("values"), rowNames)
	if shaped == nil || len(shaped.Shape) != 1 {
		return nil, inputerror.Errorf("its obs has no index: the file is corrupt")
	}
	n := shaped.Shape[0]
	labels, errLabels := h.readLabels(rowNames, n)
	var cells []string
	var err error
	if column, categories := obs.Get(name), obs.Get(oldCategories+"/"+name); categories != nil && column != nil {
		cells, err = h.readCategories(column, categories, n)
	} else {
		cells, err = h.readLabels(column, n)
	}
	if len(labels) != n || len(cells) != n || err != nil {
		return nil, cmp.Or(errLabels, err, inputerror.Errorf("the column %q of obs, or its index, holds neither text nor numbers", name))
	}
	rows := [][]string{{"", name}}
	for i, label := range labels {
		rows = append(rows, []string{label, cells[i]})
	}
	return rows, errLabels
}
