// A traversal of X together with the model S = U·Vᵀ, for ranks up to K. A warp keeps 16 rows
// of U, and computes S in registers, 32 columns at a time. X may be a transposed view.
// Grid: x over blocks of rows, y over splits.
#pragma once
#include "block.cuh"
#include "mma.cuh"

template <class M, int K, int Warps, int Resident, bool NeedsV = false> struct LowRank {
	using T = typename M::T;
	struct TransposedOnly { RightOperand<M, K, 32> vTransposed; };
	struct BothLayouts : TransposedOnly { RightOperand<M, 32, K> v; };
	using Operands = std::conditional_t<NeedsV, BothLayouts, TransposedOnly>;
	using U = ReusedOperand<M, K / 8, Warps>;
	using B = Block<M, Operands, Warps, Resident, K, typename U::Storage>;

	// traverse calls visit(x, s, row, col) as Model::traverse does. If NeedsV is set, it also passes
	// that stage's rows of V, and calls inspect on them while S is being computed.
	template <class Visit, class Inspect = Empty> static DEVICE void traverse(PackedView<T> x, View<T> u, View<T> v, Visit visit, Inspect inspect = {}) {
		if constexpr (B::Fits) {
			B &block = B::get();
			const int row = B::firstTileRow(blockIdx.x);
			const Split split(x.cols);
			auto ring = block.ring();
			StageIterator<T> source(x, row, split.firstTile, split.count);
			OperandLoader<M, K, Warps, true> loader(v, split.firstTile, 0, split.count);
			auto store = [&](int stage) {
				loader.storeTransposed(block.operands[stage & 1].vTransposed);
				if constexpr (NeedsV) loader.store(block.operands[stage & 1].v);
				fenceOperandWrites<M>();
				if (!B::UsesStaging) loader.fetch();
			};
			auto push = [&] {
				if constexpr (B::UsesStaging) loader.copyToStaging(block.stagingBuffer(ring.slot));
				ring.push(source);
			};

			loader.fetch();
			T local[K / 8][4] = {};
			forEachEntry(local, u, row, 0, [](T &to, T &from) { to = from; });
			for (int stage = 0; stage < B::Depth; stage++) push();
			const U left(local, block.extra);
			const FragmentReader<T> reader(x);
			store(0);

			for (int stage = 0; stage < split.count; stage++) {
				Operands &current = block.operands[stage & 1];
				T data[StageTiles][4], model[StageTiles][4];
				__syncthreads();
				multiply(model, left, current.vTransposed, false, [&] {
					if (!B::UsesStaging) store(stage + 1);
					ring.pop(data, reader);
					if constexpr (B::UsesStaging) loader.loadFromStaging(block.stagingBuffer(ring.slot)), store(stage + 1);
					push();
					if constexpr (NeedsV) inspect(current.v);
				});
				const int col = split.firstTile + stage * StageTiles;
				if constexpr (NeedsV) visit(data, model, row, col, current.v);
				else visit(data, model, row, col);
			}
		}
	}
};
