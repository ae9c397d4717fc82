package npy

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/zip"

	"betanmf/internal/inputerror"
	"betanmf/matio/internal/core"
)

// archive maps names to the arrays that numpy.savez or scipy.sparse.save_npz wrote.
type archive map[string]*zip.File

func ReadArchive(ctx context.Context, file io.ReaderAt, members []*zip.File, o core.Options) (in *core.Result, err error) {
	if err := o.CheckApplicable("npz", true, false); err != nil {
		return nil, err
	}
	arrays := archive{}
	for _, f := range members {
		arrays[strings.TrimSuffix(f.Name, ".npy")] = f
	}
	if arrays["format"] != nil && arrays["data"] != nil && o.Key == "" {
		in, err = arrays.readSparse(ctx, o)
	} else {
		in, err = arrays.readDense(ctx, file, members, o)
	}
	if err == nil {
		in.Format = "npz"
	}
	return in, err
}

// open returns the header of an array, and a reader of its body.
func (z archive) open(name string) (h arrayHeader, body io.Reader, err error) {
	if z[name] == nil {
		return h, nil, inputerror.Errorf("the array %q is missing; save the matrix with scipy.sparse.save_npz", name)
	}
	if body, err = core.OpenMember(z[name]); err == nil {
		h, err = readHeader(body)
	}
	if err != nil {
		err = fmt.Errorf("array %.60q: %w", name, err)
	}
	return h, body, err
}

func (z archive) readDense(ctx context.Context, file io.ReaderAt, members []*zip.File, o core.Options) (*core.Result, error) {
	var items []core.Item
	for _, f := range members {
		name := strings.TrimSuffix(f.Name, ".npy")
		h, _, err := z.open(name)
		if err != nil {
			return nil, err
		}
		if len(h.shape) == 1 && o.Complex == core.KeepComplex {
			h.shape = append(h.shape, 1)
		}
		it := core.NewNumericItem(name, h.shape, func() (*core.Result, error) {
			h, body, err := z.open(name)
			if err != nil {
				return nil, err
			}
			var sampleReader io.ReaderAt
			if offset, err := f.DataOffset(); err == nil && f.Method == zip.Store {
				sampleReader = io.NewSectionReader(file, offset+h.length, int64(f.UncompressedSize64))
			}
			return h.read(ctx, body, int64(f.UncompressedSize64), sampleReader, nil, o)
		})
		if _, err := parseDescr(h.descr); err != nil {
			it.UnreadableKind = fmt.Sprintf("of type %.20q, not plain numbers", h.descr)
		}
		items = append(items, it)
	}
	return core.ReadChosen(items, o.SelectKey(items), "NumPy", "array")
}
