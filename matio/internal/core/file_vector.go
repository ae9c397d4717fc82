package core

import (
	"cmp"
	"errors"
	"io"
	"os"
	"strconv"
	"sync"
	"unsafe"

	"betanmf/internal/hdf5"
	"betanmf/internal/inputerror"
	"betanmf/internal/unsafeslice"
	"betanmf/matrix"
)

// SharedFile is a file that a matrix in blocks keeps reading after the format's reader has returned.
type SharedFile struct {
	*os.File
	info    os.FileInfo // its state when it was opened, or nil for a temporary file
	isInUse bool        // a matrix owns it, and will close it
	OnClose func()      // called once by Close, unless it is nil
	once    sync.Once
}

// Close closes the file. It does nothing if f is nil or already closed.
func (f *SharedFile) Close() (err error) {
	if f != nil {
		f.once.Do(func() {
			if err = f.File.Close(); f.OnClose != nil {
				f.OnClose()
			}
		})
	}
	return err
}

// checkUnmodified returns an error if the file has changed since it was opened. Otherwise it returns err, the result of
// a read, with io.EOF reported as corruption.
func (f *SharedFile) checkUnmodified(err error) error {
	now, statErr := f.Stat()
	if statErr == nil && f.info != nil && (now.Size() != f.info.Size() || !now.ModTime().Equal(f.info.ModTime())) {
		return inputerror.Errorf("%s has changed since it was opened; run again once nothing writes to it", f.Name())
	}
	if errors.Is(err, io.EOF) {
		err = NewCorruptFileError("file "+f.Name(), io.ErrUnexpectedEOF)
	}
	return cmp.Or(statErr, err)
}

// FileVector is a numeric vector in a file. Any range of it can be read, concurrently.
type FileVector struct {
	Name   string
	Dtype  Dtype
	Length int
	File   *SharedFile
	Offset int64        // the file offset of the contiguous entries, if Chunks is nil
	Chunks *hdf5.Reader // the reader of a chunked HDF5 dataset, or nil
}

var scratchPool = sync.Pool{New: func() any { return new([ChunkEntries]uint64) }}

// readRange fills into with the entries that begin at the index from. If they have the native type code, it reads them
// directly. Otherwise it passes them to decodeRange in parts, in native byte order.
func readRange[T any](n FileVector, into []T, code string, from, threads int, decodeRange func(into []T, start int, stored []byte) error) error {
	size := n.Dtype.Size
	if n.Chunks != nil {
		return n.File.checkUnmodified(n.Chunks.Each(from, len(into), threads, func(start int, stored []byte) error {
			return decodeRange(into[start-from:][:len(stored)/size], start, stored)
		}))
	}
	isDirect, step := n.Dtype == HostDtype(code), ChunkEntries
	if isDirect {
		step *= 4
	}
	return n.File.checkUnmodified(ForEachRange(threads, len(into), step, func(first, end int) error {
		stored := unsafeslice.As[byte](into[first:end])
		if !isDirect {
			buffer := scratchPool.Get().(*[ChunkEntries]uint64)
			defer scratchPool.Put(buffer)
			stored = unsafeslice.As[byte](buffer[:])[:(end-first)*size]
		}
		if _, err := n.File.ReadAt(stored, n.Offset+int64(from+first)*int64(size)); err != nil || isDirect {
			return err
		}
		n.Dtype.swapBytes(stored)
		return decodeRange(into[first:end], from+first, stored)
	}))
}

// ReadFloats implements matrix.Source.ReadValues for n.
func ReadFloats[T matrix.Float](n FileVector, into []T, from, threads int) error {
	code := "f" + strconv.Itoa(int(unsafe.Sizeof(T(0))))
	return readRange(n, into, code, from, threads, func(into []T, _ int, stored []byte) error {
		if code == "f4" && n.Dtype.exceedsFloat32Range(stored) {
			return matrix.ErrRange
		}
		Decode(into, stored, n.Dtype)
		return nil
	})
}

func (n FileVector) readIndices(into []int32, from, threads int) error {
	return readRange(n, into, "i4", from, threads, func(into []int32, start int, stored []byte) error {
		return decodeIntegers(into, stored, n.Dtype, n.Name, start)
	})
}
