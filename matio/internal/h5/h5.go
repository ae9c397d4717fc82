// Package h5 reads the formats that are built on HDF5: plain datasets, AnnData, MuData, loom, 10x and MATLAB 7.3.
package h5

import (
	"cmp"
	"context"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"betanmf/internal/hdf5"
	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/matio/internal/core"
)

const (
	magic    = "\x89HDF\r\n\x1a\n"
	maxDepth = 16
)

// Matches reports whether head begins an HDF5 file. The signature may follow a 512-byte user block, as in MATLAB's
// files.
func Matches(head []byte) bool {
	return core.MatchPrefix(magic)(head) || len(head) > 512 && core.MatchPrefix(magic)(head[512:])
}

// reader lists and reads the matrices of an HDF5 file.
type reader struct {
	ctx          context.Context
	options      core.Options
	file         *io.SectionReader
	keptFile     *core.SharedFile // nil if no matrix can be read in blocks
	items        []core.Item
	visitedCount int
}

func Read(ctx context.Context, src *core.Source, o core.Options) (in *core.Result, err error) {
	head, err := src.PeekHead()
	if err != nil {
		return nil, err
	}
	matlab := core.MatchPrefix("MATLAB")(head)
	stored, file, err := openHDF5(src)
	if err != nil {
		return nil, err
	}
	h := &reader{ctx: ctx, options: o, file: io.NewSectionReader(stored, 0, src.ContentSize), keptFile: src.Reopen(o)}
	if h.keptFile != nil {
		h.keptFile.OnClose = file.Close
	} else {
		defer file.Close()
	}
	switch key := strings.Trim(o.Key, "/"); {
	case matlab:
		in, err = h.readMATLAB(file.Object, key)
	case isAnnData(file.Object):
		in, err = h.readAnnData(file.Object, cmp.Or(key, strings.Trim(o.DefaultKey, "/")))
	default:
		in, err = h.readPlain(file.Object, key)
	}
	// An object that failed to open may have been the labels, or a second matrix.
	return in, cmp.Or(file.Err(), err)
}

// openHDF5 returns the content of src both as an uncompressed file and as opened by libhdf5.
func openHDF5(src *core.Source) (*os.File, *hdf5.File, error) {
	if err := hdf5.Load(); err != nil {
		return nil, nil, err
	}
	stored, err := src.ToFile()
	if err != nil {
		return nil, nil, err
	}
	file, err := hdf5.Open(stored.Name())
	return stored, file, err
}

// walk calls visit for each member of group, and descends into the groups for which it returns true.
func (h *reader) walk(group *hdf5.Object, depth int, visit func(*hdf5.Object) bool) error {
	for _, name := range group.Names() {
		if h.visitedCount++; h.visitedCount > hdf5.MaxMembers {
			return inputerror.Errorf("the file has over %d groups and datasets; give the matrix's path with {Key}", hdf5.MaxMembers)
		}
		if member := group.Get(name); member != nil && visit(member) && member.Group && depth < maxDepth {
			if err := h.walk(member, depth+1, visit); err != nil {
				return err
			}
		}
	}
	return h.ctx.Err()
}

// listItems calls visit for the object at path. If that adds no item, it walks the whole file.
func (h *reader) listItems(root *hdf5.Object, path string, visit func(*hdf5.Object) bool) error {
	if named := root.Get(path); named != nil {
		if visit(named); len(h.items) > 0 {
			return nil
		}
	}
	return h.walk(root, 0, visit)
}

func (h *reader) readPlain(root *hdf5.Object, key string) (*core.Result, error) {
	kind, featureType := "HDF5", ""
	if isTenx(root.Get("matrix")) && root.Get(key) == nil {
		key, featureType = "matrix", key
	}
	if err := h.listItems(root, key, func(o *hdf5.Object) bool {
		switch {
		case isTenx(o):
			kind, h.items = "10x HDF5", append(h.items, core.Item{Name: o.Path, Read: func() (*core.Result, error) { return h.readTenx(o, featureType) }})
		case o.Text("pandas_type") != "":
			h.items = append(h.items, core.Item{Name: o.Path, UnreadableKind: "a pandas table, to be saved with to_parquet or to_csv"})
		default:
			return !h.addMatrix(o, false, func(in *core.Result) error { return h.labelLoom(in, root, o) })
		}
		return false
	}); err != nil {
		return nil, err
	}
	if key == "" && root.Get("row_attrs") != nil && root.Get("matrix") != nil {
		key = cmp.Or(h.options.DefaultKey, "matrix")
	}
	in, err := core.ReadChosen(h.items, cmp.Or(key, h.options.SelectKey(h.items)), "", "matrix")
	if err == nil {
		in.Description = kind + in.Description
	}
	return in, err
}

// addMatrix adds an item for o if it is a dataset or a sparse matrix, and reports whether it is. label is called on the
// result. If transposed is true, o stores the transpose.
func (h *reader) addMatrix(o *hdf5.Object, transposed bool, label func(*core.Result) error) bool {
	withLabels := func(in *core.Result, err error) (*core.Result, error) {
		if err == nil && in.Complex == nil {
			err = label(in)
		}
		return in, err
	}
	kind := strings.TrimSuffix(cmp.Or(o.Text("encoding-type"), o.Text("h5sparse_format")), "_matrix")
	switch {
	case o.Group && (kind == "csr" || kind == "csc"):
		shape := append(o.Integers("shape"), o.Integers("h5sparse_shape")...)
		h.items = append(h.items, core.NewNumericItem(o.Path, shape, func() (*core.Result, error) {
			if len(shape) != 2 {
				return nil, inputerror.Errorf("shape has %d numbers, and should have two", len(shape))
			}
			return withLabels(h.readSparse(&core.SparseArrays{Rows: shape[intmath.Bit(transposed)], Cols: shape[intmath.Bit(!transposed)], ByColumn: (kind == "csc") != transposed}, o, "indptr", "indices"))
		}))
	case o.Group:
		return false
	case o.Code == "":
		h.items = append(h.items, core.Item{Name: o.Path, UnreadableKind: "text or records"})
	default:
		h.items = append(h.items, core.NewNumericItem(o.Path, o.Shape, func() (*core.Result, error) { return withLabels(h.readDense(o, transposed)) }))
	}
	return true
}

func isNumericVector(o *hdf5.Object) bool { return o != nil && o.Code != "" && len(o.Shape) == 1 }

// openVector opens a one-dimensional numeric dataset. name identifies it in errors.
func (h *reader) openVector(o *hdf5.Object, name string) core.Vector {
	if !isNumericVector(o) {
		return core.Vector{Err: inputerror.Errorf("%s is missing, or is not a list of numbers", name)}
	}
	next, err := o.Numbers(h.options.Threads)
	return core.Vector{Name: name, Reader: core.NewGeneratorReader(next), Dtype: core.HostDtype(o.Code), Length: o.Shape[0], Err: err}
}

// openFileVector returns a numeric dataset as a vector in h.keptFile.
func (h *reader) openFileVector(o *hdf5.Object) (n core.FileVector, err error) {
	n = core.FileVector{Name: path.Base(o.Path), Dtype: core.HostDtype(o.Code), Length: o.Shape[0], File: h.keptFile}
	if len(o.Shape) == 2 {
		n.Length *= o.Shape[1]
	}
	var isContiguous bool
	if n.Offset, isContiguous = h.findOffset(o); !isContiguous && h.keptFile != nil {
		n.Chunks, err = o.Reader()
	}
	return n, err
}

// findOffset returns the file offset of a numeric dataset, and whether the file holds all of it contiguously.
func (h *reader) findOffset(o *hdf5.Object) (offset int64, isContiguous bool) {
	offset, isContiguous = o.Offset()
	return offset, isContiguous && float64(offset)+o.Entries()*float64(core.HostDtype(o.Code).Size) <= float64(h.file.Size())
}

// readDense reads a dataset of two or three dimensions, or its transpose.
func (h *reader) readDense(o *hdf5.Object, transposed bool) (*core.Result, error) {
	shape := slices.Clone(o.Shape)
	if transposed {
		slices.Reverse(shape)
	}
	return core.ReadMatrixOrCube(shape, transposed, h.options, func(a core.Array) (*core.Result, error) { return h.readArray(o, a) })
}

// readArray reads a dataset as the matrix a, which has the same entries in the same order.
func (h *reader) readArray(o *hdf5.Object, a core.Array) (_ *core.Result, err error) {
	if a.Dtype = core.HostDtype(o.Code); len(o.Shape) == 2 { // a cube is not read in blocks
		if a.InFile, err = h.openFileVector(o); err != nil {
			return nil, err
		}
	}
	if offset, isContiguous := h.findOffset(o); isContiguous {
		body := io.NewSectionReader(h.file, offset, int64(a.ByteCount()))
		a.SampleReader = body
		return a.ReadDescribed(h.ctx, body, h.options, "dense")
	}
	next, err := o.Numbers(h.options.Threads)
	if err != nil {
		return nil, err
	}
	return a.ReadDescribed(h.ctx, core.NewGeneratorReader(next), h.options, "dense")
}

// readSparse reads the arrays of group into s, whose shape must be set. starts and indices name the datasets.
func (h *reader) readSparse(s *core.SparseArrays, group *hdf5.Object, starts, indices string) (*core.Result, error) {
	if in, err := h.openSparseInBlocks(s, group, starts, indices); in != nil || err != nil {
		return in, err
	}
	open := func(name string) core.Vector { return h.openVector(group.Get(name), name) }
	if err := s.ReadConcurrently(h.ctx, h.options, open("data"), core.NewIntegerTask(h.ctx, open(indices), &s.Indices), core.NewIntegerTask(h.ctx, open(starts), &s.Starts)); err != nil {
		return nil, err
	}
	return s.BuildDescribed(h.options, "sparse")
}

// openSparseInBlocks is readSparse for a matrix that stays in the file. It returns nil for any other.
func (h *reader) openSparseInBlocks(s *core.SparseArrays, group *hdf5.Object, starts, indices string) (*core.Result, error) {
	data, indexDataset := group.Get("data"), group.Get(indices)
	if h.keptFile == nil || !isNumericVector(data) || !isNumericVector(indexDataset) {
		return nil, nil
	}
	var stored core.StoredMatrix
	var errs [2]error
	stored.Values, errs[0] = h.openFileVector(data)
	stored.Indices, errs[1] = h.openFileVector(indexDataset)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	in, err := stored.OpenSparseInBlocks(h.ctx, s.Layout(), h.options, h.openVector(group.Get(starts), starts))
	if in != nil {
		in.DescribeAsSparse("sparse")
	}
	return in, err
}
