// Package mtx reads Matrix Market files.
package mtx

import (
	"context"
	"fmt"
	"io"

	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/internal/memory"
	"betanmf/internal/unsafeslice"
	"betanmf/matio/internal/core"
	"betanmf/matio/internal/textscan"
	"betanmf/matrix"
)

func Read(ctx context.Context, src *core.Source, o core.Options) (*core.Result, error) {
	return ReadText(ctx, textscan.DecodeText(src), src.ContentSize, o)
}

// ReadText reads UTF-8 text that has size bytes, or unknownSize.
func ReadText(ctx context.Context, r io.Reader, size int64, o core.Options) (*core.Result, error) {
	lines := &textscan.LineReader{Source: r}
	h := &header{}
	if err := h.read(lines); err != nil {
		return nil, err
	}
	// Each number takes at least one character and one separator.
	if maxCount := (size + 1) / int64(2*(h.indicesPerEntry()+h.valuesPerEntry())); size != core.UnknownSize && int64(h.entryCount) > maxCount {
		return nil, inputerror.Errorf("line %d gives %d entries, more than %d bytes can hold: the file is truncated or corrupt", h.sizeLine, h.entryCount, size)
	}
	o.Precision = o.PrecisionFor(core.HostDtype("f8"))
	body := &entryCollector{header: h, options: o, builder: core.MatrixBuilder{Options: o, InputSize: size}}
	if err := body.reserve(); err != nil {
		return nil, err
	}
	text := lines.RemainingChunks(textscan.MeasureCompleteLines)
	err := core.RunPipeline(ctx, o.Threads, func(p *entryParser) (bool, error) { return text.Next(&p.RecordChunk) }, func(p *entryParser) error {
		p.header, p.isFloat32 = h, o.Precision == matrix.F32 && h.valuesPerEntry() < 2
		return p.parse(-1)
	}, body.add)
	if err != nil {
		return nil, err
	}
	if body.count < h.entryCount {
		return nil, inputerror.Errorf("line %d gives %d entries, but the file ends after %d, near line %d: it is truncated; download or write it again", h.sizeLine, h.entryCount, body.count, text.Line)
	}
	return body.finish()
}

// entryCollector collects the entries: those of a general real array in builder, and any others as triplets.
type entryCollector struct {
	*header
	options core.Options
	builder core.MatrixBuilder
	sparse  core.SparseArrays
	spooled *core.SpooledTriplets // replaces sparse during a conversion

	count        int
	row, col     int32 // the position of the next entry in the array format
	below, above int   // the nonzeros listed below and above the diagonal
	nonzeros     int   // including the mirrored entries
}

func (b *entryCollector) usesBuilder() bool {
	return !b.isCoordinate() && !b.isMirrored() && b.valuesPerEntry() == 1
}

func (b *entryCollector) reserve() (err error) {
	if b.row = int32(intmath.Bit(b.isSkew())); b.usesBuilder() {
		return nil
	}
	if b.options.GetSpool() != nil && b.valuesPerEntry() < 2 {
		b.spooled, err = core.NewSpooledTriplets(b.rows, b.cols, b.options)
		return err
	}
	s, p, parts := &b.sparse, b.options.Precision, max(b.valuesPerEntry(), 1)
	if s.Rows, s.Cols, s.IsComplex = b.rows, b.cols, parts == 2; s.IsComplex {
		if err := b.options.CheckComplexAllowed(); err != nil {
			return err
		}
		p = matrix.F64
	}
	copies := 1 + intmath.Bit(b.isMirrored())
	if err := core.CheckEntryMemory(b.entryCount, copies*(8+parts*p.Bytes())); err != nil {
		return fmt.Errorf("line %d: %w", b.sizeLine, err)
	}
	n := copies * b.entryCount
	s.RowIndices, s.Indices = make([]int32, 0, n), make([]int32, 0, n)
	s.Values.Reserve(n*parts, p)
	memory.AdviseHugePages(unsafeslice.As[byte](s.RowIndices[:n]))
	memory.AdviseHugePages(unsafeslice.As[byte](s.Indices[:n]))
	memory.AdviseHugePages(unsafeslice.As[byte](s.Values.F32[:cap(s.Values.F32)]))
	return nil
}

// add adds the entries of the next chunk.
func (b *entryCollector) add(p *entryParser) error {
	if remainingCount := b.entryCount - b.count; p.count > remainingCount {
		return p.parse(remainingCount) // parse again, to report the line of the first extra entry
	}
	if b.count += p.count; b.usesBuilder() {
		return b.builder.Add(core.NewEntryBlock(&b.builder, p.Index, p.values), len(p.Text))
	}
	for len(p.rows) < p.count { // the array format lists each column, or its lower triangle
		p.rows, p.cols = append(p.rows, b.row), append(p.cols, b.col)
		if b.row++; int(b.row) == b.rows {
			b.col++
			b.row = int32(intmath.Bit(b.isMirrored())) * (b.col + int32(intmath.Bit(b.isSkew())))
		}
	}
	if b.isMirrored() {
		b.mirror(p)
	}
	if b.spooled != nil {
		return b.spooled.Add(p.rows, p.cols, p.values)
	}
	s := &b.sparse
	s.RowIndices, s.Indices = append(s.RowIndices, p.rows...), append(s.Indices, p.cols...)
	s.Values.AppendValues(p.values)
	return nil
}

// mirror appends to p the transposed counterpart of each off-diagonal entry.
func (b *entryCollector) mirror(p *entryParser) {
	signs := []float64{1, 1}
	if b.isSkew() {
		signs = []float64{-1, -1}
	} else if b.symmetry == "hermitian" {
		signs[1] = -1
	}
	parts := max(b.valuesPerEntry(), 1)
	for e := range p.count {
		i, j, entry := p.rows[e], p.cols[e], p.values[e*parts:][:parts]
		if entry[0] != 0 || entry[parts-1] != 0 {
			b.below, b.above, b.nonzeros = b.below+intmath.Bit(i > j), b.above+intmath.Bit(i < j), b.nonzeros+1+intmath.Bit(i != j)
		}
		if i != j {
			p.rows, p.cols = append(p.rows, j), append(p.cols, i)
			for part, v := range entry {
				p.values = append(p.values, signs[part]*v)
			}
		}
	}
}

func (b *entryCollector) finish() (*core.Result, error) {
	description := fmt.Sprintf("Matrix Market %s %s %s", b.layout, b.field, b.symmetry)
	if b.usesBuilder() {
		x, err := b.builder.Build(b.rows, b.cols, true)
		return &core.Result{X: x, Description: description}, err
	}
	input := b.spooled.Build
	if b.spooled == nil {
		input = func() (*core.Result, error) { return b.sparse.Build(b.options) }
	}
	in, err := input()
	if err != nil {
		return nil, err
	}
	in.DescribeAsSparse(description)
	if b.below > 0 && b.above > 0 && in.CountNonzeros() < b.nonzeros {
		return nil, inputerror.Errorf("line 1 says %s, but some entries are given on both sides of the diagonal, so they would count twice; if the file lists the whole matrix, change that word to general", b.symmetry)
	}
	return in, nil
}
