// The sums of a half-step in one pass over X, for ranks that fit in registers:
//
//   S = U·Vᵀ,   num = P·V,   den = Q·V        with P and Q as in terms.cuh
//
// A warp accumulates 16 rows of the sums as it traverses X, and P and Q stay in registers.
// num and den have one partial sum for each split, shaped like U.
// At β = 1 with no mask (KL), a partial sum of den is one row: the column sums of V.
#include "low_rank.cuh"
#include "terms.cuh"

template <class M, int K, int Warps, int Resident, bool KL = false> struct Fused : LowRank<M, K, Warps, Resident, true> {
	using T = typename M::T;

	static DEVICE void run(PackedView<T> x, View<T> u, View<T> v, T *nums, T *dens, Terms<T> terms) {
		// Under register pressure, the decoding branches slow a plain X by 10%, so it gets its own loop.
		if (HAS_WGMMA && sizeof(T) == 8 && K >= 32 && x.encoding <= Plain) computeSums(View<T>(x), u, v, nums, dens, terms);
		else computeSums(x, u, v, nums, dens, terms);
	}

	static DEVICE void computeSums(PackedView<T> x, View<T> u, View<T> v, T *nums, T *dens, Terms<T> terms) {
		if constexpr (Fused::B::Fits) {
			T num[K / 8][4] = {}, den[K / 8][4] = {}, columnSum = 0;
			const bool computesColumnSum = KL && blockIdx.x == 0 && threadIdx.x < K;
			Fused::traverse(x, u, v, [&](auto &p, auto &q, int row, int col, auto &rowsOfV) {
				KL ? terms.computeKL(p, q) : terms.computeMasked(p, q, row, col);
				accumulate(num, LeftOperand<M, StageTiles>(p), rowsOfV, [] {});
				if (!KL) accumulate(den, LeftOperand<M, StageTiles>(q), rowsOfV, [] {});
			}, [&](auto &rowsOfV) { if (computesColumnSum) columnSum += rowsOfV.columnSum(threadIdx.x); });

			const int row = Fused::B::firstTileRow(blockIdx.x);
			storeFragments(num, Split::getPartialSum(nums, u.rows, u.cols), row, 0);
			if (!KL) storeFragments(den, Split::getPartialSum(dens, u.rows, u.cols), row, 0);
			if (computesColumnSum && threadIdx.x < 8 * u.cols) dens[blockIdx.y * 8 * u.cols + threadIdx.x] = columnSum;
		}
	}
};

template <class M, int K, int Warps, int Resident> using FusedKL = Fused<M, K, Warps, Resident, true>;

#define PARAMS(T) VIEW_PARAMS(T, x), VIEW_PARAMS(T, u), VIEW_PARAMS(T, v), T *num, T *den, TERMS_PARAMS(T)
#define ARGS VIEW(x), VIEW(u), VIEW(v), num, den, TERMS

// The host selects the smallest K that is at least the rank.
#define VARIANTS(VARIANT) \
	VARIANT(FusedKL, TF32, 16, 8, 3) VARIANT(Fused, TF32, 16, 8, 2) \
	VARIANT(FusedKL, TF32, 32, 8, 2) VARIANT(Fused, TF32, 32, 8, 2) \
	VARIANT(FusedKL, TF32, 64, 8, 2) VARIANT(Fused, TF32, 64, 8, 1) \
	VARIANT(FusedKL, TF32, 96, 8, 1) VARIANT(Fused, TF32, 96, 8, 1) \
	VARIANT(FusedKL, TF32, 128, 8, 1) VARIANT(Fused, TF32, 128, 8, 1) \
	VARIANT(FusedKL, TF32, 160, 8, 1) VARIANT(Fused, TF32, 160, 8, 1) \
	VARIANT(FusedKL, TF32, 192, 8, 1) \
	VARIANT(FusedKL, Single, 8, 8, 2) VARIANT(Fused, Single, 8, 8, 2) \
	VARIANT(FusedKL, Single, 16, 8, 2) VARIANT(Fused, Single, 16, 8, 2) \
	VARIANT(FusedKL, Single, 32, 8, 2) VARIANT(Fused, Single, 32, 8, 1) \
	VARIANT(FusedKL, Single, 64, 8, 1) VARIANT(Fused, Single, 64, 8, 1) \
	VARIANT(FusedKL, Single, 96, 8, 1) \
	VARIANT(FusedKL, Double, 8, 8, 1) VARIANT(Fused, Double, 8, 8, 1) \
	VARIANT(FusedKL, Double, 16, 8, 1) VARIANT(Fused, Double, 16, 8, 1) \
	VARIANT(FusedKL, Double, 32, 8, 1) VARIANT(Fused, Double, 32, 8, 1) \
	VARIANT(FusedKL, Double, 48, 8, 1) VARIANT(Fused, Double, 48, 8, 1) \
	VARIANT(FusedKL, Double, 64, 8, 1)
DEFINE_VARIANTS
