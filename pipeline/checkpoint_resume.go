package pipeline

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"betanmf/internal/inputerror"
	"betanmf/internal/outputdir"
	"betanmf/internal/source"
	"betanmf/nmf"
)

// findCheckpoint finds the checkpoint that Resume refers to, and adopts its settings. It returns nil if the run continues from the
// result in j.resumedDirectory instead.
func (j *job) findCheckpoint() (*outputdir.Checkpoint, error) {
	j.resumedDirectory = j.Resume
	candidates := []string{j.Resume, j.getContinuationDirectory(j.Resume)}
	if j.isSet("output") {
		candidates = []string{j.Output, j.Resume}
	}
	for i, dir := range candidates {
		checkpoint, err := outputdir.ReadCheckpoint(dir)
		switch isNamed := isSameDirectory(dir, j.Resume); {
		case err != nil && isNamed:
			return nil, err
		case checkpoint == nil, !isNamed && (checkpoint.Resumes == "" || !isSameDirectory(getResumedDirectory(checkpoint, dir), j.Resume)):
			continue
		case i == 0 || !j.isSet("output"): // the checkpoint belongs to the directory that this run writes
			j.resumedCheckpoint, j.resumedDirectory = checkpoint, getResumedDirectory(checkpoint, dir)
			j.Output, j.Force = dir, j.Force || checkpoint.Force
		}
		if err := j.adoptCheckpoint(checkpoint, dir); err != nil || len(checkpoint.State) > 0 || checkpoint.Resumes == "" {
			return checkpoint, err
		}
		// That run was killed before it saved a state, so this run resumes the same source as it did.
		if j.resumedDirectory = getResumedDirectory(checkpoint, dir); isSameDirectory(j.resumedDirectory, dir) {
			return nil, nil
		}
		if checkpoint, err = outputdir.ReadCheckpoint(j.resumedDirectory); checkpoint == nil {
			return nil, err
		}
		return checkpoint, j.adoptCheckpoint(checkpoint, j.resumedDirectory)
	}
	return nil, nil
}

// getResumedDirectory returns the directory that was resumed by the run that wrote the checkpoint of dir, or "".
func getResumedDirectory(checkpoint *outputdir.Checkpoint, dir string) string {
	if checkpoint.Resumes == "" {
		return ""
	}
	return filepath.Join(dir, filepath.FromSlash(checkpoint.Resumes))
}

// isSameDirectory reports whether two paths name one directory, which need not exist.
func isSameDirectory(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	a, _ = filepath.Abs(a) // Abs fails only without a working directory
	b, _ = filepath.Abs(b)
	return a == b || errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// adoptCheckpoint copies the checkpoint's settings that this run has not set. It rejects a defining setting that differs.
func (j *job) adoptCheckpoint(checkpoint *outputdir.Checkpoint, dir string) (err error) {
	if checkpoint.Command != string(j.Command) {
		return inputerror.Errorf("%s has the checkpoint of another command; resume with: %s", dir, source.FormatResumeCommand(checkpoint.Command, dir, checkpoint.Input.Name))
	}
	j.previous = previousRun{dir: dir, Settings: checkpoint.Settings, storage: nmf.Storage(checkpoint.Storage)}
	j.hasGivenInit, j.settings.From = checkpoint.GivenStart, checkpoint.From
	for _, key := range j.Command.listKeys(defining) {
		if recorded, isRecorded := checkpoint.Flags[key]; isRecorded {
			err = errors.Join(err, j.adoptDefining(key, recorded))
		} else if j.isSet(key) {
			err = errors.Join(err, j.newConflictError(key, "not given", j.getText(key)))
		}
	}
	return cmp.Or(err, j.setDefaults(checkpoint.Flags))
}
