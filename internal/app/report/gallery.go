package report

import (
	"bytes"
	"encoding/base64"
	"html/template"
	"image/png"
	"math"
	"regexp"
	"strconv"

	"betanmf/internal/inputerror"
)

// Image is the shape of the images that vectors represent. The zero Image means no images.
type Image struct {
	Rows, Cols int
	// ByColumn says that a vector runs down the columns, as MATLAB and R store it.
	ByColumn bool
}

// ParseImage reads the value of --image. The empty text gives the zero Image.
func ParseImage(text string) (Image, error) {
	if text == "" {
		return Image{}, nil
	}
	parts := regexp.MustCompile(`^([1-9]\d{0,8})\s*[xX×,]\s*([1-9]\d{0,8})([fF]?)$`).FindStringSubmatch(text)
	if parts == nil {
		return Image{}, inputerror.NewValueError("Image", text, "rows and columns of pixels, as in 19x19, or 19x19f for images stored column by column")
	}
	rows, _ := strconv.Atoi(parts[1]) // nine digits fit
	cols, _ := strconv.Atoi(parts[2])
	return Image{rows, cols, parts[3] != ""}, nil
}

func (im Image) countPixels() int { return im.Rows * im.Cols }

// getIndex returns the index of pixel (i, j) in a vector.
func (im Image) getIndex(i, j int) int {
	if im.ByColumn {
		return j*im.Rows + i
	}
	return i*im.Cols + j
}

// Check returns an error unless the pixel count equals rows or cols.
func (im Image) Check(rows, cols int) error {
	if n := im.countPixels(); n != 0 && n != rows && n != cols {
		return inputerror.Errorf("{Image=%d}x%d has %d pixels, and the matrix is %d×%d; the pixels must be its rows or its columns", im.Rows, im.Cols, n, rows, cols)
	}
	return nil
}

// Gallery shows vectors as images. Each is scaled from the lower of 0 and its minimum, to its maximum.
type Gallery struct {
	Image    Image
	Vectors  [][]float64
	Captions []string
}

type tile struct {
	Source  template.HTMLAttr
	Caption string
}

// maxGalleryPixels is the approximate limit on the total pixels of a gallery's images.
const maxGalleryPixels = 400_000

// singleBufferPool lets a PNG encoder reuse its buffers, which are far larger than an image.
type singleBufferPool struct{ buffer *png.EncoderBuffer }

func (p *singleBufferPool) Get() *png.EncoderBuffer  { return p.buffer }
func (p *singleBufferPool) Put(b *png.EncoderBuffer) { p.buffer = b }

func (g Gallery) render() (v blockView) {
	im := g.Image
	shrink := min(1, math.Sqrt(maxGalleryPixels/float64(len(g.Vectors)*im.countPixels())), 400/float64(max(im.Rows, im.Cols)))
	encoder := png.Encoder{CompressionLevel: png.BestSpeed, BufferPool: &singleBufferPool{}}
	for c, vector := range g.Vectors {
		low, high := findRange(vector)
		h := Heatmap{Rows: im.Rows, Cols: im.Cols, Low: min(low, 0), High: high, At: func(i, j int) float64 { return vector[im.getIndex(i, j)] }}
		var file bytes.Buffer
		_ = encoder.Encode(&file, h.rasterize(int(math.Ceil(shrink*float64(im.Rows))), int(math.Ceil(shrink*float64(im.Cols))), bluePalette)) // writing to memory cannot fail
		source := `src="data:image/png;base64,` + base64.StdEncoding.EncodeToString(file.Bytes()) + `"`
		v.Gallery = append(v.Gallery, tile{template.HTMLAttr(source), g.Captions[c]})
	}
	return v
}
