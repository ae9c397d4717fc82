// The SPIKE preconditioner, with factors of type F and vectors of doubles. spike/device.go documents the
// structures. A thread block of 256 threads processes one partition or one joint.
#include "spike_sweep.cuh"

constexpr int Threads = 256, Panel = 16;

struct Block { long row, col, direction, n, k, step, offset; };
struct Joint { long before; Block window, b, c, v, w, r; };

// Plan is the matrix, as a band or else in CSR with an ordering, and the preconditioner's layout.
struct Plan {
	const double *band;
	long bandwidth;
	const long *starts;
	const int *indices;
	const double *values;
	const int *rows, *colPositions;
	const double *rowScales, *colScales;
	double scale, minPivot;
	const Block *partitions;
	long partitionCount;
	const Joint *joints;
	void *factors;
	unsigned long long *boosted;

	template <class F> DEVICE Band<F> getBand(const Block &b) const { return {static_cast<F *>(factors) + b.offset, int(b.n), int(b.k), b.step}; }
};

// fill copies a block of the ordered matrix to its storage, which must be zeroed.
template <class F> __device__ __noinline__ void fill(const Plan &plan, const Block &from) {
	const Plan p = plan;
	const Block b = from;
	const Band<F> to = p.getBand<F>(b);
	const int group = p.band && b.k >= 32 ? 32 : 8, part = threadIdx.x % group;
	for (int i = threadIdx.x / group; i < to.n; i += Threads / group) {
		const long row = b.row + b.direction * i;
		const int firstCol = max(i - to.k, 0), lastCol = min(i + to.k, to.n - 1);
		if (p.band) {
			const double *diagonal = p.band + row * (2 * p.bandwidth + 1) + p.bandwidth;
#pragma unroll 4
			for (int j = firstCol + part; j <= lastCol; j += group) {
				const long off = b.col + b.direction * j - row;
				to(i, j) = abs(off) <= p.bandwidth ? __ldg(diagonal + off) * p.scale : 0;
			}
			continue;
		}
		const int source = p.rows[row];
		for (long e = p.starts[source] + part; e < p.starts[source + 1]; e += group) {
			const int col = p.indices[e];
			const long j = (p.colPositions[col] - b.col) * b.direction;
			if (j >= firstCol && j <= lastCol) to(i, j) = p.values[e] * p.rowScales[source] * p.colScales[col];
		}
	}
	__syncthreads();
}

// factorizeCorner factorizes the first Panel rows and columns with one thread per entry, and leaves a copy in d,
// padded with the identity.
template <class F> DEVICE void factorizeCorner(const Plan &plan, Band<F> b, F (&d)[Panel][Panel + 1]) {
	const int r = threadIdx.x / Panel, c = threadIdx.x % Panel;
	const bool stored = max(r, c) < b.n && abs(r - c) <= b.k;
	const F minPivot = plan.minPivot;
	F v = stored ? b(r, c) : r == c;
	for (int p = 0; p < Panel; p++) {
		if (min(r, c) == p) d[r][c] = v;
		__syncthreads();
		if (min(r, c) < p) continue;
		const bool small = fabs(d[p][p]) < minPivot;
		const F inverse = 1 / (small ? copysign(minPivot, d[p][p]) : d[p][p]);
		if (r > p) {
			const F l = -d[r][p] * inverse;
			v = c == p ? l : v + l * d[p][c];
		} else if (c == p) {
			v = inverse;
			if (small) atomicAdd(plan.boosted, 1);
		}
	}
	__syncthreads();
	d[r][c] = v;
	if (stored) b(r, c) = v;
	__syncthreads();
}

// factorize is a right-looking LU without pivoting. After a panel's corner, each thread computes one row of −L
// into shared memory. It then holds one column of U in registers, and updates the entries below it.
template <class F> __device__ __noinline__ void factorize(const Plan &plan, Band<F> b) {
	constexpr int Batch = 8; // rows in flight
	__shared__ F d[Panel][Panel + 1];
	__shared__ __align__(16) F lower[Threads][Panel + 4];
	for (; b.n > 0; b.a += Panel * (b.step + 1), b.n -= Panel) {
		factorizeCorner(plan, b, d);
		const int end = min(Panel + b.k, b.n);
		for (int first = Panel; first < end; first += Threads) {
			F x[Panel];
			if (const int i = first + threadIdx.x; i < end) {
				UNROLL for (int q = 0; q < Panel; q++) x[q] = i - q <= b.k ? b(i, q) : 0;
				UNROLL for (int q = 0; q < Panel; q++) {
					lower[threadIdx.x][q] = x[q] *= -d[q][q];
					if (i - q <= b.k) b(i, q) = x[q];
					UNROLL for (int c = q + 1; c < Panel; c++) x[c] += x[q] * d[q][c];
				}
			}
			__syncthreads();
			const int rows = min(Threads, end - first);
			for (int j = Panel + threadIdx.x; j < end; j += Threads) {
				UNROLL for (int q = 0; q < Panel; q++) x[q] = j - q <= b.k ? b(q, j) : 0;
				if (first == Panel) {
					UNROLL for (int q = 1; q < Panel; q++) {
						UNROLL for (int c = 0; c < q; c++) x[q] += d[q][c] * x[c];
						if (j - q <= b.k) b(q, j) = x[q];
					}
				}
				for (int r = 0; r < rows; r += Batch) {
					F sums[Batch];
					UNROLL for (int e = 0; e < Batch; e++) sums[e] = r + e < rows ? b(first + r + e, j) : 0;
					UNROLL for (int e = 0; e < Batch; e++) {
						UNROLL for (int q = 0; q < Panel; q++) sums[e] += lower[r + e][q] * x[q];
					}
					UNROLL for (int e = 0; e < Batch; e++)
						if (r + e < rows) b(first + r + e, j) = sums[e];
				}
			}
			__syncthreads();
		}
	}
}

// factorizePartition computes the LU of one partition or, in the remaining thread blocks, the UL of one joint's
// window.
template <class F> DEVICE void factorizePartition(const Plan &p) {
	const Block &b = blockIdx.x < p.partitionCount ? p.partitions[blockIdx.x] : p.joints[blockIdx.x - p.partitionCount].window;
	fill<F>(p, b);
	factorize(p, p.getBand<F>(b));
}

// solveSpikeColumn replaces column c of the dense x by b⁻¹ times it.
template <class F> DEVICE void solveSpikeColumn(Band<F> b, Band<F> x, int c) {
	const auto product = [&](int i, int first, int end) {
		F sum = 0;
#pragma unroll 8
		for (int j = first; j < end; j++) sum += b(i, j) * x(j, c);
		return sum;
	};
	for (int i = 1; i < b.n; i++) x(i, c) += product(i, max(i - b.k, 0), i);
	for (int i = b.n - 1; i >= 0; i--) x(i, c) = (x(i, c) - product(i, i + 1, min(i + b.k + 1, b.n))) * b(i, i);
}

// computeSpikes computes a joint's V if blockIdx.y is 0, and otherwise its W, with one thread per column.
template <class F> DEVICE void computeSpikes(const Plan &p) {
	const Joint &j = p.joints[blockIdx.x];
	const bool left = blockIdx.y;
	const Band<F> tip = p.getBand<F>(left ? j.w : j.v);
	fill<F>(p, left ? j.c : j.b);
	fill<F>(p, left ? j.w : j.v);
	for (int c = threadIdx.x; c < tip.n; c += Threads) solveSpikeColumn(p.getBand<F>(left ? j.window : p.partitions[j.before]).tail(tip.n), tip, c);
}

// factorizeReducedSystem factorizes I − WV. W is stored in reverse order.
template <class F> DEVICE void factorizeReducedSystem(const Plan &p) {
	const Joint &joint = p.joints[blockIdx.x];
	const Band<F> v = p.getBand<F>(joint.v), w = p.getBand<F>(joint.w), r = p.getBand<F>(joint.r);
	for (int i = warp(), last = r.n - 1; i <= last; i += Threads / 32)
		for (int j = lane(); j <= last; j += 32) {
			F sum = 0;
#pragma unroll 8
			for (int e = 0; e <= last; e++) sum += w(last - i, last - e) * v(e, j);
			r(i, j) = (i == j) - sum;
		}
	__syncthreads();
	factorize(p, r);
}

template <class F> __device__ __noinline__ void solve(Band<F> b, double *x) {
	__shared__ Triangle<double> t;
	sweep<1>(b, x, t);
	sweep<-1>(b, x, t);
}

// solvePartition solves one partition into w. The right-hand side is x, permuted and scaled, plus extra unless
// that is null.
template <class F> DEVICE void solvePartition(const Plan &p, double *w, const double *x, const double *extra) {
	const Block b = p.partitions[blockIdx.x];
	for (long i = b.row + threadIdx.x; i < b.row + b.n; i += Threads)
		w[i] = (p.band ? x[i] * p.scale : x[p.rows[i]] * p.rowScales[p.rows[i]]) + (extra ? extra[i] : 0);
	__syncthreads();
	solve(p.getBand<F>(b), w + b.row);
}

// subtractProduct sets y to −b·x, plus y if accumulate is set. b is dense, and in reverse order if direction is
// −1.
template <class F> DEVICE void subtractProduct(double *y, bool accumulate, Band<F> b, int direction, const double *x) {
	if (direction < 0) y += b.n - 1, x += b.n - 1;
	for (int i = warp(); i < b.n; i += Threads / 32) {
		double sum = 0;
#pragma unroll 4
		for (int j = lane(); j < b.n; j += 32) sum += b(i, j) * x[direction * j];
		sum = groupSum(sum, 32);
		if (lane() == 0) y[direction * i] = (accumulate ? y[direction * i] : 0) - sum;
	}
	__syncthreads();
}

// solveJoint solves a joint's reduced system in w, and stores the resulting corrections to the right-hand side in
// extra.
template <class F> DEVICE void solveJoint(const Plan &p, double *w, double *extra) {
	const Joint &j = p.joints[blockIdx.x];
	double *upper = w + j.b.row, *lower = w + j.b.col;
	subtractProduct(lower, true, p.getBand<F>(j.w), -1, upper);
	solve(p.getBand<F>(j.r), lower);
	subtractProduct(upper, true, p.getBand<F>(j.v), 1, lower);
	subtractProduct(extra + j.b.row, false, p.getBand<F>(j.b), 1, lower);
	subtractProduct(extra + j.b.col, false, p.getBand<F>(j.c), -1, upper);
}

// scatter sets A's unknowns from those of the ordered matrix.
extern "C" __global__ void scatter(const Plan *p, long n, double *y, const double *w) {
	if (const long j = (long)blockIdx.x * blockDim.x + threadIdx.x; j < n) y[j] = w[p->colPositions[j]] * p->colScales[j];
}

#define KERNEL extern "C" __global__ void __launch_bounds__(Threads, 2)
#define KERNELS(F, name) \
	KERNEL partitions_##name(const Plan *p) { factorizePartition<F>(*p); } \
	KERNEL spikes_##name(const Plan *p) { computeSpikes<F>(*p); } \
	KERNEL reduce_##name(const Plan *p) { factorizeReducedSystem<F>(*p); } \
	KERNEL sweeps_##name(const Plan *p, double *w, const double *x, const double *extra) { solvePartition<F>(*p, w, x, extra); } \
	KERNEL couple_##name(const Plan *p, double *w, double *extra) { solveJoint<F>(*p, w, extra); }
KERNELS(float, f32)
KERNELS(double, f64)
