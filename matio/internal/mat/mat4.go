package mat

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"math"

	"betanmf/internal/inputerror"
	"betanmf/matio/internal/core"
	"betanmf/matrix"
)

// mat4Header precedes each variable of a level 4 file (save -v4). The four decimal digits of Kind are the byte order, 0,
// the type and the class.
type mat4Header struct{ Kind, Rows, Cols, Imaginary, NameLength uint32 }

const (
	mat4HeaderSize = 20
	mat4MaxName    = 256
	mat4Text       = 1 // the values of the class digit
	mat4Sparse     = 2
)

var mat4Types = []string{"f8", "f4", "i4", "i2", "u2", "u1"}

// parseMAT4 reads a header and the name after it.
func parseMAT4(head []byte) (h mat4Header, name string, ok bool) {
	for digit, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if _, err := binary.Decode(head, order, &h); err != nil {
			break
		}
		rest := head[mat4HeaderSize:]
		if h.Kind/100 == 10*uint32(digit) && int(h.Kind/10%10) < len(mat4Types) && h.Kind%10 <= mat4Sparse && h.Imaginary <= 1 &&
			max(h.Rows, h.Cols) <= math.MaxInt32 && h.NameLength > 1 && h.NameLength <= mat4MaxName && bytes.IndexByte(rest, 0) == int(h.NameLength)-1 {
			return h, trimAtNUL(rest), true
		}
	}
	return h, "", false
}

func MatchesLevel4(head []byte) bool {
	_, name, ok := parseMAT4(head)
	return ok && 'a' <= name[0]|0x20 && name[0]|0x20 <= 'z'
}

// trimAtNUL returns the text before the first NUL.
func trimAtNUL(text []byte) string {
	text, _, _ = bytes.Cut(text, []byte{0})
	return string(text)
}

func ReadLevel4(ctx context.Context, src *core.Source, o core.Options) (*core.Result, error) {
	file, err := src.ReaderAt()
	if err != nil {
		return nil, err
	}
	var items []core.Item
	for offset := int64(0); offset < file.Size(); {
		head := make([]byte, mat4HeaderSize+mat4MaxName)
		n, _ := file.ReadAt(head, offset) // parseMAT4 rejects a short read
		h, name, ok := parseMAT4(head[:n])
		if offset += mat4HeaderSize + int64(h.NameLength); !ok {
			return nil, newCorruptFileError()
		}
		a := core.Array{Rows: int(h.Rows), Cols: int(h.Cols), Dtype: core.FindDtype(mat4Types[h.Kind/10%10], h.Kind >= 1000), ColumnMajor: true}
		if a.ByteCount()*float64(1+h.Imaginary) > float64(file.Size()-offset) {
			return nil, newCorruptFileError()
		}
		start, size := offset, int64(a.ByteCount())
		it := core.NewNumericItem(name, []int{a.Rows, a.Cols}, func() (*core.Result, error) {
			v := core.Vector{Reader: io.NewSectionReader(file, start, size), Dtype: a.Dtype}
			if h.Imaginary == 1 {
				v = core.Interleave(v, core.Vector{Reader: io.NewSectionReader(file, start+size, size), Dtype: a.Dtype})
				a.Dtype = v.Dtype
			}
			if h.Kind%10 == mat4Sparse {
				return readMAT4Sparse(ctx, a, v.Reader, o)
			}
			return a.ReadDescribed(ctx, v.Reader, o, "dense")
		})
		switch h.Kind % 10 {
		case mat4Text:
			it.UnreadableKind = "text"
		case mat4Sparse:
			it.Shape = nil
		}
		items, offset = append(items, it), offset+size*int64(1+h.Imaginary)
	}
	return core.ReadChosen(items, o.SelectKey(items), "MATLAB", "variable")
}

// readMAT4Sparse reads a sparse matrix, which is stored as a table of row indices, column indices and values. Its last
// row holds the shape.
func readMAT4Sparse(ctx context.Context, a core.Array, r io.Reader, o core.Options) (*core.Result, error) {
	if a.Rows < 1 || a.Cols < 3 || a.Cols > 4 || a.Dtype.IsComplex() {
		return nil, newCorruptFileError()
	}
	column := func(name string, j, length int) core.Vector {
		return core.Vector{Name: name, Reader: io.NewSectionReader(r.(io.ReaderAt), int64(j*a.Rows*a.Dtype.Size), int64(length*a.Dtype.Size)), Dtype: a.Dtype, Length: length}
	}
	var positions [2][]int32
	for j, name := range []string{"the list of rows", "the list of columns"} {
		var err error
		if positions[j], err = core.ReadIntegers[int32](ctx, column(name, j, a.Rows)); err != nil {
			return nil, err
		}
		for e, index := range positions[j] {
			if positions[j][e]--; index < 1 || index > matrix.MaxDimension-1 {
				return nil, inputerror.Errorf("%s has the index %d: the file is corrupt", name, index)
			}
		}
	}
	n := a.Rows - 1
	s := core.SparseArrays{Rows: int(positions[0][n]) + 1, Cols: int(positions[1][n]) + 1, RowIndices: positions[0][:n], Indices: positions[1][:n]}
	values := column("the list of values", 2, n)
	if a.Cols == 4 {
		values = core.Interleave(values, column("", 3, n))
	}
	if err := s.ReadValues(ctx, values, o); err != nil {
		return nil, err
	}
	return s.BuildDescribed(o, "sparse")
}
