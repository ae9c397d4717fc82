package datasets

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"betanmf/internal/inputerror"
)

// DefaultMirror is the server from which the public sets are downloaded.
const DefaultMirror = "https://raw.githubusercontent.com"

// defaultTimeout is how long a download waits for its next byte.
const defaultTimeout = 30 * time.Second

// ErrAbsent matches the error for a file that is not available locally and was not downloaded.
var ErrAbsent = errors.New("not available locally")

// File is one file of a public data set.
type File struct {
	// Path is relative to a store's directories.
	Path string `json:"path"`
	// Origin is OWNER/REPOSITORY/COMMIT/PATH, which follows the mirror in its URL.
	Origin string `json:"origin,omitempty"`
	// Recipe describes how to create a file that has no Origin.
	Recipe string `json:"recipe,omitempty"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

// Converted reports whether the file has no pinned source, so that users must create it themselves. Its size and
// checksum are then those of the project's copy, and are not enforced.
func (f File) Converted() bool { return f.Origin == "" }

// URL returns the file's address at a mirror, or "" if it is Converted.
func (f File) URL(mirror string) string {
	if f.Converted() {
		return ""
	}
	return strings.TrimRight(mirror, "/") + (&url.URL{Path: "/" + f.Origin}).EscapedPath()
}

// Store finds the files of public sets: in Dir, then in Cache, and then at Mirror, from which it downloads to
// Cache. It skips any of the three that is "".
type Store struct {
	Dir, Cache, Mirror string
	// Timeout aborts a download that receives no data for this long. Zero means 30 seconds.
	Timeout time.Duration
	// Progress, if set, receives the number of bytes of a file that have been downloaded, starting with 0.
	Progress func(f File, bytes int64)
}

// UserStore returns the store that the environment describes. BETANMF_DATA is its
// Dir, BETANMF_CACHE replaces the directory betanmf in the user's cache, and
// BETANMF_MIRROR replaces DefaultMirror, or is "off" for no downloads.
func UserStore() Store {
	s := Store{Dir: os.Getenv("BETANMF_DATA"), Cache: os.Getenv("BETANMF_CACHE"), Mirror: cmp.Or(os.Getenv("BETANMF_MIRROR"), DefaultMirror)}
	if dir, err := os.UserCacheDir(); s.Cache == "" && err == nil {
		s.Cache = filepath.Join(dir, "betanmf")
	}
	if s.Mirror == "off" {
		s.Mirror = ""
	}
	return s
}

// Has reports whether a set needs no download. It does not read the files.
func (s Store) Has(d Dataset) bool {
	for _, f := range d.Files {
		if s.locate(f) == "" {
			return false
		}
	}
	return true
}

func (s Store) locate(f File) string {
	for _, dir := range []string{s.Dir, s.Cache} {
		path := filepath.Join(dir, f.Path)
		if _, err := os.Stat(path); dir != "" && !errors.Is(err, fs.ErrNotExist) {
			return path
		}
	}
	return ""
}

// Fetch verifies a set's files, downloads those that are missing, and returns their paths.
func (s Store) Fetch(ctx context.Context, d Dataset) (paths []string, err error) {
	for _, f := range d.Files {
		path := s.locate(f)
		switch {
		case path != "":
			err = f.verify(path)
		case f.Converted():
			err = inputerror.Errorf("the data set %s is %w, and has no download. It is %s.\n%s", d.Name, ErrAbsent, f.Recipe, s.describeManualDownload(d))
		case s.Mirror == "" || s.Cache == "":
			err = inputerror.Errorf("the data set %s is %w, and downloads are disabled: BETANMF_MIRROR is off, or there is no cache directory (BETANMF_CACHE).\n%s", d.Name, ErrAbsent, s.describeManualDownload(d))
		default:
			path = filepath.Join(s.Cache, f.Path)
			if err = s.download(ctx, f, path); err != nil {
				err = fmt.Errorf("the data set %s is %w, and the download of %s failed: %w.\n%s", d.Name, ErrAbsent, f.Path, err, s.describeManualDownload(d))
			}
		}
		if err != nil {
			return nil, cmp.Or(ctx.Err(), err)
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// describeManualDownload returns instructions for supplying a set's missing files.
func (s Store) describeManualDownload(d Dataset) string {
	text := "To supply it by hand:"
	dir := cmp.Or(s.Dir, s.Cache, "$BETANMF_DATA")
	for _, f := range d.Files {
		switch path := filepath.Join(dir, f.Path); {
		case s.locate(f) != "":
		case f.Converted():
			text += "\n  save " + path
		default:
			text += fmt.Sprintf("\n  save %s\n    as %s\n    (SHA-256 %s)", f.URL(cmp.Or(s.Mirror, DefaultMirror)), path, f.SHA256)
		}
	}
	if s.Dir == "" {
		text += fmt.Sprintf("\nor set BETANMF_DATA to a directory that has %s", d.Files[0].Path)
	}
	return text
}

// verify rejects a local file whose checksum differs from the catalogue's.
func (f File) verify(path string) error {
	if f.Converted() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return inputerror.Errorf("%w", err)
	}
	if err := errors.Join(f.copyVerified(io.Discard, file), file.Close()); err != nil {
		return inputerror.Errorf("%s is not the catalogue's file: %w; move it away, or give its path instead of dataset:NAME", path, err)
	}
	return nil
}

// copyVerified copies the file's contents, and checks their size and checksum. It reads at most one byte too many.
func (f File) copyVerified(to io.Writer, from io.Reader) error {
	hash := sha256.New()
	n, err := io.Copy(io.MultiWriter(to, hash), io.LimitReader(from, f.Bytes+1))
	switch sum := hex.EncodeToString(hash.Sum(nil)); {
	case err != nil:
		return err
	case n > f.Bytes:
		return fmt.Errorf("it has more than the %d bytes expected", f.Bytes)
	case sum != f.SHA256:
		return fmt.Errorf("it has %d bytes with the SHA-256 checksum %s, expected %d bytes with %s", n, sum, f.Bytes, f.SHA256)
	}
	return nil
}
