// The half-step of a smoothed factor: the CUDA counterpart of objective.Smoothness. For each
// column u it solves (diag(shift) + μ·L)·move = descent, and adds move to u.
//
// Grid: x over columns of tiles, and y over slices of rows. Block: 256 threads, as 32 rows by 8
// columns. A kernel writes one partial column sum for each slice, and the next kernel adds them.
// The Laplacian L must be in SELL-C-σ with no split rows. The work arrays are in float64.
#include "unit_norm_penalty.cuh"
#include "sell.cuh"
#include "sum.cuh"

DEVICE int column() { return 8 * blockIdx.x + threadIdx.x % 8; }
DEVICE int columns() { return 8 * gridDim.x; }

// sumBlockColumn returns the sum of v over the block's threads that have the caller's column.
DEVICE double sumBlockColumn(double v) {
	__shared__ double warps[8][8];
	v = warpSum(v, 8);
	__syncthreads();
	if (lane() < 8) warps[warp()][lane()] = v;
	__syncthreads();
	v = 0;
	UNROLL for (int w = 0; w < 8; w++) v += warps[w][lane() % 8];
	return v;
}

DEVICE void storeSliceSum(double *slices, double v) {
	v = sumBlockColumn(v);
	if (threadIdx.x < 8) slices[blockIdx.y * columns() + column()] = v;
}

template <class Get> DEVICE double sumSlices(int count, Get get) {
	double v = 0;
	for (int slice = threadIdx.x / 8; slice < count; slice += 32) v += get(slice * columns() + column());
	return sumBlockColumn(v);
}

// divideSums returns the ratio of two column sums that are given as slices, or 0 unless both are positive.
DEVICE double divideSums(const double *numerators, const double *denominators) {
	const double a = sumSlices(gridDim.y, [=](int index) { return numerators[index]; }), b = sumSlices(gridDim.y, [=](int index) { return denominators[index]; });
	return a > 0 && b > 0 ? a / b : 0;
}

// Strides has the distances between consecutive rows and consecutive columns of the work arrays.
struct Strides { int row, col; };

// forEachRow calls visit(row, index in the work arrays, SELL slot) for each of this thread's rows.
template <class Visit> DEVICE void forEachRow(const Sell &l, Strides strides, Visit visit) {
	for (int slot = 32 * blockIdx.y + threadIdx.x / 8; slot < l.slots; slot += 32 * gridDim.y)
		if (const int row = l.owners[slot] - 1; row >= 0) visit(row, long(row) * strides.row + long(column()) * strides.col, slot);
}

// multiplyRow returns the product of one row of L and the vector whose entry j is get(j).
template <class Get> DEVICE double multiplyRow(const Sell &l, int slot, Get get) {
	double sum = 0;
	long index = l.getOffset(slot);
	_Pragma("unroll 4") for (int left = l.steps(slot); left > 0; left--, index += l.c)
		if (const int j = l.indices[index]) sum += static_cast<const double *>(l.values)[index] * get(j - 1);
	return sum;
}

template <class T> DEVICE void computeRoughness(const Sell &l, View<T> u, double *slices) {
	double sum = 0;
	forEachRow(l, {}, [&](int row, long, int slot) { sum += u(row, column()) * multiplyRow(l, slot, [&](int j) { return u(j, column()); }); });
	storeSliceSum(slices, sum);
}

// Lambdas is a side's Smoothness.Lambda, which applies to all but the first fixed columns.
struct Lambdas {
	double lambda;
	long fixed;
	DEVICE double getLambda() const { return column() < fixed ? 0 : lambda; }
};

// computeStiffness computes Rule.Coefficients into l1 and l2, and Rule.Stiffness into mu. gridDim.y must
// be 1. givenL1, givenL2 and rough, the other factor's roughness, may be null.
template <class T>
DEVICE void computeStiffness(T *l1, T *l2, double *mu, const T *givenL1, const T *givenL2, Lambdas local, const Norms *norms, int normSlices,
                  Lambdas other, const double *rough, int roughSlices, double cap) {
	const double squares = sumSlices(normSlices, [=](int index) { return norms[index].squares; }), roughness = sumSlices(roughSlices, [=](int index) { return rough[index]; });
	if (threadIdx.x >= 8) return;
	l1[column()] = givenL1 ? givenL1[column()] : 0;
	l2[column()] = fmin((givenL2 ? givenL2[column()] : 0) + other.getLambda() * fmax(roughness, 0.0), cap);
	mu[column()] = local.getLambda() * squares;
}

// Quadratic is objective.SmoothStep. guard is its minimum fraction if it is guarded, and otherwise 0.
struct Quadratic { double ofNum, ofDen, guard, floor; };

// buildSystem writes the shift and descent of SmoothStep.System.
template <class T>
DEVICE void buildSystem(const Sell &l, Strides strides, View<T> u, View<T> nums, View<T> dens, const T *l1s, const T *l2s, const double *mus, Quadratic q, double *shift, double *descent) {
	const int c = column();
	const double l1 = l1s[c], l2 = l2s[c], mu = mus[c];
	forEachRow(l, strides, [&](int row, long index, int slot) {
		const double local = u(row, c), num = nums(row, c), den = dens(row, c) + l1;
		const double penaltyGradient = l2 * local + mu * multiplyRow(l, slot, [&](int j) { return u(j, c); });
		double curvature = q.ofNum * num + q.ofDen * den;
		if (q.guard > 0) curvature = fmax(curvature, (den - num + q.guard * penaltyGradient) / (1 - q.guard));
		shift[index] = curvature / fmax(local, q.floor) + l2, descent[index] = num - den - penaltyGradient;
	});
}

// applyMove adds move to columns fixed to rank − 1, scaled by min(slope/curvature, 1) unless slopes is null.
template <class T>
DEVICE void applyMove(const Sell &l, Strides strides, View<T> u, int fixed, int rank, const double *move, const double *slopes, const double *curvatures, double floor) {
	const double length = slopes ? fmin(divideSums(slopes, curvatures), 1.0) : 1;
	if (column() < fixed || column() >= rank) return;
	forEachRow(l, strides, [&](int row, long index, int) { u(row, column()) = fmax(u(row, column()) + length * move[index], floor); });
}

// clampMove limits move so that each entry keeps minFraction of its value, and writes the slope along move.
template <class T> DEVICE void clampMove(const Sell &l, Strides strides, View<T> u, double minFraction, double *move, const double *descent, double *slopes) {
	double sum = 0;
	forEachRow(l, strides, [&](int row, long index, int) {
		move[index] = fmax(move[index], (minFraction - 1) * u(row, column()));
		sum += move[index] * descent[index];
	});
	storeSliceSum(slopes, sum);
}

#define ROWS const Sell *l, Strides strides

#define KERNELS(T, precision) \
	extern "C" __global__ void computeRoughness_##precision(const Sell *l, VIEW_PARAMS(T, u), double *slices) { computeRoughness<T>(*l, VIEW(u), slices); } \
	extern "C" __global__ void computeStiffness_##precision(T *l1, T *l2, double *mu, const T *givenL1, const T *givenL2, double localLambda, long localFixed, \
	    const Norms *norms, long normSlices, double otherLambda, long otherFixed, const double *rough, long roughSlices, double cap) { \
		computeStiffness(l1, l2, mu, givenL1, givenL2, {localLambda, localFixed}, norms, normSlices, {otherLambda, otherFixed}, rough, roughSlices, cap); \
	} \
	extern "C" __global__ void buildSystem_##precision(ROWS, VIEW_PARAMS(T, u), VIEW_PARAMS(T, num), VIEW_PARAMS(T, den), const T *l1, const T *l2, \
	    const double *mu, double ofNum, double ofDen, double guard, double floor, double *shift, double *descent) { \
		buildSystem<T>(*l, strides, VIEW(u), VIEW(num), VIEW(den), l1, l2, mu, {ofNum, ofDen, guard, floor}, shift, descent); \
	} \
	extern "C" __global__ void clampMove_##precision(ROWS, VIEW_PARAMS(T, u), double minFraction, double *move, const double *descent, double *slopes) { \
		clampMove<T>(*l, strides, VIEW(u), minFraction, move, descent, slopes); \
	} \
	extern "C" __global__ void applyMove_##precision(ROWS, VIEW_PARAMS(T, u), long fixed, long rank, const double *move, const double *slopes, \
	    const double *curvatures, double floor) { \
		applyMove<T>(*l, strides, VIEW(u), fixed, rank, move, slopes, curvatures, floor); \
	}

KERNELS(float, f32)
KERNELS(double, f64)

// The remaining kernels are conjugate gradients with a diagonal preconditioner M. residualNorms holds
// rᵀ·M⁻¹·r for the residual r.

extern "C" __global__ void cgInitialize(ROWS, const double *mus, const double *shift, const double *descent, double *inverse, double *residual,
                                 double *direction, double *move, double *residualNorms) {
	double sum = 0;
	forEachRow(*l, strides, [&](int row, long index, int slot) {
		const double r = descent[index], preconditioner = 1 / (shift[index] + mus[column()] * multiplyRow(*l, slot, [=](int j) { return j == row; }) + 0x1p-1000);
		inverse[index] = preconditioner, residual[index] = r, direction[index] = r * preconditioner, move[index] = 0;
		sum += r * preconditioner * r;
	});
	storeSliceSum(residualNorms, sum);
}

// cgMultiply computes product = A·x for each column's system A, and the curvature xᵀ·A·x.
extern "C" __global__ void cgMultiply(ROWS, const double *mus, const double *shift, const double *x, double *product, double *curvatures) {
	double sum = 0;
	forEachRow(*l, strides, [&](int row, long index, int slot) {
		const double v = shift[index] * x[index] + mus[column()] * multiplyRow(*l, slot, [=](int j) { return x[index + long(j - row) * strides.row]; });
		product[index] = v, sum += x[index] * v;
	});
	storeSliceSum(curvatures, sum);
}

extern "C" __global__ void cgUpdateSolution(ROWS, const double *residualNorms, const double *curvatures, const double *inverse, const double *direction,
                                   const double *product, double *residual, double *move, double *nextResidualNorms) {
	const double length = divideSums(residualNorms, curvatures);
	double sum = 0;
	forEachRow(*l, strides, [&](int, long index, int) {
		const double r = residual[index] - length * product[index];
		move[index] += length * direction[index], residual[index] = r, sum += r * inverse[index] * r;
	});
	storeSliceSum(nextResidualNorms, sum);
}

extern "C" __global__ void cgUpdateDirection(ROWS, const double *nextResidualNorms, const double *residualNorms, const double *inverse, const double *residual, double *direction) {
	const double beta = divideSums(nextResidualNorms, residualNorms);
	forEachRow(*l, strides, [&](int, long index, int) { direction[index] = residual[index] * inverse[index] + beta * direction[index]; });
}
