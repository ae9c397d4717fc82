// Hopper's asynchronous TF32 product. The four warps of a warpgroup issue it together.
#pragma once
#include "tile.cuh"

// makeDescriptor returns the descriptor of a depth of 8 of a RightOperand, starting at first.
DEVICE unsigned long makeDescriptor(const float *first) {
	constexpr unsigned long swizzle128 = 1ul << 62, eightLines = (1024ul >> 4) << 32, unusedStride = 1ul << 16;
	return swizzle128 | eightLines | unusedStride | __cvta_generic_to_shared(first) >> 4;
}

#define SUMS(j) "+f"(c[j][0]), "+f"(c[j][1]), "+f"(c[j][2]), "+f"(c[j][3])
#define WGMMA(n, cRegisters, aRegisters, bRegister, addRegister, ...) \
	asm volatile("{.reg .pred p; setp.ne.b32 p, " addRegister ", 0;\n" \
	             "wgmma.mma_async.sync.aligned.m64n" #n "k8.f32.tf32.tf32 " \
	             "{" cRegisters "}, {" aRegisters "}, " bRegister ", p, 1, 1;}" \
	             : __VA_ARGS__ \
	             : "r"(__float_as_uint(a[0])), "r"(__float_as_uint(a[2])), "r"(__float_as_uint(a[1])), \
	               "r"(__float_as_uint(a[3])), "l"(b), "r"(int(add)))

// wgmma starts c = a·b, or c += a·b if add is set, for N columns and a depth of 8.
template <int N> DEVICE void wgmma(float (*c)[4], const float (&a)[4], unsigned long b, bool add) {
	constexpr int Width = N >= 64 ? 64 : N >= 32 ? 32 : N >= 16 ? 16 : 8;
	if constexpr (Width == 8)
		WGMMA(8, "%0, %1, %2, %3", "%4, %5, %6, %7", "%8", "%9",
		      SUMS(0));
	else if constexpr (Width == 16)
		WGMMA(16, "%0, %1, %2, %3, %4, %5, %6, %7", "%8, %9, %10, %11", "%12", "%13",
		      SUMS(0), SUMS(1));
	else if constexpr (Width == 32)
		WGMMA(32, "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15", "%16, %17, %18, %19", "%20", "%21",
		      SUMS(0), SUMS(1), SUMS(2), SUMS(3));
	else
		WGMMA(64, "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
		      "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31", "%32, %33, %34, %35", "%36", "%37",
		      SUMS(0), SUMS(1), SUMS(2), SUMS(3), SUMS(4), SUMS(5), SUMS(6), SUMS(7));
	if constexpr (N > Width) wgmma<N - Width>(c + Width / 8, a, b + (Width * 128 >> 4), add);
}

// This overload also reads a from shared memory. N must be 32.
template <int N> DEVICE void wgmma(float (*c)[4], unsigned long a, unsigned long b, bool add) {
	static_assert(N == 32);
	asm volatile("{.reg .pred p; setp.ne.b32 p, %18, 0;\n"
	             "wgmma.mma_async.sync.aligned.m64n32k8.f32.tf32.tf32 "
	             "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}, %16, %17, p, 1, 1;}"
	             : SUMS(0), SUMS(1), SUMS(2), SUMS(3) : "l"(a), "l"(b), "r"(int(add)));
}

#undef WGMMA
#undef SUMS

// fenceRegisters prevents the compiler from moving a use of c across this point.
template <int Count> DEVICE void fenceRegisters(float (&c)[Count][4]) {
	UNROLL for (int j = 0; j < Count; j++)
		UNROLL for (int i = 0; i < 4; i++) asm volatile("" : "+f"(c[j][i])::"memory");
}

// Issue the products into c between beginProducts and commitProducts. c can be read after
// awaitProducts.
template <int Count> DEVICE void beginProducts(float (&c)[Count][4]) {
	fenceRegisters(c);
	asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

DEVICE void commitProducts() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int Count> DEVICE void awaitProducts(float (&c)[Count][4]) {
	asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
	fenceRegisters(c);
}
