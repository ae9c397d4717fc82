//go:build cuda

// Package input keeps X, the matrix that is factorized, on a GPU. X is dense or sparse, and either
// resident or streamed in blocks of rows.
package input

import (
	"cmp"
	"math"

	"betanmf/gpu/internal/cuda"
	"betanmf/gpu/internal/dense"
	"betanmf/gpu/internal/sparse"
	"betanmf/internal/backend"
	"betanmf/internal/intmath"
	"betanmf/matrix"
	"betanmf/sell"
)

// Matrix is a block of X, or its transpose, together with its mask.
type Matrix struct {
	// View has the entries of a dense X. For a sparse X it is all zeros: one row of tiles with a pitch of 0.
	View       dense.View
	Weights    dense.View // shaped like View; its Data is 0 if there are none
	HasMissing bool
	Sparse     *SparseEntries // nil for a dense X
}

// IsMasked reports whether x has missing entries or weights.
func (x Matrix) IsMasked() bool { return x.HasMissing || x.Weights.Data != 0 }

// GetMaskArgs returns the MASK_PARAMS of kernels/mask.cuh.
func (x Matrix) GetMaskArgs() []any { return []any{x.Weights, x.HasMissing} }

// Transpose transposes both views.
func (x Matrix) Transpose() Matrix { return x.mapViews(dense.View.Transpose) }

// Slice returns at most rows×cols tiles of both views, starting at tile (row, col).
func (x Matrix) Slice(row, col, rows, cols int) Matrix {
	return x.mapViews(func(v dense.View) dense.View { return v.SliceRows(row, rows).SliceCols(col, cols) })
}

func (x Matrix) mapViews(f func(dense.View) dense.View) Matrix {
	if x.View = f(x.View); x.Weights.Data != 0 {
		x.Weights = f(x.Weights)
	}
	return x
}

// Load copies all of p.X to the device. implicitValue applies if it stays sparse. Call it outside Device.Do.
func Load(d *cuda.Device, p backend.Problem, implicitValue backend.ImplicitValue) (Matrix, error) {
	host, isSparse := p.X.(*matrix.Sparse)
	if isSparse && !p.DensifyOnDevice {
		return loadSparse(d, p, host, implicitValue)
	}
	entries, err := dense.New(d, p.X, p.Precision, dense.ChoosePacking(p), func(a *dense.Matrix) error {
		if isSparse {
			return densify(a, host, p)
		}
		return a.Upload(p.X.(*matrix.Dense), p.Scale, p.Threads)
	})
	var weights dense.Matrix
	if err == nil && p.Weights != nil {
		weights, err = dense.New(d, p.Weights, p.Precision, dense.Packing{}, func(a *dense.Matrix) error { return a.Upload(p.Weights, p.WeightScale, p.Threads) })
		if err != nil {
			d.DoFree(&entries.View.Data)
		}
	}
	return Matrix{View: entries.View, Weights: weights.View, HasMissing: p.Missing}, err
}

// densify sets dst, which must be zeros, to p.Scale times x.
func densify(dst *dense.Matrix, x *matrix.Sparse, p backend.Problem) (err error) {
	if x.HasImplicitMissing() {
		err = dst.Apply("fill", math.NaN())
	}
	return cmp.Or(err, dst.Device.Do(func() error {
		compressed, err := sparse.UploadReal(dst.Device, x, p.Threads)
		if err != nil {
			return err
		}
		defer compressed.Free()
		return compressed.Densify(dst.View, p.Scale)
	}))
}

func loadSparse(d *cuda.Device, p backend.Problem, host *matrix.Sparse, implicitValue backend.ImplicitValue) (Matrix, error) {
	rows, cols := host.Dims()
	x := Matrix{View: newShape(rows, cols, p.Precision), Sparse: &SparseEntries{}}
	err := d.Do(func() error {
		if err := x.Sparse.upload(d, p, host, implicitValue); err != nil {
			return err
		}
		return x.allocateZeros(d)
	})
	if err != nil {
		x.Close(d)
	}
	return x, err
}

// newShape returns a view of rows×cols entries that has no memory, and a pitch of 0.
func newShape(rows, cols int, p matrix.Precision) dense.View {
	return dense.View{Rows: dense.CountTiles(rows), Cols: dense.CountTiles(cols), Precision: p}
}

// allocateZeros allocates the View of a sparse X. It is sized for float64, which the loss may use.
func (x *Matrix) allocateZeros(d *cuda.Device) (err error) {
	x.View.Data, err = d.Allocate(x.View.Cols*dense.TileEntries*matrix.F64.Bytes(), "the sparse matrix")
	return err
}

// Close frees a matrix that Load returned. Call it outside Device.Do.
func (x *Matrix) Close(d *cuda.Device) {
	if d.DoFree(&x.View.Data); x.Weights.Data != 0 {
		d.DoFree(&x.Weights.Data)
	}
	if x.Sparse != nil {
		d.DoCleanup(x.Sparse.free)
	}
}

// SparseEntries is the stored entries of a sparse X, times the problem's scale.
type SparseEntries struct {
	Sides         [2]*sparse.SELL // by backend.Side: X and its transpose
	ImplicitValue backend.ImplicitValue
	HasZeros      bool // some entries are not stored, and are zeros
}

func (s *SparseEntries) upload(d *cuda.Device, p backend.Problem, x *matrix.Sparse, implicitValue backend.ImplicitValue) error {
	compressed, err := sparse.UploadReal(d, x, p.Threads)
	if err != nil {
		return err
	}
	s.ImplicitValue, s.HasZeros = implicitValue, implicitValue != backend.ImplicitMissing && compressed.Stored != compressed.Rows*compressed.Cols
	// A chunk has the four rows that one warp processes at rank 32.
	options, side := sell.Options{C: 4, Sigma: sell.All, Threads: p.Threads}, backend.Side(intmath.Bit(x.ByColumn()))
	s.Sides[side], err = compressed.ToSELL(cuda.GetRealScalar(p.Precision), p.Scale, dense.TileSide, options)
	if compressed.Free(); err == nil {
		s.Sides[side.Other()], err = s.Sides[side].Transpose(options)
	}
	if err != nil {
		s.free()
	}
	return err
}

func (s *SparseEntries) free() {
	s.Sides[backend.W].Free()
	s.Sides[backend.H].Free()
}
