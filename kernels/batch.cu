// The persistent kernel, which serves many small runs in one launch. Each run has a group of
// blocks that executes a list of commands: whole iterations, losses and copies. X and the
// factors stay in the caches, and the arithmetic is the working precision, without tensor cores.
//
// The launch must be cooperative. The input buffer holds one BlockAssignment for each thread block,
// and then the messages. A run's result depends neither on the other runs nor on its group's size.
#include "batch_sums.cuh"
#include "random.cuh"
#include "step.cuh"

template <class T, int K> struct Run {
	using R = Row<T, K>;
	static constexpr int Quads = R::Quads;

	struct Shared {
		Plan<T> plan;
		R l1, l2, gram[K];
	};
	Shared &shared;
	const Plan<T> &plan;
	BlockGroup group;
	const char *message;
	char *response;

	DEVICE void executeCommand(const Command &command) {
		if (command.kind <= Command::Read) {
			const auto from = reinterpret_cast<const uint4 *>(command.from + (command.kind == Command::Write ? size_t(message) : 0));
			const auto to = reinterpret_cast<uint4 *>(command.to + (command.kind == Command::Read ? size_t(response) : 0));
			for (int i = group.thread(); i < command.count; i += group.threads()) to[i] = command.kind == Command::Clear ? uint4{} : from[i];
		} else if (command.kind == Command::Randomize) {
			randomize(command.from, command.value);
		} else if (command.kind == Command::Loss) {
			if (const double sum = passes().computeLoss(command.value); group.thread() == 0) *reinterpret_cast<double *>(response + command.to) = sum;
		} else {
			runHalfSteps(command);
		}
		group.synchronizeBlocks();
	}

private:
	DEVICE Passes<T, K> passes() { return {plan, group}; }

	DEVICE void randomize(unsigned long seed, double scale) const {
		_Pragma("unroll 1") for (int side = 0; side < 2; side++)
			forEachLocal(plan.sides[side], K, [&](int i) { plan.sides[side].u->v[i] = i % K < plan.k ? uniform(seed, side, i / K * plan.k + i % K, scale) : 0; });
	}

	// runHalfSteps executes Iterate, Gradient and ColumnNorms, so that each pass is inlined only once.
	DEVICE void runHalfSteps(const Command &command) {
		const bool iterate = command.kind == Command::Iterate;
		const int option = command.option, first = iterate ? 0 : option, end = iterate ? 2 * command.count : first + 1;
		const double *momenta = reinterpret_cast<const double *>(message + command.from);
		for (int half = first; half < end; half++) {
			const int side = half % 2;
			const Side<T> &s = plan.sides[side];
			if (iterate && s.fixed == plan.k) continue;
			if (iterate && plan.extrapolation != None) extrapolateFactor(plan.sides[plan.extrapolation == Projected ? 1 - side : side], momenta[half / 2]);
			group.synchronizeBlocks();
			if (plan.unitNormSide >= 0 || command.kind == Command::ColumnNorms) passes().computeColumnNorms();
			if (command.kind == Command::ColumnNorms) return;
			passes().accumulateSums(side);
			loadCoefficients(side);
			if (iterate && plan.hals) {
				sweep(s);
			} else {
				if (plan.denominatorKind == Gram) computeGramDenominators(s);
				if (iterate)
					update(s, option);
				else
					writeSums(s, reinterpret_cast<Quad<T> *>(response + command.to));
			}
			__syncthreads();
		}
	}

	// forEachLocal visits this block's rows of a factor. Between passes, a block accesses no other rows.
	template <class Do> DEVICE void forEachLocal(const Side<T> &s, int itemsPerRow, Do visit) const {
		const int end = group.getFirstRow(s.rows, group.blockIndex + 1) * itemsPerRow;
		_Pragma("unroll 1") for (int i = group.getFirstRow(s.rows, group.blockIndex) * itemsPerRow + threadIdx.x; i < end; i += Threads) visit(i);
	}

	DEVICE void extrapolateFactor(const Side<T> &s, T momentum) const {
		Quad<T> *u = assumeGlobal(s.u), *previous = assumeGlobal(s.previous);
		const T floor = plan.factorFloor;
		forEachLocal(s, Quads, [&](int i) {
			const Quad<T> current = u[i];
			Quad<T> next = previous[i];
			UNROLL for (int j = 0; j < 4; j++) next.v[j] = extrapolate<T>(current.v[j], next.v[j], momentum, plan.extrapolation, floor);
			u[i] = next, previous[i] = current;
		});
	}

	// loadCoefficients copies the penalty coefficients and the Gram matrix to shared memory.
	DEVICE void loadCoefficients(int side) const {
		const Side<T> &s = plan.sides[side];
		T *l1 = shared.l1.quads->v, *l2 = shared.l2.quads->v;
		if (const int c = threadIdx.x; c < K && plan.unitNormSide < 0) {
			l1[c] = s.l1[c], l2[c] = s.l2[c];
		} else if (c < K) {
			const int penalized = 1 - plan.unitNormSide, normsPerSide = plan.slices * K;
			computeUnitNormPenalty(c, l1, l2, K, plan.sides[penalized].l1, plan.sides[penalized].l2, plan.norms + penalized * normsPerSide, plan.norms + plan.unitNormSide * normsPerSide,
			     plan.slices, side == plan.unitNormSide, plan.firstUnitNormColumn, plan.factorFloor, plan.termCap);
		}
		if (plan.denominatorKind == Gram)
			for (int i = threadIdx.x; i < K * Quads; i += Threads) shared.gram->quads[i] = i < plan.k * Quads ? plan.nums[s.rows * Quads + i] : Quad<T>{};
		__syncthreads();
	}

	DEVICE void computeGramDenominators(const Side<T> &s) const {
		forEachLocal(s, Quads, [&](int i) {
			const R u = R::at(assumeGlobal(s.u), i / Quads);
			Quad<T> den = {};
			UNROLL for (int d = 0; d < K; d++)
				UNROLL for (int j = 0; j < 4; j++) den.v[j] += u[d] * shared.gram[d].quads[i % Quads].v[j];
			assumeGlobal(plan.dens)[i] = den;
		});
		__syncthreads();
	}

	DEVICE Quad<T> getDenominators(const Side<T> &s, int i) const {
		return *assumeGlobal(plan.denominatorKind == Ones ? plan.nums + s.rows * Quads + i % Quads : plan.dens + i);
	}

	DEVICE void writeSums(const Side<T> &s, Quad<T> *out) const {
		forEachLocal(s, Quads, [&](int i) { out[i] = plan.nums[i], out[s.rows * Quads + i] = getDenominators(s, i); });
	}

	DEVICE void update(const Side<T> &s, int monotone) const {
		const Step<T> step = {T(plan.beta), T(s.gamma[monotone]), T(s.equalizingWeight[monotone]), T(plan.factorFloor), T(plan.ratioCap)};
		forEachLocal(s, Quads, [&](int i) {
			const Quad<T> num = assumeGlobal(plan.nums)[i], den = getDenominators(s, i), l1 = shared.l1.quads[i % Quads], l2 = shared.l2.quads[i % Quads];
			Quad<T> u = assumeGlobal(s.u)[i];
			UNROLL for (int j = 0; j < 4; j++)
				if (i % Quads * 4 + j >= s.fixed) u.v[j] = step(u.v[j], num.v[j], den.v[j] + (l1.v[j] + l2.v[j] * u.v[j]));
			assumeGlobal(s.u)[i] = u;
		});
	}

	// sweep applies the HALS update of hals.cu, with one thread for each row.
	DEVICE void sweep(const Side<T> &s) const {
		const T floor = plan.factorFloor;
		const int fixed = s.fixed, k = plan.k;
		forEachLocal(s, 1, [&](int row) {
			const R num = R::at(assumeGlobal(plan.nums), row);
			R u = R::at(assumeGlobal(s.u), row);
			_Pragma("unroll 1") for (int left = s.sweeps; left > 0; left--)
				UNROLL for (int c = 0; c < K; c++) {
					if (c < fixed || c >= k) continue;
					asm volatile("" ::: "memory"); // prevents loading the whole Gram matrix first, which spills
					const T l1 = shared.l1[c], l2 = shared.l2[c], curvature = shared.gram[c][c] + l2;
					const T next = u[c] - (u.dot(shared.gram[c]) - num[c] + (l1 + l2 * u[c])) * reciprocal(curvature);
					u[c] = curvature == 0 && l1 == 0 ? u[c] : num[c] == 0 || !(next >= floor) ? 0 : next;
				}
			u.store(assumeGlobal(s.u), row);
		});
	}
};

template <class T, int K> DEVICE void runCommands(char *input, char *output) {
	__shared__ typename Run<T, K>::Shared shared;
	const BlockAssignment assignment = reinterpret_cast<const BlockAssignment *>(input)[blockIdx.x];
	char *message = input + assignment.message;
	Message<T> &header = *reinterpret_cast<Message<T> *>(message);
	static_assert(sizeof(Plan<T>) <= 4 * Threads);
	if (threadIdx.x < sizeof(Plan<T>) / 4) reinterpret_cast<int *>(&shared.plan)[threadIdx.x] = reinterpret_cast<int *>(message)[threadIdx.x];
	__syncthreads();
	Run<T, K> run = {shared, shared.plan, {assignment.blockIndex, assignment.size, &header.arrivals}, message, output + assignment.response};
	for (int i = 0; i < header.count; i++) run.executeCommand(reinterpret_cast<const Command *>(message + header.commands)[i]);
}

// Package gpu/internal/persistent lists these ranks. Resident is the target number of blocks on a multiprocessor.
#define KERNEL(T, precision, K, Resident) \
	extern "C" __global__ void __launch_bounds__(Threads, Resident) batch##K##_##precision(char *input, char *output) { runCommands<T, K>(input, output); }

KERNEL(float, f32, 4, 8)
KERNEL(float, f32, 8, 6)
KERNEL(float, f32, 16, 4)
KERNEL(float, f32, 24, 3)
KERNEL(float, f32, 32, 2)
KERNEL(double, f64, 4, 4)
KERNEL(double, f64, 8, 3)
KERNEL(double, f64, 16, 2)

// interleave writes X or the weights in the layout of Side::x. The view x has one row for each row of U.
#define INTERLEAVE(T, precision) \
	extern "C" __global__ void interleave_##precision(Quad<T> *out, long rows, long quads, VIEW_PARAMS(T, x)) { \
		const View<T> x = VIEW(x); \
		const int i = blockIdx.x * blockDim.x + threadIdx.x, row = i % int(rows), col = i / int(rows) * 4; \
		if (i < quads && col < 8 * x.cols) out[i] = {{x(row, col), x(row, col + 1), x(row, col + 2), x(row, col + 3)}}; \
	}

INTERLEAVE(float, f32)
INTERLEAVE(double, f64)
