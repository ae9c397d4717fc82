package outputdir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"betanmf/internal/inputerror"
)

// tryFileLock is replaced by tests, to simulate a file system without locks.
var tryFileLock = (*flock.Flock).TryLock

// Lock takes an exclusive lock on the output directory dir, which need not
// exist. It returns an input error if another run holds the lock.
//
// The lock is an operating-system lock on a hidden file in the nearest existing
// ancestor of dir, so it ends with the process and creates no directory. If the file
// system does not support locks, the run proceeds without one.
func Lock(dir string) (unlock func(), err error) {
	if dir == "" || dir == "-" {
		return nil, inputerror.Errorf("{Output} is %q; give it the name of a directory", dir)
	}
	ownPath, otherPaths := listLockPaths(dir)
	if unlock, err = acquireLock(dir, ownPath, os.O_CREATE); err != nil {
		return nil, err
	}
	// A run that started when other ancestors existed has its lock file in one of those.
	for _, path := range otherPaths {
		unlockOther, err := acquireLock(dir, path, 0)
		if err != nil {
			unlock()
			return nil, err
		}
		unlockOther()
	}
	return unlock, nil
}

// listLockPaths returns the path of dir's lock file in its nearest existing ancestor,
// and the paths that it would have in each other ancestor. dir is its own first ancestor.
func listLockPaths(dir string) (ownPath string, otherPaths []string) {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	existing := findExistingAncestor(dir)
	if resolved, err := filepath.EvalSymlinks(existing); err == nil {
		dir, existing = filepath.Join(resolved, strings.TrimPrefix(dir, existing)), resolved
	}
	for ancestor := dir; ; ancestor = filepath.Dir(ancestor) {
		path := filepath.Join(ancestor, directory{Dir: dir}.getStagePrefix(ancestor)+"lock")
		if ancestor == existing {
			ownPath = path
		} else {
			otherPaths = append(otherPaths, path)
		}
		if ancestor == filepath.Dir(ancestor) {
			return ownPath, otherPaths
		}
	}
}

// acquireLock locks the file at path, which it opens with openFlag. unlock also removes
// the file. The only error is that another run holds the lock.
func acquireLock(dir, path string, openFlag int) (unlock func(), err error) {
	for {
		lock := flock.New(path, flock.SetFlag(openFlag), flock.SetPermissions(0o644))
		locked, err := tryFileLock(lock)
		switch {
		case err != nil:
			// The file is absent or inaccessible, or the file system has no locks.
			// The caller finds an unwritable directory by its own checks.
			if _, openFailed := errors.AsType[*fs.PathError](err); !openFailed {
				_ = os.Remove(path)
			}
			return func() {}, nil
		case !locked:
			return nil, inputerror.Errorf("another betanmf run (%s) is writing to %s; wait until it ends, or choose another directory with {Output}", readLockOwner(path), dir)
		}
		// The previous owner may have removed the file between the open and the lock.
		opened, openedErr := lock.Stat()
		current, currentErr := os.Stat(path)
		if errors.Is(currentErr, fs.ErrNotExist) || openedErr == nil && currentErr == nil && !os.SameFile(opened, current) {
			_ = lock.Unlock()
			continue
		}
		writeLockOwner(path)
		return func() {
			// Unix must remove the file while it is locked, and Windows can only once it is closed.
			removeErr := os.Remove(path)
			if _ = lock.Unlock(); removeErr != nil {
				_ = os.Remove(path)
			}
		}, nil
	}
}

// lockOwnerOffset skips the first byte of a lock file, which Windows makes inaccessible while it is locked.
const lockOwnerOffset = 1

// writeLockOwner records this process in the lock file. A failure only makes another run's message less specific.
func writeLockOwner(path string) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return
	}
	host, _ := os.Hostname()
	_, _ = file.WriteAt(fmt.Appendf(nil, "process %d on %s\n", os.Getpid(), cmp.Or(host, "an unknown host")), lockOwnerOffset)
	_ = file.Close()
}

func readLockOwner(path string) string {
	text := make([]byte, 512)
	if file, err := os.Open(path); err == nil {
		_, _ = file.ReadAt(text, lockOwnerOffset)
		_ = file.Close()
	}
	if owner, _, complete := strings.Cut(string(text), "\n"); complete {
		return owner
	}
	return "process ID unknown"
}
