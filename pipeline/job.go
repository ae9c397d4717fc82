package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"betanmf/internal/app/report"
	"betanmf/internal/inputerror"
	"betanmf/internal/outputdir"
	"betanmf/internal/source"
	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/nmf"
	"betanmf/selection"
)

// Run does the work of config.Command, and writes the output directory. It locks that directory, and
// rejects invalid options before it reads the input.
//
// If ctx ends, Run saves what it can for Config.Resume, and returns an error that matches
// ErrInterrupted. The Result is not nil if the output directory was written, even with that error.
func Run(ctx context.Context, config Config) (*Result, error) {
	j := newJob(ctx, config)
	defer j.release()
	if err := j.checkFields(); err != nil {
		return nil, err
	}
	run := map[Command]func() (*Result, error){Fit: j.runFit, Transform: j.runTransform, Compare: j.runCompare, Rank: j.runRank}[j.Command]
	result, err := run()
	return result, j.closeCheckpoints(err)
}

// job is the state of one run. Resuming adds the settings of the previous run to its Config.
type job struct {
	Config
	ctx      context.Context
	reader   source.Reader
	cleanups []func()

	// resolveOptions derives these from Config. k is the highest rank.
	k           int
	readOptions matio.Options
	options     nmf.Options
	image       report.Image

	input     source.Input
	startTime time.Time // when reading began

	// saved is the directory that is resumed or applied, or nil.
	saved    *outputdir.Saved
	previous previousRun
	// hasGivenInit says that the resumed fit was initialized from given factors.
	hasGivenInit bool
	// sweepState has the fits of Compare or Rank that have finished, or is nil.
	sweepState *selection.State
	checkpoints

	directory *outputdir.ModelDirectory
	settings  outputdir.Settings
	notes     []string // precede those of the model
}

func newJob(ctx context.Context, config Config) *job {
	config.Command = cmp.Or(config.Command, Fit)
	if config.OnRead == nil {
		config.OnRead = func(string, outputdir.Source) {}
	}
	return &job{Config: config, ctx: ctx, reader: source.Reader{Stdin: config.Stdin, Datasets: config.Datasets}}
}

// release closes the inputs, unlocks the directory, and restores the settings of the Go runtime.
func (j *job) release() {
	j.reader.Close()
	for _, cleanup := range slices.Backward(j.cleanups) {
		cleanup()
	}
}

// runSteps calls the steps in order, and stops at the first error.
func runSteps(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// resolveOptions derives j.options, j.readOptions, j.k and j.image from the Config, and checks them.
func (j *job) resolveOptions() (err error) {
	o := j.Fit
	if o.Storage == "" || o.Storage == nmf.StorageAuto {
		o.Storage = cmp.Or(j.previous.storage, nmf.StorageAuto)
	}
	if j.GraphW != "" && !j.isSet("smooth-w") {
		o.SmoothW.Lambda = 1
	}
	if j.GraphH != "" && !j.isSet("smooth-h") {
		o.SmoothH.Lambda = 1
	}
	if o.Group, o.Resume, o.Checkpoint, o.Progress = nil, nil, nil, nil; j.Workers != nil {
		o.Group = j.Workers.group
	}
	j.options, j.readOptions, j.k = o, j.getReadOptions(), slices.Max(append([]int{j.K}, j.Ranks...))
	j.image, err = report.ParseImage(j.Image)
	return cmp.Or(j.checkOptions(), err)
}

// checkOptions returns the errors of j.options that do not depend on the content of any file.
func (j *job) checkOptions() error {
	o, k := j.options, j.k
	switch {
	case !j.isSet("k") && len(j.FixW)+len(j.FixH) == 0:
		return inputerror.Errorf("the rank is missing; give the number of components, as in {K=5}")
	case o.L1Ratio > 0 && o.L1Ratio <= 1 && !j.isSet("alpha-w") && !j.isSet("alpha-h"):
		return inputerror.Errorf("{Fit.L1Ratio} has no effect without a penalty; give {Fit.AlphaW} or {Fit.AlphaH} too")
	case !j.isSet("k"):
		k = 1
	}
	for key, field := range getMatrixFields(&o) {
		if j.isSet(key) {
			*field = matrix.Zeros(1, 1, matrix.F64) // a placeholder for the file
		}
	}
	// The default of Samples depends on the input's format, so the options need to be valid for only one axis.
	o.Samples = cmp.Or(j.Fit.Samples, nmf.Rows)
	err := o.Check(k)
	if o.Samples = cmp.Or(j.Fit.Samples, nmf.Columns); o.Check(k) == nil {
		return nil
	}
	return err
}

// lockDirectory locks Output, after setting it to defaultDirectory if it is not set.
func (j *job) lockDirectory(defaultDirectory string) error {
	if !j.isSet("output") {
		j.Output = defaultDirectory
	}
	unlock, err := outputdir.Lock(j.Output)
	if err == nil {
		j.cleanups = append(j.cleanups, unlock)
	}
	return err
}

// reserveDirectory checks that the result could be saved in Output, with extraFiles beside those of every model.
func (j *job) reserveDirectory(extraFiles ...string) (err error) {
	s, o := &j.settings, j.Fit
	s.Threads, s.Memory, s.GPUMemory, s.FixPreprocessed, s.Image = o.Threads, o.Memory, o.GPUMemory, j.FixPreprocessed, j.Image
	s.RequestedPrecision, s.RequestedStorage, s.Align = j.readOptions.Precision.String(), string(cmp.Or(o.Storage, nmf.StorageAuto)), string(cmp.Or(o.Align, nmf.AlignByLabel))
	reads := source.ListPaths(j.listFileNames()...)
	if j.saved != nil {
		reads, s.From = append(reads, j.saved.RunFile()), &j.saved.Dir
	}
	target := outputdir.Target{Dir: j.Output, Force: j.Force, Version: j.Version, Reads: reads}
	j.directory, err = outputdir.Reserve(target, string(j.Command), j.Format, j.Impute, extraFiles...)
	return err
}

// listFileNames returns Input, and the values of the auxiliary settings.
func (j *job) listFileNames() []string {
	names := []string{j.Input}
	for _, key := range j.Command.listKeys(auxiliary) {
		names = append(names, j.getValues(key)...)
	}
	return names
}

// getRelativePath returns the path from Output to a file, or "" if there is none.
func (j *job) getRelativePath(name string) string {
	dir, _ := filepath.Abs(j.Output)
	file, _ := filepath.Abs(name)
	path, _ := filepath.Rel(dir, file)
	return filepath.ToSlash(path)
}

// fileWriters has the function that writes each file, by name.
type fileWriters = map[string]func(io.Writer) error

// save writes the output directory, and reports the model's notes.
func (j *job) save(contents outputdir.Result) (*Result, error) {
	contents.Settings = j.settings
	run, err := j.directory.Save(contents)
	if err != nil {
		return nil, wrapSaveError(err)
	}
	for _, note := range contents.Model.Notes {
		if j.OnNote != nil {
			j.OnNote(note)
		}
	}
	return &Result{Directory: j.Output, Model: contents.Model, Run: run}, nil
}

// wrapSaveError reports outputdir.ErrFinishedResult as the interruption that caused it.
func wrapSaveError(err error) error {
	if errors.Is(err, outputdir.ErrFinishedResult) {
		return fmt.Errorf("%w, and %w", source.ErrNothingWritten, err)
	}
	return err
}

func (j *job) reportProgress(p Progress) {
	if j.OnProgress != nil && p.Fraction > 0 {
		j.OnProgress(p)
	}
}

func (j *job) describeForReport() report.About {
	return report.About{Input: j.Input, Version: j.Version, Image: j.image}
}

func (j *job) formatResumeCommand() string {
	return source.FormatResumeCommand(string(j.Command), j.Output, j.Input)
}
