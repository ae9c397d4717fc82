// The multiplicative update of one entry: the CUDA counterpart of backend.Step.
#pragma once
#include "scalar.cuh"

template <class T> struct Step {
	T beta, gamma, equalizingWeight, factorFloor, ratioCap;

	DEVICE T operator()(T u, T num, T den) const {
		if (u == 0 || num == 0) return 0;
		const T q = fmin(quotient(num, den), ratioCap);
		T multiplier = gamma == 1 ? q : gamma == T(0.5) ? sqrt(q) : pow(q, gamma);
		if (equalizingWeight > 0) multiplier += equalizingWeight * (equalizing(q) - multiplier);
		return fmax(u * multiplier, factorFloor);
	}

	DEVICE T equalizing(T q) const {
		if (beta == 0) return q;
		if (beta == 2) return fmax(2 * q - 1, T(0));
		const T root = beta < 1 ? 4 * q / (sqrt(1 + 8 * q) + 1) : fmax(sqrt(fmax(12 * q - 3, T(0))) - 1, T(0)) / 2;
		return root * root;
	}
};
