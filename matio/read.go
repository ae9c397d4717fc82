package matio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"betanmf/internal/index"
	"betanmf/internal/inputerror"
	"betanmf/matio/internal/core"
	"betanmf/matio/internal/table"
	"betanmf/matio/internal/tenx"
	"betanmf/matrix"
)

// ReadFile reads the matrix in a file or a 10x directory. Its errors begin with path.
func ReadFile(ctx context.Context, path string, o Options) (*Input, error) {
	f, err := os.Open(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, inputerror.Errorf("%s: %w", path, failure.Err)
	}
	defer f.Close() //nolint:errcheck // only read
	in, err := Read(ctx, f, o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return in, nil
}

// Read reads a matrix from the rest of r. If r is an *os.File whose size contradicts its header, it is rejected before
// the data is read.
func Read(ctx context.Context, r io.Reader, o Options) (*Input, error) {
	in, err := readAndRefine(ctx, r, core.Options(o))
	if err != nil {
		return nil, err
	}
	return newInput(in), nil
}

// readAndRefine reads r in its format, and applies the options that all formats share.
func readAndRefine(ctx context.Context, r io.Reader, o core.Options) (*core.Result, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	in, err := readAny(ctx, r, o, false)
	if err != nil {
		return nil, err
	}
	if err := table.Refine(in, o); err != nil {
		if blocks, ok := in.X.(*matrix.Blocks); ok {
			_ = blocks.Close() // only read
		}
		return nil, err
	}
	rows, cols := in.Dims()
	in.Description = strings.Join(append([]string{fmt.Sprintf("%d×%d %s", rows, cols, in.Description)}, in.Notices...), "; ")
	switch x := in.X.(type) {
	case *matrix.Blocks:
		if in.Description += core.InBlocksOf + index.Axis(x.ByColumn()); x.IsSparse() && !o.Sparse {
			in.X = x.Dense(o.Threads)
		}
	case *matrix.Sparse:
		if o.Sparse {
			break
		}
		if err := core.CheckDenseMemory(rows, cols, x.Precision(), "keep it sparse, or "+core.MemoryHint); err != nil {
			return nil, err
		}
		in.X = x.Dense(o.Threads)
	}
	return in, nil
}

// readAny detects the format of r and reads it.
func readAny(ctx context.Context, r io.Reader, o core.Options, isArchiveMember bool) (*core.Result, error) {
	if f, ok := r.(*os.File); ok {
		if info, err := f.Stat(); err == nil && info.IsDir() {
			return tenx.ReadDirectory(ctx, f.Name(), o)
		}
	}
	return core.ReadSource(ctx, r, o, func(src *core.Source) (*core.Result, error) {
		f, err := detectFormat(src, o)
		if err != nil {
			return nil, err
		}
		src.IsArchiveMember = isArchiveMember
		in, err := f.read(ctx, src, o)
		if err == nil {
			in.Format = cmp.Or(in.Format, f.name)
		}
		return in, err
	})
}

// Compressed is the matrix of a linear system. Either Real or Complex is set, with sorted indices and neither duplicates
// nor stored zeros.
type Compressed struct {
	Real    *matrix.Compressed[float64]
	Complex *matrix.Compressed[complex128]
	// Description is Input.Description.
	Description string
}

// ReadCompressed reads any input that Read does, in double precision, and keeps complex entries. A NumPy vector is read
// as one column.
func ReadCompressed(ctx context.Context, r io.Reader, o Options) (Compressed, error) {
	o.Precision, o.Sparse, o.Complex, o.Stream = matrix.F64, true, core.KeepComplex, nil
	in, err := readAndRefine(ctx, r, core.Options(o))
	if err != nil {
		return Compressed{}, err
	}
	c := Compressed{Complex: in.Complex, Description: in.Description}
	if dense, ok := in.X.(*matrix.Dense); ok {
		if err := core.CheckSparseShape(in.Dims()); err != nil {
			return c, err
		}
		in.X = dense.Sparse(false, o.Threads)
	}
	if sparse, ok := in.X.(*matrix.Sparse); ok {
		c.Real = new(matrix.Arrays[float64](sparse))
	}
	return c, nil
}
