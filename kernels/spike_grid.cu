// (diag(d) + λL)·x = b on a grid, with a block of 16×16 threads to each system; see spike.Laplacian.
//
// The points are numbered along the shorter side, of k ≤ M = 16·Side. Eliminating a point couples the next k
// points to each other, and adds to their row sums and right-hand sides. That state stays in registers, with point
// i in slot i mod M, and each thread holds Side×Side of the weights. At each step, the threads that hold the pivot
// row add the matrix's entries to it, and publish it in shared memory.
#include "spike_laplacian.cuh"
#include "spike_sweep.cuh"

// scratch has n·(k + 2) entries for each system: its unknowns, and its rows of U.
template <class T, int Side> DEVICE void solveGrid(int rows, int cols, T *x, const T *d, const T *lambdas, T *scratch) {
	constexpr int M = 16 * Side;
	__shared__ T pivotRows[2][M + 2]; // the weights, the row sum and the right-hand side; double-buffered
	__shared__ Triangle<T> triangle;
	const int n = rows * cols, k = min(rows, cols), t = threadIdx.x, threadRow = t / 16, threadCol = t % 16;
	const T lambda = lambdas[blockIdx.x];
	x += (long)blockIdx.x * n, d += (long)blockIdx.x * n;
	T *work = scratch + (long)blockIdx.x * n * (k + 2);
	const Band<T> u = {work + n, n, k, k};
	const auto getPointIndex = [&](int i) { return rows < cols ? i % k * cols + i / k : i; };

	T weights[Side][Side] = {}, sums[Side] = {}, rhs[Side] = {};
	T nextD = threadRow < n ? d[getPointIndex(threadRow)] : 0, nextB = threadRow < n ? x[getPointIndex(threadRow)] : 0;
	for (int j = 0, along = 1; j < n;) { // along counts from 1 to k within the shorter side
		UNROLL for (int s = 0; s < Side; s++) {
			const T pointD = clampToAddable(nextD), pointB = nextB;
			if (const int i = j + 16 + threadRow; i < n) nextD = d[getPointIndex(i)], nextB = x[getPointIndex(i)];
#pragma unroll 1
			for (int step = 0; step < 16 && j < n; step++, j++, along = along < k ? along + 1 : 1) {
				T *row = pivotRows[step % 2];
				const int slot = 16 * s + step, nextSlot = along < k ? (slot + 1) % M : -1, lowerSlot = j + k < n ? (slot + k) % M : -1;
				if (threadCol == step) {
					UNROLL for (int r = 0; r < Side; r++) weights[r][s] = 0;
				}
				if (threadRow == step) {
					UNROLL for (int c = 0; c < Side; c++) {
						const int other = 16 * c + threadCol;
						row[other] = weights[s][c] + (other == nextSlot || other == lowerSlot ? lambda : 0);
						weights[s][c] = 0;
					}
					if (threadCol == 0) row[M] = sums[s] + pointD, row[M + 1] = rhs[s] + pointB;
					sums[s] = rhs[s] = 0;
				}
				__syncthreads();
				T multipliers[Side], pivot = 0;
				UNROLL for (int c = 0; c < Side; c++) pivot += multipliers[c] = row[16 * c + threadCol];
				const T inverse = invertPivot(groupSum(pivot, 16) + row[M]), sum = row[M] * inverse, scaledRHS = row[M + 1] * inverse;
				UNROLL for (int c = 0; c < Side; c++) multipliers[c] *= inverse;
				UNROLL for (int r = 0; r < Side; r++) {
					const T weight = row[16 * r + threadRow];
					UNROLL for (int c = 0; c < Side; c++) weights[r][c] += weight * multipliers[c];
					sums[r] += weight * sum, rhs[r] += weight * scaledRHS;
				}
				if (t < k) u(j, j + 1 + t) = -row[(slot + 1 + t) % M];
				if (t == 255) u(j, j) = inverse, work[j] = row[M + 1];
			}
		}
	}
	__syncthreads();
	sweep<-1>(u, work, triangle);
	for (int i = t; i < n; i += 256) x[getPointIndex(i)] = work[i];
}

#define KERNEL(T, name, maxSide) \
	extern "C" __global__ void __launch_bounds__(256) grid_##name##_##maxSide(int rows, int cols, T *x, const T *d, const T *lambdas, T *scratch) { \
		solveGrid<T, maxSide / 16>(rows, cols, x, d, lambdas, scratch); \
	}
#define KERNELS(maxSide) KERNEL(float, f32, maxSide) KERNEL(double, f64, maxSide)
KERNELS(32)
KERNELS(64)
KERNELS(128)
