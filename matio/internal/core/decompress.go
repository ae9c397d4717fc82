package core

import (
	"bufio"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/klauspost/compress/zip"
	"github.com/klauspost/compress/zstd"
)

// DeflateRatio is the maximum compression ratio of DEFLATE.
const DeflateRatio = 1032

// OpenMember returns a reader of the decompressed content of f. It need not be closed.
func OpenMember(f *zip.File) (io.Reader, error) {
	r, err := f.Open()

	if err != nil {
		return nil, fmt.Errorf("%.60q: %w", f.Name, NewCorruptFileError("ZIP data", err))
	}
	return Decompressor{r, "ZIP"}, nil
}

var bzip2Magic = regexp.MustCompile(`^BZh[1-9](1AY&SY|\x17rE8P)`)

func (s *Source) decompress() error {
	head, err := s.PeekHead()
	if err != nil {
		return err
	}
	var content io.Reader
	switch {
	case MatchPrefix("\x1f\x8b\x08")(head):
		s.compression = "gzip"
		content, err = gzip.NewReader(s.Reader)
	case MatchPrefix("\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18")(head):
		s.compression = "zstd"
		var d *zstd.Decoder
		if d, err = zstd.NewReader(s.Reader, zstd.WithDecoderConcurrency(1)); err == nil {
			content, s.cleanups = d, append(s.cleanups, d.Close)
		}
	case bzip2Magic.Match(head):
		s.compression, content = "bzip2", bzip2.NewReader(s.Reader)
	default:
		return nil
	}
	if err != nil {
		return NewCorruptFileError(s.compression+" data", err)
	}
	s.Reader, s.ContentSize, s.file, s.info = bufio.NewReaderSize(Decompressor{content, s.compression}, SourceBuffer), UnknownSize, nil, nil
	return nil
}

// Decompressor wraps a decompressing reader, and reports its errors as corrupt input.
type Decompressor struct {
	Reader io.Reader
	Name   string
}

func (d Decompressor) Read(p []byte) (int, error) {
	n, err := d.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = NewCorruptFileError(d.Name+" data", err)
	}
	return n, err
}
