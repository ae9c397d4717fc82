// The terms of the multiplicative update, P = X∘S^(β−2) and Q = S^(β−1), within the limits of
// backend.Rule. Each function overwrites x with P. All but computeKL overwrite s with Q.
#pragma once
#include "mask.cuh"
#include "scalar.cuh"

#define TERMS_PARAMS(T) T exponent, T modelFloor, T termCap, MASK_PARAMS(T)
#define TERMS {{exponent, modelFloor, termCap}, MASK}

// Powers computes the terms without a mask.
template <class T> struct Powers {
	T exponent, modelFloor, termCap; // the exponent is β−1

	// computeKL is for β = 1 with no mask, where Q is all ones.
	template <int Count> DEVICE void computeKL(T (&x)[Count][4], T (&s)[Count][4]) const {
		applyToEntries(x, s, [](T &x, T &s) { x *= reciprocal(s); });
	}

	template <int Count> DEVICE void computeUnmasked(T (&x)[Count][4], T (&s)[Count][4]) const {
		if (exponent == 0)
			applyToEntries(x, s, [](T &x, T &s) { x *= reciprocal(s), s = 1; });
		else if (exponent == -1)
			applyToEntries(x, s, [](T &x, T &s) { s = reciprocal(s), x = x * s * s; });
		else if (exponent == T(-0.5))
			applyToEntries(x, s, [](T &x, T &s) { s = rsqrt(s), x = x * s * s * s; });
		else if (exponent == T(0.5))
			applyToEntries(x, s, [](T &x, T &s) { const T r = rsqrt(s); x *= r, s *= r; });
		else if (exponent == 1)
			applyToEntries(x, s, [](T &, T &) {});
		else if (exponent == 2)
			applyToEntries(x, s, [&](T &x, T &s) { x *= s, s = atMost(s * s, termCap); });
		else
			applyToEntries(x, s, [&](T &x, T &s) { x *= reciprocal(s), s = atMost(quickPower(s, exponent), termCap), x *= s; });
	}

private:
	template <int Count, class Rule> DEVICE void applyToEntries(T (&x)[Count][4], T (&s)[Count][4], Rule rule) const {
		UNROLL for (int j = 0; j < Count; j++)
			UNROLL for (int i = 0; i < 4; i++) {
				s[j][i] = atLeast(s[j][i], modelFloor);
				rule(x[j][i], s[j][i]);
				x[j][i] = atMost(x[j][i], termCap);
			}
	}
};

template <class T> struct Terms : Powers<T> {
	Mask<T> mask;

	// computeMasked computes the terms of the stage at tile (row, col), and applies any mask.
	DEVICE void computeMasked(T (&x)[StageTiles][4], T (&s)[StageTiles][4], int row, int col) const {
		const unsigned missingBits = mask.findMissing(x);
		this->computeUnmasked(x, s);
		if (!mask.missing && !mask.weights.data) return;
		mask.clear(missingBits, x, s);
		mask.applyWeights(x, row, col);
		mask.applyWeights(s, row, col);
		mask.prefetch(row, col + 2 * StageTiles);
	}
};
