package core

import (
	"fmt"

	"betanmf/internal/memory"
	"betanmf/matrix"
)

// allocate returns a matrix of zeros, or an error if it does not fit in memory.
func allocate(rows, cols int, p matrix.Precision) (*matrix.Dense, error) {
	if err := CheckDenseMemory(rows, cols, p, blocksHint); err != nil {
		return nil, err
	}
	return allocateUnchecked(rows, cols, p), nil
}

// CheckDenseMemory returns an error that ends with hint if a dense matrix does not fit in memory.
func CheckDenseMemory(rows, cols int, p matrix.Precision, hint string) error {
	return memory.Check(EstimateDenseSize(rows, cols, p).Bytes, fmt.Sprintf("a dense %d×%d matrix in %s", rows, cols, p), hint)
}

// allocateUnchecked is matrix.Zeros with huge pages, for a matrix whose entries will all be written.
func allocateUnchecked(rows, cols int, p matrix.Precision) *matrix.Dense {
	x := matrix.Zeros(rows, cols, p)
	memory.AdviseHugePages(x.Raw())
	return x
}

const (
	MemoryHint = "use part of the data, or a machine with more memory"
	// blocksHint is for a shortage that reading the entries in blocks would avoid.
	blocksHint = "use part of the data, or fit it in blocks with {Memory}, which takes a plain .npy, raw or HDF5 file: betanmf convert makes one of any input"
)
