//go:build cuda

package input

import (
	"betanmf/gpu/internal/driver"
	"betanmf/gpu/internal/sparse"
	"betanmf/internal/backend"
	"betanmf/internal/intmath"
	"betanmf/matrix"
)

// hostSource supplies the blocks of X on the host, from memory or from a prefetcher. The blocks
// divide the major axis, whose indices are the rows of the matrix on the device.
type hostSource struct {
	edges        []int // the first major index of each block, and the end
	minorLength  int
	isTransposed bool // the major axis is X's columns

	prefetcher *backend.BlockPrefetcher[matrix.Matrix] // nil if X is in memory
	inMemory   matrix.Matrix                           // has one row for each major index, unless isStrided is set
	isStrided  bool                                    // a block is a range of the columns of a row-major matrix
	weights    *matrix.Dense
	unpins     []func()
}

// newHostSource divides a dense matrix along its longer axis, and any other along its stored major axis.
func newHostSource(p backend.Problem, blockBytes int) (s hostSource) {
	majorLength, minorLength := p.Dims()
	switch x := p.X.(type) {
	case *matrix.Blocks:
		if s.inMemory, s.isTransposed = x.Loaded(), x.ByColumn(); s.inMemory == nil {
			s.prefetcher = backend.NewBlockPrefetcher(p, min(p.BlockBytes, blockBytes), 1, func(b matrix.Matrix) (matrix.Matrix, error) { return b, nil })
		}
	case *matrix.Sparse:
		if s.inMemory, s.isTransposed = x, x.ByColumn(); s.isTransposed {
			s.inMemory, majorLength, minorLength = x.TransposeInPlace(), minorLength, majorLength
		}
	case *matrix.Dense:
		if s.inMemory, s.weights, s.isStrided = x, p.Weights, minorLength > majorLength; s.isStrided {
			s.isTransposed, majorLength, minorLength = true, minorLength, majorLength
		}
	}
	getBytes := func(first, end int) int {
		return (end - first) * minorLength * p.X.Precision().Bytes() * (1 + intmath.Bit(p.Weights != nil))
	}
	if x, ok := s.inMemory.(*matrix.Sparse); ok {
		getBytes = matrix.BlocksOf(x).BytesIn
	}
	if s.minorLength = minorLength; s.prefetcher != nil {
		s.edges = s.prefetcher.Edges
	} else {
		s.edges = matrix.SplitRange(0, majorLength, blockBytes, getBytes)
	}
	return s
}

// getBlock returns a block that is valid until the next call. If isStrided is set, it returns all of X.
func (s *hostSource) getBlock(index int) (matrix.Matrix, error) {
	if s.prefetcher != nil {
		return s.prefetcher.Get(index)
	}
	if x, ok := s.inMemory.(*matrix.Sparse); ok {
		return x.Rows(s.edges[index], s.edges[index+1]), nil
	}
	return s.sliceDense(s.inMemory.(*matrix.Dense), index), nil
}

func (s *hostSource) sliceDense(x *matrix.Dense, index int) *matrix.Dense {
	if s.isStrided {
		return x
	}
	return x.Rows(s.edges[index], s.edges[index+1])
}

func (s *hostSource) setDeviceResident(index int, isResident bool) {
	if s.prefetcher != nil {
		s.prefetcher.SetDeviceResident(index, isResident)
	}
}

// pinMemory page-locks an X that is in memory, so that the device can copy it without staging.
func (s *hostSource) pinMemory() {
	var arrays [][]byte
	switch x := s.inMemory.(type) {
	case *matrix.Dense:
		arrays = append(arrays, x.Raw())
	case *matrix.Sparse:
		arrays = sparse.GetRealArrays(x)[1:]
	}
	if s.weights != nil {
		arrays = append(arrays, s.weights.Raw())
	}
	for _, array := range arrays {
		s.unpins = append(s.unpins, driver.Pin(array))
	}
}

func (s *hostSource) close() {
	for _, unpin := range s.unpins {
		unpin()
	}
	if s.prefetcher != nil {
		s.prefetcher.Close()
	}
}
