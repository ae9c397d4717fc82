// HALS: sweeps of exact coordinate minimization over the entries of each row of U,
//
//   u_c ← max(0, u_c − (Σ_d G_cd·u_d + l1_c + l2_c·u_c − num_c) / (G_cc + l2_c))
//
// where G = VᵀV and num = X·V are already reduced. Each thread updates one row in place, in groups
// of Width columns: one product gives the group's gradients in registers, and each coordinate
// step then corrects the gradients after it.
#include "scalar.cuh"

constexpr int Threads = 64;

// ContiguousMatrix is a tiled matrix that is neither a block of a larger one nor transposed.
template <class T> struct ContiguousMatrix {
	T *data;
	int cols; // in tiles

	// quad returns the four entries of row r that start at column c.
	DEVICE Quad<T> &quad(long r, int c) const {
		return *reinterpret_cast<Quad<T> *>(data + ((r >> 3) * cols + (c >> 3)) * TileSize + inTile(r & 7, c & 4));
	}
	DEVICE Quad<T> quadOrZero(long r, int c, bool inside) const { return inside && c < 8 * cols ? quad(r, c) : Quad<T>{}; }
};

template <class T, int Width> struct Hals {
	static constexpr int Quads = Width / 4, Depth = 64;
	ContiguousMatrix<T> u, num, gram;
	long rows;
	const T *l1s, *l2s; // may be null
	int fixed;
	T floor;

	// Shared holds Depth rows of the group's columns of G, and the coefficients of each column's step.
	struct Shared {
		Quad<T> g[Depth][Quads];
		struct { T l1, l2, step; bool isUpdated; } columns[Width];
	};

	DEVICE void load(Shared &s, int first, int from) const {
		const int k = 8 * u.cols;
		__syncthreads();
		UNROLL for (int j = 0; j < Quads; j++) s.g[threadIdx.x][j] = gram.quadOrZero(from + threadIdx.x, first + 4 * j, from + threadIdx.x < k);
		if (const int c = first + threadIdx.x; threadIdx.x < Width) {
			const T l1 = l1s && c < k ? l1s[c] : 0, l2 = l2s && c < k ? l2s[c] : 0, curvature = (c < k ? gram.quad(c, c).v[c & 3] : 0) + l2;
			s.columns[threadIdx.x] = {l1, l2, reciprocal(curvature), c >= fixed && (curvature > 0 || l1 > 0)};
		}
		__syncthreads();
	}

	DEVICE void run(int sweeps) const {
		static_assert(Depth == Threads && Depth % Width == 0);
		__shared__ Shared s;
		const long row = (long)blockIdx.x * Threads + threadIdx.x;
		const int k = 8 * u.cols, slabs = (k + Depth - 1) / Depth;
		for (int sweep = 0; sweep < sweeps; sweep++)
			for (int first = fixed / Width * Width; first < k; first += Width) {
				T gradient[Width] = {};
				Quad<T> local[Quads], target[Quads];
				UNROLL for (int j = 0; j < Quads; j++) {
					local[j] = u.quadOrZero(row, first + 4 * j, row < rows);
					target[j] = num.quadOrZero(row, first + 4 * j, row < rows);
				}
				// The slab with the group's own rows of G is loaded last, since the steps read it.
				for (int slab = 1; slab <= slabs; slab++) {
					const int from = (first / Depth + slab) % slabs * Depth;
					if (sweep == 0 || k > Width) load(s, first, from);
					_Pragma("unroll 2") for (int d = 0; d < min(Depth, k - from); d += 4) {
						const Quad<T> v = u.quadOrZero(row, from + d, row < rows);
						UNROLL for (int e = 0; e < 4; e++) add(gradient, 0, s.g[d + e], v.v[e]);
					}
				}
				UNROLL for (int c = 0; c < Width; c++) {
					const auto column = s.columns[c];
					const T current = local[c / 4].v[c % 4], numerator = target[c / 4].v[c % 4];
					T next = current - (gradient[c] - numerator + (column.l1 + column.l2 * current)) * column.step;
					next = !column.isUpdated ? current : numerator == 0 || !(next >= floor) ? 0 : next;
					local[c / 4].v[c % 4] = next;
					add(gradient, c / 4, s.g[first % Depth + c], next - current);
				}
				UNROLL for (int j = 0; j < Quads; j++)
					if (row < rows && first + 4 * j < k) u.quad(row, first + 4 * j) = local[j];
			}
	}

	static DEVICE void add(T (&gradient)[Width], int fromQuad, const Quad<T> (&g)[Quads], T weight) {
		UNROLL for (int j = fromQuad; j < Quads; j++) {
			const Quad<T> q = g[j];
			UNROLL for (int i = 0; i < 4; i++) gradient[4 * j + i] += q.v[i] * weight;
		}
	}
};

// rows and cols are in tiles.
#define KERNEL(T, precision, Width) \
	extern "C" __global__ void __launch_bounds__(Threads) hals##Width##_##precision( \
	    T *u, T *num, T *gram, long rows, long cols, const T *l1, const T *l2, long fixed, long sweeps, T floor) { \
		Hals<T, Width>{{u, int(cols)}, {num, int(cols)}, {gram, int(cols)}, 8 * rows, l1, l2, int(fixed), floor}.run(sweeps); \
	}

KERNEL(float, f32, 8)
KERNEL(float, f32, 16)
KERNEL(float, f32, 32)
KERNEL(double, f64, 8)
KERNEL(double, f64, 16)
KERNEL(double, f64, 32)
