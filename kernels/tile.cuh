// The layout of every dense matrix on the device, and of the fragment that one thread holds.
//
// A matrix is divided into 8×8 tiles, padded with zeros, and the tiles are stored in row-major
// order. The order within a tile lets a warp read a tile or its transpose without a bank
// conflict, so one copy of X serves both half-steps.
#pragma once

#define DEVICE __device__ __forceinline__
// After "if constexpr", UNROLL needs braces: nvcc otherwise discards the next loop too.
#define UNROLL _Pragma("unroll")

constexpr int TileSize = 64;

// inTile returns the index of entry (r, c) within its tile. The four entries that start at
// c = 0 or c = 4 are adjacent.
DEVICE int inTile(int r, int c) { return 8 * (c & 4) + 4 * (r ^ (c & 4)) + (c & 3); }

DEVICE int lane() { return threadIdx.x & 31; }
DEVICE int warp() { return threadIdx.x >> 5; }

// keepInRegister prevents the compiler from recomputing v at each use.
DEVICE int keepInRegister(int v) {
	asm volatile("" : "+r"(v));
	return v;
}

template <class To> DEVICE To *offsetBytes(const void *from, int bytes) { return (To *)(static_cast<const char *>(from) + bytes); }

// A kernel parameter has at most 8 bytes, so a view is passed as three parameters.
struct Extent { int rows, cols; }; // in tiles, after any transposition
struct Layout {
	int pitch; // the number of tiles in a stored row of tiles
	int transposed : 8, encoding : 8, unitExponent : 16; // the last two are for packed.cuh
};
#define VIEW_PARAMS(T, name) T *name##Data, Extent name##Extent, Layout name##Layout
#define VIEW(name) {name##Data, name##Extent, name##Layout}

// View is a block of whole tiles of a matrix, or the transpose of one.
template <class T> struct View {
	T *data;
	int rows, cols, rowStep, colStep; // in tiles
	bool transposed;

	DEVICE View(T *data, Extent e, Layout l)
	    : data(data), rows(e.rows), cols(e.cols), rowStep(l.transposed ? 1 : l.pitch),
	      colStep(l.transposed ? l.pitch : 1), transposed(l.transposed) {}

	DEVICE bool has(int row, int col) const { return row < rows && col < cols; }
	DEVICE T *tile(int row, int col) const { return data + ((long)row * rowStep + (long)col * colStep) * TileSize; }
	DEVICE int getIndex(int r, int c) const { return transposed ? inTile(c, r) : inTile(r, c); }
	DEVICE T &operator()(long i, long j) const { return tile(i >> 3, j >> 3)[getIndex(i & 7, j & 7)]; }
};

// Quad is four adjacent entries, moved by vector instructions.
template <class T> struct alignas(16) Quad { T v[4]; };

// A fragment, T[4], is one thread's part of a warp's 16×8 block: entry 2h+e is at row lane/4 + 8h
// and column lane%4 + 4e. The operands and results of the tensor cores both have this layout,
// so a result is the operand of the next product without a copy.
template <class T> DEVICE int getFragmentIndex(const View<T> &a, int e) { return a.getIndex(lane() >> 2, (lane() & 3) + 4 * e); }

// forEachEntry calls visit(entry of f, entry of a) for the entries that lie within a. The
// fragments f are side by side, starting at tile (row, col).
template <class T, int Count, class Visit>
DEVICE void forEachEntry(T (&f)[Count][4], const View<T> &a, int row, int col, Visit visit) {
	UNROLL for (int j = 0; j < Count; j++)
		UNROLL for (int h = 0; h < 2; h++)
			if (a.has(row + h, col + j)) {
				UNROLL for (int e = 0; e < 2; e++) visit(f[j][2 * h + e], a.tile(row + h, col + j)[getFragmentIndex(a, e)]);
			}
}

template <class T, int Count> DEVICE void storeFragments(T (&f)[Count][4], const View<T> &a, int row, int col) {
	forEachEntry(f, a, row, col, [](T &local, T &stored) { stored = local; });
}
