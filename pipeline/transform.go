package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"betanmf/audio"
	"betanmf/internal/inputerror"
	"betanmf/internal/source"
	"betanmf/nmf"
)

func (j *job) runTransform() (result *Result, err error) {
	if err := j.resolveInput(); err != nil {
		return nil, err
	}
	if j.saved, err = j.openDirectory(j.Model); err != nil {
		return nil, err
	}
	model, t := j.saved.Model, j.getTransformOptions()
	j.k, j.options = j.saved.Run.K, nmf.Options{Beta: &model.Beta, MaxIter: t.MaxIter, Device: t.Device, Threads: t.Threads, Weights: j.Fit.Weights}
	if j.Workers != nil {
		return nil, inputerror.Errorf("transform cannot be distributed over MPI processes; leave out Workers")
	}
	if err := errors.Join(j.inheritReadOptions(), t.Check(model)); err != nil {
		return nil, err
	}
	if err := j.lockDirectory(source.GetDefaultDirectory(j.Input, string(Transform))); err != nil {
		return nil, err
	} else if err := j.reserveDirectory(); err != nil {
		return nil, err
	}
	if err = runSteps(j.loadInput, func() error { return source.CheckSampleRate(j.saved.Run.Input, j.settings.Input) }); err == nil {
		result, err = j.solveAndSave(nil, func(x mat.Matrix, o nmf.Options) (*nmf.Model, error) {
			t.Weights, t.InPlace, t.Progress = o.Weights, o.InPlace, o.Progress
			return nmf.Transform(j.ctx, model, x, t)
		})
	}
	if flags := j.saved.Run.Input.Flags; errors.Is(err, inputerror.ErrInput) && len(flags) > 0 && len(j.listReaderFlags()) == 0 {
		err = fmt.Errorf("%w (the fit's input was read with %s)", err, describeReaderFlags(flags))
	}
	return result, err
}

func (j *job) getTransformOptions() nmf.TransformOptions {
	o := j.Fit
	t := nmf.TransformOptions{
		Align: o.Align, Zeros: o.Zeros, MaxIter: o.MaxIter, Tol: o.Tol, TimeLimit: o.TimeLimit,
		Storage: o.Storage, Device: o.Device, Threads: o.Threads, Memory: o.Memory, GPUMemory: o.GPUMemory,
	}
	if j.isSet("transpose") {
		t.Transpose = &o.Prepare.Transpose
	}
	if j.isSet("negatives") {
		t.ClipNegatives = &o.ClipNegatives
	}
	return t
}

// inheritReadOptions copies the fit's reader settings that affect the meaning of the values. The settings of this run take precedence.
func (j *job) inheritReadOptions() error {
	run, merged := j.saved.Run, j.Config
	flags := getRecordedReaderFlags(run.Settings)
	fitted, err := parseReaderFlags(flags)
	err = errors.Join(err, merged.setReaderFlags(flags, func(key, text string) bool {
		isInherited := map[string]bool{
			"window": true, "hop": true, "spectrogram": true, "complex": true, "band-axis": true, "keep-all": run.Align != "", "absent": j.Read.Table.Long != nil,
			"as-missing": !slices.Contains(j.Read.AsZero, text), "as-zero": !slices.Contains(j.Read.AsMissing, text),
		}[key]
		return isInherited && !j.isSet(key)
	}))
	j.readOptions = merged.getReadOptions()
	o := &j.readOptions
	if o.Precision = j.saved.Model.Precision; !j.isSet("key") {
		o.DefaultKey = fitted.Read.Key
	}
	o.Table.DefaultDecimal = fitted.Read.Table.Decimal
	if window := cmp.Or(fitted.Read.Audio.Window, audio.DefaultWindow); run.Input.Format == "wav" && j.isSet("window") && o.Audio.Window != window {
		return inputerror.Errorf("{Read.Audio.Window} is %d, and the fit's was %d, which gives other frequencies; leave it out", o.Audio.Window, window)
	}
	return err
}
