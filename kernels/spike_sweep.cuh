// Forward and backward sweeps through a factorized band, by a block of 256 threads.
#pragma once
#include "tile.cuh"

// Band is n×n with entry (i, j) at a[i·step + j], for |i − j| ≤ k. After factorization it has −L below the
// diagonal, U above it, and the reciprocals of the pivots on it.
template <class F> struct Band {
	F *a;
	int n, k;
	long step;

	DEVICE F &operator()(int i, int j) const { return a[i * step + j]; }
	// tail is the last rows and columns: the factors of a Schur complement.
	DEVICE Band tail(int rows) const { return {a + (n - rows) * (step + 1), rows, min(k, rows - 1), step}; }
};

// groupSum returns, in every lane, the sum over a group of adjacent lanes. group is a power of two.
template <class T> DEVICE T groupSum(T v, int group) {
	for (int gap = group / 2; gap > 0; gap /= 2) v += __shfl_xor_sync(~0u, v, gap);
	return v;
}

// Triangle is the shared memory of a sweep.
template <class X> struct Triangle {
	X entries[32][33], rhs[32];
};

// sweep replaces x with L⁻¹x if Direction is 1, or with U⁻¹x if it is −1, which is the same algorithm with
// reversed indices. It processes 32 rows at a time: eight threads per row subtract the terms of the known
// unknowns, and then one warp solves the remaining triangle.
template <int Direction, class F, class X> DEVICE void sweep(Band<F> b, X *x, Triangle<X> &t) {
	constexpr int Group = 8;
	const int r = threadIdx.x / Group, part = threadIdx.x % Group;
	if (Direction < 0) b.a += (b.n - 1) * (b.step + 1), x += b.n - 1;
	for (int first = 0; first < b.n; first += 32) {
		const int i = first + r, firstCol = max(i - b.k, 0);
		const bool live = i < b.n;
		const F *row = b.a + Direction * (i * b.step);
		const X scale = Direction < 0 && live ? row[-i] : 1, rhs = live ? x[Direction * i] : 0;
		X triangleRow[32 / Group], sum = 0;
		UNROLL for (int e = 0; e < 32 / Group; e++) {
			const int j = first + part + Group * e;
			triangleRow[e] = live && j >= firstCol && j < i ? row[Direction * j] : 0;
		}
		if (live) {
#pragma unroll 8
			for (int j = firstCol + part; j < first; j += Group) sum += row[Direction * j] * x[Direction * j];
		}
		sum = groupSum(sum, Group);
		UNROLL for (int e = 0; e < 32 / Group; e++) t.entries[r][part + Group * e] = Direction * scale * triangleRow[e];
		if (part == 0) t.rhs[r] = scale * (rhs + Direction * sum);
		__syncthreads();
		if (warp() == 0) {
			X v = t.rhs[lane()];
			UNROLL for (int p = 0; p < 31; p++) v += t.entries[lane()][p] * __shfl_sync(~0u, v, p);
			if (first + lane() < b.n) x[Direction * (first + lane())] = v;
		}
		__syncthreads();
	}
}
