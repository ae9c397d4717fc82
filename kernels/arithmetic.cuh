// The three arithmetic modes of a matrix product, and the layout of its operands.
#pragma once
#include "tile.cuh"

#define HAS_TF32 (__CUDA_ARCH__ >= 800)
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define HAS_WGMMA 1
#else
#define HAS_WGMMA 0
#endif

// toTF32 rounds v to the nearest TF32 number. A tensor core would truncate it, which is biased.
DEVICE float toTF32(float v) {
#if __CUDA_ARCH__ >= 900
	unsigned bits;
	asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(v));
	return __uint_as_float(bits);
#elif HAS_TF32
	return __uint_as_float((__float_as_uint(v) + 0x1000) & ~0x1fffu);
#else
	return v;
#endif
}

// An arithmetic mode represents an operand v as the sum of part(v, 0) to part(v, Parts − 1).

// TF32 computes one product of operands that are rounded to TF32.
struct TF32 {
	using T = float;
	static constexpr int Parts = 1;
	static constexpr bool Available = HAS_TF32;
	static DEVICE T part(T v, int) { return toTF32(v); }
};

// Single has the accuracy of float. It computes high·high + high·low + low·high in TF32,
// or one float product on a GPU that has no TF32 tensor cores.
struct Single {
	using T = float;
	static constexpr int Parts = HAS_TF32 ? 2 : 1;
	static constexpr bool Available = true;
	static DEVICE T part(T v, int which) { return which == 0 ? toTF32(v) : v - toTF32(v); }
};

struct Double {
	using T = double;
	static constexpr int Parts = 1;
	static constexpr bool Available = true;
	static DEVICE T part(T v, int) { return v; }
};

// LeftOperand is a warp's left operand, 16 × 8·Steps, in registers.
template <class M, int Steps> struct LeftOperand {
	typename M::T parts[M::Parts][Steps][4];

	DEVICE explicit LeftOperand(const typename M::T (&fragments)[Steps][4]) {
		UNROLL for (int p = 0; p < M::Parts; p++)
			UNROLL for (int s = 0; s < Steps; s++)
				UNROLL for (int i = 0; i < 4; i++) parts[p][s][i] = M::part(fragments[s][i], p);
	}
	DEVICE const typename M::T (&operator()(int part, int step) const)[4] { return parts[part][step]; }
};

// RightOperand is a block's right operand, Depth × N, in shared memory. It has wgmma's 128-byte
// swizzled layout: slabs of depth 32, each with one line of 32 entries for each column. The
// quads of a line are permuted by XOR with the line's index.
template <class M, int Depth, int N> struct alignas(1024) RightOperand {
	using T = typename M::T;
	T parts[M::Parts][(Depth + 31) / 32][N][32];

	// The hardware gives thread t the results of lines 2t and 2t+1. getLine maps columns t and t+4
	// to those lines, so that the result has the layout of a fragment.
	static DEVICE int getLine(int column) { return (column & ~7) + 2 * (column & 3) + ((column >> 2) & 1); }
	static DEVICE int inLine(int line, int depth) { return (depth & 31) ^ (4 * (line & 7)); }
	static DEVICE int getByteOffset(int depth, int line) { return (((depth >> 5) * N + line) * 32 + inLine(line, depth)) * sizeof(T); }

	DEVICE T &at(int part, int depth, int line) { return parts[part][depth >> 5][line][inLine(line, depth)]; }
	DEVICE Quad<T> &quad(int part, int depth, int line) { return reinterpret_cast<Quad<T> &>(at(part, depth, line)); }

	DEVICE T columnSum(int column) {
		T sum = 0;
		UNROLL for (int p = M::Parts - 1; p >= 0; p--)
			UNROLL for (int depth = 0; depth < Depth; depth += 4) {
				Quad<T> q = quad(p, depth, getLine(column));
				sum += (q.v[0] + q.v[1]) + (q.v[2] + q.v[3]);
			}
		return sum;
	}
};
