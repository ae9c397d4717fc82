// The mask of X: missing entries, which are NaN, and entry weights.
#pragma once
#include "ring.cuh"

#define MASK_PARAMS(T) VIEW_PARAMS(T, weights), long missing
#define MASK {VIEW(weights), missing != 0}

// The methods take one stage of a warp's fragments, starting at tile (row, col).
template <class T> struct Mask {
	View<T> weights; // a view like X's, or with null data
	bool missing;    // X may have a NaN

	// findMissing returns a bit mask of the missing entries of x.
	DEVICE unsigned findMissing(const T (&x)[StageTiles][4]) const {
		unsigned bits = 0;
		if (missing) {
			UNROLL for (int i = 0; i < 4 * StageTiles; i++) bits |= unsigned(isnan(x[i / 4][i % 4])) << i;
		}
		return bits;
	}

	DEVICE void clear(unsigned missingBits, T (&a)[StageTiles][4], T (&b)[StageTiles][4]) const {
		if (missing) {
			UNROLL for (int i = 0; i < 4 * StageTiles; i++)
				if (missingBits >> i & 1) a[i / 4][i % 4] = b[i / 4][i % 4] = 0;
		}
	}

	DEVICE void applyWeights(T (&a)[StageTiles][4], int row, int col) const {
		if (weights.data) forEachEntry(a, weights, row, col, [](T &v, T &weight) { v *= weight; });
	}

	// prefetch loads a stage's weights into the L2 cache.
	DEVICE void prefetch(int row, int col) const {
		row += lane() / 4 % 2, col += lane() / 8;
		if (weights.data && weights.has(row, col)) asm volatile("prefetch.global.L2 [%0];" ::"l"(weights.tile(row, col) + lane() % 4 * (TileSize / 4)));
	}
};
