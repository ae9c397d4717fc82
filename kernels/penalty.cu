// The norms of a factor's columns, and the penalty coefficients that depend on them.
#include "unit_norm_penalty.cuh"

// computeNorms writes the Norms of each column over one slice of rows (blockIdx.y).
// Grid: x over columns of tiles. Block: 256 threads, as 32 rows by 8 columns.
template <class T> DEVICE void computeNorms(View<T> u, Norms *slices) {
	__shared__ Norms rows[32][8];
	const int r = threadIdx.x / 8, c = threadIdx.x % 8;
	Norms local = {};
	_Pragma("unroll 4") for (int row = 4 * blockIdx.y + r / 8; row < u.rows; row += 4 * gridDim.y) {
		const double v = u.tile(row, blockIdx.x)[inTile(r % 8, c)];
		local.sum += v, local.squares += v * v;
	}
	rows[r][c] = local;
	__syncthreads();
	if (r > 0) return;
	for (int i = 1; i < 32; i++) local.sum += rows[i][c].sum, local.squares += rows[i][c].squares;
	slices[(blockIdx.y * gridDim.x + blockIdx.x) * 8 + c] = local;
}

#define KERNELS(T, precision) \
	extern "C" __global__ void computeNorms_##precision(VIEW_PARAMS(T, u), Norms *slices) { computeNorms<T>(VIEW(u), slices); } \
	extern "C" __global__ void computeUnitNormPenalty_##precision(T *l1, T *l2, long columns, const T *givenL1, const T *givenL2, const Norms *ofPenalized, \
	                                            const Norms *ofPartner, long slices, long isPartnerUpdate, long firstUnitNormColumn, double floor, double cap) { \
		computeUnitNormPenalty(blockIdx.x * blockDim.x + threadIdx.x, l1, l2, columns, givenL1, givenL2, ofPenalized, ofPartner, slices, isPartnerUpdate, firstUnitNormColumn, floor, cap); \
	}

KERNELS(float, f32)
KERNELS(double, f64)
