package selection_test

import (
	"errors"
	"math"
	"reflect"
	"testing"

	"betanmf/cluster"
	"betanmf/internal/backend"
	"betanmf/internal/clustertest"
	"betanmf/matrix"
	"betanmf/nmf"
	"betanmf/selection"
)

// runSelections returns the figures of a sweep and of a comparison.
func runSelections(t *testing.T, ranks int, x matrix.Matrix, o nmf.Options) (figures []float64) {
	t.Helper()
	errs := clustertest.Run(ranks, func(g cluster.Group) error {
		o := o
		if ranks > 1 {
			o.Group = g
		}
		if g.RankInfo().Rank != cluster.Leader {
			return errors.Join(selection.Assist(x, o), selection.Assist(x, o))
		}
		sweep, errSweep := selection.Rank(t.Context(), x, []int{2, 3}, selection.RankOptions{Fit: o, Restarts: 3})
		comparison, err := selection.Compare(t.Context(), x, 2, selection.CompareOptions{Fit: o, Betas: []float64{0, 1, 2}})
		if err := errors.Join(errSweep, err); err != nil {
			return err
		}
		for _, r := range sweep.Ranks {
			figures = append(append(figures, r.HeldOut, r.Cophenetic), r.Objectives...)
		}
		for _, f := range comparison.Fits {
			figures = append(append(figures, f.Beta, f.Score), f.HeldOut...)
		}
		figures = append(figures, sweep.Model.Objective, float64(len(comparison.Skipped)))
		return nil
	})
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	return figures
}

func TestMPIRanksAndBlocksGiveTheSameSelection(t *testing.T) {
	const m, n = 150, 90
	x := matrix.Zeros(m, n, matrix.F64)
	x.Apply(1, func(i, j int, _ float64) float64 {
		return math.Floor(backend.Random(1, 0, i*n+j, float64(2+i%2*(j%3)*4)))
	})
	o := nmf.Options{Device: nmf.DeviceCPU, Precision: matrix.F64, MaxIter: 8}
	expected := runSelections(t, 1, x, o)
	if got := runSelections(t, 3, x, o); !reflect.DeepEqual(got, expected) {
		t.Errorf("three ranks found %v, and one %v", got, expected)
	}
	o.Memory = 3 << 20
	for _, blocks := range []*matrix.Blocks{matrix.BlocksOf(x), matrix.BlocksOf(x.Copy(matrix.F64).TransposeInPlace(1).Sparse(false, 1).TransposeInPlace())} {
		for i, got := range runSelections(t, 1, blocks, o) {
			if !(math.Abs(got-expected[i]) <= 1e-7*math.Abs(expected[i])) {
				t.Errorf("figure %d is %v in blocks, and %v in memory", i, got, expected[i])
			}
		}
	}
}
