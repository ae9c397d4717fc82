package core

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/zeebo/xxh3"

	"betanmf/internal/memory"
)

const (
	SourceBuffer = 64 << 10
	HeadBytes    = 1024 // the number of bytes from which a format is detected
	UnknownSize  = -1
)

// Source is the decompressed content of an input.
type Source struct {
	*bufio.Reader
	ctx              context.Context
	ContentSize      int64       // in bytes, or UnknownSize
	file             *os.File    // a file that holds exactly the content, or nil
	info             os.FileInfo // the state of file, or nil if a matrix cannot be read from it in blocks
	keptFile         *SharedFile // the result of Reopen, or nil
	compression      string
	raw              *hashingReader
	reservationCount int // see reserveRead
	hashOrder        *sequencer
	// finish completes the hash of the input.
	finish      func() error
	mayOmitHash bool   // Options.SkipHash
	spool       *Spool // nil except during a conversion
	cleanups    []func()
	// IsArchiveMember is true for a file in a ZIP archive.
	IsArchiveMember bool
}

// ReadSource calls read with the content of r, and records the size, the hash and the compression in its result.
func ReadSource(ctx context.Context, r io.Reader, o Options, read func(*Source) (*Result, error)) (*Result, error) {
	ctx, cancel := context.WithCancel(ctx) // cancel stops hashing in the background
	defer cancel()
	src, err := OpenSource(ctx, r, o)
	if err != nil {
		return nil, err
	}
	defer src.Close()
	in, err := read(src)
	skipsHash := err == nil && o.SkipHash && in.isInBlocks() && src.info != nil
	if err == nil && !skipsHash {
		err = src.finish()
	}
	if err != nil {
		_ = src.keptFile.Close() // only read
		return nil, err
	}
	if src.compression != "" {
		in.Description += "; " + src.compression + "-compressed"
	}
	if in.Bytes, in.Hash = src.raw.bytes, FormatHash(src.raw.hash); skipsHash {
		in.Bytes, in.Hash = src.ContentSize, ""
	}
	return in, nil
}

// OpenSource detects the compression of r. The caller must close the source.
func OpenSource(ctx context.Context, r io.Reader, o Options) (*Source, error) {
	s := &Source{ctx: ctx, mayOmitHash: o.SkipHash, spool: o.spool, ContentSize: UnknownSize, raw: &hashingReader{r: r, hash: xxh3.New()}, hashOrder: newSequencer()}
	s.Reader, s.finish = bufio.NewReaderSize(s.raw, SourceBuffer), s.drain
	if f, ok := r.(*os.File); ok {
		info, err := f.Stat()
		if err != nil {
			return nil, err
		}
		if offset, err := f.Seek(0, io.SeekCurrent); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			if s.ContentSize = info.Size() - offset; offset == 0 {
				s.file, s.info = f, info
			}
		}
	}
	if o.IsRawOfSize(s.ContentSize) {
		return s, nil // raw data may begin with any magic number
	}
	if err := s.decompress(); err != nil || s.ContentSize != UnknownSize {
		return s, err
	}
	// Find the size of a short stream, so that a header that claims more is rejected before allocation.
	all, err := s.Peek(SourceBuffer)
	if errors.Is(err, io.EOF) {
		s.ContentSize, err = int64(len(all)), nil
	}
	if err != nil {
		s.Close()
	}
	return s, err
}

func (s *Source) Close() {
	for _, cleanup := range s.cleanups {
		cleanup()
	}
}

// PeekHead returns the first bytes of the content without consuming them.
func (s *Source) PeekHead() ([]byte, error) {
	head, err := s.Peek(HeadBytes)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return head, err
}

// drain reads the rest of the input, or stops when the context ends.
func (s *Source) drain() (err error) {
	for err == nil {
		_, err = s.Discard(BuilderGrowthStep)
		err = cmp.Or(err, s.ctx.Err())
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// OpenSampleReader returns random access to the content from offset on, or nil unless the input is an uncompressed file.
func (s *Source) OpenSampleReader(offset int64) io.ReaderAt {
	if s.file == nil {
		return nil
	}
	return io.NewSectionReader(s.file, offset, s.ContentSize-offset)
}

// Reopen opens a second handle to the file, for a matrix that may be read in blocks. It returns nil if that is not
// possible.
func (s *Source) Reopen(o Options) *SharedFile {
	if o.Stream == nil || s.info == nil {
		return nil
	}
	f, err := os.Open(s.file.Name())
	if err != nil {
		return nil
	}
	kept := &SharedFile{File: f, info: s.info}
	s.cleanups = append(s.cleanups, func() {
		if !kept.isInUse {
			_ = kept.Close() // only read
		}
	})
	if info, err := f.Stat(); err == nil && os.SameFile(info, s.info) {
		s.keptFile = kept
	}
	return s.keptFile
}

// ReaderAt returns random access to the whole content. Nothing may have been read from s yet.
func (s *Source) ReaderAt() (*io.SectionReader, error) {
	if s.file == nil && s.ContentSize != UnknownSize && s.ContentSize < SourceBuffer {
		content, err := io.ReadAll(s)
		return io.NewSectionReader(bytes.NewReader(content), 0, s.ContentSize), err
	}
	f, err := s.ToFile()
	return io.NewSectionReader(f, 0, s.ContentSize), err
}

// ToFile is ReaderAt for a reader that needs a file. It copies a pipe or a compressed file to a temporary file, which is
// limited to the size of the free memory unless it is in a spool.
func (s *Source) ToFile() (*os.File, error) {
	if s.file != nil {
		if !s.mayOmitHash {
			hashed := make(chan error, 1)
			go func() { hashed <- s.drain() }()
			s.finish = func() error { return <-hashed }
		}
		return s.file, nil
	}
	var f *os.File
	var err error
	checkSize := func(size int64) error {
		return memory.Check(float64(size), "the content, at minimum,", "decompress it, and give it as a plain file")
	}
	if s.spool != nil {
		f, err = s.spool.Create()
		checkSize = nil
	} else if f, err = os.CreateTemp("", "betanmf-"); err != nil {
		err = fmt.Errorf("this format needs a temporary file, unless it is given as a plain file: %w", err)
	}
	if err != nil {
		return nil, err
	}
	s.cleanups = append(s.cleanups, func() { _, _ = f.Close(), os.Remove(f.Name()) }) // a matrix in blocks has its own handle
	if s.ContentSize, err = copyWithContext(s.ctx, f, s, checkSize); err == nil && s.spool != nil {
		s.info, err = f.Stat()
	}
	s.file = f
	return f, err
}

// hashingReader counts and hashes the bytes that it reads. XXH3 is as fast as the page cache, whereas SHA-256 would
// double the time to read a .npy file.
type hashingReader struct {
	r     io.Reader
	hash  *xxh3.Hasher
	bytes int64
	ended bool // after EOF, reading a terminal again would block
}

func (h *hashingReader) Read(p []byte) (int, error) {
	if h.ended {
		return 0, io.EOF
	}
	n, err := h.r.Read(p)
	h.add(p[:n])
	h.ended = errors.Is(err, io.EOF)
	return n, err
}

func (h *hashingReader) add(p []byte) {
	_, _ = h.hash.Write(p)
	h.bytes += int64(len(p))
}

// FormatHash returns a hash in the format of matio.Input.Hash.
func FormatHash(h *xxh3.Hasher) string { return fmt.Sprintf("xxh128:%x", h.Sum128().Bytes()) }
