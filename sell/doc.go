// Package sell holds sparse matrices, real or complex, in SELL-C-σ (Kreutzer et
// al. 2014), and multiplies them by vectors and blocks of vectors with SIMD and
// threads. Package gpu has the same format and products on a GPU.
//
// Rows are sorted by descending length within windows of σ rows, and grouped into chunks
// of C. A chunk is padded to its longest row and stored column by column, so C
// rows advance together. A row longer than MaxLength is first split into pieces,
// which are stored as separate rows and summed at the end of a product.
//
// The package guarantees the following:
//   - The zero Options select everything from the data.
//   - Vectors use the original row order; the sorting is internal.
//   - Padding reads no entry of a vector, so an Inf or a NaN propagates no further
//     than in CSR.
//   - The same input gives the same bits at any thread count.
//   - Bad input gives an error, never a panic.
package sell
