// The input of batch.cu. Each struct has a counterpart in gpu/internal/persistent/message.go.
#pragma once
#include "extrapolate.cuh"
#include "unit_norm_penalty.cuh"

// Side describes one half-step: U is updated, and V is the other side's factor.
//
// A factor is row-major, with its rank padded to the kernel's K and zero rows after its last.
// Each side has its own copy of X, in which quad g·rows + i holds the entries for row i of U
// and rows 4g to 4g+3 of V. A row's quads are assigned round-robin to chunks of length quads each.
template <class T> struct Side {
	const Quad<T> *x, *weights; // weights may be null
	Quad<T> *u, *previous;
	const T *l1, *l2;           // the rule's constant coefficients, or zeros
	double gamma[2], equalizingWeight[2];  // the step's parameters; index 1 is for a monotone step
	int rows, chunks, length, fixed, sweeps, unused;
};

// DenominatorKind selects how the denominators are computed.
enum DenominatorKind : int {
	General, // Q·V is accumulated like P·V
	Ones,    // β = 1: the column sums of V
	Gram,    // β = 2: U·(VᵀV)
};

// Plan holds the parameters that are constant during a run.
template <class T> struct Plan {
	Side<T> sides[2];
	Quad<T> *nums, *dens; // for each chunk, one row for each row of U, and then the extra rows
	Norms *norms;         // for each side, slice and column
	double *losses;       // one for each 32 pieces
	double beta, factorFloor, modelFloor, termCap, ratioCap;
	Extrapolation extrapolation;
	DenominatorKind denominatorKind;
	int k, hals, slices;
	int unitNormSide, firstUnitNormColumn; // unitNormSide is the side that is held at unit norm, or −1
};

// The addresses of a Command are device pointers, or offsets into the run's message or response.
struct Command {
	enum Kind : int {
		Clear,       // zeroes count words of 16 bytes at to
		Copy,        // copies count words within device memory
		Write,       // copies count words from the message to device memory
		Read,        // copies count words from device memory to the response
		Randomize,   // initializes the factors, with from as the seed and value as the scale
		Iterate,     // runs count iterations, with momenta from the message; option is 1 for monotone steps
		Gradient,    // returns P·V and then Q·V; option is the side
		Loss,        // returns the divergence, with value as β
		ColumnNorms, // computes Plan::norms
	} kind;
	int option;
	long count;
	unsigned long to, from;
	double value;
};

// Message is the header of one run's request in one launch.
template <class T> struct Message {
	Plan<T> plan;
	unsigned arrivals; // the counter of the group's barrier, initially 0
	int count;         // the number of commands
	long commands;     // the offset of the commands in the message
};

// BlockAssignment assigns a thread block to a run, as block blockIndex of a group of the given size.
struct BlockAssignment { int message, response, blockIndex, size; };
