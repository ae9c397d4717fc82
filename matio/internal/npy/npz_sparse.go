package npy

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/matio/internal/core"
	"betanmf/matrix"
)

// openVector opens an array as a flat one, after checking its number of dimensions.
func (z archive) openVector(name string, dimensions int) core.Vector {
	h, body, err := z.open(name)
	if err != nil {
		return core.Vector{Err: err}
	}
	t, err := parseDescr(h.descr)
	if err != nil {
		return core.Vector{Err: fmt.Errorf("%s: %w", name, err)}
	}
	length, size := 1.0, int64(z[name].UncompressedSize64)-h.length
	for _, side := range h.shape {
		length *= float64(side)
	}
	switch {
	case len(h.shape) != dimensions:
		err = inputerror.Errorf("%s has shape %.60s, and should have %d dimensions", name, fmt.Sprint(h.shape), dimensions)
	case length*float64(t.Size) != float64(size):
		err = inputerror.Errorf("%s claims %.0f entries of %s, and has %d bytes: the file is truncated or corrupt", name, length, t, size)
	}
	return core.Vector{Name: name, Reader: body, Dtype: t, Length: int(length), Err: err}
}

// readFormat returns the name of the sparse format, such as "csr". It is stored as bytes or as UTF-32.
func (z archive) readFormat() (string, error) {
	_, body, err := z.open("format")
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(body, 64))
	return strings.ReplaceAll(string(text), "\x00", ""), err
}

func (z archive) readSparse(ctx context.Context, o core.Options) (*core.Result, error) {
	kind, err := z.readFormat()
	shape, shapeErr := core.ReadIntegers[int64](ctx, z.openVector("shape", 1))
	if err := cmp.Or(err, shapeErr); err != nil {
		return nil, err
	}
	if len(shape) != 2 {
		return nil, inputerror.Errorf("the sparse array has shape %.60s, and a matrix has two dimensions", fmt.Sprint(shape))
	}
	s := &core.SparseArrays{Rows: int(shape[0]), Cols: int(shape[1]), ByColumn: kind == "csc"}
	if err := core.CheckSparseShape(s.Rows, s.Cols); err != nil {
		return nil, err
	}
	if in, err := z.spoolSparse(ctx, s.Layout(), kind, o); in != nil || err != nil {
		return in, err
	}
	read := func(dimensions int, tasks ...func() error) error {
		return s.ReadConcurrently(ctx, o, z.openVector("data", dimensions), tasks...)
	}
	switch {
	case kind == "csr", kind == "csc", kind == "bsr":
		err = read(1+2*intmath.Bit(kind == "bsr"), core.NewIntegerTask(ctx, z.openVector("indices", 1), &s.Indices), core.NewIntegerTask(ctx, z.openVector("indptr", 1), &s.Starts))
		if err == nil && kind == "bsr" {
			err = z.expandBlocks(s)
		}
	case kind == "coo" && z["coords"] != nil:
		if err = read(1, core.NewIntegerTask(ctx, z.openVector("coords", 2), &s.Indices)); err == nil {
			err = z.splitCoords(s, s.Indices)
		}
	case kind == "coo":
		err = read(1, core.NewIntegerTask(ctx, z.openVector("row", 1), &s.RowIndices), core.NewIntegerTask(ctx, z.openVector("col", 1), &s.Indices))
	case kind == "dia":
		var offsets []int64
		if err = read(2, core.NewIntegerTask(ctx, z.openVector("offsets", 1), &offsets)); err == nil {
			err = z.expandDiagonals(s, offsets)
		}
	default:
		err = inputerror.Errorf("format is %.20q; betanmf reads csr, csc, coo, bsr and dia", kind)
	}
	if err != nil {
		return nil, err
	}
	return s.BuildDescribed(o, "SciPy sparse matrix in "+kind)
}

// spoolSparse is readSparse for a conversion. It returns nil for a matrix that must be read into memory.
func (z archive) spoolSparse(ctx context.Context, l matrix.Layout, kind string, o core.Options) (in *core.Result, err error) {
	names := map[string][]string{"csr": {"data", "indices"}, "csc": {"data", "indices"}, "coo": {"data", "row", "col"}}[kind]
	if kind == "coo" && z["coords"] != nil {
		names = []string{"data", "coords"}
	}
	if o.GetSpool() == nil || names == nil {
		return nil, nil
	}
	vectors, lists := make([]core.Vector, len(names)), make([]core.FileVector, 3)
	for i, name := range names {
		h, _, _ := z.open(name) // openVector reports the error
		if vectors[i] = z.openVector(name, 1+intmath.Bit(name == "coords")); vectors[i].Err != nil || vectors[i].Dtype.IsComplex() || name == "coords" && (h.columnMajor || h.shape[0] != 2) {
			return nil, vectors[i].Err
		}
	}
	if err := core.ForEachRange(o.Threads, len(names), 1, func(i, _ int) (err error) {
		lists[i], err = o.GetSpool().CopyVector(vectors[i])
		return err
	}); err != nil {
		return nil, err
	}
	if names[1] == "coords" {
		lists[1].Length /= 2
		lists[2] = lists[1]
		lists[2].Offset = int64(lists[1].Length * lists[1].Dtype.Size)
	}
	if o.Precision = o.PrecisionFor(lists[0].Dtype); kind == "coo" {
		in, err = (&core.SpooledTriplets{Options: o, Shape: [2]int{l.Rows, l.Cols}, Indices: [2]core.FileVector(lists[1:]), Values: lists[0]}).Build()
	} else {
		in, err = core.StoredMatrix{Values: lists[0], Indices: lists[1]}.OpenSparseInBlocks(ctx, l, o, z.openVector("indptr", 1))
	}
	if err == nil {
		in.DescribeAsSparse("SciPy sparse matrix in " + kind)
	}
	return in, err
}

func (z archive) splitCoords(s *core.SparseArrays, coords []int32) error {
	h, _, err := z.open("coords")
	if err != nil || h.shape[0] != 2 {
		return cmp.Or(err, inputerror.Errorf("coords has shape %v, and should have two rows", h.shape))
	}
	s.RowIndices, s.Indices = coords[:len(coords)/2], slices.Clone(coords[len(coords)/2:])
	for e := 0; h.columnMajor && e < len(s.RowIndices); e++ {
		s.RowIndices[e], s.Indices[e] = coords[2*e], coords[2*e+1]
	}
	return nil
}

// assignPositions converts s to triplets. position maps the coordinates of a value in the array data to its row and
// column.
func assignPositions(s *core.SparseArrays, data arrayHeader, position func(coordinates []int) (row, col int)) error {
	n := s.Values.Len() / (1 + intmath.Bit(s.IsComplex))
	if err := core.CheckEntryMemory(n, 16); err != nil {
		return err
	}
	lines, indices, coordinates := make([]int32, n), make([]int32, n), make([]int, len(data.shape))
	for e := range n {
		if i, j := position(coordinates); uint(i) < uint(s.Rows) && uint(j) < uint(s.Cols) {
			lines[e], indices[e] = int32(i), int32(j)
		} else {
			s.Values.ClearEntry(e, 1+intmath.Bit(s.IsComplex)) // padding
		}
		for step := range coordinates {
			axis := len(coordinates) - 1 - step
			if data.columnMajor {
				axis = step
			}
			if coordinates[axis]++; coordinates[axis] < data.shape[axis] {
				break
			}
			coordinates[axis] = 0
		}
	}
	s.Starts, s.RowIndices, s.Indices = nil, lines, indices
	return nil
}

// expandBlocks converts BSR to triplets.
func (z archive) expandBlocks(s *core.SparseArrays) error {
	data, _, err := z.open("data")
	if err != nil {
		return err
	}
	blocks, height, width := data.shape[0], data.shape[1], data.shape[2]
	if height == 0 || width == 0 || s.Rows%height != 0 || s.Cols%width != 0 {
		return inputerror.Errorf("data has blocks of %d×%d, which do not tile a %d×%d matrix", height, width, s.Rows, s.Cols)
	}
	grid := matrix.Compressed[float32]{Rows: s.Rows / height, Cols: s.Cols / width, Starts: s.Starts, Indices: s.Indices, Values: make([]float32, blocks)}
	if err := grid.Check(); err != nil {
		return err
	}
	rowOf := matrix.AppendMajorIndices(make([]int32, 0, blocks), grid.Starts, 0)
	return assignPositions(s, data, func(coordinates []int) (int, int) {
		return int(rowOf[coordinates[0]])*height + coordinates[1], int(grid.Indices[coordinates[0]])*width + coordinates[2]
	})
}

// expandDiagonals converts DIA to triplets.
func (z archive) expandDiagonals(s *core.SparseArrays, offsets []int64) error {
	data, _, err := z.open("data")
	if err != nil {
		return err
	}
	if len(offsets) != data.shape[0] {
		return inputerror.Errorf("offsets has %d entries, and data has %d diagonals", len(offsets), data.shape[0])
	}
	return assignPositions(s, data, func(coordinates []int) (int, int) {
		return coordinates[1] - int(offsets[coordinates[0]]), coordinates[1]
	})
}
