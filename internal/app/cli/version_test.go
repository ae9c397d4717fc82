package cli

import "testing"

func TestVersionNamesTheBuildAndRunJSONTheReleaseAlone(t *testing.T) {
	defer func(old string) { release = old }(release)
	release = "v1.2.3"
	assertContains(t, expectExit(t, exitDone, "--version").stdout, "betanmf version v1.2.3 ", " CUDA, ", " MPI\n")
	enterTempDirectory(t, rankTwo)
	assertContains(t, expectExit(t, exitDone, "fit x.csv -k 1 --json").stdout, `"version": "v1.2.3",`)
}
