// Loads a factor into the right operand of a product, through registers. The loader rounds and
// transposes it, so global memory holds only one copy of the factor.
#pragma once
#include "arithmetic.cuh"
#include "ring.cuh"

// OperandLoader loads one block of a factor for each stage. If Down is set, it moves down the
// factor in blocks of 32×N. Otherwise it moves along the rows in blocks of N×32.
template <class M, int N, int Warps, bool Down> struct OperandLoader {
	using T = typename M::T;
	static constexpr int Rows = Down ? 32 : N, Cols = Down ? N : 32;
	// A warp loads one quad from each of 32 rows, and then repeats that at a stride of Gap.
	static constexpr int Gap = 4 * Warps, Loads = (N + Gap - 1) / Gap;
	const int r = lane() + (Down ? 0 : warp() / 8 * 32), c = 4 * (Down ? warp() : warp() % 8); // this thread's first quad
	const int inOperand = keepInRegister(RightOperand<M, Rows, Cols>::getByteOffset(r, RightOperand<M, Rows, Cols>::getLine(c)));
	const int inTransposed = keepInRegister(RightOperand<M, Cols, Rows>::getByteOffset(c, RightOperand<M, Cols, Rows>::getLine(r)));
	const T *next;
	int pitch, loadsLeft, stagesLeft; // the two counts exclude what lies outside the factor
	Quad<T> registers[Loads];

	// The factor v must not be transposed. The first block starts at tile (row, col).
	DEVICE OperandLoader(const View<T> &v, int row, int col, int stages) : pitch(v.rowStep) {
		row += r / 8, col += c / 8;
		next = v.tile(row, col) + inTile(r & 7, c & 4);
		const int tileCount = min(Down ? v.cols - col : v.rows - row, (N - (Down ? c : r) + 7) / 8);
		loadsLeft = (8 * tileCount + Gap - 1) / Gap;
		stagesLeft = min(stages, ((Down ? v.rows - row : v.cols - col) + StageTiles - 1) / StageTiles);
	}

	// fetch starts loading the next block into registers, with 0 for entries outside the factor.
	DEVICE void fetch() {
		UNROLL for (int i = 0; i < Loads; i++) {
			registers[i] = {};
			if (stagesLeft > 0 && i < loadsLeft) registers[i] = *reinterpret_cast<const Quad<T> *>(next + i * loadStep());
		}
		// Prefetching hides the memory latency of a narrow factor that is too tall for the cache.
		constexpr int PrefetchStages = 4;
		if (Down && Loads == 1 && stagesLeft > PrefetchStages && loadsLeft > 0) asm volatile("prefetch.global.L2 [%0];" ::"l"(next + PrefetchStages * stageStep()));
		next += stageStep(), stagesLeft--;
	}

	// A load returns only after earlier asynchronous copies, so fetch keeps a ring from running more
	// than one stage ahead. As an alternative, copyToStaging copies the next block together with the
	// ring's next stage. Call loadFromStaging after popping that stage.
	DEVICE void copyToStaging(Quad<T> *stagingBuffer) {
		static_assert(Down && sizeof(Quad<T>) == 16);
		forEachLoad([&](int i) { copyAsync(stagingBuffer + 8 * Gap * i + threadIdx.x, next + i * loadStep(), stagesLeft > 0 && i < loadsLeft); });
		next += stageStep(), stagesLeft--;
	}
	DEVICE void loadFromStaging(Quad<T> *stagingBuffer) {
		forEachLoad([&](int i) { registers[i] = stagingBuffer[8 * Gap * i + threadIdx.x]; });
	}

	// store writes the block as the operand Rows × Cols.
	DEVICE void store(RightOperand<M, Rows, Cols> &b) {
		static_assert(Down);
		forEachPart([&](int i, int p, Quad<T> q) {
			// Consecutive columns are two lines apart, and the XOR applies each line's swizzle.
			UNROLL for (int j = 0; j < 4; j++) *offsetBytes<T>(b.parts[p][0][i * Gap + 2 * j], inOperand ^ int(8 * j * sizeof(T))) = q.v[j];
		});
	}

	// storeTransposed writes the block as the operand Cols × Rows.
	DEVICE void storeTransposed(RightOperand<M, Cols, Rows> &b) {
		forEachPart([&](int i, int p, Quad<T> q) { offsetBytes<Quad<T>>(b.parts[p], inTransposed)[i * Gap * 8] = q; });
	}

private:
	DEVICE long stageStep() const { return (Down ? pitch : 1) * long(StageTiles * TileSize); }
	DEVICE long loadStep() const { return (Down ? 1 : pitch) * long(Gap / 8 * TileSize); }

	template <class Visit> DEVICE void forEachLoad(Visit visit) {
		UNROLL for (int i = 0; i < Loads; i++)
			if ((i + 1) * Gap <= N || (Down ? c : r) + i * Gap < N) visit(i);
	}

	template <class Visit> DEVICE void forEachPart(Visit visit) {
		forEachLoad([&](int i) {
			const T *v = registers[i].v;
			UNROLL for (int p = 0; p < M::Parts; p++) visit(i, p, {M::part(v[0], p), M::part(v[1], p), M::part(v[2], p), M::part(v[3], p)});
		});
	}
};
