// The multiplicative update of a factor whose rows sum to 1: the CUDA counterpart of
// objective.Simplex.Update, which has the derivation. Each thread updates one row, in float64.
#include "tile.cuh"

constexpr double Damping = 0x1p-40, Tolerance = 0x1p-40;
constexpr int MaxNewtonSteps = 50;

DEVICE double raiseTo(double x, double exponent) {
	return exponent == 1 ? x : exponent == 0.5 ? sqrt(x) : exponent == 2 ? x * x : pow(x, exponent);
}

// l1 and l2 may be null. The kernel adds them to den.
template <class T> DEVICE void simplex(View<T> u, View<T> num, View<T> den, const T *l1, const T *l2, long rows, int k, double exponent, double floor) {
	const long i = (long)blockIdx.x * blockDim.x + threadIdx.x;
	if (i >= rows) return;
	double damping = 0;
	for (int c = 0; c < k; c++) {
		if (l1) den(i, c) += l1[c] + l2[c] * u(i, c);
		damping += Damping * u(i, c) * ((double)num(i, c) + den(i, c));
	}
	// With no damping, the objective does not depend on this row, and it is only divided by its sum.
	double numShift = damping, denShift = damping, sum;
	auto getTerm = [&](int c) { return damping == 0 ? u(i, c) : u(i, c) * raiseTo((num(i, c) + numShift) / (den(i, c) + denShift), exponent); };
	for (int step = 0;; step++) {
		double numSlope = 0, denSlope = 0;
		sum = 0;
		for (int c = 0; c < k; c++) {
			const double term = getTerm(c);
			sum += term, numSlope += term / (num(i, c) + numShift), denSlope += term / (den(i, c) + denShift);
		}
		if (damping == 0 || step == MaxNewtonSteps || !(fabs(sum - 1) > Tolerance)) break;
		const double root = raiseTo(sum, 1 / exponent);
		if (sum > 1) denShift += (root - 1) * sum / denSlope;
		else numShift += (1 / root - 1) * sum / numSlope;
	}
	for (int c = 0; c < k; c++) u(i, c) = sum == 0 ? 1.0 / k : fmax(getTerm(c) / sum, floor);
}

#define KERNELS(T, precision) \
	extern "C" __global__ void simplex_##precision(VIEW_PARAMS(T, u), VIEW_PARAMS(T, num), VIEW_PARAMS(T, den), const T *l1, const T *l2, \
	                                               long rows, long k, double exponent, double floor) { \
		simplex<T>(VIEW(u), VIEW(num), VIEW(den), l1, l2, rows, k, exponent, floor); \
	}

KERNELS(float, f32)
KERNELS(double, f64)
