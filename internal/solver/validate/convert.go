package validate

import (
	"betanmf/internal/backend"
	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/matrix"
)

// This file changes the entries and the storage of X. It never overwrites a matrix that the caller owns.

func (in *Input) summarize() error {
	in.Summary = in.X.Summarize(in.Threads)
	return matrix.Err(in.X)
}

func (in *Input) ensureOwned() error {
	if in.Owned {
		return nil
	}
	if err := memory.Check(float64(in.X.Bytes()), "a changed copy of the matrix", "let it be changed in place, which {Impute} prevents"); err != nil {
		return err
	}
	in.X, in.Owned = matrix.Copy(in.X, in.X.Precision()), true
	return nil
}

// modify calls write once X may be overwritten, and then updates the summary.
func (in *Input) modify(write func()) error {
	if err := in.ensureOwned(); err != nil {
		return err
	}
	write()
	return in.summarize()
}

// MapEntries replaces each stored entry of X by the result of entry.
func (in *Input) MapEntries(entry func(i, j int, v float64) float64) error {
	return in.modify(func() { in.X.Apply(in.Threads, entry) })
}

func (in *Input) replaceZeros(replacement float64) error {
	return in.MapEntries(func(_, _ int, v float64) float64 {
		if v == 0 {
			return replacement
		}
		return v
	})
}

// IsSparse reports whether X is in sparse storage.
func (in *Input) IsSparse() bool {
	isSparse, _ := matrix.Form(in.X)
	return isSparse
}

// SparseForm returns the number of entries that sparse storage would hold, and whether it would
// omit the missing entries instead of the zeros.
func (in *Input) SparseForm() (storedCount int, omitsMissing bool) {
	if isSparse, omitsMissing := matrix.Form(in.X); isSparse {
		return matrix.Stored(in.X), omitsMissing
	}
	m, n := in.X.Dims()
	zeros, missing := in.Summary.Zeros.Count, in.Summary.NaNs.Count
	return m*n - max(zeros, missing), missing > zeros
}

// Density returns the fraction of the entries that sparse storage would hold.
func (in *Input) Density() float64 {
	m, n := in.X.Dims()
	storedCount, _ := in.SparseForm()
	return float64(storedCount) / float64(m*n)
}

// Densify converts X to dense storage. purpose and hint go into the error if memory is insufficient.
func (in *Input) Densify(purpose, hint string) error {
	if !in.IsSparse() {
		return nil
	}
	blocks, inBlocks := in.X.(*matrix.Blocks)
	if m, n := (backend.Problem{X: in.X}).Dims(); !inBlocks || blocks.Loaded() != nil {
		if err := memory.Check(float64(m)*float64(n)*float64(in.X.Precision().Bytes()), purpose, hint); err != nil {
			return err
		}
	}
	if sparse, ok := in.X.(*matrix.Sparse); !ok {
		in.X = blocks.Dense(in.Threads)
	} else if in.X = sparse.Dense(in.Threads); in.Owned {
		sparse.Clear()
	}
	in.Owned = true
	return nil
}

// Compress converts X to sparse storage.
func (in *Input) Compress() error {
	if in.IsSparse() {
		return nil
	}
	if m, n := in.X.Dims(); max(m, n) > matrix.MaxDimension {
		return inputerror.Errorf("the matrix is %d×%d, and sparse storage takes sides of up to %d; use {Storage=dense}", m, n, matrix.MaxDimension)
	}
	storedCount, omitsMissing := in.SparseForm()
	switch x := in.X.(type) {
	case *matrix.Blocks:
		in.X = x.Sparse(omitsMissing, in.Threads)
	case *matrix.Dense:
		if err := memory.Check(float64(storedCount*(4+x.Precision().Bytes())), "sparse storage", "use {Storage=dense}"); err != nil {
			return err
		}
		in.X = x.Sparse(omitsMissing, in.Threads)
	}
	in.Owned = true
	return nil
}
