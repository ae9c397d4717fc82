// Package modelio saves and loads models in the output directory of the betanmf command, which
// docs/output.md defines. A program and the command can each use what the other has saved.
package modelio

import (
	"context"

	"betanmf/internal/inputerror"
	"betanmf/internal/outputdir"
	"betanmf/matio"
	"betanmf/nmf"
)

// The records of run.json. Their fields have the names of its keys, which docs/output.md defines.
type (
	// Run is the run.json of a model.
	Run = outputdir.Run
	// Source describes a file that a run read.
	Source = outputdir.Source
	// Unfinished is the run.json of an interrupted compare or rank.
	Unfinished = outputdir.Unfinished
)

// SaveOptions configures Save.
type SaveOptions struct {
	// Format is the file format of W and H. Empty means matio.CSV. Every format is lossless.
	Format matio.Format
	// Force allows Save to replace an earlier result. An interrupted fit never replaces a finished one.
	Force bool
}

// Save writes a result of nmf.Fit or nmf.Transform to the directory dir, with its labels, its
// preprocessing and any state for resuming. If Save fails, dir is unchanged.
func Save(dir string, model *nmf.Model, o SaveOptions) error {
	if model == nil || model.W == nil || model.H == nil || len(model.Shares) != len(model.Names()) {
		return inputerror.Errorf("the model lacks W, H or Shares; save one that nmf.Fit or nmf.Transform returned")
	}
	unlock, err := outputdir.Lock(dir)
	if err != nil {
		return err
	}
	defer unlock()
	command := outputdir.Fit
	if model.Alignment != nil {
		command = outputdir.Transform
	}
	d, err := outputdir.Reserve(outputdir.Target{Dir: dir, Force: o.Force}, command, o.Format, false)
	if err != nil {
		return err
	}
	_, err = d.Save(outputdir.Result{Model: model, Settings: outputdir.Settings{
		RequestedPrecision: model.Precision.String(), RequestedStorage: string(nmf.StorageAuto), Align: string(nmf.AlignByLabel), Input: Source{Flags: []string{}},
	}})
	return err
}

// Load returns the model that Save, or the command fit, compare or rank, wrote to dir. It has the
// same bits and the same preprocessing, so nmf.Transform gives the same weights with it. The
// directory of a transform has no preprocessing, so Load rejects it.
func Load(ctx context.Context, dir string) (*nmf.Model, error) {
	saved, err := outputdir.Open(ctx, dir, 0)
	if err != nil {
		return nil, err
	}
	return saved.Model, nil
}
