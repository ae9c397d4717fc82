// The group of thread blocks that works on one run. The launch is cooperative, so all
// blocks are resident and may wait for each other.
#pragma once
#include "sum.cuh"

constexpr int Threads = 128;

struct BlockGroup {
	int blockIndex, size;
	unsigned *arrivals;
	unsigned expected = 0;

	DEVICE int thread() const { return blockIndex * Threads + threadIdx.x; }
	DEVICE int threads() const { return size * Threads; }

	// getFirstRow returns the first row of the given block's partition of rows.
	DEVICE int getFirstRow(int rows, int block) const { return unsigned(rows) * block / size; }

	// synchronizeBlocks is a barrier and a memory fence for all threads of the group.
	DEVICE void synchronizeBlocks() {
		__syncthreads();
		if (size == 1) return;
		if (threadIdx.x == 0) {
			expected += size;
			asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(arrivals) : "memory");
			// Polling with an acquiring load would invalidate the L1 cache of co-resident blocks each time.
			unsigned arrived = 0;
			while (arrived < expected) asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(arrived) : "l"(arrivals) : "memory");
			asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(arrived) : "l"(arrivals) : "memory");
		}
		__syncthreads();
	}
};
