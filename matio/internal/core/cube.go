package core

import (
	"fmt"
	"slices"

	"betanmf/internal/inputerror"
	"betanmf/matrix"
)

// BandAxis is the axis of a three-dimensional array that holds the bands.
type BandAxis string

// The axes. The zero BandAxis is BandsLast, unless the shape suggests a stack of square images.
const (
	BandsFirst BandAxis = "first"
	BandsLast  BandAxis = "last"
)

// ImageShape is the height and width of an image. The zero value means that there is no image.
type ImageShape struct {
	Rows, Cols int
	// ByColumn is true if the pixels are numbered down the columns, as in MATLAB.
	ByColumn bool
}

// String returns the shape as the flag --image takes it, or "".
func (s ImageShape) String() string {
	if s.Rows == 0 {
		return ""
	}
	if s.ByColumn {
		return fmt.Sprintf("%dx%df", s.Rows, s.Cols)
	}
	return fmt.Sprintf("%dx%d", s.Rows, s.Cols)
}

// ReadMatrixOrCube reads a dense array of two dimensions, or one of three as pixels × bands. columnMajor is the storage
// order of the whole array. read receives the matrix that has the same bytes.
func ReadMatrixOrCube(shape []int, columnMajor bool, o Options, read func(Array) (*Result, error)) (*Result, error) {
	if i := slices.Index(shape, 1); len(shape) == 3 && i >= 0 {
		shape = slices.Concat(shape[:i], shape[i+1:])
	}
	switch {
	case len(shape) == 2:
		return read(Array{Rows: shape[0], Cols: shape[1], ColumnMajor: columnMajor})
	case len(shape) != 3 || float64(shape[0])*float64(shape[1])*float64(shape[2]) > 1<<60:
		return nil, inputerror.Errorf("the array has shape %.60s, and should have two dimensions, or three as a cube of images; reshape it before saving", fmt.Sprint(shape))
	case o.BandAxis == "" && shape[1] == shape[2] && shape[0] != shape[1]:
		return nil, inputerror.Errorf("the array has shape %v, which looks like a stack of square images; give {BandAxis=first} if it is one, or {BandAxis=last}", shape)
	}
	a, image := Array{Cols: shape[2], ColumnMajor: columnMajor}, ImageShape{shape[0], shape[1], columnMajor}
	if o.BandAxis == BandsFirst {
		a, image = Array{Cols: shape[0], ColumnMajor: !columnMajor}, ImageShape{shape[1], shape[2], columnMajor}
	}
	a.Rows = image.Rows * image.Cols
	in, err := read(a)
	if err != nil {
		return nil, err
	}
	in.Image, in.Description = image, fmt.Sprintf("%s; a cube of %d×%d pixels in %d bands, with a row for each pixel", in.Description, image.Rows, image.Cols, a.Cols)
	return in, nil
}

// OrderPixelsByRow renumbers the pixels of a dense column-major cube in row-major order, so that the result does not
// depend on the storage order.
func (in *Result) OrderPixelsByRow() {
	image := in.Image
	x, isDense := in.X.(*matrix.Dense)
	if !image.ByColumn || !isDense {
		return
	}
	data := x.Raw()
	pixelCount := image.Rows * image.Cols
	size := len(data) / pixelCount
	getPixel := func(i int) []byte { return data[i*size:][:size] }
	getSource := func(i int) int { return i%image.Cols*image.Rows + i/image.Cols }
	isDone, saved := make([]bool, pixelCount), make([]byte, size)
	for start := range pixelCount {
		if isDone[start] {
			continue
		}
		copy(saved, getPixel(start))
		i := start
		for ; getSource(i) != start; i = getSource(i) {
			copy(getPixel(i), getPixel(getSource(i)))
			isDone[i] = true
		}
		copy(getPixel(i), saved)
		isDone[i] = true
	}
	in.Image.ByColumn = false
}
