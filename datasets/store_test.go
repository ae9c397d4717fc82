package datasets

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"betanmf/internal/inputerror"
	"betanmf/matio"
)

const table = "1,2\n3,4\n"

var tiny = Dataset{Name: "tiny", Files: []File{{
	Path: "tiny/x.csv", Origin: "owner/repo/commit/data sets/x.csv", Bytes: int64(len(table)), SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(table))),
}}}

// newServedStore returns an empty store whose mirror is on loopback.
func newServedStore(t *testing.T, serve http.HandlerFunc) Store {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	return Store{Dir: t.TempDir(), Cache: t.TempDir(), Mirror: server.URL + "/"}
}

func send(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	w.(http.Flusher).Flush()
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestLookupOrderIsDirectoryCacheMirror(t *testing.T) {
	var requests atomic.Int32
	s := newServedStore(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); r.RequestURI == "/owner/repo/commit/data%20sets/x.csv" {
			send(w, table)
		}
	})
	var progress []int64
	s.Progress = func(_ File, bytes int64) { progress = append(progress, bytes) }
	foundIn := func(dir string) {
		t.Helper()
		paths, err := s.Fetch(t.Context(), tiny)
		if err != nil || paths[0] != filepath.Join(dir, "tiny", "x.csv") || requests.Load() != 1 || !s.Has(tiny) {
			t.Fatalf("got %v after %d requests: %v", paths, requests.Load(), err)
		}
	}
	if s.Has(tiny) {
		t.Error("an empty store has the set")
	}
	foundIn(s.Cache)
	foundIn(s.Cache)
	writeFile(t, filepath.Join(s.Dir, "tiny", "x.csv"), table)
	foundIn(s.Dir)
	if fmt.Sprint(progress) != "[0 8]" {
		t.Errorf("the progress was %v", progress)
	}
	writeFile(t, filepath.Join(s.Dir, "tiny", "x.csv"), "1,2\n3,5\n")
	if _, err := s.Fetch(t.Context(), tiny); !errors.Is(err, inputerror.ErrInput) || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("a changed file gave %v", err)
	}
}

func TestFailedDownloadLeavesNoFileAndGivesInstructions(t *testing.T) {
	for cause, serve := range map[string]http.HandlerFunc{
		"404":              http.NotFound,
		"checksum":         func(w http.ResponseWriter, _ *http.Request) { send(w, "1,2\n3,5\n") },
		"more than the 8":  func(w http.ResponseWriter, r *http.Request) { send(w, table+table); <-r.Context().Done() },
		"unexpected EOF":   func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "8"); send(w, "1,2") },
		"timed out":        func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"nothing received": func(w http.ResponseWriter, r *http.Request) { send(w, "1,2"); <-r.Context().Done() },
	} {
		s := newServedStore(t, serve)
		if cause == "timed out" || cause == "nothing received" {
			s.Timeout = 30 * time.Millisecond
		}
		_, err := s.Fetch(t.Context(), tiny)
		for _, part := range []string{cause, "by hand", tiny.Files[0].URL(s.Mirror), filepath.Join(s.Dir, "tiny", "x.csv"), tiny.Files[0].SHA256} {
			if !errors.Is(err, ErrAbsent) || !strings.Contains(err.Error(), part) {
				t.Errorf("%q is not in: %v", part, err)
			}
		}
		if entries, _ := os.ReadDir(s.Cache); len(entries) > 0 {
			t.Errorf("%s: the cache has %v", cause, entries)
		}
	}
}

func TestCancelledDownloadIsNotErrAbsent(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := newServedStore(t, func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() })
	if _, err := s.Fetch(ctx, tiny); !errors.Is(err, context.Canceled) || errors.Is(err, ErrAbsent) {
		t.Errorf("got %v", err)
	}
}

func TestConvertedSetIsValidatedByShape(t *testing.T) {
	s := Store{Dir: t.TempDir()}
	if _, err := s.Load(t.Context(), "orl", matio.Options{}); !errors.Is(err, ErrAbsent) || !strings.Contains(err.Error(), "numpy.save") {
		t.Errorf("an absent file gave %v", err)
	}
	writeFile(t, filepath.Join(s.Dir, "orl", "derived_orl_10304x400_u8.npy"), "1.5,2\n3,4\n")
	if _, err := s.Load(t.Context(), "orl", matio.Options{}); err == nil || !strings.Contains(err.Error(), "is 2×2") {
		t.Errorf("another matrix gave %v", err)
	}
}

func TestEveryPublicSetIsCitedAndPinned(t *testing.T) {
	pinned := regexp.MustCompile(`^[^/]+/[^/]+/[0-9a-f]{40}/.`)
	for _, d := range listPublicSets() {
		for _, f := range d.Files {
			if d.Citation == "" || d.Terms == "" || len(f.SHA256) != 64 || pinned.MatchString(f.Origin) == (f.Recipe != "") {
				t.Errorf("%s: %+v", d.Name, f)
			}
		}
	}
}

func TestEverySetHasItsListedShape(t *testing.T) {
	s := Store{Dir: os.Getenv("BETANMF_DATA")}
	for _, d := range All() {
		t.Run(d.Name, func(t *testing.T) {
			if !s.Has(d) {
				t.Skip("BETANMF_DATA does not have it")
			}
			in, err := s.Load(t.Context(), d.Name, matio.Options{Sparse: true})
			if err != nil && strings.Contains(err.Error(), "libhdf5") {
				t.Skip(err)
			} else if err != nil {
				t.Fatal(err)
			}
			if m, n := in.X().Dims(); m != d.Rows || n != d.Cols {
				t.Errorf("it is %d×%d", m, n)
			}
			if rows, cols := in.X().Labels(); d.Name == "golub" && (rows[0] != "M12759_at" || cols[37] != "AML_7") {
				t.Errorf("the first gene is %q, and the last sample %q", rows[0], cols[37])
			}
		})
	}
}
