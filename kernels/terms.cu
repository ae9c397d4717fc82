// Writes P and Q (terms.cuh) for a strip of X to memory, for product.cu. This is the half-step
// at ranks too high for fused.cu. No view may be transposed, and p and q are shaped like x.
// At β = 1 with no mask, q is null.
#include "model.cuh"
#include "terms.cuh"

template <class M, int N, int Warps, int Resident> struct WriteTerms : Model<M, N, Warps, Resident> {
	using T = typename M::T;

	static DEVICE void run(PackedView<T> x, View<T> w, View<T> h, T *p, T *q, Terms<T> terms) {
		WriteTerms::traverse(x, w, h, [&](auto &data, auto &model, int row, int col) {
			q ? terms.computeMasked(data, model, row, col) : terms.computeKL(data, model);
			storeFragments(data, Split::getPartialSum(p, x.rows, x.cols), row, col);
			if (q) storeFragments(model, Split::getPartialSum(q, x.rows, x.cols), row, col);
		});
	}
};

#define PARAMS(T) VIEW_PARAMS(T, x), VIEW_PARAMS(T, w), VIEW_PARAMS(T, h), T *p, T *q, TERMS_PARAMS(T)
#define ARGS VIEW(x), VIEW(w), VIEW(h), p, q, TERMS

// The host selects the largest N that fits the GPU.
#define VARIANTS(VARIANT) \
	VARIANT(WriteTerms, TF32, 128, 16, 1) \
	VARIANT(WriteTerms, Single, 128, 8, 1) \
	VARIANT(WriteTerms, Double, 64, 8, 1) \
	VARIANT(WriteTerms, Double, 128, 8, 1)
DEFINE_VARIANTS
