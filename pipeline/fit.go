package pipeline

import (
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"
	"gonum.org/v1/gonum/mat"

	"betanmf/audio"
	"betanmf/internal/app/report"
	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/internal/optionname"
	"betanmf/internal/outputdir"
	"betanmf/internal/source"
	"betanmf/matrix"
	"betanmf/nmf"
)

func (j *job) runFit() (*Result, error) {
	var model *nmf.Model
	files := fileWriters{report.File: func(w io.Writer) error { return report.Fit(model, j.describeForReport()).Write(w) }}
	reserve := func() error { return j.reserveWithCheckpoints(report.File) }
	err := runSteps(j.adoptPreviousRun, j.resolveOptions, reserve, j.loadInput, j.loadFactorInputs, j.applyPreviousRun)
	if err == nil && j.Separate {
		err = j.addSeparation(files, func() *nmf.Model { return model })
	}
	if err != nil {
		return nil, err
	}
	return j.solveAndSave(files, func(x mat.Matrix, o nmf.Options) (_ *nmf.Model, err error) {
		if j.interval > 0 {
			o.CheckpointInterval, o.Checkpoint = j.interval, func(state *nmf.State) error { j.saveCheckpoint(state); return nil }
		}
		if model, err = nmf.Fit(j.ctx, x, j.k, o); model == nil {
			return nil, err
		}
		if j.hasGivenInit && model.Restarts == nil {
			model.Init = nmf.InitGiven
		}
		// Once all restarts have finished, model.State holds only the best one, which cannot resume the search.
		if restarts, _, _ := model.State.RestartSettings(); model.State != nil && (restarts > 0) == (model.Restarts != nil) {
			j.unsavedState = model.State
		}
		return model, err
	})
}

// prepareMatrix returns X and the options for solving. The solver may overwrite X and the weights, unless Impute needs them again.
func (j *job) prepareMatrix() (x matrix.Matrix, o nmf.Options, err error) {
	x, o = j.input.X(), j.options
	o.InPlace = !j.Impute && j.Fit.Weights == nil // Fit.Weights belongs to the caller
	if !j.Impute || x.Precision() == j.readOptions.Precision {
		return x, o, nil
	}
	// X was read losslessly for Impute. The fit gets the same rounded copy that it would get without Impute.
	if s := x.Summarize(o.Threads); !matrix.InRange32(s.Max) || !matrix.InRange32(s.MinPositive) || !matrix.InRange32(s.Min) {
		return x, o, nil
	}
	if err := memory.Check(float64(x.Bytes())*2/3, "a copy of the matrix in f32", "leave out {Impute}, or use {Fit.Precision=f64}"); err != nil {
		return nil, o, err
	}
	if o.InPlace = true; o.Weights != nil {
		weights := matrix.Of(o.Weights)
		o.Weights = matrix.Copy(weights, weights.Precision())
	}
	return matrix.Copy(x, matrix.F32), o, nil
}

// solveAndSave calls solve, which is nmf.Fit or nmf.Transform, and saves the model with the given extra files.
func (j *job) solveAndSave(files fileWriters, solve func(mat.Matrix, nmf.Options) (*nmf.Model, error)) (*Result, error) {
	x, o, err := j.prepareMatrix()
	if err != nil {
		return nil, err
	}
	o.Progress = func(p nmf.Progress) {
		j.reportProgress(Progress{Elapsed: p.Elapsed, Fraction: float64(p.Iteration) / float64(max(p.Expected, p.Iteration, 1)), Iteration: p.Iteration, Objective: p.Objective})
	}
	contents := outputdir.Result{ReadTime: time.Since(j.startTime), ExtraFiles: files}
	model, err := solve(x, o)
	switch {
	case model == nil && j.ctx.Err() != nil:
		return nil, source.ErrNothingWritten
	case model == nil:
		return nil, err
	}
	if contents.Model, model.Notes = model, append(j.notes, model.Notes...); j.Impute {
		if contents.Imputed, err = j.imputeMissing(model); err != nil {
			return nil, err
		}
	}
	result, err := j.save(contents)
	switch {
	case err != nil || model.Stop != nmf.Interrupted:
		return result, err
	case model.State == nil:
		return result, fmt.Errorf("%w; the work so far is in %s", ErrInterrupted, j.Output)
	}
	return result, fmt.Errorf("%w; the work so far is in %s; resume with: %s", ErrInterrupted, j.Output, j.formatResumeCommand())
}

func (j *job) imputeMissing(model *nmf.Model) (*matrix.Dense, error) {
	imputed, err := model.Impute(j.input.X(), nmf.ImputeOptions{Weights: j.options.Weights, InPlace: true, Threads: j.Fit.Threads})
	if err != nil {
		return nil, err
	}
	if imputed.Left > 0 {
		model.Notes = append(model.Notes, optionname.Sprintf("{Impute} filled in %s and left %d missing, whose sample or feature has no observed entry.",
			english.Plural(imputed.Filled, "entry", "entries"), imputed.Left))
	} else if imputed.Filled == 0 {
		model.Notes = append(model.Notes, optionname.Expand("No entry is missing, so {Impute} wrote the input as it is."))
	}
	return imputed.X, nil
}

// addSeparation adds a WAV file for each component to files.
func (j *job) addSeparation(files fileWriters, getModel func() *nmf.Model) error {
	switch j.settings.Separate = true; {
	case j.input.Sound == nil:
		return inputerror.Errorf("{Separate} splits a sound into components, and %s is not a WAV file", j.Input)
	case j.options.Prepare.TopVariable > 0:
		return inputerror.Errorf("{Separate} needs every frequency and frame; leave out {Fit.Prepare.TopVariable}")
	}
	separate := sync.OnceValues(func() (*audio.Separation, error) {
		var w, h mat.Matrix = getModel().W, getModel().H
		if j.options.Prepare.Transpose {
			w, h = h.T(), w.T()
		}
		return j.readOptions.Audio.Separate(j.input.Sound, w, h)
	})
	names := make([]string, j.k)
	for component := range names {
		names[component] = fmt.Sprintf("component%0*d.wav", len(strconv.Itoa(j.k)), component+1)
		files[names[component]] = func(w io.Writer) error {
			separation, err := separate()
			if err != nil {
				return err
			}
			return separation.WriteWAV(w, component, j.Fit.Threads)
		}
	}
	return j.directory.AddFiles(names...)
}
