package cli

import (
	"net/http"
	"testing"
)

func TestReproduceListsAndRejectsBadUsage(t *testing.T) {
	enterTempDirectory(t, positive)
	hideDatasets(t)
	assertContains(t, expectExit(t, 0, "reproduce").stdout, "lee-seung-2001", "sap-2017", "golub, to download")
	for line, message := range map[string]string{
		"diver": "the choice is", "swimmer swimmer": "twice", "swimmer --device tpu": "--device", "swimmer -o x.csv": "cannot be", "brunet-2004": "by hand",
	} {
		expectExit(t, 2, "reproduce "+line, message)
	}
	startMirror(t, http.NotFound)
	expectExit(t, 1, "reproduce brunet-2004", "Downloading", "404", "by hand")
	assertNothingWritten(t)
}

func TestReproduceWritesItsDirectory(t *testing.T) {
	enterTempDirectory(t, positive)
	const line, dir = "reproduce lee-seung-2001 --quick --device cpu", "lee-seung-2001.reproduce/"
	r := expectExit(t, 0, line+" --json")
	claims := decodeJSON[struct {
		Claims []struct {
			Claim, Measured string
			Holds           bool
		}
	}](t, r.stdout).Claims
	if len(claims) != 2 || !claims[0].Holds || r.stdout != readFile(t, dir+"run.json") {
		t.Fatalf("got %s", r.stdout)
	}
	assertContains(t, readFile(t, dir+"report.html"), "Seung (2001)", "Set-up", claims[0].Claim, claims[0].Measured, "<svg")
	assertContains(t, readFile(t, dir+"lee-seung-2001.csv"), "beta,rows")
	assertContains(t, readFile(t, dir+"lee-seung-2001-beta1.svg"), "<svg")
	expectExit(t, 2, line, "--force")
	assertContains(t, expectExit(t, 0, line+" --force --markdown").stdout, claims[1].Claim, "2 of 2 claims reproduced", "README.md")
}
