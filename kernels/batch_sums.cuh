// The passes of a small run over X and its factors, for ranks up to K.
//
// A pass is divided into pieces that depend only on the shape. A piece is one chunk of one row
// of U, and is one thread's work. Each piece writes its own partial sums, which are added in a
// fixed order, so the result does not depend on the size of the group.
//
// The denominators index β = 1 and 2 are computed as extra rows of the numerators: the column sums
// of V come from a row whose P is all ones, and VᵀV comes from k rows whose X is Vᵀ.
#pragma once
#include "batch_plan.cuh"
#include "batch_group.cuh"
#include "divergence.cuh"
#include "terms.cuh"

template <class T, int K> struct Row {
	static constexpr int Quads = K / 4;
	Quad<T> quads[Quads];

	static DEVICE Row at(const Quad<T> *factor, int row) { return reinterpret_cast<const Row *>(factor)[row]; }
	DEVICE void store(Quad<T> *factor, int row) const { reinterpret_cast<Row *>(factor)[row] = *this; }
	DEVICE T &operator[](int c) { return quads[c / 4].v[c % 4]; }
	DEVICE T operator[](int c) const { return quads[c / 4].v[c % 4]; }

	DEVICE T dot(const Row &v) const {
		constexpr int Chains = K > 8 ? 2 : 1;
		T sums[Chains] = {};
		UNROLL for (int c = 0; c < K; c++) sums[c % Chains] += (*this)[c] * v[c];
		return Chains > 1 ? sums[0] + sums[Chains - 1] : sums[0];
	}
	DEVICE void add(T weight, const Row &v) { UNROLL for (int c = 0; c < K; c++) (*this)[c] += weight * v[c]; }
};

// assumeGlobal tells the compiler that p points to global memory, which avoids generic loads.
template <class T> DEVICE T *assumeGlobal(T *p) {
	__builtin_assume(__isGlobal(p));
	return p;
}

template <class T, int K> struct Passes {
	using R = Row<T, K>;
	static constexpr int Quads = R::Quads;
	// RegisterRows is the number of rows of V that stay in registers between the two products.
	static constexpr int RegisterRows = sizeof(R) <= 32 ? 4 : sizeof(R) <= 64 ? 2 : 1;
	const Plan<T> &plan;
	BlockGroup &group;

	DEVICE int extraRows() const { return plan.denominatorKind == Gram ? plan.k : plan.denominatorKind == Ones; }

	// accumulateSums computes a side's sums into the first chunk of Plan::nums and Plan::dens.
	DEVICE void accumulateSums(int side) const {
		const Side<T> &s = plan.sides[side];
		const int pieceCount = s.chunks * s.rows, extras = extraRows();
		for (int piece = group.thread(); piece < pieceCount + s.chunks * extras; piece += group.threads()) {
			const bool extra = piece >= pieceCount;
			const int index = extra ? piece - pieceCount : piece, rows = extra ? extras : s.rows, chunk = index / rows, row = index - chunk * rows;
			const int target = chunk * (s.rows + extras) + row + (extra ? s.rows : 0);
			if (plan.denominatorKind == Gram)
				multiplyPiece(side, chunk, row, extra).store(assumeGlobal(plan.nums), target);
			else if (plan.denominatorKind == Ones)
				accumulateFused<Ones>(side, chunk, row, extra, target);
			else
				accumulateFused<General>(side, chunk, row, false, target);
		}
		group.synchronizeBlocks();
		if (s.chunks == 1) return;
		reduce(s.chunks, (s.rows + extras) * Quads);
		group.synchronizeBlocks();
	}

	// computeLoss returns the divergence to the group's first thread.
	DEVICE double computeLoss(double beta) const {
		const Divergence<T> divergence(beta);
		const Side<T> &s = plan.sides[0];
		const Quad<T> *v = assumeGlobal(plan.sides[1].u);
		const int pieces = s.chunks * s.rows;
		for (int piece = group.thread(); piece - lane() < pieces; piece += group.threads()) {
			double sum = 0;
			if (piece < pieces) {
				const R u = R::at(assumeGlobal(s.u), piece % s.rows);
				for (int i = 0, g = piece / s.rows, index = piece; i < s.length; i++, g += s.chunks, index += pieces) {
					T x[1][4], model[1][4], weights[1][4];
					load(s.x, s.weights, index, x[0], weights[0], true);
					UNROLL for (int j = 0; j < 4; j++) model[0][j] = u.dot(R::at(v, 4 * g + j));
					UNROLL for (int j = 0; j < 4; j++) model[0][j] = weights[0][j] > 0 ? model[0][j] : 0;
					sum += divergence.sum(x, model, weights);
				}
			}
			if (sum = warpSum(sum); lane() == 0) plan.losses[piece / 32] = sum;
		}
		group.synchronizeBlocks();
		if (group.thread() >= 32) return 0;
		double sum = 0;
		for (int i = lane(); 32 * i < pieces; i += 32) sum += plan.losses[i];
		return warpSum(sum);
	}

	// computeColumnNorms writes Plan::norms. Each warp processes four columns of one slice of a factor.
	DEVICE void computeColumnNorms() const {
		for (int task = group.thread() / 32; task < 2 * plan.slices * Quads; task += group.threads() / 32) {
			const Side<T> &s = plan.sides[task / Quads / plan.slices];
			Norms local[4] = {};
			for (int row = task / Quads % plan.slices * 32 + lane(); row < s.rows; row += 32 * plan.slices) {
				const Quad<T> q = s.u[row * Quads + task % Quads];
				UNROLL for (int j = 0; j < 4; j++) local[j].sum += q.v[j], local[j].squares += double(q.v[j]) * q.v[j];
			}
			UNROLL for (int j = 0; j < 4; j++)
				if (const Norms all = {warpSum(local[j].sum), warpSum(local[j].squares)}; lane() == 0) plan.norms[4 * task + j] = all;
		}
	}

private:
	// load reads a quad of X and its weights. If masked is set, a missing entry becomes 0 with weight 0.
	static DEVICE void load(const Quad<T> *xs, const Quad<T> *ws, int index, T (&x)[4], T (&weights)[4], bool masked) {
		const Quad<T> q = assumeGlobal(xs)[index], w = masked && ws ? assumeGlobal(ws)[index] : Quad<T>{{1, 1, 1, 1}};
		UNROLL for (int j = 0; j < 4; j++) {
			const bool isMissing = masked && isnan(q.v[j]);
			x[j] = isMissing ? 0 : q.v[j], weights[j] = isMissing ? 0 : w.v[j];
		}
	}

	DEVICE R multiplyPiece(int side, int chunk, int row, bool extra) const {
		const Side<T> &s = plan.sides[side];
		const Quad<T> *v = assumeGlobal(plan.sides[1 - side].u), *xs = assumeGlobal(s.x) + row;
		const int rows = s.rows, chunks = s.chunks, end = chunks * s.length;
		R num = {};
		_Pragma("unroll (K <= 8 ? 2 : 1)") for (int g = chunk; g < end; g += chunks) {
			Quad<T> x;
			if (extra) {
				UNROLL for (int j = 0; j < 4; j++) x.v[j] = v->v[(4 * g + j) * K + row];
			} else {
				x = xs[g * rows];
			}
			UNROLL for (int j = 0; j < 4; j++) num.add(x.v[j], R::at(v + 4 * g * Quads, j));
		}
		return num;
	}

	template <DenominatorKind Kind> DEVICE void accumulateFused(int side, int chunk, int row, bool extra, int target) const {
		const Side<T> &s = plan.sides[side];
		const Powers<T> powers = {T(plan.beta - 1), T(plan.modelFloor), T(plan.termCap)};
		const Quad<T> *v = assumeGlobal(plan.sides[1 - side].u) + 4 * chunk * Quads, *xs = s.x, *ws = s.weights;
		const int vStep = 4 * s.chunks * Quads, step = s.chunks * s.rows, end = step * s.length;
		const R u = R::at(assumeGlobal(s.u), row);
		R num = {}, den = {};
		_Pragma("unroll 1") for (int index = chunk * s.rows + row; index < end; index += step, v += vStep) {
			T x[4], weights[4];
			load(xs, ws, index, x, weights, Kind == General);
			UNROLL for (int first = 0; first < 4; first += RegisterRows) {
				R rows[RegisterRows];
				T p[1][4] = {}, q[1][4] = {};
				UNROLL for (int j = 0; j < RegisterRows; j++) rows[j] = R::at(v, first + j), p[0][j] = x[first + j], q[0][j] = u.dot(rows[j]);
				if (Kind == Ones)
					powers.computeKL(p, q);
				else
					powers.computeUnmasked(p, q);
				UNROLL for (int j = 0; j < RegisterRows; j++) {
					num.add(Kind == General ? p[0][j] * weights[first + j] : extra ? 1 : p[0][j], rows[j]);
					if (Kind == General) den.add(q[0][j] * weights[first + j], rows[j]);
				}
			}
		}
		num.store(assumeGlobal(plan.nums), target);
		if (Kind == General) den.store(assumeGlobal(plan.dens), target);
	}

	// reduce adds the partial sums of all chunks into the first. Several lanes of a warp share each quad.
	DEVICE void reduce(int chunks, int quads) const {
		int quadsPerWarp = 32;
		while (quadsPerWarp > 1 && chunks * quadsPerWarp > 8 * 32) quadsPerWarp /= 2;
		const int warps = (quads + quadsPerWarp - 1) / quadsPerWarp;
		for (int task = group.thread() / 32; task < (plan.denominatorKind == General ? 2 : 1) * warps; task += group.threads() / 32) {
			const int index = (task < warps ? task : task - warps) * quadsPerWarp + (lane() & (quadsPerWarp - 1));
			Quad<T> *first = assumeGlobal(task < warps ? plan.nums : plan.dens) + index, sum = {};
			if (index < quads) {
				_Pragma("unroll 4") for (int chunk = lane() / quadsPerWarp; chunk < chunks; chunk += 32 / quadsPerWarp) {
					const Quad<T> q = first[chunk * quads];
					UNROLL for (int j = 0; j < 4; j++) sum.v[j] += q.v[j];
				}
			}
			UNROLL for (int j = 0; j < 4; j++) sum.v[j] = warpSum(sum.v[j], quadsPerWarp);
			if (index < quads && lane() < quadsPerWarp) *first = sum;
		}
	}
};
