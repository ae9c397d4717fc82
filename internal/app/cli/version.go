package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/urfave/cli/v2"

	"betanmf/cluster"
	"betanmf/gpu"
)

// release is set by make, through the linker.
var release string

// archiveVersion is filled in by git archive.
const archiveVersion = "$Format:%(describe:tags)$"

func init() {
	cli.VersionPrinter = func(c *cli.Context) {
		with := map[bool]string{true: "with", false: "without"}
		printf(c.App.Writer, "betanmf version %s %s/%s, %s CUDA, %s MPI\n", c.App.Version, runtime.GOOS, runtime.GOARCH, with[gpu.Built], with[cluster.Built])
	}
}

// getVersion returns the version that make, git archive or the go command recorded in the binary.
func getVersion() string {
	var byGit, byGo string
	if !strings.Contains(archiveVersion, "%") {
		byGit = archiveVersion
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		byGo = info.Main.Version
	}
	return cmp.Or(release, byGit, byGo, "(devel)")
}
