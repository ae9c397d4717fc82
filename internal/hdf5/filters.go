package hdf5

import (
	"errors"
	"unsafe"

	"github.com/ebitengine/purego"
	"github.com/klauspost/compress/zstd"
)

// The identifiers of HDF5 filters.
const (
	filterDeflate = 1
	filterShuffle = 2
	filterLZF     = 32000
	filterZstd    = 32015
)

// maxChunk is the format's limit on the bytes of a chunk.
const maxChunk = 1<<32 - 1

// filterClass is H5Z_class2_t.
type filterClass struct {
	version, number int32
	_, canDecode    uint32
	_               [3]uintptr // the name, and two callbacks that only writing uses
	apply           uintptr
}

// registerFilters registers decoders for LZF and zstd, which h5py and anndata write and libhdf5 lacks.
func registerFilters() {
	for number, decode := range map[int32]func([]byte) ([]byte, error){filterLZF: decodeLZF, filterZstd: decodeZstd} {
		apply := func(_ uint32, _, _, size uintptr, capacity *uintptr, chunk *unsafe.Pointer) uintptr {
			decoded, err := decode(unsafe.Slice((*byte)(*chunk), size))
			if err != nil || len(decoded) == 0 {
				return 0
			}
			fresh := c.H5allocate_memory(uintptr(len(decoded)), false)
			if fresh == nil {
				return 0
			}
			copy(unsafe.Slice((*byte)(fresh), len(decoded)), decoded)
			c.H5free_memory(*chunk)
			*(*uintptr)(unsafe.Pointer(chunk)), *capacity = uintptr(fresh), uintptr(len(decoded))
			return *capacity
		}
		c.H5Zregister(&filterClass{version: 1, number: number, canDecode: 1, apply: purego.NewCallback(apply)})
	}
}

func decodeZstd(compressed []byte) ([]byte, error) { return zstd.DecodeTo(nil, compressed) }

var errLZF = errors.New("bad LZF data")

// decodeLZF decompresses LZF, which is a sequence of literal runs and back-references.
func decodeLZF(compressed []byte) ([]byte, error) {
	decoded := make([]byte, 0, 4*len(compressed))
	for offset := 0; offset < len(compressed); {
		control := int(compressed[offset])
		offset++
		length := control >> 5
		if length == 0 {
			if offset+control >= len(compressed) {
				return nil, errLZF
			}
			decoded, offset = append(decoded, compressed[offset:offset+control+1]...), offset+control+1
			continue
		}
		if length == 7 && offset < len(compressed) {
			length, offset = length+int(compressed[offset]), offset+1
		}
		if offset == len(compressed) {
			return nil, errLZF
		}
		from := len(decoded) - 1 - (control&31)<<8 - int(compressed[offset])
		if offset++; from < 0 || len(decoded) > maxChunk {
			return nil, errLZF
		}
		for i := range length + 2 { // the source and the destination may overlap
			decoded = append(decoded, decoded[from+i])
		}
	}
	return decoded, nil
}
