// (u, previous) ← (extrapolate(u, previous), u), with one thread for each quad. The momentum is
// read from memory, so that a graph can be replayed with new momenta.
#include "extrapolate.cuh"

#define KERNEL(T, precision) \
	extern "C" __global__ void extrapolate_##precision(const double *momentum, Quad<T> *u, Quad<T> *previous, long quads, Extrapolation kind, T floor) { \
		const long i = (long)blockIdx.x * blockDim.x + threadIdx.x; \
		if (i >= quads) return; \
		const Quad<T> current = u[i]; \
		Quad<T> next = previous[i]; \
		UNROLL for (int j = 0; j < 4; j++) next.v[j] = extrapolate<T>(current.v[j], next.v[j], *momentum, kind, floor); \
		u[i] = next, previous[i] = current; \
	}

KERNEL(float, f32)
KERNEL(double, f64)
