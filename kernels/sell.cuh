// A matrix in SELL-C-σ: the CUDA counterpart of sell.Layout, which documents the fields.
#pragma once
#include "tile.cuh"

// Cut describes a row: its length, its number of pieces (count), their length (each), and their slots (first + i·stride).
struct Cut { int length, count, each, first, stride; };

struct Sell {
	const long *starts;
	const int *lengths, *firstSlots, *owners, *longRows;
	int *indices;
	void *values;
	int rows, c, maxLength, pieces, slots, longCount;
	int strides[32];

	DEVICE long getOffset(int slot) const { return starts[slot / c] + slot % c; }
	DEVICE int steps(int slot) const { return (starts[slot / c + 1] - starts[slot / c]) / c; }

	DEVICE Cut cut(int row) const {
		const int length = lengths[row], a = length <= maxLength ? 0 : 32 - __clz((length - 1) / maxLength);
		return {length, 1 << a, int((length + (1l << a) - 1) >> a), firstSlots[row], strides[a]};
	}
	DEVICE long getOffset(const Cut &row, int entry) const { return getOffset(row.first + entry / row.each * row.stride) + long(entry % row.each) * c; }
};

// streamed loads a value that is used once, with the hint to evict it from the caches first.
template <class T> DEVICE T streamed(const T *from) { return __ldcs(from); }

template <class T> struct alignas(2 * sizeof(T)) Complex {
	T re, im;

	DEVICE void operator+=(Complex b) { re += b.re, im += b.im; }
	DEVICE Complex operator*(Complex b) const { return {re * b.re - im * b.im, re * b.im + im * b.re}; }
};

DEVICE Complex<float> streamed(const Complex<float> *from) {
	const float2 v = __ldcs(reinterpret_cast<const float2 *>(from));
	return {v.x, v.y};
}

DEVICE Complex<double> streamed(const Complex<double> *from) {
	const double2 v = __ldcs(reinterpret_cast<const double2 *>(from));
	return {v.x, v.y};
}

// SCALARS lists the types of a matrix's values, with their names in kernels' names.
#define SCALARS(EACH) EACH(float, f32) EACH(double, f64) EACH(Complex<float>, c64) EACH(Complex<double>, c128)
