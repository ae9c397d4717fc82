// Conversion from CSR to SELL-C-σ or to dense tiles, and transposition in SELL-C-σ. The host computes the layouts.
// The output arrays must be zeroed.
#include "packed.cuh"
#include "sell.cuh"

#define GLOBAL_WARP_INDEX ((long)blockIdx.x * (blockDim.x / 32) + warp())

template <class T, class S> DEVICE T scaled(S v, double scale) { return T(v * scale); }
template <class T, class S> DEVICE T scaled(Complex<S> v, double) { return v; }

// fillChunk copies entries from CSR, with one warp per chunk.
template <class T, class S> DEVICE void fillChunk(const Sell &a, const long *starts, const int *indices, const S *values, double scale) {
	const long chunk = GLOBAL_WARP_INDEX;
	if (chunk * a.c >= a.slots) return;
	const long first = a.starts[chunk], size = a.starts[chunk + 1] - first;
	for (long offset = lane(); offset < size; offset += 32) {
		const int slot = chunk * a.c + offset % a.c, step = offset / a.c, row = a.owners[slot] - 1;
		if (row < 0) continue;
		const Cut cut = a.cut(row);
		const long entry = (cut.count > 1 ? long((slot - cut.first) / cut.stride) * cut.each : 0) + step;
		if (step >= cut.each || entry >= cut.length) continue;
		a.indices[first + offset] = indices[starts[row] + entry] + 1;
		static_cast<T *>(a.values)[first + offset] = scaled<T>(values[starts[row] + entry], scale);
	}
}

// densify scatters entries from CSR to a dense matrix, with one warp per row.
template <class T, class S> DEVICE void densify(PackedView<T> out, long rows, const long *starts, const int *indices, const S *values, double scale) {
	const long row = GLOBAL_WARP_INDEX;
	if (row >= rows) return;
	for (long offset = starts[row] + lane(); offset < starts[row + 1]; offset += 32) out.set(row, indices[offset], scaled<T>(values[offset], scale));
}

#define FILL(T, name, S, source) \
	extern "C" __global__ void fill_##name##_##source(const Sell *a, const long *starts, const int *indices, const S *values, double scale) { \
		fillChunk<T>(*a, starts, indices, values, scale); \
	}
#define FROM_REAL(T, name, S, source) \
	FILL(T, name, S, source) \
	extern "C" __global__ void densify_##name##_##source(VIEW_PARAMS(T, out), long rows, const long *starts, const int *indices, const S *values, double scale) { \
		densify<T>(VIEW(out), rows, starts, indices, values, scale); \
	}
FROM_REAL(float, f32, float, f32)
FROM_REAL(float, f32, double, f64)
FROM_REAL(double, f64, float, f32)
FROM_REAL(double, f64, double, f64)
FILL(Complex<float>, c64, Complex<float>, c64)
FILL(Complex<double>, c128, Complex<double>, c128)

// In a transposition, each thread block processes bands of rows, and each band has a counter for each column.
// countColumns counts the entries, rankBands converts the counts to start positions by a prefix sum, and scatter_*
// scatters the entries. A band processes its rows in order, so each column's indices are sorted.

// forEachEntry calls visit(row, column, offset, the column's counter) for each entry.
template <bool InRowOrder, class Visit> DEVICE void forEachEntry(const Sell &a, const int *boundaries, long bands, int *counters, long cols, Visit visit) {
	for (long band = blockIdx.x; band < bands; band += gridDim.x)
		for (int row = boundaries[band]; row < boundaries[band + 1]; row++) {
			const Cut cut = a.cut(row);
			for (long entry = threadIdx.x; entry < cut.length; entry += blockDim.x) {
				const long offset = a.getOffset(cut, entry);
				const int col = a.indices[offset] - 1;
				visit(row, col, offset, counters + band * cols + col);
			}
			if (InRowOrder) __syncthreads();
		}
}

extern "C" __global__ void __launch_bounds__(1024) countColumns(const Sell *a, const int *boundaries, long bands, int *counters, long cols) {
	forEachEntry<false>(*a, boundaries, bands, counters, cols, [](int, int, long, int *counter) { atomicAdd(counter, 1); });
}

// rankBands has one thread per column.
extern "C" __global__ void rankBands(int *counters, long bands, long cols, int *lengths) {
	const long col = (long)blockIdx.x * blockDim.x + threadIdx.x;
	if (col >= cols) return;
	constexpr int Batch = 32; // loads are batched, because the compiler cannot move them past the stores
	int length = 0;
	for (long first = 0; first < bands; first += Batch) {
		int counts[Batch];
		UNROLL for (int i = 0; i < Batch; i++) counts[i] = first + i < bands ? counters[(first + i) * cols + col] : 0;
		UNROLL for (int i = 0; i < Batch; i++) {
			if (first + i < bands) counters[(first + i) * cols + col] = length;
			length += counts[i];
		}
	}
	lengths[col] = length;
}

#define SCATTER(T, name) \
	extern "C" __global__ void __launch_bounds__(1024) scatter_##name(const Sell *a, const int *boundaries, long bands, int *counters, long cols, const Sell *b) { \
		forEachEntry<true>(*a, boundaries, bands, counters, cols, [=](int row, int col, long offset, int *counter) { \
			const long to = b->getOffset(b->cut(col), atomicAdd(counter, 1)); \
			b->indices[to] = row + 1; \
			static_cast<T *>(b->values)[to] = static_cast<const T *>(a->values)[offset]; \
		}); \
	}
SCALARS(SCATTER)
