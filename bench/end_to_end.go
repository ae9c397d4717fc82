package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"betanmf/datasets"
	"betanmf/internal/app/must"
	"betanmf/internal/outputdir"
	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/nmf"
)

// The command lines to time. The directory "fit" is the output of the latest fit.
var cpuCommandLines = []string{
	"fit 12x8.csv -k 2", "transform fit 12x8.csv", "match fit fit/H.csv", "samples fit",
	"compare 12x8.csv -k 2", "rank 12x8.csv -k 2..4", "info 12x8.csv", "convert 12x8.csv", "solve grid10.mtx",
	"fit 1000x200.csv -k 5", "fit 1000x200.csv -k 5 --beta 1", "transform fit 1000x200.csv", "compare 1000x200.csv -k 5", "rank 1000x200.csv -k 3..7", "solve grid100.mtx",
	"fit 10000x1000.csv -k 10", "transform fit 10000x1000.csv", "info 10000x1000.csv", "convert 10000x1000.csv", "compare 10000x1000.csv -k 10",
	"fit pbmc_facs.mtx.gz -k 16", "transform fit pbmc_facs.mtx.gz",
	"fit 8192x4096.npy -k 32 --beta 1", "transform fit 8192x4096.npy", "fit 8192x4096.npy -k 32", "transform fit 8192x4096.npy", "solve grid500.mtx",
	"fit 81920x4096.npy -k 32", "transform fit 81920x4096.npy", "match fit fit/H.csv", "samples fit", "info 81920x4096.npy",
}

var gpuCommandLines = []string{
	"fit 12x8.csv -k 2", "fit 12x8.csv -k 2 --device gpu", "fit 1000x200.csv -k 5 --beta 1", "compare 1000x200.csv -k 5", "rank 1000x200.csv -k 3..7",
	"fit 10000x1000.csv -k 10", "fit 10000x1000.csv -k 10 --beta 1", "transform fit 10000x1000.csv", "compare 10000x1000.csv -k 10", "rank 10000x1000.csv -k 8..12",
	"fit pbmc_facs.mtx.gz -k 16 --beta 1", "transform fit pbmc_facs.mtx.gz", "solve grid500.mtx",
	"fit 32768x16384.npy -k 32 --beta 1", "transform fit 32768x16384.npy", "fit 32768x16384.npy -k 32", "transform fit 32768x16384.npy",
	"fit 327680x16384.npy -k 32", "transform fit 327680x16384.npy",
}

func (b *bench) runCPUEndToEndSuite() {
	b.writeCPUHeading("Whole commands, beside a user's script")
	b.writeEndToEndTable(cpuCommandLines, "scikit-learn", []string{"--device", "cpu"}, nil)
}

func (b *bench) runGPUEndToEndSuite() {
	b.withTorchPeer("torch_peer.py", "Whole commands on the GPU, beside a user's script", func(*peer) {})
	b.writeEndToEndTable(gpuCommandLines, "PyTorch", nil, []string{"--torch"})
}

// processResult is the JSON that either program prints, and the wall time of its process.
type processResult struct {
	Seconds      struct{ Fit, Solve float64 }
	TotalSeconds float64 `json:"total_seconds"`
	Divergence   float64
	Device       string
	wallSeconds  float64
}

func (r processResult) getLibrarySeconds() float64 {
	return cmp.Or(r.TotalSeconds, r.Seconds.Fit, r.Seconds.Solve)
}

// writeEndToEndTable times each command line in betanmf, with deviceFlags, and in user_script.py, with scriptFlags.
func (b *bench) writeEndToEndTable(commandLines []string, library string, deviceFlags, scriptFlags []string) {
	command, ourDirectory, theirDirectory := b.getCommandPath(), b.getScratchPath("ours"), b.getScratchPath("theirs")
	must.Do(os.Mkdir(ourDirectory, 0o700))
	must.Do(os.CopyFS(theirDirectory, scripts))
	b.writeLine("Times are milliseconds, and both sides have their defaults. *Library* is the part inside `nmf`, `selection` or `spike`, and inside %s or SciPy.", library)
	b.writeLine("betanmf's `fit` also writes its report, and its `compare` and `rank` also make held-out fits.")
	b.writeLine("*Loss* is its divergence over the script's. It stops later, so the last column is the library's ratio up to its first check that has the script's loss.")
	b.startTable("Commands", "Command", "On", "betanmf", "Script", "Ratio", "Library", "The script's", "Ratio", "Loss", "To the same loss")
	for line := range b.selectRows(commandLines) {
		arguments, flags := b.expandCommandLine(line, deviceFlags)
		var ourRuns, theirRuns []processResult
		for range b.repeats {
			ourRuns = appendRun(ourRuns, ourDirectory, command, slices.Concat(arguments, flags))
			theirRuns = appendRun(theirRuns, theirDirectory, b.python, slices.Concat([]string{"peers/user_script.py"}, arguments, scriptFlags))
		}
		ours, theirs := getMedianRun(ourRuns), getMedianRun(theirRuns)
		libraryCells, lossCells := []any{"", "", ""}, []any{"", ""}
		if seconds := ours.getLibrarySeconds(); seconds > 0 {
			libraryCells = []any{formatMillis(seconds), formatMillis(theirs.getLibrarySeconds()), formatRatio(theirs.getLibrarySeconds() / seconds)}
		}
		if theirs.Divergence > 0 {
			lossCells = []any{fmt.Sprintf("%.4f", ours.Divergence/theirs.Divergence), formatRatioAtEqualLoss(loadModel(filepath.Join(ourDirectory, outputdir.Fit)), theirs)}
		}
		cells := []any{"`" + line + "`", cmp.Or(ours.Device, "cpu"), formatMillis(ours.wallSeconds), formatMillis(theirs.wallSeconds), formatRatio(theirs.wallSeconds / ours.wallSeconds)}
		b.writeRow(slices.Concat(cells, libraryCells, lossCells)...)
	}
}

// formatRatioAtEqualLoss compares the peer's time with the model's, minus the iterations after the model reached the peer's loss.
func formatRatioAtEqualLoss(model *nmf.Model, theirs processResult) string {
	trace := model.Trace
	index := slices.IndexFunc(trace, func(p nmf.TracePoint) bool { return p.Objective <= theirs.Divergence })
	if index < 0 {
		return "not reached"
	}
	return formatRatio(theirs.getLibrarySeconds() / (model.FitTime - trace[len(trace)-1].Elapsed + trace[index].Elapsed).Seconds())
}

// expandCommandLine creates the line's input, and returns the arguments of both programs and the additional flags of betanmf.
func (b *bench) expandCommandLine(line string, deviceFlags []string) (arguments, flags []string) {
	if arguments = strings.Fields(line); arguments[0] == "match" || arguments[0] == "samples" {
		return arguments, nil
	}
	inputIndex := 1 + strings.Count(line, "transform")
	arguments[inputIndex] = b.prepareInput(arguments[inputIndex])
	switch arguments[0] {
	case "info":
		return arguments, []string{"--json"}
	case "convert":
		return append(arguments, "-o", "x.npy"), []string{"--force", "--quiet"}
	case "solve":
		return append(arguments, "-o", "x.csv"), append([]string{"--force", "--json"}, deviceFlags...)
	}
	return append(arguments, "-o", arguments[0]), append([]string{"--force", "--json"}, deviceFlags...)
}

// prepareInput returns the path of pbmc_facs, of a grid's Laplacian, or of a planted matrix of rank 5 to 32. It generates a file once.
func (b *bench) prepareInput(name string) string {
	if strings.HasPrefix(name, "pbmc_facs") {
		return getPublicPath("pbmc-facs")
	}
	path := b.getScratchPath(name)
	if _, err := os.Stat(path); err == nil {
		return path
	}
	var m, n int
	file := must.Get(os.Create(path))
	if _, err := fmt.Sscanf(name, "grid%d", &n); err == nil {
		must.Get(file.Write(formatGridLaplacian(n)))
	} else {
		must.Get(fmt.Sscanf(name, "%dx%d", &m, &n))
		x, _, _, err := datasets.Planted{Rows: m, Cols: n, Rank: min(max(n/100, 5), 32), Noise: datasets.Gamma}.Generate(matrix.F32)
		must.Do(err)
		must.Do(matio.Write(file, x, matio.Format(filepath.Ext(name)[1:]), 0))
	}
	must.Do(errors.Join(file.Sync(), file.Close())) // otherwise a timed program's fsync would wait for this file
	return path
}

// formatGridLaplacian returns the five-point Laplacian of a square grid, as a Matrix Market file.
func formatGridLaplacian(side int) []byte {
	text := fmt.Appendf(nil, "%%%%MatrixMarket matrix coordinate real symmetric\n%d %[1]d %d\n", side*side, 3*side*side-2*side)
	for i := 1; i <= side*side; i++ {
		if text = fmt.Appendf(text, "%d %[1]d 4\n", i); i%side != 0 {
			text = fmt.Appendf(text, "%d %d -1\n", i+1, i)
		}
		if i+side <= side*side {
			text = fmt.Appendf(text, "%d %d -1\n", i+side, i)
		}
	}
	return text
}

// appendRun runs a program in a directory and appends its result, unless the first run was too slow to repeat.
func appendRun(runs []processResult, directory, program string, arguments []string) []processResult {
	const maxRepeatedSeconds = 4
	if len(runs) > 0 && runs[0].wallSeconds >= maxRepeatedSeconds {
		return runs
	}
	var stderr strings.Builder
	process := exec.Command(program, arguments...)
	process.Dir, process.Env, process.Stderr = directory, getNeutralEnvironment(), &stderr
	start := time.Now()
	stdout, err := process.Output()
	result := processResult{wallSeconds: time.Since(start).Seconds()}
	must.Assert(err == nil, "%w: %s", err, &stderr)
	if bytes.HasPrefix(stdout, []byte("{")) {
		must.Do(json.Unmarshal(stdout, &result))
	}
	return append(runs, result)
}

func getMedianRun(runs []processResult) processResult {
	slices.SortFunc(runs, func(a, b processResult) int { return cmp.Compare(a.wallSeconds, b.wallSeconds) })
	return runs[len(runs)/2]
}
