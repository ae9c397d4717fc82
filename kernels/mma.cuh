// c = a·b for a warp's 16 rows, with the fastest instruction that the GPU has.
#pragma once
#include <type_traits>

#include "arithmetic.cuh"
#include "wgmma.cuh"

template <class M> constexpr bool Asynchronous = HAS_WGMMA && sizeof(typename M::T) == 4;

#if HAS_TF32
// mma computes c += a·b for 8 columns and a depth of 8. b0 and b1 are the entries of line
// lane/4 at depths lane%4 and lane%4 + 4.
DEVICE void mma(float (&c)[4], const float (&a)[4], float b0, float b1) {
	asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
	    : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
	    : "r"(__float_as_uint(a[0])), "r"(__float_as_uint(a[2])), "r"(__float_as_uint(a[1])), "r"(__float_as_uint(a[3])),
	      "r"(__float_as_uint(b0)), "r"(__float_as_uint(b1)));
}

DEVICE void mma(double (&c)[4], const double (&a)[4], double b0, double b1) {
#if __CUDA_ARCH__ >= 900
	asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
	    : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
	    : "d"(a[0]), "d"(a[2]), "d"(a[1]), "d"(a[3]), "d"(b0), "d"(b1));
#else
	UNROLL for (int e = 0; e < 2; e++)
		UNROLL for (int h = 0; h < 2; h++)
			asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
			    : "+d"(c[2 * h]), "+d"(c[2 * h + 1]) : "d"(a[2 * h + e]), "d"(e ? b1 : b0));
#endif
}
#endif

// ReusedOperand is a left operand of many products. It stays in registers, except for wgmma:
// before CUDA 13.3, ptxas can reassign the registers of an operand that is still live after
// its product.
template <class M, int Steps, int Warps, bool = Asynchronous<M>> struct ReusedOperand : LeftOperand<M, Steps> {
	struct Storage {};
	DEVICE ReusedOperand(const typename M::T (&fragments)[Steps][4], Storage &) : LeftOperand<M, Steps>(fragments) {}
};

#if HAS_WGMMA
// makeDescriptor returns the wgmma descriptor of a depth of 8 of b, starting at the given line.
template <class M, int Depth, int N> DEVICE unsigned long makeDescriptor(RightOperand<M, Depth, N> &b, int part, int depth, int line = 0) {
	return makeDescriptor(&b.at(0, 0, 0) + 32 * line) + (&b.at(part, depth, 0) - &b.at(0, 0, 0)) / 4;
}

// The wgmma specialization is in shared memory. Call fenceOperandWrites and a barrier before using it.
template <class M, int Steps, int Warps> struct ReusedOperand<M, Steps, Warps, true> {
	using Storage = RightOperand<M, 8 * Steps, 16 * Warps>; // one line for each row
	Storage &storage;
	int firstLine; // of this warp's warpgroup

	DEVICE ReusedOperand(const float (&fragments)[Steps][4], Storage &storage) : storage(storage), firstLine(64 * __shfl_sync(~0u, warp() / 4, 0)) {
		UNROLL for (int p = 0; p < M::Parts; p++)
			UNROLL for (int s = 0; s < Steps; s++)
				UNROLL for (int i = 0; i < 4; i++)
					storage.at(p, 8 * s + lane() % 4 + 4 * (i % 2), 16 * warp() + lane() / 4 + 8 * (i / 2)) = M::part(fragments[s][i], p);
	}
	DEVICE unsigned long operator()(int part, int step) const { return makeDescriptor(storage, part, 8 * step, firstLine); }
};
#endif

// multiplyStep computes c = a·b, or c += a·b if add is set, over depth to depth + 7 of one part of b.
#if HAS_WGMMA
template <class M, int Depth, int N, class A>
DEVICE void multiplyStep(float (&c)[N / 8][4], const A &a, RightOperand<M, Depth, N> &b, int part, int depth, bool add) {
	wgmma<N>(c, a, makeDescriptor(b, part, depth), add);
}
#endif

template <class M, int Depth, int N, class T, class = std::enable_if_t<!Asynchronous<M>>>
DEVICE void multiplyStep(T (&c)[N / 8][4], const T (&a)[4], RightOperand<M, Depth, N> &b, int part, int depth, bool add) {
	if (!add) {
		UNROLL for (int j = 0; j < N / 8; j++) c[j][0] = c[j][1] = c[j][2] = c[j][3] = 0;
	}
	const int g = lane() >> 2, t = lane() & 3;
#if HAS_TF32
	UNROLL for (int j = 0; j < N / 8; j++) mma(c[j], a, b.at(part, depth + t, 8 * j + g), b.at(part, depth + t + 4, 8 * j + g));
#else
	UNROLL for (int e = 0; e < 2; e++) {
		T rows[2][4];
		UNROLL for (int i = 0; i < 8; i++) rows[i / 4][i % 4] = __shfl_sync(~0u, a[2 * (i / 4) + e], 4 * g + i % 4);
		UNROLL for (int j = 0; j < N / 8; j++)
			UNROLL for (int i = 0; i < 4; i++) {
				const Quad<T> column = b.quad(part, depth + 4 * e, 8 * j + 2 * t + i % 2);
				UNROLL for (int d = 0; d < 4; d++) c[j][i] += rows[i / 2][d] * column.v[d];
			}
	}
#endif
}

// multiply computes c = a·b, or c += a·b if add is set. Every warp of the block must call it.
// It calls work, which must not access c, a or b, while an asynchronous product runs.
template <class M, int Depth, int N, class T, class A, class Work>
DEVICE void multiply(T (&c)[N / 8][4], const A &a, RightOperand<M, Depth, N> &b, bool add, Work work) {
	if constexpr (Asynchronous<M>) beginProducts(c);
	// The small terms go first, since a tensor core truncates each running sum.
	if constexpr (M::Parts == 2) {
		UNROLL for (int s = 0; s < Depth / 8; s++) {
			multiplyStep(c, a(1, s), b, 0, 8 * s, add || s > 0);
			multiplyStep(c, a(0, s), b, 1, 8 * s, true);
		}
	}
	UNROLL for (int s = 0; s < Depth / 8; s++) multiplyStep(c, a(0, s), b, 0, 8 * s, add || s > 0 || M::Parts == 2);
	if constexpr (Asynchronous<M>) commitProducts();
	work();
	if constexpr (Asynchronous<M>) awaitProducts(c);
}

// accumulate computes sum += a·b, and calls work as multiply does. In Single, each product is
// added with rounding to nearest: a long chain of the tensor cores' truncated sums would
// be too low by 1e-4.
template <class M, int Steps, int N, class T, class Work>
DEVICE void accumulate(T (&sum)[N / 8][4], const LeftOperand<M, Steps> &a, RightOperand<M, 8 * Steps, N> &b, Work work) {
	if constexpr (M::Parts == 1) {
		multiply(sum, a, b, true, work);
	} else {
		T c[N / 8][4];
		multiply(c, a, b, false, work);
		UNROLL for (int j = 0; j < N / 8; j++)
			UNROLL for (int i = 0; i < 4; i++) sum[j][i] += c[j][i];
	}
}

// fenceOperandWrites makes a thread's writes to a RightOperand visible to wgmma after the next
// barrier. It waits for the thread's pending loads, so start new loads after it.
template <class M> DEVICE void fenceOperandWrites() {
	if constexpr (Asynchronous<M>) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}
