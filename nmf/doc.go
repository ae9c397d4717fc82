// Package nmf factorizes a nonnegative matrix X (m×n) as W (m×k) · H (k×n),
// on an NVIDIA GPU or on the CPU.
//
// Fit minimizes D, the sum over the entries of the β-divergence
//
//	d(x|y) = (x^β + (β−1)·y^β − β·x·y^(β−1)) / (β(β−1))
//
// between X and W·H. It is half the squared error at β = 2, the Kullback–Leibler
// divergence at β = 1 and the Itakura–Saito divergence at β = 0.
//
// Transform finds the weights of new samples under a Model, Model.Impute fills in
// missing entries, and Model.Describe says what each component represents.
//
// The rules of the package:
//   - The zero Options work, and any gonum matrix is a valid X.
//   - X is not changed, unless Options.InPlace allows it.
//   - Bad data or options give an error that matches ErrInput, never a panic.
//   - Units do not matter: X·c gives the same H, and W·c (the other way round
//     when the samples are in columns).
//   - On one device, the same seed gives the same bits at any thread count.
//
// The GPU engine is built in by the build tag "cuda"; see package gpu.
package nmf
