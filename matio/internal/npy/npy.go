// Package npy reads NumPy's .npy and .npz files, SciPy's sparse .npz files and raw binary arrays, and writes .npy.
package npy

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/matio/internal/core"
	"betanmf/matrix"
)

const (
	Magic           = "\x93NUMPY"
	maxHeaderSize   = 1 << 20
	headerAlignment = 64
)

// The header is a Python dictionary with these three keys, in any order.
var (
	descrPattern = regexp.MustCompile(`['"]descr['"]\s*:\s*(?:['"]([^'"]+)['"]|\[)`)
	orderPattern = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapePattern = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([\d\sL,]*)\)`)
	digits       = regexp.MustCompile(`\d+`)
)

func Read(ctx context.Context, src *core.Source, o core.Options) (*core.Result, error) {
	h, err := readHeader(src)
	if err != nil {
		return nil, err
	}
	in, err := h.read(ctx, src, src.ContentSize, src.OpenSampleReader(h.length), src.Reopen(o), o)
	if err == nil {
		in.Description = "NumPy array of " + in.Description
	}
	return in, err
}

// arrayHeader is the parsed header of a .npy file.
type arrayHeader struct {
	length      int64 // the size of the header in bytes
	descr       string
	shape       []int
	columnMajor bool
}

// read reads the array that follows the header. size is that of the whole file, or core.UnknownSize. sampleReader and
// file may be nil.
func (h arrayHeader) read(ctx context.Context, r io.Reader, size int64, sampleReader io.ReaderAt, file *core.SharedFile, o core.Options) (*core.Result, error) {
	t, err := parseDescr(h.descr)
	if err != nil {
		return nil, err
	}
	if len(h.shape) == 1 && o.Complex == core.KeepComplex {
		h.shape = append(h.shape, 1)
	}
	if size != core.UnknownSize {
		size -= h.length
	}
	if len(h.shape) == 3 && h.columnMajor { // its pixels are reordered in memory
		o.Sparse, file = false, nil
		o = o.WithSpool(nil)
	}
	in, err := core.ReadMatrixOrCube(h.shape, h.columnMajor, o, func(a core.Array) (*core.Result, error) {
		a.Dtype, a.SampleReader, a.InFile = t, sampleReader, core.FileVector{Dtype: t, File: file, Offset: h.length}
		in, err := a.Read(ctx, r, size, o, func(size int64) error {
			cause := "it is truncated; download or write it again"
			if float64(size) > a.ByteCount() {
				cause = "save one array to a file"
			}
			return inputerror.Errorf("the header gives a %d×%d matrix of %s, which is %.0f bytes, but the file holds %d: %s", a.Rows, a.Cols, a.Dtype, a.ByteCount(), size, cause)
		})
		if err == nil {
			in.Description = a.String() + in.Description
		}
		return in, err
	})
	if err == nil {
		in.OrderPixelsByRow()
	}
	return in, err
}

func newCorruptHeaderError() error {
	return inputerror.Errorf("the .npy header is truncated or corrupt; download or write the file again")
}

func readHeader(r io.Reader) (h arrayHeader, err error) {
	next := func(n int) []byte {
		text := make([]byte, n)
		if err != nil {
			return text
		}
		if n, err = core.ReadFull(r, text); err == nil && n < len(text) {
			err = newCorruptHeaderError()
		}
		h.length += int64(n)
		return text
	}
	var length uint32
	switch head := next(len(Magic) + 2); {
	case err != nil:
		return h, err
	case string(head[:len(Magic)]) != Magic:
		return h, newCorruptHeaderError()
	case head[6] == 1:
		length = uint32(binary.LittleEndian.Uint16(next(2)))
	case head[6] == 2, head[6] == 3:
		length = binary.LittleEndian.Uint32(next(4))
	default:
		return h, inputerror.Errorf("the file is in .npy version %d, and betanmf reads 1 to 3; save it with numpy.save", head[6])
	}
	if length > maxHeaderSize {
		return h, newCorruptHeaderError()
	}
	text := string(next(int(length)))
	descr, order, shape := descrPattern.FindStringSubmatch(text), orderPattern.FindStringSubmatch(text), shapePattern.FindStringSubmatch(text)
	if err != nil || descr == nil || order == nil || shape == nil {
		return h, cmp.Or(err, newCorruptHeaderError())
	}
	h.descr, h.columnMajor = descr[1], order[1] == "True"
	for _, side := range digits.FindAllString(shape[1], -1) {
		n, err := strconv.Atoi(side)
		if err != nil {
			return h, newCorruptHeaderError()
		}
		h.shape = append(h.shape, n)
	}
	return h, nil
}

func parseDescr(descr string) (core.Dtype, error) {
	code := strings.TrimLeft(descr, "<>|=")
	if slices.ContainsFunc(core.Dtypes, func(t core.Dtype) bool { return t.Code == code }) {
		return core.ParseDtype(descr)
	}
	kind, hint := fmt.Sprintf("entries of type %.20q", descr), "save it as numbers, with x.astype(float)"
	switch {
	case descr == "":
		kind, hint = "records", "save their numeric fields as one plain array"
	case strings.HasPrefix(code, "f"), strings.HasPrefix(code, "c"):
		kind = "long doubles, whose layout differs between machines"
	}
	return core.Dtype{}, inputerror.Errorf("the array holds %s; %s", kind, hint)
}

func Write(w io.Writer, x *matrix.Dense) error {
	rows, cols := x.Dims()
	if _, err := w.Write(FormatHeader(rows, cols, x.Precision(), false)); err != nil {
		return err
	}
	_, err := w.Write(x.Raw())
	return err
}

// FormatHeader returns the bytes that precede the entries of a matrix in a .npy file.
func FormatHeader(rows, cols int, p matrix.Precision, columnMajor bool) []byte {
	t := core.FloatDtype(p)
	header := fmt.Sprintf("{'descr': '%c%s', 'fortran_order': %s, 'shape': (%d, %d), }",
		"<>"[intmath.Bit(t.BigEndian)], t.Code, [2]string{"False", "True"}[intmath.Bit(columnMajor)], rows, cols)
	start := []byte(Magic + "\x01\x00")
	header += strings.Repeat(" ", headerAlignment-1-(len(start)+2+len(header))%headerAlignment) + "\n"
	return append(binary.LittleEndian.AppendUint16(start, uint16(len(header))), header...)
}
