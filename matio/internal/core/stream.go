package core

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"betanmf/internal/unsafeslice"
)

// streamChunk is the number of entries that a converting stream processes at a time.
const streamChunk = 1 << 13

// ReadFull reads until buf is full or r ends, and the end is not an error. Unlike io.ReadFull, it distinguishes the end
// from an io.ErrUnexpectedEOF that r returns.
func ReadFull(r io.Reader, buf []byte) (n int, err error) {
	for got := 0; n < len(buf) && err == nil; n += got {
		got, err = r.Read(buf[n:])
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

// allocateAligned returns n bytes that are aligned for any numeric type.
func allocateAligned(n int) []byte { return unsafeslice.As[byte](make([]uint64, (n+7)/8))[:n] }

// NewGeneratorReader returns a reader of the slices that next returns, which ends at the first empty one.
func NewGeneratorReader(next func() ([]byte, error)) io.Reader { return &generatorReader{next: next} }

type generatorReader struct {
	next func() ([]byte, error)
	rest []byte
	err  error
}

func (g *generatorReader) Read(p []byte) (int, error) {
	if len(g.rest) == 0 && g.err == nil {
		if g.rest, g.err = g.next(); len(g.rest) == 0 && g.err == nil {
			g.err = io.EOF
		}
	}
	if len(g.rest) == 0 {
		return 0, g.err
	}
	n := copy(p, g.rest)
	g.rest = g.rest[n:]
	return n, nil
}

// copyWithContext is io.Copy that stops when ctx ends. It also stops when checkSize, unless it
// is nil, returns an error for the number of bytes copied so far.
func copyWithContext(ctx context.Context, w io.Writer, r io.Reader, checkSize func(int64) error) (size int64, err error) {
	for err == nil {
		var n int64
		n, err = io.CopyN(w, r, BuilderGrowthStep)
		if size, err = size+n, cmp.Or(err, ctx.Err()); err == nil && checkSize != nil {
			err = checkSize(size)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return size, err
}

func MatchPrefix(prefixes ...string) func([]byte) bool {
	return func(head []byte) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return bytes.HasPrefix(head, []byte(p)) })
	}
}
