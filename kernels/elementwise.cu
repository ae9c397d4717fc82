// Element-wise operations, and copies between the host's row-major order and tiles. Each
// thread processes one entry, or UploadEntries in an upload. The padding is never written.
//
// Each kernel processes count entries of a matrix with cols columns, starting at row-major
// index first. Any view may be transposed.
#include "packed.cuh"
#include "random.cuh"
#include "scalar.cuh"

#define RANGE long first, long count, long cols
// ENTRY declares this thread's entry: its index in the range, its row i and its column j.
#define ENTRY \
	const long index = (long)blockIdx.x * blockDim.x + threadIdx.x; \
	if (index >= count) return; \
	const long i = (first + index) / cols, j = first + index - i * cols
#define AT(T, name) View<T> VIEW(name)(i, j)

// PCIe is slow with narrow reads, so each thread of an upload reads UploadEntries entries.
// The capacity of host must be a multiple of that.
constexpr int UploadEntries = 4;

template <class T, class Host> DEVICE void upload(long first, long count, long cols, PackedView<T> out, const Host *host, double scale) {
	struct alignas(sizeof(Host) < 4 ? UploadEntries * sizeof(Host) : 16) Piece { Host v[UploadEntries]; };
	const long index = ((long)blockIdx.x * blockDim.x + threadIdx.x) * UploadEntries;
	if (index >= count) return;
	const Piece piece = *reinterpret_cast<const Piece *>(host + index);
	long i = (first + index) / cols, j = first + index - i * cols;
	UNROLL for (int e = 0; e < UploadEntries; e++) {
		if (index + e < count) out.set(i, j, piece.v[e] * scale);
		if (++j == cols) i++, j = 0;
	}
}

#define UPLOAD(T, precision, Host, hostType) \
	extern "C" __global__ void upload_##precision##_##hostType(RANGE, VIEW_PARAMS(T, out), const Host *host, double scale) { \
		upload<T, Host>(first, count, cols, VIEW(out), host, scale); \
	}

#define TRANSFERS(T, precision, Host, hostPrecision) \
	UPLOAD(T, precision, Host, hostPrecision) \
	extern "C" __global__ void download_##precision##_##hostPrecision(RANGE, VIEW_PARAMS(T, a), Host *host) { \
		ENTRY; \
		host[index] = AT(T, a); \
	}

#define KERNELS(T, precision) \
	TRANSFERS(T, precision, float, f32) \
	TRANSFERS(T, precision, double, f64) \
	UPLOAD(T, precision, unsigned char, u8) \
	UPLOAD(T, precision, unsigned short, u16) \
	extern "C" __global__ void fill_##precision(RANGE, VIEW_PARAMS(T, out), double value) { \
		ENTRY; \
		AT(T, out) = value; \
	} \
	extern "C" __global__ void random_##precision(RANGE, VIEW_PARAMS(T, out), unsigned long seed, unsigned long stream, double scale) { \
		ENTRY; \
		AT(T, out) = uniform(seed, stream, first + index, scale); \
	} \
	extern "C" __global__ void copy_##precision(RANGE, VIEW_PARAMS(T, out), VIEW_PARAMS(T, a)) { \
		ENTRY; \
		AT(T, out) = AT(T, a); \
	} \
	extern "C" __global__ void divide_##precision(RANGE, VIEW_PARAMS(T, out), VIEW_PARAMS(T, a), VIEW_PARAMS(T, b)) { \
		ENTRY; \
		AT(T, out) = quotient(AT(T, a), AT(T, b)); \
	} \
	extern "C" __global__ void subtract_##precision(RANGE, VIEW_PARAMS(T, out), VIEW_PARAMS(T, a), VIEW_PARAMS(T, b)) { \
		ENTRY; \
		AT(T, out) = AT(T, a) - AT(T, b); \
	}

KERNELS(float, f32)
KERNELS(double, f64)
