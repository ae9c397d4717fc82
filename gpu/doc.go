// Package gpu runs NMF on an NVIDIA GPU of compute capability 7.5 or later.
//
// Package nmf uses it as an engine. It can also be used directly, in both precisions:
//   - [Matrix] is a dense matrix on the device, with element-wise operations.
//     [FrobeniusError] and [BetaError] measure a factorization of one.
//   - [Sparse], [SELL] and [Vector] provide sparse products.
//   - [Tridiagonal] and [Laplacian] solve batches of linear systems.
//
// The package needs the build tag "cuda", which "make cuda" sets once it has
// compiled the kernels. At run time it needs only the driver, which it loads on
// the first call of Open or Devices. Without the tag, those two return an error that
// says why no GPU can be used.
//
// Any goroutine may call any method; the calls on one Device are serialized.
package gpu
