// Batches of tridiagonal systems of n rows, solved without pivoting by SPIKE with no truncation. The reduced
// system of a thread's rows is merged with its neighbours' across the warp, the thread block and the system. x
// holds the right-hand sides, and is overwritten with the solutions.
//
// A row is (s + a + c)·x = r + a·x₋ + c·x₊. Tracking the row sum s instead of the diagonal avoids all subtraction
// in an M-matrix. A zero pivot gives an unknown of 0.
#include "spike_laplacian.cuh"

constexpr int Threads = 256, Warps = Threads / 32, RowsPerThread = 8, Rows = Threads * RowsPerThread;

// Ends holds the unknown before a segment of rows, and the segment's last unknown.
template <class T> struct Ends { T left, right; };

// Link expresses an unknown as an affine function of the Ends of a segment that contains it.
template <class T> struct Link {
	T constant, left, right;

	DEVICE T operator()(Ends<T> e) const { return constant + left * e.left + right * e.right; }
};

// Segment is the reduced form of consecutive rows, after all unknowns except the last are eliminated.
template <class T> struct Segment {
	T a = 0, c = 0, s = 1, r = 0; // the last row, whose x₋ is now the unknown before the segment
	Link<T> first = {0, 0, 1};
	T slack = 0; // 1 − first.left − first.right

	// append merges the next segment into this one, and returns the link to this one's previous last unknown.
	DEVICE Link<T> append(const Segment &q) {
		const T sum = s + c * q.slack, far = c * q.first.right, inverse = invertPivot(sum + a + far), sumRatio = sum * inverse;
		const Link<T> m = {(r + c * q.first.constant) * inverse, a * inverse, far * inverse};
		slack += first.right * sumRatio;
		first = {first.constant + first.right * m.constant, first.left + first.right * m.left, first.right * m.right};
		a = q.a * m.left, c = q.c, s = q.s + q.a * sumRatio, r = q.r + q.a * m.constant;
		return m;
	}

	// ends solves a segment that consists of complete systems.
	DEVICE Ends<T> ends() const { return {0, r * invertPivot(s)}; }

	DEVICE Segment shuffleXor(int gap) const {
		const auto get = [=](T v) { return __shfl_xor_sync(~0u, v, gap); };
		return {get(a), get(c), get(s), get(r), {get(first.constant), get(first.left), get(first.right)}, get(slack)};
	}
};

// Butterfly merges the segments of 2^Levels lanes. Every lane gets the merged segment, and keeps the links that
// split needs to recover the Ends of its own segment.
template <class T, int Levels> struct Butterfly {
	Link<T> links[Levels];

	DEVICE Segment<T> merge(Segment<T> segment) {
		UNROLL for (int level = 0; level < Levels; level++) {
			const Segment<T> other = segment.shuffleXor(1 << level), second = lane() >> level & 1 ? segment : other;
			if (lane() >> level & 1) segment = other;
			links[level] = segment.append(second);
		}
		return segment;
	}
	DEVICE Ends<T> split(Ends<T> e) const {
		UNROLL for (int level = Levels - 1; level >= 0; level--) {
			const T middle = links[level](e);
			e = lane() >> level & 1 ? Ends<T>{middle, e.right} : Ends<T>{e.left, middle};
		}
		return e;
	}
};

// Tree is the equivalent of Butterfly for a thread block.
template <class T> struct Tree {
	Butterfly<T, 5> lanes;
	Butterfly<T, 3> warps;

	DEVICE Segment<T> merge(Segment<T> segment) {
		__shared__ __align__(16) char bytes[Warps * sizeof(Segment<T>)];
		Segment<T> *segments = reinterpret_cast<Segment<T> *>(bytes);
		segment = lanes.merge(segment);
		if (lane() == 0) segments[warp()] = segment;
		__syncthreads();
		return warps.merge(segments[lane() % Warps]);
	}
	DEVICE Ends<T> split(Ends<T> e) const {
		e = warps.split(e);
		return lanes.split({__shfl_sync(~0u, e.left, warp()), __shfl_sync(~0u, e.right, warp())});
	}
};

// Tile is the state of one thread block's rows, in a system that spans several thread blocks.
template <class T> struct Tile {
	Segment<T> segment;
	Link<T> before; // to the last unknown of the tile before
	T last;
};

// A warp loads and stores its rows in a striped arrangement, for coalescing. transposeInWarp converts that to a
// blocked one, with RowsPerThread consecutive rows per lane, or the reverse.
template <class T> DEVICE void transposeInWarp(T (&v)[RowsPerThread], bool reverse) {
	__shared__ T buffers[Warps][33 * RowsPerThread];
	const auto getEntry = [](int e, bool isBlocked) -> T & {
		const int row = isBlocked ? RowsPerThread * lane() + e : 32 * e + lane();
		return buffers[warp()][row + row / 32];
	};
	UNROLL for (int e = 0; e < RowsPerThread; e++) getEntry(e, reverse) = v[e];
	__syncwarp();
	UNROLL for (int e = 0; e < RowsPerThread; e++) v[e] = getEntry(e, !reverse);
	__syncwarp();
}

// solve processes as many complete systems as fit in a thread block. A longer system needs two launches with
// tiles: the first stores the segments, and the second, after linkTiles, finishes the solution. For a Laplacian,
// diagonal holds d, and lower holds each system's λ.
template <class T, bool Laplacian> DEVICE void solve(int n, long systems, T *x, const T *lower, const T *diagonal, const T *upper, Tile<T> *tiles, bool finish) {
	const unsigned blocks = (n - 1) / Rows + 1, systemsPerBlock = max(Rows / n, 1);
	const long system = (long)(blockIdx.x / blocks) * systemsPerBlock;
	const int start = blockIdx.x % blocks * Rows, count = min((long)Rows, min((long)systemsPerBlock, systems - system) * n - start);
	const int stripedRow = 32 * RowsPerThread * warp() + lane(), firstRow = RowsPerThread * threadIdx.x;
	const long offset = system * n + start + stripedRow;
	T a[RowsPerThread], b[RowsPerThread], c[RowsPerThread], r[RowsPerThread];
	UNROLL for (int e = 0; e < RowsPerThread; e++) {
		const bool live = stripedRow + 32 * e < count;
		b[e] = live ? diagonal[offset + 32 * e] : 1, r[e] = live ? x[offset + 32 * e] : 0;
		if (!Laplacian) a[e] = live ? lower[offset + 32 * e] : 0, c[e] = live ? upper[offset + 32 * e] : 0;
	}
	transposeInWarp(b, false), transposeInWarp(r, false);
	if (!Laplacian) transposeInWarp(a, false), transposeInWarp(c, false);

	Segment<T> segment;
	Link<T> links[RowsPerThread];
	int systemOffset = unsigned(start + firstRow) / n, i = start + firstRow - systemOffset * n; // the row's system, relative to the block's first, and its index in that system
	UNROLL for (int e = 0; e < RowsPerThread; e++) {
		Segment<T> row;
		if (Laplacian) a[e] = c[e] = firstRow + e < count ? -lower[system + systemOffset] : 0;
		row.a = i > 0 ? -a[e] : 0, row.c = i < n - 1 ? -c[e] : 0;
		row.s = Laplacian ? clampToAddable(b[e]) : b[e] - row.a - row.c, row.r = r[e];
		if (e == 0)
			segment = row;
		else
			links[e] = segment.append(row);
		if (++i == n) i = 0, systemOffset++;
	}
	Tree<T> tree;
	segment = tree.merge(segment);
	if (!finish) {
		if (threadIdx.x == 0) tiles[blockIdx.x].segment = segment;
		return;
	}
	Ends<T> ends = tree.split(blocks == 1 ? segment.ends() : Ends<T>{start > 0 ? tiles[blockIdx.x - 1].last : 0, tiles[blockIdx.x].last});
	UNROLL for (int e = RowsPerThread - 1; e >= 0; e--) {
		r[e] = ends.right;
		if (e > 0) ends.right = links[e](ends);
	}
	transposeInWarp(r, true);
	UNROLL for (int e = 0; e < RowsPerThread; e++)
		if (stripedRow + 32 * e < count) x[offset + 32 * e] = r[e];
}

// linkTiles computes the last unknown of each tile of a system.
template <class T> DEVICE void linkTiles(int count, Tile<T> *tiles) {
	tiles += (long)blockIdx.x * count;
	const int tilesPerThread = (count - 1) / Threads + 1, first = threadIdx.x * tilesPerThread, end = min(first + tilesPerThread, count);
	Segment<T> segment;
	if (first < end) segment = tiles[first].segment;
	for (int i = first + 1; i < end; i++) tiles[i].before = segment.append(tiles[i].segment);
	Tree<T> tree;
	const Segment<T> merged = tree.merge(segment);
	Ends<T> ends = tree.split(merged.ends());
	for (int i = end - 1; i >= first; i--) {
		tiles[i].last = ends.right;
		if (i > first) ends.right = tiles[i].before(ends);
	}
}

#define SOLVE(T, name, Laplacian) \
	extern "C" __global__ void __launch_bounds__(Threads, sizeof(T) == 4 ? 3 : 2) \
		name(int n, long systems, T *x, const T *lower, const T *diagonal, const T *upper, Tile<T> *tiles, int finish) { \
		solve<T, Laplacian>(n, systems, x, lower, diagonal, upper, tiles, finish); \
	}
#define KERNELS(T, name) \
	SOLVE(T, tridiagonal_##name, false) \
	SOLVE(T, chain_##name, true) \
	extern "C" __global__ void link_##name(int count, Tile<T> *tiles) { linkTiles(count, tiles); }
KERNELS(float, f32)
KERNELS(double, f64)
