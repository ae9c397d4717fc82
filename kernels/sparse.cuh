// A traversal of the stored entries of X, for the kernels of a sparse factorization.
//
// Lanes threads share one SELL slot of X. Each thread processes one quad of the components in each
// of Rounds rounds, so the loads of a row of V are coalesced. The threads process Batch entries
// at a time: each reads one entry, they exchange the column indices, and each obtains S at its
// own entry. With Rounds = 0 the traversal is Wide: it takes as many rounds as the rank needs,
// and keeps nothing in registers between them.
//
// V is row-major with pitch quads in a row, and its row 0 is zeros. The warps of a block start
// together on rows of similar length, so they advance through the columns together, and most
// loads of V hit the L1 cache.
#pragma once
#include "sell.cuh"

#define TRAVERSAL_PARAMS(T) const Sell *x, VIEW_PARAMS(T, u), const Quad<T> *v, long pitch
#define TRAVERSAL *x, VIEW(u), v, int(pitch)

// quadAt returns components 4·quad to 4·quad + 3 of a row of a tiled matrix.
template <class T> DEVICE Quad<T> &quadAt(const View<T> &a, int row, int quad) { return *reinterpret_cast<Quad<T> *>(&a(row, 4 * quad)); }

template <class T> DEVICE Quad<T> readOnly(const Quad<T> *from) {
	Quad<T> q;
	UNROLL for (int i = 0; i < sizeof q / 16; i++) reinterpret_cast<float4 *>(&q)[i] = __ldg(reinterpret_cast<const float4 *>(from) + i);
	return q;
}

template <class T, int Lanes, int Rounds> struct Traversal {
	static constexpr bool Wide = Rounds == 0;
	static constexpr int RegisterRounds = Wide ? 1 : Rounds, MaxBatch = (RegisterRounds == 1 ? 32 : 16) / sizeof(T), Batch = Lanes < MaxBatch ? Lanes : MaxBatch;
	const int slot = ((long)blockIdx.x * blockDim.x + threadIdx.x) / Lanes, member = lane() % Lanes;
	const View<T> u;
	const Quad<T> *v;
	const int pitch, quads;
	int row = -1; // the row of X, or −1 for an empty slot
	int col;      // the 1-based column of this thread's entry of the batch; 0 for padding
	T value;

	DEVICE Traversal(const Sell &x, View<T> u, const Quad<T> *v, int pitch) : u(u), v(v), pitch(pitch), quads(2 * u.cols), c(x.c) {
		if (slot < x.slots) {
			const long offset = x.getOffset(slot) + member % Batch * c;
			row = x.owners[slot] - 1, left = x.steps(slot) - member % Batch;
			indices = x.indices + offset, values = static_cast<const T *>(x.values) + offset;
		}
		fetch();
		UNROLL for (int round = 0; round < Rounds; round++) quadsOfU[round] = loadU(round * Lanes + member);
	}

	// next advances to the next batch. It returns false when no slot of the warp has one.
	DEVICE bool next() {
		if (!__any_sync(~0u, left > 0)) return false;
		col = nextCol, value = nextValue;
		left -= Batch, indices += Batch * c, values += Batch * c;
		fetch();
		if (!Wide) gather(member);
		return true;
	}

	// computeModel returns S at this thread's entry, computed in type Sum.
	template <class Sum> DEVICE Sum computeModel() {
		Sum dots[Batch] = {};
		forEachLoadedQuad([&](int round, int quad) {
			const Quad<T> local = Wide ? loadU(quad) : quadsOfU[Wide ? 0 : round];
			UNROLL for (int b = 0; b < Batch; b++)
				UNROLL for (int i = 0; i < 4; i++) dots[b] += Sum(local.v[i]) * Sum(rows[Wide ? 0 : round][b].v[i]);
		});
		// Each step halves the entries that a thread holds, and doubles the lanes that their sums cover.
		UNROLL for (int half = Batch / 2; half > 0; half /= 2)
			UNROLL for (int b = 0; b < half; b++) {
				const bool upper = member & half;
				dots[b] = (upper ? dots[b + half] : dots[b]) + __shfl_xor_sync(~0u, upper ? dots[b] : dots[b + half], half);
			}
		UNROLL for (int gap = Batch; gap < Lanes; gap *= 2) dots[0] += __shfl_xor_sync(~0u, dots[0], gap);
		return dots[0];
	}

	// forEachRound calls visit(round, quad) for each of this thread's quads.
	template <class Visit> DEVICE void forEachRound(Visit visit) const {
		UNROLL for (int round = 0; round < Rounds; round++) visit(round, round * Lanes + member);
		for (int round = 0; Wide && round * Lanes < quads; round++) visit(round, round * Lanes + member);
	}

	// forEachLoadedQuad is forEachRound with that quad of V in registers for the whole batch. The
	// quad may lie beyond the rank.
	template <class Visit> DEVICE void forEachLoadedQuad(Visit visit) {
		forEachRound([&](int round, int quad) {
			if (Wide) gather(quad);
			visit(round, quad);
		});
	}

	// add adds each entry's term times its quad of V to sum.
	DEVICE void add(Quad<T> &sum, int round, const T (&terms)[Batch]) const {
		UNROLL for (int b = 0; b < Batch; b++)
			UNROLL for (int i = 0; i < 4; i++) sum.v[i] += terms[b] * rows[Wide ? 0 : round][b].v[i];
	}

	// allGather gives every thread of the slot the local value of each entry of the batch.
	template <class Any> static DEVICE void allGather(Any (&all)[Batch], Any local) {
		UNROLL for (int b = 0; b < Batch; b++) all[b] = __shfl_sync(~0u, local, b, Lanes);
	}

private:
	const int c;
	const int *indices = nullptr;
	const T *values = nullptr;
	int left = 0, nextCol; // left counts the remaining steps, from this thread's next entry
	T nextValue;
	Quad<T> quadsOfU[RegisterRounds], rows[RegisterRounds][Batch];

	DEVICE void fetch() {
		nextCol = 0, nextValue = 0;
		if (left > 0) nextCol = streamed(indices), nextValue = streamed(values);
	}

	DEVICE Quad<T> loadU(int quad) const { return row >= 0 && quad < quads ? quadAt(u, row, quad) : Quad<T>{}; }

	// gather loads the rows of V for the batch, starting at the given quad. A thread beyond
	// the rank loads the last quad again.
	DEVICE void gather(int quad) {
		int cols[Batch];
		allGather(cols, col);
		UNROLL for (int round = 0; round < RegisterRounds; round++) {
			const Quad<T> *first = v + min(quad + round * Lanes, quads - 1);
			UNROLL for (int b = 0; b < Batch; b++) {
				const Quad<T> *row; // computed in one instruction, where the compiler uses four
				asm("mad.wide.u32 %0, %1, %2, %3;" : "=l"(row) : "r"(cols[b]), "r"(pitch * int(sizeof *v)), "l"(first));
				rows[round][b] = readOnly(row);
			}
		}
	}
};

// A .cu file lists its variants in TRAVERSALS(EACH, ...), as EACH(lanes, rounds, ...) in order of increasing
// width. The last must be wide. DEFINE_TRAVERSALS defines their table for the host.
#define TRAVERSAL_ENTRY(Lanes, Rounds, ...) {Lanes, Rounds},
#define DEFINE_TRAVERSALS extern "C" { __device__ int traversals[][2] = {TRAVERSALS(TRAVERSAL_ENTRY)}; }
