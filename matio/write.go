package matio

import (
	"io"

	"betanmf/internal/inputerror"
	"betanmf/matio/internal/npy"
	"betanmf/matio/internal/table"
	"betanmf/matrix"
)

// Format is a format that Write supports. It is also the file extension.
type Format string

// The formats. NPY holds no labels.
const (
	CSV Format = "csv"
	TSV Format = "tsv"
	NPY Format = "npy"
)

// Check returns the error that Write would give for an unknown format.
func (f Format) Check() error {
	if f != CSV && f != TSV && f != NPY {
		return inputerror.NewOptionError("Format", f, "csv, tsv or npy", "unknown format %q; {Format} takes csv, tsv or npy", f)
	}
	return nil
}

// Write writes x so that Read, with x's precision and no other option, returns it exactly. A table has one header row
// and one label column; absent labels are numbered from 1. It uses up to threads threads (0 means every core).
func Write(w io.Writer, x *matrix.Dense, f Format, threads int) error {
	rows, cols := x.Dims()
	if x.RowLabels != nil && len(x.RowLabels) != rows || x.ColLabels != nil && len(x.ColLabels) != cols {
		return inputerror.Errorf("the matrix is %d×%d, but has %d row labels and %d column labels", rows, cols, len(x.RowLabels), len(x.ColLabels))
	}
	switch f {
	case CSV:
		return table.Write(w, x, ',', threads)
	case TSV:
		return table.Write(w, x, '\t', threads)
	case NPY:
		return npy.Write(w, x)
	}
	return f.Check()
}

// WriteText writes rows of strings as TSV if f is TSV, and otherwise as CSV. Each string is quoted
// and escaped as a label is, so that a spreadsheet does not run it as a formula.
func WriteText(w io.Writer, rows [][]string, f Format) error {
	if f == TSV {
		return table.WriteTexts(w, rows, '\t')
	}
	return table.WriteTexts(w, rows, ',')
}
