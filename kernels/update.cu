// The reduction of a product's partial sums, and the multiplicative update
//
//   U ← U ∘ (num/(den + l1 + l2·U))^γ
//
// The matrices must be whole rows of tiles, and are processed as flat arrays of quads.
// Block: x over quads, and y over partial sums, which is faster when there are many.
#include "step.cuh"

constexpr int Threads = 256;

// addPartialSums returns the sum of one quad over the partial sums to the threads with y = 0.
// The partial sums are stride quads apart, and are added in a fixed order.
template <class T> DEVICE Quad<T> addPartialSums(const Quad<T> *first, long parts, long stride, bool inside, Quad<T> *scratch) {
	Quad<T> sum = {};
	auto add = [&](Quad<T> q) { UNROLL for (int i = 0; i < 4; i++) sum.v[i] += q.v[i]; };
	if (inside) {
		_Pragma("unroll 4") for (int part = threadIdx.y; part < parts; part += blockDim.y) add(first[part * stride]);
	}
	if (blockDim.y > 1) {
		scratch[threadIdx.y * blockDim.x + threadIdx.x] = sum;
		__syncthreads();
		if (threadIdx.y == 0)
			for (int y = 1; y < blockDim.y; y++) add(scratch[y * blockDim.x + threadIdx.x]);
	}
	return sum;
}

// PartialSums is count addends. Each is shaped like the result or, if oneRow is set, is a
// single row that is broadcast to all rows.
template <class T> struct PartialSums {
	const Quad<T> *first;
	int count;
	bool oneRow;
};
#define PARTIAL_SUMS_PARAMS(T, name) const Quad<T> *name, long name##Count, long name##OneRow
#define PARTIAL_SUMS(name) {name, int(name##Count), name##OneRow != 0}

// QuadIndex locates this thread's quad in a result that has cols tiles in a row.
struct QuadIndex {
	long quads, offset;
	int rowQuads, inRow;

	// Eight consecutive quads hold the same four columns.
	DEVICE QuadIndex(long quads, int cols) : quads(quads), offset((long)blockIdx.x * blockDim.x + threadIdx.x), rowQuads(2 * cols), inRow(offset / 8 % rowQuads) {}
	DEVICE bool isWriter() const { return offset < quads && threadIdx.y == 0; }

	template <class T> DEVICE Quad<T> sum(PartialSums<T> s, Quad<T> *scratch) const {
		return addPartialSums(s.first + (s.oneRow ? inRow : offset), s.count, s.oneRow ? rowQuads : quads, offset < quads, scratch);
	}
};

template <class T> DEVICE void reduce(Quad<T> *out, QuadIndex index, PartialSums<T> parts) {
	__shared__ Quad<T> scratch[Threads];
	const Quad<T> sum = index.sum(parts, scratch);
	if (index.isWriter()) out[index.offset] = sum;
}

// subtractMissingTerms computes missing ← max(total − missing, floor·total).
template <class T> DEVICE void subtractMissingTerms(Quad<T> *missing, QuadIndex index, PartialSums<T> totals, T floor) {
	__shared__ Quad<T> scratch[Threads];
	Quad<T> sum = index.sum(totals, scratch);
	if (!index.isWriter()) return;
	const Quad<T> missingSum = missing[index.offset];
	UNROLL for (int j = 0; j < 4; j++) sum.v[j] = fmax(sum.v[j] - missingSum.v[j], floor * sum.v[j]);
	missing[index.offset] = sum;
}

// update leaves the first fixed columns unchanged. l1s and l2s may be null.
template <class T>
DEVICE void update(Quad<T> *u, QuadIndex index, PartialSums<T> nums, PartialSums<T> dens, const Quad<T> *l1s, const Quad<T> *l2s, int fixed, Step<T> step) {
	__shared__ Quad<T> scratch[2][Threads];
	Quad<T> local = index.isWriter() ? u[index.offset] : Quad<T>{};
	const Quad<T> l1 = l1s ? l1s[index.inRow] : Quad<T>{}, l2 = l2s ? l2s[index.inRow] : Quad<T>{};
	const Quad<T> num = index.sum(nums, scratch[0]), den = index.sum(dens, scratch[1]);
	if (!index.isWriter()) return;
	UNROLL for (int j = 0; j < 4; j++)
		if (4 * index.inRow + j >= fixed) local.v[j] = step(local.v[j], num.v[j], den.v[j] + (l1.v[j] + l2.v[j] * local.v[j]));
	u[index.offset] = local;
}

#define KERNELS(T, precision) \
	extern "C" __global__ void __launch_bounds__(Threads) reduce_##precision(Quad<T> *out, long quads, long cols, PARTIAL_SUMS_PARAMS(T, parts)) { \
		reduce<T>(out, QuadIndex(quads, cols), PARTIAL_SUMS(parts)); \
	} \
	extern "C" __global__ void __launch_bounds__(Threads) subtractMissingTerms_##precision(Quad<T> *missing, long quads, long cols, PARTIAL_SUMS_PARAMS(T, totals), T floor) { \
		subtractMissingTerms<T>(missing, QuadIndex(quads, cols), PARTIAL_SUMS(totals), floor); \
	} \
	extern "C" __global__ void __launch_bounds__(Threads) update_##precision( \
	    Quad<T> *u, long quads, long cols, PARTIAL_SUMS_PARAMS(T, nums), PARTIAL_SUMS_PARAMS(T, dens), const Quad<T> *l1, const Quad<T> *l2, \
	    long fixed, T beta, T gamma, T equalizingWeight, T factorFloor, T ratioCap) { \
		update<T>(u, QuadIndex(quads, cols), PARTIAL_SUMS(nums), PARTIAL_SUMS(dens), l1, l2, fixed, {beta, gamma, equalizingWeight, factorFloor, ratioCap}); \
	}

KERNELS(float, f32)
KERNELS(double, f64)
