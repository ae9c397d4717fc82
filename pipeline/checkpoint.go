package pipeline

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"time"

	"betanmf/internal/inputerror"
	"betanmf/internal/outputdir"
	"betanmf/internal/source"
	"betanmf/nmf"
)

// checkpoints is the part of a job that saves its state, so that a killed run can be resumed.
type checkpoints struct {
	interval time.Duration // 0 for none
	writer   *outputdir.CheckpointWriter
	// resumedCheckpoint is the checkpoint of Output, if the run continues from it.
	resumedCheckpoint *outputdir.Checkpoint
	// resumedDirectory is the other directory that the run continues from, or "".
	resumedDirectory string
	// unsavedState is a state that is newer than the checkpoint's, or nil.
	unsavedState encoding.BinaryMarshaler
	isFailing    bool // the last checkpoint could not be written

	sweepStartTime, nextCheckpoint time.Time
}

// reserveWithCheckpoints locks and reserves the output directory. It saves a checkpoint without a state, from which Resume can restart the run.
func (j *job) reserveWithCheckpoints(extraFiles ...string) (err error) {
	if j.interval = *cmp.Or(j.CheckpointInterval, new(nmf.DefaultCheckpointInterval)); j.interval < 0 {
		return inputerror.NewRangeError("CheckpointInterval", j.interval, "positive, or 0 for none")
	}
	dir := source.GetDefaultDirectory(j.Input, string(j.Command))
	if j.isSet("resume") {
		dir = j.getContinuationDirectory(j.resumedDirectory)
	}
	if err := runSteps(func() error { return j.lockDirectory(dir) }, j.checkUnfinishedWork, func() error { return j.reserveDirectory(extraFiles...) }); err != nil {
		return err
	}
	if j.writer, err = j.directory.NewCheckpointWriter(j.resumedCheckpoint); err != nil {
		return err
	}
	j.resumedCheckpoint = nil // its state is as large as the factors
	j.saveCheckpoint(nil)
	return nil
}

// checkUnfinishedWork returns an error if the run would discard another run's state without Force.
func (j *job) checkUnfinishedWork() error {
	if u, err := outputdir.ReadUnfinished(j.Output, string(j.Command)); err == nil && !j.Force {
		return inputerror.Errorf("%s holds %d of the %d fits of an interrupted sweep; resume with: %s, or discard it with {Force}", j.Output, u.FitsDone, u.Fits, j.formatResumeCommand())
	}
	if j.resumedCheckpoint != nil {
		return nil
	}
	switch other, err := outputdir.ReadCheckpoint(j.Output); {
	case j.Force && !errors.Is(err, outputdir.ErrForeignFile):
	case err != nil:
		return err
	case other != nil && len(other.State) > 0:
		return inputerror.Errorf("%s has the checkpoint of an unfinished run; resume with: %s, or discard it with {Force}", j.Output, source.FormatResumeCommand(other.Command, j.Output, other.Input.Name))
	}
	return nil
}

// listRecordedSettings returns the settings that a resumed run inherits as text.
func (j *job) listRecordedSettings() map[string]string {
	texts := j.getTexts(defining, adjustable)
	if j.Solvers == nil { // solver timings are comparable only at the same thread count
		delete(texts, "threads")
	}
	return texts
}

// saveCheckpoint calls writeCheckpoint, unless the interval is 0.
func (j *job) saveCheckpoint(state encoding.BinaryMarshaler) {
	if j.interval > 0 {
		j.writeCheckpoint(state)
	}
}

// writeCheckpoint saves the settings, and state unless that is nil. A failure does not stop the run, because the disk may have free
// space again before the run ends.
func (j *job) writeCheckpoint(state encoding.BinaryMarshaler) {
	checkpoint := &outputdir.Checkpoint{
		Version: j.Version, Command: string(j.Command), Flags: j.listRecordedSettings(), Force: j.Force,
		Storage: string(j.options.Storage), GivenStart: j.hasGivenInit || j.options.InitW != nil, Settings: j.settings,
	}
	if j.resumedDirectory != "" {
		checkpoint.Resumes = j.getRelativePath(j.resumedDirectory)
	}
	var err error
	if state == nil {
		checkpoint.Settings = j.listUnreadSources()
	} else {
		checkpoint.State, err = state.MarshalBinary()
	}
	if err == nil {
		err = j.writer.Save(checkpoint)
	}
	if err == nil {
		j.unsavedState = nil
	} else if !j.isFailing && j.OnCheckpointError != nil {
		j.OnCheckpointError(err)
	}
	j.isFailing = err != nil
}

// closeCheckpoints returns err, the run's error. After a failure it saves the latest state, and adds the resume command to err.
func (j *job) closeCheckpoints(err error) error {
	if j.writer == nil {
		return err
	}
	defer j.writer.Close()
	if err == nil || errors.Is(err, inputerror.ErrInput) {
		return err
	}
	// If Output holds a finished result, only the checkpoint can store the work, so it is written even at an interval of 0.
	hasFinishedResult := errors.Is(err, outputdir.ErrFinishedResult)
	if j.unsavedState != nil && (j.interval > 0 || hasFinishedResult) {
		j.writeCheckpoint(j.unsavedState)
	}
	path := j.writer.GetStatePath()
	if path == "" {
		return err
	}
	hint := fmt.Sprintf("work so far is in %s; resume with: %s", path, j.formatResumeCommand())
	if hasFinishedResult {
		hint = "finished result in " + j.Output + " is unchanged, and the " + hint
	}
	if errors.Is(err, ErrInterrupted) {
		return fmt.Errorf("%w; the %s", ErrInterrupted, hint)
	}
	return fmt.Errorf("%w\nThe %s", err, hint)
}
