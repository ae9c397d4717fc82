// Package textscan splits text into lines and chunks, and parses decimal numbers, for the text formats.
package textscan

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"betanmf/internal/intmath"
)

// DecodeText returns r as UTF-8, without its byte-order mark.
func DecodeText(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// LineReader reads text line by line. A line may end with LF, CRLF or CR.
type LineReader struct {
	Source     io.Reader
	text       []byte // read, and not yet returned
	ended      bool
	LineNumber int    // the number of Line, from 1
	Offset     int64  // the offset of the next line
	Line       []byte // the last line scanned, without its terminator
	Err        error
}

// Scan advances to the next line. It returns false at the end of the text, or after storing an error in l.Err.
func (l *LineReader) Scan() bool {
	end := FindLineEnd(l.text)
	for ; end+1 >= len(l.text) && !l.ended; end = FindLineEnd(l.text) {
		if l.text, l.ended, l.Err = ReadMore(l.Source, l.text, max(len(l.text), 4<<10)); l.Err != nil {
			return false
		}
	}
	if len(l.text) == 0 {
		return false
	}
	next := min(end+1, len(l.text)) + intmath.Bit(bytes.HasPrefix(l.text[end:], []byte("\r\n")))
	l.Line, l.text = l.text[:end], l.text[next:]
	l.LineNumber, l.Offset = l.LineNumber+1, l.Offset+int64(next)
	return true
}

// RemainingChunks returns a reader of the remaining text in chunks.
func (l *LineReader) RemainingChunks(measureCompleteRecords func([]byte) int) *RecordChunkReader {
	return &RecordChunkReader{Source: io.MultiReader(bytes.NewReader(l.text), l.Source), MeasureCompleteRecords: measureCompleteRecords, Line: l.LineNumber + 1}
}

func IsLineEnd(c byte) bool { return c == '\n' || c == '\r' }

// FindLineEnd returns the index of the first line end in text, or len(text). It searches in windows, so that a
// terminator that the text never uses does not cost a scan to the end.
func FindLineEnd(text []byte) int {
	for from := 0; from < len(text); from += 2048 {
		window := text[from:min(from+2048, len(text))]
		end := bytes.IndexByte(window, '\n')
		if end >= 0 {
			window = window[:end]
		}
		if cr := bytes.IndexByte(window, '\r'); cr >= 0 {
			end = cr
		}
		if end >= 0 {
			return from + end
		}
	}
	return len(text)
}

// MeasureCompleteLines returns the length of the lines in text that more text cannot extend.
func MeasureCompleteLines(text []byte) int {
	text = bytes.TrimSuffix(text, []byte("\r"))
	for end := len(text); end > 0; end -= 2048 {
		from := max(end-2048, 0)
		if window := text[from:end]; FindLineEnd(window) < len(window) {
			return from + bytes.LastIndexAny(window, "\r\n") + 1
		}
	}
	return 0
}

// CountLines counts line ends, of which \r\n is one.
func CountLines(text []byte) int {
	count := bytes.Count(text, []byte("\n"))
	if returns := bytes.Count(text, []byte("\r")); returns > 0 {
		count += returns - bytes.Count(text, []byte("\r\n"))
	}
	return count
}
