// The shared memory layout and the work partition of a block that streams a matrix, and
// the table that describes such kernels to the host.
#pragma once
#include <type_traits>

#include "operand_loader.cuh"
#include "ring.cuh"

// The shared memory of a multiprocessor, on the smallest GPU of the target architecture.
constexpr int SharedBytes = (HAS_WGMMA ? 228 : HAS_TF32 ? 100 : 65) << 10;

struct Empty {};

// Block is the shared memory of Warps warps, each of which processes 16 rows. It has a ring for each
// warp, double-buffered Operands, and any Extra. Resident is the target number of blocks on a
// multiprocessor. If UsesStaging is set, each stage of the rings also has a staging buffer for an
// OperandLoader that moves down a factor of the given Width. Above a Width of 96 that gains nothing.
template <class M, class Operands, int Warps_, int Resident, int Width = 0, class Extra = Empty> struct Block {
	using T = typename M::T;
	static constexpr int Warps = Warps_;
	static constexpr int SpareBytes = SharedBytes / (HAS_WGMMA ? Resident : 1) - 1024 - 2 * int(sizeof(Operands)) - (std::is_empty_v<Extra> ? 0 : int(sizeof(Extra)));
	static constexpr int StageBytes = Warps * sizeof(WarpStage<T>), StagingBytes = 32 * Width * sizeof(T);
	static constexpr bool UsesStaging = HAS_WGMMA && sizeof(T) == 4 && Width > 0 && Width <= 96 && SpareBytes >= 2 * (StageBytes + StagingBytes);
	static constexpr int MaxDepth = SpareBytes / (StageBytes + UsesStaging * StagingBytes);
	static constexpr int Depth = MaxDepth < 1 || !HAS_TF32 ? 1 : MaxDepth < 4 ? MaxDepth : 4;
	static constexpr bool Fits = M::Available && MaxDepth >= 1;

	Operands operands[2];
	[[no_unique_address]] Extra extra;
	WarpStage<T> slots[Warps][Depth];

	static constexpr int bytes() { return Fits ? sizeof(Block) + UsesStaging * Depth * StagingBytes : 0; }
	static DEVICE Block &get() {
		extern __shared__ __align__(1024) char shared[];
		return *reinterpret_cast<Block *>(shared);
	}
	DEVICE Ring<T, Depth> ring() { return {slots[keepInRegister(warp())]}; }
	DEVICE Quad<T> *stagingBuffer(int slot) { return offsetBytes<Quad<T>>(this + 1, slot * StagingBytes); }
	// firstTileRow returns this warp's first row of tiles in the given block of rows.
	static DEVICE int firstTileRow(int block) { return 2 * (Warps * block + warp()); }
};

// Split is the range of a product's inner dimension that blockIdx.y processes (split-K), in stages.
// Each split writes its own partial sum, and update.cu adds those in order, so the result does
// not depend on the order in which blocks run.
struct Split {
	int firstTile, count;

	DEVICE explicit Split(int tiles) {
		const long stages = (tiles + StageTiles - 1) / StageTiles;
		const int first = stages * blockIdx.y / gridDim.y;
		firstTile = first * StageTiles;
		count = stages * (blockIdx.y + 1) / gridDim.y - first;
	}
	// getPartialSum returns this split's matrix in results, an array of matrices of rows × cols tiles.
	template <class T> static DEVICE View<T> getPartialSum(T *results, int rows, int cols) {
		return {results + (long)blockIdx.y * rows * cols * TileSize, {rows, cols}, {cols, false}};
	}
};

// KernelVariant describes one instantiation of a streaming kernel to the host. If it does
// not fit the GPU, shared is 0 and the kernel is empty.
struct KernelVariant {
	char name[32];
	int width, threads, shared;
};

// A .cu file defines a class template for each Family of kernels, with a Block B and a function run;
// the macros PARAMS(T) and ARGS, for run; and VARIANTS(VARIANT), a list of
// VARIANT(Family, M, width, warps, resident). DEFINE_VARIANTS then defines the kernels, which
// are named Family_M_width, and the table "variants".
#define VARIANT_KERNEL(Family, M, width, warps, resident) \
	extern "C" __global__ void __launch_bounds__(32 * warps, HAS_WGMMA ? resident : 1) Family##_##M##_##width(PARAMS(M::T)) { \
		Family<M, width, warps, resident>::run(ARGS); \
	}
#define VARIANT_ENTRY(Family, M, width, warps, resident) \
	{#Family "_" #M "_" #width, width, 32 * warps, Family<M, width, warps, resident>::B::bytes()},
#define DEFINE_VARIANTS \
	VARIANTS(VARIANT_KERNEL) \
	extern "C" { __device__ KernelVariant variants[] = {VARIANTS(VARIANT_ENTRY)}; }
