// The vector operations of the Krylov methods, on n doubles. A kernel that computes an inner product stores each
// thread block's partial sum in sums, for a later reduction.
#include "spike_sweep.cuh"
#include "sum.cuh"

DEVICE long getThreadIndex() { return (long)blockIdx.x * blockDim.x + threadIdx.x; }
DEVICE long getThreadCount() { return (long)gridDim.x * blockDim.x; }

// combine sets y to p·a + q·b + r·c, omitting null vectors, and computes yᵀy.
extern "C" __global__ void combine(long n, double *sums, double *y, double p, const double *a, double q, const double *b, double r, const double *c) {
	double sum = 0;
	for (long i = getThreadIndex(); i < n; i += getThreadCount()) {
		const double v = (a ? p * a[i] : 0) + (b ? q * b[i] : 0) + (c ? r * c[i] : 0);
		y[i] = v, sum += v * v;
	}
	storeBlockSums({sum}, sums, gridDim.x);
}

extern "C" __global__ void dot(long n, double *sums, const double *x, const double *y) {
	double sum = 0;
	for (long i = getThreadIndex(); i < n; i += getThreadCount()) sum += x[i] * y[i];
	storeBlockSums({sum}, sums, gridDim.x);
}

// multiply sets y to A·x for a spike.Band, with group lanes per row.
extern "C" __global__ void multiply(long n, long k, int group, const double *__restrict__ band, double *__restrict__ y, const double *__restrict__ x) {
	const long i = getThreadIndex() >> (__ffs(group) - 1), end = i < n ? min(i + k + 1, n) : 0;
	const int part = threadIdx.x & (group - 1);
	const double *row = band + 2 * k * i + k;
	double sum = 0;
#pragma unroll 4
	for (long j = max(i - k, 0l) + part; j < end; j += group) sum += row[j] * x[j];
	sum = groupSum(sum, group);
	if (part == 0 && i < n) y[i] = sum;
}
