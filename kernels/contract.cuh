// The main loop of a matrix product, shared by kernels that use the result in different ways.
#pragma once
#include "block.cuh"
#include "mma.cuh"

// TileOrigin is the tile at which this warp's 16×N block of the result starts.
template <class B, int N> struct TileOrigin {
	int rowBlock, row, col;

	DEVICE explicit TileOrigin(int resultCols) {
		const int groups = (8 * resultCols + N - 1) / N;
		rowBlock = blockIdx.x / groups;
		row = B::firstTileRow(rowBlock);
		col = blockIdx.x % groups * (N / 8);
	}
};

// contract adds to sum the product of a and the loader's factor, over the given number of stages.
// push() must enqueue the next stage of a on the ring. inspect(operand) is called for each
// block of the factor while it is in shared memory.
template <class B, int Count, class T, class M, int N, bool Down, class Push, class Inspect>
DEVICE void contract(T (&sum)[Count][4], int stages, const PackedView<T> &a, Ring<T, B::Depth> &ring, Push push,
                     OperandLoader<M, N, B::Warps, Down> loader, Inspect inspect) {
	auto &operands = B::get().operands;
	const FragmentReader<T> reader(a);
	auto store = [&](int stage) {
		if constexpr (Down) loader.store(operands[stage & 1]);
		else loader.storeTransposed(operands[stage & 1]);
		fenceOperandWrites<M>();
		if (!B::UsesStaging) loader.fetch();
	};
	auto pushBoth = [&] {
		if constexpr (B::UsesStaging) loader.copyToStaging(B::get().stagingBuffer(ring.slot));
		push();
	};
	loader.fetch();
	for (int stage = 0; stage < B::Depth; stage++) pushBoth();
	store(0);
	for (int stage = 0; stage < stages; stage++) {
		T fragments[StageTiles][4];
		ring.pop(fragments, reader);
		if constexpr (B::UsesStaging) loader.loadFromStaging(B::get().stagingBuffer(ring.slot));
		const LeftOperand<M, StageTiles> left(fragments);
		__syncthreads();
		accumulate(sum, left, operands[stage & 1], [&] {
			if (stage + 1 < stages) store(stage + 1);
			pushBoth();
			inspect(operands[stage & 1]);
		});
	}
}
