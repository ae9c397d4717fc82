package spike

import "betanmf/matrix"

// Device creates backends. This file is the interface between the solver and the devices; a program that only
// solves systems needs nothing else in it.
type Device interface {
	// Partitions returns the preferred number of partitions for n rows and the half-bandwidth k.
	Partitions(n, k int) int
	// NewSPIKEBackend copies a matrix to the device.
	NewSPIKEBackend(s System, threads int) (Backend, error)
}

// System is a square matrix A: a band, or else CSR with sorted rows and no duplicates.
type System struct {
	N      int
	Band   *Band
	Sparse matrix.Compressed[float64]
}

// Vector is the index of one of a Backend's vectors, from 0 to Vectors−1. Each has N entries.
type Vector int

// Vectors is the maximum number of vectors that the solver uses.
const Vectors = 11

// NoVector marks an omitted optional operand.
const NoVector Vector = -1

// Term is a scalar multiple of a vector.
type Term struct {
	Coefficient float64
	Vector
}

// Backend holds A, its preconditioner and the vectors. After a failure its methods do
// nothing and return NaN, and Err gives the cause.
type Backend interface {
	// Factorize computes the preconditioner, and returns the number of boosted pivots.
	Factorize(*Plan) (boosted int)
	// Precondition sets y to an approximation of A⁻¹x. y must differ from x.
	Precondition(y, x Vector)
	// Multiply sets y to A·x, and returns zᵀy. y must differ from x and z.
	Multiply(y, x, z Vector) float64
	// Combine sets y to the sum of up to three terms, which may include y, and returns yᵀy.
	Combine(y Vector, terms ...Term) float64
	Dot(x, y Vector) float64
	Put(y Vector, values []float64)
	Get(values []float64, x Vector)
	Err() error
	Free()
}

// Ordering is the permutation and scaling that turn A into the matrix M that is factorized. Row i of M is row
// Rows[i] of A, and column j of A is column ColPositions[j] of M. A's entry (i, j) is multiplied by Scale,
// RowScales[i] and ColScales[j], which are powers of two. A band has only Scale, and for a sparse matrix Scale is
// 1.
type Ordering struct {
	Scale                float64
	Rows, ColPositions   []int32
	RowScales, ColScales []float64
}

// Block is a square submatrix of M, and its location in the array of factors. For i, j < N and |i − j| ≤ K, M's
// entry (Row + Direction·i, Col + Direction·j) is stored at Offset + Step·i + j.
type Block struct{ Row, Col, Direction, N, K, Step, Offset int64 }

// Joint is the interface between two partitions. It couples the last w rows of one to the first w rows of the
// next, where w is B.N. All its blocks except Window are dense and w×w.
type Joint struct {
	Before int64 // the index of the first of the two partitions
	// Window is the first rows of the second partition in reverse order, so that its LU is a UL factorization.
	Window Block
	// B is the coupling block above the diagonal, and C, in reverse order, is the one below. V and W start as copies
	// of them, and become the tips of the spikes.
	B, C, V, W Block
	// R is the reduced system I − WV. It is not loaded from M.
	R Block
}

// Plan is the layout of a preconditioner.
type Plan struct {
	Ordering
	Precision Precision
	// MinPivot is the smallest magnitude that a pivot may have. M's norm is about 1.
	MinPivot float64
	// DecayLength is a number of rows over which a spike decays to a negligible magnitude.
	DecayLength int
	Partitions  []Block
	Joints      []Joint
	Size        int // the total number of entries in all blocks
}
