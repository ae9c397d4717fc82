package matio

import (
	"testing"

	"betanmf/internal/unsafeslice"
)

func TestCubeIsReadAsPixelsByBands(t *testing.T) {
	const height, width, bands = 3, 4, 5
	expected := make([]float64, height*width*bands)
	for i := range expected {
		expected[i] = float64(i)
	}
	// Each layout gives the offset of an entry in the file.
	for _, c := range []struct {
		shape, fortranOrder string
		bandAxis            BandAxis
		getOffset           func(y, x, band int) int
	}{
		{"3, 4, 5", "False", "", func(y, x, band int) int { return (y*width+x)*bands + band }},
		{"3, 4, 5", "True", "", func(y, x, band int) int { return (band*width+x)*height + y }},
		{"5, 3, 4", "False", BandsFirst, func(y, x, band int) int { return (band*height+y)*width + x }},
		{"5, 3, 4", "True", BandsFirst, func(y, x, band int) int { return (x*height+y)*bands + band }},
	} {
		stored := make([]float64, len(expected))
		for i, v := range expected {
			stored[c.getOffset(i/bands/width, i/bands%width, i%bands)] = v
		}
		in := assertReadsAs(t, npyFile("'<f8'", c.fortranOrder, c.shape, unsafeslice.As[byte](stored)), Options{BandAxis: c.bandAxis}, bands, expected)
		if in.Image.String() != "3x4" {
			t.Errorf("the image of shape (%s) is %q, expected 3x4", c.shape, in.Image)
		}
	}
	assertRejected(t, npyFile("'<f8'", "False", "15, 2, 2", unsafeslice.As[byte](expected)), Options{}, "BandAxis=first")
	assertReadsAs(t, npyFile("'<f8'", "False", "1, 12, 5", unsafeslice.As[byte](expected)), Options{}, bands, expected)

	requireHDF5(t)
	for _, key := range []string{"plain", "chunked"} {
		assertReadsAs(t, readFixture(t, "cubes.h5.gz"), Options{Key: key}, bands, expected)
	}
}
