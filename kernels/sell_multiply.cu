// Y = A·X for A in SELL-C-σ, real or complex, and a row-major block of width vectors.
//
// multiply has one thread per slot and vector. It finishes the short rows, and stores the partial sums of long
// rows for join, which has one warp per row and vector. Unless z is null, each thread block of either kernel also
// stores its partial sums of zᴴy (real and imaginary), yᴴy and zᴴz in four arrays of the given length.
#include "sell.cuh"
#include "sum.cuh"

template <class T> DEVICE Complex<double> toComplexDouble(T v) { return {v, 0}; }
template <class T> DEVICE Complex<double> toComplexDouble(Complex<T> v) { return {v.re, v.im}; }
template <class T> DEVICE Complex<T> warpSum(Complex<T> v) { return {warpSum(v.re), warpSum(v.im)}; }

// Pack is 16 bytes of a row of a real block, which one thread processes like a scalar.
template <class T> struct alignas(16) Pack {
	static constexpr int Count = 16 / sizeof(T);
	T v[Count];

	DEVICE void operator+=(Pack b) { UNROLL for (int i = 0; i < Count; i++) v[i] += b.v[i]; }
	friend DEVICE Pack operator*(T a, Pack b) {
		UNROLL for (int i = 0; i < Count; i++) b.v[i] *= a;
		return b;
	}
	friend DEVICE Pack warpSum(Pack a) {
		UNROLL for (int i = 0; i < Count; i++) a.v[i] = warpSum(a.v[i]);
		return a;
	}
	friend DEVICE Complex<double> toComplexDouble(Pack) { return {}; } // a block has no inner products
};

template <class T> struct Result {
	T *y;
	const T *z;
	double *dots;
	long length;

	// finish must be called by every thread of a block. offset is negative for a thread that has no entry.
	DEVICE void finish(long offset, T sum) const {
		if (offset >= 0) y[offset] = sum;
		if (!z) return;
		const Complex<double> a = toComplexDouble(offset >= 0 ? z[offset] : T{}), b = toComplexDouble(offset >= 0 ? sum : T{});
		storeBlockSums({a.re * b.re + a.im * b.im, a.re * b.im - a.im * b.re, b.re * b.re + b.im * b.im, a.re * a.re + a.im * a.im}, dots, length);
	}
};

template <class Value, class T> DEVICE void multiply(const Sell &a, const T *__restrict__ x, long width, T *pieces, Result<T> result) {
	constexpr int Batch = 4; // entries in flight
	const long thread = (long)blockIdx.x * blockDim.x + threadIdx.x, slot = width == 1 ? thread : thread / width, vector = thread - slot * width;
	T sum = {};
	long offset = -1;
	if (slot < a.slots) {
		const int c = a.c, row = a.owners[slot] - 1;
		const int *indices = a.indices + a.getOffset(slot);
		const Value *values = static_cast<const Value *>(a.values) + a.getOffset(slot);
		x += vector - width;
		for (int remaining = a.steps(slot); remaining > 0; remaining -= Batch, indices += Batch * c, values += Batch * c) {
			int cols[Batch];
			Value weights[Batch];
			T entries[Batch];
			UNROLL for (int i = 0; i < Batch; i++) {
				cols[i] = i < remaining ? streamed(indices + i * c) : 0;
				weights[i] = i < remaining ? streamed(values + i * c) : Value{};
			}
			UNROLL for (int i = 0; i < Batch; i++) entries[i] = cols[i] ? x[cols[i] * width] : T{};
			UNROLL for (int i = 0; i < Batch; i++) sum += weights[i] * entries[i];
		}
		if (slot < a.pieces)
			pieces[thread] = sum;
		else if (row >= 0)
			offset = row * width + vector;
	}
	result.finish(offset, sum);
}

template <class T> DEVICE void join(const Sell &a, long width, const T *pieces, Result<T> result) {
	const long task = (long)blockIdx.x * (blockDim.x / 32) + warp(), vector = task % width;
	T sum = {};
	long offset = -1;
	if (task / width < a.longCount) {
		const int row = a.longRows[task / width];
		const Cut cut = a.cut(row);
		for (int piece = lane(); piece < cut.count; piece += 32) sum += pieces[(cut.first + piece * cut.stride) * width + vector];
		sum = warpSum(sum);
		if (lane() == 0) offset = row * width + vector;
	}
	result.finish(offset, sum);
}

#define KERNELS(Value, T, name) \
	extern "C" __global__ void multiply_##name(const Sell *a, long width, T *pieces, T *y, const T *z, double *dots, long length, const T *x) { \
		multiply<Value, T>(*a, x, width, pieces, {y, z, dots, length}); \
	} \
	extern "C" __global__ void join_##name(const Sell *a, long width, T *pieces, T *y, const T *z, double *dots, long length) { \
		join<T>(*a, width, pieces, {y, z, dots, length}); \
	}
#define SCALAR_KERNELS(T, name) KERNELS(T, T, name)
SCALARS(SCALAR_KERNELS)
KERNELS(float, Pack<float>, f32_packed)
KERNELS(double, Pack<double>, f64_packed)
