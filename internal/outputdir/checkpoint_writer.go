package outputdir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// The suffixes of the files beside a checkpoint.
const (
	partialSuffix   = ".tmp"    // the next checkpoint, while it is written
	displacedSuffix = ".old"    // another run's checkpoint, until this run has saved a state
	movingSuffix    = ".moving" // an empty marker: the result in the directory may be this run's
)

// CheckpointWriter manages the checkpoint of one run, until its output directory is written.
type CheckpointWriter struct {
	path, root string // root is the nearest ancestor that existed before the run
	// existed says that there was a checkpoint before this run, and isResumed that this run continues it.
	existed, isResumed    bool
	hasState, isCommitted bool
}

// NewCheckpointWriter takes over the directory's checkpoint. If resumed is nil, it moves an existing checkpoint to a backup. Writing
// the directory removes the checkpoint.
func (d *ModelDirectory) NewCheckpointWriter(resumed *Checkpoint) (*CheckpointWriter, error) {
	path := getCheckpointPath(d.Dir)
	w := &CheckpointWriter{path: path, root: findExistingAncestor(filepath.Dir(path)), existed: exists(path), isResumed: resumed != nil}
	if w.hasState = w.isResumed && len(resumed.State) > 0; w.existed && !w.isResumed {
		if err := rename(path, path+displacedSuffix); err != nil {
			return nil, fmt.Errorf("cannot replace the checkpoint: %w", err)
		}
		w.remove(movingSuffix)
	}
	d.checkpoints = w
	return w, nil
}

// GetStatePath returns the path of the checkpoint if that has a state, and else "".
func (w *CheckpointWriter) GetStatePath() string {
	if w == nil || !w.hasState {
		return ""
	}
	return w.path
}

// Save replaces the checkpoint atomically. A checkpoint without a state never replaces one with a state, and is not synced.
func (w *CheckpointWriter) Save(c *Checkpoint) error {
	hasState, dir := len(c.State) > 0, filepath.Dir(w.path)
	if w.isCommitted || w.hasState && !hasState {
		return nil
	}
	w.remove(partialSuffix)
	err := os.MkdirAll(dir, 0o777)
	if err == nil {
		err = writeFile(w.path+partialSuffix, c.write, hasState)
	}
	if err == nil {
		err = rename(w.path+partialSuffix, w.path)
	}
	if err != nil {
		w.remove(partialSuffix)
		return fmt.Errorf("cannot write the checkpoint %s (%w)", w.path, stripPath(err))
	}
	if w.hasState = hasState; hasState {
		syncDir(dir)
		w.remove(displacedSuffix)
	}
	return nil
}

// Close ends the run. If the run saved neither a state nor a result, Close restores the previous checkpoint and removes the
// directories that Save created.
func (w *CheckpointWriter) Close() {
	if w.isCommitted || w.hasState || w.isResumed {
		return
	}
	if w.remove("", movingSuffix); w.existed {
		_ = rename(w.path+displacedSuffix, w.path) // Force allowed its loss
	}
	for dir := filepath.Dir(w.path); dir != w.root && os.Remove(dir) == nil; {
		dir = filepath.Dir(dir)
	}
}

// remove deletes the files with the given suffixes. It ignores errors, since a leftover file cannot harm a result.
func (w *CheckpointWriter) remove(suffixes ...string) {
	for _, suffix := range suffixes {
		_ = os.Remove(w.path + suffix)
	}
}

// prepareCommit writes the marker that allows this run, if it is killed and resumed, to replace the files that it is about to commit.
func (w *CheckpointWriter) prepareCommit() {
	if w != nil && exists(w.path) {
		_ = writeFile(w.path+movingSuffix, newBytesWriter(nil, nil), false) // without the marker, resuming needs Force
	}
}

// finishCommit removes the checkpoint once the directory is durable, and the stages that killed runs left beside the directory.
func (w *CheckpointWriter) finishCommit(d directory) {
	if w == nil {
		return
	}
	parent := filepath.Dir(filepath.Clean(d.Dir))
	if w.existed {
		d.removeAbandonedStages(parent)
	}
	if w.hasState {
		syncDir(d.Dir)
		syncDir(parent)
	}
	w.remove(partialSuffix, displacedSuffix, "", movingSuffix)
	w.hasState, w.isCommitted = false, true
}

// syncDir makes the renames in a directory durable, on systems that support it.
func syncDir(path string) {
	if dir, err := os.Open(path); err == nil {
		_ = errors.Join(syncFile(dir), dir.Close())
	}
}
