package spike

import (
	"math"

	"betanmf/matrix"
)

// boundConditionNumber returns an upper bound on the condition number of a symmetric matrix with a positive
// diagonal if it is weakly diagonally dominant, as a mesh's matrix is, and otherwise +Inf.
//
// The smallest eigenvalue of such a matrix is at least that of a resistor network whose conductances are the
// off-diagonal magnitudes, with each row's diagonal excess as a conductance to ground. The trace of that network's
// inverse is the sum of the nodes' resistances to ground, and each of those is at most the resistance of any one
// path.
func boundConditionNumber(a matrix.Compressed[float64]) float64 {
	const rounding, minConductance = 1e-15, 1e-6 // relative to the diagonal: the allowed deficit, and the smallest conductance that is used
	diagonal, resistances := getDiagonal(a), make([]float64, a.Rows)
	var visited []int32
	for i, d := range diagonal {
		excess := 2 * d
		_, values := a.MajorVector(i)
		for _, v := range values {
			excess -= math.Abs(v)
		}
		if excess < -rounding*d {
			return math.Inf(1)
		} else if excess > minConductance*d {
			resistances[i], visited = 1/excess, append(visited, int32(i))
		}
	}
	var trace float64
	for next := 0; next < len(visited); next++ {
		i := visited[next]
		indices, values := a.MajorVector(int(i))
		for e, j := range indices {
			if conductance := math.Abs(values[e]); resistances[j] == 0 && conductance > minConductance*diagonal[j] {
				resistances[j], visited = resistances[i]+1/conductance, append(visited, j)
			}
		}
		trace += resistances[i]
	}
	if len(visited) < a.Rows {
		return math.Inf(1)
	}
	return 2 * maxAbs(diagonal) * trace
}
