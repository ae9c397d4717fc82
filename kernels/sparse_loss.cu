// The terms of backend.SparseLoss. They cancel near an exact fit, so they are computed in
// double precision, whatever the precision of the factors.
#include "divergence.cuh"
#include "sparse.cuh"
#include "sum.cuh"

// computeLoss writes each block's partial sum of Stored and, if hasZeros is set, of ZerosAtStored.
template <class T, int Lanes, int Rounds> DEVICE void computeLoss(const Sell &x, View<T> u, const Quad<T> *v, int pitch, double beta, bool hasZeros, double *sums) {
	Traversal<T, Lanes, Rounds> traversal(x, u, v, pitch);
	double stored = 0, zerosAtStored = 0;
	while (traversal.next()) {
		const double value = traversal.value, s = traversal.template computeModel<double>();
		if (traversal.col == 0 || traversal.member >= traversal.Batch) continue;
		if (hasZeros) zerosAtStored += beta == 2 ? s * s / 2 : beta == 1 ? s : generalDivergence(beta, 0, s);
		if (!isnan(value)) stored += beta == 2 ? (value - s) * (value - s) / 2 : fabs(generalDivergence(beta, value, s));
	}
	storeBlockSums({stored, zerosAtStored}, sums, gridDim.x);
}

#define TRAVERSALS(EACH, ...) EACH(2, 1, __VA_ARGS__) EACH(4, 1, __VA_ARGS__) EACH(8, 0, __VA_ARGS__)
DEFINE_TRAVERSALS

#define LOSS(Lanes, Rounds, T, precision) \
	extern "C" __global__ void __launch_bounds__(512) sparseLoss_##Lanes##x##Rounds##_##precision(TRAVERSAL_PARAMS(T), double beta, long hasZeros, double *sums) { \
		computeLoss<T, Lanes, Rounds>(TRAVERSAL, beta, hasZeros, sums); \
	}
TRAVERSALS(LOSS, float, f32)
TRAVERSALS(LOSS, double, f64)

extern "C" __global__ void convertToDouble(double *to, const float *from, long count) {
	const long index = (long)blockIdx.x * blockDim.x + threadIdx.x;
	if (index < count) to[index] = from[index];
}

// dotProduct writes each block's partial sum of the inner product of a and b.
extern "C" __global__ void dotProduct(const double *a, const double *b, long count, double *sums) {
	const long index = (long)blockIdx.x * blockDim.x + threadIdx.x;
	storeBlockSums({index < count ? a[index] * b[index] : 0}, sums, gridDim.x);
}
