package matio

import (
	"betanmf/audio"
	"betanmf/internal/inputerror"
	"betanmf/matio/internal/core"
	"betanmf/matrix"
)

// Input is a matrix and a record of how it was read.
type Input struct {
	// Exactly one of Matrix, Sparse and Blocks is set. Sparse requires Options.Sparse. Blocks requires Options.Stream, and
	// the caller must close it.
	Matrix *matrix.Dense
	Sparse *matrix.Sparse
	Blocks *matrix.Blocks
	// SamplesInColumns is true if the format stores samples as columns, as 10x does.
	SamplesInColumns bool
	// Sound is the recording in a WAV file, if Options.KeepSound is set.
	Sound *audio.Sound
	// Format is a short name, such as "table", "npy" or "mtx".
	Format string
	// Description states in one line how the file was interpreted, and what was excluded.
	Description string
	// Notices are the parts of Description that the user must see: what was excluded, and how ambiguous entries were read.
	Notices []string
	// Image is the shape of the image whose pixels are the rows, if the file held a three-dimensional array.
	Image ImageShape
	// Bytes and Hash describe the input as stored, before any decompression. Hash is "xxh128:" followed by the digits that
	// xxh128sum prints. For a directory, it is the hash of its files' hashes.
	Bytes int64
	Hash  string
}

// X returns whichever of Matrix, Sparse and Blocks is set.
func (in *Input) X() matrix.Matrix {
	switch {
	case in.Sparse != nil:
		return in.Sparse
	case in.Blocks != nil:
		return in.Blocks
	}
	return in.Matrix
}

// InputOf returns an Input that holds x in the field for its type.
func InputOf(x matrix.Matrix, description string) *Input {
	in := &Input{Description: description}
	in.Matrix, _ = x.(*matrix.Dense)
	in.Sparse, _ = x.(*matrix.Sparse)
	in.Blocks, _ = x.(*matrix.Blocks)
	return in
}

func newInput(r *core.Result) *Input {
	in := InputOf(r.X, r.Description)
	in.SamplesInColumns, in.Sound, in.Image = r.SamplesInColumns, r.Sound, r.Image
	in.Format, in.Notices, in.Bytes, in.Hash = r.Format, r.Notices, r.Bytes, r.Hash
	return in
}

// ErrInput matches, through errors.Is, every error that a different file or different options would prevent.
var ErrInput = inputerror.ErrInput
