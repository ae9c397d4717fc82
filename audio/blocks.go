package audio

import (
	"cmp"
	"context"
	"io"

	"betanmf/internal/unsafeslice"
	"betanmf/matrix"
)

// SpectrogramInBlocks is Spectrogram for a sound of any length. It writes the magnitudes to w in frame order as native
// float64, and then calls open to get a matrix over that data.
func (a Analysis) SpectrogramInBlocks(ctx context.Context, s *Sound, threads int, w io.WriterAt, open func(matrix.Layout) (*matrix.Blocks, error)) (x *matrix.Blocks, raised int, err error) {
	if err := a.Check(); err != nil {
		return nil, 0, err
	}
	a = a.withDefaults()
	bins, frames := a.shape(s)
	if err := a.forEachBand(ctx, s, threads, func(first int, magnitudes []float64) error {
		_, err := w.WriteAt(unsafeslice.As[byte](magnitudes), 8*int64(first)*int64(bins))
		return err
	}); err != nil {
		return nil, 0, err
	}
	if x, err = open(matrix.Layout{Rows: bins, Cols: frames, ByColumn: true}); err != nil {
		return nil, 0, err
	}
	floor, needsFloat64, err := a.findFloor(x, threads)
	if needsFloat64 {
		x = x.Copy(matrix.F64)
		floor, _, err = a.findFloor(x, threads)
	}
	if err := cmp.Or(x.Err(), err); err != nil {
		return nil, 0, err
	}
	err = x.Each(threads, func(block matrix.Matrix, _ int) { raised += a.applyFloor(block.(*matrix.Dense), floor) })
	x.Map(func(block matrix.Matrix, _ int) matrix.Matrix {
		a.applyFloor(block.(*matrix.Dense), floor)
		return block
	})
	x.RowLabels, x.ColLabels = a.makeLabels(s)
	return x, raised, err
}
