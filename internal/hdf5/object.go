package hdf5

import (
	"math"
	"slices"
	"strings"
	"unsafe"

	"betanmf/internal/inputerror"
	"betanmf/internal/sliceutil"
)

// The library's constants.
const (
	kindGroup, kindDataset = 2, 5

	classInteger, classFloat, classString, classCompound, classEnum = 0, 1, 3, 6, 8

	spaceNull = 2
	maxRank   = 32
)

// File is an open file, and its root group.
type File struct {
	*Object
	handles []id
	failure error // the first failure; see Err
}

// Object is a group or a dataset. A nil *Object represents an absent one, and has no children or attributes.
type Object struct {
	// Path is relative to the root, and has no leading slash.
	Path string
	// Group is true for a group. A dataset has a Shape, which is empty for a scalar.
	Group bool
	Shape []int
	// Code is NumPy's type code for the entries that Numbers returns, such as "f4", "i8" or "c16". It is empty unless the
	// object is a numeric dataset.
	Code string

	file               *File
	id, stored, native id // the object, its type in the file, and its type in memory
}

// Open opens a file for reading.
func Open(path string) (*File, error) {
	if err := Load(); err != nil {
		return nil, err
	}
	f := &File{}
	f.Object = &Object{Group: true, file: f}
	if runOnLibraryThread(func() { f.id = f.track(c.H5Fopen(path, 0, 0)) }); f.id < 0 {
		return nil, inputerror.Errorf("libhdf5 cannot open the file: it is truncated or corrupt, or a program is writing to it")
	}
	return f, nil
}

// track registers a handle for Close to release, and returns it.
func (f *File) track(handle id) id {
	if handle >= 0 {
		f.handles = append(f.handles, handle)
	}
	return handle
}

// Close releases the file and all its objects.
func (f *File) Close() { runOnLibraryThread(func() { f.release() }) }

// release releases the tracked handles, and returns a negative status on failure.
func (f *File) release() (status int32) {
	for _, handle := range slices.Backward(f.handles) {
		status = min(status, c.H5Idec_ref(handle))
	}
	return status
}

// Err returns the first failure to list a group, or to open an object or an
// attribute, which those methods report as its absence.
func (f *File) Err() error { return f.failure }

func (o *Object) newCorruptError() error {
	return inputerror.Errorf("libhdf5 cannot read %.80q: the file is truncated or corrupt; download or save it again", "/"+o.Path)
}

// checkStatus reports whether a library call succeeded, and records the first failure for Err.
func (o *Object) checkStatus(status int64) bool {
	if status < 0 && o.file.failure == nil {
		o.file.failure = o.newCorruptError()
	}
	return status >= 0
}

// Names lists the members of a group, in order.
func (o *Object) Names() (names []string) {
	if o == nil || !o.Group {
		return nil
	}
	runOnLibraryThread(func() {
		var info groupInfo
		o.checkStatus(int64(c.H5Gget_info(o.id, &info)))
		name := make([]byte, 1<<16)
		for i := range min(info.links, MaxMembers+1) {
			n := c.H5Lget_name_by_idx(o.id, ".", 0, 0, i, &name[0], uintptr(len(name)), 0)
			if !o.checkStatus(int64(n)) {
				return
			}
			names = append(names, string(name[:min(n, len(name)-1)]))
		}
	})
	return names
}

// MaxMembers limits Names, which returns at most MaxMembers+1 names so that the caller can detect an excess.
const MaxMembers = 2000

// Get returns the object at a path from o, or nil. It follows only hard links.
func (o *Object) Get(path string) *Object {
	for name := range strings.SplitSeq(path, "/") {
		if o == nil || !o.Group || name == "" || name == "." {
			return nil
		}
		parent := o
		runOnLibraryThread(func() { o = parent.openChild(name) })
	}
	return o
}

func (o *Object) openChild(name string) *Object {
	var link linkInfo
	if exists := c.H5Lexists(o.id, name, 0); !o.checkStatus(int64(exists)) || exists == 0 || !o.checkStatus(int64(c.H5Lget_info(o.id, name, &link, 0))) || link.kind != 0 {
		return nil
	}
	f := o.file
	child := &Object{Path: strings.TrimPrefix(o.Path+"/"+name, "/"), file: f, id: f.track(c.H5Oopen(o.id, name, 0))}
	if !child.checkStatus(child.id) {
		return nil
	}
	switch c.H5Iget_type(child.id) {
	case kindGroup:
		child.Group = true
	case kindDataset:
		child.describe(f.track(c.H5Dget_type(child.id)), f.track(c.H5Dget_space(child.id)))
	default:
		return nil
	}
	return child
}

// describe sets the shape and the types.
func (o *Object) describe(stored, space id) {
	var dims [maxRank]uint64
	rank := c.H5Sget_simple_extent_dims(space, &dims[0], nil)
	if !o.checkStatus(stored) || !o.checkStatus(int64(rank)) {
		return
	}
	if c.H5Sget_simple_extent_type(space) == spaceNull {
		rank = 1
	}
	o.Shape = sliceutil.Map(dims[:rank], func(side uint64) int { return int(min(side, 1<<62)) })
	o.stored = stored
	o.native, o.Code = o.file.numberType(stored)
}

// numberType returns the type in memory for numbers of a stored type, and its code.
func (f *File) numberType(stored id) (native id, code string) {
	switch class := c.H5Tget_class(stored); class {
	case classFloat:
		if native = f.track(c.H5Tget_native_type(stored, 1)); c.H5Tget_size(native) == 4 {
			return native, "f4"
		}
		return nativeDouble, "f8"
	case classInteger, classEnum: // h5py's bool is an enum
		native = f.track(c.H5Tget_native_type(stored, 1))
		base := native
		if class == classEnum {
			base = f.track(c.H5Tget_super(native))
		}
		if size := c.H5Tget_size(native); slices.Contains([]uintptr{1, 2, 4, 8}, size) {
			return native, string([]byte{"ui"[c.H5Tget_sign(base)&1], '0' + byte(size)})
		}
	case classCompound:
		for _, parts := range [][2]string{{"r", "i"}, {"real", "imag"}} { // h5py's and MATLAB's
			if c.H5Tget_nmembers(stored) == 2 && c.H5Tget_member_index(stored, parts[0]) >= 0 && c.H5Tget_member_index(stored, parts[1]) >= 0 {
				native = f.track(c.H5Tcreate(classCompound, 16))
				c.H5Tinsert(native, parts[0], 0, nativeDouble)
				c.H5Tinsert(native, parts[1], 8, nativeDouble)
				return native, "c16"
			}
		}
	}
	return 0, ""
}

// Entries returns the number of entries of a dataset, as a float64 so that a corrupt shape cannot overflow it.
func (o *Object) Entries() float64 {
	n := 1.0
	for _, side := range o.Shape {
		n *= float64(side)
	}
	return n
}

// openAttribute returns an attribute of 1 to maxRank elements, or nil.
func (o *Object) openAttribute(name string) *Object {
	if exists := c.H5Aexists(o.id, name); !o.checkStatus(int64(exists)) || exists == 0 {
		return nil
	}
	f := o.file
	a := &Object{Path: o.Path, file: f, id: f.track(c.H5Aopen(o.id, name, 0))}
	if a.describe(f.track(c.H5Aget_type(a.id)), f.track(c.H5Aget_space(a.id))); a.stored == 0 || a.Entries() < 1 || a.Entries() > maxRank {
		return nil
	}
	return a
}

// Text returns the value of a string attribute, or "".
func (o *Object) Text(name string) (text string) {
	if o == nil {
		return ""
	}
	runOnLibraryThread(func() {
		if a := o.openAttribute(name); a != nil {
			texts, _ := a.readTexts(int(min(a.Entries(), math.MaxInt32)), a.stored, a.stored, func(as id, into unsafe.Pointer) int32 { return c.H5Aread(a.id, as, into) })
			text = strings.Join(texts, "")
		}
	})
	return text
}

// Integers returns the value of a numeric attribute of up to 32 elements, or nil.
func (o *Object) Integers(name string) (integers []int) {
	if o == nil {
		return nil
	}
	runOnLibraryThread(func() {
		var values [maxRank]float64
		if a := o.openAttribute(name); a != nil && a.Code != "" && c.H5Aread(a.id, nativeDouble, unsafe.Pointer(&values)) >= 0 {
			integers = sliceutil.Map(values[:int(a.Entries())], func(v float64) int { return int(v) })
		}
	})
	return integers
}

// readHyperslab reads count entries along each axis from the position start, converted to
// memoryType. It returns a negative status on failure.
func (o *Object) readHyperslab(memoryType id, start, count []uint64, into unsafe.Pointer) int32 {
	fileSpace, memorySpace := c.H5Dget_space(o.id), c.H5Screate_simple(int32(len(o.Shape)), &count[0], nil)
	defer c.H5Idec_ref(fileSpace)
	defer c.H5Idec_ref(memorySpace)
	if c.H5Sselect_hyperslab(fileSpace, 0, &start[0], nil, &count[0], nil) < 0 {
		return -1
	}
	return c.H5Dread(o.id, memoryType, memorySpace, fileSpace, 0, into)
}
