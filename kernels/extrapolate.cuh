// The CUDA counterpart of backend.Rule.Extrapolate.
#pragma once
#include "tile.cuh"

enum Extrapolation : long { None, Rising, Bounded, Projected };

template <class T> DEVICE T extrapolate(T u, T previous, T momentum, Extrapolation kind, T floor) {
	const T v = u + momentum * (u - previous);
	if (u >= previous) return v;
	if (kind == Rising || u == 0) return u;
	if (kind == Bounded) return fmax(u / (1 + momentum * (1 - u / previous)), floor);
	return v < floor ? 0 : v;
}
