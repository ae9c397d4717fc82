// A traversal of X together with the model S = W·Hᵀ, for any rank. S stays in registers.
// Grid: x over blocks of rows and, fastest, groups of N columns.
#pragma once
#include "contract.cuh"

template <class M, int N, int Warps, int Resident> struct Model {
	using T = typename M::T;
	using B = Block<M, RightOperand<M, 32, N>, Warps, Resident>;

	// traverse calls visit(x, s, row, col) for each stage of this warp's block, with the
	// fragments of X and S that start at tile (row, col). Outside X both are 0.
	template <class Visit> static DEVICE void traverse(PackedView<T> x, View<T> w, View<T> h, Visit visit) {
		if constexpr (B::Fits) {
			const TileOrigin<B, N> origin(x.cols);
			const int rankStages = (w.cols + StageTiles - 1) / StageTiles;
			auto ring = B::get().ring();
			// X is enqueued on the ring after W, so that it has arrived when S is ready.
			StageIterator<T> fromW(w, origin.row, 0, rankStages), fromX(x, origin.row, origin.col, N / 32);
			T s[N / 8][4] = {};
			contract<B>(s, rankStages, PackedView<T>(w), ring, [&] { fromW.colsLeft > 0 ? ring.push(fromW) : ring.push(fromX); },
			            OperandLoader<M, N, Warps, false>(h, origin.col, 0, rankStages), [](auto &) {});

			const FragmentReader<T> reader(x);
			_Pragma("unroll 1") for (int col = origin.col; col < min(origin.col + N / 8, x.cols); col += StageTiles) {
				T data[StageTiles][4], model[StageTiles][4];
				ring.pop(data, reader);
				ring.push(fromX);
				// Shifting S keeps its indices constant, so the loop need not be unrolled around visit.
				UNROLL for (int j = 0; j < N / 8; j++)
					UNROLL for (int i = 0; i < 4; i++) (j < StageTiles ? model[j % StageTiles][i] : s[(j + N / 8 - StageTiles) % (N / 8)][i]) = s[j][i];
				visit(data, model, origin.row, col);
			}
		}
	}
};
