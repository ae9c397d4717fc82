// Package atomicfile writes a file atomically: it writes a temporary file, syncs it and renames it.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"betanmf/internal/inputerror"
)

// Check returns an error if path may not be written: it is one of reads, it is not a regular file, or it exists and force is false.
func Check(path string, force bool, reads ...string) error {
	if _, err := os.Lstat(path); err != nil {
		return nil // Write reports any error other than absence
	}
	old, err := os.Stat(path)
	for _, read := range reads {
		if info, _ := os.Stat(read); os.SameFile(info, old) {
			return inputerror.Errorf("%s is an input; name another output", path)
		}
	}
	switch {
	case err == nil && !old.Mode().IsRegular():
		return inputerror.Errorf("%s exists, and is not a regular file; name another output", path)
	case !force:
		return inputerror.Errorf("%s exists; replace it with {Force}, or name another output", path)
	}
	return nil
}

// Probe checks that Write could create its temporary file, and removes that again.
func Probe(path string) error {
	file, err := create(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

// Write writes content to path. It replaces an existing file only after the new one is synced.
func Write(path string, content func(io.Writer) error) error {
	file, err := create(path)
	if err != nil {
		return err
	}
	if err = errors.Join(content(file), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Path == file.Name() {
		err = fmt.Errorf("cannot write %s (%w)", path, failure.Err)
	}
	return errors.Join(err, os.Remove(file.Name()))
}

// create creates a hidden temporary file in the directory of path.
func create(path string) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".betanmf-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, fmt.Errorf("cannot write %s (%w)", path, errors.Unwrap(err))
	}
	return file, nil
}
