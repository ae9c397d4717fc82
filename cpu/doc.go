// Package cpu is the engine that runs on the host's processor, with AVX-512,
// AVX2 or plain Go. docs/cpu.md describes its use and its speed.
//
// A factor is stored in panels of a few dozen rows. Each panel is column-major, so vectors run along the rows and
// no rank needs padding. A panel of W and a panel of H correspond to one tile of X. A half-step copies one tile at
// a time from the caller's X, scaled and, for W, transposed. After that both half-steps use the same code, and
// stay in the L1 cache. At β = 2 the copy would be much of the work, so it is skipped where possible.
//
// A sparse X is held in SELL-C-σ, once for each side; sparse.go says how it is used.
//
// The partition into tasks depends only on the shape, and the tasks' sums are added in a fixed tree, so the number
// of threads changes no bit of the result.
package cpu
