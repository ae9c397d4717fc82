package textscan

import (
	"io"
	"slices"

	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/matio/internal/core"
)

const (
	// chunkBytes is the number of bytes in one parsing task.
	chunkBytes = 256 << 10
	// MaxRowBytes is the maximum number of bytes in one row, and in the rows of a table's sample.
	MaxRowBytes = 256 << 20
)

// RecordChunk is a sequence of complete records. Index is its sequence number, and Line is the number of its first line.
type RecordChunk struct {
	Text        []byte
	Index, Line int
}

// RecordChunkReader splits a text into chunks of complete records.
type RecordChunkReader struct {
	Source                 io.Reader
	MeasureCompleteRecords func(text []byte) int // returns the length of the complete records in text
	rest                   []byte                // the start of the next record
	index, Line            int
}

// Next reads the next chunk into to, reusing its buffer, and reports whether there was one.
func (s *RecordChunkReader) Next(to *RecordChunk) (bool, error) {
	text, length := append(to.Text[:0], s.rest...), 0
	for ended := false; length == 0 && !ended; {
		var err error
		if text, ended, err = ReadMore(s.Source, text, max(chunkBytes, len(text)/2)); err != nil {
			return false, err
		}
		if length = len(text); !ended {
			length = s.MeasureCompleteRecords(text)
		}
	}
	*to = RecordChunk{text[:length], s.index, s.Line}
	s.rest = append(s.rest[:0], text[length:]...)
	s.index, s.Line = s.index+1, s.Line+CountLines(to.Text)
	return length > 0, nil
}

// ReadMore appends n bytes of r to text, or fewer if r has ended.
func ReadMore(r io.Reader, text []byte, n int) (longer []byte, ended bool, err error) {
	if len(text) >= MaxRowBytes {
		return nil, false, inputerror.Errorf("the table is too wide: a row, or the first four together, exceed %s; save the matrix as .npy", memory.Format(MaxRowBytes))
	}
	if cap(text) < len(text)+n {
		if err := memory.Check(float64(len(text)+n), "a line of the table", core.MemoryHint); err != nil {
			return nil, false, err
		}
		text = slices.Grow(text, n+n/4)
	}
	got, err := core.ReadFull(r, text[len(text):len(text)+n])
	return text[:len(text)+got], got < n, err
}
