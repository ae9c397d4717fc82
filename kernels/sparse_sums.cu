// The contribution of the stored entries of X to the sums of a half-step:
//
//   Product     num = X·V
//   Numerator   num = P·V                    with P and Q as in terms.cuh
//   Both        num = P·V,  den = Q·V        over the observed entries; if sumsMissing is set,
//                                            den is over the missing entries instead
//
// num and den are tiled. After the rows of U they have one row for each piece of a split
// row of X, and sumPieces adds those.
#include "sparse.cuh"
#include "sum.cuh"
#include "terms.cuh"

enum Kind { Product, Numerator, Both };

template <class T, int Lanes, int Rounds, Kind kind>
DEVICE void computeSums(const Sell &x, View<T> u, const Quad<T> *v, int pitch, T *nums, T *dens, Powers<T> powers, bool sumsMissing) {
	constexpr int Count = kind == Both ? 2 : 1;
	using W = Traversal<T, Lanes, Rounds>;
	W traversal(x, u, v, pitch);
	// The sums of a wide traversal are in local memory. The rank must not exceed 4224.
	Quad<T> sum[W::Wide ? 33 : Rounds][Count];
	traversal.forEachRound([&](int round, int) { UNROLL for (int i = 0; i < Count; i++) sum[round][i] = {}; });
	while (traversal.next()) {
		T p[1][4] = {{traversal.value}}, q[1][4] = {}, terms[Count][W::Batch];
		if (kind != Product) {
			const bool missing = kind == Both && isnan(traversal.value);
			p[0][0] = missing ? 0 : traversal.value, q[0][0] = traversal.template computeModel<T>();
			powers.computeUnmasked(p, q);
			if (kind == Both) W::allGather(terms[Count - 1], missing == sumsMissing ? q[0][0] : 0);
		}
		W::allGather(terms[0], p[0][0]);
		traversal.forEachLoadedQuad([&](int round, int) { UNROLL for (int i = 0; i < Count; i++) traversal.add(sum[round][i], round, terms[i]); });
	}
	const int target = traversal.slot < x.pieces ? x.rows + traversal.slot : traversal.row;
	traversal.forEachRound([&](int round, int quad) {
		UNROLL for (int i = 0; i < Count; i++)
			if (target >= 0 && quad < traversal.quads) quadAt(View<T>(i ? dens : nums, {0, u.cols}, {u.cols, false}), target, quad) = sum[round][i];
	});
}

#define TRAVERSALS(EACH, ...) \
	EACH(2, 1, __VA_ARGS__) EACH(4, 1, __VA_ARGS__) EACH(8, 1, __VA_ARGS__) EACH(8, 2, __VA_ARGS__) EACH(8, 3, __VA_ARGS__) \
	EACH(16, 2, __VA_ARGS__) EACH(16, 3, __VA_ARGS__) EACH(32, 2, __VA_ARGS__) EACH(32, 3, __VA_ARGS__) EACH(32, 0, __VA_ARGS__)
DEFINE_TRAVERSALS

#define SUMS(Lanes, Rounds, kind, T, precision) \
	extern "C" __global__ void __launch_bounds__(Rounds * sizeof(T) > 12 ? 256 : 512, kind != Both && Rounds * sizeof(T) == 4 ? 2 : 1) \
	sparse##kind##_##Lanes##x##Rounds##_##precision(TRAVERSAL_PARAMS(T), T *num, T *den, T exponent, T modelFloor, T termCap, long sumsMissing) { \
		computeSums<T, Lanes, Rounds, kind>(TRAVERSAL, num, den, {exponent, modelFloor, termCap}, sumsMissing); \
	}

// copyByRows writes V in the row-major layout of a Traversal. Grid: x over columns of tiles, and y
// over slices of rows. Each slice writes its column sums at the start of one row of tiles.
template <class T> DEVICE void copyByRows(View<T> v, Quad<T> *rows, long pitch, Quad<T> *columnSums) {
	constexpr int Warps = 8;
	__shared__ Quad<T> parts[Warps][2];
	const int half = threadIdx.x % 2, quad = 2 * blockIdx.x + half;
	if (blockIdx.y == 0 && threadIdx.x < 2) rows[quad] = {};
	Quad<T> sum = {};
	_Pragma("unroll 4") for (long row = blockIdx.y * 16 * Warps + threadIdx.x / 2; row < 8l * v.rows; row += gridDim.y * 16 * Warps) {
		const Quad<T> q = readOnly(&quadAt(v, row, quad));
		rows[(row + 1) * pitch + quad] = q;
		UNROLL for (int i = 0; i < 4; i++) sum.v[i] += q.v[i];
	}
	UNROLL for (int i = 0; i < 4; i++) sum.v[i] = warpSum(sum.v[i], 2);
	if (lane() < 2) parts[warp()][half] = sum;
	__syncthreads();
	if (threadIdx.x >= 2) return;
	for (int w = 1; w < Warps; w++)
		UNROLL for (int i = 0; i < 4; i++) sum.v[i] += parts[w][half].v[i];
	columnSums[(long)blockIdx.y * v.cols * (TileSize / 4) + quad] = sum;
}

// productAtRankOne is Product at rank 1. v is a 0 followed by one number for each row, so it stays in
// the L1 cache. A warp processes four slots, and a thread every eighth entry of one slot.
template <class T> DEVICE void productAtRankOne(const Sell &x, const T *__restrict__ v, T *nums) {
	constexpr int Slots = 4, LanesPerSlot = 32 / Slots, Batch = 4;
	const int slot = ((long)blockIdx.x * (blockDim.x / 32) + warp()) * Slots + lane() % Slots, member = lane() / Slots;
	int target = -1;
	T sum = 0;
	if (slot < x.slots) {
		const int stride = LanesPerSlot * x.c;
		const int *indices = x.indices + x.getOffset(slot) + member * x.c;
		const T *values = static_cast<const T *>(x.values) + (indices - x.indices);
		for (int left = x.steps(slot) - member; left > 0; left -= Batch * LanesPerSlot, indices += Batch * stride, values += Batch * stride) {
			int cols[Batch] = {};
			T entries[Batch] = {};
			UNROLL for (int i = 0; i < Batch; i++)
				if (i * LanesPerSlot < left) cols[i] = streamed(indices + i * stride), entries[i] = streamed(values + i * stride);
			UNROLL for (int i = 0; i < Batch; i++) sum += entries[i] * v[cols[i]];
		}
		target = slot < x.pieces ? x.rows + slot : x.owners[slot] - 1;
	}
	sum = warpSum(sum, Slots);
	if (target >= 0 && member < 2) quadAt(View<T>(nums, {0, 1}, {1, false}), target, member) = {{member ? 0 : sum}};
}

// sumPieces adds the pieces of each split row, with one warp for each such row and column of tiles.
template <class T> DEVICE void sumPieces(const Sell &x, View<T> sums) {
	const long task = (long)blockIdx.x * (blockDim.x / 32) + warp();
	if (task / sums.cols >= x.longCount) return;
	const int row = x.longRows[task / sums.cols], quad = task % sums.cols * 2 + lane() % 2;
	const Cut cut = x.cut(row);
	Quad<T> sum = {};
	_Pragma("unroll 4") for (int piece = lane() / 2; piece < cut.count; piece += 16) {
		const Quad<T> q = quadAt(sums, x.rows + cut.first + piece * cut.stride, quad);
		UNROLL for (int i = 0; i < 4; i++) sum.v[i] += q.v[i];
	}
	UNROLL for (int i = 0; i < 4; i++) sum.v[i] = warpSum(sum.v[i], 2);
	if (lane() < 2) quadAt(sums, row, quad) = sum;
}

#define KERNELS(T, precision) \
	TRAVERSALS(SUMS, Product, T, precision) TRAVERSALS(SUMS, Numerator, T, precision) TRAVERSALS(SUMS, Both, T, precision) \
	extern "C" __global__ void copyByRows_##precision(VIEW_PARAMS(T, v), Quad<T> *rows, long pitch, Quad<T> *columnSums) { \
		copyByRows<T>(VIEW(v), rows, pitch, columnSums); \
	} \
	extern "C" __global__ void copyAtRankOne_##precision(VIEW_PARAMS(T, v), T *column) { \
		const long row = (long)blockIdx.x * blockDim.x + threadIdx.x - 1; \
		const View<T> from = VIEW(v); \
		if (row < 8l * from.rows) column[row + 1] = row < 0 ? 0 : from(row, 0); \
	} \
	extern "C" __global__ void productAtRankOne_##precision(const Sell *x, const T *v, T *num) { productAtRankOne<T>(*x, v, num); } \
	extern "C" __global__ void sumPieces_##precision(const Sell *x, VIEW_PARAMS(T, sums)) { sumPieces<T>(*x, VIEW(sums)); }

KERNELS(float, f32)
KERNELS(double, f64)
