package mat

import (
	"bufio"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"io"

	"betanmf/matio/internal/core"
)

// variable is a top-level element of the file.
type variable struct {
	order      binary.ByteOrder
	stored     *io.SectionReader
	compressed bool
}

// open returns a stream of the variable's elements from the given offset on.
func (v variable) open(offset int64) *elementStream {
	s := &elementStream{order: v.order, r: io.NewSectionReader(v.stored, 0, v.stored.Size()), maxSize: v.stored.Size(), nextOffset: offset}
	if v.compressed {
		z, err := zlib.NewReader(bufio.NewReaderSize(io.NewSectionReader(v.stored, 8, v.stored.Size()-8), int(min(core.SourceBuffer, s.maxSize))))
		s.require(err == nil)
		s.r, s.maxSize = core.Decompressor{Reader: z, Name: "zlib"}, s.maxSize*core.DeflateRatio
	}
	return s
}

// elementStream reads the data elements of a variable in sequence.
type elementStream struct {
	order              binary.ByteOrder
	r                  io.Reader
	offset, nextOffset int64 // the current offset, and that of the next element
	maxSize            int64 // upper bound of its size in bytes
	err                error // the first failure, after which the methods return zero values
}

func (s *elementStream) Read(p []byte) (int, error) {
	n, err := s.r.Read(p)
	s.offset += int64(n)
	return n, err
}

// require records that the file is corrupt unless isValid is true.
func (s *elementStream) require(isValid bool) {
	if !isValid && s.err == nil {
		s.err = newCorruptFileError()
	}
}

// readFull returns the next count bytes.
func (s *elementStream) readFull(count int64) []byte {
	content, n := make([]byte, count), 0
	if s.err == nil {
		n, s.err = core.ReadFull(s, content)
	}
	s.require(n == len(content))
	return content
}

// readTag advances to the next element, and returns its type and the size of its content.
func (s *elementStream) readTag() (kind uint32, size int64) {
	if s.err != nil {
		return 0, 0
	}
	if seeker, ok := s.r.(io.Seeker); ok {
		s.offset, s.err = seeker.Seek(s.nextOffset, io.SeekStart)
	} else if _, s.err = io.CopyN(io.Discard, s, s.nextOffset-s.offset); errors.Is(s.err, io.EOF) {
		s.err = newCorruptFileError()
	}
	kind = s.order.Uint32(s.readFull(4))
	if size = int64(kind >> 16); size != 0 { // the small format, whose content is in the next four bytes
		s.require(size <= 4)
		s.nextOffset = s.offset + 4
		return kind & 0xffff, size
	}
	size = int64(s.order.Uint32(s.readFull(4)))
	s.require(s.offset+size <= s.maxSize)
	s.nextOffset = s.offset + (size+7)&^7
	return kind, size
}

// readBytes returns the content of the next element, which may have up to maxTextBytes bytes.
func (s *elementStream) readBytes() []byte {
	_, size := s.readTag()
	s.require(size <= maxTextBytes)
	return s.readFull(min(size, maxTextBytes))
}

// openVector returns the next element, which must be numeric. name identifies it in errors.
func (s *elementStream) openVector(name string) core.Vector {
	kind, size := s.readTag()
	if s.require(dtypeCodes[kind] != ""); s.err != nil {
		return core.Vector{Err: s.err}
	}
	t := core.FindDtype(dtypeCodes[kind], s.order == binary.BigEndian)
	return core.Vector{Name: name, Reader: io.LimitReader(s, size), Dtype: t, Length: int(size) / t.Size}
}
