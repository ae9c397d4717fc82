package pipeline

import (
	"cmp"
	"fmt"
	"os"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/source"
	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/nmf"
)

// This file reads the auxiliary matrices: weights, initial factors and graphs.

// getMatrixFields returns the fields of o that a file can supply, by the key of that file's setting.
func getMatrixFields(o *nmf.Options) map[string]*mat.Matrix {
	return map[string]*mat.Matrix{
		"weights": &o.Weights, "init-w": &o.InitW, "init-h": &o.InitH, "fix-w": &o.FixW, "fix-h": &o.FixH,
		"graph-w": &o.SmoothW.Graph, "graph-h": &o.SmoothH.Graph,
	}
}

// loadMatrix reads the file of a setting, if that is set, into j.options. It tries each of the candidate read options, and then
// the last without a header or labels, until the matrix is rows×cols. If no attempt gives that shape, labels may still
// align the matrix with the input, so loadMatrix keeps the first result that was read without Table.Labels.
func (j *job) loadMatrix(key string, rows, cols int, candidates ...matio.Options) error {
	if !j.isSet(key) {
		return nil
	}
	headerless := candidates[len(candidates)-1]
	headerless.Table = matio.TableOptions{Header: new(false), Labels: new(0), KeepAll: true}
	candidates = append(candidates, headerless)
	name, fileKey := source.SplitKey(j.getText(key))
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		candidates = candidates[:1] // a pipe can be read once
	}
	var best source.Input
	var bestErr error
	for i, o := range candidates {
		o.Key = cmp.Or(fileKey, o.Key)
		in, err := j.reader.Read(j.ctx, name, o)
		hasShape := false
		if err == nil {
			m, n := in.X().Dims()
			hasShape = m == rows && n == cols
		}
		if hasShape || i == 0 || bestErr != nil && err == nil && o.Table.Labels == nil {
			best, bestErr = in, err
		}
		if hasShape {
			break
		}
	}
	if bestErr != nil {
		return fmt.Errorf("%s: %w", j.formatName(key), source.CorrectHint(bestErr, j.formatName(key)+" "+name))
	}
	best.Record.Flags = source.RecordKey(fileKey)
	j.recordSource(key, best.Record)
	*getMatrixFields(&j.options)[key] = best.X()
	return nil
}

func (j *job) getDefaultReadOptions() matio.Options {
	return matio.Options{Precision: j.readOptions.Precision, Threads: j.Fit.Threads}
}

func (j *job) loadWeights() error {
	likeInput := j.readOptions // the most likely layout
	likeInput.Sparse = false
	m, n := j.input.X().Dims()
	return j.loadMatrix("weights", m, n, likeInput, j.getDefaultReadOptions())
}

// loadFactorInputs reads the files that describe W and H: graphs, fixed components and initial factors.
func (j *job) loadFactorInputs() error {
	m, n := j.input.X().Dims()
	if j.options.Prepare.Transpose {
		m, n = n, m
	}
	return runSteps(
		func() error { return j.loadGraph("graph-w", m, &j.options.SmoothW) },
		func() error { return j.loadGraph("graph-h", n, &j.options.SmoothH) },
		j.loadFixed, // which may set j.k
		func() error { return j.loadMatrix("init-w", m, j.k, j.getDefaultReadOptions()) },
		func() error { return j.loadMatrix("init-h", j.k, n, j.getDefaultReadOptions()) })
}

// loadGraph reads the graph of a smoothing penalty. Without a graph, the penalty uses the grid of Image if that has nodeCount pixels.
func (j *job) loadGraph(key string, nodeCount int, smoothing *nmf.Smoothing) error {
	err := j.loadMatrix(key, nodeCount, nodeCount, matio.Options{Precision: matrix.F64, Threads: j.Fit.Threads, Sparse: true})
	if image := j.image; smoothing.Graph == nil && image.Rows*image.Cols == nodeCount {
		smoothing.Width = map[bool]int{false: image.Cols, true: image.Rows}[image.ByColumn]
	}
	return err
}
