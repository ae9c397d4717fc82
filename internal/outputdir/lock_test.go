package outputdir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gofrs/flock"

	"betanmf/internal/inputerror"
)

func assertLocked(t *testing.T, dir string) {
	t.Helper()
	if _, err := Lock(dir); !errors.Is(err, inputerror.ErrInput) || !strings.Contains(err.Error(), fmt.Sprintf("process %d on ", os.Getpid())) {
		t.Errorf("locking %s: expected an input error that names the owner, got %v", dir, err)
	}
}

func TestLockHoldsWhileTheDirectoryAndItsParentsAreCreated(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, "a", "out")
	unlock, err := Lock(dir)
	must(t, err)
	for _, created := range []string{root, filepath.Dir(dir), dir} {
		must(t, os.MkdirAll(created, 0o777))
		assertLocked(t, dir)
		unlockSibling, err := Lock(dir + "2")
		must(t, err)
		unlockSibling()
	}
	unlock()
	unlock, err = Lock(dir)
	must(t, err)
	unlock()
	assertFiles(t, root, "a a/out")
}

func TestLockHoldsUnderEveryPathOfTheDirectory(t *testing.T) {
	root, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(root, link); err != nil {
		t.Skip("this system creates no symbolic links:", err)
	}
	t.Chdir(root)
	unlock, err := Lock("out")
	must(t, err)
	defer unlock()
	must(t, os.Mkdir("out", 0o777))
	for _, dir := range []string{"./out/", filepath.Join(root, "out"), filepath.Join(link, "out")} {
		assertLocked(t, dir)
	}
}

func TestLockHasAtMostOneOwner(t *testing.T) {
	root := t.TempDir()
	var owners, acquisitions atomic.Int64
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range 200 {
				unlock, err := Lock(filepath.Join(root, "out"))
				if err != nil {
					continue
				}
				if acquisitions.Add(1); owners.Add(1) != 1 {
					t.Error("two runs hold the lock")
				}
				_, _ = os.ReadDir(root) // a system call lets the other goroutines run
				owners.Add(-1)
				unlock()
			}
		})
	}
	if group.Wait(); acquisitions.Load() == 0 {
		t.Error("no run acquired the lock")
	}
	assertFiles(t, root, "")
}

func TestFileSystemWithoutLocksIsUsable(t *testing.T) {
	t.Cleanup(func() { tryFileLock = (*flock.Flock).TryLock })
	tryFileLock = func(lock *flock.Flock) (bool, error) {
		if _, err := lock.TryLock(); err != nil {
			return false, err
		}
		return false, errors.Join(lock.Unlock(), errors.ErrUnsupported)
	}
	root := t.TempDir()
	unlock, err := Lock(filepath.Join(root, "out"))
	must(t, err)
	unlock()
	assertFiles(t, root, "")
}
