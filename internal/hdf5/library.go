// Package hdf5 reads and writes HDF5 files through the system's libhdf5, which it loads at
// run time. It never follows a link or a dataset into another file.
package hdf5

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"

	"betanmf/internal/inputerror"
)

// Variable is the environment variable that gives the path of the library.
const Variable = "BETANMF_LIBHDF5"

type id = int64 // hid_t

// c holds the C functions of the library. A names tag gives a function's symbol in later versions.
var c struct {
	H5open            func() int32
	H5allocate_memory func(size uintptr, clear bool) unsafe.Pointer
	H5free_memory     func(unsafe.Pointer) int32
	H5Eset_auto2      func(stack id, handler, data uintptr) int32
	H5Idec_ref        func(id) int32
	H5Iget_type       func(id) int32

	H5Fopen            func(name string, flags uint32, access id) id
	H5Oopen            func(in id, name string, access id) id
	H5Gget_info        func(group id, info *groupInfo) int32
	H5Lexists          func(in id, name string, access id) int32
	H5Lget_info        func(in id, name string, info *linkInfo, access id) int32 `names:"H5Lget_info2"`
	H5Lget_name_by_idx func(in id, group string, index, order int32, n uint64, name *byte, size uintptr, access id) int

	H5Aexists    func(of id, name string) int32
	H5Aopen      func(of id, name string, access id) id
	H5Aget_type  func(id) id
	H5Aget_space func(id) id
	H5Aread      func(attribute, as id, into unsafe.Pointer) int32

	H5Dget_type               func(id) id
	H5Dget_space              func(id) id
	H5Dget_create_plist       func(id) id
	H5Dget_storage_size       func(id) uint64
	H5Dget_offset             func(id) int64
	H5Dread                   func(dataset, as, memory, file, transfer id, into unsafe.Pointer) int32
	H5Dget_chunk_storage_size func(dataset id, offset, size *uint64) int32
	H5Dread_chunk             func(dataset, transfer id, offset *uint64, skipped *uint32, into unsafe.Pointer) int32 `names:"H5Dread_chunk1"`

	H5Pget_layout         func(id) int32
	H5Pget_chunk          func(list id, maxDims int32, dims *uint64) int32
	H5Pget_external_count func(id) int32
	H5Pget_nfilters       func(id) int32
	H5Pget_filter2        func(list id, index uint32, flags *uint32, values *uintptr, value *uint32, size uintptr, name *byte, config *uint32) int32
	H5Zfilter_avail       func(int32) int32
	H5Zregister           func(*filterClass) int32

	H5Screate_simple          func(rank int32, dims, maxDims *uint64) id
	H5Sget_simple_extent_dims func(space id, dims, maxDims *uint64) int32
	H5Sget_simple_extent_type func(id) int32
	H5Sselect_hyperslab       func(space id, operation int32, start, stride, count, block *uint64) int32

	H5Tcreate           func(class int32, size uintptr) id
	H5Tequal            func(a, b id) int32
	H5Tget_class        func(id) int32
	H5Tget_size         func(id) uintptr
	H5Tget_sign         func(id) int32
	H5Tget_super        func(id) id
	H5Tget_native_type  func(of id, direction int32) id
	H5Tget_nmembers     func(id) int32
	H5Tget_member_index func(of id, name string) int32
	H5Tget_member_type  func(of id, index uint32) id
	H5Tinsert           func(into id, name string, offset uintptr, member id) int32
	H5Tis_variable_str  func(id) int32

	H5Fcreate         func(name string, flags uint32, create, access id) id
	H5Gcreate2        func(in id, name string, link, create, access id) id
	H5Dcreate2        func(in id, name string, as, space, link, create, access id) id
	H5Dwrite          func(dataset, as, memory, file, transfer id, from unsafe.Pointer) int32
	H5Acreate2        func(of id, name string, as, space, create, access id) id
	H5Awrite          func(attribute, as id, from unsafe.Pointer) int32
	H5Pcreate         func(class id) id
	H5Pset_alloc_time func(list id, when int32) int32
	H5Pset_fill_time  func(list id, when int32) int32
	H5Screate         func(class int32) id
	H5Tcopy           func(id) id
	H5Tset_size       func(of id, size uintptr) int32
	H5Tset_cset       func(of id, set int32) int32
}

type groupInfo struct {
	_     int32
	links uint64
	_     [2]int64
}

type linkInfo struct {
	kind int32 // 0 for a hard link
	_    [8]int64
}

// globals holds the values of the library's global variables, by symbol.
var globals = map[string]id{"H5T_C_S1_g": 0, "H5P_CLS_DATASET_CREATE_ID_g": 0}

// nativeTypes maps NumPy's type codes to the symbols of the native HDF5 types.
var nativeTypes = map[string]string{"f4": "H5T_NATIVE_FLOAT_g", "f8": "H5T_NATIVE_DOUBLE_g", "i4": "H5T_NATIVE_INT32_g", "i8": "H5T_NATIVE_INT64_g"}

// nativeDouble is H5T_NATIVE_DOUBLE.
var nativeDouble id

// calls sends work to the only thread that uses the library. A default build of libhdf5 is not thread-safe, and a
// thread-safe build has per-thread settings.
var calls = make(chan func())

func runOnLibraryThread(work func()) {
	done := make(chan struct{})
	calls <- func() { defer close(done); work() }
	<-done
}

// Load loads the library, once.
var Load = sync.OnceValue(func() (err error) {
	go func() {
		runtime.LockOSThread()
		for work := range calls {
			work()
		}
	}()
	runOnLibraryThread(func() { err = load(listLibraryNames()) })
	return err
})

func load(names []string) (err error) {
	for _, name := range names {
		var library uintptr
		if library, err = openLibrary(name); err == nil {
			if err = bind(library); err == nil {
				return nil
			}
		}
	}
	tried := ""
	if os.Getenv(Variable) != "" {
		tried = fmt.Sprintf(" (%v)", err)
	}
	return inputerror.Errorf("HDF5 needs libhdf5 1.10.3 or later, and none was found%s; install it with "+
		"\"apt install libhdf5-dev\", \"dnf install hdf5\", \"brew install hdf5\" or \"conda install -c conda-forge hdf5\", or set %s to its path", tried, Variable)
}

// listLibraryNames returns the names to try on the system's library path, followed by the paths where conda and Homebrew
// install the library.
func listLibraryNames() (names []string) {
	if name := os.Getenv(Variable); name != "" {
		return []string{name}
	}
	if runtime.GOOS != "windows" && runtime.GOOS != "darwin" { // those would search the working directory
		for _, version := range []string{"", ".320", ".310", ".200", ".103"} {
			names = append(names, "libhdf5.so"+version, "libhdf5_serial.so"+version)
		}
	}
	prefixes := []string{os.Getenv("CONDA_PREFIX"), "/opt/homebrew", "/usr/local"}
	if tool, err := exec.LookPath("h5dump"); err == nil {
		prefixes = slices.Insert(prefixes, 0, filepath.Dir(filepath.Dir(tool)))
	}
	for _, prefix := range prefixes {
		for _, file := range []string{"lib/libhdf5.so", "lib/libhdf5.dylib", "bin/hdf5.dll", "Library/bin/hdf5.dll"} {
			if filepath.IsAbs(prefix) {
				names = append(names, filepath.Join(prefix, file))
			}
		}
	}
	return names
}

func bind(library uintptr) error {
	for field, value := range reflect.ValueOf(&c).Elem().Fields() {
		var address uintptr
		for name := range strings.FieldsSeq(field.Tag.Get("names") + " " + field.Name) {
			if address == 0 {
				address = findSymbol(library, name)
			}
		}
		if address == 0 {
			return fmt.Errorf("it lacks %s", field.Name)
		}
		purego.RegisterFunc(value.Addr().Interface(), address)
	}
	if c.H5open() < 0 {
		return fmt.Errorf("it does not start")
	}
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(globals)), maps.Values(nativeTypes)) {
		address := findSymbol(library, name)
		if address == 0 {
			return fmt.Errorf("it lacks %s", name)
		}
		globals[name] = **(**id)(unsafe.Pointer(&address))
	}
	nativeDouble = globals[nativeTypes["f8"]]
	c.H5Eset_auto2(0, 0, 0) // stop the library from printing its error stack
	registerFilters()
	return nil
}
