// Sums over a warp and over a block, in a fixed order.
#pragma once
#include "tile.cuh"

// warpSum returns the sum of v over the lanes whose distance from the caller is a multiple of stride.
template <class T> DEVICE T warpSum(T v, int stride = 1) {
	UNROLL for (int gap = 16; gap >= stride; gap /= 2) v += __shfl_xor_sync(~0u, v, gap);
	return v;
}

// blockSum returns the sum of v over the block to thread 0. scratch needs one double for each warp.
DEVICE double blockSum(double v, double *scratch) {
	v = warpSum(v);
	__syncthreads();
	if (lane() == 0) scratch[warp()] = v;
	__syncthreads();
	if (threadIdx.x == 0)
		for (int w = 1; w < blockDim.x / 32; w++) v += scratch[w];
	return v;
}

// storeBlockSums writes the block's sum of values[i] to arrays[i·length + blockIdx.x], for the
// kernel sumArrays.
template <int Count> DEVICE void storeBlockSums(const double (&values)[Count], double *arrays, long length) {
	__shared__ double scratch[32];
	UNROLL for (int i = 0; i < Count; i++) {
		const double sum = blockSum(values[i], scratch);
		if (threadIdx.x == 0) arrays[i * length + blockIdx.x] = sum;
	}
}
