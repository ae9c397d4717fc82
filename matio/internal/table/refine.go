package table

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"
	"gonum.org/v1/gonum/mat"

	"betanmf/internal/index"
	"betanmf/internal/inputerror"
	"betanmf/internal/optionname"
	"betanmf/internal/sliceutil"
	"betanmf/matio/internal/core"
	"betanmf/matrix"
)

// Refine runs after the reader of any format. It applies the labels and numeric codes in o, and excludes the rows and
// columns that are not data.
func Refine(in *core.Result, o core.Options) error {
	if in.Complex != nil {
		return nil
	}
	hasCodes := o.GetCodes().ReplaceNumbers(in.X, o.Threads)
	if len(o.AsMissing) > 0 {
		in.AddNotice("read %q as missing", o.AsMissing)
	}
	if len(o.AsZero) > 0 {
		in.AddNotice("read %q as 0", o.AsZero)
	}
	if err := applyLabels(in, o); err != nil {
		return err
	}
	axes := newAxes(in)
	if err := dropRequested(in, axes, o.Table); err != nil {
		return err
	}
	if t := in.Table; t != nil && !t.IsAllData && !o.Table.KeepAll {
		if err := excludeNonData(in, axes); err != nil {
			return err
		}
	}
	hasExclusions := len(axes[0].excluded)+len(axes[1].excluded) > 0
	if hasExclusions {
		rows, cols := axes[0].listKept(axes[0].length), axes[1].listKept(axes[1].length)
		if len(rows) == 0 || len(cols) == 0 {
			return inputerror.Errorf("no row or no column is left; check {Table.Drop} and {Table.DropRows}")
		}
		in.X = matrix.Keep(in.X, rows, cols)
		if len(rows) < axes[0].length {
			in.Image = core.ImageShape{}
		}
	}
	return cmp.Or(describeMissing(in, hasCodes || hasExclusions, o), matrix.Err(in.X))
}

// applyLabels applies Options.RowLabels and Options.ColLabels.
func applyLabels(in *core.Result, o core.Options) error {
	var labels [2][]string
	labels[0], labels[1] = in.X.Labels()
	rows, cols := in.Dims()
	for axis, given := range [2][]string{o.RowLabels, o.ColLabels} {
		name, field, count := [2]string{"row", "column"}[axis], optionname.Format([2]string{"RowLabels", "ColLabels"}[axis]), [2]int{rows, cols}[axis]
		switch {
		case given == nil:
			continue
		case len(given) == count+1:
			in.AddNotice("left out %.40q of %s, as a header", given[0], field)
		case len(given) != count:
			return inputerror.Errorf("%s has %s, and the matrix is %d×%d; give a label for each %s", field, english.Plural(len(given), "label", ""), rows, cols, name)
		}
		labels[axis] = given[len(given)-count:]
	}
	matrix.SetLabels(in.X, labels[0], labels[1])
	return nil
}

// describeMissing adds the number of a table's missing entries to the description, and checks its dashes. hasChanged is
// true if the parser's count is out of date.
func describeMissing(in *core.Result, hasChanged bool, o core.Options) error {
	t := in.Table
	if t == nil {
		return nil
	}
	if t.DashCount > 0 || hasChanged && (t.MissingCount > 0 || len(o.AsMissing) > 0) {
		summary := in.X.Summarize(o.Threads)
		t.MissingCount, t.DashCount = summary.NaNs.Count, min(t.DashCount, summary.NaNs.Count)
		// A table that writes zeros as 0 does not also write them as dashes.
		if dash := quoteArgument(t.Dash); t.DashCount > 0 && summary.Zeros.Count == 0 {
			return inputerror.Errorf("%s a dash and none is 0, so a dash may be a spreadsheet's zero or a missing entry; give {AsZero=%s} or {AsMissing=%[2]s}",
				english.Plural(t.DashCount, "cell is", "cells are"), dash)
		} else if t.DashCount > 0 {
			in.AddNotice("read %s as missing ({AsZero=%s} reads a dash as 0)", english.Plural(t.DashCount, "dash", "dashes"), dash)
		}
	}
	if t.MissingCount > 0 {
		in.Description += "; " + english.Plural(t.MissingCount, "missing entry", "missing entries")
	}
	return nil
}

// tableAxis is the rows or the columns of a matrix that has been read, and which of them are excluded.
type tableAxis struct {
	vectors   mat.Matrix // the matrix or its transpose, with a row for each index of the axis
	length    int
	labels    []string
	noun      string
	dropField string
	// fileIndices has the index in the file of each column of a table, and is nil for other axes.
	fileIndices []int
	excluded    map[int]bool
}

func newAxes(in *core.Result) [2]*tableAxis {
	x := in.X
	rows, cols := x.Dims()
	rowLabels, colLabels := x.Labels()
	axes := [2]*tableAxis{
		{vectors: x, length: rows, labels: rowLabels, noun: "row", dropField: "Table.DropRows", excluded: map[int]bool{}},
		{vectors: x.T(), length: cols, labels: colLabels, noun: "column", dropField: "Table.Drop", excluded: map[int]bool{}},
	}
	if in.Table != nil {
		axes[1].fileIndices = in.Table.DataColumns
	}
	return axes
}

// listKept returns the first indices that are not excluded, up to a limit.
func (a *tableAxis) listKept(limit int) []int {
	kept := index.All(min(limit+len(a.excluded), a.length))
	if len(a.excluded) == 0 {
		return kept
	}
	return slices.DeleteFunc(kept, func(i int) bool { return a.excluded[i] })
}

// getNumber returns the 1-based number that identifies index i in TableOptions.Drop or DropRows.
func (a *tableAxis) getNumber(i int) int {
	if a.fileIndices != nil {
		return a.fileIndices[i] + 1
	}
	return i + 1
}

func (a *tableAxis) getName(i int) string {
	if a.labels == nil || a.labels[i] == "" {
		return fmt.Sprintf("%s %d", a.noun, a.getNumber(i))
	}
	return fmt.Sprintf("%s %d (%.40q)", a.noun, a.getNumber(i), a.labels[i])
}

// exclude marks indices as excluded, and adds a notice. format has one verb, for their names.
func exclude(in *core.Result, a *tableAxis, indices []int, format string) {
	if len(indices) == 0 {
		return
	}
	for _, i := range indices {
		a.excluded[i] = true
	}
	in.AddNotice(format, sliceutil.FormatFirst(indices, maxListedNames, a.getName))
}

// dropRequested applies o.DropRows. It also applies o.Drop, except to a table, whose reader has done so.
func dropRequested(in *core.Result, axes [2]*tableAxis, o core.TableOptions) error {
	if in.Table != nil {
		o.Drop = nil
	}
	for axis, names := range [2][]string{o.DropRows, o.Drop} {
		a := axes[axis]
		var dropped []int
		for _, name := range names {
			if in.Table != nil && slices.Contains(in.Table.SkippedRows, name) {
				in.AddNotice("dropped row %.40q", name)
				continue
			}
			indices := findIndices(a.labels, a.length, name)
			if indices == nil {
				return inputerror.Errorf("there is no %s %q to drop; give %s one label, or a number from 1 to %d, and repeat it for more", a.noun, name, optionname.Format(a.dropField), a.length)
			}
			dropped = append(dropped, indices...)
		}
		exclude(in, a, dropped, "dropped %s")
	}
	return nil
}
