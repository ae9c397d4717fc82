package outputdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
)

// stagePrefix begins the name of a stage: the hidden directory in which a result is assembled before it is committed.
const stagePrefix = ".betanmf-"

// The directories in a stage.
const (
	stagedFiles = "new"
	backupFiles = "old"  // created when the new files are complete, just before they are moved one by one
	keptFiles   = "kept" // the new files, after they could not be moved
)

// findExistingAncestor returns dir, or else its nearest existing parent.
func findExistingAncestor(dir string) string {
	for dir = filepath.Clean(dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return dir
}

// getStagePrefix returns the name prefix of this output directory's stages in dir. It is unique to the output directory.
func (d directory) getStagePrefix(dir string) string {
	relativePath, _ := filepath.Rel(dir, d.Dir) // dir is an ancestor of d.Dir, so Rel cannot fail
	return fmt.Sprintf("%s%x-", stagePrefix, xxh3.HashString(relativePath))
}

// newStage creates a stage on the same file system as the output directory.
func (d directory) newStage() (string, error) {
	dir := findExistingAncestor(d.Dir)
	stage, err := os.MkdirTemp(dir, d.getStagePrefix(dir))
	if err != nil {
		return "", fmt.Errorf("cannot write %s (%w)", d.Dir, stripPath(err))
	}
	return stage, nil
}

// listAbandonedStages returns the stages that killed runs left in dir.
func (d directory) listAbandonedStages(dir string) (stages []string) {
	entries, _ := os.ReadDir(dir) // an unreadable directory has no visible stages
	name := d.getStagePrefix(dir)
	for _, e := range entries {
		if stage := filepath.Join(dir, e.Name()); strings.HasPrefix(e.Name(), name) && e.IsDir() && !exists(filepath.Join(stage, keptFiles)) {
			stages = append(stages, stage)
		}
	}
	return stages
}

func (d directory) removeAbandonedStages(dir string) {
	for _, stage := range d.listAbandonedStages(dir) {
		_ = os.RemoveAll(stage) // the result is complete either way
	}
}

// recoverCommit completes the moves of a run that was killed during its commit.
func (d directory) recoverCommit() error {
	for _, stage := range d.listAbandonedStages(d.Dir) {
		staged, backup := filepath.Join(stage, stagedFiles), filepath.Join(stage, backupFiles)
		next := readManifest(staged).Files
		if next == nil || !exists(backup) || exists(filepath.Join(d.Dir, runFile)) {
			continue
		}
		pending := slices.DeleteFunc(append([]string{inventoryFile}, next...), func(name string) bool {
			return name != filepath.Base(name) || !exists(filepath.Join(staged, name))
		})
		// All old files are moved out before the first new file is moved in.
		var old []string
		if slices.Contains(pending, inventoryFile) {
			old = slices.Concat(readManifest(backup).Files, readInventory(d.Dir).Files, []string{inventoryFile})
		} else if len(pending) == len(next) && !exists(filepath.Join(d.Dir, inventoryFile)) { // the stage of a release without inventories
			old = readManifest(backup).Files
		}
		if err := moveAll(append(listMoves(listExistingFiles(d.Dir, old), d.Dir, backup), listMoves(pending, staged, d.Dir)...)); err != nil {
			return fmt.Errorf("cannot finish the result that a killed run left in %s: %w", stage, err)
		}
	}
	return nil
}
