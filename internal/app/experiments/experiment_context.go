package experiments

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"betanmf/datasets"
	"betanmf/internal/app/must"
	"betanmf/internal/app/report"
	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/nmf"
)

// experimentContext runs the fits of one experiment, and collects its Result. Its methods abort on an error.
type experimentContext struct {
	ctx     context.Context
	options Options
	*Result
}

// chooseSize returns quick under Options.Quick, and otherwise full.
func (ex *experimentContext) chooseSize[T any](full, quick T) T {
	if ex.options.Quick {
		return quick
	}
	return full
}

// reportProgress reports that done of the experiment's parts have finished.
func (ex *experimentContext) reportProgress(done, parts int) {
	if ex.options.Progress != nil && done > 0 {
		ex.options.Progress(ex.Name, float64(done)/float64(parts))
	}
}

func (ex *experimentContext) getSeed(i int) uint64 { return nmf.RestartSeed(ex.options.Seed, i) }

func (ex *experimentContext) newRandom(stream int) *rand.Rand {
	return rand.New(rand.NewPCG(ex.options.Seed, uint64(stream)))
}

// generateMatrix returns an m×n matrix that is filled row by row from draw.
func generateMatrix(m, n int, draw func() float64) *mat.Dense {
	values := make([]float64, m*n)
	for i := range values {
		values[i] = draw()
	}
	return mat.NewDense(m, n, values)
}

func (ex *experimentContext) loadDataset(name string) matrix.Matrix {
	return must.Get(ex.options.Store.Load(ex.ctx, name, matio.Options{Sparse: name == "classic", Threads: ex.options.Threads})).X()
}

// loadOptionalDataset is loadDataset, but it adds a note and returns nil if the data set is unavailable.
func (ex *experimentContext) loadOptionalDataset(name string) (x matrix.Matrix) {
	if err := must.Try(func() { x = ex.loadDataset(name) }); errors.Is(err, datasets.ErrAbsent) {
		ex.addNote("The data set %s is omitted because it is not available locally; betanmf datasets fetch %[1]s downloads it, or explains how to supply it.", name)
	} else {
		must.Do(err)
	}
	return x
}

// completeOptions adds the run's device and threads to o. A fit without a tolerance runs exactly MaxIter
// iterations.
func (ex *experimentContext) completeOptions(o nmf.Options) nmf.Options {
	o.Device, o.Threads, o.Tol = cmp.Or(o.Device, ex.options.Device), ex.options.Threads, cmp.Or(o.Tol, new(0.0))
	return o
}

func (ex *experimentContext) fit(x mat.Matrix, k int, o nmf.Options) *nmf.Model {
	return must.Get(nmf.Fit(ex.ctx, x, k, ex.completeOptions(o)))
}

// makeRestartJobs returns count jobs at rank k, each with a different seed.
func (ex *experimentContext) makeRestartJobs(k, count int) (jobs []nmf.Job) {
	for i := range count {
		jobs = append(jobs, nmf.Job{K: k, Seed: ex.getSeed(i)})
	}
	return jobs
}

// fitEach returns the models of a batch, in the order of its jobs.
func (ex *experimentContext) fitEach(x mat.Matrix, jobs []nmf.Job, o nmf.Options) []*nmf.Model {
	models := make([]*nmf.Model, len(jobs))
	must.Do(nmf.FitEach(ex.ctx, x, jobs, ex.completeOptions(o), func(job int, m *nmf.Model, err error) error {
		models[job] = m
		return err
	}))
	return models
}

// fitStepwise returns the loss after each of MaxIter iterations, and the number of iterations that did not lower
// it. A fit's trace has only every tenth iteration, so each iteration is a separate fit in f64 from the previous
// factors. A fit never returns a higher loss than its initial one, so a step that raises the loss is reverted, and
// is counted as one that does not lower it.
func (ex *experimentContext) fitStepwise(x mat.Matrix, k int, o nmf.Options) (losses []float64, failures int) {
	const rounding = 1e-12 // the relative difference between two evaluations of the same loss
	steps := o.MaxIter
	o.MaxIter, o.Precision = 1, matrix.F64
	for range steps {
		m := ex.fit(x, k, o)
		if !(m.Divergence < m.Trace[0].Objective*(1-rounding)) {
			failures++
		}
		losses, o.InitW, o.InitH = append(losses, m.Divergence), m.W, m.H
	}
	return losses, failures
}

func (ex *experimentContext) describeSetup(format string, args ...any) {
	ex.Setup = fmt.Sprintf(format, args...)
}

func (ex *experimentContext) addNote(format string, args ...any) {
	ex.Notes = append(ex.Notes, fmt.Sprintf(format, args...))
}

func (ex *experimentContext) addClaim(claim string, holds bool, measured string, args ...any) {
	ex.Claims = append(ex.Claims, Claim{ex.Name, claim, fmt.Sprintf(measured, args...), holds})
}

// addRow appends a row to the table. The first row is the header.
func (ex *experimentContext) addRow(cells ...any) {
	ex.table = append(ex.table, mapSlice(cells, func(cell any) string {
		if v, ok := cell.(float64); ok {
			return fmt.Sprintf("%.5g", v)
		}
		return fmt.Sprint(cell)
	}))
}

func (ex *experimentContext) addFigure(name string, f report.Figure) {
	ex.figures = append(ex.figures, figure{name, f})
}

// thirdWidthSize fits three figures side by side.
var thirdWidthSize = report.Size{Width: report.ThirdWidth, Height: 170}

var iterationAxis = report.Axis{Label: "iteration", Whole: true}
