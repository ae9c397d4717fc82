package export

import (
	"os"
	"strconv"

	"betanmf/internal/hdf5"
	"betanmf/internal/intmath"
	"betanmf/matio/internal/core"
	"betanmf/matio/internal/h5"
	"betanmf/matrix"
)

// WriteAnnData writes x to file as AnnData, and returns a description of the output. The samples
// become its observations, unless that would make the rows of a dense X too long.
func WriteAnnData(file *os.File, x matrix.Matrix, samplesInColumns bool, o core.Options) (string, error) {
	e, err := newExporter(file, x, o)
	if err != nil {
		return "", err
	}
	rows, cols := e.x.Dims()
	sparse, transposed := e.x.IsSparse() || core.IsMostlyZero(e.nonzeroCount, rows*cols) && max(rows, cols) <= matrix.MaxDimension, samplesInColumns
	if !sparse {
		transposed = e.chooseByColumn(transposed)
	} else if err := e.shortenMajorVectors(); err != nil {
		return "", err
	}
	shape, labels := [2]int{rows, cols}, [2][]string{e.x.RowLabels, e.x.ColLabels}
	obs, vars := intmath.Bit(transposed), intmath.Bit(!transposed)
	var values, indices, starts int64
	err = hdf5.Create(e.file.Name(), func(root hdf5.Node) {
		setEncoding(root, "anndata", "0.1.0")
		setFlag(root, h5.TransposedAttribute, transposed)
		setFlag(root, h5.SamplesInColumnsAttribute, samplesInColumns)
		addIndex(root.Group("obs"), shape[obs], labels[obs])
		addIndex(root.Group("var"), shape[vars], labels[vars])
		var x hdf5.Node
		if !sparse {
			x, values = root.Array("X", e.dtype().Code, shape[obs], shape[vars])
			setEncoding(x, "array", "0.2.0")
			return
		}
		x = root.Group("X")
		setEncoding(x, map[bool]string{true: "csr_matrix", false: "csc_matrix"}[e.x.ByColumn() == transposed], "0.1.0")
		x.SetIntegers("shape", int64(shape[obs]), int64(shape[vars]))
		majorCount, _ := e.x.MajorMinorDims()
		_, starts = x.Array("indptr", "i8", majorCount+1)
		_, values = x.Array("data", e.dtype().Code, e.nonzeroCount)
		_, indices = x.Array("indices", "i4", e.nonzeroCount)
	})
	switch {
	case err != nil:
		return "", err
	case sparse:
		return e.describe("sparse AnnData matrix", e.x.ByColumn()), e.writeSparse(values, indices, starts)
	}
	return e.describe("dense AnnData matrix", transposed), e.writeDense(values, transposed)
}

func setEncoding(n hdf5.Node, kind, version string) {
	n.SetText("encoding-type", kind)
	n.SetText("encoding-version", version)
}

func setFlag(n hdf5.Node, name string, isSet bool) {
	if isSet {
		n.SetIntegers(name, 1)
	}
}

// addIndex makes a group an AnnData data frame that has an index and no columns.
func addIndex(table hdf5.Node, n int, labels []string) {
	setEncoding(table, "dataframe", "0.2.0")
	table.SetText("_index", "_index")
	table.SetIntegers("column-order")
	setFlag(table, h5.UnlabelledAttribute, labels == nil)
	label := strconv.Itoa
	if labels != nil {
		label = func(i int) string { return labels[i] }
	}
	setEncoding(table.Texts("_index", n, label), "string-array", "0.2.0")
}
