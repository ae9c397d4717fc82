// Fast scalar functions of nonnegative, normal numbers, in both precisions.
#pragma once
#include "tile.cuh"

DEVICE float reciprocal(float v) { return __fdividef(1, v); }

DEVICE double reciprocal(double v) {
	double r;
	asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(r) : "d"(v));
	const double e = fma(-v, r, 1.0); // the error, about 2^-20, which the next line cubes
	return fma(r, fma(e, e, e), r);
}

DEVICE float quickPower(float v, float exponent) { return exp2f(exponent * __log2f(v)); }
static __device__ __noinline__ double quickPower(double v, double exponent) { return exp2(exponent * log2(v)); }

// atLeast and atMost clamp v to limit, which must be a power of two. For a double they clamp only
// the high word, which has a relative error under 1e-6 and does not use the double-precision unit.
DEVICE float atLeast(float v, float limit) { return fmaxf(v, limit); }
DEVICE float atMost(float v, float limit) { return fminf(v, limit); }
DEVICE double atLeast(double v, double limit) { return __hiloint2double(max(__double2hiint(v), __double2hiint(limit)), __double2loint(v)); }
DEVICE double atMost(double v, double limit) { return __hiloint2double(min(__double2hiint(v), __double2hiint(limit)), __double2loint(v)); }

// quotient returns a/b for any signs, with 0/0 = 0.
template <class T> DEVICE T quotient(T a, T b) { return a == 0 && b == 0 ? 0 : a / b; }
