package outputdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"betanmf/internal/inputerror"
	"betanmf/nmf"
)

// Target describes where a result is written.
type Target struct {
	Dir string
	// Force allows an earlier result of the same command to be replaced.
	Force bool
	// Reads are the paths of the files that the run reads.
	Reads []string
	// Version is the program's version.
	Version string
}

// directory is a Target and the names of the files that a command will write there.
type directory struct {
	Target
	command     string
	names       []string          // runFile is the last
	checkpoints *CheckpointWriter // or nil
	// unfinished marks the result of a run that was interrupted, or that failed in part.
	unfinished bool
}

// ErrFinishedResult matches the error of saving an unfinished result to a
// directory that holds a finished one. The directory is left unchanged.
var ErrFinishedResult = errors.New("the finished result")

// StopFailed is the stop_reason of a run that saved a part of its result after a failure.
const StopFailed = "failed"

// checkFinished returns ErrFinishedResult if an unfinished result would replace a finished
// one. A result whose run.json has been deleted counts as finished.
func (d directory) checkFinished() error {
	if !d.unfinished {
		return nil
	}
	var earlier struct {
		StopReason string `json:"stop_reason"`
	}
	readJSONFile(filepath.Join(d.Dir, runFile), &earlier)
	if isUnfinished(earlier.StopReason) || findEarlierResult(d.Dir).Files == nil {
		return nil
	}
	return fmt.Errorf("%w in %s is unchanged", ErrFinishedResult, d.Dir)
}

func isUnfinished(stopReason string) bool {
	return stopReason == string(nmf.Interrupted) || stopReason == StopFailed
}

func (d directory) getManifest() Manifest {
	return Manifest{FormatVersion: FormatVersion, Program: program, Version: d.Version, Command: d.command, Files: d.names}
}

// probe returns the error for which write would reject the directory or fail to start.
func (d directory) probe() error {
	if err := d.recoverCommit(); err != nil {
		return err
	}
	if _, err := d.listReplaceableFiles(); err != nil {
		return err
	}
	stage, err := d.newStage()
	if err != nil {
		return inputerror.Errorf("%w; choose another directory with {Output}", err)
	}
	return os.Remove(stage)
}

// listReplaceableFiles returns the files of the earlier result, in the order in which they are moved out, or an error if the directory
// may not be written. Other files stay, and are an error only if the run needs their names.
func (d directory) listReplaceableFiles() ([]string, error) {
	if _, err := os.Lstat(d.Dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	entries, err := os.ReadDir(d.Dir)
	if err != nil {
		return nil, inputerror.Errorf("%s cannot be the output directory (%w); choose another with {Output}", d.Dir, stripPath(err))
	}
	earlier := findEarlierResult(d.Dir)
	switch {
	case earlier.Files != nil && earlier.Command != d.command:
		return nil, inputerror.Errorf("%s holds a result of betanmf %s, which is not a result of betanmf %s, so {Force} does not replace it; choose another directory with {Output}", d.Dir, earlier.Command, d.command)
	case earlier.FormatVersion > FormatVersion:
		return nil, inputerror.Errorf("%s was written by a newer betanmf (%s); choose another directory with {Output}", d.Dir, earlier.Version)
	}
	old := listExistingFiles(d.Dir, earlier.Files)
	if i := slices.IndexFunc(d.Reads, func(path string) bool { return d.overwrites(path, old) }); i >= 0 {
		return nil, inputerror.Errorf("this run reads %s, so it will not write its result to %s; choose another directory with {Output}", d.Reads[i], d.Dir)
	}
	if len(old) > 0 && !d.Force {
		return nil, inputerror.Errorf("%s holds an earlier result; replace it with {Force}, or choose another directory with {Output}", d.Dir)
	}
	for _, e := range entries {
		// Some file systems are case-insensitive.
		needed := slices.ContainsFunc(d.names, func(name string) bool { return strings.EqualFold(name, e.Name()) })
		if needed && !slices.Contains(old, e.Name()) {
			return nil, inputerror.Errorf("%s already exists, and is not an unmodified file of an earlier result; move it, or choose another directory with {Output}", filepath.Join(d.Dir, e.Name()))
		}
	}
	return append(old, listExistingFiles(d.Dir, []string{inventoryFile})...), nil
}

// findEarlierResult returns the manifest of the result in dir, from its run.json or
// else from its inventory. If there is no result, it returns the zero Manifest.
func findEarlierResult(dir string) Manifest {
	if m := readManifest(dir); m.Program == program {
		return m
	}
	return readInventory(dir)
}

// readManifest returns the manifest in dir's run.json, or the zero Manifest.
func readManifest(dir string) (m Manifest) {
	if !readJSONFile(filepath.Join(dir, runFile), &m) {
		return Manifest{}
	}
	return m
}

// listExistingFiles returns the names that are regular files directly in dir, with runFile first.
func listExistingFiles(dir string, names []string) (existing []string) {
	for _, name := range names {
		switch {
		case name != filepath.Base(name) || !isRegularFile(filepath.Join(dir, name)) || slices.Contains(existing, name):
		case name == runFile:
			existing = slices.Insert(existing, 0, name)
		default:
			existing = append(existing, name)
		}
	}
	return existing
}

// overwrites reports whether the input at path is the output directory itself, or one
// of the files in it that the run would replace.
func (d directory) overwrites(path string, replaced []string) bool {
	input, err := os.Stat(path)
	return err == nil && slices.ContainsFunc(append([]string{"."}, replaced...), func(name string) bool {
		info, err := os.Stat(filepath.Join(d.Dir, name))
		return err == nil && os.SameFile(info, input)
	})
}

// stripPath removes the operation and the path from a file system's error.
func stripPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}
