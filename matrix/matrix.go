// Package matrix holds labelled matrices, dense or sparse, in single or double
// precision.
//
// Every matrix here is a gonum mat.Matrix, and Of and FromGonum take any of
// gonum's. Indices count from 0 in code and from 1 in messages.
package matrix

import (
	"fmt"
	"strconv"

	"gonum.org/v1/gonum/mat"
)

// Float is an element type.
type Float interface{ float32 | float64 }

// Matrix is a *Dense, a *Sparse or a *Blocks.
type Matrix interface {
	mat.Matrix
	// Precision returns the type of the storage.
	Precision() Precision
	// Labels returns RowLabels and ColLabels.
	Labels() (rows, cols []string)
	// Bytes returns the size of the storage.
	Bytes() int
	// Summarize reads the entries once, on up to threads threads (0 means every core).
	Summarize(threads int) Summary
	// Apply replaces each stored entry by the result of change.
	Apply(threads int, change func(i, j int, v float64) float64)
	// FormatIndex names an entry for a message, as in `row 3 ("TP53"), column 2`.
	FormatIndex(Index) string
}

// Of returns a as a Matrix. A *Sparse, a *Blocks and their transposes keep their storage, and any other matrix goes
// through FromGonum.
func Of(a mat.Matrix) Matrix {
	switch view := a.(type) {
	case *Sparse, *Blocks:
		return a.(Matrix)
	case mat.Transpose:
		switch view.Matrix.(type) {
		case *Sparse, *Blocks:
			return TransposeInPlace(view.Matrix.(Matrix), 0)
		}
	}
	return FromGonum(a)
}

// Form reports whether x stores only some of its entries, and whether the others are missing.
func Form(x mat.Matrix) (sparse, implicitMissing bool) {
	switch x := x.(type) {
	case *Sparse:
		return true, x.implicitMissing
	case *Blocks:
		return x.sparse, x.implicitMissing
	}
	return false, false
}

// Err returns x.Err() if x is a *Blocks, and otherwise nil.
func Err(x mat.Matrix) error {
	if b, ok := x.(*Blocks); ok {
		return b.Err()
	}
	return nil
}

// Stored returns the number of entries that x stores.
func Stored(x mat.Matrix) int {
	if counted, ok := x.(interface{ Stored() int }); ok {
		return counted.Stored()
	}
	rows, cols := x.Dims()
	return rows * cols
}

// Copy returns a copy of x in precision p, in the same kind of storage.
func Copy(x Matrix, p Precision) Matrix {
	switch x := x.(type) {
	case *Sparse:
		return x.Copy(p)
	case *Blocks:
		return x.Copy(p)
	}
	return x.(*Dense).Copy(p)
}

func formatIndex(position Index, rowLabels, colLabels []string) string {
	name := func(axis string, i int, labels []string) string {
		if i < len(labels) {
			return fmt.Sprintf("%s %d (%.60q)", axis, i+1, labels[i])
		}
		return axis + " " + strconv.Itoa(i+1)
	}
	return name("row", position.Row, rowLabels) + ", " + name("column", position.Col, colLabels)
}

// SetLabels sets the RowLabels and ColLabels of x.
func SetLabels(x Matrix, rows, cols []string) {
	switch x := x.(type) {
	case *Dense:
		x.RowLabels, x.ColLabels = rows, cols
	case *Sparse:
		x.RowLabels, x.ColLabels = rows, cols
	case *Blocks:
		x.RowLabels, x.ColLabels = rows, cols
	}
}

// TransposeInPlace calls the TransposeInPlace method of x.
func TransposeInPlace(x Matrix, threads int) Matrix {
	switch x := x.(type) {
	case *Sparse:
		return x.TransposeInPlace()
	case *Blocks:
		return x.TransposeInPlace()
	}
	return x.(*Dense).TransposeInPlace(threads)
}

// Keep calls the Keep method of x.
func Keep(x Matrix, rows, cols []int) Matrix {
	switch x := x.(type) {
	case *Sparse:
		return x.Keep(rows, cols)
	case *Blocks:
		return x.Keep(rows, cols)
	}
	return x.(*Dense).Keep(rows, cols)
}
