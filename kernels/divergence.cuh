// The β-divergence of a thread's entries. The formulas are those of objective.Divergence, which
// explains how they avoid cancellation.
#pragma once
#include "scalar.cuh"

// boxCox returns (r^a − 1)/a, given ln r.
template <class T> DEVICE T boxCox(T a, T logR) { return a == 0 ? logR : expm1(a * logR) * reciprocal(a); }

// scaledDivergence returns d(x|s)/s^β. The ratio r = x/s must not be so extreme that its powers overflow.
template <class T> DEVICE T scaledDivergence(T beta, T betaLess1, T r) {
	const bool low = beta < T(0.5);
	return fma(low ? T(1) : r, boxCox(low ? beta : betaLess1, log(r)), 1 - r) * reciprocal(low ? betaLess1 : beta);
}

// generalDivergence returns d(x|s) for any x and s. It is the slow path.
static __device__ __noinline__ double generalDivergence(double beta, double x, double s) {
	const double r = x / s;
	if (x == 0 && s == 0) return 0;
	if (r == 0) return beta > 0 ? quickPower(s, beta) / beta : INFINITY;
	if (beta > 1 && r > 2) return quickPower(x, beta) * (boxCox(1 - beta, log(r)) - quickPower(r, 1 - beta) * (1 - 1 / r)) / beta;
	if (s == 0) return INFINITY;
	return quickPower(s, beta) * scaledDivergence(beta, beta - 1, r);
}

template <class T> struct Divergence {
	double beta;
	T maxRatio; // for r between 1/maxRatio and maxRatio, every power of r stays in the range of T

	DEVICE explicit Divergence(double beta) : beta(beta), maxRatio(exp2f(48 / fmaxf(1, fmaxf(beta, 1 - beta)))) {}

	template <int Count> DEVICE double sum(T (&x)[Count][4], T (&s)[Count][4], T (&weights)[Count][4]) const {
		if (beta == 2) {
			const T squares = sumSquares<T>(x, s, weights);
			return (isfinite(squares) ? squares : sumSquares<double>(x, s, weights)) / 2;
		}
		if (beta == 1) return sumEntries(x, s, weights, [](T s, T r) { return r == 0 ? s : s * fma(r, log(r), 1 - r); });
		if (beta == 0) return sumEntries(x, s, weights, [](T, T r) { return r - 1 - log(r); });
		return sumEntries(x, s, weights, [b = T(beta), a = T(beta - 1)](T s, T r) { return quickPower(s, b) * (r == 0 ? reciprocal(b) : scaledDivergence(b, a, r)); });
	}

private:
	template <class Sum, int Count> static DEVICE Sum sumSquares(T (&x)[Count][4], T (&s)[Count][4], T (&weights)[Count][4]) {
		Sum squares = 0;
		UNROLL for (int i = 0; i < 4 * Count; i++) {
			const Sum difference = x[i / 4][i % 4] - s[i / 4][i % 4];
			squares += weights[i / 4][i % 4] * difference * difference;
		}
		return squares;
	}

	// sumEntries adds formula(s, r) over the entries without branching. If any ratio r is out of
	// range, it computes the sum again with generalDivergence.
	template <int Count, class Formula> DEVICE double sumEntries(T (&xs)[Count][4], T (&ss)[Count][4], T (&weights)[Count][4], Formula formula) const {
		T sum = 0;
		bool inRange = true;
		const bool allowsZero = T(beta) > 0;
		UNROLL for (int i = 0; i < 4 * Count; i++) {
			const T x = xs[i / 4][i % 4], s = ss[i / 4][i % 4], r = x * reciprocal(s), d = formula(s, r);
			sum += weights[i / 4][i % 4] * (x == s || d < 0 ? 0 : d);
			inRange &= x == s | r < maxRatio & r * maxRatio > 1 | r == 0 & allowsZero;
		}
		if (inRange) return sum;
		double slowSum = 0;
		UNROLL for (int i = 0; i < 4 * Count; i++) slowSum += weights[i / 4][i % 4] * fabs(generalDivergence(beta, xs[i / 4][i % 4], ss[i / 4][i % 4]));
		return slowSum;
	}
};
