package nmf_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"gonum.org/v1/gonum/mat"

	"betanmf/cluster"
	"betanmf/internal/clustertest"
	"betanmf/internal/solver/device"
	"betanmf/matrix"
	"betanmf/nmf"
	"betanmf/prepare"
)

// generateCounts returns a labelled matrix in F64 with about a third of zeros.
func generateCounts(m, n int) *matrix.Dense {
	rng := rand.New(rand.NewPCG(uint64(m), uint64(n)))
	x := matrix.FromGonum(generate(m, n, func(i, j int) float64 { return float64(rng.IntN(3) * (1 + i%3*(j%4) + rng.IntN(5))) }))
	for i := range m {
		x.RowLabels = append(x.RowLabels, fmt.Sprint("r", i))
	}
	for j := range n {
		x.ColLabels = append(x.ColLabels, fmt.Sprint("c", j))
	}
	return x
}

// listBlockLayouts returns x in blocks: dense and sparse, by rows and by columns.
func listBlockLayouts(x *matrix.Dense) map[string]func() matrix.Matrix {
	transposed := x.Copy(x.Precision()).TransposeInPlace(1)
	return map[string]func() matrix.Matrix{
		"rows":    func() matrix.Matrix { return matrix.BlocksOf(x) },
		"columns": func() matrix.Matrix { return matrix.BlocksOf(transposed).TransposeInPlace() },
		"csr":     func() matrix.Matrix { return matrix.BlocksOf(x.Sparse(false, 1)) },
		"csc":     func() matrix.Matrix { return matrix.BlocksOf(transposed.Sparse(false, 1).TransposeInPlace()) },
	}
}

// runOnProcesses calls runLeader on the first of some processes, and Assist on the others. Each gets its own matrix.
func runOnProcesses(ranks int, x func() matrix.Matrix, o nmf.Options, runLeader func(matrix.Matrix, nmf.Options) error) []error {
	return clustertest.Run(ranks, func(g cluster.Group) error {
		local := o
		if local.Group = g; g.RankInfo().Rank == cluster.Leader {
			return runLeader(x(), local)
		}
		return nmf.Assist(x(), local)
	})
}

func fitOnProcesses(t *testing.T, ranks int, x func() matrix.Matrix, k int, o nmf.Options) (model *nmf.Model) {
	t.Helper()
	if err := errors.Join(runOnProcesses(ranks, x, o, func(x matrix.Matrix, o nmf.Options) (err error) {
		model, err = nmf.Fit(t.Context(), x, k, o)
		return err
	})...); err != nil {
		t.Fatal(err)
	}
	return model
}

func assertModelsMatch(t *testing.T, name string, got, expected *nmf.Model, tolerance float64) {
	t.Helper()
	if !mat.EqualApprox(got.W, expected.W, tolerance) || !mat.EqualApprox(got.H, expected.H, tolerance) || math.Abs(got.Objective/expected.Objective-1) > tolerance ||
		math.Abs(got.KKT-expected.KKT) > 100*tolerance || got.Iterations != expected.Iterations || got.Missing != expected.Missing {
		t.Errorf("%s: objective %.12g and KKT %g after %d iterations, expected %.12g and %g after %d, or the factors differ",
			name, got.Objective, got.KKT, got.Iterations, expected.Objective, expected.KKT, expected.Iterations)
	}
	if !slices.Equal(got.W.RowLabels, expected.W.RowLabels) || !slices.Equal(got.H.ColLabels, expected.H.ColLabels) {
		t.Errorf("%s: the labels differ", name)
	}
	for _, note := range expected.Notes {
		if before, _, _ := strings.Cut(note, "the first at"); !slices.ContainsFunc(got.Notes, func(n string) bool { return strings.HasPrefix(n, before) }) {
			t.Errorf("%s: the notes %q lack %q", name, got.Notes, note)
		}
	}
}

// getMinMemory leaves blocks of 64 rows or columns, and no memory to cache them.
func getMinMemory(x matrix.Matrix, k int) int {
	m, n := x.Dims()
	return int(device.EstimateFactorBytes(m, n, k)) + 64*max(m, n)*200
}

func TestBlocksAndProcessesGiveTheResidentFit(t *testing.T) {
	const m, n, k = 203, 139, 3
	steps := func(text string) []prepare.Step {
		s, _ := prepare.ParseSteps(text)
		return s
	}
	complete, withMissing := generateCounts(m, n), generateCounts(m, n)
	withMissing.Apply(1, func(i, j int, v float64) float64 {
		return map[bool]float64{false: v, true: math.NaN()}[i == 150 || (i+2*j)%11 == 0]
	})
	withMissing.Set(140, 71, -1)
	onEachDevice(t, func(t *testing.T, on nmf.Options) {
		for name, o := range map[string]nmf.Options{
			"hals":          {},
			"kl":            {Beta: new(1.0)},
			"mu":            {Beta: new(0.5), Solver: nmf.SolverMU, Samples: nmf.Columns},
			"floor":         {Beta: new(0.0), Zeros: nmf.ZerosFloor},
			"zeros missing": {Beta: new(1.0), Zeros: nmf.ZerosMissing},
			"with missing":  {ClipNegatives: true, Prepare: prepare.Recipe{Normalize: steps("sample-sum")}},
			"unit norm":     {AlphaW: 0.01, L1Ratio: 0.5},
			"nndsvd":        {Init: nmf.InitNNDSVDA, Storage: nmf.StorageDense},
			"spa":           {Init: nmf.InitSPA, Storage: nmf.StorageSELL, Prepare: prepare.Recipe{Normalize: steps("log1p")}},
			"fixed":         {FixW: generate(m, 2, func(i, j int) float64 { return float64(1 + (i+j)%5) })},
			"cells":         {Beta: new(1.0), Prepare: prepare.Recipe{Normalize: steps("sample-sum=100,log1p,unit-variance"), TopVariable: 90}},
			"transposed":    {Prepare: prepare.Recipe{Transpose: true, Normalize: steps("tf-idf,feature-sum"), TopVariable: 170}},
			"restarts":      {Restarts: 3},
			"smooth":        {SmoothW: nmf.Smoothing{Lambda: 0.1}},
		} {
			x := map[bool]*matrix.Dense{false: complete, true: withMissing}[name == "with missing"]
			o.Device, o.Precision, o.MaxIter, o.Tol = on.Device, matrix.F64, 12, new(0.0)
			expected := fit(t, x, k, o)
			for layout, blocks := range listBlockLayouts(x) {
				o.Memory = getMinMemory(x, k)
				assertModelsMatch(t, name+" in "+layout, fit(t, blocks(), k, o), expected, 1e-9)
				if o.Memory = 0; name != "smooth" {
					assertModelsMatch(t, name+" over ranks in "+layout, fitOnProcesses(t, 3, blocks, k, o), expected, 1e-9)
				}
			}
		}
	})
}

// countingSource gives a dense matrix, and fails from some read on.
type countingSource struct {
	x            *matrix.Dense
	entries      atomic.Int64
	failsAtEntry int64
}

var errDisk = errors.New("the disk is gone")

func (s *countingSource) ReadValues(into *matrix.Dense, from int64, _ int) error {
	values := matrix.Values[float64](into)
	if copy(values, matrix.Values[float64](s.x)[from:]); s.entries.Add(int64(len(values))) > s.failsAtEntry {
		return errDisk
	}
	return nil
}

func (*countingSource) ReadIndices([]int32, int64, int) error { return errDisk }
func (*countingSource) Close() error                          { return nil }

func (s *countingSource) blocks(byColumn bool) matrix.Matrix {
	rows, cols := s.x.Dims()
	b, _ := matrix.NewBlocks(matrix.Layout{Rows: rows, Cols: cols}, matrix.F64, s)
	if byColumn {
		return b.TransposeInPlace()
	}
	return b
}

func TestAnIterationReadsEachUncachedBlockOnce(t *testing.T) {
	const m, n, k = 6400, 50, 2
	x := generateCounts(m, n)
	for _, byColumn := range []bool{false, true} {
		var first *nmf.Model
		for _, blockMemory := range []int{m * n * 2, m * n * 3} {
			read := func(iterations int) (float64, *nmf.Model) {
				s := &countingSource{x: x, failsAtEntry: math.MaxInt64}
				o := nmf.Options{Device: nmf.DeviceCPU, Precision: matrix.F64, Memory: int(device.EstimateFactorBytes(m, n, k)) + blockMemory}
				model := fit(t, s.blocks(byColumn), k, withFixedIterations(o, 1, iterations))
				return float64(s.entries.Load()) / (m * n), model
			}
			few, _ := read(2)
			many, model := read(9)
			if each := (many - few) / 7; model.Streamed < 0.5 || model.Streamed > 0.9 || math.Abs(each-model.Streamed) > 0.02 {
				t.Errorf("an iteration reads %.3f of X, of which %.3f is not kept", each, model.Streamed)
			}
			if first == nil {
				first = model
			} else if first.Streamed <= model.Streamed || !mat.Equal(first.W, model.W) {
				t.Error("more room kept no more of X, or changed the factors")
			}
		}
	}
}

func TestAProcessReadsItsPartitionOnce(t *testing.T) {
	s := &countingSource{x: generateCounts(300, 20), failsAtEntry: math.MaxInt64}
	o := withFixedIterations(nmf.Options{Device: nmf.DeviceCPU, Precision: matrix.F64}, 2, 5)
	if model := fitOnProcesses(t, 3, func() matrix.Matrix { return s.blocks(false) }, 2, o); s.entries.Load() != 300*20 || model.Processes != 3 {
		t.Errorf("%d ranks read %d entries", model.Processes, s.entries.Load())
	}
}

func TestAReadErrorIsReturned(t *testing.T) {
	const m, n, k = 2000, 30, 2
	x := generateCounts(m, n)
	steps, _ := prepare.ParseSteps("sample-sum")
	o := nmf.Options{Device: nmf.DeviceCPU, Precision: matrix.F64, MaxIter: 4, Init: nmf.InitSPA, Prepare: prepare.Recipe{Normalize: steps}}
	o.Memory = int(device.EstimateFactorBytes(m, n, k+10)) + 4*m*n // with memory for the SVD
	complete := &countingSource{x: x, failsAtEntry: math.MaxInt64}
	fit(t, complete.blocks(false), k, o)
	for at := int64(100); at < complete.entries.Load()-m*n; at += m * n * 2 / 3 {
		if _, err := nmf.Fit(t.Context(), (&countingSource{x: x, failsAtEntry: at}).blocks(false), k, o); !errors.Is(err, errDisk) {
			t.Errorf("a failure after %d entries gave %v", at, err)
		}
	}
	var ranks atomic.Int32
	errs := runOnProcesses(3, func() matrix.Matrix {
		return (&countingSource{x: x, failsAtEntry: map[bool]int64{false: math.MaxInt64}[ranks.Add(1) == 2]}).blocks(false)
	}, o, func(x matrix.Matrix, o nmf.Options) error {
		_, err := nmf.Fit(t.Context(), x, k, o)
		return err
	})
	if errs[0] == nil || !strings.Contains(errs[0].Error(), errDisk.Error()) {
		t.Errorf("the leader has %v", errs[0])
	}
}

func TestOptionsThatCannotBeDistributedAreRejected(t *testing.T) {
	x := generateCounts(9, 5)
	for expected, o := range map[string]nmf.Options{
		"Weights": {Weights: x}, "SmoothH": {SmoothH: nmf.Smoothing{Lambda: 1}}, "start fewer processes": {Prepare: prepare.Recipe{TopVariable: 1}, Samples: nmf.Columns},
	} {
		errs := runOnProcesses(2, func() matrix.Matrix { return x }, o, func(x matrix.Matrix, o nmf.Options) error {
			_, err := nmf.Fit(t.Context(), x, 2, o)
			return err
		})
		if !errors.Is(errs[0], nmf.ErrInput) || !strings.Contains(errs[0].Error(), expected) {
			t.Errorf("%s: %v", expected, errs[0])
		}
	}
	if _, err := nmf.Fit(t.Context(), matrix.BlocksOf(x), 2, nmf.Options{Memory: 100}); !errors.Is(err, nmf.ErrInput) || !strings.Contains(err.Error(), "Memory") {
		t.Errorf("too little memory: %v", err)
	}
}

func TestDistributedRestartsGiveTheSameResult(t *testing.T) {
	x := generateCounts(40, 23)
	o := nmf.Options{Device: nmf.DeviceCPU, Restarts: 7, MaxIter: 30, Seed: 5, Prepare: prepare.Recipe{TopVariable: 20}}
	expected := fit(t, x, 3, o)
	for _, ranks := range []int{2, 3, 9} {
		got := fitOnProcesses(t, ranks, func() matrix.Matrix { return x }, 3, o)
		if !reflect.DeepEqual(got.W, expected.W) || !reflect.DeepEqual(got.H, expected.H) || !reflect.DeepEqual(got.Restarts, expected.Restarts) || !reflect.DeepEqual(got.Preparation, expected.Preparation) {
			t.Errorf("%d ranks found %+v, and one %+v, or the models differ", ranks, got.Restarts, expected.Restarts)
		}
	}
}

// The processes end without error, and the state resumes with another number of them.
func TestAnInterruptedGroupResumes(t *testing.T) {
	x := generateCounts(90, 31)
	for _, restarts := range []int{0, 5} {
		o := withFixedIterations(nmf.Options{Device: nmf.DeviceCPU, Precision: matrix.F64, Restarts: restarts}, 1, 60)
		expected := fit(t, x, 3, o)
		ctx, cancel := context.WithCancel(t.Context())
		var model *nmf.Model
		var stop error
		if err := errors.Join(runOnProcesses(3, func() matrix.Matrix { return x }, o, func(x matrix.Matrix, o nmf.Options) error {
			o.CheckpointInterval, o.Checkpoint = 1, func(*nmf.State) error { cancel(); return nil }
			model, stop = nmf.Fit(ctx, x, 3, o)
			return nil
		})...); err != nil || !errors.Is(stop, context.Canceled) || model.Stop != nmf.Interrupted {
			t.Fatalf("%d restarts: %v, %v", restarts, err, stop)
		}
		cancel()
		o.Resume = model.State
		assertModelsMatch(t, fmt.Sprint(restarts, " restarts"), fitOnProcesses(t, 2, func() matrix.Matrix { return x }, 3, o), expected, 1e-9)
	}
}

func TestTransformInBlocks(t *testing.T) {
	x := generateCounts(200, 70)
	steps, _ := prepare.ParseSteps("sample-sum,unit-variance")
	model := fit(t, x, 3, nmf.Options{Device: nmf.DeviceCPU, Precision: matrix.F64, MaxIter: 20, Prepare: prepare.Recipe{Normalize: steps, TopVariable: 50}})
	o := nmf.TransformOptions{Device: nmf.DeviceCPU, MaxIter: 10, Tol: new(0.0)}
	expected, err := nmf.Transform(t.Context(), model, x, o)
	for layout, blocks := range listBlockLayouts(x) {
		o.Memory = getMinMemory(x, 3)
		got, errGot := nmf.Transform(t.Context(), model, blocks(), o)
		if err := errors.Join(err, errGot); err != nil {
			t.Fatal(err)
		}
		assertModelsMatch(t, layout, got, expected, 1e-9)
	}
}

func TestRestartsShareEachReadOfBlocks(t *testing.T) {
	const m, n, k, restarts = 6400, 200, 2, 5
	x := generateCounts(m, n)
	o := withFixedIterations(nmf.Options{Device: nmf.DeviceCPU, Precision: matrix.F64, Memory: 8 * int(device.EstimateFactorBytes(m, n, k))}, 1, 30)
	for _, byColumn := range []bool{false, true} {
		source := &countingSource{x: x, failsAtEntry: math.MaxInt64}
		together := o
		together.Restarts = restarts
		best := fit(t, source.blocks(byColumn), k, together)
		entriesTogether := source.entries.Swap(0)

		alone := o
		alone.Seed = best.Seed
		if expected := fit(t, source.blocks(byColumn), k, alone); !mat.Equal(best.W, expected.W) || !mat.Equal(best.H, expected.H) {
			t.Errorf("byColumn=%v: the best restart differs from its fit alone", byColumn)
		}
		if ratio := float64(entriesTogether) / float64(source.entries.Swap(0)); ratio > restarts/2 {
			t.Errorf("byColumn=%v: %d restarts read %.1f times as much as one fit", byColumn, restarts, ratio)
		}

		source.failsAtEntry = entriesTogether / 2
		if _, err := nmf.Fit(t.Context(), source.blocks(byColumn), k, together); !errors.Is(err, errDisk) {
			t.Errorf("byColumn=%v: a failed read gave the error %v", byColumn, err)
		}
	}
}
