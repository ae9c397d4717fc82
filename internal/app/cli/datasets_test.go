package cli

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The tests of this package download only from their own local mirror.
func init() {
	if err := os.Setenv("BETANMF_MIRROR", "off"); err != nil {
		panic(err)
	}
}

// hideDatasets hides the user's data sets, and returns the empty cache.
func hideDatasets(t *testing.T) string {
	cache := t.TempDir()
	t.Setenv("BETANMF_DATA", "")
	t.Setenv("BETANMF_CACHE", cache)
	return cache
}

func startMirror(t *testing.T, serve http.HandlerFunc) {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	t.Setenv("BETANMF_MIRROR", server.URL)
}

func TestDatasetsListsAndDescribes(t *testing.T) {
	hideDatasets(t)
	assertContains(t, expectExit(t, 0, "datasets").stdout, "swimmer", "generated", "golub", "to download", "to supply by hand")
	assertContains(t, expectExit(t, 0, "datasets cbcl").stdout, "MIT Center", "CC0", "/data%20sets/CBCL.mat", "96c6356a2e99")
	assertContains(t, expectExit(t, 0, "datasets --json").stdout, `"sha256"`, `"citation"`, `"terms"`, `"urls"`)
	expectExit(t, 2, "datasets diver", "the choice is")
	expectExit(t, 2, "datasets cbcl --rows 3", "generate")
}

func TestDatasetsGenerates(t *testing.T) {
	enterTempDirectory(t, positive)
	for line, message := range map[string]string{
		"swimmer -o x.csv": "--force", "swimmer --rank 3": "does not take --rank", "planted-gamma --rows 0": "positive",
		"planted-gamma --level NaN": "positive", "golub": "not a generator", "": "usage", "swimmer -o . --force": "regular file",
	} {
		expectExit(t, 2, "datasets generate "+line, message)
	}
	if assertNothingWritten(t); readFile(t, "x.csv") != positive {
		t.Error("x.csv was replaced")
	}
	expectExit(t, 0, "datasets generate planted-poisson --rows 7 --cols 9 --seed 2 -o x.csv --force")
	assertContains(t, expectExit(t, 0, "info x.csv").stdout, "7×9")
}

func TestAFailedDownloadEndsTheCommand(t *testing.T) {
	enterTempDirectory(t, positive)
	cache := hideDatasets(t)
	expectExit(t, 2, "fit dataset:cbcl -k 2", "BETANMF_MIRROR", "by hand")
	startMirror(t, http.NotFound)
	expectExit(t, 1, "fit dataset:cbcl -k 2", "404", "by hand", filepath.Join(cache, "cbcl", "CBCL.mat"), "BETANMF_DATA")
	assertNothingWritten(t)
}

func TestAPublicSetIsDownloadedOnce(t *testing.T) {
	file := filepath.Join(os.Getenv("BETANMF_DATA"), "breast21", "Samples_SBS.txt")
	if _, err := os.Stat(file); err != nil {
		t.Skip("BETANMF_DATA does not have breast21, for the mirror to serve")
	}
	cache := hideDatasets(t)
	startMirror(t, func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, file) })
	assertContains(t, expectExit(t, 0, "info dataset:breast21", "Downloading").stdout, "96×21", "in columns")
	startMirror(t, http.NotFound)
	if r := expectExit(t, 0, "datasets fetch breast21"); r.stderr != "" || !strings.HasPrefix(r.stdout, cache) {
		t.Errorf("got %+v", r)
	}
}
