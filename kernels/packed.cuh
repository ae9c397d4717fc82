// Lossless encodings of X that reduce the bytes that a kernel reads.
//
// A packed matrix is a tiled matrix of cells, with half as many tiles in each dimension. A cell
// holds the four entries at one position of a 2×2 group of tiles: one thread needs all four,
// whether it reads X or its transpose. A view must start at an even tile, and its pitch
// counts tiles of cells.
#pragma once
#include <type_traits>

#include "tile.cuh"

// Every encoding but Plain stores an entry divided by a unit, which is a power of two.
enum Encoding : int {
	Plain,   // ordinary tiles, without cells
	Count8,  // an unsigned integer
	Count16,
	// A float under 2^-63, whose top three bits are therefore 0. The first half of each row of tiles
	// has the next 16 bits, rounded to nearest as in TF32, and the second half has the remainder.
	Planes,
	HighPlane, // Planes, read without the second half
};

constexpr int LowBits = 13;

template <class T> struct PackedView : View<T> {
	Encoding encoding = Plain;
	float unit = 1;

	DEVICE PackedView(View<T> plain) : View<T>(plain) {}
	DEVICE PackedView(T *data, Extent e, Layout l) : View<T>(data, e, l), encoding(Encoding(l.encoding)), unit(__int_as_float((127 + l.unitExponent) << 23)) {}

	DEVICE int tileBytes() const { return TileSize * (encoding == Count8 ? 4 : 8); }
	DEVICE char *cells(int row, int col) const {
		return reinterpret_cast<char *>(this->data) + ((long)(row >> 1) * this->rowStep + (long)(col >> 1) * this->colStep) * tileBytes();
	}
	DEVICE int pitch() const { return max(this->rowStep, this->colStep); }
	// inCell returns the index in a cell of the entry from tile (row, col). Transposition keeps it in the same half.
	DEVICE int inCell(int row, int col) const { return 2 * ((row ^ col) & 1) + ((this->transposed ? col : row) & 1); }

	DEVICE void set(long i, long j, T v) const {
		if (encoding == Plain) return void((*this)(i, j) = v);
		char *tile = cells(i >> 3, j >> 3);
		const int index = 4 * this->getIndex(i & 7, j & 7) + inCell(i >> 3, j >> 3);
		const float units = float(v) * __int_as_float((254 << 23) - __float_as_int(unit));
		const unsigned bits = __float_as_uint(units), high = (bits + (1 << (LowBits - 1)) - 1 + (bits >> LowBits & 1)) >> LowBits;
		if (encoding == Count8) tile[index] = unsigned(units);
		else reinterpret_cast<short *>(tile)[index] = encoding == Count16 ? unsigned(units) : high;
		if (encoding == Planes) reinterpret_cast<short *>(tile + long(pitch() / 2) * tileBytes())[index] = bits - (high << LowBits);
	}
};

// FragmentReader decodes a thread's fragments from tiles in shared memory. In the space of each 2×2
// group of tiles, a packed matrix has the group's cells and, at an offset of 512 bytes, any second plane.
template <class T> struct FragmentReader {
	Encoding encoding;
	float unit;
	int transposed;
	int offsets[2]; // in bytes

	DEVICE explicit FragmentReader(const PackedView<T> &a) : encoding(a.encoding), unit(a.unit), transposed(keepInRegister(a.transposed)) {
		UNROLL for (int e = 0; e < 2; e++) offsets[e] = keepInRegister(getFragmentIndex(a, e) * (encoding == Plain ? sizeof(T) : a.tileBytes() / TileSize));
	}

	template <int Count> DEVICE void read(T (&f)[Count][4], const T (&tiles)[Count][2][TileSize]) const {
		// Tests for equality would compile to a jump table, which is slower.
		if (sizeof(T) == 4 && encoding >= Planes) {
			encoding & 1 ? decode<Planes>(f, tiles) : decode<HighPlane>(f, tiles);
		} else if (encoding > Plain) {
			encoding & 1 ? decode<Count8>(f, tiles) : decode<Count16>(f, tiles);
		} else {
			UNROLL for (int i = 0; i < 4 * Count; i++) f[i / 4][i % 4] = *offsetBytes<const T>(tiles[i / 4][i / 2 % 2], offsets[i % 2]);
		}
	}

private:
	// permuteBytes selects four bytes of a and b. Adding 8 to a digit of selector replicates that byte's sign.
	static DEVICE unsigned permuteBytes(unsigned a, unsigned b, unsigned selector) {
		asm("prmt.b32 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(selector));
		return a;
	}

	// decodeCount writes a count into the mantissa of a number whose ulp is unit, which is faster than a conversion.
	DEVICE T decodeCount(unsigned word, unsigned selector) const {
		const T offset = unit * T(sizeof(T) == 4 ? 0x1p23 : 0x1p52);
		if constexpr (sizeof(T) == 4) return __uint_as_float(permuteBytes(word, __float_as_uint(offset), selector)) - offset;
		else return __hiloint2double(__double2hiint(offset), permuteBytes(word, 0, selector)) - offset;
	}

	template <Encoding C, int Count> DEVICE void decode(T (&f)[Count][4], const T (&tiles)[Count][2][TileSize]) const {
		UNROLL for (int j = 0; j < Count; j += 2)
			UNROLL for (int e = 0; e < 2; e++) {
				const auto *cell = offsetBytes<const std::conditional_t<C == Count8, unsigned, unsigned long>>(tiles[j], offsets[e]);
				const unsigned long first = cell[0], second = C == Planes ? cell[TileSize] : 0;
				UNROLL for (int i = 0; i < 4; i++) {
					const int h = i / 2, tileCol = i % 2, half = h ^ tileCol, odd = h + (tileCol - h) * transposed, shift = C == Count8 ? 0 : 32 * half;
					const unsigned selector = C == Count8 ? 0x7640 + 2 * half + odd : 0x7610 + 0x22 * odd;
					const unsigned word = first >> shift, low = C == Planes ? permuteBytes(second >> shift, 0, 0x9910 + 0x2222 * odd) : 0;
					f[j + tileCol][2 * h + e] = C <= Count16 ? decodeCount(word, selector) : __uint_as_float((permuteBytes(word, 0, selector) << LowBits) + low) * unit;
				}
			}
	}
};
