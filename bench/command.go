package main

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"betanmf/gpu"
	"betanmf/internal/app/must"
	"betanmf/internal/outputdir"
	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/nmf"
)

// getCommandPath returns the absolute path of betanmf. Without -command, the first call builds it.
func (b *bench) getCommandPath() string {
	if b.commandPath == "" {
		b.commandPath = b.getScratchPath("betanmf.exe")
		output, err := exec.Command("go", "build", "-tags", map[bool]string{true: "cuda"}[gpu.Built], "-o", b.commandPath, "betanmf").CombinedOutput()
		must.Assert(err == nil, "building the command: %w: %s", err, output)
	}
	return must.Get(filepath.Abs(b.commandPath))
}

// writeInput writes x to a scratch file, in the format of the name's extension, and returns its path.
func (b *bench) writeInput(name string, x matrix.Matrix) string {
	path := b.getScratchPath(name)
	must.Do(os.RemoveAll(path))
	must.Get(matio.Conversion{Output: path}.Run(context.Background(), matio.Options{}, func(matio.Options) (*matio.Input, error) { return matio.InputOf(x, ""), nil }))
	return path
}

// runFitCommand runs betanmf fit under the launcher, which may be "", and returns the peak memory of the first process.
// The launcher and the flags are split at spaces.
func (b *bench) runFitCommand(launcher, input, flags string) (peakBytes float64) {
	argv := append(strings.Fields(launcher), b.getCommandPath(), "fit", input, "--quiet", "--force", "-o", b.getScratchPath("fit"))
	return measurePeakMemory(exec.Command(argv[0], append(argv[1:], strings.Fields(flags)...)...))
}

// measureBaselineMemory returns the peak memory of a small fit, which is that of the program itself.
func (b *bench) measureBaselineMemory() float64 {
	return b.runFitCommand("", "dataset:swimmer", "-k 2 --device cpu")
}

// runJSONCommand runs betanmf with --json, and returns the decoded output and the peak memory.
func (b *bench) runJSONCommand[Output any](arguments ...string) (output Output, peakBytes float64) {
	var stdout strings.Builder
	command := exec.Command(b.getCommandPath(), append(arguments, "--json")...)
	command.Stdout = &stdout
	peakBytes = measurePeakMemory(command)
	must.Do(json.Unmarshal([]byte(stdout.String()), &output))
	return output, peakBytes
}

func loadModel(directory string) *nmf.Model {
	return must.Get(outputdir.Open(context.Background(), directory, 0)).Model
}

// measurePeakMemory runs a command, and returns its maximum resident set size in bytes. It polls
// the process, because the figure that wait reports on Linux includes the parent's memory.
func measurePeakMemory(command *exec.Cmd) (peakBytes float64) {
	command.Stderr = os.Stderr
	must.Do(command.Start())
	child, exited := process.Process{Pid: int32(command.Process.Pid)}, make(chan error)
	go func() { exited <- command.Wait() }()
	for {
		select {
		case err := <-exited:
			must.Assert(err == nil, "%v: %w", command, err)
			must.Assert(peakBytes > 0, "the system does not report the memory of a process")
			return peakBytes
		case <-time.After(time.Millisecond):
			if memory, err := child.MemoryInfo(); err == nil { // it fails once the process has exited
				peakBytes = max(peakBytes, float64(memory.RSS))
			}
		}
	}
}
