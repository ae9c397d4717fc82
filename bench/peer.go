package main

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"betanmf/cpu"
	"betanmf/gpu"
	"betanmf/internal/app/must"
	"betanmf/internal/parallel"
	"betanmf/internal/unsafeslice"
	"betanmf/matrix"
)

//go:embed peers/*.py peers/*.R
var scripts embed.FS

// peer is a Python or R process that serves remote procedure calls; see peers/protocol.py.
type peer struct {
	version   string
	directory string // holds its scripts, and the arrays that it reads
	process   *exec.Cmd
	requests  io.WriteCloser
	responses *json.Decoder
}

// withPeer runs a script of peers/ for the duration of use. A nil environment is this process's.
func (b *bench) withPeer(script string, environment []string, use func(*peer)) {
	p := &peer{directory: must.Get(os.MkdirTemp(b.scratchDirectory, ""))}
	must.Do(os.CopyFS(p.directory, scripts))
	interpreter := b.python
	if filepath.Ext(script) == ".R" {
		interpreter = b.rscript
	}
	p.process = exec.Command(interpreter, filepath.Join(p.directory, "peers", script))
	p.process.Env, p.process.Stderr = environment, os.Stderr
	p.requests, p.responses = must.Get(p.process.StdinPipe()), json.NewDecoder(must.Get(p.process.StdoutPipe()))
	must.Do(p.process.Start())
	err := must.Try(func() {
		p.version = p.call[string]("get_version", args{})
		use(p)
	})
	must.Do(errors.Join(err, p.requests.Close(), p.process.Wait()))
}

// withCPUPeer is withPeer in the neutral environment plus the given variables.
// It ends with a line that names both implementations.
func (b *bench) withCPUPeer(script string, use func(*peer), variables ...string) {
	b.withPeer(script, append(getNeutralEnvironment(), variables...), func(p *peer) {
		use(p)
		b.writeLine("\n%s against %s.", cpu.Name(), p.version)
	})
}

// getNeutralEnvironment returns the environment without the variables that override OpenBLAS's CPU detection.
func getNeutralEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "OPENBLAS_CORETYPE=") || strings.HasPrefix(entry, "OPENBLAS_L2_SIZE=")
	})
}

// withTorchPeer is withPeer for a PyTorch script. It starts with the page's heading.
func (b *bench) withTorchPeer(script, title string, use func(torch *peer)) {
	device := must.Get(gpu.Open())
	b.withPeer(script, nil, func(torch *peer) {
		b.writeGPUHeading(title, fmt.Sprintf("%s, %d host threads; PyTorch %s with TF32", device.Info().Name, parallel.Threads(0), torch.version))
		use(torch)
	})
}

// args are the keyword arguments of a peer's function.
type args map[string]any

// call runs one of the peer's functions, and returns its result.
func (p *peer) call[Result any](function string, arguments args) (result Result) {
	err := json.NewEncoder(p.requests).Encode(args{"function": function, "arguments": arguments})
	if err == nil {
		err = p.responses.Decode(&result)
	}
	must.Assert(err == nil, "calling the peer's %s: %w", function, err)
	return result
}

// newTimer returns a timer that calls a function of the peer with the extra argument "iterations".
func (p *peer) newTimer(function string, arguments args) timer {
	return func(iterations int) float64 {
		arguments["iterations"] = iterations
		return p.call[float64](function, arguments)
	}
}

// checkAgreement aborts unless betanmf's and the peer's values differ by less than a relative tolerance.
func checkAgreement(quantity string, ours, theirs, tolerance float64) {
	must.Assert(math.Abs(ours/theirs-1) < tolerance, "the %s is %.8g, and the peer's is %.8g", quantity, ours, theirs)
}

// loadMatrix makes x the peer's input matrix.
func (p *peer) loadMatrix(x matrix.Matrix) { p.call[any]("load_matrix", args{"x": p.export("x", x)}) }

// export writes a to files that the peer can read, and returns the argument that describes them.
func (p *peer) export(name string, a matrix.Matrix) args {
	if a.Precision() == matrix.F64 {
		return p.exportAs[float64](name, a)
	}
	return p.exportAs[float32](name, a)
}

func (p *peer) exportAs[T matrix.Float](name string, a matrix.Matrix) args {
	if sparse, ok := a.(*matrix.Sparse); ok {
		return p.exportCompressed(name, matrix.Arrays[T](sparse))
	}
	rows, cols := a.Dims()
	return p.exportArray(name, matrix.Values[T](a.(*matrix.Dense)), rows, cols)
}

func (p *peer) exportCompressed[T matrix.Scalar](name string, c matrix.Compressed[T]) args {
	return args{
		"shape": []int{c.Rows, c.Cols}, "by_column": c.ByColumn,
		"indptr":  p.exportArray(name+".indptr", c.Starts, len(c.Starts)),
		"indices": p.exportArray(name+".indices", c.Indices, len(c.Indices)),
		"data":    p.exportArray(name+".data", c.Values, len(c.Values)),
	}
}

// exportArray relies on NumPy and Go having the same names for the numeric types.
func (p *peer) exportArray[T any](name string, values []T, shape ...int) args {
	path := filepath.Join(p.directory, name)
	must.Do(os.WriteFile(path, unsafeslice.As[byte](values), 0o600))
	return args{"path": path, "shape": shape, "dtype": fmt.Sprintf("%T", *new(T))}
}
