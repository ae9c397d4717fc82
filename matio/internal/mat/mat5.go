// Package mat reads MATLAB files before version 7.3, and Octave's text format. Package h5 reads version 7.3.
package mat

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"betanmf/internal/inputerror"
	"betanmf/matio/internal/core"
)

// A level 5 file (save -v6 and -v7) is a header followed by elements, each of which begins with a tag of its type and
// size. A variable is an element that contains further elements, or a zlib stream of such an element.
const (
	headerSize     = 128
	typeMatrix     = 14
	typeCompressed = 15

	classStruct = 2 // the array classes
	classSparse = 5
	classUint64 = 15

	complexFlag = 0x800
	logicalFlag = 0x200

	maxTextBytes   = 1 << 20 // the limit for a name, a shape or a list of fields
	maxStructDepth = 16
)

var (
	dtypeCodes = map[uint32]string{1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
	classNames = map[uint32]string{1: "a cell array", 2: "a struct array", 4: "text"}
)

func MatchesLevel5(head []byte) bool {
	return len(head) >= headerSize && (string(head[124:128]) == "\x00\x01IM" || string(head[124:128]) == "\x01\x00MI")
}

func newCorruptFileError() error {
	return inputerror.Errorf("the MATLAB file is truncated or corrupt; download or save it again")
}

func ReadLevel5(ctx context.Context, src *core.Source, o core.Options) (*core.Result, error) {
	head, err := src.PeekHead()
	if err != nil {
		return nil, err
	}
	var order binary.ByteOrder = binary.LittleEndian
	if head[126] == 'M' {
		order = binary.BigEndian
	}
	file, err := src.ReaderAt()
	if err != nil {
		return nil, err
	}
	list := variableList{ctx: ctx, options: o}
	for offset := int64(headerSize); offset < file.Size(); {
		var tag [8]byte
		if _, err := file.ReadAt(tag[:], offset); err != nil {
			return nil, newCorruptFileError()
		}
		kind, size := order.Uint32(tag[:]), int64(order.Uint32(tag[4:]))
		if offset+8+size > file.Size() {
			return nil, inputerror.Errorf("the variable at byte %d has %d bytes, and the file ends after %d of them: it is truncated; download or save it again", offset, size, file.Size()-offset-8)
		}
		v := variable{order: order, stored: io.NewSectionReader(file, offset, 8+size), compressed: kind == typeCompressed}
		if err := list.add(v, v.open(0), "", 0); err != nil {
			return nil, err
		}
		offset += 8 + size
	}
	return core.ReadChosen(list.items, o.SelectKey(list.items), "MATLAB", "variable")
}

// variableList collects an item for each variable of a file, and for each field of its structs.
type variableList struct {
	ctx     context.Context
	options core.Options
	items   []core.Item
}

// add adds an item for the next array in s. name is the path of a struct's field, or "" for a variable, which stores its
// own name.
func (l *variableList) add(v variable, s *elementStream, name string, depth int) error {
	kind, size := s.readTag()
	if size == 0 {
		return s.err
	}
	s.require(kind == typeMatrix)
	end := s.nextOffset
	defer func() { s.nextOffset = max(end, s.offset) }()
	s.nextOffset = s.offset
	flags, shape, ownName := s.readBytes(), s.readBytes(), s.readBytes()
	if s.require(len(flags) >= 4); s.err != nil {
		return s.err
	}
	a := numericArray{variable: v, flags: s.order.Uint32(flags), offset: s.nextOffset}
	class := a.flags & 0xff
	if class > classUint64+1 { // an object, such as a table, has no shape
		l.items = append(l.items, core.Item{Name: name + string(shape), UnreadableKind: "an object"})
		return nil
	}
	for offset := 0; offset+4 <= len(shape); offset += 4 {
		a.shape = append(a.shape, int(s.order.Uint32(shape[offset:])))
	}
	switch name += string(ownName); {
	case name == "": // MATLAB's internal data for objects
	case class == classStruct && len(a.shape) == 2 && a.shape[0]*a.shape[1] == 1 && depth < maxStructDepth:
		return l.addFields(v, s, name, depth+1)
	case class < classSparse || class > classUint64:
		l.items = append(l.items, core.Item{Name: name, UnreadableKind: cmp.Or(classNames[class], "an object")})
	default:
		l.items = append(l.items, core.NewNumericItem(name, a.shape, func() (*core.Result, error) { return a.read(l.ctx, l.options) }))
	}
	return l.ctx.Err()
}

func (l *variableList) addFields(v variable, s *elementStream, name string, depth int) error {
	width, names := s.readBytes(), s.readBytes()
	if s.require(len(width) == 4 && (s.order.Uint32(width) > 0 || len(names) == 0)); s.err != nil {
		return s.err
	}
	for n := int(s.order.Uint32(width)); len(names) >= n && n > 0; names = names[n:] {
		if err := l.add(v, s, name+"."+trimAtNUL(names[:n]), depth); err != nil {
			return err
		}
	}
	return nil
}

// numericArray is a numeric array, dense or sparse.
type numericArray struct {
	variable
	flags  uint32
	shape  []int
	offset int64 // the offset of its first numeric element
}

func (a numericArray) read(ctx context.Context, o core.Options) (in *core.Result, err error) {
	s := a.open(a.offset)
	if a.flags&0xff == classSparse {
		in, err = a.readSparse(ctx, s, o)
	} else {
		in, err = a.readDense(ctx, s, o)
	}
	if err == nil && a.compressed {
		_, err = io.Copy(io.Discard, s) // verify the checksum
	}
	return in, err
}

// openValues returns the first n values, which are next in s.
func (a numericArray) openValues(s *elementStream, n int) core.Vector {
	v := s.openVector("the list of values")
	if v.Err != nil {
		return v
	}
	if a.flags&logicalFlag != 0 && v.Length < n { // MATLAB tags the bytes of a sparse logical array as doubles
		v.Dtype = core.FindDtype("u1", false)
		v.Length = int(v.Reader.(*io.LimitedReader).N)
	}
	if v.Length < n || v.Length > n && a.flags&0xff != classSparse {
		return core.Vector{Err: inputerror.Errorf("it has %d values, and should have %d: the file is corrupt", v.Length, n)}
	}
	v.Reader, v.Length = io.LimitReader(v.Reader, int64(n*v.Dtype.Size)), n
	if a.flags&complexFlag != 0 {
		return core.Interleave(v, a.open(s.nextOffset).openVector(""))
	}
	return v
}

func (a numericArray) readDense(ctx context.Context, s *elementStream, o core.Options) (*core.Result, error) {
	if slices.Max(a.shape) >= 1<<31 {
		return nil, newCorruptFileError()
	}
	return core.ReadMatrixOrCube(a.shape, true, o, func(body core.Array) (*core.Result, error) {
		v := a.openValues(s, body.Rows*body.Cols)
		if v.Err != nil {
			return nil, v.Err
		}
		if body.Dtype = v.Dtype; !a.compressed && !v.Dtype.IsComplex() {
			body.SampleReader = io.NewSectionReader(a.stored, s.offset, a.stored.Size())
		}
		return body.ReadDescribed(ctx, v.Reader, o, "dense")
	})
}

func (a numericArray) readSparse(ctx context.Context, s *elementStream, o core.Options) (*core.Result, error) {
	if len(a.shape) != 2 {
		return nil, newCorruptFileError()
	}
	c := core.SparseArrays{Rows: a.shape[0], Cols: a.shape[1], ByColumn: true}
	var err error
	if c.Indices, err = core.ReadIntegers[int32](ctx, s.openVector("the list of rows")); err == nil {
		c.Starts, err = core.ReadIntegers[int64](ctx, s.openVector("the list of offsets"))
	}
	if err != nil {
		return nil, err
	}
	// The arrays may have unused capacity after the last entry.
	if len(c.Starts) != c.Cols+1 || c.Starts[c.Cols] < 0 || c.Starts[c.Cols] > int64(len(c.Indices)) {
		return nil, fmt.Errorf("its offsets do not fit its %d columns and %d entries: %w", c.Cols, len(c.Indices), newCorruptFileError())
	}
	c.Indices = c.Indices[:c.Starts[c.Cols]]
	if err := c.ReadValues(ctx, a.openValues(s, len(c.Indices)), o); err != nil {
		return nil, err
	}
	return c.BuildDescribed(o, "sparse")
}
