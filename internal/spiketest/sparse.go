package spiketest

import (
	"errors"
	"math"
	"math/cmplx"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/spike"
)

// triplets collects the entries of a square matrix.
type triplets[T spike.Scalar] struct {
	is, js []int32
	values []T
}

func (t *triplets[T]) add(i, j int, v T) {
	t.is, t.js, t.values = append(t.is, int32(i)), append(t.js, int32(j)), append(t.values, v)
}

func (t *triplets[T]) toCompressed(s suite, n int) matrix.Compressed[T] {
	a, err := matrix.FromTriplets(n, n, t.is, t.js, t.values)
	s.requireNoError(err)
	return a
}

func forEachEntry(a *spike.Band, visit func(i, j int, v float64)) {
	for i := range a.N {
		first, row := a.Row(i)
		for j, v := range row {
			visit(i, first+j, v)
		}
	}
}

// makeGrid returns a grid's Laplacian plus shift times the identity. Its diagonal is stored as duplicate entries.
func (s suite) makeGrid(rows, cols int, shift float64) matrix.Compressed[float64] {
	var t triplets[float64]
	for i := range rows * cols {
		t.add(i, i, shift)
		for _, j := range []int{i + 1, i + cols} {
			if j < rows*cols && (j == i+cols || j%cols > 0) {
				t.add(i, i, 1)
				t.add(j, j, 1)
				t.add(i, j, -1)
				t.add(j, i, -1)
			}
		}
	}
	return t.toCompressed(s, rows*cols)
}

func (s suite) testPermutedBand() {
	const n, k = 3000, 6
	var t triplets[float64]
	rows, cols, scales := s.rng.Perm(n), s.rng.Perm(n), s.makeRandomVector(2*n)
	forEachEntry(s.makeBand(n, k, 1), func(i, j int, v float64) { t.add(rows[i], cols[j], v*math.Exp(scales[i]+2*scales[n+j])) })
	for _, a := range []matrix.Compressed[float64]{t.toCompressed(s, n), t.toCompressed(s, n).T()} {
		o := s.solveSystem(a, makeOnes(n), spike.Options{Partitions: 6, NoFallback: true})
		s.expect(o, o.Bandwidth > n/2 && o.Reordered == k && o.Boosted == 0 && o.Iterations <= 1, "the original bandwidth")
	}
}

func (s suite) testPartitionBandwidths() {
	var t triplets[float64]
	forEachEntry(s.makeBand(3000, 24, 2), func(i, j int, v float64) {
		if max(i-j, j-i) <= []int{2, 24, 11}[min(i, j)/1000] {
			t.add(i, j, v)
		}
	})
	o := s.solveSparse(t.toCompressed(s, 3000), spike.Options{Partitions: 3, Precision: spike.F64, NoFallback: true})
	s.expect(o, slices.Equal(o.Partitions, []int{2, 24, 11}) && o.Iterations == 0.25, "the three widths, coupled exactly")
	o = s.solveSparse(s.makeGrid(40, 40, 0.5), spike.Options{Partitions: 10, Variant: spike.Decoupled, NoFallback: true})
	s.expect(o, o.Reordered == 40 && slices.Max(o.Partitions) < 12, "partitions that are narrower than the grid")
}

func (s suite) testMethodSelection() {
	for _, variant := range []spike.Variant{spike.Coupled, spike.Decoupled} {
		o := s.solveSparse(s.makeGrid(200, 12, 0.01), spike.Options{Partitions: 8, Variant: variant, NoFallback: true, MaxIterations: 60})
		s.expect(o, o.Method == spike.CG && o.Iterations > 1, "CG")
	}
	o := s.solveSparse(s.makeGrid(60, 5, -0.3), spike.Options{Partitions: 2, Variant: spike.Decoupled, NoFallback: true, MaxIterations: 200})
	s.expect(o, o.Method == spike.BiCGStab, "a switch from CG on an indefinite matrix")
}

func (s suite) testDropOff() {
	a := s.makeBand(2000, 30, 0.5)
	for offset := range a.Values {
		if off := offset%61 - 30; max(off, -off) > 4 {
			a.Values[offset] *= 1e-4
		}
	}
	options := spike.Options{Drop: 1e-3, Partitions: 4, NoFallback: true}
	for _, o := range []solveReport{s.solveBand(a, options), s.solveSparse(a.Compressed(), options)} {
		s.expect(o, o.Reordered == 30 && o.Kept == 4 && slices.Max(o.Partitions) == 4 && o.Iterations <= 1, "a band of 4")
	}
}

func (s suite) testComplexSystems() {
	const n = 1500
	var general, hermitian triplets[complex128]
	order := s.rng.Perm(n)
	forEachEntry(s.makeBand(n, 4, 1.5), func(i, j int, v float64) {
		z := cmplx.Rect(v, 7*s.rng.Float64())
		switch {
		case i == j:
			z = complex(0, v) // which is 0 on the real form's diagonal
			hermitian.add(i, i, 90)
		case i < j:
			hermitian.add(i, j, z)
			hermitian.add(j, i, cmplx.Conj(z))
		}
		general.add(order[i], j, z)
	})
	b := make([]complex128, n)
	for i := range b {
		b[i] = complex(s.rng.NormFloat64(), s.rng.NormFloat64())
	}
	options := spike.Options{Partitions: 3, NoFallback: true}
	o := s.solveSystem(general.toCompressed(s, n), b, options)
	s.expect(o, o.Reordered == 4 && o.Boosted == 0 && o.Iterations <= 0.5, "the original bandwidth")
	o = s.solveSystem(hermitian.toCompressed(s, n), b, options)
	s.expect(o, o.Method == spike.CG, "CG")
}

func (s suite) testSingularMatrices() {
	dense := func(values ...float64) matrix.Compressed[float64] {
		var t triplets[float64]
		n := int(math.Sqrt(float64(len(values))))
		for offset, v := range values {
			t.add(offset/n, offset%n, v)
		}
		return t.toCompressed(s, n)
	}
	for i, a := range []matrix.Compressed[float64]{
		dense(0), dense(1, 1, 1, 1), dense(1, 0, 2, 0), dense(1, 2, 3, 4, 5, 6, 7, 8, 9), dense(.1, .2, .3, .4, .5, .6, .7, .8, .9),
		dense(1, 1, 1, 1, 0, 0, 2, 0, 0), s.makeGrid(1, 5000, 0), s.makeGrid(100, 30, 0),
	} {
		solver, err := spike.New(a, spike.Options{Device: s.device})
		if err == nil {
			err = solver.CheckRegular()
			solver.Close()
		}
		if !errors.Is(err, spike.ErrSingular) || !errors.Is(err, spike.ErrInput) {
			s.Errorf("matrix %d gave %v", i, err)
		}
	}
}

func (s suite) testPublicMatrices() {
	data := os.Getenv("BETANMF_DATA")
	if data == "" {
		s.Skip("BETANMF_DATA does not name the directory of public data")
	}
	for _, name := range []string{"494_bus", "LFAT5", "bcsstk13", "olm1000", "west0479", "young1c"} {
		if testing.Short() && name == "bcsstk13" { // the widest band by far
			continue
		}
		f, err := os.Open(filepath.Join(data, "banded", name+".mtx"))
		s.requireNoError(err)
		a, err := matio.ReadCompressed(s.Context(), f, matio.Options{})
		s.requireNoError(errors.Join(err, f.Close()))
		for _, options := range []spike.Options{{NoFallback: true}, {Partitions: 4}, {Partitions: 4, Variant: spike.Decoupled}} {
			var o solveReport
			options.Tolerance = spike.DefaultTolerance
			if a.Real != nil {
				o = s.solveSystem(*a.Real, makeOnes(a.Real.Rows), options)
			} else {
				o = s.solveSystem(*a.Complex, slices.Repeat([]complex128{1}, a.Complex.Rows), options)
			}
			s.expect(o, o.Reordered <= o.Bandwidth, name+" to be no wider")
		}
	}
}

func makeOnes(n int) []float64 { return slices.Repeat([]float64{1}, n) }
