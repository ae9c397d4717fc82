// The product A·V of a large matrix and a tall one, with N columns for each block. It computes
// X·V, VᵀV and U·(VᵀV) at β = 2, and P·V and Q·V at high ranks. A may be a transposed view.
//
// Grid: x over blocks of rows and, fastest, groups of N columns, so that blocks that read the
// same rows of A run together; y over splits. Each split writes one partial sum of out and,
// unless columnSums is null, of the column sums of V. If add is set, it adds to them instead.
#include "contract.cuh"

template <class M, int N, int Warps, int Resident> struct Product {
	using T = typename M::T;
	using B = Block<M, RightOperand<M, 32, N>, Warps, Resident, N>;

	static DEVICE void run(PackedView<T> a, View<T> v, T *out, T *columnSums, bool add) {
		if constexpr (B::Fits) {
			const TileOrigin<B, N> origin(v.cols);
			const Split split(a.cols);
			auto ring = B::get().ring();
			StageIterator<T> source(a, origin.row, split.firstTile, split.count);
			const int column = 8 * origin.col + threadIdx.x;
			const bool computesColumnSum = columnSums && origin.rowBlock == 0 && threadIdx.x < N && column < 8 * v.cols;

			T sum[N / 8][4] = {}, columnSum = 0;
			contract<B>(sum, split.count, a, ring, [&] { ring.push(source); },
			            OperandLoader<M, N, Warps, true>(v, split.firstTile, origin.col, split.count),
			            [&](auto &operand) { if (computesColumnSum) columnSum += operand.columnSum(threadIdx.x); });

			auto store = [add](T &local, T &stored) { add ? stored += local : stored = local; };
			forEachEntry(sum, Split::getPartialSum(out, a.rows, v.cols), origin.row, origin.col, store);
			if (computesColumnSum) store(columnSum, columnSums[blockIdx.y * 8 * v.cols + column]);
		}
	}
};

#define PARAMS(T) VIEW_PARAMS(T, a), VIEW_PARAMS(T, v), T *out, T *columnSums, long add
#define ARGS VIEW(a), VIEW(v), out, columnSums, add

#define VARIANTS(VARIANT) \
	VARIANT(Product, TF32, 32, 16, 1) \
	VARIANT(Product, TF32, 64, 16, 1) \
	VARIANT(Product, TF32, 80, 16, 1) \
	VARIANT(Product, TF32, 104, 16, 1) \
	VARIANT(Product, TF32, 128, 16, 1) \
	VARIANT(Product, Single, 8, 8, 2) \
	VARIANT(Product, Single, 16, 8, 2) \
	VARIANT(Product, Single, 32, 8, 2) \
	VARIANT(Product, Single, 64, 8, 1) \
	VARIANT(Product, Single, 104, 8, 1) \
	VARIANT(Product, Single, 128, 8, 1) \
	VARIANT(Product, Double, 8, 8, 2) \
	VARIANT(Product, Double, 16, 8, 2) \
	VARIANT(Product, Double, 32, 8, 2) \
	VARIANT(Product, Double, 48, 8, 1) \
	VARIANT(Product, Double, 64, 8, 1) \
	VARIANT(Product, Double, 80, 8, 1) \
	VARIANT(Product, Double, 104, 8, 1) \
	VARIANT(Product, Double, 128, 8, 1)
DEFINE_VARIANTS
