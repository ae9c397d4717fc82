package table

import (
	"bytes"
	"cmp"
	"io"
	"unsafe"

	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/matio/internal/core"
	"betanmf/matio/internal/textscan"
)

// The layout of a table is inferred from its first SampleRows rows, or from fewer if they fill SampleBytes.
const (
	SampleRows  = 1000
	SampleBytes = 256 << 10
)

// row is a record of the sample that is not blank.
type row struct {
	cells          []cell
	line           int // 1-based
	offset         int // its offset in sample.text
	startsWithHash bool
}

// sample holds the first rows of a table.
type sample struct {
	dialect
	text    []byte // all that was read after the skipped lines
	rows    []row
	records [][]byte // the text of each row

	metadataLayout string // the known layout whose metadata lines were skipped, or ""
	isComplete     bool   // the sample is the whole table
}

// readSample reads enough of r to infer the layout.
func readSample(r io.Reader, o core.Options, isSheet bool) (*sample, error) {
	var text []byte
	for {
		var ended bool
		var err error
		if text, ended, err = textscan.ReadMore(r, text, max(len(text), 16<<10)); err != nil {
			return nil, err
		}
		if bytes.IndexByte(text[:min(len(text), core.HeadBytes)], 0) >= 0 {
			return nil, inputerror.Errorf("this is neither UTF-8 text, UTF-16 text with a byte-order mark, nor a format that betanmf reads; if it holds raw numbers, give {Raw.Rows} and {Raw.Dtype}")
		}
		if !ended && len(text) < SampleBytes {
			continue
		}
		s := &sample{text: text}
		for i := 0; i < o.Table.Skip && len(s.text) > 0; i++ {
			_, next, _ := dialect{}.nextRecord(s.text[:min(textscan.FindLineEnd(s.text)+2, len(s.text))])
			s.text = s.text[next:]
		}
		s.dialect = chooseDialect(s.text, o.Table.Delimiter)
		s.isSheet, s.codes = isSheet, o.GetCodes()
		if enough := s.findRows(o.Table.Skip+1, ended); enough || ended {
			s.isComplete = !enough
			return s, nil
		}
	}
}

// inferTableLayout splits the rows of the sample into cells, and infers the layout from them.
func (s *sample) inferTableLayout(o core.TableOptions) (*Layout, error) {
	if l := s.inferWideLayout(o); l != nil {
		return l, nil
	}
	cells := bytes.Count(s.text, []byte{s.delimiter})
	if err := memory.Check(float64(cells)*float64(unsafe.Sizeof(cell{})), "the sample of this wide table", "save the matrix as .npy"); err != nil {
		return nil, err
	}
	for i, record := range s.records {
		s.rows[i].cells = s.splitCells(record)
	}
	return inferLayout(s, o)
}

// findRows finds the rows of the sample without splitting them, and reports whether there are enough.
func (s *sample) findRows(line int, ended bool) (enough bool) {
	var rows, long, size int
	for offset := 0; offset < len(s.text) && !enough; {
		record, next, isFinal := s.nextRecord(s.text[offset:])
		if !isFinal && !ended {
			break
		}
		s.metadataLayout = cmp.Or(s.metadataLayout, findMetadataLayout(record))
		if !s.isBlank(record) {
			hashed := s.startsWithHash(record)
			s.records, s.rows = append(s.records, record), append(s.rows, row{line: line, offset: offset, startsWithHash: hashed})
			if !hashed || len(s.rows) > 10*SampleRows {
				rows, long, size = rows+1, long+min(len(record)>>10, 1), size+next
			}
		}
		line += textscan.CountLines(s.text[offset : offset+next])
		offset += next
		enough = rows >= SampleRows || size >= SampleBytes && (rows >= 32 || long >= 4)
	}
	return enough
}
