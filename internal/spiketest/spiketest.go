// Package spiketest is the conformance suite of package spike, for every device.
package spiketest

import (
	"cmp"
	"errors"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"

	"betanmf/datasets"
	"betanmf/internal/selltest"
	"betanmf/matrix"
	"betanmf/spike"
)

// Run tests a device, or the CPU if device is nil.
func Run(t *testing.T, device spike.Device) {
	for name, test := range map[string]func(suite){
		"SinglePartition":     suite.testSinglePartition,
		"Coupling":            suite.testCoupling,
		"Dominance":           suite.testDominance,
		"DefaultPartitions":   suite.testDefaultPartitions,
		"PivotBoosting":       suite.testPivotBoosting,
		"Fallback":            suite.testFallback,
		"ScaleInvariance":     suite.testScaleInvariance,
		"Batches":             suite.testBatches,
		"PermutedBand":        suite.testPermutedBand,
		"PartitionBandwidths": suite.testPartitionBandwidths,
		"MethodSelection":     suite.testMethodSelection,
		"DropOff":             suite.testDropOff,
		"ComplexSystems":      suite.testComplexSystems,
		"SingularMatrices":    suite.testSingularMatrices,
		"PublicMatrices":      suite.testPublicMatrices,
	} {
		t.Run(name, func(t *testing.T) { test(suite{t, device, rand.New(rand.NewPCG(5, 6))}) })
	}
}

type suite struct {
	*testing.T
	device spike.Device
	rng    *rand.Rand
}

func (s suite) requireNoError(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s suite) makeBand(n, k int, d float64) *spike.Band {
	a, err := datasets.Band(n, k, d, 7)
	s.requireNoError(err)
	return a
}

func (s suite) makeRandomVector(n int) []float64 {
	b := make([]float64, n)
	for i := range b {
		b[i] = s.rng.NormFloat64()
	}
	return b
}

// Residual returns ‖b − Ax‖ / ‖b‖.
func Residual[T spike.Scalar](a matrix.Compressed[T], x, b []T) float64 {
	var residualNorm, rhsNorm float64
	for i, v := range selltest.Multiply(a, x, 1) {
		residualNorm = math.Hypot(residualNorm, cmplx.Abs(selltest.ToComplex(b[i]-v)))
		rhsNorm = math.Hypot(rhsNorm, cmplx.Abs(selltest.ToComplex(b[i])))
	}
	return residualNorm / rhsNorm
}

// solveReport is everything that a solver reports.
type solveReport struct {
	spike.Info
	spike.Result
}

// verify solves for b, and checks the reported residual against the true one.
func (s suite) verify[T spike.Scalar](solver *spike.Solver[T], err error, a matrix.Compressed[T], b []T) solveReport {
	s.Helper()
	s.requireNoError(err)
	defer solver.Close()
	x := make([]T, len(b))
	result, err := solver.Solve(x, b)
	if err != nil {
		s.Fatalf("%v\n%+v\n%+v", err, solver.Info, result)
	}
	if residual := Residual(a, x, b); !(residual <= spike.DefaultTolerance && residual <= 3*result.Residual+1e-13) {
		s.Fatalf("the residual is %g, and %g was reported", residual, result.Residual)
	}
	s.requireNoError(solver.CheckRegular())
	return solveReport{solver.Info, result}
}

func (s suite) solveBand(a *spike.Band, o spike.Options) solveReport {
	s.Helper()
	o.Device, o.Tolerance = s.device, cmp.Or(o.Tolerance, tolerance)
	solver, err := spike.NewBanded(a, o)
	return s.verify(solver, err, a.Compressed(), s.makeRandomVector(a.N))
}

func (s suite) solveSystem[T spike.Scalar](a matrix.Compressed[T], b []T, o spike.Options) solveReport {
	s.Helper()
	o.Device, o.Tolerance = s.device, cmp.Or(o.Tolerance, tolerance)
	solver, err := spike.New(a, o)
	return s.verify(solver, err, a, b)
}

func (s suite) solveSparse(a matrix.Compressed[float64], o spike.Options) solveReport {
	s.Helper()
	return s.solveSystem(a, s.makeRandomVector(a.Rows), o)
}

func (s suite) expect(o solveReport, condition bool, description string) {
	s.Helper()
	if !condition {
		s.Errorf("expected %s, and got %+v", description, o)
	}
}

// tolerance is too tight for one step in f32.
const tolerance = 1e-10

// exactIterations is the number of iterations that an exact preconditioner needs to reach tolerance.
var exactIterations = map[spike.Precision]float64{spike.F32: 0.5, spike.F64: 0.25}

func (s suite) testSinglePartition() {
	for _, shape := range [][2]int{{2, 1}, {17, 16}, {33, 9}, {100, 10}, {131, 17}, {200, 130}, {601, 270}} {
		for precision, expected := range exactIterations {
			o := s.solveBand(s.makeBand(shape[0], shape[1], 1.1), spike.Options{Partitions: 1, Precision: precision, NoFallback: true, Method: spike.BiCGStab})
			s.expect(o, o.Iterations <= expected && o.Boosted == 0, "a direct solution")
		}
	}
	o := s.solveBand(&spike.Band{N: 3, Values: []float64{2, -4, 8}}, spike.Options{Partitions: 2, NoFallback: true})
	s.expect(o, o.Residual == 0, "a diagonal matrix to be exact")
}

// A wrong spike or reduced system would still converge, but not in one step.
func (s suite) testCoupling() {
	for _, shape := range [][3]int{{1000, 1, 7}, {9000, 1, 3}, {2003, 2, 9}, {8000, 2, 3}, {3001, 9, 5}, {3000, 20, 4}, {2500, 37, 3}, {4400, 260, 2}} {
		if testing.Short() && shape[1] > 100 {
			continue
		}
		a := s.makeBand(shape[0], shape[1], 3)
		for precision, expected := range exactIterations {
			options := spike.Options{Partitions: shape[2], Precision: precision, NoFallback: true}
			for _, o := range []solveReport{s.solveBand(a, options), s.solveSparse(a.Compressed(), options)} {
				s.expect(o, o.Iterations <= expected && len(o.Partitions) == shape[2] && o.Variant == spike.Coupled, "no error from truncation")
			}
		}
	}
}

func (s suite) testDominance() {
	previousIterations := 0.5
	for _, d := range []float64{1.2, 0.5, 0.3} {
		a := s.makeBand(8000, 20, d)
		coupled := s.solveBand(a, spike.Options{Partitions: 10, NoFallback: true})
		decoupled := s.solveBand(a, spike.Options{Partitions: 10, Variant: spike.Decoupled, NoFallback: true, MaxIterations: 20})
		s.expect(coupled, coupled.Iterations <= 0.75, "under one iteration")
		s.expect(decoupled, decoupled.Iterations > previousIterations && decoupled.Iterations < 10, "a few more iterations than at the last d")
		previousIterations = decoupled.Iterations
	}
}

// makeChain returns the second-difference matrix plus shift times the identity.
func makeChain(n int, shift float64) *spike.Band {
	return &spike.Band{N: n, K: 1, Values: slices.Repeat([]float64{-1, 2 + shift, -1}, n)}
}

func (s suite) testDefaultPartitions() {
	o := s.solveBand(s.makeBand(40_000, 10, 1), spike.Options{NoFallback: true})
	s.expect(o, len(o.Partitions) > 4 && o.Precision == spike.F32 && o.Iterations <= 0.75, "many partitions in f32")
	o = s.solveBand(makeChain(40_000, 1e-7), spike.Options{NoFallback: true})
	s.expect(o, len(o.Partitions) == 1 && o.Precision == spike.F64 && o.Iterations <= 2, "one partition where spikes do not decay")
}

func (s suite) testPivotBoosting() {
	a := s.makeBand(600, 4, 1)
	a.Values[a.K] = 0
	for precision := range exactIterations {
		o := s.solveBand(a, spike.Options{Partitions: 3, Precision: precision, NoFallback: true})
		s.expect(o, o.Boosted == 1, "one boosted pivot")
	}
}

func (s suite) testFallback() {
	for _, shape := range [][2]int{{900, 3}, {1001, 10}, {777, 45}, {100, 24}} {
		a, options := s.makeBand(shape[0], shape[1], 0.01), spike.Options{Partitions: 20, Variant: spike.Decoupled, MaxIterations: 2}
		for _, o := range []solveReport{s.solveBand(a, options), s.solveSparse(a.Compressed(), options)} {
			s.expect(o, o.Pivoted, "the fallback")
		}
		options.NoFallback, options.Device = true, s.device
		solver, err := spike.NewBanded(a, options)
		s.requireNoError(err)
		x, b := make([]float64, a.N), s.makeRandomVector(a.N)
		result, err := solver.Solve(x, b)
		if solver.Close(); !errors.Is(err, spike.ErrTolerance) || math.Abs(Residual(a.Compressed(), x, b)/result.Residual-1) > 1e-6 {
			s.Errorf("without the fallback: %+v, and %v", result, err)
		}
	}
}

func (s suite) testScaleInvariance() {
	for _, scales := range [][2]float64{{1e-150, 1}, {1e150, 1e200}, {1e-60, 1e-250}} {
		a, b := s.makeBand(2000, 10, 1), s.makeRandomVector(2000)
		for i := range a.Values {
			a.Values[i] *= scales[0]
		}
		for i := range b {
			b[i] *= scales[1]
		}
		options := spike.Options{Partitions: 4, NoFallback: true, Device: s.device}
		solver, err := spike.NewBanded(a, options)
		for _, o := range []solveReport{s.verify(solver, err, a.Compressed(), b), s.solveSystem(a.Compressed(), b, options)} {
			s.expect(o, o.Iterations <= 0.5 && o.Precision == spike.F32, "the same two steps in f32")
		}
	}
}

func (s suite) testBatches() {
	const n, k, systems, rhsCount = 700, 6, 5, 3
	stack, parts := &spike.Band{N: n * systems, K: k}, []*spike.Band{}
	for system := range systems {
		parts = append(parts, s.makeBand(n, k, 1+float64(system)))
		stack.Values = append(stack.Values, parts[system].Values...)
	}
	b := s.makeRandomVector(rhsCount * stack.N)
	for i := range b {
		b[i] *= math.Pow(1e-20, float64(i/n%systems))
	}
	clear(b[2*stack.N:])
	solver, err := spike.NewBatch(stack, systems, spike.Options{Partitions: 3, NoFallback: true, Device: s.device})
	s.requireNoError(err)
	defer solver.Close()
	x := slices.Clone(b)
	result, err := solver.Solve(x, x)
	s.requireNoError(err)
	for offset := 0; offset < 2*stack.N; offset += n {
		if residual := Residual(parts[offset/n%systems].Compressed(), x[offset:offset+n], b[offset:offset+n]); !(residual <= result.Residual+1e-15) {
			s.Errorf("system %d has the residual %g, over the bound of %g", offset/n, residual, result.Residual)
		}
	}
	s.expect(solveReport{solver.Info, result}, len(solver.Partitions) == 3*systems && slices.Equal(x[2*stack.N:], b[2*stack.N:]), "3 partitions each, and 0 for b = 0")
	if _, err := spike.NewBatch(s.makeBand(n, k, 1), 2, spike.Options{Device: s.device}); !errors.Is(err, spike.ErrInput) {
		s.Errorf("coupled systems gave %v", err)
	}
}
