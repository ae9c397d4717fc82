package matio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"betanmf/internal/atomicfile"
	"betanmf/internal/hdf5"
	"betanmf/internal/inputerror"
	"betanmf/matio/internal/core"
	"betanmf/matio/internal/export"
)

// Conversion writes a matrix as a file that Options.Stream can read in blocks. The entries pass through temporary files
// beside the output, so memory use does not grow with their number. The output is created atomically.
type Conversion struct {
	// Output must end in .h5ad or .npy. A .npy file stores neither the labels nor the sample axis.
	Output string
	// Force allows replacing an existing Output, unless it is one of the files in Reads.
	Force bool
	Reads []string
	// Round stores the entries in Options.Precision. Otherwise they are stored in float32 if that represents all of them
	// exactly, and in float64 if not.
	Round bool
}

// Converted describes the result of a Conversion.
type Converted struct {
	// InputDescription is Input.Description, and OutputDescription describes the output in the same way.
	InputDescription, OutputDescription string
	// Notices is Input.Notices.
	Notices []string
	// Bytes is the size of the output.
	Bytes int64
	// LostLabels is true if the output lacks the input's labels. LostAxis is true if it does not record that the samples are
	// in columns.
	LostLabels, LostAxis bool
}

// File converts the named file or 10x directory.
func (c Conversion) File(ctx context.Context, path string, o Options) (Converted, error) {
	c.Reads = append([]string{path}, c.Reads...)
	return c.Run(ctx, o, func(o Options) (*Input, error) { return ReadFile(ctx, path, o) })
}

// Run converts the input that read returns. read should pass its options on to Read or ReadFile.
func (c Conversion) Run(ctx context.Context, o Options, read func(Options) (*Input, error)) (_ Converted, err error) {
	if err := cmp.Or(c.checkFormat(), c.checkOutput()); err != nil {
		return Converted{}, err
	}
	dir, err := os.MkdirTemp(filepath.Dir(c.Output), ".betanmf-convert-")
	if err != nil {
		return Converted{}, inputerror.Errorf("cannot write in the directory of %s (%w); name another output", c.Output, cmp.Or(errors.Unwrap(err), err))
	}
	temporary := &core.Spool{Context: ctx, Dir: dir}
	o.Sparse, o.Stream, o.SkipHash, o.KeepSound, o.Lossless = true, func(Size) bool { return true }, true, false, !c.Round
	o = Options(core.Options(o).WithSpool(temporary))
	defer func() { err = cmp.Or(c.wrapWriteError(err, dir), temporary.Remove()) }()
	in, err := read(o)
	if err != nil {
		return Converted{}, err
	}
	if in.Blocks != nil {
		defer in.Blocks.Close() //nolint:errcheck // only read
	}
	file, err := temporary.Create()
	if err != nil {
		return Converted{}, err
	}
	done := Converted{Notices: in.Notices}
	done.InputDescription, _, _ = strings.Cut(in.Description, core.InBlocksOf)
	write := export.WriteAnnData
	if c.getExtension() == ".npy" {
		rowLabels, colLabels := in.X().Labels()
		write, done.LostLabels, done.LostAxis = export.WriteNPY, rowLabels != nil || colLabels != nil, in.SamplesInColumns
	}
	if done.OutputDescription, err = write(file, in.X(), in.SamplesInColumns, core.Options(o)); err != nil {
		return Converted{}, err
	}
	info, err := file.Stat()
	if err := cmp.Or(err, file.Sync(), file.Close(), ctx.Err(), c.checkOutput()); err != nil {
		return Converted{}, err
	}
	done.Bytes = info.Size()
	return done, os.Rename(file.Name(), c.Output)
}

func (c Conversion) getExtension() string { return strings.ToLower(filepath.Ext(c.Output)) }

// checkFormat returns an error unless the format of c.Output can be written.
func (c Conversion) checkFormat() error {
	if c.getExtension() == ".npy" {
		return nil
	} else if c.getExtension() != ".h5ad" {
		return inputerror.Errorf("the output %q should end in .h5ad, or in .npy for a dense matrix without labels", c.Output)
	} else if err := hdf5.Load(); err != nil {
		return fmt.Errorf("%w; or convert to .npy", err)
	}
	return nil
}

func (c Conversion) checkOutput() error { return atomicfile.Check(c.Output, c.Force, c.Reads...) }

// wrapWriteError replaces the name of a temporary file in err by the name of the output.
func (c Conversion) wrapWriteError(err error, dir string) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok && filepath.Dir(failure.Path) == filepath.Clean(dir) {
		err = failure.Err
	} else if !errors.Is(err, hdf5.ErrWrite) {
		return err
	}
	return fmt.Errorf("cannot write %s, or the temporary files beside it: %w; nothing was written", c.Output, err)
}
