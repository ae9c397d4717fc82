package hdf5

import (
	"errors"
	"runtime"
	"unsafe"

	"betanmf/internal/sliceutil"
)

// The library's constants for writing.
const (
	truncate      = 2
	allocateEarly = 1
	fillNever     = 1
	utf8          = 1
	variableSize  = ^uintptr(0)
	spaceScalar   = 0

	// textBatch is the number of strings written at once.
	textBatch = 1 << 16
)

// Node is a group or a dataset of a file that is being created. Create returns the errors of its methods.
type Node struct {
	id   id
	file *fileWriter
}

type fileWriter struct {
	File        // tracks the handles
	id, text id // the file, and the string type
	failed   bool
}

// Create creates a file, calls build to define its contents, and closes it. The caller then writes the entries of its
// arrays at their offsets.
func Create(path string, build func(root Node)) error {
	if err := Load(); err != nil {
		return err
	}
	d := &fileWriter{}
	runOnLibraryThread(func() {
		if d.id = c.H5Fcreate(path, truncate, 0, 0); d.id >= 0 {
			d.text = d.trackCreated(c.H5Tcopy(globals["H5T_C_S1_g"]))
			d.check(c.H5Tset_size(d.text, variableSize), c.H5Tset_cset(d.text, utf8))
			build(Node{d.id, d})
			d.check(d.release())
		}
		d.check(c.H5Idec_ref(d.id))
	})
	if d.failed {
		return ErrWrite
	}
	return nil
}

// ErrWrite is the error of Create. libhdf5 does not report the cause.
var ErrWrite = errors.New("libhdf5 failed, as it does if the disk is full")

func (d *fileWriter) check(statuses ...int32) {
	for _, status := range statuses {
		d.failed = d.failed || status < 0
	}
}

func (d *fileWriter) trackCreated(handle id) id {
	d.failed = d.failed || handle < 0
	return d.track(handle)
}

// createSpace creates a dataspace, which is scalar if shape is empty.
func (d *fileWriter) createSpace(shape ...int) id {
	if len(shape) == 0 {
		return d.trackCreated(c.H5Screate(spaceScalar))
	}
	dims := sliceutil.Map(shape, func(side int) uint64 { return uint64(side) })
	return d.trackCreated(c.H5Screate_simple(int32(len(shape)), &dims[0], nil))
}

// Group adds a group.
func (n Node) Group(name string) Node {
	return Node{n.file.trackCreated(c.H5Gcreate2(n.id, name, 0, 0, 0)), n.file}
}

// Array adds a contiguous dataset of the type "f4", "f8", "i4" or "i8". It returns the file offset where the caller must
// write the entries, in row-major order and native byte order.
func (n Node) Array(name, code string, shape ...int) (array Node, offset int64) {
	d := n.file
	list := d.trackCreated(c.H5Pcreate(globals["H5P_CLS_DATASET_CREATE_ID_g"]))
	d.check(c.H5Pset_alloc_time(list, allocateEarly), c.H5Pset_fill_time(list, fillNever))
	array = Node{d.trackCreated(c.H5Dcreate2(n.id, name, globals[nativeTypes[code]], d.createSpace(shape...), 0, list, 0)), d}
	return array, max(c.H5Dget_offset(array.id), 0) // an empty dataset has no offset
}

// Texts adds a list of strings.
func (n Node) Texts(name string, count int, text func(i int) string) Node {
	d, all := n.file, n.file.createSpace(count)
	list := Node{d.trackCreated(c.H5Dcreate2(n.id, name, d.text, all, 0, 0, 0)), d}
	for first := 0; first < count && !d.failed; first += textBatch {
		size := min(textBatch, count-first)
		d.check(c.H5Sselect_hyperslab(all, 0, new(uint64(first)), nil, new(uint64(size)), nil))
		withStrings(size, func(i int) string { return text(first + i) }, func(starts unsafe.Pointer) {
			d.check(c.H5Dwrite(list.id, d.text, d.createSpace(size), all, 0, starts))
		})
	}
	return list
}

// withStrings calls use with a pinned array of NUL-terminated strings.
func withStrings(count int, text func(i int) string, use func(starts unsafe.Pointer)) {
	var pins runtime.Pinner
	defer pins.Unpin()
	starts := make([]*byte, count)
	for i := range starts {
		starts[i] = &append([]byte(text(i)), 0)[0]
		pins.Pin(starts[i])
	}
	use(unsafe.Pointer(&starts[0]))
}

// SetText adds a string attribute.
func (n Node) SetText(name, text string) {
	withStrings(1, func(int) string { return text }, func(starts unsafe.Pointer) { n.set(name, n.file.text, n.file.createSpace(), starts) })
}

// SetIntegers adds an attribute that is a list of integers.
func (n Node) SetIntegers(name string, integers ...int64) {
	n.set(name, globals[nativeTypes["i8"]], n.file.createSpace(len(integers)), unsafe.Pointer(&append(integers, 0)[0]))
}

func (n Node) set(name string, as, space id, from unsafe.Pointer) {
	n.file.check(c.H5Awrite(n.file.trackCreated(c.H5Acreate2(n.id, name, as, space, 0, 0)), as, from))
}
