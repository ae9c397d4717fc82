package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"betanmf/internal/app/report"
	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/internal/optionname"
	"betanmf/internal/source"
	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/modelio"
	"betanmf/nmf"
)

// Input is a matrix as Run would read it, before any preprocessing.
type Input struct {
	X matrix.Matrix
	// Record says how the file was read.
	Record modelio.Source
	// Samples is Config.Fit.Samples if that is set, and otherwise the sample axis of the file's format.
	Samples nmf.Axis
	// Close releases the file of an X that is read in blocks.
	Close func()
}

// ReadInput reads config.Input with its label files. If the matrix and factors of rank K do not fit in memory, X reads its file in
// blocks.
func ReadInput(ctx context.Context, config Config) (*Input, error) {
	j := newJob(ctx, config)
	if err := j.resolveInput(); err != nil {
		return nil, err
	}
	o := j.getReadOptions()
	o.Stream = newStreamRule(j.getAvailableBytes, j.K)
	if err := j.readInput(o); err != nil {
		j.release()
		return nil, err
	}
	return &Input{X: j.input.X(), Record: j.input.Record, Samples: j.getSampleAxis(), Close: j.release}, nil
}

// Convert writes config.Input to the .h5ad or .npy file config.Output, as the command convert does.
// It is lossless, unless Set has made the precision explicit.
func Convert(ctx context.Context, config Config) (converted matio.Converted, err error) {
	j := newJob(ctx, config)
	defer j.release()
	if err := j.resolveInput(); err != nil {
		return converted, err
	}
	conversion := matio.Conversion{Output: j.Output, Force: j.Force, Reads: source.ListPaths(j.listFileNames()...), Round: j.isSet("precision")}
	converted, err = conversion.Run(ctx, j.getReadOptions(), func(o matio.Options) (*matio.Input, error) {
		err := j.readInput(o)
		return j.input.Input, err
	})
	if err != nil && ctx.Err() != nil {
		err = source.ErrNothingWritten
	}
	return converted, err
}

// resolveInput moves the key of an Input of the form FILE:KEY to Read.Key.
func (j *job) resolveInput() error {
	name, key := source.SplitKey(j.Input)
	switch {
	case j.Input == "":
		return inputerror.Errorf("{Input} is empty; give the name of a file")
	case key == "":
	case j.Read.Key != "" && j.Read.Key != key:
		return inputerror.Errorf("%s has the key %q, and {Read.Key} is %q; give one", j.Input, key, j.Read.Key)
	default:
		j.Input, j.Read.Key = name, key
	}
	return nil
}

func (c *Config) getReadOptions() matio.Options {
	o := c.Read
	o.Precision, o.Threads, o.Sparse, o.Stream = c.Fit.Precision, c.Fit.Threads, c.Fit.Storage != nmf.StorageDense, nil
	return o
}

// getSampleAxis returns Fit.Samples, or else the axis that the input's format gives the samples.
func (j *job) getSampleAxis() nmf.Axis {
	if j.input.SamplesInColumns && !j.Fit.Prepare.Transpose {
		return cmp.Or(j.Fit.Samples, nmf.Columns)
	}
	return cmp.Or(j.Fit.Samples, nmf.Rows)
}

// readInput reads Input and its label files.
func (j *job) readInput(o matio.Options) (err error) {
	if strings.HasPrefix(j.Input, source.DatasetPrefix) {
		for _, key := range append(j.Command.listKeys(reading), labelKeys[:]...) {
			if j.isSet(key) {
				return inputerror.Errorf("%s is not a file; leave out %s", j.Input, j.formatName(key))
			}
		}
	}
	for axis, labels := range [2]*[]string{&o.RowLabels, &o.ColLabels} {
		if key := labelKeys[axis]; j.isSet(key) {
			var record modelio.Source
			if *labels, record, err = j.reader.ReadLabels(j.ctx, j.getText(key)); err != nil {
				return fmt.Errorf("%s: %w", j.formatName(key), err)
			}
			addSource(&j.settings, key, j.addPath(record))
		}
	}
	if j.input, err = j.reader.Read(j.ctx, j.Input, o); err != nil {
		return err
	}
	j.input.Record.Flags = j.listReaderFlags()
	for _, key := range []string{"spectrogram", "window", "hop"} {
		if j.isSet(key) && j.input.Format != "wav" {
			return inputerror.Errorf("%s is for a WAV file, and %s is not one; leave it out", j.formatName(key), j.Input)
		}
	}
	return nil
}

// loadInput starts the device and the workers, and reads Input and its weights.
func (j *job) loadInput() error {
	// The GPU starts while the input is read, except under a memory limit, where the driver's concurrent allocations would make the
	// checks unpredictable.
	const maxEntryBytes = 8 // in text or in binary
	if info, err := os.Stat(j.Input); err == nil && j.Fit.Memory == 0 && j.Workers == nil {
		j.options.Anticipate(int(info.Size()/maxEntryBytes), j.k, j.countRestarts())
	}
	j.limitMemory()
	o := j.readOptions
	if o.Lossless, o.KeepSound = j.Impute, j.Separate; !j.Impute && !j.hasWeights() { // which need all of X in memory
		o.Stream = newStreamRule(j.getAvailableBytes, j.k)
	}
	if err := j.startWorkers(&o); err != nil {
		return err
	}
	j.startTime = time.Now()
	if err := j.readInput(o); err != nil {
		return err
	}
	j.OnRead(j.Input, j.input.Record)
	j.settings.Input = j.addPath(j.input.Record)
	j.limitGarbage()
	j.noteWholeRead()
	m, n := j.input.X().Dims()
	if x, isSparse := j.input.X().(*matrix.Sparse); isSparse && j.Impute {
		if err := memory.Check(float64(m)*float64(n)*float64(x.Precision().Bytes()), optionname.Sprintf("{Impute} writes all %d×%d entries, which", m, n),
			"leave it out, and multiply the rows of W and the columns of H that you need"); err != nil {
			return err
		}
	}
	if err := j.loadWeights(); err != nil || j.Command == Transform {
		return err
	}
	j.options.Samples = j.getSampleAxis()
	if cube := j.input.Image; j.Image == "" && cube.Rows > 0 {
		j.settings.Image, j.image = cube.String(), report.Image(cube)
	}
	return j.image.Check(m, n)
}

func (c *Config) hasWeights() bool { return c.Weights != "" || c.Fit.Weights != nil }
