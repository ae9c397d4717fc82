package outputdir

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// fileWriter writes the content of a file.
type fileWriter = func(io.Writer) error

// Tests replace these to inject failures, or to skip waiting for the disk.
var (
	rename   = os.Rename
	syncFile = (*os.File).Sync
	create   = func(path string) (*os.File, error) {
		return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	}
)

// write creates the directory's files from contents. It changes nothing in the directory until every new file is complete.
func (d directory) write(contents map[string]fileWriter) error {
	if err := d.checkFinished(); err != nil {
		return err
	}
	stage, err := d.newStage()
	if err != nil {
		return err
	}
	staged := filepath.Join(stage, stagedFiles)
	if err := d.writeFiles(staged, contents); err != nil {
		return errors.Join(fmt.Errorf("cannot write %s (%w); nothing there was changed", d.Dir, stripPath(err)), os.RemoveAll(stage))
	}
	d.checkpoints.prepareCommit()
	if err := d.commit(staged, filepath.Join(stage, backupFiles)); err != nil {
		if kept := filepath.Join(stage, keptFiles); os.Rename(staged, kept) == nil {
			staged = kept
		}
		// err is not wrapped: at this point it is a failure of the run, even if its cause is an input error.
		return fmt.Errorf("%s\nThe new result is kept in %s", err.Error(), staged)
	}
	err = os.RemoveAll(stage)
	d.removeAbandonedStages(d.Dir)
	d.checkpoints.finishCommit(d)
	return err
}

func (d directory) writeFiles(dir string, contents map[string]fileWriter) error {
	if err := os.Mkdir(dir, 0o777); err != nil {
		return err
	}
	// New files that replace an earlier result or a checkpoint are synced first, so that a power failure cannot lose both.
	durable := exists(filepath.Join(d.Dir, runFile)) || exists(filepath.Join(d.Dir, inventoryFile)) || d.checkpoints.GetStatePath() != ""
	written := &inventory{Command: d.command, Hashes: map[string]string{}}
	for _, name := range d.names {
		write := contents[name]
		if name != runFile {
			write = written.recordHash(name, write)
		}
		if err := writeFile(filepath.Join(dir, name), write, durable); err != nil {
			return err
		}
	}
	return writeFile(filepath.Join(dir, inventoryFile), newJSONWriter(written), durable)
}

// writeFile creates a new file, and syncs it if durable is true.
func writeFile(path string, write fileWriter, durable bool) error {
	file, err := create(path)
	if err != nil {
		return err
	}
	if err = write(file); err == nil && durable {
		err = syncFile(file)
	}
	return errors.Join(err, file.Close())
}

// commit moves the files in staged to the directory, and those they replace to backup.
func (d directory) commit(staged, backup string) error {
	old, err := d.listReplaceableFiles() // again, since a fit can take hours
	if err != nil {
		return err
	}
	dir := filepath.Clean(d.Dir)
	if _, err := os.Lstat(dir); err != nil {
		if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
			return err
		}
		return rename(staged, dir)
	}

	// An existing directory stays, with the user's other files. run.json is moved out first and moved in last, so it never describes
	// another run's files.
	if err := os.Mkdir(backup, 0o777); err != nil {
		return err
	}
	return moveAll(append(listMoves(old, dir, backup), listMoves(append([]string{inventoryFile}, d.names...), staged, dir)...))
}

type move struct{ from, to string }

func listMoves(names []string, from, to string) (list []move) {
	for _, name := range names {
		list = append(list, move{filepath.Join(from, name), filepath.Join(to, name)})
	}
	return list
}

// moveAll performs every move. After a failure, it undoes the completed ones.
func moveAll(moves []move) error {
	for i, m := range moves {
		err := rename(m.from, m.to)
		if err == nil {
			continue
		}
		for _, completed := range slices.Backward(moves[:i]) {
			if undoErr := rename(completed.to, completed.from); undoErr != nil {
				return errors.Join(err, undoErr)
			}
		}
		return err
	}
	return nil
}
