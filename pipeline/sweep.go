package pipeline

import (
	"cmp"
	"fmt"
	"time"

	"betanmf/internal/app/report"
	"betanmf/internal/inputerror"
	"betanmf/internal/outputdir"
	"betanmf/internal/source"
	"betanmf/nmf"
	"betanmf/selection"
)

// This file has the sweeps, which run many fits and save one: Compare and Rank.

func (j *job) runCompare() (*Result, error) {
	if err := runSteps(j.adoptPreviousRun, j.resolveOptions); err != nil {
		return nil, err
	}
	if j.Solvers != nil {
		return j.runRace()
	} else if j.Fit.Beta != nil {
		return nil, inputerror.Errorf("{Fit.Beta} applies only with {Solvers}; list the βs to compare with {Betas}, as in {Betas=1,2}")
	}
	o := selection.CompareOptions{Fit: j.getSweepOptions(), Betas: j.Betas, Restarts: j.countRestarts(), Control: j.getSweepControl()}
	if err := j.beginSweep(o.Check(j.k), outputdir.CompareTables, &o.Fit); err != nil {
		return nil, err
	}
	comparison, err := selection.Compare(j.ctx, j.input.X(), j.k, o)
	if err != nil {
		return j.saveUnfinishedSweep(err)
	}
	return j.saveSweep(Result{Model: comparison.Fits[comparison.Best].Model, Comparison: comparison}, outputdir.RecordComparison(comparison), report.Compare(comparison, j.describeForReport()))
}

// runRace is Compare with Solvers.
func (j *job) runRace() (*Result, error) {
	switch {
	case j.isSet("solver") || j.countRestarts() != 1:
		return nil, inputerror.Errorf("{Solvers} runs each solver once, from one initialization; leave out {Fit.Solver} and {Fit.Restarts}")
	case j.Fit.Beta != nil && j.Betas != nil:
		return nil, inputerror.Errorf("{Fit.Beta} and {Betas} both give β; leave out one")
	}
	o := selection.RaceOptions{Fit: j.getSweepOptions(), Betas: j.Betas, Solvers: j.Solvers, Control: j.getSweepControl()}
	if err := j.beginSweep(o.Check(j.k), outputdir.RaceTables, &o.Fit); err != nil {
		return nil, err
	}
	races, err := selection.Race(j.ctx, j.input.X(), j.k, o)
	if err != nil {
		return j.saveUnfinishedSweep(err)
	}
	return j.saveSweep(Result{Model: races.FastestModel(), Races: races}, outputdir.RecordRaces(races), report.Race(races, j.describeForReport()))
}

func (j *job) runRank() (*Result, error) {
	if err := j.adoptPreviousRun(); err != nil {
		return nil, err
	} else if len(j.Ranks) == 0 {
		return nil, selection.RankOptions{}.Check(nil)
	} else if err := j.resolveOptions(); err != nil {
		return nil, err
	}
	o := selection.RankOptions{Fit: j.getSweepOptions(), Restarts: j.countRestarts(), Control: j.getSweepControl()}
	if err := j.beginSweep(o.Check(j.Ranks), outputdir.RankTables, &o.Fit); err != nil {
		return nil, err
	}
	sweep, err := selection.Rank(j.ctx, j.input.X(), j.Ranks, o)
	if err != nil {
		return j.saveUnfinishedSweep(err)
	}
	return j.saveSweep(Result{Model: sweep.Model, Sweep: sweep}, outputdir.RecordSweep(sweep), report.Rank(sweep, j.describeForReport()))
}

// countRestarts returns Fit.Restarts, or the command's default.
func (j *job) countRestarts() int {
	if j.Command == Rank {
		return cmp.Or(j.Fit.Restarts, selection.DefaultRestarts)
	}
	return cmp.Or(j.Fit.Restarts, 1)
}

// getSweepOptions returns the options of each fit of a sweep, which runs the restarts itself.
func (j *job) getSweepOptions() nmf.Options {
	o := j.options
	o.InPlace, o.Restarts = j.Fit.Weights == nil, 0
	return o
}

func (j *job) getSweepControl() selection.Control {
	return selection.Control{Progress: j.reportSweepProgress, Resume: j.sweepState, Checkpoint: j.recordSweepState}
}

// beginSweep returns checkErr if that is not nil. Otherwise it reserves the directory with the named tables, reads the inputs and updates o.
func (j *job) beginSweep(checkErr error, tables []string, o *nmf.Options) error {
	reserve := func() error {
		return j.reserveWithCheckpoints(append(outputdir.ListTableFiles(j.Format, tables...), report.File)...)
	}
	if err := runSteps(func() error { return checkErr }, reserve, j.loadInput, j.loadFactorInputs); err != nil {
		return err
	}
	*o, j.sweepStartTime, j.nextCheckpoint = j.getSweepOptions(), time.Now(), time.Now().Add(j.interval)
	return nil
}

// reportSweepProgress also saves a checkpoint that is due while long fits are running, or are stopping after an interruption.
func (j *job) reportSweepProgress(p selection.Progress) {
	j.reportProgress(Progress{Elapsed: time.Since(j.sweepStartTime), Fraction: p.Fraction, FinishedFits: p.Done, TotalFits: p.Total})
	j.saveCheckpointIfDue()
}

// recordSweepState is called as each fit finishes.
func (j *job) recordSweepState(state *selection.State) error {
	j.sweepState, j.unsavedState = state, state
	j.saveCheckpointIfDue()
	return nil
}

func (j *job) saveCheckpointIfDue() {
	if start := time.Now(); j.unsavedState != nil && (!start.Before(j.nextCheckpoint) || j.ctx.Err() != nil && !j.isFailing) {
		j.saveCheckpoint(j.unsavedState)
		j.nextCheckpoint = time.Now().Add(max(j.interval, 20*time.Since(start)))
	}
}

// preserveResumedState copies a resumed state to the checkpoint, because the directory that holds it is about to be replaced.
func (j *job) preserveResumedState() {
	if j.previous.dir != "" && j.sweepState != nil && j.writer.GetStatePath() == "" {
		j.unsavedState = j.sweepState
		j.saveCheckpoint(j.sweepState)
	}
}

// saveUnfinishedSweep handles an error of package selection. After an interruption, it saves the fits that have finished.
func (j *job) saveUnfinishedSweep(err error) (*Result, error) {
	if j.ctx.Err() == nil {
		return nil, err
	} else if j.sweepState == nil {
		return nil, source.ErrNothingWritten
	}
	j.preserveResumedState()
	unfinished, err := j.directory.SaveUnfinished(j.sweepState, j.settings, j.listRecordedSettings())
	if err != nil {
		return nil, wrapSaveError(err)
	}
	return &Result{Directory: j.Output, Unfinished: unfinished},
		fmt.Errorf("%w; %d of the %d fits are kept in %s; resume with: %s", ErrInterrupted, unfinished.FitsDone, unfinished.Fits, j.Output, j.formatResumeCommand())
}

// saveSweep saves result.Model with the record and the report of the sweep that chose it, and completes result.
func (j *job) saveSweep(result Result, record *outputdir.Selection, page *report.Page) (*Result, error) {
	j.preserveResumedState()
	result.Model.Notes, record.TotalSeconds = page.Notes, outputdir.Number(time.Since(j.sweepStartTime).Seconds())
	saved, err := j.save(outputdir.Result{Model: result.Model, ReadTime: j.sweepStartTime.Sub(j.startTime), Selection: record, ExtraFiles: fileWriters{report.File: page.Write}})
	if err != nil {
		return nil, err
	}
	result.Directory, result.Run, result.Verdict, result.Reason = saved.Directory, saved.Run, page.Verdict, page.Reason
	result.Facts = [][]string{{"Matrix", page.Subtitle}}
	for _, fact := range page.Facts {
		result.Facts = append(result.Facts, []string{fact.Name, fact.Value})
	}
	return &result, nil
}
