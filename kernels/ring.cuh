// A ring buffer of asynchronous copies, which loads the large matrix into shared memory.
//
// A stage is 32 columns of the warp's 16 rows. Each warp has its own ring, so it needs no
// block barrier. (Hopper's bulk copies are slower at this size.)
#pragma once
#include "packed.cuh"

constexpr int StageTiles = 4;
template <class T> using WarpStage = T[StageTiles][2][TileSize];

// copyAsync starts copying 16 bytes to shared memory, or zeros unless inside is set. Before Ampere it is synchronous.
DEVICE void copyAsync(void *to, const void *from, bool inside) {
#if __CUDA_ARCH__ >= 800
	asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(unsigned(__cvta_generic_to_shared(to))), "l"(from), "r"(inside ? 16 : 0) : "memory");
#else
	*static_cast<uint4 *>(to) = inside ? *static_cast<const uint4 *>(from) : uint4{};
#endif
}

// StageIterator iterates over the stages of a that start at tile (row, col), up to the given number.
template <class T> struct StageIterator {
	// A warp copies 512 bytes at a time: a tile of doubles, two of floats, or a tile of cells.
	static constexpr int TileBytes = TileSize * sizeof(T), PerTile = TileBytes / 16, TilesAtOnce = 32 / PerTile, Pieces = 4 / TilesAtOnce;
	const int plain, to = keepInRegister(16 * lane());
	const char *next;
	int pieces, bytes;               // for each 2×2 group of tiles: this lane's copies, and the size of the first row or plane
	int rowStep, colStep, secondStep; // in tiles; secondStep leads to the second column or plane
	int rowsLeft, colsLeft;

	DEVICE StageIterator(const PackedView<T> &a, int row, int col, int stages)
	    : plain(keepInRegister(a.encoding == Plain)), rowStep(a.rowStep), colStep(a.colStep), colsLeft(min(a.cols - col, stages * StageTiles)) {
		if (a.encoding == Plain) {
			row += lane() / PerTile;
			next = offsetBytes<char>(a.tile(row, col), to % TileBytes);
			pieces = Pieces, bytes = 2 * TileBytes, secondStep = colStep;
		} else {
			next = a.cells(row, col) + to;
			pieces = sizeof(T) == 4 && a.encoding == Planes ? 2 : to < a.tileBytes(), bytes = a.tileBytes(), secondStep = a.pitch();
		}
		rowsLeft = keepInRegister(a.rows - row), pieces = keepInRegister(pieces);
	}

	// copy starts copying the next stage, with 0 for entries outside a.
	DEVICE void copy(WarpStage<T> &stage) {
		UNROLL for (int j = 0; j < StageTiles; j += 2) {
			UNROLL for (int piece = 0; piece < Pieces; piece++) {
				const int h = piece * TilesAtOnce % 2, second = piece * TilesAtOnce / 2;
				const char *from = next + long(rowStep) * (h * TileBytes) + long(secondStep) * (second * TileBytes);
				if (piece < pieces) copyAsync(offsetBytes<char>(stage[j + second][h], to), from, h < rowsLeft && second * plain < colsLeft);
			}
			next += long(colStep) * bytes, colsLeft -= 2;
		}
	}
};

// Ring is a warp's queue of stages. Call push Depth times, and then alternate pop and push.
template <class T, int Depth> struct Ring {
	WarpStage<T> *slots;
	int slot = 0;

	// push enqueues the next stage of source. Past the end of source, it enqueues an empty
	// stage, which must not be popped.
	DEVICE void push(StageIterator<T> &source) {
		if (source.colsLeft > 0) source.copy(slots[slot]);
#if __CUDA_ARCH__ >= 800
		asm volatile("cp.async.commit_group;" ::: "memory");
#endif
		slot = slot + 1 == Depth ? 0 : slot + 1;
	}

	// pop waits for the oldest stage, and reads it into fragments.
	DEVICE void pop(T (&fragments)[StageTiles][4], const FragmentReader<T> &reader) {
#if __CUDA_ARCH__ >= 800
		asm volatile("cp.async.wait_group %0;" ::"n"(Depth - 1) : "memory");
#endif
		__syncwarp();
		reader.read(fragments, slots[slot]);
		__syncwarp();
	}
};
