// Package spike solves banded and sparse linear systems, real or complex, on CPU threads or
// a GPU, by truncated SPIKE inside a Krylov method (Li, Serban and Negrut 2017).
//
// A sparse matrix gets a matching that puts large entries on the diagonal, scaling, and reverse
// Cuthill–McKee. The band is split into partitions, which are factorized in parallel without
// pivoting, in float32 or float64. The tips of the spikes give a small system at each interface.
// The result preconditions BiCGStab(2) or CG in float64. If they fail, a pivoted banded
// factorization takes over. docs/solve.md has the details.
//
// The package guarantees the following:
//   - The zero Options select everything from the matrix.
//   - Solve returns nil only if the true residual is within the tolerance.
//   - The same input gives the same bits on one device, at any thread count.
//   - Memory is O(N·K), for the half-bandwidth K after reordering.
//   - Bad input gives an error, never a panic.
//
// # Smoothing
//
// A Laplacian solves (diag(d) + λL)·x = b directly, for a chain or a grid, on the caller's
// thread and with no allocation. To solve a batch in parallel, give each thread its own
// Laplacian. Package gpu has an equivalent that solves whole batches.
package spike
