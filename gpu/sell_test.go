//go:build cuda

package gpu

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"betanmf/internal/inputerror"
	"betanmf/internal/selltest"
	"betanmf/matrix"
	"betanmf/sell"
)

// hostAdapter adapts a SELL to operands in host memory.
type hostAdapter[T matrix.Scalar] struct {
	t *testing.T
	*SELL[T]
}

func uploadVector[T matrix.Scalar](t *testing.T, values []T) *Vector[T] {
	if values == nil {
		return nil
	}
	v, err := NewVector[T](requireDevice(t), len(values))
	requireNoError(t, err)
	t.Cleanup(v.Free)
	requireNoError(t, v.Upload(values))
	return v
}

func (a hostAdapter[T]) MulVecDots(y, x, z []T) (sell.Dots, error) {
	out := uploadVector(a.t, y)
	dots, err := a.SELL.MulVecDots(out, uploadVector(a.t, x), uploadVector(a.t, z))
	return dots, errors.Join(err, out.Download(y))
}

func (a hostAdapter[T]) MulBlock(y, x []T, width int) error {
	out := uploadVector(a.t, y)
	return errors.Join(a.SELL.MulBlock(out, uploadVector(a.t, x), width), out.Download(y))
}

func uploadSparse[T matrix.Scalar](t *testing.T, c matrix.Compressed[T]) *Sparse[T] {
	s, err := UploadSparse(requireDevice(t), c)
	requireNoError(t, err)
	t.Cleanup(s.Free)
	return s
}

func convertToSELL[T matrix.Scalar](t *testing.T, c matrix.Compressed[T], o sell.Options) selltest.Products[T] {
	a, err := uploadSparse(t, c).SELL(o)
	requireNoError(t, err)
	t.Cleanup(a.Free)
	return hostAdapter[T]{t, a}
}

func TestSELLProductsMatchCSR(t *testing.T) {
	requireDevice(t)
	selltest.Run(t, convertToSELL[float32])
	selltest.Run(t, convertToSELL[float64])
	selltest.Run(t, convertToSELL[complex64])
	selltest.Run(t, convertToSELL[complex128])
}

func TestTransposeMatchesHost(t *testing.T) {
	c, o := selltest.Skewed[float32](rand.New(rand.NewPCG(1, 1)), 5000, 3000, false), sell.Options{C: 8, MaxLength: 100}
	got, err := convertToSELL(t, c, o).(hostAdapter[float32]).Transpose(o)
	requireNoError(t, err)
	defer got.Free()
	expected, err := sell.New(c.T(), o)
	requireNoError(t, err)
	indices, values := make([]int32, got.Size()), make([]float32, got.Size())
	requireNoError(t, got.storage.Device.Do(func() error {
		return errors.Join(got.storage.Device.CopyToHost(indices, got.storage.Indices, 0), got.storage.Device.CopyToHost(values, got.storage.Values, 0))
	}))
	if !slices.Equal(indices, expected.Indices) || !slices.Equal(values, expected.Values) {
		t.Error("the arrays differ")
	}
}

func TestSparseResizeAndDownload(t *testing.T) {
	for _, byColumn := range []bool{false, true} {
		expected := selltest.Skewed[complex64](rand.New(rand.NewPCG(2, 2)), 90, 70, byColumn)
		s := uploadSparse(t, expected)
		for _, size := range [][2]int{{90, 70}, {200, 30}, {17, 500}, {0, 4}} {
			requireNoError(t, errors.Join(s.Resize(size[0], size[1]), expected.Resize(size[0], size[1])))
			got, err := s.Download()
			requireNoError(t, err)
			if rows, cols := s.Dims(); [2]int{rows, cols} != size || s.Stored() != len(expected.Values) || s.ByColumn() != byColumn ||
				!slices.Equal(got.Starts, expected.Starts) || !slices.Equal(got.Indices, expected.Indices) || !slices.Equal(got.Values, expected.Values) {
				t.Errorf("at %v, the device's matrix is not the host's", size)
			}
		}
	}
}

func TestBadSparseOperandsAreRejected(t *testing.T) {
	c := matrix.Compressed[float64]{Rows: 2, Cols: 2, Starts: []int64{0, 1, 2}, Indices: []int32{0, 1}, Values: []float64{1, 2}}
	a, s := convertToSELL(t, c, sell.Options{}).(hostAdapter[float64]).SELL, uploadSparse(t, c)
	two, three, freed := uploadVector(t, make([]float64, 2)), uploadVector(t, make([]float64, 3)), uploadVector(t, make([]float64, 2))
	negative := s.Resize(-1, 2)
	freed.Free()
	s.Free()
	_, download := s.Download()
	_, conversion := s.SELL(sell.Options{})
	c.Indices = []int32{0, 2}
	_, outside := UploadSparse(requireDevice(t), c)
	for i, err := range []error{negative, download, conversion, outside, a.MulVec(two, two), a.MulVec(two, three), a.MulVec(two, freed), two.Upload(nil)} {
		if !errors.Is(err, inputerror.ErrInput) {
			t.Errorf("case %d gave %v", i, err)
		}
	}
}
