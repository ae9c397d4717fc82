// The β-divergence between X and W·Hᵀ, for β = 2 (half the squared Frobenius error), 1, 0 and
// any other value. Each block writes the sum over its part of X to its element of sums, and
// sumArrays adds those. No view may be transposed.
#include "divergence.cuh"
#include "low_rank.cuh"
#include "mask.cuh"
#include "model.cuh"
#include "sum.cuh"

template <class Traversal> struct Sum : Traversal {
	using T = typename Traversal::T;

	static DEVICE void run(PackedView<T> x, View<T> w, View<T> h, double *sums, double beta, Mask<T> mask) {
		const Divergence<T> divergence(beta);
		double sum = 0;
		Traversal::traverse(x, w, h, [&](auto &data, auto &model, int row, int col) {
			T weights[StageTiles][4];
			UNROLL for (int i = 0; i < 4 * StageTiles; i++) weights[i / 4][i % 4] = 1;
			mask.applyWeights(weights, row, col);
			mask.clear(mask.findMissing(data), data, model);
			sum += divergence.sum(data, model, weights);
		});
		sum = blockSum(sum, reinterpret_cast<double *>(&Traversal::B::get()));
		if (threadIdx.x == 0) sums[blockIdx.y * gridDim.x + blockIdx.x] = sum;
	}
};

template <class M, int N, int Warps, int Resident> using SumDivergence = Sum<Model<M, N, Warps, Resident>>;
template <class M, int K, int Warps, int Resident> using SumAtLowRank = Sum<LowRank<M, K, Warps, Resident>>;

#define PARAMS(T) VIEW_PARAMS(T, x), VIEW_PARAMS(T, w), VIEW_PARAMS(T, h), double *sums, double beta, MASK_PARAMS(T)
#define ARGS VIEW(x), VIEW(w), VIEW(h), sums, beta, MASK
#define VARIANTS(VARIANT) VARIANT(SumAtLowRank, Single, 32, 12, 1) VARIANT(SumDivergence, Single, 64, 8, 2) VARIANT(SumDivergence, Double, 64, 8, 1)
DEFINE_VARIANTS

// sumArrays writes the sum of array blockIdx.x to result. The arrays are consecutive, with count elements each.
extern "C" __global__ void sumArrays(const double *sums, long count, double *result) {
	__shared__ double scratch[32];
	double sum = 0;
	for (long i = threadIdx.x; i < count; i += blockDim.x) sum += sums[blockIdx.x * count + i];
	sum = blockSum(sum, scratch);
	if (threadIdx.x == 0) result[blockIdx.x] = sum;
}
