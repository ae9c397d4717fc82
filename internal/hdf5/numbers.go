package hdf5

import (
	"bytes"
	"slices"

	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/internal/sliceutil"
)

const (
	layoutChunked, layoutVirtual = 2, 3

	// slabBytes is the minimum number of bytes that Numbers reads at once.
	slabBytes = 2 << 20
)

// storage describes the layout of a dataset in its file.
type storage struct {
	bytes   uint64
	chunk   []int // the chunk shape, or nil if it is not chunked
	filters []int32
}

// inspectStorage returns the layout of a dataset, or an error if its data is external, unwritten or needs a missing
// filter.
func (o *Object) inspectStorage() (s storage, err error) {
	list := o.file.track(c.H5Dget_create_plist(o.id))
	layout := c.H5Pget_layout(list)
	switch {
	case layout < 0:
		return s, o.newCorruptError()
	case layout == layoutVirtual || c.H5Pget_external_count(list) != 0:
		return s, inputerror.Errorf("%.80q keeps its data in other files, which betanmf does not open; copy it into one, as h5repack does", o.Path)
	case layout == layoutChunked:
		var dims [maxRank]uint64
		s.chunk = sliceutil.Map(dims[:max(c.H5Pget_chunk(list, maxRank, &dims[0]), 0)], func(side uint64) int { return int(side) })
		if len(s.chunk) != len(o.Shape) || slices.Contains(s.chunk, 0) {
			return s, o.newCorruptError()
		}
	}
	for i := range c.H5Pget_nfilters(list) {
		var name [64]byte
		filter := c.H5Pget_filter2(list, uint32(i), new(uint32), new(uintptr), nil, uintptr(len(name)), &name[0], nil)
		if s.filters = append(s.filters, filter); c.H5Zfilter_avail(filter) <= 0 {
			title, _, _ := bytes.Cut(name[:], []byte{0})
			return s, inputerror.Errorf("%.80q is compressed by the filter %d (%q), which libhdf5 lacks; set HDF5_PLUGIN_PATH to its plug-in's directory, or save the file with gzip", o.Path, filter, title)
		}
	}
	if s.bytes = c.H5Dget_storage_size(o.id); s.bytes == 0 && o.Entries() > 0 {
		return s, inputerror.Errorf("%.80q has the shape %v, but nothing was ever written to it", o.Path, o.Shape)
	}
	return s, nil
}

// Offset returns the file offset of a dataset. isContiguous is true if the bytes there are exactly those that Numbers
// returns.
func (o *Object) Offset() (offset int64, isContiguous bool) {
	runOnLibraryThread(func() {
		_, err := o.inspectStorage()
		offset = c.H5Dget_offset(o.id)
		isContiguous = err == nil && offset > 0 && c.H5Tequal(o.stored, o.native) > 0
	})
	return offset, isContiguous
}

// Numbers returns a function that yields the entries of a numeric dataset of up to three dimensions in row-major order.
// Each call returns the next slab, or an empty slice at the end. It decompresses on up to threads threads (0 means every
// core).
func (o *Object) Numbers(threads int) (func() ([]byte, error), error) {
	r, err := o.Reader()
	if err != nil {
		return nil, err
	}
	if o.Entries() == 0 {
		return func() ([]byte, error) { return nil, nil }, nil
	}
	// A slab has whole chunks where possible, so that each is decompressed once.
	step := max(slabBytes/(r.width*r.size), 1)
	step = min((step+r.chunkShape[0]-1)/r.chunkShape[0]*r.chunkShape[0], max(16*step, o.Shape[0]/8), o.Shape[0])
	if err := memory.Check(float64(step)*float64(r.width)*float64(r.size), "a part of "+o.Path, "check its shape"); err != nil {
		return nil, err
	}
	slab, row := make([]byte, step*r.width*r.size), 0
	return func() ([]byte, error) {
		from, count := row*r.width, min(step, o.Shape[0]-row)*r.width
		row += count / r.width
		if err := r.Each(from, count, threads, func(start int, entries []byte) error { copy(slab[(start-from)*r.size:], entries); return nil }); err != nil {
			return nil, err
		}
		return slab[:count*r.size], nil
	}, nil
}
